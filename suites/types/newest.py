"""Format v3 types in partitions and maps."""

from crossberg import Table, col, scenario

LATEST_TIMESTAMP = "2262-04-10 23:59:59.999999999"


@scenario("types/nanoseconds-in-buckets", feature="nanosecond-timestamps", versions=[3], writers=["trino"], filters=0)
def bucket_nanoseconds(t: Table) -> None:
    """A nanosecond timestamp falls in the bucket of its microsecond."""
    t.create("id int, at timestamp_ns", partition="bucket(2, at)")
    t.insert((1, "2024-02-29 12:00:00.123456789"), (2, LATEST_TIMESTAMP))


@scenario(
    "types/nanoseconds-as-partitions", feature="nanosecond-timestamps", versions=[3], writers=["trino"], filters=0
)
def partition_by_nanoseconds(t: Table) -> None:
    """A partition at the end of the type's range can be filtered for."""
    t.create("id int, at timestamp_ns", partition="at")
    t.insert((1, LATEST_TIMESTAMP))
    t.filter(col("at").is_in(LATEST_TIMESTAMP, "1970-01-01 00:00:00.000000001"))


@scenario("types/null-map-of-variants", feature="variant-type", versions=[3], writers=["trino"], filters=0)
def insert_null_map_of_variants(t: Table) -> None:
    """A map of variants can be NULL."""
    t.create("id int, m map<int, variant>")
    t.insert((1, None))
