"""Parse claims from CSV, Markdown or TOML."""

import tomllib
from collections.abc import Callable, Collection, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import msgspec

from crossberg.errors import UsageError
from crossberg.report.claims.tables import ROW_NUMBER_HEADER, SkipHandler, Table, parse_csv_table, parse_markdown_tables
from crossberg.report.claims.vocabulary import (
    BUILTIN_ENGINES,
    EVERY_FEATURE,
    SIDES,
    STANCES,
    Claim,
    create_claim,
    is_engine_label,
    is_mark,
    normalize_mark,
)

_REMARK_COLUMNS = frozenset(
    {"note", "notes", "comment", "comments", "remarks", "description", "source", "link", ROW_NUMBER_HEADER}
)
_SUBJECT_COLUMNS = frozenset({"engine", "version", "writer", "reader"})
_LABEL_COLUMNS = _SUBJECT_COLUMNS | {"feature"}


class _Entry(NamedTuple):
    line_suffix: str  # ":LINE", or "" if the format has no line numbers
    subject: str
    feature: str
    mark: str


class _Requirement(msgspec.Struct, forbid_unknown_fields=True):
    engines: list[str] = []
    pairs: list[str] = []
    features: list[str] = []


def read_claims(
    path: Path, instances: Collection[str] = (), on_skip: Callable[[str], None] = lambda _: None
) -> list[Claim]:
    """Read the claims of a file.

    Args:
        path: The file.
        instances: Instance names to recognize as engines, in addition to the built-in ones.
        on_skip: Receives a description of each row or table that is not read as claims.
    """

    def skip_line(line: int, description: str) -> None:
        on_skip(f"line {line}, {description}")

    engine_names = BUILTIN_ENGINES.union(name.lower() for name in instances)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".md", ".markdown", ".toml"):
        raise UsageError(f"{path}: a claims file must end in .csv, .tsv, .md or .toml")
    try:
        text = path.read_text(encoding="utf-8-sig")
        match suffix:
            case ".toml":
                entries = list(_parse_toml_entries(text, on_skip))
            case ".md" | ".markdown":
                tables = parse_markdown_tables(path, text, engine_names, skip_line)
                entries = [
                    entry for table in tables for entry in _parse_table_entries(path, table, engine_names, skip_line)
                ]
            case _:
                entries = list(
                    _parse_table_entries(
                        path, parse_csv_table(path, text, engine_names, skip_line), engine_names, skip_line
                    )
                )
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: {error}") from None
    claims = list(dict.fromkeys(_create_claims(path, entries, engine_names)))
    if not claims:
        raise UsageError(
            f"{path} makes no claim: it needs engines ({', '.join(sorted(engine_names))}) along one side of a table "
            "and features along the other"
        )
    return claims


def _create_claims(path: Path, entries: list[_Entry], engine_names: Collection[str]) -> Iterator[Claim]:
    has_ticks = any(STANCES.get(normalize_mark(entry.mark)) == "yes" for entry in entries)
    for line_suffix, subject, feature, raw_mark in entries:
        location = f"{path}{line_suffix}"
        if not subject or not feature:
            raise UsageError(f"{location}: {raw_mark!r} has no {'feature' if subject else 'engine'}")
        mark = normalize_mark(raw_mark)
        if mark == "x" and not has_ticks:
            raise UsageError(f"{location}: {raw_mark!r} could be a tick or a cross: write yes or no")
        if mark != "x" and mark not in STANCES:
            hint = "; a spreadsheet saves a tick as ? unless it saves as UTF-8" if "?" in mark else ""
            raise UsageError(f"{location}: {raw_mark!r} for {subject}, {feature} is not yes, no, partial or n/a{hint}")
        if stance := STANCES.get(mark, "no"):
            yield create_claim(subject, feature, stance, engine_names)


def _parse_toml_entries(text: str, on_skip: Callable[[str], None]) -> Iterator[_Entry]:
    document = tomllib.loads(text)
    required = document.pop("require", [])
    for entry in msgspec.convert(required if isinstance(required, list) else [required], list[_Requirement]):
        if not entry.engines + entry.pairs:
            raise msgspec.ValidationError("each `require` needs `engines` or `pairs`")
        for subject in entry.engines + entry.pairs:
            yield from (_Entry("", subject, feature, "yes") for feature in entry.features or [EVERY_FEATURE])
    for subject, marks in document.items():
        if not isinstance(marks, dict):
            raise msgspec.ValidationError(
                f"`{subject}` must be a table of features, such as [spark] with create = true"
            )
        if not marks:
            on_skip(f"[{subject}], which is empty")
        yield from (_Entry("", subject, feature, str(mark)) for feature, mark in marks.items())


