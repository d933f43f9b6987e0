"""The pytest fixtures on the real engines, as a project would use them."""

import pytest

pytestmark = [pytest.mark.engines, pytest.mark.slow]

PROJECT_TESTS = """
import pytest


def test_engine_reads_what_spark_wrote(crossberg_spark, engine):
    from pyspark.sql.functions import col

    frame = crossberg_spark.createDataFrame([(1, "a"), (2, "b")], "id int, note string")
    frame.where(col("id") > 1).writeTo("orders").create()
    assert engine.execute("SELECT id, note FROM orders") == [(2, "b")]


@pytest.mark.crossberg_engines("spark", "trino")
def test_agreement(crossberg_trino, assert_engines_agree):
    crossberg_trino.cursor().execute("CREATE TABLE orders AS SELECT 1 AS id").fetchall()
    assert_engines_agree("orders")
    with pytest.raises(AssertionError, match="not compared in full"):
        assert_engines_agree("missing")


@pytest.mark.crossberg_engines("spark", "presto")
def test_difference(crossberg_spark, assert_engines_agree):
    crossberg_spark.sql("CREATE TABLE visits USING iceberg AS SELECT 1 AS id, 'north' AS region")
    crossberg_spark.sql("ALTER TABLE visits ADD PARTITION FIELD region")
    crossberg_spark.sql("INSERT INTO visits VALUES (2, 'south')")
    assert_engines_agree("visits")
"""


def test_fixtures_reach_every_engine_from_xdist_workers(pytester):
    pytester.makepyfile(test_project=PROJECT_TESTS)
    result = pytester.runpytest_subprocess("-n2")
    result.assert_outcomes(passed=5, failed=1)
    result.stdout.fnmatch_lines(
        ["*The engines do not read the table alike*", "*north*", "*presto-null-before-partition-field*"]
    )
