"""The pytest items: one per cell, and one for invalid findings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from crossberg.language.scenario import Variant
from crossberg.pytest_plugin.failure_reports import describe_failed_cell
from crossberg.report.causes import index_finding_notes
from crossberg.report.formatting import AS_IN_THE_BASELINE, escape_control_characters
from crossberg.results.records import Cell, Run, format_cell_id
from crossberg.scheduler import Job


def format_name_prefix(variant: Variant) -> str:
    """Return the prefix of the test names of `variant`: the scenario id, and the variant's labels as a parameter."""
    labels = variant.id.removeprefix(variant.scenario.id).lstrip(".")
    return f"{variant.scenario.id}[{labels and labels + ':'}"


class CellItem(pytest.Item):
    def __init__(
        self, *, job: Job, reader: str | None, get_cell_and_run: Callable[[str], tuple[Cell, Run]], **node: Any
    ) -> None:
        name = f"{format_name_prefix(job.variant)}{job.writer}{f':{reader}' if reader else ''}]"
        # pytest parses the brackets as parameters only in an explicit node id, and --lf depends on that.
        super().__init__(name=name, nodeid=f"{node['parent'].nodeid}::{name}", **node)
        self.job, self.reader, self._get_cell_and_run = job, reader, get_cell_and_run
        self.cell_id = format_cell_id(job.variant.id, job.writer, reader)
        roles = (f"writer:{job.writer}", f"reader:{reader or 'none'}")
        self.extra_keyword_matches |= {self.cell_id, job.variant.scenario.feature, *job.variant.tags, *roles}

    def setup(self) -> None:
        """Wait for the cell. pytest reports a failure here as an error, which suits a harness error."""
        cell, run = self._cell_and_run = self._get_cell_and_run(self.cell_id)
        self.user_properties += [("cell", cell.id), ("verdict", cell.verdict)]
        if cell.incomplete and not cell.unexpected:
            pytest.fail(describe_failed_cell(cell, run), pytrace=False)
        if cell.unfinished and not cell.unexpected:
            pytest.fail(escape_control_characters(cell.describe_unsent_statement()), pytrace=False)

    def runtest(self) -> None:
        cell, run = self._cell_and_run
        if cell.unexpected:
            pytest.fail(describe_failed_cell(cell, run), pytrace=False)
        notes = index_finding_notes(run)
        if findings := dict.fromkeys(failure.finding for failure in cell.failures):
            pytest.xfail(
                "; ".join(
                    f"{finding_id}: {notes[finding_id].reason}" if finding_id else AS_IN_THE_BASELINE
                    for finding_id in findings
                )
            )
        if cell.verdict == "blocked":
            raise pytest.skip.Exception(cell.reason or "blocked", _use_item_location=True)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return super().repr_failure(excinfo, "value" if excinfo.errisinstance(pytest.fail.Exception) else style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.job.variant.scenario.line - 1, self.name


class FindingsItem(pytest.Item):
    """A failing test that is collected only if the findings have problems."""

    def __init__(self, *, problems: list[str], **node: Any) -> None:
        super().__init__(name="findings", **node)
        self._problems = problems

    def runtest(self) -> None:
        pytest.fail("\n".join(self._problems), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
