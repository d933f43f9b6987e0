"""Derive the filters and aggregates that probe a table, in order of priority."""

import hashlib
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, chain, cycle, zip_longest

from crossberg.model.answers import get_ambiguous_extremes
from crossberg.model.predicates import is_ambiguous, is_nan
from crossberg.model.state import CatalogState
from crossberg.plan.predicates import Condition, Operator, Predicate
from crossberg.plan.reads import Aggregate, Join, Lineage, Metadata, Query, Read, ReferenceQuery, Select, Source
from crossberg.plan.serializer import serialize_node
from crossberg.plan.types import (
    FLOATING,
    UNORDERED,
    Field,
    Path,
    Primitive,
    Row,
    Struct,
    Value,
    format_path,
    get_type_name,
    walk_addressable_fields,
)
from crossberg.plan.values import get_identity_key, get_value_at

MAX_SAMPLED_ROWS = 8
MAX_FILTERS = 16
MAX_PROBE_COLUMNS = 32  # in one row filter or aggregate
MAX_LITERAL_LENGTH = 256  # of a string or binary value in a derived filter; a longer one is truncated to this prefix
MAX_CONDITION_NAME_LENGTH = 200
MAX_NAME_LENGTH = 500
_NEVER_FROM_STATISTICS = frozenset({"string", "binary", "fixed", "uuid"})  # their bounds may be truncated


@dataclass(frozen=True)
class _Column:
    path: Path
    field: Field
    cells: tuple[Value, ...]
    is_partition_source: bool

    @property
    def ordered(self) -> bool:
        return isinstance(self.field.type, Primitive) and get_type_name(self.field.type) not in UNORDERED

    @cached_property
    def values(self) -> list[Value]:
        """The distinct values in ascending order, without NULL and NaN, truncated to MAX_LITERAL_LENGTH."""
        distinct = {
            get_identity_key(v): v for v in map(self.truncate_value, self.cells) if v is not None and not is_nan(v)
        }
        return sorted(distinct[key] for key in sorted(distinct)) if self.ordered else []

    def is_too_long(self, value: Value) -> bool:
        return (
            value is not None
            and get_type_name(self.field.type) in {"string", "binary"}
            and len(value) > MAX_LITERAL_LENGTH
        )

    def truncate_value(self, value: Value) -> Value:
        return value[:MAX_LITERAL_LENGTH] if self.is_too_long(value) else value

    def create_condition(self, operator: Operator, *values: Value) -> Condition:
        return Condition(self.path, self.field.type, operator, values)


def find_key_column(schema: Struct, rows: tuple[Row, ...]) -> tuple[Path, ...]:
    """Return a unique integer column, so that a probe need select no other. Empty means all columns."""
    for index, field in enumerate(schema.fields):
        values = [row[index] for row in rows]
        if get_type_name(field.type) in {"int", "long"} and None not in values and len(set(values)) == len(values):
            return ((field.name,),)
    return ()


