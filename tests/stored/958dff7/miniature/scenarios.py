from crossberg import col, scenario


@scenario("mini/rows", feature="insert", tags=["quick"])
def rows(t):
    """Three rows."""
    t.create("id int, note string, at timestamp, size double")
    t.insert((1, "a", "2020-01-01 00:00:00", 1.5), (2, "b", "1969-06-01 00:00:00.000001", None), (3, None, None, 2.5))


@scenario("mini/delete", feature="delete")
def delete(t):
    with t.given():
        t.create("id int, note string, size double")
        t.insert((1, "x", 0.5), (3, "y", 1.5))
        t.add_column("extra long")
    t.delete(col("id") == 1)
