"""Equality deletes, as streaming writers produce them. No engine here can write them, so a library does."""

from collections.abc import Callable

from crossberg import Table, col, edge_rows, scenario

FEATURE = "equality-deletes"
SALES = "id int, amount long, region string"
ROWS = [(1, 10, "east"), (2, 20, "east"), (3, None, "west"), (4, 20, "west"), (5, 50, None)]
KEYS = {
    "one-column": (["amount"], [(20,)]),
    "null": (["amount"], [(None,)]),
    "two-columns": (["amount", "id"], [(20, 4), (50, 1)]),
}


@scenario(
    "dml/equality-delete",
    feature=FEATURE,
    params={"key": KEYS, "partition": {"flat": "", "partitioned": "region"}},
    writers=["spark"],
    cover=1,
    tags=["iceberg-matrix.one-column.flat"],
    filters=3,
)
def write_equality_delete(t: Table, key: tuple[list[str], list[tuple[object, ...]]], partition: str) -> None:
    """Earlier rows with the key values are deleted, NULL matching NULL; later rows are kept."""
    t.create(SALES, partition=partition)
    t.insert(*ROWS)
    t.equality_delete(*key[1], columns=key[0])
    t.insert((6, 20, "west"), (7, None, "west"))
    t.prove("equality-deletes")


@scenario("dml/equality-delete-by-type", feature=FEATURE, writers=["spark"], filters=3)
def delete_by_each_type(t: Table) -> None:
    """Several delete files, each on a column of another type."""
    columns = "id int, m decimal(38,10), day date, ts timestamp, s string, b binary"
    rows = edge_rows(columns)
    t.create(columns)
    t.insert(*rows)
    for index, name in enumerate(["m", "day", "ts", "s", "b"], 1):
        t.equality_delete((rows[index - 1][index],), columns=[name])
    t.prove("equality-deletes")


EVOLUTIONS: dict[str, Callable[[Table], object]] = {
    "rename": lambda t: t.rename_column("amount", "total"),
    "drop": lambda t: t.drop_column("amount"),
    "move": lambda t: t.move_column("amount"),
    "partition": lambda t: t.add_partition_field("amount"),
}


@scenario("dml/equality-delete-then", feature=FEATURE, params={"evolve": EVOLUTIONS}, writers=["spark"], filters=3)
def evolve_after_equality_delete(t: Table, evolve: Callable[[Table], object]) -> None:
    """A delete still applies after its column is changed or dropped."""
    t.create(SALES)
    t.insert(*ROWS)
    t.equality_delete((20,), columns=["amount"])
    evolve(t)


@scenario("dml/delete-over-equality-deletes", feature="position-deletes", filters=3)
def delete_over_equality_deletes(t: Table) -> None:
    """A writer counts the positions of rows that an equality delete hides."""
    with t.given():
        t.create(SALES, properties={"write.delete.mode": "merge-on-read"})
        t.insert(*ROWS)
    t.equality_delete((2,), columns=["id"])
    t.delete(col("id") == 4)


@scenario("dml/equality-delete-by-time", feature="equality-deletes", writers=["trino"], filters=0)
def delete_by_time_key(t: Table) -> None:
    """A time of day can be the key of an equality delete."""
    t.create("id int, at time")
    t.insert((1, "00:00:00.001"), (2, "12:00:00"))
    t.equality_delete(("00:00:00.001",), columns=["at"])
