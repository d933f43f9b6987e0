"""Spark's DataFrame API, read back by every engine."""

from crossberg import Table, col, scenario

SALES = "id int, amount long, region string"
OLD_ROWS = [(1, 10, "east"), (2, None, "west"), (3, 30, None)]
NEW_ROWS = [(8, 80, "east"), (9, 90, "east")]
IMPORTS = "from pyspark.sql.functions import bucket, col\n"


def render_dataframe(rows: list[tuple[object, ...]], columns: str = SALES) -> str:
    return f"spark.createDataFrame({rows!r}, {columns!r})"


def use_python_text(t: Table, text: str) -> object:
    return t.spelled(text, "python")


def create_sales_table(t: Table) -> None:
    t.create(SALES, partition="region")
    t.insert(*OLD_ROWS)


@scenario(
    "dataframe/append",
    feature="dataframes",
    writers=["spark"],
    params={
        "call": {
            "v2": 'writeTo("{t}").append()',
            "v1": 'write.format("iceberg").mode("append").save("{t}")',
            "insert-into": 'write.insertInto("{t}")',
        }
    },
    filters=3,
    cover=0,
    always=["v2", "v1"],
)
def append_dataframe(t: Table, call: str) -> None:
    """Each of the three append APIs appends the rows."""
    create_sales_table(t)
    with use_python_text(t, f"{render_dataframe(NEW_ROWS)}.{call}"):
        t.insert(*NEW_ROWS)


@scenario("dataframe/append-by-name", feature="dataframes", writers=["spark"], filters=3)
def append_by_name(t: Table) -> None:
    """Columns are matched by name, not by position."""
    create_sales_table(t)
    with use_python_text(
        t, render_dataframe([("east", 80, 8)], "region string, amount long, id int") + '.writeTo("{t}").append()'
    ):
        t.insert((8, 80, "east"))


@scenario("dataframe/overwrite-partitions", feature="dataframes", writers=["spark"], filters=3)
def overwrite_partitions(t: Table) -> None:
    """Only the partitions that get rows are replaced."""
    create_sales_table(t)
    with use_python_text(t, render_dataframe(NEW_ROWS) + '.writeTo("{t}").overwritePartitions()'):
        t.overwrite(*NEW_ROWS, dynamic=True)


@scenario("dataframe/overwrite-filter", feature="dataframes", writers=["spark"], filters=3)
def overwrite_by_filter(t: Table) -> None:
    """The rows that match the filter are replaced."""
    create_sales_table(t)
    with use_python_text(
        t, IMPORTS + render_dataframe(NEW_ROWS) + '.writeTo("{t}").overwrite(col("region") == "east")'
    ):
        t.overwrite(*NEW_ROWS, where=col("region") == "east")


@scenario(
    "dataframe/create",
    feature="dataframes",
    writers=["spark"],
    params={"call": ["create", "createOrReplace"]},
    filters=3,
    cover=0,
    always=["create"],
)
def create_from_dataframe(t: Table, call: str) -> None:
    """A table is created from a DataFrame, with hidden partitions."""
    source = t.other("source")
    create_sales_table(source)
    text = IMPORTS + f'spark.table("{{source}}").writeTo("{{t}}").partitionedBy(bucket(4, "id")).{call}()'
    if call == "createOrReplace":
        t.create("other string")
    with use_python_text(t, text):
        t.create(source, partition="bucket(4, id)", replace=call == "createOrReplace")


@scenario("dataframe/read", feature="dataframes", writers=["spark", "trino"], filters=0)
def read_dataframe(t: Table) -> None:
    """The DataFrame reader's entry points and time travel options return the expected rows."""
    t.create(SALES)
    t.insert(*OLD_ROWS)
    first = t.snapshot("first")
    t.insert(*NEW_ROWS)
    render_load = 'spark.read.format("iceberg"){}.load("{{t}}")'.format
    t.query("table", 'spark.table("{t}")', reader="spark", interface="python")
    t.query("load", render_load(""), reader="spark", interface="python")
    t.query(
        "versionAsOf", render_load('.option("versionAsOf", {first.id})'), reader="spark", interface="python", at=first
    )
