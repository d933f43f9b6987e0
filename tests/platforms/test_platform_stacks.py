"""How the shipped releases resolve into stacks."""

from pathlib import Path

import pytest

from crossberg.artifacts import find_shipped_lock
from crossberg.errors import StackError, UsageError
from crossberg.platforms.releases import Platform, get_platform, get_platforms
from crossberg.platforms.substitution import select_nearest_versions
from crossberg.stack import get_build, get_members, resolve_stack_spec, validate_stack_spec
from crossberg.stack.config.members import get_builtin_settings
from crossberg.upgrade.options import UpgradeOptions
from crossberg.upgrade.stacks import resolve_change


def get_versions(stack_spec):
    return {name: version for member in get_members(stack_spec) for name, version in member.versions.items()}


def resolve_upgrade(old, new, **options):
    return resolve_change(UpgradeOptions(old.split(), new.split(), Path("out"), **options))


@pytest.mark.parametrize("name", get_platforms())
@pytest.mark.parametrize("catalog", [None, "glue"])
def test_every_release_launches_from_shipped_locks(name, catalog):
    stack_spec = resolve_stack_spec(platform=name, catalog=catalog)
    validate_stack_spec(stack_spec)
    for member in get_members(stack_spec):
        locks = get_build(member, stack_spec).locks.values()
        assert [lock for lock in locks if not find_shipped_lock(member.engine, lock)] == []
    assert {*(instance.name for instance in stack_spec.instances), *stack_spec.absent} == {*get_platform(name).engines}
    assert stack_spec.uses_builtin_config
    assert not any(instance.is_tuned for instance in stack_spec.instances)


@pytest.mark.parametrize("name", get_platforms())
def test_every_substitution_has_notice(name):
    stack_spec, vendor_versions = resolve_stack_spec(platform=name), get_platform(name).versions
    assert name in stack_spec.notices[0]
    assert "upstream builds" in stack_spec.notices[0]
    substitutions = set(stack_spec.notices[1:]) - set(get_platform(name).caveats.values())
    assert sorted(notice.partition(",")[0] for notice in substitutions) == sorted(
        f"{component} {vendor_versions[component]} of {name} is replaced by {version}"
        for component, version in get_versions(stack_spec).items()
        if vendor_versions.get(component, version) != version
    )


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("emr-7.12", "emr-7.12.0"),
        (" EMR-7.10 ", "emr-7.10.0"),
        ("emr-spark-8", "emr-spark-8.0.0"),
        ("glue-5.0.0", "glue-5.0"),
        ("Amazon EMR 7.12.0", "emr-7.12.0"),
        ("emr7.10", "emr-7.10.0"),
        ("emr-7.10.0-latest", "emr-7.10.0"),
        ("emr-7.10.0-20250801", "emr-7.10.0"),
        ("Glue_5.1", "glue-5.1"),
        ("dataproc-2.3.10-debian12", "dataproc-2.3"),
    ],
)
def test_other_spelling_of_label_is_accepted(label, name):
    assert get_platform(label).name == name


@pytest.mark.parametrize("label", ["emr-7.1", "emr-7", "emr-7.12.1", "7.12", ""])
def test_unknown_release_is_rejected(label):
    with pytest.raises(UsageError, match=f"unknown release '{label}'; the choices are emr-7.7.0"):
        resolve_stack_spec(platform=label)


@pytest.mark.parametrize(
    ("engine", "vendor_version", "expected"),
    [
        ("spark", "3.5.3", "3.5.4"),
        ("spark", "3.5.6", "3.5.7"),
        ("spark", "3.4.9", "3.5.4"),
        ("spark", "4.2.0", "4.1.4"),
        ("trino", "479", "476"),
        ("trino", "480", "483"),
        ("hive", "4.2.0", None),
    ],
)
def test_nearest_version_has_same_major_version(engine, vendor_version, expected):
    platform = Platform("vendor-1", "Vendor 1", "", {engine: vendor_version})
    assert select_nearest_versions(platform, engine).get(engine) == expected


def test_vendor_defaults_apply():
    stack_spec = resolve_stack_spec(platform="emr-spark-8.0.0")
    (spark,) = stack_spec.instances
    assert get_builtin_settings(spark, get_build(spark, stack_spec))["spark.sql.ansi.enabled"] == "true"
    assert resolve_stack_spec(platform="dataproc-3.0").catalog == "rest"
    overridden = resolve_stack_spec(platform="dataproc-3.0", catalog="hive")
    assert overridden.notices[-1] == "The rest catalog of dataproc-3.0 is replaced by hive, as requested."


def test_use_overrides_one_version_and_adds_engine():
    stack_spec = resolve_stack_spec(use=["spark-iceberg=1.12.0", "trino=483"], platform="glue-5.0")
    assert get_versions(stack_spec) == {
        "metastore": "4.0.0",
        "spark": "3.5.4",
        "spark-iceberg": "1.12.0",
        "trino": "483",
    }
    assert stack_spec.notices[1:] == (
        "spark-iceberg 1.7.1 of glue-5.0 is replaced by 1.12.0, as requested.",
        "trino 483 was requested; glue-5.0 has no trino.",
    )
    assert resolve_stack_spec(use=["trino=476"], platform="emr-7.11").absent == {}


