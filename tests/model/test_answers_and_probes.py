"""The expected result of each kind of read, and the probes derived for a table."""

from collections import Counter
from functools import cache

import pytest

from crossberg import col, scenario
from crossberg.model import probes
from crossberg.model.answers import compute_expected_result, get_ambiguous_extremes
from crossberg.model.checksums import (
    ColumnProjection,
    compute_checksum,
    format_serialized_value,
    get_projections,
    join_checksums,
    serialize_value,
)
from crossberg.model.predicates import evaluate_condition, is_ambiguous
from crossberg.model.replay import replay_plan
from crossberg.plan.parser import parse_columns, parse_spec, parse_type
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Aggregate, Join, Lineage, Metadata, Point, Query, Select, Source
from crossberg.plan.types import INT, InvalidPlanError

T, NAN, DOUBLE = Source("t"), float("nan"), parse_type("double")


def build_state(function):
    return replay_plan(scenario("a/b", feature="f")(function).expand_variants()[0].plan)


def cache_state(function):
    """Build the state on first use, since pytest would run a scenario declared at import on the engines."""
    return cache(lambda: build_state(function))


@cache_state
def get_sales_state(t):
    t.create("id int, region string", partition="region")
    t.insert((1, "east"), (2, None))
    first = t.snapshot("first")
    t.tag("v1")
    t.insert((3, "east"))
    t.insert((4, "west"))
    t.rollback(first)
    t.insert((5, "east"))
    other, gone = t.other("u"), t.other("gone")
    other.create("n long, region string")
    other.insert((10, "east"), (11, None), (12, "west"))
    gone.create("id int")
    gone.drop()


def describe_expected(read, catalog_state=None):
    expected = compute_expected_result(read, catalog_state or get_sales_state(), {n: 100 + n for n in range(9)})
    return ", ".join(f"{f.name} {f.type}" for f in expected.columns.fields), sorted(expected.rows, key=repr)


@pytest.mark.parametrize(
    ("read", "columns", "rows"),
    [
        (Select(T), "id int, region string", [(1, "east"), (2, None), (5, "east")]),
        (Select(Source("t", Point("tag", "v1")), (("id",),)), "id int", [(1,), (2,)]),
        (Aggregate(T), "count(*) long", [(3,)]),
        (Aggregate(T, (("id",),)), "count(id) long, min(id) int, max(id) int", [(3, 1, 5)]),
        (Join(T, Source("u"), ("region",)), "left int, right long", [(1, 10), (5, 10)]),
        (Lineage(T, ((1, 0),)), "id int, row_id long", [(1, 0)]),
        (Query(T, "q", ""), "id int, region string", [(1, "east"), (2, None), (5, "east")]),
        (Query(T, "q", "", rows=((9, None),)), "id int, region string", [(9, None)]),
        (Query(T, "q", "", columns=parse_columns("n int"), rows=((9,),)), "n int", [(9,)]),
        (Metadata(T, "snapshots"), "snapshot_id long, appended boolean", [(n, True) for n in range(101, 105)]),
        (
            Metadata(T, "history"),
            "snapshot_id long, is_current_ancestor boolean",
            [(101, True), (101, True), (102, False), (103, False), (104, True)],
        ),
        (Metadata(T, "manifests"), "added_snapshot_id long", [(101,), (104,)]),
        (Metadata(T, "files"), "file_format string, records long", [("PARQUET", 3)]),
        (Metadata(T, "partitions"), "identity(region) string, records long", [("east", 2), (None, 1)]),
        (
            Metadata(T, "refs"),
            "name string, type string, snapshot_id long",
            [("main", "BRANCH", 104), ("v1", "TAG", 101)],
        ),
    ],
)
def test_read_has_expected_columns_and_rows(read, columns, rows):
    assert describe_expected(read) == (columns, rows)


def test_dropped_table_and_expired_snapshot_are_absent():
    def record_steps(t):
        t.create("id int")
        t.insert((1,), (2,))
        t.snapshot("old")
        t.delete(col("id") == 1)
        t.maintain("expire-snapshots")

    expired = build_state(record_steps)
    assert (
        compute_expected_result(Select(Source("gone")), get_sales_state(), {}).absent
        and not compute_expected_result(Select(T), expired, {}).absent
    )
    assert compute_expected_result(Select(Source("t", Point("snapshot", "old"))), expired, {}).absent
    assert describe_expected(Metadata(T, "snapshots"), expired)[1] == [(102, False)]
    assert compute_expected_result(Query(T, "q", "", among=True), get_sales_state(), {}).among


