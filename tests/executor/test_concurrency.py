"""The executor's threads neither outlive their stack nor repeat one another's statements."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock

import pytest

from crossberg.engines.client import Result
from crossberg.engines.dialect import Detour
from crossberg.executor.canary import Canary
from crossberg.executor.context import ExecutionContext
from crossberg.executor.results import CellResult, ProbeResult
from crossberg.judge.probe_id import Topic, create_probe_id, parse_probe_name
from crossberg.judge.reads import judge_harness_error
from crossberg.judge.verdicts import PASS, Judgement
from crossberg.plan.steps import Plan


@pytest.mark.parametrize("interrupted", [False, True])
def test_canary_threads_are_joined_and_stop_retrying_on_exit(interrupted):
    released, finished_plans = threading.Event(), []

    def run_plan(*_):
        released.wait(0.3)
        finished_plans.append("canary")
        return {"engine": CellResult([ProbeResult(create_probe_id(Topic.SCAN), judge_harness_error("lost"), 0)])}

    executor = Mock(execute_steps=run_plan, **{"close_connections.side_effect": released.set})
    executor.create_context.side_effect = lambda plan: ExecutionContext(plan, Mock(), "namespace", "file:/", "x")
    with suppress(KeyboardInterrupt), Canary(executor, {}) as canary:
        canary.start(["engine"])
        if interrupted:
            raise KeyboardInterrupt
    assert (finished_plans, released.is_set()) == (["canary"], interrupted)
    assert not any(thread.name == "canary-engine" for thread in threading.enumerate())


def test_concurrent_steps_create_table_alias_once():
    both_executing = threading.Barrier(2)

    def execute_command(*_):
        with suppress(threading.BrokenBarrierError):
            both_executing.wait(0.3)
        return Result()

    connection = Mock(
        **{
            "execute_command.side_effect": execute_command,
            "dialect.detour.return_value": Detour("note", "CREATE", "alias"),
        }
    )
    context = ExecutionContext(Plan(()), Mock(), "namespace", "file:/directory", "x1x")
    with ThreadPoolExecutor(2) as pool:
        aliases = [scene.aliases for scene, _, _ in pool.map(context.resolve_tables, [connection] * 2, [["t"]] * 2)]
    assert (aliases, connection.execute_command.call_count) == ([{"t": "alias"}] * 2, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_pass_does_not_hide_failure_of_same_probe(order):
    cell_result = CellResult()
    for judgement in (PASS, Judgement("wrong"))[::order]:
        cell_result.add_result(ProbeResult(parse_probe_name("query total"), judgement, 0))
    assert [probe_result.judgement.verdict for probe_result in cell_result.probe_results] == ["wrong"]
