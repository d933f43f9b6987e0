"""Serve the cells of one run in the order in which pytest requests them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

from crossberg.interrupts import handle_termination_signals
from crossberg.results import runfile
from crossberg.results.finding_index import FindingIndex
from crossberg.results.records import Cell, Run
from crossberg.scheduler import Job, select_shard
from crossberg.session import RunOptions, RunSession, find_finding_problems


class CellStream:
    """A run session that stays open across pytest's hooks."""

    def __init__(self, jobs: Sequence[Job], options: RunOptions, finding_index: FindingIndex) -> None:
        """Start the stack, and block until the first cell is available."""
        self._cell_count = sum(len(job.cell_ids) for job in select_shard(jobs, options.shard))
        problems = find_finding_problems(finding_index)
        with ExitStack() as cleanup:
            cleanup.enter_context(handle_termination_signals())
            session = cleanup.enter_context(RunSession(options, finding_index))
            self.output_directory: Path = session.options.output_directory
            self._pending_cells: Iterator[Cell] = cleanup.enter_context(closing(session.run_jobs(jobs, problems)))
            self.cells = {cell.id: cell for cell in islice(self._pending_cells, 1)}
            self.run: Run = runfile.read(self.output_directory).run
            self._cleanup = cleanup.pop_all()

    @property
    def is_complete(self) -> bool:
        return len(self.cells) == self._cell_count

    def wait_for_cell(self, cell_id: str) -> Cell:
        while cell_id not in self.cells:
            cell = next(self._pending_cells)
            self.cells[cell.id] = cell
        return self.cells[cell_id]

    def close(self) -> None:
        """Cancel any running statements and stop the stack. A complete run gets its `End` record."""
        with self._cleanup:
            if self.is_complete:
                next(self._pending_cells, None)
