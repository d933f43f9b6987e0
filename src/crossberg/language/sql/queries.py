"""Translate queries, and the statements that change rows."""

from collections.abc import Callable

from crossberg.language.conditions import find_column_type, validate_comparable
from crossberg.language.sql.builder import InexactError, PlanBuilder, Translate, get_writer
from crossberg.language.sql.columns import find_path
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.literals import Literal, convert_literal, read_literal
from crossberg.language.sql.mapper import StatementMapper
from crossberg.language.sql.parser_check import validate_all_tables_mapped
from crossberg.language.sql.relations import WriteTarget, map_relations
from crossberg.model.state import MAIN, TableState
from crossberg.plan import steps
from crossberg.plan.predicates import Condition, Operator, Predicate
from crossberg.plan.template import Template
from crossberg.plan.types import FLOATING, InvalidPlanError, Path, Primitive, Struct, find_field

type _Term = tuple[Path, Operator, list[Literal]]

_COMPARISONS: dict[str, Operator] = {
    **{"< =": "<=", "> =": ">=", "< >": "<>", "! =": "<>"},
    **{"=": "=", "<": "<", ">": ">"},
}


def map_query(mapper: StatementMapper) -> Template:
    """Map the query from the cursor to the end of the statement, and return its text."""
    start = mapper.index
    if not mapper.is_at("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(") or map_relations(mapper):
        mapper.index = start
        raise mapper.create_syntax_error("a query")
    query = mapper.create_template(start)
    validate_all_tables_mapped(query, mapper.engine)
    return query


def translate_query_or_write(mapper: StatementMapper) -> None:
    mapper.index = 0
    if mapper.is_at("MERGE WITH SCHEMA"):
        raise mapper.create_error(
            "crossberg cannot follow a MERGE that changes the schema; add the columns with ALTER TABLE"
        )
    if target := map_relations(mapper):
        _translate_write(mapper, target)
        return
    mapper.index = 0
    if mapper.is_at("INSERT", "DELETE", "MERGE"):
        mapper.index += 1
        raise mapper.create_syntax_error("INTO or FROM")
    text, statement = mapper.create_template(), mapper.statement
    validate_all_tables_mapped(text, mapper.engine)
    for engine in statement.label.engines[1:]:
        if map_query(StatementMapper(mapper.builder, statement, engine)) != text:
            raise InvalidPlanError(
                f"{mapper.engine} and {engine} read the names in this query differently; give each its own label"
            )
    mapper.builder.add_query(statement, text, " ".join(token.keyword or token.text for token in mapper.tokens))


def _translate_write(mapper: StatementMapper, target: WriteTarget) -> None:
    get_writer(mapper.statement)
    source = target.reference.slot.source
    branch = source.at.name if source.at and source.at != MAIN else None
    fallback = steps.ReferenceWrite(mapper.create_template(), target.operation, branch)
    if translate := _parse_literal_write(mapper, target, branch):
        mapper.builder.add_translated_write(mapper.statement, source.table, translate, fallback)
    else:
        validate_all_tables_mapped(fallback.text, mapper.engine)
        mapper.builder.add_write(mapper.statement, source.table, fallback, writes_rows=not branch)


def _parse_literal_write(mapper: StatementMapper, target: WriteTarget, branch: str | None) -> Translate | None:
    """Parse an INSERT, DELETE or UPDATE that has only columns and literals. Return None for any other."""
    parsers: dict[str, Callable[[Cursor, PlanBuilder, str | None], Translate]] = {
        "insert": _parse_insert,
        "delete": _parse_delete,
        "update": _parse_update,
    }
    if target.operation not in parsers or mapper.tokens[0].keyword != target.operation.upper():
        return None
    mapper.index = target.end
    try:
        translate = parsers[target.operation](mapper, mapper.builder, branch)
    except InvalidPlanError:
        return None
    return translate if mapper.is_at_end and mapper.is_exact else None


