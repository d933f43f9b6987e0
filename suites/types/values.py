"""Every type with its edge values, several to a file."""

from crossberg import ALL_FORMATS, LIBRARY, Table, col, edge_rows, edge_values, scenario

# A type that some engine lacks, or gets wrong in a whole file, has a table of its own.
LIMIT_COLUMNS = {
    "numbers": "b boolean, i int, l long, f float, d double",
    "decimals": "a decimal(9,2), b decimal(18,6), c decimal(38,10), d decimal(19,0)",
    "fraction": "e decimal(38,38)",
    "text-and-time": "s string, bin binary, day date, ts timestamp",
}
RARE_COLUMNS = {"timestamptz": "v timestamptz", "time": "v time", "uuid": "v uuid", "fixed": "v fixed(4)"}
SPECIAL_COLUMNS = {"floats": "f float, d double", "microseconds": "ts timestamp", "control-characters": "s string"}
NESTED_COLUMNS = {
    "structs": "s struct<n: long, m: decimal(38,10), inner: struct<day: date, ts: timestamp, b: binary, f: float>>",
    "collections": "l list<string>, m map<string, string>, n map<int,decimal(9,2)>, o list<double>, p map<date,binary>",
    "deep": "l list<struct<a: int, b: list<boolean>>>, m map<string, struct<ts: timestamp>>, n list<list<long>>",
}


def create_and_insert_edge_rows(t: Table, columns: str, group: str = "limits", by: str | None = None) -> None:
    t.create(f"id int, {columns}", by=by)
    t.insert(*edge_rows(f"id int, {columns}", group))


@scenario(
    "types/limits",
    feature="data-types",
    params={"columns": LIMIT_COLUMNS},
    formats=ALL_FORMATS,
    cover=0,
    always=["numbers.parquet", "decimals.parquet", "fraction.orc", "text-and-time.parquet"],
    filters=8,
)
def write_limit_values(t: Table, columns: str) -> None:
    """The ends of each range, zeros and the boundaries of encodings are read back exactly."""
    create_and_insert_edge_rows(t, columns)


@scenario("types/string-order", feature="data-types", formats=("orc",), writers=["spark"], filters=0)
def filter_each_string(t: Table) -> None:
    """Every string is found, also where UTF-8 and UTF-16 sort differently."""
    create_and_insert_edge_rows(t, "s string")
    t.filter(*(col("s") == value for value in edge_values("string")))


@scenario("types/declare", feature="data-types", params={"columns": RARE_COLUMNS}, filters=0)
def declare_rare_type(t: Table, columns: str) -> None:
    """The engine can declare a column of a type that not all have."""
    t.create(f"id int, {columns}")


@scenario(
    "types/rare",
    feature="data-types",
    params={"columns": RARE_COLUMNS},
    formats=ALL_FORMATS,
    cover=0,
    always=["time.orc", "uuid.parquet", "fixed.parquet"],
)
def write_rare_type(t: Table, columns: str) -> None:
    """Values of a type that not all engines can declare, in a table that a library created."""
    create_and_insert_edge_rows(t, columns, by=LIBRARY)


@scenario(
    "types/special",
    feature="data-types",
    params={"columns": SPECIAL_COLUMNS},
    formats=ALL_FORMATS,
    cover=0,
    always=["floats.parquet", "microseconds.orc", "control-characters.parquet", "control-characters.orc"],
    filters=8,
    tags=["core.microseconds.orc"],
)
def write_special_values(t: Table, columns: str) -> None:
    """NaN, -0.0, microseconds and control characters, in one file with ordinary values."""
    create_and_insert_edge_rows(t, columns, "special")


@scenario("types/infinities", feature="data-types", filters=3)
def write_infinities(t: Table) -> None:
    """Infinities are stored as values and as column bounds."""
    create_and_insert_edge_rows(t, "f float, d double", "boundaries")


@scenario("types/only-nan", feature="data-types", writers=["spark", "trino"])
def write_only_nan(t: Table) -> None:
    """A file of nothing but NaN, or NULL, has no bounds to prune by."""
    t.create("id int, d double")
    t.insert((1, float("nan")), (2, float("nan")))
    t.insert((3, None))
    t.insert((4, -0.0), (5, 2.0))


@scenario(
    "types/fine-times",
    feature="data-types",
    params={"columns": {"time": "v time", "timestamptz": "v timestamptz"}},
    formats=("parquet", "orc"),
    cover=1,
)
def write_microsecond_times(t: Table, columns: str) -> None:
    """Microseconds, in the types that not all engines have."""
    create_and_insert_edge_rows(t, columns, "special", by=LIBRARY)


