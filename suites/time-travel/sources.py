"""Snapshots and branches from before a change to a column that they depend on."""

from crossberg import Table, col, scenario


@scenario("time-travel/before-widened-source", feature="time-travel", writers=["spark"], filters=0)
def read_before_widened_source(t: Table) -> None:
    """Partition values are read in the type of the schema that the snapshot or branch is read with."""
    t.create("id int, n int", partition="n")
    t.insert((1, 10))
    before, branch = t.snapshot(), t.branch("old")
    t.widen("n", "long")
    t.insert((2, 5000000000))
    t.check(before, branch)


@scenario("time-travel/delete-on-branch-after-rename", feature="branching-tagging", writers=["spark"], filters=0)
def delete_on_branch_after_rename(t: Table) -> None:
    """A branch is written with the table's schema, whichever its last snapshot has."""
    t.create("id int, note string")
    t.insert((1, "a"), (2, "b"))
    branch = t.branch("old")
    t.rename_column("note", "remark")
    t.insert((3, "c"))
    t.delete(col("remark") == "a", branch=branch)
    t.check(branch)
