"""An in-memory DuckDB database that runs in a child process."""

import multiprocessing
import os
import re
import threading
from importlib import resources
from multiprocessing.connection import Connection

import duckdb
from duckdb.sqltypes import DuckDBPyType

from crossberg.engines.arrow_rows import rows_of
from crossberg.engines.client import EngineError, Result, format_struct_type
from crossberg.engines.duckdb.service import EXTENSIONS

# DuckDB must not download extensions, or load extensions or secrets from the user's home directory.
_ISOLATION_SETTINGS = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "allow_persistent_secrets": "false",
    "python_enable_replacements": "false",
}


def serve_statements(pipe: Connection, setup_statements: list[str]) -> None:
    """Reply to each statement on `pipe` with a `Result`, or with the exception to raise."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    connection = None
    while True:
        text = pipe.recv()
        reply: Result | Exception
        try:
            connection = connection or _open_connection(setup_statements)
            reply = _execute_statement(connection, text)
        except duckdb.Error as error:
            reply = EngineError(_format_error(error))
            if isinstance(error, duckdb.InternalException | duckdb.FatalException):  # these invalidate it
                connection = None
        except Exception as error:
            reply = RuntimeError(f"{type(error).__name__}: {error}")
        pipe.send(reply)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(0)


def _open_connection(setup_statements: list[str]) -> duckdb.DuckDBPyConnection:
    try:
        connection = duckdb.connect(config={**_ISOLATION_SETTINGS})
        for name, package in EXTENSIONS.items():
            file = resources.files(package) / f"extensions/v{duckdb.__version__}/{name}.duckdb_extension"
            connection.load_extension(str(file))
        for statement in setup_statements:
            connection.execute(statement)
    except duckdb.Error as error:  # a harness error; its later lines quote the statement, which has secrets
        raise ConnectionError(f"cannot open a session: {str(error).splitlines()[0]}") from None
    return connection


def _execute_statement(connection: duckdb.DuckDBPyConnection, text: str) -> Result:
    connection.execute(text)
    if not connection.description:
        return Result()
    columns = [(name, _format_type(type_)) for name, type_, *_ in connection.description]
    if any("VARIANT" in type_ for _, type_ in columns):  # DuckDB cannot export VARIANT to Arrow
        return Result(columns, [list(row) for row in connection.fetchall()])
    return Result(columns, rows_of(connection.to_arrow_table()))


def _format_error(error: duckdb.Error) -> str:
    """Format `error`, with the REST catalog's message, if any, as the first line."""
    text = str(error).partition("\n\nStack Trace:")[0]
    catalog_error = re.search(r"status code \((\w+)\)\.\s+message: (.*)", text)
    return f"{catalog_error[1]} from the catalog: {catalog_error[2]}\n{text}" if catalog_error else text


def _format_type(type_: DuckDBPyType) -> str:
    """Format `type_` in parseable form. DuckDB writes a list as `T[]`, and a geometry with its reference system."""
    if type_.id == "geometry":
        return type_.id
    if type_.id not in {"struct", "list", "map"}:
        return str(type_)
    inner = {name: _format_type(child) for name, child in type_.children if isinstance(child, DuckDBPyType)}
    if type_.id == "struct":
        return format_struct_type(inner.items())
    return f"{type_.id}<{','.join(inner.values())}>"
