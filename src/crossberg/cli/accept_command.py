"""The `accept` command."""

import shlex
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossberg.cli.view_commands import RunFile
from crossberg.errors import StackError, UsageError

if TYPE_CHECKING:
    from crossberg.results.acceptance import Acceptance, AcceptedChanges, Cause
    from crossberg.results.records import Run


def accept_failures(
    run_path: RunFile,
    reason: Annotated[
        str | None,
        typer.Option("--reason", metavar="TEXT", help="The reason for every cause that matches no known finding."),
    ] = None,
    owner: Annotated[
        str | None, typer.Option("--owner", metavar="NAME", help="Who answers for the new findings.")
    ] = None,
    expires: Annotated[
        datetime | None,
        typer.Option(
            "--expires", metavar="DATE", formats=["%Y-%m-%d"], help="The last day on which the new findings hold."
        ),
    ] = None,
    findings: Annotated[
        list[Path] | None,
        typer.Option("--findings", metavar="FILE", help="Write to this file instead of crossberg-findings.toml."),
    ] = None,
) -> None:
    """Record the failures of a run as your findings, so that the next run passes."""
    from crossberg.results import runfile, user_findings
    from crossberg.results.acceptance import Acceptance, Waiver
    from crossberg.results.findings import get_today
    from crossberg.session import load_finding_index

    if expires and expires.date() < get_today():
        raise UsageError(f"--expires {expires.date()} is in the past, so the new findings would fail the next run")
    results = runfile.read(run_path)
    target_files = findings or [user_findings.find_default_file() or Path(user_findings.DEFAULT_FILE)]
    run_files = [path for path in map(Path, results.run.findings_files) if path.is_file()]
    files = user_findings.list_user_files([*target_files, *run_files])
    if not files[0].parent.is_dir():
        raise UsageError(f"Cannot write {files[0]}: the directory {files[0].parent} does not exist")
    acceptance = Acceptance(results, files, load_finding_index(()).findings.keys())
    reason = reason and reason.strip()
    if not reason and not sys.stdin.isatty():
        _reject_unexplained_causes(acceptance, run_path)
    changes = acceptance.write_findings(
        lambda cause: reason or _prompt_for_reason(cause, results.run), Waiver(owner, expires and expires.date())
    )
    _print_changes(changes)
    problems = acceptance.find_remaining_problems()
    for problem in problems:
        _print_line(f"Still fails the run: {problem}")
    if results.incomplete:
        raise StackError(f"The run is incomplete: {results.incomplete}. Those cells cannot be accepted; rerun them.")
    if not problems and results.no_comparison_reason:
        raise StackError(f"The run compared nothing, which cannot be accepted: {results.no_comparison_reason}.")
    raise typer.Exit(int(bool(problems)))


def _reject_unexplained_causes(acceptance: Acceptance, run_path: Path) -> None:
    from crossberg.report.failures import format_headline
    from crossberg.report.formatting import format_count

    if causes := [cause for cause in acceptance.causes if acceptance.get_note(cause) is None]:
        command = shlex.join(["crossberg", "accept", str(run_path), "--reason", "why this is acceptable"])
        lines = [
            f"No known finding gives a reason for {format_count(len(causes), 'cause')}, so nothing was written:",
            *(f"  {format_headline(cause[0], acceptance.run)}" for cause in causes),
            f"Run this command on a terminal to be asked for each reason, or give one for all: {command}",
        ]
        raise UsageError("\n".join(lines))


def _prompt_for_reason(cause: Cause, run: Run) -> str:
    from crossberg.report.failures import format_cause

    print(f"\n{format_cause(cause, run)}\n")
    try:
        while not (reason := input("No known finding matches. Why is this acceptable? ").strip()):
            pass
    except EOFError, KeyboardInterrupt:
        raise UsageError("No reason was given, so nothing was written") from None
    return reason


def _print_changes(changes: AcceptedChanges) -> None:
    from crossberg.report.formatting import format_single_line

    for template, findings in (
        ("Added {}", changes.added),
        ("Updated the recorded failures of {}", changes.updated),
        ("Removed {}, which no longer fails", changes.removed),
    ):
        for finding in findings:
            _print_line(f"{template.format(finding.id)}: {format_single_line(finding.reason)}")
    if changes.files:
        _print_line(f"Commit {' and '.join(map(str, changes.files))}.")
    else:
        print("No finding was changed.")


def _print_line(text: str) -> None:
    from crossberg.report.formatting import escape_control_characters

    print(escape_control_characters(text))
