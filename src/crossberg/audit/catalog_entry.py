"""Compares a table's entry in a Hive metastore or in Glue with its Iceberg metadata."""

import re
from collections.abc import Iterator

from crossberg.audit.tables import AuditedTable
from crossberg.inspector import ENTRY_COLUMNS, ENTRY_LOCATION

_COPIED_PROPERTY = re.compile(r"current-snap|write\.|read\.")


def get_entry_attributes(table: AuditedTable) -> dict[str, tuple[str | None, str | None]]:
    """Return the location, UUID and columns according to the catalog entry and according to the metadata."""
    parameters, document = table.catalog_entry.parameters, table.metadata.document
    entry_columns = parameters[ENTRY_COLUMNS].lower().splitlines()
    return {
        "location": (_normalize_location(parameters[ENTRY_LOCATION]), _normalize_location(document["location"])),
        "uuid": (parameters.get("uuid"), document.get("table-uuid")),
        "columns": (", ".join(entry_columns), ", ".join(table.schema.names).lower()),
    }


def describe_outdated_properties(table: AuditedTable) -> Iterator[str]:
    """Yield a note for each outdated copy of a property. Not every engine updates these, and none reads by them."""
    parameters = table.catalog_entry.parameters
    properties = {"current-snapshot-id": str(table.snapshot_id), **table.metadata.properties}
    for key, value in sorted(properties.items()):
        if _COPIED_PROPERTY.match(key) and parameters.get(key, value).lower() != value.lower():
            yield f"The catalog entry's copy of {key} is {parameters[key]}, but the table metadata has {value}."


def _normalize_location(location: str) -> str:
    return re.sub(r"^(file:)?/+", "/", re.sub("^s3[an]:", "s3:", location)).rstrip("/")
