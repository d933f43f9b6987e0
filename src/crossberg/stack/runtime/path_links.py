"""Give the engines a path without special characters for a directory whose own path has one.

Hive escapes a space or a `%` in a location and does not unescape it, so it would write to another directory.
"""

import hashlib
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from crossberg.errors import StackError

_LINK_ROOT = Path("/tmp")  # not TMPDIR, which may have a special character too
_PLAIN_NAME = re.compile(r"[\w./-]+")


def create_plain_path(directory: Path) -> Path:
    """Return `directory`, or a path to it through a symbolic link if it has a special character.

    The result is the same in every run, so the table locations that one stack stores are valid in the next.
    """
    target = next((path for path in (directory, *directory.parents[:-1]) if not _PLAIN_NAME.fullmatch(path.name)), None)
    if target is None:
        return directory
    link = _prepare_link_directory() / hashlib.sha256(bytes(target)).hexdigest()[:12]
    with suppress(FileExistsError):
        link.symlink_to(target)
    return link / directory.relative_to(target)


def _prepare_link_directory() -> Path:
    """Create this user's directory of links, and remove the links whose targets were deleted."""
    link_directory = _LINK_ROOT / f"crossberg-{os.getuid()}"
    with suppress(FileExistsError):
        link_directory.mkdir(mode=0o700)
    status = link_directory.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise StackError(
            f"{link_directory} is not a directory that only you can write to. "
            "Delete it, or use directories whose paths have no space or other special character"
        )
    for link in link_directory.iterdir():
        if not link.exists():
            link.unlink(missing_ok=True)
    return link_directory
