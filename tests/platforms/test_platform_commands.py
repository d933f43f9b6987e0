"""The commands that take a release, on the miniature engines."""

import json
import shlex
import tomllib

import pytest

from crossberg import doctor
from crossberg.errors import StackError
from crossberg.platforms import releases
from crossberg.platforms.releases import Platform, get_platforms
from crossberg.reducer import create_stack_spec
from crossberg.report.diff.upgrades import compare_upgrade
from crossberg.results import runfile
from crossberg.results.records import Omission
from crossberg.session import run_session
from crossberg.stack import resolve_stack_spec

OLD = Platform("mini-1.0", "Mini 1", "", {"honest": "2"}, undocumented=("twin",))
NEW = Platform("mini-2.0", "Mini 2", "", {"honest": "3"}, settings={"honest": {"mode": "strict"}})
NOTICES = ["upstream builds", "honest 2 of mini-1.0 is replaced by 1", "twin was not run"]


@pytest.fixture
def miniature_releases(monkeypatch):
    monkeypatch.setattr(releases, "get_platforms", lambda: {platform.name: platform for platform in (OLD, NEW)})


def list_missing(expected_texts, text):
    return [expected for expected in expected_texts if expected not in text.replace("\\", "")]


def test_every_view_of_run_names_release_and_substitutions(workspace, miniature_releases):
    exit_code, output = workspace.run_cli("run", "scenarios.py", "--platform", "mini-1")
    assert exit_code == 0, output
    assert list_missing(NOTICES, "\n".join(output.splitlines()[:8])) == []
    workspace.write_file("claims.toml", "[honest]\ninsert = true\n")
    views = [("report", "crossberg-out", f"--format={name}") for name in ("html", "md", "json", "junit")]
    views += [("diff", "crossberg-out", "crossberg-out", f"--format={name}") for name in ("text", "html", "md", "json")]
    for view in (*views, ("claims", "claims.toml", "crossberg-out")):
        assert list_missing(NOTICES, workspace.run_cli(*view)[1]) == [], view
    rerun_arguments = shlex.split(workspace.read_cells()["mini/rows:honest"].rerun)[1:]
    assert list_missing(NOTICES[:2], workspace.run_cli(*rerun_arguments)[1]) == []


def test_findings_are_reduced_with_the_defaults_of_the_release(workspace, miniature_releases):
    workspace.run_cli("run", "scenarios.py", "--platform", "mini-2")
    (instance,) = create_stack_spec(runfile.read(workspace.directory / "crossberg-out").run).instances
    assert (instance.is_tuned, instance.vendor_settings) == (False, {"mode": "strict"})


def test_doctor_names_absent_engine_once(workspace, miniature_releases, monkeypatch):
    monkeypatch.setattr(doctor, "check_machine", lambda _: ())
    assert workspace.run_cli("doctor", "--platform", "mini-1")[1].count("no source for its version") == 1


def test_absent_engine_precedes_omitted_scenarios_in_upgrade(workspace, miniature_releases):
    for phase, release in ("old", "mini-1"), ("new", "mini-2"):
        workspace.run_cli("run", "scenarios.py", "--platform", release, "--out", phase)
    diff, _ = compare_upgrade(workspace.directory, {}, {}, [Omission("out of scope", ["mini/rows"])], [])
    assert [omission.subjects for omission in diff.omissions] == [["honest"], ["twin"], ["mini/rows"]]


def test_pytest_takes_release(workspace, miniature_releases, pytester):
    result = pytester.runpytest_inprocess("scenarios.py", "--crossberg-platform", "mini-1")
    assert (result.ret, list_missing(NOTICES, result.stdout.str())) == (0, [])


def test_upgrade_lists_masked_change_as_not_checked(workspace, miniature_releases, distinct_table_names):
    exit_code, output = workspace.run_cli("upgrade", "scenarios.py", "--from=mini-1", "--to=mini-2", "--out=out")
    assert exit_code == 0, output
    answer = json.loads((workspace.directory / "out/diff.json").read_text())["answer"]
    assert answer["status"] == "conditional"
    assert "the change of honest was not checked" in answer["headline"]
    explanations = [item["explanation"] for item in answer["sections"]["Not checked"]]
    assert "its change from 2 to 3 was not checked, since both sides ran 1" in explanations
    for name in "answer.txt", "answer.md", "diff.html":
        text = (workspace.directory / "out" / name).read_text()
        assert list_missing([*NOTICES, "New: honest 3 of mini-2.0"], text) == [], name