@pytest.mark.parametrize(
    ("values", "candidates"),
    [
        ([1.0, 2.0, 3.0], "[]"),
        ([1.0, 2.0, 3.0, NAN], "[1.0, 3.0, nan]"),
        ([0.0, -0.0, 1.0], "[-0.0, 0.0, 1.0]"),
        ([-1.0, 0.0, -0.0, 1.0], "[]"),
    ],
)
def test_extremes_are_ambiguous_only_with_nan_or_signed_zeros(values, candidates):
    assert repr(get_ambiguous_extremes(values)) == candidates


@pytest.mark.parametrize(
    ("constant", "value", "is_expected"),
    [(1.0, NAN, True), (NAN, 1.0, True), (0.0, -0.0, True), (0.0, 0.0, False), (1.0, 2.0, False), (1.0, None, False)],
)
def test_comparison_is_ambiguous_only_with_nan_or_signed_zeros(constant, value, is_expected):
    assert is_ambiguous(Condition(("d",), DOUBLE, "=", (constant,)), value) == is_expected


@pytest.mark.parametrize(
    ("operator", "matching"),
    [
        ("=", [2]),
        ("<>", [1, 3]),
        ("<", [1]),
        ("<=", [1, 2]),
        (">", [3]),
        (">=", [2, 3]),
        ("IN", [2]),
        ("NOT IN", [1, 3]),
        ("IS NULL", [None]),
        ("IS NOT NULL", [1, 2, 3]),
    ],
)
def test_operator_matches_expected_values(operator, matching):
    assert [v for v in (None, 1, 2, 3) if evaluate_condition(Condition(("n",), INT, operator, (2,)), v)] == matching


@cache_state
def get_readings_state(t):
    t.create("id int, note string, d double, s struct<a: int not null>")
    t.insert((1, "apple", 1.0, (7,)), (2, "pe%ar", NAN, None), (3, None, 3.0, (8,)))


def list_probe_names(catalog_state, budget=None):
    return [probes.format_read_name(probe) for probe in probes.derive_probes(catalog_state, T, budget)]


def test_ambiguous_rows_require_reference_query():
    expected = compute_expected_result(
        Select(T, (("id",),), (Condition(("d",), DOUBLE, ">", (2.0,)),)), get_readings_state(), {}
    )
    assert (expected.rows, expected.ambiguous_rows, repr(expected.reference.values)) == (((3,),), ((2,),), "(nan,)")
    expected = compute_expected_result(Aggregate(T, (("d",),)), get_readings_state(), {})
    assert (expected.rows[0][0], expected.reference.type, len(expected.reference.orderings)) == (3, DOUBLE, 6)
    with pytest.raises(InvalidPlanError, match="aggregate it alone"):
        compute_expected_result(Aggregate(T, (("id",), ("d",))), get_readings_state(), {})


def test_statistics_filters_come_first_and_budget_is_respected():
    assert list_probe_names(get_readings_state(), 3) == [
        "filter d > 3.0",
        "filter s.a IS NULL",
        "filter note = 'pe%ar' AND s IS NULL AND s.a IS NULL",
        "aggregate *",
        "aggregate note",
    ]
    assert list_probe_names(get_readings_state(), 0) == ["aggregate *"]
    assert list_probe_names(get_readings_state())[probes.MAX_FILTERS :] == [
        "aggregate *",
        "aggregate note",
        "aggregate d",
        "aggregate s.a",
    ]


def test_column_gets_every_operator_at_its_bounds():
    def record_steps(t):
        t.create("id int, n int")
        t.insert((1, 10), (2, 20), (3, 30), (4, 40), (5, 50))

    numbers = build_state(record_steps)
    filters = {name.removeprefix("filter n ") for name in list_probe_names(numbers)}
    bounds = {"= 10", "> 40", "< 20", "IN (50, 30, 10)", "<> 30", ">= 50", "<= 10", "NOT IN (10, 20)"}
    assert filters >= bounds | {"IS NULL", "IS NOT NULL"}
    assert all(
        probe.paths == (("id",),) for probe in probes.derive_probes(numbers, T, None) if isinstance(probe, Select)
    )


