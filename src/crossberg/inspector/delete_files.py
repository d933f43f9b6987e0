"""Encode the Parquet file of an equality delete or a plain copy."""

import uuid
from collections.abc import Sequence
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq

from crossberg.inspector.formats.arrow import ID_KEY
from crossberg.plan.types import (
    TIMESTAMPS,
    Field,
    InvalidPlanError,
    ListOf,
    MapOf,
    Primitive,
    Row,
    Struct,
    Type,
    Value,
    get_type_name,
)

_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "timestamp_ns": pa.timestamp("ns"),
    "timestamptz_ns": pa.timestamp("ns", "UTC"),
    "string": pa.string(),
    "uuid": pa.uuid(),
    "binary": pa.binary(),
}


def encode_parquet(fields: Sequence[Field], rows: Sequence[Row], has_statistics: bool = True) -> bytes:
    """Encode `rows`. Without `has_statistics`, the file has no bounds or dictionary by which a reader could prune."""
    schema = pa.schema(map(_to_arrow_field, fields))
    columns = [[_to_physical_value(row[index], f.type) for row in rows] for index, f in enumerate(fields)]
    sink = BytesIO()
    pq.write_table(
        pa.table(columns, schema=schema),
        sink,
        store_schema=False,
        store_decimal_as_integer=True,  # as Iceberg does for up to 18 digits
        write_statistics=has_statistics,
        use_dictionary=has_statistics,
    )
    return sink.getvalue()


def _to_arrow_field(field: Field) -> pa.Field:
    return pa.field(field.name, _to_arrow_type(field.type), not field.required, {ID_KEY: str(field.id)})


def _to_arrow_type(type_: Type) -> pa.DataType:
    match type_:
        case Struct(fields):
            return pa.struct(map(_to_arrow_field, fields))
        case ListOf(element):
            return pa.list_(_to_arrow_field(element))
        case MapOf(key, value):
            return pa.map_(_to_arrow_field(key), _to_arrow_field(value))
        case Primitive("decimal", args):
            return pa.decimal128(*args)
        case Primitive("fixed", args):
            return pa.binary(*args)
        case Primitive(name) if name in _ARROW_TYPES:
            return _ARROW_TYPES[name]
    raise InvalidPlanError(f"the library cannot write a column of type {type_}")


def _to_physical_value(value: Value, type_: Type) -> Value:
    match type_:
        case _ if value is None:
            return None
        case Struct(fields):
            return tuple(_to_physical_value(item, f.type) for item, f in zip(value, fields, strict=True))
        case ListOf(element):
            return [_to_physical_value(item, element.type) for item in value]
        case MapOf(key, item):
            return [_to_physical_value(pair, Struct((key, item))) for pair in value]
    type_name = get_type_name(type_)
    if type_name == "uuid":
        return uuid.UUID(value).bytes
    in_micros = type_name == "time" or (type_name in TIMESTAMPS and not type_name.endswith("_ns"))
    return value // 1000 if in_micros else value
