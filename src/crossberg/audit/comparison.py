"""Computes the same metrics on every engine, and passes each mismatch to a MismatchResolver."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from crossberg.audit.calibration import ChecksumCalibration
from crossberg.audit.coverage import require_compared_columns
from crossberg.audit.filter_batches import MAX_BATCHED_ROW_COUNT, count_in_batches
from crossberg.audit.metrics import ROW_COUNT, Metric, render_scan
from crossberg.audit.mismatches import MismatchResolver
from crossberg.audit.outcomes import AuditOutcomes
from crossberg.audit.row_checksums import create_row_metrics
from crossberg.audit.row_sources import EngineRowSource, Projections, QueryFailedError
from crossberg.audit.tables import AuditedTable
from crossberg.judge.audit import MetricValues, has_mismatch, judge_matching_values
from crossberg.judge.observations import Failed
from crossberg.model.checksums import ColumnProjection
from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.types import Path, Primitive, format_path, get_type_name

_MAX_METRICS_PER_SCAN = 100  # the metrics read different columns, so more scans read no more bytes

type _ScanResults = dict[str, dict[Metric, int]]  # by engine name


def map_engines[T](engine_names: Iterable[str], function: Callable[[str], T]) -> dict[str, T]:
    """Call `function` for each engine name concurrently, and return the results by name."""
    engine_names = list(engine_names)
    with ThreadPoolExecutor(len(engine_names) or 1) as pool:
        return dict(zip(engine_names, pool.map(function, engine_names), strict=True))


@dataclass
class Comparison:
    sources: dict[str, EngineRowSource]
    table: AuditedTable | None  # None for the result of a query
    scope: Predicate
    outcomes: AuditOutcomes
    calibration: ChecksumCalibration
    reserve_scan: Callable[[Predicate], bool]
    log: Callable[[str], None]
    _key_columns: list[ColumnProjection] = field(default_factory=list)
    # Engine names and columns with a checksum mismatch, which a filter or a row checksum would only repeat.
    _mismatched_columns: set[tuple[str, Path]] = field(default_factory=set)

    def compare_metrics(self, projections: Projections, conditions: Sequence[Condition]) -> None:
        """Compare the row count, the checksums of `projections`, and the row count of each of `conditions`."""
        column_metrics = [Metric(f"checksum of {projection}", (projection,)) for projection in projections]
        filter_metrics = [
            Metric(f"filter {number}: {self.outcomes.format_predicate((condition,))}", (), condition)
            for number, condition in enumerate(conditions, 1)
        ]
        if self.table:
            self.outcomes.probe_columns |= {m.probe: m.projections[0].path for m in column_metrics}
            self.outcomes.probe_columns |= {m.probe: m.condition.path for m in filter_metrics if m.condition}
        self.log("counting rows")
        counts = map_engines(self.sources, lambda name: self._compute_metrics(name, [ROW_COUNT]).get(ROW_COUNT))
        row_counts = {name: [count] for name, count in counts.items() if count is not None}
        self.log("computing checksums")
        checksums = map_engines(row_counts, lambda name: self._select_supported_metrics(name, column_metrics))
        supported = {name: {metric.projections[0] for metric in metrics} for name, metrics in checksums.items()}
        row_metrics = list(create_row_metrics(projections, supported.values()))
        for name in row_counts:
            checksums[name] += [metric for metric in row_metrics if supported[name].issuperset(metric.projections)]
        scans = map_engines(row_counts, lambda name: self._compute_metrics(name, [*checksums[name], *filter_metrics]))
        self._choose_key_columns(column_metrics, scans)
        manifest_row_count = self.table.manifest_row_count if self.table and not self.scope else None
        for name in self._check_metric(ROW_COUNT, row_counts, manifest_row_count):
            self.outcomes.record_skip(name, "columns and filters", "scan", "the row count has a mismatch")
            del scans[name]
        self._choose_key_columns(column_metrics, scans)
        for metric in *column_metrics, *row_metrics:
            for name in self._check_metric(metric, self._select_checksums(metric, scans)):
                self._mismatched_columns |= {(name, projection.path) for projection in metric.projections}
        self._compare_filters(filter_metrics, scans)
        require_compared_columns(self.outcomes, column_metrics, scans)

    def _compare_filters(self, metrics: Sequence[Metric], scans: _ScanResults) -> None:
        """Compare each filter's row count with pushdown against the counts without pushdown in `scans`."""
        if metrics:
            self.log("counting the rows of each filter")
        pushdown_counts = map_engines(scans, lambda name: self._count_with_pushdown(name, metrics, scans[name]))
        for metric in metrics:
            values = {
                name: [counts[metric], scans[name][metric]]
                for name, counts in pushdown_counts.items()
                if metric in counts
            }
            self._check_metric(metric, values)

    def _select_checksums(self, metric: Metric, scans: _ScanResults) -> MetricValues:
        """Return each engine's checksum, except a row checksum that would only repeat a mismatch in a column."""
        values = {}
        for name, scan in scans.items():
            has_mismatched_column = any((name, p.path) in self._mismatched_columns for p in metric.projections)
            if metric.is_row_checksum and has_mismatched_column:
                reason = "a checksum of some of its columns already differs"
                self.outcomes.record_skip(name, metric.probe, "scan", reason)
            elif metric in scan:
                values[name] = [scan[metric]]
        return values

    def _choose_key_columns(self, column_metrics: Sequence[Metric], scans: _ScanResults) -> None:
        """Choose primitive columns that every engine can checksum, preferring those without a mismatch and integers."""
        shared = [metric for metric in column_metrics if all(metric in scan for scan in scans.values())]
        matching = [metric for metric in shared if len({scan[metric] for scan in scans.values()}) == 1]
        candidates = (metric.projections[0] for metric in matching or shared)
        self._key_columns = sorted(
            (projection for projection in candidates if isinstance(projection.type, Primitive)),
            key=lambda projection: get_type_name(projection.type) not in {"int", "long"},
        )

    def _select_supported_metrics(self, engine_name: str, column_metrics: Sequence[Metric]) -> list[Metric]:
        connection, supported = self.sources[engine_name].connection, []
        self.calibration.verify_in_batch(connection, [metric.projections[0] for metric in column_metrics])
        for metric in column_metrics:
            try:
                reason = self.calibration.get_unsupported_reason(connection, metric.projections[0])
            except QueryFailedError as error:
                self.outcomes.record_failure(engine_name, metric.probe, "schema", error.failed, error.statement)
                continue
            if reason:
                self.outcomes.record_skip(engine_name, metric.probe, metric.kind, reason)
            else:
                supported.append(metric)
        return supported

    def _compute_metrics(self, engine_name: str, metrics: Sequence[Metric]) -> dict[Metric, int]:
        """Compute `metrics` in one scan. A failed scan is split, so that one unreadable column hides no other."""
        source = self.sources[engine_name]
        if not metrics:
            return {}
        if len(metrics) <= _MAX_METRICS_PER_SCAN:
            try:
                values = source.fetch_integers(render_scan(metrics, source, self.scope))
                return dict(zip(metrics, values, strict=True))
            except QueryFailedError as error:
                if len(metrics) == 1 or not error.is_statement_specific:
                    self._record_query_failure(engine_name, metrics[0], error)
                    return {}
        middle = len(metrics) // 2
        first_half = self._compute_metrics(engine_name, metrics[:middle])
        return first_half | self._compute_metrics(engine_name, metrics[middle:])

    def _count_with_pushdown(
        self, engine_name: str, metrics: Sequence[Metric], scan: dict[Metric, int]
    ) -> dict[Metric, int]:
        """Count the filters that `scan` has. A count from a batch is used only if it equals the one in `scan`."""
        source, counts = self.sources[engine_name], {}
        metrics = [metric for metric in metrics if metric in scan]
        is_small = self.table and self.table.estimate_row_count(self.scope) <= MAX_BATCHED_ROW_COUNT
        batch_counts = count_in_batches(source, metrics, self.scope) if is_small else {}
        for metric in metrics:
            assert metric.condition
            if (engine_name, metric.condition.path) in self._mismatched_columns:
                reason = f"the checksum of {format_path(metric.condition.path)} already differs"
                self.outcomes.record_skip(engine_name, metric.probe, "filter", reason)
                continue
            if batch_counts.get(metric) == scan[metric]:
                counts[metric] = scan[metric]
                continue
            try:
                (counts[metric],) = source.fetch_integers(metric.render_statements(source, self.scope)[0])
            except QueryFailedError as error:
                self._record_query_failure(engine_name, metric, error, has_pushdown=True)
        return counts

    def _record_query_failure(
        self, engine_name: str, metric: Metric, error: QueryFailedError, has_pushdown: bool = False
    ) -> None:
        outcomes, failed = self.outcomes, error.failed
        if error.is_statement_specific and metric.condition and not has_pushdown:
            reason = "the engine cannot evaluate the condition, even without pushdown"
            outcomes.record_skip(engine_name, metric.probe, "filter", reason)
            return
        if error.is_statement_specific and metric.is_row_checksum:
            if outcomes.get_results(engine_name, "error", "refused"):
                outcomes.record_skip(engine_name, metric.probe, "scan", "the engine fails on one of the columns")
                return
            failed = Failed(
                "infrastructure", failed.message
            )  # the engine read every column, so the generated SQL is the cause
        statement = metric.render_statements(outcomes.mask_values(self.sources[engine_name]), self.scope)[0]
        outcomes.record_failure(engine_name, metric.probe, metric.kind, failed, statement)

    def _check_metric(self, metric: Metric, values: MetricValues, manifest_value: int | None = None) -> set[str]:
        """Record each engine's verdict, and return the engines that are wrong or part of an unresolved mismatch."""
        if has_mismatch(values, metric.is_engine_specific, manifest_value):
            self.log(f"resolving a mismatch in {metric.probe}")
            resolver = MismatchResolver(
                metric, self.sources, self.table, self.outcomes, self._key_columns, self.reserve_scan
            )
            return resolver.resolve_mismatch(self.scope, values)
        for name in values:
            self.outcomes.record_result(name, metric.probe, metric.kind, judge_matching_values(values, manifest_value))
        return set()
