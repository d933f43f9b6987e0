"""Finds the outcome of a step that the model cannot replay: from its reference, or else from the stored table."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from crossberg.connection import EngineConnection
from crossberg.executor import adoption
from crossberg.executor.adoption import ResolvedStep, create_unchecked_step, require_rows, require_table
from crossberg.executor.context import ExecutionContext
from crossberg.executor.plain_copies import PlainCopies, RowOrder, to_result_set
from crossberg.executor.statement_checks import detect_statement_traits, is_invalid_statement, raise_reference_failure
from crossberg.executor.user_session import get_session_name, is_serial, run_alongside
from crossberg.executor.write_reference import WriteReference
from crossberg.judge import references
from crossberg.judge.determinism import StatementTraits
from crossberg.judge.observations import NON_RETRYABLE_REASONS, Failed
from crossberg.judge.probe_id import Topic
from crossberg.judge.result_sets import ResultSet
from crossberg.judge.stored import InspectedTable, InspectionSkipped
from crossberg.judge.verdicts import PASS, Judgement
from crossberg.model.dependencies import MissingSourceError, NoReferenceError, find_dependencies
from crossberg.model.replay import apply_step
from crossberg.model.resolution import Resolution
from crossberg.plan import steps
from crossberg.plan.steps import Step
from crossberg.plan.types import InvalidPlanError, Row

_SUBJECT = "the rows that the statement wrote"


@dataclass
class StepResolver:
    """Use `observe` around sending the step, and then call `resolve` or `blame_failure`."""

    context: ExecutionContext
    step: Step
    _connection: EngineConnection | None = None
    _before: InspectedTable | InspectionSkipped | None = None
    _reference: WriteReference | None = None
    _traits: StatementTraits = field(default_factory=StatementTraits)
    _expected: Future[ResultSet | Failed] | None = None

    @contextmanager
    def observe(self, connection: EngineConnection) -> Iterator[None]:
        """Run the step's reference alongside the block."""
        context, step, self._connection = self.context, self.step, connection
        if isinstance(step.action, steps.Opaque) and step.table in context.catalog_state.tables:
            self._before = adoption.inspect_current_table(context, step.table)
        if step.rejected or not isinstance(step.action, steps.ReferenceWrite | steps.CreateAs):
            yield
            return
        try:
            self._reference = self._create_reference(connection, step.action)
        except NoReferenceError as error:
            self._expected = Future()
            self._expected.set_exception(error)
        if not self._reference:
            yield
            return
        # The references of a volatile statement enclose it in time, so they agree only if it must agree with them.
        with run_alongside(self._reference.execute, self._traits.is_volatile or is_serial(context, step)) as future:
            self._expected = future
            yield

    def resolve(self) -> ResolvedStep:
        """Return the outcome of the step, which has succeeded."""
        key = self.step.table
        match steps.unwrap_action(self.step.action):
            case _ if self.step.rejected:
                return ResolvedStep()
            case steps.Create() as action if not (action.plain or (action.format and action.version)):
                stored = require_table(key, adoption.inspect_current_table(self.context, key))
                return ResolvedStep(Resolution(definition=adoption.fill_defaults(action, stored)))
            case steps.Opaque() as action:
                return self._resolve_opaque(action)
            case steps.CreateAs() as action:
                return self._resolve_create(action)
            case steps.ReferenceWrite() as action:
                return self._resolve_row_change(action)
        return ResolvedStep()

    def blame_failure(self, judgement: Judgement, failed: Failed) -> Judgement:
        """Blame no engine for a failure that lies in the user's statement, or that a plain copy has too."""
        if not self._connection or not (self.context.plan.labelled or steps.get_template(self.step.action)):
            return judgement
        dialect = self._connection.dialect
        if self._expected:
            if error := self._expected.exception():
                is_invalid = isinstance(error, MissingSourceError) or failed.reason == "syntax"
                return references.blame_failed_statement(judgement, True) if is_invalid else judgement
            if not isinstance(expected := self._expected.result(), Failed) or expected.reason == "infrastructure":
                return judgement
            is_invalid = is_invalid_statement(dialect, failed) and is_invalid_statement(dialect, expected)
            return references.blame_failed_statement(judgement, is_invalid, "plain copies")
        if isinstance(self.step.action, steps.Unmodelled):
            is_invalid = failed.reason != "missing" and is_invalid_statement(dialect, failed)
        else:
            is_custom = isinstance(self.step.action, steps.Spelled)
            is_miswritten = failed.reason == "syntax" or dialect.is_invalid_usage(failed.message)
            is_invalid = (is_custom and is_miswritten) or not self._is_valid_in_model()
        return references.blame_failed_statement(judgement, True) if is_invalid else judgement

    def _is_valid_in_model(self) -> bool:
        with suppress(InvalidPlanError):
            apply_step(self.context.catalog_state, self.step)
            return True
        return False

    def _create_reference(
        self, connection: EngineConnection, action: steps.ReferenceWrite | steps.CreateAs
    ) -> WriteReference:
        context, key = self.context, self.step.table
        template = action.query if isinstance(action, steps.CreateAs) else action.text
        dependencies = find_dependencies(template, context.catalog_state, context.snapshot_ids)
        self._traits = detect_statement_traits(connection.dialect, template, dependencies, is_query=False)
        for source in dependencies.sources:
            if source.table in context.damaged_tables:
                raise NoReferenceError(f"an earlier write stored table {source.table} incorrectly")
        is_partitioned = isinstance(action, steps.ReferenceWrite) and bool(context.catalog_state.get_table(key).spec)
        return WriteReference(
            context,
            connection,
            key,
            action,
            get_session_name(context, self.step),
            dependencies,
            PlainCopies(context),
            keeps_layout=is_partitioned and self._traits.writes_partitions,
        )

    # Steps without a reference

    def _resolve_opaque(self, action: steps.Opaque) -> ResolvedStep:
        context, key, reason = self.context, self.step.table, "crossberg does not model this statement"
        stored = require_table(key, adoption.inspect_current_table(context, key))
        if self._before is None:
            resolution = Resolution(require_rows(key, stored), adoption.adopt_definition(stored, stored.schema))
            return create_unchecked_step(resolution, f"the definition of table {key}", reason)
        resolution = adoption.adopt_changes(context, key, require_table(key, self._before), stored)
        if not action.keeps_rows or key in context.damaged_tables:
            return create_unchecked_step(replace(resolution, rows=require_rows(key, stored)), "its effect", reason)
        unchecked = create_unchecked_step(resolution, f"its effect on the definition of table {key}", reason)
        kept_rows = apply_step(context.catalog_state, self.step, resolution).get_table(key).get_rows()
        if (
            stored.rows is None
            or (judgement := references.judge_kept_rows(stored.schema, kept_rows, stored.rows)) == PASS
        ):
            return unchecked
        return ResolvedStep(replace(resolution, rows=stored.rows), ((Topic.STORED_ROWS, judgement),))

    # Steps with a reference

    def _resolve_create(self, action: steps.CreateAs) -> ResolvedStep:
        key = self.step.table
        stored = require_table(key, adoption.inspect_current_table(self.context, key))
        schema = stored.schema
        try:
            if not references.has_other_columns((expected := self._get_expected()).columns, schema):
                rows, judgements = self._judge_rows(expected, stored)
            else:  # the inspection reports the difference
                schema, rows, judgements = expected.columns, expected.rows, ()
        except NoReferenceError as error:
            unchecked = references.judge_not_checked(f"the columns and rows of table {key}", str(error))
            rows, judgements = require_rows(key, stored), ((Topic.NOT_CHECKED, unchecked),)
        if action.definition:
            definition = adoption.fill_defaults(adoption.bind_layout(action.definition, schema), stored)
        else:
            definition = adoption.adopt_definition(stored, schema)
            unchecked = references.judge_not_checked(f"the layout of table {key}", "crossberg cannot parse it")
            judgements = (*judgements, (Topic.NOT_CHECKED, unchecked))
        return ResolvedStep(Resolution(rows, definition), judgements)

    def _resolve_row_change(self, action: steps.ReferenceWrite) -> ResolvedStep:
        key = self.step.table
        stored = require_table(key, adoption.inspect_current_table(self.context, key))
        if action.branch:
            stored = replace(stored, rows=None, skip_reason="it reads only the main branch")
        try:
            expected, schema = self._get_expected(), self.context.catalog_state.get_table(key).schema
            if references.has_other_columns(expected.columns, schema):
                raise adoption.create_abort_error(f"the statement changed the schema of table {key}")
            rows, judgements = self._judge_rows(expected, stored)
        except NoReferenceError as error:
            return create_unchecked_step(Resolution(require_rows(key, stored)), _SUBJECT, str(error))
        if self._reference and self._reference.keeps_layout:
            unchecked = references.judge_not_checked(
                "which partitions the statement changes", "its plain copy had to be partitioned too"
            )
            judgements = (*judgements, *[(Topic.NOT_CHECKED, unchecked)] * bool(stored.spec))
        return ResolvedStep(Resolution(rows), judgements)

    def _get_expected(self) -> ResultSet:
        assert self._expected
        expected, reference = self._expected.result(), self._reference
        assert reference
        can_retry = isinstance(reference.action, steps.ReferenceWrite) and not reference.keeps_layout
        if (
            can_retry
            and isinstance(expected, Failed)
            and expected.reason not in {*NON_RETRYABLE_REASONS, "infrastructure"}
        ):
            reference.keeps_layout = True  # an engine may support the write only by partition, or in one write mode
            expected = reference.execute()
        if isinstance(expected, Failed):
            raise_reference_failure(self.context, expected, "plain copies")
        return expected

    def _judge_rows(
        self, expected: ResultSet, stored: InspectedTable
    ) -> tuple[tuple[Row, ...], tuple[tuple[Topic, Judgement], ...]]:
        """Return the model's new rows, and the judgement of the stored rows unless the inspection can give it."""
        traits, reference = self._traits, self._reference
        assert reference
        is_exact = references.requires_exact_rows(traits, expected.columns)
        if stored.rows is None and (is_exact or stored.missing_files):
            return expected.rows, ()
        actual = to_result_set(stored.schema, require_rows(self.step.table, stored))
        if references.has_other_columns(actual.columns, expected.columns):
            return expected.rows, ()
        if references.matches_reference(actual, expected, traits):
            return (expected if is_exact else actual).rows, ()
        table = self.context.catalog_state.tables.get(self.step.table)
        if traits.writes_partitions and table and len(set(table.spec_history)) > 1:
            raise NoReferenceError("a plain copy cannot have the files of an earlier partition spec")
        results = [expected]
        for order in (RowOrder.REVERSED, RowOrder.SHUFFLED)[: 1 + traits.is_order_sensitive]:
            if isinstance(result := reference.execute(order), Failed):
                raise_reference_failure(self.context, result, "reordered plain copies")
            results.append(result)
        judgement = references.judge_result(actual, results, traits)
        if judgement.verdict == "blocked":
            return actual.rows, ((Topic.NOT_CHECKED, judgement),)
        if judgement == PASS:
            return actual.rows, ()
        if traits.is_volatile or judgement.blame:  # the inspection would also compare the columns that vary
            return actual.rows, ((Topic.STORED_ROWS, replace(judgement, blame=judgement.blame or "writer")),)
        return expected.rows, ()
