"""Attaching to servers that run with their own defaults, or that forbid what a scenario needs."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from hive_metastore.ttypes import PrincipalType
from pyiceberg.catalog.hive import HiveCatalog

from crossberg.results import runfile
from crossberg.stack import lifecycle
from crossberg.stack.config.resolver import resolve_stack_spec

pytestmark = [pytest.mark.engines, pytest.mark.slow]

stock_cluster = runpy.run_path(str(Path(__file__).with_name("stock_cluster.py")))
# Each depends on something that a stock server does differently: file counts, caches, catalogs, planners or zones.
SCENARIOS = [
    "catalog/direct-read-after-commit",
    "concurrency/long-session",
    "core/compact",
    "core/merge",
    "core/migrate",
    "guides/dataproc-hive.as-written",
    "guides/emr-session-catalog",
    "select/join",
    "types/session-zone.timestamp.parquet",
    "types/special.floats.parquet",
]
AUTHORIZATION_SETTINGS = {
    "hive.security.authorization.enabled": "true",
    "hive.security.authorization.manager": (
        "org.apache.hadoop.hive.ql.security.authorization.plugin.sqlstd.SQLStdHiveAuthorizerFactory"
    ),
    "hive.security.authenticator.manager": "org.apache.hadoop.hive.ql.security.SessionStateUserAuthenticator",
    "hive.local.time.zone": None,
}


@pytest.fixture(scope="class")
def state_directory(tmp_path_factory):
    """A state directory whose shared stack is stopped after the class."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSBERG_STATE", str(directory := tmp_path_factory.mktemp("state")))
        patch.setenv("CROSSBERG_REDUCE", "0")
        yield directory
        lifecycle.stop_shared_stack()


def run_scenarios(directory, arguments, variables):
    """Run with the stack file in `directory`, and return the results of the complete run."""
    command = [sys.executable, "-m", "crossberg", "run", "--stack", "stack.toml", "--out", "out", *arguments]
    process = subprocess.run(
        command, cwd=directory, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert process.returncode in {0, 1}, process.stdout + process.stderr
    return runfile.read(directory / "out")


def run_attached(stack, directory, *arguments, **tables_by_engine):
    variables = stock_cluster["write_stack_file"](stack, directory / "stack.toml", **tables_by_engine)
    return run_scenarios(directory, arguments, variables)


def list_different_cells(results):
    return [cell.id for cell, _ in stock_cluster["find_differences"](results)]


def get_blocked_reason(results, cell_id):
    (cell,) = (cell for cell in results.cells if cell.id == cell_id)
    assert cell.verdict == "blocked"
    return cell.reason


class TestStockCluster:
    @pytest.fixture(scope="class")
    def stack(self, state_directory):
        return stock_cluster["start_stock_cluster"]()

    def test_verdicts_equal_those_of_the_reference_run(self, stack, tmp_path):
        assert list_different_cells(run_attached(stack, tmp_path, *SCENARIOS)) == []

    @pytest.mark.parametrize(
        ("scenario", "engines", "setting"),
        [
            ("maintenance/register", "spark,trino", "iceberg.register-table-procedure.enabled"),
            ("create/properties.custom", "trino", "iceberg.allowed-extra-properties"),
            ("core/drop-column", "trino", "hive.metastore.disallow.incompatible.col.type.changes"),
        ],
    )
    def test_forbidden_statement_is_blocked_with_its_setting(self, stack, tmp_path, scenario, engines, setting):
        results = run_attached(stack, tmp_path, scenario, "--engines", engines, "--writer", "trino")
        assert setting in get_blocked_reason(results, f"{scenario}:trino")


class TestLaunchWithoutTuning:
    def test_shipped_findings_cover_every_failure(self, state_directory, tmp_path):
        engines = ("spark", "hive", "presto", "trino")
        (tmp_path / "stack.toml").write_text("".join(f"[engines.{name}]\ntuning = false\n" for name in engines))
        stock_cluster["start_servers"](resolve_stack_spec(stack=tmp_path / "stack.toml"))
        results = run_scenarios(tmp_path, SCENARIOS, {})
        assert "spark.sql.adaptive.enabled" not in results.run.instances[0].settings
        assert [cell.id for cell in results.cells if cell.unexpected] == list_different_cells(results) == []


class TestRestrictedServers:
    """Hive has SQL-standard authorization, and Spark lacks Iceberg's extensions."""

    @pytest.fixture(scope="class")
    def stack(self, state_directory):
        stack = stock_cluster["start_stock_cluster"](
            ["spark", "hive"], hive=AUTHORIZATION_SETTINGS, spark={"spark.sql.extensions": None}
        )
        with HiveCatalog("metastore", uri=stack.catalog_config.properties["uri"])._client as client:
            client.grant_role("admin", "analyst", PrincipalType.USER, "admin", PrincipalType.ROLE, True)
        return stack

    def test_user_without_privileges_is_blocked(self, stack, tmp_path):
        results = run_attached(stack, tmp_path, "core/insert")
        for cell_id in ("core/insert:hive", "core/insert:spark:hive"):
            assert "hive.security.authorization.enabled" in get_blocked_reason(results, cell_id)

    def test_admin_role_gives_the_verdicts_of_the_reference_run(self, stack, tmp_path):
        results = run_attached(stack, tmp_path, "core/insert", "core/select", hive={"options": {"role": "admin"}})
        assert list_different_cells(results) == []

    @pytest.mark.parametrize(
        ("cell_id", "setting"),
        [
            ("types/session-zone.timestamp.parquet:spark:hive", "hive.local.time.zone"),
            ("guides/dataproc-hive.as-written:hive", "hive.security.authorization.sqlstd.confwhitelist.append"),
            ("core/create-tag:spark", "spark.sql.extensions"),
        ],
    )
    def test_forbidden_statement_is_blocked_with_its_setting(self, stack, tmp_path, cell_id, setting):
        results = run_attached(stack, tmp_path, cell_id.partition(":")[0], hive={"options": {"role": "admin"}})
        assert setting in get_blocked_reason(results, cell_id)
