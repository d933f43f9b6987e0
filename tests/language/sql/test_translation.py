"""A statement becomes the model's own action only where its effect is certain."""

from decimal import Decimal

import pytest

from crossberg.model.replay import replay_plan
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.parser import parse_columns, parse_order, parse_spec
from crossberg.plan.predicates import Condition
from crossberg.plan.sources import Point
from crossberg.plan.types import LONG, STRING, Field, Primitive
from crossberg.plan.values import coerce_value

COLUMNS = "id long not null, at timestamptz, tags list<string>, point struct<x: double>, price decimal(9,2)"
CREATE_STATEMENTS = {
    "spark": """CREATE TABLE c (id BIGINT NOT NULL, at TIMESTAMP, tags ARRAY<STRING>, point STRUCT<x: DOUBLE>,
        price DECIMAL(9, 2)) USING iceberg PARTITIONED BY (days(at), bucket(4, ID)) COMMENT 'All'
        TBLPROPERTIES ('format-version' = 2, 'write.format.default' = 'orc', 'owner' = 'me')""",
    "hive": """CREATE EXTERNAL TABLE c (Id bigint NOT NULL, at timestamp with local time zone, tags array<string>,
        point struct<x:double>, price decimal(9,2)) COMMENT "All" PARTITIONED BY SPEC (day(at), bucket(4, id))
        STORED BY ICEBERG STORED AS ORC TBLPROPERTIES ('format-version'='2')""",
    "trino": """CREATE TABLE c (id bigint NOT NULL, "At" timestamp(6) with time zone, tags array(varchar(9)),
        point row(x double), price decimal(9, 2)) COMMENT 'All'
        WITH (format = 'ORC', format_version = 2, partitioning = ARRAY['day(at)', 'bucket(id, 4)'])""",
    "presto": """CREATE TABLE c (id bigint NOT NULL, at timestamp with time zone, tags array(varchar),
        point row(x double), price decimal(9, 2)) COMMENT 'All'
        WITH ("write.format.default" = 'ORC', "format-version" = '2',
        partitioning = ARRAY['day(at)', 'bucket(id, 4)'])""",
}
DAY = PartitionField("day", (("ts",),))
NOTE = steps.AddColumn((), Field("note", STRING))
MODELLED = [
    ("spark", "ALTER TABLE orders ADD COLUMN note string", NOTE),
    ("hive", "ALTER TABLE orders ADD COLUMNS (note string) CASCADE", NOTE),
    ("trino", "ALTER TABLE IF EXISTS orders ADD COLUMN IF NOT EXISTS id bigint", steps.Combined(())),
    (
        "spark",
        "ALTER TABLE orders ADD COLUMNS (note string AFTER ID)",
        steps.Combined((NOTE, steps.MoveColumn(("note",), "id"))),
    ),
    ("trino", "ALTER TABLE orders DROP COLUMN Region", steps.DropColumn(("region",))),
    ("presto", "ALTER TABLE orders RENAME COLUMN d TO Size", steps.RenameColumn(("d",), "size")),
    ("trino", "ALTER TABLE items ALTER COLUMN id SET DATA TYPE bigint", steps.Widen(("id",), LONG)),
    (
        "hive",
        "ALTER TABLE items CHANGE id n bigint",
        steps.Combined((steps.Widen(("id",), LONG), steps.RenameColumn(("id",), "n"))),
    ),
    ("spark", "ALTER TABLE orders ALTER COLUMN id DROP NOT NULL", steps.MakeOptional(("id",))),
    ("trino", "COMMENT ON COLUMN orders.id IS 'It''s'", steps.CommentColumn(("id",), "It's")),
    ("spark", "ALTER TABLE orders ADD PARTITION FIELD days(ts) AS day", steps.ChangeSpec(add=DAY)),
    ("hive", "ALTER TABLE orders SET PARTITION SPEC (day(ts))", steps.ChangeSpec(add=DAY)),
    ("trino", "ALTER TABLE orders SET PROPERTIES partitioning = ARRAY['day(ts)']", steps.ChangeSpec(add=DAY)),
    ("spark", "ALTER TABLE orders WRITE ORDERED BY region, id DESC", steps.SetOrder(parse_order("region, id desc"))),
    ("trino", "ALTER TABLE orders SET PROPERTIES sorted_by = ARRAY['id']", steps.SetOrder((SortField(("id",)),))),
    ("spark", "ALTER TABLE orders SET TBLPROPERTIES ('format-version' = '3')", steps.Upgrade(3)),
    (
        "spark",
        "ALTER TABLE orders SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', 'team' = 'bi')",
        steps.SetProperties((("write.delete.mode", "merge-on-read"),)),
    ),
    ("spark", "ALTER TABLE items CREATE TAG v1 RETAIN 7 DAYS", steps.CreateRef(Point("tag", "v1"))),
    ("trino", "DROP BRANCH b IN TABLE items", steps.DropRef(Point("branch", "b"))),
    ("spark", "CALL prod.system.fast_forward('items', 'main', 'b')", steps.FastForward("b")),
    ("hive", "ALTER TABLE items EXECUTE FAST-FORWARD 'b'", steps.FastForward("b")),
    ("trino", "ALTER TABLE items EXECUTE rollback_to_snapshot(1)", steps.Rollback(Point("snapshot", "items_s1"))),
    ("spark", "CALL prod.system.rewrite_data_files('items')", steps.Maintain("compact")),
    ("trino", "ALTER TABLE items EXECUTE optimize", steps.Maintain("compact")),
    ("hive", "ANALYZE TABLE items COMPUTE STATISTICS FOR COLUMNS", steps.Maintain("analyze")),
    ("trino", "ALTER TABLE items EXECUTE expire_snapshots('0s')", steps.Maintain("expire-snapshots")),
    ("spark", "TRUNCATE TABLE items", steps.Truncate()),
    ("spark", "CREATE TABLE IF NOT EXISTS sales.items (other int)", steps.Combined(())),
    (
        "trino",
        "DELETE FROM orders WHERE id <= 3 AND region IN ('a', 'b')",
        steps.Delete((Condition(("id",), LONG, "<=", (3,)), Condition(("region",), STRING, "IN", ("a", "b")))),
    ),
    (
        "spark",
        "UPDATE orders SET amount = 1.5",
        steps.Update(steps.Rows(parse_columns("amount decimal(9,2)"), ((Decimal("1.50"),),)), ()),
    ),
]
UNMODELLED = [
    ("spark", "INSERT INTO orders (amount) VALUES (1.005)", steps.ReferenceWrite),  # it rounds
    ("hive", "INSERT INTO orders (id) VALUES ('1')", steps.ReferenceWrite),
    ("spark", "INSERT INTO orders (id) VALUES (1 + 1)", steps.ReferenceWrite),
    ("spark", "INSERT INTO orders (region) VALUES ('it''s')", steps.ReferenceWrite),
    ("spark", "INSERT INTO orders (d) VALUES (-0.0)", steps.ReferenceWrite),
    ("trino", "INSERT INTO orders (region) VALUES (CAST('abc' AS varchar(2)))", steps.ReferenceWrite),
    ("trino", "INSERT INTO orders (ts) VALUES (CAST('2024-01-01 00:00:00.1234' AS timestamp))", steps.ReferenceWrite),
    ("spark", "INSERT INTO items VALUES (1) UNION ALL SELECT 2", steps.ReferenceWrite),
    ("spark", "INSERT OVERWRITE items VALUES (1)", steps.ReferenceWrite),
    ("spark", "DELETE FROM orders WHERE id = 1 OR id = 2", steps.ReferenceWrite),
    ("spark", "DELETE FROM orders WHERE id NOT IN (1, NULL)", steps.ReferenceWrite),
    ("spark", "DELETE FROM orders WHERE d = 0", steps.ReferenceWrite),
    ("spark", "UPDATE orders SET id = id + 1", steps.ReferenceWrite),
    ("spark", "CREATE TABLE c AS SELECT id FROM orders", steps.CreateAs),
    ("spark", "CREATE TABLE c (id int, v variant)", steps.Opaque),
    ("spark", "CREATE TABLE c (id int) CLUSTERED BY (id) INTO 4 BUCKETS", steps.Opaque),
    ("trino", "CREATE TABLE c (id json)", steps.Opaque),
    ("spark", "ALTER TABLE orders WRITE ORDERED BY id NULLS LAST", steps.Opaque),
    ("spark", "ALTER TABLE orders UNSET TBLPROPERTIES ('a')", steps.Opaque),
    ("spark", "ALTER TABLE orders CREATE BRANCH empty", steps.Opaque),
    ("spark", "ALTER TABLE orders DROP PARTITION FIELD ts_day", steps.Opaque),
    ("hive", "ALTER TABLE items REPLACE COLUMNS (id int)", steps.Opaque),
    ("spark", "CALL system.expire_snapshots('items', TIMESTAMP '2024-01-01 00:00:00')", steps.Opaque),
    ("spark", "CALL system.rewrite_data_files('items', 'sort', 'zorder(id)')", steps.Opaque),
    ("spark", "SET spark.sql.sources.partitionOverwriteMode=dynamic", steps.SessionCommand),
]
LITERALS = [
    ("spark", "bigint", "-9223372036854775808L", -(2**63)),
    ("trino", "bigint", "BIGINT '7'", 7),
    ("spark", "double", "1.5e300", 1.5e300),
    ("hive", "float", "CAST('0.1' AS FLOAT)", 0.1),
    ("spark", "decimal(4,2)", ".5", "0.50"),
    ("spark", "string", r"'a\'\n\u00e9'", "a'\né"),
    ("trino", "varchar", r"U&'a\000a\\'", "a\n\\"),
    ("trino", "varbinary", "X'00ff'", b"\0\xff"),
    ("spark", "date", "DATE '2024-02-29'", "2024-02-29"),
    ("spark", "timestamp", "TIMESTAMP '2024-01-01 01:00:00+01:00'", "2024-01-01 00:00:00"),
    ("trino", "timestamp(6)", "TIMESTAMP '2024-01-01 00:00:00.000001'", "2024-01-01 00:00:00.000001"),
    ("spark", "map<string, array<int>>", "map('a', array(1, NULL))", {"a": [1, None]}),
    ("spark", "struct<a: int>", "named_struct('a', 1)", (1,)),
    ("trino", "map(varchar, integer)", "CAST(MAP(ARRAY['a'], ARRAY[1]) AS map(varchar, integer))", {"a": 1}),
]


