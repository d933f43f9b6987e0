"""Launch a Spark Connect server in local mode, from the jars of the pyspark package."""

from pathlib import Path

from crossberg.components import registry
from crossberg.components.backends import expand_catalog_prefix
from crossberg.components.config_files import format_java_properties
from crossberg.components.handshake import perform_handshake
from crossberg.components.instance import CATALOG
from crossberg.engines.description import PASSWORD_CHECK_SETTINGS, SHARED_JAVA, Launch, Site

REQUIRES_SECRET = True

_INTERCEPTORS = "spark.connect.grpc.interceptor.classes"
_CATALOGS = [f"spark.sql.catalog.{name}." for name in (CATALOG, "cached", "spark_catalog")]
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"  # then an empty SETTINGS frame


def launch(site: Site) -> Launch:
    assert site.client_packages
    backend_settings = {
        "spark.connect.grpc.binding.address": site.bind,
        "spark.connect.grpc.binding.port": str(site.port),
        "spark.hadoop.hive.exec.scratchdir": str(site.folder / "tmp/scratch"),
    }
    settings = backend_settings | site.wiring | site.settings | _get_authentication_settings(site.settings)
    return Launch(
        main="crossberg.Spark",
        class_path=(
            *sorted(site.client_packages.glob("pyspark/jars/*.jar"), key=_get_jar_order),
            *(jar for jars in site.parts.values() for jar in jars),
        ),
        heap_mb=1024,
        environment={
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "HIVE_SERVER2_THRIFT_BIND_HOST": site.bind,
            "HIVE_SERVER2_THRIFT_PORT": str(site.side_port),
        },
        uses_side_port=True,
        sources=(
            *(registry.get_content_directory("spark") / name for name in ("Spark.java", "TokenCheck.java")),
            *(SHARED_JAVA / name for name in ("LocalFiles.java", "PasswordCheck.java")),
        ),
        files={
            "etc/spark.properties": format_java_properties(expand_catalog_prefix(_CATALOGS, settings)),
            "etc/log4j2.properties": SHARED_JAVA / "log4j2.properties",
        },
    )


def _get_jar_order(jar: Path) -> tuple[bool, str]:
    """Sort the jars with most of the loaded classes first, since the JVM searches all jars in order for each class."""
    return not jar.name.startswith(("spark-", "scala-")), jar.name


def _get_authentication_settings(settings: dict[str, str]) -> dict[str, str]:
    """Return the settings that protect each of Spark's ports, keeping any interceptors in `settings`."""
    return {
        _INTERCEPTORS: ",".join(filter(None, (settings.get(_INTERCEPTORS), "crossberg.TokenCheck"))),
        "spark.authenticate": "true",  # for the driver's RPC and block ports; Spark generates that key itself
        # The Thrift server reads Hadoop's configuration as it starts, and system properties at each login.
        **{prefix + key: value for key, value in PASSWORD_CHECK_SETTINGS.items() for prefix in ("", "spark.hadoop.")},
    }


def ping(host: str, port: int, timeout: float) -> None:
    perform_handshake(host, port, timeout, _HTTP2_PREFACE)
