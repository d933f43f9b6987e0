"""Inspect the contents of a table's current snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager

from crossberg.errors import StackError
from crossberg.inspector.deletes import DeleteIndex
from crossberg.inspector.errors import MissingFileError, UnreadableError, describe_error
from crossberg.inspector.facts import collect_facts
from crossberg.inspector.formats.files import File, parse_file
from crossberg.inspector.manifests import DATA, Manifest, ManifestEntry, read_current_manifests
from crossberg.inspector.metadata import TableMetadata, read_metadata
from crossberg.inspector.projection import project_file_rows
from crossberg.inspector.statistics import read_statistics
from crossberg.inspector.store import Store
from crossberg.judge.stored import FACTS_INSIDE_FILES, CatalogEntry, DataFile, InspectedTable, InspectionSkipped
from crossberg.plan.types import Row


def inspect_table(catalog_entry: CatalogEntry, store: Store) -> InspectedTable | InspectionSkipped:
    if catalog_entry.metadata_location is None:
        return InspectionSkipped("not an Iceberg table")
    errors: list[Exception] = []
    with _collect_errors(errors):
        return _inspect_snapshot(catalog_entry, read_metadata(catalog_entry.metadata_location, store))
    return InspectionSkipped(describe_error(errors[0]))


@contextmanager
def _collect_errors(errors: list[Exception]) -> Iterator[None]:
    """Append any exception to `errors` as a reason to skip. Only `StackError`, a failure of the store, propagates."""
    try:
        yield
    except StackError:
        raise
    except Exception as error:
        errors.append(error)


def _inspect_snapshot(catalog_entry: CatalogEntry, metadata: TableMetadata) -> InspectedTable:
    errors: list[Exception] = []
    manifests: list[Manifest] = []
    try:
        manifests = read_current_manifests(metadata)
    except MissingFileError as missing:
        errors.append(missing)
    entries = [entry for manifest in manifests for entry in manifest.entries]
    errors += [MissingFileError(entry.location) for entry in entries if not metadata.store.exists(entry.location)]
    deletes = DeleteIndex([entry for entry in entries if entry.content != DATA], metadata)

    files, file_facts = [], []
    live_rows: list[Row] = []
    for entry in (entry for entry in entries if entry.content == DATA):
        file, rows = File(entry.data_file["file_format"].lower(), frozenset(), UnreadableError("unread")), None
        with _collect_errors(errors):
            file = metadata.store.read_file(entry.location, parse_file)
            file_facts.append(file.facts)
            rows = project_file_rows(file, metadata.schema, metadata.name_mapping, entry.constants)
            deleted = deletes.find_deleted_positions(entry)
            live_rows += (row for position, row in enumerate(rows) if position not in deleted)
        files.append(create_data_file(entry, file.format, rows, metadata))

    return InspectedTable(
        catalog_entry,
        metadata.document["format-version"],
        metadata.schema,
        metadata.default_spec,
        metadata.order,
        metadata.properties,
        tuple(files),
        None if errors else tuple(live_rows),
        collect_facts(metadata, manifests, file_facts),
        describe_error(errors[0]) if errors else None,
        frozenset(FACTS_INSIDE_FILES if len(file_facts) < len(files) else ()),
        tuple(dict.fromkeys(error.location for error in errors if isinstance(error, MissingFileError))),
    )


def create_data_file(
    entry: ManifestEntry, format_: str, rows: tuple[Row, ...] | None, metadata: TableMetadata
) -> DataFile:
    spec = metadata.get_spec(entry.spec_id)
    partition = () if spec is None else entry.partition
    statistics = read_statistics(entry, metadata)
    return DataFile(format_, entry.added_by, spec, partition, entry.data_file["record_count"], statistics, rows)
