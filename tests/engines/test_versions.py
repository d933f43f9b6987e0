"""How an engine's version selects its dialect, and what a run makes of a version that the project has not run."""

import json
from dataclasses import replace

import pytest

from crossberg.components import registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint, Instance
from crossberg.components.versions import get_builds
from crossberg.engines import releases
from crossberg.engines.client import Result
from crossberg.engines.dialect import Dialect
from crossberg.errors import UsageError
from crossberg.executor import verify_logins
from crossberg.judge.reads import judge_failure
from crossberg.judge.references import blame_failed_statement
from crossberg.judge.writes import judge_statement
from crossberg.plan.parser import parse_columns
from crossberg.results import runfile
from crossberg.stack import resolve_stack_spec

SYNTAX_ERRORS = {
    "spark": "[PARSE_SYNTAX_ERROR] Syntax error at or near 'X'",
    "hive": "ParseException line 1:0 cannot recognize input near 'X'",
    "presto": "SYNTAX_ERROR: line 1:1: mismatched input 'X'",
    "trino": "SYNTAX_ERROR: line 1:1: mismatched input 'X'",
}
DELETE_SCENARIO = '''
from crossberg import col, scenario

@scenario("user/insert", feature="write-insert")
def insert(t):
    """Inserted rows are read."""
    t.create("id int")
    t.insert((1,))

@scenario("user/delete", feature="write-delete")
def delete(t):
    """Deleted rows are not read."""
    t.create("id int")
    t.insert((1,), (2,))
    t.delete(col("id") == 1)
'''


def create_dialect(engine, version):
    config = CatalogConfig("hive", "file", "file:/")
    endpoint = Endpoint(Instance(engine, engine, {engine: version}), "127.0.0.1", 1, "iceberg", config)
    return registry.import_component_module(engine, "dialect").DIALECT(endpoint)


@pytest.mark.parametrize(
    ("version", "release"),
    [("0.287-amzn-1", (0, 287)), ("451-e.3", (451,)), ("3.5.5-amzn-0", (3, 5, 5)), ("4.0.0-beta-1", (4, 0, 0))],
)
def test_parse_release_ignores_vendor_suffix(version, release):
    assert releases.parse_release(version) == release


@pytest.mark.parametrize("version", ["testversion", "3f2a1bc"])
def test_version_without_number_is_newest_and_untested(version):
    dialect = create_dialect("trino", version)
    assert (dialect.release > (484,), dialect.is_tested) == (True, False)


@pytest.mark.parametrize(
    ("engine", "version", "oldest"),
    [("spark", "3.3.4", "3.4"), ("hive", "2.1.1", "2.3"), ("presto", "0.286-amzn-0", "0.287"), ("trino", "425", "426")],
)
def test_older_version_is_refused_by_name(engine, version, oldest):
    with pytest.raises(UsageError, match=f"is {engine.title()} {version}, .* {oldest} or later"):
        create_dialect(engine, version)
    assert create_dialect(engine, oldest).release == releases.parse_release(oldest)


def test_older_attached_version_is_refused_with_the_logins(tmp_path, monkeypatch):
    """`upgrade` checks the logins of both sides before either runs."""
    (tmp_path / "mine.toml").write_text(
        f'[catalog]\ntype = "hadoop"\nwarehouse = "{tmp_path}"\n[engines.spark]\naddress = "sc://spark.invalid"\n'
    )
    monkeypatch.setattr(
        "crossberg.executor.setup.identify_endpoint",
        lambda endpoint: replace(endpoint, instance=replace(endpoint.instance, versions={"spark": "3.3.4"})),
    )
    with pytest.raises(UsageError, match=r"is Spark 3\.3\.4"):
        verify_logins(resolve_stack_spec(stack=tmp_path / "mine.toml"))


@pytest.mark.parametrize("engine", SYNTAX_ERRORS)
def test_syntax_error_is_refused_on_every_build_with_any_suffix(engine):
    for build in get_builds(engine):
        dialect = create_dialect(engine, f"{build.versions[engine]}-amzn-1")
        assert judge_failure(dialect.create_failure(SYNTAX_ERRORS[engine])).verdict == "refused"
        assert dialect.get_version_notice() is None


