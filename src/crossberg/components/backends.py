"""The catalog and storage that a stack's engines share, and each engine's settings for them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import msgspec

from crossberg import shipped
from crossberg.components import registry
from crossberg.components.kerberos import KerberosLogin
from crossberg.redaction import find_secrets

HIVE_METASTORE = "hive.metastore.uris"  # the metastore in which Hive registers the tables of a non-Hive catalog
CATALOG_PREFIX = "catalog/"  # marks the engine settings that are Iceberg catalog properties
CA_BUNDLE = "ssl.cabundle"  # a PEM file with the user's certificate authorities and those of this machine
_DELEGATION_HEADER = "x-iceberg-access-delegation"
_PLACEHOLDER = re.compile(r"\$\{([\w.-]+)\}")
_WILDCARD_PLACEHOLDER = re.compile(r"\$\{([\w.-]+)\*\}")


@dataclass(frozen=True)
class CatalogConfig:
    """A catalog and its storage, with the addresses that one client uses."""

    catalog: str
    storage: str
    warehouse: str
    properties: dict[str, str] = field(default_factory=dict)  # Iceberg properties, such as `uri` and `s3.endpoint`
    parent_namespace: str = ""  # the existing namespace in which a run creates its own
    kerberos: KerberosLogin | None = None  # the login to the metastore

    @property
    def type(self) -> str:
        return get_catalog_type(self.catalog)

    @property
    def needs_login_check(self) -> bool:
        """Whether the catalog or the store is a service that takes credentials from `properties`."""
        return self.type in {"rest", "glue"} or self.storage == "s3"

    @property
    def uses_vended_credentials(self) -> bool:
        """Whether clients ask the REST catalog for each table's store credentials."""
        delegation = self._get_headers().get(_DELEGATION_HEADER, "")
        return self.type == "rest" and self.storage in {"s3", "gcs"} and "vended-credentials" in delegation.lower()

    @property
    def relies_on_vended_credentials(self) -> bool:
        """Whether there are no other store credentials, so that only the directories of tables are accessible."""
        return self.uses_vended_credentials and "s3.access-key-id" not in self.properties

    @property
    def custom_headers(self) -> dict[str, str]:
        """The HTTP headers for the REST catalog, except the request for vended credentials."""
        return {name: value for name, value in self._get_headers().items() if name != _DELEGATION_HEADER}

    def _get_headers(self) -> dict[str, str]:
        return {
            key.removeprefix("header.").lower(): value
            for key, value in self.properties.items()
            if key.startswith("header.")
        }


class BackendDefinition(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of engines/catalogs.toml or engines/stores.toml."""

    services: tuple[str, ...] = ()
    properties: dict[str, str] = {}
    warehouse: str = ""  # of a store
    storage: str = "file"  # of a catalog: its default storage
    emulator: str = ""  # the emulator that replaces the real service


class BackendSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of an engine's or a service's own catalogs.toml or stores.toml."""

    settings: dict[str, str] = {}
    locks: dict[str, str] = {}  # additional locks, keyed by part as in versions.toml
    services: tuple[str, ...] = ()  # additional required services
    unable: str = ""  # the reason why this backend is unsupported


def get_catalog_type(catalog: str) -> str:
    """Return the base type of `catalog`, such as `rest` for `rest-sigv4`."""
    return catalog.partition("-")[0]


def get_catalogs() -> Mapping[str, BackendDefinition]:
    return _load_entries(shipped.ENGINES / "catalogs.toml", BackendDefinition)


def get_stores() -> Mapping[str, BackendDefinition]:
    return _load_entries(shipped.ENGINES / "stores.toml", BackendDefinition)


def get_backend_settings(service: str, catalog: str, storage: str) -> BackendSettings:
    """Merge the entries of `service` for `catalog` and `storage`. A missing file means that none is required."""
    matching_entries = []
    for file, names in {"catalogs.toml": (catalog, get_catalog_type(catalog)), "stores.toml": (storage,)}.items():
        if (path := registry.get_content_directory(service) / file).exists():
            entries = _load_entries(path, BackendSettings)
            unsupported = BackendSettings(unable=f"crossberg has no settings for it on {names[0]}")
            matching_entries.append(next((entries[name] for name in names if name in entries), unsupported))
    return BackendSettings(
        settings={key: value for entry in matching_entries for key, value in entry.settings.items()},
        locks={key: value for entry in matching_entries for key, value in entry.locks.items()},
        services=tuple(name for entry in matching_entries for name in entry.services),
        unable=next((entry.unable for entry in matching_entries if entry.unable), ""),
    )


def fill_templates(templates: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """Substitute each ${name} from `values`. Entries with an undefined placeholder are omitted.

    An entry such as `"catalog/header.*" = "${header.*}"` is repeated for each value whose name has that prefix.
    """
    settings: dict[str, str] = {}
    for key, text in templates.items():
        if wildcard := _WILDCARD_PLACEHOLDER.fullmatch(text):
            names = (name for name in values if name.startswith(wildcard[1]))
            settings |= {key.replace("*", name.removeprefix(wildcard[1])): values[name] for name in names}
        elif set(_PLACEHOLDER.findall(text)) <= values.keys():
            settings[key] = _PLACEHOLDER.sub(lambda match: values[match[1]], text)
    return settings


def expand_catalog_prefix(prefixes: Sequence[str], settings: Mapping[str, str]) -> dict[str, str]:
    """Replace each `catalog/KEY` with one key for each of `prefixes`."""
    return {
        prefix + key.removeprefix(CATALOG_PREFIX): value
        for key, value in settings.items()
        for prefix in (prefixes if key.startswith(CATALOG_PREFIX) else [""])
    }


def remove_secrets(catalog_config: CatalogConfig, secrets: Collection[str]) -> CatalogConfig:
    """Return `catalog_config` without the properties that are in `secrets` or appear to contain a secret."""
    public_properties = {
        key: value
        for key, value in catalog_config.properties.items()
        if value not in secrets and not any(find_secrets(value, key))
    }
    return replace(catalog_config, properties=public_properties)


def create_catalog_config(catalog: str, storage: str, values: Mapping[str, str]) -> CatalogConfig:
    """Create a managed catalog's config. `values` has the `data` directory and each service's HOST:PORT by name."""
    store = get_stores()[storage]
    warehouse_values = fill_templates({"warehouse": store.warehouse}, values)
    properties = fill_templates(store.properties | get_catalogs()[catalog].properties, {**values, **warehouse_values})
    return CatalogConfig(catalog, storage, warehouse_values["warehouse"], properties)


@cache
def _load_entries[T](path: Path, entry_type: type[T]) -> dict[str, T]:
    return {name: msgspec.convert(entry, entry_type) for name, entry in msgspec.toml.decode(path.read_bytes()).items()}
