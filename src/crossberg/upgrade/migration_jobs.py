"""Jobs for carried tables, which one version writes and another version reads and extends."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from crossberg.components.instance import Instance
from crossberg.errors import StackError
from crossberg.executor import PlanExecutor, SavedTables, TableCheckpoint, open_thread_pool
from crossberg.judge.probe_id import Topic, parse_probe_name
from crossberg.language.scenario import Variant
from crossberg.model.replay import replay_plan
from crossberg.model.state import TableState
from crossberg.plan import steps
from crossberg.plan.sources import Source
from crossberg.plan.steps import MAIN_TABLE, WRITER, Plan, Step
from crossberg.plan.template import TableSlot, Template
from crossberg.plan.types import INT
from crossberg.results.records import Cell
from crossberg.results.runfile import Results
from crossberg.scheduler import Job, create_jobs

_INSERTED_ROW_COUNT = 4


@dataclass(frozen=True, eq=False)
class MigrationVariant(Variant):
    """The writes of a variant, followed by verification steps that read its tables, extend them and read them again."""

    original: Plan

    @cached_property
    def writes(self) -> tuple[Step, ...]:
        return tuple(step for step in self.original.steps if not isinstance(step.action, steps.Check | steps.Prove))

    @cached_property
    def plan(self) -> Plan:
        tables = _find_carried_tables(self.original)
        inserts = [Step(_create_insert(key, table), key) for key, table in tables.items()]
        checks = [Step(steps.Check(), key) for key in tables]
        first_checks = self._list_final_checks() if self.original.labelled else [self._create_history_check()]
        return replace(self.original, steps=(*self.writes, *first_checks, *inserts, *checks))

    def _create_history_check(self) -> Step:
        last_step = self.original.steps[-1]
        if isinstance(last_step.action, steps.Check) and last_step.table == MAIN_TABLE:
            return Step(steps.Check(history=last_step.action.history))
        return Step(steps.Check())

    def _list_final_checks(self) -> list[Step]:
        """Return the checks after the last write of an SQL scenario, which include its queries."""
        return [*takewhile(lambda step: isinstance(step.action, steps.Check), reversed(self.original.steps))][::-1]


def _find_carried_tables(plan: Plan) -> dict[str, TableState]:
    """Return the Iceberg tables that may end with rows: all those of an SQL scenario, or else the main table."""
    return {
        key: table
        for key, table in replay_plan(plan).tables.items()
        if (plan.labelled or key == MAIN_TABLE) and table.is_iceberg and (not table.are_rows_known or table.get_rows())
    }


def _create_insert(key: str, table: TableState) -> steps.Action:
    """Create the write that extends a carried table with copies of its rows."""
    if not table.are_rows_known:
        slot = TableSlot(Source(key))
        return steps.ReferenceWrite(Template(("INSERT INTO ", slot, " SELECT * FROM ", slot)), "insert")
    rows = table.get_rows()[:_INSERTED_ROW_COUNT]
    if table.schema.fields[0].type == INT and table.schema.names[0] == "id":
        rows = tuple((-1000 - index, *row[1:]) for index, row in enumerate(rows))
    return steps.Insert(steps.Rows(table.schema, rows))


def create_migration_variant(variant: Variant) -> MigrationVariant:
    return MigrationVariant(variant.id, variant.scenario, variant.choice, variant.tags, variant.plan)


def get_plan_migration_blocker(plan: Plan) -> str | None:
    """Return why one version cannot continue with the tables that another built from `plan`, if so."""
    if any(isinstance(step.action, steps.Raw) for step in plan.steps):
        return "the scenario has raw SQL, whose effect the model cannot replay"
    if any(isinstance(step.action, steps.Parallel) for step in plan.steps):
        return "the scenario has parallel steps, whose outcome differs between runs"
    if any(step.session for step in plan.steps):
        return "the scenario uses a named session, which ends with its stack"
    if not _find_carried_tables(plan):
        return "the scenario does not end with an Iceberg table that has rows"
    if not plan.labelled and not any(step.by == WRITER for step in plan.steps):
        return "no step of the scenario is the writer's own"
    return None


def find_skipped_migrations(
    variants: Sequence[Variant], results: Results, writers: frozenset[str] | None
) -> dict[str, str]:
    """Map each variant or write cell of `results` that `create_migration_jobs` omits to the reason."""
    write_cells = defaultdict(list)
    for cell in results.cells:
        if cell.reader is None:
            write_cells[cell.scenario].append(cell)
    reasons = {}
    for variant in (variant for variant in variants if variant.id in write_cells):
        is_carried_anyway = writers is None or variant.plan.labelled
        cells = [cell for cell in write_cells[variant.id] if is_carried_anyway or cell.writer in (writers or ())]
        if (
            reason := get_plan_migration_blocker(variant.plan)
            if cells
            else "no changed engine writes the scenario's table"
        ):
            reasons[variant.id] = reason
        else:
            reasons |= {cell.id: "the write did not pass" for cell in cells if not _is_written(cell)}
    return reasons


def create_migration_jobs(jobs: Sequence[Job], results: Results, writers: frozenset[str] | None) -> list[Job]:
    """Create a job for each table that `writers` wrote correctly in `results`. The main diff covers the others."""
    written = {(cell.scenario, cell.writer) for cell in results.cells if cell.reader is None and _is_written(cell)}
    return [
        Job(create_migration_variant(job.variant), writer, (writer,))
        for job in jobs
        if all((job.variant.id, name) in written for name in (job.writer, *job.other_writers))
        and not get_plan_migration_blocker(job.variant.plan)
        for writer in _select_writers(job, writers)
    ]


def _select_writers(job: Job, changed: frozenset[str] | None) -> list[str]:
    """Return the `changed` writers of `job`. An SQL scenario is also carried for a changed engine that only reads."""
    writers = [name for name in (job.writer, *job.other_writers) if changed is None or name in changed]
    return writers or [job.writer] * job.variant.plan.labelled


def assign_readers(job: Job, instances: Sequence[Instance]) -> Job:
    """Let all of an SQL scenario's readers among `instances` read its carried tables, and not only the writer."""
    return replace(job, readers=create_jobs([job.variant], instances)[0].readers) if job.variant.plan.labelled else job


