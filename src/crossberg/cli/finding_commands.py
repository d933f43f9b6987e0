"""The `findings draft`, `findings record` and `findings reduce` commands."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from crossberg.cli.run_commands import Findings
from crossberg.cli.view_commands import RunFile
from crossberg.errors import StackError, UsageError

if TYPE_CHECKING:
    from crossberg.reducer import Case
    from crossberg.session import RunSession

app = typer.Typer(
    help="Draft findings for the failures of a run, and record their signatures and repros.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command("draft")
def draft_findings(run_path: RunFile, findings: Findings = None) -> None:
    """Print a draft finding for each failure that no finding covers."""
    from crossberg.language.selection import load_shipped_variants
    from crossberg.results import recorder, runfile
    from crossberg.results.finding_index import FindingIndex
    from crossberg.results.user_findings import list_user_files
    from crossberg.session import load_finding_index

    results = runfile.read(run_path)
    uncovered = recorder.record_signatures(results, FindingIndex(list_user_files(findings or ())), (), None)
    if not results.run.own:  # a shipped finding can be recorded only for a shipped scenario
        shipped_index = load_finding_index(())
        shipped_ids = {variant.id for variant in load_shipped_variants()}
        uncovered = [
            item
            for item in uncovered
            if not (
                item.cell.scenario in shipped_ids
                and shipped_index.find_covering_finding(item.environment, item.outcome)
            )
        ]
    print(recorder.draft_findings(uncovered), end="")


@app.command("record")
def record_signatures(run_path: RunFile, findings: Findings = None) -> None:
    """Record the signatures of the failures that your findings cover. Without --findings, use the shipped findings."""
    from crossberg.language.selection import load_shipped_variants
    from crossberg.results import recorder, runfile
    from crossberg.results.finding_index import FindingIndex

    results = runfile.read(run_path)
    files = _select_findings_files(findings, results.run.own)
    variant_ids = None if findings else {variant.id for variant in load_shipped_variants()}
    uncovered = recorder.record_signatures(results, FindingIndex(files), files, variant_ids)
    problems = FindingIndex(files).find_problems(None) + [
        f"no finding covers {item.cell.id}: {item.outcome.probe}"
        for item in uncovered
        if not (findings and item.outcome.finding)
    ]
    print("\n".join(problems) or "Every failure is covered.")
    raise typer.Exit(int(bool(problems)))


@app.command("reduce")
def reduce_findings(run_path: RunFile, findings: Findings = None) -> None:
    """Store a reduced repro, confirmed on the engines, for each finding in the run that has none."""
    from functools import partial
    from tempfile import TemporaryDirectory

    from crossberg.reducer import create_stack_spec, find_cases
    from crossberg.results import runfile
    from crossberg.results.finding_index import FindingIndex
    from crossberg.session import RunOptions, RunSession

    results = runfile.read(run_path)
    files = _select_findings_files(findings, results.run.own)
    finding_index = FindingIndex(files)
    if not (cases := find_cases(results, finding_index, files)):
        print("No finding in this run is left to reduce.")
        return
    with TemporaryDirectory() as output_directory:
        options = RunOptions(create_stack_spec(results.run), Path(output_directory))
        with RunSession(options, finding_index, log=partial(typer.echo, err=True), lock_output=False) as session:
            stored_count = _store_repros(session, cases)
    print(f"Stored {stored_count} of {len(cases)} repros.")
    raise typer.Exit(int(stored_count < len(cases)))


def _store_repros(session: RunSession, cases: list[Case]) -> int:
    """Reduce `cases`, and return the number of stored repros.

    Each candidate is built on new tables, so the unfinished cases are safely repeated after a stack failure.
    """
    from contextlib import closing

    from crossberg.executor import PlanExecutor
    from crossberg.reducer import reduce_cases

    pending, stored_count = list(cases), 0

    def reduce_pending_cases(executor: PlanExecutor) -> None:
        nonlocal stored_count
        with closing(reduce_cases(list(pending), session.finding_index, executor)) as results:
            for case, is_stored in results:
                if not is_stored and (health_error := session.get_health_error()):
                    raise StackError(health_error)
                pending.remove(case)
                stored_count += is_stored
                progress = f"{len(cases) - len(pending)}/{len(cases)}"
                outcome = "stored" if is_stored else f"{case.cell.id} did not fail the same way again"
                print(f"{progress} {case.finding} on {case.engine}: {outcome}", flush=True)

    session.call_with_restart(reduce_pending_cases)
    return stored_count


def _select_findings_files(findings: list[Path] | None, is_custom_stack: bool) -> list[Path]:
    from crossberg.session import find_shipped_findings_files

    if is_custom_stack and not findings:
        raise UsageError("The shipped findings do not apply to a run on a custom stack. Pass your own with --findings.")
    return findings or find_shipped_findings_files()
