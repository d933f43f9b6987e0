"""The `up`, `down` and `doctor` commands, and the options that select a stack."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossberg.errors import StackError, UsageError

if TYPE_CHECKING:
    from crossberg.stack import StackSpec

Engines = Annotated[str | None, typer.Option("--engines", metavar="A,B", help="Use only these engines.")]
Use = Annotated[
    list[str] | None,
    typer.Option("--use", metavar="NAME=VERSION", help="Select the version of a component, such as trino=476."),
]
Containers = Annotated[
    bool, typer.Option("--containers", help="Run the servers in containers instead of as processes.")
]
Catalog = Annotated[
    str | None,
    typer.Option(
        "--catalog", metavar="KIND", help="Catalog: hive (default), hadoop, rest, rest-sigv4, glue or glue-id."
    ),
]
Storage = Annotated[
    str | None, typer.Option("--storage", metavar="KIND", help="Storage: file (default), s3, hdfs or gcs.")
]
PlatformOption = Annotated[
    str | None,
    typer.Option("--platform", metavar="RELEASE", help="Use the versions of a vendor's release, such as emr-7.12.0."),
]
StackOption = Annotated[
    Path | None,
    typer.Option("--stack", metavar="FILE", help="Stack file with your own settings, Compose file or cluster."),
]


def start_stack(
    engines: Engines = None,
    platform: PlatformOption = None,
    use: Use = None,
    stack_file: StackOption = None,
    containers: Containers = False,
    catalog: Catalog = None,
    storage: Storage = None,
    compose_directory: Annotated[
        Path | None,
        typer.Option(
            "--write-compose",
            metavar="DIR",
            help="Write a project for `docker compose up` instead of starting the stack.",
        ),
    ] = None,
) -> None:
    """Start a stack and leave it running for later runs."""
    from crossberg.components.versions import format_versions
    from crossberg.stack import SECRET_FILE, get_members, start_shared_stack, write_compose_project

    stack_spec = create_stack_spec(engines, use, containers, catalog, storage, stack_file, platform)
    if stack_spec.compose or not get_members(stack_spec):
        raise UsageError(
            f"--stack {stack_file} has no server that crossberg launches itself, so `up` has nothing to start."
        )
    print_stack_notices(stack_spec)
    stack_state = (
        write_compose_project(stack_spec, compose_directory)
        if compose_directory
        else start_shared_stack(stack_spec).state
    )
    for name, server in stack_state.servers.items():
        address = f"{server.endpoint.host}:{server.endpoint.port}" if server.arguments else "a library"
        second_port = f"  (second port: {server.endpoint.side_port})" if server.endpoint.side_port else ""
        print(f"{name:10} {address:15}  {format_versions(server.endpoint.instance.versions)}{second_port}")
    if any(server.endpoint.secret for server in stack_state.servers.values()):
        print(f"Your own clients log in with the secret in {stack_state.directory / SECRET_FILE}")
    if compose_directory:
        print(f"Start it with `docker compose up` in {stack_state.directory}")


def stop_stack() -> None:
    """Stop the running stack, and delete its tables."""
    from crossberg.stack import stop_shared_stack

    print("The stack is down." if stop_shared_stack() else "No stack was up.")


def check_environment(
    engines: Engines = None,
    platform: PlatformOption = None,
    use: Use = None,
    stack_file: StackOption = None,
    containers: Containers = False,
    catalog: Catalog = None,
    storage: Storage = None,
) -> None:
    """Check that this machine can run the stack, and print how to fix each problem."""
    from itertools import chain

    from crossberg.doctor import check_attached_engines, check_catalog_login, check_machine

    stack_spec, problem_count = create_stack_spec(engines, use, containers, catalog, storage, stack_file, platform), 0
    print_stack_notices(stack_spec)
    for diagnostic in chain(
        check_machine(stack_spec), check_catalog_login(stack_spec), check_attached_engines(stack_spec)
    ):
        print(f"{diagnostic.state:8} {diagnostic.text}", flush=True)
        problem_count += diagnostic.state == "problem"
    if problem_count:
        raise StackError(f"{problem_count} of these checks failed. Fix them before a run.")


def create_stack_spec(
    engines: str | None,
    use: list[str] | None,
    containers: bool,
    catalog: str | None,
    storage: str | None,
    stack_file: Path | None = None,
    platform: str | None = None,
) -> StackSpec:
    from crossberg.stack import resolve_stack_spec

    return resolve_stack_spec(
        None if engines is None else [name.strip() for name in engines.split(",")],
        use or (),
        containers,
        catalog,
        storage,
        stack_file,
        platform,
    )


def print_stack_notices(stack_spec: StackSpec, to_stderr: bool = False) -> None:
    """Print the notices of `stack_spec`, for a command whose output has no summary of a run."""
    for notice in (*stack_spec.notices, *(f"{name} is left out: {why}." for name, why in stack_spec.absent.items())):
        typer.echo(notice, err=to_stderr)
