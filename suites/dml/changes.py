"""Deleting, updating and merging rows, in place and by delete files."""

from collections.abc import Callable

from crossberg import Table, col, edge_rows, scenario

FEATURE = "write-merge-update-delete"
SALES = "id int, amount long, region string"
ROWS = [(1, 10, "east"), (2, 20, "east"), (3, None, "east"), (4, 40, "west"), (5, 50, "west"), (6, 60, None)]
Change = Callable[[Table], None]
CHANGES: dict[str, Change] = {
    "delete": lambda t: t.delete(col("amount") == 10),
    "update": lambda t: t.update({"amount": 99, "region": "west"}, col("id") <= 2),
    "merge": lambda t: t.merge((2, 22, "east"), (4, None, "north"), (7, 70, None)),
}


def get_mode_properties(mode: str) -> dict[str, str]:
    return {f"write.{operation}.mode": mode for operation in CHANGES}


MERGE_ON_READ = get_mode_properties("merge-on-read")


def create_sales_table(t: Table, properties: dict[str, str] | None = None, partition: str = "region") -> None:
    with t.given():
        t.create(SALES, partition=partition, properties=properties)
        t.insert(*ROWS)


@scenario(
    "dml/copy-on-write",
    feature="copy-on-write",
    params={"change": CHANGES},
    filters=3,
    tags=["iceberg-matrix.update"],
)
def change_with_copy_on_write(t: Table, change: Change) -> None:
    """The affected files are rewritten, and no delete file is left for readers to apply."""
    create_sales_table(t, get_mode_properties("copy-on-write"))
    change(t)
    t.prove("delete-files", False)


@scenario(
    "dml/merge-on-read",
    feature="merge-on-read",
    params={"change": CHANGES},
    formats=("parquet", "orc"),
    cover=0,
    always=["delete.orc", "update.parquet"],
    tags=["iceberg-matrix.update.parquet"],
)
def change_with_merge_on_read(t: Table, change: Change) -> None:
    """The change is stored as position deletes, which every reader must apply."""
    create_sales_table(t, MERGE_ON_READ)
    change(t)
    t.prove("position-deletes")


@scenario(
    "dml/deletion-vectors",
    feature="deletion-vectors",
    params={"change": CHANGES},
    versions=(3,),
    tags=["iceberg-matrix.delete"],
    cover=0,
    always=["delete"],
)
def write_deletion_vectors(t: Table, change: Change) -> None:
    """In v3 the change is stored as a deletion vector, merged with the file's earlier one."""
    create_sales_table(t, MERGE_ON_READ)
    with t.given():
        t.delete(col("id") == 3)
    change(t)
    t.prove("deletion-vectors")


@scenario("dml/avro-deletes", feature="position-deletes", formats=("avro",), writers=["spark", "trino"], filters=3)
def write_avro_deletes(t: Table) -> None:
    """Avro files have no row index, and their position deletes no statistics."""
    create_sales_table(t, MERGE_ON_READ)
    CHANGES["merge"](t)
    t.filter(col("region") < "north")
    t.prove("position-deletes")


@scenario("dml/vectors-after-upgrade", feature="deletion-vectors")
def write_vectors_after_upgrade(t: Table) -> None:
    """A new deletion vector includes the position deletes from before the upgrade."""
    create_sales_table(t, MERGE_ON_READ)
    with t.given():
        t.delete(col("id") == 3)
        t.upgrade(3)
    t.delete(col("id") == 1)
    t.prove("deletion-vectors")


@scenario("dml/stacked-deletes", feature="position-deletes", tags=["iceberg-matrix"])
def delete_from_two_engines(t: Table) -> None:
    """Two engines' position deletes apply to one file, and not to a row inserted again later."""
    create_sales_table(t, MERGE_ON_READ, partition="")
    with t.given():
        t.maintain("compact")  # an INSERT may write a file for each row, which a DELETE would drop whole
        t.delete(col("id") == 6)
    t.delete(col("id").is_in(1, 3))
    t.insert(ROWS[0])
    t.prove("position-deletes")


