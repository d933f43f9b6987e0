"""The configuration that lets a stack file attach to a running engine.

The engine's content directory has an `attached.toml`, and its `client` module has `identify(endpoint)`, which returns
the versions that the server reports, keyed by `--use` name.
"""

import msgspec

from crossberg.components import registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Instance

ICEBERG_VERSION = "java_method('org.apache.iceberg.IcebergBuild', 'version')"  # in Hive's SQL, and in Spark's


class AttachmentConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    schemes: tuple[str, ...] = ()
    own_client: tuple[str, ...] = ()  # schemes that require the `client` of a build with the server's major version
    settings: dict[str, str] = {}  # applied to each session


class IncompatibleServerError(Exception):
    """The server responds, but is a different or unsupported engine. The message completes "it ..."."""


def load_attachment_config(engine: str) -> AttachmentConfig:
    file = registry.get_content_directory(engine) / "attached.toml"
    return msgspec.toml.decode(file.read_bytes(), type=AttachmentConfig) if file.exists() else AttachmentConfig()


def get_session_settings(instance: Instance) -> dict[str, str]:
    builtin_settings = load_attachment_config(instance.engine).settings
    return {
        key.replace("${catalog}", instance.catalog): value for key, value in builtin_settings.items()
    } | instance.settings


def get_placeholder_values(catalog_config: CatalogConfig) -> dict[str, str]:
    """Return the values for backend settings. For a REST catalog, the `warehouse` property is a name, not a path."""
    rest_properties = (
        {"rest.warehouse": catalog_config.properties["warehouse"]} if "warehouse" in catalog_config.properties else {}
    )
    return catalog_config.properties | rest_properties | {"warehouse": catalog_config.warehouse}
