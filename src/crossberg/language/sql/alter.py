"""Translate ALTER TABLE, COMMENT ON, TRUNCATE and the statements on branches."""

from collections.abc import Callable
from typing import Literal

from crossberg.language.sql import alter_columns
from crossberg.language.sql.builder import InexactError, Translate
from crossberg.language.sql.columns import (
    read_partition_field,
    read_sort_order,
    resolve_partition_field,
    resolve_path,
    resolve_sort_order,
    skip_partition_filter,
)
from crossberg.language.sql.literals import read_literal
from crossberg.language.sql.mapper import StatementMapper
from crossberg.language.sql.names import Relation
from crossberg.language.sql.procedures import translate_execute
from crossberg.language.sql.properties import (
    TableSettings,
    create_spec_changes,
    map_file_location,
    read_property,
    read_property_name,
)
from crossberg.model.state import MAIN, TableState
from crossberg.plan import steps
from crossberg.plan.sources import Point, Source
from crossberg.plan.template import NameSlot, Placeholder, TableSlot

_COLUMN_CLAUSES: dict[str, Callable[[StatementMapper], Translate]] = {
    **dict.fromkeys(("ADD COLUMNS", "ADD COLUMN"), alter_columns.parse_add_columns),
    **dict.fromkeys(("DROP COLUMNS", "DROP COLUMN"), alter_columns.parse_drop_columns),
    **dict.fromkeys(("ALTER COLUMN", "ALTER"), alter_columns.parse_alter_column),
    **dict.fromkeys(("CHANGE COLUMN", "CHANGE"), alter_columns.parse_change_column),
    "RENAME COLUMN": alter_columns.parse_rename_column,
    "REPLACE COLUMNS": alter_columns.parse_replace_columns,
}
_RETENTION_WORDS = frozenset({"RETAIN", "WITH", "SNAPSHOT", "RETENTION", "SNAPSHOTS", "DAYS", "HOURS", "MINUTES"})


def translate_alter(mapper: StatementMapper) -> None:
    mapper.accept("IF EXISTS")
    relation = mapper.read_table()
    if mapper.accept("RENAME TO"):
        _translate_rename(mapper, relation)
    elif mapper.get_table(relation).view_definition:
        _translate_alter_view(mapper, relation)
    elif mapper.accept("DROP PARTITION (", "DROP IF EXISTS PARTITION ("):
        mapper.index -= 2
        _translate_partition_delete(mapper, relation)
    elif mapper.accept("EXECUTE"):
        translate_execute(mapper, relation)
    elif clause := mapper.accept(*_COLUMN_CLAUSES):
        mapper.add_definition_change(relation, _COLUMN_CLAUSES[clause](mapper), is_strict=True)
    elif mapper.is_at("PARTITION"):
        skip_partition_filter(mapper)
        mapper.expect("COMPACT")
        mapper.add_definition_change(relation, _parse_compact(mapper, relation))
    elif clause := mapper.accept(*_TABLE_CLAUSES):
        changes_rows = clause.endswith("BRANCH") and "REPLACE" in clause and mapper.peek_token().text == MAIN.name
        mapper.add_definition_change(relation, _TABLE_CLAUSES[clause](mapper, relation), keeps_rows=not changes_rows)
    else:
        raise mapper.create_syntax_error("a clause of ALTER TABLE")


def _translate_rename(mapper: StatementMapper, relation: Relation) -> None:
    start, name, builder = mapper.index, mapper.read_path(), mapper.builder
    mapper.expect_end()
    if relation.temporary_engine:
        raise mapper.create_error("a temporary view cannot be renamed in a scenario", start)
    builder.names.rename_relation(relation, name, mapper.engine)
    new_name = builder.names.reserve_key(name[-1])
    if mapper.is_hive_family:  # Spark takes the new name as relative to the table's catalog
        mapper.replace_tokens(start, Placeholder("namespace"), ".", NameSlot(new_name))
    else:
        mapper.replace_tokens(start, TableSlot(Source(new_name)))
    builder.add_write(
        mapper.statement, relation.key, steps.Spelled(steps.RenameTable(new_name), mapper.create_template())
    )
    builder.invalidate_views(relation.key)


def _translate_alter_view(mapper: StatementMapper, relation: Relation) -> None:
    clause = mapper.accept("SET TBLPROPERTIES", "UNSET TBLPROPERTIES")
    if not clause:
        raise mapper.create_error(f"{relation} is a view; to change its definition, use CREATE OR REPLACE VIEW")
    _TABLE_CLAUSES[clause](mapper, relation)
    _add_view_metadata_change(mapper, relation)


def _add_view_metadata_change(mapper: StatementMapper, relation: Relation) -> None:
    """Finish a statement that changes a comment or property of a view, and so none of its rows."""
    mapper.expect_end()
    mapper.builder.add_write(mapper.statement, relation.key, steps.SessionCommand(mapper.create_template()))


