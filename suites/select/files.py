"""Reading files of every layout, codec, encoding and metrics mode."""

from crossberg import ALL_FORMATS, Table, col, edge_rows, scenario

PEOPLE = "id int, name string, score double"
ROWS = [(1, "pear", 0.5), (2, None, None), (3, "apple", -1.5), (4, "quince", 9.0)]
CODECS = {
    f"{format}-{codec}": (format, codec)
    for format, codecs in {
        "parquet": ["uncompressed", "snappy", "gzip", "zstd", "lz4"],
        "orc": ["none", "snappy", "zlib", "zstd", "lz4"],
        "avro": ["uncompressed", "snappy", "gzip", "zstd"],
    }.items()
    for codec in codecs
}


def insert_with_codec(t: Table, format: str, codec: str) -> None:
    with t.given():
        t.create(PEOPLE, format=format, properties={f"write.{format}.compression-codec": codec})
    t.insert(*ROWS)
    t.prove("codec:" + {"none": "uncompressed", "zlib": "gzip"}.get(codec, codec))


@scenario("select/codec", feature="read-support", params={"case": CODECS}, writers=["spark"], filters=0)
def read_codec(t: Table, case: tuple[str, str]) -> None:
    """Files of every codec can be read."""
    insert_with_codec(t, *case)


@scenario(
    "select/codec-of-writer",
    feature="write-insert",
    params={"case": {name: CODECS[name] for name in ["parquet-snappy", "orc-zstd", "avro-snappy"]}},
    writers=["hive", "presto", "trino"],
    filters=0,
)
def write_codec(t: Table, case: tuple[str, str]) -> None:
    """A writer uses the requested codec, and the others can read it."""
    insert_with_codec(t, *case)


ENCODED_COLUMNS = "id int, level long, word string, price decimal(9,2), flag boolean, tags list<int>"
ENCODINGS = {
    "row-groups": ({"write.parquet.row-group-size-bytes": 100}, "row-groups"),
    "small-pages": ({"write.parquet.page-row-limit": 7, "write.parquet.page-size-bytes": 64}, "dictionary"),
    "dictionary-overflow": ({"write.parquet.dict-size-bytes": 400, "write.parquet.page-row-limit": 50}, "dictionary"),
    "split-file": ({"write.parquet.row-group-size-bytes": 100, "read.split.target-size": 2000}, "row-groups"),
}


