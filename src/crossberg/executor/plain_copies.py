"""Creates plain copies: tables that hold the model's rows in one file, without partitions or column statistics."""

import secrets
import threading
from dataclasses import dataclass, field, replace
from enum import Enum
from fnmatch import fnmatchcase
from random import Random

from crossberg.connection import EngineConnection
from crossberg.engines.scene import Scene
from crossberg.executor.context import ExecutionContext
from crossberg.judge.observations import Failed
from crossberg.judge.result_sets import ResultSet
from crossberg.judge.stored import CatalogEntry, InspectionSkipped
from crossberg.model.dependencies import NoReferenceError
from crossberg.model.state import TableState, strip_constraints
from crossberg.plan import steps
from crossberg.plan.reads import Source
from crossberg.plan.types import V3_ONLY, Row, Struct, get_children, get_type_name, walk_fields

_PROPERTIES = (("write.metadata.metrics.default", "none"),)
_MIN_VERSION = 2  # the first in which every row change is possible


class RowOrder(Enum):
    """The order of a reference's input rows. Each value is the direction in which that reference breaks ties."""

    ORIGINAL = ""
    # By default, Trino and Presto sort NULL last in both directions, which would hide a tie with a NULL.
    REVERSED = "DESC NULLS LAST"
    SHUFFLED = "ASC NULLS FIRST"

    def arrange_rows(self, rows: tuple[Row, ...]) -> tuple[Row, ...]:
        if self is RowOrder.SHUFFLED:
            return tuple(Random(0).sample(rows, len(rows)))
        return rows[::-1] if self is RowOrder.REVERSED else rows


def generate_copy_key() -> str:
    return f"copy_{secrets.token_hex(5)}"


def to_result_set(schema: Struct, rows: tuple[Row, ...]) -> ResultSet:
    return ResultSet(Struct(get_children(strip_constraints(schema))), rows)


@dataclass
class PlainCopies:
    """The copies of one step. They are dropped with the run's namespace."""

    context: ExecutionContext
    _tables: dict[str, TableState] = field(default_factory=dict)
    _entries: dict[str, CatalogEntry | None] = field(default_factory=dict)
    _read_only_keys: dict[tuple[Source, RowOrder], str] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def get_read_only_copy(self, source: Source, order: RowOrder) -> str:
        """Return the key of a copy that all readers share."""
        with self._lock:
            if (source, order) not in self._read_only_keys:
                self._read_only_keys[source, order] = self.create_copy(source, order)
            return self._read_only_keys[source, order]

    def create_copy(self, source: Source, order: RowOrder) -> str:
        """Create a copy of `source` without an engine, and return its key."""
        schema, rows = self.context.catalog_state.get_contents(source)
        for _, column in walk_fields(schema):
            if get_type_name(column.type) in V3_ONLY or column.default is not None:
                raise NoReferenceError(f"a plain copy cannot have the type or default of column {column.name}")
        key = self._create_table(source, steps.Create(schema, properties=_PROPERTIES))
        if rows:
            self._perform_action(steps.Insert(steps.Rows(schema, order.arrange_rows(rows))), key)
        return key

    def create_empty_replica(self, source: Source) -> str:
        """Create an empty table with the partition spec and write modes of `source`, and return its key."""
        table = self.context.catalog_state.get_table(source.table)
        modes = (item for item in table.properties.items() if fnmatchcase(item[0], "write.*.mode"))
        return self._create_table(
            source, steps.Create(table.schema, spec=table.spec, properties=(*modes, *_PROPERTIES))
        )

    def resolve_copies(self, connection: EngineConnection, keys: list[str]) -> Scene:
        """Return the scene in which the engine can access the copies with `keys`."""
        scene = self.context.scene
        scene = replace(
            scene,
            catalog_state=replace(scene.catalog_state, tables={**scene.catalog_state.tables, **self._tables}),
            catalog_entries={**scene.catalog_entries, **self._entries},
        )
        resolved, _, _ = self.context.resolve_tables(connection, keys, scene)
        if isinstance(resolved, Failed):
            raise NoReferenceError(f"{connection.name} cannot access a plain copy: {resolved.message.splitlines()[0]}")
        return resolved

    def read_copy(self, key: str) -> ResultSet:
        inspector = self.context.inspector
        entry = inspector.load_entry(self.context.namespace, self.context.scene.get_table_name(key))
        stored = inspector.inspect_table(entry) if entry else InspectionSkipped("it was not created")
        if isinstance(stored, InspectionSkipped) or stored.rows is None:
            reason = stored.reason if isinstance(stored, InspectionSkipped) else stored.skip_reason
            raise NoReferenceError(f"the inspector cannot read the plain copy: {reason}")
        return to_result_set(stored.schema, stored.rows)

    def _create_table(self, source: Source, action: steps.Create) -> str:
        key, version = generate_copy_key(), self.context.catalog_state.get_table(source.table).version
        self._perform_action(replace(action, version=max(version, _MIN_VERSION)), key)
        self._tables[key] = TableState(key, action.schema)
        return key

    def _perform_action(self, action: steps.Action, key: str) -> None:
        context = self.context
        context.inspector.perform_action(action, context.namespace, context.scene.get_table_name(key))
        self._entries[key] = context.inspector.load_entry(context.namespace, context.scene.get_table_name(key))
