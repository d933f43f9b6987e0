"""Builds the TOML tables of a stack file from the imported settings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from crossberg.components import backends, registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Instance
from crossberg.components.logins import get_unable_reason
from crossberg.components.versions import select_build
from crossberg.errors import UsageError
from crossberg.importer import catalog_types, external_catalog, jars, releases, rules
from crossberg.importer.settings import (
    CATALOG_CLASS_KEY,
    ImportedConfig,
    Settings,
    format_catalog_key,
    mask_invalid_key,
)
from crossberg.importer.variables import SecretReplacer
from crossberg.redaction import find_secrets

_EXTENSIONS_KEY = "spark.sql.extensions"
_CATALOG_TYPE_KEYS = {
    f"catalog/{key}" for key in (CATALOG_CLASS_KEY, "type", "catalog-impl", "connector.name", "iceberg.catalog.type")
}

TomlTable = dict[str, Any]


@dataclass
class StackFileDraft:
    config: ImportedConfig
    secrets: SecretReplacer
    catalog: TomlTable = field(default_factory=dict)
    engines: dict[str, TomlTable] = field(default_factory=dict)
    platform: str | None = None


def create_draft(config: ImportedConfig, catalog_name: str | None, warehouse: str | None) -> StackFileDraft:
    """Create the stack file's tables. Without `warehouse`, they do not refer to the user's catalog or store."""
    imported_engines = [
        name for name in registry.get_engine_names() if name in config.settings or name in config.catalogs
    ]
    platform = releases.select_platform(config)
    if not (imported_engines or platform):
        skipped_text = "".join(f"; {', '.join(names)}: {reason}" for reason, names in config.skipped.items())
        raise UsageError(
            f"the input files have no Spark, Hive, Presto or Trino settings to import{skipped_text}"
            + "".join(f". {note}" for note in config.notes)
        )
    draft = StackFileDraft(config, SecretReplacer([config.settings, config.catalogs]))
    catalog_names = {
        engine: name
        for engine in imported_engines
        if (name := catalog_types.select_catalog(engine, config, catalog_name))
    }
    if catalog_name and catalog_name not in catalog_names.values():
        raise UsageError(f"the input files have no Iceberg catalog {catalog_name}; check --catalog-name")
    catalogs = {engine: config.catalogs[engine][name] for engine, name in catalog_names.items()}
    effective = catalog_types.apply_glue_client_factory(catalogs, config)
    draft.catalog = (
        _create_external_catalog_table(effective, warehouse)
        if warehouse
        else _create_local_catalog_table(effective, config)
    )
    draft.engines = {
        name: {"tuning": False}
        for name in registry.get_engine_names()
        if name in (*registry.get_default_engines(), *imported_engines)
    }
    if "spark" in imported_engines:
        draft.engines["spark"] |= _create_spark_table(config, catalogs.get("spark"))
    for engine in imported_engines:
        for key, original_key, value in _iterate_settings(config, engine, catalog_names.get(engine)):
            _add_setting(draft, engine, key, original_key, value)
    if platform:
        draft.platform = platform.name
        draft.catalog.setdefault("type", platform.catalog or "hive")
        draft.engines = {
            name: table for name, table in draft.engines.items() if name in (*platform.engines, *imported_engines)
        }
        releases.apply_platform(platform, draft.engines, config)
    backend_type = draft.catalog.get("type", "hive")
    if (
        warehouse
        and backends.get_catalog_type(backend_type) in {"hive", "rest"}
        and "uri" not in draft.catalog.get("properties", {})
    ):
        raise UsageError(
            f"--warehouse requires the URI of your {backend_type} catalog, but the input files do not set it"
        )
    catalog_config = CatalogConfig(backend_type, _get_storage_type(draft), "")
    for engine in imported_engines:
        if reason := get_unable_reason(Instance(engine, engine, select_build(engine, {}).versions), catalog_config):
            config.notes.append(f"{engine} will not be run: {reason}.")
    return draft


def _create_local_catalog_table(catalogs: dict[str, Settings], config: ImportedConfig) -> TomlTable:
    """Configure a launched catalog and store of the same types as `catalogs`."""
    table: TomlTable = {}
    for key, detect_type, supported_types in (
        ("type", catalog_types.detect_catalog_type, backends.get_catalogs()),
        ("storage", catalog_types.detect_storage_type, backends.get_stores()),
    ):
        for engine, properties in catalogs.items():
            backend_type = detect_type(properties)
            if backend_type and backend_type not in supported_types:
                config.notes.append(f"{engine}'s catalog has the {key} {backend_type}, which crossberg cannot launch.")
            elif backend_type and table.setdefault(key, backend_type) != backend_type:
                config.notes.append(
                    f"{engine}'s catalog has the {key} {backend_type}, but all engines share {table[key]}."
                )
    return table


def _create_external_catalog_table(catalogs: dict[str, Settings], warehouse: str) -> TomlTable:
    types = sorted({catalog_types.detect_catalog_type(properties) for properties in catalogs.values()})
    if len(types) != 1 or types[0] not in backends.get_catalogs():
        raise UsageError(f"--warehouse requires one supported catalog type, but the input files have {types}")
    if not urlsplit(warehouse).scheme or any(find_secrets(warehouse)):
        raise UsageError("--warehouse must be a URI without credentials, such as s3://lake/scratch")
    return {"type": types[0], "warehouse": warehouse}


def _get_storage_type(draft: StackFileDraft) -> str:
    default = backends.get_catalogs()[draft.catalog.get("type", "hive")].storage
    return (
        draft.catalog.get("storage")
        or catalog_types.detect_storage_type({"warehouse": draft.catalog.get("warehouse", "")})
        or default
    )


def _create_spark_table(config: ImportedConfig, catalog: Settings | None) -> TomlTable:
    table: TomlTable = {"versions": jars.extract_versions(config)}
    if catalog and catalog.get(CATALOG_CLASS_KEY, "").endswith("SparkSessionCatalog"):
        table["catalog"] = "spark_catalog"
    settings = config.settings["spark"]
    extensions = [name.strip() for name in settings.pop(_EXTENSIONS_KEY, "").split(",") if name.strip()]
    if usable := [name for name in extensions if not rules.references_missing_class(name)]:
        settings[_EXTENSIONS_KEY] = ",".join(usable)
    elif catalog or extensions:
        table["unset"] = [_EXTENSIONS_KEY]
        config.notes.append(
            "The input files do not load Iceberg's SQL extensions, so the launched Spark will not either."
        )
    for name in extensions:
        if name not in usable:
            config.record_skipped(f"the extension {name}", rules.MISSING_JAR_REASON)
    return table


def _iterate_settings(config: ImportedConfig, engine: str, catalog: str | None) -> Iterator[tuple[str, str, str]]:
    """Yield each setting's key in the stack file, its key in the input, and its value."""
    yield from ((key, key, value) for key, value in config.settings[engine].items())
    if catalog:
        for key, value in config.catalogs[engine][catalog].items():
            yield f"catalog/{key}", format_catalog_key(engine, catalog, key), value


