"""Exit exit_code 0 needs a comparison, and the output lists everything that was not checked."""

import json

import pytest

from crossberg.results import runfile

ROWS = "scenarios.py::mini/rows"
NEEDS_TWIN = "The scenario requires twin, which is not on the stack"


def test_commands_are_incomplete_with_only_blocked_cells(workspace):
    workspace.write_pinned_scenario()
    for arguments in (
        ["run", "pinned.py", "--engines", "honest", "--shard", "1/2", "--out", "first"],
        ["merge", "first", "second", "--out", "merged"],
        ["diff", "merged", "merged"],
        ["run", "pinned.py", "--engines", "honest", "--baseline", "merged"],
    ):
        exit_code, output = workspace.run_cli(*arguments)
        assert exit_code == 3, output
        assert "compared nothing: every cell is blocked" in output
        assert NEEDS_TWIN in output
        assert "All as expected" not in output and "No regressions" not in output and "--resume" not in output
        if not (workspace.directory / "second").exists():
            exit_code, output = workspace.run_cli(
                "run", "pinned.py", "--engines", "honest", "--shard", "2/2", "--out", "second"
            )
            assert (exit_code, "This run has no cells" in output, "All as expected" in output) == (0, True, False)
    assert 'name="is complete"><error' in workspace.run_cli("report", "merged", "--format", "junit")[1]


def test_every_format_reports_omissions(workspace):
    workspace.write_pinned_scenario()
    workspace.write_file(
        "partial.py",
        """
        from crossberg import scenario

        @scenario("mini/foreign", feature="insert", writers=["twin"])
        def foreign(t):
            t.create("id int")

        @scenario("mini/checked", feature="insert")
        def checked(t):
            t.create("id int")
            t.query("ids", "SELECT id FROM {t}", reader="twin")
            t.insert((1,))
        """,
    )
    exit_code, output = workspace.run_cli("run", "pinned.py", "partial.py", "--engines", "honest")
    assert exit_code == 0, output
    outputs = [output, workspace.run_cli("diff", "crossberg-out", "crossberg-out")[1]]
    outputs += [workspace.run_cli("report", "crossberg-out", "--format", name)[1] for name in ("md", "html", "junit")]
    outputs += [
        workspace.run_cli("diff", "crossberg-out", "crossberg-out", "--format", name)[1]
        for name in ("md", "html", "json")
    ]
    for text in outputs:
        for expected in (NEEDS_TWIN, "mini/foreign", "its writers (twin) do not write", "checks is for twin"):
            assert expected in text


def test_merge_reports_selector_excluded_by_tag(workspace):
    workspace.write_pinned_scenario()
    for index in (1, 2):
        arguments = ("scenarios.py", "pinned.py", "--tag", "quick", "--shard", f"{index}/2", "--out", f"shard{index}")
        assert workspace.run_cli("run", "--engines", "honest", *arguments)[0] == 0
    exit_code, output = workspace.run_cli("merge", "shard1", "shard2")
    assert exit_code == 0
    assert "none of its scenarios has the tag quick (1)\n    pinned.py\n" in output


def test_unused_writer_is_reported(workspace):
    workspace.write_file(
        "own.py", (workspace.directory / "scenarios.py").read_text().replace('tags=["quick"]', 'writers=["honest"]')
    )
    arguments = ("own.py::mini/rows", "--engines", "honest,twin", "--writer", "honest", "--writer", "twin")
    exit_code, output = workspace.run_cli("run", *arguments)
    assert exit_code == 0
    assert "no selected scenario gives the engine that role (1)\n    --writer twin\n" in output


@pytest.fixture
def baseline(workspace):
    workspace.run_cli("run", ROWS, "--engines", "honest,twin", "--out", "baseline")
    return "--baseline", "baseline"


def test_unplanned_baseline_cells_are_reported(workspace, baseline):
    exit_code, output = workspace.run_cli("run", ROWS, "--engines", "honest", *baseline)
    assert (exit_code, "in the baseline, but not in this run (4)" in output) == (0, True)
    [omission] = runfile.read(workspace.directory / "crossberg-out").run.omissions
    assert omission.subjects == [f"mini/rows:{name}" for name in ("honest:twin", "twin", "twin:honest", "twin:twin")]


def test_run_without_baseline_overlap_is_incomplete(workspace, baseline):
    exit_code, output = workspace.run_cli("run", "scenarios.py::mini/delete", "--engines", "honest", *baseline)
    assert (exit_code, "has a result for none of its cells" in output) == (3, True)
    assert not any("--baseline" in cell.rerun for cell in workspace.read_cells().values())


def test_blocked_baseline_cell_accepts_no_failure(workspace):
    workspace.write_file(
        "pinned.py", (workspace.directory / "scenarios.py").read_text().replace("t.given()", 't.given("twin")')
    )
    workspace.run_cli("run", "pinned.py", "--engines", "refuser", "--out", "baseline")
    exit_code, cells = workspace.run_scenarios(
        "twin,refuser", "pinned.py", "--writer", "refuser", "--baseline", "baseline", "--no-reduce"
    )
    assert (exit_code, cells["mini/delete:refuser"].unexpected) == (1, True)


def test_run_file_with_duplicate_cell_is_rejected(workspace):
    workspace.run_scenarios("dropper", ROWS, "--no-reduce")
    *lines, end = (workspace.directory / "crossberg-out/run.jsonl").read_text().splitlines()
    duplicate = json.loads(lines[-1]) | {"verdict": "pass", "failures": [], "outcomes": []}
    workspace.write_file("twice.jsonl", "\n".join([*lines, json.dumps(duplicate), end]))
    for arguments in (["diff", "crossberg-out", "twice.jsonl"], ["show", "twice.jsonl"]):
        exit_code, output = workspace.run_cli(*arguments)
        assert (exit_code, "mini/rows:dropper:dropper is recorded 2 times" in output) == (2, True)
