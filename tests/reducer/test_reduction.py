"""Reduced repros in `run` and `findings reduce`, failure matching, and plan transformations."""

import re

import pytest

from crossberg.judge.probe_id import create_read_probe_id, parse_probe_name
from crossberg.judge.verdicts import Judgement
from crossberg.language.conditions import col
from crossberg.language.scenario import scenario
from crossberg.language.selection import run_scenario_file
from crossberg.model.replay import replay_plan
from crossberg.plan.reads import Select, Source
from crossberg.plan.steps import LIBRARY
from crossberg.reducer import REPRO_POLICY, passes, replay, transforms
from crossberg.reducer.target import FailureTarget
from crossberg.results.signature_file import ReproRecord, read_signature_file

ROWS_SELECTOR = "scenarios.py::mini/rows"
SCAN = Select(Source("t"))
MISSING_ROW = FailureTarget(
    "honest",
    "dropper",
    create_read_probe_id(SCAN),
    0,
    Judgement("wrong", "", "1 missing #a", ("(2, 'b')",), (), "reader"),
)


def get_statements(repro):
    return [re.sub(r"repro_|`", "", line) for line in repro.splitlines() if not line.startswith("--")]


def record_plan(function):
    return scenario("a/b", feature="f")(function).expand_variants()[0].plan


def test_wrong_value_is_reduced_to_its_row_column_and_key(workspace):
    _, cells = workspace.run_scenarios("honest,shifter", ROWS_SELECTOR, "--writer", "honest")
    (failure,) = cells["mini/rows:honest:shifter"].failures
    assert failure.reduced
    assert get_statements(failure.repro) == [
        "CREATE TABLE t (id int, at timestamp);",
        "INSERT INTO t VALUES (2, -18489599999999000);",
        "SELECT id, at FROM t;",
    ]
    assert len(workspace.get_sent_statements("CREATE")) == 2, "the first candidate reproduces the failure"


def test_refusal_is_reduced_to_create_and_refused_step(workspace):
    _, cells = workspace.run_scenarios("honest,refuser", "scenarios.py::mini/delete", "--writer", "refuser")
    repro = cells["mini/delete:refuser"].failures[0].repro
    assert get_statements(repro) == ["CREATE TABLE t (id int);", "DELETE FROM t WHERE id = 1;", "SELECT * FROM t;"]


def test_cause_is_reduced_once_for_all_its_cells(workspace):
    _, cells = workspace.run_scenarios("honest,twin,dropper", ROWS_SELECTOR, "--reader", "dropper")
    failures = [failure for cell in cells.values() for failure in cell.failures]
    assert [failure.reduced for failure in failures] == [True] * 3
    assert get_statements(failures[0].repro) == [
        "CREATE TABLE t (id int);",
        "INSERT INTO t VALUES (2);",
        "SELECT * FROM t;",
    ]
    assert len(workspace.get_sent_statements("CREATE")) == 3 + 1


def test_filters_history_and_stored_rows_are_reduced(workspace):
    workspace.write_file(
        "past.py",
        """
        from crossberg import scenario

        @scenario("mini/past", feature="time-travel")
        def read_snapshot(t):
            t.create("id int, note string, n int")
            t.insert((1, "a", 5), (2, "b", 6), (3, "c", 7))
            first = t.snapshot()
            t.check()
            t.insert((4, "d", 8))
            t.check(first)
        """,
    )
    workspace.monkeypatch.setattr("crossberg.reducer.cells.MAX_CAUSES_PER_RUN", 200)
    _, cells = workspace.run_scenarios("honest,unfiltered,corrupter", "past.py", "--writer", "corrupter")
    failures = [(cell, failure) for cell in cells.values() for failure in cell.failures]
    assert {"stored", "filter", "history"} <= {o.kind for c, f in failures for o in c.outcomes if o.verdict == "wrong"}
    assert [failure.probes for _, failure in failures if not failure.reduced] == []
    assert max(len(get_statements(failure.repro)) for _, failure in failures) <= 5


def test_run_limits_number_of_reduced_causes(workspace):
    workspace.monkeypatch.setattr("crossberg.reducer.cells.MAX_CAUSES_PER_RUN", 1)
    _, cells = workspace.run_scenarios("honest,dropper,shifter", ROWS_SELECTOR, "--writer", "honest")
    assert sorted(failure.reduced for cell in cells.values() for failure in cell.failures) == [False, True]


@pytest.mark.parametrize("by_environment", [False, True])
def test_reduction_can_be_disabled(workspace, by_environment):
    if by_environment:
        workspace.monkeypatch.setenv("CROSSBERG_REDUCE", "0")
    _, cells = workspace.run_scenarios("shifter", ROWS_SELECTOR, *["--no-reduce"] * (not by_environment))
    assert not cells["mini/rows:shifter:shifter"].failures[0].reduced
    assert len(workspace.get_sent_statements("CREATE")) == 1


