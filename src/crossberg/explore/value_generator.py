"""Generate random types, columns, values and conditions."""

from dataclasses import replace
from functools import cache
from random import Random

from crossberg.language.edge_values import get_edge_values
from crossberg.plan.parser import parse_type
from crossberg.plan.predicates import Condition, Operator
from crossberg.plan.types import INT, STRING, UNORDERED, Field, ListOf, MapOf, Path, Primitive, Struct, Type, Value
from crossberg.plan.values import coerce_value, get_identity_key, to_map

_COMMON_TYPES = (
    "int",
    "long",
    "float",
    "double",
    "decimal(9,2)",
    "decimal(18,6)",
    "decimal(38,10)",
    "date",
    "timestamp",
)
_TYPE_WEIGHTS = {
    **dict.fromkeys((*_COMMON_TYPES, "boolean", "binary"), 4),
    **dict.fromkeys(("timestamptz", "uuid", "time", "fixed(4)", "decimal(19,0)", "decimal(4,0)"), 1),
    "string": 8,
}
_V3_TYPE_WEIGHTS = {"timestamp_ns": 2, "timestamptz_ns": 1, "variant": 1}
_VALUE_GROUPS = ("plain", "plain", "limits", "boundaries", "special", "calendar", "zones", "paths")
_OPERATORS: tuple[Operator, ...] = ("=", "=", "<>", "<", "<=", ">", ">=", "IN", "NOT IN", "IS NOT NULL")
COLUMN_NAMES = (*"abcdefg", "a", "b", "c", "h i")  # few, so that names are often reused


def generate_type(rng: Random, version: int, depth: int = 0) -> Type:
    if depth < 2 and rng.random() < 0.25:
        inner = [generate_field(rng, name, version, depth + 1) for name in "xyz"[: rng.randint(1, 3)]]
        key = Field("key", rng.choice((STRING, STRING, INT, Primitive("date"))), required=True)
        element, value = (replace(inner[0], name=name, required=False) for name in ("element", "value"))
        return rng.choice((Struct(tuple(inner)), Struct(tuple(inner)), ListOf(element), MapOf(key, value)))
    weights = _TYPE_WEIGHTS | (_V3_TYPE_WEIGHTS if version == 3 else {})
    return parse_type(rng.choices(list(weights), list(weights.values()))[0])


def generate_field(rng: Random, name: str, version: int, depth: int = 0) -> Field:
    return Field(name, generate_type(rng, version, depth), required=rng.random() < 0.08)


def choose_value_group(rng: Random) -> str:
    return rng.choice(_VALUE_GROUPS)


def generate_value(rng: Random, field: Field, group: str, null_probability: float = 0.15) -> Value:
    if not field.required and rng.random() < null_probability:
        return None
    match field.type:
        case Struct(fields):
            return tuple(generate_value(rng, inner, group) for inner in fields)
        case ListOf(element):
            return tuple(generate_value(rng, element, group) for _ in range(rng.randint(element.type != STRING, 3)))
        case MapOf(key, value):
            keys = {get_identity_key(k): k for k in (generate_value(rng, key, group) for _ in range(rng.randint(1, 3)))}
            return to_map((k, generate_value(rng, value, group)) for k in keys.values())
    return rng.choice(_get_edge_values(field.type, group))


@cache
def _get_edge_values(type_: Primitive, group: str) -> list[Value]:
    return [coerce_value(value, type_) for value in get_edge_values(type_, group)]


def is_comparable(field: Field) -> bool:
    return isinstance(field.type, Primitive) and field.type.name not in UNORDERED


def generate_condition(rng: Random, path: Path, field: Field, column_values: list[Value]) -> Condition:
    """Generate a condition on values that the column contains."""
    value, operator = rng.choice(column_values), rng.choice(_OPERATORS)
    if value is None or operator == "IS NOT NULL":
        return Condition(path, field.type, "IS NULL" if value is None else operator)
    others = (
        [other for other in rng.choices(column_values, k=2) if other is not None] if operator.endswith("IN") else []
    )
    return Condition(path, field.type, operator, tuple({get_identity_key(v): v for v in (value, *others)}.values()))
