"""`explore` on the miniature engines, with fixed plans in place of generated ones."""

import re
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pytest

from crossberg.explore import fuzzer
from crossberg.explore.plan_generator import PlanGenerator
from crossberg.language.conditions import col
from crossberg.language.scenario import scenario
from crossberg.plan.steps import is_observation
from crossberg.results import runfile

OUTPUT_DIRECTORY = Path("crossberg-explore")


def insert_and_delete(t):
    t.create("id int, note string, size double")
    t.insert((1, "a", 0.5), (2, "b", 1.5), (3, "c", 2.5))
    t.insert((4, "d", 3.5))
    t.delete(col("id") == 1)


def create_pinned_plan(writers):
    """Return the plan of `insert_and_delete`, with its steps pinned to `writers` in rotation."""
    plan, rotation = scenario("a/b", feature="f")(insert_and_delete).expand_variants()[0].plan, cycle(writers)
    pinned_steps = tuple(step if is_observation(step) else replace(step, by=next(rotation)) for step in plan.steps)
    return replace(plan, steps=pinned_steps)


@pytest.fixture
def run_explore(workspace):
    """Return a function that runs `explore` on copies of one plan."""

    def run_command(engines, writers, *arguments, plan_count=1):
        plan = create_pinned_plan(writers)
        workspace.monkeypatch.setattr(PlanGenerator, "generate_plan", lambda _: plan)
        return workspace.run_cli("explore", "--engines", engines, "--plans", plan_count, *arguments)

    return run_command


def read_repro_statements():
    (path,) = OUTPUT_DIRECTORY.glob("faults/*/repro.sql")
    return re.sub(r"repro_|`", "", path.read_text()).splitlines()


def read_unresolved_failures():
    return (OUTPUT_DIRECTORY / "loose-ends.txt").read_text().splitlines()


def test_correct_engines_produce_no_fault(run_explore):
    exit_code, output = run_explore("honest,twin", ["honest", "twin"], plan_count=2)
    assert exit_code == 0
    assert "2 plans, 2 read to the end" in output
    assert sorted(path.name for path in OUTPUT_DIRECTORY.glob("plans/*")) == ["00001.py", "00002.py"]
    assert not list(OUTPUT_DIRECTORY.glob("faults/*"))
    assert read_unresolved_failures() == []
    results = runfile.read(OUTPUT_DIRECTORY)
    assert (results.cells, results.exit_code) == ([], 0)


def test_wrong_read_is_reduced_to_one_row_and_one_engine(workspace, run_explore):
    exit_code, _ = run_explore("honest,twin,dropper", ["honest", "twin"])
    assert exit_code == 1
    assert read_repro_statements() == [
        "-- dropper",
        "CREATE TABLE t (id int);",
        "INSERT INTO t VALUES (2);",
        "SELECT * FROM t;",
        "-- @expect (2)",
    ]
    assert [cell.verdict for cell in runfile.read(OUTPUT_DIRECTORY).cells] == ["pass", "wrong"]
    (scenario_path,) = OUTPUT_DIRECTORY.glob("faults/*/scenario.py")
    assert "CREATE TABLE" in scenario_path.with_name("report.md").read_text()
    assert workspace.run_scenarios("dropper", scenario_path, "--no-reduce")[0] == 1


def test_wrong_write_is_reported_for_the_writer_and_not_its_readers(run_explore):
    exit_code, _ = run_explore("honest,corrupter", ["corrupter"])
    assert exit_code == 1
    assert read_repro_statements()[:3] == [
        "-- corrupter",
        "CREATE TABLE t (id int, note text);",
        "INSERT INTO t VALUES (2, 'b');",
    ]
    assert [(cell.reader, cell.verdict) for cell in runfile.read(OUTPUT_DIRECTORY).cells] == [(None, "wrong")]


def test_duplicate_failures_are_merged_into_one_fault(run_explore):
    _, output = run_explore("honest,dropper", ["honest"], plan_count=3)
    assert "1 new fault." in output
    assert "seen in 3 plans" in output


def test_refusal_is_listed_as_unresolved(run_explore):
    exit_code, _ = run_explore("honest,refuser", ["refuser"])
    (line,) = read_unresolved_failures()
    assert exit_code == 0
    assert line.startswith("plan 1, refuser: refused: DELETE is not supported")


def test_output_directory_with_faults_is_rejected(workspace, run_explore):
    (OUTPUT_DIRECTORY / "faults" / "earlier").mkdir(parents=True)
    exit_code, output = run_explore("honest", ["honest"])
    assert (exit_code, workspace.stacks) == (2, [])
    assert "--out" in output


def test_failed_stack_is_restarted_and_later_plans_run(workspace):
    plans = iter([create_pinned_plan(["brittle"]), create_pinned_plan(["honest"])])
    workspace.monkeypatch.setattr(PlanGenerator, "generate_plan", lambda _: next(plans))
    workspace.monkeypatch.setattr(fuzzer, "MAX_CONCURRENT_PLANS", 1)
    exit_code, output = workspace.run_cli("explore", "--engines", "honest,brittle", "--plans", 2)
    assert (exit_code, len(workspace.stacks)) == (3, 2)
    assert "2 plans, 1 read to the end" in output
    assert read_unresolved_failures() == ["plan 1, stack: interrupted: brittle exited with status 134"]
    assert not list(OUTPUT_DIRECTORY.glob("faults/*"))
    assert runfile.read(OUTPUT_DIRECTORY).end
