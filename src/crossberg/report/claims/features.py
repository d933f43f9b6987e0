"""Map each feature of the shipped scenarios to the capabilities that a claim about it names."""

from crossberg.report.claims.vocabulary import Side

_ROW_CHANGES = ("delete", "update", "merge")
_SCHEMA_CHANGES = ("add-column", "drop-column", "rename-column", "move-column", "add-nested-field")
_MAINTENANCE = ("compact", "rewrite-manifests", "expire-snapshots", "remove-orphans")


def _on_both_sides(*names: str) -> dict[Side, tuple[str, ...]]:
    return {"write": names, "read": names}


# On the read side, a write capability stands for reading the tables on which other engines performed it.
FEATURE_CAPABILITIES: dict[str, dict[Side, tuple[str, ...]]] = {
    "table-creation": _on_both_sides("create-table"),
    "write-insert": _on_both_sides("insert"),
    "read-support": {"read": ("select",)},
    "write-merge-update-delete": _on_both_sides(*_ROW_CHANGES),
    "schema-evolution": _on_both_sides(*_SCHEMA_CHANGES),
    "type-promotion": _on_both_sides("widen-column"),
    "hidden-partitioning": _on_both_sides("partition-by-transform", "insert-partitioned"),
    "partition-evolution": _on_both_sides("change-partitioning"),
    "time-travel": {"write": ("roll-back",), "read": ("read-snapshot", "read-timestamp")},
    "branching-tagging": {"write": ("create-tag", "write-branch"), "read": ("read-tag", "read-branch")},
    "table-maintenance": _on_both_sides(*_MAINTENANCE),
    "statistics": _on_both_sides("analyze"),
    "catalog-integration": {"write": ("rename-table", "drop-table"), "read": ("rename-table",)},
    "views": _on_both_sides("create-view"),
    "metadata-tables": {"read": ("read-metadata-tables",)},
    "fresh-reads": {"read": ("read-new-commits",)},
    "position-deletes": {"read": ("read-position-deletes",)},
    "equality-deletes": {"write": ("write-equality-deletes",), "read": ("read-equality-deletes",)},
    "format-v3": {"write": ("write-v3",), "read": ("read-v3",)},
    "deletion-vectors": {"write": ("write-deletion-vectors",), "read": ("read-deletion-vectors",)},
    "column-default-values": _on_both_sides("column-defaults"),
}
# A claim that names no side of one of these is about reading.
READ_FEATURES = frozenset({"time-travel", "equality-deletes"})