def test_finding_repros_are_stored_once_and_reused(workspace):
    workspace.run_scenarios("honest,shifter,refuser", "scenarios.py", "--no-reduce")
    workspace.record_findings()
    command = ("findings", "reduce", "crossberg-out", "--findings", "findings.toml")
    exit_code, output = workspace.run_cli(*command)
    assert (exit_code, output.splitlines()[-1]) == (0, "Stored 2 of 2 repros.")
    stored = {
        r.engine: r.text
        for r in read_signature_file(workspace.directory / "findings.toml")
        if isinstance(r, ReproRecord)
    }

    stack_count = len(workspace.stacks)
    assert workspace.run_cli(*command) == (0, "No finding in this run is left to reduce.\n")
    assert len(workspace.stacks) == stack_count

    exit_code, cells = workspace.run_scenarios("honest,shifter,refuser", "scenarios.py", "--findings", "findings.toml")
    failure = cells["mini/rows:refuser:shifter"].failures[0]
    assert (exit_code, failure.reduced, failure.repro) == (0, True, stored["shifter"])
    assert len(workspace.get_sent_statements("CREATE")) == 3 + 1, "a table for each writer, and one shared set-up"


def test_unreproducible_failure_gets_no_repro(workspace):
    workspace.run_scenarios("honest,shifter", ROWS_SELECTOR, "--no-reduce")
    workspace.record_findings()
    workspace.write_file("scenarios.py", (workspace.directory / "scenarios.py").read_text().replace("1969", "1971"))
    run_scenario_file.cache_clear()
    exit_code, output = workspace.run_cli("findings", "reduce", "crossberg-out", "--findings", "findings.toml")
    assert exit_code == 1
    assert "did not fail the same way again" in output
    assert 1 < len(workspace.get_sent_statements("CREATE")) <= REPRO_POLICY.max_builds
    assert not any(
        isinstance(record, ReproRecord) for record in read_signature_file(workspace.directory / "findings.toml")
    )


@pytest.mark.parametrize(
    ("probe", "judgement", "expected"),
    [
        ("scan", Judgement("wrong", "", "1 missing #b", ("(2)",), (), "reader"), True),
        ("scan", Judgement("wrong", "", "1 missing #a", ("(2)",), (), "writer"), False),
        ("scan", Judgement("wrong", "", "1 missing #a", (), ("(2)",), "reader"), False),
        ("schema", Judgement("wrong", "", "other columns", ("2: b",), (), "reader"), False),
        ("scan", Judgement("error", "", "1 missing #a"), False),
    ],
)
def test_wrong_result_matches_by_blame_and_direction(probe, judgement, expected):
    assert MISSING_ROW.matches_result(parse_probe_name(probe), judgement) == expected


def test_error_matches_by_signature():
    target = FailureTarget("honest", None, parse_probe_name("step 2: insert"), 1, Judgement("error", "", "boom"))
    assert target.matches_result(parse_probe_name("step 9: insert"), Judgement("error", "", "boom"))
    assert not target.matches_result(parse_probe_name("step 9: insert"), Judgement("error", "", "bang"))


def test_keep_columns_follows_renames_and_keeps_predicate_columns():
    def record_steps(t):
        t.create("id int, a int, b int, c int", partition="c")
        t.insert((1, 2, 3, 4), (5, 6, 7, 8))
        t.rename_column("a", "z")
        t.widen("c", "long")
        t.delete(col("b") == 7)

    table = replay_plan(transforms.keep_columns(record_plan(record_steps), {"z"})).get_table("t")
    assert (table.schema.names, table.spec, table.get_rows()) == (("id", "z", "b"), (), ((1, 2, 3),))


def test_plan_without_column_of_its_read_is_invalid():
    def record_steps(t):
        t.create("id int")
        t.add_column("a int")
        t.filter(col("a") == 1)

    plan = record_plan(record_steps)
    assert transforms.is_valid_plan(plan)
    assert not transforms.is_valid_plan(transforms.remove_step(plan, 1))


def test_plan_with_explicit_expected_rows_is_not_reduced():
    def record_steps(t):
        t.create("id int, note string")
        t.insert((1, "a"), (2, "b"))
        t.sql("UPDATE {t} SET id = id")
        t.expect((1, "a"), (2, "b"))

    plan = transforms.truncate_plan(record_plan(record_steps), 3, SCAN)
    assert list(passes.generate_combined_candidate(plan, MISSING_ROW)) == [plan]
    assert list(passes.generate_single_reductions(plan, MISSING_ROW)) == []


@pytest.mark.parametrize(("missing_types", "expected_actor"), [((), "trino"), (("uuid",), LIBRARY)])
def test_engine_replaces_library_only_if_it_has_the_types(missing_types, expected_actor):
    plan = record_plan(lambda t: t.create("id int, s struct<u: uuid>", by=LIBRARY))
    assert transforms.assign_library_creates(plan, "trino", missing_types).steps[0].by == expected_actor


def test_repro_is_not_stored_if_its_text_passes(workspace):
    workspace.run_scenarios("honest,shifter", ROWS_SELECTOR, "--no-reduce")
    workspace.record_findings()
    load_repro = replay.load_repro
    workspace.monkeypatch.setattr(replay, "load_repro", lambda text: load_repro(text.replace("shifter", "honest")))
    exit_code, output = workspace.run_cli("findings", "reduce", "crossberg-out", "--findings", "findings.toml")
    assert (exit_code, output.splitlines()[-1]) == (1, "Stored 0 of 1 repros.")
