"""Execute the cells that a pytest session selects as one run. With pytest-xdist, this runs in the controller."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import msgspec
import pytest

from crossberg.errors import CrossbergError, StackError
from crossberg.pytest_plugin.failure_reports import deduplicate_causes
from crossberg.pytest_plugin.items import CellItem
from crossberg.pytest_plugin.result_stream import CellStream
from crossberg.pytest_plugin.selection import CellSelection
from crossberg.report import formatting
from crossberg.report.failures import get_accept_hint
from crossberg.results.omissions import list_omissions
from crossberg.results.records import Cell, End, Run
from crossberg.results.runfile import RUN_FILE, Results
from crossberg.scheduler import Job
from crossberg.session import REPORT_FILE

_COMPLETED_EXIT_CODES = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


@contextmanager
def _exit_on_error() -> Iterator[None]:
    """End the pytest session with the message and exit code of a harness or usage error."""
    try:
        yield
    except (CrossbergError, OSError) as error:
        pytest.exit(f"crossberg: {error}", (error if isinstance(error, CrossbergError) else StackError).exit_code)


class RunController:
    """A pytest plugin that plans the jobs, starts the run on demand, and sets the exit status."""

    def __init__(self, config: pytest.Config) -> None:
        self.selection = CellSelection(config)
        self._config = config
        self._jobs: list[Job] = []
        self._selected_ids: list[str] = []
        self._stream: CellStream | None = None
        self._failed_reports: list[pytest.TestReport] = []

    def plan_jobs(self, cell_ids: Iterable[str]) -> None:
        with _exit_on_error():
            self._selected_ids = list(cell_ids)
            self._jobs = self.selection.create_selected_jobs(self._selected_ids)
            if self._jobs:
                _ = self.selection.finding_index  # raises if a findings file is invalid

    def get_cell_and_run(self, cell_id: str) -> tuple[Cell, Run]:
        with _exit_on_error():
            stream = self._open_stream()
            return stream.wait_for_cell(cell_id), stream.run

    def _open_stream(self) -> CellStream:
        if self._stream is None:
            capture, finding_index = (
                self._config.pluginmanager.get_plugin("capturemanager"),
                self.selection.finding_index,
            )
            options = replace(self.selection.options, omissions=tuple(self.selection.find_omissions(self._jobs)))
            with capture.global_and_fixture_disabled() if capture else nullcontext():  # downloads show progress
                self._stream = CellStream(self._jobs, options, finding_index)
        return self._stream

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.selection.reorder_items(items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.plan_jobs(item.cell_id for item in session.items if isinstance(item, CellItem))
        self.selection.deselect_other_shards(session.items, self._jobs)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and report.when != "teardown":
            self._failed_reports.append(report)

    def pytest_runtest_logfinish(self) -> None:
        if self._stream and self._stream.is_complete:  # ordinary tests that follow need no engines
            with _exit_on_error():
                self._stream.close()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_empty_shard = self._jobs and not self.selection.select_shard_jobs(self._jobs)
        with _exit_on_error():
            if is_empty_shard and session.exitstatus in _COMPLETED_EXIT_CODES and not self._config.option.collectonly:
                self._open_stream()  # `merge` needs the run file of an empty shard too
                session.exitstatus = pytest.ExitCode.TESTS_FAILED if session.testsfailed else pytest.ExitCode.OK
            if self._stream:
                self._stream.close()
                deduplicate_causes(self._failed_reports, list(self._stream.cells.values()), self._stream.run)
                if any(cell.incomplete or cell.unfinished for cell in self._stream.cells.values()):
                    session.exitstatus = StackError.exit_code
                if session.exitstatus == pytest.ExitCode.OK and self._get_results(self._stream).no_comparison_reason:
                    session.exitstatus = StackError.exit_code

    def _get_results(self, stream: CellStream) -> Results:
        """Return only the selected cells, without the writes that ran only to serve a selected reader."""
        cells = [stream.cells[cell_id] for cell_id in self._selected_ids if cell_id in stream.cells]
        run = msgspec.structs.replace(stream.run, planned_cells=len(cells))
        return Results(run, cells, End(0) if stream.is_complete else None)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if stream := self._stream:
            results = self._get_results(stream)
            notices = [
                *formatting.describe_omissions(list_omissions(results)),
                *formatting.get_notices(stream.run),
                formatting.get_shard_notice(stream.run),
                formatting.describe_no_comparison(results),
                get_accept_hint(results, stream.output_directory),
            ]
            for notice in filter(None, notices):
                terminalreporter.write_line(formatting.escape_control_characters(notice), yellow=True)
            terminalreporter.write_line(
                f"Results are in {stream.output_directory / RUN_FILE} and {stream.output_directory / REPORT_FILE}"
            )
