"""How the model applies changes other than row changes."""

import pytest

from crossberg import col, scenario
from crossberg.errors import UsageError
from crossberg.judge.reads import judge_rows
from crossberg.model.answers import ExpectedResult, compute_expected_result
from crossberg.model.replay import replay_plan
from crossberg.model.state import ANY_FORMAT
from crossberg.plan.parser import parse_columns, parse_order
from crossberg.plan.reads import Aggregate, Source
from crossberg.plan.types import find_field


def replay_change(change, columns="id int, n int not null, s struct<a: decimal(4,1), b: int>", **options):
    def record_steps(t):
        t.create(columns, **options)
        change(t)

    return replay_plan(scenario("a/b", feature="f")(record_steps).expand_variants()[0].plan)


def test_create_stores_table_options():
    options = {"format": "orc", "version": 1, "properties": {"k": "v"}, "comment": "c", "located": True}
    table = replay_change(lambda t: t.insert((1,)), "id int", order="id", **options).get_table("t")
    assert {name: getattr(table, name) for name in options} == options and table.name == "t"
    assert (table.commits[1].format, table.commits[1].order) == ("orc", parse_order("id"))


@pytest.mark.parametrize(
    ("change", "attribute", "value"),
    [
        (lambda t: t.rename("u"), "name", "u"),
        (lambda t: t.set_properties({"b": "2"}), "properties", {"a": "1", "b": "2"}),
        (lambda t: t.set_format("avro"), "format", "avro"),
        (lambda t: t.upgrade(3), "version", 3),
        (lambda t: (t.set_order("n desc"), t.rename_column("n", "m")), "order", parse_order("m desc")),
    ],
)
def test_table_change_updates_attribute(change, attribute, value):
    assert getattr(replay_change(change, properties={"a": "1"}).get_table("t"), attribute) == value


def test_column_changes_affect_only_target_column():
    def apply_changes(t):
        t.widen("s.a", "decimal(9,1)")
        t.make_optional("n")
        t.comment_column("id", "c")
        t.move_column("id", after="n")
        t.drop_column("s.b")

    schema = (
        replay_change(apply_changes, "id int, n int not null, r struct<b: int>, s struct<a: decimal(4,1), b: int>")
        .get_table("t")
        .schema
    )
    assert str(schema) == "struct<n: int, id: int, r: struct<b: int>, s: struct<a: decimal(9,1)>>"
    assert (find_field(schema, ("n",)).required, find_field(schema, ("id",)).doc) == (False, "c")


def test_only_view_reflects_later_inserts():
    def apply_changes(t):
        t.insert((1,))
        t.other("view").create_view(t)
        t.other("copy").create(t)
        t.other("twin").register(t)
        t.insert((2,))

    catalog_state = replay_change(apply_changes, "id int")
    assert [catalog_state.get_contents(Source(key))[1] for key in ("view", "copy", "twin")] == [
        ((1,), (2,)),
        ((1,),),
        ((1,),),
    ]
    assert [table.name for table in catalog_state.tables.values()] == ["t", "view", "copy", "twin"]


def test_dropped_table_can_be_recreated():
    assert replay_change(lambda t: t.drop()).dropped.keys() == {"t"}
    assert replay_change(lambda t: (t.drop(), t.create("id int"))).dropped == {}


def test_raw_statement_commits_declared_rows():
    table = replay_change(lambda t: (t.sql("anything"), t.expect((7,))), "id int").get_table("t")
    assert (table.get_rows(), table.commits[1].operations) == (((7,),), frozenset())


def test_migration_starts_a_history_with_the_same_rows():
    table = replay_change(lambda t: (t.insert((1,)), t.maintain("migrate")), "id int", plain=True).get_table("t")
    assert (table.is_iceberg, table.get_rows(), table.format) == (True, ((1,),), ANY_FORMAT)
    assert [(commit.parent, commit.operations) for commit in table.commits.values()] == [(None, {"append"})]


@pytest.mark.parametrize(
    ("change", "operations"),
    [
        (lambda t: t.delete(col("id") == 9), set()),
        (lambda t: t.delete(col("id") == 1), {"delete", "overwrite"}),
        (lambda t: t.merge((2,)), {"delete", "overwrite", "append"}),
    ],
)
def test_commit_lists_legal_snapshot_operations(change, operations):
    assert (
        replay_change(lambda t: (t.insert((1,)), change(t)), "id int").get_table("t").commits[2].operations
        == operations
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.upgrade(2),
        lambda t: t.upgrade(4),
        lambda t: t.widen("d", "decimal(4,1)"),
        lambda t: t.widen("d", "decimal(9,2)"),
        lambda t: t.set_order("absent"),
        lambda t: t.insert((None, [None], {"k": 1})),
        lambda t: t.insert((None, [1], {"k": None})),
        lambda t: (t.insert((None, None, None)), t.tag("x"), t.branch("x")),
        lambda t: (t.insert((None, None, None)), t.drop_ref(ref := t.tag("x")), t.check(ref)),
        lambda t: t.other("u").create("id int", format="csv"),
    ],
)
def test_invalid_change_raises_usage_error(change):
    with pytest.raises(UsageError) as error_info:
        replay_change(change, "d decimal(4,1), l list<int not null>, m map<string, int not null>")
    assert "Error: " not in str(error_info.value)


def test_aggregate_handles_several_columns_and_all_nulls():
    expected = compute_expected_result(
        Aggregate(Source("t"), (("a",), ("b",))), replay_change(lambda t: t.insert((1, None)), "a int, b int"), {}
    )
    assert (len(expected.columns.fields), expected.rows, expected.reference) == (6, ((1, 1, 1, 0, None, None),), None)


def test_among_allows_extra_rows_and_signatures_exclude_snapshot_ids():
    assert judge_rows(ExpectedResult(parse_columns("n int"), ((1,),), among=True), [(1,), (2,)]).verdict == "pass"
    for name, signature_count in ("snapshot_id", 1), ("n", 2):
        assert (
            len({judge_rows(ExpectedResult(parse_columns(f"{name} long"), ()), [(n,)]).signature for n in (5, 6)})
            == signature_count
        )
