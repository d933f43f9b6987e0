"""Adding and overwriting rows."""

from crossberg import Table, col, scenario

SALES = "id int, amount long, region string"
ROWS = [(1, 10, "east"), (2, None, "west"), (3, 30, "east"), (4, 40, None)]


@scenario("insert/values", feature="write-insert", versions=(2, 3), tags=["smoke.v2", "iceberg-matrix"])
def insert_values(t: Table) -> None:
    """Each INSERT appends its rows to another engine's table, duplicates included."""
    with t.given():
        t.create(SALES)
    t.insert(*ROWS)
    t.insert((5, 10, "east"))


@scenario("insert/duplicates", feature="write-insert", filters=3, tags=["exhaustive"])
def insert_duplicates(t: Table) -> None:
    """Equal rows, and rows of nothing but NULL, are all kept."""
    t.create("id int, name string")
    t.insert((1, "a"), (1, "a"), (None, None), (None, None))


@scenario("insert/from-select", feature="write-insert", filters=0)
def insert_from_select(t: Table) -> None:
    """INSERT ... SELECT copies the matching rows from an ORC table."""
    source = t.other("source")
    with t.given():
        source.create(SALES, format="orc")
        source.insert(*ROWS)
        t.create(SALES, partition="region")
    t.insert_from(source, col("id") > 1)


@scenario("insert/from-itself", feature="write-insert", filters=0, tags=["exhaustive"])
def insert_from_same_table(t: Table) -> None:
    """A table can be appended to itself; selecting nothing changes nothing."""
    with t.given():
        t.create(SALES)
        t.insert(*ROWS)
    t.insert_from(t, col("id") > 99)
    t.insert_from(t, col("region") == "east")


@scenario("insert/named-columns", feature="write-insert", filters=3)
def insert_named_columns(t: Table) -> None:
    """Values go to the columns named, in that order, and the others are NULL."""
    with t.given():
        t.create("id int, low long, high long, note string")
    t.insert((9, 1, 5), columns=["high", "id", "low"])


@scenario("insert/taking-turns", feature="write-insert", writers=["spark"])
def insert_from_each_engine(t: Table) -> None:
    """Each engine appends to the same table in turn, and none loses another's rows."""
    t.create(SALES, partition="region")
    for number, engine in enumerate(["hive", "trino", "presto", "hive", "spark"]):
        t.insert((number, number * 10, "east"), (number + 10, None, "west"), by=engine)


@scenario(
    "insert/overwrite-all",
    feature="write-insert",
    params={"partition": {"flat": "", "partitioned": "region"}},
    cover=0,
    always=["partitioned"],
)
def overwrite_all_rows(t: Table, partition: str) -> None:
    """A static overwrite without a filter replaces every row."""
    with t.given():
        t.create(SALES, partition=partition)
        t.insert(*ROWS)
    t.overwrite((9, 90, "east"))
    t.expect((9, 90, "east"))


@scenario("insert/overwrite-partition", feature="write-insert")
def overwrite_partition(t: Table) -> None:
    """A static overwrite of one partition leaves the others."""
    with t.given():
        t.create(SALES, partition="region")
        t.insert(*ROWS)
    t.overwrite((9, 90, "east"), where=col("region") == "east")


@scenario(
    "insert/overwrite-dynamic",
    feature="write-insert",
    params={"partition": ["region", "truncate(2, id)"]},
    cover=0,
    always=["region"],
)
def overwrite_dynamic_partitions(t: Table, partition: str) -> None:
    """A dynamic overwrite replaces just the partitions that get rows, the NULL partition too."""
    with t.given():
        t.create(SALES, partition=partition)
        t.insert(*ROWS)
    t.overwrite((3, 90, "east"), (9, 91, None), dynamic=True)


INVALID_VALUES = {
    "null-in-required": ("v int not null", "v int", None),
    "null-in-required-field": ("v struct<a: int not null>", "v struct<a: int>", (None,)),
    "int-overflow": ("v int", "v long", 2**31),
    "decimal-overflow": ("v decimal(4,2)", "v decimal(9,2)", "100.00"),
    "text-as-number": ("v int", "v string", "twelve"),
    "impossible-date": ("v date", "v string", "2023-02-30"),
}


@scenario("insert/invalid", feature="rejects-invalid", params={"case": INVALID_VALUES}, filters=0)
def reject_invalid_value(t: Table, case: tuple[str, str, object]) -> None:
    """A value that the column cannot hold is refused, never altered."""
    column, literal_column, value = case
    with t.given():
        t.create(f"id int, {column}")
    with t.rejects():
        t.insert((1, value), types=f"id int, {literal_column}")
    t.query("nothing was stored", "SELECT * FROM {t}", reader="spark")


@scenario("insert/after-column-changes", feature="write-insert", formats=("orc",))
def insert_after_column_changes(t: Table) -> None:
    """An engine that cannot alter a table can still write to one that another has altered."""
    with t.given():
        t.create("id int, gone string, small int, point struct<x: int, y: int>, region string", partition="region")
        t.insert((1, "old", 5, (1, 2), "east"))
        t.drop_column("gone")
        t.widen("small", "long")
        t.rename_column("point.x", "across")
        t.add_column("point.z int")
        t.rename_column("region", "area")
        t.move_column("area", after="id")
    t.insert((2, "west", 2**40, (3, 4, 5)))


@scenario("insert/after-spec-changes", feature="write-insert", versions=(1, 2), cover=0)
def insert_after_spec_changes(t: Table) -> None:
    """New files follow the current spec, whichever engine changed it; in v1 a dropped field remains as void."""
    with t.given():
        t.create(SALES, partition="region")
        t.insert(*ROWS[:2])
        t.drop_partition_field("region")
        t.add_partition_field("bucket(4, id)")
    t.insert(*ROWS[2:])


@scenario("insert/ending-in-emoji", feature="write-insert", filters=0)
def insert_trailing_emoji(t: Table) -> None:
    """A statement can end in characters that UTF-16 needs two code units for."""
    t.create("id int, note string")
    t.insert((1, "😀" * 16 + "z"))
