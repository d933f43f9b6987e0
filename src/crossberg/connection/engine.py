"""The connection to one instance: its sessions, its timeouts, and the health check that follows every error."""

import logging
import os
import re
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from itertools import count

from crossberg.components import registry
from crossberg.components.instance import Endpoint
from crossberg.connection.discovery import identify_endpoint
from crossberg.connection.worker_proxy import Reply, WorkerProxy, wait_for_reply
from crossberg.engines.client import Result
from crossberg.engines.dialect import Command, Dialect
from crossberg.engines.scene import Unaskable
from crossberg.errors import StackError
from crossberg.judge.observations import Failed
from crossberg.judge.signatures import TIMEOUT_SIGNATURE
from crossberg.redaction import redact_secrets
from crossberg.stack import Stack

_logger = logging.getLogger(__name__)
_HEALTH_CHECK_TIMEOUT_SECONDS = 20
_MIN_VERSION_TIMEOUT_SECONDS = 120
# An engine reports these as statement errors, but their cause is in its environment.
_INFRASTRUCTURE_ERROR = re.compile(
    r"No space left on device|Too many open files|Permission denied|Access Denied|AccessControlException"
    r"|OutOfMemoryError|Connection refused|SocketTimeoutException|TTransportException"
    r"|SERVER_S(TARTING_UP|HUTTING_DOWN)|NO_NODES_AVAILABLE|QUERY_QUEUE_FULL|CLUSTER_OUT_OF_MEMORY|UnknownHostException"
    r"|PERMISSION_DENIED|(NotAuthorized|Forbidden|AccessDenied|Throttling)Exception|ExpiredToken|Status Code: (403|503)"
    r"|(Unauthorized|Forbidden|AuthorizationExpired|OAuth)Error|Not authorized: |PKIX path|CERTIFICATE_VERIFY_FAILED"
    r"|\b(Unauthorized_401|Forbidden_403|HTTP 40[13])\b|ACCESS_DENIED|InvalidToken|InvalidAccessKeyId|token has expired"
    r"|Could not resolve hostname|SSL peer certificate|\b(invalid_(client|grant)|unauthorized_client)\b"
    r"|No AWS Credentials provided|Unable to load (AWS )?credentials|S3Exception.*Status Code: 400, Request"
    r"|Failed (to connect|connecting) to Hive [Mm]etastore|Could not connect to meta store|NoRouteToHostException"
    r"|GSS initiate failed|GSSException|SaslException|KrbException|LoginException"
)


def create_dialect(endpoint: Endpoint) -> Dialect:
    """Create the dialect of the engine at `endpoint`. Raise `UsageError` if its version is too old."""
    dialect: Dialect = registry.import_component_module(endpoint.instance.engine, "dialect").DIALECT(endpoint)
    return dialect


@dataclass(frozen=True)
class ClientSession:
    worker: WorkerProxy
    id: int
    zone: str


