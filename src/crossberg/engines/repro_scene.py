"""The scene in which repros are rendered. Its names, locations and snapshots are the same in every run."""

from crossberg.engines.scene import Scene
from crossberg.judge.stored import CatalogEntry, Snapshot
from crossberg.model.state import CatalogState, TableState
from crossberg.plan.repro_format import DIRECTORY, NAMESPACE, SNAPSHOT_EPOCH_SECONDS, SNAPSHOT_ID_BASE, TABLE_PREFIX


def create_repro_scene(catalog_state: CatalogState) -> Scene:
    bindings = {
        number: Snapshot(SNAPSHOT_ID_BASE + number, None, (SNAPSHOT_EPOCH_SECONDS + number) * 1000, "append")
        for number in range(1, catalog_state.commit_count + 1)
    }
    entries = {key: _create_entry(key, table) for key, table in catalog_state.tables.items()}
    return Scene(catalog_state, NAMESPACE, TABLE_PREFIX, DIRECTORY, entries, bindings)


def _create_entry(key: str, table: TableState) -> CatalogEntry:
    location = f"{DIRECTORY}/{TABLE_PREFIX}_{key}"
    return CatalogEntry(location, f"{location}/metadata/current.metadata.json" if table.is_iceberg else None)
