"""How --from and --to resolve for the shipped engines."""

from functools import reduce
from pathlib import Path

import pytest

from crossberg.language.scenario import scenario
from crossberg.language.selection import select_variants
from crossberg.model.replay import apply_step
from crossberg.model.state import CatalogState
from crossberg.plan.steps import MAIN_TABLE, Check, Step
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.upgrade.compatibility import get_migration_blocker
from crossberg.upgrade.migration_jobs import create_migration_variant, get_plan_migration_blocker
from crossberg.upgrade.options import UpgradeOptions
from crossberg.upgrade.scope import is_engine_neutral
from crossberg.upgrade.stacks import resolve_change


def resolve_values(old, new):
    return resolve_change(UpgradeOptions([old], [new], Path("out")))


@pytest.mark.parametrize("versions", [("1.10.0", "1.12.0"), ("1.12.0", "1.10.0")])
def test_iceberg_versions_are_compared_on_same_spark_version(versions):
    change = resolve_values(*(f"spark-iceberg={version}" for version in versions))
    assert [side.stack_spec.instances[0].versions["spark"] for side in (change.old, change.new)] == ["3.5.7", "3.5.7"]
    assert change.old.changed == {"spark"}


def test_metastore_change_affects_all_engines():
    assert resolve_values("metastore=3.1.3", "metastore=4.0.0").new.changed is None


def test_metastore_downgrade_blocks_migration():
    version_3, version_4_0_0, version_4_0_1 = (
        resolve_stack_spec(use=[f"metastore={version}"]) for version in ("3.1.3", "4.0.0", "4.0.1")
    )
    assert (
        get_migration_blocker(version_3, version_4_0_0) is get_migration_blocker(version_4_0_1, version_4_0_0) is None
    )
    assert get_migration_blocker(version_4_0_0, version_3) == "metastore 3.1.3 cannot open the database of 4.0.0"


def test_engine_move_excludes_engine_specific_scenarios():
    neutral_ids = {variant.id for variant in select_variants() if is_engine_neutral(variant, ["presto", "trino"])}
    assert "create/table.parquet.v2" in neutral_ids
    assert "select/long-runs" in neutral_ids
    assert not is_engine_neutral(select_variants(["guides/dataproc-presto"])[0], ["presto", "hive"])


def test_migration_plan_omits_history_of_other_table():
    @scenario("a/b", feature="f")
    def write_two_tables(t):
        other = t.other("other")
        for table in (t, other):
            table.create("id int")
            table.insert((1,))
        t.check()
        other.check(other.snapshot())

    (variant,) = write_two_tables.expand_variants()
    assert get_plan_migration_blocker(variant.plan) is None
    assert create_migration_variant(variant).plan.steps[-3] == Step(Check())


def test_most_shipped_plans_support_migration_and_replay():
    variants = [variant for variant in select_variants() if not get_plan_migration_blocker(variant.plan)]
    assert len(variants) > len(select_variants()) * 0.8
    for variant in variants:
        before, after = (
            reduce(apply_step, candidate.plan.steps, CatalogState()).get_table(MAIN_TABLE)
            for candidate in (variant, create_migration_variant(variant))
        )
        assert len(after.get_rows()) > len(before.get_rows())
