"""The Hadoop catalog: a namespace is a directory, and the metadata file with the highest version is current."""

import json
import re
from collections.abc import Mapping

from crossberg.errors import StackError
from crossberg.inspector.catalog import Catalog
from crossberg.inspector.metadata import Json, read_metadata
from crossberg.judge.stored import CatalogEntry

_METADATA_FILE_NAME = re.compile(r"v(\d+)(\.gz)?\.metadata\.json(\.gz)?")
_VERSION_HINT = "version-hint.text"


class HadoopCatalog(Catalog):
    DIRECTORY_SUFFIX = ""

    def add_namespace(self, name: str, directory: str) -> None:
        """Do nothing: a namespace is only a directory."""

    def remove_namespace(self, name: str) -> None:
        """Do nothing: a namespace is only a directory."""

    def load_entry(self, namespace: str, table: str) -> CatalogEntry | None:
        number, file = self._find_latest_metadata(namespace, table)
        return self.load_entry_at(file, {}) if number else None

    def list_namespaces(self) -> list[str]:
        return [name for name in self.store.list_directory(self.config.warehouse) if re.fullmatch(r"\w+", name)]

    def list_tables(self, namespace: str) -> list[str]:
        names = (
            self.store.list_directory(self.get_namespace_location(namespace))
            if namespace in self.list_namespaces()
            else []
        )
        return [name for name in names if not name.startswith(("_", "."))]

    def create_table(self, namespace: str, table: str, document: Json, columns: Mapping[str, str]) -> None:
        self._commit_metadata(namespace, table, "", document)

    def swap_metadata(self, namespace: str, table: str, old: str, new: str) -> None:
        self._commit_metadata(namespace, table, old, read_metadata(new, self.store).document)
        self.store.remove_file(new)

    def close(self) -> None:
        """Do nothing: there is no connection."""

    def _get_metadata_directory(self, namespace: str, table: str) -> str:
        return f"{self.get_namespace_location(namespace)}/{table}/metadata"

    def _find_latest_metadata(self, namespace: str, table: str) -> tuple[int, str]:
        directory = self._get_metadata_directory(namespace, table)
        matches = filter(None, map(_METADATA_FILE_NAME.fullmatch, self.store.list_directory(directory)))
        return max(((int(name[1]), f"{directory}/{name[0]}") for name in matches), default=(0, ""))

    def _commit_metadata(self, namespace: str, table: str, old: str, document: Json) -> None:
        """Write the next metadata version. It need not be atomic, as the library runs no concurrent steps."""
        directory, (number, file) = (
            self._get_metadata_directory(namespace, table),
            self._find_latest_metadata(namespace, table),
        )
        if file != old:
            raise StackError(f"commit conflict on {namespace}.{table}: the current metadata is {file!r}, not {old!r}")
        self.store.write_file(f"{directory}/v{number + 1}.metadata.json", json.dumps(document).encode())
        self.store.remove_file(f"{directory}/.{_VERSION_HINT}.crc")  # Hadoop keeps a checksum beside each local file
        self.store.write_file(f"{directory}/{_VERSION_HINT}", str(number + 1).encode())
