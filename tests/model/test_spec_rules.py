"""Rules of the Iceberg spec and docs that decide what the model expects, and what it rejects at load."""

import pytest

from crossberg import col, scenario
from crossberg.errors import UsageError
from crossberg.judge.reads import judge_rows
from crossberg.judge.stored import CatalogEntry, Snapshot
from crossberg.model import rows as rows_module
from crossberg.model.answers import accept_new_row_ids, compute_expected_result
from crossberg.model.replay import replay_plan
from crossberg.plan.reads import Lineage, Metadata, Point, Select, Source
from crossberg.plan.types import find_field
from crossberg.plan.values import DAY

MAIN_SOURCE = Source("t")
NAN = float("nan")


def build_plan(function, version=2):
    return scenario("a/b", feature="f", versions=[version])(function).expand_variants()[0].plan


def build_state(function, version=2):
    return replay_plan(build_plan(function, version))


def assert_rejected(function, message, version=2):
    with pytest.raises(UsageError, match=message):
        build_plan(function, version)


def create_view(t):
    base = t.other("base")
    base.create("city string, fruit string, n int")
    base.insert(("Oslo", "plum", 1))
    t.create_view(base)
    return base


def test_view_keeps_its_columns_when_the_table_moves_and_adds_columns():
    def record_steps(t):
        base = create_view(t)
        base.move_column("fruit")
        base.add_column("note string")
        base.insert(("pear", "Rome", 2, "new"))

    schema, rows = build_state(record_steps).get_contents(MAIN_SOURCE)
    assert (schema.names, rows) == (("city", "fruit", "n"), (("Oslo", "plum", 1), ("Rome", "pear", 2)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, base: base.drop_column("city"), "no longer has a column 'city'"),
        (lambda t, base: base.rename_column("city", "town"), "no longer has a column 'city'"),
        (lambda t, base: base.widen("n", "long"), "no longer has a column 'n' of type int"),
        (lambda t, base: base.rename("other"), "is renamed"),
        (lambda t, base: t.insert(("a", "b", 1)), "is a view"),
    ],
)
def test_view_without_a_defined_result_is_rejected(change, message):
    assert_rejected(lambda t: change(t, create_view(t)), message)


def evolve_spec(t):
    t.create("id int, p string, q string", partition="p")
    t.insert((1, "a", "x"), (2, "b", "x"))
    t.add_partition_field("q")
    t.insert((3, "a", "x"), (4, "a", "y"))


def test_dynamic_overwrite_keeps_rows_of_an_earlier_spec():
    catalog_state = build_state(lambda t: (evolve_spec(t), t.overwrite((5, "a", "x"), dynamic=True)))
    assert [row[0] for row in catalog_state.get_table("t").get_rows()] == [1, 2, 4, 5]


def test_dynamic_overwrite_of_an_unpartitioned_table_replaces_all_rows():
    def record_steps(t):
        evolve_spec(t)
        t.drop_partition_field("p")
        t.drop_partition_field("q")
        t.overwrite((5, "c", "z"), dynamic=True)

    assert build_state(record_steps).get_table("t").get_rows() == ((5, "c", "z"),)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.maintain("compact"),
        lambda t: t.delete(col("id") == 2),
        lambda t: t.update({"id": 9}, col("id") == 1),
        lambda t: t.drop_partition_field("q"),
    ],
)
def test_dynamic_overwrite_is_rejected_if_the_spec_of_a_row_depends_on_the_engine(change):
    assert_rejected(
        lambda t: (evolve_spec(t), change(t), t.overwrite((5, "a", "x"), dynamic=True)), "current spec only"
    )


def test_overwrite_filter_must_be_a_partition_of_every_row():
    catalog_state = build_state(lambda t: (evolve_spec(t), t.overwrite((5, "a", "x"), where=col("p") == "a")))
    assert [row[0] for row in catalog_state.get_table("t").get_rows()] == [2, 5]
    assert_rejected(lambda t: (evolve_spec(t), t.overwrite((5, "a", "x"), where=col("q") == "x")), "not be partitioned")


def replace_table(t, columns):
    t.create("id int, s struct<a: int, b: int>, name string")
    t.insert((1, (2, 3), "x"))
    side = t.branch("side")
    t.create(columns, replace=True)
    t.check(side)


