"""Flatten a run into one row per cell, and render those rows as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from crossberg.report.evidence import select_cells
from crossberg.report.formatting import escape_control_characters, format_version_list, get_incomplete_warning
from crossberg.results.runfile import Results


class Row(NamedTuple):
    cell: str
    scenario: str
    feature: str
    writer: str
    reader: str | None
    verdict: str
    unexpected: bool
    compared: bool
    findings: str | None
    blame: str | None
    message: str | None
    workaround: str | None
    writer_version: str | None
    reader_version: str | None
    rerun: str
    run_complete: bool
    catalog: str
    storage: str
    emulated: bool
    matches: str | None


def create_rows(results: Results, engines: Sequence[str] | None = None) -> Iterator[Row]:
    version = {instance.name: format_version_list(instance.versions) for instance in results.run.instances}
    complete = get_incomplete_warning(results) is None
    for cell in sorted(select_cells(results.cells, engines), key=lambda cell: cell.id):
        yield Row(
            cell=cell.id,
            scenario=cell.scenario,
            feature=cell.feature,
            writer=cell.writer,
            reader=cell.reader,
            verdict=cell.verdict,
            unexpected=cell.unexpected,
            compared=cell.compared,
            findings=_join_distinct(failure.finding for failure in cell.failures),
            blame=_join_distinct(failure.blame for failure in cell.failures),
            message=_join_distinct((failure.message for failure in cell.failures), "\n") or cell.reason,
            workaround=cell.workaround,
            writer_version=version.get(cell.writer),
            reader_version=version.get(cell.reader or ""),
            rerun=cell.rerun,
            run_complete=complete,
            catalog=results.run.catalog,
            storage=results.run.storage,
            emulated=bool(results.run.emulators),
            matches=_join_distinct(failure.match for failure in cell.failures),
        )


def render_csv(results: Results, engines: Sequence[str] | None = None) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(Row._fields)
    rows = create_rows(results, engines)
    writer.writerows([_escape_formula(value) if isinstance(value, str) else value for value in row] for row in rows)
    return text.getvalue()


def _join_distinct(values: Iterable[str | None], separator: str = " ") -> str | None:
    return separator.join(dict.fromkeys(filter(None, values))) or None


def _escape_formula(text: str) -> str:
    """Prefix text that starts like a formula, so that a spreadsheet does not evaluate it."""
    return escape_control_characters(f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text)