def _translate_partition_delete(mapper: StatementMapper, relation: Relation) -> None:
    """Translate the rest of Hive's DROP PARTITION or TRUNCATE ... PARTITION."""
    mapper.read_list(lambda: skip_partition_filter(mapper))
    mapper.accept("PURGE")
    mapper.expect_end()
    action = steps.ReferenceWrite(mapper.create_template(), "delete")
    mapper.builder.add_write(mapper.statement, relation.key, action, writes_rows=True)


def _raise_inexact(_: TableState) -> list[steps.Action]:
    raise InexactError


def _parse_set_properties(mapper: StatementMapper, relation: Relation) -> Translate:
    settings = TableSettings()
    read_items = mapper.read_bracketed_list if mapper.is_at("(") else mapper.read_list
    read_items(lambda: read_property(mapper, relation.key, settings))
    return settings.create_changes


def _parse_unset_properties(mapper: StatementMapper, _: Relation) -> Translate:
    mapper.accept("IF EXISTS")
    mapper.read_bracketed_list(lambda: read_property_name(mapper))
    return _raise_inexact


def _parse_set_location(mapper: StatementMapper, relation: Relation) -> Translate:
    map_file_location(mapper, relation.key, "moved")
    return _raise_inexact


def _parse_identifier_fields(mapper: StatementMapper, _: Relation) -> Translate:
    mapper.read_list(mapper.read_path)
    return _raise_inexact


def _parse_partition_field(mapper: StatementMapper, _: Relation) -> Translate:
    verb, old = mapper.peek_keyword(-3), read_partition_field(mapper)
    new = read_partition_field(mapper) if verb == "REPLACE" and mapper.expect("WITH") else None
    if mapper.accept("AS"):
        mapper.read_name()

    def translate(table: TableState) -> list[steps.Action]:
        if not table.is_schema_known and verb != "ADD":
            raise InexactError  # `old` may be the name of a partition field, and not a column
        first, second = (field and resolve_partition_field(table.schema, field) for field in (old, new))
        return [steps.ChangeSpec(add=first) if verb == "ADD" else steps.ChangeSpec(first, second)]

    return translate


def _parse_partition_spec(mapper: StatementMapper, _: Relation) -> Translate:
    spec = tuple(mapper.read_bracketed_list(lambda: read_partition_field(mapper)))
    return lambda table: create_spec_changes(table, spec) if table.is_schema_known else _raise_inexact(table)


def _parse_write_order(mapper: StatementMapper, _: Relation) -> Translate:
    mapper.accept("DISTRIBUTED BY PARTITION")
    if mapper.accept("UNORDERED"):
        return lambda _: [steps.SetOrder(())]
    if not mapper.accept("LOCALLY ORDERED BY", "ORDERED BY"):
        return _raise_inexact
    order = read_sort_order(mapper)
    mapper.accept("DISTRIBUTED BY PARTITION")
    return lambda table: [steps.SetOrder(resolve_sort_order(table.schema, order))]


def _get_ref_kind(mapper: StatementMapper) -> Literal["tag", "branch"]:
    """Return the kind of reference whose keyword the cursor has just passed."""
    return "tag" if mapper.peek_keyword(-1) == "TAG" else "branch"


def _read_ref_name(mapper: StatementMapper) -> str:
    """Read the name of a tag or branch, which is a string in Presto."""
    return mapper.read_name() if mapper.is_at_name() else mapper.read_string()


def _parse_create_ref(mapper: StatementMapper, relation: Relation) -> Translate:
    kind, is_replace = _get_ref_kind(mapper), mapper.peek_keyword(-2) == "REPLACE"
    is_conditional = bool(mapper.accept("IF NOT EXISTS"))
    ref, at = Point(kind, _read_ref_name(mapper)), None
    if mapper.accept("AS OF VERSION", "FOR SYSTEM_VERSION AS OF"):
        at = mapper.read_snapshot_id(relation)
    while mapper.peek_keyword() in _RETENTION_WORDS or mapper.peek_token().kind == "number":
        mapper.index += 1  # nothing expires within a run
    return _create_ref(mapper, relation, ref, at, is_replace, is_conditional)


def _create_ref(
    mapper: StatementMapper, relation: Relation, ref: Point, at: Point | None, is_replace: bool, is_conditional: bool
) -> Translate:
    exists = (relation.key, ref) in mapper.builder.refs
    mapper.builder.refs.add((relation.key, ref))
    mapper.is_exact &= ref != MAIN
    if exists and is_conditional:
        return lambda _: []
    return lambda _: [*[steps.DropRef(ref)] * (exists and is_replace), steps.CreateRef(ref, at)]


