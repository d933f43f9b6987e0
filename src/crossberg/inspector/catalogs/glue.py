"""AWS Glue, through the boto3 client that PyIceberg creates from the catalog's properties."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from pyiceberg.catalog import glue

from crossberg.components.backends import CatalogConfig
from crossberg.errors import StackError
from crossberg.inspector.catalog import Catalog
from crossberg.inspector.errors import LoginRefusedError
from crossberg.inspector.metadata import Json
from crossberg.inspector.store import Store
from crossberg.judge.stored import CatalogEntry

_IS_CURRENT = "iceberg.field.current"  # Iceberg keeps dropped columns in the entry
_LOGIN_ERROR_CODES = {"ExpiredTokenException", "InvalidSignatureException", "UnrecognizedClientException"}
_KEYS_PRESERVED_ON_COMMIT = ("Name", "Description", "Owner", "TableType", "StorageDescriptor")


class GlueCatalog(Catalog):
    def __init__(self, catalog_config: CatalogConfig, store: Store) -> None:
        super().__init__(catalog_config, store)
        with _translate_errors():
            self._glue: Any = glue.GlueCatalog("crossberg", None, **catalog_config.properties).glue

    def add_namespace(self, name: str, directory: str) -> None:
        with _translate_errors():
            self._glue.create_database(DatabaseInput={"Name": name, "LocationUri": directory})

    def remove_namespace(self, name: str) -> None:
        with _translate_errors():
            self._glue.delete_database(Name=name)

    def load_entry(self, namespace: str, table: str) -> CatalogEntry | None:
        with _translate_errors():
            try:
                glue_table = self._glue.get_table(DatabaseName=namespace, Name=table)["Table"]
            except self._glue.exceptions.EntityNotFoundException:
                return None
        storage = glue_table.get("StorageDescriptor", {})
        columns = (c["Name"] for c in storage.get("Columns", ()) if c.get("Parameters", {}).get(_IS_CURRENT) != "false")
        return self.create_entry(storage.get("Location", ""), glue_table.get("Parameters", {}), columns)

    def list_namespaces(self) -> list[str]:
        with _translate_errors():
            return list(self._glue.get_paginator("get_databases").paginate().search("DatabaseList[].Name"))

    def list_tables(self, namespace: str) -> list[str]:
        with _translate_errors():
            try:
                pages = self._glue.get_paginator("get_tables").paginate(DatabaseName=namespace)
                return list(pages.search("TableList[].Name"))
            except self._glue.exceptions.EntityNotFoundException:
                return []

    def create_table(self, namespace: str, table: str, document: Json, columns: Mapping[str, str]) -> None:
        glue_columns = [{"Name": name, "Type": type_} for name, type_ in columns.items()]
        entry = {
            "Name": table,
            "TableType": "EXTERNAL_TABLE",
            "Parameters": self.write_initial_metadata(document),
            "StorageDescriptor": {"Location": document["location"], "Columns": glue_columns},
        }
        with _translate_errors():
            self._glue.create_table(DatabaseName=namespace, TableInput=entry)

    def swap_metadata(self, namespace: str, table: str, old: str, new: str) -> None:
        with _translate_errors():
            glue_table = self._glue.get_table(DatabaseName=namespace, Name=table)["Table"]
            if glue_table["Parameters"]["metadata_location"] != old:
                raise StackError(f"commit conflict on {namespace}.{table}: {old} is no longer the current metadata")
            entry = {key: glue_table[key] for key in _KEYS_PRESERVED_ON_COMMIT if key in glue_table}
            entry["Parameters"] = glue_table["Parameters"] | {
                "metadata_location": new,
                "previous_metadata_location": old,
            }
            self._glue.update_table(DatabaseName=namespace, TableInput=entry, VersionId=glue_table["VersionId"])

    def close(self) -> None:
        self._glue.close()


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError) and error.response.get("Error", {}).get("Code") in _LOGIN_ERROR_CODES:
            raise LoginRefusedError(f"cannot log in to Glue: {error}") from error
        raise StackError(f"Glue request failed: {error}") from error
