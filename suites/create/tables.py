"""Creating, renaming and dropping tables."""

from crossberg import ALL_FORMATS, Table, col, scenario

ROWS = [(1, "apple"), (2, None), (3, "pear")]


@scenario(
    "create/table",
    feature="table-creation",
    formats=ALL_FORMATS,
    versions=(1, 2),
    cover=0,
    always=["parquet.v2", "avro.v1"],
    filters=3,
    tags=["smoke.parquet.v2", "iceberg-matrix.parquet.v2"],
)
def create_table(t: Table) -> None:
    """The table has the file format and format version that were requested."""
    t.create("id int, name string")
    t.insert(*ROWS)


@scenario("create/v3-table", feature="format-v3", versions=(3,), tags=["iceberg-matrix", "core"])
def create_v3_table(t: Table) -> None:
    """A table created as format v3 is stored as v3."""
    t.create("id int, name string")
    t.insert(*ROWS)


@scenario("create/v3-canary", feature="format-v3", versions=(3,), writers=["spark"], filters=0, tags=["canary", "core"])
def create_v3_canary(t: Table) -> None:
    """Every engine reads one v3 table, even an engine that skips the other v3 tables because it hangs on them."""
    t.create("id int, name string")
    t.insert(*ROWS)


@scenario("create/empty", feature="table-creation", filters=3)
def create_empty_table(t: Table) -> None:
    """A table without a snapshot has its columns and no rows."""
    t.create("id long, amount decimal(9,2), region string", partition="region")


@scenario(
    "create/as-select",
    feature="table-creation",
    params={"partition": {"flat": "", "partitioned": "bucket(2, id), day"}},
    filters=3,
    cover=0,
    always=["flat"],
)
def create_as_select(t: Table, partition: str) -> None:
    """CREATE TABLE AS keeps the source's types and rows."""
    source = t.other("source")
    with source.given():
        source.create("id long, price decimal(9,2), tags list<string>, day date", format="parquet")
        source.insert((1, "9.99", ["a", None], "1969-12-31"), (2, None, None, None), (3, "-0.01", [], "2024-02-29"))
    t.create(source, partition=partition)


@scenario("create/replace", feature="table-creation")
def replace_table(t: Table) -> None:
    """A replaced table has only the new columns and rows, and keeps its history."""
    with t.given():
        t.create("id int, name string", partition="name")
        t.insert(*ROWS)
    before = t.snapshot()
    t.create("id long, score double", replace=True)
    t.insert((7, 0.5))
    t.check(before)


@scenario("create/replace-as-select", feature="table-creation", tags=["exhaustive"])
def replace_as_select(t: Table) -> None:
    """Replacing with a select swaps the rows in one step, even where a column keeps its name and changes type."""
    source = t.other("source")
    with t.given():
        t.create("id int, name string")
        t.insert(*ROWS)
        source.create("id int, name date")
        source.insert((8, "2024-01-01"), (9, None))
    t.create(source, replace=True)


@scenario("create/twice", feature="rejects-invalid", filters=0)
def create_existing_table(t: Table) -> None:
    """Creating a table that exists fails, and leaves it as it was."""
    with t.given():
        t.create("id int, name string")
        t.insert(*ROWS)
    with t.rejects():
        t.create("other long")


@scenario("create/location", feature="table-creation", filters=0)
def create_at_location(t: Table) -> None:
    """A table is stored at the requested location."""
    t.create("id int, name string", located=True)
    t.insert(*ROWS)


PROPERTIES = {"icebergs": {"commit.retry.num-retries": "7"}, "custom": {"team": "it's ours"}}


@scenario("create/properties", feature="table-creation", params={"properties": PROPERTIES}, filters=0)
def create_with_properties(t: Table, properties: dict[str, str]) -> None:
    """Table properties are stored as given."""
    t.create("id int, name string", properties=properties)


@scenario("create/set-properties", feature="table-creation", filters=0)
def set_properties(t: Table) -> None:
    """A property set after creation is stored in the table's metadata."""
    with t.given():
        t.create("id int, name string")
        t.insert(*ROWS)
    t.set_properties({"commit.retry.num-retries": "7"})


@scenario("create/comments", feature="table-creation", filters=0)
def create_with_comments(t: Table) -> None:
    """Comments on the table and on a column are stored."""
    t.create("id int, name string", comment="It's fruit")
    t.comment_column("name", "As on the label")


@scenario("create/required", feature="table-creation", filters=3)
def create_required_column(t: Table) -> None:
    """NOT NULL makes a column required."""
    t.create("id int not null, name string")
    t.insert(*ROWS)


@scenario(
    "create/sorted",
    feature="table-creation",
    params={"order": {"ascending": "name", "descending": "name desc"}},
    filters=0,
)
def create_sorted_table(t: Table, order: str) -> None:
    """The sort order is stored, and the table's first file follows it."""
    t.create("id int, name string", order=order)
    t.insert((1, "pear"), (2, "apple"), (3, None), (4, "quince"))


QUOTED_COLUMNS = {
    "keywords": "`select` int, `order` string, `date` date",
    "punctuation": "`a b` int, `x-y` string, `1st` date",
    "dotted": "`a.b` int, `c,d` string, `e:f` date",
    "accents": "`größe` int, `名前` string, `_x` date",
    "mixed-case": "`Total` int, `lastName` string, `DAY` date",
}


@scenario(
    "create/awkward-names",
    feature="table-creation",
    params={"columns": QUOTED_COLUMNS},
    formats=("parquet", "avro"),
    cover=0,
    always=["dotted.parquet", "mixed-case.parquet"],
    filters=3,
)
def insert_into_quoted_columns(t: Table, columns: str) -> None:
    """Columns whose names need quoting, or are invalid in Avro, are written and read correctly."""
    with t.given():
        t.create(f"id int, {columns}")
    t.insert((1, 10, "one", "2024-01-01"), (2, None, None, None))


@scenario("create/rename", feature="catalog-integration", filters=0, tags=["iceberg-matrix"])
def rename_table(t: Table) -> None:
    """A table that another engine created keeps its rows under a new name, and accepts inserts."""
    with t.given():
        t.create("id int, name string")
        t.insert(*ROWS)
    t.rename("renamed")
    t.insert((4, "quince"))


@scenario("create/drop", feature="catalog-integration")
def drop_table(t: Table) -> None:
    """A table that another engine created is visible to no engine after it is dropped."""
    with t.given():
        t.create("id int, name string")
        t.insert(*ROWS)
    t.drop()


@scenario("create/recreate", feature="catalog-integration", filters=0, tags=["exhaustive"])
def recreate_table(t: Table) -> None:
    """A new table has no data or schema of a dropped table of the same name."""
    t.create("id int, name string")
    t.insert(*ROWS)
    t.drop(by="spark")
    t.create("id int, name long")
    t.insert((1, 100))
    t.filter(col("name") == 100)


@scenario("create/sorted-by-field", feature="table-creation", writers=["spark", "trino"], filters=0)
def create_sorted_by_field(t: Table) -> None:
    """A field of a struct can be the sort key."""
    t.create("id int, s struct<x: int, y: int>", order="s.y")
    t.insert((1, (1, 30)), (2, (2, 10)), (3, (3, 20)))


@scenario(
    "create/transform-of-awkward-name", feature="hidden-partitioning", writers=["spark", "trino", "presto"], filters=0
)
def partition_by_quoted_column(t: Table) -> None:
    """A column whose name needs quotes can be a partition source."""
    t.create("id int, `sold on` date", partition="month(`sold on`)")
    t.insert((1, "2024-02-29"), (2, None))