def generate_rows(count: int) -> list[tuple[object, ...]]:
    """Generate runs of repeated values and of NULLs, so that pages and row groups differ in their statistics."""
    return [
        (n, n // 40, None, None, None, None)
        if 100 <= n < 200
        else (n, n // 40, f"w{n // 5}", f"{n % 9}.50", n % 3 == 0, [n])
        for n in range(count)
    ]


@scenario("select/encoding", feature="read-support", params={"case": ENCODINGS}, writers=["spark"])
def read_encoding(t: Table, case: tuple[dict[str, object], str]) -> None:
    """Pruning inside a Parquet file, by row group, page and dictionary, loses no row."""
    properties, fact = case
    t.create(ENCODED_COLUMNS, properties=properties)
    t.insert(*generate_rows(330))
    if fact == "row-groups":
        t.maintain("compact")  # an INSERT may spread the rows over files of one row group each
    t.prove(fact)


@scenario("select/long-runs", feature="read-support", writers=["trino", "presto", "hive"])
def write_long_runs(t: Table) -> None:
    """Each writer's own dictionary and run-length encodings are read alike."""
    source = t.other("source")
    with t.given():
        source.create(ENCODED_COLUMNS, format="parquet")
        source.insert(*generate_rows(330))
        t.create(ENCODED_COLUMNS)
    t.insert_from(source)


@scenario(
    "select/bloom-filter",
    feature="bloom-filters",
    formats=("parquet", "orc"),
    tags=["iceberg-matrix.parquet"],
    always=["parquet"],
    filters=9,
    cover=0,
)
def write_bloom_filter(t: Table) -> None:
    """A bloom filter is written, and excludes no stored value."""
    columns = "id int, i int, l long, d double, m decimal(9,2), big decimal(38,10), day date, s string, b binary"
    names = [column.split()[0] for column in columns.split(", ")][1:]
    parquet = {f"write.parquet.bloom-filter-enabled.column.{name}": "true" for name in names}
    with t.given():
        t.create(
            columns,
            properties=parquet if t.format == "parquet" else {"write.orc.bloom.filter.columns": ",".join(names)},
        )
    t.insert(*edge_rows(columns, "plain"))
    t.prove("bloom-filter")


@scenario("select/sorted", feature="read-support", formats=("parquet", "orc"), cover=0)
def write_sorted_files(t: Table) -> None:
    """Rows inserted into a sorted table are stored in its order."""
    with t.given():
        t.create(PEOPLE, order="name desc, id")
    t.insert(*ROWS)


@scenario(
    "select/metrics",
    feature="statistics",
    params={"mode": ["none", "counts", "truncate(2)", "full"]},
    writers=["spark", "trino"],
    tags=["iceberg-matrix.full"],
    cover=0,
    always=["none", "full"],
)
def write_with_metrics_mode(t: Table, mode: str) -> None:
    """Missing or truncated statistics do not change query results."""
    with t.given():
        t.create(PEOPLE, properties={"write.metadata.metrics.default": mode})
    t.insert(*ROWS)
    t.prove("bounds", mode not in {"none", "counts"})


@scenario("select/mixed-metrics", feature="statistics", writers=["spark"])
def read_mixed_metrics(t: Table) -> None:
    """Bounds that were truncated under an earlier setting are not returned as a min or max."""
    t.create(PEOPLE, properties={"write.metadata.metrics.default": "truncate(2)"})
    t.insert(*ROWS)
    t.set_properties({"write.metadata.metrics.default": "none"})
    t.insert((5, "zucchini", 10.0))
    t.set_properties({"write.metadata.metrics.default": "full"})
    t.insert((6, "fig", 1.0))


@scenario("select/mixed-formats", feature="read-support")
def read_mixed_formats(t: Table) -> None:
    """One table can hold Parquet, ORC and Avro files."""
    with t.given():
        t.create(PEOPLE, format="avro")
        t.insert(ROWS[0])
        t.set_format("orc")
    t.insert(*ROWS[1:3])
    with t.given():
        t.set_format("parquet")
    t.insert(ROWS[3])


LAYOUTS = {
    "object-storage": {"write.object-storage.enabled": "true"},
    "gzipped-metadata": {"write.metadata.compression-codec": "gzip"},
    "merged-manifests": {"commit.manifest.min-count-to-merge": 2},
}


@scenario("select/layout", feature="read-support", params={"properties": LAYOUTS}, writers=["spark"], filters=3)
def read_file_layout(t: Table, properties: dict[str, object]) -> None:
    """Readers follow the metadata, wherever and however the files are kept."""
    t.create(PEOPLE, partition="name", properties=properties)
    t.insert(*ROWS[:2])
    t.insert(*ROWS[2:])


@scenario("select/projection", feature="read-support", formats=ALL_FORMATS, writers=["spark"], filters=0)
def project_columns(t: Table) -> None:
    """Any columns in any order, and fields of a struct alone or beside their parent, also below a NULL."""
    t.create(
        "id int, s struct<a: int, b: string, inner: struct<c: long, tags: list<string>>>, region string",
        partition="region",
    )
    t.insert(
        (1, (1, "x", (10, ["t"])), "east"),
        (2, (None, None, None), "east"),
        (3, None, None),
        (4, (4, "y", (None, None)), None),
    )
    t.select("region", "region, id", "s.b", "s.inner.c, s.a", "s.inner.tags, id", "s.inner, s.inner.c", "s.a, s")
    t.filter(col("s.inner.c") == 10, col("s.inner").is_null(), col("s").is_not_null())


@scenario("select/join", feature="read-support", filters=0, tags=["smoke", "iceberg-matrix"])
def join_tables(t: Table) -> None:
    """Keys of each type match between the writer's table and another engine's, also where they prune partitions."""
    columns = "id int, l long, m decimal(9,2), day date, s string"
    other = t.other("other")
    with other.given():
        other.create(columns, format="orc", partition="day, truncate(2, s)")
        other.insert(*edge_rows(columns, "plain", first_id=11))
    t.create(columns)
    t.insert(*edge_rows(columns, "plain")[1:])
    t.join(other, "m", "day", "s")


@scenario("select/field-of-awkward-name", feature="read-support", writers=["spark"], filters=0)
def select_field_of_quoted_struct(t: Table) -> None:
    """A field is found when it is read alone from a struct whose name a data file cannot hold as it is."""
    t.create("id int, `ship to` struct<x: int, y: int>")
    t.insert((1, (10, 11)))
    t.select("id, `ship to`.y")
