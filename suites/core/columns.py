"""Changing the columns of a table that has rows."""

from orders import CORE, create_orders

from crossberg import Table, scenario

FEATURE = "schema-evolution"


@scenario("core/add-column", feature=FEATURE, tags=CORE, filters=1)
def add_column(t: Table) -> None:
    """An engine adds a column, which is NULL in the existing rows."""
    create_orders(t)
    t.add_column("channel string")
    with t.given():
        t.insert((4, "max", "7.75", "2024-05-20", "web"))


@scenario("core/drop-column", feature=FEATURE, tags=CORE, filters=0)
def drop_column(t: Table) -> None:
    """An engine drops a column."""
    create_orders(t)
    t.drop_column("customer")


@scenario("core/rename-column", feature=FEATURE, tags=CORE, filters=1)
def rename_column(t: Table) -> None:
    """An engine renames a column, which keeps its values."""
    create_orders(t)
    t.rename_column("customer", "buyer")


@scenario("core/widen-column", feature="type-promotion", tags=CORE, filters=1)
def widen_column(t: Table) -> None:
    """An engine widens an int column to a long."""
    create_orders(t)
    t.widen("id", "long")


@scenario("core/move-column", feature=FEATURE, tags=CORE, filters=0)
def move_column(t: Table) -> None:
    """An engine moves a column to the front."""
    create_orders(t)
    t.move_column("day")


@scenario("core/add-nested-field", feature=FEATURE, tags=CORE, filters=0)
def add_nested_field(t: Table) -> None:
    """An engine adds a field to a struct."""
    with t.given():
        t.create("id int, address struct<city: string>")
        t.insert((1, ("Oslo",)), (2, ("Lima",)))
    t.add_column("address.zip string")
