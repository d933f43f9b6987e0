"""Every view reports what a run did not measure: the real service, an engine, or the other shards."""

import csv
import io
from xml.etree import ElementTree

import pytest

ON_GLUE = {"catalog": "glue", "emulators": {"glue": "moto"}, "absent": {"doris": "it has no Glue client"}}
VIEWS = [["show"], *(["report", f"--format={name}"] for name in ("html", "md", "junit", "json"))]
VIEWS += [["claims", f"--format={name}", "gate.toml"] for name in ("text", "md")]


@pytest.fixture
def claims_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gate.toml").write_text("[trino]\nselect = true\n")
    return tmp_path / "gate.toml"


def write_passing_run(factory, **run_fields):
    return factory.write_run(
        factory.create_results(factory.create_cell("s/a:spark"), factory.create_cell("s/a:spark:trino"), **run_fields)
    )


@pytest.mark.parametrize("view", VIEWS, ids=" ".join)
def test_every_view_shows_only_applicable_notices(factory, cli, claims_file, view):
    notices = ["not on the real service: glue is moto", "doris was not run: it has no Glue client", "only shard 2 of 4"]
    marked = cli(*view, write_passing_run(factory, shard=(2, 4), **ON_GLUE)).out
    assert [notice for notice in notices if notice not in marked] == []
    plain = cli(*view, write_passing_run(factory, shard=(1, 1))).out
    assert [word for word in ("emulat", "was not run", "only shard") if word in plain] == []


@pytest.mark.parametrize("subject", ["doris", '"spark -> doris"'])
@pytest.mark.parametrize(("mark", "code"), [("true", 1), ("false", 3)])
def test_no_claim_about_an_absent_engine_is_confirmed(factory, cli, claims_file, subject, mark, code):
    claims_file.write_text(f"[{subject}]\nselect = {mark}\n")
    result = cli("claims", claims_file, write_passing_run(factory, **ON_GLUE))
    assert (result.code, result.out.splitlines()[-1]) == (
        code,
        "No claim was checked: 0 contradicted, 1 untested, 0 confirmed.",
    )
    assert "    doris was not run: it has no Glue client." in result.out


def test_shard_fails_claims_check_but_can_contradict_claim(factory, cli, claims_file):
    assert cli("claims", "--strict", claims_file, write_passing_run(factory, shard=(1, 1))).code == 0
    claims_file.write_text('[trino]\nselect = true\n["spark -> trino"]\nselect = false\n')
    result = cli("claims", "--strict", claims_file, write_passing_run(factory, shard=(1, 2)))
    assert (result.code, result.out.splitlines()[-1]) == (3, "1 contradicted, 1 untested, 0 confirmed.")


def test_passing_shard_is_skipped_in_junit_and_incomplete_in_csv(factory, cli):
    run = write_passing_run(factory, shard=(1, 2), **ON_GLUE)
    root = ElementTree.fromstring(cli("report", run, "--format=junit").out)
    assert (root.get("errors"), root.get("skipped")) == ("0", "3")
    row = next(csv.DictReader(io.StringIO(cli("report", run, "--format=csv").out)))
    assert (row["run_complete"], row["catalog"], row["emulated"]) == ("False", "glue", "True")


def test_only_regressions_are_unexpected_with_baseline(factory, cli):
    def create_wrong_cell(name, regressions):
        return factory.create_cell(
            f"s/{name}:spark:trino", factory.create_outcome("scan", "wrong", name), regressions=regressions
        )

    old, run_fields = create_wrong_cell("old", []), {"baseline": "monday", "stack": "prod.toml", "own": True}
    same = cli("show", factory.write_run(factory.create_results(old, **run_fields))).out
    assert ("Unexpected" in same, "nothing got worse since the baseline" in same) == (False, True)
    assert "your own stack" in same and "prod.toml" in same

    lost = factory.create_cell("s/lost:spark", regressions=["no longer tested"])
    run = factory.write_run(factory.create_results(old, create_wrong_cell("new", ["new"]), lost, **run_fields))
    text = cli("show", run).out
    assert "s/old" not in text.split("Unexpected: 1 cause")[1]
    assert "Worse than in the baseline: no longer tested\n    s/lost:spark" in text
    sections = {part.split("\n")[0]: part for part in cli("report", run).out.split("## ")[1:]}
    assert "s/old:spark:trino" in sections["Rules, worst first"]
    assert "such as `s/new" in sections["Failures that no finding covers"]
    assert "s/old" not in sections["Failures that no finding covers"]
    assert "such as `s/lost" in sections["Worse than in the baseline"]
    failures = ElementTree.fromstring(cli("report", run, "--format=junit").out).iter("failure")
    assert [(failure.get("type"), failure.get("message")) for failure in failures] == [
        ("unexpected", "worse than in the baseline: no longer tested"),
        ("unexpected", "wrong: the rows differ"),
        ("known", "wrong: as in the baseline"),
    ]