def test_missing_artifact_of_new_release_stops_upgrade_before_any_start(workspace, miniature_releases, monkeypatch):
    def provision_stack(stack_spec):
        if stack_spec.platform == NEW.name:
            raise StackError("cannot download org.example:thing:1.0")

    monkeypatch.setattr(run_session, "provision_stack", provision_stack)
    exit_code, output = workspace.run_cli("upgrade", "scenarios.py", "--from=mini-1", "--to=mini-2")
    assert (exit_code, workspace.stacks) == (3, [])
    assert "--to mini-2: cannot download org.example:thing:1.0" in output


def test_list_shows_releases(workspace):
    rows = {line.split()[0]: line for line in workspace.run_cli("list", "--platforms")[1].splitlines() if line}
    assert rows.keys() >= get_platforms().keys()
    assert "470 -> 476" in rows["emr-7.10.0"]
    details = workspace.run_cli("list", "--platform", "emr-spark-8.0")[1]
    assert list_missing(["spark 4.0.2", "spark.sql.ansi.enabled=true", "emr-spark800-release"], details) == []


@pytest.mark.parametrize(
    ("text", "platform", "spark_version"),
    [
        ("aws emr create-cluster --release-label \\\r\n  emr-7.10.0 --name x", "emr-7.10.0", "3.5.5"),
        ("aws emr-containers start-job-run --release-label='emr-7.10.0-latest'", "emr-7.10.0", "3.5.5"),
        ('{"Cluster": {"ReleaseLabel": "emr-spark-8.0.0"}}', "emr-spark-8.0.0", "4.0.2"),
        ('{"Job": {"GlueVersion": "5.0"}}', "glue-5.0", "3.5.4"),
        ('%glue_version 5.0\n%%configure\n{"--conf": "spark.sql.ansi.enabled=true"}', "glue-5.0", "3.5.4"),
        ("gcloud dataproc clusters create x --image-version=3.0.1-debian12", "dataproc-3.0", "4.1.2"),
        (
            '{"releaseLabel": "emr-7.10.0", "spark.jars": "iceberg-spark-runtime-3.5_2.12-1.9.1.jar"}',
            "emr-7.10.0",
            "3.5.5",
        ),
        ('{"releaseLabel": "emr-6.15.0", "spark.sql.ansi.enabled": "true"}', None, "4.1.4"),
        ("IMAGE_VERSION=3.0.1\nspark-submit --conf spark.sql.ansi.enabled=true job.py", None, "4.1.4"),
        ('resource "aws_emr_cluster" "a" {\n  release_label = "emr-7.10.0"\n}', "emr-7.10.0", "3.5.5"),
        ("Resources:\n  Cluster:\n    Properties:\n      ReleaseLabel: emr-7.10.0\n", "emr-7.10.0", "3.5.5"),
        ("# --release-label emr-7.10.0\nspark.sql.ansi.enabled true", None, "4.1.4"),
    ],
)
def test_import_recognizes_release_label(workspace, text, platform, spark_version):
    (workspace.directory / "input.txt").write_bytes(text.encode())
    exit_code, output = workspace.run_cli("import", "input.txt")
    assert exit_code == 0, output
    file = workspace.directory / "stack.toml"
    assert tomllib.loads(file.read_text()).get("platform") == platform
    assert resolve_stack_spec(stack=file).instances[0].versions["spark"] == spark_version
    assert ("upstream builds" in output) == bool(platform)
    assert ("emr-6.15.0 is not in `crossberg list --platforms`" in output) == ("6.15" in text)


def test_import_takes_name_of_release_among_files(workspace):
    workspace.write_file("spark-defaults.conf", "spark.sql.ansi.enabled true")
    exit_code, output = workspace.run_cli("import", "emr-7.10", "spark-defaults.conf")
    assert exit_code == 0, output
    spark, *_ = resolve_stack_spec(stack=workspace.directory / "stack.toml").instances
    assert (spark.versions["spark"], spark.settings) == ("3.5.5", {"spark.sql.ansi.enabled": "true"})


@pytest.mark.parametrize(("name", "message"), [("emr-7.99", "unknown release"), ("emr-7.json", "cannot read")])
def test_import_tells_unknown_release_from_missing_file(workspace, name, message):
    exit_code, output = workspace.run_cli("import", name)
    assert (exit_code, message in output) == (2, True)


def test_import_names_engine_whose_version_lacks_the_catalog(workspace):
    workspace.write_file("lake.properties", "connector.name=iceberg\niceberg.catalog.type=rest")
    assert "presto will not be run" in workspace.run_cli("import", "lake.properties", "--engine", "presto")[1]
