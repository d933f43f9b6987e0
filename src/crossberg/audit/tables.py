"""Table names, and the metadata and files of a table under audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import takewhile
from typing import NoReturn

from crossberg.audit.file_filter import may_match
from crossberg.components.backends import get_catalog_type
from crossberg.components.namespaces import join_name, split_name
from crossberg.engines.scene import Scene
from crossberg.errors import UsageError
from crossberg.inspector import (
    DATA,
    Catalog,
    ManifestEntry,
    TableMetadata,
    UnreadableError,
    create_data_file,
    read_current_manifests,
    read_metadata,
)
from crossberg.judge.stored import CatalogEntry, DataFile
from crossberg.model.state import CatalogState, Commit, TableState
from crossberg.plan.predicates import Predicate
from crossberg.plan.reads import Point
from crossberg.plan.steps import MAIN_TABLE
from crossberg.plan.types import Struct

CURRENT_SNAPSHOT = Point("snapshot", "current")


@dataclass(frozen=True)
class TableName:
    namespace: str
    table: str
    is_from_pattern: bool = False  # a glob, or a table that a glob matched
    is_glob: bool = False  # the name of a matched table can also contain wildcard characters

    def __str__(self) -> str:
        return f"{self.namespace}.{join_name([self.table])}"


def _has_wildcard(text: str) -> bool:
    return any(wildcard in text for wildcard in "*?[")


def parse_table_name(text: str) -> TableName:
    *levels, table = split_name(text)
    if not levels or not all((*levels, table)):
        _raise_invalid_name(text)
    return TableName(join_name(levels), table, is_from_pattern=_has_wildcard(text), is_glob=_has_wildcard(text))


def validate_namespace_depth(names: Sequence[TableName], catalog: str) -> None:
    """Reject nested namespaces, unless `catalog` is a REST catalog. The first level is then usually a catalog name."""
    for name in names:
        if len(split_name(name.namespace)) > 1 and get_catalog_type(catalog) != "rest":
            _raise_invalid_name(str(name))


def _raise_invalid_name(text: str) -> NoReturn:
    raise UsageError(
        f"invalid table name {text!r}; use NAMESPACE.NAME without a catalog, such as shop.orders or 'shop.*'"
    )


def expand_pattern(name: TableName, catalog: Catalog) -> list[TableName]:
    """Return the tables that `name` matches. A pattern without a match is returned, to be reported as missing."""
    if not name.is_glob:
        return [name]
    namespaces = [name.namespace]
    if _has_wildcard(name.namespace):
        root = tuple(takewhile(lambda level: not _has_wildcard(level), split_name(name.namespace)))
        namespaces = _filter_names(catalog.list_namespace_tree(root), name.namespace)
    matches = [
        TableName(namespace, table, is_from_pattern=True)
        for namespace in namespaces
        for table in _filter_names(catalog.list_tables(namespace), name.table)
    ]
    return matches or [name]


def _filter_names(names: Sequence[str], pattern: str) -> list[str]:
    return sorted(name for name in names if name == pattern or fnmatchcase(name.lower(), pattern.lower()))


@dataclass(frozen=True)
class LiveFile:
    """A data file of the current snapshot."""

    entry: ManifestEntry
    data_file: DataFile  # statistics and partition values only, without rows

    @property
    def size_bytes(self) -> int:
        return int(self.entry.data_file["file_size_in_bytes"])

    @property
    def name(self) -> str:
        """The base name. The directories are omitted because they contain partition values."""
        return self.entry.location.rpartition("/")[2]


@dataclass(frozen=True)
class AuditedTable:
    name: TableName
    catalog_entry: CatalogEntry
    metadata: TableMetadata
    data_files: tuple[LiveFile, ...]
    delete_files: tuple[ManifestEntry, ...]

    @property
    def schema(self) -> Struct:
        return self.metadata.schema

    @property
    def snapshot_id(self) -> int | None:
        return self.catalog_entry.refs["main"][1] if "main" in self.catalog_entry.refs else None

    @property
    def can_pin_snapshot(self) -> bool:
        """Whether the current snapshot has the current schema. Time travel reads a snapshot with its own schema."""
        snapshot = self.metadata.current_snapshot
        return bool(snapshot and self.metadata.schemas.get(snapshot.get("schema-id", -1)) == self.schema)

    @property
    def manifest_row_count(self) -> int | None:
        """The sum of the manifests' record counts, or None if delete files make it inexact."""
        return None if self.delete_files else self.estimate_row_count(())

    @cached_property
    def dialect_context(self) -> Scene:
        commit = Commit(1, None, self.schema, (), frozenset(), "", (), ())
        table = TableState(self.name.table, self.schema, commits={1: commit}, points={CURRENT_SNAPSHOT: 1})
        bindings = {1: self.catalog_entry.snapshots[self.snapshot_id]} if self.snapshot_id else {}
        names, entries = {MAIN_TABLE: self.name.table}, {MAIN_TABLE: self.catalog_entry}
        catalog_state = CatalogState({MAIN_TABLE: table})
        return Scene(catalog_state, self.name.namespace, "", "", entries, bindings, names, foreign=True)

    def select_files(self, where: Predicate) -> list[LiveFile]:
        """Return the data files that statistics and partition values do not exclude."""
        return [file for file in self.data_files if all(may_match(file.data_file, condition) for condition in where)]

    def estimate_scan_bytes(self, where: Predicate) -> int:
        return sum(file.size_bytes for file in self.select_files(where))

    def estimate_row_count(self, where: Predicate) -> int:
        """Return an upper bound on the number of rows that match `where`."""
        return sum(file.data_file.record_count for file in self.select_files(where))


def load_table(name: TableName, catalog_entry: CatalogEntry, catalog: Catalog) -> AuditedTable:
    """Read the metadata and manifests of an Iceberg table, raising UnreadableError on failure."""
    assert catalog_entry.metadata_location
    metadata = read_metadata(catalog_entry.metadata_location, catalog.store)
    try:
        entries = [entry for manifest in read_current_manifests(metadata) for entry in manifest.entries]
        data_files = tuple(
            LiveFile(entry, create_data_file(entry, entry.data_file["file_format"].lower(), None, metadata))
            for entry in entries
            if entry.content == DATA
        )
    except (LookupError, TypeError, ValueError) as error:
        raise UnreadableError(f"cannot read the manifests of table {name}: {type(error).__name__}") from error
    delete_files = tuple(entry for entry in entries if entry.content != DATA)
    return AuditedTable(name, catalog_entry, metadata, data_files, delete_files)
