"""Serializes values to text that every engine can reproduce, and checksums it. engines/checksums.py has the SQL."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from crossberg.plan.types import (
    FLOATING,
    UNORDERED,
    ListOf,
    MapOf,
    Path,
    Struct,
    Type,
    Value,
    format_path,
    get_type_name,
    walk_addressable_fields,
)
from crossberg.plan.values import format_value

MODULUS = 1_000_000_007  # small enough that the sum over nine billion rows fits in a long
PRESENT = "present"
_STRUCT_FORMATS = {"float": (">f", ">i"), "double": (">d", ">q")}


@dataclass(frozen=True)
class ColumnProjection:
    """The part of a column to compare. If `shallow`, that is the size of a list or map, else whether it is NULL."""

    path: Path
    type: Type
    shallow: bool = False

    def __str__(self) -> str:
        prefix = "" if not self.shallow else "size of " if isinstance(self.type, ListOf | MapOf) else "NULLs of "
        return prefix + format_path(self.path)


def get_projections(schema: Struct) -> Iterator[ColumnProjection]:
    """Yield the projections that together cover every field of `schema`."""
    for path, field in walk_addressable_fields(schema):
        is_opaque = isinstance(field.type, Struct) or get_type_name(field.type) in UNORDERED
        if is_opaque or isinstance(field.type, ListOf | MapOf):
            yield ColumnProjection(path, field.type, shallow=True)
        if not is_opaque:
            yield ColumnProjection(path, field.type)


def compute_checksum(text: str | None) -> int:
    return 0 if text is None else zlib.crc32(text.encode()) % MODULUS + 1


def join_checksums(texts: Iterable[str | None]) -> str:
    return ",".join(str(compute_checksum(text)) for text in texts)


def serialize_value(value: Value, type_: Type, shallow: bool = False) -> str | None:
    type_name = get_type_name(type_)
    match type_:
        case _ if value is None:
            return None
        case ListOf() | MapOf() if shallow:
            return str(len(value))
        case _ if shallow or type_name in UNORDERED:
            return PRESENT
        case Struct(fields):
            return join_checksums(serialize_value(item, f.type) for item, f in zip(value, fields, strict=True))
        case ListOf(element):
            return join_checksums(serialize_value(item, element.type) for item in value)
        case MapOf(key, item):
            return ";".join(
                sorted(join_checksums((serialize_value(k, key.type), serialize_value(v, item.type))) for k, v in value)
            )
    if type_name in FLOATING:  # use the IEEE 754 bits, since engines format floats differently
        float_format, integer_format = _STRUCT_FORMATS[type_name]
        return str(
            struct.unpack(integer_format, struct.pack(float_format, value if value == value else float("nan")))[0]
        )
    if isinstance(value, bytes):
        return value.hex().upper()
    text = value if isinstance(value, str) else format_value(value, type_)
    if type_name.startswith("time"):
        text = text.removesuffix("Z")
        return text.rstrip("0") if "." in text else text
    return text.lower() if type_name == "boolean" else text


def format_serialized_value(text: str | None, projection: ColumnProjection) -> str:
    type_name = get_type_name(projection.type)
    if text is None:
        return "NULL"
    if type_name in FLOATING:
        float_format, integer_format = _STRUCT_FORMATS[type_name]
        return repr(struct.unpack(float_format, struct.pack(integer_format, int(text)))[0])
    if type_name in {"list", "map"} and not projection.shallow:
        return f"<{type_name} #{compute_checksum(text)}>"
    return repr(text) if type_name == "string" else text
