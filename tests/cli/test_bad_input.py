"""Each input error produces one line and exit exit_code 2, before any engine starts."""

import pytest

FINDING = """\
# Ours

[[finding]]
id = "early"
versions = { honest = ["1"] }
verdict = "wrong"
kind = "bug"
reason = "It is early."
covers = [{ scenario = "mini/*" }]
"""


def run_with_usage_error(workspace, *arguments):
    """Assert that `run` fails with a usage error and starts no stack, and return its output."""
    exit_code, output = workspace.run_cli("run", "--engines", "honest", *arguments)
    assert (exit_code, output.count("\n"), workspace.stacks) == (2, 1, []), output
    return output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scenarios.py", "--engines", "nope"], "unknown engine 'nope'"),
        (["scenarios.py", "--use", "honest=2"], "the choices are: honest=1"),
        (["scenarios.py", "--use", "honest"], "NAME=VERSION"),
        (["scenarios.py", "--writer", "twin"], "not among the engines of this run"),
        (["scenarios.py", "--tag", "nope"], "their tags are exhaustive, quick"),
        (["scenarios.py::nope"], "no scenario in scenarios.py matches 'nope'"),
        (["nope.py"], "no such file: nope.py"),
        (["no/such-scenario"], "no scenario, file or directory matches"),
        (["scenarios.py", "--findings", "nope.toml"], "cannot read nope.toml"),
        (["scenarios.py", "--out", "scenarios.py"], "Use a different --out"),
        (["scenarios.py", "--out", "scenarios.py/below"], "scenarios.py/below"),
    ],
)
def test_run_rejects_invalid_arguments(workspace, arguments, message):
    assert message in run_with_usage_error(workspace, *arguments)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def rows(t):", "def rows(t)", "bad.py:5: expected ':'"),
        ("col, scenario", "col, scenario, nope", "bad.py:1: ImportError"),
        ('"mini/rows"', '"Rows"', "bad.py:4: the id 'Rows'"),
        ('"mini/delete"', '"mini/rows"', "bad.py:11: the id 'mini/rows' is already used at"),
        ("at timestamp", "at moment", "bad.py:7: mini/rows: "),
        ("t.delete(", "t.erase(", "bad.py:17: mini/delete: AttributeError"),
        ("def rows(t)", "def rows(t, more)", "bad.py:4: the scenario function must take the arguments (t)"),
        ("@scenario", "# @scenario", "bad.py holds no scenario"),
        ("import col, scenario", "import col, scenario; raise SystemExit", "bad.py:1: SystemExit"),
    ],
)
def test_run_rejects_invalid_scenario_file(workspace, old, new, message):
    workspace.write_file("bad.py", (workspace.directory / "scenarios.py").read_text().replace(old, new))
    assert message in run_with_usage_error(workspace, "bad.py")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"bug"', "bug", "bad.toml:7: "),
        ("reason", "raeson", "bad.toml:3: Object contains unknown field `raeson`; did you mean `reason`?"),
        ('"wrong"', '"unknown"', "bad.toml:3: Invalid enum value 'unknown'"),
        ("It is early.", " ", "bad.toml:3: finding early is still a draft"),
        ('scenario = "mini/*"', 'signature = "("', "bad.toml:3: a signature is not a regular expression"),
        ("[[finding]]", "[[findings]]", "bad.toml:1: each entry must start with [[finding]]"),
        ("# Ours", FINDING, "the id early is already used"),
    ],
)
def test_run_rejects_invalid_findings_file(workspace, old, new, message):
    workspace.write_file("bad.toml", FINDING.replace(old, new))
    assert message in run_with_usage_error(workspace, "scenarios.py", "--findings", "bad.toml")


def test_run_overwrites_only_outputs_of_earlier_run(workspace):
    (output_directory := workspace.directory / "crossberg-out").mkdir()
    (output_directory / "report.html").write_text("mine")
    assert "report.html was not written by a run" in run_with_usage_error(workspace, "scenarios.py")

    (output_directory / "report.html").rename(output_directory / "notes.txt")
    assert [workspace.run_scenarios("honest", "scenarios.py")[0] for _ in range(2)] == [0, 0]
    assert (output_directory / "notes.txt").read_text() == "mine"
