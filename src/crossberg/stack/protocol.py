"""The interface that managed and external stacks implement."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint
from crossberg.stack.config.spec import StackSpec


@dataclass(frozen=True)
class ServerStatus:
    """The status of a server that has failed."""

    description: str  # follows the server's name in a message, as in "trino exited with status 1"
    has_exited: bool = False  # its own process exited; False if it is suspended, unresponsive or lost with its stack

    def __str__(self) -> str:
        return self.description


def get_client_log(log_directory: Path, instance_name: str) -> Path:
    return log_directory / f"{instance_name}-client.log"


class Stack(Protocol):
    @property
    def spec(self) -> StackSpec: ...

    @property
    def catalog_config(self) -> CatalogConfig:
        """The catalog configuration with addresses for this process. Blocks until the shared services are ready."""

    @property
    def has_temporary_catalog(self) -> bool:
        """Whether the catalog and its tables are deleted when the command that started this stack ends."""

    def get_planned_endpoint(self, name: str) -> Endpoint:
        """Return the endpoint of the instance `name`, without waiting until it is ready."""

    def get_endpoint(self, name: str) -> Endpoint:
        """Block until the instance `name` is ready, and return its endpoint.

        Raises:
            StackError: If the instance fails to start. The message includes an excerpt of its log.
        """

    def get_health_error(self, name: str) -> str | None:
        """Check the instance `name`, the shared services and the disk. Return the first error, or None."""

    def get_failed_servers(self) -> dict[str, ServerStatus]:
        """Return the servers that have exited or are suspended. Pings no engine, so it is cheap to poll."""

    def resume_suspended_servers(self) -> None:
        """Resume suspended servers, so that calls blocked on them return."""
