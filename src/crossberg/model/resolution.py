"""The outcome of a step that the model cannot replay, as observed at run time."""

from dataclasses import dataclass

from crossberg.plan.reads import Point
from crossberg.plan.steps import Create
from crossberg.plan.types import Row


@dataclass(frozen=True)
class Resolution:
    """Upgrade checkpoints store this class, so its field names must not change."""

    rows: tuple[Row, ...] | None = None  # None if the step keeps the table's rows
    # The schema and layout afterwards, if the step defines them. A field has its id in the model, or 0 if it is new.
    definition: Create | None = None
    refs: tuple[tuple[Point, int], ...] | None = None  # the tags and branches except main, with their commit numbers
    expired_commits: tuple[int, ...] = ()
