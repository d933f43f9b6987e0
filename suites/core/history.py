"""Reading and changing a table's history, and maintaining its files."""

from orders import CORE, NEW_ROW, ORDERS, ROWS, create_orders

from crossberg import Table, scenario

MAINTENANCE = "table-maintenance"


def create_two_snapshots(t: Table) -> object:
    """Return the first snapshot."""
    create_orders(t)
    first = t.snapshot()
    with t.given():
        t.insert(NEW_ROW)
    return first


@scenario("core/read-snapshot", feature="time-travel", tags=CORE, filters=0)
def read_snapshot(t: Table) -> None:
    """Every engine reads the snapshot before an engine's commit, by id and by time, and lists the snapshots."""
    create_orders(t)
    first = t.snapshot()
    t.insert(NEW_ROW)
    t.check(first, first.time)
    t.metadata("snapshots", "files")


@scenario("core/read-refs", feature="branching-tagging", tags=CORE, filters=0)
def read_refs(t: Table) -> None:
    """Every engine reads a tag and a branch, which an engine's commit to main has left behind."""
    create_orders(t)
    with t.given():
        refs = t.tag("audited"), t.branch("side")
    t.insert(NEW_ROW)
    t.check(*refs)


@scenario("core/create-tag", feature="branching-tagging", tags=CORE, filters=0)
def create_tag(t: Table) -> None:
    """An engine tags the current snapshot."""
    create_orders(t)
    t.check(t.tag("audited"))


@scenario("core/write-branch", feature="branching-tagging", tags=CORE, filters=0)
def write_branch(t: Table) -> None:
    """An engine appends a row to a branch, and main does not change."""
    create_orders(t)
    with t.given():
        side = t.branch("side")
    t.insert(NEW_ROW, branch=side)
    t.check(side)


@scenario("core/roll-back", feature="time-travel", tags=CORE, filters=0)
def roll_back(t: Table) -> None:
    """An engine makes an earlier snapshot current."""
    t.rollback(create_two_snapshots(t))


@scenario("core/compact", feature=MAINTENANCE, tags=CORE, filters=0)
def compact_files(t: Table) -> None:
    """An engine rewrites small data files as one."""
    create_two_snapshots(t)
    t.maintain("compact")
    t.prove("one-file")


@scenario("core/rewrite-manifests", feature=MAINTENANCE, tags=CORE, filters=0)
def rewrite_manifests(t: Table) -> None:
    """An engine rewrites two manifests as one."""
    create_two_snapshots(t)
    t.maintain("rewrite-manifests")
    t.prove("one-manifest")


@scenario("core/expire-snapshots", feature=MAINTENANCE, tags=CORE, filters=0)
def expire_snapshots(t: Table) -> None:
    """An engine removes all snapshots but the current one."""
    create_two_snapshots(t)
    t.maintain("expire-snapshots")


@scenario("core/remove-orphans", feature=MAINTENANCE, tags=CORE, filters=0)
def remove_orphans(t: Table) -> None:
    """An engine deletes a file that no snapshot refers to."""
    create_orders(t)
    t.plant_orphan()
    t.prove("orphan")
    t.maintain("remove-orphans")
    t.prove("orphan", False)


@scenario("core/analyze", feature="statistics", tags=CORE, filters=0)
def analyze_table(t: Table) -> None:
    """An engine writes a statistics file for the current snapshot."""
    create_orders(t)
    t.maintain("analyze")
    t.prove("table-statistics")


@scenario("core/migrate", feature=MAINTENANCE, tags=CORE, filters=0)
def migrate_table(t: Table) -> None:
    """An engine turns a Hive table into an Iceberg table."""
    with t.given():
        t.create(ORDERS, plain=True)
        t.insert(*ROWS)
    t.maintain("migrate")
