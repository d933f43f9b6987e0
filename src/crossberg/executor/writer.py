"""Executes the write steps of one plan, and passes each outcome to the judge."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from crossberg.connection import EngineConnection
from crossberg.engines.scene import Scene, Unaskable
from crossberg.engines.splitting import render_within_limit
from crossberg.executor import inspection
from crossberg.executor.adoption import ResolvedStep, create_abort_error
from crossberg.executor.context import ExecutionContext
from crossberg.executor.inspection import InspectionResult
from crossberg.executor.path_guard import validate_step_locations
from crossberg.executor.removed_names import find_removed_names
from crossberg.executor.results import PlanAbortedError
from crossberg.executor.step_resolver import StepResolver
from crossberg.executor.user_session import get_session_name, may_stage_write, restore_session
from crossberg.executor.write_cells import WriteCells
from crossberg.judge import writes
from crossberg.judge.observations import Failed
from crossberg.judge.probe_id import (
    Topic,
    create_action_probe_id,
    create_probe_id,
    create_proof_probe_id,
    create_stored_probe_id,
    format_action_name,
)
from crossberg.judge.reads import judge_failure
from crossberg.judge.references import judge_not_checked
from crossberg.judge.rejections import is_removed_name_error, judge_unresolved_name
from crossberg.judge.stored import CatalogEntry, InspectionSkipped
from crossberg.judge.verdicts import PASS, Judgement, judge_blocked
from crossberg.model.replay import resolve_deferred_step
from crossberg.plan import steps
from crossberg.plan.steps import LIBRARY, WRITER, Step
from crossberg.plan.types import InvalidPlanError, walk_fields
from crossberg.results.records import Statement

# Returns the reason why an instance must not be sent a table of a format version, or None.
HangCheck = Callable[[EngineConnection, int], str | None]


@dataclass
class StepExecutor:
    context: ExecutionContext
    cells: WriteCells
    hang_check: HangCheck
    _pending_writes: dict[str, tuple[str, int]] = field(default_factory=dict)  # by table: last actor and step index
    _concurrent_writers: dict[str, list[str]] = field(default_factory=dict)  # by table, until it is inspected
    _corrupt_tables: set[str] = field(default_factory=set)  # tables that the writer stored incorrectly
    _reported_faults: set[tuple[str, Topic, str]] = field(default_factory=set)  # table, topic and signature
    _lock: threading.Lock = field(default_factory=threading.Lock)  # guards what concurrent steps record

    def execute_step(self, step: Step, step_index: int) -> None:
        match step.action:
            case steps.Mark():
                self.inspect_pending_writes()
                self.context.apply_step(step, step_index)
            case steps.Prove() as proof:
                self._check_proof(proof, step, step_index)
            case steps.Parallel(concurrent_steps):
                self._execute_concurrent_steps(step, concurrent_steps, step_index)
            case _:
                step = self._resolve_deferred_step(step, step_index)
                # The stored tables are compared with this step's reference, or trusted, so they are judged first.
                is_unmodelled = isinstance(step.action, steps.ReferenceWrite | steps.CreateAs | steps.Opaque)
                if is_unmodelled or any(actor != step.by for actor, _ in self._pending_writes.values()):
                    self.inspect_pending_writes()
                self._execute_write(step, step_index)
                if is_unmodelled:
                    self.inspect_pending_writes()

    def inspect_pending_writes(self) -> None:
        """Inspect each modified table, before another actor's step or a reader can be blamed for its state."""
        for key, (actor, step_index) in list(self._pending_writes.items()):
            del self._pending_writes[key]
            if not self.cells.get_cell(actor) and key in self._corrupt_tables:
                self.context.evidence.pop((key, None), None)
                continue
            results = list(inspection.judge_stored_table(self.context, key))
            self.context.last_judged_commits[key] = self.context.catalog_state.commit_count
            if self.context.plan.labelled and key in self.context.damaged_tables:
                judgement = judge_not_checked(f"the stored table {key}", "an earlier write stored it incorrectly")
                self.cells.record_not_checked(actor, step_index, judgement)
            else:
                self._record_inspection(actor, step_index, key, results)

    def _record_inspection(self, actor: str, step_index: int, key: str, results: list[InspectionResult]) -> None:
        concurrent_writers = self._concurrent_writers.pop(key, [])
        for topic, judgement, column in results:
            if self.context.plan.labelled and (key, topic, judgement.signature) in self._reported_faults:
                continue  # an earlier step, perhaps of another engine, caused it
            blamed = (
                writes.blame_concurrent_writers(concurrent_writers, judgement)
                if len(concurrent_writers) > 1
                else writes.blame_writer(judgement)
            )
            probe_id = create_stored_probe_id(topic, step_index, key, column)
            self.cells.record_result(actor, probe_id, blamed, is_fatal=topic in inspection.FATAL_TOPICS)
            if judgement != PASS:
                self._corrupt_tables.add(key)
                self._reported_faults.add((key, topic, judgement.signature))
                if topic in {Topic.STORED_ROWS, Topic.STORED_MANIFESTS}:
                    self.context.damaged_tables.add(key)

    def _resolve_deferred_step(self, step: Step, step_index: int) -> Step:
        try:
            return resolve_deferred_step(self.context.catalog_state, step)
        except InvalidPlanError as error:
            judgement = writes.judge_invalid_step(str(error))
            self.cells.record_result(step.by, create_action_probe_id(step, step_index), judgement, is_fatal=True)
            raise  # unreachable, since a fatal failure aborts the plan

    def _execute_write(self, step: Step, step_index: int) -> None:
        context, key, resolver = self.context, step.table, StepResolver(self.context, step)
        initial_entry, statement_count = context.catalog_entries.get(key), len(context.statements)
        try:
            failed, previous_entry = self._send_step(step, step_index, initial_entry, resolver)
        except PlanAbortedError:
            self._inspect_earlier_steps(key, initial_entry, statement_count)
            raise
        resolved = ResolvedStep() if failed else self._apply_step(step, step_index, resolver)
        has_table = not isinstance(step.action, steps.SessionCommand)
        is_unchanged = not has_table or _get_locations(previous_entry) == _get_locations(context.refresh_entry(key))
        judgement = self._judge_write(step, step_index, failed, is_unchanged)
        if failed and judgement == PASS:
            error = " ".join(context.normalize_text(failed.message).partition("\n")[0].split())
            context.statements.append(Statement(self.cells.get_actor_name(step.by), f"-- rejected: {error}"))
        elif failed and is_unchanged and not step.rejected:
            judgement = resolver.blame_failure(judgement, failed)
        if judgement.verdict not in {"pass", "unknown"}:
            self._inspect_earlier_steps(key, initial_entry, statement_count)
        self.cells.record_result(step.by, create_action_probe_id(step, step_index), judgement, is_fatal=True)
        if notes := [note.message for topic, note in resolved.judgements if topic is Topic.NOT_CHECKED]:
            self.cells.record_not_checked(step.by, step_index, judge_blocked("; ".join(notes)))
        for topic, judgement in resolved.judgements:
            if topic is not Topic.NOT_CHECKED:
                probe_id = create_stored_probe_id(topic, step_index, key)
                self.cells.record_result(step.by, probe_id, judgement, is_fatal=False)
        table = context.catalog_state.tables.get(key) or context.catalog_state.dropped.get(key)
        if has_table and table and not table.view_definition:
            self._pending_writes[key] = step.by, step_index

    def _apply_step(self, step: Step, step_index: int, resolver: StepResolver) -> ResolvedStep:
        context = self.context
        try:
            resolved = resolver.resolve()
            if resolved.resolution:
                context.resolutions[step_index] = resolved.resolution
            context.apply_step(step, step_index, self.cells.get_actor_name(step.by))
        except InvalidPlanError as error:
            if not context.plan.labelled and not context.resolutions:
                raise
            raise create_abort_error(f"the model cannot follow step {step_index + 1}: {error}") from None
        if isinstance(step.action, steps.Opaque):  # its snapshots and files follow no rule that the model knows
            context.last_judged_commits[step.table] = context.catalog_state.commit_count
        return resolved

    def _inspect_earlier_steps(self, key: str, catalog_entry: CatalogEntry | None, statement_count: int) -> None:
        """Judge the steps before a failed one, with the `catalog_entry` and `statement_count` from before it."""
        context = self.context
        all_statements = context.statements
        context.statements, context.catalog_entries[key] = all_statements[:statement_count], catalog_entry
        self.inspect_pending_writes()
        context.statements = all_statements

    def _send_step(
        self,
        step: Step,
        step_index: int,
        catalog_entry: CatalogEntry | None,
        resolver: StepResolver,
        is_concurrent: bool = False,
    ) -> tuple[Failed | None, CatalogEntry | None]:
        """Return the failure, if any, and the table's catalog entry from before the last statement sent."""
        try:
            validate_step_locations(step, self.context.scene)
            if step.by == LIBRARY:
                self._perform_library_step(step)
                return None, catalog_entry
            connection = self.cells.actors[step.by]
            table = self.context.catalog_state.tables.get(step.table)
            if table and (reason := self.hang_check(connection, table.version)):
                raise PlanAbortedError(judge_blocked(reason))
            if may_stage_write(self.context, step_index):
                raise Unaskable("the model cannot follow a write that a write-audit-publish setting stages")
            if failed := restore_session(self.context, connection, step_index):
                return failed, catalog_entry
            self.context.sent_steps.add((connection.name, step_index))
            return self._send_statements(step, catalog_entry, resolver, is_concurrent)
        except Unaskable as error:
            message = f"Step `{format_action_name(step)}` was not sent to {self.cells.get_actor_name(step.by)}: {error}"
            raise PlanAbortedError(judge_blocked(message)) from None

    def _perform_library_step(self, step: Step) -> None:
        table_name = self.context.scene.get_table_name(step.table)
        self.context.inspector.perform_action(step.action, self.context.namespace, table_name)
        comment = f"-- {format_action_name(step)} on {table_name}{_describe_arguments(step)}"
        self._record_statement(Statement("library", comment))

    def _send_statements(
        self, step: Step, catalog_entry: CatalogEntry | None, resolver: StepResolver, is_concurrent: bool
    ) -> tuple[Failed | None, CatalogEntry | None]:
        context, key, connection = self.context, step.table, self.cells.actors[step.by]
        catalog_type = connection.endpoint.lake.type
        uses_metastore = catalog_type == "hive"
        if isinstance(action := steps.unwrap_action(step.action), steps.Create) and action.plain and not uses_metastore:
            raise Unaskable(f"A plain Hive table requires catalog type 'hive', not {catalog_type!r}")
        scene, workaround, preamble = context.resolve_tables(connection, list_tables_to_resolve(step, uses_metastore))
        with self._lock:
            context.statements += [statement for statement in preamble if statement not in context.statements]
        if isinstance(scene, Failed):
            return scene, catalog_entry
        if step.rejected or is_concurrent:  # these must succeed or fail atomically
            commands = connection.dialect.commands(step.action, key, scene)
        else:
            commands = render_within_limit(connection.dialect, step.action, key, scene)
        self._record_workarounds(step, connection, scene, workaround)
        with resolver.observe(connection):
            for index, command in enumerate(commands):
                if index and not is_concurrent:
                    catalog_entry = context.inspector.load_entry(context.namespace, context.scene.get_table_name(key))
                self._record_statement(Statement(connection.name, command.text, command.interface))
                session = get_session_name(context, step)
                result = context.send_command(connection, command, session, isolated=len(commands) > 1)
                if isinstance(result, Failed):
                    return result, catalog_entry
        return None, catalog_entry

    def _record_statement(self, statement: Statement) -> None:
        with self._lock:
            self.context.statements.append(statement)

    def _record_workarounds(
        self, step: Step, connection: EngineConnection, scene: Scene, table_workaround: str | None
    ) -> None:
        workaround = connection.dialect.get_workaround(step.action, step.table, scene)
        with self._lock:
            if workaround and workaround.for_readers:
                self.context.reader_workarounds[step.table] = connection.engine, workaround.note
            if cell := self.cells.get_cell(step.by):
                cell.add_workaround(table_workaround)
                if workaround and not workaround.for_readers:
                    cell.add_workaround(workaround.note)

    def _judge_write(self, step: Step, step_index: int, failed: Failed | None, is_unchanged: bool) -> Judgement:
        if failed is None:
            return writes.judge_statement(None, step.rejected, is_unchanged)
        table = self.context.catalog_state.tables.get(step.table)
        action = steps.unwrap_action(step.action)
        schema = action.schema if isinstance(action, steps.Create) else table.schema if table else None
        column_names = [column.name for _, column in walk_fields(schema)] if schema else []
        normalized = self.context.normalize_failure(failed)
        judgement = writes.judge_statement(normalized, step.rejected, is_unchanged, column_names)
        if judgement == PASS and self.cells.actors[step.by].dialect.is_unresolved_name(failed.message):
            was_name_removed = is_removed_name_error(failed.message, find_removed_names(self.context, step_index))
            return judge_unresolved_name(
                step.action, normalized, column_names, table_exists=table is not None, was_name_removed=was_name_removed
            )
        return judgement

    def _check_proof(self, proof: steps.Prove, step: Step, step_index: int) -> None:
        """Check `proof`, and attribute the result to the actor that last modified the table."""
        earlier_writes = [
            earlier
            for earlier in self.context.plan.steps[:step_index]
            if earlier.table == step.table and not steps.is_observation(earlier)
        ]
        self.inspect_pending_writes()
        stored = inspection.inspect_stored_table(self.context, step.table)
        if isinstance(stored, InspectionSkipped) or proof.fact in stored.undecided_facts:
            reason = stored.reason if isinstance(stored, InspectionSkipped) else stored.skip_reason
            raise PlanAbortedError(judge_blocked(f"The inspector cannot check fact {proof.fact}: {reason}"))
        judgement = writes.blame_writer(writes.judge_proof(proof, stored))
        self.cells.record_result(
            earlier_writes[-1].by, create_proof_probe_id(proof, step_index), judgement, is_fatal=False
        )

    def _execute_concurrent_steps(self, step: Step, concurrent_steps: tuple[Step, ...], step_index: int) -> None:
        """Execute each step on its own session. A commit conflict is legal; the model then omits that step."""
        self.inspect_pending_writes()
        context, probe_id = self.context, create_probe_id(Topic.RACE, step_index)
        comment = f"-- the next {len(concurrent_steps)} run at the same time"
        context.statements.append(Statement(self.cells.actors[WRITER].name, comment))

        def send_concurrent_step(index: int) -> Failed | None:
            isolated_step = replace(concurrent_steps[index], session=f"concurrent step {index}")
            return self._send_step(isolated_step, step_index, None, StepResolver(context, isolated_step), True)[0]

        with ThreadPoolExecutor(len(concurrent_steps)) as pool:
            failures = list(pool.map(send_concurrent_step, range(len(concurrent_steps))))
        committed_steps = []
        for concurrent_step, failed in zip(concurrent_steps, failures, strict=True):
            if failed is None:
                committed_steps.append(concurrent_step)
            elif failed.reason != "conflict":
                judgement = judge_failure(context.normalize_failure(failed))
                self.cells.record_result(concurrent_step.by, probe_id, judgement, is_fatal=True)
        self.cells.record_result(WRITER, probe_id, writes.judge_concurrent_commits(len(committed_steps)), is_fatal=True)
        committed = replace(step, action=steps.Parallel(tuple(committed_steps)))
        context.apply_step(committed, step_index)
        for key in dict.fromkeys(concurrent_step.table for concurrent_step in concurrent_steps):
            context.refresh_entry(key)
            self._pending_writes[key] = WRITER, step_index
            actors = (concurrent_step.by for concurrent_step in concurrent_steps if concurrent_step.table == key)
            self._concurrent_writers[key] = sorted(set(map(self.cells.get_actor_name, actors)))


