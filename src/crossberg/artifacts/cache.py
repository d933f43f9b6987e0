"""Create cache entries atomically, also under concurrent runs."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock


def ensure_entry(
    entry: Path, build_entry: Callable[[Path], Path], is_valid: Callable[[Path], bool] = Path.exists
) -> Path:
    """Return `entry`, building it first unless `is_valid` accepts it.

    Args:
        entry: The path of the entry in the cache.
        build_entry: Receives an empty staging directory, and returns the file or directory to move to `entry`.
        is_valid: Checks an existing entry.
    """
    if is_valid(entry):
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = entry.with_name(f".{entry.name}.partial")
    with FileLock(entry.with_name(f".{entry.name}.lock")):
        if not is_valid(entry):
            shutil.rmtree(staging_directory, ignore_errors=True)  # a killed run may have left it
            staging_directory.mkdir()
            try:
                build_entry(staging_directory).replace(entry)
            finally:
                shutil.rmtree(staging_directory, ignore_errors=True)
    return entry
