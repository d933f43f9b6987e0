import uuid
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyiceberg import transforms, types

from crossberg.model.transforms import SOURCE_TYPES, compute_partition, validate_spec
from crossberg.plan.layout import PartitionField
from crossberg.plan.parser import parse_columns, parse_spec
from crossberg.plan.types import InvalidPlanError
from crossberg.plan.values import coerce_value, get_identity_key


def transform_value(name, width, type_, value):
    return compute_partition((value,), parse_columns(f"c {type_}"), (PartitionField(name, (("c",),), width),))[0]


def coerce_literal(type_, literal):
    return coerce_value((literal,), parse_columns(f"c {type_}"))[0]


@pytest.mark.parametrize(
    ("type_", "literal", "hashed"),
    [
        ("int", 34, 2017239379),
        ("long", 34, 2017239379),
        ("decimal(4,2)", "14.20", -500754589),
        ("date", "2017-11-16", -653330422),
        ("time", "22:31:08", -662762989),
        ("timestamp", "2017-11-16T22:31:08", -2047944441),
        ("timestamp", "2017-11-16T22:31:08.000001", -1207196810),
        ("timestamptz", "2017-11-16T14:31:08-08:00", -2047944441),
        ("timestamp_ns", "2017-11-16T22:31:08.000001001", -1207196810),
        ("timestamptz_ns", "2017-11-16T14:31:08.000001001-08:00", -1207196810),
        ("string", "iceberg", 1210000089),
        ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340),
        ("fixed(4)", b"\0\1\2\3", -188683207),
        ("binary", b"\0\1\2\3", -188683207),
    ],
)
def test_bucket_matches_spec_examples(type_, literal, hashed):
    assert transform_value("bucket", 2**31, type_, coerce_literal(type_, literal)) == hashed & 0x7FFFFFFF


@pytest.mark.parametrize(
    ("type_", "width", "literal", "truncated"),
    [
        ("int", 10, 1, 0),
        ("long", 10, -1, -10),
        ("decimal(4,2)", 50, "10.65", Decimal("10.50")),
        ("string", 3, "iceberg", "ice"),
        ("binary", 3, b"\1\2\3\4\5", b"\1\2\3"),
    ],
)
def test_truncate_matches_spec_examples(type_, width, literal, truncated):
    assert get_identity_key(
        transform_value("truncate", width, type_, coerce_literal(type_, literal))
    ) == get_identity_key(truncated)


# By crossberg type: PyIceberg's type, a strategy for PyIceberg values, and their conversion to canonical form.
DOMAINS = {
    "long": (types.LongType(), st.integers(-(2**62), 2**62), int),
    "decimal(20,2)": (
        types.DecimalType(20, 2),
        st.integers(-(10**19), 10**19).map(lambda n: Decimal(n).scaleb(-2)),
        Decimal,
    ),
    "string": (types.StringType(), st.text(), str),
    "binary": (types.BinaryType(), st.binary(), bytes),
    "uuid": (types.UUIDType(), st.binary(min_size=16, max_size=16).map(lambda b: uuid.UUID(bytes=b)), str),
    "date": (types.DateType(), st.integers(-719162, 2932896), int),
    "time": (types.TimeType(), st.integers(0, 86_399_999_999), lambda micros: micros * 1000),
    "timestamp": (types.TimestampType(), st.integers(-6 * 10**16, 25 * 10**16), lambda micros: micros * 1000),
}


@pytest.mark.parametrize(
    ("name", "type_"),
    [(n, t) for n, kinds in SOURCE_TYPES.items() for t in DOMAINS if n != "identity" and t.partition("(")[0] in kinds],
)
@settings(derandomize=True, max_examples=30, deadline=None)
@given(data=st.data(), width=st.integers(1, 1000))
def test_transforms_agree_with_pyiceberg(name, type_, data, width):
    pyiceberg_type, values, to_canonical = DOMAINS[type_]
    value = data.draw(values)
    pyiceberg_transform = transforms.parse_transform(f"{name}[{width}]" if name in {"bucket", "truncate"} else name)
    assert transform_value(name, width, type_, to_canonical(value)) == pyiceberg_transform.transform(pyiceberg_type)(
        value
    )


@pytest.mark.parametrize("name", ["year", "month", "day", "hour"])
def test_last_instant_before_1970_is_in_partition_minus_one(name):
    assert transform_value(name, None, "timestamp_ns", -1) == -1


@pytest.mark.parametrize("name", sorted(SOURCE_TYPES))
def test_transform_of_null_is_null(name):
    assert transform_value(name, 4, "timestamp", None) is None


@pytest.mark.parametrize("spec", ["hour(d)", "bucket(4, f)", "l", "l.element", "d, d", "absent", "bucket(0, d)"])
def test_illegal_spec_is_rejected(spec):
    with pytest.raises(InvalidPlanError):
        validate_spec(parse_spec(spec), parse_columns("d date, f float, l list<int>"))
