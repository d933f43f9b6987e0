"""Derives conditions from a table's statistics: filters that expose incorrect pruning, and bounds that slice it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from crossberg.audit.tables import AuditedTable, LiveFile
from crossberg.plan.predicates import Condition, Operator, Predicate
from crossberg.plan.types import (
    FLOATING,
    TIMESTAMPS,
    UNORDERED,
    Field,
    Path,
    Primitive,
    Value,
    get_type_name,
    walk_addressable_fields,
)
from crossberg.plan.values import get_identity_key

MAX_FILTER_COUNT = 24
_ENGINE_SPECIFIC_ORDER_TYPES = {*FLOATING, "uuid", "fixed", "binary"}


def create_pruning_filters(table: AuditedTable, scope: Predicate) -> list[Condition]:
    """Return filters round-robin across the columns, each column's most likely to expose a pruning fault first."""
    files = table.select_files(scope)
    partition_sources = {path for file in files for field in file.data_file.spec or () for path in field.sources}
    columns = sorted(
        _get_orderable_fields(table),
        key=lambda item: (item[0] not in partition_sources, get_type_name(item[1].type) not in FLOATING, -len(item[0])),
    )
    queues = [
        _create_column_filters(path, field, _get_boundary_values(files, path, field), path in partition_sources)
        for path, field in columns
    ]
    interleaved = (condition for group in zip_longest(*queues) for condition in group if condition)
    return (
        list({get_identity_key(condition): condition for condition in interleaved}.values())[:MAX_FILTER_COUNT]
        if files
        else []
    )


def _get_orderable_fields(table: AuditedTable) -> list[tuple[Path, Field]]:
    fields = walk_addressable_fields(table.schema)
    return [(path, f) for path, f in fields if isinstance(f.type, Primitive) and f.type.name not in UNORDERED]


def _create_column_filters(
    path: Path, field: Field, boundaries: list[Value], is_partition_source: bool
) -> Iterator[Condition]:
    def create_condition(operator: Operator, *values: Value) -> Condition:
        return Condition(path, field.type, operator, values)

    if len(path) > 1 or not boundaries:
        yield create_condition("IS NULL")
    if boundaries:
        low, middle, high = boundaries[0], boundaries[len(boundaries) // 2], boundaries[-1]
        if get_type_name(field.type) in FLOATING:  # only NaN can exceed the upper bound
            yield create_condition(">", high)
        if is_partition_source:
            yield from (create_condition("<", middle), create_condition("IN", *dict.fromkeys((low, high))))
        yield from (
            create_condition("=", middle),
            create_condition("IS NULL"),
            create_condition(">=", high),
            create_condition("<=", low),
            create_condition("<>", low),
        )


def _get_boundary_values(files: Sequence[LiveFile], path: Path, field: Field) -> list[Value]:
    """Return the files' bounds and identity partition values in ascending order."""
    values: list[Value] = []
    for file in (file.data_file for file in files):
        partition_values = zip(file.spec or (), file.partition, strict=False)
        values += [value for f, value in partition_values if f.transform == "identity" and f.sources == (path,)]
        values += [file.statistics[path].lower, file.statistics[path].upper]
    name = get_type_name(field.type)
    if name in TIMESTAMPS or name == "time":  # not every engine has a literal for less than a millisecond
        values = [value - value % 10**6 for value in values if value is not None]
    return sorted({value for value in values if _is_usable_literal(value)})


def _is_usable_literal(value: Value) -> bool:
    """Reject zero, whose sign engines compare differently, infinities, and bounds truncated within a character."""
    if isinstance(value, float):
        return 0 < abs(value) < float("inf")
    return value.isprintable() if isinstance(value, str) else value is not None


def _create_lower_bounds(table: AuditedTable, scope: Predicate) -> Iterator[list[Condition]]:
    """Yield, for each column, `>=` conditions that select successively fewer rows."""
    files = table.select_files(scope)
    for path, field in _get_orderable_fields(table):
        if get_type_name(field.type) not in _ENGINE_SPECIFIC_ORDER_TYPES:
            yield [
                Condition(path, field.type, ">=", (boundary,)) for boundary in _get_boundary_values(files, path, field)
            ]


def find_largest_slice(table: AuditedTable, scope: Predicate, max_bytes: int) -> Condition | None:
    """Return the lower bound that selects the most data within `max_bytes`. The newest rows usually match it."""

    def estimate_bytes(bound: Condition) -> int:
        return table.estimate_scan_bytes((*scope, bound))

    fitting = (
        bounds[bisect_left(bounds, True, key=lambda item: estimate_bytes(item) <= max_bytes) :][:1]
        for bounds in _create_lower_bounds(table, scope)
    )
    return max(filter(estimate_bytes, chain.from_iterable(fitting)), key=estimate_bytes, default=None)


def split_scope(table: AuditedTable, scope: Predicate) -> list[Predicate]:
    """Partition `scope` into slices of at most three quarters of its rows each, or return an empty list."""

    def split_at_bound(bound: Condition) -> list[Predicate]:
        complement = Condition(bound.path, bound.type, "<", bound.values), Condition(bound.path, bound.type, "IS NULL")
        return [(*scope, condition) for condition in (bound, *complement)]

    def get_max_row_count(parts: list[Predicate]) -> int:
        return max(map(table.estimate_row_count, parts))

    best = min(
        (split_at_bound(bounds[len(bounds) // 2]) for bounds in _create_lower_bounds(table, scope) if bounds),
        key=get_max_row_count,
        default=[],
    )
    return best if best and get_max_row_count(best) <= 0.75 * table.estimate_row_count(scope) else []
