"""Table changes that no supported engine can make."""

import json
import time
import uuid
from collections.abc import Mapping, Sequence
from datetime import timedelta
from io import BytesIO
from secrets import randbits

import fastavro

from crossberg.errors import StackError
from crossberg.inspector.catalog import Catalog
from crossberg.inspector.delete_files import encode_parquet
from crossberg.inspector.manifest_schemas import create_manifest_list_schema, create_manifest_schema
from crossberg.inspector.manifests import ADDED, EQUALITY_DELETES, Manifest, ManifestEntry, read_current_manifests
from crossberg.inspector.metadata import Json, TableMetadata, read_metadata
from crossberg.plan import steps
from crossberg.plan.types import find_field

_ORPHAN_AGE = timedelta(days=30)
_DELETE_MANIFEST = 1
_V1_MANIFEST_DEFAULTS = {"content": 0, "sequence_number": 0, "min_sequence_number": 0}


def plant_orphan(catalog: Catalog, namespace: str, table: str) -> None:
    """Write an orphan file and backdate all the table's files, so that only the metadata identifies the orphan."""
    _, metadata = load_metadata(catalog, namespace, table)
    metadata.store.write_file(metadata.orphan_location, b"No snapshot refers to this file.\n")
    for directory in (metadata.document["location"], metadata.data_directory):
        metadata.store.backdate_files(directory, _ORPHAN_AGE)


def commit_equality_delete(catalog: Catalog, namespace: str, table: str, values: steps.Rows) -> None:
    """Commit one delete file per partition with data, as a streaming writer would. An empty table gets no commit."""
    location, metadata = load_metadata(catalog, namespace, table)
    fields = [find_field(metadata.schema, (name,)) for name in values.columns.names]
    content = encode_parquet(fields, values.rows)
    description = {
        "content": EQUALITY_DELETES,
        "file_format": "PARQUET",
        "record_count": len(values.rows),
        "file_size_in_bytes": len(content),
        "equality_ids": [f.id for f in fields],
    }
    snapshot = create_snapshot(metadata)
    manifests = read_current_manifests(metadata)
    added = []
    for manifest, samples in _sample_partitions(manifests):
        files = [
            description
            | {
                "file_path": metadata.store.write_file(
                    f"{metadata.data_directory}/{uuid.uuid4()}-deletes.parquet", content
                ),
                "partition": sample.data_file["partition"],
            }
            for sample in samples
        ]
        added.append(_write_delete_manifest(metadata, snapshot, manifest, files))
    if added:
        snapshot["summary"] = _create_summary(metadata, added, len(content))
        manifest_list = [*(_upgrade_list_record(manifest.list_record) for manifest in manifests), *added]
        catalog.swap_metadata(namespace, table, location, write_metadata(location, metadata, snapshot, manifest_list))


