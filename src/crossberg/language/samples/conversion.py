"""Convert a value of sample data to the canonical form of its column's type, exactly or not at all."""

import base64
import datetime as dt
import json
import math
import re
import reprlib
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from crossberg.language.samples.records import find_field_indexes
from crossberg.plan.types import TIMESTAMPS, Field, InvalidPlanError, ListOf, MapOf, Path, Primitive, Struct, Value
from crossberg.plan.values import (
    DAY,
    SECOND,
    coerce_value,
    get_identity_key,
    parse_date,
    to_float32,
    to_map,
    to_variant,
)

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_NUMBER = re.compile(r"[+-]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.ASCII | re.IGNORECASE)
_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)
_PLAIN_NUMBER = re.compile(r"-?\d+\.\d+", re.ASCII)
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_TIMESTAMP = re.compile(
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)"
    r"(?:[ T]([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9})0*)?)? ?(?:Z|UTC|([+-])([01]\d)(?::?([0-5]\d))?)?)?",
    re.ASCII | re.IGNORECASE,
)
_HEX = re.compile(r"(0x|\\x)?([0-9a-f]*)", re.IGNORECASE)
_EXACT_DOUBLE_DIGITS = 15  # a decimal number of this many digits survives a round trip through a double


class CsvText(str):
    """A CSV field. Unlike a string from a typed source, it is JSON text in a variant column."""

    __slots__ = ()


class ConversionError(Exception):
    """The value of the field at `path` does not fit."""

    def __init__(self, problem: str, path: Path) -> None:
        super().__init__(problem)
        self.problem, self.path = problem, path


def parse_json(text: str) -> object:
    """Parse JSON without passing its numbers through floats. Raise `ValueError` if it is invalid."""
    try:
        return _JSON_DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"invalid JSON at character {error.pos + 1}: {error.msg}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def _create_json_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is repeated")
    return members


_JSON_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_create_json_object)


def convert_field(raw: Any, field: Field) -> Value:
    """Convert `raw` to a value of `field`. Raise `ConversionError` if that would lose or guess anything."""
    type_ = field.type
    try:
        if isinstance(raw, str):
            if isinstance(type_, Primitive) and type_.name == "string":
                raw.encode()  # raises on lone surrogates
                return str(raw)
            if isinstance(raw, CsvText) and not raw.strip():
                raw = None
        elif hasattr(raw, "tolist"):  # a NumPy array or scalar inside a DataFrame's cell
            raw = raw.tolist()
        if raw is None:
            if field.required:
                raise ConversionError("the value is NULL, but the column is NOT NULL", ())
            return None
        if isinstance(type_, Primitive):
            return _CONVERTERS.get(type_.name, _reject_value)(raw, type_)
        return _convert_nested(parse_json(raw) if isinstance(raw, str) else raw, type_)
    except ConversionError as error:
        raise ConversionError(error.problem, (field.name, *error.path)) from None
    except (ValueError, ArithmeticError, InvalidPlanError) as error:
        reason = f": {error}" if str(error) and not isinstance(error, ArithmeticError) else ""
        raise ConversionError(f"{_format_raw(raw)} is not a value of {type_}{reason}", (field.name,)) from None


def _format_raw(raw: object) -> str:
    if isinstance(raw, Decimal | dt.date | dt.time):
        return str(raw)[:80]
    return reprlib.Repr(maxstring=80, maxother=80).repr(str(raw) if isinstance(raw, str) else raw)


def convert_struct(values_by_index: Mapping[int, object], struct: Struct) -> tuple[Value, ...]:
    """Convert the values of a struct or a row. A field that is absent gets its default."""
    return tuple(
        field.default
        if field.default is not None and index not in values_by_index
        else convert_field(values_by_index.get(index), field)
        for index, field in enumerate(struct.fields)
    )


