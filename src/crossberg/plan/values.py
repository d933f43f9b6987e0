"""The canonical form of values, shared by the model, the engines and the inspector.

| type | form |
|---|---|
| boolean, int, long, string | bool, int, int, str |
| float, double | float; a `float` holds exactly a 32-bit value |
| decimal | Decimal at the type's scale |
| date | int, days since 1970 |
| time, every timestamp | int, nanoseconds since midnight or since 1970 (UTC if zoned) |
| uuid | str, lower case with hyphens |
| fixed, binary, geometry | bytes (geometry as WKB) |
| variant | str, compact JSON with sorted keys |
| struct, list | tuple |
| map | tuple of (key, value), ordered by `get_identity_key` of the key |
"""

import datetime as dt
import json
import re
import struct
import uuid
from collections.abc import Iterable, Mapping
from decimal import Context, Decimal, Inexact, InvalidOperation

from crossberg.plan.types import TIMESTAMPS, InvalidPlanError, ListOf, MapOf, Path, Primitive, Row, Struct, Type, Value

SECOND = 10**9
DAY = 86_400 * SECOND
EXACT = Context(prec=80, traps=[Inexact, InvalidOperation])
_EPOCH = dt.date(1970, 1, 1)
_DAYS_IN_400_YEARS = 146_097
_DATE = re.compile(r"([+-]?\d{4,})-(\d\d)-(\d\d)")
_TIME = re.compile(r"(\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,9})0*)?)?")
_TIMESTAMP = re.compile(r"(\S+?)(?:[ T]([\d:.]+) ?(?:Z|UTC|([+-])(\d\d):(\d\d))?)?")


def get_identity_key(value: Value) -> str:
    """Return a key that is equal only for identical values: NaN equals NaN, -0.0 is not 0.0, and True is not 1."""
    return repr(value)


def to_map(pairs: Iterable[tuple[Value, Value]]) -> Value:
    return tuple(sorted(pairs, key=lambda pair: get_identity_key(pair[0])))


def to_float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def to_variant(parsed: object) -> str:
    return json.dumps(parsed, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def _match_groups(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    match = pattern.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not in ISO form")
    return match.groups("")


def parse_date(text: str) -> int:
    """Return the days since 1970. Accepts years outside 1 to 9999, which a wrong result can contain."""
    year, month, day = map(int, _match_groups(_DATE, text))
    cycles, year = divmod(year - 2000, 400)
    return (dt.date(2000 + year, month, day) - _EPOCH).days + cycles * _DAYS_IN_400_YEARS


def to_calendar_date(days: int) -> tuple[int, int, int]:
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)
    date = _EPOCH + dt.timedelta(days)
    return date.year + 400 * cycles, date.month, date.day


def parse_time(text: str) -> int:
    hour, minute, second, fraction = _match_groups(_TIME, text)
    clock = dt.time(int(hour), int(minute), int(second or 0))
    return (clock.hour * 3600 + clock.minute * 60 + clock.second) * SECOND + int(fraction.ljust(9, "0"))


def parse_timestamp(text: str) -> int:
    date, time, sign, hours, minutes = _match_groups(_TIMESTAMP, text)
    offset = int(f"{sign}1") * (int(hours) * 60 + int(minutes)) * 60 * SECOND if sign else 0
    return parse_date(date) * DAY + parse_time(time or "00:00") - offset


def format_date(days: int) -> str:
    return "{:04}-{:02}-{:02}".format(*to_calendar_date(days))


def format_time(nanos: int) -> str:
    """Format a time with the fewest groups of three fractional digits that represent it exactly."""
    seconds, fraction = divmod(nanos, SECOND)
    digits = re.sub("(000)+$", "", f"{fraction:09}")
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + (f".{digits}" if digits else "")


def format_timestamp(nanos: int) -> str:
    days, rest = divmod(nanos, DAY)
    return f"{format_date(days)} {format_time(rest)}"


def coerce_value(literal: object, type_: Type) -> Value:
    """Convert a scenario's literal to canonical form. Raise `InvalidPlanError` if `type_` cannot hold it exactly."""
    try:
        return _coerce_by_type(literal, type_)
    except (ValueError, ArithmeticError, TypeError) as error:
        reason = f": {error}" if isinstance(error, ValueError) and str(error) else ""
        raise InvalidPlanError(
            f"{_shorten_text(repr(literal))} is not a value of {_shorten_text(str(type_))}{reason}"
        ) from None


def _shorten_text(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:200]}..."


