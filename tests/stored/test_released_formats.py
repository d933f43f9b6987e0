"""Files written by a released version load completely and give the same results.

The samples in 958dff7/ were written by that commit, with the working directory's name replaced. Never regenerate them.
"""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from crossberg.language.selection import select_variants
from crossberg.results import runfile
from crossberg.scheduler.jobs import compute_suite_revision
from crossberg.stack.config.resolver import resolve_stack_spec

SAMPLES = Path(__file__).parent / "958dff7"
RUN_FILES = sorted(SAMPLES.rglob("run.jsonl"))


def assert_contains(actual, expected):
    """Assert that `actual` has every value of `expected`; its objects may have additional keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def get_outcomes(path):
    return {cell.id: (cell.verdict, cell.outcomes) for cell in runfile.read(path).cells}


@pytest.fixture
def project(workspace):
    """A working directory with the samples that the miniature engines produced."""
    shutil.copytree(SAMPLES / "miniature", workspace.directory, dirs_exist_ok=True)
    return workspace


@pytest.mark.parametrize("path", RUN_FILES, ids=lambda path: path.parent.name)
def test_run_file_keeps_every_field(path):
    results = runfile.read(path)
    decoded = msgspec.json.decode(msgspec.json.encode([results.run, *results.cells, results.end]))
    assert_contains(decoded, [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()])


@pytest.mark.parametrize(("sample", "exit_code"), [("real", 1), ("miniature", 0)])
def test_run_file_keeps_its_exit_code(sample, exit_code):
    assert runfile.read(SAMPLES / sample).exit_code == exit_code


@pytest.mark.parametrize("report_format", ["html", "md", "junit", "csv"])
def test_run_file_renders_in_every_format(workspace, report_format):
    exit_code, _ = workspace.run_cli("report", SAMPLES / "real", "--format", report_format, "--out", "report")
    assert exit_code == 0
    assert "stored/delete" in (workspace.directory / "report").read_text(encoding="utf-8")


def test_findings_and_signatures_cover_the_same_failures(project):
    exit_code, _ = project.run_scenarios("honest,dropper,refuser", "scenarios.py", "--findings", "findings.toml")
    assert exit_code == 0
    assert get_outcomes(project.directory / "crossberg-out") == get_outcomes(project.directory / "run.jsonl")


def test_run_file_is_a_valid_baseline(project):
    assert project.run_scenarios("honest,dropper,refuser", "scenarios.py", "--baseline", "run.jsonl")[0] == 0
    exit_code, output = project.run_cli("diff", "run.jsonl", "crossberg-out")
    assert exit_code == 0
    assert "suites differ" not in output


def test_second_upgrade_step_produces_same_diff(project, distinct_table_names):
    exit_code, _ = project.run_cli("upgrade", "--to", "new.toml", "--out", "upgrade")
    diff = json.loads((project.directory / "upgrade/diff.json").read_text())
    assert (exit_code, diff["counts"]["regressed"], diff["unchanged"]) == (1, 7, 13)
    assert {group["cause"] for group in diff["groups"]} == {"cannot write to a table of another release"}


def test_plan_digests_are_unchanged():
    """`--resume`, `merge` and the second step of `upgrade` compare these digests with stored ones."""
    digests = {
        variant.id: compute_suite_revision([variant])
        for variant in select_variants([str(SAMPLES / "every_step.py")], [])
    }
    assert digests == {
        "stored/definitions": "ecc3f96e62ba",
        "stored/rows": "71ce649b0a84",
        "stored/snapshots": "de2a401c3d29",
    }


def test_stack_file_resolves_attached_engines(monkeypatch):
    for name in ("SPARK_TOKEN", "TRINO_PASSWORD", "HIVE_PASSWORD"):
        monkeypatch.setenv(name, f"value-of-{name}")
    stack_spec = resolve_stack_spec(stack=SAMPLES / "stacks/cluster.toml")
    assert (stack_spec.catalog, stack_spec.storage, stack_spec.catalog_config.warehouse) == (
        "hive",
        "s3",
        "s3://example-lake/scratch",
    )
    assert stack_spec.catalog_config.properties == {
        "uri": "thrift://metastore.example.com:9083",
        "client.region": "eu-west-1",
    }
    assert [
        (instance.catalog, instance.access.origin, instance.access.tls, instance.access.user)
        for instance in stack_spec.instances
    ] == [
        ("lake", "sc://spark.example.com:15002", True, None),
        ("lake", "https://trino.example.com:8443", True, "ci"),
        ("iceberg", "hive2://hive.example.com:10000", True, "ci"),
    ]
    spark, trino, _ = (instance.access for instance in stack_spec.instances)
    assert (spark.token, trino.password) == ("value-of-SPARK_TOKEN", "value-of-TRINO_PASSWORD")
    assert trino.options == {"client_tags": ["conformance"]}


def test_stack_file_resolves_versions_and_settings():
    stack_spec = resolve_stack_spec(stack=SAMPLES / "stacks/production-settings.toml")
    spark, trino = stack_spec.instances
    assert (stack_spec.services, spark.versions) == (
        {"metastore": "3.1.3"},
        {"spark": "3.5.7", "spark-iceberg": "1.10.0"},
    )
    assert spark.settings == {
        "spark.sql.ansi.enabled": "true",
        "spark.sql.catalog.iceberg.table-default.write.parquet.compression-codec": "snappy",
    }
    assert trino.settings == {"catalog/iceberg.projection-pushdown-enabled": "false"}


def test_stack_file_may_unset_hive_optimizer(tmp_path):
    (stack_file := tmp_path / "stack.toml").write_text('[engines.hive]\nunset = ["hive.cbo.enable"]')
    assert resolve_stack_spec(stack=stack_file).instances[0].unset == ("hive.cbo.enable",)


def test_stack_file_resolves_unset_settings():
    stack_spec = resolve_stack_spec(stack=SAMPLES / "stacks/spark-without-extensions.toml")
    assert {instance.name: instance.unset for instance in stack_spec.instances} == {
        "spark": ("spark.sql.extensions",),
        "trino": (),
        "presto": (),
        "hive": (),
    }
