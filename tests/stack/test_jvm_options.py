"""The JDK and the options of a service's JVM."""

from dataclasses import replace

import pytest

from crossberg.components.instance import Instance
from crossberg.components.versions import get_builds
from crossberg.engines.description import Launch
from crossberg.stack.config import members, resolver
from crossberg.stack.runtime.jvm import get_jvm_options

LAUNCH = Launch("Main", (), heap_mb=64, tuning=("-Dcrossberg.tuned=true",))
SPARK = Instance("spark", "spark", get_builds("spark")[0].versions)
NO_VERIFICATION = "-XX:-BytecodeVerificationRemote"


def test_plain_stack_omits_tuning_options():
    tuning = {NO_VERIFICATION, "-XX:-UseBiasedLocking", *LAUNCH.tuning}
    assert tuning <= set(get_jvm_options(8, LAUNCH, SPARK, tuned=True))
    assert tuning.isdisjoint(get_jvm_options(8, LAUNCH, SPARK, tuned=False))


@pytest.mark.parametrize(
    "instance",
    [replace(SPARK, is_tuned=False), replace(SPARK, versions=SPARK.versions | {"spark-iceberg": "/patched.jar"})],
)
def test_untuned_engine_and_user_jar_are_verified(instance):
    assert NO_VERIFICATION not in get_jvm_options(17, LAUNCH, instance, tuned=True)


def test_biased_locking_option_is_omitted_on_jdk_that_rejects_it():
    assert "-XX:-UseBiasedLocking" not in get_jvm_options(25, LAUNCH, SPARK, tuned=True)


@pytest.mark.parametrize(("has_jdk_8", "expected_jdk"), [(True, 8), (False, 17)])
def test_presto_falls_back_to_jdk_17(monkeypatch, has_jdk_8, expected_jdk):
    monkeypatch.setattr(members, "is_jdk_available", lambda _: has_jdk_8)
    stack_spec = resolver.resolve_stack_spec(["presto"])
    (presto,) = stack_spec.instances
    assert members.get_build(presto, stack_spec).jdk == expected_jdk
