from dataclasses import replace

import pytest

from crossberg.components import registry
from crossberg.errors import UsageError
from crossberg.stack.config.members import satisfies_spec
from crossberg.stack.config.resolver import resolve_stack_spec


def test_engines_are_in_registry_order():
    assert [instance.name for instance in resolve_stack_spec(["hive", "spark", "hive"]).instances] == ["spark", "hive"]
    assert tuple(instance.name for instance in resolve_stack_spec().instances) == registry.get_default_engines()


def test_one_version_selects_matching_build():
    stack_spec = resolve_stack_spec(["spark"], ["spark-iceberg=1.10.0", "metastore=3.1.3"])
    assert stack_spec.instances[0].versions == {"spark": "3.5.7", "spark-iceberg": "1.10.0"}
    assert stack_spec.services == {"metastore": "3.1.3"}


@pytest.mark.parametrize(
    ("engines", "use", "message"),
    [
        (["flink"], [], "unknown engine 'flink'; the choices are spark, "),
        (["metastore"], [], "unknown engine 'metastore'"),
        (None, ["trino=1"], "cannot start trino=1; the choices are: trino>=483; trino>=476,<483"),
        (None, ["spark=4.1.4", "spark-iceberg=1.10.0"], "cannot start spark=4.1.4 spark-iceberg=1.10.0"),
        (None, ["trino"], "NAME=VERSION"),
        (None, ["iceberg=1.12.0"], "the names are spark, spark-iceberg, "),
        (None, ["trino=476", "trino=483"], "two versions of trino"),
        (["spark"], ["trino=476"], "not among the launched engines"),
    ],
)
def test_invalid_option_is_rejected_with_valid_choices(engines, use, message):
    with pytest.raises(UsageError, match=message):
        resolve_stack_spec(engines, use)


def test_running_stack_satisfies_only_matching_specs():
    running_spec, trino = resolve_stack_spec(), resolve_stack_spec(["trino"])
    assert satisfies_spec(running_spec, trino)
    assert not satisfies_spec(trino, running_spec)
    assert not satisfies_spec(running_spec, resolve_stack_spec(["trino"], ["trino=476"]))
    assert not satisfies_spec(running_spec, resolve_stack_spec(["trino"], ["metastore=3.1.3"]))
    assert not satisfies_spec(running_spec, resolve_stack_spec(["trino"], containers=True))
    assert not satisfies_spec(
        running_spec, replace(trino, instances=(replace(trino.instances[0], settings={"a": "b"}),))
    )
