"""The `merge` command."""

from pathlib import Path
from typing import Annotated

import typer

from crossberg.cli.view_commands import overwrites_input
from crossberg.errors import UsageError


def merge_shards(
    run_paths: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="The run.jsonl of each shard, or its directory.")
    ],
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Directory for run.jsonl and report.html.")
    ] = Path("crossberg-out"),
) -> None:
    """Merge the shards of a run. The exit code is that of the whole run."""
    from rich.console import Console

    from crossberg.report.terminal import print_summary, print_text
    from crossberg.results import merge, runfile
    from crossberg.session import REPORT_FILE, lock_output_directory, write_run_output

    shards = merge.read_shards(run_paths)

    def check_destination(directory: Path) -> None:
        if overwrites_input(directory / runfile.RUN_FILE, run_paths):
            raise UsageError(f"--out {output_directory} would overwrite a shard. Use a different --out.")

    check_destination(output_directory)
    results = merge.merge_shards(shards)
    with lock_output_directory(output_directory) as locked_directory:
        check_destination(locked_directory)  # a subdirectory, if another run has locked `output_directory`
        write_run_output(locked_directory, results)
    print_summary(results, Console())
    error_console = Console(stderr=True)
    for shard in shards:
        if reason := shard.results.incomplete:
            print_text(
                error_console, f"Run shard {shard.number}/{shard.total} ({shard.path}) again: {reason}.", "bold yellow"
            )
    print_text(
        error_console, f"Results are in {locked_directory / runfile.RUN_FILE} and {locked_directory / REPORT_FILE}"
    )
    raise typer.Exit(results.exit_code)