@pytest.mark.parametrize("engine", CREATE_STATEMENTS)
def test_create_table_means_the_same_in_each_dialect(loader, engine):
    (action,) = loader.load_actions(engine, CREATE_STATEMENTS[engine])
    spec = parse_spec("day(at), bucket(4, id)")
    assert action.action == steps.Create(parse_columns(COLUMNS), "orc", 2, spec, comment="All")


def test_create_table_leaves_unstated_format_and_version_to_engine(loader):
    (action,) = loader.load_actions("trino", "CREATE TABLE c (id integer)")
    assert action.action == steps.Create(parse_columns("id int"), steps.DEFAULT_FORMAT, steps.DEFAULT_VERSION)


def test_hive_style_partition_columns_come_last(loader):
    (action,) = loader.load_actions("hive", "CREATE TABLE c (id int) PARTITIONED BY (day date) STORED BY ICEBERG")
    assert (action.action.schema, action.action.spec) == (parse_columns("id int, day date"), parse_spec("day"))


@pytest.mark.parametrize(("engine", "text", "expected"), MODELLED)
def test_certain_statement_becomes_action_of_model(loader, engine, text, expected):
    (action,) = loader.load_actions(engine, text)
    assert isinstance(action, steps.Spelled)
    assert action.action == expected


@pytest.mark.parametrize(("engine", "text", "expected"), UNMODELLED)
def test_uncertain_statement_is_not_modelled(loader, engine, text, expected):
    assert [type(action) for action in loader.load_actions(engine, text)] == [expected]


