"""The Hive metastore, accessed directly over Thrift."""

import logging
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from hive_metastore import ttypes
from hive_metastore.ThriftHiveMetastore import Client
from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.Thrift import TException
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport, TTransportException

from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import USER
from crossberg.components.kerberos import get_short_name
from crossberg.components.sasl import create_kerberos_transport
from crossberg.errors import StackError
from crossberg.inspector.catalog import Catalog
from crossberg.inspector.metadata import Json
from crossberg.inspector.store import Store
from crossberg.judge.stored import CatalogEntry

_TIMEOUT_MILLIS = 120_000
_LOGIN_TIMEOUT_MILLIS = 30_000  # a metastore without SASL takes the first message for the start of a long request
_HIVE_CLASS_PREFIX = "org.apache.iceberg.mr.hive.HiveIceberg"

logging.getLogger("thrift").addHandler(logging.NullHandler())  # Thrift logs each error before raising it


class HiveCatalog(Catalog):
    """Each call borrows its own connection from a pool."""

    def __init__(self, catalog_config: CatalogConfig, store: Store) -> None:
        super().__init__(catalog_config, store)
        self._address = urlsplit(catalog_config.properties["uri"].split(",")[0])
        self._login = catalog_config.kerberos
        self._idle: deque[Any] = deque()  # open transports
        self._has_responded = False

    def add_namespace(self, name: str, directory: str) -> None:
        with self._borrow_client() as client:
            client.create_database(ttypes.Database(name=name, locationUri=directory, parameters={}))

    def remove_namespace(self, name: str) -> None:
        with self._borrow_client() as client:
            client.drop_database(name, deleteData=False, cascade=True)

    def load_entry(self, namespace: str, table: str) -> CatalogEntry | None:
        found = self.load_raw_entry(namespace, table)
        return found and self.create_entry(*found)

    def load_raw_entry(self, namespace: str, table: str) -> tuple[str, dict[str, str], list[str]] | None:
        """Return the table's location, parameters and column names, or None if it does not exist."""
        with self._borrow_client() as client:
            try:
                found = _get_table(client, namespace, table)
            except ttypes.NoSuchObjectException:
                return None
        parameters = {**(found.parameters or {}), "input_format": found.sd.inputFormat or ""}
        return found.sd.location or "", parameters, [column.name for column in found.sd.cols or ()]

    def load_record(self, namespace: str, table: str) -> object:
        with self._borrow_client() as client:
            return _get_table(client, namespace, table)

    def restore_record(self, namespace: str, table: str, record: object) -> None:
        with self._borrow_client() as client, suppress(ttypes.NoSuchObjectException):
            if _get_table(client, namespace, table) != record:
                context = ttypes.EnvironmentContext({"DO_NOT_UPDATE_STATS": "true"})
                client.alter_table_with_environment_context(namespace, table, record, context)

    def list_namespaces(self) -> list[str]:
        with self._borrow_client() as client:
            return list(client.get_all_databases())

    def list_tables(self, namespace: str) -> list[str]:
        with self._borrow_client() as client:
            return list(client.get_all_tables(namespace))

    def create_table(self, namespace: str, table: str, document: Json, columns: Mapping[str, str]) -> None:
        """Register the table as Iceberg's `HiveCatalog` does with `engine.hive.enabled`."""
        storage = ttypes.StorageDescriptor(
            cols=[ttypes.FieldSchema(*column) for column in columns.items()],
            location=document["location"],
            inputFormat=f"{_HIVE_CLASS_PREFIX}InputFormat",
            outputFormat=f"{_HIVE_CLASS_PREFIX}OutputFormat",
            serdeInfo=ttypes.SerDeInfo(serializationLib=f"{_HIVE_CLASS_PREFIX}SerDe", parameters={}),
        )
        parameters = {
            "EXTERNAL": "TRUE",
            "storage_handler": f"{_HIVE_CLASS_PREFIX}StorageHandler",
            **document["properties"],
        }
        entry = ttypes.Table(table, namespace, sd=storage, partitionKeys=[], tableType="EXTERNAL_TABLE")
        entry.parameters = parameters | self.write_initial_metadata(document)
        with self._borrow_client() as client:
            entry.owner = get_short_name(self._login) if self._login else USER
            client.create_table(entry)

    def swap_metadata(self, namespace: str, table: str, old: str, new: str) -> None:
        conditions = {
            "expected_parameter_key": "metadata_location",
            "expected_parameter_value": old,
            "DO_NOT_UPDATE_STATS": "true",
        }
        with self._borrow_client() as client:
            entry = _get_table(client, namespace, table)
            entry.parameters |= {"metadata_location": new, "previous_metadata_location": old}
            client.alter_table_with_environment_context(namespace, table, entry, ttypes.EnvironmentContext(conditions))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _borrow_client(self) -> Iterator[Client]:
        try:
            transport = self._idle.pop()
        except IndexError:
            transport = self._open_transport()
        try:
            yield Client(TBinaryProtocolAccelerated(transport))
        except (TException, OSError) as error:
            transport.close()
            is_first_contact = isinstance(error, TTransportException) and not (self._login or self._has_responded)
            remedy = ". If it requires Kerberos, set [catalog] service_principal" * is_first_contact
            raise StackError(f"the metastore at {self._address.netloc} failed: {error}{remedy}") from error
        self._has_responded = True
        self._idle.append(transport)

    def _open_transport(self) -> Any:
        socket = TSocket(self._address.hostname, self._address.port)
        transport = create_kerberos_transport(socket, self._login) if self._login else TBufferedTransport(socket)
        problem = "failed"
        try:
            socket.setTimeout(_LOGIN_TIMEOUT_MILLIS)
            socket.open()
            if self._login:
                problem = f"did not accept a Kerberos login to {self._login.service_principal}"
                transport.open()
        except (TException, OSError) as error:
            socket.close()
            raise StackError(f"the metastore at {self._address.netloc} {problem}: {error}") from error
        socket.setTimeout(_TIMEOUT_MILLIS)
        return transport


def _get_table(client: Client, namespace: str, table: str) -> ttypes.Table:
    return client.get_table_req(ttypes.GetTableRequest(dbName=namespace, tblName=table)).table
