"""Describe the failed cells of a pytest session, with each cause shown once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from crossberg.report.causes import group_other_regressions, is_harness_error, is_new_failure
from crossberg.report.failures import format_cause, list_causes
from crossberg.report.formatting import escape_control_characters, get_stale_warning
from crossberg.results.records import Cell, Failure, Run


@dataclass(frozen=True)
class _FailureText:
    """A `longrepr` of which pytest's short summary shows only the first line, also in CI."""

    text: str

    @property
    def reprcrash(self) -> SimpleNamespace:
        return SimpleNamespace(message=self.text.partition("\n")[0])

    def __str__(self) -> str:
        return self.text


def describe_failed_cell(cell: Cell, run: Run) -> str:
    """Describe why `cell` fails its test, without reference to other tests."""
    causes = [format_cause(cause, run) for cause in list_causes([cell], _fails_test)]
    return "\n\n".join([*causes, *_describe_other_problems(cell)])


def deduplicate_causes(reports: Iterable[pytest.TestReport], cells: Sequence[Cell], run: Run) -> None:
    """Rewrite the failed `reports` for the terminal, so that only one of those with a cause describes it."""
    reports_by_cell = {dict(report.user_properties).get("cell"): report for report in reports}
    failed_cells = [cell for cell in cells if cell.id in reports_by_cell]
    texts: dict[str, list[str]] = {cell.id: [] for cell in failed_cells}
    for cause in list_causes(failed_cells, _fails_test):
        first_id, *other_ids = dict.fromkeys(item.cell.id for item in cause)
        texts[first_id].append(format_cause(cause, run))
        for cell_id in other_ids:
            texts[cell_id].append(f"same cause as {reports_by_cell[first_id].head_line}")
    for cell in failed_cells:
        if paragraphs := [*dict.fromkeys(texts[cell.id]), *_describe_other_problems(cell)]:
            reports_by_cell[cell.id].longrepr = _FailureText("\n\n".join(paragraphs))  # type: ignore[assignment]


def _fails_test(cell: Cell, failure: Failure) -> bool:
    return is_new_failure(cell, failure) or is_harness_error(cell, failure)


def _describe_other_problems(cell: Cell) -> Iterator[str]:
    lines = [f"worse than in the baseline: {cause}" for cause in group_other_regressions([cell])]
    lines += [f"stale: {get_stale_warning(entry)}" for entry in cell.stale]
    if lines:
        yield escape_control_characters("\n".join([*lines, f"rerun: {cell.rerun}"]))
