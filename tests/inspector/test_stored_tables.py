"""Projection, metadata and skipped inspections."""

import json
import struct
from decimal import Decimal

import pyarrow as pa
import pytest

from crossberg.inspector.statistics import decode_bound
from crossberg.inspector.store import Store
from crossberg.inspector.tables import inspect_table
from crossberg.judge.stored import CatalogEntry, InspectionSkipped, Statistics
from crossberg.plan.parser import parse_order, parse_spec, parse_type
from crossberg.plan.values import DAY, get_identity_key

ID, REGION = (1, "id", "long"), (2, "region", "string")


def create_field(id_, name, type_):
    return {"id": id_, "name": name, "type": type_, "required": False}


def create_arrow_field(id_, name, type_, nullable=True):
    return pa.field(name, type_, nullable, {"PARQUET:field_id": str(id_)})


def test_columns_are_matched_by_id_and_widened(table_factory):
    table = table_factory((2, "c1", "double"), (1, "c2", "long"), (4, "c3", "string"))
    table.add_file(
        table.write_parquet({1: pa.array([7], pa.int32()), 2: pa.array([0.1], pa.float32()), 3: ["dropped"]})
    )
    assert table.inspect_table().rows == ((0.10000000149011612, 7, None),)


def test_nested_fields_are_matched_by_id_with_null_at_each_level(table_factory):
    point = {"type": "struct", "fields": [create_field(6, "x", "int"), create_field(5, "renamed", "long")]}
    points = {"type": "list", "element-id": 4, "element-required": False, "element": point}
    by_name = {"type": "map", "key-id": 2, "key": "string", "value-id": 3, "value-required": False, "value": points}
    table = table_factory((1, "m", by_name))
    written = pa.list_(create_arrow_field(4, "element", pa.struct([create_arrow_field(5, "x", pa.int32())])))
    map_type = pa.map_(create_arrow_field(2, "key", pa.string(), False), create_arrow_field(3, "value", written))
    maps = [None, [], [("c", [{"x": 1}, {"x": None}, None]), ("b", []), ("a", None)]]
    table.add_file(table.write_parquet({1: pa.array(maps, map_type)}))
    full = (("a", None), ("b", ()), ("c", ((None, 1), (None, None), None)))
    assert table.inspect_table().rows == ((None,), ((),), (full,))


def test_initial_default_fills_missing_column_but_not_null(table_factory):
    table = table_factory(ID, (2, "day", "date", {"initial-default": "1970-01-03", "write-default": "1970-01-04"}))
    table.add_file(table.write_parquet({1: [1]}))
    table.add_file(table.write_parquet({1: [2], 2: pa.array([None], pa.date32())}))
    stored = table.inspect_table()
    assert stored.rows == ((1, 2), (2, None))
    assert (stored.schema.fields[1].initial, stored.schema.fields[1].default) == (2, 3)


def test_migrated_file_requires_name_mapping_and_inherits_partition_values(table_factory):
    table = table_factory(ID, REGION)
    table.add_file(table.write_parquet({"old_id": [1]}), partition="north")
    assert "no name mapping" in table.inspect_table().skip_reason
    table.document["properties"]["schema.name-mapping.default"] = json.dumps([{"field-id": 1, "names": ["old_id"]}])
    assert table.inspect_table().rows == ((1, "north"),)


def test_partition_value_does_not_override_stored_value(table_factory):
    table = table_factory(ID, REGION)
    table.add_file(table.write_parquet({1: [1], 2: ["south"]}), partition="north")
    (file,) = table.inspect_table().files
    assert (file.spec, file.partition, file.rows) == (parse_spec("region"), ("north",), ((1, "south"),))
    table.evolve_schema(ID)
    assert table.inspect_table().files[0].spec is None