def _convert_nested(raw: object, type_: Struct | ListOf | MapOf) -> Value:
    match type_, raw:
        case Struct(), Mapping():
            indexes = find_field_indexes(list(map(str, raw)), type_)
            return convert_struct(dict(zip(indexes, raw.values(), strict=True)), type_)
        case Struct(fields), tuple() | list() if len(raw) == len(fields):
            return convert_struct(dict(enumerate(raw)), type_)
        case ListOf(element), tuple() | list():
            return tuple(convert_field(item, element) for item in raw)
        case MapOf(), Mapping():
            return _convert_map(list(raw.items()), type_)
        case MapOf(), list() if all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in raw):
            return _convert_map(raw, type_)
    raise ValueError


def _convert_map(raw: Sequence[Sequence[object]], type_: MapOf) -> Value:
    pairs = [(convert_field(key, type_.key), convert_field(value, type_.value)) for key, value in raw]
    if len({get_identity_key(key) for key, _ in pairs}) < len(pairs):
        raise ValueError("a key is repeated")
    return to_map(pairs)


def _reject_value(raw: object, type_: Primitive) -> Value:
    raise ValueError(f"its type is {type(raw).__name__}")


def _coerce_exactly(literal: object, type_: Primitive, reason: str) -> Value:
    try:
        return coerce_value(literal, type_)
    except InvalidPlanError:
        raise ValueError(reason) from None


def _convert_boolean(raw: object, type_: Primitive) -> Value:
    if (value := _BOOLEANS.get(str(raw).strip().lower())) is None:
        raise ValueError("write true or false")
    return value


def _parse_number(raw: object, type_: Primitive) -> Decimal:
    if isinstance(raw, Decimal):
        return raw
    if isinstance(raw, str):
        if not _NUMBER.fullmatch(text := raw.strip()):
            raise ValueError("write a number such as 1234.5, without units or digit grouping")
        grouped = _GROUPED_NUMBER.fullmatch(text)
        if grouped and (grouped[1] == "," or type_.name in {"int", "long"}):
            raise ValueError(f"{grouped[1]!r} can be a decimal point or group the digits; write it like 1234 or 1234.5")
        return Decimal(text.replace(",", "."))
    if isinstance(raw, bool) or not isinstance(raw, int | float):
        _reject_value(raw, type_)
    return Decimal(str(raw))


def _count_digits(number: Decimal) -> int:
    return len(bytes(number.as_tuple().digits).rstrip(b"\0")) or 1


def _convert_integer(raw: object, type_: Primitive) -> Value:
    if type(raw) is int or (isinstance(raw, str) and _INTEGER.fullmatch(raw)):
        value = int(raw)
        return value if abs(value) < 2**31 else _coerce_exactly(value, type_, "it is out of range")
    number = _parse_number(raw, type_)
    if not number.is_finite() or number != number.to_integral_value():
        raise ValueError("it is not a whole number")
    if (isinstance(raw, str) and "e" in raw.lower()) or (isinstance(raw, float) and abs(raw) >= 2**53):
        raise ValueError("it is a floating-point number, which may have lost digits")
    if number.copy_abs() > 2**63:
        raise ValueError("it is out of range")
    return _coerce_exactly(int(number), type_, "it is out of range")


def _convert_decimal(raw: object, type_: Primitive) -> Value:
    if not (number := _parse_number(raw, type_)).is_finite():
        raise ValueError
    if isinstance(raw, float) and _count_digits(number) > _EXACT_DOUBLE_DIGITS:
        raise ValueError("it is a floating-point number, which may have lost digits; use Decimal or a string")
    precision, scale = type_.args
    return _coerce_exactly(number, type_, f"the type has {precision - scale} digits before the point and {scale} after")


