import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossberg.judge.observations import Answer, Failed
from crossberg.judge.reads import Evidence, assign_blame, judge_read, judge_rows, judge_schema
from crossberg.judge.signatures import create_error_signature
from crossberg.judge.verdicts import PASS, get_worst_verdict
from crossberg.judge.writes import judge_by_column
from crossberg.model.answers import ExpectedResult, evaluate_read
from crossberg.plan.parser import parse_columns
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Select, Source
from crossberg.plan.types import INT, STRING

COLUMNS = parse_columns("id int, s string, d double, b binary")
ROW = st.tuples(
    st.none() | st.integers(0, 3),
    st.none() | st.text(max_size=2),
    st.none() | st.floats(),
    st.none() | st.binary(max_size=2),
)
ROWS = st.lists(ROW, min_size=1, max_size=6)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@seeded
@given(ROWS, st.data())
def test_row_order_is_ignored(rows, data):
    assert judge_rows(ExpectedResult(COLUMNS, tuple(rows)), data.draw(st.permutations(rows))) == PASS


@seeded
@given(ROWS, st.data())
def test_missing_or_duplicate_row_has_order_independent_signature(rows, data):
    expected, shuffled = ExpectedResult(COLUMNS, tuple(rows)), data.draw(st.permutations(rows))
    missing_row, duplicate_row = judge_rows(expected, shuffled[1:]), judge_rows(expected, [*shuffled, shuffled[0]])
    assert (missing_row.verdict, len(missing_row.missing), missing_row.unexpected) == ("wrong", 1, ())
    assert (duplicate_row.verdict, duplicate_row.missing, duplicate_row.unexpected) == (
        "wrong",
        (),
        missing_row.missing,
    )
    assert missing_row.signature == judge_rows(expected, shuffled[:0:-1]).signature != duplicate_row.signature


@seeded
@given(ROWS, ROWS)
def test_judge_by_column_fails_exactly_when_rows_differ(expected, actual):
    expected, actual = (tuple((n, *row[1:]) for n, row in enumerate(rows)) for rows in (expected, actual))
    assert bool(judge_by_column(COLUMNS, expected, actual)) == (repr(expected) != repr(actual))


@pytest.mark.parametrize(
    ("type_", "expected_value", "actual_value"),
    [
        ("string", None, "NULL"),
        ("string", "", None),
        ("string", "a ", "a"),
        ("string", "\u00e9", "e\u0301"),
        ("double", 0.0, -0.0),
        ("double", float("nan"), None),
        ("boolean", True, 1),
        ("long", 2**53 + 1, 2**53),
        ("timestamp", 1000, 0),
        ("binary", b"\0", b""),
        ("list<int>", (1, 2), (2, 1)),
        ("struct<a: int>", None, (None,)),
    ],
)
def test_values_are_compared_exactly(type_, expected_value, actual_value):
    expected = ExpectedResult(parse_columns(f"v {type_}"), ((expected_value,),))
    assert judge_rows(expected, [(expected_value,)]) == PASS
    assert judge_rows(expected, [(actual_value,)]).verdict == "wrong"


@pytest.mark.parametrize(
    ("reason", "verdict", "verdict_if_dropped"),
    [
        ("unsupported", "refused", "refused"),
        ("syntax", "refused", "refused"),
        ("missing", "error", "pass"),
        ("failed", "error", "error"),
        ("timeout", "error", "error"),
        ("undecodable", "unknown", "unknown"),
        ("infrastructure", "unknown", "unknown"),
    ],
)
def test_failure_passes_only_as_missing_error_for_dropped_table(reason, verdict, verdict_if_dropped):
    assert judge_read(ExpectedResult(COLUMNS, ()), Failed(reason, "no")).verdict == verdict
    assert judge_read(ExpectedResult(COLUMNS, (), absent=True), Failed(reason, "no")).verdict == verdict_if_dropped


def test_reading_dropped_table_is_wrong_even_without_rows():
    assert judge_read(ExpectedResult(COLUMNS, (), absent=True), Answer(())).verdict == "wrong"


@pytest.mark.parametrize(
    ("reported", "verdict"),
    [
        ("ID int, U string", "pass"),
        ("u string, id int", "wrong"),
        ("id long, u string", "wrong"),
        ("id int", "wrong"),
        ("id int, u string, more int", "wrong"),
    ],
)
def test_schema_compares_names_order_and_types(reported, verdict):
    assert judge_schema(parse_columns("id int, u uuid"), parse_columns(reported), {"uuid": STRING}).verdict == verdict


@pytest.mark.parametrize(
    ("stored", "wrong_manifest_paths", "blame"),
    [
        ([1, 2], (), "reader"),
        ([1, 2], [("id",)], "writer"),
        ([1, 2], [("other",)], "reader"),
        ([1], (), "writer"),
        ([1, 3], (), "undetermined"),
        (None, (), "undetermined"),
    ],
)
def test_blame_depends_on_stored_files(stored, wrong_manifest_paths, blame):
    schema, read = parse_columns("id int"), Select(Source("t"), (), (Condition(("id",), INT, ">", (0,)),))
    expected, actual = evaluate_read(read, schema, ((1,), (2,))), [(1,)]
    evidence = stored and Evidence(schema, tuple((n,) for n in stored), frozenset(wrong_manifest_paths))
    assert assign_blame(judge_rows(expected, actual), read, expected, actual, evidence).blame == blame


def test_signature_keeps_cause_and_masks_run_details():
    signature = create_error_signature("IOException: 'a' at line 3 of file:/tmp/x/1.orc in repro_t\n\tat Frame", ["a"])
    assert signature == create_error_signature("IOException: 'b' at line 41 of file:/var/y/2.orc in repro_u", ["B"])
    assert create_error_signature("Duplicate key s$_$_$x") == create_error_signature("Duplicate key s$_$_$y")
    assert signature != create_error_signature("EOFException: 'a' at line 3 of file:/tmp/x/1.orc in repro_t", ["a"])


def test_wrong_is_the_worst_verdict():
    assert get_worst_verdict(["pass", "wrong", "unknown", "error"]) == "wrong"
    assert get_worst_verdict(["pass", "refused", "blocked"]) == "refused"
