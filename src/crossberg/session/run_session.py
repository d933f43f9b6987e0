"""The lifecycle that all commands share: output lock, findings, stack, run file and report."""

import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from crossberg.components import registry
from crossberg.connection import EngineConnection, open_connections
from crossberg.errors import CrossbergError, StackError
from crossberg.executor import PlanExecutor, open_executor, verify_backend_login
from crossberg.language.selection import load_shipped_variants
from crossberg.results import runfile
from crossberg.results.finding_index import FindingIndex
from crossberg.results.findings import FINDINGS_FILE
from crossberg.results.records import Cell, End, Run
from crossberg.results.user_findings import list_user_files
from crossberg.scheduler import Job, JobQueue, Scheduler, select_shard
from crossberg.session import resume
from crossberg.session.cell_builder import CellBuilder
from crossberg.session.explanations import FailureExplainer, validate_intermittent_findings
from crossberg.session.header import create_run_header
from crossberg.session.options import RunOptions
from crossberg.session.output import LOG_DIRECTORY, lock_output_directory, replace_run_file, write_report
from crossberg.stack import (
    PortInUseError,
    Stack,
    StackSpec,
    find_reusable_stack,
    open_stack,
    provision_stack,
)

MAX_STACKS_PER_RUN = 8
_MAX_START_ATTEMPTS = 3  # per stack, while another process takes one of its ports


def find_shipped_findings_files() -> list[Path]:
    """Return the findings file of each registered engine and service that has one."""
    directories = sorted(map(registry.get_content_directory, registry.get_service_names()))
    return [directory / FINDINGS_FILE for directory in directories if (directory / FINDINGS_FILE).exists()]


def load_finding_index(user_files: Sequence[Path]) -> FindingIndex:
    """Load the shipped findings and those in `user_files`."""
    return FindingIndex(user_files, find_shipped_findings_files())


def load_run_findings(options: RunOptions) -> FindingIndex:
    """Load the findings that decide a run. The shipped ones apply only to the built-in stack configuration."""
    user_files = list_user_files(options.findings)
    return load_finding_index(user_files) if options.stack_spec.uses_builtin_config else FindingIndex(user_files)


def find_finding_problems(finding_index: FindingIndex) -> list[str]:
    """Validate `finding_index` against the shipped scenarios, and return one message per problem."""
    variant_ids = {variant.id for variant in load_shipped_variants()}
    return finding_index.find_problems(variant_ids, find_shipped_findings_files())


def describe_startup(stack_spec: StackSpec) -> str:
    """Return a message that names the engines of `stack_spec` that will be started, reused or connected to."""
    launched = ", ".join(instance.name for instance in stack_spec.instances if not instance.access)
    attached = ", ".join(instance.name for instance in stack_spec.instances if instance.access)
    is_reused = launched and find_reusable_stack(stack_spec)
    launch_text = f"Using {launched} on the stack that is up" if is_reused else f"Starting {launched}"
    return ". ".join([launch_text] * bool(launched) + [f"Connecting to {attached}"] * bool(attached))


