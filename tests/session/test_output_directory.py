"""Invalid input, or a failure before the first scenario, preserves the contents of `--out`."""

from contextlib import contextmanager

import pytest

from crossberg.errors import StackError, UsageError
from crossberg.session import run_session
from crossberg.stack.config.resolver import resolve_stack_spec

ROWS = "scenarios.py::mini/rows"
RUN = ("run", ROWS, "--engines", "honest", "--out", "out")


@pytest.fixture
def finished_run(workspace):
    """Return the contents of `out` after a run, on stacks that each write a different log."""
    open_stack = run_session.open_stack

    @contextmanager
    def open_stack_with_log(stack_spec, log_directory):
        log_directory.mkdir(exist_ok=True)
        (log_directory / "honest.log").write_text(f"stack {len(workspace.stacks)}")
        with open_stack(stack_spec, log_directory) as stack:
            yield stack

    workspace.monkeypatch.setattr(run_session, "open_stack", open_stack_with_log)
    assert workspace.run_cli(*RUN)[0] == 0
    return workspace.read_tree("out")


def fail_startup(workspace, error):
    def open_stack(stack_spec, log_directory):
        log_directory.mkdir(exist_ok=True)
        (log_directory / "honest.log").write_text("failed to start")
        raise error

    workspace.monkeypatch.setattr(run_session, "open_stack", open_stack)


@pytest.mark.parametrize("arguments", [["--tag", "quick"], ["--engines", "honest,twin"], ["--plain"]])
def test_rejected_resume_preserves_output(workspace, finished_run, arguments):
    exit_code, output = workspace.run_cli(*RUN, "--resume", *arguments)
    assert (exit_code, "The run to resume had" in output) == (2, True)
    assert workspace.read_tree("out") == finished_run


def test_usage_error_at_startup_preserves_output(workspace, finished_run):
    fail_startup(workspace, UsageError("no such catalog"))
    assert workspace.run_cli(*RUN)[0] == 2
    assert workspace.read_tree("out") == finished_run
    assert workspace.run_cli(*RUN, "--out", "new/nested")[0] == 2
    assert not (workspace.directory / "new").exists()


@pytest.mark.parametrize("error", [StackError("no heap"), KeyboardInterrupt()])
def test_failed_startup_keeps_earlier_results_and_new_log(workspace, finished_run, error):
    fail_startup(workspace, error)
    exit_code, output = workspace.run_cli(*RUN)
    assert (exit_code, "All as expected" in output) == (3, False)
    assert workspace.read_tree("out") == finished_run | {
        workspace.directory / "out/logs/honest.log": b"failed to start"
    }


def test_report_and_diff_do_not_overwrite_run_file(workspace, finished_run):
    other = workspace.directory / "other.jsonl"
    other.write_bytes(content := (workspace.directory / "out/run.jsonl").read_bytes())
    for arguments in (["report", "out"], ["diff", "out", "out"]):
        exit_code, output = workspace.run_cli(*arguments, "--out", other)
        assert (exit_code, "would overwrite a run file" in output, other.read_bytes()) == (2, True, content)
    workspace.write_file("report.md", "an earlier report")
    assert workspace.run_cli("report", "out", "--out", "report.md")[0] == 0


def test_startup_message_reports_reused_stack(workspace):
    workspace.monkeypatch.setattr(
        run_session, "find_reusable_stack", lambda stack_spec: stack_spec == resolve_stack_spec(["honest"])
    )
    assert run_session.describe_startup(resolve_stack_spec(["honest"])) == "Using honest on the stack that is up"
    assert run_session.describe_startup(resolve_stack_spec(["liar"])) == "Starting liar"
