"""Read literals, and convert them to a column's type where every engine would store the same value."""

import base64
import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal as OneOf

from crossberg.language.sql.builder import InexactError
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.type_names import read_type
from crossberg.model.state import strip_constraints
from crossberg.plan.types import FLOATING, TIMESTAMPS, InvalidPlanError, ListOf, MapOf, Primitive, Struct, Type, Value
from crossberg.plan.values import coerce_value, get_identity_key, to_float32, to_map

_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}
_NUMBER = re.compile(r"(\d*\.?\d*)(e[+-]?\d+)?(bd|[lsydf])?", re.IGNORECASE | re.ASCII)
_INTEGER_TEXT = re.compile(r"-?\d{1,19}", re.ASCII)
_DECIMAL_TEXT = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_FLOAT_TEXT = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?|NaN|-?Infinity", re.ASCII)
_ZONE_SUFFIX = re.compile(r":.*[+\-ZU]")
_UNICODE_ESCAPE = re.compile(r"\\(?:\\|([0-9a-fA-F]{4})|\+([0-9a-fA-F]{6}))")
_MAX_NUMBER_LENGTH = 400
_EXACT_DOUBLE_DIGITS = 15


@dataclass(frozen=True, slots=True)
class Typed:
    """A typed literal such as `DATE '2024-01-01'`, or a cast of a literal."""

    operand: Literal
    type: Type


@dataclass(frozen=True, slots=True)
class Nested:
    kind: OneOf["list", "struct", "map"]  # a map's items are keys and values in turn
    items: tuple[Literal, ...]
    names: tuple[Literal, ...] | None = None  # of a struct's fields, if it states them


type Literal = bool | int | Decimal | float | str | bytes | Typed | Nested | None


def read_literal(cursor: Cursor) -> Literal:
    """Read a literal, or a constructor call on literals.

    Raises:
        InvalidPlanError: At any other expression.
    """
    token = cursor.peek_token()
    if token.kind == "string":
        return cursor.read_string()
    if token.kind == "number" or token.keyword in {"-", "."}:
        return _read_number(cursor)
    if token.keyword in _CONSTANTS:
        return _CONSTANTS[cursor.read_token().keyword]
    try:
        if cursor.peek_token(1).kind == "string" or cursor.is_at("U &"):
            return _read_prefixed_string(cursor)
        if cursor.accept("CAST ("):
            return _read_cast(cursor)
        return _read_constructor(cursor)
    except ValueError:
        raise cursor.create_error(f"the literal at {token.text!r} is not valid") from None


def _read_number(cursor: Cursor) -> Literal:
    sign, text = "-" * bool(cursor.accept("-")), "." * bool(cursor.accept(".")) + cursor.peek_token().text
    match = _NUMBER.fullmatch(text) if cursor.peek_token().kind == "number" else None
    if not match or len(text) > _MAX_NUMBER_LENGTH:
        raise cursor.create_syntax_error("a number")
    cursor.index += 1
    digits, exponent, suffix = match[1], match[2] or "", (match[3] or "").lower()
    if suffix == "f":
        return Typed(sign + digits + exponent, Primitive("float"))
    if suffix == "d" or exponent:
        cursor.is_exact &= suffix != "bd"
        return float(sign + digits + exponent)
    return Decimal(sign + digits) if "." in digits or suffix == "bd" else int(sign + digits)


def _read_prefixed_string(cursor: Cursor) -> Literal:
    if cursor.accept("U &"):
        return _UNICODE_ESCAPE.sub(lambda m: chr(int(m[1] or m[2] or "5c", 16)), cursor.read_string())
    if cursor.accept("X"):
        return bytes.fromhex(cursor.read_string())
    if cursor.accept("DECIMAL"):
        return Decimal(_require_match(_DECIMAL_TEXT, cursor.read_string()))
    cursor.is_exact &= not cursor.is_at("CHAR")
    type_, text = read_type(cursor), cursor.read_string()
    if type_ == Primitive("timestamp") and _ZONE_SUFFIX.search(text):
        cursor.is_exact &= not cursor.is_hive_family  # where such a literal may ignore its zone
        type_ = Primitive("timestamptz")
    return Typed(text, type_)


