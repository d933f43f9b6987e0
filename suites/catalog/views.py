"""A view has its own schema, which later changes to its table do not alter."""

from crossberg import Table, scenario


@scenario("catalog/view-after-reorder", feature="views", writers=["spark", "hive"], filters=0)
def read_view_after_reorder(t: Table) -> None:
    """A `SELECT *` view keeps each value under its column's name after the table's columns are reordered."""
    base = t.other("base")
    with t.given():
        base.create("city string, fruit string")
        base.insert(("Oslo", "plum"))
    t.create_view(base)
    with t.given():
        base.move_column("fruit")
    t.expect(("Oslo", "plum"))
