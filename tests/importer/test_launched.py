"""Imported settings on the real engines."""

import subprocess
import sys
from pathlib import Path

import pytest

from crossberg.engines.dialect import Command
from crossberg.judge.observations import Failed
from crossberg.session.options import RunOptions
from crossberg.session.run_session import RunSession
from crossberg.stack.config.resolver import resolve_stack_spec

pytestmark = [pytest.mark.engines, pytest.mark.slow]

SAMPLES = Path(__file__).parent / "samples"


def test_imported_settings_take_effect_and_tables_stay_local(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSBERG_STATE", str(tmp_path / "state"))
    files = [SAMPLES / "spark-defaults.conf", SAMPLES / "lake.properties"]
    subprocess.run([sys.executable, "-m", "crossberg", "import", *files], cwd=tmp_path, check=True)
    stack_spec = resolve_stack_spec(["spark", "trino"], stack=tmp_path / "stack.toml")
    with RunSession(RunOptions(stack_spec, tmp_path, timeout_seconds=180), lock_output=False) as session:
        executor = session.open_executor()
        namespace = f"iceberg.{executor.namespace}"

        def execute_sql(engine, text):
            outcome = executor.connections[engine].execute_command(Command(text))
            return outcome.message if isinstance(outcome, Failed) else [tuple(row) for row in outcome.rows]

        assert execute_sql("spark", "SELECT CAST('x' AS int)") == [(None,)]  # an error by Spark 4's default
        assert execute_sql("spark", "SET spark.sql.adaptive.enabled") == [("spark.sql.adaptive.enabled", "true")]
        execute_sql("spark", f"CREATE TABLE {namespace}.t USING iceberg AS SELECT 1 AS id")
        assert ("write.parquet.compression-codec", "gzip") in execute_sql("spark", f"SHOW TBLPROPERTIES {namespace}.t")
        [(file,)] = execute_sql("spark", f"SELECT file_path FROM {namespace}.t.files")
        assert str(tmp_path / "state") in file

        eight_rows = "SELECT * FROM UNNEST(sequence(1, 8)) AS s(id)"
        create = f"CREATE TABLE {namespace}.u WITH (partitioning = ARRAY['id']) AS {eight_rows}"
        assert "limit of 7 open writers" in execute_sql("trino", create)
