"""Decode Parquet's Variant encoding and shredding, for values that JSON can represent."""

import struct
from decimal import Decimal
from itertools import pairwise

from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.formats.contents import to_decimal
from crossberg.plan.types import ListOf, Primitive, Row, Struct, Type, Value
from crossberg.plan.values import to_variant

_PRIMITIVE, _SHORT_STRING, _OBJECT = range(3)
_CONSTANTS = {0: None, 1: True, 2: False}
_NUMBERS = {3: "<b", 4: "<h", 5: "<i", 6: "<q", 7: "<d", 14: "<f"}
_DECIMAL_SIZES = {8: 4, 9: 8, 10: 16}
_LONG_STRING = 16
_ABSENT = object()


def decode_variant(group: Row, written: Struct) -> str:
    parsed = _assemble_group(group, written, _read_keys(group[written.names.index("metadata")]))
    return to_variant(None if parsed is _ABSENT else parsed)


def _assemble_group(group: Row | None, written: Type, keys: list[str]) -> object:
    """Merge a group's `value` and `typed_value`."""
    assert isinstance(written, Struct)
    if group is None:
        return _ABSENT
    parts = dict(zip(written.names, group, strict=True))
    untyped = _ABSENT if parts.get("value") is None else _decode_value(parts["value"], keys)
    typed: Value = parts.get("typed_value")
    if typed is None:
        return untyped
    match written.fields[written.names.index("typed_value")].type:
        case Struct(fields):
            shredded = {f.name: _assemble_group(item, f.type, keys) for f, item in zip(fields, typed, strict=True)}
            others = untyped if isinstance(untyped, dict) else {}
            return others | {name: item for name, item in shredded.items() if item is not _ABSENT}
        case ListOf(element):
            items = (_assemble_group(item, element.type, keys) for item in typed)
            return [None if item is _ABSENT else item for item in items]
        case Primitive("decimal"):
            return _to_json_number(typed)
        case Primitive("boolean" | "int" | "long" | "float" | "double" | "string"):
            return typed
    raise UnreadableError("a shredded variant has a typed_value whose type has no JSON equivalent")


def _read_unsigned(data: bytes, start: int, size: int, count: int) -> list[int]:
    return [
        int.from_bytes(data[offset : offset + size], "little") for offset in range(start, start + size * count, size)
    ]


def _read_keys(metadata: bytes) -> list[str]:
    size = (metadata[0] >> 6) + 1
    (count,) = _read_unsigned(metadata, 1, size, 1)
    text = metadata[1 + size * (count + 2) :]
    return [text[start:end].decode() for start, end in pairwise(_read_unsigned(metadata, 1 + size, size, count + 1))]


def _decode_value(data: bytes, keys: list[str]) -> object:
    header, basic_type = divmod(data[0], 4)
    if basic_type == _PRIMITIVE:
        return _decode_primitive(header, data[1:])
    if basic_type == _SHORT_STRING:
        return data[1 : 1 + header].decode()
    is_object = basic_type == _OBJECT
    count_size = 4 if header & (16 if is_object else 4) else 1
    id_size = (header >> 2 & 3) + 1 if is_object else 0
    offset_size = (header & 3) + 1
    (count,) = _read_unsigned(data, 1, count_size, 1)
    offsets_start = 1 + count_size + id_size * count
    items_start = offsets_start + offset_size * (count + 1)
    items = [
        _decode_value(data[items_start + offset :], keys)
        for offset in _read_unsigned(data, offsets_start, offset_size, count)
    ]
    if not is_object:
        return items
    return {
        keys[key]: item for key, item in zip(_read_unsigned(data, 1 + count_size, id_size, count), items, strict=True)
    }


def _decode_primitive(type_id: int, data: bytes) -> object:
    if type_id in _CONSTANTS:
        return _CONSTANTS[type_id]
    if type_id in _NUMBERS:
        return struct.unpack_from(_NUMBERS[type_id], data)[0]
    if type_id in _DECIMAL_SIZES:
        unscaled = int.from_bytes(data[1 : 1 + _DECIMAL_SIZES[type_id]], "little", signed=True)
        return _to_json_number(to_decimal(unscaled, data[0]))
    if type_id == _LONG_STRING:
        return data[4 : 4 + int.from_bytes(data[:4], "little")].decode()
    raise UnreadableError(f"variant primitive type {type_id} has no JSON equivalent")


def _to_json_number(number: Decimal) -> int | float:
    if number.as_tuple().exponent == 0:
        return int(number)
    if Decimal(repr(float(number))) != number:
        raise UnreadableError("a variant contains a decimal that exceeds the precision of a double")
    return float(number)
