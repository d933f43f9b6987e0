"""A worker's stderr, exit status and environment."""

import pytest

from crossberg.components import registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint, Instance
from crossberg.connection.worker_proxy import WorkerProxy

CLIENT = """
import os, sys

def identify(endpoint):
    return os.environ["no_proxy"], os.environ["NO_PROXY"]

def connect(endpoint, zone):
    print("login with planted-secret failed", file=sys.stderr, flush=True)
    os._exit(7)
"""


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    (package := tmp_path / "crashing_engine").mkdir()
    (package / "client.py").write_text(CLIENT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "get_package_name", lambda _: package.name)
    instance, catalog_config = Instance("crashing", "crashing", {}), CatalogConfig("hadoop", "file", "file:///lake")
    return Endpoint(
        instance,
        "127.0.0.1",
        0,
        "iceberg",
        catalog_config,
        client_log=tmp_path / "log",
        redacted_values=("planted-secret",),
    )


def call_worker(endpoint, method):
    worker = WorkerProxy(endpoint)
    try:
        return worker.send_request(method, 0, "UTC").result(timeout=120)
    finally:
        worker.kill()


def test_worker_exit_is_reported_and_logged_without_secrets(endpoint):
    status, message = call_worker(endpoint, "version")
    assert status == "client"
    assert message.endswith("exited with status 7; its last output was: login with <hidden> failed")
    logged = [line.partition("] ")[2] for line in endpoint.client_log.read_text().splitlines()]
    assert logged == ["login with <hidden> failed", "exited with status 7"]


@pytest.mark.parametrize(("hosts", "expected"), [("a.invalid", "a.invalid,127.0.0.1"), ("*", "*")])
def test_upper_case_no_proxy_is_kept(endpoint, monkeypatch, hosts, expected):
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("NO_PROXY", hosts)
    assert call_worker(endpoint, "identify") == ("done", (expected, expected))
