"""What a read or a statement refers to: a table, a point in its history, or a line of the scenario's source."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Point:
    """A point in a table's history: a marked snapshot, the time of its commit, a tag or a branch."""

    kind: Literal["snapshot", "time", "tag", "branch"]
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def time(self) -> Point:
        return Point("time", self.name)


@dataclass(frozen=True)
class Source:
    table: str
    at: Point | None = None


@dataclass(frozen=True)
class SourceLocation:
    """Where the user wrote a step or a read. It takes no part in a plan's equality or serialized form."""

    file: str
    line: int
    text: str = ""  # the statement as written, with the user's table names; empty for a step of a Python scenario

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"
