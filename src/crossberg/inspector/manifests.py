"""Read the manifests of the current snapshot, and their live files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crossberg.inspector.formats.avro import AvroFile, convert_records, read_avro
from crossberg.inspector.metadata import Json, SpecField, TableMetadata
from crossberg.inspector.projection import project_partition
from crossberg.plan.types import LONG, Field, Primitive, Row, Struct, Type, Value, find_field
from crossberg.plan.values import get_identity_key

DATA, POSITION_DELETES, EQUALITY_DELETES = range(3)
ADDED, DELETED = 1, 2


@dataclass(frozen=True)
class ManifestEntry:
    """A live file, with the values that it inherits from its manifest."""

    data_file: Json  # the manifest's `data_file` record
    added_by: int
    sequence: int
    spec_id: int
    partition: Row  # without void fields
    constants: Mapping[int, Value]  # identity partition values, by source id
    has_row_ids: bool

    @property
    def location(self) -> str:
        return str(self.data_file["file_path"])

    @property
    def content(self) -> int:
        return int(self.data_file.get("content", DATA))

    @property
    def is_vector(self) -> bool:
        return bool(self.data_file["file_format"].lower() == "puffin")

    @property
    def scope(self) -> tuple[int, str]:
        """A key that is equal for the files of one partition."""
        return self.spec_id, get_identity_key(self.partition)


@dataclass(frozen=True)
class Manifest:
    list_record: Json  # its record in the manifest list
    header: Mapping[str, str]
    partition_schema: Any  # in Avro's notation
    entries: tuple[ManifestEntry, ...]

    @property
    def is_data_manifest(self) -> bool:
        return bool(self.list_record.get("content", DATA) == DATA)


def read_current_manifests(metadata: TableMetadata) -> list[Manifest]:
    snapshot = metadata.current_snapshot
    manifest_list = metadata.store.read_file(snapshot["manifest-list"], read_avro).records if snapshot else []
    return [
        _create_manifest(list_record, metadata.store.read_file(list_record["manifest_path"], read_avro), metadata)
        for list_record in manifest_list
    ]


def _create_manifest(list_record: Json, file: AvroFile, metadata: TableMetadata) -> Manifest:
    partition_schema = _get_field_type(_get_field_type(file.schema, "data_file"), "partition")
    spec = metadata.get_spec_fields(list_record["partition_spec_id"])

    def create_entry(record: Json) -> ManifestEntry:
        data_file = record["data_file"]
        partition_type = Struct(tuple(Field("", _get_result_type(f, metadata), id=f.id) for f in spec))
        partition = project_partition(convert_records(partition_schema, [data_file["partition"]]), partition_type)
        return ManifestEntry(
            data_file,
            _apply_inheritance(record["snapshot_id"], list_record["added_snapshot_id"]),
            _apply_inheritance(record.get("sequence_number", 0), list_record.get("sequence_number", 0)),
            list_record["partition_spec_id"],
            partition,
            {f.source_ids[0]: value for f, value in zip(spec, partition, strict=True) if f.transform == "identity"},
            data_file.get("first_row_id") is not None or list_record.get("first_row_id") is not None,
        )

    entries = tuple(create_entry(record) for record in file.records if record["status"] != DELETED)
    return Manifest(list_record, file.header, partition_schema, entries)


def _get_field_type(record_schema: Json, name: str) -> Any:
    return next(field["type"] for field in record_schema["fields"] if field["name"] == name)


def _apply_inheritance(entry_value: int | None, manifest_value: int) -> int:
    return manifest_value if entry_value is None else entry_value


def _get_result_type(field: SpecField, metadata: TableMetadata) -> Type:
    if field.transform in {"identity", "truncate"}:
        return find_field(*metadata.find_latest_field(field.source_ids[0])).type
    return Primitive("date") if field.transform == "day" else LONG
