"""A SparkSession in the caller's process, for the pytest fixtures."""

import importlib.util
import site
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from packaging.version import Version

from crossberg.components.instance import Endpoint
from crossberg.components.namespaces import split_name
from crossberg.engines.spark.session_config import format_connection_string, get_instance_settings
from crossberg.errors import UsageError

_OLDEST_CLIENT = (3, 5)


@contextmanager
def open_client(endpoint: Endpoint, namespace: str | None) -> Iterator[Any]:
    """Yield a Spark Connect session. It is neither the active nor the default session, so a project's own stays so."""
    if (config := endpoint.instance.access) and config.scheme != "sc":
        raise UsageError(f"a SparkSession needs Spark Connect (sc://), but Spark is attached at {config.origin}")
    session_class = _import_session_class(endpoint)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")  # otherwise pyspark.sql.functions looks for a local JVM
        spark = session_class(format_connection_string(endpoint))
        spark.client.disable_reattachable_execute()  # its background calls would outlive the session
        try:
            for key, value in get_instance_settings(endpoint).items():
                spark.conf.set(key, value)
            spark.sql(
                "USE " + ".".join(f"`{name}`" for name in (endpoint.catalog, *split_name(namespace or "")) if name)
            )
            yield spark
        finally:
            spark.stop()


def execute_sql(client: Any, text: str) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in client.sql(text).collect()]


def _import_session_class(endpoint: Endpoint) -> Any:
    """Import from the project's pyspark, or else from the cached one. A process can hold only one pyspark."""
    if not importlib.util.find_spec("pyspark") and endpoint.client_packages:
        site.addsitedir(str(endpoint.client_packages))
    import pyspark

    client_version, server_version = pyspark.__version__, endpoint.instance.versions["spark"]
    client_release = Version(client_version).release
    problem = f"the installed pyspark {client_version} cannot connect to Spark {server_version}"
    if client_release < _OLDEST_CLIENT:
        raise UsageError(f"{problem}. Install pyspark 3.5 or later, or uninstall it to use crossberg's own copy.")
    if client_release[0] > int(server_version.partition(".")[0]):
        raise UsageError(f"{problem}, which is older. Install pyspark {server_version}, or select a later Spark.")
    try:
        from pyspark.sql.connect.session import SparkSession
    except ImportError as error:
        hint = "setuptools" if error.name == "distutils" else f"'pyspark[connect]=={client_version}'"
        raise UsageError(f"{problem}: {error}. Install {hint}.") from None
    return SparkSession
