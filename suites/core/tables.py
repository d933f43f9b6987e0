"""Creating, writing and reading tables of ordinary data. Each scenario measures the capability of its name."""

from orders import CORE, NEW_ROW, ORDERS, ROWS, create_orders

from crossberg import Table, scenario


@scenario("core/create-table", feature="table-creation", tags=CORE, filters=0)
def create_table(t: Table) -> None:
    """An engine creates a table, and another engine can fill it."""
    t.create(ORDERS)
    with t.given():
        t.insert(*ROWS)


@scenario("core/create-table-as-select", feature="table-creation", tags=CORE, filters=0)
def create_table_as_select(t: Table) -> None:
    """An engine creates a table from the rows of another."""
    create_orders(source := t.other("source"))
    t.create(source)


@scenario("core/replace-table", feature="table-creation", tags=CORE, filters=0)
def replace_table(t: Table) -> None:
    """An engine replaces a table with an empty one that has other columns."""
    create_orders(t)
    t.create("id int, note string", replace=True)


@scenario("core/set-properties", feature="table-creation", tags=CORE, filters=0)
def set_properties(t: Table) -> None:
    """An engine sets one of Iceberg's table properties."""
    create_orders(t)
    t.set_properties({"commit.retry.num-retries": "7"})


@scenario("core/rename-table", feature="catalog-integration", tags=CORE, filters=0)
def rename_table(t: Table) -> None:
    """An engine renames a table."""
    create_orders(t)
    t.rename("renamed")


@scenario("core/drop-table", feature="catalog-integration", tags=CORE, filters=0)
def drop_table(t: Table) -> None:
    """An engine drops a table."""
    create_orders(t)
    t.drop()


@scenario("core/create-view", feature="views", tags=CORE, filters=0)
def create_view(t: Table) -> None:
    """An engine creates a view of a table."""
    create_orders(base := t.other("base"))
    t.create_view(base)


@scenario("core/insert", feature="write-insert", tags=CORE, filters=0)
def insert_rows(t: Table) -> None:
    """An engine appends rows to a table."""
    with t.given():
        t.create(ORDERS)
    t.insert(*ROWS)


@scenario("core/overwrite", feature="write-insert", tags=CORE, filters=0)
def overwrite_table(t: Table) -> None:
    """An engine replaces all rows of a table."""
    create_orders(t)
    t.overwrite(NEW_ROW)


@scenario("core/select", feature="read-support", tags=CORE)
def select_rows(t: Table) -> None:
    """Every engine scans, filters and aggregates a table that one engine created and filled."""
    t.create(ORDERS)
    t.insert(*ROWS)


@scenario("core/partition-by-column", feature="table-creation", tags=CORE, filters=2)
def partition_by_column(t: Table) -> None:
    """An engine creates a table with an identity partition."""
    t.create("id int, region string", partition="region")
    with t.given():
        t.insert((1, "east"), (2, "west"), (3, "west"))


@scenario("core/partition-by-transform", feature="hidden-partitioning", tags=CORE, filters=2)
def partition_by_transform(t: Table) -> None:
    """An engine creates a table that is partitioned by month and by bucket."""
    t.create(ORDERS, partition="month(day), bucket(2, id)")
    with t.given():
        t.insert(*ROWS)


@scenario("core/insert-partitioned", feature="hidden-partitioning", tags=CORE, filters=2)
def insert_into_partitions(t: Table) -> None:
    """An engine writes each row to its month and its bucket."""
    with t.given():
        t.create(ORDERS, partition="month(day), bucket(2, id)")
    t.insert(*ROWS)


@scenario("core/change-partitioning", feature="partition-evolution", tags=CORE, filters=2)
def change_partitioning(t: Table) -> None:
    """An engine adds a partition field, and the rows from before and after are read together."""
    create_orders(t)
    t.add_partition_field("month(day)")
    with t.given():
        t.insert(NEW_ROW)


@scenario("core/set-sort-order", feature="table-creation", tags=CORE, filters=0)
def set_sort_order(t: Table) -> None:
    """An engine gives a table a sort order."""
    create_orders(t)
    t.set_order("day")
