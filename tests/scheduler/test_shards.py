"""Shards partition the variants by cost."""

from dataclasses import replace

import pytest

from crossberg.components.instance import Instance
from crossberg.language.selection import select_variants
from crossberg.scheduler import create_jobs, select_shard
from crossberg.scheduler.costs import compute_cell_costs, estimate_cell_cost, load_cell_costs

INSTANCES = [Instance(name, name, {}) for name in ("spark", "trino", "presto", "hive")]


@pytest.fixture(scope="module")
def jobs():
    return create_jobs([variant for variant in select_variants([], []) if variant.id in load_cell_costs()], INSTANCES)


@pytest.mark.parametrize("shard_count", [2, 7, 20])
def test_shards_partition_variants_with_equal_cost(jobs, shard_count):
    shards = [select_shard(jobs, (number, shard_count)) for number in range(1, shard_count + 1)]
    variant_ids = [variant_id for shard in shards for variant_id in {job.variant.id for job in shard}]
    assert sorted(variant_ids) == sorted({job.variant.id for job in jobs})
    costs = [sum(load_cell_costs()[job.variant.id] * len(job.cell_ids) for job in shard) for shard in shards]
    assert max(costs) < 1.1 * min(costs)


def test_assignment_ignores_job_order(jobs):
    assert set(select_shard(jobs[::-1], (3, 7))) == set(select_shard(jobs, (3, 7)))


def test_variant_without_recorded_cost_is_estimated(jobs):
    by_cost = sorted(jobs, key=lambda job: estimate_cell_cost(job.variant.plan))
    own_jobs = [
        replace(job, variant=replace(job.variant, id=f"own/{index}"))
        for index, job in enumerate([*by_cost[:3], by_cost[-1]])
    ]
    assert select_shard(own_jobs, (1, 2)) == own_jobs[-1:]


def test_shard_count_can_exceed_variant_count(jobs):
    assert select_shard(jobs, (10**12, 10**12)) == []


def test_recorded_cost_is_lower_for_refused_write(workspace):
    costs = [
        compute_cell_costs(workspace.run_scenarios(engine, "scenarios.py")[1].values())
        for engine in ("honest", "refuser")
    ]
    assert costs[0]["mini/rows"] == costs[1]["mini/rows"]
    assert costs[0]["mini/delete"] > costs[1]["mini/delete"]
