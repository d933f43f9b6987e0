"""Generated plans are valid, deterministic and varied, and round-trip through scenario files."""

import hashlib
from functools import cache

from crossberg.explore.plan_generator import PlanGenerator
from crossberg.language.code_generator import generate_scenario_source
from crossberg.language.selection import load_scenario_file
from crossberg.model.traits import CHANGES, TableHistory
from crossberg.plan import steps
from crossberg.plan.serializer import serialize_node
from crossberg.reducer.transforms import is_valid_plan, unpin_last_writer
from crossberg.results.finding_index import FindingIndex
from crossberg.results.trait_matcher import TraitMatcher
from crossberg.session.run_session import load_finding_index

ENGINES = ["spark", "trino", "presto", "hive"]
EMPTY_MATCHER = TraitMatcher([], FindingIndex(()))


def generate_plans(seed, count, trait_matcher=EMPTY_MATCHER):
    generator = PlanGenerator(seed, ENGINES, trait_matcher)
    return [generator.generate_plan() for _ in range(count)]


@cache
def get_sample_plans():
    return generate_plans(1, 250)


def test_seed_determines_plans():
    assert repr(generate_plans(1, 8)) == repr(get_sample_plans()[:8]) != repr(generate_plans(2, 8))


def test_seed_generates_the_same_plans_in_every_release():
    assert hashlib.sha256(serialize_node(tuple(get_sample_plans())).encode()).hexdigest()[:16] == "e22a58ddd08cf456"


def test_plans_are_valid_and_use_several_engines():
    assert all(map(is_valid_plan, get_sample_plans()))
    assert sum(len({step.by for step in plan.steps} & set(ENGINES)) > 1 for plan in get_sample_plans()) > 0.9 * len(
        get_sample_plans()
    )


def test_every_kind_of_change_is_generated():
    assert CHANGES - frozenset().union(
        *(TableHistory.from_steps(plan.steps).traits for plan in get_sample_plans())
    ) == {"migrate", "register", "replace", "create-view", "create-as-select"}


def test_plan_round_trips_through_scenario_file(tmp_path):
    for index, plan in enumerate(get_sample_plans()):
        plan, _ = unpin_last_writer(plan, "spark")
        (file := tmp_path / f"{index}.py").write_text(
            generate_scenario_source("drawn/1", "f", 'A "title"', plan), "utf-8"
        )
        (variant,) = load_scenario_file(file)
        assert repr(variant.plan) == repr(plan)


def count_hive_schema_changes(plans):
    return sum(step.by == "hive" and isinstance(step.action, steps.SchemaChange) for p in plans for step in p.steps)


def test_known_refusals_are_avoided():
    finding_index = load_finding_index(())
    trait_matcher = TraitMatcher(list(finding_index.findings.values()), finding_index)
    assert (
        count_hive_schema_changes(get_sample_plans()[:30])
        > 0
        == count_hive_schema_changes(generate_plans(1, 30, trait_matcher))
    )


def test_recorded_refusals_make_step_less_frequent():
    generator = PlanGenerator(1, ENGINES, EMPTY_MATCHER)
    for plan in get_sample_plans():
        refused = (n for n, s in enumerate(plan.steps) if s.by == "hive" and isinstance(s.action, steps.SchemaChange))
        generator.record_result(plan, next(refused, None))
    assert (
        count_hive_schema_changes([generator.generate_plan() for _ in range(60)])
        < count_hive_schema_changes(get_sample_plans()[:60]) / 4
    )
