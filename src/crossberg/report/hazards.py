"""Group the faults of a run into hazards, and rank them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from crossberg.judge.probe_id import ProbeId, Topic
from crossberg.judge.verdicts import Verdict, get_worst_verdict
from crossberg.report.attribution import Fault, parse_probe
from crossberg.report.evidence import Evidence, get_scenario_id, is_cell_selected, is_engine_selected
from crossberg.results.capabilities import CAPABILITIES, Capability, ReadOperation, WriteOperation
from crossberg.results.cell_diff import get_outcomes
from crossberg.results.records import Cell, Exposure, Failure, FindingNote, Impact, format_cell_id

IMPACTS: tuple[Impact, ...] = get_args(Impact)
EXPOSURES: tuple[Exposure, ...] = get_args(Exposure)
_WORST_IMPACTS: dict[Verdict, Impact] = {"wrong": "data-loss", "error": "error", "refused": "unsupported"}
_WRITE_CAPABILITIES: dict[str, list[Capability]] = {}  # by action; the first is the most general
for _capability in CAPABILITIES.values():
    if isinstance(_capability.operation, WriteOperation):
        _WRITE_CAPABILITIES.setdefault(_capability.operation.action, []).append(_capability)
_WRITE_CAPABILITIES["insert from"] = [CAPABILITIES["insert"]]


@dataclass(frozen=True)
class Hazard:
    """One cause of failure on one engine. Without labels, it has the worst impact and exposure possible."""

    id: str  # the finding's id, or else the failure's signature
    engine: str  # an instance's name
    verdict: Verdict
    impact: Impact
    exposure: Exposure
    capabilities: tuple[str, ...]
    note: FindingNote | None
    faults: list[Fault]

    @property
    def rank(self) -> tuple[int, int]:
        """The sort key: the worst hazard has the lowest."""
        return IMPACTS.index(self.impact), EXPOSURES.index(self.exposure)

    @property
    def defect(self) -> str:
        return (self.note and self.note.defect) or self.id

    @property
    def is_labelled(self) -> bool:
        return bool(self.note and self.note.impact)

    @property
    def is_common(self) -> bool:
        return self.exposure == "common"

    @property
    def is_match(self) -> bool:
        """Whether the failures only resemble `note`, and none is recorded under it."""
        return self.note is not None and not any(fault.failure.finding for fault in self.faults)

    @property
    def is_dialect_difference(self) -> bool:
        return self.faults[0].origin == "dialect"

    @property
    def is_blame_undetermined(self) -> bool:
        """Whether another engine that used the table may be at fault instead of `engine`."""
        return self.note is None and all(fault.failure.blame == "undetermined" for fault in self.faults)

    @property
    def example(self) -> Failure:
        """The failure in the first of `cells`."""
        return self.faults[0].failure

    @cached_property
    def cells(self) -> list[Cell]:
        return list({id(fault.cell): fault.cell for fault in self.faults}.values())


def list_hazards(evidence: Evidence, engines: Collection[str]) -> list[Hazard]:
    """List the hazards that `engines` cause in their own cells, worst first."""
    faults = (fault for fault in evidence.faults if fault.origin in {"write", "read"})
    return _group_faults(evidence, faults, engines)


def list_unchecked_hazards(evidence: Evidence, engines: Collection[str]) -> list[Hazard]:
    """List the wrong reads by `engines` of other writers' tables, in scenarios that no selected writer ran for them."""
    groups: dict[tuple[str, str], list[Fault]] = {}
    for fault in evidence.faults:
        if fault.origin == "read" and fault.engine in engines:
            groups.setdefault((fault.id, fault.engine), []).append(fault)

    def is_checked(fault: Fault) -> bool:
        cell_ids = (format_cell_id(fault.cell.scenario, writer, fault.engine) for writer in engines)
        return is_cell_selected(fault.cell, engines) or not evidence.evaluated_ids.isdisjoint(cell_ids)

    hazards = (create_hazard(evidence, group) for group in groups.values() if not any(map(is_checked, group)))
    return sorted((hazard for hazard in hazards if hazard.verdict == "wrong"), key=lambda hazard: hazard.rank)


