import os
import re
import sqlite3
import threading
import uuid
from contextlib import suppress
from pathlib import Path

from crossberg.engines.client import EngineError, Result
from miniature import storage

_WRITE = re.compile(r"(INSERT INTO|DELETE FROM|UPDATE|CREATE TABLE|ALTER TABLE|DROP TABLE) (\w+)")
_OPERATIONS = {"INSERT INTO": "append", "DELETE FROM": "delete", "UPDATE": "overwrite"}
_CREATED_TABLES = set()
_TABLE_SCAN = re.compile(r"FROM (x\d+x_(?!copy_)\w+)")  # plain copies are free of the injected defects
_TYPE_NAMES = {int: "bigint", float: "double", str: "text", bytes: "binary"}


class Client:
    def __init__(self, endpoint):
        (version,) = endpoint.instance.versions.values()
        self.name, self.journal = endpoint.instance.engine if version == "1" else version, endpoint.log
        self.database = storage.open_database(endpoint.lake.properties["uri"])
        self.database.create_function("uuid", 0, lambda: str(uuid.uuid4()))
        self.cancelled = threading.Event()

    def execute(self, text, interface):
        self.append_to_journal(text.replace("\n", " "))
        if self.name == "brittle":
            self.inject_failure(text)
        if self.name == "limited" and len(text) > 300_000:
            raise EngineError("a statement this long is not supported")
        try:
            write = _WRITE.match(text)
            return self.execute_write(text, *write.groups()) if write else self.execute_read(text)
        except sqlite3.Error as error:
            self.database.rollback()
            raise EngineError(str(error)) from None

    def inject_failure(self, text):
        """Crash on every DELETE. A file `accident` in the working directory has the status of the next read."""
        status_file = self.journal.with_name("brittle.status")
        if text.startswith("DELETE"):
            status_file.write_text("exited with status 134")
        elif text.startswith("SELECT"):
            with suppress(FileNotFoundError):
                Path("accident").replace(status_file)
        if status_file.exists():
            raise EngineError("a generic error, as when a service is unavailable")

    def execute_write(self, text, verb, table):
        if self.name == "refuser" and verb == "DELETE FROM":
            raise EngineError(f"DELETE is not supported on {table}")
        if self.name == "liar" and verb == "INSERT INTO":
            return Result()
        if verb == "CREATE TABLE":
            _CREATED_TABLES.add(table)
        elif self.name == "stranger" and table not in _CREATED_TABLES:
            raise EngineError("cannot write to a table of another release")
        if self.name in {"pruner", "reverser"} and verb != "DELETE FROM":
            text = self.distort_scans(text)
        self.database.execute("BEGIN IMMEDIATE")
        self.database.execute(text.replace("'b'", "'B'") if self.name == "corrupter" else text)
        is_create_as = verb == "CREATE TABLE" and " AS SELECT " in text
        storage.record_change(self.database, table, "append" if is_create_as else _OPERATIONS.get(verb))
        self.database.commit()
        return Result()

    def execute_read(self, text):
        if self.name == "mortal":
            os._exit(1)
        if self.name == "sleeper" or (self.name == "unbatchable" and "UNION ALL" in text):
            self.cancelled.wait()
            raise EngineError("cancelled")
        if self.name == "unfiltered":
            text = re.sub(r" WHERE .*", "", text)
        if self.name in {"dropper", "shifter", "reverser"}:
            text = self.distort_scans(text)
        if self.name == "reverser":  # like Trino, it sorts NULL last by default
            text = re.sub(r"\bASC\b(?! NULLS)", "ASC NULLS LAST", text)
        if self.name == "rounder":
            text = re.sub(r"avg\(\w+\)", r"round(\g<0>)", text)
        if self.name == "misquoter" and text.startswith("WITH"):
            text = text.replace("'b'", "'B'")
        cursor = self.database.execute(text)
        rows = [list(row) for row in cursor]
        columns = [(column[0], _infer_type(rows, n)) for n, column in enumerate(cursor.description or ())]
        if self.name == "misquoter":
            columns = [(name, "interval" if name == "untyped" else type_) for name, type_ in columns]
        return Result(columns, rows)

    def distort_scans(self, text):
        return _TABLE_SCAN.sub(lambda match: f"FROM {self.render_distorted_table(match[1])}", text)

    def render_distorted_table(self, table):
        if self.name in {"dropper", "pruner"}:
            return f"(SELECT * FROM {table} WHERE id <> 2)"
        if self.name == "reverser":  # neither the original order nor its reverse; LIMIT keeps SQLite from ignoring it
            return f"(SELECT * FROM {table} ORDER BY rowid % 2, rowid DESC LIMIT -1 OFFSET 0)"
        outputs = (
            f"CASE WHEN `{name}` < 0 THEN `{name}` - 1000000000 ELSE `{name}` END AS `{name}`"
            if type_ == "timestamp"
            else f"`{name}`"
            for name, type_, _ in storage.get_columns(self.database, table)
        )
        return f"(SELECT {', '.join(outputs) or '*'} FROM {table})"

    def cancel(self):
        self.append_to_journal("cancel")
        self.cancelled.set()

    def version(self):
        return "1.0"

    def close(self):
        self.database.close()

    def append_to_journal(self, line):
        with self.journal.open("a") as journal:
            journal.write(f"{self.name}: {line}\n")


def _infer_type(rows, index):
    return next((_TYPE_NAMES[type(row[index])] for row in rows if row[index] is not None), "text")


def connect(endpoint, zone):
    return Client(endpoint)