def test_filters_target_changed_columns_and_prefixes_exclude_wildcards():
    def record_steps(t):
        t.create("id int, a int, b string")
        t.insert((1, 1, "apple"), (2, 2, "pe%ar"))
        t.rename_column("b", "c")

    renamed = build_state(record_steps)
    conditions = [
        p.where[0] for p in probes.derive_probes(renamed, T, None) if isinstance(p, Select) and len(p.where) == 1
    ]
    assert Counter(condition.path for condition in conditions).keys() == {("c",)}
    assert [c.values for c in conditions if c.operator == "STARTS WITH"] == [("pe",)]


def test_key_column_is_unique_integer_column():
    schema = parse_columns("s string, a int, b long, c long")
    assert probes.find_key_column(schema, (("x", 1, None, 1), ("y", 1, 2, 2))) == (("c",),)
    assert probes.find_key_column(schema, (("x", 1, 1, 1), ("y", 1, 1, 1))) == ()


def test_compound_probes_are_split_and_failed_columns_removed():
    a, b = (Condition((name,), INT, "IS NULL") for name in "ab")
    row_filter, both = Select(T, (("id",),), (a, b)), Aggregate(T, (("a",), ("b",)))
    assert probes.split_probe(row_filter) == [Select(T, (("id",),), (a,)), Select(T, (("id",),), (b,))]
    assert probes.split_probe(both) == [Aggregate(T, (("a",),)), Aggregate(T, (("b",),))]
    assert probes.split_probe(Select(T, (), (a,))) == probes.split_probe(Aggregate(T, (("a",),))) == []
    assert probes.get_used_columns(row_filter) == {"id", "a", "b"}
    assert probes.remove_columns(row_filter, {"a"}) == Select(T, (("id",),), (b,))
    assert probes.remove_columns(both, {"a"}) == Aggregate(T, (("b",),))
    assert probes.remove_columns(Aggregate(T), {"a"}) == Aggregate(T)
    assert [
        probes.remove_columns(*pair) for pair in ((row_filter, {"id"}), (row_filter, {"a", "b"}), (both, {"a", "b"}))
    ] == [None] * 3


def test_replacing_partition_field_keeps_other_fields():
    def record_steps(t):
        t.create("id int, a int, b int", partition="a, b")
        t.replace_partition_field("a", "bucket(2, id)")

    assert build_state(record_steps).get_table("t").spec == parse_spec("b, bucket(2, id)")


def test_maintenance_commits_only_on_a_table_with_a_snapshot():
    def record_steps(t):
        t.create("id int")
        t.maintain("compact")
        t.insert((1,))
        t.maintain("compact")

    commits = build_state(record_steps).get_table("t").commits
    assert [commit.operations for commit in commits.values()] == [{"append"}, {"replace"}]


def test_checksums_distinguish_nested_values_but_ignore_map_order():
    lists, maps = parse_type("list<string>"), parse_type("map<string, struct<a: int>>")
    values = [(), (None,), ("",), ("a", "b"), ("b", "a"), ("a,b",), None]
    assert len({serialize_value(value, lists) for value in values}) == len(values)
    entries = ("a", (1,)), ("b", (2,))
    assert (
        serialize_value(entries, maps)
        == serialize_value(entries[::-1], maps)
        != serialize_value((("a", (2,)), ("b", (1,))), maps)
    )
    assert (compute_checksum(None), compute_checksum("123456789"), join_checksums([None, ""])) == (
        0,
        0xCBF43926 % 1_000_000_007 + 1,
        "0,1",
    )
    projections = get_projections(parse_columns("s struct<a: int>, l list<int>, v variant"))
    assert list(map(str, projections)) == ["NULLs of s", "s.a", "size of l", "l", "NULLs of v"]
    assert format_serialized_value(serialize_value(-2.5, DOUBLE), ColumnProjection(("d",), DOUBLE)) == "-2.5"
