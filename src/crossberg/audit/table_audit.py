"""Audits one table: the schema and snapshot that each engine sees, then its rows or the result of --query."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from rich.filesize import decimal as format_size

from crossberg.audit.calibration import ChecksumCalibration
from crossberg.audit.catalog_entry import describe_outdated_properties, get_entry_attributes
from crossberg.audit.comparison import Comparison, map_engines
from crossberg.audit.coverage import require_comparable_types, require_compared_engines
from crossberg.audit.filters import create_pruning_filters, find_largest_slice
from crossberg.audit.options import AuditOptions
from crossberg.audit.outcomes import AuditOutcomes
from crossberg.audit.queries import compare_query_results
from crossberg.audit.row_checksums import MAX_GROUP_SIZE, SHARED_PROJECTION_COUNT
from crossberg.audit.row_sources import EngineRowSource, QueryFailedError
from crossberg.audit.tables import CURRENT_SNAPSHOT, AuditedTable
from crossberg.audit.where import bind_where
from crossberg.connection import EngineConnection
from crossberg.engines.scene import Unaskable
from crossberg.inspector import ENTRY_LOCATION
from crossberg.judge.audit import judge_catalog_entry, judge_reported_schema, judge_snapshot
from crossberg.judge.reads import judge_harness_error
from crossberg.judge.stored import CatalogEntry
from crossberg.judge.verdicts import PASS
from crossberg.model.checksums import get_projections
from crossberg.plan.predicates import Predicate
from crossberg.plan.reads import Source
from crossberg.plan.steps import MAIN_TABLE
from crossberg.plan.types import InvalidPlanError
from crossberg.report.formatting import format_count

_SCOPE_BUDGET_DIVISOR = 4  # the scope may use this fraction of --max-bytes; filters and mismatches need the rest
_FILTER_BUDGET_FRACTION = 0.75
_OVERLAY_HINT = "The engine needs an overlay table to read this table, and an audit creates nothing."


@dataclass
class TableAudit:
    table: AuditedTable
    connections: Mapping[str, EngineConnection]
    options: AuditOptions
    calibration: ChecksumCalibration
    load_catalog_entry: Callable[[], CatalogEntry | None]
    log: Callable[[str], None]
    pin_snapshot: bool = False  # read by time travel, because the table has concurrent commits
    outcomes: AuditOutcomes = field(init=False)
    _reserved_bytes: int = 0

    def run_checks(self) -> AuditOutcomes:
        """Run every check, raising InvalidPlanError if --where is invalid for the table."""
        table = self.table
        self.outcomes = outcomes = AuditOutcomes(self.options.show_values, bind_where(self.options.where, table.schema))
        if ENTRY_LOCATION in table.catalog_entry.parameters:
            outcomes.record_result(None, "catalog entry", "stored", judge_catalog_entry(get_entry_attributes(table)))
            outcomes.notes[None] += describe_outdated_properties(table)
        self.log("comparing schemas and snapshots")
        sources = {name: source for name, source in map_engines(self.connections, self._open_source).items() if source}
        if (scope := self._choose_scope()) is None:
            return outcomes
        self._reserve_scan(scope)
        if query := self.options.query:
            compare_query_results(query, sources, scope, outcomes, self.calibration, self._reserve_scan, self.log)
            coverage = "the query"
        else:
            coverage = self._compare_table(sources, scope)
        self._require_rows(sources, scope)
        require_compared_engines(
            outcomes, [name for name, connection in self.connections.items() if connection.dialect.DIGESTS]
        )
        if not query:
            require_comparable_types(outcomes, table.schema)
        if scope != outcomes.user_filter:
            outcomes.record_incomplete("rows", "scan", f"only a slice was compared: {self._describe_budget()}")
        outcomes.notes[None].insert(0, f"Covered {coverage} on {self._describe_scope(scope)}.")
        return outcomes

    def _describe_scope(self, scope: Predicate) -> str:
        table = self.table
        rows = f"the rows where {self.outcomes.format_predicate(scope)}" if scope else "all rows"
        files = f"{len(table.select_files(scope)):,} of {format_count(len(table.data_files), 'file')}"
        size = format_size(table.estimate_scan_bytes(scope))
        return f"{rows} ({files}, {size}), at snapshot {table.snapshot_id or 'none'}"

    def _compare_table(self, sources: dict[str, EngineRowSource], scope: Predicate) -> str:
        """Compare the columns, rows and filters in `scope`, and return a description of them."""
        table, notes = self.table, self.outcomes.notes[None]
        projections = list(get_projections(table.schema))
        if len(projections) > MAX_GROUP_SIZE:
            self._reserve_scan(scope)  # the row checksums can then need a scan of their own
            notes.append(
                f"Rows were compared in groups of {MAX_GROUP_SIZE} fields, "
                f"each with the first {SHARED_PROJECTION_COUNT}."
            )
        candidates = create_pruning_filters(table, scope)
        filters = [
            condition for condition in candidates if self._reserve_scan((*scope, condition), _FILTER_BUDGET_FRACTION)
        ]
        if omitted_count := len(candidates) - len(filters):
            notes.append(f"Not compared: {format_count(omitted_count, 'more filter')} (they would exceed --max-bytes).")
        comparison = Comparison(sources, table, scope, self.outcomes, self.calibration, self._reserve_scan, self.log)
        comparison.compare_metrics(projections, filters)
        return f"{format_count(len(table.schema.fields), 'column')} and {format_count(len(filters), 'filter')}"

    def _require_rows(self, sources: dict[str, EngineRowSource], scope: Predicate) -> None:
        """Mark the audit as incomplete if `scope` selects no row, since checksums of no rows are always equal."""
        outcomes = self.outcomes
        if not scope or not sources or outcomes.has_wrong_or_error:
            return
        for name, source in sources.items():
            try:
                if source.execute_query(source.render_existence_query(scope)).rows:
                    return
            except QueryFailedError as error:
                statement = outcomes.mask_values(source).render_existence_query(scope)
                outcomes.record_failure(name, "first row", "filter", error.failed, statement)
                return
        reason = f"no row was compared: none has {outcomes.format_predicate(scope)}"
        outcomes.record_incomplete("selected rows", "scan", reason)

    def _choose_scope(self) -> Predicate | None:
        """Return --where, narrowed if necessary to fit --max-bytes, or None if no slice fits."""
        user_filter, max_bytes = self.outcomes.user_filter, self.options.max_bytes // _SCOPE_BUDGET_DIVISOR
        if self.table.estimate_scan_bytes(user_filter) <= max_bytes:
            return user_filter
        if not self.options.query and (lower_bound := find_largest_slice(self.table, user_filter, max_bytes)):
            return (*user_filter, lower_bound)
        self.outcomes.record_incomplete("rows", "scan", f"no row was read: {self._describe_budget()}")
        return None

    def _describe_budget(self) -> str:
        required_bytes = self.table.estimate_scan_bytes(self.outcomes.user_filter) * _SCOPE_BUDGET_DIVISOR * 11 // 10
        return f"a full audit needs --max-bytes {format_size(required_bytes).replace(' ', '')}, or --where"

    def _reserve_scan(self, where: Predicate, budget_fraction: float = 1) -> bool:
        """Reserve the bytes of one scan by each engine, if the total stays within `budget_fraction` of --max-bytes."""
        scan_bytes = self.table.estimate_scan_bytes(where)
        if self._reserved_bytes + scan_bytes > budget_fraction * self.options.max_bytes:
            return False
        self._reserved_bytes += scan_bytes
        return True

    def _open_source(self, engine_name: str) -> EngineRowSource | None:
        """Return the engine's row source, or None if it cannot open the table or sees another schema or snapshot."""
        connection, outcomes, context = self.connections[engine_name], self.outcomes, self.table.dialect_context
        if connection.dialect.DIGESTS is None:
            outcomes.record_skip(engine_name, "schema", "schema", "audit has no checksum functions for this engine")
            return None
        try:
            source = EngineRowSource(connection, connection.dialect.source(Source(MAIN_TABLE), context))
            has_expected_schema = self._check_schema(source)
            has_expected_snapshot = self._check_snapshot(source)
            if self._needs_overlay(connection):
                source.execute_query(source.render_existence_query(()))
        except Unaskable as error:
            outcomes.record_skip(engine_name, "schema", "schema", str(error))
            return None
        except QueryFailedError as error:
            failed = error.failed
            if self._needs_overlay(connection):
                failed = replace(failed, message=f"{failed.message}\n{_OVERLAY_HINT}")
            outcomes.record_failure(engine_name, "opening", "schema", failed, error.statement)
            return None
        if not (has_expected_schema and has_expected_snapshot):
            return None
        return self._open_pinned_source(connection) if self.pin_snapshot else source

    def _open_pinned_source(self, connection: EngineConnection) -> EngineRowSource | None:
        relation = connection.dialect.source(Source(MAIN_TABLE, CURRENT_SNAPSHOT), self.table.dialect_context)
        source = EngineRowSource(connection, relation)
        try:
            source.execute_query(source.render_schema_query())
        except QueryFailedError:
            reason = "the table has concurrent commits, and the engine cannot read a fixed snapshot"
            self.outcomes.record_skip(connection.name, "rows", "scan", reason)
            return None
        return source

    def _needs_overlay(self, connection: EngineConnection) -> bool:
        with suppress(Unaskable):
            return bool(connection.dialect.detour(MAIN_TABLE, self.table.dialect_context))
        return False

    def _check_schema(self, source: EngineRowSource) -> bool:
        """Record the verdict on the schema that the engine reports, and return whether it passed."""
        dialect, table = source.connection.dialect, self.table
        statement = source.render_schema_query()
        result = source.execute_query(statement)
        describe_statement = dialect.render_describe(Source(MAIN_TABLE), table.schema, table.dialect_context)
        if describe_statement is not None and describe_statement != statement:
            result = source.execute_query(statement := describe_statement)
        try:
            judgement = judge_reported_schema(table.schema, dialect.parse_schema(result), dialect.STAND_INS)
        except InvalidPlanError as error:
            judgement = judge_harness_error(f"cannot parse a reported type: {error}")
        self.outcomes.record_result(source.connection.name, "schema", "schema", judgement, statement)
        return judgement == PASS

    def _check_snapshot(self, source: EngineRowSource) -> bool:
        """Record the verdict on the snapshot that the engine sees, and return False if it is stale."""
        engine_name, table = source.connection.name, self.table
        try:
            history = source.connection.dialect.metadata_table(MAIN_TABLE, "history", table.dialect_context)
            statement = f"SELECT snapshot_id FROM {history} WHERE is_current_ancestor"
            statement += " ORDER BY made_current_at DESC LIMIT 3"
            recent_ids = [int(row[0]) for row in source.execute_query(statement).rows]
        except QueryFailedError, Unaskable:
            self.outcomes.notes[engine_name].append("It does not report which snapshot it sees.")
            return True
        snapshots, concurrent_ids = dict(table.catalog_entry.snapshots), set[int | None]()
        if latest := self.load_catalog_entry():
            concurrent_ids = {*(latest.snapshots.keys() - snapshots.keys()), latest.refs.get("main", ("", None))[1]}
            snapshots.update(latest.snapshots)
        # Timestamps can tie, so the newest snapshot is the first that is not the parent of another.
        parent_ids = {snapshots[snapshot_id].parent for snapshot_id in recent_ids if snapshot_id in snapshots}
        actual_id = next((snapshot_id for snapshot_id in recent_ids if snapshot_id not in parent_ids), None)
        judgement = judge_snapshot(table.snapshot_id, actual_id, concurrent_ids)
        if judgement != PASS:
            note = f"It sees snapshot {actual_id or 'none'}, but {table.snapshot_id} was current before the query."
        elif actual_id == table.snapshot_id:
            note = f"It sees the current snapshot, {actual_id or 'none'}."
        else:
            note = f"It sees snapshot {actual_id}, which was committed during the audit."
        self.outcomes.notes[engine_name].append(note)
        self.outcomes.record_result(engine_name, "snapshot", "metadata", judgement, statement)
        return judgement == PASS
