"""Unit tests of audit's option parsing, value serialization and file pruning."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossberg.audit.file_filter import may_match
from crossberg.audit.options import parse_query, parse_size
from crossberg.audit.tables import parse_table_name
from crossberg.audit.where import bind_where, parse_where
from crossberg.errors import UsageError
from crossberg.judge.stored import DataFile, Statistics
from crossberg.model.checksums import serialize_value
from crossberg.model.predicates import evaluate_condition
from crossberg.model.transforms import apply_transform
from crossberg.plan.layout import PartitionField
from crossberg.plan.parser import parse_columns, parse_type
from crossberg.plan.predicates import Condition
from crossberg.plan.types import INT, InvalidPlanError
from crossberg.plan.values import coerce_value

SCHEMA = parse_columns("id long, Day date, `ship to` struct<zip: string>, paid boolean, price decimal(9,2), d double")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("day >= '2024-01-01'", "Day >= 2024-01-01"),
        ("DAY = DATE '2024-01-01' and (id != -3)", "Day = 2024-01-01; id <> -3"),
        ("`ship to`.zip IN ('a', 'it''s')", """ship to.zip IN ('a', "it's")"""),
        ('"ship to".zip is not null', "ship to.zip IS NOT NULL"),
        ("price BETWEEN 1 AND 2.5 AND id NOT IN (1, '2')", "price >= 1.00; price <= 2.50; id NOT IN (1, 2)"),
        ("paid = true", "paid = True"),
        ("`ship to`.zip = 'a`b'", "ship to.zip = 'a`b'"),
    ],
)
def test_where_parses_common_sql_syntax(text, expected):
    assert "; ".join(map(str, bind_where(parse_where(text), SCHEMA))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "id = 1 OR id = 2",
        "id = 1; DROP TABLE t",
        "id = id",
        "NOT id < 1",
        "id IN (SELECT 1)",
        "id = NULL",
        "id BETWEEN SYMMETRIC 2 AND 1",
        "price = CAST(1.5 AS int)",
        "price = CAST('1.55' AS decimal(9,1))",
        "(" * 5000,
        "id =",
    ],
)
def test_where_rejects_unsupported_syntax(text):
    with pytest.raises(UsageError, match="invalid --where"):
        parse_where(text)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("x = 1", "no column 'x'"), ("day = '1/2/24'", "not a value of date"), ("d > 1", "engine-specific")],
)
def test_bind_where_rejects_invalid_column_or_value(text, expected_message):
    with pytest.raises(InvalidPlanError, match=expected_message):
        bind_where(parse_where(text), SCHEMA)


def test_size_table_name_and_query_are_validated():
    assert list(map(parse_size, ["10GB", "1.5 kb", "2MiB", "7"])) == [10**10, 1500, 2 << 20, 7]
    assert parse_query("-- mine\n(WITH a AS (SELECT * FROM {table}) SELECT 1) ;").endswith("1) ")
    for parse, text in (
        (parse_size, "lots"),
        (parse_table_name, "shop..orders"),
        (parse_query, "DELETE FROM {table}"),
        (parse_query, "SELECT * FROM orders"),
    ):
        with pytest.raises(UsageError):
            parse(text)


@pytest.mark.parametrize(
    ("type_", "value", "text"),
    [
        ("double", -0.0, "-9223372036854775808"),
        ("float", -float("nan"), "2143289344"),
        ("decimal(38,10)", "1e-10", "0.0000000001"),
        ("timestamptz", "2020-01-10 00:00:00.120+01:00", "2020-01-09 23:00:00.12"),
        ("timestamp", "2020-01-10 00:00:10", "2020-01-10 00:00:10"),
        ("binary", b"\xff\0", "FF00"),
        ("string", "1.10", "1.10"),
    ],
)
def test_serialize_value_returns_canonical_text(type_, value, text):
    assert serialize_value(coerce_value(value, parse_type(type_)), parse_type(type_)) == text


@settings(derandomize=True, max_examples=300)
@given(
    st.lists(st.none() | st.integers(-25, 25), min_size=1, max_size=4),
    st.sampled_from([("identity", None), ("truncate", 10), ("bucket", 3)]),
    st.sampled_from(["=", "<>", "<", "<=", ">", ">=", "IN", "NOT IN", "IS NULL", "IS NOT NULL"]),
    st.integers(-25, 25),
)
def test_may_match_never_excludes_a_file_with_a_matching_row(column_values, partitioning, operator, value):
    field = PartitionField(partitioning[0], (("n",),), partitioning[1])
    partition = apply_transform(field, column_values[0], "int")
    column_values = [item for item in column_values if apply_transform(field, item, "int") == partition]
    values = [item for item in column_values if item is not None]
    statistics = Statistics(min(values, default=None), max(values, default=None), column_values.count(None))
    file = DataFile("parquet", 1, (field,), (partition,), len(column_values), {("n",): statistics}, None)
    condition = Condition(("n",), INT, operator, () if "NULL" in operator else (value,))
    if any(evaluate_condition(condition, item) for item in column_values):
        assert may_match(file, condition)
    elif field.transform == "identity":
        assert not may_match(file, condition)
