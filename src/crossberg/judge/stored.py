"""What the inspector read from a table's metadata and files, in the plan's types and canonical values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.types import Path, Row, Struct, Value


@dataclass(frozen=True)
class Snapshot:
    id: int
    parent: int | None
    millis: int
    operation: str


@dataclass(frozen=True)
class CatalogEntry:
    """A table's entry in the catalog, and its history. Cheap enough to read after every step."""

    location: str
    metadata_location: str | None  # None for a view or a plain Hive table
    parameters: Mapping[str, str] = field(default_factory=dict)  # the catalog's parameters, with "input_format"
    snapshots: Mapping[int, Snapshot] = field(default_factory=dict)
    refs: Mapping[str, tuple[Literal["branch", "tag"], int]] = field(default_factory=dict)  # with "main"
    snapshot_log: tuple[tuple[int, int], ...] = ()  # (snapshot id, milliseconds), oldest first

    def get_publish_millis(self, snapshot: Snapshot) -> int:
        """Return when `snapshot` first became current, as time travel uses; its commit time if it is not logged."""
        return next((millis for id_, millis in self.snapshot_log if id_ == snapshot.id), snapshot.millis)


@dataclass(frozen=True)
class Statistics:
    """A manifest's metrics for one column in one file. An absent metric is None."""

    lower: Value = None
    upper: Value = None
    nulls: int | None = None
    nans: int | None = None


@dataclass(frozen=True)
class DataFile:
    format: str  # detected from the content, in lower case
    added_by: int  # a snapshot id
    spec: tuple[PartitionField, ...] | None  # with current paths and no void fields; None if a source was dropped
    partition: Row  # for `spec`: canonical values for identity and truncate, else ints
    record_count: int
    statistics: Mapping[Path, Statistics]  # of primitive fields outside lists and maps
    rows: tuple[Row, ...] | None  # in file order and the current schema, before deletes; None if unreadable


@dataclass(frozen=True)
class InspectedTable:
    """The metadata and contents of a table at its current snapshot."""

    catalog_entry: CatalogEntry
    version: int
    schema: Struct
    spec: tuple[PartitionField, ...]  # without void fields
    order: tuple[SortField, ...]
    properties: Mapping[str, str]
    files: tuple[DataFile, ...]
    rows: tuple[Row, ...] | None  # after deletes; None if a file could not be read
    facts: frozenset[str] = frozenset()
    skip_reason: str | None = None  # why `rows` is None
    undecided_facts: frozenset[str] = frozenset()  # facts that depend on a file that could not be opened
    missing_files: tuple[str, ...] = ()  # locations that the metadata lists and the store lacks


@dataclass(frozen=True)
class InspectionSkipped:
    """The inspector could not read the table's metadata."""

    reason: str


# The descriptions of facts are part of signatures, so they are frozen.
FACTS_INSIDE_FILES = {
    "row-groups": "a data file has several row groups or stripes",
    "bloom-filter": "every data file has a bloom filter",
    "dictionary": "a Parquet column is dictionary-encoded",
    "shredded-variant": "a variant column has typed sub-columns",
    **{f"codec:{name}": f"every data file is {name}" for name in ("uncompressed", "snappy", "gzip", "zstd", "lz4")},
}
FACTS = {
    "position-deletes": "a position delete file is live",
    "deletion-vectors": "a deletion vector is live",
    "equality-deletes": "an equality delete file is live",
    "delete-files": "a delete file of any kind is live",
    "one-file": "there is exactly one data file",
    "one-manifest": "there is exactly one data manifest",
    "bounds": "a manifest holds bounds for a column",
    "table-statistics": "the current snapshot has a statistics file",
    "orphan": "the planted orphan file is there",
    "row-lineage": "every data file has a first row id",
    **FACTS_INSIDE_FILES,
}
