"""Every table name and location is mapped into the run's namespace, or its statement is refused."""

import pytest

MAPPED = [
    # Names
    ("spark", "SELECT * FROM prod.sales.orders", "SELECT * FROM <orders>"),
    ("spark", "select * from SALES . Orders o", "select * from <orders> o"),
    ("spark", "SELECT * FROM`prod`.`sales`.`orders`WHERE true", "SELECT * FROM <orders> WHERE true"),
    ("trino", 'SELECT * FROM "iceberg"."sales"."ORDERS"', "SELECT * FROM <orders>"),
    (
        "hive",
        "SELECT * FROM orders /* FROM x */, items -- FROM y\nLIMIT 1, 2",
        "SELECT * FROM <orders> /* FROM x */, <items> -- FROM y\nLIMIT 1, 2",
    ),
    (
        "spark",
        'SELECT \'FROM prod.x; {orders}\', "it\\"s" FROM orders',
        'SELECT \'FROM prod.x; {orders}\', "it\\"s" FROM <orders>',
    ),
    ("trino", "SELECT 'a\\' FROM orders", "SELECT 'a\\' FROM <orders>"),
    ("spark", "SELECT r'a\\' FROM orders", "SELECT r'a\\' FROM <orders>"),
    ("spark", "SELECT 1 /* a /* b */ ; */ FROM orders", "SELECT 1 /* a /* b */ ; */ FROM <orders>"),
    ("trino", "SELECT 1 /* a /* b */ FROM orders", "SELECT 1 /* a /* b */ FROM <orders>"),
    (
        "spark",
        "SELECT /*+ BROADCAST(i) */ 1 FROM orders, items i",
        "SELECT /*+ BROADCAST(i) */ 1 FROM <orders>, <items> i",
    ),
    # Positions
    (
        "spark",
        "SELECT 1 FROM (orders JOIN items USING (id)), orders b",
        "SELECT 1 FROM (<orders> JOIN <items> USING (id)), <orders> b",
    ),
    (
        "trino",
        "SELECT 1 FROM orders o JOIN items i ON CASE WHEN true THEN true END, items",
        "SELECT 1 FROM <orders> o JOIN <items> i ON CASE WHEN true THEN true END, <items>",
    ),
    (
        "spark",
        "SELECT (SELECT max(id) FROM items) FROM orders GROUP BY 1, 2",
        "SELECT (SELECT max(id) FROM <items>) FROM <orders> GROUP BY 1, 2",
    ),
    ("trino", "TABLE orders UNION ALL (TABLE items)", "TABLE <orders> UNION ALL (TABLE <items>)"),
    ("hive", "FROM orders SELECT id, region", "FROM <orders> SELECT id, region"),
    (
        "spark",
        "SELECT extract(year FROM ts), id IS DISTINCT FROM d FROM orders",
        "SELECT extract(year FROM ts), id IS DISTINCT FROM d FROM <orders>",
    ),
    ("spark", "SELECT trim((SELECT region FROM orders))", "SELECT trim((SELECT region FROM <orders>))"),
    ("spark", "SELECT * FROM VALUES (1), (2) AS v(n), orders", "SELECT * FROM VALUES (1), (2) AS v(n), <orders>"),
    (
        "spark",
        "SELECT k FROM orders LATERAL VIEW OUTER explode(map(1, 2)) m AS k, v",
        "SELECT k FROM <orders> LATERAL VIEW OUTER explode(map(1, 2)) m AS k, v",
    ),
    (
        "trino",
        "SELECT n FROM UNNEST(ARRAY[1]) WITH ORDINALITY u(n, i), orders",
        "SELECT n FROM UNNEST(ARRAY[1]) WITH ORDINALITY u(n, i), <orders>",
    ),
    (
        "trino",
        "SELECT 1 FROM orders, LATERAL (SELECT * FROM items)",
        "SELECT 1 FROM <orders>, LATERAL (SELECT * FROM <items>)",
    ),
    (
        "trino",
        "SELECT CAST(ts AS timestamp(6) WITH TIME ZONE) FROM orders",
        "SELECT CAST(ts AS timestamp(6) WITH TIME ZONE) FROM <orders>",
    ),
    # Column qualifiers
    (
        "spark",
        "SELECT orders.*, prod.sales.orders.id FROM sales.orders",
        "SELECT <orders.name>.*, <orders.name>.id FROM <orders>",
    ),
    ("spark", "SELECT orders.id FROM items orders", "SELECT orders.id FROM <items> orders"),
    (
        "spark",
        "SELECT orders.id FROM (SELECT orders.id FROM orders) orders",
        "SELECT orders.id FROM (SELECT <orders.name>.id FROM <orders>) orders",
    ),
    (
        "trino",
        "DELETE FROM orders WHERE EXISTS (SELECT 1 FROM items i WHERE i.id = orders.id)",
        "DELETE FROM <orders> WHERE EXISTS (SELECT 1 FROM <items> i WHERE i.id = <orders.name>.id)",
    ),
    # Common table expressions
    (
        "spark",
        "WITH orders AS (SELECT * FROM orders) SELECT orders.id FROM orders, sales.orders o",
        "WITH orders AS (SELECT * FROM <orders>) SELECT orders.id FROM orders, <orders> o",
    ),
    (
        "trino",
        "SELECT * FROM (WITH items AS (SELECT 1) SELECT * FROM items) a, items",
        "SELECT * FROM (WITH items AS (SELECT 1) SELECT * FROM items) a, <items>",
    ),
    (
        "trino",
        "WITH a AS (SELECT * FROM items), items (n) AS (SELECT 1) SELECT * FROM a, items",
        "WITH a AS (SELECT * FROM <items>), items (n) AS (SELECT 1) SELECT * FROM a, items",
    ),
    (
        "trino",
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r",
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r",
    ),
    (
        "spark",
        "WITH items AS (SELECT 2) INSERT INTO items SELECT * FROM items",
        "WITH items AS (SELECT 2) INSERT INTO <items> SELECT * FROM items",
    ),
    # Metadata tables, branches and snapshots
    ("spark", "SELECT * FROM prod.sales.orders.files", "SELECT * FROM <orders$files>"),
    ("trino", 'SELECT * FROM sales."orders$snapshots"', "SELECT * FROM <orders$snapshots>"),
    ("spark", "INSERT INTO sales.items.branch_b VALUES (2)", "INSERT INTO <items>.branch_b VALUES (2)"),
    ("trino", "DELETE FROM items @ b", "DELETE FROM <items> @ b"),
    ("spark", "SELECT * FROM items VERSION AS OF 'b' i", "SELECT * FROM <items> VERSION AS OF 'b' i"),
    ("trino", "SELECT * FROM items FOR VERSION AS OF 1", "SELECT * FROM <items@items_s1>"),
    # Writes
    (
        "spark",
        "MERGE INTO orders t USING items ON t.id = items.id WHEN MATCHED THEN UPDATE SET id = 1, d = 2",
        "MERGE INTO <orders> t USING <items> ON t.id = <items.name>.id WHEN MATCHED THEN UPDATE SET id = 1, d = 2",
    ),
    (
        "hive",
        "FROM orders INSERT OVERWRITE TABLE items SELECT id",
        "FROM <orders> INSERT OVERWRITE TABLE <items> SELECT id",
    ),
    ("spark", "INSERT INTO items TABLE items", "INSERT INTO <items> TABLE <items>"),
    (
        "spark",
        "UPDATE orders SET id = (SELECT max(id) FROM items), d = 1",
        "UPDATE <orders> SET id = (SELECT max(id) FROM <items>), d = 1",
    ),
    ("spark", "ALTER TABLE orders RENAME TO prod.archive.old", "ALTER TABLE <orders> RENAME TO <namespace>.<old.name>"),
    ("trino", "ALTER TABLE orders RENAME TO archive.old", "ALTER TABLE <orders> RENAME TO <old>"),
    ("trino", "COMMENT ON COLUMN lake.sales.orders.id IS 'x'", "COMMENT ON COLUMN <orders>.id IS 'x'"),
    ("trino", "CREATE TABLE c (LIKE orders)", "CREATE TABLE <c> (LIKE <orders>)"),
    (
        "spark",
        "CREATE TABLE prod.staging.orders AS SELECT * FROM sales.orders",
        "CREATE TABLE <orders_2> AS SELECT * FROM <orders>",
    ),
    ("spark", "CREATE TABLE `my table` (id int)", "CREATE TABLE <my_table> (id int)"),
    ("spark", "CREATE TABLE sales.2024_q1 (id int)", "CREATE TABLE <t_2024_q1_> (id int)"),
    (
        "spark",
        "CREATE TABLE s.p (id int) STORED AS orc",
        "CREATE TABLE spark_catalog.<namespace>.<p.name> (id int) STORED AS orc",
    ),
    ("spark", "DROP TABLE prod.sales.orders PURGE", "DROP TABLE <orders> PURGE"),
    ("spark", "CREATE VIEW prod.bi.v AS SELECT * FROM prod.sales.orders", "CREATE VIEW <v> AS SELECT * FROM <orders>"),
    # Locations
    (
        "spark",
        "CREATE TABLE c (id int) USING iceberg LOCATION 's3://prod/c'",
        "CREATE TABLE <c> (id int) USING iceberg LOCATION '<c.location>'",
    ),
    (
        "spark",
        "CREATE TABLE c (id int) OPTIONS (path '/prod/c')",
        "CREATE TABLE <c> (id int) OPTIONS (path '<c.location>')",
    ),
    (
        "trino",
        "CREATE TABLE c (id int) WITH (location = 's3://a', data_location = 's3://b')",
        "CREATE TABLE <c> (id int) WITH (location = '<c.location>', data_location = '<folder>/<c.name>-data')",
    ),
    (
        "spark",
        "ALTER TABLE orders SET TBLPROPERTIES ('write.metadata.path' = 'x', 'wiki' = 'https://a/b')",
        "ALTER TABLE <orders> SET TBLPROPERTIES ('write.metadata.path' = '<folder>/<orders.name>-metadata', 'wiki' = 'https://a/b')",
    ),
    (
        "spark",
        "ALTER TABLE orders SET LOCATION 's3://prod'",
        "ALTER TABLE <orders> SET LOCATION '<folder>/<orders.name>-moved'",
    ),
    (
        "trino",
        "ALTER TABLE orders SET PROPERTIES extra_properties = MAP(ARRAY['write.data.path'], ARRAY['/p'])",
        "ALTER TABLE <orders> SET PROPERTIES extra_properties = "
        "MAP(ARRAY['write.data.path'], ARRAY['<folder>/<orders.name>-data'])",
    ),
    # Procedures and settings
    (
        "spark",
        "CALL prod.system.rewrite_data_files(where => 'id > 1', table => 'prod.sales.`orders`')",
        "CALL <catalog>.system.rewrite_data_files(where => 'id > 1', table => '<namespace>.<orders.name>')",
    ),
    (
        "spark",
        "CALL system.expire_snapshots('sales.orders', now() - INTERVAL 7 DAYS)",
        "CALL <catalog>.system.expire_snapshots('<namespace>.<orders.name>', now() - INTERVAL 7 DAYS)",
    ),
    (
        "presto",
        "CALL iceberg.system.rollback_to_snapshot('sales', 'items', 1)",
        "CALL <catalog>.system.rollback_to_snapshot('<namespace>', '<items.name>', <items_s1.id>)",
    ),
    (
        "presto",
        "CALL system.set_table_property('sales', 'items', 'write.data.path', '/p')",
        "CALL <catalog>.system.set_table_property('<namespace>', '<items.name>', "
        "'write.data.path', '<folder>/<items.name>-data')",
    ),
    (
        "trino",
        "ALTER TABLE orders EXECUTE optimize WHERE id IN (SELECT id FROM items)",
        "ALTER TABLE <orders> EXECUTE optimize WHERE id IN (SELECT id FROM <items>)",
    ),
    ("spark", "SELECT prod.system.bucket(4, id) FROM orders", "SELECT <catalog>.system.bucket(4, id) FROM <orders>"),
    ("trino", "SET SESSION prod.statistics_enabled = false", "SET SESSION <catalog>.statistics_enabled = false"),
    ("trino", "SET SESSION prod.target_max_file_size = '1 GB'", "SET SESSION <catalog>.target_max_file_size = '1 GB'"),
    ("trino", "RESET SESSION prod.statistics_enabled", "RESET SESSION <catalog>.statistics_enabled"),
    # Names that only resemble the table's
    (
        "spark",
        "SELECT filter(items.a, items -> items.n > 1), zip_with(a, a, (x, items) -> items.n), items.id FROM items",
        "SELECT filter(<items.name>.a, items -> items.n > 1), zip_with(a, a, (x, items) -> items.n), <items.name>.id "
        "FROM <items>",
    ),
    (
        "trino",
        'SELECT "orders$files".content FROM "orders$files"',
        'SELECT "<orders.name>$files".content FROM <orders$files>',
    ),
    ("spark", "SELECT orders.files.content FROM orders.files", "SELECT files.content FROM <orders$files>"),
]
# Only the names in angle brackets are replaced.
MAPPED += [
    (engine, text.replace("<orders>", "orders").replace("<c>", "c"), text)
    for engine, text in [
        ("spark", "DESCRIBE TABLE EXTENDED <orders>"),
        ("hive", "DESC FORMATTED <orders>"),
        ("trino", "SHOW CREATE TABLE <orders>"),
        ("spark", "SHOW TBLPROPERTIES <orders> ('format')"),
        ("spark", "RESET spark.sql.shuffle.partitions"),
        ("spark", "CREATE TABLE <c> USING iceberg WITH a AS (SELECT * FROM <orders>) SELECT * FROM a"),
        ("spark", "CREATE TABLE <c> USING iceberg (SELECT * FROM <orders>)"),
        ("spark", "ALTER TABLE <orders> ADD COLUMNS (Point struct<x: int>, point.y int)"),
        ("spark", "ALTER TABLE <orders> ADD COLUMNS (Note string, source string AFTER note)"),
        ("presto", "ALTER TABLE <orders> ADD COLUMN zip varchar WITH (partitioning = 'bucket(8)')"),
        ("presto", "ALTER TABLE <orders> CREATE BRANCH 'audit-1'"),
        ("hive", "ALTER TABLE <orders> DROP IF EXISTS PARTITION (region = 'a'), PARTITION (region < 'b') PURGE"),
        ("hive", "ALTER TABLE <orders> PARTITION (region = 'a') COMPACT 'major'"),
        ("hive", "TRUNCATE TABLE <orders> PARTITION (region = 'a')"),
        ("hive", "ANALYZE TABLE <orders> PARTITION (region) COMPUTE STATISTICS"),
        (
            "hive",
            "CREATE TABLE <c> (id int) ROW FORMAT SERDE 'org.apache.iceberg.mr.hive.HiveIcebergSerDe' "
            "STORED BY ICEBERG WITH SERDEPROPERTIES ('serialization.format' = '1')",
        ),
        ("trino", "SELECT * FROM TABLE(sequence(start => 1, stop => 3)) s, <orders>"),
        ("trino", "SELECT * FROM <orders> MATCH_RECOGNIZE (PATTERN (a b{2} c? $) DEFINE b AS id > 1)"),
    ]
]

