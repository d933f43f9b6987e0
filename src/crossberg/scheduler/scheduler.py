"""Runs the pending jobs on one stack, until all are finished or the stack fails."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field

from crossberg.executor import (
    CANARY_TAG,
    Canary,
    CellResults,
    PlanExecutor,
    SentStatement,
    SharedSetup,
    count_shareable_steps,
    needs_canary,
    open_thread_pool,
    skip_hang_check,
)
from crossberg.plan.steps import has_reference_query
from crossberg.results.records import Cell
from crossberg.scheduler.jobs import Job

_HEALTH_CHECK_INTERVAL_SECONDS = 0.5
# With fewer groups, running each group's writers in turn would leave CPUs idle.
MIN_GROUP_COUNT = 4


def get_job_priority(job: Job) -> int:
    """Return a sort key that puts jobs that may hang first, and jobs that wait for the canary last."""
    return 0 if CANARY_TAG in job.variant.tags else 2 if needs_canary(job.variant.plan) else 1


def _list_canary_instances(jobs: Iterable[Job]) -> list[str]:
    """List the writers and readers of the jobs that need the canary. Any other instance is probed on first use."""
    return [name for job in jobs if needs_canary(job.variant.plan) for name in (job.writer, *job.readers)]


class JobQueue:
    """The scheduling state that persists across stack restarts."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.pending = dict.fromkeys(sorted(jobs, key=get_job_priority))
        self.suspect_jobs: set[Job] = set()  # each had a statement running in an engine when that engine crashed
        self.crash_counts: defaultdict[Job, Counter[SentStatement]] = defaultdict(Counter)
        self.hang_results: dict[str, bool] = {}  # the canary's result for each instance


@dataclass
class Scheduler:
    executor: PlanExecutor
    queue: JobQueue
    build_cells: Callable[[Job, CellResults, PlanExecutor], list[Cell]]
    exhaustive: bool
    _health_error: str | None = None
    _interrupted_statements: dict[Job, list[SentStatement]] = field(default_factory=dict)

    def run_jobs(self) -> Generator[list[Cell], None, str | None]:
        """Yield the cells of each job. Return the stack's health error if jobs remain pending, else None."""
        queue, canary = self.queue, Canary(self.executor, self.queue.hang_results)
        suspect_jobs = [job for job in queue.pending if job in queue.suspect_jobs]
        with self._monitor_health(), canary:
            canary.start(_list_canary_instances(suspect_jobs))
            canary.wait_for_results()
            yield from self._run_batch(suspect_jobs, canary, serial=True)  # so that a second crash has one cause
            canary.start(_list_canary_instances(queue.pending))
            yield from self._run_batch(list(queue.pending), canary, serial=self.executor.plain)
        if not queue.pending:
            return None
        self._count_crashes()
        return self._health_error

    def _run_batch(self, jobs: list[Job], canary: Canary, serial: bool) -> Iterator[list[Cell]]:
        with open_thread_pool(self.executor, serial) as pool:
            groups = [[job] for job in jobs] if serial else self._group_jobs(jobs)
            for future in as_completed([pool.submit(self._run_group, group, canary) for group in groups]):
                for job, cells in future.result():
                    if cells:
                        del self.queue.pending[job]
                        yield cells

    def _group_jobs(self, jobs: list[Job]) -> list[list[Job]]:
        """Group the jobs that can share a set-up. On a custom stack none can, since an engine may cache tables."""
        groups: defaultdict[object, list[Job]] = defaultdict(list)
        for job in jobs:
            groups[job.variant if not job.checkpoint and count_shareable_steps(job.variant.plan) else job].append(job)
        if len(groups) < MIN_GROUP_COUNT or not self.executor.stack.spec.uses_builtin_config:
            return [[job] for job in jobs]
        return list(groups.values())

    def _run_group(self, jobs: list[Job], canary: Canary) -> list[tuple[Job, list[Cell] | None]]:
        """Run `jobs` in turn. The first instances support the most steps that delete files, so they write last."""
        shared_setup = SharedSetup(count_shareable_steps(jobs[0].variant.plan)) if len(jobs) > 1 else None
        return [(job, self._run_job(job, canary, shared_setup)) for job in reversed(jobs)][::-1]

    def _run_job(self, job: Job, canary: Canary, shared_setup: SharedSetup | None) -> list[Cell] | None:
        """Return the job's cells, or None once the stack is unhealthy, since no result from then is reliable."""
        for _ in range(1 if job.checkpoint else 2):  # a client failure may be transient
            if self._health_error:
                return None
            cells = self.build_cells(job, self._execute_job(job, canary, shared_setup), self.executor)
            if not any(cell.incomplete for cell in cells):
                break
            if not self._health_error:
                health_errors = map(self.executor.stack.get_health_error, self.executor.connections)
                self._abort_on_error(next(filter(None, health_errors), None))
        return None if self._health_error else cells

    def _execute_job(self, job: Job, canary: Canary, shared_setup: SharedSetup | None) -> CellResults:
        executor, plan, checkpoint = self.executor, job.variant.plan, job.checkpoint
        hang_check = skip_hang_check if CANARY_TAG in job.variant.tags else canary
        start_index = checkpoint.step_count if checkpoint else 0
        cell_results: CellResults = {}
        # Readers can be compared with one another only on the same tables.
        is_split = executor.plain and not has_reference_query(plan)
        for readers in [(), *zip(job.readers)] if is_split else [job.readers]:
            if checkpoint:
                context = checkpoint.restore_context(plan, executor.inspector)
            else:
                context = (shared_setup and shared_setup.restore_context()) or executor.create_context(plan)
            context.crashing_statements = {sent for sent, count in self.queue.crash_counts[job].items() if count > 1}
            new_results = executor.execute_steps(
                context, start_index, job.writer, readers, self.exhaustive, hang_check, job.other_writers, shared_setup
            )
            cell_results = new_results | cell_results
            if context.interrupted_statements:
                self._interrupted_statements.setdefault(job, list(context.interrupted_statements.values()))
        return {reader: cell_results[reader] for reader in (None, *job.readers)}

    @contextmanager
    def _monitor_health(self) -> Iterator[None]:
        """Poll the servers, since one that was suspended and resumed can cause errors while it looks healthy."""
        finished = threading.Event()

        def poll_servers() -> None:
            while not self._health_error and not finished.wait(_HEALTH_CHECK_INTERVAL_SECONDS):
                failed_servers = self.executor.stack.get_failed_servers()
                self._abort_on_error(", ".join(f"{name} {status}" for name, status in failed_servers.items()))

        thread = threading.Thread(target=poll_servers, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()

    def _abort_on_error(self, health_error: str | None) -> None:
        if health_error and not self._health_error:
            self._health_error = health_error
            self.executor.stack.resume_suspended_servers()
            self.executor.close_connections()

    def _count_crashes(self) -> None:
        # A client loses its connection before the supervisor records the exit status.
        time.sleep(_HEALTH_CHECK_INTERVAL_SECONDS)
        exited = {name for name, status in self.executor.stack.get_failed_servers().items() if status.has_exited}
        for job, statements in self._interrupted_statements.items():
            if crashing_statements := [sent for sent in statements if sent.instance in exited]:
                self.queue.suspect_jobs.add(job)
                self.queue.crash_counts[job].update(crashing_statements)
