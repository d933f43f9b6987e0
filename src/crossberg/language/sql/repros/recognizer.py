"""Recognize a statement that an engine's dialect rendered, and recover the step or read that it was rendered from.

A team's SQL is modelled only where every engine must agree on its meaning. A repro needs more: its statements must be
judged exactly as in the run that produced it. So candidates are guessed from the statement, and one is accepted only
if the dialect renders it as the same text. Its meaning is then certain, and so are the tables that it reaches.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import get_args

from crossberg.components import registry
from crossberg.components.backends import HIVE_METASTORE, CatalogConfig
from crossberg.components.instance import CATALOG, Endpoint, Instance
from crossberg.components.versions import get_builds
from crossberg.engines.dialect import Command, Dialect
from crossberg.engines.scene import Scene
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.repros.definitions import (
    guess_column_changes,
    guess_order,
    list_creates,
    list_history_changes,
)
from crossberg.language.sql.repros.values import (
    WRONG_GUESS,
    attempt_guess,
    guess_predicate,
    guess_value,
    list_arguments,
    list_items,
)
from crossberg.language.sql.tokens import HIVE_FAMILY
from crossberg.model.answers import ExpectedResult, compute_expected_result
from crossberg.model.state import TableState
from crossberg.plan import steps
from crossberg.plan.parser import parse_type
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Aggregate, Join, Lineage, Metadata, MetadataTable, Read, Select, Source
from crossberg.plan.repro_format import NAMESPACE, TABLE_PREFIX
from crossberg.plan.steps import Action
from crossberg.plan.types import (
    PRIMITIVES,
    InvalidPlanError,
    Path,
    Struct,
    find_field,
    get_children,
    get_type_name,
    walk_addressable_fields,
    walk_fields,
)

TABLE_NAME = re.compile(rf"\b{TABLE_PREFIX}_([a-z][a-z0-9_]*)")
_CATALOG_NAME = re.compile(rf"\b(?!spark_catalog\b|cached\b)(\w+)\.[\"`]?{NAMESPACE}[\"`]?\.")
_CATALOGS = ("hive", "rest", "hadoop")  # one of each kind for which a dialect may render other text


@cache
def _create_dialects(engine: str, catalog_name: str) -> list[Dialect]:
    """Create the dialects that may have rendered a statement, that of the default stack first."""
    dialect_class = registry.import_component_module(engine, "dialect").DIALECT
    dialects: dict[tuple[type, str], Dialect] = {}
    for catalog, build in product(_CATALOGS, get_builds(engine)):
        config = CatalogConfig(catalog, "file", "", {"uri": "", HIVE_METASTORE: ""})
        dialect = dialect_class(Endpoint(Instance(engine, engine, build.versions), "", 0, catalog_name, config))
        dialects.setdefault((type(dialect), catalog), dialect)
    return list(dialects.values())


class Recognizer:
    """Recognizes the statement `text` of `engine`, on the tables of `scene`."""

    def __init__(self, text: str, engine: str, scene: Scene) -> None:
        self._text, self._scene = text, scene
        self._dialects = _create_dialects(engine, match[1] if (match := _CATALOG_NAME.search(text)) else CATALOG)
        # The tokenizer expects the standard quote of an engine that it does not know.
        self._cursor = Cursor(text if engine in HIVE_FAMILY else text.replace(self._dialects[0].QUOTE, '"'), engine)
        state, self._names = scene.catalog_state, list(dict.fromkeys(TABLE_NAME.findall(text)))
        self._tables = {key: t for key, t in {**state.dropped, **state.tables}.items() if t.name in self._names}

    def find_alias(self) -> tuple[str, str] | None:
        """If the statement creates a workaround alias, return the alias and the name of its table."""
        for dialect, key in product(self._dialects, self._tables):
            for detour in attempt_guess(partial(dialect.detour, key, self._scene)):
                if detour and detour.text == self._text:
                    return detour.alias, self._scene.get_table_name(key)
        return None

    # Writes

    def find_write(self, previous_text: str) -> tuple[str, Action] | None:
        """Return the table key and the action. An action may also need the statement before, such as a SET."""
        for key, action in self._guess_writes():
            for dialect in self._dialects:
                commands = attempt_guess(partial(dialect.commands, action, key, self._scene))
                if commands in ([[Command(self._text)]], [[Command(previous_text), Command(self._text)]]):
                    return key, action
        return None

    def _guess_writes(self) -> Iterator[tuple[str, Action]]:
        guesses = {
            "INSERT": self._guess_inserts,
            "DELETE": self._guess_deletes,
            "UPDATE": self._guess_updates,
            "MERGE": self._guess_merges,
            "ALTER": self._guess_alterations,
        }
        guess = guesses.get(self._cursor.tokens[0].keyword, list_history_changes)
        for key, table in self._tables.items():
            if table.is_schema_known:
                with suppress(*WRONG_GUESS):
                    yield from ((key, action) for action in guess(table))
        for name in set(self._names) - self._scene.catalog_state.tables.keys():
            orders = attempt_guess(partial(guess_order, self._cursor)) or [()]
            for schema, order in product(attempt_guess(self._guess_schema), orders):
                yield name, steps.Create(schema, order=order)
            for source in self._tables:
                yield from ((name, action) for action in list_creates(source, self._tables[source]))

    def _guess_schema(self) -> Struct:
        """Guess the columns of CREATE TABLE by the dialect's own type names, which only it may know."""
        opener = min(self._cursor.closers)
        start, end = self._cursor.tokens[opener].end, self._cursor.tokens[self._cursor.closers[opener]].start
        schema = parse_type(f"struct<{self._text[start:end]}>", self._dialects[0].REPORTED_TYPES)
        assert isinstance(schema, Struct)
        if any(not get_children(f.type) and get_type_name(f.type) not in PRIMITIVES for _, f in walk_fields(schema)):
            raise InvalidPlanError(f"{schema} has a type that Iceberg lacks")
        return schema

    def _guess_inserts(self, table: TableState) -> Iterator[Action]:
        cursor = self._cursor
        if cursor.tokens[1].keyword == "OVERWRITE":
            yield from self._guess_overwrites(table)
            return
        for key, source in self._tables.items():
            yield from (
                steps.InsertFrom(key, p) for p in attempt_guess(partial(guess_predicate, cursor, source.schema))
            )
        name_lists = attempt_guess(lambda: [cursor.tokens[index].text for index in list_arguments(cursor, 0)])
        is_named = bool(name_lists) and set(name_lists[0]) <= set(table.schema.names) and self._has_column_list()
        values = self._guess_rows(_select_columns(table.schema, name_lists[0]) if is_named else table.schema)
        yield from (steps.Insert(values, is_named, branch) for branch in _list_branches(table))

    def _has_column_list(self) -> bool:
        keywords = (token.keyword for token in self._cursor.tokens)
        return next(keyword for keyword in keywords if keyword in {"(", "VALUES", "SELECT"}) == "("

    def _guess_overwrites(self, table: TableState) -> Iterator[Action]:
        cursor, static_values = self._cursor, {}
        for start in list_items(cursor, 0, len(cursor.tokens), "PARTITION")[1:]:
            for index in list_arguments(cursor, start):
                field = find_field(table.schema, (cursor.tokens[index].text,))
                static_values[field.name] = guess_value(cursor, index + 2, field.type)
        written = self._guess_rows(
            _select_columns(table.schema, [n for n in table.schema.names if n not in static_values])
        )
        records = (static_values | dict(zip(written.columns.names, row, strict=True)) for row in written.rows)
        values = steps.Rows(table.schema, tuple(tuple(map(record.get, table.schema.names)) for record in records))
        where = tuple(Condition((n,), find_field(table.schema, (n,)).type, "=", (v,)) for n, v in static_values.items())
        yield from (steps.Overwrite(values, where, is_dynamic) for is_dynamic in (False, True))

    def _guess_deletes(self, table: TableState) -> Iterator[Action]:
        where = guess_predicate(self._cursor, table.schema)
        return (steps.Delete(where, branch) for branch in _list_branches(table))

    def _guess_updates(self, table: TableState) -> Iterator[Action]:
        cursor = self._cursor
        _, start = list_items(cursor, 0, len(cursor.tokens), "SET")
        end = [*list_items(cursor, 0, len(cursor.tokens), "WHERE"), len(cursor.tokens)][1]
        indexes = list_items(cursor, start, end)
        columns = _select_columns(table.schema, [cursor.tokens[index].text for index in indexes])
        row = tuple(guess_value(cursor, index + 2, f.type) for index, f in zip(indexes, columns.fields, strict=True))
        yield steps.Update(steps.Rows(columns, (row,)), guess_predicate(cursor, table.schema))

    def _guess_merges(self, table: TableState) -> Iterator[Action]:
        values = self._guess_rows(table.schema)
        yield from (steps.Merge(values, "update"), steps.Merge(values, "delete"))

    def _guess_alterations(self, table: TableState) -> Iterator[Action]:
        yield from list_history_changes(table)
        yield from map(steps.SetOrder, attempt_guess(partial(guess_order, self._cursor)))
        if {"REPLACE", "CHANGE", "DATA"} & {token.keyword for token in self._cursor.tokens}:
            yield from guess_column_changes(self._cursor, table.schema)

    def _guess_rows(self, columns: Struct) -> steps.Rows:
        """Guess the rows of the first VALUES list, or of Hive's `inline(array(struct(...), ...))`."""
        cursor = self._cursor
        keywords = [token.keyword for token in cursor.tokens]
        if "INLINE" in keywords:
            starts = list_arguments(cursor, keywords.index("INLINE") + 2)
        else:
            start = keywords.index("VALUES") + 1
            enclosing_ends = (closer for opener, closer in cursor.closers.items() if opener < start <= closer)
            starts = list_items(cursor, start, min(enclosing_ends, default=len(keywords)))
        return steps.Rows(columns, tuple(guess_value(cursor, start, columns) for start in starts))

    # Reads

    def find_read(self) -> tuple[Read, ExpectedResult] | None:
        """Return the read, and the model's result for it."""
        state, snapshot_ids = self._scene.catalog_state, {n: s.id for n, s in self._scene.bindings.items()}
        for dialect in self._dialects:
            scene = self._resolve_file_access(dialect)
            for read in self._guess_reads(dialect, scene):
                with suppress(*WRONG_GUESS):
                    expected = compute_expected_result(read, state, snapshot_ids)
                    if dialect.read(read, expected.columns, scene) == Command(self._text):
                        return read, expected
        return None

    def _resolve_file_access(self, dialect: Dialect) -> Scene:
        """Return the scene for an engine that reads tables by their files, so that no statement creates an alias."""
        detours = {key: attempt_guess(partial(dialect.detour, key, self._scene)) for key in self._tables}
        names = {key: self._scene.get_table_name(key) for key in self._tables}
        aliases = {key: name for key, name in names.items() if any(d and d.alias == name for d in detours[key])}
        return replace(self._scene, aliases=aliases)

    def _guess_reads(self, dialect: Dialect, scene: Scene) -> Iterator[Read]:
        for key, table in self._tables.items():
            marks = [point for point in table.points if point.kind == "snapshot"]
            for source in (Source(key, at) for at in (None, *table.points, *(mark.time for mark in marks))):
                with suppress(*WRONG_GUESS):
                    if dialect.source(source, scene) in self._text:
                        yield from self._guess_probes(dialect, source)
            yield Lineage(Source(key), ())
            for other, (path, _) in product(self._tables, walk_addressable_fields(table.schema)):
                if " JOIN " in self._text:
                    yield Join(Source(key), Source(other), path)
            yield from (Metadata(Source(key), name) for name in get_args(MetadataTable))

    def _guess_probes(self, dialect: Dialect, source: Source) -> Iterator[Read]:
        state = self._scene.catalog_state
        schema = state.dropped[source.table].schema if source.table in state.dropped else state.get_contents(source)[0]
        where, outputs = guess_predicate(self._cursor, schema), self._list_outputs()
        yield Select(source, (), where)
        fields = dict(walk_addressable_fields(schema))
        selected = {dialect.lossless(dialect.render_path(path), field.type): path for path, field in fields.items()}
        counted: dict[str, Path] = {f"count({dialect.render_path(path)})": path for path in fields}
        yield Select(source, tuple(selected[output] for output in outputs if output in selected), where)
        yield Aggregate(source, tuple(counted[output] for output in outputs if output in counted))

    def _list_outputs(self) -> list[str]:
        """Return the text of each expression of the SELECT list."""
        cursor = self._cursor
        _, end, *_ = list_items(cursor, 0, len(cursor.tokens), "FROM")
        starts = list_items(cursor, 1, end - 1)
        bounds = zip(starts, [*starts[1:], end], strict=True)
        return [self._text[cursor.tokens[start].start : cursor.tokens[stop - 2].end] for start, stop in bounds]


def _select_columns(schema: Struct, names: Sequence[str]) -> Struct:
    return Struct(tuple(find_field(schema, (name,)) for name in names))


def _list_branches(table: TableState) -> list[str | None]:
    return [None, *(point.name for point in table.points if point.kind == "branch")]
