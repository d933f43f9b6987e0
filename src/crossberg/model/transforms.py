"""Partition transforms, from the spec's definitions."""

import uuid
from collections.abc import Iterable
from decimal import Decimal

import mmh3

from crossberg.model.projection import create_getter
from crossberg.plan.layout import PartitionField
from crossberg.plan.types import (
    LONG,
    TIMESTAMPS,
    InvalidPlanError,
    Row,
    Struct,
    Type,
    Value,
    find_field,
    get_type_name,
    walk_addressable_fields,
)
from crossberg.plan.values import DAY, EXACT, SECOND, to_calendar_date

_DATE_TYPES = TIMESTAMPS | {"date"}
_TRUNCATE_TYPES = frozenset({"int", "long", "decimal", "string", "binary"})
_BUCKET_TYPES = _TRUNCATE_TYPES | _DATE_TYPES | {"time", "uuid", "fixed"}
SOURCE_TYPES = {
    "identity": _BUCKET_TYPES | {"boolean", "float", "double", "unknown"},
    "bucket": _BUCKET_TYPES,
    "truncate": _TRUNCATE_TYPES,
    "year": _DATE_TYPES,
    "month": _DATE_TYPES,
    "day": _DATE_TYPES,
    "hour": TIMESTAMPS,
}


def validate_spec(spec: tuple[PartitionField, ...], schema: Struct) -> None:
    if len(set(spec)) < len(spec):
        raise InvalidPlanError(f"the partition spec ({', '.join(map(str, spec))}) has a duplicate field")
    for field in spec:
        if field.width == 0:
            raise InvalidPlanError(f"{field} needs a width above zero")
        for path in field.sources:
            source = find_field(schema, path).type
            if get_type_name(source) not in SOURCE_TYPES[field.transform] or path not in dict(
                walk_addressable_fields(schema)
            ):
                raise InvalidPlanError(f"{field} is not allowed on {source}, or inside a list or map")


def get_result_type(field: PartitionField, schema: Struct) -> Type:
    return find_field(schema, field.sources[0]).type if field.transform in {"identity", "truncate"} else LONG


def compute_partition(row: Row, schema: Struct, spec: tuple[PartitionField, ...]) -> Row:
    return compute_partitions([row], schema, spec)[0]


def compute_partitions(rows: Iterable[Row], schema: Struct, spec: tuple[PartitionField, ...]) -> list[Row]:
    sources = [
        (f, create_getter(schema, f.sources[0]), get_type_name(find_field(schema, f.sources[0]).type)) for f in spec
    ]
    return [tuple(apply_transform(f, get_value(row), type_name) for f, get_value, type_name in sources) for row in rows]


def apply_transform(field: PartitionField, value: Value, type_name: str) -> Value:
    width = field.width or 0
    if value is None or field.transform == "identity":
        return value
    if field.transform == "bucket":
        return (mmh3.hash(_serialize_for_hash(value, type_name)) & 0x7FFFFFFF) % width
    if field.transform == "truncate":
        return _truncate_value(value, width)
    if field.transform == "hour":
        return value // (3600 * SECOND)
    days = value if type_name == "date" else value // DAY
    year, month, _ = to_calendar_date(days)
    return {"year": year - 1970, "month": (year - 1970) * 12 + month - 1, "day": days}[field.transform]


def _get_unscaled_value(number: Decimal) -> tuple[int, int]:
    exponent = int(number.as_tuple().exponent)
    return int(EXACT.scaleb(number, -exponent)), exponent


def _truncate_value(value: Value, width: int) -> Value:
    if isinstance(value, Decimal):
        unscaled, exponent = _get_unscaled_value(value)
        return EXACT.scaleb(Decimal(unscaled - unscaled % width), exponent)
    return value - value % width if isinstance(value, int) else value[:width]


def _serialize_for_hash(value: Value, type_name: str) -> bytes:
    match value:
        case Decimal():
            unscaled, _ = _get_unscaled_value(value)
            return unscaled.to_bytes((unscaled if unscaled >= 0 else ~unscaled).bit_length() // 8 + 1, signed=True)
        case int():
            micros_or_number = value // 1000 if type_name == "time" or type_name in TIMESTAMPS else value
            return micros_or_number.to_bytes(8, "little", signed=True)
        case str():
            return uuid.UUID(value).bytes if type_name == "uuid" else value.encode()
    return bytes(value)
