"""The commands that read run files and start no engine: `show`, `report`, `claims` and `diff`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from crossberg.errors import UsageError

RunFile = Annotated[Path, typer.Argument(metavar="RUN", help="A run.jsonl, or the directory that contains it.")]
OutputFile = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Write to this file instead of standard output.")
]
EngineSelection = Annotated[
    str | None,
    typer.Option("--engines", metavar="A,B", help="Answer for these engines alone, with all of their rules in full."),
]
_FORMAT_HELP = "Output format. Default: inferred from the extension of --out, otherwise {}."


def show_run(
    run_path: RunFile,
    pattern: Annotated[
        str | None, typer.Argument(metavar="[CELL]", help="The id of a cell, scenario or finding, or a glob.")
    ] = None,
    engine_list: EngineSelection = None,
    show_all: Annotated[bool, typer.Option("--all", help="List every rule and unexpected cell.")] = False,
) -> None:
    """Print whether the engines of a run can share tables and under which rules, or the details of selected cells."""
    from rich.console import Console

    from crossberg.report.evidence import parse_engine_list, select_cells
    from crossberg.report.formatting import get_incomplete_warning
    from crossberg.report.lookup import find_cells
    from crossberg.report.terminal import describe_cell, print_summary
    from crossberg.results.runfile import read

    results = read(run_path)
    engines = parse_engine_list(results.run, engine_list)
    if pattern is None:
        print_summary(results, Console(), everything=show_all, engines=engines)
        return
    _print_warning(get_incomplete_warning(results))
    cells = select_cells(find_cells(results.cells, pattern), engines)
    if not cells:
        raise UsageError(f"every cell that matches {pattern} involves an engine outside --engines {engine_list}")
    _write_output(f"\n\n{'─' * 80}\n".join(describe_cell(cell, results.run) for cell in cells) + "\n")


def render_report(
    run_paths: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="A run.jsonl or its directory. Give several oldest first.")
    ],
    engine_list: EngineSelection = None,
    output_format: Annotated[
        Literal["html", "md", "junit", "csv", "json"] | None, typer.Option("--format", help=_FORMAT_HELP.format("md"))
    ] = None,
    output_path: OutputFile = None,
) -> None:
    """Render a run as HTML, Markdown, JUnit XML, CSV or JSON. With several runs, show what changed across them."""
    from crossberg.report import html, json_view, junit, markdown, rows
    from crossberg.report.evidence import parse_engine_list
    from crossberg.report.formatting import get_incomplete_warning
    from crossberg.results.runfile import read

    renderers = {
        "md": markdown.render_markdown,
        "html": html.render_html,
        "junit": junit.render_junit,
        "csv": rows.render_csv,
        "json": json_view.render_json,
    }
    format_name = output_format or _infer_format(output_path, list(renderers))
    if len(run_paths) > 1:
        _write_output(_render_several_runs(run_paths, engine_list, format_name), output_path, inputs=run_paths)
        return
    results = read(run_paths[0])
    engines = parse_engine_list(results.run, engine_list)
    _print_warning(get_incomplete_warning(results))
    _write_output(renderers[format_name](results, engines), output_path, inputs=run_paths)


def _render_several_runs(run_paths: list[Path], engine_list: str | None, format_name: str) -> str:
    from crossberg.report.formatting import get_incomplete_warning
    from crossberg.report.history.timeline import build_timeline
    from crossberg.report.history.views import RENDERERS
    from crossberg.results.runfile import read

    if format_name not in RENDERERS:
        raise UsageError(
            f"The {format_name} format describes one run, but {len(run_paths)} were given. "
            "Use --format md, html or json. To join the shards of one run, use `crossberg merge`."
        )
    runs = [(str(path), read(path)) for path in run_paths]
    for label, results in runs:
        _print_warning(get_incomplete_warning(results, f"The run {label}"))
    engine_names = None if engine_list is None else [name.strip() for name in engine_list.split(",") if name.strip()]
    return RENDERERS[format_name](build_timeline(runs, engine_names))


def check_claims(
    claims_path: Annotated[Path, typer.Argument(metavar="FILE", help="A support table: CSV, Markdown or TOML.")],
    run_path: RunFile,
    strict: Annotated[
        bool, typer.Option("--strict", help="Let any failure in a claim's feature contradict a yes.")
    ] = False,
    output_format: Annotated[
        Literal["text", "md"] | None, typer.Option("--format", help=_FORMAT_HELP.format("text"))
    ] = None,
    output_path: OutputFile = None,
) -> None:
    """Check a support table against a run. Exits 1 if a claim is contradicted, or claimed support is untested."""
    from crossberg.report.claims import checker, parser, views
    from crossberg.report.evidence import get_column_engines
    from crossberg.results.runfile import read

    renderers = {"text": views.render_text, "md": views.render_markdown}
    results = read(run_path)
    skipped: list[str] = []
    checked = checker.check_claims(
        parser.read_claims(claims_path, get_column_engines(results.run), skipped.append), results, strict
    )
    render = renderers[output_format or _infer_format(output_path, list(renderers))]
    _write_output(render(checked, results, skipped), output_path, inputs=[claims_path, run_path])
    raise typer.Exit(checker.get_exit_code(checked, results))


def diff_runs(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The run before the change.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The run after the change.")],
    rename_pairs: Annotated[
        list[str] | None,
        typer.Option(
            "--rename", metavar="A=B", help="Compare engine A in OLD with engine B in NEW, such as presto=trino."
        ),
    ] = None,
    output_format: Annotated[
        Literal["text", "md", "html", "json"] | None, typer.Option("--format", help=_FORMAT_HELP.format("text"))
    ] = None,
    output_path: OutputFile = None,
) -> None:
    """List what changed between two runs. Exits 1 on a regression."""
    from crossberg.report.diff.runs import compare
    from crossberg.report.diff.views import RENDERERS
    from crossberg.results.runfile import read

    renamed = {}
    for pair in rename_pairs or []:
        old_name, _, new_name = (name.strip() for name in pair.partition("="))
        if not old_name or not new_name or old_name in renamed:
            raise UsageError(f"Invalid --rename {pair}. Expected OLD=NEW with each old engine once, as in presto=trino")
        renamed[old_name] = new_name
    difference = compare(read(old), read(new), renamed)
    _write_output(
        RENDERERS[output_format or _infer_format(output_path, list(RENDERERS))](difference),
        output_path,
        inputs=[old, new],
    )
    raise typer.Exit(difference.exit_code)


def _infer_format(output_path: Path | None, formats: list[str]) -> str:
    suffix = output_path.suffix.lower().removeprefix(".") if output_path else ""
    inferred = {"xml": "junit", "htm": "html"}.get(suffix, suffix)
    return inferred if inferred in formats else formats[0]


def _print_warning(warning: str | None) -> None:
    if warning:
        print(warning, file=sys.stderr)


def overwrites_input(file: Path, inputs: list[Path]) -> bool:
    """Return whether `file` is one of `inputs`, or the run file of a directory among them."""
    from crossberg.results.runfile import RUN_FILE

    input_files = [path / RUN_FILE if path.is_dir() else path for path in inputs]
    return file.exists() and any(path.exists() and file.samefile(path) for path in input_files)


def check_output_file(output_path: Path, inputs: list[Path]) -> None:
    """Raise `UsageError` if writing to `output_path` would replace one of `inputs` or any run file."""
    from crossberg.results.runfile import is_run_file

    if overwrites_input(output_path, inputs):
        raise UsageError(f"--out {output_path} would overwrite an input. Use a different --out.")
    if is_run_file(output_path):
        raise UsageError(f"--out {output_path} would overwrite a run file. Use a different --out.")


def _write_output(text: str, output_path: Path | None = None, inputs: list[Path] | None = None) -> None:
    if output_path is None:
        sys.stdout.buffer.write(text.encode())
        return
    try:
        check_output_file(output_path, inputs or [])
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_bytes(text.encode())
    except OSError as error:
        raise UsageError(f"Cannot write --out {output_path}: {error.strerror}") from None
