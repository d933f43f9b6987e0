"""Every transform on every type that allows it. The inspector recomputes each file's partition values."""

from crossberg import LIBRARY, Table, col, edge_rows, scenario

FEATURE = "hidden-partitioning"

# One table has several partition sources, unless some engine is known to reject the whole table for one type.
IDENTITY_COLUMNS = {
    "numbers": "b boolean, i int, l long, m decimal(9,2), big decimal(38,10)",
    "floats": "f float, d double",
    "string": "s string",
    "binary": "bin binary",
    "date": "day date",
    "timestamp": "ts timestamp",
}
RARE_TYPES = ["timestamptz", "time", "uuid", "fixed(4)"]


def get_column_names(columns: str) -> list[str]:
    return [column.split()[0] for column in columns.split(", ")]


def create_and_insert_edge_rows(
    t: Table, columns: str, spec: str, group: str = "boundaries", by: str | None = None
) -> None:
    """Create the table as set-up, so that a writer that cannot declare a transform still has to apply it."""
    with t.given():
        t.create(f"id int, {columns}", partition=spec, by=by)
    t.insert(*edge_rows(f"id int, {columns}", group))


@scenario(
    "partitioning/identity",
    feature=FEATURE,
    params={"columns": IDENTITY_COLUMNS},
    cover=0,
    always=["numbers", "floats", "date"],
)
def partition_by_identity(t: Table, columns: str) -> None:
    """Readers take an identity partition's values from the metadata, so those must be exact."""
    create_and_insert_edge_rows(
        t, columns, ", ".join(get_column_names(columns)), "limits" if "boolean" in columns else "boundaries"
    )


@scenario("partitioning/identity-in-format", feature=FEATURE, formats=("orc", "avro"), writers=["spark"])
def read_identity_in_format(t: Table) -> None:
    """Each format's reader fills partition values in for itself."""
    columns = "l long, f float, m decimal(9,2), day date, ts timestamp, s string, bin binary"
    create_and_insert_edge_rows(t, columns, ", ".join(get_column_names(columns)), "plain")


@scenario("partitioning/identity-rare", feature=FEATURE, params={"type": RARE_TYPES}, cover=0, always=["fixed-4"])
def partition_by_rare_type(t: Table, type: str) -> None:
    """Identity partitions of the types that not all engines have."""
    create_and_insert_edge_rows(t, f"v {type}", "v", by=LIBRARY)


@scenario(
    "partitioning/identity-special",
    feature=FEATURE,
    params={"columns": {"nan": "d double", "microseconds": "ts timestamp"}},
    cover=0,
    always=["nan"],
)
def partition_by_special_values(t: Table, columns: str) -> None:
    """NaN, -0.0 and 0.0 are three partitions, and microseconds tell partitions apart."""
    create_and_insert_edge_rows(t, columns, get_column_names(columns)[0], "special")


@scenario("partitioning/awkward-values", feature=FEATURE)
def partition_by_escaped_values(t: Table) -> None:
    """Strings that a path must escape, or that Hive's directories use for NULL, are ordinary partition values."""
    create_and_insert_edge_rows(t, "s string", "s", "paths")


BUCKET_COLUMNS = {
    "numbers": "i int, l long, m decimal(9,2), big decimal(38,10)",
    "text": "s string, bin binary",
    "dates": "day date, ts timestamp",
}


@scenario(
    "partitioning/bucket",
    feature=FEATURE,
    params={"columns": BUCKET_COLUMNS},
    tags=["iceberg-matrix.numbers"],
    filters=8,
    cover=0,
    always=["numbers", "dates"],
)
def partition_by_bucket(t: Table, columns: str) -> None:
    """Every engine hashes each value to the bucket that the spec gives."""
    create_and_insert_edge_rows(t, columns, ", ".join(f"bucket(97, {name})" for name in get_column_names(columns)))


@scenario(
    "partitioning/bucket-rare",
    feature=FEATURE,
    params={"type": RARE_TYPES},
    cover=0,
    always=["uuid"],
    writers=["spark", "trino"],
)
def bucket_rare_type(t: Table, type: str) -> None:
    """Buckets of the types that not all engines have."""
    create_and_insert_edge_rows(t, f"v {type}", "bucket(97, v)", by=LIBRARY)


TRUNCATE_CASES = {
    "numbers": ("i int, l long, m decimal(9,2), big decimal(38,10)", 10),
    "string": ("s string", 2),
    "binary": ("bin binary", 2),
}


@scenario(
    "partitioning/truncate", feature=FEATURE, params={"case": TRUNCATE_CASES}, filters=8, cover=0, always=["string"]
)
def partition_by_truncate(t: Table, case: tuple[str, int]) -> None:
    """Numbers round down, also below zero; strings are cut by code points and binary by bytes."""
    columns, width = case
    create_and_insert_edge_rows(
        t, columns, ", ".join(f"truncate({width}, {name})" for name in get_column_names(columns))
    )


@scenario(
    "partitioning/truncate-limits",
    feature=FEATURE,
    params={"type": ["int", "long", "decimal(9,2)"]},
)
def truncate_limit_values(t: Table, type: str) -> None:
    """The lowest value of a type can be stored and found, though its bin starts below the type's range."""
    create_and_insert_edge_rows(t, f"v {type}", "truncate(10, v)", "limits")