@scenario("types/calendar", feature="data-types", formats=ALL_FORMATS, cover=0, always=["parquet", "orc"])
def write_early_dates(t: Table) -> None:
    """Dates and timestamps use the proleptic Gregorian calendar."""
    create_and_insert_edge_rows(t, "day date, ts timestamp", "calendar")


@scenario("types/last-second-of-1969", feature="data-types", formats=("orc",), filters=3)
def write_last_second_of_1969(t: Table) -> None:
    """A negative timestamp whose whole seconds round to zero keeps its sign."""
    create_and_insert_edge_rows(t, "ts timestamp", "boundaries")


@scenario(
    "types/nested",
    feature="data-types",
    params={"columns": NESTED_COLUMNS},
    formats=ALL_FORMATS,
    cover=0,
    always=["structs.parquet", "collections.avro"],
)
def write_nested_values(t: Table, columns: str) -> None:
    """Edge values inside structs, lists and maps, with NULL at each level."""
    create_and_insert_edge_rows(t, columns)


@scenario(
    "types/nested-rare",
    feature="data-types",
    params={"type": ["timestamptz", "time", "uuid", "fixed(4)"]},
    formats=("parquet",),
    writers=["spark", "trino"],
    filters=3,
)
def write_nested_rare_type(t: Table, type: str) -> None:
    """The rarer types inside a struct and a list."""
    create_and_insert_edge_rows(t, f"s struct<v: {type}>, l list<{type}>", by=LIBRARY)


@scenario("types/required-field", feature="data-types", formats=("parquet", "orc"), writers=["spark", "trino"])
def write_required_field(t: Table) -> None:
    """A required field reads as NULL where its struct is NULL."""
    with t.given():
        t.create("id int, s struct<a: string not null, b: int>")
    t.insert((1, ("x", 1)), (2, None), (3, ("y", None)))


@scenario(
    "types/hollow", feature="data-types", formats=("parquet", "orc"), writers=["spark", "trino"], cover=0, filters=6
)
def write_empty_containers(t: Table) -> None:
    """Empty, NULL and all-NULL are three different values."""
    t.create("id int, s struct<a: int, b: int>, l list<int>, m map<int, int>, k map<struct<x: int>, int>")
    t.insert((1, (None, None), [], {}, {}), (2, None, None, None, None), (3, (1, None), [None], {1: None}, {(1,): 2}))


@scenario(
    "types/session-zone",
    feature="data-types",
    params={"type": ["timestamp", "timestamptz"]},
    formats=("parquet", "orc"),
    zone="America/New_York",
    cover=0,
    always=["timestamp.parquet"],
    tags=["core.timestamp.parquet"],
)
def write_in_session_zone(t: Table, type: str) -> None:
    """The session's time zone changes no stored value, not even one that the zone skips or repeats."""
    with t.given():
        t.create(f"id int, day date, v {type}")
    t.insert(*edge_rows(f"id int, day date, v {type}", "zones"))


@scenario(
    "types/nanoseconds",
    feature="nanosecond-timestamps",
    params={"type": ["timestamp_ns", "timestamptz_ns"]},
    formats=("parquet", "orc"),
    versions=(3,),
    cover=0,
    tags=["iceberg-matrix.timestamp_ns.parquet"],
    always=["timestamp_ns.parquet"],
)
def write_nanoseconds(t: Table, type: str) -> None:
    """Nanosecond timestamps keep all nine digits."""
    create_and_insert_edge_rows(t, f"v {type}")


@scenario("types/variant", feature="variant-type", versions=(3,), tags=["iceberg-matrix"])
def write_variant(t: Table) -> None:
    """A variant holds scalars, arrays and objects."""
    create_and_insert_edge_rows(t, "v variant")


@scenario("types/shredded-variant", feature="shredded-variant", versions=(3,), tags=["iceberg-matrix"])
def write_shredded_variant(t: Table) -> None:
    """A variant whose common fields are stored as columns is reassembled on read."""
    t.create("id int, v variant", properties={"write.parquet.shred-variants": "true"})
    t.insert((1, {"a": 1, "b": "x"}), (2, {"a": 2, "b": "y", "c": [1]}), (3, None))
    t.prove("shredded-variant")


@scenario("types/geometry", feature="geometry-type", versions=(3,), tags=["iceberg-matrix"])
def write_geometry(t: Table) -> None:
    """Geometries are read back as the same WKB."""
    create_and_insert_edge_rows(t, "v geometry")


@scenario("types/unknown", feature="data-types", versions=(3,))
def write_unknown_type(t: Table) -> None:
    """A column of the unknown type is always NULL."""
    t.create("id int, v unknown", by=LIBRARY)
    t.check()
    t.insert((1, None), (2, None))
