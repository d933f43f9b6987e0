"""Hive 3 can undo another engine's commit. That depends on timing, and most runs pass, so this scenario is not in
the suites, whose findings are strict. Run it with `crossberg run examples/hive_race.py`.

With each INSERT, Hive drops the table's COLUMN_STATS_ACCURATE property (EXPLAIN shows the stage). It does so by
reading the metastore's entry and writing it back without Iceberg's lock, so a `metadata_location` that was committed
in between is replaced by the old one. Hive 4 fixes this: https://github.com/apache/hive/pull/3612
"""

from crossberg import Table, scenario


@scenario("examples/hive-race", feature="concurrency", writers=["hive"], params={"attempt": range(6)}, filters=0)
def insert_concurrently_with_hive(t: Table, attempt: int) -> None:
    """Hive inserts while other engines do: every acknowledged row must be stored."""
    with t.given():
        t.create("id int, source string")
    with t.parallel():
        for row_id, engine in enumerate(["hive", "spark", "trino"] * 3):
            t.insert((row_id, engine), by=engine)
