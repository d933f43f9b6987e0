"""Determine which of the judge's `FACTS` are true of a snapshot."""

from collections.abc import Sequence

from crossberg.inspector.manifests import DATA, EQUALITY_DELETES, POSITION_DELETES, Manifest
from crossberg.inspector.metadata import TableMetadata

_ANY_FILE_FACTS = frozenset({"row-groups", "dictionary", "shredded-variant"})


def collect_facts(
    metadata: TableMetadata, manifests: Sequence[Manifest], file_facts: Sequence[frozenset[str]]
) -> frozenset[str]:
    """Return the facts that are true. A fact about every data file is false for a table with no data files."""
    entries = [entry for manifest in manifests for entry in manifest.entries]
    data_entries = [entry for entry in entries if entry.content == DATA]
    results = {
        "position-deletes": any(e.content == POSITION_DELETES and not e.is_vector for e in entries),
        "deletion-vectors": any(e.is_vector for e in entries),
        "equality-deletes": any(e.content == EQUALITY_DELETES for e in entries),
        "delete-files": len(entries) > len(data_entries),
        "one-file": len(data_entries) == 1,
        "one-manifest": sum(manifest.is_data_manifest for manifest in manifests) == 1,
        "bounds": any(e.data_file.get("lower_bounds") or e.data_file.get("upper_bounds") for e in data_entries),
        "table-statistics": any(
            file["snapshot-id"] == metadata.document["current-snapshot-id"]
            and metadata.store.exists(file["statistics-path"])
            for file in metadata.document.get("statistics", ())
        ),
        "orphan": metadata.store.exists(metadata.orphan_location),
        "row-lineage": bool(data_entries) and all(e.has_row_ids for e in data_entries),
    }
    for fact in frozenset[str]().union(*file_facts):
        results[fact] = fact in _ANY_FILE_FACTS or all(fact in facts for facts in file_facts)
    return frozenset(fact for fact, is_true in results.items() if is_true)
