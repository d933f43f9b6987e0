"""Executes one plan on a running stack."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from itertools import count

from crossberg.connection import EngineConnection
from crossberg.errors import StackError
from crossberg.executor.context import ExecutionContext, Inspector
from crossberg.executor.queries import execute_queries
from crossberg.executor.reader import ProbeExecutor
from crossberg.executor.repro.attachment import attach_repros
from crossberg.executor.results import CellResult, PlanAbortedError, ProbeResult
from crossberg.executor.shared_setup import SharedSetup, can_restore_after
from crossberg.executor.write_cells import WriteCells
from crossberg.executor.writer import HangCheck, StepExecutor
from crossberg.judge.observations import Observation
from crossberg.judge.probe_id import Topic, create_probe_id
from crossberg.judge.reads import judge_harness_error
from crossberg.judge.references import judge_not_checked
from crossberg.judge.verdicts import Judgement, judge_blocked
from crossberg.plan import steps
from crossberg.plan.reads import ReferenceQuery
from crossberg.plan.steps import LIBRARY, SETUP, WRITER, Plan
from crossberg.results.records import Statement
from crossberg.stack import Stack

CellResults = dict[str | None, CellResult]  # by reader; the write cell's key is None
_DRAIN_TIMEOUT_SECONDS = 30


def skip_hang_check(connection: EngineConnection, version: int) -> None:
    return None


@dataclass
class PlanExecutor:
    stack: Stack
    connections: dict[str, EngineConnection]  # the first executes set-up steps
    reported_versions: dict[str, str]
    inspector: Inspector
    namespace: str
    namespace_location: str
    _reference_cache: dict[tuple[str, str], Observation] = field(default_factory=dict)
    _plan_numbers: Iterator[int] = field(default_factory=count)

    @property
    def setup_connection(self) -> EngineConnection:
        return next(iter(self.connections.values()))

    @property
    def plain(self) -> bool:
        """Whether the run has the option `--plain`."""
        return self.stack.spec.plain

    def close_connections(self) -> None:
        """Close every connection. Running and later statements fail as harness errors."""
        replies = [reply for connection in self.connections.values() for reply in connection.stop_sending().values()]
        try:
            if not self.stack.spec.manages_catalog:  # a cancelled write can still commit after its namespace is dropped
                wait(replies, _DRAIN_TIMEOUT_SECONDS)
        finally:
            for connection in self.connections.values():
                connection.close()

    def execute_plan(
        self,
        plan: Plan,
        writer: str,
        readers: Sequence[str],
        exhaustive: bool = False,
        hang_check: HangCheck = skip_hang_check,
    ) -> CellResults:
        """Write the plan's tables once with `writer`, and probe them with all `readers` at each check."""
        return self.execute_steps(self.create_context(plan), 0, writer, readers, exhaustive, hang_check)

    def create_context(self, plan: Plan) -> ExecutionContext:
        prefix = f"x{next(self._plan_numbers)}x"
        return ExecutionContext(plan, self.inspector, self.namespace, self.namespace_location, prefix)

    def execute_steps(
        self,
        context: ExecutionContext,
        start_index: int,
        writer: str,
        readers: Sequence[str],
        exhaustive: bool = False,
        hang_check: HangCheck = skip_hang_check,
        other_writers: Sequence[str] = (),
        shared_setup: SharedSetup | None = None,
    ) -> CellResults:
        """Execute the steps of `context.plan` from `start_index` on.

        In a labelled plan, `writer` and each of `other_writers` executes the steps of its engine, and has a write cell.
        A set-up that this call builds is saved in `shared_setup`.
        """
        plan = context.plan
        actors = {connection.engine: connection for connection in reversed(self.connections.values())}
        if plan.labelled:
            actors |= {self.connections[name].engine: self.connections[name] for name in (*other_writers, writer)}
        actors |= {WRITER: self.connections[writer], SETUP: self.setup_connection}
        write_result = CellResult(other_writes={name: CellResult() for name in other_writers})
        write_cells = WriteCells(context, actors, write_result)
        step_executor = StepExecutor(context, write_cells, hang_check)
        cell_results: CellResults = {None: write_result, **{reader: CellResult() for reader in readers}}
        step_index = first_index = max(start_index, context.reused_step_count)
        try:
            if plan.verbatim_location and not self.stack.spec.uses_builtin_config:
                message = (
                    f"{plan.verbatim_location}: crossberg cannot confine this statement to the scenario's tables, "
                    "so the scenario runs only on a stack that crossberg launches with its built-in settings"
                )
                raise PlanAbortedError(judge_blocked(message))
            if not plan.labelled:
                _validate_actors(plan.flatten_steps(), actors)
            for step_index, step in enumerate(plan.steps[first_index:], first_index):
                if shared_setup and first_index < step_index == shared_setup.step_count:
                    step_executor.inspect_pending_writes()
                    shared_setup.save(context)
                context.states[step_index] = context.catalog_state
                if isinstance(step.action, steps.Check):
                    step_executor.inspect_pending_writes()
                    if plan.labelled:
                        _record_missing_readers(step.action, step_index, write_cells)
                    filter_budget = None if exhaustive else plan.filters
                    self._execute_check(context, step_index, cell_results, filter_budget, hang_check)
                else:
                    if step.by not in {LIBRARY, *actors}:
                        step_executor.inspect_pending_writes()
                    _validate_actors(Plan((step,)).flatten_steps(), actors)
                    step_executor.execute_step(step, step_index)
            step_executor.inspect_pending_writes()
        except PlanAbortedError as error:
            self._record_remaining_steps(write_cells, step_index, cell_results, error.judgement)
            if plan.labelled and error.judgement.verdict == "blocked" and not error.is_step_failure:
                write_result.mark_unfinished(plan.steps[step_index].location, error.judgement.message)
        except StackError as error:
            judgement = judge_harness_error(context.normalize_text(str(error)))
            self._record_remaining_steps(write_cells, step_index, cell_results, judgement)
        finally:
            context.close()
        context.states[step_index + 1] = context.catalog_state
        if shared_setup and not can_restore_after(context, write_result):
            shared_setup.discard()

        def complete_result(result: CellResult, reader: str | None) -> CellResult:
            if not reader:
                result.statements = context.statements
            if not result.probe_results and (not reader or plan.labelled):
                judgement = judge_blocked(
                    f"The scenario has no step that the {'reader' if reader else 'writer'} executes"
                )
                probe_id = create_probe_id(Topic.SCAN if reader else Topic.WRITE)
                result.add_result(ProbeResult(probe_id, judgement, step_index))
            result.other_writes = {name: complete_result(other, None) for name, other in result.other_writes.items()}
            connection = self.connections[reader] if reader else None
            return self._normalize_cell_result(attach_repros(result, context, actors, connection, start_index), context)

        return {reader: complete_result(result, reader) for reader, result in cell_results.items()}

    def _execute_check(
        self,
        context: ExecutionContext,
        step_index: int,
        cell_results: CellResults,
        filter_budget: int | None,
        hang_check: HangCheck,
    ) -> None:
        step, catalog_state = context.plan.steps[step_index], context.catalog_state
        check_count = sum(isinstance(other.action, steps.Check) for other in context.plan.steps)
        probe_step_index = step_index if check_count > 1 else None
        was_created = step.table in catalog_state.tables or step.table in catalog_state.dropped
        version = context.scene.get_table(step.table).version if was_created else 0

        hung_readers = set()

        def probe_reader(reader: str) -> None:
            connection, cell_result = self.connections[reader], cell_results[reader]
            if reason := hang_check(connection, version):
                probe_id = create_probe_id(Topic.SCAN, probe_step_index)
                cell_result.add_result(ProbeResult(probe_id, judge_blocked(reason), step_index))
                hung_readers.add(reader)
                return
            ProbeExecutor(
                context,
                connection,
                cell_result,
                step,
                step_index,
                probe_step_index,
                filter_budget,
                self._reference_cache,
                unbatched=self.plain,
            ).execute_probes()

        readers = [
            name for name in cell_results if name and steps.is_check_for_engine(step, self.connections[name].engine)
        ]
        with ThreadPoolExecutor(len(readers) or 1) as pool:
            list(pool.map(probe_reader, readers))
        assert isinstance(step.action, steps.Check)
        if queries := [read for read in step.action.reads if isinstance(read, ReferenceQuery)]:
            query_readers = {self.connections[name]: cell_results[name] for name in readers if name not in hung_readers}
            execute_queries(context, step_index, probe_step_index, queries, query_readers)

    def _record_remaining_steps(
        self, write_cells: WriteCells, step_index: int, cell_results: CellResults, judgement: Judgement
    ) -> None:
        """Add `judgement` to each cell that the abort at `step_index` leaves unfinished."""
        write_cells.record_abort(step_index, judgement)
        remaining_steps = write_cells.context.plan.steps[step_index:]
        for reader, cell_result in cell_results.items():
            if reader and any(steps.is_check_for_engine(s, self.connections[reader].engine) for s in remaining_steps):
                probe_id = create_probe_id(Topic.REMAINING_STEPS, kind="scan")
                cell_result.add_result(ProbeResult(probe_id, judgement, step_index))

    def _normalize_cell_result(self, cell_result: CellResult, context: ExecutionContext) -> CellResult:
        """Make each statement list self-contained: set the time zone first, and remove run-specific text."""

        def normalize_statements(statements: Sequence[Statement]) -> list[Statement]:
            zone_statements = [
                Statement(name, self.connections[name].dialect.render_set_zone(context.plan.zone))
                for name in dict.fromkeys(statement.engine for statement in statements)
                if name in self.connections and context.plan.zone != "UTC"
            ]
            return zone_statements + [
                Statement(statement.engine, context.normalize_text(statement.text), statement.interface)
                for statement in statements
            ]

        def normalize_result(result: ProbeResult) -> ProbeResult:
            if not result.statements:
                return result
            return replace(result, statements=tuple(normalize_statements(result.statements)))

        return replace(
            cell_result,
            probe_results=list(map(normalize_result, cell_result.probe_results)),
            statements=normalize_statements(cell_result.statements),
            broken_setup=cell_result.broken_setup and normalize_result(cell_result.broken_setup),
        )


def _validate_actors(plan_steps: Sequence[steps.Step], actors: Collection[str]) -> None:
    if missing_engines := {step.by for step in plan_steps} - {LIBRARY, *actors}:
        message = f"The scenario requires {', '.join(sorted(missing_engines))}, which is not on the stack"
        raise PlanAbortedError(judge_blocked(message))


def _record_missing_readers(check: steps.Check, step_index: int, write_cells: WriteCells) -> None:
    """Name the engines that `check` is labelled for and the stack lacks. They have no cell of their own."""
    queries = [read for read in check.reads if isinstance(read, ReferenceQuery)]
    engines = {*filter(None, [check.reader]), *(engine for query in queries for engine in query.engines)}
    if missing_engines := ", ".join(sorted(engines - write_cells.actors.keys())):
        judgement = judge_not_checked(f"the queries for {missing_engines}", "the stack has no such engine")
        write_cells.record_not_checked(WRITER, step_index, judgement)
    for query in queries:
        if query.engines and write_cells.actors.keys().isdisjoint(query.engines):
            message = f"The query requires {' or '.join(query.engines)}, which is not on the stack"
            write_cells.result.mark_unfinished(query.location, message)