def derive_probes(catalog_state: CatalogState, source: Source, budget: int | None) -> list[Select | Aggregate]:
    """Derive `budget` filters, the row count, and a third as many aggregates. None derives all of them."""
    table = catalog_state.get_table(source.table)
    schema, rows = catalog_state.get_contents(source)
    key = find_key_column(schema, rows)
    partitioned = {
        path for spec in (table.spec, *(c.spec for c in table.commits.values())) for f in spec for path in f.sources
    }
    columns = [
        _Column(path, field, tuple(get_value_at(row, schema, path) for row in rows), path in partitioned)
        for path, field in walk_addressable_fields(schema)
    ]
    rank = {field_id: index for index, field_id in reversed(list(enumerate(table.changed)))}
    columns.sort(key=lambda c: (rank.get(c.field.id, len(table.changed)), c.path in key))
    if len(columns) > 1:
        columns = [c for c in columns if c.path not in key or c.field.id in rank]
    focus = [c for c in columns if c.field.id in rank] or columns

    # Each table and column starts at a different operator, so that small budgets still cover all operators.
    rotation = zlib.crc32(serialize_node((schema, table.format, table.version, len(rows), len(table.commits))).encode())
    column_filters = _interleave_queues(
        [_derive_column_filters(column, rotation + 3 * n) for n, column in enumerate(focus)]
    )
    queues = [_derive_row_filters(columns, len(rows)), column_filters, *[column_filters] * (len(columns) < 3)]
    filters = _deduplicate_predicates([*chain(*map(_derive_statistics_filters, columns)), *_interleave_queues(queues)])[
        :MAX_FILTERS
    ]
    aggregates = _group_aggregate_columns([c for c in columns if c.ordered])
    if budget is not None:
        filters, aggregates = filters[:budget], aggregates[: budget // 3]
    return [
        *(Select(source, key, where) for where in filters),
        *(Aggregate(source, paths) for paths in [(), *aggregates]),
    ]


def _interleave_queues[T](queues: list[Iterator[T]]) -> Iterator[T]:
    return (item for batch in zip_longest(*queues) for item in batch if item is not None)


def _deduplicate_predicates(predicates: list[Predicate]) -> list[Predicate]:
    return list({get_identity_key(predicate): predicate for predicate in predicates}.values())


def _derive_statistics_filters(column: _Column) -> Iterator[Predicate]:
    """Yield filters for rows that statistics or the schema do not reflect: NaN, and NULL in a required field."""
    if any(map(is_nan, column.cells)) and column.values:
        yield (column.create_condition(">", column.values[-1]),)
    if column.field.required and None in column.cells:
        yield (column.create_condition("IS NULL"),)


def _derive_column_filters(column: _Column, rotation: int) -> Iterator[Predicate]:
    """Yield each operator at the bounds that pruning uses, and at the values of a partition source."""
    values, where = column.values, column.create_condition
    null_tests = [where("IS NULL"), where("IS NOT NULL")]
    if not values:
        return ((condition,) for condition in null_tests)
    low, middle, high = values[0], values[len(values) // 2], values[-1]
    conditions = [
        where("=", low),
        null_tests[0],
        where(">", values[-2:][0]),
        where("<", values[:2][-1]),
        where("IN", *values[::-2][:4]),
        where("<>", middle),
        null_tests[1],
        where(">=", high),
        where("<=", low),
        where("NOT IN", *values[:2]),
    ]
    # A prefix is sent as a LIKE pattern, so it ends before any wildcard.
    if get_type_name(column.field.type) == "string" and (prefix := re.split(r"[%_\\]", high[:-1] or high)[0]):
        conditions.insert(4, where("STARTS WITH", prefix))
    conditions = conditions[rotation % len(conditions) :] + conditions[: rotation % len(conditions)]
    if get_type_name(column.field.type) in FLOATING:
        conditions[:0] = [
            where("=", v) for v in {get_identity_key(v): v for v in column.cells if is_nan(v) or v == 0}.values()
        ]
    if column.is_partition_source:
        operators: tuple[Operator, ...] = ("<", ">=", "<=", ">")
        conditions[2:2] = [
            where(operators[(rotation + n) % 4], v) for n, v in enumerate(values[1:-1][:MAX_SAMPLED_ROWS])
        ]
    return ((condition,) for condition in conditions)


def _derive_row_filters(columns: list[_Column], row_count: int) -> Iterator[Predicate]:
    """Yield filters that match one row by a condition on every column, so that any wrong pruning loses that row.

    In a table with more than MAX_PROBE_COLUMNS columns, successive filters rotate through groups of that size.
    """
    groups = cycle(batched(columns, MAX_PROBE_COLUMNS, strict=False))
    sampled = (
        sorted({n * (row_count - 1) // (MAX_SAMPLED_ROWS - 1) for n in range(MAX_SAMPLED_ROWS)}) if row_count else []
    )
    plans: list[tuple[tuple[Operator, ...], list[int]]] = [(("=",), sampled), ((">=", "<="), sampled[:2])]
    for operators, indexes in plans:
        for index in sorted(indexes, key=lambda index: (index > 1, -index)):  # the limits and the last row first
            where: list[Condition] = []
            for column in next(groups):
                value = column.cells[index]
                if value is None:
                    where.append(column.create_condition("IS NULL"))
                elif column.is_too_long(value):
                    where.append(column.create_condition(">", column.truncate_value(value)))
                elif column.ordered:
                    conditions = [column.create_condition(operator, value) for operator in operators]
                    where += [c for c in conditions if not any(is_ambiguous(c, cell) for cell in column.cells)]
            if where and (len(columns) > 1 or operators == ("=",)):
                yield tuple(where)


def _group_aggregate_columns(columns: list[_Column]) -> list[tuple[Path, ...]]:
    """Group similar columns, since one that statistics cannot answer disables pushdown for its whole SELECT."""
    ambiguous_columns: list[tuple[Path, ...]] = []
    groups: dict[tuple[bool, bool], list[Path]] = {}
    for column in columns:
        non_null_values = [cell for cell in column.cells if cell is not None]
        if get_ambiguous_extremes(non_null_values):
            ambiguous_columns.append((column.path,))
        else:
            scanned = get_type_name(column.field.type) in _NEVER_FROM_STATISTICS or not non_null_values
            groups.setdefault((scanned, len(column.path) > 1), []).append(column.path)
    grouped_columns = _interleave_queues([batched(paths, MAX_PROBE_COLUMNS, strict=False) for paths in groups.values()])
    return [*_interleave_queues([grouped_columns, iter(ambiguous_columns)])]


def split_probe(read: Read) -> list[Select | Aggregate]:
    """Split a compound probe into its parts. Return an empty list for any other read."""
    match read:
        case Select(source, paths, where) if len(where) > 1:
            return [Select(source, paths, (condition,)) for condition in where]
        case Aggregate(source, paths) if len(paths) > 1:
            return [Aggregate(source, (path,)) for path in paths]
    return []


def get_used_columns(read: Select | Aggregate) -> set[str]:
    conditions = read.where if isinstance(read, Select) else ()
    return {path[0] for path in (*read.paths, *(condition.path for condition in conditions))}


def remove_columns(read: Select | Aggregate, names: set[str]) -> Select | Aggregate | None:
    """Return `read` without the columns in `names`, or None if nothing is left to probe."""
    if not names or (isinstance(read, Aggregate) and not read.paths):
        return read
    paths = tuple(path for path in read.paths if path[0] not in names)
    if isinstance(read, Aggregate):
        return Aggregate(read.source, paths) if paths else None
    where = tuple(condition for condition in read.where if condition.path[0] not in names)
    return Select(read.source, paths, where) if paths and where else None


def format_read_name(read: Read) -> str:
    """Return a name of at most MAX_NAME_LENGTH characters. Stored probe names contain it, so it is frozen."""
    return _abbreviate_name(_format_name(read), MAX_NAME_LENGTH)


def _abbreviate_name(name: str, max_length: int) -> str:
    """Shorten a name longer than `max_length` to a prefix and a digest, which keeps it unique."""
    if len(name) <= max_length:
        return name
    return f"{name[: max_length // 3]}... #{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _format_name(read: Read) -> str:
    match read:
        case Select(_, (), ()):
            return "scan"
        case Select(_, paths, ()):
            return f"select {', '.join(map(format_path, paths))}"
        case Select(_, _, where):
            return f"filter {' AND '.join(_abbreviate_name(str(c), MAX_CONDITION_NAME_LENGTH) for c in where)}"
        case Aggregate(_, paths):
            return f"aggregate {', '.join(map(format_path, paths)) or '*'}"
        case Join(_, other, on):
            return f"join {other.table} on {format_path(on)}"
        case Metadata(_, table):
            return f"metadata {table}"
        case Lineage():
            return "row ids"
        case Query() | ReferenceQuery():
            return f"query {read.name}"