def _parse_table_entries(
    path: Path, table: Table, engine_names: Collection[str], on_skip: SkipHandler
) -> Iterator[_Entry]:
    rows = [(line, row) for line, row in table if any(row)]
    used = {column for _, row in rows for column, cell in enumerate(row) if cell}
    rows = [(line, [cell for column, cell in enumerate(row) if column in used]) for line, row in rows]
    while len(rows) > 1 and _is_title(rows[0][1], rows[1][1], engine_names):
        on_skip(rows.pop(0)[0], "a title")
    if not rows:
        return
    if rows[0][1][:1] == [ROW_NUMBER_HEADER]:
        rows = [(line, row[1:] or [""]) for line, row in rows]
    (header_line, header), *body = rows
    body = [(line, row) for line, row in body if row != header and any(row)]
    names = _classify_columns(f"{path}:{header_line}", header, body, engine_names)
    if not body or not names or {*names} <= {*_LABEL_COLUMNS, *_REMARK_COLUMNS}:
        on_skip(header_line, "a table without marks")
        return
    for line, row in body:
        if entries := list(_parse_row_entries(path, line, header, names, row, engine_names)):
            yield from entries
        else:
            on_skip(line, "a heading or a footnote")


def _classify_columns(location: str, header: list[str], body: Table, engine_names: Collection[str]) -> list[str] | None:
    """Return each column's role, or its title if it contains marks. Return None if this is not a support table."""
    names = [name.lower() for name in header]
    if is_engine_label(names[0], engine_names) and any(map(is_mark, names[1:])):
        raise UsageError(f"{location}: this row has marks, and no header above it names their features")
    if repeated := [name for name in _LABEL_COLUMNS if names.count(name) > 1]:
        raise UsageError(f"{location}: two columns are named {repeated[0]!r}; put each table in a file of its own")
    if any(is_engine_label(name, engine_names) for name in names[0 if "feature" in names else 1 :]):
        return names if "feature" in names else ["feature", *names[1:]]
    if "engine" in names or {"writer", "reader"} <= set(names):
        return names
    if any(is_engine_label(row[0], engine_names) for _, row in body):
        return ["engine", *names[1:]]
    rows = (zip(names[1:], row[1:], strict=False) for _, row in body if not is_mark(row[0]))  # a legend starts with one
    if any(is_mark(cell) and not cell.isdigit() for row in rows for name, cell in row if name not in _REMARK_COLUMNS):
        raise UsageError(
            f"{location}: this table has marks, but names none of {', '.join(sorted(engine_names))}; "
            "correct the names, or list the engines in a column named Engine"
        )
    return None


def _is_title(row: list[str], next_row: list[str], engine_names: Collection[str]) -> bool:
    if is_engine_label(row[0], engine_names) and any(map(is_mark, row[1:])):
        return False
    below_is_data = is_engine_label(next_row[0], engine_names) or any(map(is_mark, next_row))
    return not any(row[1:]) or (not below_is_data and sum(map(bool, row[1:])) < sum(map(bool, next_row[1:])))


def _parse_row_entries(
    path: Path, line: int, header: list[str], names: list[str], row: list[str], engine_names: Collection[str]
) -> Iterator[_Entry]:
    labels: dict[str, str] = {}
    marks = []
    for title, name, cell in zip_longest(header, names, row, fillvalue=""):
        if name in _LABEL_COLUMNS:
            labels[name] = cell
        elif name not in _REMARK_COLUMNS and (name or cell):
            marks.append((title, cell))
    pair = " -> ".join(filter(None, [labels.get("writer"), labels.get("reader")]))
    if pair and labels.get("engine"):
        raise UsageError(f"{path}:{line}: this row has both an engine and a writer or reader; keep one of them")
    subject = f"{labels.get('engine') or pair} {labels.get('version', '')}".strip()
    by_engine = not _SUBJECT_COLUMNS.isdisjoint(labels)
    if not any(row[1:]) and (not is_engine_label(subject, engine_names) if by_engine else len(row) == 1):
        return  # a footnote or a heading
    for title, mark in marks:
        feature = labels.get("feature", title)
        if by_engine and "feature" in labels and title.lower() in SIDES:
            feature = feature and f"{feature} {title}"
        yield _Entry(f":{line}", subject if by_engine else title, feature, mark)
