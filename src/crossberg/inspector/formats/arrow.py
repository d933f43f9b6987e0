"""Convert Arrow tables to canonical values. Temporal values are integers, as `datetime` has a narrower range."""

from itertools import pairwise

import pyarrow as pa

from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.formats.contents import NANOS_PER_UNIT, NO_ID, Contents
from crossberg.plan.types import Field, ListOf, MapOf, Primitive, Struct, Type, Value

ID_KEY = b"PARQUET:field_id"
_PRIMITIVES = {
    "null": "unknown",
    "bool": "boolean",
    "int8": "int",
    "int16": "int",
    "int32": "int",
    "int64": "long",
    "float": "float",
    "double": "double",
    "date32": "date",
    "time32": "time",
    "time64": "time",
    "timestamp": "timestamp",
    "string": "string",
    "large_string": "string",
    "binary": "binary",
    "large_binary": "binary",
    "fixed_size_binary": "binary",
}


def convert_table(table: pa.Table) -> Contents:
    schema = Struct(tuple(_convert_field(field) for field in table.schema))
    columns = ([value for chunk in column.chunks for value in _convert_array(chunk)] for column in table.columns)
    return Contents(schema, tuple(zip(*columns, strict=True)))


def _convert_field(field: pa.Field) -> Field:
    return Field(field.name, _convert_type(field.type), id=int((field.metadata or {}).get(ID_KEY, NO_ID)))


def _convert_type(type_: pa.DataType) -> Type:
    match type_:
        case pa.BaseExtensionType():
            return _convert_type(type_.storage_type)
        case pa.StructType():
            return Struct(tuple(_convert_field(field) for field in type_))
        case pa.MapType():
            return MapOf(_convert_field(type_.key_field), _convert_field(type_.item_field))
        case pa.ListType() | pa.LargeListType():
            return ListOf(_convert_field(type_.value_field))
        case _ if pa.types.is_decimal(type_):
            return Primitive("decimal", (type_.precision, type_.scale))
    name = str(type_).partition("[")[0]
    if name not in _PRIMITIVES:
        raise UnreadableError(f"unsupported Arrow column type {type_}")
    return Primitive(_PRIMITIVES[name])


def _convert_array(array: pa.Array) -> list[Value]:
    match array:
        case pa.ExtensionArray():
            return _convert_array(array.storage)
        case pa.StructArray():
            return _apply_validity(array, list(zip(*map(_convert_array, array.flatten()), strict=True)))
        case pa.ListArray() | pa.LargeListArray():  # maps too, as lists of pairs
            items = _convert_array(array.values)
            return _apply_validity(array, [tuple(items[a:b]) for a, b in pairwise(array.offsets.to_pylist())])
        case _ if pa.types.is_temporal(array.type):
            factor = 1 if pa.types.is_date(array.type) else NANOS_PER_UNIT[array.type.unit]
            counts = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()).to_pylist()
            return [None if count is None else count * factor for count in counts]
    return list(array.to_pylist())


def _apply_validity(array: pa.Array, values: list[Value]) -> list[Value]:
    return [value if valid else None for value, valid in zip(values, array.is_valid().to_pylist(), strict=True)]
