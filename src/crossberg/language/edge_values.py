"""The edge values of each type, from fixtures/edge-values.toml."""

import tomllib
from functools import cache
from typing import Any

from crossberg import shipped
from crossberg.language.arguments import validate_arguments
from crossberg.plan.parser import parse_columns, parse_type
from crossberg.plan.types import STRING, InvalidPlanError, ListOf, MapOf, Primitive, Struct, Type, get_children


@cache
def _load_fixtures() -> dict[str, dict[str, list[Any]]]:
    return tomllib.loads((shipped.FIXTURES / "edge-values.toml").read_text(encoding="utf-8"))


def get_edge_values(type_: Type, group: str) -> list[Any]:
    """Return the edge values of `type_`. A nested value contains those of its children, and NULL at each level."""
    inner = [get_edge_values(f.type, group) + [None] * (not f.required) for f in get_children(type_)]
    empty = all(
        f.type == STRING for f in get_children(type_)
    )  # the only empty collections with a literal in every engine
    match type_:
        case Struct():
            return _zip_columns(inner)
        case ListOf():
            return [inner[0][:2], inner[0][2:-1][:6] or inner[0][:1], inner[0][-1:], *[[]] * empty]
        case MapOf():
            keys, values = inner
            pairs = [(key, values[n % len(values)]) for n, key in enumerate(keys)]
            return [dict(pairs[:2]), dict(pairs[2:8] or pairs[:1]), {keys[0]: values[-1]}, *[{}] * empty]
    groups = _load_fixtures().get(str(type_)) or _generate_parameterized_groups(type_)
    if groups is None:
        raise InvalidPlanError(f"type {type_} has no edge values; the types are {', '.join(_load_fixtures())}")
    listed = groups.get(group, groups["limits"])
    return [bytes.fromhex(text) for text in listed] if type_.name in {"binary", "fixed", "geometry"} else list(listed)


def _generate_parameterized_groups(type_: Primitive) -> dict[str, list[Any]] | None:
    match type_:
        case Primitive("decimal", (precision, scale)):
            largest = 10**precision - 1
            unscaled = {"limits": [-largest, largest, 0, -1, min(128, largest // 2)], "plain": [-7, 4, 0]}
            return {group: [f"{number}e-{scale}" for number in numbers] for group, numbers in unscaled.items()}
        case Primitive("fixed", (length,)):
            return {"limits": [first + rest * (length - 1) for first, rest in (("00",) * 2, ("ff",) * 2, ("80", "01"))]}
    return None


def _zip_columns(columns: list[list[Any]]) -> list[tuple[Any, ...]]:
    """Zip `columns` into rows. Shorter columns repeat, so that the last value of each, NULL, is in the last row."""
    row_count = max(map(len, columns))
    return [
        tuple(c[-1] if n == row_count - 1 else c[n % max(1, len(c) - 1)] for c in columns) for n in range(row_count)
    ]


def _validate_group(group: str) -> None:
    if not any(group in groups for groups in _load_fixtures().values()):
        raise InvalidPlanError(f"unknown edge value group {group!r}")


@validate_arguments
def edge_values(type: str, group: str = "limits") -> list[Any]:
    """Return one group of edge values of `type`, or its "limits" group if it has no such group."""
    _validate_group(group)
    return get_edge_values(parse_type(type), group)


@validate_arguments
def edge_rows(columns: str, group: str = "limits", first_id: int = 1) -> list[tuple[Any, ...]]:
    """Return rows for a table whose first column is an id: every edge value of each other column, and NULL."""
    _validate_group(group)
    if not (value_fields := parse_columns(columns).fields[1:]):
        raise InvalidPlanError(f"edge_rows() needs an id column and at least one other column, not {columns!r}")
    rows = get_edge_values(Struct(value_fields), group)
    return [(number, *row) for number, row in enumerate(rows, first_id)]
