"""Parse the clauses of ALTER TABLE that change columns. Each returns a function from the table to the actions."""

from collections.abc import Callable
from dataclasses import replace

from crossberg.language.sql.builder import InexactError, Translate
from crossberg.language.sql.columns import (
    ColumnDefinition,
    find_path,
    read_column_definition,
    requires_version_3,
    resolve_path,
)
from crossberg.language.sql.literals import convert_literal, read_literal
from crossberg.language.sql.mapper import StatementMapper
from crossberg.language.sql.type_names import read_column_name, read_type
from crossberg.model.state import TableState, strip_constraints
from crossberg.plan import steps
from crossberg.plan.types import Field, Path, Primitive, Type, find_field

type _ColumnChange = Callable[[TableState, Path], list[steps.Action]]


def _read_optionally_bracketed[T](mapper: StatementMapper, read_item: Callable[[], T]) -> list[T]:
    items = mapper.read_bracketed_list(read_item) if mapper.is_at("(") else mapper.read_list(read_item)
    mapper.accept("CASCADE", "RESTRICT")
    return items


def _require_version(table: TableState, field: Field) -> None:
    if requires_version_3((field,)) and (table.version != 3 or not table.is_schema_known):
        raise InexactError


def _create_move(table: TableState, path: Path, after: str | None) -> steps.MoveColumn:
    sibling = find_path(table.schema, (*path[:-1], after)) if after else None
    return steps.MoveColumn(path, sibling[-1] if sibling else after)


def parse_add_columns(mapper: StatementMapper) -> Translate:
    is_conditional = mapper.accept("IF NOT EXISTS")
    columns = _read_optionally_bracketed(mapper, lambda: read_column_definition(mapper))
    new_names = {column.field.name.lower(): column.field.name for column in columns}
    mapper.is_exact &= not any(column.parent and column.parent[-1].lower() in new_names for column in columns)

    def add_column(table: TableState, column: ColumnDefinition) -> list[steps.Action]:
        parent = resolve_path(table.schema, column.parent)
        path = (*parent, column.field.name)
        if is_conditional and find_path(table.schema, path):
            return []
        _require_version(table, column.field)
        action = steps.AddColumn(parent, replace(column.field, initial=column.field.default))
        after = column.after and new_names.get(column.after.lower(), column.after)
        return [action, _create_move(table, path, after)] if column.has_position else [action]

    return lambda table: [action for column in columns for action in add_column(table, column)]


def parse_drop_columns(mapper: StatementMapper) -> Translate:
    is_conditional = mapper.accept("IF EXISTS")
    paths = _read_optionally_bracketed(mapper, mapper.read_path)
    return lambda table: [
        steps.DropColumn(resolve_path(table.schema, path))
        for path in paths
        if not is_conditional or find_path(table.schema, path)
    ]


def parse_rename_column(mapper: StatementMapper) -> Translate:
    is_conditional, path = mapper.accept("IF EXISTS"), mapper.read_path()
    mapper.expect("TO")
    name = read_column_name(mapper)
    return lambda table: (
        []
        if is_conditional and not find_path(table.schema, path)
        else [steps.RenameColumn(resolve_path(table.schema, path), name)]
    )


def parse_replace_columns(mapper: StatementMapper) -> Translate:
    """Spark gives every column a new field id, and Hive matches the columns by name."""
    _read_optionally_bracketed(mapper, lambda: read_column_definition(mapper))
    mapper.is_exact = False
    return lambda _: []


def _change_type(table: TableState, path: Path, type_: Type) -> list[steps.Action]:
    old_type = find_field(table.schema, path).type
    if strip_constraints(old_type) == strip_constraints(type_):
        return []
    # An engine matches nested fields by name. Only format version 3 can widen a date.
    if not isinstance(type_, Primitive) or not isinstance(old_type, Primitive) or old_type.name == "date":
        raise InexactError
    _require_version(table, Field("", type_))
    return [steps.Widen(path, type_)]


def parse_alter_column(mapper: StatementMapper) -> Translate:
    def read_column_changes() -> tuple[Path, list[_ColumnChange]]:
        path, changes = mapper.read_path(), [_read_column_change(mapper)]
        while not mapper.is_at_end and not mapper.is_at(","):
            changes.append(_read_column_change(mapper))
        return path, changes

    columns = mapper.read_list(read_column_changes)
    return lambda table: [
        action
        for path, changes in columns
        for change in changes
        for action in change(table, resolve_path(table.schema, path))
    ]


def _read_column_change(mapper: StatementMapper) -> _ColumnChange:
    zone = mapper.builder.zone
    match mapper.expect(
        *("TYPE", "SET DATA TYPE", "COMMENT", "FIRST", "AFTER"),
        *("DROP NOT NULL", "SET NOT NULL", "SET DEFAULT", "DROP DEFAULT"),
    ):
        case "TYPE" | "SET DATA TYPE":
            type_ = read_type(mapper)
            return lambda table, path: _change_type(table, path, type_)
        case "COMMENT":
            doc = mapper.read_string()
            return lambda _, path: [steps.CommentColumn(path, doc)]
        case "FIRST" | "AFTER" as position:
            after = mapper.read_name() if position == "AFTER" else None
            return lambda table, path: [_create_move(table, path, after)]
        case "DROP NOT NULL":
            return lambda _, path: [steps.MakeOptional(path)]
        case "SET DEFAULT":
            literal = read_literal(mapper)

            def set_default(table: TableState, path: Path) -> list[steps.Action]:
                field = find_field(table.schema, path)
                value = convert_literal(literal, field.type, zone)
                _require_version(table, replace(field, default=value))
                return [steps.SetDefault(path, value)]

            return set_default
        case "DROP DEFAULT":
            return lambda _, path: [steps.SetDefault(path, None)]
    mapper.is_exact = False
    return lambda _, __: []


def parse_change_column(mapper: StatementMapper) -> Translate:
    """Parse Hive's `CHANGE old new type`. Spark also accepts CHANGE in place of ALTER."""
    if mapper.engine == "spark" and mapper.peek_keyword(1) in {".", "TYPE", "COMMENT", "FIRST", "AFTER", "DROP", "SET"}:
        return parse_alter_column(mapper)
    written_path, column = mapper.read_path(), read_column_definition(mapper)
    mapper.accept("CASCADE", "RESTRICT")
    mapper.is_exact &= not column.field.required and column.field.default is None and not column.parent

    def translate(table: TableState) -> list[steps.Action]:
        path, new = resolve_path(table.schema, written_path), column.field
        old = find_field(table.schema, path)
        if old.required or (old.doc and not new.doc):
            raise InexactError  # versions differ on what an omitted option means
        actions = _change_type(table, path, new.type)
        if new.doc and new.doc != old.doc:
            actions.append(steps.CommentColumn(path, new.doc))
        if column.has_position:
            actions.append(_create_move(table, path, column.after))
        if new.name.lower() != old.name.lower():
            actions.append(steps.RenameColumn(path, new.name))
        return actions

    return translate
