"""Conditions on rows."""

from dataclasses import dataclass
from typing import Literal

from crossberg.plan.types import Path, Type, Value, format_path
from crossberg.plan.values import format_value

type Operator = Literal["=", "<>", "<", "<=", ">", ">=", "IN", "NOT IN", "IS NULL", "IS NOT NULL", "STARTS WITH"]


@dataclass(frozen=True)
class Condition:
    path: Path
    type: Type
    operator: Operator
    values: tuple[Value, ...] = ()

    def __str__(self) -> str:
        values = ", ".join(format_value(value, self.type) for value in self.values)
        operand = f"({values})" if self.operator.endswith("IN") else values
        return f"{format_path(self.path)} {self.operator} {operand}".strip()


type Predicate = tuple[Condition, ...]  # a conjunction; the empty one is always true