def _convert_floating(raw: object, type_: Primitive) -> Value:
    """Return the nearest value of the type, provided that it reproduces every digit of `raw`."""
    if isinstance(raw, float) and type_.name == "double":
        return raw
    if type_.name == "double" and _PLAIN_NUMBER.fullmatch(text := str(raw)) and repr(float(text)) == text:
        return float(text)
    number = _parse_number(raw, type_)
    value = to_float32(float(number)) if type_.name == "float" else float(number)
    if not number.is_finite():
        return math.nan if number.is_nan() else value
    if Decimal(repr(value)) != number and Decimal(f"{value:.{_count_digits(number) - 1}e}") != number:
        raise ValueError(f"it would be rounded to {value!r}")
    return value


@lru_cache(maxsize=4096)
def _parse_date(year: str, month: str, day: str) -> int:
    return parse_date(f"{year}-{month:0>2}-{day:0>2}")


def _convert_temporal(raw: object, type_: Primitive) -> Value:
    if not (match := _TIMESTAMP.fullmatch(str(raw).strip())):
        example = "2024-01-31" if type_.name == "date" else "2024-01-31 23:59:00"
        raise ValueError(f"write it in ISO form, such as {example}")
    year, month, day, hour, minute, second, fraction, sign, offset_hours, offset_minutes = match.groups("")
    nanoseconds = _parse_date(year, month, day) * DAY
    if hour:
        nanoseconds += (int(hour) * 3600 + int(minute) * 60 + int(second or 0)) * SECOND + int(fraction.ljust(9, "0"))
    if sign and (offset := int(offset_hours) * 60 + int(offset_minutes or 0)):
        if "tz" not in type_.name:
            raise ValueError("the type has no time zone, so the offset would be lost")
        nanoseconds -= int(f"{sign}{offset}") * 60 * SECOND
    if type_.name == "date":
        if nanoseconds % DAY:
            raise ValueError("its time of day would be lost")
        return nanoseconds // DAY
    if not type_.name.endswith("_ns") and nanoseconds % 1000:
        raise ValueError("the type holds microseconds, so its nanoseconds would be lost")
    if type_.name.endswith("_ns") and not -(2**63) <= nanoseconds < 2**63:
        raise ValueError("it is out of range")
    return nanoseconds


def _convert_time(raw: object, type_: Primitive) -> Value:
    text = re.sub(r"^(\d):", r"0\1:", str(raw).strip())
    return _coerce_exactly(text, type_, "write it like 23:59:00.123456, without a time zone")


def _convert_uuid(raw: object, type_: Primitive) -> Value:
    return str(uuid.UUID(bytes=raw) if isinstance(raw, bytes) else uuid.UUID(str(raw).strip()))


def _convert_binary(raw: object, type_: Primitive) -> Value:
    if isinstance(raw, str):
        match = _HEX.fullmatch(raw.strip())
        if match and not match[1] and match[2]:
            raise ValueError("it can be hexadecimal or base64; write hexadecimal digits after 0x")
        raw = bytes.fromhex(match[2]) if match else base64.b64decode(raw.strip(), validate=True)
    if not isinstance(raw, bytes):
        return _reject_value(raw, type_)
    return _coerce_exactly(raw, type_, f"it has {len(raw)} bytes")


def _convert_variant(raw: object, type_: Primitive) -> Value:
    def convert_number(member: object) -> Value:
        return _convert_floating(member, Primitive("double"))

    parsed = parse_json(raw) if isinstance(raw, CsvText) else raw
    return to_variant(json.loads(json.dumps(parsed, default=convert_number)))


_CONVERTERS: Mapping[str, Callable[[object, Primitive], Value]] = {
    "boolean": _convert_boolean,
    "decimal": _convert_decimal,
    "time": _convert_time,
    "uuid": _convert_uuid,
    "variant": _convert_variant,
    **dict.fromkeys(("int", "long"), _convert_integer),
    **dict.fromkeys(("float", "double"), _convert_floating),
    **dict.fromkeys(("date", *TIMESTAMPS), _convert_temporal),
    **dict.fromkeys(("binary", "fixed", "geometry"), _convert_binary),
}