class RunSession:
    """Context manager that owns a command's output directory, stack and run file.

    Entering it locks the output directory. The stack starts on the first call of an `open_*` method. Exiting it stops
    the stack, and writes a report next to each run file that the session wrote.

    Args:
        options: The stack and the output directory. If another run has locked that directory, `self.options` names a
            numbered subdirectory of it once the session is entered.
        finding_index: The findings to match. Defaults to `load_run_findings(options)`.
        log: Receives progress messages.
        extra_outputs: Further entries of the output directory that the command replaces.
        lock_output: False if the caller has locked a parent of the output directory, or if it is temporary.
        keep_logs: False to write the services' logs to a temporary directory.
    """

    def __init__(
        self,
        options: RunOptions,
        finding_index: FindingIndex | None = None,
        *,
        log: Callable[[str], None] = lambda _: None,
        extra_outputs: tuple[str, ...] = (),
        lock_output: bool = True,
        keep_logs: bool = True,
    ) -> None:
        self.options = options
        self.finding_index = load_run_findings(options) if finding_index is None else finding_index
        self._log = log
        self._extra_outputs, self._lock_output, self._keep_logs = extra_outputs, lock_output, keep_logs
        self._session_resources, self._stack_resources = ExitStack(), ExitStack()
        self._stack: Stack | None = None
        self._executor: PlanExecutor | None = None
        self._connections: tuple[dict[str, EngineConnection], dict[str, str]] | None = None
        self._stack_number = 1
        self._deferred_health_error: str | None = None  # set if `run_jobs` lost the stack and could not restart it
        self._run_directories: list[Path] = []  # the last one has the current run file
        self._start_time = time.monotonic()

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            if self._lock_output:
                lock = lock_output_directory(self.options.output_directory, self.options.resume, self._extra_outputs)
                self.options = replace(self.options, output_directory=resources.enter_context(lock))
            self._log_directory = self.options.output_directory / LOG_DIRECTORY
            if not self._keep_logs:
                self._log_directory = Path(resources.enter_context(TemporaryDirectory(prefix="crossberg-")))
            resources.push(self._close_stack_and_write_reports)
            self._session_resources = resources.pop_all()
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._session_resources.__exit__(*exception_info)

    @property
    def has_run_file(self) -> bool:
        """Whether this session has written a run file."""
        return bool(self._run_directories)

    def fetch_artifacts(self) -> None:
        """Download the stack's artifacts that are not cached, without starting a service."""
        provision_stack(self.options.stack_spec)

    def open_stack(self) -> Stack:
        """Return the current stack, starting it if necessary. The session closes it."""
        if self._stack is None:
            log_directory = self._log_directory
            if self._stack_number > 1:
                log_directory /= str(self._stack_number)
            else:
                self._verify_login()
            self._stack = self._stack_resources.enter_context(open_stack(self.options.stack_spec, log_directory))
        return self._stack

    def _verify_login(self) -> None:
        """Name a refused login, and each engine that cannot use the user's catalog, before an engine is launched."""
        stack_spec = self.options.stack_spec
        for engine, reason in () if stack_spec.manages_catalog else stack_spec.absent.items():
            self._log(f"{engine} will not run: {reason}")
        verify_backend_login(stack_spec)

    def open_connections(self) -> dict[str, EngineConnection]:
        """Return a connection to each instance of the current stack, without creating a namespace."""
        if self._connections is None:
            self._connections = self._connect(open_connections)
        return self._connections[0]

    def open_executor(self) -> PlanExecutor:
        """Return the executor of the current stack. Its namespace is dropped when the stack is closed."""
        if self._deferred_health_error:
            self.restart_stack(self._deferred_health_error)
        if self._executor is None:
            self._executor = self._connect(open_executor)
            self._connections = self._executor.connections, self._executor.reported_versions
        return self._executor

    def log_startup(self) -> None:
        """Log which engines will be started, reused or connected to."""
        self._log(describe_startup(self.options.stack_spec))

    def get_health_error(self) -> str | None:
        """Return what is wrong with the current stack, or None if it is healthy or not started."""
        if self._stack is None:
            return None
        return next(filter(None, map(self._stack.get_health_error, self._instance_names)), None)

    def restart_stack(self, health_error: str) -> None:
        """Close the failed stack, so that the next call of an `open_*` method starts a new one.

        Raises:
            StackError: If the session has already used `MAX_STACKS_PER_RUN` stacks.
        """
        if self._stack_number >= MAX_STACKS_PER_RUN:
            raise StackError(f"The stack failed {self._stack_number} times, last with: {health_error}")
        self._log(f"The stack failed: {health_error}. Starting it again")
        if self._stack:
            self._stack.resume_suspended_servers()
        self.close_stack()
        self._stack_number += 1

    def close_stack(self) -> None:
        """Close the connections, drop the executor's namespace and stop the stack, if it is running."""
        self._stack = self._executor = self._connections = self._deferred_health_error = None
        self._stack_resources.close()

    def call_with_restart[T](self, operation: Callable[[PlanExecutor], T]) -> T:
        """Call `operation`, and call it again on a new stack if it raises StackError while the stack is unhealthy."""
        while True:
            executor = self.open_executor()
            try:
                return operation(executor)
            except StackError:
                if not (health_error := self.get_health_error()):
                    raise
            self.restart_stack(health_error)

    def create_header(self, jobs: Sequence[Job] = (), options: RunOptions | None = None) -> Run:
        """Create the first record of a run file from the open connections, and start timing the run."""
        assert self._connections, "call open_executor or open_connections first"
        self._start_time = time.monotonic()
        return create_run_header(
            jobs, options or self.options, self.finding_index, self._other_index, *self._connections
        )

    def start_run_file(self, run: Run, cells: Sequence[Cell] = (), directory: Path | None = None) -> None:
        """Replace the run file in `directory`, by default the output directory, with `run` and `cells`."""
        directory = directory or self.options.output_directory
        replace_run_file(directory, runfile.Results(run, list(cells), None))
        self._run_directories.append(directory)

    def append_cells(self, cells: Sequence[Cell]) -> None:
        """Append `cells` to the current run file."""
        runfile.append_records(self._run_directories[-1], *cells)

    def finish_run_file(self, problems: Sequence[str] = ()) -> None:
        """Append the `End` record, without which the current run file is incomplete."""
        elapsed_seconds = round(time.monotonic() - self._start_time, 1)
        runfile.append_records(self._run_directories[-1], End(elapsed_seconds, list(problems)))

    def run_jobs(
        self, jobs: Sequence[Job], problems: Sequence[str] = (), options: RunOptions | None = None
    ) -> Generator[Cell]:
        """Run `jobs`, and yield each cell once it is in the run file. Closing the generator leaves the run incomplete.

        Args:
            jobs: The jobs of all shards.
            problems: Problems of the findings, for the `End` record.
            options: Overrides the session's options, to write a further run file from the same stack.
        """
        options = options or self.options
        validate_intermittent_findings(self.finding_index, [job.variant for job in jobs])
        interrupted_run = resume.load_interrupted_run(jobs, options)
        executor = self.open_executor()
        if not options.stack_spec.manages_catalog:
            self._log(f"Working in the namespace {executor.namespace}, which is dropped at the end")
        run, kept_cells, pending_jobs = resume.resume_run(
            interrupted_run, self.create_header(jobs, options), select_shard(jobs, options.shard)
        )
        shipped_ids = {variant.id for variant in load_shipped_variants()}
        explainer = FailureExplainer(self.finding_index, self._other_index, shipped_ids)
        cell_builder = CellBuilder(run, options, self.finding_index, explainer)
        self.start_run_file(run, kept_cells, options.output_directory)
        yield from kept_cells
        with closing(self._schedule_jobs(pending_jobs, cell_builder)) as batches:
            for cells in batches:
                self.append_cells(cells)
                yield from cells
        self.finish_run_file(problems)

    def _schedule_jobs(self, jobs: Sequence[Job], cell_builder: CellBuilder) -> Generator[list[Cell]]:
        """Yield the cells of each job. After a stack failure, run the unfinished jobs on a new stack if safe."""
        queue, executor = JobQueue(jobs), self.open_executor()
        while health_error := (
            yield from Scheduler(executor, queue, cell_builder.build_cells, cell_builder.options.exhaustive).run_jobs()
        ):
            try:
                # A job with a checkpoint extends a table that an earlier stack built. The failure may have left that
                # table half extended, and a second attempt would blame the engine for the duplicate rows.
                if any(job.checkpoint for job in queue.pending):
                    self._deferred_health_error = health_error
                    raise StackError("a carried table may be half extended")
                self.restart_stack(health_error)
                executor = self.open_executor()
            except CrossbergError as error:
                reason = f"{health_error}; the stack was not restarted: {error}"
                yield from (cell_builder.build_unknown_cells(job, reason) for job in queue.pending)
                return

    @cached_property
    def _other_index(self) -> FindingIndex:
        """The shipped findings, if they do not apply to this session. Failures can still match them."""
        return FindingIndex(()) if self.finding_index.shipped_ids else load_finding_index(())

    @property
    def _instance_names(self) -> list[str]:
        return [instance.name for instance in self.options.stack_spec.instances]

    def _connect[T](self, open_resource: Callable[[Stack, Sequence[str], float], AbstractContextManager[T]]) -> T:
        """Enter `open_resource` on the current stack. A stack that lost one of its ports is started again."""
        attempt = 1
        while True:
            try:
                resource = open_resource(self.open_stack(), self._instance_names, self.options.timeout_seconds)
                return self._stack_resources.enter_context(resource)
            except PortInUseError:
                self.close_stack()
                if attempt == _MAX_START_ATTEMPTS:
                    raise
            attempt += 1

    def _close_stack_and_write_reports(self, *exception_info: Any) -> None:
        """Render the reports on a thread, since closing the stack mostly waits for its servers."""
        with ThreadPoolExecutor(1) as pool:
            reports = pool.map(write_report, self._run_directories)
            self._stack_resources.__exit__(*exception_info)
            list(reports)
