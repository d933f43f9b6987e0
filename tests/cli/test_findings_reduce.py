"""`findings reduce` repeats its unfinished cases after a stack failure."""

import pytest

from crossberg.session import run_session

COMMAND = ("findings", "reduce", "crossberg-out", "--findings", "findings.toml")


@pytest.fixture
def crash_during_reduction(workspace):
    """Record a finding for the reader `shifter`, and make the writer `brittle` crash on the next stack."""
    workspace.run_scenarios("brittle,shifter", "scenarios.py::mini/rows", "--writer", "brittle", "--no-reduce")
    workspace.record_findings()
    open_executor = run_session.open_executor

    def crash_and_open_executor(stack, *arguments):
        if len(workspace.stacks) == 2:
            (stack.directory / "brittle.status").write_text("exited with status -9")
        return open_executor(stack, *arguments)

    workspace.monkeypatch.setattr(run_session, "open_executor", crash_and_open_executor)


def test_reduce_restarts_failed_stack(workspace, crash_during_reduction):
    exit_code, output = workspace.run_cli(*COMMAND)
    assert (exit_code, len(workspace.stacks)) == (0, 3), output
    assert "Stored 1 of 1 repros." in output
    assert "brittle exited with status -9. Starting it again" in output


def test_reduce_is_incomplete_after_restart_limit(workspace, crash_during_reduction):
    workspace.monkeypatch.setattr(run_session, "MAX_STACKS_PER_RUN", 1)
    exit_code, output = workspace.run_cli(*COMMAND)
    assert (exit_code, "brittle exited with status -9" in output) == (3, True), output
    assert "did not fail the same way again" not in output
