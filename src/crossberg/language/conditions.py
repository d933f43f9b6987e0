"""Conditions as written in a scenario, such as `col("id") > 3`, before they are bound to a schema."""

from dataclasses import dataclass

from crossberg.language.arguments import validate_arguments
from crossberg.plan.parser import parse_path
from crossberg.plan.predicates import Condition, Operator, Predicate
from crossberg.plan.types import (
    STRING,
    UNORDERED,
    InvalidPlanError,
    Path,
    Struct,
    Type,
    find_field,
    format_path,
    get_type_name,
    walk_fields,
)
from crossberg.plan.values import coerce_value


@dataclass(frozen=True)
class Where:
    terms: tuple[tuple[Path, Operator, tuple[object, ...]], ...] = ()

    def __and__(self, other: Where) -> Where:
        if not isinstance(other, Where):
            raise InvalidPlanError(f"& joins two conditions, each in brackets, but its right side is {other!r}")
        return Where(self.terms + other.terms)

    def __or__(self, other: object) -> Where:
        raise InvalidPlanError("conditions cannot be joined with |; use is_in(), or SQL text such as 'a = 1 OR b = 2'")

    def __bool__(self) -> bool:
        raise InvalidPlanError(
            "join conditions with &, each in brackets; `and`, `or` and chained comparisons would drop one"
        )

    def bind_schema(self, schema: Struct) -> Predicate:
        conditions = []
        for path, operator, values in self.terms:
            if any(value is None for value in values):
                raise InvalidPlanError(f"comparing {format_path(path)!r} with NULL matches no row; use is_null()")
            type_ = find_column_type(schema, path)
            if values:
                validate_comparable(type_, path)
            if operator == "STARTS WITH" and type_ != STRING:
                raise InvalidPlanError(f"starts_with() needs a string column, but {format_path(path)!r} is {type_}")
            conditions.append(Condition(path, type_, operator, tuple(coerce_value(value, type_) for value in values)))
        return tuple(conditions)


EVERY_ROW = Where()
SIMPLE_CONDITION_RULE = "a condition can only compare columns with constants, joined by AND"


def find_column_type(schema: Struct, path: Path) -> Type:
    """Return the type at `path`, which a query must be able to name."""
    type_ = find_field(schema, path).type
    if not all(isinstance(find_field(schema, path[:length]).type, Struct) for length in range(1, len(path))):
        raise InvalidPlanError(f"{format_path(path)!r} is inside a list or map, so a query cannot name it")
    return type_


def validate_comparable(type_: Type, path: Path) -> None:
    if {get_type_name(type_), *(get_type_name(field.type) for _, field in walk_fields(type_))} & {"map", *UNORDERED}:
        raise InvalidPlanError(f"column {format_path(path)!r} is {type_}, whose values SQL engines cannot compare")


class col:
    @validate_arguments
    def __init__(self, name: str) -> None:
        self._path = parse_path(name)

    def __repr__(self) -> str:
        return f"col({format_path(self._path)!r})"

    def _create_condition(self, operator: Operator, *values: object) -> Where:
        return Where(((self._path, operator, values),))

    def __eq__(self, value: object) -> Where:  # type: ignore[override]
        return self._create_condition("=", value)

    def __ne__(self, value: object) -> Where:  # type: ignore[override]
        return self._create_condition("<>", value)

    def __lt__(self, value: object) -> Where:
        return self._create_condition("<", value)

    def __le__(self, value: object) -> Where:
        return self._create_condition("<=", value)

    def __gt__(self, value: object) -> Where:
        return self._create_condition(">", value)

    def __ge__(self, value: object) -> Where:
        return self._create_condition(">=", value)

    def is_in(self, value: object, *others: object) -> Where:
        return self._create_condition("IN", value, *others)

    def not_in(self, value: object, *others: object) -> Where:
        return self._create_condition("NOT IN", value, *others)

    def starts_with(self, prefix: str) -> Where:
        if not isinstance(prefix, str) or set(prefix) & set("%_\\"):
            raise InvalidPlanError(f"prefix must be a string without the LIKE characters %, _ and \\, not {prefix!r}")
        return self._create_condition("STARTS WITH", prefix)

    def is_null(self) -> Where:
        return self._create_condition("IS NULL")

    def is_not_null(self) -> Where:
        return self._create_condition("IS NOT NULL")
