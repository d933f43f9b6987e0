"""Attribute each fault of a run to the engine that caused it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from crossberg.judge.probe_id import parse_probe_name
from crossberg.judge.verdicts import FAULTS
from crossberg.report.causes import index_finding_notes
from crossberg.results.cell_diff import get_cause_key
from crossberg.results.failure_causes import group_failures
from crossberg.results.records import Cell, Failure, FindingNote, Run
from crossberg.results.runfile import Results

# Only "write" and "read" are an engine's fault. The others are a difference between engines, a mistake in the
# scenario's SQL, and a limit of the test stack.
type Origin = Literal["write", "read", "dialect", "scenario", "stack"]

parse_probe = lru_cache(maxsize=4096)(parse_probe_name)


@dataclass(frozen=True, slots=True)
class Fault:
    cell: Cell
    failure: Failure
    note: FindingNote | None  # the finding that the failure is recorded under, or matches
    engine: str  # the instance at fault; if none is, the one that sent the statement
    origin: Origin
    id: str  # the id of `note`, or else a signature


def list_faults(results: Results) -> list[Fault]:
    """List the faults in the order of cell ids. Those without a finding share an id if they likely share a cause."""
    attributor = FaultAttributor(results.run)
    # Cells arrive in completion order, which a view must not depend on.
    cells = sorted((cell for cell in results.cells if cell.failures), key=lambda cell: cell.id)
    faults = {(cell.id, id(fault.failure)): fault for cell in cells for fault in attributor.iterate_faults(cell)}

    def is_unexplained(cell: Cell, failure: Failure) -> bool:
        fault = faults.get((cell.id, id(failure)))
        return fault is not None and fault.note is None

    for cause in group_failures(cells, is_unexplained):
        first_key, *keys = ((cell.id, id(failure)) for cell, failure in cause)
        first = faults[first_key]
        for key in keys:
            fault = faults[key]
            follows_write = first.origin == "write" and fault.failure.blame == "undetermined"
            source = first if follows_write else fault
            faults[key] = replace(fault, id=first.id, engine=source.engine, origin=source.origin)
    return list(faults.values())


class FaultAttributor:
    def __init__(self, run: Run) -> None:
        self._notes = index_finding_notes(run)
        self._engines = {instance.name: instance.engine for instance in run.instances}
        self._setup = run.setup

    def iterate_faults(self, cell: Cell) -> Iterator[Fault]:
        for failure in cell.failures:
            if failure.verdict in FAULTS:
                note = self._notes.get(failure.finding or failure.match or "")
                engine, origin = self._attribute_failure(cell, failure, note)
                yield Fault(cell, failure, note, engine, origin, note.id if note else get_cause_key(failure))

    def _attribute_failure(self, cell: Cell, failure: Failure, note: FindingNote | None) -> tuple[str, Origin]:
        actor = cell.reader or cell.writer
        suspect: tuple[str, Origin] = (actor, "read")
        if failure.blame == "dialect" or failure.blame == "scenario":
            return actor, failure.blame
        if note and note.kind == "limit of our stack":
            return actor, "stack"
        is_setup = bool(failure.probes) and parse_probe(failure.probes[0]).is_setup
        writer = failure.writer or (self._setup if is_setup else cell.writer)
        if is_setup or failure.blame == "writer" or cell.reader is None:
            if writer not in self._engines and is_setup:  # the library
                return actor, "stack"
            suspect = writer, "write"
        if note is None or note.engine == self._engines.get(suspect[0]):
            return suspect
        if cell.reader and note.engine == self._engines.get(cell.reader):
            return cell.reader, "read"
        # Set-up steps and pinned steps let a third engine write to the table.
        for name in (writer, self._setup, *self._engines):
            if note.engine == self._engines.get(name):
                return name, "write"
        return suspect  # a shared service's fault: the engine cannot do this on this stack
