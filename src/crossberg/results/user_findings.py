"""Locate and edit a user's findings file, without changing its comments or its other entries."""

import re
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path

from crossberg.errors import UsageError

DEFAULT_FILE = "crossberg-findings.toml"
_ENTRY_HEADER = re.compile(r"\s*\[\[\s*finding\s*\]\]")
_BOM = "\ufeff"


def find_default_file() -> Path | None:
    """Return the nearest `DEFAULT_FILE` in the working directory, or above it within its Git repository."""
    directories = [Path.cwd(), *Path.cwd().parents]
    root_index = next((index for index, path in enumerate(directories) if (path / ".git").exists()), 0)
    candidates = (Path(*[".."] * index, DEFAULT_FILE) for index in range(root_index + 1))
    return next((path for path in candidates if path.is_file()), None)


def list_user_files(explicit_files: Sequence[Path]) -> list[Path]:
    """Return `explicit_files`, followed by the default file if it exists, without duplicates."""
    files: dict[Path, Path] = {}
    for file in filter(None, (*explicit_files, find_default_file())):
        files.setdefault(file.resolve(), file)
    return list(files.values())


def edit_entries(path: Path, removed_ids: Collection[str], added_text: str) -> bytes:
    """Return the content of `path` without the findings `removed_ids`, and with `added_text` at its end.

    Raises:
        UsageError: If the file's entries are not `[[finding]]` tables, so that it cannot be edited as text.
    """
    original = path.read_bytes().decode() if path.exists() else ""
    text, newline = re.sub(r"\r\n?", "\n", original.removeprefix(_BOM)), "\r\n" if "\r\n" in original else "\n"
    if not removed_ids and not added_text:
        return original.encode()
    entries = tomllib.loads(text).get("finding", [])
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    starts = [index for index, line in enumerate(lines) if _ENTRY_HEADER.match(line)]
    for entry, start, end in reversed(list(zip(entries, starts, [*starts[1:], len(lines)], strict=False))):
        if entry["id"] in removed_ids:
            while lines[end - 1].strip()[:1] in {"", "#"}:  # comments that precede the next entry
                end -= 1
            is_after_blank_line = start == 0 or not lines[start - 1].strip()
            del lines[start : end + (is_after_blank_line and not "".join(lines[end : end + 1]).strip())]
    text = "".join(lines)
    if added_text:
        text = f"{text.rstrip()}\n\n".lstrip("\n") + added_text
    expected = [entry for entry in entries if entry["id"] not in removed_ids]
    expected += tomllib.loads(added_text).get("finding", [])
    try:
        is_intact = tomllib.loads(text).get("finding", []) == expected
    except tomllib.TOMLDecodeError:
        is_intact = False
    if not is_intact:
        raise UsageError(f"Cannot edit {path} safely. Start each entry with [[finding]], on a line of its own.")
    return (_BOM * original.startswith(_BOM) + text.replace("\n", newline)).encode()
