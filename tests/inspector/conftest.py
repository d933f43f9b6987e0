"""Build tables file by file from the Iceberg spec, independently of the inspector's code."""

import json
from itertools import count

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crossberg.inspector.store import Store
from crossberg.inspector.tables import inspect_table
from crossberg.judge.stored import CatalogEntry


def create_record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def create_column_map(name, value_type):
    return ["null", {"type": "array", "logicalType": "map", "items": create_record(name, key="int", value=value_type)}]


MANIFEST_LIST_SCHEMA = create_record(
    "manifest_file",
    manifest_path="string",
    partition_spec_id="int",
    content="int",
    sequence_number="long",
    added_snapshot_id="long",
    first_row_id=["null", "long"],
)


def create_entry_schema(partition_fields):
    data_file = create_record(
        "data_file",
        content="int",
        file_path="string",
        file_format="string",
        partition={"type": "record", "name": "partition", "fields": partition_fields},
        record_count="long",
        lower_bounds=create_column_map("lower", "bytes"),
        null_value_counts=create_column_map("nulls", "long"),
        equality_ids=["null", {"type": "array", "items": "int"}],
        referenced_data_file=["null", "string"],
        content_offset=["null", "long"],
        content_size_in_bytes=["null", "long"],
    )
    optional = ["null", "long"]
    return create_record("entry", status="int", snapshot_id=optional, sequence_number=optional, data_file=data_file)


class TableBuilder:
    """Columns are (id, name, type, extra JSON). Spec 0 is unpartitioned; spec 1 is the identity of string field 2."""

    def __init__(self, directory, *columns):
        self.directory, self.counter, self.manifest_list = directory, count(), []
        partitioned = [{"source-id": 2, "field-id": 1000, "name": "p", "transform": "identity"}]
        self.document = {
            "format-version": 3,
            "location": f"file:{directory}",
            "schemas": [],
            "partition-specs": [{"spec-id": 0, "fields": []}, {"spec-id": 1, "fields": partitioned}],
            "default-spec-id": 0,
            "properties": {},
        }
        self.evolve_schema(*columns)

    def evolve_schema(self, *columns):
        fields = [
            {"id": id_, "name": name, "type": type_, "required": False} | dict(*extra)
            for id_, name, type_, *extra in columns
        ]
        schema_id = self.document["current-schema-id"] = next(self.counter)
        self.document["schemas"].append({"type": "struct", "schema-id": schema_id, "fields": fields})

    def create_path(self):
        return self.directory / f"é {next(self.counter)}%20"

    def write_avro(self, schema, records, **options):
        path = self.create_path()
        with path.open("wb") as file:
            fastavro.writer(file, schema, records, **options)
        return path

    def write_parquet(self, columns, **options):
        """Write a Parquet file. `columns` is keyed by field id, or by name for a file without ids."""
        arrays = {key: pa.array(values) for key, values in columns.items()}
        schema = pa.schema(
            pa.field(key, a.type)
            if isinstance(key, str)
            else pa.field(f"c{key}", a.type, True, {"PARQUET:field_id": str(key)})
            for key, a in arrays.items()
        )
        path = self.create_path()
        pq.write_table(pa.table(list(arrays.values()), schema=schema), path, store_schema=False, **options)
        return path

    def add_file(self, path, sequence=1, partition=None, status=1, own_sequence=None, first_row_id=None, **data_file):
        fields = [{"name": "p", "type": "string", "field-id": 1000}] if partition else []
        data_file = {
            "content": 0,
            "file_path": f"file:{path}",
            "file_format": "PARQUET",
            "partition": {"p": partition},
            "record_count": 1,
        } | data_file
        entry = {"status": status, "sequence_number": own_sequence, "data_file": data_file}
        self.manifest_list.append(
            {
                "manifest_path": f"file://{self.write_avro(create_entry_schema(fields), [entry])}",
                "partition_spec_id": len(fields),
                "content": min(data_file["content"], 1),
                "sequence_number": sequence,
                "added_snapshot_id": 100 + sequence,
                "first_row_id": first_row_id,
            }
        )
        return path

    def inspect_table(self):
        snapshot = {"snapshot-id": 7, "manifest-list": str(self.write_avro(MANIFEST_LIST_SCHEMA, self.manifest_list))}
        path = self.create_path()
        path.write_text(json.dumps(self.document | {"current-snapshot-id": 7, "snapshots": [snapshot]}))
        return inspect_table(CatalogEntry(self.document["location"], str(path)), Store("file:/", {}))


@pytest.fixture
def table_factory(tmp_path):
    return lambda *columns: TableBuilder(tmp_path, *columns)
