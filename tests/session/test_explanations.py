import pytest

from crossberg.results import runfile
from crossberg.results.findings import Finding, FindingMatcher
from crossberg.results.records import Outcome
from crossberg.results.signature_file import SignatureRecord, write_signature_file
from crossberg.session import run_session

SHIPPED = """\
[[finding]]
id = "refuser-no-delete"
versions = { refuser = ["1"] }
verdict = "refused"
kind = "missing feature"
reason = "It cannot delete."
workaround = "Delete with another engine."
covers = [{ signature = "DELETE is not supported" }]
"""
RACE = """\
from crossberg import scenario

@scenario("mini/race", feature="insert", writers=["honest"], filters=0)
def race(t):
    t.create("id int")
    t.insert((0,))
    with t.parallel():
        t.insert((1,))
        t.insert((ROW,), by="ENGINE")
"""
INTERMITTENT = """\
[[finding]]
id = "lost-commit"
versions = { liar = ["1"] }
verdict = "wrong"
kind = "bug"
reason = "It loses commits."
intermittent = true
covers = [{ scenario = "mini/*" }]
"""


@pytest.fixture
def ship_finding(workspace):
    def ship(text=SHIPPED):
        workspace.write_file("shipped.toml", text)
        file = workspace.directory / "shipped.toml"
        signatures = {"step 2: delete": "DELETE is not supported on t"}
        write_signature_file(file, [SignatureRecord("refuser-no-delete", "dml/x", "refuser", None, [], signatures)])
        workspace.monkeypatch.setattr(run_session, "find_shipped_findings_files", lambda: [file])
        workspace.monkeypatch.setattr(run_session.FindingIndex, "find_problems", lambda *_: [])

    return ship


def run_delete(workspace, engines="honest,refuser", *arguments):
    code, cells = workspace.run_scenarios(engines, "scenarios.py::mini/delete", "--no-reduce", *arguments)
    (failure,) = cells["mini/delete:refuser"].failures
    return code, failure


@pytest.mark.parametrize("kind", ["missing feature", "by design"])
def test_shipped_refusal_applies_to_scenario_of_user(workspace, ship_finding, kind):
    ship_finding(SHIPPED.replace("missing feature", kind))
    code, failure = run_delete(workspace)
    assert (code, failure.finding, failure.unrecorded, failure.match) == (0, "refuser-no-delete", True, None)
    assert workspace.run_cli("findings", "draft", "crossberg-out") == (0, "")


def test_refused_write_of_sql_scenario_fails_until_it_is_accepted(workspace, ship_finding):
    ship_finding()
    setup = "-- refuser\nCREATE TABLE t (id int); INSERT INTO t VALUES (1);\n"
    workspace.write_file("gate.sql", f"{setup}DELETE FROM t WHERE id = 1; SELECT * FROM t")
    workspace.write_file("other.sql", setup)
    code, cells = workspace.run_scenarios("honest,refuser", "gate.sql", "other.sql")
    (failure,) = cells["sql/gate:refuser"].failures
    assert (code, failure.finding, failure.match, failure.location) == (1, None, "refuser-no-delete", "gate.sql:3")
    assert workspace.run_cli("accept", "crossberg-out")[0] == 0
    assert workspace.run_scenarios("honest,refuser", "gate.sql", "other.sql")[0] == 0


@pytest.mark.parametrize("text", [SHIPPED.replace("missing feature", "bug"), SHIPPED.replace('["1"]', '["0"]')])
def test_bug_or_other_version_is_only_a_match(workspace, ship_finding, text):
    ship_finding(text)
    code, failure = run_delete(workspace)
    assert (code, failure.finding, failure.match) == (1, None, "refuser-no-delete")
    note = runfile.read(workspace.directory / "crossberg-out").run.finding_notes[failure.match]
    assert note.workaround == "Delete with another engine."


def test_shipped_scenario_still_needs_a_record(workspace, ship_finding):
    from crossberg.language.selection import select_variants

    ship_finding()
    workspace.monkeypatch.setattr(run_session, "load_shipped_variants", lambda: select_variants(["scenarios.py"]))
    code, failure = run_delete(workspace)
    assert (code, failure.match) == (1, "refuser-no-delete")


