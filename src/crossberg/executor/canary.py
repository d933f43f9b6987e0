"""Detects, with one table per instance, an engine that hangs on every table of the newest format version."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Self

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, stop_when_event_set

from crossberg.connection import EngineConnection
from crossberg.errors import StackError
from crossberg.executor.plan_executor import PlanExecutor
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.steps import LIBRARY, Plan, Step

CANARY_TAG = "canary"  # a scenario with this tag runs even on an engine that hung, so that the hang is recorded
NEWEST_VERSION = 3
_MAX_ATTEMPTS = 3
_PLAN = Plan(
    (Step(steps.Create(parse_columns("id int"), version=NEWEST_VERSION), by=LIBRARY), Step(steps.Check())), filters=0
)


def needs_canary(plan: Plan) -> bool:
    actions = (steps.unwrap_action(step.action) for step in plan.flatten_steps())
    return any(
        isinstance(action, steps.Create | steps.Upgrade) and action.version == NEWEST_VERSION for action in actions
    )


class Canary:
    """A hang check that probes each instance once, in a background thread.

    Exiting the context joins the threads, so that none creates a table while the namespace is dropped.

    Args:
        executor: Executes the canary plan.
        hang_results: Whether each instance hangs, including results from earlier stacks. Updated in place.
    """

    def __init__(self, executor: PlanExecutor, hang_results: dict[str, bool]) -> None:
        self._executor, self._hang_results = executor, hang_results
        self._futures: dict[str, Future[bool]] = {}
        self._threads: list[threading.Thread] = []
        self._stopped = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._stopped.set()
        if error_type and any(thread.is_alive() for thread in self._threads):
            self._executor.close_connections()  # an interrupted run must not wait for a hanging statement's timeout
        for thread in self._threads:
            thread.join()

    def start(self, names: Iterable[str]) -> None:
        """Start probing the instances in `names` that have not been probed yet."""
        with self._lock:
            for name in set(names) - self._futures.keys():
                self._futures[name] = Future()
                thread = threading.Thread(target=self._probe_instance, args=(name,), name=f"canary-{name}", daemon=True)
                thread.start()
                self._threads.append(thread)

    def wait_for_results(self) -> None:
        wait(self._futures.values())

    def __call__(self, connection: EngineConnection, version: int) -> str | None:
        if version != NEWEST_VERSION:
            return None
        self.start([connection.name])  # a plan may learn a table's version only at run time
        if self._futures[connection.name].result():
            return f"{connection.name} hung on a canary table of format version {version}"
        return None

    def _probe_instance(self, name: str) -> None:
        retrying = Retrying(
            retry=retry_if_exception_type(StackError),
            stop=stop_after_attempt(_MAX_ATTEMPTS) | stop_when_event_set(self._stopped),
            reraise=True,
        )
        try:
            if name not in self._hang_results:
                self._hang_results[name] = retrying(self._detect_hang, name)
            self._futures[name].set_result(self._hang_results[name])
        except Exception as error:
            self._futures[name].set_exception(error)

    def _detect_hang(self, name: str) -> bool:
        context = replace(self._executor.create_context(_PLAN), is_trivial=True)
        probe_results = self._executor.execute_steps(context, 0, name, [name])[name].probe_results
        judgements = [probe_result.judgement for probe_result in probe_results]
        if unknown := next((judgement for judgement in judgements if judgement.verdict == "unknown"), None):
            raise StackError(
                f"Cannot determine whether {name} hangs on format version {NEWEST_VERSION}: {unknown.message}"
            )
        return any(judgement.reason == "timeout" for judgement in judgements)
