import datetime as dt
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossberg.plan.parser import parse_columns, parse_type
from crossberg.plan.types import InvalidPlanError
from crossberg.plan.values import (
    DAY,
    coerce_value,
    format_timestamp,
    format_value,
    get_identity_key,
    get_value_at,
    parse_timestamp,
)

deterministic = settings(derandomize=True, max_examples=100, deadline=None)


@pytest.mark.parametrize(
    ("type_", "literal", "canonical"),
    [
        ("float", 0.1, 0.10000000149011612),
        ("double", 1, 1.0),
        ("decimal(9,2)", "1.5", Decimal("1.50")),
        ("decimal(9,2)", "-0", Decimal("0.00")),
        ("decimal(38,0)", 10**38 - 1, Decimal(10**38 - 1)),
        ("date", "0001-01-01", -719162),
        ("time", "23:59:59.999999", DAY - 1000),
        ("timestamp", "1969-12-31 23:59:59.999999", -1000),
        ("timestamptz", "1970-01-01T00:00-01:30", 5400 * 10**9),
        ("timestamp_ns", "2262-04-11 23:47:16.854775807", 2**63 - 1),
        ("uuid", "F79C3E09677C4BBDA4793F349CB785E7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
        ("variant", {"b": [1, None], "a": "é"}, '{"a":"é","b":[1,null]}'),
        ("struct<a: int, b: list<int>>", {"b": [None]}, (None, (None,))),
        ("map<string, int>", {"b": 1, "a": None}, (("a", None), ("b", 1))),
    ],
)
def test_literal_is_coerced_to_canonical_form(type_, literal, canonical):
    assert get_identity_key(coerce_value(literal, parse_type(type_))) == get_identity_key(canonical)


@pytest.mark.parametrize(
    ("type_", "literal"),
    [
        ("int", 2**31),
        ("int", True),
        ("long", -(2**63) - 1),
        ("boolean", 1),
        ("decimal(3,2)", "10"),
        ("decimal(3,2)", "0.001"),
        ("decimal(3,2)", 0.5),
        ("decimal(3,2)", "NaN"),
        ("date", "2023-02-29"),
        ("time", "24:00"),
        ("timestamp", "2020-01-01 00:00:00.0000001"),
        ("timestamp", "2020-01-01 00:00+01:00"),
        ("timestamp_ns", "2262-04-11 23:47:16.854775808"),
        ("string", "\ud800"),
        ("fixed(2)", b"abc"),
        ("struct<a: int>", (1, 2)),
        ("struct<a: int>", {"b": 1}),
        ("list<string>", "ab"),
    ],
)
def test_unrepresentable_literal_is_rejected(type_, literal):
    with pytest.raises(InvalidPlanError):
        coerce_value(literal, parse_type(type_))


def test_identity_key_distinguishes_equal_values():
    values = [None, "None", 0.0, -0.0, 0, False, b"", "", (), (None,), Decimal("0"), Decimal("0.0")]
    assert len(set(map(get_identity_key, values))) == len(values)
    assert get_identity_key(float("nan")) == get_identity_key(-float("nan"))


@deterministic
@given(st.datetimes())
def test_timestamps_agree_with_pythons_calendar(timestamp):
    micros = (timestamp - dt.datetime(1970, 1, 1)) // dt.timedelta(microseconds=1)
    assert coerce_value(timestamp, parse_type("timestamp")) == micros * 1000


@deterministic
@given(st.integers(-(10**7) * DAY, 10**7 * DAY))
def test_timestamp_round_trips_through_text_in_any_year(nanos):
    assert parse_timestamp(format_timestamp(nanos)) == nanos


def test_format_value_distinguishes_null_from_string():
    schema = parse_columns("a string, b string, c map<date, binary>, d decimal(20,10)")
    row = coerce_value((None, "NULL", {"1969-12-31": b"\xff"}, 0), schema)
    assert format_value(row, schema) == "(NULL, 'NULL', {1969-12-31: 0xff}, 0.0000000000)"


def test_field_of_null_struct_is_null():
    schema = parse_columns("s struct<a: int, b: int>")
    assert [get_value_at(row, schema, ("s", "b")) for row in [((1, 2),), (None,)]] == [2, None]
