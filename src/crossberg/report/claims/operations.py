"""Measure the operations that a claim names, by their support and their hazards."""

from collections.abc import Sequence
from dataclasses import dataclass

from crossberg.report.answer import build_answer
from crossberg.report.claims.features import FEATURE_CAPABILITIES, READ_FEATURES
from crossberg.report.claims.vocabulary import SIDES, Claim, Side
from crossberg.report.evidence import collect_evidence
from crossberg.report.hazards import Hazard
from crossberg.report.matrix import SUPPORTED, Measurement, combine_measurements, measure_direction
from crossberg.results.capabilities import CAPABILITIES, Capability, WriteOperation
from crossberg.results.records import format_cell_id
from crossberg.results.runfile import Results


@dataclass(frozen=True)
class OperationResult:
    label: str
    measurement: Measurement
    hazards: list[Hazard]  # worst first


def list_claimed_capabilities(claim: Claim) -> dict[Side, list[Capability]]:
    """Return the capabilities of `claim` by side. The result is empty if its feature has none on its sides."""
    if claim.capability:
        capability = CAPABILITIES[claim.capability]
        return {"write" if isinstance(capability.operation, WriteOperation) else "read": [capability]}
    sides = ("read",) if claim.sides == SIDES and claim.feature in READ_FEATURES else claim.sides
    names_by_side = FEATURE_CAPABILITIES.get(claim.feature, {})
    return {side: [CAPABILITIES[name] for name in names] for side, names in names_by_side.items() if side in sides}


class OperationMeter:
    """Measures operations in one run, on an engine or on a pair of engines."""

    def __init__(self, results: Results) -> None:
        self._evidence = collect_evidence(results)
        self.answer = build_answer(self._evidence)

    def measure_engine(self, capability: Capability, engine: str, side: Side) -> OperationResult:
        square = self.answer.matrix.get_square(capability.name, engine)
        if side == "write" or not isinstance(capability.operation, WriteOperation):
            measurement = Measurement(square.support, square.workarounds, square.reason)
            return OperationResult(f"{engine} {capability.name}", measurement, square.hazards)
        directions = [measure_direction(self._evidence, capability, writer, engine) for writer in self.answer.engines]
        hazards = [hazard for hazard in square.hazards if any(fault.origin == "read" for fault in hazard.faults)]
        return OperationResult(f"{engine} reading after {capability.name}", combine_measurements(directions), hazards)

    def measure_pair(self, capability: Capability, writer: str, reader: str) -> OperationResult:
        """Measure `reader` on the tables of `writer`, which also performs `capability` if that is a write."""
        measurement = measure_direction(self._evidence, capability, writer, reader)
        if isinstance(capability.operation, WriteOperation):
            square = self.answer.matrix.get_square(capability.name, writer)
            if square.support not in SUPPORTED:
                measurement = Measurement(square.support, reason=square.reason or f"on {writer}")
            elif square.workarounds and measurement.support in SUPPORTED:
                measurement = Measurement("workaround", (*square.workarounds, *measurement.workarounds))
        elif self._has_failed_write(capability, writer, reader):
            measurement = Measurement("unsupported", reason=f"{writer} did not write the table correctly")
        # A reader selects what the writer inserted, so a faulty insert also breaks the pair.
        names = {capability.name, *["insert"] * (capability.name == "select")}
        hazards = [
            hazard
            for hazard in self.answer.hazards
            if names.intersection(hazard.capabilities) and self._affects_pair(hazard, writer, reader)
        ]
        return OperationResult(f"{writer} -> {reader} {capability.name}", measurement, hazards)

    def _has_failed_write(self, capability: Capability, writer: str, reader: str) -> bool:
        jobs = (job for job in self._evidence.core_jobs.get(capability.scenario, ()) if job.writer == writer)
        faults = (fault for job in jobs for name in (None, reader) for fault in job.faults.get(name, ()))
        return any((fault.engine, fault.origin) == (writer, "write") for fault in faults)

    def _affects_pair(self, hazard: Hazard, writer: str, reader: str) -> bool:
        """Return whether `hazard` occurred in the pair, or is one of `reader` that no cell of the pair looked for."""
        faults = hazard.faults
        if hazard.engine == writer and any(f.origin == "write" and f.cell.writer == writer for f in faults):
            return True
        read_cells = [fault.cell for fault in faults if (fault.engine, fault.origin) == (reader, "read")]
        pair_ids = {format_cell_id(cell.scenario, writer, reader) for cell in read_cells}
        return any(cell.id in pair_ids for cell in read_cells) or (
            bool(pair_ids) and pair_ids.isdisjoint(self._evidence.evaluated_ids)
        )


def is_disqualifying(hazard: Hazard) -> bool:
    """Return whether `hazard` contradicts a claim of support: it is common, and loses data or gives wrong results."""
    return hazard.is_common and hazard.impact in {"data-loss", "wrong-result"}


def merge_hazards(results: Sequence[OperationResult]) -> list[Hazard]:
    """Return the distinct hazards of `results`, worst first."""
    hazards = {(hazard.id, hazard.engine): hazard for result in results for hazard in result.hazards}
    return sorted(hazards.values(), key=lambda hazard: hazard.rank)
