"""Parses --where into conditions, which each dialect renders and the inspector evaluates."""

from contextlib import suppress
from dataclasses import replace

from crossberg.errors import UsageError
from crossberg.language.conditions import Where
from crossberg.language.sql_conditions import extract_comparisons, parse_condition
from crossberg.plan.predicates import Predicate
from crossberg.plan.types import (
    FLOATING,
    InvalidPlanError,
    Path,
    Struct,
    Type,
    format_path,
    get_type_name,
    walk_addressable_fields,
)


def parse_where(text: str) -> Where:
    """Parse --where. Its values remain strings until `bind_where` has a table's types."""
    with suppress(InvalidPlanError):
        if (where := extract_comparisons(parse_condition(text))) is not None:
            return where
    raise UsageError(
        f"invalid --where {text!r}; use comparisons of columns with constants, joined by AND, such as "
        "\"day >= '2024-01-01' AND region IN ('north', 'south')\""
    )


def bind_where(where: Where, schema: Struct) -> Predicate:
    """Resolve the columns and values of `where`, raising InvalidPlanError if it is invalid for `schema`."""
    columns = {format_path(path).lower(): (path, field.type) for path, field in walk_addressable_fields(schema)}

    def resolve_column(path: Path) -> tuple[Path, Type]:
        if format_path(path).lower() not in columns:
            raise InvalidPlanError(f"the table has no column {format_path(path)!r}")
        if get_type_name(columns[format_path(path).lower()][1]) in FLOATING:
            raise InvalidPlanError(
                f"cannot filter on floating-point column {format_path(path)!r}, whose comparisons are engine-specific"
            )
        return columns[format_path(path).lower()]

    terms = []
    for written_path, operator, texts in where.terms:
        path, type_ = resolve_column(written_path)
        terms.append((path, operator, tuple(_convert_literal(str(text), get_type_name(type_)) for text in texts)))
    return replace(where, terms=tuple(terms)).bind_schema(schema)


def _convert_literal(text: str, type_name: str) -> object:
    if type_name in {"int", "long"} and text.removeprefix("-").isdecimal():
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text) if type_name == "boolean" else text
