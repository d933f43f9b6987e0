"""One change to a schema, with rows written before and after it."""

from crossberg import ALL_FORMATS, Table, col, scenario

FEATURE = "schema-evolution"


@scenario("evolution/add-column", feature=FEATURE, versions=(2, 3), tags=["smoke.v2", "iceberg-matrix"])
def add_column(t: Table) -> None:
    """Old rows have NULL in a new column."""
    with t.given():
        t.create("id int, name string")
        t.insert((1, "old"))
    t.add_column("score long")
    t.insert((2, "new", 20))
    t.expect((1, "old", None), (2, "new", 20))


@scenario("evolution/add-nested-column", feature=FEATURE, filters=6, tags=["exhaustive"])
def add_nested_column(t: Table) -> None:
    """A new struct, list or map is NULL in old rows, and so are its fields."""
    with t.given():
        t.create("id int")
        t.insert((1,))
    t.add_column("s struct<a: int, tags: list<string>>")
    t.add_column("m map<string, long>")
    t.insert((2, (5, ["x"]), {"k": 1}))


@scenario("evolution/drop-column", feature=FEATURE, formats=("orc",))
def drop_column(t: Table) -> None:
    """The columns after a dropped one keep their own values."""
    with t.given():
        t.create("id int, gone string, kept string")
        t.insert((1, "gone", "kept"))
    t.drop_column("gone")
    t.insert((2, "new"))


@scenario("evolution/rename-column", feature=FEATURE, formats=("avro",))
def rename_column(t: Table) -> None:
    """Old files are read under a column's new name."""
    with t.given():
        t.create("id int, before string")
        t.insert((1, "old"), (2, None))
    t.rename_column("before", "after")
    t.insert((3, "new"))


@scenario("evolution/swap-names", feature=FEATURE, formats=("parquet", "orc"), cover=0, writers=["spark", "trino"])
def swap_column_names(t: Table) -> None:
    """Values and statistics follow field ids when two columns swap names."""
    t.create("id int, low int, high int")
    t.insert((1, 1, 100), (2, 2, 200))
    for old, new in [("low", "spare"), ("high", "low"), ("spare", "high")]:
        t.rename_column(old, new)
    t.insert((3, 3, 300))


@scenario("evolution/move-column", feature=FEATURE)
def move_column(t: Table) -> None:
    """Reordering columns of one type moves their values with them."""
    with t.given():
        t.create("id int, a string, b string")
        t.insert((1, "a", "b"))
    t.move_column("b", after="id")
    t.insert((2, "b2", "a2"))


@scenario("evolution/readd-dropped-column", feature=FEATURE, formats=ALL_FORMATS, cover=0)
def readd_dropped_column(t: Table) -> None:
    """Old values must not return under a reused column name."""
    t.create("id int, note string")
    t.insert((1, "old"))
    t.drop_column("note")
    t.add_column("note string")
    t.expect((1, None))


WIDENINGS = {
    "int": ("int", "long", [-(2**31), 2**31 - 1], 2**40),
    "float": ("float", "double", [-1.1, 16777216.0], 1e100),
    "decimal-to-long": ("decimal(9,2)", "decimal(18,2)", ["-9999999.90", "1.28"], "1234567890123.45"),
    "decimal-to-bytes": ("decimal(18,2)", "decimal(38,2)", ["-9999999999999999.99", "1.28"], "1" * 30),
}


@scenario(
    "evolution/widen",
    feature="type-promotion",
    params={"case": WIDENINGS},
    tags=["iceberg-matrix.int"],
    cover=0,
    always=["int", "float", "decimal-to-bytes"],
)
def widen_column(t: Table, case: tuple[str, str, list[object], object]) -> None:
    """Old files and their bounds are read in the wider type, beside a value that only it can hold."""
    narrow, wide, old, new = case
    with t.given():
        t.create(f"id int, v {narrow}")
        t.insert(*enumerate(old))
    t.widen("v", wide)
    t.insert((9, new))


@scenario(
    "evolution/widen-all",
    feature="type-promotion",
    formats=ALL_FORMATS,
    writers=["spark"],
    filters=8,
    cover=0,
    always=["orc", "avro"],
)
def widen_all_types(t: Table) -> None:
    """Every widening at once, at top level and inside a struct, a list and a map."""
    cases = list(WIDENINGS.values())
    inner = ", ".join(f"v{n}: {narrow}" for n, (narrow, *_) in enumerate(cases))
    t.create(f"id int, {inner}, s struct<{inner}>, l list<int>, m map<string, float>")
    for index in (0, 1):
        old = [values[index] for _, _, values, _ in cases]
        t.insert((index, *old, old, [old[0]], {"k": old[1]}))
    for n, (_, wide, *_) in enumerate(cases):
        t.widen(f"v{n}", wide)
        t.widen(f"s.v{n}", wide)
    t.widen("l.element", "long")
    t.widen("m.value", "double")
    new = [value for *_, value in cases]
    t.insert((2, *new, new, [new[0]], {"k": new[1]}))


