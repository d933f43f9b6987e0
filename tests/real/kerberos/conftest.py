import pytest

from ..tls_proxies import create_certificate
from .realm import start_realm
from .servers import start_cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("realm")
    certificate, names = create_certificate(directory, "tls"), ["spark", "hive", "hive-http", "presto", "trino"]
    with start_realm(directory) as realm, start_cluster(realm, certificate, names) as cluster:
        yield cluster