def create_snapshot(metadata: TableMetadata) -> Json:
    """Create the next snapshot, without its summary and manifest list."""
    return {
        "snapshot-id": randbits(63),
        "parent-snapshot-id": metadata.document.get("current-snapshot-id"),
        "sequence-number": metadata.document["last-sequence-number"] + 1,
        "timestamp-ms": max(time.time_ns() // 10**6, metadata.document["last-updated-ms"] + 1),
        "schema-id": metadata.document["current-schema-id"],
    }


def load_metadata(catalog: Catalog, namespace: str, table: str) -> tuple[str, TableMetadata]:
    catalog_entry = catalog.load_entry(namespace, table)
    if catalog_entry is None or catalog_entry.metadata_location is None:
        raise StackError(f"{namespace}.{table} is not an Iceberg table")
    return catalog_entry.metadata_location, read_metadata(catalog_entry.metadata_location, catalog.store)


def _get_metadata_path(metadata: TableMetadata, name: str) -> str:
    return f"{metadata.document['location']}/metadata/{name}"


def _encode_avro(schema: Json, records: Sequence[Json], header: Mapping[str, str]) -> bytes:
    sink = BytesIO()
    fastavro.writer(sink, schema, records, metadata=dict(header))
    return sink.getvalue()


def _sample_partitions(manifests: Sequence[Manifest]) -> list[tuple[Manifest, list[ManifestEntry]]]:
    """Return one data file per partition, grouped by the manifest that lists it."""
    samples = {entry.scope: entry for m in manifests if m.is_data_manifest for entry in m.entries}
    grouped = ((m, [entry for entry in m.entries if samples.get(entry.scope) is entry]) for m in manifests)
    return [(manifest, entries) for manifest, entries in grouped if entries]


def _write_delete_manifest(metadata: TableMetadata, snapshot: Json, template: Manifest, files: Sequence[Json]) -> Json:
    """Write a delete manifest, and return its record for the manifest list.

    Its partitions are a subset of those of `template`, so the partition summaries of `template` are valid for it.
    """
    header = {key: value for key, value in template.header.items() if key.startswith(("schema", "partition-spec"))}
    list_fields = {key: template.list_record.get(key) for key in ("partition_spec_id", "partitions")}
    list_fields |= {"content": _DELETE_MANIFEST}
    return write_manifest(
        metadata, snapshot, header | {"content": "deletes"}, template.partition_schema, list_fields, files
    )


def write_manifest(
    metadata: TableMetadata,
    snapshot: Json,
    header: Mapping[str, str],
    partition_schema: Json,
    list_fields: Json,
    files: Sequence[Json],
) -> Json:
    """Write a manifest that adds `files`, and return its record for the manifest list, with `list_fields`."""
    header = {**header, "format-version": str(metadata.document["format-version"])}
    entries = [{"status": ADDED, "snapshot_id": snapshot["snapshot-id"], "data_file": file} for file in files]
    content = _encode_avro(create_manifest_schema(partition_schema), entries, header)
    return {
        "manifest_path": metadata.store.write_file(_get_metadata_path(metadata, f"{uuid.uuid4()}-m0.avro"), content),
        "manifest_length": len(content),
        "sequence_number": snapshot["sequence-number"],
        "min_sequence_number": snapshot["sequence-number"],
        "added_snapshot_id": snapshot["snapshot-id"],
        "added_files_count": len(files),
        "added_rows_count": sum(file["record_count"] for file in files),
        **{f"{status}_{unit}_count": 0 for status in ("existing", "deleted") for unit in ("files", "rows")},
        **list_fields,
    }


def _upgrade_list_record(list_record: Json) -> Json:
    """Convert a manifest list record to v2. Older libraries write `added_data_files_count` for `added_files_count`."""
    return _V1_MANIFEST_DEFAULTS | {key.replace("_data_files_", "_files_"): value for key, value in list_record.items()}


def _create_summary(metadata: TableMetadata, added: Sequence[Json], file_size: int) -> dict[str, str]:
    """Create the snapshot summary. Engines answer `count(*)` from the totals if these show no deletes."""
    files, rows = (sum(manifest[f"added_{unit}_count"] for manifest in added) for unit in ("files", "rows"))
    increases = {"delete-files": files, "equality-deletes": rows, "files-size": files * file_size}
    before = (metadata.current_snapshot or {}).get("summary", {})
    totals = {
        key: int(total) + increases.get(key.removeprefix("total-"), 0)
        for key, total in before.items()
        if key.startswith("total-")
    }
    counts = totals | {f"added-{name}": count for name, count in (increases | {"equality-delete-files": files}).items()}
    return {"operation": "delete"} | {key: str(count) for key, count in counts.items()}


def _assign_row_ids(manifest_list: Sequence[Json], next_row_id: int) -> tuple[list[Json], int]:
    """Assign row ids to existing rows, as the first commit after an upgrade to v3 must. Also return the next row id."""
    numbered = []
    for list_record in manifest_list:
        if list_record["content"] != _DELETE_MANIFEST and list_record.get("first_row_id") is None:
            list_record = list_record | {"first_row_id": next_row_id}
            next_row_id += list_record["added_rows_count"] + list_record["existing_rows_count"]
        numbered.append(list_record)
    return numbered, next_row_id


def write_metadata(previous: str, metadata: TableMetadata, snapshot: Json, manifest_list: Sequence[Json]) -> str:
    old, snapshot_id, now = metadata.document, snapshot["snapshot-id"], snapshot["timestamp-ms"]
    new = dict(old)
    if old["format-version"] >= 3:
        first_row_id = old["next-row-id"]
        manifest_list, new["next-row-id"] = _assign_row_ids(manifest_list, first_row_id)
        snapshot = snapshot | {"first-row-id": first_row_id, "added-rows": new["next-row-id"] - first_row_id}
    manifest_list_location = metadata.store.write_file(
        _get_metadata_path(metadata, f"snap-{snapshot_id}-1-{uuid.uuid4()}.avro"),
        _encode_avro(create_manifest_list_schema(old["format-version"]), manifest_list, {}),
    )
    refs, log = old.get("refs", {}), old.get("metadata-log", [])
    new |= {
        "last-sequence-number": snapshot["sequence-number"],
        "last-updated-ms": now,
        "current-snapshot-id": snapshot_id,
        "refs": refs | {"main": refs.get("main", {}) | {"type": "branch", "snapshot-id": snapshot_id}},
        "snapshots": [*old.get("snapshots", []), snapshot | {"manifest-list": manifest_list_location}],
        "snapshot-log": [*old.get("snapshot-log", []), {"snapshot-id": snapshot_id, "timestamp-ms": now}],
        "metadata-log": [*log, {"metadata-file": previous, "timestamp-ms": old["last-updated-ms"]}],
    }
    name = f"{len(log) + 1:05}-{uuid.uuid4()}.metadata.json"
    return metadata.store.write_file(_get_metadata_path(metadata, name), json.dumps(new).encode())
