"""Compute the capability matrix: each engine's support from the core scenarios, and its hazards from all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import Literal

from crossberg.judge.probe_id import ProbeId, Topic
from crossberg.report.attribution import Fault, parse_probe
from crossberg.report.evidence import CoreJob, Evidence
from crossberg.report.hazards import Hazard, is_probe_named
from crossberg.results.capabilities import CAPABILITIES, Capability, ReadOperation, WriteOperation
from crossberg.results.cell_diff import get_outcomes
from crossberg.results.records import Cell

type Support = Literal["full", "workaround", "partial", "unsupported", "not-applicable", "not-run"]
SUPPORTED: frozenset[Support] = frozenset({"full", "workaround"})
UNMEASURED: frozenset[Support] = frozenset({"not-applicable", "not-run"})

_ROW_TOPICS = frozenset({Topic.SCAN, Topic.SELECT, Topic.METADATA})  # these show that the reader returns the rows
_INCOMPLETE = "the run is incomplete"
_NOT_SELECTED = "its core scenario is not in this run"


@dataclass(frozen=True)
class Measurement:
    support: Support
    workarounds: tuple[str, ...] = ()
    reason: str | None = None  # why it was not measured
    is_incomplete: bool = False  # a result that is missing could contradict the others


@dataclass(frozen=True)
class Square:
    capability: Capability
    engine: str
    support: Support
    hazards: list[Hazard]  # worst first
    workarounds: tuple[str, ...]
    reason: str | None  # why the support is `not-run` or `not-applicable`
    cells: list[Cell]  # the core cells that decide the support

    @property
    def worst_hazard(self) -> Hazard | None:
        """The hazard to show beside the support. A missing feature adds nothing to `unsupported`."""
        is_redundant = self.support == "unsupported" and all(h.impact == "unsupported" for h in self.hazards)
        return None if is_redundant else next(iter(self.hazards), None)


@dataclass(frozen=True)
class CapabilityMatrix:
    engines: list[str]
    squares: Mapping[tuple[str, str], Square]  # by capability name and engine, row by row

    def get_square(self, capability_name: str, engine: str) -> Square:
        return self.squares[capability_name, engine]

    def get_row(self, capability_name: str) -> list[Square]:
        return [self.squares[capability_name, engine] for engine in self.engines]


def build_capability_matrix(evidence: Evidence, engines: Sequence[str], hazards: list[Hazard]) -> CapabilityMatrix:
    hazards_by_square: dict[tuple[str, str], list[Hazard]] = {}
    for hazard in hazards:
        for name in hazard.capabilities:
            hazards_by_square.setdefault((name, hazard.engine), []).append(hazard)
    squares = {}
    for name, capability in CAPABILITIES.items():
        jobs = evidence.core_jobs.get(capability.scenario, [])
        for engine in engines:
            if isinstance(capability.operation, WriteOperation):
                cells = [job.cells[None] for job in jobs if job.writer == engine and None in job.cells]
            else:
                cells = [job.cells[engine] for job in jobs if job.writer in engines and engine in job.cells]
            result = _measure_support(evidence, capability, engine, engines)
            square_hazards = hazards_by_square.get((name, engine), [])
            squares[name, engine] = Square(
                capability, engine, result.support, square_hazards, result.workarounds, result.reason, cells
            )
    return CapabilityMatrix(list(engines), squares)


def measure_direction(evidence: Evidence, capability: Capability, writer: str, reader: str) -> Measurement:
    """Measure how `reader` reads the tables of `writer` in the core scenario of `capability`."""
    operation = capability.operation if isinstance(capability.operation, ReadOperation) else None
    jobs = [job for job in evidence.core_jobs.get(capability.scenario, []) if job.writer == writer]
    return combine_measurements([_measure_read(evidence, job, operation, reader) for job in jobs])


def _measure_support(evidence: Evidence, capability: Capability, engine: str, engines: Sequence[str]) -> Measurement:
    run = evidence.results.run
    if engine in run.absent:
        return Measurement("not-run", reason=f"{engine} was not run")
    all_jobs = evidence.core_jobs.get(capability.scenario, [])
    jobs = [job for job in all_jobs if job.writer in engines]
    # A missing variant, or a missing writer's table, could be the one that fails.
    is_incomplete = bool(evidence.incomplete_warning) and any(job.variant != capability.scenario for job in all_jobs)
    match capability.operation:
        case WriteOperation(action):
            if any(_lacks_action(job, action) for job in all_jobs):
                return Measurement("not-applicable", reason="no engine performs it in its core scenario")
            results = [_measure_write(evidence, job, capability, engines) for job in jobs if job.writer == engine]
        case ReadOperation() as operation:
            results = [_measure_read(evidence, job, operation, engine) for job in jobs]
            is_incomplete |= evidence.is_stopped and bool(set(engines) - {job.writer for job in jobs} - {*run.absent})
    if is_incomplete or (evidence.is_stopped and not results):
        results.append(Measurement("not-run", reason=_INCOMPLETE, is_incomplete=True))
    return combine_measurements(results)


def combine_measurements(results: list[Measurement]) -> Measurement:
    measured = {result.support for result in results} - UNMEASURED
    workarounds = tuple(sorted({note for result in results for note in result.workarounds}))
    incomplete = [result for result in results if result.is_incomplete]
    if not measured or (incomplete and measured <= SUPPORTED):
        return mode(incomplete or results or [Measurement("not-run", reason=_NOT_SELECTED)])
    if measured <= SUPPORTED:
        return Measurement("workaround" if workarounds else "full", workarounds)
    return Measurement("unsupported" if measured == {"unsupported"} else "partial", workarounds)


def _lacks_action(job: CoreJob, action: str) -> bool:
    """Return whether the writer executed all of its steps, and `action` was not among them."""
    cell = job.cells.get(None)
    if cell is None or cell.failures:
        return False
    probes = (parse_probe(outcome.probe) for outcome in get_outcomes(cell))
    return not any(probe.base_name == action or probe.topic is Topic.REMAINING_STEPS for probe in probes)


def _measure_write(evidence: Evidence, job: CoreJob, capability: Capability, engines: Sequence[str]) -> Measurement:
    assert isinstance(capability.operation, WriteOperation)
    action, cell = capability.operation.action, job.cells.get(None)
    if cell is None:
        return Measurement("not-run", reason=_INCOMPLETE, is_incomplete=True)
    readers = [name for name in engines if name in job.cells]
    write_faults = _filter_faults(job.faults[None], job.writer, "write")
    faults = write_faults + [f for name in readers for f in _filter_faults(job.faults[name], job.writer, "write")]
    if not any(probe.base_name == action for probe in _iterate_passed_probes(cell)):
        has_failed = any(parse_probe(name).base_name == action for f in write_faults for name in f.failure.probes)
        return Measurement("unsupported") if has_failed else _explain_omission(job, None)
    workarounds = (cell.workaround,) if cell.workaround else ()
    if any(_negates_operation(fault, capability) for fault in faults):
        return Measurement("unsupported")
    if faults:
        return Measurement("partial", workarounds)
    missing_readers = set(engines) - {*readers, *evidence.results.run.absent}
    if any(job.cells[name].incomplete for name in (None, *readers)) or (evidence.is_stopped and missing_readers):
        return Measurement("not-run", reason=_INCOMPLETE, is_incomplete=True)
    is_stored = any(outcome.kind == "stored" and outcome.verdict == "pass" for outcome in get_outcomes(cell))
    is_read = any(p.topic in _ROW_TOPICS for name in readers for p in _iterate_passed_probes(job.cells[name]))
    if cell.verdict != "pass" or not (is_stored or is_read):
        return _explain_omission(job, None, "neither the stored table nor a reader confirmed the result")
    return Measurement("workaround" if workarounds else "full", workarounds)


def _negates_operation(fault: Fault, capability: Capability) -> bool:
    """Return whether `fault` shows that an accepted statement did not do what `capability` names."""
    note = fault.note
    is_other_setting = note and note.impact == "ignored-setting" and capability.name not in note.capabilities
    return fault.failure.verdict == "wrong" and not is_other_setting


def _measure_read(evidence: Evidence, job: CoreJob, operation: ReadOperation | None, reader: str) -> Measurement:
    """Measure the probes that `operation` names, or all probes if it is None."""
    cell = job.cells.get(reader)
    if cell is None:
        reason = _INCOMPLETE if evidence.is_stopped else f"{reader} was not a reader"
        return Measurement("not-run", reason=reason, is_incomplete=evidence.is_stopped)

    def is_named(probe: ProbeId) -> bool:
        return operation is None or is_probe_named(operation, probe)

    def list_named_probes(fault: Fault) -> list[ProbeId]:
        return list(filter(is_named, map(parse_probe, fault.failure.probes)))

    faults = list(filter(list_named_probes, job.faults[reader]))
    has_rows = any(probe.topic in _ROW_TOPICS and is_named(probe) for probe in _iterate_passed_probes(cell))
    workarounds = (cell.workaround,) if cell.workaround else ()
    if read_faults := _filter_faults(faults, reader, "read"):
        has_scan_failed = any(probe.topic is Topic.SCAN for fault in read_faults for probe in list_named_probes(fault))
        return Measurement("partial", workarounds) if has_rows and not has_scan_failed else Measurement("unsupported")
    # After a faulty write, the table may lack the very thing that the reader is tested on.
    if faults or job.faults.get(None) or cell.incomplete or cell.reason or not has_rows:
        return _explain_omission(job, reader)
    return Measurement("workaround" if workarounds else "full", workarounds)


def _explain_omission(job: CoreJob, reader: str | None, default: str = "its probes did not run") -> Measurement:
    cell = job.cells[reader]
    if cell.incomplete:
        return Measurement("not-run", reason=_INCOMPLETE, is_incomplete=True)
    for fault in (*job.faults[reader], *job.faults.get(None, ())):
        if fault.origin == "stack":
            return Measurement("not-run", reason=f"a limit of the test stack: {fault.id}")
        if fault.origin == "write":
            return Measurement("not-run", reason=f"{fault.engine} did not write the table correctly")
    return Measurement("not-run", reason=cell.reason or default)


def _filter_faults(faults: list[Fault], engine: str, origin: str) -> list[Fault]:
    return [fault for fault in faults if (fault.engine, fault.origin) == (engine, origin)]


def _iterate_passed_probes(cell: Cell) -> Iterator[ProbeId]:
    return (parse_probe(outcome.probe) for outcome in get_outcomes(cell) if outcome.verdict == "pass")
