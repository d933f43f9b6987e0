"""One canary table per instance detects a hang, so that other scenarios do not each wait for the timeout."""

from concurrent.futures import ThreadPoolExecutor, wait
from unittest.mock import Mock

import pytest

from crossberg.engines.dialect import Command
from crossberg.executor import Canary
from crossberg.judge.signatures import TIMEOUT_SIGNATURE
from crossberg.session import run_session
from crossberg.stack import resolve_stack_spec

SCENARIOS = """
from crossberg import LIBRARY, scenario

def create_v3_table(t):
    with t.given(LIBRARY):
        t.create("id int", version=3)
    t.insert((1,))

@scenario("mini/first", feature="insert", filters=0)
def insert_first(t):
    create_v3_table(t)

@scenario("mini/second", feature="insert", filters=0)
def insert_second(t):
    create_v3_table(t)

@scenario("mini/canary", feature="insert", filters=0, tags=["canary"])
def insert_canary(t):
    create_v3_table(t)
"""


def test_hang_is_detected_once_and_recorded_only_by_canary_scenario(workspace):
    workspace.write_file("v3.py", SCENARIOS)
    exit_code, cells = workspace.run_scenarios("honest,sleeper", "v3.py", "--writer", "honest", "--deadline", "3")

    for name in ("first", "second"):
        cell = cells[f"mini/{name}:honest:sleeper"]
        assert (cell.verdict, cell.reason) == ("blocked", "sleeper hung on a canary table of format version 3")
    assert {cell.verdict for cell in cells.values() if cell.reader != "sleeper"} == {"pass"}
    (failure,) = cells["mini/canary:honest:sleeper"].failures
    assert (exit_code, failure.verdict, failure.signature) == (1, "error", TIMEOUT_SIGNATURE)
    assert workspace.get_sent_statements("cancel") == ["sleeper: cancel"] * 2, (
        "one for the canary table, one for the canary scenario"
    )


def test_writer_that_hung_is_sent_no_write_to_v3_table(workspace):
    workspace.write_file("v3.py", SCENARIOS)
    _, cells = workspace.run_scenarios("sleeper", "v3.py::mini/first", "--deadline", "3")
    assert {cell.verdict for cell in cells.values()} == {"blocked"}
    assert (workspace.get_sent_statements("cancel"), workspace.get_sent_statements("INSERT")) == (
        ["sleeper: cancel"],
        [],
    )


def test_canary_does_not_run_without_v3_table(workspace):
    workspace.run_scenarios("honest,sleeper", "scenarios.py::mini/rows", "--writer", "honest", "--reader", "honest")
    assert not [line for line in workspace.get_sent_statements() if line.startswith("sleeper")]


def test_canary_skips_instance_without_v3_job(workspace):
    workspace.write_file("v3.py", SCENARIOS)
    workspace.run_scenarios("honest,sleeper", "v3.py::mini/first", "--writer", "honest", "--reader", "honest")
    assert not [line for line in workspace.get_sent_statements() if line.startswith("sleeper")]


@pytest.mark.parametrize("is_answering", [True, False])
def test_load_extends_canary_timeout_only_if_engine_answers_nothing_else(workspace, monkeypatch, is_answering):
    monkeypatch.setattr("crossberg.connection.engine._is_overloaded", is_overloaded := Mock(return_value=False))
    with (
        run_session.open_stack(resolve_stack_spec(engines=["sleeper"]), None) as stack,
        run_session.open_executor(stack, ["sleeper"], 3) as executor,
        Canary(executor, {}) as canary,
        ThreadPoolExecutor(1) as pool,
    ):
        connection = executor.connections["sleeper"]
        connection.execute_command(Command("CREATE TABLE other (id int)"))
        hang_reason = pool.submit(canary, connection, 3)
        while is_answering and not wait([hang_reason], 0.1).done:
            connection.execute_command(Command("DELETE FROM other"))
        assert "hung on a canary" in hang_reason.result()
    assert is_overloaded.called != is_answering
