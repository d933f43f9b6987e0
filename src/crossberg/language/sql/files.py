"""Read SQL files, resolve their paths, and tell scenarios from a team's other SQL files.

The pytest plugin uses this module to detect scenario files, so it must stay cheap to import.
"""

import codecs
import glob
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from crossberg.language.sql.comments import OTHER_ENGINES, parse_comment, resembles_directive
from crossberg.plan.types import InvalidPlanError

MAX_FILE_SIZE = 10_000_000  # in bytes
_LEADING_COMMENTS = re.compile(r"(?:\s++|--[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_LINE_COMMENT = re.compile(r"^[^\S\n]*--(.*)", re.MULTILINE)
_INCLUDE = re.compile(r"^[^\S\n]*--\s*@\s*include\b(.*)", re.MULTILINE | re.IGNORECASE)


def read_sql_file(file: Path, errors: str = "strict") -> str:
    """Return the text of `file` with LF line endings. It is UTF-8, or UTF-16 with a byte order mark."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise InvalidPlanError(f"cannot read {file}: {error.strerror}") from None
    if len(content) > MAX_FILE_SIZE:
        raise InvalidPlanError(f"{file} exceeds the limit of {MAX_FILE_SIZE:,} bytes; use @load for sample data")
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidPlanError(f"line {line} of {file} is not valid {error.encoding}; save it as UTF-8") from None
    if "\0" in text and errors == "strict":
        raise InvalidPlanError(f"{file} has null bytes, as UTF-16 text does; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")


def find_files(argument: str, directory: Path) -> list[Path]:
    """Return the files that the path or glob `argument` names, relative to `directory`, in natural order."""
    pattern = argument.removesuffix(";").strip().strip("'\"").replace("\\", "/")
    if not pattern:
        raise InvalidPlanError("the directive needs a path")
    # Unlike Path.glob, this skips hidden files, such as an editor's backups.
    matches = glob.iglob(pattern, root_dir=directory, recursive=True)  # noqa: PTH207
    names = [pattern] if (directory / pattern).is_file() else matches
    files = [directory / name for name in sorted(names, key=_get_natural_key) if (directory / name).is_file()]
    if not files:
        hint = "; for the files of a directory, add /*.sql" if (directory / pattern).is_dir() else ""
        raise InvalidPlanError(f"no file matches {pattern!r} in {directory}{hint}")
    return files


def _get_natural_key(name: str) -> tuple[list[tuple[str, int]], str]:
    """Order numbers by value, so that V2 precedes V10, as migration tools do. V1__a precedes V1_1__b."""
    pieces = re.findall(r"(\D*)(\d{0,18})", name)
    return [("" if text.startswith("__") else text, int(digits or -1)) for text, digits in pieces], name


def is_sql_scenario(file: Path) -> bool:
    """Return whether `file` has a directive, or a label before its first statement."""
    text = _read_leniently(file)
    if any(map(resembles_directive, _LINE_COMMENT.findall(text))):
        return True
    header = _LEADING_COMMENTS.match(text)
    comments = set(map(str.strip, _LINE_COMMENT.findall(header[0] if header else ""))) - OTHER_ENGINES
    try:
        return any(parse_comment(comment) for comment in comments if comment.islower() and "@" not in comment)
    except InvalidPlanError:
        return True  # loading it reports the mistyped label


@cache
def find_included_files(root: Path) -> frozenset[Path]:
    """Return the files that any SQL file under `root` includes, other than itself."""
    included: set[Path] = set()
    for file in root.rglob("*.sql", case_sensitive=False):
        for argument in _INCLUDE.findall(_read_leniently(file)):
            with suppress(InvalidPlanError):
                included |= {match.resolve() for match in find_files(argument, file.parent)} - {file.resolve()}
    return frozenset(included)


def _read_leniently(file: Path) -> str:
    try:
        return read_sql_file(file, errors="replace")
    except InvalidPlanError:
        return ""
