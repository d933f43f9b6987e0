"""Defects of real engines. Each has a derived probe that the correct result passes and the observed one fails."""

import pytest

from crossberg.judge.observations import Answer, Failed
from crossberg.judge.reads import judge_read, judge_schema, resolve_ambiguous_rows
from crossberg.judge.signatures import TIMEOUT_SIGNATURE
from crossberg.judge.verdicts import PASS
from crossberg.judge.writes import judge_statement
from crossberg.language.conditions import col
from crossberg.language.scenario import scenario
from crossberg.model.answers import compute_expected_result
from crossberg.model.probes import derive_probes, format_read_name
from crossberg.model.replay import replay_plan
from crossberg.plan.parser import parse_columns
from crossberg.plan.reads import Point, Select, Source
from crossberg.plan.steps import Plan
from crossberg.plan.values import parse_timestamp

NAN = float("nan")


def compute_expected(record_steps, probe="scan", at=None):
    """Compute the expected result of `probe`, which must be among the probes of a default run."""
    catalog_state = replay_plan(scenario("a/b", feature="f")(record_steps).expand_variants()[0].plan)
    source = Source("t", at)
    reads = {
        format_read_name(read): read for read in (Select(source), *derive_probes(catalog_state, source, Plan.filters))
    }
    return compute_expected_result(reads[probe], catalog_state, {})


def create_scenario(columns, *rows):
    def record_steps(t):
        t.create(columns)
        t.insert(*rows)

    return record_steps


def get_verdict(expected, *rows, reference_rows=None):
    resolved = resolve_ambiguous_rows(expected, Answer(reference_rows), rows) if expected.reference else expected
    return judge_read(resolved, Answer(rows)).verdict


@pytest.mark.parametrize("actual", ["1969-05-31 23:59:59.000001", "1969-06-01 00:00:01.000001"])
def test_shifted_timestamp_before_1970_is_wrong(actual):
    correct = "1969-06-01 00:00:00.000001"
    expected = compute_expected(create_scenario("ts timestamp", (correct,)))
    assert get_verdict(expected, (parse_timestamp(correct),)) == "pass"
    assert get_verdict(expected, (parse_timestamp(actual),)) == "wrong"


def test_failed_insert_into_date_partition_is_error():
    failed = Failed("failed", "IllegalStateException: Not an instance of java.lang.Integer: 2020-01-01")
    assert judge_statement(None, must_fail=False, is_table_unchanged=False) == PASS
    assert judge_statement(failed, must_fail=False, is_table_unchanged=True).verdict == "error"


def test_pruned_nan_row_is_wrong():
    expected = compute_expected(create_scenario("id int, d double", (1, 1.0), (2, NAN)), "filter d > 1.0")
    nan_is_last, nan_is_unordered = ((0,),), ()
    assert get_verdict(expected, (2,), reference_rows=nan_is_last) == "pass"
    assert get_verdict(expected, reference_rows=nan_is_last) == "wrong"
    assert get_verdict(expected, reference_rows=nan_is_unordered) == "pass"
    assert get_verdict(expected, (2,), reference_rows=nan_is_unordered) == "wrong"


def test_max_from_statistics_without_nan_is_wrong():
    expected = compute_expected(create_scenario("id int, f float", (1, 10.0), (2, NAN)), "aggregate f")
    nan_is_last = ((10.0, NAN), (10.0, NAN))
    assert get_verdict(expected, (2, 10.0, NAN), reference_rows=nan_is_last) == "pass"
    assert get_verdict(expected, (2, 10.0, 10.0), reference_rows=nan_is_last) == "wrong"


def test_missed_required_field_of_null_struct_is_wrong():
    expected = compute_expected(
        create_scenario("id int, s struct<a: string not null>", (1, ("x",)), (2, None)), "filter s.a IS NULL"
    )
    assert get_verdict(expected, (2,)) == "pass"
    assert get_verdict(expected) == "wrong"


def test_null_for_row_older_than_identity_partition_is_wrong():
    def record_steps(t):
        t.create("id int, p string")
        t.insert((1, "old"))
        t.add_partition_field("p")
        t.insert((2, "new"))

    assert get_verdict(compute_expected(record_steps), (1, "old"), (2, "new")) == "pass"
    assert get_verdict(compute_expected(record_steps), (1, None), (2, "new")) == "wrong"


def test_old_snapshot_with_current_schema_is_wrong():
    def record_steps(t):
        create_scenario("a int, b int", (1, 2))(t)
        t.snapshot("before")
        t.drop_column("b")

    expected = compute_expected(record_steps, at=Point("snapshot", "before"))
    assert get_verdict(expected, (1, 2)) == "pass"
    assert judge_schema(expected.columns, parse_columns("a int, b int"), {}) == PASS
    assert judge_schema(expected.columns, parse_columns("a int"), {}).verdict == "wrong"


@pytest.mark.parametrize(
    "message",
    [
        pytest.param("InstantiationException: FileInputFormat", id="no storage handler for Hive"),
        pytest.param("TApplicationException: Invalid method name: 'get_table'", id="metastore 4.0.1"),
    ],
)
def test_table_load_failure_is_error(message):
    expected = compute_expected(create_scenario("id int", (1,)))
    assert get_verdict(expected, (1,)) == "pass"
    assert judge_read(expected, Failed("failed", message)).verdict == "error"


def test_stale_cached_table_is_wrong():
    def record_steps(t):
        create_scenario("id int", (1,))(t)
        with t.session("reader"):
            t.check(cached=True)
            t.insert((2,))

    assert get_verdict(compute_expected(record_steps), (1,), (2,)) == "pass"
    assert get_verdict(compute_expected(record_steps), (1,)) == "wrong"


def test_deletion_vector_failures_get_distinct_verdicts():
    def record_steps(t):
        t.create("id int", version=3)
        t.insert((1,), (2,))
        t.delete(col("id") == 1)

    expected = compute_expected(record_steps)
    failures = [
        Failed("failed", "not a Parquet file"),
        Failed("unsupported", "version 3"),
        Failed("timeout", TIMEOUT_SIGNATURE),
    ]
    assert get_verdict(expected, (2,)) == "pass"
    assert get_verdict(expected, (1,), (2,)) == "wrong"
    assert [judge_read(expected, failed).verdict for failed in failures] == ["error", "refused", "error"]
