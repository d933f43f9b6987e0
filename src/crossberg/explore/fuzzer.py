"""Execute generated plans until the time limit, and reduce and confirm each new failure."""

import shutil
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from crossberg.executor import MAX_CONCURRENT_PLANS, Canary, CellResults, PlanExecutor, open_thread_pool
from crossberg.explore import bug_report
from crossberg.explore.bug_report import ConfirmedFailure
from crossberg.explore.failures import ObservedFailure, find_failures
from crossberg.explore.plan_generator import PlanGenerator
from crossberg.language.code_generator import generate_scenario_source
from crossberg.plan.steps import LIBRARY, Plan
from crossberg.reducer import EXPLORE_POLICY, FailureTarget, reduce_failure, unpin_last_writer
from crossberg.results.trait_matcher import TraitMatcher
from crossberg.session import CellBuilder

PLANS_DIRECTORY = "plans"
FAULTS_DIRECTORY = "faults"
# A plan is generated from the results of exactly the plans that precede it by at least this many, so the order in
# which plans finish has no effect.
_FEEDBACK_LAG = 24
_MAX_PENDING_FAILURES = 6  # no plan is generated while this many failures wait to be reduced
_POLL_SECONDS = 0.05


class _StackFailedError(Exception):
    """A server has failed, so no result from now on is evidence about an engine."""


@dataclass
class Statistics:
    plan_count: int = 0
    read_plan_count: int = 0  # plans in which a reader passed a probe
    probe_count: int = 0
    harness_error_count: int = 0
    failures_by_finding: Counter[str] = field(default_factory=Counter)


