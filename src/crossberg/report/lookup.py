"""Find cells by id or pattern."""

from difflib import get_close_matches
from fnmatch import fnmatchcase

from crossberg.errors import UsageError
from crossberg.results.records import Cell


def find_cells(cells: list[Cell], pattern: str) -> list[Cell]:
    """Return the cells that match `pattern`: a cell, scenario or finding id, or a glob over cell or scenario ids."""
    matches = [cell for cell in cells if cell.id == pattern] or [
        cell for cell in cells if _matches_pattern(cell, pattern)
    ]
    if matches:
        return sorted(matches, key=lambda cell: cell.id)
    scenario, _, engines = pattern.partition(":")
    nearest = get_close_matches(scenario, sorted({cell.scenario for cell in cells}), cutoff=0.4)
    if engines:
        nearest = get_close_matches(pattern, [cell.id for cell in cells if cell.scenario in nearest], cutoff=0.4)
    raise UsageError(f"no cell matches {pattern}" + (f"; the nearest are {', '.join(nearest)}" if nearest else ""))


def _matches_pattern(cell: Cell, pattern: str) -> bool:
    return (
        cell.scenario == pattern
        or cell.scenario.startswith(f"{pattern}.")  # its variants
        or any(pattern in {failure.finding, failure.match} for failure in cell.failures)
        or fnmatchcase(cell.id, pattern)
        or fnmatchcase(cell.scenario, pattern)
    )