def test_replace_reuses_field_ids_by_name():
    catalog_state = build_state(lambda t: replace_table(t, "s struct<b: int, c: int>, id long, note string"))
    assert catalog_state.get_contents(Source("t", Point("branch", "side")))[1] == (((3, None), 1, None),)


@pytest.mark.parametrize(
    ("columns", "message"),
    [("id int, name date", "cannot be read as date"), ("id int, n int not null", "'n' is required")],
)
def test_branch_that_a_replaced_schema_cannot_read_is_rejected(columns, message):
    assert_rejected(lambda t: replace_table(t, columns), message)


@pytest.mark.parametrize("type_name", ["timestamp", "timestamp_ns"])
def test_date_widens_to_timestamp_in_version_3(type_name):
    def record_steps(t):
        t.create("d date, l list<date>", partition="day(d)")
        t.insert(("1970-01-03", ["1969-12-31", None]))
        t.add_column("e date", default="1970-01-02")
        for column in ("d", "l.element", "e"):
            t.widen(column, type_name)

    table = build_state(record_steps, 3).get_table("t")
    assert (table.get_rows(), find_field(table.schema, ("e",)).default) == (((2 * DAY, (-DAY, None), DAY),), DAY)


@pytest.mark.parametrize(
    ("version", "partition", "type_name", "message"),
    [
        (2, "", "timestamp", "before format version 3"),
        (3, "", "timestamptz", "cannot be widened"),
        (3, "bucket(4, d)", "timestamp", "bucket partition field"),
        (3, "d", "timestamp", "identity partition field"),
        (3, "", "timestamp_ns", "out of the range"),
    ],
)
def test_illegal_date_promotion_is_rejected(version, partition, type_name, message):
    def record_steps(t):
        t.create("d date", partition=partition)
        t.insert(("9999-12-31",))
        t.widen("d", type_name)

    assert_rejected(record_steps, message, version)


def list_history(catalog_state, ids):
    return list(compute_expected_result(Metadata(MAIN_SOURCE, "history"), catalog_state, ids).rows)


def test_history_is_the_snapshot_log():
    def record_steps(t):
        t.create("id int")
        t.insert((1,))
        side = t.branch("side")
        t.insert((2,), branch=side)
        t.insert((3,), branch=side)
        t.fast_forward(side)
        t.delete(col("id") == 9)

    assert list_history(build_state(record_steps), {1: 11, 2: 12, 3: 13, 4: 13}) == [(11, True), (13, True)]
    assert list_history(build_state(record_steps), {1: 11, 2: 12, 3: 13, 4: 14}) == [(11, True), (13, True), (14, True)]


def test_time_of_a_snapshot_is_its_first_log_entry():
    catalog_entry = CatalogEntry("", None, snapshot_log=((1, 100), (3, 900), (1, 950)))
    assert [catalog_entry.get_publish_millis(Snapshot(id_, None, 50, "append")) for id_ in (1, 2, 3)] == [100, 50, 900]


def expire_between_tag_and_main(t):
    t.create("id int")
    t.insert((1,))
    first = t.snapshot()
    t.tag("kept")
    t.insert((2,))
    second = t.snapshot()
    t.insert((3,))
    t.maintain("expire-snapshots")
    return first, second


def test_expiry_truncates_the_snapshot_log():
    assert list_history(build_state(expire_between_tag_and_main), {1: 11, 2: 12, 3: 13}) == [(13, True)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, first, second: t.check(first.time), "snapshot log"),
        (lambda t, first, second: t.rollback(first), "has expired"),
        (lambda t, first, second: t.tag("late", at=second), "has expired"),
    ],
)
def test_use_of_expired_history_is_rejected(change, message):
    assert_rejected(lambda t: change(t, *expire_between_tag_and_main(t)), message)


def test_snapshot_survives_expiry_if_the_next_commit_was_skipped():
    def record_steps(t):
        t.create("id int")
        t.insert((1,))
        t.snapshot("first")
        t.maintain("compact")
        t.maintain("expire-snapshots")

    read = Select(Source("t", Point("snapshot", "first")))
    assert [compute_expected_result(read, build_state(record_steps), {1: 11, 2: id_}).absent for id_ in (11, 12)] == [
        False,
        True,
    ]


@pytest.mark.parametrize("operation", ["append", "overwrite"])
def test_snapshots_table_reports_the_stored_operation_where_several_are_legal(operation):
    catalog_state = build_state(lambda t: (t.create("id int"), t.merge((1,))))
    expected = compute_expected_result(Metadata(MAIN_SOURCE, "snapshots"), catalog_state, {1: 11}, {1: operation})
    assert expected.rows == ((11, operation == "append"),)