@dataclass
class Fuzzer:
    """The state of an exploration, which outlives each stack."""

    generator: PlanGenerator
    trait_matcher: TraitMatcher
    cell_builder: CellBuilder
    deadline: float  # a value of `time.monotonic()`
    max_plans: int | None
    log: Callable[[str], None]
    statistics: Statistics = field(default_factory=Statistics)
    confirmed_failures: list[ConfirmedFailure] = field(default_factory=list)
    _unresolved_failures: list[str] = field(default_factory=list)
    _pending_failures: list[ObservedFailure] = field(default_factory=list)
    _active_failures: list[ObservedFailure] = field(default_factory=list)  # being reduced or confirmed
    _unfinished_plans: set[int] = field(default_factory=set)
    _feedback: deque[Future[tuple[Plan, int | None]]] = field(default_factory=deque)  # one for each recent plan
    _canary_results: dict[str, bool] = field(default_factory=dict)
    _health_error: str | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def unresolved_failures(self) -> list[str]:
        """One line for each failure that neither matches a finding nor was confirmed."""
        pending = (_format_failure(failure, "not reduced in time") for failure in self._pending_failures)
        return [*self._unresolved_failures, *pending]

    def has_work(self) -> bool:
        has_plans = self.statistics.plan_count != self.max_plans
        return time.monotonic() < self.deadline and (has_plans or bool(self._pending_failures))

    def run_plans(self, executor: PlanExecutor) -> str | None:
        """Run until the deadline or `max_plans`. Reductions that are in progress at the deadline are finished.

        Returns:
            The health error if the stack failed. The work in progress is then recorded as unresolved and is not
            repeated, since it may be the cause. Call this again with a new stack to continue.
        """
        self._health_error = None
        canary = Canary(executor, self._canary_results)
        canary.start(executor.connections)
        try:
            with canary, open_thread_pool(executor) as pool:
                self._schedule_tasks(executor, pool, canary)
        except _StackFailedError as error:
            self._record_interrupted_tasks(str(error))
            return str(error)
        return None

    def _schedule_tasks(self, executor: PlanExecutor, pool: ThreadPoolExecutor, canary: Canary) -> None:
        tasks: set[Future[Any]] = set()
        while (has_time := time.monotonic() < self.deadline) or tasks:
            self._validate_stack(executor)
            for task in [task for task in tasks if task.done()]:
                tasks.remove(task)
                task.result()
            if not has_time or len(tasks) >= MAX_CONCURRENT_PLANS:
                time.sleep(_POLL_SECONDS)
            elif failure := self._take_next_failure():
                tasks.add(pool.submit(self._process_failure, executor, failure))
            elif self._can_generate_plan():
                plan = self._generate_plan()
                self._feedback.append(pool.submit(self._run_plan, executor, plan, self.statistics.plan_count, canary))
                tasks.add(self._feedback[-1])
            elif tasks or self._pending_failures:
                time.sleep(_POLL_SECONDS)
            else:
                break

    def _validate_stack(self, executor: PlanExecutor) -> None:
        """Raise _StackFailedError if a server has failed, even if it has been resumed since."""
        if (failed_servers := executor.stack.get_failed_servers()) and not self._health_error:
            self._health_error = ", ".join(f"{name} {status}" for name, status in failed_servers.items())
            executor.stack.resume_suspended_servers()
        if self._health_error:
            raise _StackFailedError(self._health_error)

    def _record_interrupted_tasks(self, health_error: str) -> None:
        self.statistics.harness_error_count += 1
        plan_numbers = self._unfinished_plans | {failure.plan_number for failure in self._active_failures}
        self._unresolved_failures += [
            _format_line(number, "stack", "interrupted", health_error) for number in plan_numbers
        ]
        self._unfinished_plans.clear()
        self._active_failures.clear()

    # Plans

    def _can_generate_plan(self) -> bool:
        return (
            self.statistics.plan_count != self.max_plans
            and (len(self._feedback) < _FEEDBACK_LAG or self._feedback[0].done())
            and len(self._pending_failures) < _MAX_PENDING_FAILURES
        )

    def _generate_plan(self) -> Plan:
        if len(self._feedback) == _FEEDBACK_LAG:
            oldest = self._feedback.popleft()
            if not (oldest.cancelled() or oldest.exception()):  # a plan that was interrupted has no result
                self.generator.record_result(*oldest.result())
        self.statistics.plan_count += 1
        self._unfinished_plans.add(self.statistics.plan_count)
        return self.generator.generate_plan()

    def _run_plan(self, executor: PlanExecutor, plan: Plan, number: int, canary: Canary) -> tuple[Plan, int | None]:
        """Save and execute `plan`, and return it with the index of the first step that did not pass, if any."""
        unpinned_plan, writer = unpin_last_writer(plan, executor.setup_connection.name)
        source = generate_scenario_source(f"drawn/{number}", "explored", f"Plan {number}.", unpinned_plan, [writer])
        path = self.cell_builder.options.output_directory / PLANS_DIRECTORY / f"{number:05}.py"
        path.write_text(source, encoding="utf-8")
        cell_results = executor.execute_plan(unpinned_plan, writer, list(executor.connections), hang_check=canary)
        self._validate_stack(executor)
        write_results = cell_results[None].broken_setup, *cell_results[None].probe_results
        failed_write = next((result for result in write_results if result and result.judgement.verdict != "pass"), None)
        with self._lock:
            self._record_probes(cell_results, number, writer)
            if failed_write and failed_write.judgement.verdict == "refused":
                engine, message = plan.steps[failed_write.step_index].by, failed_write.judgement.message
                self._unresolved_failures.append(_format_line(number, engine, "refused", message))
            failures = find_failures(plan, cell_results, number)
            self._pending_failures += [failure for failure in failures if not self._record_if_known(failure)]
            self._unfinished_plans.remove(number)
        return plan, failed_write.step_index if failed_write else None

    def _record_probes(self, cell_results: CellResults, plan_number: int, writer: str) -> None:
        """Count the probes, and record the first harness error and the first timeout of each cell."""
        reads = (result for reader, cell in cell_results.items() if reader for result in cell.probe_results)
        self.statistics.read_plan_count += any(result.judgement.verdict == "pass" for result in reads)
        for reader, cell_result in cell_results.items():
            engine, results = reader or writer, cell_result.probe_results
            self.statistics.probe_count += len(results)
            if unknown := next((result for result in results if result.judgement.verdict == "unknown"), None):
                self._record_harness_error(plan_number, engine, unknown.judgement.message)
            if timeout := next((result for result in results if result.judgement.reason == "timeout"), None):
                self._unresolved_failures.append(_format_line(plan_number, engine, "timeout", timeout.probe))

    def _record_harness_error(self, plan_number: int, engine: str, message: str) -> None:
        self.statistics.harness_error_count += 1
        self._unresolved_failures.append(_format_line(plan_number, engine, "harness error", message))

    # Failures

    def _record_if_known(self, failure: ObservedFailure) -> bool:
        """If `failure` is a library error, matches a finding or duplicates a confirmed one, record it and return True.

        The caller must hold the lock.
        """
        judgement = failure.target.judgement
        if failure.engine == LIBRARY:
            self._record_harness_error(failure.plan_number, "library", judgement.message)
        elif finding_id := self.trait_matcher.find_explaining_finding_id(failure.engine, failure.traits, judgement):
            self.statistics.failures_by_finding[finding_id] += 1
        elif original := next((c for c in self.confirmed_failures if failure.is_duplicate_of(c.failure)), None):
            original.duplicate_plan_numbers.append(failure.plan_number)
        else:
            return False
        return True

    def _take_next_failure(self) -> ObservedFailure | None:
        """Return the next failure to reduce, wrong results first.

        Failures with the same signature, or of one engine in one plan, usually share a cause. They are reduced in
        sequence, so that the later ones can be recognized as duplicates.
        """
        with self._lock:
            self._pending_failures = [f for f in self._pending_failures if not self._record_if_known(f)]
            active_keys = {key for failure in self._active_failures for key in _get_cause_keys(failure)}
            eligible = [f for f in self._pending_failures if active_keys.isdisjoint(_get_cause_keys(f))]
            if not eligible or len(self._active_failures) >= MAX_CONCURRENT_PLANS - 1:
                return None
            failure = min(eligible, key=lambda f: (f.verdict != "wrong", len(f.plan.steps)))
            self._pending_failures.remove(failure)
            self._active_failures.append(failure)
            return failure

    def _process_failure(self, executor: PlanExecutor, failure: ObservedFailure) -> None:
        """Reduce `failure` and confirm it, unless a smaller plan shows that it is known."""
        is_known = False

        def should_stop(plan: Plan, target: FailureTarget) -> bool:
            nonlocal is_known
            self._validate_stack(executor)
            with self._lock:
                is_known = self._record_if_known(replace(failure, plan=plan, target=target))
            return is_known

        reduction = reduce_failure(executor, failure.plan, failure.target, EXPLORE_POLICY, should_stop)
        if not (is_known or should_stop(reduction.plan, reduction.target)):
            self._confirm_failure(executor, replace(failure, plan=reduction.plan, target=reduction.target))
        with self._lock:
            self._active_failures.remove(failure)

    def _confirm_failure(self, executor: PlanExecutor, failure: ObservedFailure) -> None:
        """Write the scenario file and execute it on a new table. Keep the file only if it reproduces `failure`."""
        name = bug_report.format_directory_name(failure)
        directory = self.cell_builder.options.output_directory / FAULTS_DIRECTORY / name
        job = bug_report.write_scenario(failure, directory)
        cell_results = executor.execute_plan(job.variant.plan, job.writer, job.readers)
        try:
            self._validate_stack(executor)
        except _StackFailedError:
            shutil.rmtree(directory)
            raise
        results = cell_results[failure.reader].probe_results
        matches = [result for result in results if failure.target.matches_result(result.probe_id, result.judgement)]
        if not matches:
            shutil.rmtree(directory)
            self._unresolved_failures.append(_format_failure(failure, "not reproduced"))
            return
        probe_result = min(matches, key=lambda result: result.read != failure.target.read)
        cells = self.cell_builder.build_cells(job, cell_results, None)
        cell_failure = next(f for f in cells[-1].failures if probe_result.probe in f.probes)
        confirmed = ConfirmedFailure(failure, directory, cells, len(probe_result.statements))
        bug_report.write_report(confirmed, cells[-1], cell_failure, self.cell_builder.run)
        with self._lock:
            self.confirmed_failures.append(confirmed)
        title = bug_report.format_title(failure)
        self.log(f"{failure.verdict}: {title} {confirmed.statement_count} statements, in {directory}")


def _get_cause_keys(failure: ObservedFailure) -> tuple[object, ...]:
    return (failure.plan_number, failure.engine), failure.signature


def _format_failure(failure: ObservedFailure, status: str) -> str:
    probe_name = str(replace(failure.target.probe_id, step_index=None))
    return _format_line(failure.plan_number, failure.engine, status, probe_name)


def _format_line(plan_number: int, engine: str, status: str, detail: str) -> str:
    return f"plan {plan_number}, {engine}: {status}: {detail.strip().partition('\n')[0]}"
