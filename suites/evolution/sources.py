"""Changes to a column that something else depends on: a partition field, a field inside it, or older bounds."""

from crossberg import Table, col, scenario

FEATURE = "schema-evolution"


@scenario("evolution/rename-source-of-transform", feature=FEATURE, filters=3)
def rename_source_of_transform(t: Table) -> None:
    """A partition field follows its source by id, whatever the field itself is called."""
    with t.given():
        t.create("id int, region string", partition="bucket(4, region)")
        t.insert((1, "east"), (2, "west"))
    t.rename_column("region", "area")


@scenario("evolution/rename-struct", feature=FEATURE, writers=["spark"], filters=3)
def rename_struct(t: Table) -> None:
    """A field is found in older files when it is read without the rest of its renamed struct."""
    t.create("id int, s struct<x: int, y: int>")
    t.insert((1, (10, 11)))
    t.rename_column("s", "point")
    t.select("id, point.x")


@scenario("evolution/widen-past-a-long", feature="type-promotion", writers=["trino"], filters=0)
def widen_decimal_past_long(t: Table) -> None:
    """A filter on a decimal that has grown past 18 digits is compared with the bounds of older files."""
    t.create("id int, v decimal(18,6) not null")
    t.insert((1, "999999999999.999999"))
    t.widen("v", "decimal(19,6)")
    t.filter(col("v") == "999999999999.999999")


@scenario("evolution/widen-element", feature="type-promotion", writers=["spark", "trino"], filters=0)
def widen_element(t: Table) -> None:
    """The elements of a list can be widened."""
    with t.given():
        t.create("id int, v list<int>")
        t.insert((1, [1, None]))
    t.widen("v.element", "long")
    t.insert((2, [5000000000]))


@scenario("evolution/make-field-optional", feature=FEATURE, writers=["spark", "trino"], filters=0)
def make_field_optional(t: Table) -> None:
    """A required field of a struct can be made optional."""
    with t.given():
        t.create("id int, s struct<x: int not null, y: int>")
    t.make_optional("s.x")
    t.insert((1, (None, 2)))


@scenario(
    "evolution/drop-nested-partition-field",
    feature="partition-evolution",
    formats=["orc"],
    writers=["spark"],
    filters=0,
)
def drop_nested_partition_field(t: Table) -> None:
    """A filter on a field that only an older spec has as a partition reads it from that partition."""
    t.create("id int, s struct<n: int, flag: boolean>", partition="s.flag")
    t.insert((1, (10, True)), (2, (20, False)))
    t.drop_partition_field("s.flag")
    t.filter(col("s.flag").is_in(True), columns="id")


@scenario("evolution/nanosecond-default", feature="column-default-values", versions=[3], writers=["trino"], filters=0)
def add_nanosecond_default(t: Table) -> None:
    """A column of any type that an engine has can be given a default."""
    t.create("id int")
    t.insert((1,))
    t.add_column("price decimal(9,2)", default="-1.29")
    t.add_column("at timestamptz_ns", default="2024-02-29 12:00:00.123456789")


@scenario("evolution/alter-anothers-table", feature=FEATURE, filters=0)
def alter_trino_table(t: Table) -> None:
    """A change to a table that Trino registered updates its Iceberg metadata, not only its metastore entry."""
    with t.given(by="trino"):
        t.create("id int, n int")
        t.insert((1, 10))
    t.widen("n", "long")


@scenario("evolution/widen-repeated-floats", feature="type-promotion", writers=["spark"], filters=0)
def widen_repeated_floats(t: Table) -> None:
    """A filter on a widened column is compared with the dictionary of an older file."""
    t.create("id int, v float")
    t.insert((1, 1.5), (2, 1.5), (3, 0.25))
    t.widen("v", "double")
    t.filter(col("v") == 0.25)


@scenario("evolution/sort-by-field", feature="table-creation", writers=["spark", "trino"], filters=0)
def sort_by_field(t: Table) -> None:
    """An engine that accepts a sort order on a struct field also writes in that order."""
    with t.given():
        t.create("id int, s struct<x: int, y: int>")
    t.set_order("s.x")
    t.insert((1, (30, 1)), (2, (10, 2)), (3, (20, 3)))


@scenario("evolution/rename-struct-in-orc", feature=FEATURE, formats=["orc"], writers=["trino"], filters=0)
def rename_struct_in_orc(t: Table) -> None:
    """A field of a renamed struct is found in the older ORC files of what is now a Parquet table."""
    t.create("id int, s struct<x: int, y: int>")
    t.insert((1, (10, 11)))
    t.set_format("parquet")
    t.rename_column("s", "point")
    t.aggregate("point.x")
