"""The stack and the inspector of the miniature engines."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint
from crossberg.judge.stored import CatalogEntry, InspectedTable, Snapshot
from crossberg.plan import steps
from crossberg.plan.parser import parse_type
from crossberg.plan.types import Field, Struct
from crossberg.stack import ServerStatus, StackSpec
from miniature import storage
from miniature.dialect import Miniature

_VERSION_QUERY = "SELECT version FROM format_versions WHERE name = ?"


@dataclass
class Stack:
    spec: StackSpec
    directory: Path
    health_errors: dict = field(default_factory=dict)
    has_temporary_catalog: bool = False

    @property
    def data_directory(self):
        directory = self.spec.data_directory or self.directory
        directory.mkdir(exist_ok=True)
        return directory

    @property
    def catalog_config(self):
        return CatalogConfig("hive", "file", "file:/warehouse", {"uri": str(self.data_directory / "tables.sqlite")})

    def get_endpoint(self, name):
        instance = next(instance for instance in self.spec.instances if instance.name == name)
        return Endpoint(instance, "127.0.0.1", 0, "main", self.catalog_config, log=self.directory / "journal")

    get_planned_endpoint = get_endpoint

    def get_health_error(self, name):
        status = self.get_failed_servers().get(name)
        return self.health_errors.get(name) or (status and f"{name} {status}")

    def get_failed_servers(self):
        descriptions = {file.stem: file.read_text() for file in self.directory.glob("*.status")}
        return {name: ServerStatus(text, has_exited=text.startswith("exited")) for name, text in descriptions.items()}

    def resume_suspended_servers(self):
        pass


class Inspector:
    def __init__(self, stack):
        self.database, self.lock = storage.create_database(stack.catalog_config.properties["uri"]), threading.Lock()

    def create_namespace(self, name):
        return f"file:/warehouse/{name}"

    def drop_namespace(self, name):
        pass

    def load_entry(self, namespace, name):
        with self.lock:
            if not storage.get_columns(self.database, name):
                return None
            changes = self.database.execute("SELECT number, operation FROM changes WHERE name = ?", (name,)).fetchall()
        snapshots, current = {}, None
        for number, operation in changes:
            if operation:
                snapshot = Snapshot(storage.FIRST_ID + number, current, storage.FIRST_MILLIS + number, operation)
                snapshots[snapshot.id], current = snapshot, snapshot.id
        refs = {"main": ("branch", current)} if current else {}
        return CatalogEntry(f"{namespace}/{name}", f"{name}/{len(changes)}", {}, snapshots, refs)

    def inspect_table(self, catalog_entry):
        name = catalog_entry.location.rpartition("/")[2]
        with self.lock:
            columns = storage.get_columns(self.database, name)
            rows = tuple(self.database.execute(f"SELECT * FROM {name}"))
            (version,) = self.database.execute(_VERSION_QUERY, (name,)).fetchone() or (2,)
        fields = (  # SQLite has no field ids, so a renamed column counts as a new one
            Field(name, parse_type(t or "bigint", Miniature.REPORTED_TYPES), bool(required), id=crc32(name.encode()))
            for name, t, required in columns
        )
        return InspectedTable(catalog_entry, version, Struct(tuple(fields)), (), (), {}, (), rows)

    def save_table(self, namespace, name):
        with self.lock:
            (definition,) = self.database.execute("SELECT sql FROM sqlite_master WHERE name = ?", (name,)).fetchone()
            rows = self.database.execute(f"SELECT * FROM {name}").fetchall()
            (last_change,) = self.database.execute("SELECT coalesce(max(number), 0) FROM changes").fetchone()

        def restore_table():
            with self.lock:
                if not storage.get_columns(self.database, name):
                    return False
                self.database.execute("BEGIN IMMEDIATE")
                self.database.execute(f"DROP TABLE {name}")
                self.database.execute(definition)
                for row in rows:
                    self.database.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)
                self.database.execute("UPDATE changes SET name = '' WHERE name = ? AND number > ?", (name, last_change))
                self.database.commit()
            return True

        return restore_table

    def perform_action(self, action, namespace, name):
        """Create a table or append rows, the only library actions that the miniatures support."""
        if isinstance(action, steps.Insert):
            parameters = ", ".join("?" for _ in action.values.columns.fields)
            with self.lock:
                self.database.execute("BEGIN IMMEDIATE")
                self.database.executemany(f"INSERT INTO {name} VALUES ({parameters})", action.values.rows)
                self.database.commit()
            return
        assert isinstance(action, steps.Create), action
        columns = ", ".join(map(Miniature(None).render_column, action.schema.fields))
        with self.lock:
            self.database.execute(f"CREATE TABLE {name} ({columns})")
            self.database.execute("INSERT INTO format_versions VALUES (?, ?)", (name, action.version))

    def close(self):
        self.database.close()
