"""Formats values as the literals of `-- @expect` and of library statements, which belong to no engine's dialect."""

import re
from collections.abc import Iterable
from decimal import Decimal

from crossberg.engines.dialect import format_float
from crossberg.plan.types import TIMESTAMPS, ListOf, MapOf, Primitive, Struct, Type, Value
from crossberg.plan.values import format_date, format_time, format_timestamp

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\xa0\u2028\u2029\ufeff]")


def format_literal(value: Value, type_: Type) -> str:
    match type_:
        case _ if value is None:
            return "NULL"
        case Struct(fields):
            return f"({', '.join(format_literal(item, f.type) for item, f in zip(value, fields, strict=True))})"
        case ListOf(element):
            return f"[{', '.join(format_literal(item, element.type) for item in value)}]"
        case MapOf(key, item):
            entries = (f"{format_literal(k, key.type)}: {format_literal(v, item.type)}" for k, v in value)
            return "{" + ", ".join(entries) + "}"
        case Primitive("date"):
            return f"DATE '{format_date(value)}'"
        case Primitive("time"):
            return f"TIME '{format_time(value)}'"
        case Primitive(name) if name in TIMESTAMPS:
            return f"TIMESTAMP '{format_timestamp(value)}{' UTC' * ('tz' in name)}'"
    match value:
        case str():
            return format_string(value)
        case bytes():
            return f"X'{value.hex()}'"
        case float():
            return format_float(value)
        case Decimal():
            return f"{value:f}"
    return str(value).lower()


def format_string(value: str) -> str:
    quoted = "'" + value.replace("'", "''") + "'"
    if not _UNPRINTABLE.search(value):
        return quoted
    return "U&" + _UNPRINTABLE.sub(lambda match: f"\\{ord(match[0]):04x}", quoted.replace("\\", "\\\\"))


def format_expectation(rows: Iterable[Value], columns: Struct) -> str:
    return "\n".join(f"-- @expect {format_literal(row, columns)}" for row in rows) or "-- @expect ()"
