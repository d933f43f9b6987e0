"""The `explore` command."""

from pathlib import Path
from typing import Annotated

import typer

from crossberg.cli.run_commands import Deadline, Findings
from crossberg.cli.stack_commands import (
    Catalog,
    Containers,
    Engines,
    PlatformOption,
    StackOption,
    Storage,
    Use,
    create_stack_spec,
    print_stack_notices,
)
from crossberg.timeouts import DEFAULT_TIMEOUT_SECONDS


def explore_scenarios(
    seed: Annotated[
        int, typer.Option("--seed", metavar="N", help="Random seed. The same seed generates the same plans.")
    ] = 1,
    minutes: Annotated[float, typer.Option("--minutes", metavar="M", min=0, help="Time limit in minutes.")] = 10,
    plans: Annotated[
        int | None, typer.Option("--plans", metavar="N", min=1, help="Stop after this many plans.")
    ] = None,
    engines: Engines = None,
    platform: PlatformOption = None,
    use: Use = None,
    stack: StackOption = None,
    containers: Containers = False,
    catalog: Catalog = None,
    storage: Storage = None,
    findings: Findings = None,
    no_findings: Annotated[
        bool, typer.Option("--no-findings", help="Ignore all findings, and treat every failure as new.")
    ] = False,
    deadline: Deadline = DEFAULT_TIMEOUT_SECONDS,
    out: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Directory for the bug reports and generated plans.")
    ] = Path("crossberg-explore"),
) -> None:
    """Run random scenarios, then reduce and report each new failure. Exits 1 if there is one."""
    from functools import partial

    from rich.console import Console

    from crossberg.explore import ExploreOptions, run_exploration
    from crossberg.report.terminal import print_text
    from crossberg.session import RunOptions

    stack_spec = create_stack_spec(engines, use, containers, catalog, storage, stack, platform)
    print_stack_notices(stack_spec)
    options = RunOptions(
        stack_spec, out, timeout_seconds=deadline, findings=tuple(findings or ()), use=tuple(use or ())
    )
    explore_options = ExploreOptions(seed, minutes, plans, not no_findings)
    summary, exit_code = run_exploration(explore_options, options, partial(print_text, Console(stderr=True)))
    print_text(Console(), summary)
    raise typer.Exit(exit_code)
