"""Stream the rows of a data file without loading it into memory."""

from collections.abc import Iterator

from crossberg.inspector.formats.files import read_in_batches
from crossberg.inspector.manifests import ManifestEntry
from crossberg.inspector.metadata import TableMetadata
from crossberg.inspector.projection import project_file_rows
from crossberg.plan.types import Row, Struct


def scan_rows(entry: ManifestEntry, columns: Struct, metadata: TableMetadata) -> Iterator[Row]:
    """Yield the rows of the file in `entry`. `columns` are top-level columns from any schema of the table."""
    mapping = metadata.name_mapping
    with metadata.store.open_file(entry.location) as source:
        for batch in read_in_batches(source, {column.id for column in columns.fields}):
            yield from project_file_rows(batch, columns, mapping, entry.constants)