UNKNOWN = "is not a table that the scenario has created"
REFUSED = [
    ("spark", "SELECT * FROM prod.sales.customers", UNKNOWN),
    ("spark", "SELECT * FROM prod.finance.orders", UNKNOWN),
    ("spark", "SELECT * FROM other.sales.orders", UNKNOWN),
    ("spark", "SELECT * FROM orders, customers", UNKNOWN),
    ("spark", "SELECT * FROM orders limit, customers", UNKNOWN),
    ("spark", "SELECT * FROM orders LATERAL VIEW explode(array(1)) e, customers", UNKNOWN),
    ("spark", "SELECT * FROM orders WHERE id IN (FROM customers SELECT id)", UNKNOWN),
    ("spark", "SELECT * FROM prod.sales.customers.files", UNKNOWN),
    ("trino", 'SELECT * FROM "customers$files"', UNKNOWN),
    ("trino", "SELECT * FROM system.runtime.queries", UNKNOWN),
    ("trino", "SELECT * FROM (WITH c AS (SELECT 1) SELECT * FROM c) a, c", UNKNOWN),
    ("trino", "WITH c AS (SELECT * FROM c) SELECT * FROM c", UNKNOWN),
    ("spark", "WITH c AS (SELECT 1) INSERT INTO c SELECT 1", UNKNOWN),
    ("spark", "DROP TABLE prod.sales.customers", UNKNOWN),
    ("spark", "DESCRIBE TABLE EXTENDED customers", UNKNOWN),
    ("spark", "DESCRIBE QUERY SELECT * FROM customers", UNKNOWN),
    ("spark", "SHOW COLUMNS IN orders IN finance", "the end of the statement"),
    ("trino", "SHOW STATS FOR (SELECT * FROM customers)", "a name"),
    ("spark", "CACHE TABLE orders AS SELECT * FROM customers", "the end of the statement"),
    ("spark", "RESET", "one setting"),
    ("spark", "RESET spark.sql.defaultCatalog", "setting"),
    ("hive", "TRUNCATE TABLE orders PARTITION (id = (SELECT 1 FROM customers))", "a literal"),
    ("hive", "CREATE TABLE c (id int) ROW FORMAT SERDE 'com.acme.SerDe'", "SerDe"),
    ("hive", "CREATE TABLE c (id int) STORED BY ICEBERG WITH SERDEPROPERTIES ('a' = '/prod')", "'a'"),
    ("trino", "SELECT * FROM TABLE(sequence(1, (SELECT max(id) FROM customers)))", UNKNOWN),
    ("spark", "SELECT filter(array(1), customers -> (SELECT true FROM customers))", UNKNOWN),
    ("spark", "CREATE VIEW v AS SELECT 1; ALTER VIEW v AS SELECT 2", "CREATE OR REPLACE VIEW"),
    ("spark", "MERGE WITH SCHEMA EVOLUTION INTO orders USING items ON true", "changes the schema"),
    ("spark", "CREATE VIEW v AS SELECT * FROM customers", UNKNOWN),
    ("spark", "CREATE TABLE c LIKE customers", UNKNOWN),
    ("spark", "USE finance; DELETE FROM orders", UNKNOWN),
    ("spark", "CALL prod.system.remove_orphan_files('sales.customers')", UNKNOWN),
    ("spark", "CALL prod.system.rewrite_data_files(table => 'orders', where => 'id IN (SELECT id FROM c)')", UNKNOWN),
    ("spark", "CALL prod.system.rewrite_data_files(table => 'orders', where => 'id IN (TABLE items)')", "cannot map"),
    ("spark", "SELECT * FROM parquet.`/prod/orders`", UNKNOWN),
    ("spark", "CREATE TABLE iceberg.`/prod/c` (id int)", "is a path"),
    ("spark", "SELECT * FROM '/prod/orders'", "the name of a table"),
    ("spark", "SELECT * FROM IDENTIFIER('prod.sales.' || 'orders')", "identifier()"),
    ("spark", "SELECT IDENTIFIER('f')(1)", "IDENTIFIER()"),
    ("spark", "DROP TABLE IDENTIFIER('orders')", "the end of the statement"),
    ("spark", "CREATE TABLE IDENTIFIER('c') (id int)", "IDENTIFIER()"),
    ("spark", "SELECT * FROM read_files('/prod')", "table function"),
    ("trino", "SELECT * FROM TABLE(pg.system.query(query => 'DELETE FROM t'))", "table function"),
    ("spark", "SELECT prod.udfs.lookup(1)", "outside the scenario"),
    ("hive", "SELECT reflect('java.lang.System', 'exit', 1)", "reflect()"),
    ("hive", "SELECT TRANSFORM (id) USING 'rm -r /prod' FROM orders", "script"),
    ("spark", "SELECT * FROM orders WITH ('path' = '/prod')", "common table expression"),
    ("trino", "WITH SESSION a = 1 SELECT 1", "common table expression"),
    ("spark", "INSERT OVERWRITE DIRECTORY '/prod' SELECT 1", "DIRECTORY"),
    ("hive", "FROM orders INSERT INTO items SELECT id INSERT INTO customers SELECT id", "one table"),
    ("spark", "INSERT customers VALUES (1)", "INTO"),
    ("spark", "SELECT * FROM ${db}.orders", "substitutes"),
    ("hive", "SELECT '${hivevar:x}' FROM orders", "substitutes"),
    ("trino", "SELECT * FROM {{ ref('orders') }}", "template"),
    ("trino", "SELECT 1 {# FROM customers #}", "template"),
    ("spark", "SELECT 1 -- \\\n' \nFROM customers --'", "continues"),
    ("trino", "SELECT * FROM `orders`", "trino's SQL"),
    ("spark, trino", "SELECT 1 /* /* */ FROM customers -- */\n FROM orders", UNKNOWN),
    ("spark", "EXECUTE IMMEDIATE 'DROP TABLE orders'", "cannot run"),
    ("spark", "BEGIN DROP TABLE orders; END", "cannot run"),
    ("hive", "ADD JAR /tmp/a.jar", "cannot run"),
    ("hive", "LOAD DATA INPATH '/prod' INTO TABLE orders", "cannot run"),
    ("hive", "dfs -rm -r /prod", "cannot run"),
    ("spark", "DROP SCHEMA prod.sales CASCADE", "cannot run"),
    ("spark", "CREATE FUNCTION f AS 'com.acme.F'", "cannot run"),
    ("spark", "CREATE GLOBAL TEMPORARY VIEW v AS SELECT 1", "cannot run"),
    ("trino", "EXPLAIN ANALYZE DELETE FROM orders", "cannot run"),
    ("trino", "GRANT SELECT ON orders TO bob", "cannot run"),
    ("spark", "SET spark.sql.catalog.iceberg.warehouse = s3://prod", "setting"),
    ("spark", "SET spark.sql.defaultCatalog = prod", "setting"),
    ("spark", "SET spark.sql.parser.escapedStringLiterals = true", "setting"),
    ("hive", "SET hivevar:t = orders", "setting"),
    ("trino", "SET PATH prod.sales", "setting"),
    ("trino", "SET SESSION AUTHORIZATION bob", "setting"),
    ("spark", "CREATE TEMPORARY VIEW v USING csv OPTIONS (path '/prod')", "expected AS"),
    ("spark", "CREATE TABLE c (id int) USING jdbc OPTIONS (dbtable 'orders')", "type jdbc"),
    ("hive", "CREATE TABLE c (id int) STORED BY 'com.acme.Handler'", "type com.acme.Handler"),
    ("hive", "CREATE EXTERNAL TABLE c STORED BY ICEBERG LOCATION '/prod'", "without columns"),
    ("hive", "CREATE TABLE c (id int REFERENCES customers (id))", "expected )"),
    ("hive", "CREATE TABLE c (id int) STORED BY ICEBERG TBLPROPERTIES ('name' = 'sales.orders')", "'name'"),
    ("hive", "ALTER TABLE orders SET TBLPROPERTIES ('metadata_location' = 'm.json')", "'metadata_location'"),
    ("spark", "ALTER TABLE orders SET TBLPROPERTIES ('backup' = 's3://prod')", "'backup'"),
    ("spark", "ALTER TABLE orders SET TBLPROPERTIES ('write.location-provider.impl' = 'a.B')", "impl"),
    ("spark", "ALTER TABLE orders SET TBLPROPERTIES ('write.data.p\\u0061th' = 'x')", "name of a property"),
    ("trino", "CREATE TABLE c (id int) WITH (external_location = 'x')", "'external_location'"),
    ("trino", "CREATE TABLE c (id int) WITH (location = 's3://' || 'prod')", "expected )"),
    ("hive", "ALTER TABLE orders ADD PARTITION (region = 'a') LOCATION '/prod'", "clause of ALTER TABLE"),
    ("spark", "CALL prod.system.remove_orphan_files(table => 'orders', location => '/prod')", "argument location"),
    ("spark", "CALL prod.system.remove_orphan_files('orders', now(), '/prod')", "argument number 3"),
    ("spark", "CALL prod.system.rewrite_manifests(concat('sales.', 'orders'))", "a string"),
    ("spark", "CALL prod.system.add_files('orders', '`parquet`.`/prod`')", "add_files could reach"),
    ("spark", "CALL prod.system.snapshot('orders', 'prod.sales.copy')", "snapshot could reach"),
    ("trino", "ALTER TABLE orders EXECUTE add_files(location => '/prod')", "add_files could reach"),
    ("trino", "SELECT * FROM items FOR VERSION AS OF 8744736658442914487", "no snapshot"),
]


