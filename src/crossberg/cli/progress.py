"""Terminal output of a run: progress, then the summary."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from crossberg.errors import StackError
from crossberg.report.failures import get_accept_hint
from crossberg.report.terminal import print_summary, print_text
from crossberg.results import runfile
from crossberg.results.records import Cell
from crossberg.scheduler import Job, select_shard
from crossberg.session import REPORT_FILE, RunOptions, RunSession, find_finding_problems

_LOG_INTERVAL_SECONDS = 30


def run_with_progress(jobs: Sequence[Job], options: RunOptions) -> int:
    """Run `jobs`, print the progress and the summary, and return the exit code."""
    error_console = Console(stderr=True)
    log = partial(print_text, error_console)
    cell_count = sum(len(job.cell_ids) for job in select_shard(jobs, options.shard))
    session = RunSession(options, log=log)
    with suppress(KeyboardInterrupt), session:
        session.log_startup()
        with closing(session.run_jobs(jobs, find_finding_problems(session.finding_index))) as cells:
            show_progress(cells, cell_count, error_console)
    if not session.has_run_file:
        raise StackError("Interrupted before any scenario ran")
    output_directory = session.options.output_directory
    results = runfile.read(output_directory)
    print_summary(results, Console())
    log(f"Results are in {output_directory / runfile.RUN_FILE} and {output_directory / REPORT_FILE}")
    if results.incomplete and not any(cell.unfinished for cell in results.cells):
        log("To finish it, run the same command again with --resume.")
    if hint := get_accept_hint(results, output_directory):
        log(hint)
        if results.run.own:
            log("Or keep the run file and pass it as --baseline: later runs then fail only on regressions.")
    return results.exit_code


def show_progress(cells: Iterable[Cell], total: int, console: Console) -> None:
    """Consume `cells`, showing a progress bar on a terminal and periodic lines otherwise."""
    columns = (BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    counts: Counter[str] = Counter()
    cells = iter(cells)
    first_cells = list(islice(cells, 1))  # wait for the startup, whose downloads have their own progress bars
    last_log_time = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=total)
        for completed_count, cell in enumerate(chain(first_cells, cells), 1):
            counts["unknown" if cell.incomplete else "unexpected" if cell.unexpected else "as expected"] += 1
            description = ", ".join(f"{count} {name}" for name, count in counts.items())
            bar.update(task, completed=completed_count, description=description)
            if not console.is_terminal and time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
                print_text(console, f"{completed_count}/{total} cells: {description}")
                last_log_time = time.monotonic()
