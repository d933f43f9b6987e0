"""The global options: `--version`, and `--verbose`, which is accepted before and after any subcommand."""

import logging
import sys
from typing import Annotated, Any

import typer


def _print_version(is_set: bool) -> None:
    if is_set:
        from importlib.metadata import version

        print(f"crossberg {version('crossberg')}")
        raise typer.Exit


def _enable_debug_logging(is_set: bool) -> None:
    """Enable crossberg's logger only, because the loggers of libraries print credentials."""
    logger = logging.getLogger("crossberg")
    if is_set and not logger.handlers:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG)


def declare_options(
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            help="Log server activity, downloads, statements and client output to stderr.",
            callback=_enable_debug_logging,
            expose_value=False,
        ),
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print crossberg's version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Declare the global options, whose callbacks do the work."""


def build_command(app: typer.Typer) -> Any:
    """Return the command of `app`, whose callback is `declare_options`, with `--verbose` on every subcommand."""
    root = typer.main.get_command(app)
    (verbose,) = (option for option in root.params if option.name == "verbose")

    def add_verbose_option(group: object) -> None:
        for command in getattr(group, "commands", {}).values():
            command.params.append(verbose)
            add_verbose_option(command)

    add_verbose_option(root)
    return root
