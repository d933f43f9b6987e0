"""Compares query results by value: 1 equals 1.00, whatever the types that the engines report."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from crossberg.plan.types import (
    FLOATING,
    TIMESTAMPS,
    ListOf,
    MapOf,
    Primitive,
    Row,
    Struct,
    Type,
    Value,
    get_type_name,
    walk_fields,
)
from crossberg.plan.values import DAY

UNTYPED = Primitive("untyped")  # of a column whose reported type is not an Iceberg type; its values are nested tuples
_RELATIVE_TOLERANCES = {"double": 1e-9, "float": 1e-5}
_ABSOLUTE_TOLERANCE = 1e-9  # for a sum whose terms cancel


@dataclass(frozen=True)
class ResultSet:
    columns: Struct
    rows: tuple[Row, ...]

    @property
    def column_types(self) -> tuple[Type, ...]:
        return tuple(field.type for field in self.columns.fields)

    def select_columns(self, indexes: Sequence[int]) -> ResultSet:
        columns = Struct(tuple(self.columns.fields[index] for index in indexes))
        return ResultSet(columns, tuple(tuple(row[index] for index in indexes) for row in self.rows))


class Tolerance(NamedTuple):
    """The differences that do not count."""

    rounding: bool = False  # of floating-point values
    list_order: bool = False


class Difference(NamedTuple):
    left_only: list[Row]
    right_only: list[Row]


def is_sortable(type_: Type) -> bool:
    return isinstance(type_, Primitive) and type_ != UNTYPED


def _normalize_value(value: Value, type_: Type, ignores_list_order: bool) -> Value:
    def sort_items(items: Iterator[Value]) -> Value:
        return tuple(sorted(items, key=repr) if ignores_list_order else items)

    match type_:
        case _ if value is None:
            return None
        case Struct(fields):
            return tuple(_normalize_value(v, f.type, ignores_list_order) for v, f in zip(value, fields, strict=True))
        case ListOf(element):
            return sort_items(_normalize_value(item, element.type, ignores_list_order) for item in value)
        case MapOf(key, item):
            return tuple(_normalize_value(pair, Struct((key, item)), ignores_list_order) for pair in value)
        case Primitive("date"):
            return "instant", str(value * DAY)
        case Primitive(name) if name in TIMESTAMPS:
            return "instant", str(value)
        case Primitive("boolean" | "time" as name):
            return name, str(value)
    if isinstance(value, tuple):
        return sort_items(_normalize_value(item, type_, ignores_list_order) for item in value)
    return ("float", "nan") if isinstance(value, float) and math.isnan(value) else value


def _get_relative_tolerance(*types: Type) -> float:
    names = {get_type_name(t) for type_ in types for t in (type_, *(f.type for _, f in walk_fields(type_)))}
    return max((_RELATIVE_TOLERANCES[name] for name in names & FLOATING), default=0)


def _extract_numbers(value: Value, tolerance: float, numbers: list[tuple[float, float]]) -> Value:
    """Move the numbers of `value` to `numbers`, each with `tolerance`, and return the rest."""
    if tolerance and isinstance(value, tuple):
        return tuple(_extract_numbers(item, tolerance, numbers) for item in value)
    if tolerance and isinstance(value, int | float | Decimal):
        numbers.append((float(value), tolerance))
        return ...
    return value


type _Entry = tuple[Row, Row]  # a normalized row, and the original


def _subtract_entries(entries: list[_Entry], others: list[_Entry]) -> list[_Entry]:
    counts, remaining = Counter(key for key, _ in others), []
    for entry in entries:
        counts[entry[0]] -= 1
        if counts[entry[0]] < 0:
            remaining.append(entry)
    return remaining


def _subtract_close_rows(left: list[_Entry], right: list[_Entry], tolerances: list[float]) -> Difference:
    """Pair the rows that differ only by rounding, and return the others."""
    groups = defaultdict[Row, tuple[list[Value], list[Value]]](lambda: ([], []))
    for side, entries in enumerate((left, right)):
        for key, row in entries:
            numbers: list[tuple[float, float]] = []
            exact_part = tuple(_extract_numbers(v, t, numbers) for v, t in zip(key, tolerances, strict=True))
            # Sorting by rounded values keeps a last digit in one column from overriding the next column.
            groups[exact_part][side].append(([float(f"{number:.4e}") for number, _ in numbers], numbers, row))
    difference = Difference([], [])
    for sides in groups.values():
        lefts, rights = (sorted(side, key=lambda item: item[:2]) for side in sides)
        while lefts and rights:
            pairs = zip(lefts[-1][1], rights[-1][1], strict=True)
            if all(math.isclose(a, b, rel_tol=t, abs_tol=_ABSOLUTE_TOLERANCE) for (a, t), (b, _) in pairs):
                del lefts[-1], rights[-1]
            elif lefts[-1][:2] > rights[-1][:2]:
                difference.left_only.append(lefts.pop()[2])
            else:
                difference.right_only.append(rights.pop()[2])
        difference.left_only.extend(item[2] for item in lefts)
        difference.right_only.extend(item[2] for item in rights)
    return difference


def subtract_results(left: ResultSet, right: ResultSet, tolerance: Tolerance) -> Difference:
    """Return the rows that each result has more often than the other, in a stable order."""
    left_entries, right_entries = (
        [(_normalize_value(row, side.columns, tolerance.list_order), row) for row in side.rows]
        for side in (left, right)
    )
    left_only, right_only = (
        _subtract_entries(left_entries, right_entries),
        _subtract_entries(right_entries, left_entries),
    )
    difference = Difference([row for _, row in left_only], [row for _, row in right_only])
    if tolerance.rounding and len(left.columns.fields) == len(right.columns.fields):
        pairs = zip(left.columns.fields, right.columns.fields, strict=True)
        difference = _subtract_close_rows(
            left_only, right_only, [_get_relative_tolerance(a.type, b.type) for a, b in pairs]
        )
    return Difference(sorted(difference.left_only, key=repr), sorted(difference.right_only, key=repr))


def has_same_rows(left: ResultSet, right: ResultSet, tolerance: Tolerance) -> bool:
    return len(left.rows) == len(right.rows) and not any(subtract_results(left, right, tolerance))


def find_stable_columns(results: Sequence[ResultSet], tolerance: Tolerance) -> list[int] | None:
    """Return the indexes of the columns on which all `results` agree, or None if even their row counts differ."""
    first, *others = results

    def is_stable(indexes: list[int]) -> bool:
        projection = first.select_columns(indexes)
        return all(has_same_rows(projection, other.select_columns(indexes), tolerance) for other in others)

    all_indexes = list(range(len(first.columns.fields)))
    if is_stable(all_indexes):
        return all_indexes
    indexes = [index for index in all_indexes if is_stable([index])]
    return next((candidate for candidate in (indexes, []) if is_stable(candidate)), None)
