"""Describe each cause of failure once, in the manner of a compiler's diagnostic."""

import shlex
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from crossberg.judge.verdicts import VERDICTS
from crossberg.report.attribution import Fault, FaultAttributor
from crossberg.report.formatting import escape_control_characters, format_version_list, truncate_list
from crossberg.results.failure_causes import CellFailure, group_failures
from crossberg.results.records import Cell, Failure, FindingNote, Run
from crossberg.results.runfile import Results

MAX_LINES = 30  # for one cause
_WIDTH = 116
_MAX_EXCERPT_LINES = 8  # for each of the message, the statement, the expected rows and the actual rows
_MAX_PARAGRAPH_LINES = 6
_MAX_CELLS = 2
_VERDICT_LABELS = {"wrong": "wrong result", "unknown": "harness error"}
_NO_ENGINE_AT_FAULT = {
    "dialect": "no engine; each is consistent with itself, and their dialects differ",
    "scenario": "no engine; check the statement and its expected rows",
}


def list_causes(cells: Iterable[Cell], predicate: Callable[[Cell, Failure], bool]) -> list[list[CellFailure]]:
    """Group the failures that satisfy `predicate` by cause, the worst verdict first."""
    return sorted(group_failures(cells, predicate), key=lambda cause: -VERDICTS.index(cause[0].failure.verdict))


def format_headline(item: CellFailure, run: Run) -> str:
    """Return the first line of a diagnostic, such as `ours.py:12: wrong result in spark: rows of (id): ...`."""
    cell, failure = item
    label = (
        "the engines differ" if failure.blame == "dialect" else _VERDICT_LABELS.get(failure.verdict, failure.verdict)
    )
    if fault := _find_engine_fault(item, run):
        label += f" {'by' if failure.verdict == 'refused' else 'in'} {fault.engine}"
    summary = _shorten(failure.message.strip().partition("\n")[0], 2 * _WIDTH)
    return escape_control_characters(f"{failure.location or cell.id}: {label}: {summary}")


def format_cause(cause: Sequence[CellFailure], run: Run) -> str:
    """Describe one group of `list_causes` in at most `MAX_LINES` lines. The first line is its headline."""
    footer = [*_format_attribution(cause[0], run), *_format_cells(cause)]
    for limit in range(_MAX_EXCERPT_LINES, 0, -1):
        body = [*_format_excerpts(cause[0], limit), *footer]
        if len(body) < MAX_LINES:
            break
    lines = [escape_control_characters(f"  {line}").replace("\n", r"\n") for line in body]
    return "\n".join([format_headline(cause[0], run), *lines])


def get_accept_hint(results: Results, output_directory: Path) -> str | None:
    """Return the command that accepts the unexpected results of a run without a baseline, if it has any."""
    if results.run.baseline or not any(cell.unexpected for cell in results.cells):
        return None
    is_below = output_directory.is_relative_to(Path.cwd())
    run_path = output_directory.relative_to(Path.cwd()) if is_below else output_directory
    return f"To record these results as known: {shlex.join(['crossberg', 'accept', str(run_path)])}"


def _format_excerpts(item: CellFailure, limit: int) -> Iterator[str]:
    failure = item.failure
    yield from _truncate(
        failure.message.strip().splitlines()[1:], 3 * limit if failure.blame == "dialect" else min(limit, 3), "line"
    )
    if statement := failure.statement:
        lines = _truncate(statement.text.splitlines(), limit, "line", 2 * _WIDTH)
        label = "checked after" if item.cell.reader is None and failure.verdict == "wrong" else "statement"
        yield f"{label}, on {statement.engine}:"
        yield from (f"    {line}" for line in lines)
    for label, sign, rows in (
        ("expected, but missing", "-", failure.missing),
        ("actual, but not expected", "+", failure.unexpected),
    ):
        if rows:
            yield f"{label}:"
            yield from (f"    {line}" for line in _truncate([f"{sign} {row}" for row in rows], limit, "row"))


def _find_engine_fault(item: CellFailure, run: Run) -> Fault | None:
    """Return the fault of `item`, or None unless the judge or a finding puts it down to one engine."""
    fault = next((f for f in FaultAttributor(run).iterate_faults(item.cell) if f.failure is item.failure), None)
    is_determined = fault and fault.origin in {"write", "read"} and (fault.note or item.failure.blame != "undetermined")
    return fault if is_determined else None


def _format_attribution(item: CellFailure, run: Run) -> Iterator[str]:
    failure = item.failure
    if fault := _find_engine_fault(item, run):
        versions = next((instance.versions for instance in run.instances if instance.name == fault.engine), {})
        role = "writer" if fault.origin == "write" else "reader"
        yield f"at fault: {fault.engine}, the {role} ({format_version_list(versions)})"
    elif failure.verdict != "unknown":
        yield f"at fault: {_NO_ENGINE_AT_FAULT.get(failure.blame or '', 'undetermined')}"
    if note := run.finding_notes.get(failure.finding or failure.match or ""):
        yield from format_known_cause(note, is_recorded=failure.finding is not None)


def format_known_cause(note: FindingNote, is_recorded: bool) -> Iterator[str]:
    labels = [note.kind, note.impact, note.fixed_in and f"fixed in {note.fixed_in}"]
    name = f"{note.id} ({', '.join(filter(None, labels))})"
    yield f"known cause: {name}" if is_recorded else f"known cause: matches {name}, but is not recorded"
    yield from _wrap(note.reason, "    ")
    if note.workaround:
        yield from _wrap(f"workaround: {note.workaround}", "")


def _format_cells(cause: Sequence[CellFailure]) -> Iterator[str]:
    cell_ids = list(dict.fromkeys(item.cell.id for item in cause))
    yield f"seen in {', '.join(truncate_list(cell_ids, _MAX_CELLS, 'cell'))}"
    if rerun := cause[0].cell.rerun:
        yield f"rerun: {rerun}"


def _wrap(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent="    ",
        max_lines=_MAX_PARAGRAPH_LINES,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _truncate(lines: Sequence[str], limit: int, noun: str, width: int = _WIDTH) -> list[str]:
    return [_shorten(line, width) for line in truncate_list(list(lines), limit, noun)]


def _shorten(line: str, width: int) -> str:
    return line if len(line) <= width else line[: width - 1] + "…"
