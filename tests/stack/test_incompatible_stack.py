"""A shared stack that the first release started: its state file has no `format`, and its pid file is keeper.pid."""

import json
import subprocess
import sys

import pytest

from crossberg.components.instance import Instance
from crossberg.doctor import check_machine
from crossberg.errors import UsageError
from crossberg.stack import StackSpec, find_reusable_stack, find_shared_stack, lifecycle, open_stack, resolve_stack_spec
from crossberg.stack.runtime import directory_lock

LEGACY_SUPERVISOR = """
import fcntl, os, sys
fcntl.flock(os.open(sys.argv[1], os.O_RDONLY), fcntl.LOCK_EX)
print("locked", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def legacy_supervisor():
    directory = directory_lock.get_shared_stack_directory()
    directory.mkdir(parents=True)
    legacy_state = {"request": {"instances": []}, "folder": str(directory), "logs": "logs", "lake": {}, "servers": {}}
    (directory / "stack.json").write_text(json.dumps(legacy_state))
    command = [sys.executable, "-S", "-c", LEGACY_SUPERVISOR, str(directory)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "locked\n"
        (directory / "keeper.pid").write_text(str(process.pid))
        yield process


@pytest.fixture
def library_spec(monkeypatch):
    """A stack without servers, so that only its supervisor starts."""
    monkeypatch.setattr(lifecycle, "provision_stack", lambda _: None)
    versions = resolve_stack_spec(["pyiceberg"]).instances[0].versions
    return StackSpec((Instance("pyiceberg", "pyiceberg", versions),), catalog="hadoop")


def run_crossberg(*arguments):
    return subprocess.run([sys.executable, "-m", "crossberg", *arguments], capture_output=True, text=True, timeout=120)


def test_down_stops_legacy_stack(legacy_supervisor):
    assert run_crossberg("down").returncode == 0
    assert legacy_supervisor.wait(timeout=10) == -15
    assert not directory_lock.get_shared_stack_directory().exists()


def test_run_starts_separate_stack_beside_legacy_stack(legacy_supervisor, library_spec, tmp_path):
    assert find_reusable_stack(library_spec) is None
    with open_stack(library_spec, tmp_path / "logs") as stack:
        assert stack.state.directory != directory_lock.get_shared_stack_directory()
        assert json.loads((stack.state.directory / "stack.json").read_text())["format"] == 2
    assert legacy_supervisor.poll() is None


def test_up_and_sql_suggest_down(legacy_supervisor, library_spec):
    with pytest.raises(UsageError, match="`crossberg down`"):
        lifecycle.start_shared_stack(library_spec)
    process = run_crossberg("sql", "trino", "SELECT 1")
    assert process.returncode == 2
    assert "has format 0, expected 2). Stop it with `crossberg down`" in " ".join(process.stderr.split())
    assert legacy_supervisor.poll() is None


def test_doctor_reports_legacy_stack_as_note(legacy_supervisor, library_spec, monkeypatch):
    monkeypatch.setenv("PATH", "")
    *_, diagnostic = check_machine(library_spec)
    assert diagnostic.state == "note"
    assert "another release" in diagnostic.text


def test_current_stack_is_reused_until_stopped(library_spec):
    started_stack = lifecycle.start_shared_stack(library_spec)
    assert find_reusable_stack(library_spec).state == started_stack.state
    assert lifecycle.stop_shared_stack()
    assert find_shared_stack() is None
    assert (started_stack.state.log_directory / "supervisor.log").read_text() == ""
