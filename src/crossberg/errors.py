"""Errors that reach the user as one message and an exit code, without a traceback."""


class CrossbergError(Exception):
    exit_code: int


class UsageError(CrossbergError):
    """Invalid arguments or input files."""

    exit_code = 2


class StackError(CrossbergError):
    """An infrastructure failure, such as a failed download, a full disk or a crashed service."""

    exit_code = 3
