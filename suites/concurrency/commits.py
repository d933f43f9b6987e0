"""Engines and sessions that use one table at the same time."""

from crossberg import Table, col, scenario

FEATURE = "concurrency"


# Hive loses concurrent commits only intermittently, which a strict finding cannot cover. See examples/hive_race.py.
CONCURRENT_WRITERS = ["spark", "trino", "presto"]


@scenario("concurrency/appends", feature=FEATURE, writers=CONCURRENT_WRITERS, filters=0)
def append_concurrently(t: Table) -> None:
    """The writer appends concurrently with itself and another engine: each acknowledged row is stored once."""
    with t.given():
        t.create("id int, source string")
    with t.parallel():
        t.insert((1, "writer"), (2, "writer"))
        t.insert((3, "writer again"))
        with t.given():
            t.insert((4, "set-up"))


@scenario("concurrency/three-engines", feature=FEATURE, writers=["spark"], filters=0)
def append_from_three_engines(t: Table) -> None:
    """Three engines append at once, each on two connections."""
    t.create("id int, source string", partition="source")
    with t.parallel():
        for row_id, engine in enumerate(CONCURRENT_WRITERS * 2):
            t.insert((row_id, engine), by=engine)


@scenario("concurrency/deletes", feature=FEATURE, writers=["spark", "trino"], filters=0)
def change_file_concurrently(t: Table) -> None:
    """Two engines change one file concurrently. One commit may fail, but neither undoes the other."""
    with t.given():
        t.create("id int, n int")
        t.insert((1, 0), (2, 0), (3, 0))
    with t.parallel():
        t.update({"n": 1}, col("id") == 1)
        with t.given():
            t.delete(col("id") == 2)


@scenario("concurrency/long-session", feature="fresh-reads", filters=0, tags=["core"])
def read_in_long_session(t: Table) -> None:
    """A session that has read a table, with default caches, sees what is committed after that."""
    with t.given():
        t.create("id int")
        t.insert((1,))
    with t.session("analyst"):
        t.check(cached=True)
    t.insert((2,))
    with t.session("analyst"):
        t.check(cached=True)
