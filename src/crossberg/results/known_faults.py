"""Find the finding that a failure resembles, when no finding has recorded it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import IntEnum

from crossberg.judge import signatures
from crossberg.judge.probe_id import Topic, parse_probe_name
from crossberg.model.traits import ANY_ENGINE, Traits, matches_traits
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.findings import Finding
from crossberg.results.records import Outcome

_MIN_SIMILARITY = 0.85  # of the words of two error signatures
_UNSPECIFIC_SIGNATURES = frozenset({signatures.TIMEOUT_SIGNATURE, signatures.CRASH_SIGNATURE})
_QUOTED_TEXT = re.compile(r"""(['"`]).*?\1""")


class _Evidence(IntEnum):
    """Why a failure matches a finding, weakest first."""

    TRAITS = 1  # the finding's `when` holds, and the failure is similar to a recorded one
    SIGNATURE = 2  # the error is one that the finding covers in any scenario
    TRAITS_AND_SIGNATURE = 3
    SAME_PROBE = 4  # recorded for this cell and probe, on other versions or settings


@dataclass
class _RecordedFailures:
    """The failures of one finding on one engine."""

    signatures: set[str] = field(default_factory=set)
    probes: set[str] = field(default_factory=set)


class KnownFaultMatcher:
    """Matches failures to the findings of `finding_index`, regardless of the findings' versions."""

    def __init__(self, finding_index: FindingIndex) -> None:
        self.finding_index = finding_index
        self._recorded: dict[str, dict[str, _RecordedFailures]] = defaultdict(dict)  # by failing engine and finding id
        for cell_key, records in finding_index.signature_records.items():
            for record in records:
                by_finding = self._recorded[cell_key.reader or cell_key.writer]
                failures = by_finding.setdefault(record.finding, _RecordedFailures())
                failures.signatures.update(record.signatures.values())
                failures.probes.update(record.signatures)

    def find_match(
        self, environment: CellEnvironment, outcome: Outcome, traits: Traits = frozenset()
    ) -> Finding | None:
        """Return the finding that `outcome` most resembles, or None if there is none or two defects tie.

        Args:
            environment: The cell of `outcome`, with engine names in its key.
            outcome: A failed probe.
            traits: The known traits of the table and of the failed statement.
        """
        ranked = [
            ((evidence, environment.is_in_scope(finding), specificity), finding)
            for finding, evidence, specificity in self._find_candidates(environment, outcome, traits)
            if finding.verdict == outcome.verdict
        ]
        best_rank = max((rank for rank, _ in ranked), default=None)
        best = [finding for rank, finding in ranked if rank == best_rank]
        return best[0] if len({finding.defect or finding.id for finding in best}) == 1 else None

    def _find_candidates(
        self, environment: CellEnvironment, outcome: Outcome, traits: Traits
    ) -> Iterator[tuple[Finding, _Evidence, int]]:
        """Yield each matching finding, with the evidence and the number of patterns in its matching `when` entry."""
        cell_key, findings = environment.get_outcome_key(outcome), self.finding_index.findings
        for record in self.finding_index.signature_records.get(environment.key, ()):
            finding = findings[record.finding]
            is_same_signature = record.signatures.get(outcome.probe) == outcome.signature
            if is_same_signature and environment.may_cover(finding, outcome):
                yield finding, _Evidence.SAME_PROBE, 0
        for finding_id, recorded in self._recorded.get(cell_key.reader or cell_key.writer, {}).items():
            finding = findings[finding_id]
            if finding.verdict != outcome.verdict or not finding.allows_backends(
                environment.catalog, environment.storage
            ):
                continue
            specificity = max(
                (len(when.split()) for when in finding.when if _holds(when, finding, environment, outcome, traits)),
                default=0,
            )
            if outcome.verdict == "wrong":
                if specificity and _resembles_wrong_result(outcome, recorded):
                    yield finding, _Evidence.TRAITS, specificity
            elif evidence := _weigh_error(finding, recorded, environment, outcome, has_traits=bool(specificity)):
                yield finding, evidence, specificity


def _holds(when: str, finding: Finding, environment: CellEnvironment, outcome: Outcome, traits: Traits) -> bool:
    """Return whether the entry `when` holds for `traits`, and the finding's engine can be the one at fault."""
    if not matches_traits(when, traits):
        return False
    cell_key = environment.get_outcome_key(outcome)
    if outcome.verdict == "wrong" and outcome.blame in {"dialect", "scenario"}:
        return False
    if ANY_ENGINE in when.split():
        return f"by:{finding.engine}" in traits and (outcome.blame != "reader" or finding.engine == cell_key.reader)
    if outcome.blame == "undetermined":
        return finding.engine == cell_key.writer == cell_key.reader
    return finding.engine == (cell_key.writer if outcome.blame == "writer" else cell_key.reader or cell_key.writer)


def _weigh_error(
    finding: Finding, recorded: _RecordedFailures, environment: CellEnvironment, outcome: Outcome, has_traits: bool
) -> _Evidence | None:
    signature, cell_key = outcome.signature, environment.get_outcome_key(outcome)
    is_recorded = signature in recorded.signatures
    if has_traits and is_recorded:
        return _Evidence.TRAITS_AND_SIGNATURE
    if signature in _UNSPECIFIC_SIGNATURES:
        return None
    same_role = [matcher for matcher in finding.covers if matcher.role != ("writer" if cell_key.reader else "reader")]
    matchers = [matcher for matcher in same_role if matcher.names_error(signature)]
    # A refusal names the feature, so it needs no traits. An error such as "Duplicate key" has many causes.
    if (
        finding.engine == (cell_key.reader or cell_key.writer)
        and (finding.verdict == "refused" or not finding.when)
        and any(matcher.scenario == "*" for matcher in (same_role if is_recorded else matchers))
    ):
        return _Evidence.SIGNATURE
    if outcome.blame == "scenario":  # the statement may be invalid, and a syntax error resembles many refusals
        return None
    if has_traits and (matchers or any(_are_similar(signature, other) for other in recorded.signatures)):
        return _Evidence.TRAITS
    return None


def _are_similar(signature: str, other: str) -> bool:
    """Return whether two error signatures differ in little but the names that they quote."""
    words, other_words = (_QUOTED_TEXT.sub("", text).split() for text in (signature, other))
    return words[:1] == other_words[:1] and SequenceMatcher(None, words, other_words).ratio() >= _MIN_SIMILARITY


def _resembles_wrong_result(outcome: Outcome, recorded: _RecordedFailures) -> bool:
    """Return whether the finding was recorded for the same kind of probe, and with the same kind of difference."""
    probe_id = parse_probe_name(outcome.probe, outcome.kind)
    recorded_ids = [parse_probe_name(probe) for probe in recorded.probes]
    if probe_id.topic is Topic.OTHER:  # an audit, which has its own probe names and signatures
        return any(recorded_id.kind == outcome.kind for recorded_id in recorded_ids)
    is_same_topic = probe_id.topic is Topic.QUERY or any(other.topic is probe_id.topic for other in recorded_ids)
    return is_same_topic and classify_difference(outcome.signature) in map(classify_difference, recorded.signatures)


def classify_difference(signature: str) -> str:
    """Reduce the signature of a wrong result to what another table would share, such as "N missing, 0 unexpected"."""
    code = re.sub(r"\b[1-9]\d*", "N", signatures.remove_digest(signature))
    return code if code[:1] in "0N" else " ".join(code.split()[: 1 if code.startswith("partition ") else 4])
