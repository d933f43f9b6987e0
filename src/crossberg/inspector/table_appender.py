"""Write the first rows of a new, unpartitioned table, as one Parquet file without any statistics."""

import json
import uuid

from crossberg.inspector import table_writer
from crossberg.inspector.catalog import Catalog
from crossberg.inspector.delete_files import encode_parquet
from crossberg.inspector.manifests import DATA
from crossberg.plan.types import Row

_EMPTY_PARTITION_SCHEMA = {"type": "record", "name": "r102", "fields": []}
_DATA_MANIFEST = 0


def append_first_rows(catalog: Catalog, namespace: str, table: str, rows: tuple[Row, ...]) -> None:
    location, metadata = table_writer.load_metadata(catalog, namespace, table)
    content = encode_parquet(metadata.schema.fields, rows, has_statistics=False)
    file = {
        "content": DATA,
        "file_path": metadata.store.write_file(f"{metadata.data_directory}/{uuid.uuid4()}.parquet", content),
        "file_format": "PARQUET",
        "partition": {},
        "record_count": len(rows),
        "file_size_in_bytes": len(content),
    }
    counts = {"data-files": 1, "records": len(rows), "files-size": len(content)}
    summary = {f"{prefix}-{name}": str(count) for prefix in ("added", "total") for name, count in counts.items()}
    summary |= {f"total-{name}": "0" for name in ("delete-files", "position-deletes", "equality-deletes")}
    snapshot = table_writer.create_snapshot(metadata)
    del snapshot["parent-snapshot-id"]
    snapshot["summary"] = {"operation": "append", **summary}
    header = {"schema": json.dumps(metadata.document["schemas"][0]), "partition-spec": "[]", "partition-spec-id": "0"}
    list_fields = {"partition_spec_id": 0, "content": _DATA_MANIFEST, "partitions": []}
    manifest = table_writer.write_manifest(
        metadata, snapshot, header | {"content": "data"}, _EMPTY_PARTITION_SCHEMA, list_fields, [file]
    )
    catalog.swap_metadata(
        namespace, table, location, table_writer.write_metadata(location, metadata, snapshot, [manifest])
    )
