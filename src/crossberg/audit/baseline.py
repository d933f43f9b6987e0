"""Compare the cells of an audit with those of an earlier audit, whose tables may have had other rows and columns."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from crossberg.judge.signatures import remove_digest
from crossberg.judge.verdicts import FAULTS
from crossberg.results.omissions import group_omissions
from crossberg.results.records import Cell, Outcome, Run
from crossberg.session import compare_with_baseline, count_baseline_overlap

# A filter's number and constant depend on the table's data. Its column and operator identify it.
_FILTER_NAME = re.compile(r"filter \d+: (.+? (?:IS NULL|IN|[<>=]+))(?: .*)?", re.DOTALL)


def add_baseline_to_header(run: Run, baseline: dict[str, Cell], planned_ids: Collection[str]) -> Run:
    """Return `run` with the overlap of `baseline` and `planned_ids`, and the tables that only `baseline` has."""
    omissions = group_omissions(
        ("in the baseline, but not in this audit", cell_id) for cell_id in baseline.keys() - planned_ids
    )
    return replace(run, omissions=omissions, baseline_overlap=count_baseline_overlap(baseline, planned_ids))


def compare_audit_cell(baseline: dict[str, Cell], cell: Cell) -> Cell:
    """Return `cell` with its regressions, unless `baseline` lacks it."""
    if (old := baseline.get(cell.id)) is None:
        return cell
    new_outcomes = {_get_probe_key(outcome): outcome for outcome in cell.outcomes}
    aligned = [_align_outcome(outcome, new_outcomes.get(_get_probe_key(outcome))) for outcome in old.outcomes]
    # The table's own cell has no probe if nothing is wrong with it, unless the catalog has an entry to compare.
    if cell.reader is None and not cell.evaluated and not cell.incomplete:
        return replace(cell, regressions=[])
    # The probes derive from the table. One that is gone is lost coverage only if something new can have stopped it.
    has_new_obstacle = any(outcome.verdict != "pass" and outcome not in aligned for outcome in cell.outcomes)
    kept = {
        outcome.probe: outcome
        for outcome in aligned
        if _get_probe_key(outcome) in new_outcomes or (has_new_obstacle and outcome.kind != "filter")
    }
    # Every failure of a probe that the baseline has no result for is new.
    for outcome in cell.outcomes:
        if outcome.verdict in FAULTS and (outcome.probe not in kept or kept[outcome.probe].verdict == "blocked"):
            kept[outcome.probe] = Outcome(outcome.probe, outcome.kind, "pass")
    if not kept:
        return cell
    return compare_with_baseline({cell.id: replace(old, outcomes=list(kept.values()))}, cell)


def _get_probe_key(outcome: Outcome) -> str:
    match = _FILTER_NAME.fullmatch(outcome.probe)
    return f"filter {match[1]}" if match else outcome.probe


def _align_outcome(old: Outcome, new: Outcome | None) -> Outcome:
    """Give the `old` filter the name of its `new` counterpart, and also its signature if both fail alike."""
    if new is None or old.probe == new.probe:
        return old
    is_same_result = (old.verdict, remove_digest(old.signature)) == (new.verdict, remove_digest(new.signature))
    return new if is_same_result else replace(old, probe=new.probe)
