"""Sample data loads exactly, or the error names the file, row and column."""

import datetime as dt
import math
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crossberg.language.samples.loader import load_file, load_frame
from crossberg.language.selection import load_scenarios
from crossberg.plan import limits
from crossberg.plan.parser import parse_columns
from crossberg.plan.types import InvalidPlanError
from crossberg.plan.values import coerce_value

SCHEMA = parse_columns("id long not null, name string, amount decimal(10,2), note string")
CSV = "id,name,amount\n1,Zoë,12.50\n2,,0.10\n"
ROWS = ((1, "Zoë", Decimal("12.50"), None), (2, None, Decimal("0.10"), None))


@pytest.fixture
def load_text(tmp_path):
    def load(content, schema=SCHEMA, name="orders.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_file(tmp_path / name, parse_columns(schema) if isinstance(schema, str) else schema).rows

    return load


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", ", ").replace("\n", "  \n"),
        CSV.replace("\n", ",,\n") + ",,,,\n",
        "\n" + CSV.replace("\n", "\n\n"),
        '"id","name","amount"\r\n"1","Zoë","12.50"\r\n"2","","0.10"\r\n',
        'AMOUNT,"Id",Name\n12.5,1.0,"Zoë"\n.1,2,NULL',
    ],
)
def test_csv_as_saved_gives_same_rows(load_text, content):
    assert load_text(content) == ROWS


def test_quotes_distinguish_text_from_null(load_text):
    rows = load_text('a,b,c\n"",,""\n"NULL",NULL,\\N\n" x\r\ny ",z,1\n', "a string, b string, c int")
    assert rows == (("", None, None), ("NULL", None, None), (" x\r\ny ", "z", 1))


@pytest.mark.parametrize(
    ("type_", "text", "expected"),
    [
        ("decimal(38,18)", "12345678901234567890.123456789012345678", "12345678901234567890.123456789012345678"),
        ("timestamptz", "2024-01-02T03:04:05.123456Z", "2024-01-02 03:04:05.123456"),
        ("timestamptz", "2024-01-02 03:04:05-0130", "2024-01-02 04:34:05"),
        ("timestamptz", "2024-01-02 03:04:05+02", "2024-01-02 01:04:05"),
        ("timestamp", "2024-01-02T3:04Z", "2024-01-02 03:04:00"),
        ("date", "2024-01-02 00:00:00", "2024-01-02"),
        ("boolean", "TRUE", True),
        ("float", "0.1", 0.1),
        ("double", "-Infinity", -math.inf),
        ("binary", "0x00ff", b"\0\xff"),
        ("binary", "AP8=", b"\0\xff"),
        ("struct<p: decimal(20,19), q: int>", '{"P": 0.1234567890123456789}', ("0.1234567890123456789", None)),
        ("map<int, list<date>>", '{"1": ["2024-01-02", null]}', {1: ["2024-01-02", None]}),
        ("variant", '{"b": 1.5, "a": null}', {"a": None, "b": 1.5}),
    ],
)
def test_csv_text_is_typed_by_column(load_text, type_, text, expected):
    schema = parse_columns(f"v {type_}")
    assert load_text('v\n"{}"\n'.format(text.replace('"', '""')), schema) == (coerce_value([expected], schema),)


@pytest.mark.parametrize(
    ("type_", "text", "reason"),
    [
        ("int", "2147483648", "out of range"),
        ("int", "1.5", "not a whole number"),
        ("int", "1.000", "decimal point or group"),
        ("long", "1.23457E+15", "may have lost digits"),
        ("decimal(9,3)", "1,234", "decimal point or group"),
        ("decimal(9,2)", "1.005", "2 after"),
        ("float", "16777217", "rounded to 16777216"),
        ("double", "1e999", "rounded to inf"),
        ("date", "01/02/2024", "ISO form"),
        ("date", "2024-01-02 10:00", "time of day"),
        ("timestamp", "2024-01-02 10:00:00+02:00", "no time zone"),
        ("timestamp", "2024-01-02 10:00:00.1234567", "nanoseconds"),
        ("binary", "cafe", "hexadecimal or base64"),
        ("list<int>", "[1,", "invalid JSON"),
        ("int not null", "", "NOT NULL"),
    ],
)
def test_value_that_does_not_fit_names_file_row_and_column(load_text, type_, text, reason):
    with pytest.raises(InvalidPlanError, match=rf"orders\.csv:3: row 1, column 'v': .*{reason}"):
        load_text(f'id,v\n\n1,"{text}"\n', f"id int, v {type_}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV.encode("cp1252"), ":2: byte 0xeb is not valid UTF-8"),
        ("a.csv", "Orders\n" + CSV, ":1: the first line must be a header.*no column 'Orders'"),
        ("a.csv", ",id\n0,1\n", ":1: .*index=False"),
        ("a.csv", "id,ID\n1,1\n", ":1: .*the same column"),
        ("a.csv", CSV + "3,a,b,c\n", ":4: the header has 3 fields, and this row has 4"),
        ("a.csv", CSV + '3,"a,1\n', ":4: invalid CSV"),
        ("a.csv", "id\n1\n\n2\n", ":3: a blank line in a file of one column"),
        ("a.csv", "id,name\n", ": it has no rows"),
        ("a.csv", "name\nx\n", ":2: row 1, column 'id': .*NOT NULL"),
        ("a.jsonl", '{"id": 1}\n{"id": 2, "nmae": "x"}', ":2: no column 'nmae'"),
        ("a.jsonl", '{"id": 1, "id": 2}', ":1: the key 'id' is repeated"),
        ("a.jsonl", '{"id": 1, "name": 7}', ":1: row 1, column 'name': 7 is not a value of string"),
        ("a.json", '[{"id": 1}]', ":1: expected a JSON object"),
        ("a.parquet", CSV, ": cannot read it as Parquet"),
        ("a.xlsx", "", ": the file type '.xlsx' is not supported"),
    ],
)
def test_malformed_file_names_cause(load_text, name, content, message):
    with pytest.raises(InvalidPlanError, match=name + message):
        load_text(content, name=name)


