"""Prevents steps that delete or take over files from affecting anything outside the run's namespace directory."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from crossberg.components.namespaces import get_last_level
from crossberg.engines.scene import Scene, Unaskable
from crossberg.judge.stored import CatalogEntry
from crossberg.plan import steps


def validate_step_locations(step: steps.Step, scene: Scene) -> None:
    """Validate that a destructive step affects only locations under `scene.namespace`.

    A catalog or an engine's settings may put a table anywhere, even in a directory that other tables share.

    Raises:
        Unaskable: If a location of an affected table is outside the namespace directory.
    """
    for key in _list_affected_tables(step, scene):
        catalog_entry = scene.catalog_entries.get(key)
        for location in _list_locations(catalog_entry) if catalog_entry else ():
            if not _is_in_namespace(location, get_last_level(scene.namespace)):
                raise Unaskable(
                    f"Location {location} of table {key} is outside the run's namespace directory, "
                    "so this step could modify the files of other tables"
                )


def _list_affected_tables(step: steps.Step, scene: Scene) -> Iterator[str]:
    match step.action:
        case action if isinstance(action, steps.Raw | steps.Spelled | steps.Unmodelled):  # it may affect any table
            yield from scene.catalog_entries
        case steps.Maintain() | steps.DropTable() | steps.PlantOrphan() | steps.Truncate() | steps.Create(replace=True):
            yield step.table
        case steps.Overwrite() | steps.Delete() | steps.RenameTable() if _is_plain_table(step.table, scene):
            yield step.table  # a Hive table consists of every file in its directory


def _list_locations(catalog_entry: CatalogEntry) -> Iterator[str]:
    """List the table location and its `write.*.path` overrides. A view has none."""
    overrides = (path for name, path in catalog_entry.parameters.items() if fnmatchcase(name, "write.*.path"))
    return filter(None, (catalog_entry.location, *overrides))


def _is_plain_table(key: str, scene: Scene) -> bool:
    catalog_entry = scene.catalog_entries.get(key)
    return bool(catalog_entry and not catalog_entry.metadata_location)


def _is_in_namespace(location: str, namespace: str) -> bool:
    """Accept any warehouse, since only this run can have created a directory with the namespace's random name."""
    segments = location.split("/")
    return ".." not in segments and not {namespace, f"{namespace}.db"}.isdisjoint(segments)
