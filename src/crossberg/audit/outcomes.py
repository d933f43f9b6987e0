"""Collects the probe results of one table's audit. Table values are masked unless --show-values is set."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from crossberg.audit.row_sources import EngineRowSource
from crossberg.executor import CellResult, ProbeResult, format_statements
from crossberg.judge.audit import judge_query_failure
from crossberg.judge.observations import Failed
from crossberg.judge.probe_id import ProbeId, Topic
from crossberg.judge.reads import judge_harness_error
from crossberg.judge.verdicts import FAULTS, PASS, Judgement, ProbeKind, Verdict, judge_blocked
from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.types import Path, format_path
from crossberg.results.records import Statement


@dataclass
class AuditOutcomes:
    """Results and notes by engine name. The key None holds those of the table itself."""

    show_values: bool
    user_filter: Predicate = ()  # from --where, so its values need no masking
    cell_results: defaultdict[str | None, CellResult] = field(default_factory=lambda: defaultdict(CellResult))
    notes: defaultdict[str | None, list[str]] = field(default_factory=lambda: defaultdict(list))
    probe_columns: dict[str, Path] = field(default_factory=dict)  # of the probes that read one column
    # By engine name and probe. They can contain table values, so they serve only to match findings.
    unmasked_signatures: dict[tuple[str, str], str] = field(default_factory=dict)

    @property
    def has_wrong_or_error(self) -> bool:
        return self._has_verdict("wrong", "error")

    @property
    def has_failures(self) -> bool:
        return self._has_verdict(*FAULTS, "unknown")

    def _has_verdict(self, *verdicts: Verdict) -> bool:
        return any(self.get_results(engine_name, *verdicts) for engine_name in list(self.cell_results))

    def get_results(self, engine_name: str | None, *verdicts: Verdict) -> list[ProbeResult]:
        """Return the results of `engine_name` that have one of `verdicts`."""
        results = self.cell_results[engine_name].probe_results
        return [result for result in results if result.judgement.verdict in verdicts]

    def describe_skipped_probes(self, engine_name: str | None) -> list[str]:
        """Return a note for each reason why probes of `engine_name` were not compared."""
        probes_by_reason = defaultdict(list)
        for result in self.get_results(engine_name, "blocked"):
            probes_by_reason[result.judgement.message].append(result.probe)
        return [f"Not compared: {'; '.join(probes)} ({reason})." for reason, probes in probes_by_reason.items()]

    def can_show_values(self, condition: Condition) -> bool:
        return self.show_values or condition in self.user_filter

    def mask_values(self, source: EngineRowSource) -> EngineRowSource:
        """Return a copy of `source` that renders statements for display."""
        return replace(source, can_show_values=self.can_show_values)

    def format_predicate(self, where: Predicate) -> str:
        return " AND ".join(
            f"{format_path(condition.path)} {condition.operator} <value>"
            if condition.values and not self.can_show_values(condition)
            else str(condition)
            for condition in where
        )

    def record_result(
        self, engine_name: str | None, probe: str, kind: ProbeKind, judgement: Judgement, *sql: str
    ) -> None:
        statements = tuple(Statement(engine_name or "", text) for text in sql if judgement != PASS)
        repro = format_statements(statements)
        probe_id = ProbeId(Topic.OTHER, kind, probe)
        self.cell_results[engine_name].add_result(ProbeResult(probe_id, judgement, 0, statements, repro=repro))

    def record_skip(self, engine_name: str | None, probe: str, kind: ProbeKind, reason: str) -> None:
        self.record_result(engine_name, probe, kind, judge_blocked(reason))

    def record_incomplete(self, probe: str, kind: ProbeKind, reason: str) -> None:
        """Record that `probe` cannot be compared on any engine, which makes the table's audit incomplete."""
        self.record_result(None, probe, kind, judge_harness_error(reason))

    def record_failure(self, engine_name: str, probe: str, kind: ProbeKind, failed: Failed, statement: str) -> None:
        """Record a failed query. Its error can contain table values, except in a schema probe, which reads no row."""
        judgement = judge_query_failure(failed, engine_name, hide_message=not self.show_values and kind != "schema")
        self.unmasked_signatures[engine_name, probe] = judge_query_failure(failed, engine_name, False).signature
        self.record_result(engine_name, probe, kind, judgement, statement)
