import pytest

from crossberg.errors import UsageError
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.findings import CellKey
from crossberg.results.records import Outcome
from crossberg.results.signature_file import SignatureRecord, get_signature_file_path, write_signature_file
from crossberg.session import run_session

FINDING = """\
[[finding]]
id = "early"
versions = { b = ["1"] }
verdict = "wrong"
kind = "bug"
reason = "It is early."
covers = [{ scenario = "s/*" }]
"""
ENVIRONMENT = CellEnvironment(CellKey("s/one", "a", "b"), "a=1 b=1", {"a": {"a": "1"}, "b": {"b": "1"}})
KNOWN = Outcome("scan / ts", "scan", "wrong", "sig", blame="reader")


@pytest.fixture
def findings_file(tmp_path):
    findings_file = tmp_path / "findings.toml"
    findings_file.write_text(FINDING)
    write_signature_file(
        findings_file,
        [SignatureRecord("early", "s/one", "a", "b", [ENVIRONMENT.label], {KNOWN.probe: KNOWN.signature})],
    )
    return findings_file


def match_outcomes(findings_file, *outcomes, environment=ENVIRONMENT):
    outcomes, stale = FindingIndex([findings_file]).match_outcomes(environment, outcomes)
    return [outcome.finding for outcome in outcomes], stale


def test_known_fault_does_not_mask_a_new_one(findings_file):
    assert match_outcomes(findings_file, KNOWN, Outcome("scan / other", "scan", "wrong", "sig", blame="reader")) == (
        ["early", None],
        [],
    )


@pytest.mark.parametrize(
    ("outcome", "change"),
    [
        (Outcome("scan", "scan", "pass"), "now passes"),
        (Outcome("scan / other", "scan", "wrong", "sig"), "now passes"),
        (Outcome("scan / ts", "scan", "wrong", "another", blame="reader"), "now fails differently"),
        (Outcome("scan / ts", "scan", "error", "sig"), "now fails differently"),
        (Outcome("scan / ts", "scan", "wrong", "sig", blame="writer"), "now fails differently"),
        (Outcome("scan", "scan", "error", "boom"), "now fails differently"),
    ],
)
def test_covered_outcome_that_changes_is_stale(findings_file, outcome, change):
    assert match_outcomes(findings_file, outcome) == ([None], [f"early: `scan / ts` {change}"])


@pytest.mark.parametrize("verdict", ["unknown", "blocked"])
def test_unevaluated_outcome_is_neither_covered_nor_stale(findings_file, verdict):
    assert match_outcomes(findings_file, Outcome(KNOWN.probe, "scan", verdict, KNOWN.signature)) == ([None], [])


def test_finding_applies_only_to_its_versions_and_cells(findings_file):
    newer = CellEnvironment(ENVIRONMENT.key, "a=1 b=2", {"a": {"a": "1"}, "b": {"b": "2"}})
    elsewhere = CellEnvironment(CellKey("s/two", "a", "b"), ENVIRONMENT.label, ENVIRONMENT.versions)
    assert (
        match_outcomes(findings_file, KNOWN, environment=newer)
        == match_outcomes(findings_file, KNOWN, environment=elsewhere)
        == ([None], [])
    )
    assert match_outcomes(findings_file, Outcome("scan", "scan", "pass"), environment=newer) == ([None], [])


@pytest.mark.parametrize(("setup_engine", "expected"), [("b", "early"), ("a", None)])
def test_finding_of_the_setup_engine_covers_reads_by_other_engines(findings_file, setup_engine, expected):
    findings_file.write_text(FINDING.replace('scenario = "s/*"', 'scenario = "s/*", role = "setup"'))
    environment = CellEnvironment(
        CellKey("s/one", "a", "a"), ENVIRONMENT.label, ENVIRONMENT.versions, setup_engine=setup_engine
    )
    write_signature_file(
        findings_file,
        [SignatureRecord("early", "s/one", "a", "a", [environment.label], {KNOWN.probe: KNOWN.signature})],
    )
    assert match_outcomes(findings_file, KNOWN, environment=environment)[0] == [expected]


def test_orphaned_findings_and_signatures_are_reported(findings_file):
    assert FindingIndex([findings_file]).find_problems({"s/one"}, [findings_file]) == []
    assert FindingIndex([findings_file]).find_problems({"s/two"}, [findings_file]) == [
        "finding early covers s/one, which is not a scenario"
    ]
    findings_file.write_text(FINDING.replace("early", "late"))
    assert FindingIndex([findings_file]).find_problems(None) == [
        "finding late covers nothing",
        "findings.signatures.jsonl has signatures of early, which is not a finding",
    ]


def test_corrupt_signature_file_is_rejected_with_line_number(findings_file):
    get_signature_file_path(findings_file).write_bytes(
        get_signature_file_path(findings_file).read_bytes() + b"<<<<<<< HEAD\n"
    )
    with pytest.raises(UsageError, match=r"findings\.signatures\.jsonl:2: "):
        FindingIndex([findings_file])


def test_custom_scenario_failure_is_drafted_despite_matching_shipped_finding(workspace):
    assert workspace.run_scenarios("honest,shifter", "scenarios.py", "--no-reduce")[0] == 1
    workspace.write_file("shipped.toml", FINDING.replace("{ b =", "{ shifter =").replace("s/*", "*"))
    assert not workspace.run_cli("findings", "draft", "crossberg-out", "--findings", "shipped.toml")[1]
    workspace.monkeypatch.setattr(
        run_session, "find_shipped_findings_files", lambda: [workspace.directory / "shipped.toml"]
    )
    workspace.record_findings()


def test_finding_is_drafted_recorded_and_becomes_stale(workspace):
    engines, options = "honest,shifter,refuser,corrupter", ("--findings", "findings.toml", "--no-reduce")
    assert workspace.run_scenarios(engines, "scenarios.py", "--no-reduce")[0] == 1

    workspace.write_file("findings.toml", workspace.run_cli("findings", "draft", "crossberg-out")[1])
    code, output = workspace.run_cli("run", "scenarios.py", "--engines", engines, *options)
    assert code == 2 and "is still a draft" in output

    workspace.record_findings()
    signatures = get_signature_file_path(workspace.directory / "findings.toml").read_text()
    code, cells = workspace.run_scenarios(engines, "scenarios.py", *options)
    assert (code, cells["mini/rows:honest:shifter"].verdict) == (0, "wrong")
    assert cells["mini/rows:corrupter:honest"].failures[0].finding.startswith("corrupter")

    assert workspace.run_cli("findings", "record", "crossberg-out", *options[:2]) == (0, "Every failure is covered.\n")
    assert get_signature_file_path(workspace.directory / "findings.toml").read_text() == signatures

    workspace.write_file("fixed.py", (workspace.directory / "scenarios.py").read_text().replace("1969", "1971"))
    code, cells = workspace.run_scenarios("honest,shifter", "fixed.py", *options)
    assert (code, cells["mini/rows:honest:shifter"].verdict) == (1, "pass")
    assert "now passes" in cells["mini/rows:honest:shifter"].stale[0]