def _parse_insert(cursor: Cursor, builder: PlanBuilder, branch: str | None) -> Translate:
    def read_row() -> list[Literal]:
        cursor.accept("ROW")
        return cursor.read_bracketed_list(lambda: read_literal(cursor))

    names = cursor.read_bracketed_list(cursor.read_name) if cursor.is_at("(") else []
    cursor.expect("VALUES")
    rows = cursor.read_list(read_row)

    def translate(table: TableState) -> list[steps.Action]:
        columns = _select_columns(table.schema, names) if names else table.schema
        return [steps.Insert(_convert_rows(rows, columns, builder.zone), bool(names), branch)]

    return translate


def _parse_delete(cursor: Cursor, builder: PlanBuilder, branch: str | None) -> Translate:
    terms = _read_where_clause(cursor)
    return lambda table: [steps.Delete(_bind_terms(terms, table.schema, builder.zone), branch)]


def _parse_update(cursor: Cursor, builder: PlanBuilder, branch: str | None) -> Translate:
    def read_assignment() -> tuple[str, Literal]:
        name = cursor.read_name()
        cursor.expect("=")
        return name, read_literal(cursor)

    cursor.expect("SET")
    assignments, terms = cursor.read_list(read_assignment), _read_where_clause(cursor)
    cursor.is_exact &= branch is None

    def translate(table: TableState) -> list[steps.Action]:
        columns = _select_columns(table.schema, [name for name, _ in assignments])
        values = _convert_rows([[literal for _, literal in assignments]], columns, builder.zone)
        for field, value in zip(columns.fields, *values.rows, strict=True):
            if (field.required and value is None) or not isinstance(field.type, Primitive):
                raise InexactError  # it may violate NOT NULL, depending on the rows that it matches
        return [steps.Update(values, _bind_terms(terms, table.schema, builder.zone))]

    return translate


def _select_columns(schema: Struct, names: list[str]) -> Struct:
    paths = [find_path(schema, (name,)) for name in names]
    if None in paths or len(set(paths)) < len(paths):
        raise InexactError
    return Struct(tuple(find_field(schema, path) for path in paths if path))


def _convert_rows(rows: list[list[Literal]], columns: Struct, zone: str) -> steps.Rows:
    if any(len(row) != len(columns.fields) for row in rows):
        raise InexactError
    types = [field.type for field in columns.fields]
    converted = (tuple(convert_literal(v, type_, zone) for v, type_ in zip(row, types, strict=True)) for row in rows)
    return steps.Rows(columns, tuple(converted))


def _read_where_clause(cursor: Cursor) -> list[_Term]:
    if not cursor.accept("WHERE") or cursor.accept("TRUE"):
        return []
    return cursor.read_list(lambda: _read_term(cursor), "AND")


def _read_term(cursor: Cursor) -> _Term:
    path = cursor.read_path()
    if test := cursor.accept("IS NULL", "IS NOT NULL"):
        return path, "IS NULL" if test == "IS NULL" else "IS NOT NULL", []
    if test := cursor.accept("IN", "NOT IN"):
        return path, "IN" if test == "IN" else "NOT IN", cursor.read_bracketed_list(lambda: read_literal(cursor))
    return path, _COMPARISONS[cursor.expect(*_COMPARISONS)], [read_literal(cursor)]


def _bind_terms(terms: list[_Term], schema: Struct, zone: str) -> Predicate:
    conditions = []
    for written_path, operator, literals in terms:
        if not (path := find_path(schema, written_path)):
            raise InexactError
        type_ = find_column_type(schema, path)
        if literals:
            validate_comparable(type_, path)
            # Engines differ on NaN, on the type in which they compare a float, and on the order of UUIDs.
            if not isinstance(type_, Primitive) or type_.name in {*FLOATING, "uuid"}:
                raise InexactError
        values = tuple(convert_literal(literal, type_, zone) for literal in literals)
        if None in values or (not values and operator.endswith("IN")):
            raise InexactError
        conditions.append(Condition(path, type_, operator, values))
    return tuple(conditions)
