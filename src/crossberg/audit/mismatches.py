"""Resolves a mismatch from the data files, never by majority, and narrows it to a file and a few rows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from crossberg.audit.file_filter import may_match
from crossberg.audit.filters import split_scope
from crossberg.audit.metrics import ROW_COUNT, Metric
from crossberg.audit.outcomes import AuditOutcomes
from crossberg.audit.row_differences import SCAN_COUNT, ExclusiveRows, find_differing_rows
from crossberg.audit.row_sources import (
    EngineRowSource,
    FileRowSource,
    Projections,
    QueryFailedError,
    RowSource,
    SerializedRow,
)
from crossberg.audit.tables import AuditedTable, LiveFile
from crossberg.inspector import UnreadableError, describe_error
from crossberg.judge.audit import (
    MetricValues,
    assign_mismatch_blame,
    classify_unresolved_mismatch,
    find_wrong_engines,
    has_mismatch,
    judge_mismatch,
)
from crossberg.judge.verdicts import PASS, Blame
from crossberg.model.checksums import ColumnProjection, format_serialized_value
from crossberg.plan.predicates import Predicate
from crossberg.plan.types import format_path

_TARGET_SLICE_ROWS = 200_000  # a larger scope is first bisected on the engines
MAX_INSPECTED_ROWS = 20_000_000  # for one mismatch


@dataclass(frozen=True)
class _FileResult:
    """The value of a metric according to the data files, and the source that computed it."""

    value: int
    source: FileRowSource


@dataclass
class MismatchResolver:
    metric: Metric
    sources: Mapping[str, EngineRowSource]
    table: AuditedTable | None  # None for the result of a query, which has no data files
    outcomes: AuditOutcomes
    key_columns: Projections  # without a mismatch, used to identify rows
    reserve_scan: Callable[[Predicate], bool]

    def resolve_mismatch(self, scope: Predicate, values: MetricValues) -> set[str]:
        """Record each engine's verdict, and return the engines that are wrong or part of an unresolved mismatch."""
        where, slice_values = self._bisect_scope(scope, values, _TARGET_SLICE_ROWS)
        try:
            expected = self._compute_from_files(where, slice_values)
        except Exception as error:  # any failure of the inspector only leaves the mismatch unresolved
            where, slice_values = self._bisect_scope(where, slice_values, 0)
            return self._record_unresolved_mismatch(where, slice_values, self._describe_inspector_error(error))
        has_wrong_count = self._has_wrong_manifest_count(where, next(iter(expected.values())).value)
        file_values = {name: result.value for name, result in expected.items()}
        wrong_engines = find_wrong_engines(slice_values, file_values, has_wrong_count)
        if wrong_engines is None:
            reason = "no engine agrees with its result, which may itself be wrong"
            return self._record_unresolved_mismatch(where, slice_values, reason)
        if has_wrong_count:
            lines = ["the record counts in the manifests differ from the data files"]
            self._record_mismatch(None, where, lines, assign_mismatch_blame(is_resolved=True, has_wrong_manifest=True))
        for name in wrong_engines:
            self._record_wrong_result(name, where, slice_values[name], expected[name], is_slice=where != scope)
        remaining = {name: values[name] for name in values if name not in wrong_engines}
        if has_mismatch(remaining, self.metric.is_engine_specific):  # they differ on another slice
            return set(wrong_engines) | self.resolve_mismatch(scope, remaining)
        for name in remaining:
            self.outcomes.record_result(name, self.metric.probe, self.metric.kind, PASS)
        return set(wrong_engines)

    def _describe_inspector_error(self, error: Exception) -> str:
        if self.outcomes.show_values:
            return describe_error(error)
        safe_message = error.safe_message if isinstance(error, UnreadableError) else None
        return safe_message or "it cannot read the data files"

    def _has_wrong_manifest_count(self, where: Predicate, file_row_count: int) -> bool:
        """Return whether the manifests, from which engines compute an unfiltered count, differ from the data files."""
        if not self.table or self.metric != ROW_COUNT or where:
            return False
        return self.table.manifest_row_count not in {None, file_row_count}

    def _bisect_scope(self, where: Predicate, values: MetricValues, max_rows: int) -> tuple[Predicate, MetricValues]:
        """Narrow `where` towards a slice of `max_rows` that has a mismatch, and return it with the values on it."""
        while self.table and self.table.estimate_row_count(where) > max_rows:
            for part in split_scope(self.table, where):
                if self.table.select_files(part) and self.reserve_scan(part):
                    with suppress(QueryFailedError):
                        part_values = {name: self._compute_on_engine(name, part) for name in values}
                        if has_mismatch(part_values, self.metric.is_engine_specific):
                            where, values = part, part_values
                            break
            else:
                break
        return where, values

    def _compute_on_engine(self, engine_name: str, where: Predicate) -> list[int]:
        source = self.sources[engine_name]
        return [source.fetch_integers(statement)[0] for statement in self.metric.render_statements(source, where)]

    def _compute_from_files(self, where: Predicate, values: MetricValues) -> dict[str, _FileResult]:
        """Return the expected result for each engine, with NaN compared as that engine does without pushdown."""
        metric = self.metric
        if self.table is None:
            raise UnreadableError("the result of --query has no data files")
        if self.table.estimate_row_count(where) > MAX_INSPECTED_ROWS:
            raise UnreadableError(f"the slice has over {MAX_INSPECTED_ROWS:,} rows; select fewer rows with --where")
        results = []
        for nan_matches in (False, True) if metric.is_engine_specific else (False,):
            source = FileRowSource(self.table, where, nan_matches)
            row_count, checksum = source.compute_total(self._add_metric_condition(where), metric.projections)
            results.append(_FileResult(checksum if metric.projections else row_count, source))
        expected = {
            name: next((result for result in results if result.value == values[name][-1]), results[0])
            for name in values
        }
        if metric.is_engine_specific and any(expected[name].value != values[name][-1] for name in values):
            raise UnreadableError("an engine's row count differs from the data files even without pushdown")
        return expected

    def _record_wrong_result(
        self, engine_name: str, where: Predicate, values: Sequence[int], expected: _FileResult, is_slice: bool
    ) -> None:
        if self.metric.is_row_checksum:
            lines = ["each column has the correct values, but in different rows than in the data files"]
        elif self.metric.projections:
            lines = ["its values differ from the data files"]
        else:
            actual = next(value for value in values if value != expected.value)
            lines = [f"it counts {actual:,} rows, but the data files have {expected.value:,}"]
        if where:
            lines.append(f"where {self.outcomes.format_predicate(where)}" + " (other rows may differ too)" * is_slice)
        has_wrong_manifest = self._has_wrong_manifest_count(where, expected.value)
        missing = unexpected = ExclusiveRows((), 0, True)
        if isinstance(difference := self._compare_rows(expected.source, self.sources[engine_name], where), str):
            lines.append(f"the rows were not identified: {difference}")
        else:
            missing, unexpected = difference
            locations = [expected.source.row_locations[row] for row in missing.sample]
            lines += self._describe_wrong_rows(missing, unexpected, locations)
            # Statistics explain only a wrong count with pushdown, and `values` ends with the count without.
            if values[-1] == expected.value and (cause := self._explain_pruning([file for file, _ in locations])):
                has_wrong_manifest = True
                lines.append(cause)
        blame = assign_mismatch_blame(is_resolved=True, has_wrong_manifest=has_wrong_manifest)
        self._record_mismatch(engine_name, where, lines, blame, missing.sample, unexpected.sample)

    def _describe_wrong_rows(
        self, missing: ExclusiveRows, unexpected: ExclusiveRows, locations: Sequence[tuple[LiveFile, int]]
    ) -> list[str]:
        lines = []
        if missing.row_count > len(locations):
            lines.append(f"it does not return {missing.format_count()} as stored, including these {len(locations)}:")
        for file, position in locations:
            full_location = f" ({file.entry.location})" * self.outcomes.show_values
            lines.append(f"it does not return row {position:,} of {file.name}{full_location} as stored")
        if unexpected.row_count:
            lines.append(f"it returns {unexpected.format_count()} that the table does not have")
        return lines

    def _explain_pruning(self, files: Sequence[LiveFile]) -> str | None:
        """Return how the manifest excludes a matching row that one of `files` contains, if it does."""
        condition = self.metric.condition
        if not condition or self.metric.is_engine_specific:
            return None
        if not all(may_match(file.data_file, condition) for file in files):
            return "the file's statistics or partition values exclude a row that it contains"
        # A field of a NULL struct is NULL and must be counted as such: apache/iceberg#18069.
        if condition.operator == "IS NULL" and any(f.data_file.statistics[condition.path].nulls == 0 for f in files):
            return f"the manifest's NULL count of {format_path(condition.path)} is 0, though the file has a NULL"
        return None

    def _record_unresolved_mismatch(self, where: Predicate, values: MetricValues, reason: str) -> set[str]:
        """Record a mismatch that the inspector cannot resolve for `reason`, and return the engines that do not pass."""
        metric, outcomes = self.metric, self.outcomes
        mismatch = classify_unresolved_mismatch(values, metric.is_engine_specific)
        blame = assign_mismatch_blame(is_resolved=False, has_wrong_manifest=False)
        for name in mismatch.inconsistent_engines:
            counts = f"it counts {values[name][0]:,} rows with the filter pushed down, and {values[name][1]:,} without"
            self._record_mismatch(name, where, [counts, f"the inspector cannot find the cause: {reason}"], blame)
        if mismatch.is_explained:
            for name in mismatch.consistent_engines:
                outcomes.record_result(name, metric.probe, metric.kind, PASS)
            return set(mismatch.inconsistent_engines)
        for name in mismatch.consistent_engines:
            outcomes.record_skip(name, metric.probe, metric.kind, "the mismatch is unresolved")
        lines = self._describe_engine_groups(where, mismatch.engines_by_value, reason)
        self._record_mismatch(None, where, lines, blame)
        return set(values)

    def _describe_engine_groups(self, where: Predicate, groups: Mapping[int, list[str]], reason: str) -> list[str]:
        """Describe the engines that returned each value, and the rows in which the first two groups differ."""
        labels = [", ".join(names) + f" ({value:,})" * (not self.metric.projections) for value, names in groups.items()]
        if len(groups) > 1:
            lines = [f"the engines disagree: {' against '.join(labels)}"]
        else:
            lines = ["the manifests disagree with the engines"]
        if where:
            lines.append(f"where {self.outcomes.format_predicate(where)}")
        lines.append(f"the inspector cannot resolve the mismatch: {reason}")
        if self.table and len(files := self.table.select_files(where)) <= 3:
            lines.append(f"the mismatch is in {' or '.join(file.name for file in files)}")
        if len(groups) < 2:
            return lines
        pair = [names[0] for names in groups.values()][:2]
        if isinstance(difference := self._compare_rows(self.sources[pair[0]], self.sources[pair[1]], where), str):
            return [*lines, f"the rows were not identified: {difference}"]
        for name, other_name, rows in zip(pair, reversed(pair), difference, strict=True):
            if rows.row_count:
                lines.append(f"{name} has {rows.format_count()} that {other_name} lacks")
            lines += [f"only {name} has {row}" for row in self._format_rows(rows.sample)]
        return lines

    @property
    def _row_projections(self) -> list[ColumnProjection]:
        """The projections that identify a differing row: the first key columns, and the columns of the metric."""
        metric = self.metric
        if metric.is_row_checksum:
            return list(metric.projections)
        filtered = (key for key in self.key_columns if metric.condition and key.path == metric.condition.path)
        return list(dict.fromkeys((*self.key_columns[:3], *filtered, *metric.projections)))

    def _add_metric_condition(self, where: Predicate) -> Predicate:
        return (*where, self.metric.condition) if self.metric.condition else where

    def _compare_rows(
        self, first: RowSource, second: RowSource, where: Predicate
    ) -> tuple[ExclusiveRows, ExclusiveRows] | str:
        """Return the rows that only `first` has and that only `second` has, or the reason why they are not known."""
        where = self._add_metric_condition(where)
        if not self._row_projections:
            return "there is no column of a primitive type that every engine can checksum"
        if not all(self.reserve_scan(where) for _ in range(SCAN_COUNT)):
            return "the scans would exceed --max-bytes"
        try:
            return find_differing_rows(first, second, where, self._row_projections)
        except Exception as error:  # the verdict does not depend on the rows
            if not self.outcomes.show_values:
                return "a scan failed; --show-values prints the message"
            message = error.failed.message if isinstance(error, QueryFailedError) else describe_error(error)
            return f"a scan failed: {message}"

    def _format_rows(self, rows: Sequence[SerializedRow]) -> tuple[str, ...]:
        """Format `rows` for display, or return none of them without --show-values."""

        def format_row(row: SerializedRow) -> str:
            pairs = zip(self._row_projections, row, strict=True)
            return f"({', '.join(f'{column}: {format_serialized_value(value, column)}' for column, value in pairs)})"

        return tuple(map(format_row, rows)) if self.outcomes.show_values else ()

    def _record_mismatch(
        self,
        engine_name: str | None,
        where: Predicate,
        lines: Sequence[str],
        blame: Blame,
        missing: Sequence[SerializedRow] = (),
        unexpected: Sequence[SerializedRow] = (),
    ) -> None:
        metric, outcomes = self.metric, self.outcomes
        table_name = str(self.table.name) if self.table else None
        judgement = judge_mismatch(table_name, metric.probe, metric.kind, "\n".join(lines), blame)
        judgement = replace(judgement, missing=self._format_rows(missing), unexpected=self._format_rows(unexpected))
        sql = metric.render_statements(outcomes.mask_values(self.sources[engine_name]), where) if engine_name else []
        outcomes.record_result(engine_name, metric.probe, metric.kind, judgement, *sql)