@scenario(
    "partitioning/time",
    feature=FEATURE,
    params={"type": ["date", "timestamp", "timestamptz"]},
    filters=9,
    cover=0,
    always=["timestamp"],
)
def partition_by_time(t: Table, type: str) -> None:
    """Year, month, day and hour transforms are correct both before and after 1970."""
    units = ["year", "month", "day"] + ["hour"] * (type != "date")
    create_and_insert_edge_rows(
        t, ", ".join(f"by_{unit} {type}" for unit in units), ", ".join(f"{unit}(by_{unit})" for unit in units)
    )


@scenario(
    "partitioning/time-in-zone",
    feature=FEATURE,
    params={"type": ["timestamp", "timestamptz"]},
    cover=0,
    always=["timestamp"],
    zone="Asia/Kathmandu",
)
def partition_by_time_in_zone(t: Table, type: str) -> None:
    """Day and hour transforms use UTC, whatever the session's time zone."""
    create_and_insert_edge_rows(t, f"a {type}, b {type}", "day(a), hour(b)")


@scenario("partitioning/nanoseconds", feature=FEATURE, versions=(3,), writers=["trino"])
def partition_by_nanoseconds(t: Table) -> None:
    """Nanosecond timestamps fall in the same days and buckets as their microseconds."""
    columns = "id int, a timestamp_ns, b timestamptz_ns, c timestamp_ns"
    t.create(columns, partition="day(a), hour(b), bucket(97, c)")
    t.insert(*edge_rows(columns))


@scenario(
    "partitioning/nested-source",
    feature=FEATURE,
    params={"spec": {"identity": "s.region", "transforms": "truncate(2, s.region), month(s.inner.day)"}},
    cover=0,
    always=["identity"],
)
def partition_by_nested_source(t: Table, spec: str) -> None:
    """A field of a struct can be a partition source, also where the struct is NULL."""
    with t.given():
        t.create("id int, s struct<region: string, inner: struct<day: date>>", partition=spec)
    t.insert((1, ("east", ("2024-02-29",))), (2, ("west", None)), (3, (None, (None,))), (4, None))


@scenario(
    "partitioning/declare",
    feature=FEATURE,
    params={
        "spec": {
            "identity": "day, region",
            "transforms": "bucket(4, id), truncate(2, region), month(day)",
            "one-source-twice": "bucket(4, region), truncate(2, region)",
        }
    },
    cover=0,
    always=["one-source-twice"],
)
def declare_partition_fields(t: Table, spec: str) -> None:
    """The writer declares several partition fields itself."""
    t.create("id int, day date, region string", partition=spec)
    t.insert((1, "2024-01-31", "east"), (2, "2024-02-01", "east"), (3, "2024-02-01", "eastern"), (4, None, None))


@scenario(
    "partitioning/awkward-source",
    feature=FEATURE,
    params={"name": {"mixed-case": "Region", "spaced": "sales region"}},
    filters=3,
    tags=["exhaustive"],
)
def partition_by_quoted_source(t: Table, name: str) -> None:
    """A partition source can have a name that an engine would lowercase, or that is invalid in Avro."""
    with t.given():
        t.create(f"id int, `{name}` string", partition=f"`{name}`")
    t.insert((1, "east"), (2, "west"), (3, None))


@scenario("partitioning/several-sources", feature="multi-arg-transforms", versions=(3,), tags=["iceberg-matrix"])
def partition_by_several_sources(t: Table) -> None:
    """Format v3 allows a transform of several columns."""
    t.create("id int, region string", partition="bucket(4, id, region)")


@scenario("partitioning/null-below-a-boundary", feature=FEATURE, formats=["avro"], writers=["spark"], filters=0)
def filter_null_partition(t: Table) -> None:
    """The NULL partition is below no value, also in a format whose files have no statistics to rule it out."""
    t.create("id int, at timestamp", partition="day(at)")
    t.insert((1, "2023-06-01 12:00:00"), (2, None))
    t.filter(col("at") < "2024-01-01 00:00:00")


@scenario("partitioning/source-beside-required-field", feature=FEATURE, writers=["spark", "trino"], filters=0)
def partition_beside_required_field(t: Table) -> None:
    """A NULL struct can be read when it holds both a partition source and a required field."""
    with t.given():
        t.create("id int, s struct<inner: struct<y: int, z: string not null> not null>", partition="s.inner.y")
    t.insert((1, None))


@scenario("partitioning/only-field-as-source", feature=FEATURE, formats=["orc"], writers=["trino"], filters=0)
def partition_by_only_field(t: Table) -> None:
    """A struct whose only field is an identity partition source can be read."""
    t.create("id int, s struct<n: int>", partition="s.n")
    t.insert((1, (10,)))


@scenario("partitioning/required-field-as-source", feature=FEATURE, writers=["spark", "hive"], filters=0)
def partition_by_required_field(t: Table) -> None:
    """A struct is not NULL when its only field is a required identity partition source."""
    with t.given():
        t.create("id int, s struct<x: float not null>")
        t.add_partition_field("s.x")
    t.insert((1, (1.5,)))
