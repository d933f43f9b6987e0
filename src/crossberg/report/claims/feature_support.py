"""Aggregate all outcomes by feature and engine, for claims that any failure contradicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from crossberg.judge.verdicts import FAULTS, Verdict, get_worst_verdict
from crossberg.report.causes import index_finding_notes
from crossberg.report.claims.vocabulary import Side
from crossberg.results.cell_diff import get_cause_key, get_outcomes
from crossberg.results.records import Cell, Outcome, Run
from crossberg.results.runfile import Results

type Level = Literal["full", "partial", "needs a workaround", "unsupported", "wrong data", "not run"]

TIME_TRAVEL = "time-travel"
_SECONDARY_PROBE_KINDS = frozenset({"schema", "filter", "aggregate"})
_CURRENT_STATE_PROBE_KINDS = _SECONDARY_PROBE_KINDS | {"scan"}
_BASIC_FEATURES = ("table-creation", "write-insert", "read-support")


class Slot(NamedTuple):
    feature: str
    instance: str
    side: Side


@dataclass
class Trial:
    """The result of one engine writing or reading one table."""

    worked: bool = False  # the write succeeded or the rows were returned; with a fault, support is partial
    workaround: str | None = None
    faults: dict[str, Verdict] = field(default_factory=dict)  # by cause


@dataclass(frozen=True)
class Support:
    level: Level
    passed: int
    failed: int
    not_run: int
    worked: bool  # at least partially
    untried: tuple[str, ...]  # scenarios in which no trial ran
    causes: tuple[str, ...]  # worst first
    workarounds: tuple[str, ...]

    @property
    def counts(self) -> str:
        executed = f"{self.passed} of {self.passed + self.failed} pass" if self.passed + self.failed else ""
        return ", ".join(filter(None, [executed, f"{self.not_run} not run" if self.not_run else ""])) or "no scenario"


type Trials = dict[tuple[str, str], Trial]  # by scenario and writer


@dataclass(frozen=True)
class Matrix:
    features: list[str]
    slots: Mapping[Slot, Support]

    def get_support(self, feature: str, instance: str, side: Side) -> Support:
        return self.slots.get(Slot(feature, instance, side)) or _aggregate_trials({})


def build_matrix(results: Results) -> Matrix:
    attribution = _Attribution(results.run)
    slots: defaultdict[Slot, Trials] = defaultdict(dict)
    for cell in results.cells:
        actor = cell.reader or cell.writer
        for feature, outcomes in _group_by_feature(cell):
            trial = _get_or_create_trial(
                slots[Slot(feature, actor, "read" if cell.reader else "write")], cell.scenario, cell.writer
            )
            _update_trial(trial, cell, feature, outcomes)
            for fault in (outcome for outcome in outcomes if outcome.verdict in FAULTS):
                match attribution.attribute_fault(cell, fault):
                    case None:
                        trial.worked = False
                    case instance, side:
                        writer = cell.writer if side == "read" else instance
                        blamed_trial = _get_or_create_trial(slots[Slot(feature, instance, side)], cell.scenario, writer)
                        blamed_trial.faults[get_cause_key(fault)] = fault.verdict
    features = {slot.feature for slot in slots}
    return Matrix(
        [name for name in _BASIC_FEATURES if name in features] + sorted(features.difference(_BASIC_FEATURES)),
        {slot: _aggregate_trials(trials) for slot, trials in slots.items()},
    )


def get_pair_support(cells: Iterable[Cell], feature: str, writer: str, reader: str) -> Support:
    """Return the support of `reader` for tables written by `writer`. Every fault counts, regardless of blame."""
    trials: Trials = {}
    failed_writes: dict[str, list[Outcome]] = {}
    for cell in cells:
        if cell.writer != writer:
            continue
        if cell.reader is None:
            failed_writes[cell.scenario] = [o for o in get_outcomes(cell) if o.verdict in FAULTS]
        for name, outcomes in _group_by_feature(cell):
            if name == feature and cell.reader in (None, reader):
                trial = _get_or_create_trial(trials, cell.scenario, writer)
                trial.workaround = trial.workaround or cell.workaround
                trial.faults.update({get_cause_key(o): o.verdict for o in outcomes if o.verdict in FAULTS})
                if cell.reader:
                    _update_trial(trial, cell, feature, outcomes)
    # Scenarios of other features probe history too, and the loop above did not count their write cells.
    for (scenario, _), trial in trials.items():
        if not trial.worked:
            trial.faults.update({get_cause_key(o): o.verdict for o in failed_writes.get(scenario, [])})
    return _aggregate_trials(trials)


def _group_by_feature(cell: Cell) -> Iterator[tuple[str, list[Outcome]]]:
    """Yield the outcomes of `cell`, grouped by the feature that they count towards."""
    outcomes = get_outcomes(cell)
    history = [outcome for outcome in outcomes if outcome.kind == "history"]
    if not history or cell.feature == TIME_TRAVEL:
        yield cell.feature, outcomes
    else:
        yield cell.feature, [outcome for outcome in outcomes if outcome.kind != "history"]
        yield TIME_TRAVEL, history


class _Attribution:
    def __init__(self, run: Run) -> None:
        self._notes = index_finding_notes(run)
        self._engines = {instance.name: instance.engine for instance in run.instances}
        self._setup = run.setup

    def attribute_fault(self, cell: Cell, fault: Outcome) -> tuple[str, Side] | None:
        """Return the instance and side that caused `fault`, or None if no engine did."""
        actor: tuple[str, Side] = (cell.reader, "read") if cell.reader else (cell.writer, "write")
        if fault.blame in {"dialect", "scenario"}:
            return None
        note = self._notes.get(fault.finding or "")
        if note is None:
            return (cell.writer, "write") if fault.blame == "writer" else actor
        if note.kind == "limit of our stack":
            return None
        if fault.blame == "writer" and note.engine == self._engines.get(cell.writer):
            return cell.writer, "write"
        if note.engine == self._engines.get(actor[0]):
            return actor
        # Set-up steps and pinned steps let a third engine write to the table.
        for name in (cell.writer, self._setup, *self._engines):
            if note.engine == self._engines.get(name):
                return name, "write"
        return actor  # a shared service's fault: the engine cannot do this on this stack


def _get_or_create_trial(trials: Trials, scenario: str, writer: str) -> Trial:
    return trials.setdefault((scenario, writer), Trial())


def _update_trial(trial: Trial, cell: Cell, feature: str, outcomes: list[Outcome]) -> None:
    passed = {outcome.kind for outcome in outcomes if outcome.verdict == "pass"}
    not_passed = [outcome for outcome in outcomes if outcome.verdict != "pass"]
    if cell.reader is None:
        worked = bool(passed) and not any(o.kind == "write" or o.verdict == "unknown" for o in not_passed)
    else:
        # A schema probe does not show that rows can be read, and current rows do not show time travel.
        evidence_kinds = passed - (_CURRENT_STATE_PROBE_KINDS if feature == TIME_TRAVEL else {"schema"})
        worked = bool(evidence_kinds) and all(
            o.verdict != "unknown" and o.kind in _SECONDARY_PROBE_KINDS for o in not_passed
        )
    trial.worked = worked
    trial.workaround = trial.workaround or cell.workaround


def _aggregate_trials(trials: Trials) -> Support:
    executed = {key: trial for key, trial in trials.items() if trial.worked or trial.faults}
    failed = [trial for trial in executed.values() if trial.faults]
    worked = any(trial.worked for trial in executed.values())
    workarounds = sorted({trial.workaround for trial in executed.values() if trial.workaround})
    fault_counts = Counter(fault for trial in failed for fault in trial.faults.items())
    level: Level
    if not executed:
        level = "not run"
    elif not failed:
        level = "needs a workaround" if workarounds else "full"
    elif get_worst_verdict(verdict for _, verdict in fault_counts) == "wrong":
        level = "wrong data"
    else:
        level = "partial" if worked else "unsupported"
    ranked = sorted(fault_counts, key=lambda fault: (fault[1] != "wrong", -fault_counts[fault], fault[0]))
    return Support(
        level,
        passed=len(executed) - len(failed),
        failed=len(failed),
        not_run=len(trials) - len(executed),
        worked=worked,
        untried=tuple(sorted({scenario for scenario, _ in trials} - {scenario for scenario, _ in executed})),
        causes=tuple(dict.fromkeys(key for key, _ in ranked)),
        workarounds=tuple(workarounds),
    )
