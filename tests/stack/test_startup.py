"""Waiting for a server to start, with a fake `ping`."""

from types import SimpleNamespace

import pytest

from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint, Instance
from crossberg.errors import StackError
from crossberg.stack import PortInUseError, ServerStatus, StackSpec, managed
from crossberg.stack.runtime import directory_lock
from crossberg.stack.runtime.state import Server, StackState


@pytest.fixture
def stack():
    with directory_lock.create_locked_directory(None) as (directory, _):
        config = CatalogConfig("hive", "file", "file:/warehouse")
        endpoint = Endpoint(Instance("metastore", "metastore", {}), "127.0.0.1", 1, "iceberg", config)
        server = Server(endpoint, directory, directory / "metastore.log", 17, ("Main",), {}, ())
        stack_state = StackState(StackSpec(()), directory, directory, config, {"metastore": server})
        yield managed.ManagedStack(stack_state, stack_state.spec)


@pytest.fixture
def ping_errors(monkeypatch):
    """The errors that successive pings raise. Pings succeed once the list is empty."""
    errors = []

    def ping(*_):
        if errors:
            raise errors.pop()

    monkeypatch.setattr(managed, "load_service", lambda _: SimpleNamespace(ping=ping))
    return errors


def test_get_endpoint_polls_until_server_responds(stack, ping_errors):
    ping_errors += [ConnectionError()] * 3
    assert stack.get_endpoint("metastore").port == 1
    assert ping_errors == []


def test_get_endpoint_reports_last_ping_error_after_timeout(stack, ping_errors, monkeypatch):
    monkeypatch.setattr(managed, "START_SECONDS", 0)
    ping_errors.append(ConnectionError("refused"))
    with pytest.raises(StackError, match=r"metastore did not start: it does not respond on port 1 \(refused\)"):
        stack.get_endpoint("metastore")


def test_get_endpoint_fails_immediately_if_server_exited(stack, ping_errors):
    server = stack.state.servers["metastore"]
    server.exit_file.write_text("1")
    server.log.write_text("java.net.BindException: Address already in use")
    ping_errors.append(ConnectionError())
    with pytest.raises(PortInUseError, match="it exited with status 1"):
        stack.get_endpoint("metastore")
    assert stack.get_failed_servers() == {"metastore": ServerStatus("exited with status 1", has_exited=True)}
