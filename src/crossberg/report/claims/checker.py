"""Decide whether a run confirms a claim, contradicts it, or did not test it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from typing import Literal

from crossberg.report.claims.feature_support import Support, build_matrix, get_pair_support
from crossberg.report.claims.features import FEATURE_CAPABILITIES
from crossberg.report.claims.operations import (
    OperationMeter,
    OperationResult,
    is_disqualifying,
    list_claimed_capabilities,
    merge_hazards,
)
from crossberg.report.claims.vocabulary import EVERY_FEATURE, Claim, Engine, Stance
from crossberg.report.formatting import (
    describe_absence,
    format_count,
    format_single_line,
    get_incomplete_warning,
    get_shard_notice,
)
from crossberg.report.hazards import Hazard
from crossberg.report.matrix import SUPPORTED, UNMEASURED
from crossberg.results.capabilities import CAPABILITIES, CORE_TAG
from crossberg.results.records import InstanceRecord
from crossberg.results.runfile import Results

Status = Literal["contradicted", "untested", "confirmed"]


@dataclass(frozen=True)
class ClaimResult:
    claim: Claim
    status: Status
    evidence: str
    causes: tuple[str, ...] = ()  # of the failures, if the claim was judged by every scenario of its feature
    disqualifying_hazards: Sequence[Hazard] = ()  # those that rule out a yes, worst first
    other_hazards: Sequence[Hazard] = ()

    @property
    def fails_gate(self) -> bool:
        """Whether the result fails the check. An untested "no" claim does not, since it requires nothing."""
        return self.status == "contradicted" or (self.status == "untested" and self.claim.stance != "no")


@dataclass(frozen=True)
class _SideState:
    """The results of the writing or the reading that a claim names."""

    has_worked: bool
    has_failed: bool
    has_gaps: bool


def check_claims(claims: list[Claim], results: Results, strict: bool = False) -> list[ClaimResult]:
    """Judge each claim by the operations that it names. If `strict`, any failure in its feature counts against it."""
    checker = _ClaimChecker(results, strict)
    claim_results = [result for claim in claims for result in checker.check_claim(claim)]
    return list(map(_restrict_to_shard, claim_results)) if get_shard_notice(results.run) else claim_results


def _restrict_to_shard(result: ClaimResult) -> ClaimResult:
    """Downgrade a result that needs all shards: one shard can show that a case exists, but not that none does."""
    conclusive_status = "confirmed" if result.claim.stance == "partial" else "contradicted"
    if result.status in (conclusive_status, "untested"):
        return result
    return replace(result, status="untested", evidence=f"in this shard alone, {result.evidence}")


def get_exit_code(claim_results: list[ClaimResult], results: Results) -> int:
    if get_incomplete_warning(results):
        return 3
    if any(result.fails_gate for result in claim_results):
        return 1
    return 0 if has_tested_claim(claim_results) else 3


def has_tested_claim(claim_results: list[ClaimResult]) -> bool:
    return any(result.status != "untested" for result in claim_results)


class _ClaimChecker:
    def __init__(self, results: Results, strict: bool) -> None:
        self._results, self._strict = results, strict
        self._support, self._meter = build_matrix(results), OperationMeter(results)

    def check_claim(self, claim: Claim) -> Iterator[ClaimResult]:
        """Yield one result for each instance, or pair of instances, that `claim` refers to."""
        features = self._support.features
        if claim.feature == EVERY_FEATURE and features:
            for feature in features:
                yield from self._check_instances(replace(claim, feature=feature))
        else:
            yield from self._check_instances(claim)

    def _check_instances(self, claim: Claim) -> Iterator[ClaimResult]:
        run = self._results.run
        instance_names = [[i.name for i in run.instances if _matches_instance(engine, i)] for engine in claim.engines]
        absent = [name for name in run.absent for engine in claim.engines if engine.name == name.lower()]
        if absent:
            yield ClaimResult(claim, "untested", describe_absence(run, absent[0]))
        elif not all(instance_names):
            present = ", ".join(f"{i.name} {_get_version(i)}" for i in run.instances)
            missing = claim.engines[instance_names.index([])]
            yield ClaimResult(claim, "untested", f"the run has no {missing}; it has {present}")
        else:
            yield from (self._judge_claim(claim, names) for names in product(*instance_names))

    def _judge_claim(self, claim: Claim, names: tuple[str, ...]) -> ClaimResult:
        is_feature_in_run = claim.feature in self._support.features
        # A user's feature may have the name of a capability.
        names_only_capability = claim.capability and claim.feature not in FEATURE_CAPABILITIES
        if is_feature_in_run and (self._strict or names_only_capability):
            return self._judge_feature(replace(claim, capability=None), names)
        if list_claimed_capabilities(claim) and (names_only_capability or not self._strict):
            return self._judge_operations(claim, names)
        if is_feature_in_run:
            result = self._judge_feature(claim, names)
            return replace(result, evidence=f"no capability covers it, so every scenario counts: {result.evidence}")
        known_names = {*self._support.features, *FEATURE_CAPABILITIES, *CAPABILITIES} - {claim.feature}
        hint = "".join(f"; did you mean {name}?" for name in get_close_matches(claim.feature, known_names, 1, 0.75))
        return ClaimResult(claim, "untested", f"the run has no scenario of this feature{hint}")

    def _judge_feature(self, claim: Claim, names: tuple[str, ...]) -> ClaimResult:
        if len(names) == 1:
            measured = {f"{names[0]} {s}": self._support.get_support(claim.feature, names[0], s) for s in claim.sides}
        else:
            measured = {" -> ".join(names): get_pair_support(self._results.cells, claim.feature, *names)}
        evidence = "; ".join(f"{label}: {_describe_support(support)}" for label, support in measured.items())
        causes = dict.fromkeys(format_single_line(cause) for support in measured.values() for cause in support.causes)
        sides = [
            _SideState(s.worked, bool(s.failed), has_gaps=s.level == "not run" or bool(s.untried))
            for s in measured.values()
        ]
        return ClaimResult(claim, _get_status(claim.stance, sides), evidence, tuple(causes))

    def _judge_operations(self, claim: Claim, names: tuple[str, ...]) -> ClaimResult:
        meter, capabilities = self._meter, list_claimed_capabilities(claim)
        if len(names) == 1:
            sides = [[meter.measure_engine(c, names[0], side) for c in group] for side, group in capabilities.items()]
        else:
            distinct = dict.fromkeys(capability for group in capabilities.values() for capability in group)
            sides = [[meter.measure_pair(capability, *names) for capability in distinct]]
        operations = [operation for side in sides for operation in side]
        states = list(map(self._summarize_side, sides))
        # An operation that was not measured may be the one that works.
        if claim.stance == "no":
            states = [replace(state, has_failed=state.has_failed and not state.has_gaps) for state in states]
        evidence = "; ".join(map(_describe_operation, operations))
        if not meter.answer.has_core_results:
            evidence = f"the run has no core results: make one with `--tag {CORE_TAG}`"
            evidence += ", or use --strict" * (not self._strict)
        hazards = merge_hazards(operations)
        return ClaimResult(
            claim,
            _get_status(claim.stance, states),
            evidence,
            disqualifying_hazards=list(filter(self._is_disqualifying, hazards)),
            other_hazards=[hazard for hazard in hazards if not self._is_disqualifying(hazard)],
        )

    def _is_disqualifying(self, hazard: Hazard) -> bool:
        return self._strict or is_disqualifying(hazard)

    def _summarize_side(self, operations: list[OperationResult]) -> _SideState:
        supports = {operation.measurement.support for operation in operations}
        has_hazard = any(map(self._is_disqualifying, merge_hazards(operations)))
        return _SideState(
            has_worked=bool(supports & {*SUPPORTED, "partial"}),
            has_failed=has_hazard or bool(supports - SUPPORTED - UNMEASURED),
            has_gaps=bool(supports & UNMEASURED),
        )


def _get_version(instance: InstanceRecord) -> str:
    return instance.versions.get(instance.engine, instance.reported)


def _matches_instance(engine: Engine, instance: InstanceRecord) -> bool:
    if engine.name not in (instance.name.lower(), instance.engine):
        return False
    actual_version = f"{_get_version(instance)}."
    return not engine.versions or any(
        actual_version.startswith(f"{version.split('.x')[0]}.") for version in engine.versions
    )


def _get_status(stance: Stance, sides: list[_SideState]) -> Status:
    has_failures = any(side.has_failed for side in sides)
    has_gaps = any(side.has_gaps for side in sides)
    match stance:
        case "yes":
            return "contradicted" if has_failures else "untested" if has_gaps else "confirmed"
        case "partial":
            if has_failures and any(side.has_worked for side in sides):
                return "confirmed"
            return "untested" if has_gaps else "contradicted"
        case "no":
            if all(side.has_worked for side in sides):
                return "contradicted"
            return "confirmed" if any(side.has_failed and not side.has_worked for side in sides) else "untested"


def _describe_operation(operation: OperationResult) -> str:
    measurement = operation.measurement
    details = "; ".join(filter(None, [measurement.reason, *dict.fromkeys(measurement.workarounds)]))
    return f"{operation.label}: {measurement.support}" + f" ({details})" * bool(details)


def _describe_support(support: Support) -> str:
    details = [support.counts, *(f"workaround: {workaround}" for workaround in support.workarounds)]
    if support.untried:
        details.append(f"{format_count(len(support.untried), 'scenario')} never ran, such as {support.untried[0]}")
    return f"{support.level} ({'; '.join(details)})"
