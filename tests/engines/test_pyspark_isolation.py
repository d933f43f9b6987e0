"""crossberg works without pyspark in the environment, and beside a project's own."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import ConnectionConfig, Endpoint, Instance
from crossberg.engines.spark import native
from crossberg.errors import UsageError


def create_endpoint(version, access=None):
    instance = Instance("spark", "spark", {"spark": version}, access=access)
    return Endpoint(instance, "127.0.0.1", 0, "iceberg", CatalogConfig("hive", "file", "file:/warehouse"))


def test_client_module_needs_no_pyspark_and_drops_spark_variables():
    code = (
        "import os, sys, crossberg.engines.spark.client\n"
        "print('pyspark' in sys.modules, [name for name in os.environ if name in {'SPARK_HOME', 'PYSPARK_PYTHON'}])"
    )
    environment = os.environ | {"SPARK_HOME": "/opt/spark", "PYSPARK_PYTHON": "python2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "False []\n"


@pytest.mark.parametrize(
    ("client_version", "server_version", "remedy"),
    [("3.3.2", "4.1.4", "Install pyspark 3.5 or later"), ("4.0.1", "3.5.7", "Install pyspark 3.5.7")],
)
def test_fixture_rejects_incompatible_pyspark(monkeypatch, client_version, server_version, remedy):
    monkeypatch.setitem(sys.modules, "pyspark", SimpleNamespace(__version__=client_version, __spec__=object()))
    with pytest.raises(UsageError, match=remedy), native.open_client(create_endpoint(server_version), None):
        pass


def test_fixture_rejects_thrift_server():
    endpoint = create_endpoint("4.1.4", ConnectionConfig("hive2", "127.0.0.1", 0))
    with pytest.raises(UsageError, match="needs Spark Connect"), native.open_client(endpoint, None):
        pass
