"""Launch a single-node Trino server."""

import io
import zipfile
from dataclasses import replace

from crossberg.components import registry
from crossberg.engines.description import Launch, Site
from crossberg.engines.presto_family.launch import (
    PLUGIN,
    REQUEST_CHECK,
    TUNING_OPTIONS,
    create_node_files,
    get_jvm_options,
    number_jars,
    ping,
)

__all__ = ["launch", "ping"]

REQUIRES_SECRET = True

_REST_PREFIX = "catalog/iceberg.rest-catalog."
# The options in Trino's default jvm.config.
_JDK_ACCESS = (
    "--add-modules=jdk.incubator.vector",
    "--sun-misc-unsafe-memory-access=allow",
    "--enable-native-access=ALL-UNNAMED",
    "-XX:+EnableDynamicAgentLoading",
)


def launch(site: Site) -> Launch:
    return Launch(
        main="crossberg.Trino",
        arguments=(site.instance.versions["trino"],),
        class_path=site.parts["server"],
        heap_mb=1024,
        options=(*get_jvm_options(site), *_JDK_ACCESS),
        tuning=TUNING_OPTIONS,
        sources=(registry.get_content_directory("trino") / "Trino.java", REQUEST_CHECK),
        files=create_node_files(_adapt_rest_security(site), site.parts["iceberg"])
        | number_jars(f"{PLUGIN}/hdfs", site.parts.get("hdfs", ()))
        | {f"{PLUGIN}/services.jar": _create_plugin_descriptor()},
    )


def _adapt_rest_security(site: Site) -> Site:
    """Set the REST security type, which depends on the credentials. Trino 476 uses a flag instead of the type SIGV4."""
    backend_settings = dict(site.wiring)
    if any(key.startswith(f"{_REST_PREFIX}oauth2.") for key in backend_settings):
        backend_settings[f"{_REST_PREFIX}security"] = "OAUTH2"
    if site.instance.versions["trino"] == "476" and backend_settings.get(f"{_REST_PREFIX}security") == "SIGV4":
        backend_settings |= {f"{_REST_PREFIX}security": "NONE", f"{_REST_PREFIX}sigv4-enabled": "true"}
    return replace(site, wiring=backend_settings)


def _create_plugin_descriptor() -> bytes:
    """Create the service descriptor jar. It is part of the plugin archive, which recent versions do not publish."""
    jar = io.BytesIO()
    with zipfile.ZipFile(jar, "w") as archive:
        archive.writestr("META-INF/services/io.trino.spi.Plugin", "io.trino.plugin.iceberg.IcebergPlugin\n")
    return jar.getvalue()
