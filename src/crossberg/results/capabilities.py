"""The capabilities of the support matrix, and the probes of the `core` scenarios that measure each one."""

from dataclasses import dataclass
from typing import Literal

from crossberg.judge.probe_id import Topic

CORE_TAG = "core"
type Heading = Literal[
    "create",
    "insert",
    "select",
    "row changes",
    "schema evolution",
    "partitioning",
    "time travel",
    "maintenance",
    "format v3",
]


@dataclass(frozen=True)
class WriteOperation:
    """The writer itself executes a step whose probe is named `action`."""

    action: str


@dataclass(frozen=True)
class ReadOperation:
    """The reader answers the probes of `topics`: on the current table, or at a point of `point_kind`."""

    point_kind: Literal["snapshot", "time", "tag", "branch"] | None = None
    topics: tuple[Topic, ...] = (Topic.SCAN, Topic.SCHEMA, Topic.SELECT, Topic.FILTER, Topic.AGGREGATE)


@dataclass(frozen=True)
class Capability:
    name: str
    heading: Heading
    title: str
    operation: WriteOperation | ReadOperation
    scenario: str  # the id of the `core` scenario that measures it


type _Entry = tuple[str, str, WriteOperation | ReadOperation] | tuple[str, str, WriteOperation | ReadOperation, str]

# Each entry is a name, a title, an operation, and the scenario's id unless that is `core/NAME`.
_ENTRIES: dict[Heading, list[_Entry]] = {
    "create": [
        ("create-table", "Create a table", WriteOperation("create")),
        ("create-table-as-select", "Create a table from a query", WriteOperation("create")),
        ("replace-table", "Replace a table", WriteOperation("create")),
        ("set-properties", "Set table properties", WriteOperation("set properties")),
        ("rename-table", "Rename a table", WriteOperation("rename table")),
        ("drop-table", "Drop a table", WriteOperation("drop table")),
        ("create-view", "Create a view", WriteOperation("create view")),
    ],
    "insert": [
        ("insert", "Insert rows", WriteOperation("insert")),
        ("overwrite", "Overwrite a table", WriteOperation("overwrite")),
    ],
    "select": [
        ("select", "Select, filter and aggregate", ReadOperation()),
        ("read-new-commits", "See another session's commits", ReadOperation(), "concurrency/long-session"),
        ("read-metadata-tables", "Read metadata tables", ReadOperation(topics=(Topic.METADATA,)), "core/read-snapshot"),
        ("read-position-deletes", "Read position deletes", ReadOperation()),
        ("read-equality-deletes", "Read equality deletes", ReadOperation(), "core/equality-deletes"),
    ],
    "row changes": [
        ("delete", "Delete rows", WriteOperation("delete")),
        ("update", "Update rows", WriteOperation("update")),
        ("merge", "Merge rows", WriteOperation("merge")),
        ("truncate", "Truncate a table", WriteOperation("truncate")),
        (
            "write-equality-deletes",
            "Write equality deletes",
            WriteOperation("equality delete"),
            "core/equality-deletes",
        ),
    ],
    "schema evolution": [
        ("add-column", "Add a column", WriteOperation("add column")),
        ("drop-column", "Drop a column", WriteOperation("drop column")),
        ("rename-column", "Rename a column", WriteOperation("rename column")),
        ("widen-column", "Widen a column's type", WriteOperation("widen")),
        ("move-column", "Reorder columns", WriteOperation("move column")),
        ("add-nested-field", "Add a field to a struct", WriteOperation("add column")),
    ],
    "partitioning": [
        ("partition-by-column", "Create a table partitioned by a column", WriteOperation("create")),
        ("partition-by-transform", "Create a table with hidden partitions", WriteOperation("create")),
        ("insert-partitioned", "Insert into hidden partitions", WriteOperation("insert")),
        ("change-partitioning", "Change the partitioning", WriteOperation("change spec")),
        ("set-sort-order", "Set a sort order", WriteOperation("set order")),
    ],
    "time travel": [
        ("read-snapshot", "Read a snapshot by id", ReadOperation("snapshot")),
        ("read-timestamp", "Read a snapshot by time", ReadOperation("time"), "core/read-snapshot"),
        ("read-tag", "Read a tag", ReadOperation("tag"), "core/read-refs"),
        ("read-branch", "Read a branch", ReadOperation("branch"), "core/read-refs"),
        ("create-tag", "Create a tag", WriteOperation("create ref")),
        ("write-branch", "Insert into a branch", WriteOperation("insert")),
        ("roll-back", "Roll back to a snapshot", WriteOperation("rollback")),
    ],
    "maintenance": [
        ("compact", "Compact data files", WriteOperation("compact")),
        ("rewrite-manifests", "Rewrite manifests", WriteOperation("rewrite manifests")),
        ("expire-snapshots", "Expire snapshots", WriteOperation("expire snapshots")),
        ("remove-orphans", "Remove orphan files", WriteOperation("remove orphans")),
        ("analyze", "Compute table statistics", WriteOperation("analyze")),
        ("migrate", "Migrate a Hive table", WriteOperation("migrate")),
    ],
    "format v3": [
        ("write-v3", "Create and fill a v3 table", WriteOperation("create"), "create/v3-table"),
        ("read-v3", "Read a v3 table", ReadOperation(), "create/v3-canary"),
        ("write-deletion-vectors", "Write deletion vectors", WriteOperation("delete")),
        ("read-deletion-vectors", "Read deletion vectors", ReadOperation(), "core/write-deletion-vectors"),
        ("column-defaults", "Add a column with a default", WriteOperation("add column")),
    ],
}
CAPABILITIES = {
    name: Capability(name, heading, title, operation, scenario[0] if scenario else f"core/{name}")
    for heading, entries in _ENTRIES.items()
    for name, title, operation, *scenario in entries
}
