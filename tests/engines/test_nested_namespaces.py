"""How each dialect names the tables of a nested namespace."""

import pytest

from crossberg.components import registry
from crossberg.components.backends import HIVE_METASTORE, CatalogConfig
from crossberg.components.instance import Endpoint, Instance
from crossberg.components.versions import select_build
from crossberg.engines.scene import Scene, Unaskable
from crossberg.executor.normalization import normalize_repro_text
from crossberg.model.state import CatalogState
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns

SCENE = Scene(CatalogState(), "team-a.ci.crossberg_1", "x", "s3://lake/crossberg_1")


def create_dialect(engine):
    instance = Instance(engine, engine, select_build(engine, {}).versions)
    catalog_config = CatalogConfig("rest", "s3", "s3://lake", {HIVE_METASTORE: ""}, "team-a.ci")
    endpoint = Endpoint(instance, "127.0.0.1", 0, "iceberg", catalog_config)
    return registry.import_component_module(engine, "dialect").DIALECT(endpoint)


@pytest.mark.parametrize(
    ("engine", "expected_name", "expected_repro_name"),
    [
        ("spark", "iceberg.`team-a`.ci.crossberg_1.x_t", "iceberg.default.repro_t"),
        ("trino", 'iceberg."team-a.ci.crossberg_1".x_t', 'iceberg."default".repro_t'),
        ("hive", "crossberg_1.x_t", "default.repro_t"),
    ],
)
def test_table_name_has_engines_form_and_repro_omits_parent(engine, expected_name, expected_repro_name):
    assert create_dialect(engine).render_table("t", SCENE) == expected_name
    assert normalize_repro_text(expected_name, SCENE) == expected_repro_name


def test_placeholder_is_quoted_only_as_identifier():
    text = create_dialect("trino").fill_placeholders("{namespace}.u, '{namespace}'", "t", SCENE)
    assert text == "\"team-a.ci.crossberg_1\".u, 'team-a.ci.crossberg_1'"


def test_hive_is_not_asked_to_create_nested_table():
    with pytest.raises(Unaskable, match="parent_namespace"):
        create_dialect("hive").commands(steps.Create(parse_columns("id int")), "t", SCENE)
