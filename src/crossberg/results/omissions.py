"""Lists what a run was asked to check and did not check."""

from collections import defaultdict
from collections.abc import Iterable

from crossberg.results.records import Cell, Omission
from crossberg.results.runfile import Results


def group_omissions(entries: Iterable[tuple[str, str]]) -> list[Omission]:
    """Group `(reason, subject)` pairs by reason, in the order of first appearance."""
    subjects_by_reason: defaultdict[str, set[str]] = defaultdict(set)
    for reason, subject in entries:
        subjects_by_reason[reason].add(subject)
    return [Omission(reason, sorted(subjects)) for reason, subjects in subjects_by_reason.items()]


def merge_omissions(omissions: Iterable[Omission]) -> list[Omission]:
    """Join the omissions that have the same reason."""
    return group_omissions((omission.reason, subject) for omission in omissions for subject in omission.subjects)


def list_omissions(results: Results) -> list[Omission]:
    """List what was never planned, then the blocked cells."""
    return [*results.run.omissions, *list_blocked_cells(results.cells)]


def list_blocked_cells(cells: list[Cell]) -> list[Omission]:
    """List the cells with a blocked probe by reason, the largest group first."""
    known_failed_writes = {
        (cell.scenario, cell.writer)
        for cell in cells
        if cell.reader is None and cell.failures and cell.failures[-1].finding
    }

    def get_reason(cell: Cell) -> str:
        # One group for all of these, or their many messages would hide the other reasons.
        if cell.reader and (cell.scenario, cell.writer) in known_failed_writes and not cell.evaluated:
            return "blocked: the write failed, as a finding describes"
        return f"{'partly ' * cell.evaluated}blocked: {cell.reason or 'no reason was recorded'}"

    blocked = group_omissions((get_reason(cell), cell.id) for cell in cells if cell.reason or cell.verdict == "blocked")
    return sorted(blocked, key=lambda omission: (-len(omission.subjects), omission.reason))
