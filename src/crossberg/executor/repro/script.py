"""Lays out the statements of a repro under their labels."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from crossberg.executor.normalization import normalize_metastore_uri
from crossberg.plan.repro_format import SNAPSHOT_ID_BASE, SNAPSHOT_ID_PATTERN, SNAPSHOT_TIME_PATTERN, LabelOptions
from crossberg.results.records import Statement

# The text that stands for a value of one run, and the note that tells a reader of the repro so.
_NOTES = {
    SNAPSHOT_ID_PATTERN: (f"The snapshot id {SNAPSHOT_ID_BASE + 1} means the first commit of rows below, and so on."),
    SNAPSHOT_TIME_PATTERN: (
        "The time 2000-01-01 00:00:01 UTC means that of the first commit of rows below, and so on."
    ),
    r"current\.metadata\.json": "The file current.metadata.json means the table's latest metadata file.",
}


@dataclass(frozen=True)
class ReproStatement:
    engine: str
    text: str
    options: LabelOptions = LabelOptions()  # noqa: RUF009 (it is frozen)
    expectation: str = ""  # the `-- @expect` lines of a query
    comment: str = ""  # one line, printed before the statement


def format_script(statements: Iterable[ReproStatement]) -> str:
    lines, previous_label = [], None
    for statement in statements:
        options, is_python = str(statement.options), statement.options.interface == "python"
        label = f"-- {statement.engine} ({options})" if options else f"-- {statement.engine}"
        if statement.comment:
            lines.append(f"-- {' '.join(statement.comment.split())}")
        if label != previous_label or is_python:  # Python text has no terminator, so each block needs a label
            lines.append(previous_label := label)
        lines.append(statement.text if is_python else _terminate_statement(statement.text))
        lines += filter(None, [statement.expectation])
    script = normalize_metastore_uri("\n".join(lines))
    return "".join(f"-- {note}\n" for pattern, note in _NOTES.items() if re.search(pattern, script)) + script


def format_statements(statements: Iterable[Statement]) -> str:
    """Format SQL statements that belong to no plan, such as the queries of an audit."""
    return format_script(ReproStatement(s.engine, s.text) for s in statements)


def _terminate_statement(text: str) -> str:
    """Append a semicolon, on its own line if the last line may end in a comment."""
    text = text.rstrip().removesuffix(";")
    return text + ("\n;" if "--" in text.rpartition("\n")[2] else ";")
