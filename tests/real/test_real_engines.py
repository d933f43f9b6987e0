"""Tests that need real engines. They share one stack."""

import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from crossberg.connection import EngineConnection
from crossberg.engines.dialect import Command
from crossberg.engines.scene import Scene
from crossberg.executor import open_executor
from crossberg.judge.observations import Failed
from crossberg.model.answers import compute_expected_result
from crossberg.model.replay import apply_step
from crossberg.model.state import CatalogState
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Aggregate, Select, Source
from crossberg.plan.types import INT
from crossberg.results import runfile
from crossberg.stack import lifecycle
from crossberg.stack.config.resolver import resolve_stack_spec

pytestmark = pytest.mark.engines

ENGINES = ["spark", "trino", "presto"]
ENDLESS_QUERY = "SELECT sum(a % b + c) FROM " + ", ".join(
    f"UNNEST(sequence(1, 9999)) {name}_({name})" for name in "abc"
)
NAN_SCENARIO = """
from crossberg import scenario

@scenario("user/nan", feature="data-types", writers=["spark"])
def insert_nan(t):
    t.create("id int, note string, d double")
    t.insert((1, "one", 1.0), (2, "nan", float("nan")), (3, None, None))
"""
ISOLATION_SCENARIO = """
-- spark
CREATE NAMESPACE IF NOT EXISTS iceberg.sales LOCATION '{lake}';
DROP TABLE IF EXISTS iceberg.sales.orders PURGE;
CREATE TABLE iceberg.sales.orders (id int) USING iceberg LOCATION '{lake}/orders'
TBLPROPERTIES ('write.data.path' = '{lake}/orders/data');
USE iceberg.sales;
INSERT INTO `ORDERS` VALUES (1), (2), (3);
CREATE TEMPORARY VIEW newest AS SELECT max(orders.id) AS id FROM iceberg.sales.orders;
DELETE FROM sales.orders WHERE id IN (SELECT id FROM newest);
CALL iceberg.system.rewrite_data_files(table => 'sales.orders', where => 'id > 0');
CALL iceberg.system.expire_snapshots('iceberg.sales.orders', TIMESTAMP '2200-01-01 00:00:00');
-- trino
USE iceberg.sales;
DELETE FROM "iceberg"."sales"."orders" WHERE orders.id > 1;
CREATE TABLE archive WITH (location = '{lake}/archive') AS SELECT * FROM orders;
CREATE VIEW all_orders AS SELECT * FROM "orders";
SELECT * FROM all_orders;
-- @expect (1)
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSBERG_STATE", str(tmp_path_factory.mktemp("state")))
        patch.delenv("CROSSBERG_REDUCE", raising=False)
        yield lifecycle.start_shared_stack(resolve_stack_spec(ENGINES))
        lifecycle.stop_shared_stack()


def run_module(*arguments, cwd=None, input=None):
    return subprocess.run([sys.executable, "-m", *arguments], cwd=cwd, input=input, capture_output=True, text=True)


def test_batch_keeps_pushdown_of_each_probe(stack):
    schema = parse_columns("id int, n int")
    probes = [Select(Source("t"), (("id",),), (Condition(("n",), INT, "=", (n,)),)) for n in (4711, 4713)]
    probes.append(Aggregate(Source("t"), (("n",),)))
    with open_executor(stack, ENGINES, 120) as executor:
        catalog_state = CatalogState()
        for action in (steps.Create(schema), steps.Insert(steps.Rows(schema, ((1, 4711), (2, 4713))))):
            scene = Scene(catalog_state, executor.namespace, "explained", executor.namespace_location)
            for command in executor.setup_connection.dialect.commands(action, "t", scene):
                assert not isinstance(executor.setup_connection.execute_command(command), Failed)
            catalog_state = apply_step(catalog_state, steps.Step(action))
        scene = Scene(catalog_state, executor.namespace, "explained", executor.namespace_location)
        plans = {}
        for name, connection in executor.connections.items():
            (batch,) = connection.dialect.batches(
                [(p, compute_expected_result(p, catalog_state, {}).columns) for p in probes], scene
            )
            plans[name] = connection.execute_command(Command(f"EXPLAIN {batch.text}")).rows[0][0]

    # One scan for each filter, with that filter alone; Spark's aggregate scans nothing.
    assert re.findall(r"filters=[^\]]*?n = (\d+)", plans["spark"]) == ["4711", "4713"], plans["spark"]
    assert plans["spark"].count("BatchScan") == 2, plans["spark"]
    for name in ("trino", "presto"):
        scans = re.findall(
            r"ScanFilter.*filterPredicate = \(n\w*\)? = \(?integer ?'(\d+)'\)", plans[name], re.IGNORECASE
        )
        assert sorted(scans) == ["4711", "4713"], plans[name]


def test_timed_out_statement_is_cancelled_in_engine(stack):
    short_timeout_connection, long_timeout_connection = (
        EngineConnection(stack, "trino", 2),
        EngineConnection(stack, "trino", 120),
    )
    try:
        short_timeout_connection.get_version()
        assert short_timeout_connection.execute_command(Command(ENDLESS_QUERY)).reason == "timeout"
        query = "SELECT error_code FROM system.runtime.queries WHERE query LIKE 'SELECT sum(a%'"
        assert long_timeout_connection.execute_command(Command(query)).rows == [["USER_CANCELED"]]
    finally:
        short_timeout_connection.close()
        long_timeout_connection.close()


@pytest.mark.parametrize("engine", ENGINES)
def test_health_check_query_requires_catalog(stack, engine):
    with closing(EngineConnection(stack, engine, 120)) as connection:
        assert connection.execute_command(
            Command(connection.dialect.PULSE.format(catalog=connection.endpoint.catalog))
        ).rows
        assert isinstance(connection.execute_command(Command(connection.dialect.PULSE.format(catalog="gone"))), Failed)


def test_timeout_with_unreachable_catalog_is_harness_error(stack, monkeypatch):
    with closing(EngineConnection(stack, "trino", 2)) as connection:
        connection.get_version()
        monkeypatch.setattr(connection.dialect, "PULSE", "SHOW SCHEMAS FROM gone")
        assert connection.execute_command(Command(ENDLESS_QUERY)).reason == "infrastructure"


def test_failing_user_scenario_gets_reduced_runnable_repro(stack, tmp_path):
    (tmp_path / "user.py").write_text(NAN_SCENARIO)
    assert run_module("crossberg", "run", "user.py", "--engines", "spark,trino", cwd=tmp_path).returncode == 1
    cells = {cell.id: cell for cell in runfile.read(tmp_path / "crossberg-out").cells}
    assert cells["user/nan:spark:trino"].verdict == "pass"
    failure = cells["user/nan:spark:spark"].failures[0]
    assert (failure.verdict, failure.blame, failure.reduced) == ("wrong", "reader", True)
    assert "note" not in failure.repro

    blocks = re.findall(r"^-- (\w+)\n(.*?)(?=^-- |\Z)", failure.repro, re.DOTALL | re.MULTILINE)
    assert [engine for engine, _ in blocks] == ["spark"]
    completed = [run_module("crossberg", "sql", engine, input=text) for engine, text in blocks]
    assert [process.returncode for process in completed] == [0], completed
    assert completed[-1].stdout.splitlines()[-1] == "id"  # the NaN row is missing

    (tmp_path / "repro.sql").write_text(failure.repro)
    assert run_module("crossberg", "run", "repro.sql", "--engines", "spark", cwd=tmp_path).returncode == 1


def test_pytest_plugin_runs_user_scenario(stack, tmp_path):
    (tmp_path / "user.py").write_text(NAN_SCENARIO)
    options = ["--crossberg-engines", "spark,trino", "--crossberg-no-reduce"]
    completed = run_module("pytest", "user.py", *options, cwd=tmp_path)
    assert completed.returncode == 1, completed.stdout
    assert "1 failed, 2 passed" in completed.stdout


def test_example_gate_passes_and_fails_for_migration_that_loses_rows(stack, tmp_path):
    repository = shutil.copytree(Path(__file__).parents[2] / "examples/team-repository", tmp_path / "team")
    arguments = "crossberg", "run", "gate.sql", "--engines", "spark,trino"
    completed = run_module(*arguments, cwd=repository)
    assert completed.returncode == 0, completed.stdout
    assert [cell.verdict for cell in runfile.read(repository / "crossberg-out").cells] == ["pass"] * 3

    shutil.copy(repository / "sql/proposed/V2__remove_test_orders.sql", repository / "sql/migrations")
    completed = run_module(*arguments, cwd=repository)
    assert completed.returncode == 1, completed.stdout
    failures = [failure for cell in runfile.read(repository / "crossberg-out").cells for failure in cell.failures]
    assert [(failure.blame, sorted(failure.unexpected)) for failure in failures] == [("scenario", ["(4)", "(6)"])] * 2
    assert "gate.sql:10" in completed.stdout


@pytest.mark.slow
def test_sql_scenario_leaves_real_tables_of_same_names_unchanged(stack, tmp_path):
    def run_spark(text):
        completed = run_module("crossberg", "sql", "spark", input=text)
        assert completed.returncode == 0, completed.stdout + completed.stderr
        return completed.stdout

    def read_real_state():
        files = {path: path.read_bytes() for path in real_directory.rglob("*") if path.is_file()}
        return files, run_spark("SHOW TABLES IN iceberg.sales; SELECT * FROM iceberg.sales.orders;")

    real_directory = tmp_path / "lake"
    run_spark(
        f"""CREATE NAMESPACE iceberg.sales;
        CREATE TABLE iceberg.sales.orders (id int) LOCATION 'file:{real_directory}/orders';
        INSERT INTO iceberg.sales.orders VALUES (4711);"""
    )
    try:
        before = read_real_state()
        (tmp_path / "gate.sql").write_text(ISOLATION_SCENARIO.format(lake=f"file:{real_directory}"))
        completed = run_module("crossberg", "run", "gate.sql", "--engines", "spark,trino", cwd=tmp_path)
        assert completed.returncode == 0, completed.stdout + completed.stderr
        assert read_real_state() == before
        assert "4711" in before[1]
    finally:
        run_spark("DROP TABLE iceberg.sales.orders; DROP NAMESPACE iceberg.sales;")