@pytest.mark.parametrize(("engine", "type_name", "literal", "expected"), LITERALS)
def test_literal_is_replayed_exactly(loader, engine, type_name, literal, expected):
    text = f"CREATE TABLE c (id int, v {type_name}); INSERT INTO c VALUES (1, {literal})"
    rows = loader.load_actions(engine, text)[1].action.values
    assert rows.rows == ((1, coerce_value(expected, rows.columns.fields[1].type)),)


def test_local_timestamp_is_not_replayed_outside_utc(loader):
    plan = loader.load_plan(
        "-- spark\nSET TIME ZONE 'Asia/Tokyo'; CREATE TABLE c (ts timestamp);"
        "INSERT INTO c VALUES (TIMESTAMP '2024-01-01 00:00:00')"
    )
    assert (plan.zone, type(plan.steps[1].action)) == ("Asia/Tokyo", steps.ReferenceWrite)


def test_changes_after_create_as_select_wait_for_its_schema(loader):
    loader.write_file("c.csv", "id\n5\n")
    text = "CREATE TABLE c AS SELECT id FROM items; ALTER TABLE c ALTER COLUMN ID TYPE bigint;\n-- @load c c.csv"
    _, alter, load = loader.load_actions("spark", text)
    assert alter.resolve(parse_columns("id int")).action == steps.Widen(("id",), Primitive("long"))
    assert load.resolve(parse_columns("id long")).values.rows == ((5,),)


def test_rollback_restores_rows_of_numbered_write(loader):
    plan = loader.load_plan(
        "-- spark\nCREATE TABLE c (id int); INSERT INTO c VALUES (1); INSERT INTO c VALUES (2);"
        "CALL system.rollback_to_snapshot('c', 1)"
    )
    assert replay_plan(plan).get_table("c").get_rows() == ((1,),)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ALTER TABLE orders DROP COLUMN gone", "no column 'gone'"),
        ("ALTER TABLE orders ALTER COLUMN id TYPE int", "long cannot be widened to int"),
        ("CREATE TABLE sales.orders (id int)", "already exists"),
        ("SET TIME ZONE 'Asia/Tokyo'", "one time zone"),
        ("SELECT * FROM items VERSION AS OF 'gone'", "no tag or branch 'gone'"),
        ("SELECT * FROM items TIMESTAMP AS OF '2024-01-01'", "read a tag"),
    ],
)
def test_invalid_statement_fails_at_load(loader, text, reason):
    error = loader.get_statement_error("spark", text)
    assert error.startswith("gate.sql:5: ")
    assert reason in error