def _get_locations(catalog_entry: CatalogEntry | None) -> tuple[str, str | None] | None:
    return (catalog_entry.location, catalog_entry.metadata_location) if catalog_entry else None


def _describe_arguments(step: Step) -> str:
    match step.action:
        case steps.Create(schema, format_, version, spec):
            layout = f", partitioned by {', '.join(map(str, spec))!r}" if spec else ""
            return f", as {format_} in format v{version}, with the columns of {str(schema)!r}{layout}"
        case steps.EqualityDelete(values):
            return f", of the rows where {values.columns.names!r} is in {values.rows!r}"
    return ""


def list_tables_to_resolve(step: Step, uses_metastore: bool) -> list[str]:
    """List the tables that `step` may access through a workaround alias.

    An alias may be used for a table's rows. It is used for the definition only if the engine has no other access.
    """
    action = steps.unwrap_action(step.action) if steps.get_template(step.action) else step.action
    match action:
        case steps.ReferenceWrite(text):
            return list(dict.fromkeys(source.table for source in text.sources))
        case steps.CreateAs(query=query) | steps.DefineView(query=query):
            return list(dict.fromkeys(source.table for source in query.sources if source.table != step.table))
        case steps.InsertFrom(source):
            return [step.table, source]
        case steps.Create(select_from=str(source)) | steps.CreateView(source):
            return [source]
        case steps.Create() | steps.SessionCommand():
            return []
    return [step.table] if isinstance(action, steps.RowChange) or not uses_metastore else []
