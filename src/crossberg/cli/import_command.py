"""The `import` command. Its imports are local so that --help stays fast."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from crossberg.cli.view_commands import check_output_file
from crossberg.errors import UsageError


def import_settings(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Configuration files, or a release. A later file overrides an earlier one; - is standard input.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The stack file to write.")] = Path("stack.toml"),
    force: Annotated[bool, typer.Option("--force", help="Overwrite --out if it exists.")] = False,
    engine: Annotated[
        Literal["presto", "trino"] | None, typer.Option(help="The engine that the catalog files belong to.")
    ] = None,
    catalog_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The catalog to import, if there are several.")
    ] = None,
    warehouse: Annotated[
        str | None, typer.Option(metavar="URI", help="Use your real catalog, with files under this scratch directory.")
    ] = None,
) -> None:
    """Write a stack file from --conf flags, spark-defaults.conf, a %%configure cell, EMR's JSON or a catalog file."""
    from crossberg.importer import create_draft, format_report, format_stack_file, read_sources

    check_output_file(out, files)
    draft = create_draft(read_sources(files, engine), catalog_name, warehouse)
    try:
        with out.open("w" if force else "x", encoding="utf-8", errors="replace") as stack_file:
            stack_file.write(format_stack_file(draft))
    except FileExistsError:
        raise UsageError(f"{out} exists; use a different --out, or add --force") from None
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}") from None
    print(*format_report(draft), "", f"Wrote {out}, for `crossberg run --stack`.", sep="\n")
