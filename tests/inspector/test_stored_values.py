"""Each file format yields exact canonical values, or the inspection is skipped."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa
import pyorc
import pytest
from pyorc.converters import ORCConverter

from crossberg.plan.values import DAY, SECOND, get_identity_key

YEAR_1, YEAR_10000 = -719162, 2932897
FIRST_MICRO, LAST_MICRO = YEAR_1 * DAY // 1000, YEAR_10000 * DAY // 1000 - 1
UUID = uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
FLOATS = [float("nan"), -0.0, float("-inf"), 0.5]
WIDEST = Decimal("-" + "9" * 28 + "." + "9" * 10)


def create_logical_type(type_, name, /, **attributes):
    return {"type": type_, "logicalType": name, **attributes}


def create_case(type_, arrow, avro, orc, written, expected=None):
    return pytest.param(type_, {"parquet": arrow, "avro": avro, "orc": orc}, written, expected or written, id=type_)


class IdentityConverter(ORCConverter):
    from_orc = None

    @staticmethod
    def to_orc(value, _zone=None):
        return value


def write_orc_file(table, type_, values, **options):
    column = pyorc.TypeDescription.from_string(type_) if isinstance(type_, str) else type_
    column.set_attributes(column.attributes | {"iceberg.id": "1"})
    converters = dict.fromkeys((pyorc.TypeKind.DATE, pyorc.TypeKind.TIMESTAMP), IdentityConverter)
    path = table.create_path()
    with (
        path.open("wb") as file,
        pyorc.Writer(file, pyorc.Struct(c=column), converters=converters, **options) as writer,
    ):
        writer.writerows((value,) for value in values)
    return path


def create_orc_time_type():
    column = pyorc.BigInt()
    column.set_attributes({"iceberg.long-type": "TIME"})
    return column


def write_avro_file(table, type_, values, **options):
    schema = {"type": "record", "name": "r", "fields": [{"name": "c", "type": ["null", type_], "field-id": 1}]}
    return table.write_avro(schema, [{"c": value} for value in values], **options)


CASES = [
    create_case("boolean", pa.bool_(), "boolean", "boolean", [True, False]),
    create_case("int", pa.int32(), "int", "int", [-(2**31), 2**31 - 1]),
    create_case("long", pa.int64(), "long", "bigint", [-(2**63), 2**63 - 1]),
    create_case("float", pa.float32(), "float", "float", FLOATS),
    create_case("double", pa.float64(), "double", "double", [*FLOATS, 5e-324]),
    *(
        create_case(
            f"decimal({precision}, {scale})",
            pa.decimal128(precision, scale),
            create_logical_type("fixed", "decimal", name="d", size=16, precision=precision, scale=scale),
            f"decimal({precision},{scale})",
            values,
        )
        for precision, scale, values in [
            (9, 2, [Decimal("-0.05"), Decimal("0.00"), Decimal("9999999.90")]),
            (18, 0, [Decimal(1 - 10**18), Decimal(100)]),
            (38, 10, [WIDEST, Decimal("0E-10"), Decimal("1E-10")]),
        ]
    ),
    create_case("date", pa.date32(), create_logical_type("int", "date"), "date", [YEAR_1, -141430, YEAR_10000 - 1]),
    create_case(
        "time",
        pa.time64("us"),
        create_logical_type("long", "time-micros"),
        create_orc_time_type(),
        [DAY // 1000 - 1],
        [DAY - 1000],
    ),
    create_case(
        "timestamptz",
        pa.timestamp("us", "UTC"),
        create_logical_type("long", "timestamp-micros"),
        "timestamp with local time zone",
        [FIRST_MICRO, -1_500_000, LAST_MICRO],
        [YEAR_1 * DAY, -1_500_000_000, YEAR_10000 * DAY - 1000],
    ),
    create_case(
        "timestamp_ns", pa.timestamp("ns"), create_logical_type("long", "timestamp-nanos"), "timestamp", [1, 2**63 - 1]
    ),
    create_case("string", pa.string(), "string", "string", ["", "NULL", "é😀\0"]),
    create_case("uuid", pa.uuid(), {"type": "fixed", "name": "u", "size": 16}, "binary", [UUID.bytes], [str(UUID)]),
    create_case("fixed[2]", pa.binary(2), {"type": "fixed", "name": "f", "size": 2}, "binary", [b"\0\xff"]),
    create_case("binary", pa.binary(), "bytes", "binary", [b"", b"\xff"]),
]


@pytest.mark.parametrize("format_", ["parquet", "orc", "avro"])
@pytest.mark.parametrize(("type_", "physical", "written", "expected"), CASES)
def test_edge_values_are_exact(table_factory, format_, type_, physical, written, expected):
    table = table_factory((1, "c", type_))
    if format_ == "orc" and type_.startswith("timestamp"):
        written = [divmod(nanos, SECOND) for nanos in expected]
    written = [*written, None]
    if format_ == "parquet":
        table.add_file(table.write_parquet({1: pa.array(written, physical[format_])}, store_decimal_as_integer=True))
    else:
        table.add_file({"orc": write_orc_file, "avro": write_avro_file}[format_](table, physical[format_], written))
    stored = table.inspect_table()
    assert get_identity_key(stored.rows) == get_identity_key(tuple((value,) for value in [*expected, None])), (
        stored.skip_reason
    )
    assert stored.files[0].format == format_  # though the manifest says Parquet


def test_ambiguous_orc_timestamp_skips_inspection(table_factory):
    table = table_factory((1, "c", "timestamp"))
    table.add_file(write_orc_file(table, "timestamp", [(-100, 1000)], compression=pyorc.CompressionKind.ZLIB))
    stored = table.inspect_table()
    assert (stored.rows, stored.files[0].rows) == (None, None)
    assert "before 1970" in stored.skip_reason
    assert "codec:gzip" in stored.facts


def test_pre_gregorian_date_in_migrated_file_skips_inspection(table_factory):
    table = table_factory((1, "c", "date"))
    table.document["properties"]["schema.name-mapping.default"] = '[{"field-id": 1, "names": ["c"]}]'
    table.add_file(table.write_parquet({"c": [dt.date(1582, 10, 4)]}))
    assert "calendar" in table.inspect_table().skip_reason


def test_codec_fact_requires_every_file(table_factory):
    table = table_factory((1, "c", "int"))
    table.add_file(table.write_parquet({1: pa.array([1], pa.int32())}, compression="zstd"))
    table.add_file(write_avro_file(table, "int", [2], codec="zstandard"))
    assert "codec:zstd" in table.inspect_table().facts
    table.add_file(write_avro_file(table, "int", [3], codec="snappy"))
    stored = table.inspect_table()
    assert stored.rows == ((1,), (2,), (3,))
    assert not {"codec:zstd", "codec:snappy"} & stored.facts


def test_bloom_filter_fact_requires_every_file(table_factory):
    table = table_factory((1, "c", "int"))
    table.add_file(write_orc_file(table, "int", [1], bloom_filter_columns=["c"]))
    assert "bloom-filter" in table.inspect_table().facts
    table.add_file(write_orc_file(table, "int", [1]))
    assert "bloom-filter" not in table.inspect_table().facts


KEYS_A_B = bytes([1, 2, 0, 1, 2]) + b"ab"
ONE, TRUE, NULL, SHORT_X = bytes([3 << 2, 1]), bytes([1 << 2]), bytes([0]), bytes([1 << 2 | 1]) + b"x"
MINUS_1_5 = bytes([8 << 2, 1]) + (-15).to_bytes(4, "little", signed=True)


@pytest.mark.parametrize(
    ("group", "text"),
    [
        ({"value": NULL}, "null"),
        ({"value": MINUS_1_5}, "-1.5"),
        ({"value": bytes([16 << 2, 2, 0, 0, 0]) + "é".encode()}, '"é"'),
        ({"value": bytes([3, 2, 0, 2, 3]) + ONE + NULL}, "[1,null]"),
        ({"value": bytes([2, 2, 0, 1, 1, 0, 3]) + TRUE + SHORT_X}, '{"a":"x","b":true}'),
        ({"value": bytes([2, 1, 1, 0, 2]) + ONE, "typed_value": {"a": {"typed_value": 5}}}, '{"a":5,"b":1}'),
        ({"typed_value": [{"value": TRUE, "typed_value": None}, {"typed_value": "s"}]}, '[true,"s"]'),
        ({"value": bytes([11 << 2, 0, 0, 0, 0])}, None),  # a date
    ],
)
def test_variants_are_decoded_as_json(table_factory, group, text):
    table = table_factory((1, "c", "variant"))
    table.add_file(table.write_parquet({1: [{"metadata": KEYS_A_B} | group, None]}))
    stored = table.inspect_table()
    assert stored.rows == (((text,), (None,)) if text else None)
    assert ("shredded-variant" in stored.facts) == ("typed_value" in group)
