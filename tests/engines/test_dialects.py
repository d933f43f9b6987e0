"""The statements that dialects render, and their classification of errors from real engines."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from crossberg.components import registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint
from crossberg.engines.dialect import Dialect
from crossberg.engines.scene import Scene
from crossberg.judge.stored import CatalogEntry, Snapshot
from crossberg.model.replay import replay_plan
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.types import INT, LONG, Field
from crossberg.stack.config.resolver import resolve_stack_spec

CATALOG_CONFIG = CatalogConfig("hive", "file", "file:/warehouse", {})
DIALECTS = {
    instance.engine: registry.import_component_module(instance.engine, "dialect").DIALECT(
        Endpoint(instance, "127.0.0.1", 0, "c", CATALOG_CONFIG)
    )
    for instance in resolve_stack_spec(["spark", "hive", "presto", "trino"]).instances
}
SCHEMA = parse_columns("id int, m map<int, struct<a: int>>")
INSERT = steps.Insert(steps.Rows(SCHEMA, ((1, None),)))
CREATE = steps.Create(SCHEMA, properties=(("write.parquet.compression-codec", "snappy"),))
SCENE = Scene(replay_plan(steps.Plan((steps.Step(CREATE), steps.Step(INSERT)))), "ns", "x", "file:/folder")


@pytest.mark.parametrize("engine", DIALECTS)
def test_insert_is_one_statement_regardless_of_codec(engine):
    (command,) = DIALECTS[engine].commands(INSERT, "t", SCENE)
    assert command.text.startswith("INSERT INTO") and DIALECTS[engine].get_workaround(INSERT, "t", SCENE) is None


@pytest.mark.parametrize(
    ("engine", "action", "is_marked"),
    [
        ("trino", steps.Widen(("m", "value", "a"), LONG), True),
        ("trino", steps.AddColumn(("m", "value"), Field("b", INT)), True),
        ("trino", steps.Widen(("id",), LONG), False),
        ("hive", replace(INSERT, named=True), False),
        ("spark", steps.CreateView("t"), True),
    ],
)
def test_get_workaround_marks_alternative_statements(engine, action, is_marked):
    assert (DIALECTS[engine].get_workaround(action, "t", SCENE) is not None) == is_marked


@pytest.mark.parametrize(
    ("table", "columns", "rows", "expected"),
    [
        ("history", "snapshot_id, is_current_ancestor", [(6, 1), (7, 1), (7, 1), (9, 0)], [(7, 1), (7, 1), (9, 0)]),
        ("snapshots", "snapshot_id, operation", [(6, "append"), (7, "append"), (9, "delete")], [(7, 1), (9, 0)]),
        ("manifests", "added_snapshot_id, path", [(6, "a"), (7, "b"), (7, "c")], [(7,)]),
        ("manifests", "added_snapshot_id, path", [(7, "b"), (7, "b")], [(7,), (7,)]),
    ],
)
def test_metadata_query_keeps_duplicate_and_unexpected_rows(table, columns, rows, expected):
    """Snapshot 6 is stored but not modelled, 7 is the insert, and 9 does not exist."""
    snapshots = {number: Snapshot(number, None, 0, "append") for number in (6, 7)}
    scene = replace(
        SCENE,
        catalog_entries={"t": CatalogEntry("location", "metadata", snapshots=snapshots)},
        bindings={1: snapshots[7]},
    )
    dialect = DIALECTS["trino"]
    query = dialect.render_metadata_query("t", table, scene).replace(
        dialect.metadata_table("t", table, scene), "metadata"
    )
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE metadata ({columns})")
        database.executemany("INSERT INTO metadata VALUES (?, ?)", rows)
        assert sorted(database.execute(query)) == expected


@pytest.mark.parametrize(
    ("engine", "message", "is_unresolved"),
    [
        ("spark", "[UNRESOLVED_ROUTINE] Cannot resolve routine `nofn` on search path", True),
        ("spark", "java.lang.RuntimeException: Procedure system.noproc not found", True),
        ("spark", "[TABLE_OR_VIEW_ALREADY_EXISTS] Cannot create table or view `t` because it already exists.", False),
        ("trino", "COLUMN_NOT_FOUND: line 1:38: Column 'nope' cannot be resolved", True),
        ("trino", "TYPE_MISMATCH: line 1:39: Unknown type: notype", True),
        ("trino", "TYPE_MISMATCH: Insert query has mismatched column types", False),
        ("presto", "SYNTAX_ERROR: Schema nodb does not exist", True),
        ("presto", "SYNTAX_ERROR: line 1:40: Function nofn not registered", True),
        ("presto", "SYNTAX_ERROR: line 1:1: Table 'iceberg.ns.t' already exists", False),
        ("hive", "SemanticException [Error 10001]: Line 1:12 Table not found 'hivex'", True),
        ("hive", "SemanticException [Error 10011]: Invalid function nofn", True),
        ("hive", "SemanticException [Error 10134]: ALTER TABLE can only be used for [ADDPROPS]", False),
    ],
)
def test_is_unresolved_name_excludes_other_errors(engine, message, is_unresolved):
    assert DIALECTS[engine].is_unresolved_name(message) == is_unresolved


@pytest.mark.parametrize(
    ("engine", "message", "is_invalid"),
    [
        ("trino", "INVALID_TABLE_PROPERTY: line 1:73: Catalog 'a' table property 'b' does not exist", True),
        ("trino", "INVALID_SESSION_PROPERTY: line 1:44: Session property 'a.b' does not exist", True),
        ("presto", "GENERIC_INTERNAL_ERROR: invalid property", False),
        ("spark", '[DATATYPE_MISSING_SIZE] DataType "VARCHAR" requires a length parameter', True),
        ("spark", "AnalysisException: Cannot change nullable column to non-nullable: id.; line 1 pos 0;", True),
        ("spark", "[INTERNAL_ERROR] The Spark SQL phase analysis failed", False),
    ],
)
def test_is_invalid_usage_excludes_other_errors(engine, message, is_invalid):
    assert DIALECTS[engine].is_invalid_usage(message) == is_invalid


@pytest.mark.parametrize(
    ("message", "setting"),
    [
        ("PERMISSION_DENIED: register_table procedure is disabled", "iceberg.register-table-procedure.enabled"),
        ("INVALID_TABLE_PROPERTY: Illegal keys in extra_properties: [a]", "iceberg.allowed-extra-properties"),
        ("PERMISSION_DENIED: Access Denied: Cannot create table", "iceberg.security"),
        ("QUERY_TEXT_TOO_LARGE: Query text length (1000001) exceeds the maximum length", "query.max-length"),
    ],
)
def test_find_server_limit_names_trino_setting(message, setting):
    assert setting in DIALECTS["trino"].find_server_limit(message)


def test_find_server_limit_ignores_denied_read():
    assert DIALECTS["trino"].find_server_limit("PERMISSION_DENIED: Access Denied: Cannot select from table") is None


@pytest.mark.parametrize("engine", registry.get_engine_names())
def test_dialect_is_a_class_whose_constants_are_readable_without_an_endpoint(engine):
    assert issubclass(registry.import_component_module(engine, "dialect").DIALECT, Dialect)
