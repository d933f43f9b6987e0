import contextlib
import io
import tomllib
from pathlib import Path

import pytest

from crossberg.report.answer import build_answer
from crossberg.results import runfile, user_findings
from crossberg.session import run_session

FILE = Path("crossberg-findings.toml")
SIGNATURES = Path("crossberg-findings.signatures.jsonl")


def run(workspace, engines, selector="scenarios.py::mini/rows", *arguments):
    return workspace.run_scenarios(engines, selector, "--no-reduce", *arguments)[0]


def accept(workspace, *arguments):
    return workspace.run_cli("accept", "crossberg-out", *arguments)


def read_entries():
    return tomllib.loads(FILE.read_text(encoding="utf-8-sig")).get("finding", [])


def test_accepted_run_passes_and_second_accept_changes_nothing(workspace):
    engines = "honest,shifter,refuser,corrupter"
    assert run(workspace, engines, "scenarios.py") == 1
    assert accept(workspace, "--reason", 'It is "known" \\ here.')[0] == 0
    contents = FILE.read_bytes(), SIGNATURES.read_bytes()
    assert {entry["reason"] for entry in read_entries()} == {'It is "known" \\ here.'}
    assert accept(workspace) == (0, "No finding was changed.\n")
    assert run(workspace, engines, "scenarios.py") == 0
    assert accept(workspace) == (0, "No finding was changed.\n")
    assert (FILE.read_bytes(), SIGNATURES.read_bytes()) == contents


def test_cause_without_reason_writes_nothing(workspace):
    run(workspace, "honest,shifter")
    code, output = accept(workspace)
    assert code == 2 and "wrong result in shifter" in output and "--reason" in output
    assert not FILE.exists() and not SIGNATURES.exists()


def test_terminal_is_asked_once_for_each_cause(workspace):
    run(workspace, "honest,corrupter")
    answers = iter(["", "It changes case."])
    workspace.monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    workspace.monkeypatch.setattr("builtins.input", lambda _: next(answers))
    assert accept(workspace)[0] == 0
    assert [(entry["versions"], entry["reason"]) for entry in read_entries()] == [
        ({"corrupter": ["1"]}, "It changes case.")
    ]


def test_matching_finding_supplies_reason_and_labels(workspace):
    run(workspace, "honest,corrupter")
    accept(workspace, "--reason", "It changes case.", "--findings", "shipped.toml")
    shipped = workspace.directory / "shipped.toml"
    labels = 'when = ["string do:insert"]\nimpact = "data-loss"\nworkaround = "Use upper case."\n'
    shipped.write_text(shipped.read_text().replace("accepted-corrupter-mini-rows", "upper") + labels)
    signatures = workspace.directory / "shipped.signatures.jsonl"
    signatures.write_text(signatures.read_text().replace("accepted-corrupter-mini-rows", "upper"))
    workspace.monkeypatch.setattr(run_session, "find_shipped_findings_files", lambda: [shipped])
    workspace.monkeypatch.setattr(run_session.FindingIndex, "find_problems", lambda *_: [])
    workspace.write_file(
        "team.py",
        """
        from crossberg import scenario

        @scenario("team/grades", feature="insert")
        def grades(t):
            t.create("student long, grade string")
            t.insert((7, "b"), (8, "c"))
        """,
    )
    code, output = workspace.run_cli("run", "team.py", "--engines", "honest,corrupter", "--no-reduce")
    assert code == 1 and output.count("known cause: matches upper") == 1 and "crossberg accept crossberg-out" in output
    assert accept(workspace)[0] == 0
    (entry,) = read_entries()
    assert [entry[key] for key in ("id", "reason", "workaround", "impact", "defect")] == [
        *("accepted-upper", "It changes case.", "Use upper case.", "data-loss", "upper")
    ]
    assert run(workspace, "honest,corrupter", "team.py") == 0


def test_new_cause_does_not_inherit_reason_of_accepted_one(workspace):
    run(workspace, "honest,shifter")
    accept(workspace, "--reason", "Known.")
    assert run(workspace, "honest,shifter,dropper") == 1
    assert accept(workspace)[0] == 2


def test_stale_entries_are_updated_or_removed_and_comments_stay(workspace):
    run(workspace, "honest,shifter,corrupter")
    accept(workspace, "--reason", "Known.")
    text = FILE.read_text().replace("[[finding]]", "# A comment.\n[[finding]]")
    FILE.write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode())
    scenarios = (workspace.directory / "scenarios.py").read_text()
    workspace.write_file("changed.py", scenarios.replace("1969", "1968").replace('"b"', '"c"'))
    assert run(workspace, "honest,shifter,corrupter", "changed.py::mini/rows") == 1
    code, output = accept(workspace)
    assert code == 0 and "Removed accepted-corrupter" in output and "Updated the recorded failures of" in output
    assert all("shifter" in entry["versions"] for entry in read_entries())
    assert FILE.read_bytes().count(b"# A comment.\r\n") == text.count("# A comment.")
    assert run(workspace, "honest,shifter,corrupter", "changed.py::mini/rows") == 0


