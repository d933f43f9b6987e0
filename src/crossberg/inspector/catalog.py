"""The inspector's catalog interface, with the logic common to all catalog types."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from crossberg.components.backends import CatalogConfig
from crossberg.components.namespaces import get_last_level
from crossberg.errors import StackError
from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.metadata import Json, read_metadata
from crossberg.inspector.store import Store
from crossberg.judge.stored import CatalogEntry

# Keys in `CatalogEntry.parameters`. The value of ENTRY_COLUMNS has one column name per line.
ENTRY_LOCATION, ENTRY_COLUMNS = "entry_location", "entry_columns"
_OWNERSHIP_MARKER = "_made_by_crossberg"


class Catalog(ABC):
    """A thread-safe catalog client. Any method may raise `StackError`."""

    DIRECTORY_SUFFIX = ".db"  # the catalog's convention, so that engines create tables in the namespace directory

    def __init__(self, catalog_config: CatalogConfig, store: Store) -> None:
        self.config, self.store = catalog_config, store

    @abstractmethod
    def add_namespace(self, name: str, directory: str) -> None:
        """Add the namespace to the catalog. Fail if it already exists."""

    @abstractmethod
    def remove_namespace(self, name: str) -> None:
        """Remove the namespace with its tables and views, but not their files, which may be anywhere."""

    @abstractmethod
    def load_entry(self, namespace: str, table: str) -> CatalogEntry | None: ...

    @abstractmethod
    def list_namespaces(self) -> list[str]: ...

    @abstractmethod
    def list_tables(self, namespace: str) -> list[str]:
        """Return the table names, or an empty list if `namespace` does not exist."""

    @abstractmethod
    def create_table(self, namespace: str, table: str, document: Json, columns: Mapping[str, str]) -> None:
        """Create an empty table from the metadata `document`. `columns` maps column names to Hive type names."""

    @abstractmethod
    def swap_metadata(self, namespace: str, table: str, old: str, new: str) -> None:
        """Commit the metadata file `new`, which adds a snapshot to `old`. Fail if `old` is no longer current."""

    @abstractmethod
    def close(self) -> None: ...

    def verify_login(self) -> None:
        """Send a read-only request, which raises `LoginRefusedError` if the catalog refuses the credentials."""
        self.list_tables("crossberg_login_check")

    def list_namespace_tree(self, root: tuple[str, ...]) -> list[str]:
        """Return at least the namespaces below the levels `root`, at any depth. An empty `root` selects all."""
        return self.list_namespaces()

    def load_record(self, namespace: str, table: str) -> object:
        """Return the catalog's complete record of the table, if `restore_record` can write it back."""
        return None

    def restore_record(self, namespace: str, table: str, record: object) -> None:  # noqa: B027
        """Replace the table's record, if it exists, with `record`. By default, a catalog cannot and does nothing."""

    def get_namespace_location(self, namespace: str) -> str:
        if not re.fullmatch(r"([\w-]+\.)*\w+", namespace):
            raise ValueError(f"invalid namespace name {namespace!r}; use only letters, digits and underscores")
        return f"{self.config.warehouse.rstrip('/')}/{get_last_level(namespace)}{self.DIRECTORY_SUFFIX}"

    def create_namespace(self, name: str) -> str:
        """Create the namespace and its ownership marker, and return its location."""
        directory = self.get_namespace_location(name)
        if self.store.exists(directory):
            raise StackError(f"cannot create namespace {name}: {directory} already exists")
        self.add_namespace(name, directory)
        try:
            self.store.write_file(
                f"{directory}/{_OWNERSHIP_MARKER}", b"This directory and its namespace can be dropped.\n"
            )
        except BaseException:
            self.remove_namespace(name)
            raise
        return directory

    def drop_namespace(self, name: str) -> None:
        """Drop a namespace that crossberg created. The marker is a file, so that a later run can drop it."""
        directory = self.get_namespace_location(name)
        if not self.store.exists(f"{directory}/{_OWNERSHIP_MARKER}"):
            raise StackError(
                f"cannot drop namespace {name}: crossberg did not create it ({_OWNERSHIP_MARKER} is missing)"
            )
        self.remove_namespace(name)
        self.store.remove_directory(directory)

    def load_entry_at(self, metadata_location: str, parameters: Mapping[str, str]) -> CatalogEntry:
        try:
            metadata = read_metadata(metadata_location, self.store)
        except UnreadableError as error:
            raise StackError(f"cannot read the table metadata: {error}") from error
        # These paths can be outside the table location, which matters to steps that delete files.
        paths = {key: value for key, value in metadata.properties.items() if re.fullmatch(r"write\..+\.path", key)}
        parameters = {**parameters, **paths}
        location = metadata.document["location"]
        return CatalogEntry(
            location, metadata_location, parameters, metadata.snapshots, metadata.refs, metadata.snapshot_log
        )

    def create_entry(self, location: str, parameters: Mapping[str, str], columns: Iterable[str]) -> CatalogEntry:
        """Create an entry from a metastore or Glue table, which may also be a view or a non-Iceberg table."""
        parameters = {**parameters, ENTRY_LOCATION: location, ENTRY_COLUMNS: "\n".join(columns)}
        if "metadata_location" in parameters and parameters.get("table_type", "").lower() == "iceberg":
            return self.load_entry_at(parameters["metadata_location"], parameters)
        return CatalogEntry(location, None, parameters)

    def write_initial_metadata(self, document: Json) -> dict[str, str]:
        """Write a new table's metadata file, and return the metastore or Glue parameters that point to it."""
        file = f"{document['location']}/metadata/00000-{document['table-uuid']}.metadata.json"
        return {
            "table_type": "ICEBERG",
            "metadata_location": self.store.write_file(file, json.dumps(document).encode()),
        }
