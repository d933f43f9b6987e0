"""Read ORC files with pyorc. Arrow's ORC reader cannot return timestamps outside the years 1677 to 2262."""

from collections.abc import Collection, Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import pyorc
from pyorc import TypeKind
from pyorc.converters import ORCConverter
from pyorc.typedescription import TypeDescription

from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.formats.contents import BATCH_ROWS, NO_ID, Contents, format_codec_fact
from crossberg.plan.types import (
    Field,
    ListOf,
    MapOf,
    Primitive,
    Struct,
    Type,
    Value,
    get_children,
    get_type_name,
    walk_fields,
)
from crossberg.plan.values import SECOND

_UTC_NAMES = {"UTC", "GMT", "Etc/UTC"}
_MACHINE_ZONE = Path("/etc/localtime").resolve().name  # the ORC library's default for a file with no writer time zone
_PRIMITIVES = {
    TypeKind.BOOLEAN: "boolean",
    TypeKind.BYTE: "int",
    TypeKind.SHORT: "int",
    TypeKind.INT: "int",
    TypeKind.LONG: "long",
    TypeKind.FLOAT: "float",
    TypeKind.DOUBLE: "double",
    TypeKind.DATE: "date",
    TypeKind.TIMESTAMP: "timestamp",
    TypeKind.TIMESTAMP_INSTANT: "timestamp",
    TypeKind.STRING: "string",
    TypeKind.VARCHAR: "string",
    TypeKind.BINARY: "binary",
}


class _IdentityConverter(ORCConverter):
    """Leaves a date as (days,), and a timestamp as (seconds, nanoseconds, zone)."""

    @staticmethod
    def from_orc(*parts: Any) -> Any:
        return parts

    to_orc = from_orc


def read_contents(data: bytes) -> Contents:
    schema, rows = _open_reader(BytesIO(data))
    return Contents(schema, tuple(rows))


def read_batches(source: Any, _ids: Collection[int]) -> Iterator[Contents]:
    schema, rows = _open_reader(source)
    while batch := tuple(islice(rows, BATCH_ROWS)):
        yield Contents(schema, batch)


def _open_reader(source: Any) -> tuple[Struct, Iterator[Value]]:
    reader = pyorc.Reader[Any](
        source, converters=dict.fromkeys((TypeKind.DATE, TypeKind.TIMESTAMP), _IdentityConverter)
    )
    schema = Struct(get_children(_convert_type(reader.schema)))
    zones = {stripe.writer_timezone or _MACHINE_ZONE for stripe in reader.iter_stripes()}
    if zones - _UTC_NAMES and any(get_type_name(field.type) == "timestamp" for _, field in walk_fields(schema)):
        raise UnreadableError(f"an ORC file has timestamps with a non-UTC writer time zone: {', '.join(sorted(zones))}")
    return schema, (_convert_value(row, schema) for row in reader)


def read_facts(data: bytes) -> set[str]:
    reader = pyorc.Reader[Any](BytesIO(data))
    results = {
        "row-groups": reader.num_of_stripes > 1,
        "bloom-filter": any(stripe.bloom_filter_columns for stripe in reader.iter_stripes()),
    }
    return {format_codec_fact(reader.compression.name), *(fact for fact, is_true in results.items() if is_true)}


def _convert_field(name: str, orc_type: TypeDescription) -> Field:
    return Field(name, _convert_type(orc_type), id=int(orc_type.attributes.get("iceberg.id", NO_ID)))


def _convert_type(orc_type: TypeDescription) -> Type:
    match orc_type:
        case pyorc.Struct():
            return Struct(tuple(_convert_field(name, child) for name, child in orc_type.fields.items()))
        case pyorc.Array():
            return ListOf(_convert_field("element", orc_type.type))
        case pyorc.Map():
            return MapOf(_convert_field("key", orc_type.key), _convert_field("value", orc_type.value))
        case pyorc.Decimal():
            return Primitive("decimal", (orc_type.precision, orc_type.scale))
        case pyorc.BigInt() if orc_type.attributes.get("iceberg.long-type") == "TIME":
            return Primitive("time")
    if orc_type.kind not in _PRIMITIVES:
        raise UnreadableError(f"unsupported ORC column type {orc_type}")
    return Primitive(_PRIMITIVES[TypeKind(orc_type.kind)])


def _convert_value(value: Any, type_: Type) -> Value:
    match type_:
        case _ if value is None:
            return None
        case Struct(fields):
            return tuple(_convert_value(item, f.type) for item, f in zip(value, fields, strict=True))
        case ListOf(element):
            return tuple(_convert_value(item, element.type) for item in value)
        case MapOf(key, item):
            if any(isinstance(k, float) and k == 0 for k in value):
                raise UnreadableError("cannot read an ORC map with a zero key: pyorc merges the keys 0.0 and -0.0")
            return tuple((_convert_value(k, key.type), _convert_value(v, item.type)) for k, v in value.items())
        case Primitive("date"):
            return value[0]
        case Primitive("time"):
            return value * 1000
        case Primitive("timestamp"):
            seconds, nanos, _ = value
            if seconds < 0 and 0 < nanos < 10**6:
                # The ORC spec does not define this rounding, and implementations differ by one second.
                raise UnreadableError("an ORC timestamp before 1970 with a fraction under 1 ms is ambiguous")
            return seconds * SECOND + nanos
    return value
