"""Index a run once, so that the answer for each selection of engines is cheap to derive."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from crossberg.errors import UsageError
from crossberg.report.attribution import Fault, list_faults
from crossberg.report.formatting import get_incomplete_warning
from crossberg.results.capabilities import CAPABILITIES, CORE_TAG
from crossberg.results.records import AUDIT_WRITER, Cell, Run
from crossberg.results.runfile import Results

_CORE_SCENARIOS = frozenset(capability.scenario for capability in CAPABILITIES.values())


@dataclass
class CoreJob:
    """The cells of one variant of a core scenario and one writer, and their faults. None is the write's key."""

    variant: str
    writer: str
    cells: dict[str | None, Cell] = field(default_factory=dict)
    faults: dict[str | None, list[Fault]] = field(default_factory=dict)


@dataclass(frozen=True)
class Evidence:
    results: Results
    faults: list[Fault]  # in the order of cell ids
    write_cells: dict[tuple[str, str], Cell]  # by variant and writer
    core_jobs: dict[str, list[CoreJob]]  # by scenario
    is_stopped: bool  # planned cells are missing
    incomplete_warning: str | None
    scenario_count: int
    directions: set[tuple[str, str | None]]  # the writer and reader of each evaluated cell
    evaluated_ids: frozenset[str]  # of cells
    is_audit: bool


def collect_evidence(results: Results) -> Evidence:
    faults = list_faults(results)
    jobs: dict[tuple[str, str], CoreJob] = {}
    core_cells = (cell for cell in results.cells if get_scenario_id(cell.scenario) in _CORE_SCENARIOS)
    for cell in sorted(core_cells, key=lambda cell: cell.id):
        job = jobs.setdefault((cell.scenario, cell.writer), CoreJob(cell.scenario, cell.writer))
        job.cells[cell.reader], job.faults[cell.reader] = cell, []
    for fault in faults:
        if core_job := jobs.get((fault.cell.scenario, fault.cell.writer)):
            core_job.faults[fault.cell.reader].append(fault)
    core_jobs = defaultdict(list)
    for job in jobs.values():
        core_jobs[get_scenario_id(job.variant)].append(job)
    # A run from before the core suite may have the few core scenarios that belong to other themes.
    has_core_results = any(scenario.startswith(f"{CORE_TAG}/") for scenario in core_jobs)
    return Evidence(
        results,
        faults,
        {(cell.scenario, cell.writer): cell for cell in results.cells if cell.reader is None},
        dict(core_jobs) if has_core_results else {},
        is_stopped=len(results.cells) < results.run.planned_cells,
        incomplete_warning=get_incomplete_warning(results),
        scenario_count=len({cell.scenario for cell in results.cells}),
        directions={(cell.writer, cell.reader) for cell in results.cells if cell.verdict == "pass" or cell.evaluated},
        evaluated_ids=frozenset(cell.id for cell in results.cells if cell.evaluated),
        is_audit=any(cell.writer == AUDIT_WRITER for cell in results.cells),
    )


def get_scenario_id(variant_id: str) -> str:
    return variant_id.partition(".")[0]


def get_column_engines(run: Run) -> list[str]:
    """Return the requested engines. An absent engine keeps its column, so that the gap is visible."""
    return [*(instance.name for instance in run.instances), *run.absent]


def select_engines(runs: Sequence[Run], names: Sequence[str] | None) -> list[str]:
    """Return the engines of `runs` that `names` selects, in the runs' order. None selects all.

    Raises:
        UsageError: If `names` is empty, or has an engine that no run has.
    """
    engines = list(dict.fromkeys(engine for run in runs for engine in get_column_engines(run)))
    if names is None:
        return engines
    by_folded_name = {engine.casefold(): engine for engine in engines}
    selected = {name if name in engines else by_folded_name.get(name.casefold(), name) for name in names}
    if (unknown := sorted(selected.difference(engines))) or not selected:
        scope = "not in this run" if len(runs) == 1 else "in none of the runs"
        problem = f"{', '.join(map(repr, unknown))} is {scope}" if unknown else "names no engine"
        raise UsageError(f"--engines {problem}. Choose from {', '.join(engines)}.")
    return [engine for engine in engines if engine in selected]


def parse_engine_list(run: Run, text: str | None) -> list[str] | None:
    """Return the engines of `run` that the value of `--engines` selects, or None without that option."""
    return None if text is None else select_engines([run], [name.strip() for name in text.split(",") if name.strip()])


def is_engine_selected(name: str | None, engines: Collection[str]) -> bool:
    """Return whether `name` is among `engines`, or is no engine: a write cell's reader, or an audit's writer."""
    return name is None or name == AUDIT_WRITER or name in engines


def is_cell_selected(cell: Cell, engines: Collection[str]) -> bool:
    return is_engine_selected(cell.writer, engines) and is_engine_selected(cell.reader, engines)


def select_cells(cells: Iterable[Cell], engines: Collection[str] | None) -> list[Cell]:
    """Return the cells whose writer and reader are both among `engines`. None selects all."""
    return [cell for cell in cells if engines is None or is_cell_selected(cell, engines)]
