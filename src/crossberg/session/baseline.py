"""Compare each cell with the same cell of an earlier run."""

from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from crossberg.errors import UsageError
from crossberg.results import runfile
from crossberg.results.cell_diff import compare_cells
from crossberg.results.omissions import group_omissions
from crossberg.results.records import Cell, Omission


def load_baseline_cells(baseline_path: Path, output_directory: Path) -> dict[str, Cell]:
    """Load the baseline's cells by id, excluding those with a harness error and those blocked without a failure.

    Raises:
        UsageError: If `baseline_path` is `output_directory` or the run file in it.
    """
    if baseline_path.resolve() in {output_directory.resolve(), (output_directory / runfile.RUN_FILE).resolve()}:
        raise UsageError(f"--out {output_directory} would overwrite --baseline {baseline_path}. Use a different --out.")
    cells = runfile.read(baseline_path).cells
    return {cell.id: cell for cell in cells if not cell.incomplete and (cell.evaluated or cell.failures)}


def find_baseline_omissions(baseline: dict[str, Cell], planned_ids: Collection[str]) -> list[Omission]:
    """List the cells that only one of `baseline` and `planned_ids` has."""
    not_run = "in the baseline, but not in this run"
    not_compared = "without a result in the baseline, so compared with the model and the findings only"
    return group_omissions(
        [
            *((not_run, cell_id) for cell_id in baseline.keys() - planned_ids),
            *((not_compared, cell_id) for cell_id in planned_ids if cell_id not in baseline),
        ]
    )


def count_baseline_overlap(baseline: dict[str, Cell], planned_ids: Collection[str]) -> int:
    """Count the cells in `planned_ids` that were evaluated in `baseline`."""
    return sum(cell_id in baseline and baseline[cell_id].evaluated for cell_id in planned_ids)


def compare_with_baseline(baseline: dict[str, Cell], cell: Cell) -> Cell:
    """Return `cell` with its regressions, unless `baseline` lacks it or findings record all of its failures."""
    if cell.id not in baseline or (cell.failures and all(f.finding and not f.unrecorded for f in cell.failures)):
        return cell
    return replace(
        cell, regressions=[cause for kind, cause in compare_cells(baseline[cell.id], cell) if kind == "regressed"]
    )