def _is_written(cell: Cell) -> bool:
    """Return whether every step of the write `cell` was executed, and none failed. Parts may be unchecked."""
    return cell.verdict == "pass" or all(
        outcome.verdict == "pass" or parse_probe_name(outcome.probe).topic is Topic.NOT_CHECKED
        for outcome in cell.outcomes
    )


def build_migration_tables(
    jobs: Sequence[Job], executor: PlanExecutor, label: str, secrets: tuple[str, ...]
) -> list[Job]:
    """Execute the writes of `jobs`, and return them with checkpoints from which the verification steps continue.

    Args:
        label: Marks these statements in repros, to distinguish them from those of the next stack.

    Raises:
        StackError: If a write does not pass.
    """

    def build_table(job: Job) -> Job:
        assert isinstance(job.variant, MigrationVariant)
        context = executor.create_context(replace(job.variant.plan, steps=job.variant.writes))
        cell_results = executor.execute_steps(context, 0, job.writer, ())
        for probe_result in cell_results[None].probe_results:
            if probe_result.judgement.verdict != "pass" and probe_result.probe_id.topic is not Topic.NOT_CHECKED:
                raise StackError(f"{job.writer} failed to rebuild {job.variant.id}: {probe_result.judgement.message}")
        return replace(job, checkpoint=TableCheckpoint.from_context(context, label, secrets))

    with open_thread_pool(executor) as pool:
        return list(pool.map(build_table, jobs))


def save_migration_tables(jobs: Sequence[Job], executor: PlanExecutor) -> dict[Job, SavedTables]:
    """Save the tables of the checkpointed `jobs`, where possible. An SQL scenario can also change other objects."""
    return {
        job: tables
        for job in jobs
        if job.checkpoint and not job.variant.plan.labelled
        if (tables := SavedTables.save(job.checkpoint.restore_context(job.variant.plan, executor.inspector)))
    }


def restore_migration_tables(saved_tables: Mapping[Job, SavedTables], results: Results) -> set[Job]:
    """Undo the run that gave `results`, and return the jobs whose tables are at their checkpoints again.

    Only a job that passed without a workaround is restored, since any other may have left a lock or an alias.
    """
    passed_ids = {cell.id for cell in results.cells if cell.verdict == "pass" and not cell.workaround}
    return {job for job, tables in saved_tables.items() if passed_ids.issuperset(job.cell_ids) and tables.restore()}
