"""The `run` and `list` commands, and the options that select scenarios."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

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
from crossberg.errors import UsageError
from crossberg.timeouts import DEFAULT_TIMEOUT_SECONDS

Selectors = Annotated[
    list[str] | None,
    typer.Argument(metavar="[GLOB|PATH]...", help="Themes, scenario ids, globs, scenario files or directories."),
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="Select by tag: smoke, iceberg-matrix, exhaustive, or your own."),
]
Findings = Annotated[
    list[Path] | None,
    typer.Option("--findings", metavar="FILE", help="A findings file, besides crossberg-findings.toml."),
]
Deadline = Annotated[float, typer.Option("--deadline", metavar="SECONDS", min=1, help="Timeout for each statement.")]


def run_scenarios(
    selectors: Selectors = None,
    tags: Tags = None,
    engines: Engines = None,
    writers: Annotated[
        list[str] | None, typer.Option("--writer", metavar="ENGINE", help="Write only with this engine.")
    ] = None,
    readers: Annotated[
        list[str] | None, typer.Option("--reader", metavar="ENGINE", help="Read only with this engine.")
    ] = None,
    platform: PlatformOption = None,
    use: Use = None,
    stack_file: StackOption = None,
    containers: Containers = False,
    catalog: Catalog = None,
    storage: Storage = None,
    shard: Annotated[
        str | None, typer.Option("--shard", metavar="I/N", help="Run only shard I of N. Combine shards with `merge`.")
    ] = None,
    findings: Findings = None,
    baseline: Annotated[
        Path | None,
        typer.Option("--baseline", metavar="RUN", help="An earlier run. Only regressions from it are unexpected."),
    ] = None,
    timeout_seconds: Deadline = DEFAULT_TIMEOUT_SECONDS,
    reduce: Annotated[
        bool,
        typer.Option(
            "--reduce/--no-reduce", envvar="CROSSBERG_REDUCE", help="Reduce the repros of the first 20 new causes."
        ),
    ] = True,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the interrupted run in --out.")] = False,
    plain: Annotated[
        bool, typer.Option("--plain", help="Disable all speed optimizations, to verify that they change no verdict.")
    ] = False,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Directory for run.jsonl, report.html and logs.")
    ] = Path("crossberg-out"),
) -> None:
    """Run scenarios on the engines, and print whether they can share tables and under which rules."""
    from crossberg.connection import start_spare_workers

    stack_spec = create_stack_spec(engines or None, use, containers, catalog, storage, stack_file, platform)
    stack_spec = replace(stack_spec, plain=plain)
    start_spare_workers(stack_spec)  # they start in parallel with these imports

    from crossberg.cli.progress import run_with_progress
    from crossberg.language.scenario import EXHAUSTIVE
    from crossberg.language.selection import select_variants
    from crossberg.scheduler import create_jobs, parse_shard
    from crossberg.session import NO_WRITER_ERROR, RunOptions, find_unmatched_filters, find_unplanned_work

    selectors, tags, writers, readers = selectors or [], tags or [], writers or [], readers or []
    instance_names = [instance.name for instance in stack_spec.instances]
    for flag, names in (("--writer", writers), ("--reader", readers)):
        for name in names:
            if name not in instance_names:
                raise UsageError(f"{flag} {name!r} is not among the engines of this run: {', '.join(instance_names)}")
    variants = select_variants(selectors, tags)
    jobs = create_jobs(variants, stack_spec.instances, writers, readers)
    if not jobs:
        raise UsageError(NO_WRITER_ERROR)
    flags = {"--tag": tags, "--writer": writers, "--reader": readers}
    options = RunOptions(
        stack_spec=stack_spec,
        output_directory=output_directory,
        exhaustive=EXHAUSTIVE in tags,
        timeout_seconds=timeout_seconds,
        findings=tuple(findings or ()),
        use=tuple(use or ()),
        selection=(*selectors, *(f"{flag} {value}" for flag, values in flags.items() for value in values)),
        reduce=reduce,
        shard=parse_shard(shard),
        baseline=baseline,
        resume=resume,
        omissions=(
            *find_unmatched_filters(selectors, tags, variants),
            *find_unplanned_work(variants, jobs, stack_spec.instances, writers, readers),
        ),
    )
    raise typer.Exit(run_with_progress(jobs, options))


def list_scenarios(
    selectors: Selectors = None,
    tags: Tags = None,
    lists_platforms: Annotated[bool, typer.Option("--platforms", help="List the vendors' releases instead.")] = False,
    platform: Annotated[
        str | None, typer.Option("--platform", metavar="RELEASE", help="List the components of one release instead.")
    ] = None,
) -> None:
    """List scenario variants, with their features and tags, or vendors' releases."""
    if not lists_platforms and platform is None:
        _print_variants(selectors or [], tags or [])
        return
    if selectors or tags:
        raise UsageError("--platforms and --platform list releases, not scenarios. Omit the selectors and --tag.")
    from crossberg.cli.platform_listing import format_platform_details, format_platform_table

    if platform is None:
        print(*format_platform_table(), sep="\n")
    else:
        stack_spec = create_stack_spec(None, None, False, None, None, platform=platform)
        print_stack_notices(stack_spec)
        print("", *format_platform_details(stack_spec), sep="\n")


def _print_variants(selectors: list[str], tags: list[str]) -> None:
    from crossberg.language.selection import select_variants
    from crossberg.report.formatting import format_count

    variants = select_variants(selectors, tags)
    for variant in variants:
        _ = variant.plan  # raises if the plan is invalid
    width = max(len(variant.id) for variant in variants)
    for variant in variants:
        print(f"{variant.id:{width}}  {variant.scenario.feature:26} {' '.join(sorted(variant.tags))}".rstrip())
    scenario_count = len({variant.scenario.id for variant in variants})
    typer.echo(f"{format_count(len(variants), 'variant')} of {format_count(scenario_count, 'scenario')}", err=True)