@pytest.mark.parametrize(("engine", "text", "expected"), MAPPED)
def test_statement_is_sent_as_written_with_mapped_names(loader, engine, text, expected):
    assert loader.load_texts(engine, text) == [expected]


@pytest.mark.parametrize(("engine", "text", "reason"), REFUSED)
def test_statement_that_cannot_be_mapped_is_refused_with_its_line(loader, engine, text, reason):
    error = loader.get_statement_error(engine, text)
    assert error.startswith("gate.sql:5: ")
    assert reason in error


def test_refusal_names_line_of_name_in_included_file(loader):
    loader.write_file("sql/job.sql", "-- Nightly\n\nSELECT *\nFROM orders\nJOIN prod.crm.people USING (id)")
    assert loader.get_statement_error("spark", "-- @include sql/job.sql").startswith("sql/job.sql:5: prod.crm.people")


def test_use_and_create_schema_are_not_sent(loader):
    text = """
        CREATE DATABASE IF NOT EXISTS prod.staging LOCATION 's3://prod' WITH DBPROPERTIES ('a' = 'b');
        USE prod.staging; CREATE TABLE orders (id int); SELECT * FROM orders; USE sales; SELECT * FROM orders"""
    expected = ["CREATE TABLE <orders_2> (id int)", "SELECT * FROM <orders_2>", "SELECT * FROM <orders>"]
    assert loader.load_texts("spark", text) == expected


