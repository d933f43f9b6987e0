"""Writes that the model cannot replay, on sound and on defective miniature engines."""

from dataclasses import replace

import msgspec
import pytest

from crossberg.executor import TableCheckpoint, adoption
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.types import InvalidPlanError

INSERT_SELECT = "INSERT INTO {other} SELECT id + 10, upper(note), size * 2 FROM {orders}"


def describe(problems):
    return {
        cell: [(r.probe, r.judgement.verdict, r.judgement.blame) for r in found] for cell, found in problems.items()
    }


def get_rows(script, key):
    return sorted(script.context.catalog_state.get_table(key).get_rows(), key=repr)


def add_create_as(script, by="honest", query="SELECT id, note FROM {orders}"):
    text = script.parse(f"CREATE TABLE {{summary}} AS {query}")
    definition = steps.Create(parse_columns("unused int"), steps.DEFAULT_FORMAT, steps.DEFAULT_VERSION)
    return script.add(steps.CreateAs(text, script.parse(query), definition=definition), by, "summary")


def test_rows_of_copy_become_rows_of_model(script):
    script.create().write("UPDATE {orders} SET id = id * 10 WHERE note = 'b'").write(
        "DELETE FROM {orders} WHERE id < 9"
    )
    assert script.check().run("twin") == {}
    assert get_rows(script, "orders") == [(20, "b", 0.2), (30, "b", 0.3)]


def test_write_that_loses_row_fails_in_cell_of_its_engine(script):
    script.create().create(table="other", rows=()).write(INSERT_SELECT, "pruner", "other")
    problems = script.write("DELETE FROM {other} WHERE id = 11", "twin", "other").run()
    assert describe(problems) == {
        "write pruner": [("step 4: other: stored rows", "wrong", "writer")],
        "write twin": [("step 5: not checked", "blocked", None)],
    }
    (result,) = problems["write pruner"]
    assert (result.judgement.missing, str(result.location)) == (("(12, 'B', 0.4)",), "gate.sql:4")


def test_derived_probe_names_last_write(script):
    script.create().write("UPDATE {orders} SET note = 'x'", "twin").create(table="other").check()
    assert {(str(r.location), r.writer) for r in script.run("dropper")["dropper"]} == {("gate.sql:3", "twin")}


@pytest.mark.parametrize(("writer", "verdict", "blame"), [("honest", "blocked", None), ("pruner", "wrong", "writer")])
def test_volatile_column_is_named_and_others_are_compared(script, writer, verdict, blame):
    script.create().create(table="other", rows=())
    script.write("INSERT INTO {other} SELECT id, uuid(), size FROM {orders}", writer, "other").check("other")
    ((result,),) = script.run("twin").values()
    assert (result.judgement.verdict, result.judgement.blame) == (verdict, blame)
    assert verdict == "wrong" or "the values of note" in result.judgement.message


@pytest.mark.parametrize("suffix", ["LIMIT 2", "WHERE random() > 0 ORDER BY random() LIMIT 1"])
def test_write_that_leaves_choice_is_not_blamed(script, suffix):
    script.create().create(table="other", rows=()).write(f"{INSERT_SELECT} {suffix}", "reverser", "other")
    problems = describe(script.check("other").run("twin"))
    assert problems in ({}, {"write reverser": [("step 4: not checked", "blocked", None)]})


@pytest.mark.parametrize(
    ("writer", "text", "verdict", "blame"),
    [
        ("twin", "UPDATE {orders} SET nothing_ = 1", "error", "scenario"),
        ("twin", "UPDATE {orders} SET id = abs(-9223372036854775807 - 1)", "error", "undetermined"),
        ("refuser", "DELETE FROM {orders} WHERE id % 2 = 0", "refused", None),
    ],
)
def test_failed_write_is_attributed(script, writer, text, verdict, blame):
    problems = describe(script.create().write(text, writer).check().run("honest"))
    assert problems == {
        f"write {writer}": [(f"step 3: {text.split()[0].lower()}", verdict, blame)],
        "honest": [("the remaining steps", "blocked", None)],
    }


def test_write_without_reference_is_named(script):
    script.create().add(steps.ReferenceWrite(script.parse("DELETE FROM {orders.name} WHERE id > 1"), "delete"))
    assert describe(script.check().run("twin")) == {"write honest": [("step 3: not checked", "blocked", None)]}
    assert get_rows(script, "orders") == [(1, "a", 0.1)]