def test_json_lines_keep_decimals_exact(load_text):
    text = '\ufeff{"ID": 1, "name": "Zoë", "amount": 12.5}\r\n\r\n{"amount": "0.10", "id": 2}'
    assert load_text(text, name="a.jsonl") == ROWS


def test_row_limit_applies_before_values_are_converted(load_text):
    with pytest.raises(InvalidPlanError, match="row count exceeds the limit"):
        load_text("id\n" + "invalid\n" * (limits.MAX_ROWS + 1))


def test_oversized_file_is_not_read(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(limits.MAX_TOTAL_LITERAL_LENGTH + 1)
    with pytest.raises(InvalidPlanError, match="file size in bytes"):
        load_file(tmp_path / "a.csv", SCHEMA)


def test_parquet_keeps_nested_values_and_distant_int96_timestamps(tmp_path):
    maps = pa.array([[("k", [1])]], pa.map_(pa.string(), pa.list_(pa.int8())))
    table = pa.table({"At": [dt.datetime(9999, 12, 31)], "m": maps, "s": [{"x": Decimal("1.5")}]})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    schema = parse_columns("at timestamptz, m map<string, list<long>>, s struct<x: decimal(5,2)>")
    assert load_file(tmp_path / "a.parquet", schema).rows == (
        coerce_value(("9999-12-31", {"k": [1]}, ["1.50"]), schema),
    )


def test_int96_nanoseconds_are_not_truncated(tmp_path):
    table = pa.table({"at": pa.array([1001], pa.timestamp("ns"))})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert load_file(tmp_path / "a.parquet", parse_columns("at timestamp_ns")).rows == ((1001,),)


def test_dataframe_and_arrow_table_give_same_rows():
    frame = pd.DataFrame({"id": [1.0, 2.0], "name": ["Zoë", None], "amount": [12.5, 0.1]})
    assert load_frame(frame.set_index("id"), SCHEMA).rows == load_frame(pa.table(frame), SCHEMA).rows == ROWS


def test_dataframe_float_is_not_rounded_to_decimal():
    with pytest.raises(InvalidPlanError, match=r"the DataFrame: row 2, column 'amount': 0\.30000000000000004"):
        load_frame(pd.DataFrame({"id": [1, 2], "amount": [0.3, 0.1 + 0.2]}), SCHEMA)


def test_insert_takes_frames_and_paths_relative_to_scenario_file(tmp_path):
    (tmp_path / "orders.csv").write_text("id\n1\n")
    (tmp_path / "ours.py").write_text(
        "import pandas, pyarrow\n"
        "from crossberg import scenario\n"
        "@scenario('a/b', feature='f')\n"
        "def load(t):\n"
        "    t.create('id int')\n"
        "    t.insert('orders.csv')\n"
        "    t.insert(pandas.DataFrame({'id': [2]}))\n"
        "    t.insert(pyarrow.table({'id': [3]}))\n"
    )
    inserts = load_scenarios(tmp_path / "ours.py")[0].plan.steps[1:4]
    assert [step.action.values.rows for step in inserts] == [((1,),), ((2,),), ((3,),)]
    assert [str(step.location) for step in inserts] == [f"{tmp_path / 'ours.py'}:{line}" for line in (6, 7, 8)]
