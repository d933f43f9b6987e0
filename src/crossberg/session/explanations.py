"""Explain the failures that no finding has recorded: by a match, a missing feature or an intermittent finding."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from crossberg.errors import UsageError
from crossberg.executor import CellResult, ProbeResult
from crossberg.judge import signatures
from crossberg.judge.probe_id import Topic
from crossberg.judge.verdicts import FAULTS
from crossberg.language.scenario import Variant
from crossberg.plan import steps
from crossberg.plan.reads import ReferenceQuery
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.findings import Finding
from crossberg.results.known_faults import KnownFaultMatcher
from crossberg.results.records import Cell, Failure, Outcome
from crossberg.session.cells import create_outcome
from crossberg.session.failure_traits import get_failure_traits

_RACE_TOPICS = frozenset({Topic.STORED_ROWS, Topic.STORED_SNAPSHOTS})


@dataclass(frozen=True)
class CellContext:
    variant: Variant
    environment: CellEnvironment
    cell_result: CellResult
    write_cells: Sequence[Cell]  # those of the same job that are already explained

    @property
    def actor_engines(self) -> dict[str, str]:
        return {steps.WRITER: self.environment.key.writer, steps.SETUP: self.environment.setup_engine or steps.SETUP}

    def list_wrong_writes(self, writer: str | None = None) -> list[Failure]:
        cells = (cell for cell in self.write_cells if writer in {None, cell.writer})
        return [failure for cell in cells for failure in cell.failures if failure.verdict == "wrong"]


class FailureExplainer:
    """Sets `match`, `race` and, where a finding needs no record, `finding`.

    Args:
        finding_index: The findings that decide the run.
        other_index: Further findings, which a failure can only match.
        shipped_scenarios: The ids of the variants whose failures must all be recorded.
    """

    def __init__(
        self, finding_index: FindingIndex, other_index: FindingIndex, shipped_scenarios: Collection[str] = ()
    ) -> None:
        self._finding_index, self._shipped_scenarios = finding_index, shipped_scenarios
        self._matchers = KnownFaultMatcher(finding_index), KnownFaultMatcher(other_index)

    def explain_cell(self, cell: Cell, context: CellContext) -> Cell:
        results_by_probe = {result.probe: result for result in context.cell_result.probe_results}
        failures = [
            self._explain_failure(failure, results_by_probe.get(failure.probes[0]), context)
            if failure.verdict in FAULTS and not failure.finding
            else failure
            for failure in cell.failures
        ]
        finding_ids = {probe: failure.finding for failure in failures for probe in failure.probes}
        outcomes = [replace(outcome, finding=finding_ids.get(outcome.probe)) for outcome in cell.outcomes]
        return replace(cell, failures=failures, outcomes=outcomes)

    def _explain_failure(self, failure: Failure, probe_result: ProbeResult | None, context: CellContext) -> Failure:
        if probe_result is None:  # a broken set-up, which no finding covers
            assert context.cell_result.broken_setup
            outcome = replace(create_outcome(context.cell_result.broken_setup), writer=failure.writer)
            finding = self._find_match(outcome, context.cell_result.broken_setup, context)
            return replace(failure, match=finding.id if finding else None)
        outcome = create_outcome(probe_result)
        if _violates_race_invariant(probe_result, context):
            racing_engines = {context.actor_engines.get(s.by, s.by) for s in _list_racing_steps(context.variant)}
            finding = self._finding_index.find_intermittent_finding(context.environment, outcome, racing_engines)
            return replace(failure, finding=finding.id if finding else None, race=True)
        is_downstream = context.environment.key.reader and failure.verdict == "wrong" and failure.blame == "writer"
        if is_downstream and (wrong_writes := context.list_wrong_writes(failure.writer)):
            return replace(failure, match=_get_common_finding_id(wrong_writes))
        if (finding := self._find_match(outcome, probe_result, context)) is None:
            return failure
        if not _is_user_statement(probe_result, context) and self._applies_without_record(finding, outcome, context):
            blame = None if failure.blame == "scenario" else failure.blame  # the statement is valid, but unsupported
            return replace(failure, finding=finding.id, unrecorded=True, blame=blame)
        return replace(failure, match=finding.id)

    def _find_match(self, outcome: Outcome, probe_result: ProbeResult, context: CellContext) -> Finding | None:
        traits = get_failure_traits(context.variant.plan, probe_result, context.actor_engines)
        return next(filter(None, (m.find_match(context.environment, outcome, traits) for m in self._matchers)), None)

    def _applies_without_record(self, finding: Finding, outcome: Outcome, context: CellContext) -> bool:
        return (
            finding.is_missing_feature(outcome)
            and finding.id in self._finding_index.shipped_ids
            and context.environment.is_in_scope(finding)
            and context.variant.id not in self._shipped_scenarios
        )


def _is_user_statement(probe_result: ProbeResult, context: CellContext) -> bool:
    """Return whether a write or query of an SQL scenario failed. Its label requires that engine to support it."""
    is_write = context.environment.key.reader is None
    return context.variant.plan.labelled and (is_write or isinstance(probe_result.read, ReferenceQuery))


def _get_common_finding_id(failures: Sequence[Failure]) -> str | None:
    """Return the finding that all `failures` have or match, if there is one."""
    finding_ids = {failure.finding or failure.match for failure in failures}
    return finding_ids.pop() if len(finding_ids) == 1 else None


def _list_race_indexes(variant: Variant) -> Iterator[int]:
    return (index for index, step in enumerate(variant.plan.steps) if isinstance(step.action, steps.Parallel))


def _list_racing_steps(variant: Variant) -> list[steps.Step]:
    races = tuple(variant.plan.steps[index] for index in _list_race_indexes(variant))
    return list(steps.Plan(races).flatten_steps())


def _violates_race_invariant(probe_result: ProbeResult, context: CellContext) -> bool:
    """Return whether a race lost a commit, or had none. A read counts only if it shows such a stored table."""
    judgement = probe_result.judgement
    if context.environment.key.reader:
        is_lost_commit = any(failure.race for failure in context.list_wrong_writes())
        is_after_race = any(index < probe_result.step_index for index in _list_race_indexes(context.variant))
        return is_lost_commit and is_after_race and judgement.blame in {"writer", "undetermined"}
    if probe_result.probe_id.topic is Topic.RACE:
        return judgement.signature == signatures.ALL_COMMITS_CONFLICTED
    if judgement.verdict != "wrong" or probe_result.probe_id.topic not in _RACE_TOPICS:
        return False
    only_inserts = all(isinstance(step.action, steps.Insert) for step in _list_racing_steps(context.variant))
    if only_inserts and judgement.rows and judgement.rows.unexpected:  # a lost insert cannot add or change a row
        return False
    # A table that was correct after the race was corrupted by a later step.
    inspections = [result for result in context.cell_result.probe_results if result.probe_id.topic in _RACE_TOPICS]
    for race_index in _list_race_indexes(context.variant):
        later = [result for result in inspections if race_index <= result.step_index <= probe_result.step_index]
        first_index = min((result.step_index for result in later), default=None)
        if any(result.step_index == first_index and result.judgement.verdict == "wrong" for result in later):
            return True
    return False


def validate_intermittent_findings(finding_index: FindingIndex, variants: Sequence[Variant]) -> None:
    """Raise `UsageError` if an intermittent finding names one of `variants` that has no concurrent steps."""
    for finding in finding_index.findings.values():
        for variant in variants if finding.intermittent else ():
            if finding.names_scenario(variant.id) and next(_list_race_indexes(variant), None) is None:
                raise UsageError(
                    f"{finding_index.source_files[finding.id]}: finding {finding.id} is intermittent, but covers "
                    f"{variant.id}, which has no `t.parallel()`. Only a race may fail intermittently."
                )