@scenario("dml/deletes-across-row-groups", feature="position-deletes", tags=["exhaustive"])
def delete_across_row_groups(t: Table) -> None:
    """Positions count from the start of the file, also when a filter skips row groups."""
    with t.given():
        t.create("id int, level int", properties=MERGE_ON_READ | {"write.parquet.row-group-size-bytes": "100"})
        t.insert(*((n, n // 110) for n in range(330)))
        t.maintain("compact")  # an INSERT may spread the rows over files of one row group each
        t.prove("row-groups")
    t.delete((col("id") > 215) & (col("id") < 225))
    t.prove("position-deletes")


DELETE_CONDITIONS = {
    "partition": col("region") == "east",
    "null-partition": col("region").is_null(),
    "below": col("region") < "north",
    "nothing": col("id") > 99,
    "unequal": col("amount") != 20,
}


@scenario(
    "dml/delete",
    feature=FEATURE,
    params={"where": DELETE_CONDITIONS},
    tags=["iceberg-matrix.unequal"],
    filters=3,
    cover=0,
    always=["below", "unequal"],
)
def delete_matching_rows(t: Table, where: object) -> None:
    """A delete removes exactly the rows for which its condition is true, and not those where it is NULL."""
    create_sales_table(t, MERGE_ON_READ)
    t.delete(where)


@scenario(
    "dml/empty-the-table",
    feature=FEATURE,
    params={"change": {"delete": Table.delete, "truncate": Table.truncate}},
    filters=3,
    cover=0,
    always=["truncate"],
)
def delete_all_rows(t: Table, change: Change) -> None:
    """A table whose files were all removed is empty."""
    create_sales_table(t)
    change(t)


@scenario("dml/merge-delete", feature=FEATURE, filters=3)
def merge_with_delete(t: Table) -> None:
    """A merge can delete what it matches."""
    create_sales_table(t, MERGE_ON_READ, partition="bucket(2, id)")
    t.merge((1, 0, "any"), (5, 0, "any"), (8, 80, "new"), matched="delete")


@scenario("dml/ambiguous-merge", feature="rejects-invalid", writers=["spark", "trino"], filters=0)
def reject_ambiguous_merge(t: Table) -> None:
    """A merge in which two source rows match one row is refused."""
    create_sales_table(t)
    with t.rejects():
        t.merge((1, 11, "east"), (1, 12, "east"))


@scenario("dml/update-keeps-the-rest", feature=FEATURE, writers=["spark", "trino"], filters=3, tags=["exhaustive"])
def update_one_column(t: Table) -> None:
    """The columns that an update does not set are copied exactly."""
    columns = "id int, n int, f float, m decimal(38,10), ts timestamp, b binary, s struct<a: long, l: list<string>>"
    t.create(columns)
    t.insert(*edge_rows(columns))
    t.update({"n": 1}, col("id") > 0)


EVOLUTIONS: dict[str, Callable[[Table], object]] = {
    "added-field": lambda t: t.add_partition_field("amount"),
    "dropped-field": lambda t: t.drop_partition_field("region"),
    "readded-column": lambda t: (
        t.drop_column("amount"),
        t.add_column("amount long"),
        t.move_column("amount", after="id"),
    ),
}


@scenario("dml/after-evolution", feature=FEATURE, params={"evolve": EVOLUTIONS}, cover=0, always=["added-field"])
def delete_after_evolution(t: Table, evolve: Callable[[Table], object]) -> None:
    """Deletes apply to the files of every spec and schema."""
    create_sales_table(t, MERGE_ON_READ)
    with t.given():
        evolve(t)
        t.insert((7, 20, "east"), (8, None, "west"), (9, 90, "west"))
    t.delete(col("amount") == 20)
    t.delete(col("id").is_in(4, 9))


@scenario(
    "dml/row-lineage",
    feature="lineage",
    versions=(3,),
    params={"mode": ["copy-on-write", "merge-on-read"]},
    tags=["iceberg-matrix.merge-on-read"],
    filters=0,
    cover=0,
    always=["merge-on-read"],
)
def track_row_lineage(t: Table, mode: str) -> None:
    """An updated row keeps its id or gets an unused one; the others keep theirs."""
    create_sales_table(t, get_mode_properties(mode), partition="")
    t.update({"amount": 0}, col("id") == 2)
    t.prove("row-lineage")
    t.row_ids(*((row[0], position) for position, row in enumerate(ROWS)))
