"""Failed services, crashes and interruptions never change a verdict."""

import socket
import time

import pytest

from crossberg.connection.worker_proxy import WorkerProxy
from crossberg.judge.signatures import CRASH_SIGNATURE
from crossberg.results import runfile
from crossberg.session import run_session
from crossberg.stack import PortInUseError

ROWS = "scenarios.py::mini/rows"


def get_outcomes(cells):
    return {name: cell.outcomes for name, cell in cells.items()}


@pytest.mark.parametrize("status", ["exited with status -9", "is stopped by a signal"])
def test_failed_service_is_restarted_and_its_cells_rerun(workspace, status):
    _, expected_cells = workspace.run_scenarios("honest,brittle", ROWS)
    workspace.write_file("accident", status)
    exit_code, cells = workspace.run_scenarios("honest,brittle", ROWS)
    assert (exit_code, len(workspace.stacks)) == (0, 3)
    assert get_outcomes(cells) == get_outcomes(expected_cells)


def test_only_statement_that_crashes_engine_twice_is_error(workspace):
    exit_code, cells = workspace.run_scenarios("honest,brittle", "scenarios.py")
    failing = {name: [failure.signature for failure in cell.failures] for name, cell in cells.items() if cell.failures}
    assert (exit_code, failing) == (1, {"mini/delete:brittle": [CRASH_SIGNATURE]})
    assert cells["mini/delete:brittle"].verdict == "error"
    assert len(workspace.stacks) == 3 and not any("brittle" in line for line in workspace.get_sent_statements("DELETE"))


def test_pending_cells_are_unknown_after_last_stack_and_can_be_resumed(workspace, monkeypatch):
    monkeypatch.setattr(run_session, "MAX_STACKS_PER_RUN", 1)
    workspace.write_file("accident", "exited with status -9")
    exit_code, cells = workspace.run_scenarios("brittle", ROWS)
    assert exit_code == 3 and {cell.verdict for cell in cells.values()} == {"unknown"}
    assert "brittle exited with status -9" in cells["mini/rows:brittle"].failures[0].message
    exit_code, cells = workspace.run_scenarios("brittle", ROWS, "--resume")
    assert exit_code == 0 and {cell.verdict for cell in cells.values()} == {"pass"}


@pytest.mark.parametrize("line_count", [1, 2, 4, 12])
def test_resume_completes_run_file_truncated_at_any_line(workspace, line_count):
    _, expected_cells = workspace.run_scenarios("honest,dropper", "scenarios.py", "--no-reduce")
    file = workspace.directory / "crossberg-out" / runfile.RUN_FILE
    all_lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(all_lines[:line_count]) + all_lines[line_count][:30])
    exit_code, cells = workspace.run_scenarios("honest,dropper", "scenarios.py", "--no-reduce", "--resume")
    assert (exit_code, cells) == (1, expected_cells) and len(runfile.read(file).cells) == 12
    assert len(workspace.get_sent_statements("CREATE TABLE")) == 4 - (line_count - 1) // 3  # a job is three cells


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("honest", ROWS), "the selection `scenarios.py`"), (("honest,twin", "scenarios.py"), "other engines")],
)
def test_resume_rejects_different_run_without_modifying_it(workspace, arguments, cause):
    _, before = workspace.run_scenarios("honest", "scenarios.py")
    exit_code, output = workspace.run_cli("run", "--engines", *arguments, "--resume")
    assert exit_code == 2 and cause in output
    assert workspace.read_cells() == before


def test_worker_cancels_statements_when_parent_disconnects(workspace):
    workspace.run_scenarios("honest,sleeper", ROWS, "--writer", "honest", "--reader", "honest")
    worker = WorkerProxy(workspace.stacks[-1].get_endpoint("sleeper"))
    reply = worker.send_request("execute", 1, "UTC", "SELECT 'forever'", "sql")
    while not workspace.get_sent_statements("SELECT 'forever'"):
        assert not reply.done(), reply.result()
        time.sleep(0.02)
    with socket.fromfd(worker._pipe.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as pipe:
        pipe.shutdown(socket.SHUT_RDWR)
    assert (worker._process.wait(), workspace.get_sent_statements("cancel")) == (0, ["sleeper: cancel"])


def test_stack_is_restarted_after_port_conflict(workspace, monkeypatch):
    open_executor, failures = run_session.open_executor, [PortInUseError("taken")] * 2

    def open_executor_after_failures(*arguments):
        if failures:
            raise failures.pop()
        return open_executor(*arguments)

    monkeypatch.setattr(run_session, "open_executor", open_executor_after_failures)
    assert workspace.run_scenarios("honest", ROWS)[0] == 0 and len(workspace.stacks) == 3


def test_plain_mode_has_same_outcomes_without_batches_or_shared_tables(workspace):
    engines = "honest,dropper,unfiltered"
    _, batched = workspace.run_scenarios(engines, "scenarios.py", "--no-reduce")
    assert any("UNION ALL" in line for line in workspace.get_sent_statements())
    _, plain = workspace.run_scenarios(engines, "scenarios.py", "--no-reduce", "--plain")
    assert get_outcomes(plain) == get_outcomes(batched)
    assert not any("UNION ALL" in line for line in workspace.get_sent_statements()) and len(
        workspace.get_sent_statements("CREATE TABLE")
    ) == len(plain)
