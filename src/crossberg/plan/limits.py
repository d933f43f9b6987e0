"""Size limits of a scenario. A larger scenario is rejected at load, so that no engine is blamed for its size."""

import re
from collections.abc import Iterable

from crossberg.plan.types import InvalidPlanError, ListOf, MapOf, Primitive, Row, Struct, Type, Value

MAX_ROWS = 50_000  # in a table, and in one step
MAX_COLUMNS = 2_000  # in a table, nested fields included
MAX_VALUES = 1_000_000  # rows times top-level columns, in a table and in one step
MAX_STEPS = 5_000  # in a variant, checks included
MAX_VARIANTS = 10_000  # of a scenario

# Lengths are in characters of SQL text.
MAX_STATEMENT_LENGTH = 1_000_000  # the default `query.max-length` of Trino and Presto
MAX_LITERAL_LENGTH = 900_000  # of one row, or of a step that cannot be split; the remainder is for names and keywords
MAX_TOTAL_LITERAL_LENGTH = 100_000_000  # of all steps of a variant

# The longest literal of each type in Trino and Presto, with its separator.
_FIXED_LENGTHS = {"boolean": 7, "date": 22, "time": 27, "float": 36, "double": 36, "uuid": 46}
_TIMESTAMP_LENGTH = 50
_MAX_HEX_BYTES = 1_000
_ESCAPED_CHARACTER = re.compile(r"['\\\x00-\x1f\x7f-\xa0\u2028\u2029]")


def check_limit(actual: int, limit: int, description: str) -> None:
    """Raise `InvalidPlanError` if `actual` exceeds `limit`. `description` names the quantity, as in "the row count"."""
    if actual > limit:
        raise InvalidPlanError(f"{description} is {actual:,}, which exceeds the limit of {limit:,}")


def estimate_literal_length(value: Value, type_: Type) -> int:
    """Return an upper bound on the length of the SQL literal of `value` in Trino and Presto, with its separator."""
    match type_:
        case _ if value is None:
            return 6
        case Primitive():
            return _estimate_primitive_length(value, type_)
        case Struct():
            content_length = estimate_row_length(value, type_)
        case ListOf(element):
            content_length = _sum_lengths(value, element.type)
        case MapOf(key, item):
            content_length = _sum_lengths((k for k, _ in value), key.type)
            content_length += _sum_lengths((v for _, v in value), item.type)
    return content_length + 32 + 3 * len(str(type_))  # a nested literal is cast to its type


def estimate_row_length(row: Row, columns: Struct) -> int:
    """Return an upper bound on the length of `row` in a VALUES list."""
    return 8 + sum(estimate_literal_length(value, f.type) for value, f in zip(row, columns.fields, strict=True))


def _sum_lengths(values: Iterable[Value], type_: Type) -> int:
    return sum(estimate_literal_length(value, type_) for value in values)


def _estimate_primitive_length(value: Value, type_: Primitive) -> int:
    match type_.name:
        case "int" if value > -(2**31):
            return len(str(value)) + 2
        case "int" | "long":
            return len(str(value)) + 12
        case "decimal":
            return type_.args[0] + 34
        case "string" | "variant":
            overhead = 6 if type_.name == "string" else 28
            return len(value.encode()) + 4 * len(_ESCAPED_CHARACTER.findall(value)) + overhead
        case "binary" | "fixed" if len(value) > _MAX_HEX_BYTES:
            return 4 * len(value) // 3 + 24  # base64
        case "binary" | "fixed" | "geometry":
            return 2 * len(value) + 24
    return _FIXED_LENGTHS.get(type_.name, _TIMESTAMP_LENGTH)
