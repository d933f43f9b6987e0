"""Evolution by field id, row changes and history."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossberg.model.replay import replay_plan
from crossberg.plan import steps
from crossberg.plan.parser import parse_column, parse_columns, parse_spec, parse_type
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Point, Source
from crossberg.plan.steps import Plan, Step
from crossberg.plan.types import INT, LONG, STRING, Field, InvalidPlanError
from crossberg.plan.values import coerce_value

COLUMNS = "id int, note string"
FIRST, TAG, BRANCH = Point("snapshot", "first"), Point("tag", "v1"), Point("branch", "work")


def create_rows(*rows, columns=COLUMNS):
    schema = parse_columns(columns)
    return steps.Rows(schema, tuple(coerce_value(row, schema) for row in rows))


def insert_rows(*rows, columns=COLUMNS, **options):
    return steps.Insert(create_rows(*rows, columns=columns), **options)


def create_table(columns=COLUMNS, spec="", **options):
    return steps.Create(parse_columns(columns), spec=parse_spec(spec), **options)


def add_column(column):
    return steps.AddColumn(*parse_column(column))


def filter_by_id(operator, *operands):
    return (Condition(("id",), INT, operator, operands),)


def replay_actions(*actions):
    return replay_plan(Plan(tuple(action if isinstance(action, Step) else Step(action) for action in actions)))


def replay_rows(*actions, at=None):
    return list(replay_actions(*actions).get_contents(Source("t", at))[1])


START = (create_table(), insert_rows((1, "a"), (2, None), (None, "c")))


@pytest.mark.parametrize(
    ("changes", "row"),
    [
        ([steps.DropColumn(("note",)), add_column("note string")], (1, None)),
        ([steps.RenameColumn(("note",), "old"), add_column("note string")], (1, "a", None)),
        ([steps.MoveColumn(("note",), None)], ("a", 1)),
        ([add_column("x int"), steps.MoveColumn(("x",), "id")], (1, None, "a")),
        ([steps.Widen(("id",), LONG)], (1, "a")),
    ],
)
def test_old_rows_follow_field_ids(changes, row):
    assert replay_rows(*START, *changes)[0] == row


def test_fields_evolve_inside_lists_and_maps():
    columns = "m map<string, list<struct<a: int, b: int>>>"
    start = (create_table(columns), insert_rows(({"k": [(1, 2), None]},), columns=columns))
    changes = (steps.DropColumn(("m", "value", "element", "a")), add_column("m.value.element.a int"))
    assert replay_rows(*start, *changes) == [((("k", ((2, None), None)),),)]


def test_old_rows_keep_the_initial_default_and_new_rows_take_the_current_one():
    added = steps.AddColumn((), Field("n", INT, default=5, initial=5))
    only_id = insert_rows((2,), columns="id int", named=True)
    rows = replay_rows(create_table(version=3), insert_rows((1, "a")), added, steps.SetDefault(("n",), 6), only_id)
    assert rows == [(1, "a", 5), (2, None, 6)]


def test_spec_follows_a_rename():
    table = replay_actions(create_table(spec="bucket(4, id)"), steps.RenameColumn(("id",), "key")).get_table("t")
    assert table.spec == parse_spec("bucket(4, key)")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["drop", "add", "rename", "first"]), *[st.sampled_from("abcd")] * 2)))
def test_any_evolution_agrees_with_editing_a_dict(edits):
    columns = "id int, a int, b int"
    actions, row = [create_table(columns), insert_rows((0, 1, 2), columns=columns)], {"id": 0, "a": 1, "b": 2}
    for edit, name, other in edits:
        if edit == "add" and name not in row:
            actions.append(add_column(f"{name} int"))
            row[name] = None
        elif edit == "drop" and name in row:
            actions.append(steps.DropColumn((name,)))
            del row[name]
        elif edit == "rename" and name in row and other not in row:
            actions.append(steps.RenameColumn((name,), other))
            row = {other if key == name else key: value for key, value in row.items()}
        elif edit == "first" and name in row:
            actions.append(steps.MoveColumn((name,), None))
            row = {name: None} | row
    schema, rows = replay_actions(*actions).get_contents(Source("t"))
    assert (schema.names, rows) == (tuple(row), (tuple(row.values()),))


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        (steps.Delete(filter_by_id("<>", 1)), [(1, "a"), (None, "c")]),
        (steps.Delete(filter_by_id("NOT IN", 2)), [(2, None), (None, "c")]),
        (steps.Delete(filter_by_id("IS NULL")), [(1, "a"), (2, None)]),
        (steps.Truncate(), []),
        (
            steps.Update(create_rows(("z",), columns="note string"), filter_by_id(">=", 2)),
            [(1, "a"), (2, "z"), (None, "c")],
        ),
        (steps.Overwrite(create_rows((0, "z")), filter_by_id("<", 2)), [(2, None), (None, "c"), (0, "z")]),
        (steps.Merge(create_rows((2, "z"), (None, "n"))), [(1, "a"), (2, "z"), (None, "c"), (None, "n")]),
        (steps.Merge(create_rows((2, "z"), (4, "n")), "delete"), [(1, "a"), (None, "c"), (4, "n")]),
        (steps.EqualityDelete(create_rows((None,), columns="note string")), [(1, "a"), (None, "c")]),
        (steps.InsertFrom("t", filter_by_id("=", 1)), [(1, "a"), (2, None), (None, "c"), (1, "a")]),
        (Step(steps.Truncate(), rejected=True), [(1, "a"), (2, None), (None, "c")]),
    ],
)
def test_row_change_produces_expected_rows(change, rows):
    assert replay_rows(*START, change) == rows


def test_dynamic_overwrite_replaces_only_its_partitions():
    start = (create_table(spec="truncate(10, id)"), insert_rows((1, "a"), (11, "b"), (None, "c")))
    overwrite = steps.Overwrite(create_rows((9, "z"), (None, "n")), dynamic=True)
    assert replay_rows(*start, overwrite) == [(11, "b"), (9, "z"), (None, "n")]


def test_snapshots_and_tags_keep_schema_and_branches_use_table_schema():
    refs = (steps.Mark("first"), steps.CreateRef(TAG), steps.CreateRef(BRANCH))
    actions = (
        create_table(),
        insert_rows((1, "a")),
        *refs,
        steps.DropColumn(("note",)),
        insert_rows((2,), columns="id int"),
    )
    assert [replay_rows(*actions, at=point) for point in (FIRST, FIRST.time, TAG)] == [[(1, "a")]] * 3
    assert replay_rows(*actions, at=BRANCH) == [(1,)]


def test_branch_reaches_main_only_by_fast_forward():
    actions = (create_table(), insert_rows((1, "a")), steps.CreateRef(BRANCH), insert_rows((2, "b"), branch="work"))
    assert replay_rows(*actions) == [(1, "a")]
    assert replay_rows(*actions, steps.FastForward("work")) == [(1, "a"), (2, "b")]


def test_rollback_restores_rows_but_not_the_schema():
    actions = (
        create_table(),
        insert_rows((1, "a")),
        steps.Mark("first"),
        insert_rows((2, "b")),
        add_column("x int"),
        steps.Rollback(FIRST),
    )
    assert replay_rows(*actions) == [(1, "a", None)]


def test_expiry_keeps_only_referenced_snapshots():
    actions = (*START, steps.Mark("first"), insert_rows((4, "d")), steps.CreateRef(TAG), insert_rows((5, "e")))
    table = replay_actions(*actions, steps.Maintain("expire-snapshots")).get_table("t")
    assert [commit.expired for commit in table.commits.values()] == [True, False, False]


def test_replaced_table_keeps_its_history():
    actions = (create_table(), insert_rows((1, "a")), steps.Mark("first"), replace(create_table("x int"), replace=True))
    assert (replay_rows(*actions), replay_rows(*actions, at=FIRST)) == ([], [(1, "a")])


def test_concurrent_inserts_are_all_applied():
    parallel = steps.Parallel((Step(insert_rows((1, "a"))), Step(insert_rows((2, "b")))))
    assert sorted(replay_rows(create_table(), parallel)) == [(1, "a"), (2, "b")]


NAN_DELETE = steps.Delete((Condition(("d",), parse_type("double"), ">", (1.0,)),))


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([create_table(), create_table()], "already exists"),
        ([create_table(), steps.DropTable(), insert_rows((1, "a"))], "was dropped"),
        ([create_table("v variant")], "format version 3"),
        ([create_table(), add_column("id int")], "its own name"),
        ([create_table(), add_column("x int not null")], "without a default"),
        ([create_table(), steps.Widen(("id",), STRING)], "cannot be widened"),
        ([create_table("d decimal(9,2)"), steps.Widen(("d",), parse_type("decimal(18,3)"))], "cannot be widened"),
        ([create_table(spec="id"), steps.DropColumn(("id",))], "partition spec"),
        ([create_table("id int not null, note string"), insert_rows((None, "a"))], "is required"),
        ([create_table(), steps.Upgrade(1)], "cannot be upgraded"),
        ([create_table(version=1), steps.EqualityDelete(create_rows((1, "a")))], "format version 2"),
        ([*START, steps.Merge(create_rows((1, "x"), (1, "y")))], "several source rows"),
        ([*START, steps.Overwrite(create_rows((5, "x")), filter_by_id("=", 1))], "must match"),
        (
            [create_table("d double"), insert_rows((float("nan"),), columns="d double"), NAN_DELETE],
            "legitimately differ",
        ),
        ([*START, steps.CreateRef(BRANCH), insert_rows((4, "d")), steps.FastForward("work")], "not an ancestor"),
        ([create_table(), steps.Parallel((Step(insert_rows((1, "a"))), Step(steps.Truncate())))], "any order"),
    ],
)
def test_illegal_action_is_rejected(actions, message):
    with pytest.raises(InvalidPlanError, match=message):
        replay_actions(*actions)
