import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.parser import parse_column, parse_columns, parse_order, parse_path, parse_spec, parse_type
from crossberg.plan.types import (
    INT,
    LONG,
    PRIMITIVES,
    STRING,
    Field,
    InvalidPlanError,
    ListOf,
    MapOf,
    Primitive,
    Struct,
)

primitives = st.sampled_from(
    [*map(Primitive, sorted(PRIMITIVES - {"decimal", "fixed"})), Primitive("decimal", (9, 2)), Primitive("fixed", (3,))]
)
types = st.recursive(
    primitives,
    lambda inner: st.one_of(
        inner.map(lambda t: ListOf(Field("element", t))),
        st.builds(lambda k, v: MapOf(Field("key", k, required=True), Field("value", v)), inner, inner),
        st.lists(inner, min_size=1, max_size=3).map(
            lambda members: Struct(tuple(Field(f"f{i}", t) for i, t in enumerate(members)))
        ),
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(types)
def test_type_round_trips_through_text(type_):
    assert parse_type(str(type_)) == type_


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(min_size=1))
def test_any_name_can_be_quoted(name):
    assert parse_path(f"a.`{name.replace('`', '``')}`") == ("a", name)


def test_columns_keep_case_and_nullability():
    assert parse_columns("Id BIGINT not null, tags array<varchar not null>") == Struct(
        (Field("Id", LONG, required=True), Field("tags", ListOf(Field("element", STRING, required=True))))
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SMALLINT", "int"),
        ("double precision", "double"),
        ("numeric(9)", "decimal(9,0)"),
        ("varchar(20)", "string"),
        ("timestamp_ntz", "timestamp"),
        ("timestamp(6) with time zone", "timestamptz"),
        ("timestamp(9)", "timestamp_ns"),
        ("array(row(time time(6), zone char(2)))", "list<struct<time: time, zone: string>>"),
    ],
)
def test_sql_type_names_map_to_iceberg_types(text, expected):
    assert str(parse_type(text)) == expected


def test_column_comment_keeps_its_punctuation():
    assert parse_columns("""a int COMMENT 'it''s (a), <b>' NOT NULL, comment string comment "x\"""") == Struct(
        (Field("a", INT, required=True, doc="it's (a), <b>"), Field("comment", STRING, doc="x"))
    )


def test_spark_and_trino_transforms_equal_iceberg_transforms():
    assert parse_spec("years(a), MONTHS(b), days(c), hours(d), bucket(e, 4), truncate(f, 2)") == parse_spec(
        "year(a), month(b), day(c), hour(d), bucket(4, e), truncate(2, f)"
    )


def test_nested_column_parses_to_parent_path_and_field():
    assert parse_column("a.b.c int") == (("a", "b"), Field("c", INT))


def test_type_aliases_are_mapped_and_unknown_names_accepted():
    reported = 'row("a b" timestamp(6) with time zone, c tinyint)'
    assert parse_type(reported, {"timestamp(6) with time zone": "timestamptz"}) == Struct(
        (Field("a b", Primitive("timestamptz")), Field("c", Primitive("tinyint")))
    )


def test_partition_specs_and_sort_orders_are_parsed():
    assert parse_spec("s.a, DAY(ts), bucket(4, a, b)") == (
        PartitionField("identity", (("s", "a"),)),
        PartitionField("day", (("ts",),)),
        PartitionField("bucket", (("a",), ("b",)), 4),
    )
    assert parse_order("a asc, b DESC") == (SortField(("a",)), SortField(("b",), descending=True))
    assert parse_spec(" ") == parse_order("") == ()


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *(
            (parse_type, text)
            for text in ("", "interval", "decimal", "timestamp(12)", "int(3)", "list<int", "map<int>", "int int")
        ),
        (parse_type, "list<" * 40 + "int" + ">" * 40),
        *(
            (parse_columns, text)
            for text in ("a", "a int,", "a int not", "a int comment", "a struct<b: int comment 'c'>", "`a int")
        ),
        *((parse_spec, text) for text in ("week(a)", "bucket(a)", "day(a")),
        (parse_order, "a sideways"),
    ],
)
def test_invalid_notation_is_rejected(parse, text):
    with pytest.raises(InvalidPlanError):
        parse(text)
