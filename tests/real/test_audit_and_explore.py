"""`audit` on the tables of audited.sql, and `explore`. The tests share one stack."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from crossberg import shipped
from crossberg.audit.auditor import Auditor
from crossberg.audit.matches import AuditMatcher
from crossberg.audit.options import AuditOptions
from crossberg.audit.table_audit import TableAudit
from crossberg.audit.tables import TableName
from crossberg.connection import open_connections
from crossberg.engines.dialect import Command
from crossberg.inspector.facade import open_inspector
from crossberg.language.selection import load_scenario_file
from crossberg.plan import steps
from crossberg.results import runfile
from crossberg.results.finding_index import FindingIndex
from crossberg.session.options import RunOptions
from crossberg.stack import lifecycle
from crossberg.stack.config.resolver import resolve_stack_spec

pytestmark = [pytest.mark.engines, pytest.mark.slow]

SECRETS = ("sé cret", "s%C3%A9", "4711.5", "1969-06-01")


def run_crossberg(*arguments, input=None):
    command = [sys.executable, "-m", "crossberg", *map(str, arguments)]
    return subprocess.run(command, input=input, capture_output=True, text=True)


def execute_sql(engine, text):
    process = run_crossberg("sql", engine, input=text)
    assert process.returncode == 0, process.stderr


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSBERG_STATE", str(tmp_path_factory.mktemp("state")))
        try:
            shared_stack = lifecycle.start_shared_stack(resolve_stack_spec())
            _, *parts = re.split(r"^-- (\w+)\n", Path(__file__).with_name("audited.sql").read_text("utf-8"), flags=re.M)
            for engine, text in zip(parts[::2], parts[1::2], strict=True):
                execute_sql(engine, text)
            yield shared_stack
        finally:
            lifecycle.stop_shared_stack()


@pytest.fixture
def audit(stack, tmp_path):
    def run_audit(*arguments):
        process = run_crossberg("audit", *arguments, "--out", tmp_path)
        assert process.returncode != 2 and "Traceback" not in process.stderr, process.stderr
        return process, {cell.id.replace(":table", ""): cell for cell in runfile.read(tmp_path).cells}

    return run_audit


def get_failures(cells):
    return {name: (f.verdict, f.blame) for name, cell in cells.items() for f in cell.failures}


def read_catalog_state(stack):
    catalog = open_inspector(stack.catalog_config).catalog
    entries = {
        (namespace, name): catalog.load_entry(namespace, name)
        for namespace in catalog.list_namespaces()
        for name in catalog.list_tables(namespace)
    }
    return entries, sorted((stack.state.directory / "warehouse").rglob("*"))


def test_healthy_tables_pass_and_are_not_modified(stack, audit):
    before = read_catalog_state(stack)
    process, cells = audit("healthy.*")
    assert (process.returncode, get_failures(cells)) == (0, {}), process.stdout
    assert read_catalog_state(stack) == before
    assert cells["healthy.plain"].reason == "healthy.plain is not an Iceberg table"
    for engine in "spark", "trino", "presto":
        assert cells[f"healthy.order:{engine}"].verdict == "pass", process.stdout  # so no checksum was left out
        assert "current snapshot" in cells[f"healthy.order:{engine}"].notes[0]


def test_injected_faults_are_found_and_no_value_is_shown(audit, tmp_path):
    process, cells = audit("planted.*", "planted.absent")
    assert get_failures(cells) == {
        "planted.absent": ("unknown", None),
        "planted.births": ("wrong", "undetermined"),
        "planted.readings:spark": ("wrong", "reader"),
        "planted.readings:presto": ("wrong", "reader"),
        "planted.readings:hive": ("wrong", "reader"),
        "planted.unregistered:hive": ("error", None),
        "planted.visits:presto": ("wrong", "reader"),
    }, process.stdout
    assert "presto-null-before-partition-field" in "".join(cells["planted.visits"].notes)
    assert "presto-null-before-partition-field" not in "".join(cells["planted.readings"].notes)
    written = process.stdout + process.stderr + (tmp_path / "run.jsonl").read_text("utf-8")
    assert process.returncode == 3 and not any(secret in written for secret in SECRETS)
    assert not (tmp_path / "logs").exists()


def test_data_files_override_the_majority_of_engines(audit):
    _, cells = audit("planted.readings", "--engines", "spark,trino,hive", "--show-values")
    assert cells["planted.readings:trino"].verdict == "pass"
    assert cells["planted.readings:spark"].failures[0].missing == ["(id: 2, d: nan)"]


def test_mismatch_in_a_large_table_is_narrowed_within_max_bytes(audit):
    process, cells = audit("default.large", "--engines", "trino,presto", "--show-values")
    (failure,) = cells["default.large:presto"].failures
    assert "/part=0/" in failure.message and "\nwhere " in failure.message, process.stdout
    assert all("region: 'old'" in row for row in failure.missing) and len(failure.missing) == 3
    assert audit("default.large", "--engines", "trino,presto", "--where", "part > 0")[0].returncode == 0
    process, _ = audit("default.large", "--engines", "trino,presto", "--max-bytes", "1MB")
    assert process.returncode == 3 and "only a slice" in process.stdout and "6 of 6 files" not in process.stdout
    assert audit("default.large", "--engines", "trino", "--max-bytes", "1kB")[0].returncode == 3


def test_query_results_are_compared(audit):
    query = "SELECT region, count(*) AS n FROM {table} GROUP BY region"
    process, cells = audit("healthy.order", "planted.visits", "--query", query)
    assert get_failures(cells) == {"planted.visits": ("wrong", "undetermined")}, process.stdout
    assert "spark, trino, hive against presto" in cells["planted.visits"].failures[0].message


def test_decimals_of_different_scales_are_compared_by_value(audit):
    query = "SELECT avg(CAST(id AS DECIMAL(9,2))) AS mean FROM {table}"
    arguments = "healthy.order", "--engines", "spark,trino", "--query", query, "--where"
    assert audit(*arguments, "id IN (1, 2)")[0].returncode == 0
    process, _ = audit(*arguments, "id IN (1, 2, 4)", "--show-values")
    assert process.returncode == 1 and "only spark has (mean: 2.333333)" in process.stdout, process.stdout


def test_replica_has_the_history_and_none_of_the_data(audit, tmp_path):
    audit("default.evolved", "--twin", "--engines", "trino")
    file = tmp_path / "twins/default-evolved.py"
    assert "cret" not in file.read_text("utf-8") and "4711" not in file.read_text("utf-8")
    actions = (step.action for step in load_scenario_file(file)[0].plan.steps)
    changes = [type(a).__name__ for a in actions if isinstance(a, steps.SchemaChange | steps.TableChange)]
    assert changes == ["RenameColumn", "ChangeSpec", "DropColumn", "Widen", "MoveColumn"]
    process = run_crossberg("run", file, "--engines", "spark,trino", "--out", tmp_path / "run")
    assert process.returncode == 0, process.stdout


def test_stale_snapshot_is_distinguished_from_a_concurrent_commit(stack, tmp_path, monkeypatch):
    execute_sql("spark", "CREATE TABLE iceberg.default.busy USING iceberg AS SELECT 1 AS id")
    insert = Command("INSERT INTO iceberg.default.busy VALUES (2)")
    run = msgspec.structs.replace(runfile.read(shipped.ROOT / "reports").run, findings=[])

    def audit_busy_table(connections):
        catalog, options = open_inspector(stack.catalog_config).catalog, RunOptions(stack.spec, tmp_path)
        auditor = Auditor(catalog, connections, AuditOptions((), 10**9), options, AuditMatcher(run, FindingIndex(())))
        return {cell.reader: cell for cell in auditor.audit_table(TableName("default", "busy")).cells}

    with open_connections(stack, ["spark", "trino", "hive"], 120) as (connections, _):
        choose_scope = TableAudit._choose_scope
        monkeypatch.setattr(
            TableAudit,
            "_choose_scope",
            lambda self: connections["trino"].execute_command(insert) and choose_scope(self),
        )
        cells = audit_busy_table(connections)
        assert [cell.verdict for cell in cells.values()] == ["unknown", "pass", "pass", "blocked"]
        assert "no checksum of hive was compared" in cells[None].failures[0].message
        assert "audited again" in "".join(cells[None].notes)

        monkeypatch.setattr(TableAudit, "_choose_scope", choose_scope)
        dialect = connections["spark"].dialect
        dialect.endpoint = replace(dialect.endpoint, catalog="cached")
        assert audit_busy_table(connections)["spark"].verdict == "pass"
        connections["trino"].execute_command(insert)
        cells = audit_busy_table(connections)
        assert [f.signature for cell in cells.values() for f in cell.failures] == ["stale"]
        assert cells["spark"].verdict == "wrong"


def test_explore_without_findings_writes_a_scenario_that_reproduces_the_failure(stack, tmp_path):
    process = run_crossberg("explore", "--seed", 3, "--plans", 14, "--no-findings", "--out", tmp_path)
    assert process.returncode == 1 and "harness error" not in process.stdout, process.stdout + process.stderr
    assert len(list(tmp_path.glob("plans/*.py"))) == 14
    fault_directory = min(tmp_path.glob("faults/*"))
    assert (fault_directory / "repro.sql").read_text("utf-8").strip() in (fault_directory / "report.md").read_text(
        "utf-8"
    )
    assert (
        run_crossberg("run", fault_directory / "scenario.py", "--no-reduce", "--out", tmp_path / "again").returncode
        == 1
    )
