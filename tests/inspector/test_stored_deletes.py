"""The scope of position deletes, deletion vectors and equality deletes."""

import struct
import zlib

import pytest
from pyroaring import BitMap

ID, REGION = (1, "id", "long"), (2, "region", "string")


@pytest.fixture
def table(table_factory):
    return table_factory(ID, REGION)


def add_data_file(table, **options):
    return table.add_file(table.write_parquet({1: [10, 11, 12], 2: ["a", None, "c"]}), **options)


def add_position_delete(table, data, position, **options):
    table.add_file(table.write_parquet({2147483546: [f"file:{data}"], 2147483545: [position]}), content=1, **options)


def add_deletion_vector(table, data, position, **options):
    body = bytes.fromhex("d1d33964") + struct.pack("<qi", 1, 0) + BitMap([position]).serialize()
    blob = struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))
    path = table.create_path()
    path.write_bytes(b"PFA1" + blob + b"footer")
    blob_reference = {"referenced_data_file": f"file:{data}", "content_offset": 4, "content_size_in_bytes": len(blob)}
    return table.add_file(path, content=1, file_format="PUFFIN", **blob_reference, **options)


def read_ids(table):
    return [row[0] for row in table.inspect_table().rows]


@pytest.mark.parametrize(
    ("add_delete", "fact"), [(add_position_delete, "position-deletes"), (add_deletion_vector, "deletion-vectors")]
)
@pytest.mark.parametrize(("sequence", "remaining_ids"), [(1, [10, 11, 12]), (2, [10, 12]), (3, [10, 12])])
def test_position_delete_applies_to_referenced_file_unless_file_is_newer(
    table, add_delete, fact, sequence, remaining_ids
):
    add_delete(table, add_data_file(table, sequence=2), 1, sequence=sequence)
    add_data_file(table)
    stored = table.inspect_table()
    assert read_ids(table) == [*remaining_ids, 10, 11, 12]
    assert stored.facts & {"position-deletes", "deletion-vectors", "equality-deletes"} == {fact}
    assert len(stored.files[0].rows) == 3


def test_deletion_vector_supersedes_position_deletes(table):
    data = add_data_file(table)
    add_position_delete(table, data, 0)
    add_deletion_vector(table, data, 2)
    assert read_ids(table) == [10, 11]


def test_damaged_deletion_vector_skips_inspection(table):
    path = add_deletion_vector(table, add_data_file(table), 2)
    path.write_bytes(path.read_bytes().replace(b"\x02\x00", b"\x01\x00"))
    assert "damaged" in table.inspect_table().skip_reason


def test_position_delete_in_another_partition_skips_inspection(table):
    add_position_delete(table, add_data_file(table, partition="a"), 0, partition="b")
    assert "another partition" in table.inspect_table().skip_reason


@pytest.mark.parametrize(
    ("data", "delete", "applies"),
    [
        ({}, {"sequence": 2}, True),
        ({}, {"sequence": 1}, False),
        ({"sequence": 5, "own_sequence": 1}, {"sequence": 2}, True),
        ({"partition": "a"}, {"sequence": 2}, True),
        ({"partition": "a"}, {"sequence": 2, "partition": "a"}, True),
        ({"partition": "a"}, {"sequence": 2, "partition": "b"}, False),
        ({}, {"sequence": 2, "partition": "a"}, False),
        ({}, {"sequence": 2, "status": 2}, False),
    ],
)
def test_equality_delete_applies_to_older_files_in_its_partition_or_globally(table, data, delete, applies):
    add_data_file(table, **data)
    table.add_file(table.write_parquet({1: [11]}), content=2, equality_ids=[1], **delete)
    assert read_ids(table) == ([10, 12] if applies else [10, 11, 12])


def test_equality_delete_matches_all_columns_including_null_and_dropped(table):
    add_data_file(table)
    table.add_file(table.write_parquet({1: [10, 11], 2: ["other", None]}), sequence=2, content=2, equality_ids=[1, 2])
    assert read_ids(table) == [10, 12]
    table.evolve_schema(ID)
    assert read_ids(table) == [10, 12]
