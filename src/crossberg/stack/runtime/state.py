"""The state of a prepared stack, stored in its directory for the supervisor and for the runs that use it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint
from crossberg.errors import UsageError
from crossberg.stack.config.spec import StackSpec

LOOPBACK = "127.0.0.1"
SECRET_FILE = "secret"
_STATE_FILE = "stack.json"
_STATE_FORMAT = 2  # increment when a field of StackState, or of a type nested in it, changes


@dataclass(frozen=True)
class Server:
    endpoint: Endpoint
    directory: Path
    log: Path
    jdk: int | None  # None for a Python program
    arguments: tuple[str, ...]  # of java or python; empty for a library, which has no process
    environment: dict[str, str]
    read_only_paths: tuple[Path, ...]  # required paths outside the stack directory

    @property
    def pid_file(self) -> Path:
        """The file that contains the process id. A container has none."""
        return self.directory / "pid"

    @property
    def exit_file(self) -> Path:
        """The file that contains the exit status once the server has exited."""
        return self.directory / "exit-status"


@dataclass(frozen=True)
class StackState:
    spec: StackSpec
    directory: Path
    log_directory: Path
    catalog_config: CatalogConfig  # with addresses that are reachable from this machine
    servers: dict[str, Server]
    format: int = _STATE_FORMAT

    @property
    def secrets(self) -> tuple[str, ...]:
        """The user's secrets, and the generated secret that the engines require."""
        engine_secrets = {server.endpoint.secret for server in self.servers.values()}
        return (*self.spec.secrets, *filter(None, engine_secrets))


class IncompatibleStackError(UsageError):
    """A running stack has a state format that this release cannot read."""


class _StateHeader(msgspec.Struct):
    format: int = 0  # the first release wrote no `format`


def write_stack_state(stack_state: StackState) -> None:
    temporary_file = stack_state.directory / f"{_STATE_FILE}.partial"
    temporary_file.write_bytes(msgspec.json.encode(stack_state, enc_hook=str))
    temporary_file.replace(stack_state.directory / _STATE_FILE)


def read_stack_state(directory: Path) -> StackState:
    """Read the state file in `directory`.

    Raises:
        IncompatibleStackError: If its `format` is not the one that this release writes.
    """
    content = (directory / _STATE_FILE).read_bytes()
    if (state_format := msgspec.json.decode(content, type=_StateHeader).format) != _STATE_FORMAT:
        raise IncompatibleStackError(
            f"the stack in {directory} was started by another release of crossberg "
            f"({_STATE_FILE} has format {state_format}, expected {_STATE_FORMAT}). Stop it with `crossberg down`"
        )
    return msgspec.json.decode(content, type=StackState, dec_hook=lambda path_type, text: path_type(text))
