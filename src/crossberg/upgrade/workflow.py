"""The runs of an upgrade check: on the old stack, on the new stack, and on the old stack again for the rollback.

A failed stack is restarted, and the work that builds new tables is repeated on it. A run that extends carried tables is
not repeated, since they may be half extended: its unfinished cells are `unknown`, and later runs get a new stack.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace

from crossberg.errors import StackError
from crossberg.executor import PlanExecutor, generate_namespace_name
from crossberg.language.scenario import Variant
from crossberg.report.diff.upgrades import BACK, CONTEXTS, CONTROL, FORWARD, NEW, OLD
from crossberg.report.formatting import format_count, get_incomplete_warning
from crossberg.results import runfile
from crossberg.results.omissions import group_omissions
from crossberg.results.records import Omission
from crossberg.results.runfile import Results
from crossberg.scheduler import Job
from crossberg.session import RunOptions, RunSession, write_run_output
from crossberg.stack import StackSpec
from crossberg.upgrade.checkpoint import CHECKPOINT_FILE, UpgradeCheckpoint, write_checkpoint
from crossberg.upgrade.compatibility import get_migration_blocker
from crossberg.upgrade.migration_jobs import (
    assign_readers,
    build_migration_tables,
    create_migration_jobs,
    find_skipped_migrations,
    restore_migration_tables,
    save_migration_tables,
)
from crossberg.upgrade.options import ProgressCallbacks, UpgradeOptions
from crossberg.upgrade.scope import create_affected_jobs, remove_unused_instances
from crossberg.upgrade.stacks import Change, Side

_DATA_DIRECTORY = ".crossberg-data"  # the warehouse and the catalog database of managed stacks


@dataclass
class UpgradeWorkflow:
    """Writes one run file per phase, in the subdirectories `OLD`, `CONTROL`, `NEW`, `FORWARD` and `BACK`."""

    options: UpgradeOptions
    variants: Sequence[Variant]
    progress: ProgressCallbacks
    selection_omissions: Sequence[Omission] = ()
    skipped_checks: dict[str, str] = field(default_factory=dict)  # the reason, by phase
    migration_omissions: list[Omission] = field(default_factory=list)

    def run_both_sides(self, change: Change, baseline: Results | None) -> None:
        """Run all phases in one command."""
        old, new = change.old, change.new
        forward_blocker = get_migration_blocker(old.stack_spec, new.stack_spec)
        rollback_blocker = forward_blocker or get_migration_blocker(new.stack_spec, old.stack_spec)
        self._record_skipped_check(FORWARD, forward_blocker)
        self._record_skipped_check(BACK, rollback_blocker)
        with ExitStack() as cleanup:
            cleanup.callback(self._remove_data_directory)
            _, forward_jobs = self._run_old_side(old, baseline, not forward_blocker, cleanup)
            with self._open_session(new, NEW) as session:
                jobs = create_affected_jobs(self.variants, new)
                results = self._run_phase(jobs, new, NEW, session)
                self._run_migration_phase(_rename_writers(forward_jobs, change.renamed), new, FORWARD, session)
                if rollback_blocker:
                    return
                self._record_skipped_migrations(results, new, BACK)
                jobs = create_migration_jobs(jobs, results, new.changed)
                _, rollback_jobs = self._build_persistent_tables(jobs, new, NEW, session, cleanup)
            old_names = {new_name: old_name for old_name, new_name in change.renamed.items()}
            self._run_rollback(_rename_writers(rollback_jobs, old_names), old)

    def run_first_step(self, old: Side, baseline: Results | None, command: str) -> int:
        """Run the old side and write the checkpoint. Return the number of tables kept for the second step."""
        with ExitStack() as cleanup:
            cleanup.callback(self._remove_data_directory)
            blocker = get_migration_blocker(old.stack_spec, old.stack_spec)
            self._record_skipped_check(FORWARD, blocker)
            namespace, jobs = self._run_old_side(old, baseline, not blocker, cleanup, is_first_step=True)
            checkpoint = UpgradeCheckpoint.from_jobs(
                self.options.selectors, self.options.tags, namespace, jobs, command
            )
            write_checkpoint(self.options.output_directory, checkpoint)
            cleanup.pop_all()
        return len(jobs)

    def run_second_step(self, new: Side, checkpoint: UpgradeCheckpoint, jobs: Sequence[Job]) -> None:
        """Run the new side, and then the `jobs` of `checkpoint`. The step can be retried until those jobs start."""
        self._record_skipped_migrations(runfile.read(self.options.output_directory / OLD), new, FORWARD)
        self._record_skipped_check(FORWARD, None if jobs else "the first step kept no tables")
        self._record_skipped_check(BACK, "it needs both stacks in one command")
        with ExitStack() as cleanup, self._open_session(new, NEW) as session:
            inspector = session.open_executor().inspector
            for job in jobs:  # raises if a table has changed since the first step
                assert job.checkpoint
                job.checkpoint.restore_context(job.variant.plan, inspector)
            self._run_phase(create_affected_jobs(self.variants, new), new, NEW, session)
            executor = session.open_executor()  # the stack may have been restarted
            (self.options.output_directory / CHECKPOINT_FILE).unlink()
            cleanup.callback(self._remove_data_directory)
            try:
                self._run_migration_phase(jobs, new, FORWARD, session)
            finally:
                if checkpoint.namespace:
                    self._drop_namespace(executor, checkpoint.namespace)

    def _run_old_side(
        self, old: Side, baseline: Results | None, can_migrate: bool, cleanup: ExitStack, is_first_step: bool = False
    ) -> tuple[str | None, list[Job]]:
        """Run the phases `OLD` and `CONTROL`. Return the namespace and the jobs of the tables for the new side."""
        self._remove_data_directory()
        jobs = create_affected_jobs(self.variants, old)
        if baseline:
            write_run_output(self.options.output_directory / OLD, baseline)
            if not can_migrate:
                return None, []
            old = remove_unused_instances(old, create_migration_jobs(jobs, baseline, old.changed), needs_setup=True)
        with self._open_session(old, OLD) as session:
            results = baseline or self._run_phase(jobs, old, OLD, session)
            if is_first_step and (warning := get_incomplete_warning(results, "The old run")):
                raise StackError(f"{warning} No tables were kept, because the second step would be incomplete too.")
            if not can_migrate:
                return None, []
            self._record_skipped_migrations(results, old, FORWARD)
            if not (jobs := create_migration_jobs(jobs, results, old.changed)):
                return None, []
            return self._run_control(jobs, old, session, cleanup)

    def _run_control(
        self, jobs: Sequence[Job], old: Side, session: RunSession, cleanup: ExitStack
    ) -> tuple[str | None, list[Job]]:
        """Let the old version extend its own tables, as the control for the new version's results.

        Return the namespace and the jobs of tables that are not extended: restored where possible, else built again.
        """
        if not old.stack_spec.uses_builtin_config:  # an engine may cache tables, and all must be in one namespace
            control_jobs = session.call_with_restart(
                lambda executor: build_migration_tables(jobs, executor, OLD, old.stack_spec.secrets)
            )
            self._run_migration_phase(control_jobs, old, CONTROL, session)
            return self._build_persistent_tables(jobs, old, OLD, session, cleanup)
        namespace, control_jobs = self._build_persistent_tables(jobs, old, OLD, session, cleanup)
        control_jobs = self._fit_jobs_to_stack(control_jobs, old, CONTROL)
        executor, saved_tables = session.call_with_restart(
            lambda executor: (executor, save_migration_tables(control_jobs, executor))
        )
        results = self._run_phase(control_jobs, old, CONTROL, session)
        was_restarted = session.open_executor() is not executor  # `saved_tables` would use the failed stack's catalog
        restored_jobs = set() if was_restarted else restore_migration_tables(saved_tables, results)
        other_jobs = [replace(job, checkpoint=None) for job in control_jobs if job not in restored_jobs]
        _, rebuilt_jobs = self._build_persistent_tables(other_jobs, old, OLD, session, cleanup)
        return namespace, [*(job for job in control_jobs if job in restored_jobs), *rebuilt_jobs]

    def _run_rollback(self, jobs: Sequence[Job], old: Side) -> None:
        if jobs := self._fit_jobs_to_stack(jobs, old, BACK):
            with self._open_session(remove_unused_instances(old, jobs, needs_setup=False), BACK) as session:
                self._run_phase(jobs, old, BACK, session)

    def _build_persistent_tables(
        self, jobs: Sequence[Job], side: Side, label: str, session: RunSession, cleanup: ExitStack
    ) -> tuple[str | None, list[Job]]:
        """Build the tables of `jobs` in a namespace that outlives `session`. Return it and the checkpointed jobs."""
        if not jobs:
            return None, []
        self.progress.log(f"Building {format_count(len(jobs), 'table')} of the {label} version to carry over")

        def build_in_new_namespace(executor: PlanExecutor) -> tuple[str, list[Job]]:
            namespace = generate_namespace_name(executor.stack.catalog_config.parent_namespace)
            location = executor.inspector.create_namespace(namespace)
            with ExitStack() as attempt_cleanup:  # a failed attempt drops its namespace immediately
                if not side.stack_spec.manages_catalog:
                    attempt_cleanup.callback(self._drop_namespace, executor, namespace)
                relocated_executor = replace(executor, namespace=namespace, namespace_location=location)
                checkpointed_jobs = build_migration_tables(jobs, relocated_executor, label, side.stack_spec.secrets)
                cleanup.push(attempt_cleanup.pop_all())
            return namespace, checkpointed_jobs

        return session.call_with_restart(build_in_new_namespace)

    def _run_migration_phase(self, jobs: Sequence[Job], side: Side, phase: str, session: RunSession) -> None:
        if jobs := self._fit_jobs_to_stack(jobs, side, phase):
            self._run_phase(jobs, side, phase, session)

    def _run_phase(self, jobs: Sequence[Job], side: Side, phase: str, session: RunSession) -> Results:
        options = self._create_run_options(side, phase)
        options.output_directory.mkdir(parents=True, exist_ok=True)
        self.progress.log(f"Running {options.output_directory}")
        with closing(session.run_jobs(jobs, options=options)) as cells:
            self.progress.consume_cells(cells, sum(len(job.cell_ids) for job in jobs))
        return runfile.read(options.output_directory)

    def _fit_jobs_to_stack(self, jobs: Sequence[Job], side: Side, phase: str) -> list[Job]:
        """Return the `jobs` whose writer `side` has, with their readers. Record the others as omissions."""
        names = {instance.name for instance in side.stack_spec.instances}
        self.migration_omissions += group_omissions(
            (f"{CONTEXTS[phase]}: that stack has no {job.writer}", job.variant.id)
            for job in jobs
            if job.writer not in names
        )
        return [assign_readers(job, side.stack_spec.instances) for job in jobs if job.writer in names]

    def _record_skipped_migrations(self, results: Results, side: Side, phase: str) -> None:
        reasons = find_skipped_migrations(self.variants, results, side.changed)
        self.migration_omissions += group_omissions(
            (f"{CONTEXTS[phase]}: {reason}", subject) for subject, reason in reasons.items()
        )

    def _record_skipped_check(self, phase: str, reason: str | None) -> None:
        if reason:
            self.skipped_checks[phase] = reason

    @contextmanager
    def _open_session(self, side: Side, phase: str) -> Iterator[RunSession]:
        """Start the stack of `side`, with its logs in the directory of `phase`."""
        with RunSession(self._create_run_options(side, phase), log=self.progress.log, lock_output=False) as session:
            session.log_startup()
            session.open_executor()
            yield session

    def _create_run_options(self, side: Side, phase: str) -> RunOptions:
        options = self.options
        return RunOptions(
            stack_spec=self._add_data_directory(side.stack_spec),
            output_directory=options.output_directory / phase,
            exhaustive=options.exhaustive,
            timeout_seconds=options.timeout_seconds,
            findings=tuple(options.findings),
            use=side.use,
            selection=(*options.selectors, *(f"--tag {tag}" for tag in options.tags)),
            reduce=options.reduce and phase == NEW,
            rerun=() if phase in {OLD, NEW} else options.build_rerun_arguments(),
            omissions=tuple(self.selection_omissions) if phase in {OLD, NEW} else (),
        )

    def _add_data_directory(self, stack_spec: StackSpec) -> StackSpec:
        """Return `stack_spec` with the data directory that all phases share, if its catalog can persist there."""
        if stack_spec.manages_catalog and not get_migration_blocker(stack_spec, stack_spec):
            return replace(stack_spec, data_directory=(self.options.output_directory / _DATA_DIRECTORY).resolve())
        return stack_spec

    def _remove_data_directory(self) -> None:
        shutil.rmtree(self.options.output_directory / _DATA_DIRECTORY, ignore_errors=True)

    def _drop_namespace(self, executor: PlanExecutor, namespace: str) -> None:
        try:
            executor.inspector.drop_namespace(namespace)
        except StackError as error:
            self.progress.log(f"Could not drop the namespace {namespace}, which crossberg no longer needs: {error}")


def _rename_writers(jobs: Sequence[Job], new_names: dict[str, str]) -> list[Job]:
    """Assign each job to the engine that replaces its writer."""
    return [replace(job, writer=(name := new_names.get(job.writer, job.writer)), readers=(name,)) for job in jobs]
