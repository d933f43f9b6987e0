"""Guess the changes of a table's definition and history that a statement may have been rendered from."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import get_args

from crossberg.language.sql.columns import read_sort_order
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.repros.values import attempt_guess, guess_value, list_items
from crossberg.language.sql.type_names import read_type
from crossberg.model.rows import make_columns_optional
from crossberg.model.state import TableState
from crossberg.plan import steps
from crossberg.plan.layout import ALL_FORMATS, SortField
from crossberg.plan.steps import Action
from crossberg.plan.types import (
    LONG,
    Field,
    Primitive,
    Struct,
    walk_fields,
)


def list_creates(source: str, table: TableState) -> Iterator[Action]:
    """List the actions that create a table or a view from the table `source`."""
    yield from (steps.Register(source), steps.CreateView(source))
    for format_, version in product(ALL_FORMATS, (1, 2, 3)):
        yield steps.Create(make_columns_optional(table.schema), format_, version, select_from=source)


def list_history_changes(table: TableState) -> Iterator[Action]:
    """List the actions on history and files that the translation of a team's SQL may refuse, or leave to the engine."""
    marks = [point for point in table.points if point.kind == "snapshot"]
    yield from (steps.Maintain(task) for task in get_args(steps.Task))
    yield from (steps.Rollback(point) for point in (*marks, *(mark.time for mark in marks)))


def guess_order(cursor: Cursor) -> tuple[SortField, ...]:
    cursor.index = [token.keyword for token in cursor.tokens].index("ORDERED") + 2
    return read_sort_order(cursor)


def guess_column_changes(cursor: Cursor, schema: Struct) -> Iterator[Action]:
    """Guess the change behind a statement that redefines a whole column, or all columns."""
    written = [
        field for index in range(len(cursor.tokens)) for field in attempt_guess(partial(_read_field, cursor, index))
    ]
    primitives = {field.type for field in written if isinstance(field.type, Primitive)} | {LONG, Primitive("double")}
    defaults = list_items(cursor, 0, len(cursor.tokens), "DEFAULT")[1:]
    for path, field in walk_fields(schema):
        yield steps.DropColumn(path)
        if field.required:
            yield steps.MakeOptional(path)
        for start in defaults:
            yield from (
                steps.SetDefault(path, v) for v in attempt_guess(partial(guess_value, cursor, start, field.type))
            )
        if isinstance(field.type, Struct):
            for new in (new for new in written if new.name not in field.type.names):
                yield steps.AddColumn(path, new)
                yield from (steps.RenameColumn((*path, name), new.name) for name in field.type.names)
        elif isinstance(field.type, Primitive) and len(path) > 1:
            yield from (steps.Widen(path, type_) for type_ in primitives - {field.type})


def _read_field(cursor: Cursor, index: int) -> Field:
    """Read the quoted name at the token `index`, and the type after it."""
    if cursor.tokens[index].kind != "quoted":
        raise cursor.create_error("expected a quoted name", index)
    cursor.index = index + 1
    cursor.accept(":")
    return Field(cursor.tokens[index].text, read_type(cursor))
