"""The interface of an engine's `client` module, which runs in a worker process with the engine's own packages."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Result:
    """A statement's result as lossless built-in values, which the dialect decodes."""

    columns: list[tuple[str, str]] = field(default_factory=list)  # names and types, in the engine's notation
    rows: list[list[Any]] = field(default_factory=list)


def format_struct_type(fields: Iterable[tuple[str, str]]) -> str:
    """Format (name, type) pairs as a struct type, for an engine whose own notation cannot be parsed."""
    return "struct<" + ",".join(f"`{name.replace('`', '``')}`:{type_}" for name, type_ in fields) + ">"


class EngineError(Exception):
    """The engine reported that a statement failed. Any other exception from a client is a harness error.

    The message's first line names the root cause, with the engine's error code if it has one.
    """


class Client(Protocol):
    """One session on an engine, created by the module's `connect(endpoint, zone)`."""

    def execute(self, text: str, interface: str) -> Result: ...

    def cancel(self) -> None:
        """Cancel a running `execute` from another thread. Raise `Unaskable` if the statement has not been sent yet."""

    def version(self) -> str: ...

    def close(self) -> None: ...
