from crossberg import col, scenario


@scenario("stored/delete", feature="write-merge-update-delete")
def delete_rows(t):
    """A DELETE beside a NULL partition."""
    with t.given():
        t.create("id int, region string", partition="region")
        t.insert((1, "east"), (2, "west"), (3, None))
    t.delete(col("region") < "north")


@scenario("stored/history", feature="time-travel", filters=2)
def read_history(t):
    """A snapshot from before a column was added."""
    with t.given():
        t.create("id int, size double")
        t.insert((1, 1.5), (2, float("nan")))
        first = t.snapshot()
        t.add_column("note string")
    t.insert((3, 2.5, "a"))
    t.check(first)