class EngineConnection:
    def __init__(self, stack: Stack, name: str, timeout_seconds: float, worker: WorkerProxy | None = None) -> None:
        """Block until the instance responds. `worker` is one that `start_workers` has started for it."""
        self.name, self._stack, self._timeout_seconds = name, stack, timeout_seconds
        self.endpoint = stack.get_endpoint(name)
        if self.endpoint.instance.access:
            self.endpoint = identify_endpoint(self.endpoint)
        self.engine = self.endpoint.instance.engine
        self.dialect = create_dialect(self.endpoint)
        self._statement_slots = threading.Semaphore(self.dialect.MAX_CONCURRENT_STATEMENTS)
        self._lock = threading.Lock()
        self._session_ids = count()
        self._idle_sessions: dict[str, list[ClientSession]] = {}
        self._busy_sessions: dict[ClientSession, Future[Reply]] = {}
        self._closed = False
        self._last_success_start_time = 0.0  # when the statement that succeeded last was sent
        self._worker = worker or WorkerProxy(self.endpoint)

    def get_version(self) -> str:
        session = self.open_session("UTC")
        future = session.worker.send_request("version", session.id, session.zone)
        status, value = wait_for_reply(future, max(self._timeout_seconds, _MIN_VERSION_TIMEOUT_SECONDS))
        if status != "done":
            raise StackError(f"{self.name} is running, but its version query failed: {self._redact_secrets(value)}")
        self._release_session(session)
        return str(value)

    def open_session(self, zone: str) -> ClientSession:
        with self._lock:
            if not self._worker.is_alive and not self._closed:
                self._worker, self._idle_sessions = WorkerProxy(self.endpoint), {}
            return ClientSession(self._worker, next(self._session_ids), zone)

    def close_session(self, session: ClientSession) -> None:
        session.worker.send_request("close", session.id, session.zone)

    def execute_command(
        self, command: Command, zone: str = "UTC", session: ClientSession | None = None, is_trivial: bool = False
    ) -> Result | Failed:
        """Execute `command` on `session`, or by default on any idle session.

        `is_trivial` says that no statement needs less CPU time than `command`.

        Raises:
            Unaskable: If the client could not send the command to this instance.
        """
        with self._statement_slots:
            active_session = session or self._acquire_session(zone)
            self._log_debug(active_session, command.text)
            start_time = time.monotonic()
            outcome = self._execute_with_timeout(command, active_session, is_trivial)
            summary = f"{len(outcome.rows)} rows" if isinstance(outcome, Result) else repr(outcome)
            self._log_debug(active_session, f"after {time.monotonic() - start_time:.2f} s: {summary}")
        if session is None:
            if isinstance(outcome, Failed) and outcome.reason in {"timeout", "infrastructure"}:
                self.close_session(active_session)
            else:
                self._release_session(active_session)
        match outcome:
            case Unaskable():
                raise Unaskable(self._redact_secrets(str(outcome)))
            case Failed(_, message):
                return replace(outcome, message=self._redact_secrets(message))
        return outcome

    def stop_sending(self) -> dict[ClientSession, Future[Reply]]:
        """Reject further statements, and return the pending replies of those that are running."""
        with self._lock:
            self._closed = True
            return dict(self._busy_sessions)

    def close(self) -> None:
        busy = self.stop_sending()
        cancellations = [session.worker.send_request("cancel", session.id, session.zone) for session in busy]
        wait([*cancellations, *busy.values()], 3)  # some clients forward a cancellation only at their next poll
        idle = (session for sessions in self._idle_sessions.values() for session in sessions)
        wait([session.worker.send_request("close", session.id, session.zone) for session in idle], 3)
        self._worker.kill()

    def _redact_secrets(self, text: str) -> str:
        return redact_secrets(text, (*self._stack.spec.secrets, *self.endpoint.redacted_values))

    def _log_debug(self, session: ClientSession, text: str) -> None:
        if _logger.isEnabledFor(logging.DEBUG):
            _logger.debug("%s session %d: %s", self.name, session.id, self._redact_secrets(text))

    def _acquire_session(self, zone: str) -> ClientSession:
        with self._lock:
            if self._worker.is_alive and self._idle_sessions.get(zone):
                return self._idle_sessions[zone].pop()
        return self.open_session(zone)

    def _release_session(self, session: ClientSession) -> None:
        with self._lock:
            self._idle_sessions.setdefault(session.zone, []).append(session)

    def _execute_with_timeout(
        self, command: Command, session: ClientSession, is_trivial: bool
    ) -> Result | Failed | Unaskable:
        start_time = time.monotonic()
        with self._lock:
            if self._closed:
                return Failed("infrastructure", f"The connection to {self.name} is closed, because the run was stopped")
            future = session.worker.send_request("execute", session.id, session.zone, command.text, command.interface)
            self._busy_sessions[session] = future
        finished = wait([future], self._timeout_seconds).done or (
            # A trivial statement is not waiting for a CPU if one that was sent much later has succeeded.
            not (is_trivial and self._last_success_start_time > start_time + self._timeout_seconds / 2)
            and _is_overloaded()
            and wait([future], self._timeout_seconds).done
        )
        with self._lock:
            self._busy_sessions.pop(session, None)
        if not finished:
            return self._handle_timeout(session)
        status, value = future.result()
        if status == "done":
            assert isinstance(value, Result)
            self._last_success_start_time = start_time
            return value
        if status == "not_sent":
            return Unaskable(value)
        if health_error := self._stack.get_health_error(self.name):
            return Failed("infrastructure", f"{health_error}\n{value}")
        if status != "engine" or self._closed or _INFRASTRUCTURE_ERROR.search(value):
            return Failed("infrastructure", value)
        return self.dialect.create_failure(value)

    def _handle_timeout(self, session: ClientSession) -> Failed:
        """Cancel the statement. The timeout counts against the engine only if it and the stack pass a health check."""
        cancelled = session.worker.send_request("cancel", session.id, session.zone)
        health_session = self.open_session(session.zone)
        if text := self.dialect.PULSE:  # the harness may reach the catalog while the engine cannot
            text = text.format(catalog=self.endpoint.catalog)
            health_check = health_session.worker.send_request(
                "execute", health_session.id, health_session.zone, text, "sql"
            )
        else:
            health_check = health_session.worker.send_request("version", health_session.id, health_session.zone)
        completed = wait([cancelled, health_check], _HEALTH_CHECK_TIMEOUT_SECONDS).done
        self.close_session(health_session)
        health_error = self._stack.get_health_error(self.name)
        if not completed:
            session.worker.kill()
        if health_error or health_check not in completed or health_check.result()[0] != "done":
            return Failed(
                "infrastructure", health_error or f"{self.name} failed the health check query after a timeout"
            )
        if cancelled in completed and cancelled.result()[0] == "not_sent":
            return Failed("infrastructure", f"The statement was not sent to {self.name}: {cancelled.result()[1]}")
        return Failed(
            "timeout",
            f"{TIMEOUT_SIGNATURE}\nCancelled after the timeout of {self._timeout_seconds:g} s (--deadline)",
        )


def _is_overloaded() -> bool:
    """Return whether the load is so high that a slow statement may only be waiting for a CPU."""
    return os.getloadavg()[0] > 2 * (os.cpu_count() or 1)
