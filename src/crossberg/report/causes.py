"""Group the failures of a run by cause."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from crossberg.judge.verdicts import FAULTS, VERDICTS, Verdict, get_worst_verdict
from crossberg.results.cell_diff import get_cause_key
from crossberg.results.records import Cell, Failure, FindingNote, Run, StaleFinding


@dataclass(frozen=True)
class Cause:
    key: str
    verdict: Verdict
    finding: FindingNote | None
    example: Failure  # the failure in the first of `cells`
    cells: list[Cell]


def index_finding_notes(run: Run) -> dict[str, FindingNote]:
    return run.finding_notes


def is_new_failure(cell: Cell, failure: Failure) -> bool:
    """Return whether neither a finding nor the baseline accounts for `failure`."""
    uncovered = failure.verdict in FAULTS and failure.finding is None
    return uncovered and (cell.regressions is None or get_cause_key(failure) in cell.regressions)


def is_harness_error(_: Cell, failure: Failure) -> bool:
    return failure.verdict == "unknown"


def group_other_regressions(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """Group cells by the regressions that are not new failures, such as lost coverage or a new workaround."""
    groups: dict[str, list[Cell]] = {}
    for cell in sorted((cell for cell in cells if cell.regressions), key=lambda cell: cell.id):
        for cause in set(cell.regressions or ()) - {get_cause_key(f) for f in cell.failures if is_new_failure(cell, f)}:
            groups.setdefault(cause, []).append(cell)
    return dict(sorted(groups.items()))


def group_stale_findings(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """Group cells by the id of each finding that no longer describes them."""
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        for finding in {StaleFinding.parse(entry).finding_id for entry in cell.stale}:
            groups.setdefault(finding, []).append(cell)
    return dict(sorted(groups.items()))


def group_by_cause(
    cells: Iterable[Cell], run: Run, predicate: Callable[[Cell, Failure], bool] | None = None
) -> list[Cause]:
    """Return the causes, wrong results first; within a verdict, uncovered ones first, then by cell count."""
    failures_by_cause: dict[str, dict[str, tuple[Cell, Failure]]] = {}
    for cell in cells:
        for failure in cell.failures:
            if failure.verdict != "blocked" and (predicate is None or predicate(cell, failure)):
                failures_by_cause.setdefault(get_cause_key(failure), {}).setdefault(cell.id, (cell, failure))
    notes = index_finding_notes(run)
    groups = []
    for key, failures_by_cell in failures_by_cause.items():
        # Cells arrive in completion order, which a view must not depend on.
        ordered = [failures_by_cell[name] for name in sorted(failures_by_cell)]
        verdict = get_worst_verdict(failure.verdict for _, failure in ordered)
        groups.append(Cause(key, verdict, notes.get(key), ordered[0][1], [cell for cell, _ in ordered]))
    return sorted(groups, key=lambda c: (-VERDICTS.index(c.verdict), c.finding is not None, -len(c.cells), c.key))
