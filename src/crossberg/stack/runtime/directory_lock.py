"""Track ownership of stack directories with `flock`, which the kernel releases however the owner exits."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from tenacity import Retrying, retry_if_result, wait_fixed

from crossberg import directories
from crossberg.errors import StackError, UsageError
from crossberg.stack.runtime import containers

SHARED_STACK_NAME = "up"  # the directory name of the stack that `crossberg up` starts


def get_stacks_directory() -> Path:
    return directories.get_state_directory() / "stacks"


def get_shared_stack_directory() -> Path:
    return get_stacks_directory() / SHARED_STACK_NAME


def is_locked(directory: Path) -> bool:
    try:
        descriptor = os.open(directory, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def wait_for_release(directory: Path) -> None:
    Retrying(retry=retry_if_result(bool), wait=wait_fixed(0.05))(is_locked, directory)


@contextmanager
def create_locked_directory(name: str | None) -> Iterator[tuple[Path, int]]:
    """Yield an empty directory, and a file descriptor that keeps it locked while any process has it open."""
    with _create_global_lock():
        _remove_unlocked_directories()
        if name and is_locked(get_stacks_directory() / name):
            raise UsageError(f"a stack is already up in {get_stacks_directory() / name}; stop it with `crossberg down`")
        if name:
            verify_removed(get_stacks_directory() / name)
        directory = (
            get_stacks_directory() / name if name else Path(tempfile.mkdtemp(prefix="run-", dir=get_stacks_directory()))
        )
        directory.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield directory, descriptor
    finally:
        os.close(descriptor)
        remove_stale_stacks()


def remove_stale_stacks() -> None:
    """Remove the containers and directories of stacks whose supervisor failed or was killed."""
    with _create_global_lock():
        _remove_unlocked_directories()


def verify_removed(directory: Path) -> None:
    if directory.exists() and not is_locked(directory):
        raise StackError(
            f"cannot remove the containers of {directory}; start the container engine, or delete the directory"
        )


def _create_global_lock() -> FileLock:
    get_stacks_directory().mkdir(parents=True, exist_ok=True)
    return FileLock(directories.get_state_directory() / "stacks.lock")


def _remove_unlocked_directories() -> None:
    for directory in (*get_stacks_directory().glob("run-*"), *get_stacks_directory().glob(SHARED_STACK_NAME)):
        if not is_locked(directory):
            # On failure, as when the container engine is stopped, the directory remains for the next cleanup.
            with suppress(StackError, OSError):
                containers.remove_stale_containers(directory)
                shutil.rmtree(directory)
