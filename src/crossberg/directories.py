"""The cache and state directories, and their free disk space."""

import os
import shutil
from pathlib import Path

import platformdirs

_RESERVED_BYTES = 100 << 20


def get_cache_directory() -> Path:
    return Path(os.environ.get("CROSSBERG_CACHE") or platformdirs.user_cache_path("crossberg")).resolve()


def get_state_directory() -> Path:
    return Path(os.environ.get("CROSSBERG_STATE") or platformdirs.user_state_path("crossberg")).resolve()


def find_existing_ancestor(directory: Path) -> Path:
    return next(path for path in (directory, *directory.parents) if path.exists())


def get_free_bytes(directory: Path) -> int:
    return shutil.disk_usage(find_existing_ancestor(directory)).free


def get_disk_space_error(directory: Path, required_bytes: int = 0) -> str | None:
    free_bytes, minimum_bytes = get_free_bytes(directory), required_bytes + _RESERVED_BYTES
    if free_bytes >= minimum_bytes:
        return None
    return f"the disk of {directory} is full: {free_bytes >> 20} MB are free and {minimum_bytes >> 20} MB are needed"
