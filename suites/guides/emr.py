"""Amazon's walkthrough for Spark on EMR, with data of our own, on the metastore and local files."""

from crossberg import Table, col, scenario

ORDERS = "id string, placed string, updated string"
ROWS = [("100", "2015-01-01", "2015-01-01T13:51:39Z"), ("101", "2015-01-02", None)]
CATALOGS = {"spark-catalog": "{t}", "session-catalog": "spark_catalog.{namespace}.{t.name}"}


@scenario("guides/emr", feature="guides", writers=["spark"], params={"table": CATALOGS}, filters=3)
def run_walkthrough(t: Table, table: str) -> None:
    """Spark creates at a location, appends a DataFrame, reads by `load` and SQL, and uses the SQL extensions."""
    with t.spelled(f"CREATE TABLE IF NOT EXISTS {table} ({ORDERS}) USING iceberg LOCATION '{{t.location}}'"):
        t.create(ORDERS, located=True)
    with t.spelled(f'spark.createDataFrame({ROWS!r}, {ORDERS!r}).writeTo("{table}").append()', "python"):
        t.insert(*ROWS)
    t.query("load", f'spark.read.format("iceberg").load("{table}")', reader="spark", interface="python")
    t.query("sql", f"SELECT * FROM {table} LIMIT 10", reader="spark")
    with t.spelled(f"ALTER TABLE {table} CREATE TAG loaded"):
        loaded = t.tag("loaded")
    with t.spelled(f"UPDATE {table} SET updated = 'later' WHERE id = '101'"):
        t.update({"updated": "later"}, col("id") == "101")
    t.query("tag", f"SELECT * FROM {table} VERSION AS OF 'loaded'", reader="spark", at=loaded)
    t.check()


@scenario("guides/emr-session-catalog", feature="guides", writers=["spark"], filters=0)
def read_through_session_catalog(t: Table) -> None:
    """SparkSessionCatalog serves a table that is not Iceberg's; SparkCatalog does not."""
    plain = t.other("plain")
    plain.create(ORDERS, plain=True)
    plain.insert(*ROWS)
    plain.query("through the session catalog", "SELECT * FROM {plain}", reader="spark")
    with plain.rejects():
        plain.sql("SELECT * FROM cached.{namespace}.{plain.name}")
    t.create(plain)
