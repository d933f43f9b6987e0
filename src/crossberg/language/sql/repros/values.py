"""Guess the values and conditions of a statement that a dialect rendered.

The guesses ignore casts and type names, so they are not safe alone: `recognizer` renders them again to verify them.
"""

import base64
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import cast

from crossberg.engines.scene import Unaskable
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.literals import read_literal
from crossberg.plan.predicates import Condition, Operator, Predicate
from crossberg.plan.types import (
    FLOATING,
    TIMESTAMPS,
    InvalidPlanError,
    ListOf,
    MapOf,
    Primitive,
    Struct,
    Type,
    Value,
    find_field,
)
from crossberg.plan.values import coerce_value, to_map

WRONG_GUESS = (InvalidPlanError, Unaskable, ValueError, LookupError, ArithmeticError)
_OPERATORS = ("IS NULL", "IS NOT NULL", "NOT IN", "IN", "LIKE", "< =", "> =", "< >", "=", "<", ">")
_BINARY_TYPES = frozenset({"binary", "fixed", "geometry"})


def attempt_guess[T](guess: Callable[[], T]) -> list[T]:
    """Return the result of `guess` in a list, which is empty if the statement does not fit the guess."""
    with suppress(*WRONG_GUESS):
        return [guess()]
    return []


def list_items(cursor: Cursor, start: int, end: int, separator: str = ",") -> list[int]:
    """Return the first token index of each item between the indexes `start` and `end`."""
    indexes, index = [start] * (start < end), start
    while index < end:
        if cursor.tokens[index].keyword == separator:
            indexes.append(index + 1)
        index = cursor.closers.get(index, index) + 1
    return indexes


def list_arguments(cursor: Cursor, start: int) -> list[int]:
    """Return the first token index of each item in the first brackets from the index `start` on."""
    opener = start
    while cursor.tokens[opener].keyword not in {"(", "["}:
        opener += 1
    return list_items(cursor, opener + 1, cursor.closers[opener])


def guess_value(cursor: Cursor, start: int, type_: Type) -> Value:
    """Guess the value of the literal at the token index `start`."""
    cursor.index = start
    cursor.accept("CAST (")
    if cursor.is_at("NULL", "IF"):  # Hive's typed NULL is IF(false, ..., NULL)
        return None
    if isinstance(type_, Primitive):
        return _guess_primitive(cursor, type_)
    is_named, items = cursor.is_at("NAMED_STRUCT"), list_arguments(cursor, cursor.index)
    match type_:
        case Struct(fields):
            pairs = zip(items[1::2] if is_named else items, fields, strict=True)
            return tuple(guess_value(cursor, index, field.type) for index, field in pairs)
        case ListOf(element):
            return tuple(guess_value(cursor, index, element.type) for index in items)
        case MapOf(key, value):
            is_alternating = cursor.is_hive_family or not items
            keys, values = (items[::2], items[1::2]) if is_alternating else (list_arguments(cursor, i) for i in items)
            entries = zip(keys, values, strict=True)
            return to_map((guess_value(cursor, k, key.type), guess_value(cursor, v, value.type)) for k, v in entries)


def _guess_primitive(cursor: Cursor, type_: Primitive) -> Value:
    is_base64 = cursor.is_at("FROM_BASE64")
    while cursor.peek_token().kind in {"word", "symbol"} and not cursor.is_at("NULL", "TRUE", "FALSE", "-", "U &"):
        cursor.read_token()
        if cursor.is_at_end:
            raise cursor.create_syntax_error("a literal")
    literal = read_literal(cursor)
    if literal is None or type_.name == "variant":
        return literal
    if type_.name in _BINARY_TYPES:
        return base64.b64decode(str(literal)) if is_base64 else bytes.fromhex(str(literal))
    if type_.name in {"int", "long"} or (type_.name in TIMESTAMPS and isinstance(literal, int)):
        return int(str(literal))
    return coerce_value(float(str(literal)) if type_.name in FLOATING else literal, type_)


def guess_predicate(cursor: Cursor, schema: Struct) -> Predicate:
    """Guess the statement's WHERE clause, which is empty if there is none."""
    _, *starts = list_items(cursor, 0, len(cursor.tokens), "WHERE")
    terms = list_items(cursor, starts[0], len(cursor.tokens), "AND") if starts else []
    return tuple(_guess_condition(cursor, start, schema) for start in terms)


def _guess_condition(cursor: Cursor, start: int, schema: Struct) -> Condition:
    cursor.index = start
    path, keywords = cursor.read_path(), cursor.expect(*_OPERATORS)
    type_ = find_field(schema, path).type
    if keywords == "LIKE":
        return Condition(path, type_, "STARTS WITH", (str(guess_value(cursor, cursor.index, type_))[:-1],))
    operator = cast("Operator", keywords if keywords[0].isalpha() else keywords.replace(" ", ""))
    starts = list_arguments(cursor, cursor.index) if operator.endswith("IN") else [cursor.index]
    values = () if operator.endswith("NULL") else tuple(guess_value(cursor, index, type_) for index in starts)
    return Condition(path, type_, operator, values)


def convert_untyped_value(value: Value, type_: Type) -> Value:
    """Convert a value of `@expect` to `type_`. Raise `ValueError` or `InvalidPlanError` if it is of another type."""
    match type_, value:
        case (_, None) | (Primitive("variant"), str()):
            return value
        case Struct(fields), tuple():
            return tuple(convert_untyped_value(item, field.type) for item, field in zip(value, fields, strict=True))
        case ListOf(element), tuple():
            return tuple(convert_untyped_value(item, element.type) for item in value)
        case MapOf(key, item), tuple() if all(isinstance(entry, tuple) for entry in value):
            return to_map((convert_untyped_value(k, key.type), convert_untyped_value(v, item.type)) for k, v in value)
        case Primitive(name), Decimal() if name in FLOATING:
            return coerce_value(float(value), type_)
    return coerce_value(value, type_)
