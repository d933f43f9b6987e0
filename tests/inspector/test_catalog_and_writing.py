"""The Hive catalog against an in-process fake metastore, with tables that PyIceberg writes."""

import contextlib
import copy
import datetime as dt
import gzip
import socket
import socketserver
import threading
import time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from hive_metastore import ThriftHiveMetastore, ttypes
from pyiceberg.catalog import hive
from pyiceberg.manifest import DataFileContent
from pyiceberg.table import StaticTable
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TFileObjectTransport

from crossberg.components.backends import CatalogConfig
from crossberg.errors import StackError
from crossberg.inspector.catalogs.hive import HiveCatalog
from crossberg.inspector.saved_tables import save_table
from crossberg.inspector.store import Store
from crossberg.inspector.table_appender import append_first_rows
from crossberg.inspector.table_creator import create_table
from crossberg.inspector.table_writer import commit_equality_delete, plant_orphan
from crossberg.inspector.tables import inspect_table
from crossberg.plan.parser import parse_columns
from crossberg.plan.steps import Create, Rows
from crossberg.plan.values import coerce_value

ROWS = pa.table(
    {
        "id": [1, 2, 3],
        "region": ["a", "b", None],
        "price": [Decimal("1.50"), None, Decimal("-0.05")],
        "at": [None, dt.datetime(1969, 1, 1, 0, 0, 0, 1), None],
    }
)


LOCAL_STORE = Store("file:/", {})


def open_catalog(uri, warehouse):
    return HiveCatalog(CatalogConfig("hive", "file", warehouse, {"uri": uri}), LOCAL_STORE)


def to_local_path(location):
    return Path(location.removeprefix("file://"))


class Metastore:
    def __init__(self):
        self.databases, self.tables = {}, {}

    def create_database(self, database):
        self.databases[database.name] = database

    def get_database(self, name):
        return self.databases[name]

    def drop_database(self, name, _delete_data, _cascade):
        del self.databases[name]

    def create_table(self, table):
        self.tables[table.tableName] = table

    def get_table(self, _namespace, name):
        if name not in self.tables:
            raise ttypes.NoSuchObjectException(name)
        return self.tables[name]

    def get_table_req(self, request):
        return ttypes.GetTableResult(self.get_table(request.dbName, request.tblName))

    def alter_table_with_environment_context(self, _namespace, name, table, context):
        key = context.properties.get("expected_parameter_key")
        if key and self.tables[name].parameters[key] != context.properties["expected_parameter_value"]:
            raise ttypes.MetaException("The table has been modified")
        self.tables[name] = table

    def lock(self, _request):
        return ttypes.LockResponse(1, ttypes.LockState.ACQUIRED)

    def unlock(self, _request):
        pass


@pytest.fixture
def metastore():
    state = Metastore()

    class Handler(socketserver.StreamRequestHandler):
        wbufsize = -1

        def handle(self):
            protocols = [TBinaryProtocol(TFileObjectTransport(file)) for file in (self.rfile, self.wfile)]
            processor = ThriftHiveMetastore.Processor(state)
            with contextlib.suppress(EOFError):
                while True:
                    processor.process(*protocols)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        state.uri = f"thrift://127.0.0.1:{server.server_address[1]}"
        yield state
        server.shutdown()


@pytest.fixture
def catalog(metastore, tmp_path):
    with contextlib.closing(open_catalog(metastore.uri, f"file://{tmp_path}/é house")) as opened:
        opened.create_namespace("n")
        yield opened


@pytest.fixture
def table(metastore, catalog):
    created = hive.HiveCatalog("library", uri=metastore.uri).create_table(
        "n.t", ROWS.schema, properties={"format-version": "1"}
    )
    created.append(ROWS)
    return created


def upgrade_to_v2(table):
    with table.transaction() as transaction:
        transaction.upgrade_table_version(2)


def delete_rows(catalog, columns, *rows):
    schema = parse_columns(columns)
    commit_equality_delete(catalog, "n", "t", Rows(schema, tuple(coerce_value(row, schema) for row in rows)))


def read_ids(catalog):
    return sorted(row[0] for row in inspect_table(catalog.load_entry("n", "t"), LOCAL_STORE).rows)


def read_tree(table):
    return {path: path.is_file() and path.read_bytes() for path in to_local_path(table.location()).rglob("*")}


def test_restored_table_has_saved_entry_and_files(catalog, table):
    saved_table, entry, files = save_table(catalog, "n", "t"), catalog.load_entry("n", "t"), read_tree(table)
    table.update_spec().add_identity("region").commit()
    table.append(ROWS)
    assert saved_table.restore()
    assert (catalog.load_entry("n", "t"), read_tree(table), read_ids(catalog)) == (entry, files, [1, 2, 3])


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(bytes(path.stat().st_size))])
def test_table_with_deleted_or_modified_file_is_not_restored(catalog, table, damage):
    saved_table = save_table(catalog, "n", "t")
    damage(next(to_local_path(table.location()).rglob("*.parquet")))
    assert not saved_table.restore()


def test_dropped_table_is_not_restored(metastore, catalog, table):
    saved_table = save_table(catalog, "n", "t")
    del metastore.tables["t"]
    assert not saved_table.restore()


