"""Runs one query of the user on one reader, and passes its result and its references to the judge."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from crossberg.connection import EngineConnection
from crossberg.engines.client import Result
from crossberg.engines.dialect import Command
from crossberg.engines.result_decoder import decode_result
from crossberg.engines.scene import Unaskable
from crossberg.executor.context import ExecutionContext
from crossberg.executor.plain_copies import PlainCopies, RowOrder
from crossberg.executor.query_reference import QueryReference
from crossberg.executor.statement_checks import detect_statement_traits, is_invalid_statement, raise_reference_failure
from crossberg.executor.user_session import get_session_name, is_serial, restore_session, run_alongside
from crossberg.judge import references
from crossberg.judge.determinism import SqlText, StatementTraits
from crossberg.judge.observations import NON_RETRYABLE_REASONS, Failed
from crossberg.judge.reads import judge_failure
from crossberg.judge.result_sets import ResultSet, has_same_rows, is_sortable
from crossberg.judge.verdicts import PASS, Judgement, judge_blocked
from crossberg.model.dependencies import Dependencies, MissingSourceError, NoReferenceError, find_dependencies
from crossberg.plan import steps
from crossberg.plan.reads import ReferenceQuery
from crossberg.plan.types import Struct
from crossberg.results.records import Statement

_SUBJECT = "the query's rows"
_NO_TABLE_REASON = "it reads no table, or one that its reference cannot replace"


@dataclass
class QueryRun:
    context: ExecutionContext
    connection: EngineConnection
    step_index: int
    query: ReferenceQuery
    copies: PlainCopies
    # The following are set by `execute`.
    judgement: Judgement = PASS
    statements: list[Statement] = field(default_factory=list)  # the query, after any that a workaround needs
    workaround: str | None = None
    actual: ResultSet | None = None
    expected: ResultSet | None = None  # the reference on rows in their original order
    dependencies: Dependencies = field(default_factory=Dependencies)
    agrees_with: tuple[str, ...] = ()  # as in `ProbeResult`; set when the readers are compared
    _reference: QueryReference | None = None
    _command: Command = field(init=False)

    @property
    def _step(self) -> steps.Step:
        return self.context.plan.steps[self.step_index]

    @cached_property
    def traits(self) -> StatementTraits:
        return detect_statement_traits(self.connection.dialect, self.query.text, self.dependencies, is_query=True)

    def execute(self) -> None:
        try:
            self.judgement = self._judge_by_reference()
        except Unaskable as error:
            self.judgement = judge_blocked(str(error))
        if self.actual and self.query.expected_rows is not None:
            declared = references.judge_declared_rows(self.query.expected_rows, self.actual, self.traits)
            self.judgement = references.combine_query_judgements(self.judgement, declared)

    @cached_property
    def reordered_references(self) -> list[ResultSet]:
        """The references on rows in other orders, with ties broken. They show what is not deterministic."""
        if not self._reference or not self.expected:
            return []
        results, has_limit = [], bool(self._text.find_limits() or self.dependencies.views)
        for order in (RowOrder.REVERSED, RowOrder.SHUFFLED)[: 1 + (has_limit or self.traits.is_order_sensitive)]:
            result = self._reference.execute(order, like=self.expected)
            if isinstance(result, Failed):
                raise_reference_failure(self.context, result, f"reordered {self._reference.description}")
            results.append(result)
        return results

    @property
    def _text(self) -> SqlText:
        return SqlText(self._command.text, self.connection.dialect.BACKSLASH_ESCAPES)

    def _judge_by_reference(self) -> Judgement:
        if failed := self._prepare_command():
            return judge_failure(self.context.normalize_failure(failed))
        try:
            reference = self._reference = self._create_reference()
        except NoReferenceError as error:
            if not isinstance(result := self._send_query(), Failed):
                return references.judge_not_checked(_SUBJECT, str(error))
            judgement = judge_failure(self.context.normalize_failure(result))
            is_invalid = isinstance(error, MissingSourceError) or is_invalid_statement(self.connection.dialect, result)
            return references.blame_failed_statement(judgement, True) if is_invalid else judgement
        # The two references of a volatile query enclose it in time, so they agree only if it must agree with them.
        must_finish_first = self.traits.is_volatile or is_serial(self.context, self._step)
        with run_alongside(reference.execute, must_finish_first) as future:
            result = self._send_query()
        if isinstance(result, Failed):
            has_no_reference = isinstance(future.exception(), NoReferenceError)
            return self._judge_failure(reference, result, None if has_no_reference else future.result())
        try:
            return self._judge_result(reference, future.result())
        except NoReferenceError as error:
            self.expected = None
            return references.judge_not_checked(_SUBJECT, str(error))

    def _prepare_command(self) -> Failed | None:
        check, keys = self._step.action, [source.table for source in self.query.text.sources]
        assert isinstance(check, steps.Check)
        scene, self.workaround, self.statements = self.context.resolve_tables(
            self.connection, [] if check.direct else list(dict.fromkeys(keys))
        )
        if isinstance(scene, Failed):
            return scene
        self._command = self.connection.dialect.read(self.query, Struct(()), replace(scene, cached=check.cached))
        self.statements.append(Statement(self.connection.name, self._command.text))
        return restore_session(self.context, self.connection, self.step_index)

    def _create_reference(self) -> QueryReference:
        context = self.context
        self.dependencies = find_dependencies(self.query.text, context.catalog_state, context.snapshot_ids)
        for key, view in self.dependencies.views.items():
            if view.temporary and context.last_writes[key].step.by != self.connection.engine:
                raise MissingSourceError(f"temporary view {key} belongs to another engine")
        session = get_session_name(context, self._step)
        return QueryReference(context, self.connection, self.query, session, self.dependencies, self.copies)

    def _send_query(self) -> Result | Failed:
        result = self.context.send_command(self.connection, self._command, get_session_name(self.context, self._step))
        self.actual = None if isinstance(result, Failed) else decode_result(self.connection.dialect, result)
        return result

    def _judge_failure(
        self, reference: QueryReference, failed: Failed, expected: ResultSet | Failed | None
    ) -> Judgement:
        judgement, dialect = judge_failure(self.context.normalize_failure(failed)), self.connection.dialect
        if not isinstance(expected, Failed) or expected.reason == "infrastructure":
            return judgement
        is_invalid = is_invalid_statement(dialect, failed) and is_invalid_statement(dialect, expected)
        if not is_invalid and judge_failure(self.context.normalize_failure(expected)).signature != judgement.signature:
            return judgement
        return references.blame_failed_statement(
            judgement, is_invalid or not reference.uses_copies, reference.description
        )

    def _judge_result(self, reference: QueryReference, expected: ResultSet | Failed) -> Judgement:
        assert self.actual
        if isinstance(expected, ResultSet) and references.matches_reference(self.actual, expected, self.traits):
            self.expected = expected
            return PASS if reference.replaces_all_tables else references.judge_not_checked(_SUBJECT, _NO_TABLE_REASON)
        can_retry = not isinstance(expected, Failed) or expected.reason not in {
            *NON_RETRYABLE_REASONS,
            "infrastructure",
        }
        if (
            can_retry
            and not reference.uses_copies
            and (isinstance(expected, Failed) or not reference.are_literals_exact())
        ):
            reference.uses_copies = True
            expected = reference.execute()
            if self.traits.is_volatile and isinstance(result := self._send_query(), Failed):
                return judge_failure(self.context.normalize_failure(result))
            return self._judge_result(reference, expected)
        if isinstance(expected, Failed):
            raise_reference_failure(self.context, expected, reference.description)
        self.expected = expected
        judgement = self._judge_mismatch(reference, self.actual, expected)
        catalog_state = self.context.catalog_state
        tables = [(catalog_state.get_contents(s)[1], self.context.get_evidence(s)) for s in self.dependencies.sources]
        return references.assign_query_blame(judgement, tables)

    def _judge_mismatch(self, reference: QueryReference, actual: ResultSet, expected: ResultSet) -> Judgement:
        """Judge a result that differs from the reference, which a sound engine's may if the query leaves a choice."""
        traits, limit = self.traits, self._text.find_final_limit()
        if not limit:
            return references.judge_result(actual, [expected, *self.reordered_references], traits)
        # The name of a result's column can contain that of its table, which the reference replaces.
        has_other_types = actual.column_types != expected.column_types
        if has_other_types or traits.is_volatile or traits.is_arbitrary or traits.is_order_sensitive:
            traits = replace(traits, is_order_sensitive=True)
            return references.judge_result(actual, [expected, *self.reordered_references], traits)
        extremes: list[ResultSet] = []
        if limit.is_ordered and all(map(is_sortable, actual.column_types)):
            extremes = self.reordered_references
            if has_same_rows(extremes[0], extremes[1], references.get_tolerance(traits)):
                return references.judge_result(actual, [expected, *extremes], traits)
        if isinstance(unlimited := reference.execute_without_limit(), Failed):
            raise_reference_failure(self.context, unlimited, reference.description)
        return references.judge_limited_result(actual, expected, unlimited, extremes, limit, traits)
