"""The `audit` command. Its imports are local so that --help stays fast."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossberg.cli.run_commands import Deadline, Findings
from crossberg.cli.stack_commands import Engines, PlatformOption, StackOption, create_stack_spec
from crossberg.errors import StackError, UsageError

if TYPE_CHECKING:
    from crossberg.stack import StackSpec


def audit_tables(
    tables: Annotated[
        list[str], typer.Argument(metavar="TABLE...", help="Table names or globs, such as shop.orders or 'shop.*'.")
    ],
    stack: StackOption = None,
    engines: Engines = None,
    platform: PlatformOption = None,
    where: Annotated[
        str | None, typer.Option(metavar="CONDITION", help="Compare only the rows that match this condition.")
    ] = None,
    query: Annotated[
        str | None, typer.Option(metavar="SELECT", help="Compare this query's result. Write {table} for the table.")
    ] = None,
    max_bytes: Annotated[
        str, typer.Option(metavar="SIZE", help="Maximum bytes that each engine scans of each table.")
    ] = "10GB",
    show_values: Annotated[bool, typer.Option("--show-values", help="Include table values in the output.")] = False,
    twin: Annotated[
        bool, typer.Option("--twin", help="Also write a scenario that replicates each table without its data.")
    ] = False,
    findings: Findings = None,
    baseline: Annotated[
        Path | None,
        typer.Option("--baseline", metavar="RUN", help="An earlier audit. Only regressions from it are unexpected."),
    ] = None,
    deadline: Deadline = 1800,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Output directory for the run file, the report and the twins.")
    ] = Path("crossberg-audit"),
) -> None:
    """Check, read-only, whether the engines agree on your own tables. Exits 1 if they do not."""
    from rich.console import Console

    from crossberg.audit import format_conclusion, parse_audit_options, run_audit
    from crossberg.report.terminal import print_text
    from crossberg.results import runfile
    from crossberg.session import REPORT_FILE, RunOptions

    options = parse_audit_options(tables, max_bytes, where, query, show_values, write_replicas=twin)
    flags = {"--stack": stack, "--engines": engines, "--where": where, "--query": query, "--max-bytes": max_bytes}
    flags["--platform"] = platform
    run_options = RunOptions(
        _resolve_audited_stack(engines, stack, platform),
        out,
        timeout_seconds=deadline,
        findings=tuple(findings or ()),
        baseline=baseline,
        selection=("audit", *tables),
        rerun=("crossberg", "audit", *(word for flag, value in flags.items() if value for word in (flag, str(value)))),
    )
    if engines:
        _require_checksum_support(run_options.stack_spec)
    for notice in run_options.stack_spec.notices:
        print(notice)
    console, error_console = Console(), Console(stderr=True)
    directory = run_audit(
        options,
        run_options,
        show=lambda summary: print_text(console, summary),
        log=lambda message: print_text(error_console, message, "dim"),
    )
    results = runfile.read(directory)
    print_text(console, f"\n{format_conclusion(results)}", "bold")
    print_text(error_console, f"Results are in {directory / runfile.RUN_FILE} and {directory / REPORT_FILE}")
    raise typer.Exit(results.exit_code)


def _require_checksum_support(stack_spec: StackSpec) -> None:
    """Raise UsageError if an engine named in --engines cannot take part in an audit."""
    from crossberg.components import registry

    for instance in stack_spec.instances:
        if registry.import_component_module(instance.engine, "dialect").DIALECT.DIGESTS is None:
            raise UsageError(f"audit has no checksum functions for engine {instance.name}; remove it from --engines")


def _resolve_audited_stack(engines: str | None, stack_file: Path | None, platform: str | None) -> StackSpec:
    """Return the shared stack, or one with the user's catalog. Any other would start with an empty catalog."""
    from dataclasses import replace

    from crossberg.stack import find_shared_stack, satisfies_spec

    shared = find_shared_stack()
    is_specified = stack_file or platform is not None
    spec = (
        create_stack_spec(engines, None, False, None, None, stack_file, platform)
        if is_specified or not shared
        else shared.spec
    )
    if not is_specified and engines and shared:
        names = {name.strip() for name in engines.split(",")}
        if missing := names - {instance.name for instance in spec.instances}:
            raise UsageError(f"the stack that is up has no {', '.join(sorted(missing))}; change --engines {engines}")
        spec = replace(spec, instances=tuple(instance for instance in spec.instances if instance.name in names))
    if spec.manages_catalog and not (shared and satisfies_spec(shared.spec, spec)):
        raise UsageError(
            "there is no catalog to audit; pass --stack with a file that names your catalog, or run `crossberg up`"
        )
    if shared and spec.manages_catalog and (failed_servers := shared.get_failed_servers()):
        statuses = ", ".join(f"{name} {status}" for name, status in failed_servers.items())
        raise StackError(f"the stack that is up has failed: {statuses}")
    return spec
