"""Labels, directives, includes, and which files are scenarios."""

import codecs
from decimal import Decimal

import pytest

from crossberg.language.selection import load_scenarios
from crossberg.language.sql import script
from crossberg.plan import steps

CREATE = "-- spark\nCREATE TABLE t (id int);\n"
CREATED = ("spark", "CREATE TABLE <t> (id int)")


def list_queries(plan):
    return [read for step in plan.steps if isinstance(step.action, steps.Check) for read in step.action.reads]


def test_label_applies_until_next_label(loader):
    text = f"{CREATE}--Trino ,  SPARK \nSELECT 1;\n-- trino reads this too\nSELECT 2;;\n-- hive\nSELECT 3"
    expected = [CREATED, ("trino,spark", "SELECT 1"), ("trino,spark", "SELECT 2"), ("hive", "SELECT 3")]
    assert loader.list_texts(text) == expected


def test_label_in_string_or_block_comment_is_text(loader):
    text = f"{CREATE}/*\n-- trino\n-- @include gone.sql\n*/\nSELECT '\n-- hive\n;'"
    assert loader.list_texts(text) == [CREATED, ("spark", "SELECT '\n-- hive\n;'")]


@pytest.mark.parametrize(
    "comment", ["setup", "orders, by region", "Spark is slow here", "-----", "", "load the orders"]
)
def test_ordinary_comment_is_ignored(loader, comment):
    assert loader.list_texts(f"{CREATE}-- {comment}\nSELECT 1") == [CREATED, ("spark", "SELECT 1")]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *((f"-- {label}", "not a valid label") for label in ("sprak", "trino:", "spark trino", "spark, flink", "hvie")),
        ("-- @inclde a.sql", "unknown directive @inclde"),
        ("-- include a.sql", "lacks its @"),
        ("-- @include", "needs a path"),
        ("-- @include sql/*.sql", "no file matches 'sql/*.sql'"),
        ("-- @include gate.sql", "cycle: gate.sql -> gate.sql"),
        ("-- @load t", "needs a table and a file"),
        ("-- @load gone gate.sql", "not a table that the scenario has created"),
        ("SELECT 1; -- @expect 1", "cannot read @expect at '1'"),
        ("SELECT 1; -- @expect (1), (1, 2)", "1 and 2 values"),
        ("SELECT 1; -- trino", "a line of its own"),
        ("SELECT 'a", "not closed"),
        ("/* SELECT 1", "not closed"),
        ("SELECT (1", "not closed"),
        ("SELECT " + "(" * 100, "at most 64 deep"),
    ],
)
def test_mistake_names_its_line(loader, text, reason):
    error = loader.get_error(f"{CREATE}{text}\n")
    assert error.startswith("gate.sql:3: ")
    assert reason in error


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\nSELECT 1", "gate.sql:2: the statement has no engine"),
        ("-- spark, trino\nCREATE TABLE t (id int)", "gate.sql:2: a write runs once"),
        ("-- spark\nSELECT 1\n-- trino\nSELECT 2", "gate.sql:3: a label or directive is inside a statement"),
        (f"{CREATE}-- @expect (1)", "gate.sql:2: @expect must follow the query"),
        ("-- trino\nSELECT\xa01", "gate.sql:2: trino does not accept the non-ASCII space"),
        ("-- spark\n", "gate.sql:1: the scenario leaves nothing to read"),
        (b"-- spark\n-- caf\xe9", "gate.sql:1: line 2 of"),
    ],
)
def test_invalid_file_is_rejected(loader, text, expected):
    assert loader.get_error(text).startswith(expected)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", " \t\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
    ],
)
def test_encoding_and_line_endings_do_not_change_plan(loader, encode):
    text = f"{CREATE}SELECT 'é' FROM t\n-- @expect ('é')\n"
    assert loader.load_plan(encode(text)) == loader.load_plan(text)


