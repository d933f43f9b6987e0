"""Run each session in its own process, so that a table that crashes DuckDB affects no other session."""

import multiprocessing
import signal
from multiprocessing.connection import Connection

from crossberg.components.instance import Endpoint
from crossberg.engines import library
from crossberg.engines.client import EngineError, Result
from crossberg.engines.duckdb.catalog_setup import render_setup_statements
from crossberg.engines.duckdb.service import EXTENSIONS

_CRASH_SIGNALS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}  # not external kills


class Session:
    def __init__(self, endpoint: Endpoint, zone: str) -> None:
        library.enter(endpoint, *EXTENSIONS.values())
        self._setup_statements = list(render_setup_statements(endpoint, zone))
        self._start_process()

    def _start_process(self) -> None:
        self._pipe, child_pipe = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("spawn").Process(
            target=_run_database, args=(child_pipe, self._setup_statements), daemon=True
        )
        self.process.start()
        child_pipe.close()

    def execute(self, text: str, interface: str) -> Result:
        if not self.process.is_alive():
            self._start_process()
        try:
            self._pipe.send(text)
            reply: Result | Exception = self._pipe.recv()
        except EOFError, OSError:
            self.process.join()
            if (signal_number := -(self.process.exitcode or 0)) in _CRASH_SIGNALS:
                raise EngineError(f"DuckDB crashed\nIts process got {signal.Signals(signal_number).name}.") from None
            raise ConnectionError(f"DuckDB's process ended with status {self.process.exitcode}") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def cancel(self) -> None:
        self.process.kill()

    def version(self) -> str:
        query = "SELECT version(), extension_version FROM duckdb_extensions() WHERE extension_name = 'iceberg'"
        ((version, extension),) = self.execute(query, "sql").rows
        return f"DuckDB {version.removeprefix('v')} with iceberg {extension}"

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def _run_database(pipe: Connection, setup_statements: list[str]) -> None:
    from crossberg.engines.duckdb.database import serve_statements  # only the session's process needs DuckDB

    serve_statements(pipe, setup_statements)


connect = Session
