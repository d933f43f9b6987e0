"""Parses the value of `--shard`, and selects the jobs of that shard."""

import heapq
import re
from collections import Counter
from collections.abc import Sequence

from crossberg.errors import UsageError
from crossberg.scheduler.costs import estimate_cell_cost, load_cell_costs
from crossberg.scheduler.jobs import Job


def parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"Invalid shard {text!r}: a shard is I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


def select_shard(jobs: Sequence[Job], shard: tuple[int, int] | None) -> list[Job]:
    """Select the jobs of shard I of N. Each variant, the most costly first, goes to the cheapest shard so far."""
    if shard is None:
        return list(jobs)
    shard_number, shard_count = shard
    variant_costs: Counter[str] = Counter()
    for job in jobs:
        cell_cost = load_cell_costs().get(job.variant.id) or estimate_cell_cost(job.variant.plan)
        variant_costs[job.variant.id] += cell_cost * len(job.cell_ids)
    shard_costs = [(0, number) for number in range(1, min(shard_count, len(variant_costs)) + 1)]
    assignments = {}
    for variant_id, variant_cost in sorted(variant_costs.items(), key=lambda item: (-item[1], item[0])):
        total_cost, assignments[variant_id] = shard_costs[0]
        heapq.heapreplace(shard_costs, (total_cost + variant_cost, assignments[variant_id]))
    return [job for job in jobs if assignments[job.variant.id] == shard_number]
