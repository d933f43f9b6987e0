"""Changing rows, in format v2 and v3."""

from orders import CORE, NEW_ROW, ORDERS, ROWS, create_orders

from crossberg import Table, col, scenario

FEATURE = "write-merge-update-delete"
MERGE_ON_READ = {"write.delete.mode": "merge-on-read"}


@scenario("core/delete", feature=FEATURE, tags=CORE, filters=0)
def delete_rows(t: Table) -> None:
    """An engine deletes a row from a table that has the engine's own default delete mode."""
    t.create(ORDERS)
    t.insert(*ROWS)
    t.delete(col("id") == 2)


@scenario("core/update", feature=FEATURE, tags=CORE, filters=0)
def update_rows(t: Table) -> None:
    """An engine updates one column of a row."""
    create_orders(t)
    t.update({"customer": "bo"}, col("id") == 2)


@scenario("core/merge", feature=FEATURE, tags=CORE, filters=0)
def merge_rows(t: Table) -> None:
    """An engine updates one row and inserts another in one MERGE."""
    create_orders(t)
    t.merge((2, "bo", "6.25", "2024-03-02"), NEW_ROW)


@scenario("core/truncate", feature=FEATURE, tags=CORE, filters=0)
def truncate_table(t: Table) -> None:
    """An engine removes all rows with TRUNCATE."""
    create_orders(t)
    t.truncate()


@scenario("core/read-position-deletes", feature="position-deletes", tags=CORE, filters=2)
def read_position_deletes(t: Table) -> None:
    """Every engine leaves out the row that a position delete file names."""
    with t.given():
        t.create(ORDERS, properties=MERGE_ON_READ)
        t.insert(*ROWS)
    t.delete(col("id") == 2)
    t.prove("position-deletes")


@scenario("core/equality-deletes", feature="equality-deletes", tags=CORE, filters=2)
def read_equality_deletes(t: Table) -> None:
    """Every engine leaves out the row that an equality delete file matches. crossberg's library writes that file."""
    with t.given():
        t.create(ORDERS)
    t.insert(*ROWS)
    t.equality_delete((2,), columns=["id"])


@scenario("core/write-deletion-vectors", feature="deletion-vectors", versions=(3,), tags=CORE, filters=2)
def write_deletion_vectors(t: Table) -> None:
    """An engine deletes a row with a deletion vector, and every engine applies it."""
    with t.given():
        t.create(ORDERS, properties=MERGE_ON_READ)
        t.insert(*ROWS)
    t.delete(col("id") == 2)
    t.prove("deletion-vectors")


@scenario("core/column-defaults", feature="column-default-values", versions=(3,), tags=CORE, filters=0)
def add_column_with_default(t: Table) -> None:
    """An engine adds a column with a default, which the existing rows then have."""
    create_orders(t)
    t.add_column("quantity int", default=1)