@scenario(
    "evolution/widen-partition-source",
    feature="type-promotion",
    params={
        "case": {
            "float": ("float", "v"),
            "bucket": ("int", "bucket(8, v)"),
            "truncate": ("decimal-to-long", "truncate(10, v)"),
            "decimal": ("decimal-to-bytes", "v"),
        }
    },
    writers=["spark", "trino"],
    cover=0,
    always=["float"],
)
def widen_partition_source(t: Table, case: tuple[str, str]) -> None:
    """Partition values in old manifests are read in the wider type."""
    narrow, wide, old, new = WIDENINGS[case[0]]
    t.create(f"id int, v {narrow}", partition=case[1])
    t.insert(*enumerate(old))
    t.widen("v", wide)
    t.insert((9, new))


@scenario(
    "evolution/narrow",
    feature="rejects-invalid",
    params={"types": {"long-to-int": ("long", "int"), "scale": ("decimal(9,2)", "decimal(9,3)")}},
    filters=0,
)
def reject_narrowing(t: Table, types: tuple[str, str]) -> None:
    """A change of type that could lose or misread values is refused."""
    with t.given():
        t.create(f"id int, v {types[0]}")
        t.insert((1, 5000000))
    with t.rejects():
        t.widen("v", types[1])
    t.query("the rows are intact", "SELECT * FROM {t}", reader="spark")


@scenario("evolution/make-optional", feature=FEATURE, params={"name": ["name", "`full name`"]}, filters=3)
def make_column_optional(t: Table, name: str) -> None:
    """A column that is required in old files can be made to accept NULL."""
    with t.given():
        t.create(f"id int, {name} string not null")
        t.insert((1, "old"))
    t.make_optional(name)
    t.insert((2, None))


@scenario("evolution/struct-fields", feature=FEATURE, formats=("parquet", "orc"), cover=0, always=["orc"])
def evolve_struct_fields(t: Table) -> None:
    """Fields of a struct are added, dropped and renamed by id."""
    with t.given():
        t.create("id int, s struct<a: int, b: string, c: int>")
        t.insert((1, (1, "b", 3)), (2, None))
    t.drop_column("s.a")
    t.rename_column("s.c", "a")
    t.add_column("s.c int")
    t.insert((3, ("new", 30, 40)))


@scenario("evolution/replace-all-fields", feature=FEATURE, formats=ALL_FORMATS, writers=["spark"])
def replace_all_fields(t: Table) -> None:
    """A struct that has none of its old fields left is still not NULL."""
    t.create("id int, s struct<a: int>")
    t.insert((1, (1,)), (2, None))
    t.add_column("s.b int")
    t.drop_column("s.a")
    t.insert((3, (30,)))
    t.expect((1, (None,)), (2, None), (3, (30,)))


@scenario(
    "evolution/inside-collections",
    feature=FEATURE,
    formats=("parquet", "orc"),
    cover=0,
    writers=["spark", "trino"],
    filters=3,
)
def evolve_inside_collections(t: Table) -> None:
    """The structs inside a list and a map evolve like any other."""
    t.create("id int, l list<struct<a: int, b: int>>, m map<string, struct<a: int, b: int>>")
    t.insert((1, [(1, 2), None], {"k": (3, 4)}))
    for parent in ("l.element", "m.value"):
        t.drop_column(f"{parent}.a")
        t.add_column(f"{parent}.a int")
    t.insert((2, [(5, 6)], {"k": (7, 8)}))


@scenario(
    "evolution/add-with-default",
    feature="column-default-values",
    versions=(3,),
    formats=ALL_FORMATS,
    cover=0,
    tags=["iceberg-matrix.parquet"],
    always=["parquet", "orc"],
)
def add_column_with_default(t: Table) -> None:
    """Rows older than a column have its default, and are found by it."""
    with t.given():
        t.create("id int")
        t.insert((1,))
    t.add_column("size int", default=7)
    t.insert((2, None), (3, 8))
    t.filter(col("size") == 7, col("size").is_null())


@scenario("evolution/write-default", feature="column-default-values", versions=(3,))
def write_default(t: Table) -> None:
    """An insert that omits a column stores the default that is current at that time."""
    t.create("id int, size int", defaults={"size": 7})
    t.insert((1,), columns=["id"])
    t.set_default("size", 8)
    t.insert((2,), columns=["id"])
    t.expect((1, 7), (2, 8))


@scenario("evolution/insert-with-default", feature="column-default-values", versions=(3,), filters=3)
def insert_with_default(t: Table) -> None:
    """A writer honours a default that another engine declared."""
    t.create("id int, size int", defaults={"size": 7}, by="trino")
    t.insert((1,), columns=["id"])
