"""Runs `crossberg audit` on real Iceberg files, with SQLite databases as the engines."""

import re
import sqlite3
import zlib
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pyarrow as pa
import pytest
import sqlglot  # noqa: F401  (pytester unloads a module that a test imports first, and sqlglot cannot be reloaded)
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import load_file_io
from pyiceberg.io.pyarrow import _dataframe_to_data_files, _pyarrow_to_schema_without_ids
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata

from crossberg.cli import audit_command
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint
from crossberg.engines.checksums import Digests
from crossberg.engines.client import Result
from crossberg.engines.scene import Unaskable
from crossberg.engines.trino.dialect import DIALECT as TRINO_DIALECT
from crossberg.judge.observations import Failed
from crossberg.plan.types import format_path
from crossberg.session import run_session
from crossberg.stack.config.resolver import resolve_stack_spec


class SqliteDialect(TRINO_DIALECT):
    """A field of a struct is a column with a dotted name."""

    OLDEST_VERSION = None
    DIGESTS = Digests("TEXT", "{}", "hex({})", "length({})", "{}", "{}", "{}")

    def source(self, source, context):
        return self.quote_identifier(context.get_table_name(source.table))

    def render_path(self, path):
        return self.quote_identifier(format_path(path))

    def literal(self, value, type_):
        if isinstance(value, str):
            return f"CAST(X'{value.encode().hex()}' AS TEXT)"
        return "NULL" if value is None else str(value)

    def render_inline_table(self, values, alias):
        outputs = ", ".join(f"column{number} AS {name}" for number, name in enumerate(values.columns.names, 1))
        return f"(SELECT {outputs} FROM ({self.render_values(values)})) AS {alias}"

    def metadata_table(self, key, name, context):
        raise Unaskable("SQLite has no metadata tables")

    def render_describe(self, source, columns, context):
        self.table_schema = columns

    def parse_schema(self, result):
        return self.table_schema


@dataclass
class SqliteConnection:
    name: str
    endpoint: Endpoint
    replacements: dict = field(default_factory=dict)  # patterns in statements, to inject faults
    column_types: dict = field(default_factory=dict)  # as reported for a query; the default is bigint

    def __post_init__(self):
        self.engine, self.dialect = self.name, SqliteDialect(self.endpoint)
        self.database = sqlite3.connect(":memory:", check_same_thread=False)
        self.database.create_function("crc32", 1, lambda text: None if text is None else zlib.crc32(text.encode()))
        self.database.create_function("concat", -1, lambda *texts: "".join(texts))

    def execute_command(self, command):
        statement = command.text
        for pattern, replacement in self.replacements.items():
            statement = re.sub(pattern, replacement, statement)
        try:
            cursor = self.database.execute(statement)
        except sqlite3.Error as error:
            return Failed("failed", str(error))
        columns = [(name, self.column_types.get(name, "bigint")) for name, *_ in cursor.description]
        return Result(columns, [list(row) for row in cursor])


class SingleTableCatalog(NoopCatalog):
    def commit_table(self, table, requirements, updates):
        return CommitTableResponse(metadata=update_table_metadata(table.metadata, updates), metadata_location="")


@dataclass
class AuditFixture:
    workspace: object
    connections: dict
    catalog_config: CatalogConfig
    stack_overrides: dict = field(default_factory=dict)  # fields of the StackSpec
    failed_servers: dict = field(default_factory=dict)  # cleared when a stack starts
    log_directories: list = field(default_factory=list)  # one for each stack that was started

    def create_table(self, name, columns, null_counts=None):
        """Write `shop.NAME` and load it into each engine. `null_counts` overrides the manifest's, by field id."""
        data, directory = pa.table(columns), self.workspace.directory / "warehouse/shop" / name
        schema = _pyarrow_to_schema_without_ids(data.schema)
        metadata = new_table_metadata(schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, f"file://{directory}")
        table = Table(("shop", name), metadata, "", load_file_io(location="file:///"), SingleTableCatalog("test"))
        with table.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
            for file in _dataframe_to_data_files(metadata, data, table.io):
                file.null_value_counts.update(null_counts or {})
                append.append_data_file(file)
        (directory / "metadata/v1.metadata.json").write_text(table.metadata.model_dump_json())
        flat_columns = data.flatten().to_pydict()
        flat_columns |= {key: [row and 1 for row in rows] for key, rows in columns.items() if key not in flat_columns}
        for connection in self.connections.values():
            connection.database.execute(
                f"CREATE TABLE {name} ({', '.join(map(connection.dialect.quote_identifier, flat_columns))})"
            )
            rows = zip(*flat_columns.values(), strict=True)
            connection.database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(flat_columns))})", rows)

    def run_audit(self, *arguments):
        return self.workspace.run_cli("audit", *arguments)


@pytest.fixture
def audit_workspace(workspace, monkeypatch):
    catalog_config = CatalogConfig("hadoop", "file", f"file://{workspace.directory}/warehouse")
    stack_spec = resolve_stack_spec(engines=["spark", "trino", "presto"])
    connections = {
        i.name: SqliteConnection(i.name, Endpoint(i, "", 0, "iceberg", catalog_config)) for i in stack_spec.instances
    }
    fixture = AuditFixture(workspace, connections, catalog_config)

    def open_connections(stack, names, timeout):
        return nullcontext(({name: connections[name] for name in names}, dict.fromkeys(names, "1")))

    def resolve_stack(engines, stack, platform):
        spec = resolve_stack_spec(engines=engines.split(",")) if engines else stack_spec
        return replace(spec, **fixture.stack_overrides)

    def open_stack(spec, log_directory):
        fixture.log_directories.append(log_directory)
        fixture.failed_servers.clear()
        stack = SimpleNamespace(
            catalog_config=catalog_config,
            get_failed_servers=fixture.failed_servers.copy,
            resume_suspended_servers=lambda: None,
        )
        return nullcontext(stack)

    monkeypatch.setattr(audit_command, "_resolve_audited_stack", resolve_stack)
    monkeypatch.setattr(run_session, "open_stack", open_stack)
    monkeypatch.setattr(run_session, "open_connections", open_connections)
    yield fixture
    for connection in connections.values():
        connection.database.close()