def _coerce_by_type(literal: object, type_: Type) -> Value:
    match type_, literal:
        case _, None:
            return None
        case Struct(fields), Mapping():
            if unknown := [name for name in literal if name not in type_.indexes]:
                raise ValueError(f"there is no field {unknown[0]!r}")
            return tuple(coerce_value(literal.get(f.name), f.type) for f in fields)
        case Struct(fields), tuple() | list():
            if len(literal) != len(fields):
                raise ValueError(f"{len(literal)} values for {len(fields)} fields")
            return tuple(coerce_value(item, f.type) for item, f in zip(literal, fields, strict=True))
        case ListOf(element), tuple() | list():
            return tuple(coerce_value(item, element.type) for item in literal)
        case MapOf(key, value), Mapping():
            return to_map((coerce_value(k, key.type), coerce_value(v, value.type)) for k, v in literal.items())
        case Primitive(), _:
            return _coerce_primitive(literal, type_)
    raise ValueError


def _coerce_primitive(literal: object, type_: Primitive) -> Value:
    match type_.name, literal:
        case "variant", _:
            return to_variant(literal)
        case "boolean", bool():
            return literal
        case _, bool():
            raise ValueError
        case "int" | "long", int():
            limit = 2**31 if type_.name == "int" else 2**63
            if -limit <= literal < limit:
                return literal
        case "float", int() | float():
            return to_float32(literal)
        case "double", int() | float():
            return float(literal)
        case "decimal", int() | str() | Decimal():
            precision, scale = type_.args
            number = EXACT.plus(EXACT.quantize(Decimal(literal), Decimal(1).scaleb(-scale)))
            if number.copy_abs() < 10 ** (precision - scale):
                return number
        case "date", str() | dt.date():
            return parse_date(str(literal))
        case name, str() | dt.time() | dt.date() if name == "time" or name in TIMESTAMPS:
            if "tz" not in name and re.search(r":.*[+\-ZU]", str(literal)):
                raise ValueError("the type has no zone")
            nanos = parse_time(str(literal)) if name == "time" else parse_timestamp(str(literal))
            if -(2**63) <= nanos < 2**63 if name.endswith("_ns") else nanos % 1000 == 0:
                return nanos
        case "string", str():
            literal.encode()  # raises on lone surrogates
            return literal
        case "uuid", str() | uuid.UUID():
            return str(uuid.UUID(str(literal)))
        case "binary" | "geometry" | "fixed", bytes() if not type_.args or len(literal) == type_.args[0]:
            return literal
    raise ValueError


def format_value(value: Value, type_: Type) -> str:
    """Format `value` for display, as exactly as `get_identity_key`. Probe names contain this text, so it is frozen."""
    match type_:
        case _ if value is None:
            return "NULL"
        case Struct(fields):
            return f"({', '.join(format_value(item, f.type) for item, f in zip(value, fields, strict=True))})"
        case ListOf(element):
            return f"[{', '.join(format_value(item, element.type) for item in value)}]"
        case MapOf(key, item):
            return "{" + ", ".join(f"{format_value(k, key.type)}: {format_value(v, item.type)}" for k, v in value) + "}"
        case Primitive("date"):
            return format_date(value)
        case Primitive("time"):
            return format_time(value)
        case Primitive(name) if name in TIMESTAMPS:
            return format_timestamp(value) + ("Z" if "tz" in name else "")
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    return f"{value:f}" if isinstance(value, Decimal) else repr(value)


def get_value_at(row: Row, schema: Struct, path: Path) -> Value:
    """Return the value at a `path` through structs. A field of a NULL struct is NULL."""
    index = schema.indexes[path[0]]
    value, inner = row[index], schema.fields[index].type
    if value is None or len(path) == 1:
        return value
    assert isinstance(inner, Struct)
    return get_value_at(value, inner, path[1:])
