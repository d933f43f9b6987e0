"""Selects the catalog to import, and detects its catalog type and storage type."""

import re
from collections.abc import Mapping

from crossberg.importer.settings import CATALOG_CLASS_KEY, ImportedConfig, Settings

_FACTORY_KEYS = ("hive.metastore.client.factory.class", "hive.imetastoreclient.factory.class")
_GLUE_FACTORY = ".AWSGlueDataCatalogHiveClientFactory"
_GLUE_ID = "hive.metastore.glue.catalogid"
_STORAGE_PATTERNS = {
    "s3": r"=s3[an]?://|=arn:aws:s3|s3fileio$|^(hive\.)?s3\.|^fs\.(native-)?s3\.enabled=true",
    "gcs": r"=gs://|gcsfileio$|^(hive\.)?gcs\.|^fs\.(native-)?gcs\.enabled=true",
    "hdfs": r"=hdfs://",
    "azure": r"=(abfs|wasb)s?://|adlsfileio$|^fs\.(native-)?azure\.enabled=true",
}


def select_catalog(engine: str, config: ImportedConfig, requested_name: str | None) -> str | None:
    """Return `requested_name`, else the engine's default catalog, else the first that is not `spark_catalog`."""
    catalogs = config.catalogs[engine]
    names = [
        name
        for name, properties in catalogs.items()
        if "iceberg" in properties.get(CATALOG_CLASS_KEY, properties.get("connector.name", "iceberg"))
    ]
    preferred = [requested_name, config.settings[engine].get("spark.sql.defaultCatalog")]
    ranked = [name for name in preferred if name in names] + sorted(names, key="spark_catalog".__eq__)
    for name in catalogs:
        if name not in names:
            config.record_skipped(f"{engine}'s catalog {name}", "it is not an Iceberg catalog")
        elif name != ranked[0]:
            config.record_skipped(f"{engine}'s catalog {name}", "a run has one catalog; --catalog-name selects another")
    return ranked[0] if ranked else None


def apply_glue_client_factory(catalogs: dict[str, Settings], config: ImportedConfig) -> dict[str, Settings]:
    """Return `catalogs`, by engine, with Glue for each Hive catalog that EMR's client factory redirects to Glue.

    A catalog with a `uri` names a metastore of its own. If there is no catalog, the factory decides its type.
    """
    updated = dict(catalogs)
    for engine, settings in config.settings.items():
        properties = catalogs.get(engine, {})
        combined = {
            key.removeprefix("spark.").removeprefix("hadoop."): value for key, value in (settings | properties).items()
        }
        has_factory = any(combined.get(key, "").endswith(_GLUE_FACTORY) for key in _FACTORY_KEYS)
        if (
            has_factory
            and (engine in catalogs or not catalogs)
            and detect_catalog_type(properties) == "hive"
            and "uri" not in properties
        ):
            updated[engine] = properties | {"hive.metastore": "glue"}
            if _GLUE_ID in combined:
                updated[engine][_GLUE_ID] = combined[_GLUE_ID]
            config.notes.append(f"{engine}'s metastore client factory is that of AWS Glue, so its catalog is Glue.")
    return updated


def detect_catalog_type(properties: Settings) -> str:
    """Return the type as --catalog names it. An unsupported type has its usual name, or `custom`."""
    lowercase = {key: value.lower() for key, value in properties.items()}
    declared_type = next(
        (lowercase[key] for key in ("catalog-impl", "type", "iceberg.catalog.type") if key in lowercase), "hive"
    )
    type_match = re.search(r"(hive|hadoop|rest|glue|jdbc|nessie|snowflake)(catalog|_metastore)?$", declared_type)
    match type_match and type_match[1]:
        case None:
            return "custom"
        case "hive" if lowercase.get("hive.metastore") != "glue":
            return "hive"
        case "hive" | "glue":
            return "glue-id" if lowercase.keys() & {"glue.id", _GLUE_ID} else "glue"
        case "rest" if any(re.search(r"sigv4(-enabled=true)?$", f"{key}={value}") for key, value in lowercase.items()):
            return "rest-sigv4"
        case other:
            return str(other)


def detect_storage_type(properties: Mapping[str, str]) -> str | None:
    """Detect the storage type. The warehouse takes precedence, since several file systems can be enabled."""
    for settings in {key: value for key, value in properties.items() if "warehouse" in key}, properties:
        lines = "\n".join(f"{key}={value}" for key, value in settings.items()).lower()
        for store, pattern in _STORAGE_PATTERNS.items():
            if re.search(pattern, lines, re.MULTILINE):
                return store
    return None
