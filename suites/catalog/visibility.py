"""Visibility of each engine's metastore entries to the other engines."""

from crossberg import Table, scenario

ROWS = [(1, "apple"), (2, None)]


@scenario("catalog/direct-read", feature="hive-metastore", filters=0, tags=["iceberg-matrix"])
def read_directly(t: Table) -> None:
    """Each engine reads the others' tables by name, with no workaround."""
    t.create("id int, name string")
    t.insert(*ROWS)
    t.check(direct=True)


@scenario("catalog/direct-read-after-commit", feature="hive-metastore", filters=0)
def read_directly_after_commit(t: Table) -> None:
    """A commit does not change which engines can read a table by name."""
    with t.given():
        t.create("id int, name string")
    t.insert(*ROWS)
    t.check(direct=True)


@scenario("catalog/view", feature="views", filters=0)
def read_view(t: Table) -> None:
    """A view of an Iceberg table can be read by the other engines."""
    base = t.other("base")
    with t.given():
        base.create("id int, name string")
        base.insert(*ROWS)
    t.create_view(base)


@scenario("catalog/beside-a-hive-table", feature="hive-metastore", filters=0)
def create_beside_hive_table(t: Table) -> None:
    """A plain Hive table in the namespace does not affect an Iceberg table, and its name cannot be reused."""
    plain = t.other("plain")
    with t.given():
        plain.create("id int, name string", plain=True)
        plain.insert(*ROWS)
    with plain.rejects():
        plain.create("id int")
    t.create("id int, name string")
    t.insert(*ROWS)
    plain.query("the plain table is intact", "SELECT * FROM {plain}", reader="hive")