def test_catalog_that_cannot_reset_entry_restores_only_unchanged_table(catalog, table, monkeypatch):
    monkeypatch.delattr(HiveCatalog, "restore_record")
    saved_table = save_table(catalog, "n", "t")
    assert saved_table.restore()
    table.append(ROWS)
    assert (saved_table.restore(), read_ids(catalog)) == (False, [1, 1, 2, 2, 3, 3])


def test_table_with_files_outside_its_directory_is_not_saved(catalog, table, tmp_path):
    table.transaction().set_properties({"write.data.path": f"file://{tmp_path}/data"}).commit_transaction()
    assert save_table(catalog, "n", "t") is None


def test_entry_has_snapshots_and_refs(catalog, table):
    upgrade_to_v2(table)
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "old").commit()
    table.append(ROWS)
    second = table.current_snapshot().snapshot_id
    entry = catalog.load_entry("n", "t")
    assert entry.refs == {"main": ("branch", second), "old": ("tag", first)}
    assert [(s.id, s.parent, s.operation) for s in entry.snapshots.values()] == [
        (first, None, "append"),
        (second, first, "append"),
    ]
    assert (entry.location, entry.metadata_location) == (table.location(), table.metadata_location)
    assert catalog.load_entry("n", "absent") is None


def test_reads_gzipped_metadata(catalog, table):
    path = to_local_path(table.metadata_location)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert read_ids(catalog) == [1, 2, 3]


def test_view_has_no_metadata_location(metastore, catalog):
    parameters = {"table_type": "ICEBERG-VIEW", "metadata_location": "file:/view.json"}
    metastore.tables["v"] = ttypes.Table("v", sd=ttypes.StorageDescriptor(), parameters=parameters)
    assert catalog.load_entry("n", "v").metadata_location is None


def test_unreachable_metastore_raises_stack_error(tmp_path):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        with pytest.raises(StackError, match="metastore"):
            open_catalog(f"thrift://127.0.0.1:{unused_socket.getsockname()[1]}", str(tmp_path)).load_entry("n", "t")


def test_drop_namespace_removes_only_its_directory(metastore, catalog, table, tmp_path):
    sibling = tmp_path / "é house" / "n2.db"
    sibling.mkdir()
    with pytest.raises(ValueError, match="invalid namespace name"):
        catalog.drop_namespace("n.db/../n2")
    catalog.drop_namespace("n")
    assert (list(sibling.parent.iterdir()), metastore.databases) == ([sibling], {})


def test_swap_metadata_rejects_stale_commit(catalog, table):
    with pytest.raises(StackError, match="modified"):
        catalog.swap_metadata("n", "t", "file:/stale.json", "file:/new.json")
    assert catalog.load_entry("n", "t").metadata_location == table.metadata_location


def test_equality_delete_applies_to_every_spec_but_not_to_later_rows(metastore, catalog, table):
    upgrade_to_v2(table)
    table.update_spec().add_identity("region").commit()
    table.append(ROWS)
    before = copy.deepcopy(metastore.tables["t"])
    delete_rows(catalog, "price decimal(3,2), at timestamp", (None, "1969-01-01 00:00:00.000001"), ("-0.05", None))
    assert read_ids(catalog) == [1, 1]
    assert metastore.tables["t"].sd == before.sd

    snapshot = table.refresh().current_snapshot()
    files = [e.data_file for m in snapshot.manifests(table.io) for e in m.fetch_manifest_entry(table.io)]
    assert [f.equality_ids for f in files if f.content == DataFileContent.EQUALITY_DELETES] == [[3, 4]] * 4
    assert (snapshot.summary["total-equality-deletes"], snapshot.summary["total-records"]) == ("8", "6")
    table.append(ROWS)
    assert read_ids(catalog) == [1, 1, 1, 2, 3]


def test_equality_delete_as_first_commit_after_v1_upgrade(catalog, table):
    upgrade_to_v2(table)
    delete_rows(catalog, "region string", (None,))
    assert read_ids(catalog) == [1, 2]


def test_first_rows_are_appended_without_statistics(catalog):
    schema = parse_columns("id long not null, u uuid, s struct<at: timestamptz, l: list<date>>, m map<string, binary>")
    literals = [(1, "f79c3e09-677c-4bbd-a479-3f349cb785e7", ("1969-01-01", ["2020-01-01", None]), {"k": b"v"})]
    rows = tuple(coerce_value(row, schema) for row in (*literals, (2, None, None, {}), (3, None, (None, []), None)))
    create_table(catalog, "n", "copy", Create(schema))
    append_first_rows(catalog, "n", "copy", rows)
    stored = inspect_table(entry := catalog.load_entry("n", "copy"), LOCAL_STORE)
    assert stored.rows == rows
    assert stored.facts.isdisjoint({"bounds", "dictionary"})
    assert StaticTable.from_metadata(entry.metadata_location).scan(selected_fields=("id",)).to_arrow().num_rows == 3


def test_plant_orphan_backdates_orphan_and_live_files(catalog, table):
    assert "orphan" not in inspect_table(catalog.load_entry("n", "t"), LOCAL_STORE).facts
    plant_orphan(catalog, "n", "t")
    assert "orphan" in inspect_table(catalog.load_entry("n", "t"), LOCAL_STORE).facts
    assert read_ids(catalog) == [1, 2, 3]
    assert max(path.stat().st_mtime for path in to_local_path(table.location()).rglob("*")) < time.time() - 29 * 86400