def _require_match(pattern: re.Pattern[str], text: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(text)
    return text


def _read_cast(cursor: Cursor) -> Typed:
    operand = read_literal(cursor)
    cursor.expect("AS")
    start = cursor.index
    type_ = read_type(cursor)
    written = " ".join(token.keyword or token.text for token in cursor.tokens[start : cursor.index])
    # Iceberg's types have no length or precision, but a cast to them truncates, pads or rounds.
    cursor.is_exact &= not re.search(r"\bCHAR|VARCHAR \(|INT\b(?<=SMALLINT)|TINYINT", written)
    cursor.is_exact &= cursor.engine != "trino" or not re.search(r"\bTIME(STAMP)?\b(?! \( [69] | ZONE)", written)
    cursor.expect(")")
    return Typed(operand, type_)


def _read_constructor(cursor: Cursor) -> Literal:
    if cursor.peek_keyword(1) not in {"(", "["}:
        raise cursor.create_syntax_error("a literal")
    name = cursor.read_token().keyword
    items = tuple(cursor.read_bracketed_list(lambda: read_literal(cursor), cursor.peek_keyword()))
    match name, items:
        case "ARRAY", _:
            return Nested("list", items)
        case "ROW", _:
            return Nested("struct", items)
        case "NAMED_STRUCT", _:
            return Nested("struct", items[1::2], items[::2])
        case "MAP", _ if cursor.is_hive_family or not items:
            return Nested("map", items)
        case "MAP", (Nested("list", keys), Nested("list", values)):
            return Nested("map", tuple(item for pair in zip(keys, values, strict=True) for item in pair))
        case "UNHEX" | "FROM_HEX", (str(text),):
            return bytes.fromhex(_require_match(re.compile(r"\w*"), text))
        case "FROM_BASE64", (str(text),):
            return base64.b64decode(text, validate=True)
    raise ValueError(name)


def convert_literal(literal: Literal, type_: Type, zone: str) -> Value:
    """Return the value that a column of `type_` stores for `literal`, in a session in time zone `zone`.

    Raises:
        InexactError: If that depends on the engine's casts, or on rounding.
    """
    match literal, type_:
        case None, _:
            return None
        case Typed(None), _:
            return None
        case Typed(operand, Primitive() as declared), Primitive():
            return _convert_typed_literal(operand, declared, type_, zone)
        case Typed(operand, declared), _ if strip_constraints(declared) == strip_constraints(type_):
            return convert_literal(operand, type_, zone)
        case Nested("list", items), ListOf(element):
            return tuple(convert_literal(item, element.type, zone) for item in items)
        case Nested("struct", items, names), Struct(fields) if len(items) == len(fields) and names in {
            None,
            type_.names,
        }:
            return tuple(convert_literal(item, field.type, zone) for item, field in zip(items, fields, strict=True))
        case Nested("map", items), MapOf(key, value) if len(items) % 2 == 0:
            keys = [convert_literal(item, key.type, zone) for item in items[::2]]
            if len(set(map(get_identity_key, keys))) == len(keys):
                return to_map(zip(keys, (convert_literal(item, value.type, zone) for item in items[1::2]), strict=True))
        case _, Primitive() if _is_exact_conversion(literal, type_.name):
            return _coerce_exactly(float(literal) if type_.name in FLOATING else literal, type_)  # type: ignore[arg-type]
    raise InexactError


def _is_exact_conversion(literal: Literal, type_name: str) -> bool:
    match literal, type_name:
        case (bool(), "boolean") | (str(), "string" | "uuid") | (bytes(), "binary" | "fixed") | (float(), "double"):
            return True
        case bool(), _:
            return False
        case (int(), "int" | "long" | "decimal") | (Decimal(), "decimal"):
            return True
        case (int() | Decimal()) as number, "double" | "float":
            # Engines round a longer number differently, and a decimal has no negative zero.
            _, digits, exponent = (decimal := Decimal(number)).as_tuple()
            if max(len(digits), -int(exponent)) <= _EXACT_DOUBLE_DIGITS and (decimal or not decimal.is_signed()):
                return type_name == "double" or to_float32(float(decimal)) == decimal
    return False


def _convert_typed_literal(operand: Literal, declared: Primitive, type_: Primitive, zone: str) -> Value:
    if declared.name in TIMESTAMPS and type_.name in TIMESTAMPS and isinstance(operand, str):
        is_zoned = "tz" in declared.name
        if _ZONE_SUFFIX.search(operand):
            is_exact = is_zoned and "tz" in type_.name
        else:
            is_exact = zone == "UTC" or not (is_zoned or "tz" in type_.name)
        if is_exact:
            return _coerce_exactly(operand, type_)
    elif declared == type_ or (declared.name, type_.name) in {("int", "long"), ("string", "uuid"), ("binary", "fixed")}:
        if not isinstance(operand, str):
            return convert_literal(operand, type_, zone)
        match type_.name:
            case "int" | "long" if _INTEGER_TEXT.fullmatch(operand):
                return _coerce_exactly(int(operand), declared)
            case "float" | "double" if _FLOAT_TEXT.fullmatch(operand):
                if math.isfinite(float(operand)) or operand[-1].isalpha():
                    return _coerce_exactly(float(operand), type_)
            case "decimal" if _DECIMAL_TEXT.fullmatch(operand):
                return _coerce_exactly(operand, type_)
            case "date" | "time" | "string" | "uuid":
                return _coerce_exactly(operand, type_)
    raise InexactError


def _coerce_exactly(value: object, type_: Primitive) -> Value:
    try:
        return coerce_value(value, type_)
    except InvalidPlanError:
        raise InexactError from None
