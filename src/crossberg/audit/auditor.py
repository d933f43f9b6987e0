"""Runs an audit: selects the tables, audits each one, and writes its cells to the run file."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from crossberg.audit.baseline import add_baseline_to_header, compare_audit_cell
from crossberg.audit.calibration import ChecksumCalibration
from crossberg.audit.matches import AuditMatcher
from crossberg.audit.options import AuditOptions
from crossberg.audit.outcomes import AuditOutcomes
from crossberg.audit.replicas import (
    REPLICA_DIRECTORY,
    create_replica_plan,
    get_table_traits,
    write_replica_scenario,
)
from crossberg.audit.selection import select_tables
from crossberg.audit.summary import TableResult, format_table_result
from crossberg.audit.table_audit import TableAudit
from crossberg.audit.tables import AuditedTable, TableName, load_table, validate_namespace_depth
from crossberg.connection import EngineConnection
from crossberg.errors import CrossbergError, StackError
from crossberg.inspector import Catalog, UnreadableError, open_inspector, read_metadata
from crossberg.judge.stored import CatalogEntry
from crossberg.model.traits import Traits
from crossberg.plan.types import InvalidPlanError
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.findings import CellKey, Finding
from crossberg.results.records import AUDIT_WRITER, Cell, format_cell_id
from crossberg.session import RunOptions, RunSession, create_cell, load_finding_index, redact_cell

_TABLE_PROBE = "table"  # the only probe of a cell in which nothing was compared
_MAX_ATTEMPTS = 3  # for a table with concurrent commits

type _Logger = Callable[[str], None]


def run_audit(options: AuditOptions, run_options: RunOptions, show: _Logger, log: _Logger) -> Path:
    """Audit the tables of `options`, and write the run file and its report.

    Args:
        options: What to compare.
        run_options: The stack and the output directory.
        show: Receives the summary of each table.
        log: Receives progress messages.

    Returns:
        The output directory, which is a subdirectory of the requested one if another run has locked that.
    """
    validate_namespace_depth(options.tables, run_options.stack_spec.catalog)
    session = RunSession(
        run_options,
        load_finding_index(run_options.findings),
        log=log,
        extra_outputs=(REPLICA_DIRECTORY,),
        keep_logs=options.show_values,  # an engine's log quotes the statements, whose filters contain table values
    )
    try:
        with session, ExitStack() as inspectors:
            _audit_tables(session, inspectors, options, show, log)
    except KeyboardInterrupt:
        if not session.has_run_file:
            raise StackError("interrupted before the first table") from None
        raise StackError(f"interrupted; the results so far are in {session.options.output_directory}") from None
    return session.options.output_directory


def _audit_tables(
    session: RunSession, inspectors: ExitStack, options: AuditOptions, show: _Logger, log: _Logger
) -> None:
    def open_catalog() -> Catalog:
        return inspectors.enter_context(closing(open_inspector(session.open_stack().catalog_config))).catalog

    names = select_tables(options.tables, options.where, open_catalog())
    log(f"Connecting to {', '.join(instance.name for instance in session.options.stack_spec.instances)}")
    readers = (None, *session.open_connections())
    planned_ids = [format_cell_id(str(name), AUDIT_WRITER, reader) for name in names for reader in readers]
    run = msgspec.structs.replace(session.create_header(), planned_cells=len(planned_ids))
    if session.options.baseline:
        run = add_baseline_to_header(run, session.options.baseline_cells, planned_ids)
    matcher = AuditMatcher(run, session.finding_index)
    session.start_run_file(run)

    def create_auditor() -> Auditor:
        return Auditor(open_catalog(), session.open_connections(), options, session.options, matcher)

    auditor = create_auditor()
    for number, name in enumerate(names, 1):
        log_table = partial(_log_with_prefix, log, f"[{number}/{len(names)}] {name}")
        if _restart_lost_stack(session):
            auditor = create_auditor()
        result = auditor.audit_table(name, log_table)
        try:
            if result.is_incomplete and _restart_lost_stack(session):
                auditor = create_auditor()
                result = auditor.audit_table(name, log_table)
        finally:  # if the restart fails, the first attempt is the result
            session.append_cells(result.create_stored_cells())
            show(format_table_result(result, run))
    session.finish_run_file(session.finding_index.describe_expired_findings())


def _restart_lost_stack(session: RunSession) -> bool:
    """Restart the stack if a launched server has failed, and return whether it was restarted.

    A stack that runs the catalog itself, or the user's Compose project, is never restarted: the tables could be lost.
    """
    stack_spec = session.options.stack_spec
    if stack_spec.manages_catalog or stack_spec.compose:
        return False
    if not (failed_servers := session.open_stack().get_failed_servers()):
        return False
    health_error = ", ".join(f"{name} {status}" for name, status in failed_servers.items())
    try:
        session.restart_stack(health_error)
        session.open_connections()
    except CrossbergError as error:
        raise StackError(
            f"{health_error}, and the stack cannot be restarted: {error}; "
            f"the results so far are in {session.options.output_directory}"
        ) from error
    return True


def _log_with_prefix(log: _Logger, prefix: str, message: str) -> None:
    log(f"{prefix}: {message}")


class _TableNotAuditedError(Exception):
    def __init__(self, reason: str, is_expected: bool = False) -> None:
        super().__init__(reason)
        self.is_expected = is_expected  # if so, the audit is still complete


@dataclass
class Auditor:
    """Audits tables over the connections to one stack."""

    catalog: Catalog
    connections: Mapping[str, EngineConnection]
    options: AuditOptions
    run_options: RunOptions
    matcher: AuditMatcher
    calibration: ChecksumCalibration = field(default_factory=ChecksumCalibration)

    def audit_table(self, name: TableName, log: _Logger = lambda _: None) -> TableResult:
        try:
            table, outcomes = self._run_checks_with_retry(name, log)
            findings, traits = self._process_replica(table, outcomes)
        except _TableNotAuditedError as error:
            return self._create_skipped_result(name, str(error), error.is_expected)
        except InvalidPlanError as error:
            return self._create_skipped_result(name, f"--where is invalid for this table: {error}")
        except (StackError, UnreadableError) as error:
            return self._create_skipped_result(name, str(error))
        for reader in None, *self.connections:
            outcomes.notes[reader] += outcomes.describe_skipped_probes(reader)
        cells = self._create_cells(name, outcomes, "no query was sent")
        return TableResult(
            self._finish_cells(self.matcher.add_matches(c, table, traits, outcomes) for c in cells), findings
        )

    def _run_checks_with_retry(self, name: TableName, log: _Logger) -> tuple[AuditedTable, AuditOutcomes]:
        """Run the checks again after a mismatch, unless there was no concurrent commit or the snapshot was pinned."""
        load_entry = partial(self.catalog.load_entry, name.namespace, name.table)
        for attempt in range(_MAX_ATTEMPTS):
            entry = None if name.is_glob else load_entry()
            if entry is None:
                raise _TableNotAuditedError(
                    f"no Iceberg table matches {name}" if name.is_from_pattern else f"table {name} does not exist"
                )
            if entry.metadata_location is None:
                raise _TableNotAuditedError(f"{name} is not an Iceberg table", is_expected=name.is_from_pattern)
            table = load_table(name, entry, self.catalog)
            pin_snapshot = attempt > 0 and table.can_pin_snapshot
            table_audit = TableAudit(
                table, self.connections, self.options, self.calibration, load_entry, log, pin_snapshot
            )
            outcomes = table_audit.run_checks()
            latest_entry = load_entry() if outcomes.has_wrong_or_error else entry
            if latest_entry and (
                latest_entry.metadata_location == entry.metadata_location
                or (pin_snapshot and self._has_same_schema(table, latest_entry))
            ):
                if attempt > 0:
                    outcomes.notes[None].append("The table had a concurrent commit, so it was audited again.")
                return table, outcomes
        raise _TableNotAuditedError(f"table {name} had a concurrent commit during each of {_MAX_ATTEMPTS} attempts")

    def _has_same_schema(self, table: AuditedTable, entry: CatalogEntry) -> bool:
        return read_metadata(entry.metadata_location or "", self.catalog.store).schema == table.schema

    def _process_replica(self, table: AuditedTable, outcomes: AuditOutcomes) -> tuple[list[Finding], Traits]:
        """Write the table's replica scenario if requested. Return the findings for such a table, and its traits."""
        try:
            replica = create_replica_plan(table)
        except (InvalidPlanError, UnreadableError) as error:
            outcomes.notes[None].append(f"It has no twin, and no list of findings: {error}.")
            return [], frozenset()
        if self.options.write_replicas:
            path = write_replica_scenario(table.name, replica, self.run_options.output_directory)
            outcomes.notes[None].append(f"Its twin is {path}")
        return self.matcher.find_applicable_findings(table, replica), get_table_traits(table, replica)

    def _create_skipped_result(self, name: TableName, reason: str, is_expected: bool = False) -> TableResult:
        outcomes = AuditOutcomes(self.options.show_values)
        if not is_expected:
            outcomes.record_incomplete(_TABLE_PROBE, "stored", reason)
            outcomes.record_skip(None, _TABLE_PROBE, "stored", reason)
        return TableResult(self._finish_cells(self._create_cells(name, outcomes, reason)), is_audited=False)

    def _create_cells(self, name: TableName, outcomes: AuditOutcomes, skip_reason: str) -> list[Cell]:
        """Create the table's cell, then one for each engine. A cell without results is blocked for `skip_reason`."""
        rerun, cells = shlex.join([*self.run_options.rerun, str(name)]), []
        for reader in None, *self.connections:
            cell_result = outcomes.cell_results[reader]
            if not cell_result.probe_results:
                outcomes.record_skip(reader, _TABLE_PROBE, "scan" if reader else "stored", skip_reason)
            cell = create_cell(
                CellEnvironment(CellKey(str(name), AUDIT_WRITER, reader), "", {}),
                FindingIndex(()),
                cell_result,
                writer=AUDIT_WRITER,
                reader=reader,
                feature=str(name),
                rerun=rerun,
            )
            cells.append(msgspec.structs.replace(cell, notes=outcomes.notes[reader]))
        return cells

    def _finish_cells(self, cells: Iterable[Cell]) -> list[Cell]:
        """Redact `cells`, and then compare them with the baseline, which is also redacted."""
        options = self.run_options
        return [compare_audit_cell(options.baseline_cells, redact_cell(c, options.stack_spec.secrets)) for c in cells]