def test_findings_of_other_scenarios_are_kept(workspace):
    run(workspace, "honest,shifter")
    accept(workspace, "--reason", "First.")
    first_text = FILE.read_text()
    run(workspace, "honest,refuser", "scenarios.py::mini/delete")
    accept(workspace, "--reason", "Second.")
    assert FILE.read_text().startswith(first_text) and len(read_entries()) == 2
    assert run(workspace, "honest,shifter") == 0


def test_stale_entry_is_removed_from_the_file_that_the_run_used(workspace):
    run(workspace, "honest,shifter")
    accept(workspace, "--reason", "Known.", "--findings", "ours.toml")
    workspace.write_file("fixed.py", (workspace.directory / "scenarios.py").read_text().replace("1969", "1971"))
    arguments = ("honest,shifter", "fixed.py::mini/rows", "--findings", "ours.toml")
    assert run(workspace, *arguments) == 1
    assert accept(workspace)[0] == run(workspace, *arguments) == 0
    assert not FILE.exists()


def write_average_scenario(workspace):
    workspace.write_file(
        "average.py",
        """
        from crossberg import scenario

        @scenario("team/average", feature="select", writers=["honest"], filters=0)
        def average(t):
            t.create("id int")
            t.insert((1,), (2,))
            t.query("average", "SELECT avg(id) FROM {t}")
        """,
    )


def test_dialect_difference_is_listed_only_for_engines_that_differ(workspace):
    def list_rule_engines(*engines):
        return [sorted(rule.engines) for rule in build_answer(runfile.read(Path("crossberg-out")), engines).rules]

    write_average_scenario(workspace)
    for expected_code in (1, 0):
        assert run(workspace, "honest,twin,rounder", "average.py") == expected_code
        assert list_rule_engines("honest", "twin") == []
        assert list_rule_engines("honest", "rounder") == [["honest", "rounder"]]
        assert accept(workspace, "--reason", "It rounds.")[0] == 0


def test_reason_is_printed_in_ascii_locale(workspace):
    run(workspace, "honest,shifter")
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    with contextlib.redirect_stdout(stdout):
        assert accept(workspace, "--reason", "Größe")[0] == 0
    assert rb"Gr\xf6\xdfe" in stdout.buffer.getvalue()


def test_dialect_difference_is_accepted_until_an_engine_is_wrong(workspace):
    write_average_scenario(workspace)
    code, output = workspace.run_cli("run", "average.py", "--engines", "honest,rounder")
    assert code == 1 and output.count("average.py:7: the engines differ") == 1
    assert accept(workspace, "--reason", "It rounds.")[0] == 0
    assert {entry["kind"] for entry in read_entries()} == {"by design"}
    assert run(workspace, "honest,rounder", "average.py") == 0
    assert run(workspace, "honest,rounder,dropper", "average.py") == 1
    assert accept(workspace)[0] == 2


def test_harness_error_is_never_accepted(workspace):
    assert run(workspace, "honest,mortal") == 3
    code, output = accept(workspace, "--reason", "Known.")
    assert code == 3 and "incomplete" in output and not FILE.exists()


def test_expired_waiver_fails_the_run_and_names_its_owner(workspace):
    run(workspace, "honest,shifter")
    assert accept(workspace, "--reason", "Known.", "--expires", "2001-01-01")[0] == 2
    accept(workspace, "--reason", "Known.", "--owner", "data-platform", "--expires", "2999-01-01")
    assert run(workspace, "honest,shifter") == 0
    FILE.write_text(FILE.read_text().replace("2999", "2001"))
    code, output = workspace.run_cli("run", "scenarios.py::mini/rows", "--engines", "honest,shifter")
    assert code == 1 and "expired on 2001-01-01, and its owner is data-platform" in output
    code, output = accept(workspace)
    assert code == 1 and "expired" in output


@pytest.mark.parametrize(("has_repository", "expected"), [(True, Path("../..") / FILE), (False, None)])
def test_default_file_is_found_up_to_the_repository_root(tmp_path, monkeypatch, has_repository, expected):
    (tmp_path / FILE).touch()
    (tmp_path / "a/b").mkdir(parents=True)
    if has_repository:
        (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path / "a/b")
    assert user_findings.find_default_file() == expected
