"""The inspector's interface to the executor."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

from crossberg.components.backends import HIVE_METASTORE, CatalogConfig
from crossberg.components.namespaces import get_last_level
from crossberg.errors import UsageError
from crossberg.inspector import saved_tables, table_appender, table_creator, table_writer, tables
from crossberg.inspector.catalog import Catalog
from crossberg.inspector.catalogs.hadoop import HadoopCatalog
from crossberg.inspector.catalogs.hive import HiveCatalog
from crossberg.inspector.store import Store
from crossberg.judge.stored import CatalogEntry, InspectedTable, InspectionSkipped
from crossberg.plan import steps


@dataclass(frozen=True)
class CatalogInspector:
    catalog: Catalog
    metastore: HiveCatalog | None  # holds Hive's entries for the tables of a catalog that is not a metastore

    def create_namespace(self, name: str) -> str:
        directory = self.catalog.create_namespace(name)
        with ExitStack() as cleanup:
            cleanup.callback(self.catalog.drop_namespace, name)
            if self.metastore:
                self.metastore.add_namespace(get_last_level(name), directory)
            cleanup.pop_all()
        return directory

    def drop_namespace(self, name: str) -> None:
        self.catalog.drop_namespace(name)
        if self.metastore:
            self.metastore.remove_namespace(get_last_level(name))

    def load_entry(self, namespace: str, table: str) -> CatalogEntry | None:
        catalog_entry = self.catalog.load_entry(namespace, table)
        if catalog_entry and self.metastore:
            _, parameters, _ = self.metastore.load_raw_entry(get_last_level(namespace), table) or ("", {}, [])
            return replace(catalog_entry, parameters={**parameters, **catalog_entry.parameters})
        return catalog_entry

    def inspect_table(self, catalog_entry: CatalogEntry) -> InspectedTable | InspectionSkipped:
        return tables.inspect_table(catalog_entry, self.catalog.store)

    def save_table(self, namespace: str, table: str) -> Callable[[], bool] | None:
        saved_table = saved_tables.save_table(self.catalog, namespace, table)
        return saved_table.restore if saved_table else None

    def perform_action(self, action: steps.Action, namespace: str, table: str) -> None:
        match action:
            case steps.Create():
                table_creator.create_table(self.catalog, namespace, table, action)
            case steps.Insert(values):
                table_appender.append_first_rows(self.catalog, namespace, table, values.rows)
            case steps.EqualityDelete(values):
                table_writer.commit_equality_delete(self.catalog, namespace, table, values)
            case _:
                table_writer.plant_orphan(self.catalog, namespace, table)

    def close(self) -> None:
        for catalog in filter(None, (self.catalog, self.metastore)):
            catalog.close()


def open_inspector(catalog_config: CatalogConfig) -> CatalogInspector:
    store = Store(catalog_config.warehouse, catalog_config.properties)
    uri = catalog_config.properties.get(HIVE_METASTORE) if catalog_config.type != "hive" else None
    metastore = HiveCatalog(replace(catalog_config, properties={"uri": uri}), store) if uri else None
    return CatalogInspector(_get_catalog_class(catalog_config.type)(catalog_config, store), metastore)


def _get_catalog_class(type_: str) -> type[Catalog]:
    """Return the class for catalog type `type_`. REST and Glue are imported on demand, as each takes a second."""
    match type_:
        case "hive":
            return HiveCatalog
        case "hadoop":
            return HadoopCatalog
        case "rest":
            from crossberg.inspector.catalogs.rest import RestCatalog

            return RestCatalog
        case "glue":
            from crossberg.inspector.catalogs.glue import GlueCatalog

            return GlueCatalog
    raise UsageError(f"unknown catalog type {type_!r}; expected hive, hadoop, rest or glue")
