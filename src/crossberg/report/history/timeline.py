"""Align the capabilities and hazards of several runs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from crossberg.report.answer import Answer, build_answer
from crossberg.report.attribution import Fault, parse_probe
from crossberg.report.evidence import get_column_engines, select_engines
from crossberg.report.formatting import format_count, get_notices
from crossberg.report.hazards import Hazard
from crossberg.report.matrix import Support
from crossberg.report.rules import describe_severity
from crossberg.results.capabilities import CAPABILITIES, Capability
from crossberg.results.cell_diff import find_outcome, get_outcomes
from crossberg.results.records import Cell, Run
from crossberg.results.runfile import Results

type Presence = Literal["present", "absent", "partly-checked", "not-checked"]
type Trend = Literal["worse", "better"]
type _HazardKey = tuple[str, str]  # its id and engine

_SUPPORT_RANKS: dict[str, int] = {"full": 0, "workaround": 1, "partial": 2, "unsupported": 3}
_PRESENCE_RANKS: dict[str, int] = {"absent": 0, "present": 1}


@dataclass(frozen=True)
class Column:
    label: str
    run: Run
    caveats: list[str]  # backticks mark code


@dataclass(frozen=True)
class CapabilityRow:
    capability: Capability
    engine: str
    states: list[Support]  # one for each run

    @property
    def trend(self) -> Trend | None:
        return _find_latest_trend(self.states, _SUPPORT_RANKS)


@dataclass(frozen=True)
class HazardRow:
    hazard: Hazard  # from the last run that has it, preferring one with labels
    states: list[Presence]  # one for each run

    @property
    def severity(self) -> str:
        return describe_severity(self.hazard)

    @property
    def trend(self) -> Trend | None:
        return _find_latest_trend(self.states, _PRESENCE_RANKS)

    @property
    def is_comparable(self) -> bool:
        return sum(state in _PRESENCE_RANKS for state in self.states) > 1


@dataclass(frozen=True)
class Timeline:
    columns: list[Column]
    engines: list[str]
    capabilities: list[CapabilityRow]  # by capability, then by engine
    hazards: list[HazardRow]  # worst first

    def select_rows(self, trend: Trend) -> tuple[list[HazardRow], list[CapabilityRow]]:
        return [r for r in self.hazards if r.trend == trend], [r for r in self.capabilities if r.trend == trend]

    @property
    def headline(self) -> str:
        sentences = []
        for trend in "worse", "better":
            hazards, capabilities = self.select_rows(trend)
            defect_count = len({row.hazard.defect for row in hazards})
            parts = [
                *[f"{format_count(defect_count, 'defect')} {'appeared' if trend == 'worse' else 'gone'}"]
                * bool(hazards),
                *[f"support changed in {format_count(len(capabilities), 'square')}"] * bool(capabilities),
            ]
            sentences += [f"{trend.capitalize()}: {', and '.join(parts)}."] * bool(parts)
        has_common_support = any(sum(state in _SUPPORT_RANKS for state in row.states) > 1 for row in self.capabilities)
        if not sentences and (has_common_support or any(row.is_comparable for row in self.hazards)):
            sentences.append("Nothing changed in what at least two runs checked.")
        elif not sentences:
            sentences.append("No two runs checked the same capability or hazard.")
        if single_count := len({row.hazard.defect for row in self.hazards if not row.is_comparable}):
            sentences.append(f"Fully checked in only one run: {format_count(single_count, 'defect')}.")
        return " ".join(sentences)


def build_timeline(runs: Sequence[tuple[str, Results]], engine_names: Sequence[str] | None = None) -> Timeline:
    """Build the timeline of labelled `runs`, in the given order, for `engine_names` or else all engines.

    Raises:
        UsageError: If `engine_names` is empty, or has an engine that no run has.
    """
    engines = select_engines([results.run for _, results in runs], engine_names)
    answers: list[Answer | None] = []
    columns = []
    for label, results in runs:
        present = [engine for engine in engines if engine in get_column_engines(results.run)]
        answers.append(answer := build_answer(results, present) if present else None)
        caveats = answer.caveats if answer else ["It has none of the selected engines."]
        columns.append(Column(label, results.run, list(dict.fromkeys([*caveats, *get_notices(results.run)]))))
    capabilities = [
        CapabilityRow(capability, engine, [_get_support(answer, name, engine) for answer in answers])
        for name, capability in CAPABILITIES.items()
        for engine in engines
    ]
    hazards = _align_hazards([answer.hazards if answer else [] for answer in answers], [results for _, results in runs])
    return Timeline(columns, engines, capabilities, hazards)


def _get_support(answer: Answer | None, capability_name: str, engine: str) -> Support:
    square = answer.matrix.squares.get((capability_name, engine)) if answer else None
    return square.support if square else "not-run"


def _find_latest_trend(states: Sequence[str], ranks: dict[str, int]) -> Trend | None:
    """Return the direction of the last change between two of the `states` that were measured."""
    steps = [after - before for before, after in pairwise(ranks[state] for state in states if state in ranks)]
    last_step = next(filter(None, reversed(steps)), 0)
    return "worse" if last_step > 0 else "better" if last_step else None


def _align_hazards(hazards_by_run: list[list[Hazard]], runs: list[Results]) -> list[HazardRow]:
    def get_fault_key(fault: Fault) -> tuple[str, str, str]:
        return fault.cell.id, fault.failure.verdict, fault.failure.signature

    # One run may record a failure under a finding, while another has only its signature.
    known_keys = {
        get_fault_key(fault): (hazard.id, hazard.engine)
        for hazards in hazards_by_run
        for hazard in hazards
        for fault in hazard.faults
        if hazard.note
    }
    occurrences: defaultdict[_HazardKey, defaultdict[int, list[Hazard]]] = defaultdict(lambda: defaultdict(list))
    for run_index, hazards in enumerate(hazards_by_run):
        for hazard in hazards:
            aliases = (known_keys.get(get_fault_key(fault)) for fault in hazard.faults if not hazard.note)
            for key in dict.fromkeys(alias or (hazard.id, hazard.engine) for alias in [*aliases] or [None]):
                occurrences[key][run_index].append(hazard)
    cells_by_run = [{cell.id: cell for cell in results.cells} for results in runs]
    rows = []
    for by_run in occurrences.values():
        latest_first = [hazard for hazards in reversed(by_run.values()) for hazard in hazards]
        states: list[Presence] = [
            "present" if index in by_run else _determine_absence(by_run.values(), cells)
            for index, cells in enumerate(cells_by_run)
        ]
        hazard = max(latest_first, key=lambda h: (h.is_labelled, h.note is not None))
        if hazard.note and hazard.note.intermittent:  # one pass does not show that it is gone
            states = ["partly-checked" if state == "absent" else state for state in states]
        rows.append(HazardRow(hazard, states))
    return sorted(rows, key=lambda row: (row.hazard.rank, row.hazard.id, row.hazard.engine))


def _determine_absence(occurrences: Iterable[list[Hazard]], cells: dict[str, Cell]) -> Presence:
    """Return "absent" only if `cells` pass every probe that showed the hazard in one of the runs that have it."""
    passes_by_run = [
        [has_passed for hazard in hazards for fault in hazard.faults for has_passed in _check_probes(fault, cells)]
        for hazards in occurrences
    ]
    if any(map(all, passes_by_run)):
        return "absent"
    return "partly-checked" if any(map(any, passes_by_run)) else "not-checked"


def _check_probes(fault: Fault, cells: dict[str, Cell]) -> list[bool]:
    """Return, for each probe of `fault`, whether it passes in `cells`."""
    if (cell := cells.get(fault.cell.id)) is None:
        return [False]
    outcomes = {outcome.probe: outcome for outcome in get_outcomes(cell)}
    # A set-up step that succeeds has no outcome.
    probes = [probe for probe in fault.failure.probes if not parse_probe(probe).is_setup]
    found = (find_outcome(probe, outcomes) for probe in probes)
    return [outcome is not None and outcome.verdict == "pass" for outcome in found] or [cell.verdict == "pass"]
