"""Starting the workers ahead of their servers, and cleaning up after an executor."""

import importlib
from contextlib import suppress
from dataclasses import replace

import pytest

from crossberg.connection import prestart
from crossberg.errors import StackError
from crossberg.executor import open_executor
from crossberg.stack import resolve_stack_spec


@pytest.fixture
def miniature(workspace):
    return importlib.import_module("miniature.stack")


@pytest.fixture
def stack(miniature, tmp_path):
    return miniature.Stack(resolve_stack_spec(engines=["honest"]), tmp_path)


def test_worker_starts_before_its_server_and_ends_if_that_fails(miniature, stack, monkeypatch):
    workers, worker_class = [], prestart.WorkerProxy

    def start_worker(endpoint):
        workers.append(worker_class(endpoint))
        return workers[-1]

    def fail_to_start(name):
        raise StackError(f"{name} did not start, with {len(workers)} worker running")

    monkeypatch.setattr(prestart, "WorkerProxy", start_worker)
    monkeypatch.setattr(stack, "get_endpoint", fail_to_start)
    with (
        pytest.raises(StackError, match="with 1 worker running"),
        open_executor(stack, ["honest"], 30, miniature.Inspector),
    ):
        pass
    assert not workers[0].is_alive


@pytest.mark.parametrize("port", [0, 1])
def test_spare_worker_is_used_only_for_its_own_endpoint(stack, monkeypatch, tmp_path, port):
    monkeypatch.setattr(prestart, "find_reusable_stack", lambda _: stack)
    prestart.start_spare_workers(stack.spec)
    spare_endpoint, spare_worker = prestart._spare_workers["honest"]
    endpoint = replace(spare_endpoint, port=port, client_log=tmp_path / "client.log")
    monkeypatch.setattr(stack, "get_planned_endpoint", lambda _: endpoint)
    with prestart.start_workers(stack, ["honest"]) as workers:
        assert (workers["honest"] is spare_worker) == (port == spare_endpoint.port)
    spare_worker.kill()
    assert endpoint.client_log.read_text().count("stopped by crossberg") == 1


@pytest.mark.parametrize("has_temporary_catalog", [False, True])
def test_namespace_is_dropped_unless_the_catalog_is_temporary(miniature, stack, monkeypatch, has_temporary_catalog):
    dropped_names = []
    stack.has_temporary_catalog = has_temporary_catalog
    monkeypatch.setattr(miniature.Inspector, "drop_namespace", lambda _, name: dropped_names.append(name))
    with suppress(KeyboardInterrupt), open_executor(stack, ["honest"], 30, miniature.Inspector) as executor:
        raise KeyboardInterrupt
    assert dropped_names == ([] if has_temporary_catalog else [executor.namespace])