def list_dialect_differences(evidence: Evidence, engines: Collection[str]) -> list[Hazard]:
    """List the queries that `engines` answer differently, with none at fault."""
    faults = [fault for fault in evidence.faults if fault.origin == "dialect"]
    # By scenario variant and signature, since each engine has its own finding for an accepted difference.
    compared_engines = defaultdict[tuple[str, str], set[str]](set)
    for fault in faults:
        if is_engine_selected(fault.engine, engines):
            compared_engines[fault.cell.scenario, fault.failure.signature].add(fault.engine)

    def differs_from_selected_engine(fault: Fault) -> bool:
        compared = compared_engines[fault.cell.scenario, fault.failure.signature]
        return not compared <= {fault.engine, *fault.failure.agrees_with}

    return _group_faults(evidence, filter(differs_from_selected_engine, faults), engines)


def is_probe_named(operation: ReadOperation, probe: ProbeId) -> bool:
    return probe.topic in operation.topics and (probe.at.kind if probe.at else None) == operation.point_kind


def _group_faults(evidence: Evidence, faults: Iterable[Fault], engines: Collection[str]) -> list[Hazard]:
    groups: dict[tuple[str, str], list[Fault]] = {}
    for fault in faults:
        if is_engine_selected(fault.engine, engines) and is_cell_selected(fault.cell, engines):
            groups.setdefault((fault.id, fault.engine), []).append(fault)
    hazards = [create_hazard(evidence, group) for group in groups.values()]
    return sorted(hazards, key=lambda hazard: (hazard.rank, -len(hazard.cells), hazard.id, hazard.engine))


def create_hazard(evidence: Evidence, faults: list[Fault]) -> Hazard:
    first, note = faults[0], faults[0].note
    verdict = get_worst_verdict(fault.failure.verdict for fault in faults)
    worst_impact = "wrong-result" if first.origin == "dialect" else _WORST_IMPACTS[verdict]
    names = set(note.capabilities if note else ())
    is_listed = bool(names)
    for fault in faults:
        scenario = get_scenario_id(fault.cell.scenario)
        if not is_listed or scenario in evidence.core_jobs:
            for candidates in _find_candidate_capabilities(evidence, fault):
                measured = [capability.name for capability in candidates if capability.scenario == scenario]
                names.update(measured or [capability.name for capability in candidates[:1] if not is_listed])
    return Hazard(
        first.id,
        first.engine,
        verdict,
        (note and note.impact) or worst_impact,
        (note and note.exposure) or "common",
        tuple(name for name in CAPABILITIES if name in names),
        note,
        faults,
    )


def _find_candidate_capabilities(evidence: Evidence, fault: Fault) -> Iterator[list[Capability]]:
    """Yield, for each probe of `fault`, the capabilities of its operation. The first is the most general."""
    probes = [parse_probe(name) for name in fault.failure.probes]
    if fault.origin == "write":
        yield _WRITE_CAPABILITIES.get(_find_action(evidence, fault, probes[0] if probes else None), [])
        return
    for probe in {(probe.topic, probe.at): probe for probe in probes}.values() or [parse_probe("scan")]:
        yield [
            capability
            for capability in CAPABILITIES.values()
            if isinstance(capability.operation, ReadOperation) and is_probe_named(capability.operation, probe)
        ] or [CAPABILITIES["select"]]


def _find_action(evidence: Evidence, fault: Fault, probe: ProbeId | None) -> str:
    """Return the action that failed, or else the writer's last action before `probe`. It is empty if unknown."""
    if probe and probe.topic is Topic.ACTION:
        return probe.base_name.removeprefix("reject ")
    write_cell = evidence.write_cells.get((fault.cell.scenario, fault.cell.writer))
    if write_cell is None or fault.engine != write_cell.writer or (probe and probe.is_setup):
        return ""
    last_index = probe.step_index if probe else None
    actions = [
        action.base_name.removeprefix("reject ")
        for action in (parse_probe(outcome.probe) for outcome in get_outcomes(write_cell) if outcome.kind == "write")
        if action.topic is Topic.ACTION and (last_index is None or (action.step_index or 0) <= last_index)
    ]
    return actions[-1] if actions else ""
