"""Evaluate predicates on rows."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence

from crossberg.model.projection import create_getter, create_getters
from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.types import FLOATING, Row, Struct, Value, get_type_name
from crossberg.plan.values import get_identity_key, get_value_at

_COMPARISONS: dict[str, Callable[[Value, Value], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "STARTS WITH": str.startswith,
}


def is_nan(value: Value) -> bool:
    return isinstance(value, float) and math.isnan(value)


def evaluate_condition(condition: Condition, value: Value) -> bool:
    if condition.operator in {"IS NULL", "IS NOT NULL"}:
        return (value is None) == (condition.operator == "IS NULL")
    if value is None:
        return False
    if condition.operator in {"IN", "NOT IN"}:
        return (value in condition.values) == (condition.operator == "IN")
    return _COMPARISONS[condition.operator](value, condition.values[0])


def is_ambiguous(condition: Condition, value: Value) -> bool:
    """Return whether the result depends on how an engine compares NaN, or -0.0 with 0.0."""
    return isinstance(value, float) and any(
        is_nan(value) or is_nan(other) or (value == other and get_identity_key(value) != get_identity_key(other))
        for other in condition.values
    )


def evaluate_predicate(where: Predicate, rows: Sequence[Row], schema: Struct) -> list[bool | Predicate]:
    """Return for each row whether it satisfies `where`, or the deciding conditions if engines may differ."""
    results: list[bool | Predicate] = [True] * len(rows)
    candidates: Sequence[int] = range(len(rows))
    getters = create_getters(schema) if len(where) > 1 else {}
    for condition in where:
        get_value = getters.get(condition.path) or create_getter(schema, condition.path)
        is_floating, remaining = get_type_name(condition.type) in FLOATING, []
        for index in candidates:
            value = get_value(rows[index])
            if is_floating and is_ambiguous(condition, value):
                earlier = results[index]
                results[index] = (*earlier, condition) if isinstance(earlier, tuple) else (condition,)
            elif not evaluate_condition(condition, value):
                results[index] = False
                continue
            remaining.append(index)
        candidates = remaining
    return results


def matches_predicate(where: Predicate, row: Row, schema: Struct) -> bool:
    return all(evaluate_condition(condition, get_value_at(row, schema, condition.path)) for condition in where)


def is_ambiguous_row(where: Predicate, row: Row, schema: Struct) -> bool:
    return any(is_ambiguous(condition, get_value_at(row, schema, condition.path)) for condition in where)


def has_ambiguous_equality(left: Iterable[Value], right: Iterable[Value]) -> bool:
    """Return whether engines may differ on the equality of values in `left` and `right`: NaN, or signed zeros."""
    a, b = ({get_identity_key(value) for value in side if isinstance(value, float)} for side in (left, right))
    return any(x in a and y in b for x, y in (("nan", "nan"), ("0.0", "-0.0"), ("-0.0", "0.0")))