def test_spec_and_sort_order_use_current_names_without_void_fields(table_factory):
    table = table_factory(ID, REGION)
    fields = [{"source-id": 2, "transform": "void"}, {"source-id": 1, "transform": "bucket[16]"}]
    table.document["partition-specs"][0]["fields"] = fields
    order = {"order-id": 1, "fields": [{"source-id": 2, "transform": "identity", "direction": "desc"}]}
    table.document |= {"sort-orders": [order], "default-sort-order-id": 1}
    table.evolve_schema((1, "key", "long"), (2, "area", "string"))
    stored = table.inspect_table()
    assert (stored.spec, stored.order) == (parse_spec("bucket(16, key)"), parse_order("area desc"))
    assert (stored.rows, stored.facts) == ((), frozenset())


def test_reports_facts_and_statistics(table_factory):
    table = table_factory(ID)
    table.add_file(
        table.write_parquet({1: [5, 6]}, row_group_size=1, compression="none"),
        sequence=3,
        first_row_id=0,
        lower_bounds=[{"key": 1, "value": struct.pack("<i", 5)}],
        null_value_counts=[{"key": 1, "value": 0}],
    )
    stored = table.inspect_table()
    common_facts = {"bounds", "row-groups", "dictionary"}
    assert stored.facts == common_facts | {"one-file", "one-manifest", "row-lineage", "codec:uncompressed"}
    assert (stored.files[0].added_by, stored.files[0].statistics) == (103, {("id",): Statistics(lower=5, nulls=0)})
    table.add_file(table.write_parquet({1: [7]}))
    assert table.inspect_table().facts == common_facts


def test_unreadable_file_leaves_content_facts_undecided(table_factory):
    table = table_factory(ID)
    table.add_file(path := table.write_parquet({1: [5]}))
    assert not table.inspect_table().undecided_facts
    path.write_bytes(b"PAR1 and nothing that we can read")
    stored = table.inspect_table()
    assert {
        "codec:zstd",
        "row-groups",
    } <= stored.undecided_facts and "one-file" in stored.facts - stored.undecided_facts


@pytest.mark.parametrize(
    ("type_", "data", "value"),
    [
        ("long", struct.pack("<i", -1), -1),
        ("double", struct.pack("<f", 0.1), 0.10000000149011612),
        ("double", struct.pack("<d", -0.0), -0.0),
        ("decimal(20,2)", b"\xff\x7f", Decimal("-1.29")),
        ("timestamp", struct.pack("<q", -1), -1000),
        ("timestamp_ns", struct.pack("<q", -1), -1),
        ("timestamp", struct.pack("<i", 2), 2 * DAY),
        ("boolean", b"\0", False),
        ("string", b"", ""),
        ("uuid", bytes(range(16)), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        ("geometry", bytes(16), None),
    ],
)
def test_decode_bound(type_, data, value):
    assert get_identity_key(decode_bound(data, parse_type(type_))) == get_identity_key(value)


def test_missing_file_is_reported_despite_cache_and_before_other_errors(table_factory):
    table = table_factory(ID)
    table.add_file(table.write_parquet({1: ["not a number"]}))
    path = table.add_file(table.write_parquet({1: [1]}))
    assert table.inspect_table().skip_reason == "cannot read file type string as table type long"
    assert table.inspect_table().missing_files == ()
    path.unlink()
    stored = table.inspect_table()
    assert (stored.rows, stored.skip_reason) == (None, f"missing file file:{path}")
    assert stored.missing_files == (f"file:{path}",)


def test_damaged_file_does_not_affect_other_files(table_factory):
    table = table_factory(ID)
    table.add_file(table.write_parquet({1: [1]})).write_bytes(b"PAR1 and no more")
    table.add_file(table.write_parquet({1: [2]}))
    stored = table.inspect_table()
    assert (stored.rows, [file.rows for file in stored.files]) == (None, [None, ((2,),)])


@pytest.mark.parametrize("text", ["", "{}", "[1]"])
def test_invalid_metadata_skips_inspection(tmp_path, text):
    (tmp_path / "metadata.json").write_text(text)
    assert isinstance(
        inspect_table(CatalogEntry(str(tmp_path), str(tmp_path / "metadata.json")), Store("file:/", {})),
        InspectionSkipped,
    )
