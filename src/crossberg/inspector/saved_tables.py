"""Saves the state of a table, and restores it after later commits."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from crossberg.inspector.catalog import Catalog
from crossberg.inspector.store import FileVersion
from crossberg.judge.stored import CatalogEntry


@dataclass(frozen=True)
class SavedTable:
    """A table's catalog entry and the list of its files. No file is copied, since Iceberg never modifies one."""

    catalog: Catalog
    namespace: str
    name: str
    entry: CatalogEntry
    record: object
    files: dict[str, FileVersion | None]

    def restore(self) -> bool:
        """Reset the catalog entry and remove the newer files.

        Return False if a saved file was modified or deleted, or if the catalog cannot reset the entry.
        """
        store = self.catalog.store
        files = store.list_tree(self.entry.location)
        if not self.files.items() <= files.items():
            return False
        self.catalog.restore_record(self.namespace, self.name, self.record)
        if self.catalog.load_entry(self.namespace, self.name) != self.entry:
            return False
        for path in sorted(files.keys() - self.files.keys(), reverse=True):
            (store.remove_file if files[path] else store.remove_directory)(f"{self.entry.location}/{path}")
        return True


def save_table(catalog: Catalog, namespace: str, name: str) -> SavedTable | None:
    """Return None unless it is an Iceberg table whose files are all in its own directory within the namespace."""
    entry = catalog.load_entry(namespace, name)
    if not entry or not entry.metadata_location or any(fnmatchcase(key, "write.*.path") for key in entry.parameters):
        return None
    parent, _, directory = entry.location.rpartition("/")
    if not directory.startswith(name) or parent.rpartition("/")[2].removesuffix(".db") != namespace:
        return None
    record = catalog.load_record(namespace, name)
    return SavedTable(catalog, namespace, name, entry, record, catalog.store.list_tree(entry.location))
