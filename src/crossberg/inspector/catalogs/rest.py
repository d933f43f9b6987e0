"""A REST catalog, through PyIceberg's client."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from urllib.parse import urlsplit

from pyiceberg.exceptions import ForbiddenError, OAuthError
from requests.exceptions import HTTPError, SSLError

from crossberg.components.backends import CatalogConfig
from crossberg.components.namespaces import join_name, split_name
from crossberg.errors import StackError
from crossberg.inspector.catalog import Catalog
from crossberg.inspector.catalogs.rest_client import RestClient, connect_client
from crossberg.inspector.errors import LoginRefusedError
from crossberg.inspector.metadata import Json, read_metadata
from crossberg.inspector.store import Store
from crossberg.judge.stored import CatalogEntry
from crossberg.redaction import find_secrets, redact_secrets

# Replaces the marker file where the namespace's directory is not accessible.
_OWNERSHIP_PROPERTY = {"created-by": "crossberg"}
_LOGIN_STATUSES = {401, 419}


class RestCatalog(Catalog):
    DIRECTORY_SUFFIX = ""

    def __init__(self, catalog_config: CatalogConfig, store: Store) -> None:
        super().__init__(catalog_config, store)
        self._table_locations: set[str] = set()  # of each table for which credentials were vended

    def verify_login(self) -> None:
        with self._use_client():
            pass

    def create_namespace(self, name: str) -> str:
        if not self.config.relies_on_vended_credentials:
            return super().create_namespace(name)
        self.add_namespace(name, directory := self.get_namespace_location(name))
        return directory

    def drop_namespace(self, name: str) -> None:
        """Drop the namespace. With only vended credentials, each table's files are deleted with its own."""
        if not self.config.relies_on_vended_credentials:
            super().drop_namespace(name)
            return
        with self._use_client() as client:
            properties = client.load_namespace_properties(split_name(name))
        if not properties.items() >= _OWNERSHIP_PROPERTY.items():
            raise StackError(f"cannot drop namespace {name}: crossberg did not create it (created-by is missing)")
        for table in self.list_tables(name):
            with suppress(StackError):  # a table that cannot be loaded must still be dropped
                self._load_table(name, table)
        self.remove_namespace(name)
        directory = f"{self.get_namespace_location(name)}/"
        locations = [path for path in list(self._table_locations) if path.startswith(directory) and ".." not in path]
        errors = []
        for location in locations:
            try:
                self.store.remove_directory(location)
            except StackError as error:  # the credentials of a table that was dropped earlier cannot be refreshed
                errors.append(error)
        if errors:
            raise StackError(f"the namespace is dropped, but the files of {len(errors)} tables remain: {errors[0]}")

    def add_namespace(self, name: str, directory: str) -> None:
        marker = _OWNERSHIP_PROPERTY if self.config.relies_on_vended_credentials else {}
        levels = split_name(name)
        with self._use_client() as client:
            # Some catalogs would create a misspelled parent implicitly.
            if len(levels) > 1 and not _may_exist(client, levels[:-1]):
                raise LookupError(f"parent_namespace {join_name(levels[:-1])} does not exist")
            client.create_namespace(levels, {"location": directory, **marker})

    def remove_namespace(self, name: str) -> None:
        levels = split_name(name)
        with self._use_client() as client:
            for view in client.list_views(levels):
                client.drop_view(view)
            for table in client.list_tables(levels):
                client.drop_table(table, purge_requested=False)
            client.drop_namespace(levels)

    def load_entry(self, namespace: str, table: str) -> CatalogEntry | None:
        if metadata_location := self._load_table(namespace, table):
            return self.load_entry_at(metadata_location, {})
        with self._use_client() as client:
            return CatalogEntry("", None) if client.has_view(split_name(namespace), table) else None

    def list_namespaces(self) -> list[str]:
        return self.list_namespace_tree(())

    def list_namespace_tree(self, root: tuple[str, ...]) -> list[str]:
        namespaces = [root]
        with self._use_client() as client:
            for parent in namespaces:  # breadth first
                namespaces.extend(client.list_child_namespaces(parent))
        return list(map(join_name, namespaces[1:]))

    def list_tables(self, namespace: str) -> list[str]:
        levels = split_name(namespace)
        with self._use_client() as client:
            return [name[-1] for name in client.list_tables(levels)] if client.namespace_exists(levels) else []

    def create_table(self, namespace: str, table: str, document: Json, columns: Mapping[str, str]) -> None:
        request = {
            "name": table,
            "schema": document["schemas"][0],
            "partition-spec": document["partition-specs"][0],
            "properties": document["properties"] | {"format-version": str(document["format-version"])},
        }
        with self._use_client() as client:
            client.send_table_request("POST", split_name(namespace), body=request)

    def swap_metadata(self, namespace: str, table: str, old: str, new: str) -> None:
        """Commit the snapshot in `new`. The server writes its own metadata file, so `new` only supplies the request."""
        snapshot = read_metadata(new, self.store).document["snapshots"][-1]
        self.store.remove_file(new)
        request = {
            "requirements": [
                {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": snapshot.get("parent-snapshot-id")}
            ],
            "updates": [
                {"action": "add-snapshot", "snapshot": snapshot},
                {
                    "action": "set-snapshot-ref",
                    "ref-name": "main",
                    "type": "branch",
                    "snapshot-id": snapshot["snapshot-id"],
                },
            ],
        }
        with self._use_client() as client:
            client.send_table_request("POST", split_name(namespace), table, request)

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    def _load_table(self, namespace: str, table: str) -> str | None:
        """Return the metadata location, or None if there is no such table. Pass vended credentials to the store."""
        with self._use_client() as client:
            response = client.send_table_request("GET", split_name(namespace), table)
            if not response.ok:
                return None
            document = response.json()
            if self.config.uses_vended_credentials:
                reload_table = partial(self._load_table, namespace, table)
                self.store.vended_credentials.add_table(document, client.properties, reload_table)
                self._table_locations.add(document["metadata"]["location"])
            return str(document["metadata-location"])

    @cached_property
    def _client(self) -> RestClient:
        return connect_client(self.config.properties)

    @contextmanager
    def _use_client(self) -> Iterator[RestClient]:
        is_connected = False
        try:
            client = self._client
            is_connected = True
            yield client
        except Exception as error:  # PyIceberg's errors have no common parent
            host = urlsplit(self.config.properties["uri"]).netloc.rpartition("@")[2]
            message = redact_secrets(f"{type(error).__name__}: {error}", tuple(find_secrets(self.config.properties)))
            if cause := _get_login_failure(error, is_connected):
                raise LoginRefusedError(f"cannot log in to the REST catalog at {host}: {cause}: {message}") from error
            raise StackError(f"the REST catalog at {host} failed: {message}") from error


def _may_exist(client: RestClient, levels: tuple[str, ...]) -> bool:
    with suppress(ForbiddenError):  # the right to create a child does not imply the right to read its parent
        return bool(client.namespace_exists(levels))
    return True


def _get_login_failure(error: Exception, is_connected: bool) -> str | None:
    """Return why the login failed, or None if `error` is another failure. After the login, 403 is a missing right."""
    http_error = error if isinstance(error, HTTPError) else error.__cause__
    status = http_error.response.status_code if isinstance(http_error, HTTPError) else None
    if isinstance(error, SSLError):
        return "the TLS handshake failed; for a private certificate authority, set `ca` in [catalog]"
    if isinstance(error, OAuthError):
        return "the token endpoint refused `credential` or `scope`"
    if status in _LOGIN_STATUSES or (status == 403 and not is_connected):
        return f"the credentials are missing, wrong or expired (HTTP {status})"
    return None
