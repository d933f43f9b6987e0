"""Table maintenance, after which the rows and the history must be intact."""

from collections.abc import Callable

from crossberg import ALL_FORMATS, Table, col, scenario

FEATURE = "table-maintenance"


def write_three_files(t: Table) -> object:
    with t.given():
        t.create("id int, name string", properties={"write.delete.mode": "merge-on-read"})
        t.insert((1, "a"), (2, None))
        first = t.snapshot()
        t.insert((3, "c"), (4, "d"))
        t.insert((5, "e"))
    return first


PRIOR_CHANGES: dict[str, Callable[[Table], object]] = {
    "plain": lambda t: None,
    "position-deletes": lambda t: t.delete(col("id") == 3),
    "equality-deletes": lambda t: t.equality_delete((3,), columns=["id"]),
    "evolved": lambda t: (t.drop_column("name"), t.add_column("name long"), t.set_format("orc")),
}


@scenario(
    "maintenance/compact",
    feature=FEATURE,
    params={"before": PRIOR_CHANGES},
    tags=["iceberg-matrix.plain"],
    filters=3,
    cover=0,
    always=["plain"],
)
def compact_files(t: Table, before: Callable[[Table], object]) -> None:
    """Small files become one, in which deleted rows stay deleted."""
    first = write_three_files(t)
    with t.given():
        before(t)
    t.maintain("compact")
    t.prove("one-file")
    t.check(first)


@scenario("maintenance/compact-to-new-spec", feature=FEATURE, writers=["spark", "trino"], tags=["exhaustive"])
def compact_to_new_spec(t: Table) -> None:
    """Compaction rewrites old rows into the partitions of the current spec."""
    write_three_files(t)
    t.add_partition_field("truncate(2, id)")
    t.maintain("compact")


@scenario("maintenance/rewrite-deletes", feature=FEATURE, filters=3, tags=["exhaustive"])
def rewrite_deletes(t: Table) -> None:
    """Rewriting delete files restores no deleted row."""
    write_three_files(t)
    with t.given():
        t.delete(col("id") == 1)
        t.delete(col("id") == 3)
    t.maintain("rewrite-deletes")


@scenario("maintenance/rewrite-manifests", feature=FEATURE, filters=3)
def rewrite_manifests(t: Table) -> None:
    """Manifests become one, and keep the sequence numbers that deletes depend on."""
    write_three_files(t)
    t.equality_delete((1,), columns=["id"])
    with t.given():
        t.insert((1, "again"))
    t.maintain("rewrite-manifests")
    t.prove("one-manifest")


@scenario("maintenance/expire-snapshots", feature=FEATURE, filters=0)
def expire_snapshots(t: Table) -> None:
    """Old snapshots are removed; files that only a tag references are kept."""
    first = write_three_files(t)
    with t.given():
        kept = t.tag("kept")
        t.delete(col("id") <= 2)
    t.maintain("expire-snapshots")
    t.check(first, kept)


@scenario("maintenance/remove-orphans", feature=FEATURE, filters=0)
def remove_orphans(t: Table) -> None:
    """An orphan file is removed; equally old files of any snapshot are kept."""
    first = write_three_files(t)
    with t.given():
        t.delete(col("id") <= 3)
    t.plant_orphan()
    t.prove("orphan")
    t.maintain("remove-orphans")
    t.prove("orphan", False)
    t.check(first)


@scenario("maintenance/analyze", feature="statistics")
def analyze_table(t: Table) -> None:
    """Table statistics are stored, and mislead no reader once they are out of date."""
    write_three_files(t)
    t.maintain("analyze")
    t.prove("table-statistics")
    with t.given():
        t.insert((6, "z"))


@scenario("maintenance/register", feature="catalog-integration", filters=0)
def register_table(t: Table) -> None:
    """A table registered from a metadata file has that file's rows and history."""
    source = t.other("source")
    first = write_three_files(source)
    t.register(source)
    t.check(first)


@scenario("maintenance/migrate", feature=FEATURE, formats=ALL_FORMATS, filters=9, cover=0, always=["parquet", "orc"])
def migrate_hive_table(t: Table) -> None:
    """A Hive table's files, which have no field ids, are read by name, also after a rename."""
    with t.given():
        t.create("id int, name string, day date, s struct<a: int, b: list<string>>", plain=True)
        t.insert((1, "a", "2024-02-29", (1, ["x"])), (2, None, None, None))
    t.maintain("migrate")
    t.rename_column("name", "label")
    t.insert((3, "c", "1969-12-31", (None, None)))


@scenario("maintenance/analyze-anothers-table", feature="statistics", writers=["hive"], filters=0)
def analyze_trino_table(t: Table) -> None:
    """Statistics can be gathered on a table that Trino registered."""
    with t.given(by="trino"):
        t.create("id int")
        t.insert((1,))
    t.maintain("analyze")
