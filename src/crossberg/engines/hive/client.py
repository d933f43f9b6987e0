"""A HiveServer2 session that finds the root cause of a failed job in the server's log."""

import fcntl
import re
import time
from contextlib import closing, suppress
from typing import TextIO

from crossberg.components.attachment import ICEBERG_VERSION
from crossberg.components.instance import Endpoint
from crossberg.engines.client import EngineError, Result
from crossberg.engines.hive.session_setup import SessionSetup
from crossberg.engines.hive_family.session import HiveServerSession
from crossberg.engines.java_errors import get_root_cause
from crossberg.engines.scene import Unaskable

_JOB_FAILED = re.compile(r"return code 2 from [\w.]+MapRedTask$")
_TRACE = re.compile(r"LocalJobRunner: job_\w+\n(.*?)^(\d{4}-\d\d-\d\d|Ended Job|FAILED)", re.DOTALL | re.MULTILINE)


class HiveClient:
    def __init__(self, endpoint: Endpoint, zone: str) -> None:
        self.log = endpoint.log
        self.session = HiveServerSession(endpoint.get_connection_config("hive2"))
        self.is_queued = False
        self.setup = SessionSetup(self.session, endpoint, zone)

    def execute(self, text: str, interface: str) -> Result:
        with self.setup.protect_null_tests(text):
            result = self._execute_statement(self.setup.prepare_statement(text))
        self.setup.check_result(result)
        return result

    def _execute_statement(self, text: str) -> Result:
        if not self.log:
            return self.session.execute(text)
        with self.log.open(encoding="utf-8", errors="replace") as log:
            # Jobs in the server share static state, so concurrent jobs can lose rows, even those of different runs.
            self.is_queued = True
            fcntl.flock(log, fcntl.LOCK_EX)
            self.is_queued = False
            log.seek(self.log.stat().st_size)
            try:
                return self.session.execute(text)
            except EngineError as error:
                if _JOB_FAILED.search(str(error)):
                    raise EngineError(f"{_read_root_cause(log)}\n{error}") from None
                raise

    def cancel(self) -> None:
        self.session.cancelled.set()
        if self.is_queued:
            raise Unaskable(
                "Hive executes one statement at a time, and another statement held the lock until the timeout"
            )

    def version(self) -> str:
        ((version,),) = self.session.execute("SELECT version()").rows
        return f"Hive {version.split()[0]}"

    def close(self) -> None:
        self.session.close()


def identify(endpoint: Endpoint) -> dict[str, str]:
    with closing(HiveServerSession(endpoint.get_connection_config("hive2"))) as session:
        versions = {"hive": session.get_server_version("Apache Hive")}
        with suppress(EngineError):  # many clusters forbid this function
            ((versions["hive-iceberg"],),) = session.execute(f"SELECT {ICEBERG_VERSION}").rows
        return versions


def _read_root_cause(log: TextIO) -> str:
    """Read a failed job's root cause from `log`, where the trace can appear shortly after the job ends."""
    text = ""
    for _ in range(200):
        text += log.read()
        if trace := _TRACE.search(text + "FAILED"):
            return get_root_cause(trace[1])
        time.sleep(0.025)
    raise RuntimeError("a job failed, and Hive's log does not say why")


connect = HiveClient
