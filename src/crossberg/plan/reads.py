"""The reads that a reader can execute."""

from dataclasses import dataclass, field
from typing import Literal

from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.sources import Point as Point
from crossberg.plan.sources import Source as Source
from crossberg.plan.sources import SourceLocation
from crossberg.plan.template import Template
from crossberg.plan.types import INT, Field, Path, Row, Struct, Type, Value

Interface = Literal["sql", "python", "thrift"]
MetadataTable = Literal["snapshots", "history", "manifests", "files", "partitions", "refs"]


@dataclass(frozen=True)
class Select:
    source: Source
    paths: tuple[Path, ...] = ()  # empty selects `*`
    where: Predicate = ()


@dataclass(frozen=True)
class Aggregate:
    """The count, min and max of each column; with no column, the count of rows."""

    source: Source
    paths: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Join:
    """The first column of each table, for the rows whose `on` columns are equal."""

    source: Source
    other: Source
    on: Path


@dataclass(frozen=True)
class Metadata:
    source: Source
    table: MetadataTable


@dataclass(frozen=True)
class Lineage:
    """The first column and the row id. Ids depend on positions in files, so the scenario specifies them."""

    source: Source
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Query:
    """A custom query. Without `rows`, it must return the rows of its source."""

    source: Source
    name: str
    text: str
    interface: Interface = "sql"
    columns: Struct | None = None
    rows: tuple[Row, ...] | None = None
    among: bool = False  # the result may contain additional rows


@dataclass(frozen=True)
class ReferenceQuery:
    """A query whose expected result is the same engine's result on the model's rows as literals."""

    source: Source  # the table of its check; `text` may read any tables, or none
    name: str
    text: Template
    # Optional rows that it must also return, as untyped literals. A map is a tuple of (key, value) pairs.
    expected_rows: tuple[Row, ...] | None = None
    engines: tuple[str, ...] = ()  # the engines that run it; empty for every reader
    location: SourceLocation | None = field(default=None, compare=False)  # None for the location of its step


type Read = Select | Aggregate | Join | Metadata | Lineage | Query | ReferenceQuery


@dataclass(frozen=True)
class LiteralFilter:
    """A query over literals that returns the indexes of the values that satisfy the condition."""

    condition: Condition
    values: tuple[Value, ...]

    @property
    def columns(self) -> Struct:
        return Struct((Field("position", INT),))


@dataclass(frozen=True)
class LiteralExtremes:
    """A query over literals that returns the min and max of each ordering of the values."""

    type: Type
    orderings: tuple[tuple[Value, ...], ...]

    @property
    def columns(self) -> Struct:
        return Struct((Field("min", self.type), Field("max", self.type)))


type Reference = LiteralFilter | LiteralExtremes  # gives the expected result where engines legitimately differ