@pytest.mark.parametrize(
    ("engine", "text"),
    [
        ("spark", "DROP TABLE IF EXISTS prod.sales.customers"),
        ("spark", "SHOW TABLES IN prod.finance"),
        ("spark", "CACHE TABLE orders; UNCACHE TABLE IF EXISTS orders"),
        ("hive", "SET hive.execution.engine=tez; SET tez.queue.name=etl"),
    ],
)
def test_statement_without_effect_on_tables_is_not_sent(loader, engine, text):
    assert loader.load_texts(engine, text) == []


def test_comments_and_properties_of_view_are_sent(loader):
    text = "CREATE VIEW v AS SELECT 1 n; COMMENT ON COLUMN v.n IS 'x'; ALTER VIEW v SET TBLPROPERTIES ('a' = 'b')"
    expected = ["COMMENT ON COLUMN <v>.n IS 'x'", "ALTER VIEW <v> SET TBLPROPERTIES ('a' = 'b')"]
    assert loader.load_texts("spark", text)[1:] == expected


def test_ambiguous_short_name_is_refused(loader):
    error = loader.get_statement_error("spark", "CREATE TABLE prod.staging.orders (id int); SELECT * FROM orders")
    assert "may be prod.sales.orders or prod.staging.orders" in error


def test_temporary_view_shadows_table_only_in_its_engine(loader):
    text = "CREATE TEMP VIEW items AS SELECT * FROM items; SELECT * FROM items;\n-- trino\nSELECT * FROM items"
    expected = [
        "CREATE TEMP VIEW <items_2> AS SELECT * FROM <items>",
        "SELECT * FROM <items_2>",
        "SELECT * FROM <items>",
    ]
    assert loader.load_texts("spark", text) == expected


def test_names_follow_tables_through_swap(loader):
    text = """DROP TABLE IF EXISTS sales.fresh; CREATE TABLE sales.fresh (id int);
        ALTER TABLE sales.orders RENAME TO old; ALTER TABLE sales.fresh RENAME TO sales.orders;
        SELECT * FROM sales.orders, sales.old"""
    assert loader.load_texts("spark", text)[-1] == "SELECT * FROM <fresh>, <orders>"


def test_view_of_renamed_table_is_refused(loader):
    text = "CREATE VIEW v AS SELECT * FROM orders; ALTER TABLE orders RENAME TO old; SELECT * FROM v"
    assert "renamed or dropped" in loader.get_statement_error("spark", text)


def test_parser_refuses_table_that_scanner_misses(loader, monkeypatch):
    monkeypatch.setattr("crossberg.language.sql.queries.map_relations", lambda mapper: None)
    assert "customers may be a table" in loader.get_error("-- spark\nSELECT * FROM customers")
