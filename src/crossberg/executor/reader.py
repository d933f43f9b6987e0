"""Sends the probes of one check to one reader, and passes each result to the judge."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import batched

from crossberg.connection import EngineConnection
from crossberg.engines.client import Result
from crossberg.engines.dialect import Command
from crossberg.engines.result_decoder import decode_rows
from crossberg.engines.scene import Scene, Unaskable
from crossberg.executor.context import ExecutionContext
from crossberg.executor.results import CellResult, ProbeResult
from crossberg.judge.observations import NON_RETRYABLE_REASONS, Answer, Failed, Observation
from crossberg.judge.probe_id import ProbeId, create_column_probe_id, create_read_probe_id, create_schema_probe_id
from crossberg.judge.reads import (
    assign_blame,
    judge_failure,
    judge_read,
    judge_schema,
    resolve_ambiguous_rows,
)
from crossberg.judge.verdicts import FAULTS, PASS, Judgement, judge_blocked, set_blame
from crossberg.judge.writes import judge_by_column
from crossberg.model import probes
from crossberg.model.answers import ExpectedResult, compute_expected_result, evaluate_read
from crossberg.plan.reads import Aggregate, Join, LiteralFilter, Read, Reference, ReferenceQuery, Select, Source
from crossberg.plan.steps import Check, Step
from crossberg.plan.types import InvalidPlanError, Row, Struct
from crossberg.results.records import Statement

Probe = Select | Aggregate
BATCH_SIZE = 16
MAX_BATCH_LENGTH = 50_000  # in characters; the probes of a longer batch are sent individually
MAX_REFERENCE_VALUES = 500  # in one query on literal rows


@dataclass
class ProbeExecutor:
    context: ExecutionContext
    connection: EngineConnection
    result: CellResult
    step: Step
    step_index: int
    probe_step_index: int | None  # the step index in probe ids; None if the plan has no other check
    filter_budget: int | None  # None for every filter
    reference_cache: dict[tuple[str, str], Observation]  # results on literal rows by instance and SQL, for the run
    unbatched: bool = False
    _scene: Scene = field(init=False)
    _preamble: list[Statement] = field(default_factory=list)
    _non_retryable_reads: list[Read] = field(default_factory=list)  # each timed out or crashed when sent alone

    def execute_probes(self) -> None:
        with self._block_if_not_sent(Select(Source(self.step.table))):
            self._execute_check()

    def _execute_check(self) -> None:
        check, key = self.step.action, self.step.table
        assert isinstance(check, Check)
        table = self.context.catalog_state.tables.get(key) or self.context.catalog_state.dropped.get(key)
        is_derived = check.derive and not (table and table.view_definition)
        reads = [read for read in check.reads if not isinstance(read, ReferenceQuery)]
        if not (is_derived or check.history or reads):
            return
        keys = [] if check.direct else [key, *(read.other.table for read in reads if isinstance(read, Join))]
        scene, workaround, self._preamble = self.context.resolve_tables(self.connection, keys)
        if isinstance(scene, Failed):
            self._record_read(Select(Source(key)), self._judge_failure(scene), Command(self._preamble.pop().text))
            return
        self._scene = replace(scene, cached=check.cached)
        self.result.add_workaround(workaround)
        writing_engine, note = self.context.reader_workarounds.get(key, (None, None))
        if writing_engine != self.connection.engine:
            self.result.add_workaround(note)
        if is_derived:
            self._probe_source(Source(key), self.filter_budget)
        for point in check.history:
            self._probe_source(Source(key, point), self.filter_budget and self.filter_budget // 3)
        for read in reads:
            with self._block_if_not_sent(read):
                self._record_failing_parts(read, self._execute_read(read))

    @contextmanager
    def _block_if_not_sent(self, read: Read) -> Iterator[None]:
        """Record `read` as blocked if the block raises `Unaskable`."""
        try:
            yield
        except Unaskable as error:
            self._record_read(read, judge_blocked(str(error)))

    def _probe_source(self, source: Source, filter_budget: int | None) -> None:
        with self._block_if_not_sent(Select(source)):
            failed_columns = self._probe_scan(source)
            if failed_columns is not None:
                derived = probes.derive_probes(self.context.catalog_state, source, filter_budget)
                remaining = (probes.remove_columns(probe, failed_columns) for probe in derived)
                self._execute_reads([probe for probe in remaining if probe])

    # The scan and its schema

    def _probe_scan(self, source: Source) -> set[str] | None:
        """Scan `source` and return the columns that failed, whose filters would only repeat the failure.

        Return None if the scan failed as a whole, or if the source must not exist.
        """
        scan = Select(source)
        expected = self._compute_expected(scan)
        result = self._send_read(scan, expected)
        self.result.statements.append(self._create_statement(self._render_read(scan, expected)))
        if self.step.session:
            self.result.session_scans.append((len(self.context.statements), self.result.statements[-1]))
        if expected.absent:
            observation = self._decode_result(result, expected.columns, lenient=True)
            self._record_read(scan, self._judge_observation(scan, expected, observation))
            return None
        if isinstance(result, Failed):
            return self._scan_by_column(scan, expected, result)
        is_schema_wrong = self._probe_schema(scan, expected, result).verdict == "wrong"
        observation = self._decode_result(result, expected.columns)
        if isinstance(observation, Failed):
            blocked = judge_blocked("The result cannot be decoded, because its columns differ from the table's schema")
            self._record_read(scan, blocked if is_schema_wrong else self._judge_failure(observation))
            return None
        failures = judge_by_column(expected.columns, expected.rows, observation.rows)
        if not failures or "" in failures:
            self._record_read(scan, self._judge_observation(scan, expected, observation))
            return None if failures or is_schema_wrong else set()
        for name in failures:
            read = Select(source, (*probes.find_key_column(expected.columns, expected.rows), (name,)))
            actual = Answer(evaluate_read(read, expected.columns, observation.rows).rows)
            judgement = self._judge_observation(read, self._compute_expected(read), actual)
            self._record_result(create_column_probe_id(read, name, self.probe_step_index), judgement, scan)
        return None if is_schema_wrong else set(failures)

    def _scan_by_column(self, scan: Select, expected: ExpectedResult, failed: Failed) -> set[str] | None:
        """Retry a failed scan column by column, so that one unreadable column does not hide the others."""
        key = probes.find_key_column(expected.columns, expected.rows)
        reads = {name: Select(scan.source, (*key, (name,))) for name in expected.columns.names if (name,) not in key}
        if key and len(reads) > 1 and failed.reason in {"failed", "unsupported"}:
            key_read = Select(scan.source, key)
            if self._execute_read(key_read) == PASS:
                candidates = self._find_candidate_columns(key_read, list(reads))
                judgements = {name: self._execute_read(reads[name]) for name in candidates}
                failures = {name: judgement for name, judgement in judgements.items() if judgement != PASS}
                for name, judgement in failures.items():
                    probe_id = create_column_probe_id(reads[name], name, self.probe_step_index)
                    self._record_result(probe_id, judgement, reads[name])
                if failures:
                    return set(failures)
        self._record_read(scan, self._judge_observation(scan, expected, failed))
        return None

    def _find_candidate_columns(self, key_read: Select, names: list[str]) -> list[str]:
        """Read the columns of a wide table in groups, and return the columns of the groups that fail."""
        if len(names) <= probes.MAX_PROBE_COLUMNS:
            return names
        candidates: list[str] = []
        for group in batched(names, probes.MAX_PROBE_COLUMNS, strict=False):
            if self._execute_read(replace(key_read, paths=(*key_read.paths, *((name,) for name in group)))) != PASS:
                candidates += group
        return candidates

    def _probe_schema(self, scan: Select, expected: ExpectedResult, scan_result: Result) -> Judgement:
        dialect = self.connection.dialect
        text = dialect.render_describe(scan.source, expected.columns, self._scene)
        result = self.context.send_command(self.connection, Command(text), self.step.session) if text else scan_result
        if isinstance(result, Failed):
            judgement = self._judge_failure(result)
        else:
            try:
                actual = dialect.parse_schema(result)
                judgement = set_blame(judge_schema(expected.columns, actual, dialect.STAND_INS), "reader")
            except InvalidPlanError as error:
                judgement = self._judge_failure(Failed("undecodable", f"Cannot parse a reported type: {error}"))
        probe_id = create_schema_probe_id(scan, self.probe_step_index)
        self._record_result(probe_id, judgement, Command(text) if text else scan)
        return judgement

    # Filters and aggregates

    def _execute_reads(self, reads: list[Probe], parent_read: Read | None = None) -> list[Judgement]:
        """Execute and record `reads`, which are the parts of `parent_read` if that is given.

        A read that does not pass in a batch is sent again individually, and only that result counts.
        """
        passed_indexes = set() if self.unbatched else set(self._execute_batches(reads))
        judgements = []
        for index, read in enumerate(reads):
            judgement = PASS if index in passed_indexes else self._execute_read(read)
            judgements.append(judgement)
            if parent_read is None:
                self._record_failing_parts(read, judgement)
            elif judgement != PASS:
                self._record_result(create_read_probe_id(read, self.probe_step_index, parent_read), judgement, read)
        return judgements

    def _execute_batches(self, reads: list[Probe]) -> Iterator[int]:
        """Send `reads` in batches, and yield the index of each read that passes."""
        for start in range(0, len(reads), BATCH_SIZE):
            cases = [(read, self._compute_expected(read)) for read in reads[start : start + BATCH_SIZE]]
            members = [(read, expected.columns) for read, expected in cases]
            for batch in self.connection.dialect.batches(members, self._scene):
                if len(batch.members) < 2 or len(batch.text) > MAX_BATCH_LENGTH:
                    continue
                try:
                    result = self.context.send_command(self.connection, Command(batch.text), self.step.session)
                except Unaskable:
                    continue
                if isinstance(result, Failed):
                    continue
                for member, rows in zip(batch.members, batch.split(result.rows), strict=True):
                    read, expected = cases[member]
                    observation = self._decode_result(Result(rows=rows), expected.columns)
                    if self._judge_observation(read, expected, observation) == PASS:
                        yield start + member

    def _record_failing_parts(self, read: Read, judgement: Judgement) -> None:
        """Record a failed compound `read` as those of its parts that fail. If none does, record `read` itself."""
        can_split = judgement.verdict in FAULTS and read not in self._non_retryable_reads
        parts = probes.split_probe(read) if can_split else []
        if all(part_judgement == PASS for part_judgement in self._execute_reads(parts, read)):
            self._record_read(read, judgement)

    # One probe

    def _compute_expected(self, read: Read) -> ExpectedResult:
        operations = {number: snapshot.operation for number, snapshot in self.context.bindings.items()}
        return compute_expected_result(read, self.context.catalog_state, self.context.snapshot_ids, operations)

    def _render_read(self, read: Read, expected: ExpectedResult) -> Command:
        return self.connection.dialect.read(read, expected.columns, self._scene)

    def _send_read(self, read: Read, expected: ExpectedResult) -> Result | Failed:
        return self.context.send_command(self.connection, self._render_read(read, expected), self.step.session)

    def _execute_read(self, read: Read) -> Judgement:
        expected = self._compute_expected(read)
        try:
            result = self._send_read(read, expected)
            if isinstance(result, Failed) and result.reason in NON_RETRYABLE_REASONS:
                self._non_retryable_reads.append(read)
            return self._judge_observation(read, expected, self._decode_result(result, expected.columns))
        except Unaskable as error:
            return judge_blocked(str(error))

    def _decode_result(self, result: Result | Failed, columns: Struct, lenient: bool = False) -> Observation:
        observation = decode_rows(self.connection.dialect, result, columns)
        return Answer(()) if lenient and isinstance(result, Result) and isinstance(observation, Failed) else observation

    def _judge_observation(self, read: Read, expected: ExpectedResult, observation: Observation) -> Judgement:
        if isinstance(observation, Failed):
            return judge_read(expected, self.context.normalize_failure(observation))
        resolved = expected
        if expected.reference:
            reference = self._evaluate_reference(expected.reference)
            if isinstance(reference, Failed):
                message = f"The reference query on literal rows failed: {reference.message}"
                return self._judge_failure(Failed("infrastructure", message))
            resolved = resolve_ambiguous_rows(expected, reference, observation.rows)
            self.context.reference_results[self.connection.name, self.step_index, read] = resolved
        judgement = judge_read(resolved, observation)
        if isinstance(read, Probe):
            return assign_blame(judgement, read, expected, observation.rows, self.context.get_evidence(read.source))
        return set_blame(judgement, "undetermined")

    def _judge_failure(self, failed: Failed) -> Judgement:
        return judge_failure(self.context.normalize_failure(failed))

    def _evaluate_reference(self, reference: Reference) -> Observation:
        if not isinstance(reference, LiteralFilter):
            return self._run_reference_query(reference)
        matching_indexes: list[Row] = []
        for start in range(0, len(reference.values), MAX_REFERENCE_VALUES):
            part = replace(reference, values=reference.values[start : start + MAX_REFERENCE_VALUES])
            if isinstance(observation := self._run_reference_query(part), Failed):
                return observation
            matching_indexes += ((start + index,) for (index,) in observation.rows)
        return Answer(tuple(matching_indexes))

    def _run_reference_query(self, reference: Reference) -> Observation:
        text = self.connection.dialect.reference(reference)
        if (self.connection.name, text) not in self.reference_cache:
            observation = self._decode_result(self.connection.execute_command(Command(text)), reference.columns)
            if isinstance(observation, Failed):
                return observation
            self.reference_cache[self.connection.name, text] = observation
        return self.reference_cache[self.connection.name, text]

    def _list_earlier_statements(self) -> list[Statement]:
        statements = list(self.context.statements)
        for index, statement in reversed(self.result.session_scans):
            if index < len(self.context.statements):
                statements.insert(index, statement)
        return statements

    def _create_statement(self, command: Command) -> Statement:
        return Statement(self.connection.name, command.text, command.interface)

    def _record_read(self, read: Read, judgement: Judgement, command: Command | None = None) -> None:
        self._record_result(create_read_probe_id(read, self.probe_step_index), judgement, command or read)

    def _record_result(self, probe_id: ProbeId, judgement: Judgement, sent: Read | Command) -> None:
        """Record a result. The repro of a failure ends with `sent`, the read or command that the engine received."""
        statements: tuple[Statement, ...] = ()
        if judgement.verdict not in {"pass", "blocked"}:
            command = sent if isinstance(sent, Command) else self._render_read(sent, self._compute_expected(sent))
            statements = (*self._list_earlier_statements(), *self._preamble, self._create_statement(command))
        last_write = self.context.last_writes.get(self.step.table)
        locations = [last_write.step.location if last_write else None, self.step.location]
        is_own_read = isinstance(self.step.action, Check) and probe_id.read in self.step.action.reads
        self.result.add_result(
            ProbeResult(
                probe_id,
                judgement,
                self.step_index,
                statements,
                location=next(filter(None, locations[::-1] if is_own_read else locations), None),
                writer=last_write.instance if last_write else None,
                catalog_state=self.context.catalog_state if statements else None,
            )
        )
