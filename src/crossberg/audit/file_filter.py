"""Decides from a file's manifest entry whether it can contain a row that matches a condition."""

from dataclasses import replace

from crossberg.judge.stored import DataFile, Statistics
from crossberg.model.predicates import evaluate_condition, is_nan
from crossberg.model.transforms import apply_transform
from crossberg.plan.layout import PartitionField
from crossberg.plan.predicates import Condition
from crossberg.plan.types import Value, get_type_name


def may_match(file: DataFile, condition: Condition) -> bool:
    partitions = zip(file.spec or (), file.partition, strict=False)
    return _may_match_statistics(
        file.statistics.get(condition.path, Statistics()), file.record_count, condition
    ) and all(
        _may_match_partition(field, value, condition)
        for field, value in partitions
        if field.sources == (condition.path,)
    )


def _may_match_statistics(statistics: Statistics, row_count: int, condition: Condition) -> bool:
    if condition.operator == "IS NULL":
        return statistics.nulls != 0 or len(condition.path) > 1  # a writer may not count NULL structs
    return statistics.nulls != row_count and _may_match_range(statistics.lower, statistics.upper, condition)


def _may_match_partition(field: PartitionField, value: Value, condition: Condition) -> bool:
    if field.transform == "identity" or value is None or not condition.values:
        return evaluate_condition(condition, value)
    projected = tuple(apply_transform(field, literal, get_type_name(condition.type)) for literal in condition.values)
    if field.transform == "bucket":
        return condition.operator not in {"=", "IN"} or value in projected
    # The literal's partition contains values on both sides of it, so strict comparisons become inclusive.
    operator = {"<": "<=", ">": ">="}.get(condition.operator, condition.operator)
    return _may_match_range(value, value, replace(condition, operator=operator, values=projected))  # type: ignore[arg-type]


def _may_match_range(lower: Value, upper: Value, condition: Condition) -> bool:
    if lower is None or upper is None or is_nan(lower) or is_nan(upper):
        return True
    match condition.operator:
        case "=" | "IN":
            return any(lower <= value <= upper for value in condition.values)
        case "<" | "<=":
            return evaluate_condition(condition, lower)
        case ">" | ">=":
            return evaluate_condition(condition, upper)
    return True
