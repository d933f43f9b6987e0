"""Errors that make the inspector skip a table or a file, and refused logins."""

from crossberg.errors import StackError


class LoginRefusedError(StackError):
    """The catalog or the store rejected the credentials, or its certificate is not trusted."""


class UnreadableError(Exception):
    """The contents of a file or table cannot be determined with certainty.

    Args:
        message: The reason.
        is_sensitive: Whether `message` can contain table values. A location can, as a partition directory, and so can
            the text of a library's exception.
    """

    def __init__(self, message: str, is_sensitive: bool = False) -> None:
        super().__init__(message)
        self.is_sensitive = is_sensitive

    @property
    def safe_message(self) -> str | None:
        """The message, or None if it can contain table values."""
        return None if self.is_sensitive else str(self)


class MissingFileError(UnreadableError):
    """A file that the table references does not exist."""

    def __init__(self, location: str) -> None:
        super().__init__(f"missing file {location}", is_sensitive=True)
        self.location = location


def describe_error(error: Exception) -> str:
    """Return the message of `error`, prefixed with its class name unless it is an `UnreadableError`."""
    return str(error) if isinstance(error, UnreadableError) else f"{type(error).__name__}: {error}"
