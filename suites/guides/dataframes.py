"""The walkthrough of Spark DataFrames on Iceberg, with data of our own, on local files in place of HDFS.

Spark Connect cannot reach `SparkActions`, so the scenarios call the procedures that wrap it.
"""

from crossberg import Table, col, scenario

EVENTS = "id int, level string, message string"
BATCHES = [[(1, "info", "up"), (2, "warn", "slow")], [(3, "info", "fine")], [(4, "error", "down")]]


def render_dataframe(rows: list[tuple[object, ...]]) -> str:
    return f"spark.createDataFrame({rows!r}, {EVENTS!r})"


def append_three_batches(t: Table) -> object:
    t.create(EVENTS, partition="level")
    snapshots = []
    for name, rows in zip(["first", "second", "third"], BATCHES, strict=True):
        with t.spelled(render_dataframe(rows) + '.sortWithinPartitions("level").writeTo("{t}").append()', "python"):
            t.insert(*rows)
        snapshots.append(t.snapshot(name))
    return snapshots[0]


@scenario("guides/dataframes-read", feature="guides", writers=["spark"])
def read_with_options(t: Table) -> None:
    """Reads as of a time and of a snapshot, between two snapshots, and of metadata tables."""
    first = append_three_batches(t)

    def query_load(name: str, options: str, suffix: str = "", chained_call: str = "", **expected: object) -> None:
        text = f'spark.read.format("iceberg"){options}.load("{{t}}{suffix}"){chained_call}'
        t.query(name, text, reader="spark", interface="python", **expected)

    query_load("as-of-timestamp", '.option("as-of-timestamp", {first.millis})', at=first)
    query_load("snapshot-id", '.option("snapshot-id", {first.id})', at=first)
    between = '.option("start-snapshot-id", {first.id}).option("end-snapshot-id", {%s.id})'
    query_load("incremental", between % "second", rows=BATCHES[1])
    records = '.selectExpr("sum(record_count)")'
    query_load("files", "", ".files", records, columns="n long", rows=[(4,)])
    query_load(
        "files by snapshot-id", '.option("snapshot-id", {first.id})', ".files", records, columns="n long", rows=[(2,)]
    )
    query_load(
        "files by versionAsOf", '.option("versionAsOf", {first.id})', ".files", records, columns="n long", rows=[(2,)]
    )
    t.overwrite((5, "warn", "replaced"), dynamic=True)
    t.snapshot("overwritten")
    query_load("incremental, appends only", between % "overwritten", rows=BATCHES[1] + BATCHES[2])


@scenario("guides/dataframes-write", feature="guides", writers=["spark"], filters=3)
def write_with_write_to(t: Table) -> None:
    """`writeTo` creates an ORC table at a location, appends, and overwrites by partition and by filter."""
    source = t.other("source")
    source.create(EVENTS)
    source.insert(*BATCHES[0])
    options = '.tableProperty("write.format.default", "orc").tableProperty("format-version", "2")'
    create = f'spark.table("{{source}}").writeTo("{{t}}"){options}.tableProperty("location", "{{t.location}}")'
    with t.spelled(create + '.partitionedBy("level").create()', "python"):
        t.create(source, format="orc", located=True, partition="level")
    with t.spelled(render_dataframe(BATCHES[2]) + '.writeTo("{t}").append()', "python"):
        t.insert(*BATCHES[2])
    with t.spelled(render_dataframe(BATCHES[1]) + '.writeTo("{t}").overwritePartitions()', "python"):
        t.overwrite(*BATCHES[1], dynamic=True)
    new_row = (5, "warn", "calm")
    overwrite = render_dataframe([new_row]) + '.writeTo("{t}").overwrite(col("level") == "warn")'
    with t.spelled(f"from pyspark.sql.functions import col\n{overwrite}", "python"):
        t.overwrite(new_row, where=col("level") == "warn")
    t.check()
    t.query("through the Thrift server", "SELECT * FROM {t}", reader="spark", interface="thrift")


@scenario("guides/dataframes-maintain", feature="guides", writers=["spark"], filters=0)
def maintain_table(t: Table) -> None:
    """Rewrites the files that match a filter to a target size, expires snapshots and deletes orphans."""
    first = append_three_batches(t)
    options = "map('target-file-size-bytes', '536870912', 'min-input-files', '2')"
    arguments = f"table => '{{namespace}}.{{t.name}}', where => 'level = \"info\"', options => {options}"
    with t.spelled(f"CALL {{catalog}}.system.rewrite_data_files({arguments})"):
        t.maintain("compact")
    t.query("one file for each level", "SELECT count(*) FROM {t}.files", reader="spark", columns="n long", rows=[(3,)])
    t.maintain("expire-snapshots")
    t.plant_orphan()
    t.maintain("remove-orphans")
    t.prove("orphan", False)
    t.check(first)
