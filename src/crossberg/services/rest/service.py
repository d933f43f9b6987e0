"""Launch the REST catalog: Iceberg's reference servlet on an embedded SQLite database."""

from crossberg.components import registry
from crossberg.components.config_files import format_java_properties
from crossberg.components.handshake import perform_handshake
from crossberg.engines.description import SHARED_JAVA, Launch, Site

_LOGGER_OPTION = "-Dorg.slf4j.simpleLogger."


def launch(site: Site) -> Launch:
    # The data need not survive a machine crash, so SQLite skips fsync.
    backend_settings = {
        "uri": f"jdbc:sqlite:{site.data.as_uri()}/catalog.db?synchronous=off",
        "warehouse": site.lake.warehouse,
    }
    site.data.mkdir(parents=True, exist_ok=True)
    return Launch(
        main="crossberg.Rest",
        arguments=(site.bind, str(site.port)),
        class_path=tuple(jar for jars in site.parts.values() for jar in jars),
        heap_mb=512,
        # The servlet would log a stack trace for every lookup of a nonexistent table.
        options=(
            f"{_LOGGER_OPTION}defaultLogLevel=warn",
            f"{_LOGGER_OPTION}log.org.apache.iceberg.rest.RESTCatalogServlet=off",
        ),
        sources=(*sorted(registry.get_content_directory("rest").glob("*.java")), SHARED_JAVA / "LocalFiles.java"),
        files={
            "etc/rest.properties": format_java_properties(
                site.lake.properties | backend_settings | site.wiring | site.settings
            )
        },
    )


def ping(host: str, port: int, timeout: float) -> None:
    perform_handshake(host, port, timeout, b"GET /v1/config HTTP/1.0\r\n\r\n")