@pytest.mark.parametrize(
    ("row_ids", "verdict"),
    [
        ((0, 1, 2), "pass"),
        ((0, 3, 2), "pass"),
        ((0, 2, 2), "wrong"),
        ((0, None, 2), "wrong"),
        ((0, -1, 2), "wrong"),
        ((0, 1, 3), "wrong"),
    ],
)
def test_only_an_updated_row_may_get_an_unused_row_id(row_ids, verdict):
    def record_steps(t):
        t.create("id int, n int")
        t.insert((1, 0), (2, 0), (3, 0))
        t.update({"n": 1}, col("id") == 2)

    expected = compute_expected_result(Lineage(MAIN_SOURCE, ((1, 0), (2, 1), (3, 2))), build_state(record_steps, 3), {})
    actual = list(enumerate(row_ids, 1))
    assert judge_rows(accept_new_row_ids(expected, actual), actual).verdict == verdict


def test_parallel_writes_to_a_branch_reach_that_branch():
    def record_steps(t):
        t.create("id int")
        t.insert((1,))
        side = t.branch("side")
        with t.parallel():
            t.insert((2,), branch=side)
            t.insert((3,), branch=side)

    table = build_state(record_steps).get_table("t")
    assert (table.get_rows(), table.get_rows(Point("branch", "side"))) == (((1,),), ((1,), (2,), (3,)))


def test_parallel_steps_must_commute_when_one_loses_its_commit():
    def record_steps(t):
        t.create("id int, n int")
        t.insert((1, 0))
        with t.parallel():
            t.update({"n": 1})
            t.update({"n": 2})
            t.delete()

    assert_rejected(record_steps, "same rows in any order")


def test_compound_filter_is_ambiguous_only_for_rows_matching_other_conditions():
    def record_steps(t):
        t.create("id int, x double")
        t.insert((1, NAN), (2, NAN), (3, 5.0))
        t.filter((col("id") > 1) & (col("x") > 0.0), columns="id")

    plan = build_plan(record_steps)
    (read,) = next(step.action.reads for step in plan.steps if getattr(step.action, "reads", ()))
    expected = compute_expected_result(read, replay_plan(plan), {})
    assert (expected.rows, expected.ambiguous_rows, str(expected.reference.condition)) == (((3,),), ((2,),), "x > 0.0")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.widen("m.key", "long"), "map key"),
        (lambda t: t.make_optional("m.key"), "map key"),
        (lambda t: t.rename_column("m.value", "v"), "has no name"),
        (lambda t: t.set_default("s", (1,)), "default must be NULL"),
        (lambda t: t.add_column("v variant", default=1), "default must be NULL"),
        (lambda t: t.other("u").create("u unknown not null"), "cannot be required"),
        (lambda t: t.set_order("s"), "cannot sort by"),
        (lambda t: t.set_order("m.key"), "cannot sort by"),
        (lambda t: t.equality_delete((1.0,), columns=["x"]), "cannot match on 'x'"),
        (lambda t: t.equality_delete(((1,),), columns=["s"]), "cannot match on 's'"),
        (lambda t: t.merge((-0.0, None, None)), "NaN and -0.0"),
        (lambda t: t.aggregate("s"), "no min and max"),
        (lambda t: t.select("m.value"), "a query cannot name it"),
        (lambda t: t.create("id int", replace=True, version=2), "cannot be replaced by version 2"),
        (lambda t: (t.add_column("n int"), t.maintain("compact"), t.snapshot()), "depends on the engine"),
    ],
)
def test_plan_without_one_legal_outcome_is_rejected(change, message):
    def record_steps(t):
        t.create("x double, s struct<a: int>, m map<int, int>")
        t.insert((0.0, None, None))
        change(t)

    assert_rejected(record_steps, message, 3)


def test_insert_neither_copies_nor_compares_earlier_rows(monkeypatch):
    monkeypatch.setattr(rows_module, "get_identity_key", lambda row: pytest.fail("an insert compared rows"))
    commits = build_state(lambda t: (t.create("id int"), t.insert((1,)), t.insert((2,)))).get_table("t").commits
    assert (commits[2].own_rows, commits[2].rows, commits[2].row_count) == (((2,),), ((1,), (2,)), 2)