def test_write_past_row_limit_stops_the_scenario(script, monkeypatch):
    monkeypatch.setattr(adoption, "MAX_ROWS", 5)
    problems = script.create().write("INSERT INTO {orders} SELECT * FROM {orders}").check().run("twin")
    (result,) = problems["write honest"]
    assert result.judgement.verdict == "blocked"
    assert "has 10 rows, which exceeds the limit of 5" in result.judgement.message


def test_staged_write_is_not_sent(script, workspace):
    script.create().add(steps.SessionCommand(script.parse("SELECT 'spark.wap.branch'")))
    (result,) = script.write("DELETE FROM {orders}").run()["write honest"]
    assert (result.judgement.verdict, workspace.get_sent_statements("DELETE")) == ("blocked", [])


def test_create_as_takes_schema_from_copy(script):
    add_create_as(script.create())
    script.add(steps.Deferred("load", lambda schema: steps.Insert(steps.Rows(schema, ((9, "z"),)))), table="summary")
    assert script.check("summary").run("twin") == {}
    assert get_rows(script, "summary")[-2:] == [(5, None), (9, "z")]


def test_create_as_that_loses_row_is_wrong(script):
    problems = describe(add_create_as(script.create(), "pruner").run())
    assert problems == {"write pruner": [("step 3: summary: stored rows", "wrong", "writer")]}


def test_deferred_step_that_does_not_fit_blames_scenario(script):
    def reject_schema(schema):
        raise InvalidPlanError(f"no column 'size' in {schema.names}")

    problems = add_create_as(script.create()).add(steps.Deferred("load", reject_schema), table="summary").run()
    assert describe(problems) == {"write honest": [("step 4: deferred", "error", "scenario")]}


def test_opaque_statement_is_named_and_model_follows_schema(script):
    script.create().add(steps.Opaque(script.parse("ALTER TABLE {orders} DROP COLUMN note"))).check()
    assert describe(script.run("twin")) == {"write honest": [("step 3: not checked", "blocked", None)]}
    assert get_rows(script, "orders")[0] == (1, 0.1)


def test_opaque_statement_that_loses_rows_fails(script):
    script.create().add(steps.Opaque(script.parse("DELETE FROM {orders} WHERE id = 2"))).check()
    assert describe(script.run("twin")) == {"write honest": [("step 3: orders: stored rows", "wrong", "undetermined")]}


def test_checkpoint_keeps_resolved_rows_and_session(script):
    query = "SELECT id FROM {summary}"
    view = steps.DefineView(script.parse(f"CREATE TEMP VIEW {{recent}} AS {query}"), script.parse(query), (), True)
    add_create_as(script.create().write("UPDATE {orders} SET size = -size")).add(view, table="recent")
    plan = script.check().check("summary").query("SELECT * FROM {recent}", engines=("honest",)).plan
    with script.open_executor(["honest", "dropper"]) as executor:
        context = executor.create_context(replace(plan, steps=plan.steps[:-3]))
        executor.execute_steps(context, 0, "honest", ())
        encoded = msgspec.json.encode(TableCheckpoint.from_context(context, "old", ()))
        checkpoint = msgspec.json.decode(encoded, type=TableCheckpoint)
        restored = checkpoint.restore_context(plan, executor.inspector)
        assert restored.catalog_state == context.catalog_state
        results = executor.execute_steps(restored, checkpoint.step_count, "honest", ["honest", "dropper"])
    verdicts = {name: {r.judgement.verdict for r in results[name].probe_results} for name in ("honest", "dropper")}
    assert verdicts == {"honest": {"pass"}, "dropper": {"pass", "wrong"}}


def test_reducer_resolves_rows_of_each_smaller_plan(workspace):
    workspace.write_file(
        "text.py",
        """
        from crossberg import scenario

        @scenario("mini/text", feature="delete")
        def text(t):
            t.create("id int, note string")
            t.insert((1, "a"), (2, "b"), (3, "c"), (4, "d"))
            t.delete("id % 2 = 1")
            t.query("count", "SELECT count(*) FROM {t}")
        """,
    )
    exit_code, cells = workspace.run_scenarios("honest,dropper", "text.py", "--writer", "honest")
    assert exit_code == 1
    assert {cell.reader: cell.verdict for cell in cells.values()} == {
        None: "pass",
        "honest": "pass",
        "dropper": "wrong",
    }
    for failure in cells["mini/text:honest:dropper"].failures:
        assert failure.blame == "reader"
        assert "-- @expect" in failure.repro
