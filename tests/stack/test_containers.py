"""The stack as containers. Whole runs are compared with processes in .ci/run."""

import json
import os
import subprocess

import psutil
import pytest
from pyiceberg.catalog.hive import HiveCatalog

from crossberg.errors import StackError, UsageError
from crossberg.services.metastore.service import ping
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.lifecycle import start_shared_stack, stop_shared_stack, write_compose_project
from crossberg.stack.runtime import directory_lock
from crossberg.stack.runtime.state import read_stack_state

METASTORE_ONLY = StackSpec((), containers=True)

# Opt-in rather than detected, so that a broken container engine fails these tests instead of skipping them.
requires_containers = pytest.mark.skipif(
    not os.environ.get("CROSSBERG_TEST_CONTAINERS"), reason="set CROSSBERG_TEST_CONTAINERS"
)


def run_docker(*arguments: str, cwd=None) -> str:
    return subprocess.run(["docker", *arguments], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def list_project_resources(project: str) -> list[str]:
    label = f"label=com.docker.compose.project={project}"
    return (run_docker("ps", "-aq", "--filter", label) + run_docker("network", "ls", "-q", "--filter", label)).split()


def test_start_reports_missing_docker(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StackError, match="containers need the docker command"):
        start_shared_stack(METASTORE_ONLY)


def test_down_reports_containers_that_cannot_be_removed(monkeypatch, tmp_path):
    (directory := directory_lock.get_stacks_directory() / directory_lock.SHARED_STACK_NAME).mkdir(parents=True)
    (directory / "compose.yaml").touch()
    with monkeypatch.context() as patch, pytest.raises(StackError, match="cannot remove the containers"):
        patch.setenv("PATH", str(tmp_path))
        stop_shared_stack()
    (directory / "compose.yaml").unlink()


def test_compose_project_rejects_nonempty_directory(tmp_path):
    (tmp_path / "compose.yaml").write_text("mine")
    with pytest.raises(UsageError, match="not empty"):
        write_compose_project(METASTORE_ONLY, tmp_path)
    assert (tmp_path / "compose.yaml").read_text() == "mine"


@requires_containers
@pytest.mark.parametrize("killed_process", ["run", "supervisor"])
def test_containers_are_removed_after_kill(start_other_run, wait_until, killed_process):
    run, directory = start_other_run(containers=True)
    project = json.loads((directory / "compose.yaml").read_text())["name"]
    port = read_stack_state(directory).servers["metastore"].endpoint.port
    assert list_project_resources(project)
    assert {
        socket.laddr.ip
        for socket in psutil.net_connections()
        if socket.laddr.port == port and socket.status == psutil.CONN_LISTEN
    } == {"127.0.0.1"}
    if killed_process == "run":
        run.kill()
    else:
        psutil.Process(int((directory / "supervisor.pid").read_text())).kill()
        wait_until(lambda: not directory_lock.is_locked(directory))
        run.communicate("\n")
    wait_until(lambda: not directory.exists())
    assert list_project_resources(project) == []


@requires_containers
def test_paused_metastore_is_reported_as_failed(monkeypatch):
    stack = start_shared_stack(METASTORE_ONLY)
    assert not stack.get_failed_servers()
    container = run_docker("compose", "ps", "-q", cwd=stack.state.directory).strip()
    run_docker("pause", container)
    try:
        monkeypatch.setattr("crossberg.stack.managed.CONTAINER_PING_TIMEOUT_SECONDS", 2)
        assert "does not respond" in stack.get_failed_servers()["metastore"].description
    finally:
        run_docker("unpause", container)


@requires_containers
def test_missing_image_is_reported(monkeypatch):
    monkeypatch.setenv("CROSSBERG_JRE17_IMAGE", "Not An Image")
    with pytest.raises(StackError, match=r"(?s)metastore did not start.*docker compose failed"):
        start_shared_stack(METASTORE_ONLY)
    assert list(directory_lock.get_stacks_directory().iterdir()) == []


@requires_containers
def test_compose_project_starts_without_crossberg(tmp_path, wait_until):
    stack_state = write_compose_project(METASTORE_ONLY, tmp_path / "my stack é $x")
    metastore = stack_state.servers["metastore"].endpoint

    def is_responding() -> bool:
        try:
            ping(metastore.host, metastore.port, timeout=5)
        except Exception:
            return False
        return True

    run_docker("compose", "up", "--detach", cwd=stack_state.directory)
    try:
        wait_until(is_responding)
        HiveCatalog("test", uri=f"thrift://{metastore.host}:{metastore.port}").create_namespace("mine")
        assert (stack_state.directory / "warehouse/mine.db").stat().st_uid == os.getuid()
    finally:
        run_docker("compose", "down", cwd=stack_state.directory)
