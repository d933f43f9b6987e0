"""Reading earlier snapshots, and changing the current snapshot."""

from collections.abc import Callable

from crossberg import Table, col, scenario


def create_two_snapshots(t: Table) -> tuple[object, object]:
    t.create("id int, name string")
    t.insert((1, "first"), (2, None))
    first = t.snapshot()
    t.insert((3, "second"))
    return first, t.snapshot()


@scenario(
    "time-travel/by-snapshot", feature="time-travel", versions=(2, 3), tags=["smoke.v2", "iceberg-matrix"], filters=3
)
def read_by_snapshot(t: Table) -> None:
    """An earlier snapshot has only its own rows."""
    first, _ = create_two_snapshots(t)
    t.check(first)


@scenario("time-travel/by-time", feature="time-travel", filters=0)
def read_by_time(t: Table) -> None:
    """The exact millisecond of a commit selects that commit."""
    first, _ = create_two_snapshots(t)
    t.check(first.time)


@scenario(
    "time-travel/by-time-in-zone",
    feature="time-travel",
    zone="Asia/Kathmandu",
    writers=["spark"],
    filters=0,
    tags=["exhaustive"],
)
def read_by_time_in_zone(t: Table) -> None:
    """An instant selects the same snapshot in any session zone."""
    first, _ = create_two_snapshots(t)
    t.check(first.time)


@scenario("time-travel/tag", feature="branching-tagging", filters=3, tags=["iceberg-matrix"])
def read_tag(t: Table) -> None:
    """A tag stays on its snapshot after later commits."""
    with t.given():
        first, _ = create_two_snapshots(t)
    t.check(t.tag("audited", at=first))


@scenario("time-travel/branch", feature="branching-tagging", filters=3)
def read_branch(t: Table) -> None:
    """A new branch starts at the current snapshot, and does not follow main."""
    with t.given():
        create_two_snapshots(t)
    side = t.branch("side")
    t.insert((4, "main only"))
    t.check(side)


@scenario("time-travel/write-to-branch", feature="branching-tagging", filters=3)
def write_to_branch(t: Table) -> None:
    """Writes to a branch stay out of main."""
    with t.given():
        create_two_snapshots(t)
        side = t.branch("side")
    t.insert((4, "side only"), branch=side)
    t.delete(col("id") == 1, branch=side)
    t.check(side)


@scenario("time-travel/fast-forward", feature="branching-tagging", filters=0)
def fast_forward_branch(t: Table) -> None:
    """Fast-forwarding publishes a branch's rows to main, and the branch can then be dropped."""
    with t.given():
        create_two_snapshots(t)
        side = t.branch("side")
        t.insert((4, "staged"), branch=side)
    t.fast_forward(side)
    t.drop_ref(side)


@scenario("time-travel/keeps-refs", feature="write-insert", filters=0)
def write_beside_refs(t: Table) -> None:
    """A write to main leaves tags and a newer branch as they were, and takes no rows from that branch."""
    with t.given():
        create_two_snapshots(t)
        t.tag("audited")
        t.insert((4, "side only"), branch=t.branch("side"))
    t.insert((5, "main only"))


@scenario("time-travel/unpublished-branch", feature="branching-tagging", writers=["spark"], filters=3)
def read_beside_unpublished_branch(t: Table) -> None:
    """The newest snapshot is on a branch: neither the table nor a read by time may show it."""
    _, second = create_two_snapshots(t)
    t.insert((4, "side only"), branch=t.branch("side"))
    t.check(second.time)


@scenario("time-travel/rollback", feature="time-travel", filters=3)
def roll_back_table(t: Table) -> None:
    """After a rollback the table has its old rows, and the abandoned snapshot can still be read."""
    with t.given():
        first, second = create_two_snapshots(t)
    t.rollback(first)
    t.check(second)


@scenario("time-travel/insert-after-rollback", feature="time-travel", filters=0, tags=["exhaustive"])
def insert_after_rollback(t: Table) -> None:
    """A write builds on the current snapshot, not on the newest."""
    with t.given():
        first, _ = create_two_snapshots(t)
        t.rollback(first)
    t.insert((4, "third"))
    t.expect((1, "first"), (2, None), (4, "third"))


CHANGES: dict[str, Callable[[Table], object]] = {
    "add": lambda t: t.add_column("extra int"),
    "drop": lambda t: t.drop_column("v"),
    "rename": lambda t: t.rename_column("v", "w"),
    "move": lambda t: t.move_column("v"),
    "widen": lambda t: t.widen("v", "long"),
    "readd": lambda t: (t.drop_column("v"), t.add_column("v string")),
    "drop-field": lambda t: t.drop_column("s.a"),
    "partition": lambda t: t.add_partition_field("v"),
    "delete": lambda t: t.delete(col("v") == 2),
}


@scenario(
    "time-travel/across",
    feature="time-travel",
    params={"change": CHANGES},
    writers=["spark"],
    cover=0,
    always=["drop", "rename"],
)
def read_across_change(t: Table, change: Callable[[Table], object]) -> None:
    """A snapshot is read with the schema that it was written in."""
    t.create("id int, v int, s struct<a: int, b: int>")
    t.insert((1, 2, (3, 4)), (2, 20, (30, 40)))
    before = t.snapshot()
    change(t)
    t.insert((9,), columns=["id"])
    t.check(before)


@scenario("time-travel/current-snapshot", feature="time-travel", writers=["spark"], filters=3)
def read_current_snapshot(t: Table) -> None:
    """Naming the current snapshot gives its own schema too, though the table has dropped a column since."""
    t.create("id int, v int")
    t.insert((1, 2))
    last = t.snapshot()
    t.drop_column("v")
    t.expect((1, 2), at=last)
    t.check(last)


@scenario("time-travel/schema-of-refs", feature="branching-tagging", writers=["spark"], filters=3)
def read_schema_of_refs(t: Table) -> None:
    """A tag is read with its snapshot's schema, and a branch with the table's."""
    t.create("id int, v int")
    t.insert((1, 2))
    refs = t.tag("old"), t.branch("side")
    t.drop_column("v")
    t.add_column("w string")
    t.insert((2, "new"))
    t.check(*refs)


@scenario(
    "time-travel/rollback-across-evolution",
    feature="time-travel",
    writers=["spark", "trino"],
    filters=3,
    tags=["exhaustive"],
)
def roll_back_across_evolution(t: Table) -> None:
    """A rollback restores the rows, not the schema."""
    t.create("id int, v int")
    t.insert((1, 2))
    first = t.snapshot()
    t.rename_column("v", "w")
    t.add_column("extra int")
    t.insert((2, 3, 4))
    t.rollback(first)
