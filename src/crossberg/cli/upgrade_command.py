"""The `upgrade` command."""

from pathlib import Path
from typing import Annotated

import typer

from crossberg.cli.run_commands import Deadline, Findings, Selectors, Tags
from crossberg.cli.stack_commands import Engines, PlatformOption, Use
from crossberg.errors import StackError
from crossberg.timeouts import DEFAULT_TIMEOUT_SECONDS

_SIDE_METAVAR = "RELEASE|NAME=VERSION|ENGINE|FILE"


def check_upgrade(
    selectors: Selectors = None,
    old: Annotated[
        list[str] | None,
        typer.Option("--from", metavar=_SIDE_METAVAR, help="The current release, version, engine or stack file."),
    ] = None,
    new: Annotated[
        list[str] | None,
        typer.Option("--to", metavar=_SIDE_METAVAR, help="The target release, version, engine or stack file."),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option("--baseline", metavar="RUN", help="An earlier run of the --from stack, to reuse its results."),
    ] = None,
    tags: Tags = None,
    engines: Engines = None,
    platform: PlatformOption = None,
    use: Use = None,
    findings: Findings = None,
    timeout_seconds: Deadline = DEFAULT_TIMEOUT_SECONDS,
    reduce: Annotated[
        bool, typer.Option("--reduce/--no-reduce", envvar="CROSSBERG_REDUCE", help="Reduce the repros of new causes.")
    ] = True,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Directory for the runs and the diff.")
    ] = Path("crossberg-upgrade"),
) -> None:
    """Check a change of release, version, engine or stack. Exits 1 on a regression.

    With stack files, the check can run in two steps: first with only --from, later with only --to and the same --out.
    """
    import shlex
    from functools import partial

    from rich.console import Console

    from crossberg.cli.progress import show_progress
    from crossberg.report.diff.views import render_text
    from crossberg.report.terminal import print_text
    from crossberg.upgrade import ProgressCallbacks, UpgradeOptions, run_upgrade_check

    options = UpgradeOptions(
        old=old or (),
        new=new or (),
        output_directory=output_directory,
        selectors=selectors or (),
        tags=tags or (),
        engines=[name.strip() for name in engines.split(",")] if engines else None,
        use=use or (),
        platform=platform,
        baseline=baseline,
        findings=findings or (),
        timeout_seconds=timeout_seconds,
        reduce=reduce,
    )
    error_console = Console(stderr=True)
    log = partial(print_text, error_console)
    try:
        result = run_upgrade_check(options, ProgressCallbacks(log, partial(show_progress, console=error_console)))
    except KeyboardInterrupt:
        raise StackError(
            f"Interrupted before the diff was written. The partial runs are in {output_directory}"
        ) from None
    if result is None:
        quoted_directory = shlex.quote(str(output_directory))
        log(f"The first step is done. Later: crossberg upgrade --to NEW.toml --out {quoted_directory}")
        return
    diff, answer = result
    print(render_text(diff, answer), end="")
    log(f"The answer is in {output_directory / 'answer.md'}, and the whole diff in {output_directory / 'diff.html'}")
    raise typer.Exit(diff.exit_code)
