"""Decode client values to canonical values. Unexpected input raises an error, so it is never judged as a result."""

import json
import re
import zoneinfo
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any

from crossberg.plan import values
from crossberg.plan.types import TIMESTAMPS, ListOf, MapOf, Primitive, Struct, Type, Value


def decode_value(raw: Any, type_: Type, to_bytes: Callable[[str], bytes] = bytes.fromhex) -> Value:
    """Decode `raw` as `type_`. Numbers, temporal values and nested values may be native or in an engine's text form."""
    match type_:
        case _ if raw is None:
            return None
        case Struct() | ListOf() | MapOf() if isinstance(raw, str):
            return decode_value(json.loads(raw), type_, to_bytes)
        case Struct(fields):
            items = _get_struct_values(raw, type_) if isinstance(raw, dict) else _to_list(raw)
            return tuple(decode_value(item, f.type, to_bytes) for item, f in zip(items, fields, strict=True))
        case ListOf(element):
            return tuple(decode_value(item, element.type, to_bytes) for item in _to_list(raw))
        case MapOf(key, value):
            pairs = raw.items() if isinstance(raw, dict) else _to_list(raw)
            return values.to_map(
                (decode_value(k, key.type, to_bytes), decode_value(v, value.type, to_bytes)) for k, v in pairs
            )
    return _decode_primitive(raw, type_, to_bytes)


def _to_list(raw: Any) -> list[Any]:
    if not isinstance(raw, list | tuple):
        raise TypeError(f"expected a list or tuple for a nested value, got {raw!r}")
    return list(raw)


def _get_struct_values(raw: dict[str, Any], struct: Struct) -> list[Any]:
    if [name.lower() for name in raw] != [name.lower() for name in struct.names]:
        raise ValueError(f"expected the struct fields {struct.names}, got {tuple(raw)}")
    return list(raw.values())


def _decode_primitive(raw: Any, type_: Primitive, to_bytes: Callable[[str], bytes]) -> Value:
    match type_.name, raw:
        case "boolean", bool() | "true" | "false":
            return raw in {True, "true"}
        case "int" | "long", int() | str() if not isinstance(raw, bool):
            return int(raw)
        case "double", float() | int() | str() | Decimal():
            return float(raw)
        case "float", float() | int() | str() | Decimal():
            return values.to_float32(float(raw))
        case "decimal", int() | str() | Decimal():
            number, unit = Decimal(raw), Decimal(1).scaleb(-type_.args[1])
            fits_scale = values.EXACT.remainder(number, unit) == 0
            return values.EXACT.plus(values.EXACT.quantize(number, unit) if fits_scale else number)
        case "date", str():
            return values.parse_date(raw)
        case "time", str():
            return values.parse_time(raw)
        case name, str() if name in TIMESTAMPS:
            return _parse_timestamp(raw)
        case name, int() if name in TIMESTAMPS | {"date", "time"}:
            return raw
        case "string" | "uuid", str():
            return raw
        case "binary" | "fixed" | "geometry", bytes():
            return raw
        case "binary" | "fixed" | "geometry", str():
            return to_bytes(raw)
        case "variant", str():
            return values.to_variant(json.loads(raw))
    raise TypeError(f"cannot decode {raw!r} as type {type_}")


def _parse_timestamp(text: str) -> int:
    region = re.fullmatch(r"(.*) ([A-Za-z_]+/\S+)", text)
    if not region:
        return values.parse_timestamp(text)
    local_time = datetime.fromisoformat(region[1].partition(".")[0]).replace(tzinfo=zoneinfo.ZoneInfo(region[2]))
    offset = local_time.utcoffset()
    if offset is None or offset != local_time.replace(fold=1).utcoffset():
        raise ValueError(f"timestamp {text!r} is ambiguous because of a change of UTC offset in its time zone")
    return values.parse_timestamp(region[1]) - int(offset.total_seconds()) * values.SECOND
