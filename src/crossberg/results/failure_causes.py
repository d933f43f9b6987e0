"""Group failures by their likely root cause, so that one fault is reported or accepted once."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from crossberg.results.records import Cell, Failure


class CellFailure(NamedTuple):
    cell: Cell
    failure: Failure

    @property
    def suspect(self) -> str | None:
        """The instance that the judge blamed, or whose statement failed. None if there is no such instance."""
        if self.failure.verdict == "unknown" or self.failure.blame not in {None, "writer", "reader"}:
            return None
        if self.cell.reader and self.failure.blame != "writer":
            return self.cell.reader
        return self.failure.writer or self.cell.writer


def group_failures(cells: Iterable[Cell], predicate: Callable[[Cell, Failure], bool]) -> list[list[CellFailure]]:
    """Group the failures that satisfy `predicate`. In each group, a failed write precedes the reads that show it."""
    ordered_cells = sorted(cells, key=lambda cell: (cell.reader is not None, cell.id))
    groups: dict[Hashable, list[CellFailure]] = {}
    wrong_writes: dict[tuple[str, str], Hashable] = {}  # the first cause, by scenario variant and writer
    for cell in ordered_cells:
        for failure in cell.failures:
            if not predicate(cell, failure):
                continue
            item, job = CellFailure(cell, failure), (cell.scenario, failure.writer or cell.writer)
            key = _get_cause_key(item)
            if failure.verdict == "wrong" and cell.reader is None:
                wrong_writes.setdefault(job, key)
            elif failure.blame in {"writer", "undetermined"} and not (failure.finding or failure.match):
                key = wrong_writes.get(job, key)
            groups.setdefault(key, []).append(item)
    return list(groups.values())


def _get_cause_key(item: CellFailure) -> Hashable:
    cell, failure = item
    if finding_id := failure.finding or failure.match:
        return finding_id
    if failure.blame == "scenario":  # each engine describes an invalid statement in its own words
        return cell.scenario, failure.location
    if failure.verdict != "wrong":
        return failure.verdict, item.suspect, failure.signature
    scenario_id = cell.scenario.partition(".")[0]  # the variants of a scenario usually share their faults
    if item.suspect is None:
        return scenario_id, failure.location, failure.signature
    return scenario_id, failure.location, item.suspect, failure.blame
