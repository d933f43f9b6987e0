"""Decode a query's result, by the model's column types or by those that the engine reports."""

import re
from dataclasses import replace
from typing import Any

from crossberg.engines.client import Result
from crossberg.engines.dialect import Dialect
from crossberg.judge.observations import Answer, Failed, Observation
from crossberg.judge.result_sets import UNTYPED, ResultSet
from crossberg.plan.parser import parse_type
from crossberg.plan.types import PRIMITIVES, Field, InvalidPlanError, Primitive, Struct, Type, Value, map_fields

# SQL types that expressions have and Iceberg columns do not, without their length or precision.
_WIDER_TYPES = {
    "tinyint": "int",
    "smallint": "int",
    "char": "string",
    "varchar": "string",
    "null": "unknown",
    "timestamp with time zone": "timestamptz",
}


def decode_rows(dialect: Dialect, result: Result | Failed, columns: Struct) -> Observation:
    """Decode `result` as rows of `columns`."""
    if isinstance(result, Failed):
        return result
    try:
        rows = tuple(
            tuple(dialect.decode(value, column.type) for value, column in zip(row, columns.fields, strict=True))
            for row in result.rows
        )
    except (ValueError, TypeError, KeyError, ArithmeticError) as error:
        return Failed("undecodable", f"Cannot decode the result: {error}")
    return Answer(rows)


def decode_result(dialect: Dialect, result: Result) -> ResultSet:
    """Decode `result` by its reported types. A column that has no Iceberg type gets the type `UNTYPED`."""
    fields, columns = [], []
    for index, (name, reported_type) in enumerate(result.columns):
        raw_values = [row[index] for row in result.rows]
        try:
            type_ = _parse_reported_type(dialect, reported_type)
            columns.append([dialect.decode(raw, type_) for raw in raw_values])
        except InvalidPlanError, ValueError, TypeError, KeyError, ArithmeticError:
            type_ = UNTYPED
            columns.append([_freeze_value(dialect.decode_untyped(raw, reported_type)) for raw in raw_values])
        fields.append(Field(name, type_))
    return ResultSet(Struct(tuple(fields)), tuple(zip(*columns, strict=True)))


def _parse_reported_type(dialect: Dialect, reported_type: str) -> Type:
    def widen_field(field: Field) -> Field:
        if not isinstance(field.type, Primitive) or field.type.name in PRIMITIVES:
            return field
        name = re.sub(r"\(\d+\)", "", field.type.name)
        if (name := _WIDER_TYPES.get(name, name)) not in PRIMITIVES:
            raise InvalidPlanError(f"{field.type} is not an Iceberg type")
        return replace(field, type=Primitive(name))

    return map_fields(widen_field(Field("", parse_type(reported_type, dialect.REPORTED_TYPES))).type, widen_field)


def _freeze_value(raw: Any) -> Value:
    match raw:
        case dict():
            return tuple(sorted(map(_freeze_value, raw.items()), key=repr))
        case list() | tuple():
            return tuple(map(_freeze_value, raw))
    return raw
