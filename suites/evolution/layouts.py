"""Changes to the partition spec, the sort order, the file format and the format version."""

from crossberg import Table, col, scenario

FEATURE = "partition-evolution"
EVENTS = "id int, at timestamp, region string"
OLD_ROWS = [(1, "2024-01-31 23:00:00", "east"), (2, "2024-02-01 00:00:00", "west"), (3, None, None)]
NEW_ROWS = [(4, "2024-01-31 01:00:00", "east"), (5, "1969-12-31 23:00:00", None)]


def create_events_table(t: Table, partition: str = "") -> None:
    with t.given():
        t.create(EVENTS, partition=partition)
        t.insert(*OLD_ROWS)


@scenario(
    "evolution/add-partition-field",
    feature=FEATURE,
    params={"field": ["region", "day(at)", "bucket(4, region)"]},
    tags=["iceberg-matrix.region"],
    cover=0,
    always=["region"],
)
def add_partition_field(t: Table, field: str) -> None:
    """Files from before a partition field have no value for it, and must be read rather than pruned."""
    create_events_table(t)
    t.add_partition_field(field)
    t.insert(*NEW_ROWS)


@scenario("evolution/drop-partition-field", feature=FEATURE, versions=(1, 2), cover=0, always=["v1"])
def drop_partition_field(t: Table) -> None:
    """Files written after a partition field is dropped hold several values of its source."""
    create_events_table(t, "region, month(at)")
    t.drop_partition_field("region")
    t.insert(*NEW_ROWS)


REPLACEMENTS = {
    "finer": ("month(at)", "hour(at)"),
    "more-buckets": ("bucket(2, region)", "bucket(5, region)"),
    "to-identity": ("truncate(2, region)", "region"),
}


@scenario(
    "evolution/replace-partition-field",
    feature=FEATURE,
    params={"fields": REPLACEMENTS},
    cover=0,
    always=["to-identity"],
)
def replace_partition_field(t: Table, fields: tuple[str, str]) -> None:
    """Each file is pruned by the transform that it was written with."""
    create_events_table(t, fields[0])
    t.replace_partition_field(*fields)
    t.insert(*NEW_ROWS)


@scenario("evolution/set-sort-order", feature="table-creation", filters=3)
def set_sort_order(t: Table) -> None:
    """A sort order set later is stored, and new files follow it."""
    create_events_table(t)
    t.set_order("at")
    t.insert(*NEW_ROWS)


@scenario("evolution/set-format", feature="table-creation", filters=3)
def set_file_format(t: Table) -> None:
    """New files are in the format set last."""
    create_events_table(t)
    t.set_format("orc")
    t.insert(*NEW_ROWS)


@scenario(
    "evolution/upgrade",
    feature="table-creation",
    params={"path": {"v1-to-v2": (1, 2), "v2-to-v3": (2, 3), "v1-to-v3": (1, 3)}},
    cover=0,
    always=["v1-to-v2", "v2-to-v3"],
)
def upgrade_format_version(t: Table, path: tuple[int, int]) -> None:
    """Files and manifests of the old format version remain readable beside new ones."""
    with t.given():
        t.create(EVENTS, partition="region", version=path[0])
        t.insert(*OLD_ROWS)
    t.upgrade(path[1])
    t.insert(*NEW_ROWS)
    t.filter(col("region") == "east")
