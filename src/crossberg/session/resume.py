"""Resume a run that was interrupted or had a harness error."""

from collections.abc import Sequence

from msgspec.structs import asdict, replace

from crossberg.errors import UsageError
from crossberg.results import runfile
from crossberg.results.records import Cell, Run
from crossberg.results.runfile import Results
from crossberg.scheduler import Job, compute_suite_revision
from crossberg.session.options import RunOptions

_DERIVED_FIELDS = ("started", "omissions", "baseline_overlap", "findings_files")
_MISMATCH_DESCRIPTIONS = {
    "instances": "other engines, versions or settings",
    "findings": "other findings",
    "other_findings": "other findings",
    "crossberg": "another version of crossberg",
    "suite_revision": "other scenarios",
}


def load_interrupted_run(jobs: Sequence[Job], options: RunOptions) -> Results | None:
    """Load the run to resume, if any, and reject the mismatches that are known before a stack starts."""
    if not options.resume or not (options.output_directory / runfile.RUN_FILE).exists():
        return None
    previous = runfile.read(options.output_directory)
    if previous.run.selection != list(options.selection):
        raise _create_mismatch_error(f"the selection `{' '.join(previous.run.selection) or 'the default suites'}`")
    if previous.run.suite_revision != compute_suite_revision(job.variant for job in jobs):
        raise _create_mismatch_error(_MISMATCH_DESCRIPTIONS["suite_revision"])
    return previous


def resume_run(previous: Results | None, run: Run, jobs: Sequence[Job]) -> tuple[Run, list[Cell], list[Job]]:
    """Return the header, the cells to keep and the pending jobs. A job with an incomplete cell is repeated."""
    if previous is None:
        return run, [], list(jobs)
    for key, value in asdict(previous.run).items():
        if key not in _DERIVED_FIELDS and value != getattr(run, key):
            raise _create_mismatch_error(_MISMATCH_DESCRIPTIONS.get(key, f"{key} = {value}"))
    complete_cells = {cell.id: cell for cell in previous.cells if not cell.incomplete}
    finished_jobs = {job for job in jobs if complete_cells.keys() >= set(job.cell_ids)}
    kept_cells = [complete_cells[name] for job in jobs if job in finished_jobs for name in job.cell_ids]
    return replace(run, started=previous.run.started), kept_cells, [job for job in jobs if job not in finished_jobs]


def _create_mismatch_error(difference: str) -> UsageError:
    return UsageError(f"The run to resume had {difference}. Add --resume to the exact command that started it.")
