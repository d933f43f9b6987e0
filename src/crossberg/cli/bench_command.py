"""The `bench` command."""

from pathlib import Path
from typing import Annotated

import typer

from crossberg.errors import UsageError


def run_benchmarks(
    measures: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MEASURE]...",
            help="Any of commands, scenario, peer, plain, full, audit, download, previous-scenario, previous-audit and "
            "previous-suites. Default: all that the options allow.",
        ),
    ] = None,
    peer_command: Annotated[
        str | None, typer.Option("--peer", metavar="COMMAND", help="Command that runs the Spark suite to compare with.")
    ] = None,
    previous_command: Annotated[
        str,
        typer.Option(
            "--previous",
            metavar="COMMAND",
            help="Command that starts an earlier crossberg to compare with.",
            show_default=False,
        ),
    ] = "",
    round_count: Annotated[
        int, typer.Option("--rounds", metavar="N", min=1, help="Number of repetitions. Each time is their median.")
    ] = 3,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Directory for the runs, logs and costs.json.")
    ] = Path("crossberg-bench"),
) -> None:
    """Benchmark crossberg against its performance targets. Exits 1 if a target is missed."""
    import shlex
    from functools import partial

    import msgspec
    from rich.console import Console

    from crossberg.benchmark import MEASURES, PREVIOUS_RELEASE_MEASURES, BenchmarkRunner
    from crossberg.report.terminal import print_text
    from crossberg.session import lock_output_directory
    from crossberg.stack import provision_stack, resolve_stack_spec

    all_measures = MEASURES | PREVIOUS_RELEASE_MEASURES
    missing_options = {} if previous_command else dict.fromkeys(PREVIOUS_RELEASE_MEASURES, "--previous")
    missing_options |= {} if peer_command else {"peer": "--peer"}
    selected = measures or [name for name in all_measures if name not in missing_options]
    for name in selected:
        if name not in all_measures:
            raise UsageError(f"Unknown measure {name!r}. Use one of: {', '.join(all_measures)}")
        if name in missing_options:
            raise UsageError(f"The measure {name!r} requires {missing_options[name]} COMMAND. See docs/speed.md.")
    if set(selected) - {"commands", "download", "peer"}:
        provision_stack(resolve_stack_spec())
    has_missed_target = False
    with lock_output_directory(
        output_directory, extra_outputs=("costs.json", "cache", "state", "previous-state")
    ) as directory:
        log = partial(print_text, Console(stderr=True), style="dim")
        runner = BenchmarkRunner(directory.resolve(), round_count, peer_command, shlex.split(previous_command), log)
        for name in selected:
            for figure in all_measures[name](runner):
                verdict = f" (target {figure.target}: {'met' if figure.met else 'MISSED'})" if figure.target else ""
                print(f"{figure.measure:40}{figure.value}{verdict}", flush=True)
                has_missed_target |= not figure.met
            (directory / "costs.json").write_bytes(msgspec.json.format(msgspec.json.encode(runner.costs)))
    raise typer.Exit(int(has_missed_target))
