"""The model's state of the catalog and its tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from crossberg.model.projection import project_rows
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.reads import Point, Source
from crossberg.plan.steps import DefineView
from crossberg.plan.types import Field, InvalidPlanError, Row, Struct, Type, map_fields

MAIN = Point("branch", "main")
ANY_FORMAT = ""  # engines legitimately differ on the format of files written after a migration


class BoundPartitionField(NamedTuple):
    """A partition field by the ids of its sources, which a rename does not change."""

    transform: str
    width: int | None
    source_ids: tuple[int, ...]


class RowOrigin(NamedTuple):
    """How one row may be stored."""

    spec_indexes: frozenset[int]  # into `TableState.spec_history`; several if an engine may have rewritten the row
    min_new_row_id: int | None = None  # set by an update, which may give the row an unused id


@dataclass(frozen=True)
class Commit:
    """A snapshot. `number` is unique in the plan, and the executor maps it to the actual snapshot id."""

    number: int
    parent: int | None
    schema: Struct
    own_rows: tuple[Row, ...]  # those that follow the rows of `base`
    operations: frozenset[str]  # those that its summary may name; empty if the engine need not commit at all
    format: str
    spec: tuple[PartitionField, ...]
    order: tuple[SortField, ...]
    expired: bool = False
    own_origins: tuple[RowOrigin, ...] = ()  # one for each of `own_rows`
    # An append shares its parent's rows, so that a plan's memory is linear in its steps and rows.
    base: Commit | None = field(default=None, compare=False, repr=False)
    base_row_count: int = 0

    @property
    def row_count(self) -> int:
        return self.base_row_count + len(self.own_rows)

    @property
    def rows(self) -> tuple[Row, ...]:
        return tuple(chain.from_iterable(c.own_rows for c in self._list_parts())) if self.base else self.own_rows

    @property
    def origins(self) -> tuple[RowOrigin, ...]:
        return tuple(chain.from_iterable(commit.own_origins for commit in self._list_parts()))

    def _list_parts(self) -> list[Commit]:
        parts = [self]
        while base := parts[-1].base:
            parts.append(base)
        return parts[::-1]


@dataclass(frozen=True)
class TableState:
    name: str
    schema: Struct
    format: str = "parquet"
    version: int = 2
    spec: tuple[PartitionField, ...] = ()
    order: tuple[SortField, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    comment: str | None = None
    located: bool = False
    plain: bool = False
    view_of: str | None = None
    commits: Mapping[int, Commit] = field(default_factory=dict)
    points: Mapping[Point, int] = field(default_factory=dict)  # branches, tags and marked snapshots
    last_field_id: int = 0
    changed: tuple[int, ...] = ()  # ids of the fields that steps touched, latest first
    snapshot_log: tuple[int, ...] = ()  # commit numbers, one for each time that main moved
    spec_history: tuple[frozenset[BoundPartitionField], ...] = ()  # the last is the current spec
    view_source_name: str | None = None  # the table name in a view's SQL
    view_definition: DefineView | None = None  # of a view on any query, whose `schema` is empty
    # False until run time, after a statement that the model cannot replay.
    is_schema_known: bool = True
    are_rows_known: bool = True
    may_inherit_comments: bool = False  # in CREATE TABLE AS, Spark copies column comments and Trino does not

    @property
    def is_iceberg(self) -> bool:
        return not self.plain and self.view_of is None and self.view_definition is None

    def get_commit(self, point: Point) -> Commit:
        key = Point("snapshot", point.name) if point.kind == "time" else point
        if key not in self.points:
            raise InvalidPlanError(f"the table has no {point}")
        return self.commits[self.points[key]]

    def get_rows(self, branch: Point = MAIN) -> tuple[Row, ...]:
        if branch == MAIN and MAIN not in self.points:
            return ()
        commit = self.get_commit(branch)
        if commit.number not in self._projected_rows:
            self._projected_rows[commit.number] = project_rows(commit.rows, commit.schema, self.schema)
        return self._projected_rows[commit.number]

    @cached_property
    def _projected_rows(self) -> dict[int, tuple[Row, ...]]:
        return {}

    def count_rows(self, branch: Point = MAIN) -> int:
        return self.get_commit(branch).row_count if branch in self.points else 0

    def get_origins(self, branch: Point = MAIN) -> tuple[RowOrigin, ...]:
        return self.get_commit(branch).origins if branch in self.points else ()

    @property
    def new_row_origin(self) -> RowOrigin:
        return RowOrigin(frozenset({len(self.spec_history) - 1}))

    def get_ancestors(self, branch: Point = MAIN, *, include_expired: bool = True) -> list[int]:
        """Return commit numbers, latest first. Without `include_expired`, stop at the first expired commit."""
        numbers, number = [], self.points.get(branch)
        while number is not None and (include_expired or not self.commits[number].expired):
            numbers.append(number)
            number = self.commits[number].parent
        return numbers


@dataclass(frozen=True)
class CatalogState:
    tables: Mapping[str, TableState] = field(default_factory=dict)
    dropped: Mapping[str, TableState] = field(default_factory=dict)
    commit_count: int = 0

    def get_table(self, key: str) -> TableState:
        if key not in self.tables:
            raise InvalidPlanError(f"table {key!r} has not been created, or was dropped")
        return self.tables[key]

    def get_contents(self, source: Source) -> tuple[Struct, tuple[Row, ...]]:
        """Return the schema and rows. A branch has the table's schema; a snapshot or tag has its own."""
        table = self.get_table(source.table)
        if table.view_of:
            return table.schema, self._read_view(table, table.view_of)
        if source.at is None or source.at.kind == "branch":
            return table.schema, table.get_rows(source.at or MAIN)
        commit = table.get_commit(source.at)
        return commit.schema, commit.rows

    def _read_view(self, view: TableState, source_key: str) -> tuple[Row, ...]:
        """A view has its own schema, fixed at creation. Its SQL refers to the table and its columns by name."""
        if self.get_table(source_key).name != view.view_source_name:
            raise InvalidPlanError(
                f"view {view.name!r} cannot be read after table {view.view_source_name!r} is renamed"
            )
        schema, rows = self.get_contents(Source(source_key))
        if schema is view.schema:
            return rows
        columns = {column.name: (index, strip_constraints(column.type)) for index, column in enumerate(schema.fields)}
        indexes = []
        for column in view.schema.fields:
            index, type_ = columns.get(column.name, (0, None))
            if type_ != strip_constraints(column.type):
                raise InvalidPlanError(
                    f"view {view.name!r} has no defined result, since table {source_key!r} "
                    f"no longer has a column {column.name!r} of type {column.type}"
                )
            indexes.append(index)
        return tuple(tuple(row[index] for index in indexes) for row in rows)


def strip_constraints(type_: Type) -> Type:
    """Return `type_` with only the names and types of its fields."""
    return map_fields(type_, lambda f: Field(f.name, f.type))