def test_includes_are_relative_ordered_and_scoped(loader):
    for name in ("V10__c", "V2__a", "V2_1__b", ".V1__backup"):
        loader.write_file(f"sql/{name}.sql", f"-- Trino\n-- @author Ann\nSELECT '{name}'")
    loader.write_file("sql/nested/all.sql", "-- hive\n-- @include ../*.sql")
    texts = loader.list_texts(f"{CREATE}-- @include sql/nested/*.sql\nSELECT 0")
    included = [("hive", f"SELECT '{name}'") for name in ("V2__a", "V2_1__b", "V10__c")]
    assert texts == [CREATED, *included, ("spark", "SELECT 0")]


def test_include_cycle_and_limit_are_rejected(loader, monkeypatch):
    loader.write_file("a.sql", "\n-- @include gate.sql")
    assert loader.get_error("-- @include a.sql") == "a.sql:2: the includes form a cycle: gate.sql -> a.sql -> gate.sql"
    loader.write_file("a.sql", "")
    monkeypatch.setattr(script, "MAX_FILE_COUNT", 3)
    assert loader.get_error("-- @include a.sql\n" * 3).startswith("gate.sql:3: the number of files is 4")


def test_sample_data_is_typed_by_table(loader):
    loader.write_file("data/my rows.csv", "id\n1\n")
    insert = loader.load_plan(f"{CREATE}-- @load t data/my rows.csv").steps[1]
    assert (insert.by, insert.action.values.rows, insert.location.line) == ("spark", ((1,),), 3)
    loader.write_file("bad.csv", "id\nx\n")
    assert loader.get_error(f"{CREATE}-- @load t bad.csv").startswith("gate.sql:3: bad.csv:2: ")


def test_expected_rows_add_up(loader):
    text = f"""{CREATE}SELECT 1; SELECT 2;
        -- @expect ()
        SELECT 3;
        -- @expect (-1, 1.50, 'it''s', NULL), (true, X'00', DATE '2024-01-31', -Infinity)
        -- @EXPECT ([1], (1, "a"), {{'k': 1e3}}, DOUBLE '2')"""
    assert [query.expected_rows for query in list_queries(loader.load_plan(text))] == [
        None,
        (),
        (
            (-1, Decimal("1.50"), "it's", None),
            (True, b"\0", "2024-01-31", float("-inf")),
            ((1,), (1, "a"), (("k", 1000.0),), 2.0),
        ),
    ]


def test_query_names_survive_insertion_above(loader):
    before = [query.name for query in list_queries(loader.load_plan(f"{CREATE}SELECT 1; SELECT 1; SELECT 2"))]
    after = list_queries(loader.load_plan(f"{CREATE}\n-- new\nSELECT 0;\nselect  1; SELECT 1; SELECT 2"))
    assert [query.name for query in after[1:]] == before
    assert len(set(before)) == 3


def test_every_iceberg_table_is_probed_at_end(loader):
    text = f"""{CREATE}CREATE TABLE u (id int); CREATE VIEW v AS SELECT 1; CREATE TABLE w (id int); DROP TABLE w;
        CREATE TABLE plain (id int) STORED AS orc"""
    assert [step.table for step in loader.load_plan(text).steps if step.action == steps.Check()] == ["t", "u"]


def test_directory_yields_only_scenarios(loader):
    loader.write_file("gates/My Gate.SQL", "-- The orders.\n-- spark\n-- @include ../sql/ddl.sql")
    loader.write_file("repro.sql", f"/* header */\n{CREATE}")
    loader.write_file("sql/ddl.sql", CREATE)
    loader.write_file("sql/report.sql", "-- Trino\n-- @author Ann\nSELECT 1;\n-- hive\n")
    loader.write_file("sql/dump.sql", b"\xff\x00")
    variants = load_scenarios(loader.directory)
    assert [(v.id, v.scenario.title) for v in variants] == [("sql/my-gate", "The orders."), ("sql/repro", "repro.sql")]
