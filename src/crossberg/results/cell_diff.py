"""Compare a cell between two runs probe by probe, so that a known fault cannot mask a new one."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Literal, NamedTuple, get_args

from crossberg.judge.signatures import NOT_CONFIRMED
from crossberg.judge.verdicts import FAULTS, ProbeKind
from crossberg.results.finding_index import get_root_probe_name
from crossberg.results.records import Cell, Failure, Outcome

Kind = Literal["regressed", "removed", "changed", "fixed", "added"]  # worst first
KINDS: tuple[Kind, ...] = get_args(Kind)
_UNEVALUATED_VERDICTS = frozenset({"blocked", "unknown"})
_NOT_CHECKED = "not checked"
_DIFFERENT_FAULTS = {
    "wrong": "a different wrong result",
    "error": "a different error",
    "refused": "a different refusal",
}


class CoverageChange(StrEnum):
    """The cause of a change that no failure explains. The values are stored in `Cell.regressions` and diff.json."""

    LOST = "lost coverage"
    UNBLOCKED = "no longer blocked"


class CellChange(NamedTuple):
    kind: Kind
    cause: CoverageChange | str


class ProbeChange(NamedTuple):
    """A change with its evidence. `before` and `after` are display text, such as "wrong" and "not checked"."""

    change: CellChange
    probe: str  # empty for a change of workaround
    before: str
    after: str


def get_cause_key(failure: Failure | Outcome) -> str:
    return failure.finding or failure.signature or failure.verdict


def get_outcomes(cell: Cell) -> list[Outcome]:
    """Return the outcomes of `cell`. If the run file omits them, derive them from its failures or verdict."""
    if cell.outcomes:
        return cell.outcomes
    kind: ProbeKind = "scan" if cell.reader else "write"
    return [
        Outcome(probe, kind, failure.verdict, failure.signature, failure.finding, failure.blame)
        for failure in cell.failures
        for probe in failure.probes or [kind]
    ] or [Outcome(kind, kind, cell.verdict)]


def compare_cells(old: Cell, new: Cell) -> list[CellChange]:
    """Return the changes of the worst kind, one per cause. The list is empty if the cell is unchanged."""
    return [probe_change.change for probe_change in explain_cell_changes(old, new)]


def explain_cell_changes(old: Cell, new: Cell) -> list[ProbeChange]:
    """Return the first probe that shows each change of `compare_cells`."""
    first_probes: dict[CellChange, ProbeChange] = {}
    for probe_change in _find_all_changes(old, new):
        first_probes.setdefault(probe_change.change, probe_change)
    kind = min((change.kind for change in first_probes), key=KINDS.index, default=None)
    worst = [probe_change for change, probe_change in first_probes.items() if change.kind == kind]
    # Probes that were skipped because another probe failed are not a separate cause.
    return [probe_change for probe_change in worst if probe_change.change.cause is not CoverageChange.LOST] or worst


def _find_all_changes(old: Cell, new: Cell) -> Iterator[ProbeChange]:
    before, after = ({outcome.probe: outcome for outcome in get_outcomes(cell)} for cell in (old, new))
    if before == after and old.workaround == new.workaround:
        return
    lost, gained = [], []
    for probe in before | after:
        old_outcome, new_outcome = find_outcome(probe, before), find_outcome(probe, after)
        if old_outcome and new_outcome:
            yield from _compare_outcomes(old_outcome, new_outcome)
        elif old_outcome and not _is_unconfirmed(probe, after):
            lost.append(old_outcome)
        elif new_outcome:
            gained.append(new_outcome)
    # Follow-up probes depend on the fault that triggered them, so once it is fixed, other probes replace them.
    is_interrupted = any(
        new_outcome.verdict in _UNEVALUATED_VERDICTS and before.get(probe) != new_outcome
        for probe, new_outcome in after.items()
    )
    had_failed = any(outcome.verdict in FAULTS or outcome.signature == NOT_CONFIRMED for outcome in before.values())
    superseded = bool(gained) and not is_interrupted and had_failed
    before_gain, after_loss = (c.verdict if c.verdict in _UNEVALUATED_VERDICTS else _NOT_CHECKED for c in (old, new))
    for new_outcome in gained:
        if new_outcome.verdict in FAULTS and not any(_is_same_result(old_outcome, new_outcome) for old_outcome in lost):
            kind: Kind = "regressed" if new_outcome.verdict == "wrong" or old.verdict == "pass" else "changed"
            change = CellChange(kind, get_cause_key(new_outcome))
            yield ProbeChange(change, new_outcome.probe, before_gain, new_outcome.verdict)
    for old_outcome in lost:
        if not superseded:
            change = CellChange("regressed", _find_exclusive_cause(new, old) or CoverageChange.LOST)
            yield ProbeChange(change, old_outcome.probe, old_outcome.verdict, after_loss)
        elif old_outcome.verdict in FAULTS and not any(
            _is_same_result(old_outcome, new_outcome) for new_outcome in gained
        ):
            change = CellChange("fixed", get_cause_key(old_outcome))
            yield ProbeChange(change, old_outcome.probe, old_outcome.verdict, "pass")
    if old.verdict in _UNEVALUATED_VERDICTS and not all(_is_unconfirmed(o.probe, before) for o in gained):
        change = CellChange("fixed", _find_exclusive_cause(old, new) or CoverageChange.UNBLOCKED)
        yield ProbeChange(change, gained[0].probe, old.verdict, gained[0].verdict)
    if new.workaround != old.workaround and old.evaluated and new.evaluated:
        states = (f"{cell.verdict}{' with a workaround' * bool(cell.workaround)}" for cell in (old, new))
        yield ProbeChange(_compare_workarounds(old, new), "", *states)


def find_outcome(probe: str, outcomes: dict[str, Outcome]) -> Outcome | None:
    """Return the evaluated outcome of `probe`, or None.

    A failed probe may be recorded as its failing parts, such as "scan / price". Its other parts then passed.
    """
    if outcome := outcomes.get(probe):
        return None if outcome.verdict in _UNEVALUATED_VERDICTS else outcome
    for name, part in outcomes.items():
        if get_root_probe_name(name) == probe:
            return Outcome(probe, part.kind, "pass")
    root = get_root_probe_name(probe)
    return find_outcome(root, outcomes) if root != probe else None


def _is_unconfirmed(probe: str, outcomes: dict[str, Outcome]) -> bool:
    """Return whether `probe` has no result because of a syntax error that is not confirmed, in it or before it."""
    own_outcome = outcomes.get(probe) or outcomes.get(get_root_probe_name(probe))
    return any(outcome.signature == NOT_CONFIRMED for outcome in ([own_outcome] if own_outcome else outcomes.values()))


def _is_same_result(old_outcome: Outcome, new_outcome: Outcome) -> bool:
    return (old_outcome.verdict, old_outcome.signature) == (new_outcome.verdict, new_outcome.signature)


def _compare_outcomes(old_outcome: Outcome, new_outcome: Outcome) -> Iterator[ProbeChange]:
    if _is_same_result(old_outcome, new_outcome):
        return
    before, after = old_outcome.verdict, new_outcome.verdict
    if after == "pass":
        change = CellChange("fixed", get_cause_key(old_outcome))
    else:
        change = CellChange(
            "regressed" if before == "pass" or after == "wrong" else "changed", get_cause_key(new_outcome)
        )
    yield ProbeChange(
        change, new_outcome.probe, before, _DIFFERENT_FAULTS.get(after, after) if after == before else after
    )


def _compare_workarounds(old: Cell, new: Cell) -> CellChange:
    cause = f"workaround: {new.workaround or old.workaround}"
    if not old.workaround and old.verdict == "pass":
        return CellChange("regressed", cause)
    return CellChange(
        "fixed" if new.verdict == "pass" and not (old.workaround and new.workaround) else "changed", cause
    )


def _find_exclusive_cause(cell: Cell, other: Cell) -> str | None:
    """Return the cause of a failure that only `cell` has: the likely reason why it has fewer outcomes than `other`."""
    shared = {(failure.verdict, failure.signature) for failure in other.failures}
    exclusive = (f for f in cell.failures if f.verdict != "blocked" and (f.verdict, f.signature) not in shared)
    return next(map(get_cause_key, exclusive), None)