@pytest.mark.parametrize(
    ("engine", "version"), [("spark", "3.4.4"), ("hive", "4.0.1"), ("presto", "0.296"), ("trino", "435")]
)
def test_syntax_error_is_not_confirmed_on_untested_version(engine, version):
    dialect = create_dialect(engine, version)
    failed = dialect.create_failure(SYNTAX_ERRORS[engine])
    judgement = judge_failure(failed)
    assert (judgement.verdict, judgement.signature) == ("blocked", "not confirmed")
    assert SYNTAX_ERRORS[engine] in judgement.message
    assert judge_statement(failed, must_fail=True, is_table_unchanged=True) == judgement
    assert judge_failure(dialect.create_failure("INTERNAL_ERROR")).verdict == "error"
    assert f"{engine.title()} {version} was not run" in dialect.get_version_notice()


def test_syntax_error_in_users_statement_fails_on_untested_version():
    judgement = judge_failure(create_dialect("trino", "435").create_failure(SYNTAX_ERRORS["trino"]))
    blamed = blame_failed_statement(judgement, is_invalid=True)
    assert (blamed.verdict, blamed.blame, blamed.message) == ("refused", "scenario", SYNTAX_ERRORS["trino"])
    assert blame_failed_statement(judgement, is_invalid=False) == judgement


@pytest.mark.parametrize(
    ("engine", "version", "message"),
    [
        ("trino", "464", "INVALID_TABLE_PROPERTY: Catalog 'iceberg' table property 'extra_properties' does not exist"),
        ("spark", "3.5.7", "AnalysisException: Procedure system.compute_table_stats not found"),
        (
            "hive",
            "4.0.1",
            "SemanticException Cannot perform insert overwrite query on Iceberg table where",
        ),
    ],
)
def test_feature_that_a_version_lacks_is_unsupported(engine, version, message):
    assert create_dialect(engine, version).classify_error(message) == "unsupported"


def test_hive_4_schema_ignores_partition_sections_of_describe():
    rows = [
        ["id", "int", ""],
        ["s", "struct<a:int>", ""],
        ["", None, None],
        ["# Partition Transform Information", None, None],
        ["# col_name", "transform_type", None],
        ["id", "BUCKET[4]", None],
    ]
    result = Result([(name, "string") for name in ("col_name", "data_type", "comment")], rows)
    assert str(create_dialect("hive", "4.0.1").parse_schema(result)) == str(parse_columns("id int, s struct<a: int>"))


def test_unconfirmed_syntax_error_is_neither_a_gap_nor_a_change(workspace, monkeypatch):
    from miniature.dialect import Miniature

    workspace.write_file("deletes.py", DELETE_SCENARIO)
    assert workspace.run_cli("run", "deletes.py", "--engines", "honest", "--out", "old")[0] == 0

    monkeypatch.setattr(Miniature, "OLDEST_VERSION", "1")
    monkeypatch.setattr(releases, "is_tested_release", lambda instance: False)
    monkeypatch.setattr(
        Miniature, "common", lambda *arguments: [s.replace("DELETE", "ERASE") for s in Dialect.common(*arguments)]
    )
    code, output = workspace.run_cli("run", "deletes.py", "--engines", "honest", "--out", "new")
    assert code == 0
    assert "Honest 1 was not run by the crossberg project" in " ".join(output.split())
    cells = [cell for cell in runfile.read(workspace.directory / "new").cells if cell.scenario == "user/delete"]
    assert [(cell.verdict, cell.failures) for cell in cells] == [("blocked", [])] * 2
    assert json.loads(workspace.run_cli("report", "new", "--format", "json")[1])["hazards"] == []

    code, output = workspace.run_cli("diff", "old", "new")
    assert (code, "not confirmed" in " ".join(output.split())) == (0, True), output
    code, output = workspace.run_cli("diff", "new", "old")
    assert (code, "no longer blocked" in output) == (0, False), output
