"""The context in which a dialect renders a step or a read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # each client's worker process imports `Unaskable`, and needs none of these
    from crossberg.judge.stored import CatalogEntry, Snapshot
    from crossberg.model.state import CatalogState, TableState
    from crossberg.plan.reads import Point, Source


class Unaskable(Exception):
    """The statement cannot be expressed for this engine or configuration, so it is not sent."""


@dataclass(frozen=True)
class Substitute:
    """What a reference statement reads in place of a table: a plain copy, or a WITH query of literal rows."""

    name: str
    is_qualified: bool = True  # False for a WITH query or a temporary view


@dataclass(frozen=True)
class Scene:
    """The model's state, and the real names, locations and snapshots that correspond to it."""

    catalog_state: CatalogState  # before the step
    namespace: str
    prefix: str  # of this plan's table names
    namespace_location: str  # tables may be created under this location
    catalog_entries: Mapping[str, CatalogEntry | None] = field(default_factory=dict)
    bindings: Mapping[int, Snapshot] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)  # alternative table names for this engine, by key
    cached: bool = False
    foreign: bool = False  # the tables are the user's, so their names may need quoting
    substitutes: Mapping[Source, Substitute] = field(default_factory=dict)  # for the slots of a template

    def get_table(self, key: str) -> TableState:
        return self.catalog_state.dropped.get(key) or self.catalog_state.get_table(key)

    def get_table_name(self, key: str) -> str:
        table_state = self.catalog_state.tables.get(key) or self.catalog_state.dropped.get(key)
        return self.aliases.get(key) or self.add_prefix(table_state.name if table_state else key)

    def is_temporary_view(self, key: str) -> bool:
        table_state = self.catalog_state.tables.get(key)
        return bool(table_state and table_state.view_definition and table_state.view_definition.temporary)

    def add_prefix(self, name: str) -> str:
        return f"{self.prefix}_{name}"

    def get_location(self, key: str) -> str:
        """Return the location to request for a table created with `located=True`."""
        return f"{self.namespace_location}/{self.add_prefix(key)}_elsewhere"

    def get_entry(self, key: str) -> CatalogEntry:
        if catalog_entry := self.catalog_entries.get(key):
            return catalog_entry
        raise Unaskable(f"table {key} does not exist in the catalog")

    def get_snapshot(self, key: str, point: Point) -> Snapshot:
        if snapshot := self.bindings.get(self.get_table(key).get_commit(point).number):
            if point.kind == "time" and (catalog_entry := self.catalog_entries.get(key)):
                return replace(snapshot, millis=catalog_entry.get_publish_millis(snapshot))
            return snapshot
        raise Unaskable(f"{point} of table {key} was never committed")

    def get_extra_snapshot_ids(self, key: str) -> list[int]:
        """Return the ids of stored snapshots that the model does not predict, such as an empty one for CREATE TABLE."""
        commits = self.get_table(key).commits
        modelled_ids = {s.id for number, s in self.bindings.items() if number in commits}
        return [snapshot_id for snapshot_id in self.get_entry(key).snapshots if snapshot_id not in modelled_ids]
