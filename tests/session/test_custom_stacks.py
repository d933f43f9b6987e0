"""Runs on a custom stack: baselines, findings, secret redaction and path restrictions."""

import shutil
from pathlib import Path

import pytest

from crossberg.engines.scene import Scene, Unaskable
from crossberg.executor import setup
from crossberg.executor.path_guard import validate_step_locations
from crossberg.judge.stored import CatalogEntry
from crossberg.model.state import CatalogState
from crossberg.plan import steps
from crossberg.results import runfile
from crossberg.session import run_session


@pytest.fixture
def custom_workspace(workspace, monkeypatch):
    """A workspace with a custom stack file. Only tests/real runs the shared-catalog check."""
    monkeypatch.setattr(setup, "verify_shared_catalog", lambda executor: None)
    workspace.write_file("mine.toml", "[engines.honest]\nsettings.mine = 1\n[engines.dropper]\n[engines.refuser]")
    return workspace


def test_baseline_accepts_only_its_own_failures(workspace):
    assert workspace.run_scenarios("honest,dropper", "scenarios.py")[0] == 1
    shutil.copy("crossberg-out/run.jsonl", "before.jsonl")
    exit_code, cells = workspace.run_scenarios(
        "honest,dropper", "scenarios.py::mini/rows", "--baseline", "before.jsonl"
    )
    assert (exit_code, cells["mini/rows:honest:dropper"].verdict) == (0, "wrong")
    assert "--baseline before.jsonl" in cells["mini/rows:honest:dropper"].rerun

    workspace.write_file("worse.py", (workspace.directory / "scenarios.py").read_text().replace('(3, "y"', '(2, "y"'))
    exit_code, cells = workspace.run_scenarios("honest,dropper", "worse.py", "--baseline", "before.jsonl")
    assert exit_code == 1
    assert {name for name, cell in cells.items() if cell.unexpected} == {
        "mini/delete:honest:dropper",
        "mini/delete:dropper:dropper",
    }


def test_failure_in_cell_missing_from_baseline_is_unexpected(workspace):
    workspace.run_scenarios("honest", "scenarios.py")
    shutil.copy("crossberg-out/run.jsonl", "before.jsonl")
    assert workspace.run_scenarios("honest,dropper", "scenarios.py", "--baseline", "before.jsonl")[0] == 1


def test_run_does_not_overwrite_its_baseline(workspace):
    _, before = workspace.run_scenarios("honest", "scenarios.py")
    exit_code, output = workspace.run_cli("run", "--engines", "honest", "scenarios.py", "--baseline", "crossberg-out")
    assert (exit_code, workspace.read_cells()) == (2, before)
    assert "would overwrite --baseline" in output


def test_shipped_findings_are_only_matches_on_custom_stack(custom_workspace, monkeypatch):
    custom_workspace.run_scenarios("honest,dropper", "scenarios.py")
    custom_workspace.record_findings("It drops a row.")
    monkeypatch.setattr(
        run_session, "find_shipped_findings_files", lambda: [custom_workspace.directory / "findings.toml"]
    )
    monkeypatch.setattr(run_session.FindingIndex, "find_problems", lambda *_: [])
    assert custom_workspace.run_scenarios("honest,dropper", "scenarios.py")[0] == 0
    exit_code, cells = custom_workspace.run_scenarios("honest,dropper", "scenarios.py", "--stack", "mine.toml")
    (failure,) = cells["mini/rows:honest:dropper"].failures
    assert (exit_code, failure.finding) == (1, None)
    assert runfile.read(Path("crossberg-out")).run.finding_notes[failure.match].reason == "It drops a row."
    assert "--stack mine.toml" in cells["mini/rows:honest:dropper"].rerun
    assert (
        custom_workspace.run_scenarios(
            "honest,dropper", "scenarios.py", "--stack", "mine.toml", "--findings", "findings.toml"
        )[0]
        == 0
    )


def test_secrets_are_redacted_in_errors_rows_and_statements(custom_workspace, monkeypatch):
    monkeypatch.setenv("PLANTED", "planted7secret")
    custom_workspace.write_file("mine.toml", '[engines.honest]\nsettings.a = { env = "PLANTED" }\n[engines.dropper]')
    custom_workspace.write_file(
        "echo.py",
        """
        from crossberg import scenario

        @scenario("mini/echo", feature="insert")
        def echo(t):
            t.create("id int, note string")
            t.insert((2, "planted7secret"))
            t.query("error", "SELECT planted7secret FROM {t}", reader="honest")
            t.query("row", "SELECT 1, 'planted7secret'", reader="honest")
        """,
    )
    exit_code, output = custom_workspace.run_cli("run", "echo.py", "--stack", "mine.toml")
    written = [file.read_text() for file in (custom_workspace.directory / "crossberg-out").rglob("*") if file.is_file()]
    assert exit_code == 1
    assert "no such column: <hidden>" in output
    assert [text for text in (output, *written) if "planted" in text] == []


@pytest.mark.parametrize(
    "action",
    [steps.Maintain("remove-orphans"), steps.DropTable(), steps.PlantOrphan(), steps.Raw("CALL anything()")],
    ids=repr,
)
@pytest.mark.parametrize("location", ["s3://b/shared", "s3://b/crossberg_1.db/../shared", "s3://b/crossberg_12.db/t"])
def test_destructive_step_rejects_location_outside_namespace(action, location):
    def create_context(table_location, data_location):
        entries = {"t": CatalogEntry(table_location, f"{table_location}/m.json", {"write.data.path": data_location})}
        return Scene(CatalogState(), "crossberg_1", "x", "s3://b/crossberg_1.db", entries)

    valid_location = "s3a://b/managed/crossberg_1.db/t"
    validate_step_locations(steps.Step(action), create_context(valid_location, valid_location))
    for invalid_context in (create_context(location, valid_location), create_context(valid_location, location)):
        with pytest.raises(Unaskable, match="outside the run's namespace directory"):
            validate_step_locations(steps.Step(action), invalid_context)
