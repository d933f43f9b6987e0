"""Metadata tables, compared with the model's history."""

from crossberg import Table, col, scenario

FEATURE = "metadata-tables"


@scenario("metadata/appends", feature=FEATURE, filters=0)
def read_after_appends(t: Table) -> None:
    """Snapshots, history, manifests, files and partitions account for every append."""
    t.create("id int, region string", partition="region")
    t.insert((1, "east"), (2, "west"), (3, None))
    t.insert((4, "east"))
    t.metadata("snapshots", "history", "manifests", "files", "partitions", "refs")


@scenario("metadata/typed-partitions", feature=FEATURE, writers=["spark"], filters=0)
def read_typed_partitions(t: Table) -> None:
    """Partition values keep their types."""
    t.create("id int, day date, ts timestamp, m decimal(9,2), b boolean, f float", partition="day, ts, m, b, f")
    t.insert((1, "1969-12-31", "2024-02-29 12:30:45.123", "-1.29", True, 1.1), (2, None, None, None, None, None))
    t.metadata("partitions", "files")


@scenario("metadata/after-evolution", feature=FEATURE, writers=["spark"], filters=0)
def read_after_evolution(t: Table) -> None:
    """Statistics of columns that were since dropped or widened break no metadata table."""
    t.create("id int, gone string, small int, region string", partition="region")
    t.insert((1, "x", 1, "east"))
    t.drop_column("gone")
    t.widen("small", "long")
    t.insert((2, 2**40, "east"))
    t.metadata("manifests", "files", "partitions")


@scenario("metadata/after-rollback", feature=FEATURE, writers=["spark", "trino"], filters=0)
def read_after_rollback(t: Table) -> None:
    """An abandoned snapshot is listed, but is no ancestor."""
    t.create("id int")
    t.insert((1,), (2,))
    first = t.snapshot()
    t.delete(col("id") == 1)
    t.rollback(first)
    t.insert((3,))
    t.metadata("snapshots", "history")


@scenario("metadata/refs", feature=FEATURE, writers=["spark"], filters=0)
def read_refs(t: Table) -> None:
    """Each tag and branch is listed with its snapshot, and expired snapshots are not."""
    t.create("id int")
    t.insert((1,))
    t.insert((2,))
    t.tag("audited")
    t.insert((3,), branch=t.branch("side"))
    t.insert((4,))
    t.maintain("expire-snapshots")
    t.metadata("refs", "snapshots")
