"""Row changes on tables where the condition or another column is a partition source."""

from crossberg import Table, col, scenario

FEATURE = "write-merge-update-delete"
MERGE_ON_READ = {"write.delete.mode": "merge-on-read"}
DAY_BOUNDARY = "2024-01-01 00:00:00"


@scenario(
    "dml/delete-null-of-transform",
    feature=FEATURE,
    params={"spec": ["year(day)", "bucket(4, day)"]},
    filters=3,
)
def delete_null_of_transform(t: Table, spec: str) -> None:
    """A delete of a transform's NULL partition removes no other partition."""
    with t.given():
        t.create("id int, day date", partition=spec, properties=MERGE_ON_READ)
        t.insert((1, "2023-06-01"), (2, "2024-02-29"), (3, None))
    t.delete(col("day").is_null())


@scenario(
    "dml/delete-beside-null-partition",
    feature=FEATURE,
    params={"where": {"below": col("at") < DAY_BOUNDARY, "unequal": col("at") != DAY_BOUNDARY}},
    filters=0,
    tags=["core.below"],
)
def delete_beside_null_partition(t: Table, where: object) -> None:
    """A delete of whole partitions by `<` or `<>` keeps the NULL partition, for which the condition is NULL."""
    with t.given():
        t.create("id int, at timestamp", partition="day(at)", properties=MERGE_ON_READ)
        t.insert((1, "2023-06-01 12:00:00"), (2, "2024-06-01 12:00:00"), (3, None))
    t.delete(where)


@scenario("dml/update-beside-null-struct", feature=FEATURE, writers=["spark", "trino"], filters=3)
def update_beside_null_struct(t: Table) -> None:
    """A NULL struct whose only field is a partition source stays NULL when its row is rewritten."""
    with t.given():
        t.create("id int, n int, s struct<region: string>", partition="s.region")
        t.insert((1, 10, None), (2, 20, ("east",)))
    t.update({"n": 0}, col("n") > 0)


@scenario("dml/equality-delete-beside-struct", feature="equality-deletes", writers=["spark"], filters=0)
def read_struct_with_equality_deletes(t: Table) -> None:
    """Fields of a struct can be read alone from a table that has equality deletes."""
    t.create("id int, s struct<x: int, y: int>")
    t.insert((1, (10, 11)), (2, (20, 21)))
    t.equality_delete((1,), columns=["id"])
    t.aggregate("s.x, s.y")


@scenario("dml/delete-within-a-partition", feature=FEATURE, filters=3)
def delete_within_partition(t: Table) -> None:
    """A delete of some rows of one partition keeps similar rows in other partitions."""
    with t.given():
        t.create("id int, n int, region string", partition="region", properties=MERGE_ON_READ)
        t.insert((1, 10, "east"), (2, 10, "west"), (3, 20, "west"))
    t.delete((col("n") == 10) & (col("region") == "west"))
