"""Queries without expected rows, on sound and on defective miniature engines."""

from decimal import Decimal

import pytest

from crossberg.plan import steps
from crossberg.plan.reads import Point, ReferenceQuery, Source
from crossberg.plan.template import TableSlot, Template

MANY_ROWS = tuple((n, f"n{n % 7}", n / 8) for n in range(10_000))


def summarize(problems):
    return {cell: [(r.judgement.verdict, r.judgement.blame) for r in results] for cell, results in problems.items()}


@pytest.mark.parametrize(
    "text",
    [
        "SELECT note, count(*) FROM {orders} WHERE id > 1 GROUP BY note",
        "-- a comment\nwith big AS (SELECT * FROM {orders} WHERE id > 1) SELECT id FROM big",
        "SELECT {orders.name}.id, o.note FROM {orders} JOIN {other} o ON o.id = {orders.name}.id",
        "SELECT id FROM {orders} ORDER BY id LIMIT 2",
        "SELECT id, uuid() FROM {orders}",
    ],
)
def test_reader_that_loses_row_is_blamed(script, text):
    script.create().create(table="other")
    if "JOIN" in text:
        text = text.replace("{orders} JOIN {other} o", "{other} o JOIN {orders}")
    problems = script.query(text).run("honest", "dropper")
    (result,) = problems.pop("dropper")
    assert (result.judgement.verdict, result.judgement.blame) == ("wrong", "reader")
    assert result.judgement.missing
    assert str(result.location) == "gate.sql:5"
    assert summarize(problems) == ({"honest": [("blocked", None)]} if "uuid" in text else {})


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("SELECT id FROM {orders} LIMIT 2", "pass"),
        ("SELECT id FROM {orders} ORDER BY note = 'z' LIMIT 2", "blocked"),
        ("SELECT * FROM (SELECT id FROM {orders} LIMIT 2)", "blocked"),
        ("SELECT id FROM {orders} WHERE random() > 0 OR id = random()", None),
        ("SELECT id, row_number() OVER (ORDER BY note IS NULL) FROM {orders}", "blocked"),
    ],
)
def test_choice_left_to_engine_is_not_failure(script, text, verdict):
    problems = summarize(script.create().query(text).run("reverser"))
    allowed = [{}] * (verdict != "blocked") + [{"reverser": [("blocked", None)]}] * (verdict != "pass")
    assert problems in allowed


def test_lost_row_before_first_tie_is_wrong(script):
    script.create().query("SELECT id FROM {orders} ORDER BY id <> 2 LIMIT 3")
    (result,) = script.run("dropper")["dropper"]
    assert (result.judgement.blame, result.judgement.missing) == ("reader", ("(2)",))


def test_empty_table_is_compared(script):
    assert script.create(rows=()).query("SELECT count(*), max(note) FROM {orders}", ((0, None),)).run("honest") == {}


def test_large_table_is_read_from_one_shared_copy(script, workspace):
    script.create(rows=MANY_ROWS).query("SELECT note, sum(size) FROM {orders} GROUP BY note")
    assert summarize(script.run("limited", "dropper")) == {"dropper": [("wrong", "reader")]}
    assert workspace.get_sent_statements("WITH") == []


def test_inexact_literals_are_replaced_by_copy(script):
    assert script.create().query("SELECT note FROM {orders}").run("misquoter") == {}


def test_view_is_expanded(script):
    query = "SELECT id FROM {orders} WHERE id < 4"
    view = steps.DefineView(script.parse(f"CREATE VIEW {{recent}} AS {query}"), script.parse(query))
    script.create().add(view, table="recent").write("DELETE FROM {orders} WHERE id = 1").check("recent")
    script.query("SELECT count(*) FROM (SELECT 1) JOIN {recent}", ((2,),)).query("SELECT id FROM {recent} WHERE 1")
    assert script.run("honest") == {}


def test_earlier_snapshot_is_compared(script):
    script.create().add(steps.Mark("before")).write("DELETE FROM {orders} WHERE id < 4")
    text = Template(("SELECT id FROM ", TableSlot(Source("orders", Point("snapshot", "before")))))
    script.add(steps.Check(derive=False, reads=(ReferenceQuery(Source("orders"), "q", text),)), steps.WRITER)
    problems = script.run("honest", "dropper")
    assert {cell: results[0].judgement.missing for cell, results in problems.items()} == {"dropper": ("(2)",)}


