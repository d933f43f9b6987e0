"""The writers of a variant share one set-up, with the same cells as if each had its own."""

import pytest

from crossberg.executor import count_shareable_steps
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.steps import SETUP, Plan, Step
from crossberg.scheduler import scheduler

DELETE = "scenarios.py::mini/delete"
SCENARIOS = """
from crossberg import scenario

def create_rows(t):
    with t.given():
        t.create("id int")
        t.insert((1,), (2,))

@scenario("mini/drop", feature="insert")
def drop(t):
    create_rows(t)
    t.drop()

@scenario("mini/recreate", feature="insert")
def recreate(t):
    create_rows(t)
    with t.given():
        t.drop()
    t.create("id int")
    t.insert((3,))

@scenario("mini/insert", feature="insert")
def insert(t):
    create_rows(t)
    t.insert((3,))
"""


@pytest.fixture
def run_counting_setups(workspace, monkeypatch):
    """A function that runs scenarios with or without sharing, and returns the cells and the number of set-ups."""

    def run(engines, *arguments, is_shared=True):
        monkeypatch.setattr(scheduler, "MIN_GROUP_COUNT", 1 if is_shared else 100)
        _, cells = workspace.run_scenarios(engines, *arguments, "--no-reduce")
        return cells, len(workspace.get_sent_statements("CREATE TABLE"))

    workspace.write_file("more.py", SCENARIOS)
    return run


def test_shared_setup_gives_same_cells_and_repros(run_counting_setups):
    arguments = ("honest,refuser,liar,dropper", DELETE, "more.py::mini/insert")
    expected_cells, unshared_count = run_counting_setups(*arguments, is_shared=False)
    cells, shared_count = run_counting_setups(*arguments)
    assert (cells, shared_count, unshared_count) == (expected_cells, 2, 8)
    assert "CREATE TABLE" in cells["mini/insert:liar"].failures[0].repro


def test_dropped_table_is_built_again(run_counting_setups):
    cells, setup_count = run_counting_setups("honest,twin", "more.py::mini/drop")
    assert ({cell.verdict for cell in cells.values()}, setup_count) == ({"pass"}, 2)


def test_each_writer_can_create_table_that_setup_dropped(run_counting_setups):
    cells, _ = run_counting_setups("honest,twin", "more.py::mini/recreate")
    assert {cell.verdict for cell in cells.values()} == {"pass"}


def test_setup_is_built_again_after_write_error(run_counting_setups, monkeypatch):
    monkeypatch.setattr("miniature.dialect.Miniature.REASONS", {})  # a refusal is then an error
    cells, setup_count = run_counting_setups("honest,refuser", DELETE)
    assert (cells["mini/delete:refuser"].verdict, cells["mini/delete:honest"].verdict) == ("error", "pass")
    assert setup_count == 2


def test_custom_stack_shares_no_setup(run_counting_setups, monkeypatch):
    monkeypatch.setattr("crossberg.stack.StackSpec.uses_builtin_config", False)
    monkeypatch.setattr("crossberg.executor.setup.verify_shared_catalog", lambda executor: None)
    assert run_counting_setups("honest,twin", DELETE)[1] == 2


@pytest.mark.parametrize(
    ("last_step", "expected_count"),
    [
        (Step(steps.Truncate()), 2),
        (Step(steps.Check()), 2),
        (Step(steps.Check(cached=True)), 0),
        (Step(steps.Truncate(), session="other"), 0),
        (Step(steps.Raw("ANALYZE {t}")), 0),
        (Step(steps.Maintain("analyze")), 0),
        (Step(steps.CreateView("t"), "view"), 0),
        (Step(steps.Create(parse_columns("id int"), replace=True)), 2),
        (Step(steps.Create(parse_columns("id int"), replace=True, located=True)), 0),
    ],
)
def test_setup_is_shareable_only_if_later_steps_stay_within_its_tables(last_step, expected_count):
    setup_steps = Step(steps.Create(parse_columns("id int")), by=SETUP), Step(steps.Mark("first"))
    assert count_shareable_steps(Plan((*setup_steps, last_step))) == expected_count


def test_table_whose_creation_was_rejected_is_not_shared():
    create = steps.Create(parse_columns("id int"))
    assert count_shareable_steps(Plan((Step(create, by=SETUP, rejected=True), Step(create)))) == 0
