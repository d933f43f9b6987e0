"""A user's Compose file, simulated with the output of `up --write-compose`."""

import json
import os
import subprocess
import sys

import pytest

from crossberg.errors import StackError, UsageError
from crossberg.results import runfile
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.lifecycle import open_stack, write_compose_project
from crossberg.stack.runtime import directory_lock

pytestmark = pytest.mark.skipif(not os.environ.get("CROSSBERG_TEST_CONTAINERS"), reason="set CROSSBERG_TEST_CONTAINERS")


def write_user_project(directory, stack_spec, modify_project=lambda project: None):
    """Return the stack file's path. The container engine assigns the project's published ports."""
    stack_state = write_compose_project(stack_spec, directory / "project")
    compose = stack_state.directory / "compose.yaml"
    project = json.loads(compose.read_text())
    for service in project["services"].values():
        service["ports"] = [f"127.0.0.1::{port.rpartition(':')[2]}" for port in service["ports"]]
    modify_project(project)
    compose.write_text(json.dumps(project))
    ports = {name: server.endpoint.port for name, server in stack_state.servers.items()}
    secret = (stack_state.directory / "secret").read_text().strip()
    lines = ['compose = "project/compose.yaml"', "[catalog]", 'warehouse = "project/warehouse"']
    lines += [f'properties.uri = "thrift://metastore:{ports["metastore"]}"']
    lines += [
        f'[engines.{instance.name}]\naddress = "http://{instance.name}:{ports[instance.name]}"\n'
        f'options.http_headers.Authorization = "Bearer {secret}"'
        for instance in stack_spec.instances
    ]
    (directory / "mine.toml").write_text("\n".join(lines))
    return directory / "mine.toml"


def list_containers():
    command = ["docker", "ps", "-aq", "--filter", "name=crossberg"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def start_crossberg(*arguments):
    return subprocess.Popen([sys.executable, "-m", "crossberg", *map(str, arguments)])


def test_run_starts_and_removes_project(tmp_path):
    stack_file = write_user_project(tmp_path, resolve_stack_spec(["trino"]))
    assert start_crossberg("run", "insert/values.v2", "--stack", stack_file, "--out", tmp_path / "out").wait() == 0
    results = runfile.read(tmp_path / "out")
    assert [(cell.reader, cell.verdict) for cell in results.cells] == [(None, "pass"), ("trino", "pass")]
    assert results.run.instances[0].attached
    assert list_containers() == []


def test_project_is_removed_after_kill(tmp_path, wait_until):
    run = start_crossberg(
        "run", "--stack", write_user_project(tmp_path, resolve_stack_spec(["trino"])), "--out", tmp_path / "out"
    )
    wait_until(list_containers)
    run.kill()
    run.wait()
    wait_until(lambda: not any(map(directory_lock.is_locked, directory_lock.get_stacks_directory().iterdir())))
    assert list_containers() == []


def rename_metastore(project):
    project["services"]["hive-metastore"] = project["services"].pop("metastore")


def add_named_volume(project):
    project["volumes"] = {"data": {"name": "precious"}}
    project["services"]["metastore"]["volumes"].append("data:/data")


@pytest.mark.parametrize(
    ("modify_project", "error", "message"),
    [
        (rename_metastore, UsageError, "has no service `metastore`; did you mean `hive-metastore`"),
        (add_named_volume, UsageError, "the volume data has a fixed name"),
        (lambda project: project["services"]["metastore"].pop("ports"), UsageError, "does not publish its port"),
        (lambda project: project["services"]["metastore"].update(prots=[]), UsageError, "Compose cannot read.*prots"),
        (lambda project: project["services"]["metastore"].update(image="Not An Image"), StackError, "compose failed"),
    ],
)
def test_invalid_project_is_reported(tmp_path, modify_project, error, message):
    stack_spec = resolve_stack_spec(["trino"], stack=write_user_project(tmp_path, StackSpec(()), modify_project))
    with pytest.raises(error, match=message), open_stack(stack_spec, tmp_path / "logs"):
        pass
    assert list_containers() == []