def _parse_drop_ref(mapper: StatementMapper, relation: Relation) -> Translate:
    kind, is_conditional = _get_ref_kind(mapper), bool(mapper.accept("IF EXISTS"))
    return _drop_ref(mapper, relation, Point(kind, _read_ref_name(mapper)), is_conditional)


def _drop_ref(mapper: StatementMapper, relation: Relation, ref: Point, is_conditional: bool) -> Translate:
    if is_conditional and (relation.key, ref) not in mapper.builder.refs:
        return lambda _: []
    mapper.resolve_ref(relation, ref.name)
    mapper.builder.refs.discard((relation.key, ref))
    return lambda _: [steps.DropRef(ref)]


def _parse_convert(mapper: StatementMapper, relation: Relation) -> Translate:
    if mapper.accept("TBLPROPERTIES"):
        _parse_set_properties(mapper, relation)
        return _raise_inexact
    return lambda _: [steps.Maintain("migrate")]


def _parse_compact(mapper: StatementMapper, _: Relation) -> Translate:
    mapper.read_string()
    mapper.accept("AND WAIT")
    return _raise_inexact


_TABLE_CLAUSES: dict[str, Callable[[StatementMapper, Relation], Translate]] = {
    **dict.fromkeys(("SET TBLPROPERTIES", "SET PROPERTIES"), _parse_set_properties),
    "UNSET TBLPROPERTIES": _parse_unset_properties,
    "SET LOCATION": _parse_set_location,
    **dict.fromkeys(("SET IDENTIFIER FIELDS", "DROP IDENTIFIER FIELDS"), _parse_identifier_fields),
    **{f"{verb} PARTITION FIELD": _parse_partition_field for verb in ("ADD", "DROP", "REPLACE")},
    "SET PARTITION SPEC": _parse_partition_spec,
    **dict.fromkeys(("WRITE", "SET WRITE"), _parse_write_order),
    **{
        f"{verb} {kind}": _parse_create_ref
        for verb in ("CREATE", "CREATE OR REPLACE", "REPLACE")
        for kind in ("TAG", "BRANCH")
    },
    **dict.fromkeys(("DROP TAG", "DROP BRANCH"), _parse_drop_ref),
    "CONVERT TO ICEBERG": _parse_convert,
    "COMPACT": _parse_compact,
}


def translate_branch_statement(mapper: StatementMapper) -> None:
    """Translate Trino's CREATE BRANCH, DROP BRANCH and ALTER BRANCH."""
    verb, is_replace = mapper.tokens[0].keyword, mapper.peek_keyword(-2) == "REPLACE"
    is_conditional = bool(mapper.accept("IF NOT EXISTS", "IF EXISTS"))
    ref = Point("branch", mapper.read_name())
    mapper.expect("IN TABLE")
    relation = mapper.read_table()
    if verb == "CREATE":
        at = mapper.resolve_ref(relation, mapper.read_name()) if mapper.accept("FROM") else None
        mapper.add_definition_change(relation, _create_ref(mapper, relation, ref, at, is_replace, is_conditional))
    elif verb == "DROP":
        mapper.add_definition_change(relation, _drop_ref(mapper, relation, ref, is_conditional))
    else:
        mapper.expect("FAST FORWARD TO")
        source = mapper.read_name()
        mapper.is_exact &= ref == MAIN
        mapper.add_definition_change(relation, lambda _: [steps.FastForward(source)], keeps_rows=ref != MAIN)


def translate_comment(mapper: StatementMapper) -> None:
    if mapper.expect("TABLE", "VIEW", "COLUMN") != "COLUMN":
        relation = mapper.read_table()
        mapper.expect("IS")
        read_literal(mapper)
        if mapper.get_table(relation).view_definition:
            _add_view_metadata_change(mapper, relation)
        else:
            mapper.add_definition_change(relation, _raise_inexact)
        return
    start = mapper.index
    *name, column = mapper.read_path()
    if not name:
        raise mapper.create_syntax_error("a table and its column")
    relation = mapper.resolve_name(tuple(name))
    mapper.replace_tokens(start, TableSlot(Source(relation.key)), end=mapper.index - 2)
    mapper.expect("IS")
    doc = "" if mapper.accept("NULL") else mapper.read_string()
    if mapper.get_table(relation).view_definition:
        _add_view_metadata_change(mapper, relation)
        return
    mapper.add_definition_change(
        relation, lambda table: [steps.CommentColumn(resolve_path(table.schema, (column,)), doc)], is_strict=True
    )


def translate_truncate(mapper: StatementMapper) -> None:
    mapper.accept("TABLE")
    relation = mapper.read_table()
    if mapper.is_at("PARTITION"):
        _translate_partition_delete(mapper, relation)
        return
    mapper.expect_end()
    action = steps.Spelled(steps.Truncate(), mapper.create_template())
    mapper.builder.add_write(mapper.statement, relation.key, action, writes_rows=True)