@pytest.mark.parametrize("platform", ["emr-7.7.0", "dataproc-2.3"])
def test_notice_names_defect_that_only_the_substitute_has(platform):
    caveat = get_platform(platform).caveats["spark"]
    assert "spark-vectors-used-after-free" in caveat
    assert caveat in resolve_stack_spec(platform=platform).notices
    assert caveat not in resolve_stack_spec(use=["spark-iceberg=1.8.1"], platform=platform).notices


@pytest.mark.parametrize(("iceberg_version", "expected"), [("1.6.1", "true"), ("1.7.1", "true"), ("1.8.1", "false")])
def test_tuning_keeps_code_generation_where_it_changes_results(iceberg_version, expected):
    stack_spec = resolve_stack_spec(["spark"], ["spark=3.5.4", f"spark-iceberg={iceberg_version}"])
    (spark,) = stack_spec.instances
    assert get_builtin_settings(spark, get_build(spark, stack_spec))["spark.sql.codegen.wholeStage"] == expected


def test_engines_selects_among_engines_of_release():
    stack_spec = resolve_stack_spec(["trino"], platform="dataproc-3.0")
    assert ([instance.name for instance in stack_spec.instances], stack_spec.absent) == (["trino"], {})
    with pytest.raises(UsageError, match=r"glue-5.0 has no trino; it has spark.*--use trino=483"):
        resolve_stack_spec(["trino"], platform="glue-5.0")
    with pytest.raises(UsageError, match=r"hive cannot run: dataproc-3.0 has hive 4.2.0"):
        resolve_stack_spec(["hive"], platform="dataproc-3.0")


def test_stack_file_names_release_and_option_overrides_it(tmp_path):
    file = tmp_path / "stack.toml"
    file.write_text('platform = "emr-7.10"\n[engines.spark]\ntuning = true\nversions = { spark-iceberg = "1.9.1" }\n')
    (spark,) = resolve_stack_spec(stack=file).instances
    assert (spark.versions, spark.is_tuned) == ({"spark": "3.5.5", "spark-iceberg": "1.9.1"}, True)
    assert get_versions(resolve_stack_spec(stack=file, platform="glue-5.0"))["spark"] == "3.5.4"
    file.write_text('platform = "emr-6.15.0"\n')
    with pytest.raises(UsageError, match=r"stack.toml: unknown release 'emr-6.15.0'"):
        resolve_stack_spec(stack=file)


def test_upgrade_between_releases_runs_only_cells_of_changed_engines():
    change = resolve_upgrade("emr-7.10", "emr-7.12.0")
    assert [get_versions(side.stack_spec)["spark"] for side in (change.old, change.new)] == ["3.5.5", "3.5.7"]
    assert change.old.changed == change.new.changed == {"spark"}
    assert resolve_upgrade("dataproc-2.3", "dataproc-3.0").new.changed is None  # the catalog changes


def test_upgrade_leaves_out_engine_that_one_release_lacks():
    for old, new, absent in ("emr-7.10", "emr-7.11", {"trino"}), ("glue-5.0", "emr-7.12", {"trino", "presto", "hive"}):
        change = resolve_upgrade(old, new)
        for side in change.old, change.new:
            assert side.stack_spec.absent.keys() == absent
            assert absent.isdisjoint(instance.name for instance in side.stack_spec.instances)
            assert [notice for notice in side.stack_spec.notices if notice.startswith(tuple(absent))] == []


def test_upgrade_within_one_release():
    change = resolve_upgrade("trino=476", "trino=483", platform="emr-7.12")
    assert (change.new.changed, get_versions(change.new.stack_spec)["spark-iceberg"]) == ({"trino"}, "1.10.0")
    move = resolve_upgrade("presto", "trino", platform="emr-7.12")
    assert [instance.name for instance in move.new.stack_spec.instances] == ["spark", "trino", "hive"]
    with pytest.raises(UsageError, match="Only one of --from and --to names a release"):
        resolve_upgrade("emr-7.12", "trino=483")


@pytest.mark.parametrize("platform", ["emr-7.11", "glue-5.0"])
def test_upgrade_adds_engine_whose_versions_are_given(platform):
    change = resolve_upgrade("trino=476", "trino=483", platform=platform)
    assert [get_versions(side.stack_spec)["trino"] for side in (change.old, change.new)] == ["476", "483"]
    assert change.new.changed == {"trino"}


def test_upgrade_to_engine_that_is_left_out_is_rejected():
    with pytest.raises(UsageError, match="--to trino: trino cannot run: crossberg has no source for its version"):
        resolve_upgrade("presto", "trino", platform="emr-7.11")
    assert resolve_upgrade("presto", "trino trino=483", platform="emr-7.11").renamed == {"presto": "trino"}


def test_version_with_hyphen_is_not_taken_for_release():
    with pytest.raises(UsageError, match="--from takes NAME=VERSION"):
        resolve_upgrade("trino-476", "trino-483")


def test_upgrade_between_identical_builds_has_no_answer():
    with pytest.raises(StackError, match=r"No answer.*Not checked: trino 476 -> 479 \(both run 476\)"):
        resolve_upgrade("emr-7.12", "emr-7.13")


@pytest.mark.parametrize("option", ["--from", "--to"])
def test_upgrade_names_side_of_unknown_release(option):
    values = {"--from": "emr-7.10", "--to": "emr-7.12", option: "emr-7.99"}
    with pytest.raises(UsageError, match=f"{option} emr-7.99: unknown release"):
        resolve_upgrade(*values.values())
