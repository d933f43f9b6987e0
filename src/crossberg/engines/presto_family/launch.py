"""Launch code shared by Presto and Trino: one node that is both coordinator and worker, with one plugin."""

import json
from collections.abc import Iterable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from crossberg.components import registry
from crossberg.components.backends import CATALOG_PREFIX
from crossberg.components.config_files import format_hadoop_xml, format_java_properties
from crossberg.components.instance import CATALOG
from crossberg.engines.description import SHARED_JAVA, Site

_OPTIONS = (
    "-Dconfig=etc/config.properties",
    "-Dlog.levels-file=etc/log.properties",
    "-Djdk.attach.allowAttachSelf=true",
)
TUNING_OPTIONS = ("-Dcrossberg.tuned=true",)  # the launchers stop background work that no query depends on
REQUEST_CHECK = SHARED_JAVA / "RequestCheck.java"
PLUGIN = "plugin/iceberg"
_HADOOP_PREFIX = "hadoop/"  # marks the settings that belong in core-site.xml


def get_jvm_options(site: Site) -> tuple[str, ...]:
    """Return the JVM options. The node sends the stack's secret to `crossberg.authority`, its own address."""
    return (*_OPTIONS, f"-Dcrossberg.authority=127.0.0.1:{site.port}")


def create_node_files(site: Site, plugin: Iterable[Path]) -> dict[str, str | bytes | Path]:
    config = {
        "http-server.http.port": str(site.port),
        "discovery.uri": f"http://127.0.0.1:{site.port}",
        "node.bind-ip": site.bind,
        "node.internal-address": "127.0.0.1",
    }
    catalog: dict[str, str] = {}
    hadoop: dict[str, str] = {}
    for key, value in (site.wiring | site.settings).items():
        file = catalog if key.startswith(CATALOG_PREFIX) else hadoop if key.startswith(_HADOOP_PREFIX) else config
        file[key.removeprefix(CATALOG_PREFIX).removeprefix(_HADOOP_PREFIX)] = value
    return {
        "etc/config.properties": format_java_properties(config),
        f"etc/catalog/{CATALOG}.properties": format_java_properties(catalog),
        "etc/log.properties": registry.get_content_directory(site.instance.engine) / "log.properties",
        "etc/core-site.xml": format_hadoop_xml(hadoop),
        **number_jars(PLUGIN, plugin),
    }


def number_jars(directory: str, jars: Iterable[Path]) -> dict[str, str | bytes | Path]:
    """Prefix each jar's name with its index. Names collide across groups, and a plugin loads jars in name order."""
    return {f"{directory}/{number:03}-{jar.name}": jar for number, jar in enumerate(jars)}


def ping(host: str, port: int, timeout: float) -> None:
    with closing(HTTPConnection(host, port, timeout=timeout)) as connection:
        connection.request("GET", "/v1/info")
        if json.load(connection.getresponse())["starting"]:
            raise ConnectionError(f"the server at {host}:{port} is still starting")
