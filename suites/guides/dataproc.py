"""Google's walkthrough for Dataproc Metastore, with data of our own, on local files in place of GCS.

Spark Connect cannot reach Iceberg's Java API, so SQL replaces `HiveCatalog.createTable`,
`HadoopTables.create` and `updateSchema`.
"""

from crossberg import Table, scenario

STUDENTS = "id int, name string, major string"
FIRST_ROWS = [(1, "Ada", "Mathematics"), (2, "Grace", "Physics")]
LATER_ROWS = [(3, "Edsger", "Physics", 2.5), (4, "Barbara", "Logic", None)]
ALL_ROWS = [*((*row, None) for row in FIRST_ROWS), *LATER_ROWS]
GRADED = f"{STUDENTS}, grade double"
HADOOP_CATALOG = {
    "": "org.apache.iceberg.spark.SparkCatalog",
    ".type": "hadoop",
    ".warehouse": "{folder}",
    ".cache-enabled": "false",
}
HANDLER = "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler"


def render_save(rows: list[tuple[object, ...]], columns: str, mode: str, target: str) -> str:
    return f'spark.createDataFrame({rows!r}, {columns!r}).write.format("iceberg").mode("{mode}").save("{target}")'


def render_load(target: str, option: str = "") -> str:
    return f'spark.read.format("iceberg"){option}.load("{target}")'


def query_metadata_tables(t: Table, target: str) -> None:
    """Query each metadata table. `target` contains {} as a placeholder for the table's name."""
    queries = {
        "history": ("count(*)", 3),
        "snapshots": ("count_if(operation = 'append')", 2),
        "manifests": ("sum(added_data_files_count)", 4),
        "files": ("sum(record_count)", 4),
    }
    for name, (expression, expected) in queries.items():
        text = f"{render_load(target.replace('{}', name))}.selectExpr({expression!r})"
        t.query(name, text, reader="spark", interface="python", columns="n long", rows=[(expected,)])


@scenario("guides/dataproc-spark", feature="guides", writers=["spark"], filters=0)
def run_spark_on_metastore(t: Table) -> None:
    """Spark overwrites, adds a column, appends twice, and loads the metadata tables and an old snapshot."""
    t.create(STUDENTS, partition="id", properties={"engine.hive.enabled": "true"})
    with t.spelled(render_save(FIRST_ROWS, STUDENTS, "overwrite", "{t}"), "python"):
        t.overwrite(*FIRST_ROWS)
    first = t.snapshot("first")
    t.add_column("grade double")
    for row in LATER_ROWS:
        with t.spelled(render_save([row], GRADED, "append", "{t}"), "python"):
            t.insert(row)
    t.check()
    query_metadata_tables(t, "{t}.{}")
    t.query(
        "snapshot-id",
        render_load("{t}", '.option("snapshot-id", {first.id})'),
        reader="spark",
        interface="python",
        at=first,
    )


@scenario("guides/dataproc-hadoop-table", feature="guides", writers=["spark"])
def run_spark_on_hadoop_table(t: Table) -> None:
    """Spark writes a path-based table, which Hive then reads through an overlay table."""
    name, path = "paths.tables.{t.name}", "{folder}/tables/{t.name}"
    for key, value in HADOOP_CATALOG.items():
        t.sql(f"SET `spark.sql.catalog.paths{key}` = {value}", changes_rows=False)
    t.sql(f"CREATE TABLE {name} ({STUDENTS}) USING iceberg PARTITIONED BY (id)", changes_rows=False)
    t.sql(render_save(FIRST_ROWS, STUDENTS, "overwrite", path), interface="python", changes_rows=False)
    t.sql(f"ALTER TABLE {name} ADD COLUMN grade double", changes_rows=False)
    for row in LATER_ROWS:
        t.sql(render_save([row], GRADED, "append", path), interface="python", changes_rows=False)
    t.query("load", render_load(path), reader="spark", interface="python", columns=GRADED, rows=ALL_ROWS)
    query_metadata_tables(t, path + "#{}")
    overlay = (
        f"CREATE EXTERNAL TABLE {{t}} STORED BY '{HANDLER}' LOCATION '{path}' TBLPROPERTIES ('iceberg.catalog'='%s')"
    )
    with t.given("hive"):
        t.sql(overlay % "location_based_table", changes_rows=False)
    t.query("overlay", "SELECT * FROM {t}", reader="hive", columns=GRADED, rows=ALL_ROWS)


SESSION_SETTINGS = {
    "as-written": ("true", "false"),
    "hive-not-enabled": ("false", "false"),
    "vectorized": ("true", "true"),
}


@scenario("guides/dataproc-hive", feature="guides", writers=["hive"], params={"session": SESSION_SETTINGS})
def query_from_hive(t: Table, session: tuple[str, str]) -> None:
    """Over the HiveServer2 protocol, Hive sets its session up, then describes and selects Spark's table."""
    hive_enabled, vectorized = session
    # gzip was the default when the guide was written; for zstd, Hive's own reader needs Hadoop's native library.
    properties = {"engine.hive.enabled": hive_enabled, "write.parquet.compression-codec": "gzip"}
    with t.given("spark"):
        t.create(STUDENTS, partition="id", properties=properties)
        t.insert(*FIRST_ROWS)
    t.sql("ADD JAR ${hiveconf:crossberg.iceberg.jar}", changes_rows=False)
    t.sql("SET iceberg.engine.hive.enabled=true", changes_rows=False)
    t.sql(f"SET hive.vectorized.execution.enabled={vectorized}", changes_rows=False)
    t.sql("DESCRIBE FORMATTED {t}", changes_rows=False)
    t.query("select", "SELECT * FROM {t}", reader="hive")
    t.query("select in a job", "SELECT * FROM {t} ORDER BY id", reader="hive")


@scenario("guides/dataproc-presto", feature="guides", writers=["presto", "trino"], filters=0)
def roll_back_in_presto(t: Table) -> None:
    """Presto creates a table partitioned by two columns, inserts three times, lists the snapshots and rolls back."""
    t.create(STUDENTS, partition="major, name")
    t.insert(FIRST_ROWS[0])
    first = t.snapshot("first")
    t.insert(FIRST_ROWS[1])
    t.insert((3, "Edsger", "Physics"))
    t.metadata("snapshots")
    with t.spelled("CALL {catalog}.system.rollback_to_snapshot('{namespace}', '{t.name}', {first.id})"):
        t.rollback(first)
    t.check()
