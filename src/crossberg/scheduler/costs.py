"""The cost of a variant's cells, in units of about one probe. It depends on no machine's speed."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from statistics import mean

from crossberg.plan import steps
from crossberg.results.records import Cell

COSTS_FILE = Path(__file__).with_name("costs.json")
_WRITE_COST = 6
_SCAN_COST = 3  # beyond its probes: a scan is a statement of its own, and so is the batch after it
_CHARACTERS_PER_UNIT = 1_000
_CELLS_PER_JOB = 5  # on the default stack


def compute_cell_costs(cells: Iterable[Cell]) -> dict[str, int]:
    """Return the mean cost of a cell of each variant, from the statements and probes that `cells` record."""
    costs = defaultdict(list)
    for cell in cells:
        cost = sum(len(statement.text) for statement in cell.statements) / _CHARACTERS_PER_UNIT
        if cell.reader:
            cost += _SCAN_COST * len(cell.statements) + sum(outcome.verdict != "blocked" for outcome in cell.outcomes)
        else:
            cost += _WRITE_COST * len(cell.statements)
        costs[cell.scenario].append(cost)
    return {variant_id: max(1, round(mean(values))) for variant_id, values in sorted(costs.items())}


def estimate_cell_cost(plan: steps.Plan) -> int:
    """Estimate what `compute_cell_costs` would give if every step of `plan` were executed."""
    write_cost = _WRITE_COST * sum(not steps.is_observation(step) for step in plan.flatten_steps())
    checks = [step.action for step in plan.steps if isinstance(step.action, steps.Check)]
    source_cost = _SCAN_COST + 3 + plan.filters + plan.filters // 3  # schema, scan, row count, filters and aggregates
    read_cost = sum((check.derive + len(check.history)) * source_cost + len(check.reads) for check in checks)
    return max(1, (write_cost + read_cost * (_CELLS_PER_JOB - 1)) // _CELLS_PER_JOB)


@cache
def load_cell_costs() -> dict[str, int]:
    return dict(json.loads(COSTS_FILE.read_bytes()))


def write_cell_costs(cells: Iterable[Cell]) -> None:
    COSTS_FILE.write_text(json.dumps(compute_cell_costs(cells), indent=0) + "\n", encoding="utf-8")