def test_declared_rows_that_differ_blame_no_engine(script):
    script.create().write("DELETE FROM {orders} WHERE note <> 'a'").query("SELECT count(*) FROM {orders}", ((5,),))
    (result,) = script.run("honest")["honest"]
    judgement = result.judgement
    assert (judgement.blame, judgement.missing, judgement.unexpected) == ("scenario", ("(5)",), ("(2)",))
    assert "-- @expect (5)" in result.repro


def test_declared_rows_take_types_of_result(script):
    script.create().query("SELECT sum(size), min(note) FROM {orders} WHERE id < 3", ((Decimal("0.3"), "a"),))
    assert script.run("honest") == {}


def test_consistent_engines_that_differ_share_one_failure(script):
    problems = script.create().query("SELECT avg(id) FROM {orders} WHERE id < 3").run("honest", "rounder")
    ((first,), (second,)) = problems.values()
    assert first.judgement == second.judgement
    assert (first.judgement.verdict, first.judgement.blame) == ("wrong", "dialect")
    assert first.judgement.message.splitlines()[1:] == ["honest: (1.5)", "rounder: (2.0)"]
    assert script.run("rounder", "twin", "honest")["twin"][0].judgement.signature == first.judgement.signature


def test_engine_without_types_does_not_limit_comparison_of_others(script):
    script.create().query("SELECT avg(id) AS untyped FROM {orders} WHERE id < 3")
    assert summarize(script.run("honest", "twin", "misquoter")) == {"misquoter": [("blocked", None)]}
    assert summarize(script.run("honest", "rounder", "misquoter"))["honest"] == [("wrong", "dialect")]


def test_engines_may_choose_different_rows(script):
    problems = script.create().query("SELECT id FROM {orders} LIMIT 1").run("honest", "reverser")
    assert summarize(problems) == {"honest": [("blocked", None)], "reverser": [("blocked", None)]}


@pytest.mark.parametrize("text", ["SELECT nothing_ FROM {orders}", "SELECT FROM {orders}", "SELECT 1 FROM {summary}"])
def test_invalid_query_blames_scenario(script, text):
    (result,) = script.create().query(text).run("honest")["honest"]
    assert result.judgement.verdict in {"error", "refused"}
    assert result.judgement.blame == "scenario"


def test_query_on_wrongly_stored_table_blames_its_writer(script):
    problems = script.create(by="corrupter").query("SELECT note FROM {orders}").run("honest")
    assert [(r.judgement.blame, r.writer) for r in problems["honest"]] == [("writer", "corrupter")]


def test_label_without_engine_is_named(script):
    script.create().query("SELECT id FROM {orders}", engines=("honest", "twin"))
    (result,) = script.run("honest")["write honest"]
    assert result.judgement.message == "Not checked: the queries for twin, because the stack has no such engine"


def test_temporary_view_is_visible_only_to_its_engine(script):
    query = "SELECT id FROM {orders}"
    view = steps.DefineView(script.parse(f"CREATE TEMP VIEW {{recent}} AS {query}"), script.parse(query), (), True)
    script.create().add(view, table="recent").query("SELECT * FROM {recent}")
    assert summarize(script.run("honest", "twin")) == {"twin": [("error", "scenario")]}


def test_tie_with_null_is_not_failure(script):
    script.create(rows=((1, "a", 0.0), (2, None, 0.0), (3, "a", 0.0)))
    problems = script.query("SELECT note FROM {orders} ORDER BY size LIMIT 1").run("reverser")
    assert summarize(problems) == {"reverser": [("blocked", None)]}


def test_limit_leaves_choice_if_column_is_named_after_table(script):
    script.create(rows=((1, "a", 0.0), (2, "b", 0.0), (3, "a", 0.0)))
    script.query("SELECT id + (SELECT count(*) FROM {orders}), note FROM {orders} LIMIT 1")
    assert summarize(script.run("reverser")) == {}


@pytest.mark.parametrize(
    "text", ["SELECT 1", "SELECT id FROM {orders.name}", "SELECT o.id FROM {other} o, {orders.name}"]
)
def test_query_that_is_compared_with_itself_is_named(script, text):
    (result,) = script.create().create(table="other").query(text).run("honest")["honest"]
    assert result.judgement.verdict == "blocked"
    assert "one that its reference cannot replace" in result.judgement.message
