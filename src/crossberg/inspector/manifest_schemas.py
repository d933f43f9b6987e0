"""The Avro schemas of the manifests and manifest lists that the inspector writes."""

from typing import Any

from crossberg.inspector.metadata import Json


def create_manifest_schema(partition: Json) -> Json:
    """Create the schema of a manifest whose `partition` field has the given Avro type.

    PyIceberg's schema is not used, because it declares `equality_ids` as a list of long where the spec has int.
    """
    data_file = _create_record(
        "r2",
        _create_field(134, "content", "int"),
        _create_field(100, "file_path", "string"),
        _create_field(101, "file_format", "string"),
        _create_field(102, "partition", partition),
        _create_field(103, "record_count", "long"),
        _create_field(104, "file_size_in_bytes", "long"),
        _create_optional_field(135, "equality_ids", {"type": "array", "items": "int", "element-id": 136}),
    )
    return _create_record(
        "manifest_entry",
        _create_field(0, "status", "int"),
        _create_optional_field(1, "snapshot_id", "long"),
        _create_optional_field(3, "sequence_number", "long"),
        _create_optional_field(4, "file_sequence_number", "long"),
        _create_field(2, "data_file", data_file),
    )


def create_manifest_list_schema(format_version: int) -> Json:
    """Create the schema of a manifest list, without `key_metadata`, as the inspector does not encrypt.

    It equals PyIceberg's, which is slow to import.
    """
    summary = _create_record(
        "r508",
        _create_field(509, "contains_null", "boolean"),
        _create_optional_field(518, "contains_nan", "boolean"),
        _create_optional_field(510, "lower_bound", "bytes"),
        _create_optional_field(511, "upper_bound", "bytes"),
    )
    return _create_record(
        "manifest_file",
        _create_field(500, "manifest_path", "string"),
        _create_field(501, "manifest_length", "long"),
        _create_field(502, "partition_spec_id", "int"),
        _create_field(517, "content", "int"),
        _create_field(515, "sequence_number", "long"),
        _create_field(516, "min_sequence_number", "long"),
        _create_field(503, "added_snapshot_id", "long"),
        _create_field(504, "added_files_count", "int"),
        _create_field(505, "existing_files_count", "int"),
        _create_field(506, "deleted_files_count", "int"),
        _create_field(512, "added_rows_count", "long"),
        _create_field(513, "existing_rows_count", "long"),
        _create_field(514, "deleted_rows_count", "long"),
        _create_optional_field(507, "partitions", {"type": "array", "element-id": 508, "items": summary}),
        *[_create_optional_field(520, "first_row_id", "long")] * (format_version >= 3),
    )


def _create_field(field_id: int, name: str, type_: Any) -> Json:
    return {"name": name, "type": type_, "field-id": field_id}


def _create_optional_field(field_id: int, name: str, type_: Any) -> Json:
    return _create_field(field_id, name, ["null", type_]) | {"default": None}


def _create_record(name: str, *fields: Json) -> Json:
    return {"type": "record", "name": name, "fields": list(fields)}