def test_run_with_only_missing_features_compared_nothing(workspace, ship_finding):
    ship_finding()
    assert run_delete(workspace, "refuser")[0] == 3


def test_missing_feature_is_a_regression_from_a_passing_baseline(workspace, ship_finding):
    ship_finding(SHIPPED.replace('{ refuser = ["1"] }', '{ twin = ["refuser"] }'))
    signatures = {"step 2: delete": "DELETE is not supported on t"}
    write_signature_file(
        workspace.directory / "shipped.toml", [SignatureRecord("refuser-no-delete", "x", "twin", None, [], signatures)]
    )
    command = ("run", "scenarios.py::mini/delete", "--engines", "honest,twin", "--no-reduce")
    assert workspace.run_cli(*command, "--out", "good")[0] == 0
    assert workspace.run_cli(*command, "--use", "twin=refuser")[0] == 0
    assert workspace.run_cli(*command, "--use", "twin=refuser", "--baseline", "good")[0] == 1


def run_race(workspace, engine, row=2, engines="honest,liar"):
    workspace.write_file(f"race_{engine}_{row}.py", RACE.replace("ROW", str(row)).replace("ENGINE", engine))
    return workspace.run_scenarios(engines, f"race_{engine}_{row}.py", "--no-reduce")


def test_intermittent_finding_allows_a_pass_and_any_lost_row(workspace):
    workspace.write_file("crossberg-findings.toml", INTERMITTENT)
    assert run_race(workspace, "honest")[0] == 0
    for row in (2, 3):
        code, cells = run_race(workspace, "liar", row)
        assert code == 0
        assert {failure.finding for cell in cells.values() for failure in cell.failures} == {"lost-commit"}


def test_intermittent_finding_does_not_cover_a_wrong_reader(workspace):
    workspace.write_file("crossberg-findings.toml", INTERMITTENT)
    code, cells = run_race(workspace, "honest", engines="honest,liar,dropper")
    assert (code, [cell.id for cell in cells.values() if cell.unexpected]) == (1, ["mini/race:honest:dropper"])


def test_intermittent_finding_of_scenario_without_race_is_rejected(workspace):
    workspace.write_file("crossberg-findings.toml", INTERMITTENT)
    code, output = workspace.run_cli("run", "scenarios.py", "--engines", "honest,liar")
    assert code == 2 and "Only a race may fail intermittently" in output
    assert not workspace.stacks


def test_accepted_race_is_intermittent(workspace):
    assert run_race(workspace, "liar")[0] == 1
    assert workspace.run_cli("accept", "crossberg-out", "--reason", "A race.")[0] == 0
    assert workspace.run_cli("accept", "crossberg-out") == (0, "No finding was changed.\n")
    assert run_race(workspace, "liar", 3)[0] == run_race(workspace, "honest")[0] == 0


def test_intermittent_finding_does_not_cover_race_of_other_engines(workspace):
    workspace.write_file("crossberg-findings.toml", INTERMITTENT.replace("liar", "twin"))
    assert run_race(workspace, "liar", engines="honest,liar,twin")[0] == 1


def test_intermittent_finding_does_not_cover_changed_row(workspace):
    workspace.write_file("crossberg-findings.toml", INTERMITTENT.replace("liar", "corrupter"))
    text = RACE.replace("id int", "note string").replace("(0,)", '("x",)').replace("(1,)", '("y",)')
    workspace.write_file("race.py", text.replace("ROW", '"b"').replace("ENGINE", "corrupter"))
    code, cells = workspace.run_scenarios("honest,corrupter", "race.py", "--no-reduce")
    assert (code, [failure.race for failure in cells["mini/race:honest"].failures]) == (1, [False])


@pytest.mark.parametrize(("probe", "expected"), [("row ids", True), ("scan", False)])
def test_missing_feature_covers_error_only_in_its_probes(probe, expected):
    matcher = FindingMatcher(probe="*row ids", signature="Could not find column")
    finding = Finding("no-lineage", {"twin": ["1"]}, "error", "missing feature", "It has none.", [matcher])
    assert finding.is_missing_feature(Outcome(probe, "scan", "error", "Could not find column <name>")) is expected
