"""A stack that a supervisor runs. Any process can observe it through its directory."""

import os
import re
import signal
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import psutil
from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

from crossberg import directories
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint
from crossberg.engines.description import load_service
from crossberg.errors import StackError
from crossberg.stack.config.members import get_members, get_shared_services
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.protocol import ServerStatus, get_client_log
from crossberg.stack.runtime import directory_lock
from crossberg.stack.runtime.log_excerpt import get_log_excerpt
from crossberg.stack.runtime.state import Server, StackState

SUPERVISOR_LOG = "supervisor.log"
START_SECONDS = 600  # allows for the first start of containers, which pulls their images
PING_TIMEOUT_SECONDS = 60
CONTAINER_PING_TIMEOUT_SECONDS = 30  # well below the statement timeout
_PORT_IN_USE = re.compile(r"Address already in use|Could not create ServerSocket|Failed to bind|port is already alloc")


class PortInUseError(StackError):
    """Another process bound a port between its allocation and the start of the server."""


@dataclass(frozen=True)
class ManagedStack:
    state: StackState
    spec: StackSpec  # may be a subset of `state.spec`
    log_directory: Path | None = None  # of the run that uses this stack
    _ready_servers: set[str] = field(default_factory=set)
    _processes: dict[str, psutil.Process] = field(default_factory=dict)  # by server name; they are polled often

    @property
    def catalog_config(self) -> CatalogConfig:
        for name in get_shared_services(self.spec):
            self.get_endpoint(name)
        return self.state.catalog_config

    @property
    def has_temporary_catalog(self) -> bool:
        is_shared = self.state.directory.name == directory_lock.SHARED_STACK_NAME
        return self.spec.manages_catalog and not is_shared and not self.state.spec.data_directory

    def get_endpoint(self, name: str) -> Endpoint:
        for server_name in self._get_required_servers(name):
            if server_name not in self._ready_servers:
                self._wait_until_ready(server_name)
                self._ready_servers.add(server_name)
        return self.get_planned_endpoint(name)

    def get_planned_endpoint(self, name: str) -> Endpoint:
        return replace(
            self.state.servers[name].endpoint,
            client_log=self.log_directory and get_client_log(self.log_directory, name),
            redacted_values=(*self.spec.secrets, *self.state.secrets),
        )

    def get_health_error(self, name: str) -> str | None:
        for server_name in self._get_required_servers(name):
            server = self.state.servers[server_name]
            if status := self._check_process(server) or _ping_server(server, PING_TIMEOUT_SECONDS):
                return f"{server_name} {status}"
        return directories.get_disk_space_error(self.state.directory)

    def get_failed_servers(self) -> dict[str, ServerStatus]:
        servers = {name: server for name in self._member_names if (server := self.state.servers[name]).arguments}
        return {
            name: status
            for name, server in servers.items()
            if (status := self._check_process(server) or self._ping_shared_container(name))
        }

    def resume_suspended_servers(self) -> None:
        for server in (self.state.servers[name] for name in self._member_names):
            with suppress(OSError):
                if self._is_suspended(server):
                    os.kill(int(server.pid_file.read_text()), signal.SIGCONT)

    @cached_property
    def _member_names(self) -> list[str]:
        return [member.name for member in get_members(self.spec)]

    def _get_required_servers(self, instance_name: str) -> list[str]:
        names = dict.fromkeys((*get_shared_services(self.spec), instance_name))
        return [name for name in names if self.state.servers[name].arguments]

    def _wait_until_ready(self, name: str) -> None:
        server = self.state.servers[name]

        def poll_server() -> ServerStatus | None:
            ping_status = _ping_server(server, timeout=5)
            if ping_status and (process_status := self._check_process(server)):
                raise self._create_startup_error(name, process_status)
            return ping_status

        retrying = Retrying(retry=retry_if_result(bool), stop=stop_after_delay(START_SECONDS), wait=wait_fixed(0.1))
        try:
            retrying(poll_server)
        except RetryError as timeout:
            raise self._create_startup_error(name, timeout.last_attempt.result()) from None

    def _create_startup_error(self, name: str, status: ServerStatus) -> StackError:
        is_supervisor_running = directory_lock.is_locked(self.state.directory)
        log = self.state.servers[name].log if is_supervisor_running else self.state.log_directory / SUPERVISOR_LOG
        cause = directories.get_disk_space_error(self.state.directory) or (get_log_excerpt(log) if log.exists() else "")
        error_type = PortInUseError if _PORT_IN_USE.search(cause) else StackError
        return error_type(f"{name} did not start: it {status}. {cause}")

    def _ping_shared_container(self, name: str) -> ServerStatus | None:
        """Detect a paused shared service, which only a ping reveals. An engine blocked on it would appear to hang."""
        is_monitored = self.spec.containers and name in self._ready_servers and name in get_shared_services(self.spec)
        return _ping_server(self.state.servers[name], CONTAINER_PING_TIMEOUT_SECONDS) if is_monitored else None

    def _check_process(self, server: Server) -> ServerStatus | None:
        """Return the status of `server` if it has terminated or is suspended."""
        with suppress(FileNotFoundError):
            return ServerStatus(f"exited with status {server.exit_file.read_text().strip()}", has_exited=True)
        if not directory_lock.is_locked(self.state.directory):
            return ServerStatus("terminated with the stack's supervisor")
        return ServerStatus("is stopped by a signal") if self._is_suspended(server) else None

    def _is_suspended(self, server: Server) -> bool:
        name = server.endpoint.instance.name
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):  # a container, or a starting process
            if name not in self._processes:
                self._processes[name] = psutil.Process(int(server.pid_file.read_text()))
            return self._processes[name].status() == psutil.STATUS_STOPPED
        return False


def _ping_server(server: Server, timeout: float) -> ServerStatus | None:
    """Return a status if `server` does not respond within `timeout` seconds."""
    ping = load_service(server.endpoint.instance.engine).ping
    try:
        ping(server.endpoint.host, server.endpoint.port, timeout)
    except Exception as error:  # each protocol library raises its own exception types
        return ServerStatus(f"does not respond on port {server.endpoint.port} ({error})")
    return None