def _add_setting(draft: StackFileDraft, engine: str, key: str, original_key: str, value: str) -> None:
    if key in _CATALOG_TYPE_KEYS or (key, value.lower()) == ("catalog/cache-enabled", "false"):
        return
    reason = rules.get_skip_reason(engine, key, value)
    destinations = [] if reason else [(draft.engines[engine], "settings", key)]
    if reason == rules.CONNECTION_REASON and "warehouse" in draft.catalog:
        if name := external_catalog.get_iceberg_property(engine, key, draft.catalog["type"], _get_storage_type(draft)):
            destinations.append((draft.catalog, "properties", name))
        if implied_properties := external_catalog.get_implied_properties(key, value):
            draft.catalog.setdefault("properties", {}).update(implied_properties)
        if external_catalog.is_authentication_key(key):
            destinations.append((draft.engines[engine], "settings", key))
    if not destinations:
        draft.config.record_skipped(mask_invalid_key(original_key), reason or "")
    elif (safe_value := draft.secrets.replace_secret(key.removeprefix("catalog/"), value)) is None:
        draft.config.record_skipped(
            mask_invalid_key(original_key), "its value is built from variables or commands; use a literal value"
        )
    else:
        for table, subtable, name in destinations:
            if table.setdefault(subtable, {}).setdefault(name, safe_value) != safe_value:
                draft.config.notes.append(
                    f"{engine} sets {name} differently from an earlier engine, whose value is used."
                )
