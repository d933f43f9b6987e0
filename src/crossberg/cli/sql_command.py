"""The `sql` command: an SQL prompt for one engine."""

import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from crossberg.cli.stack_commands import PlatformOption, StackOption, print_stack_notices
from crossberg.errors import UsageError

if TYPE_CHECKING:
    from crossberg.stack import Stack

_TIMEOUT_SECONDS = 3600
_COMMENT_PATTERN = r"--[^\n]*+|/\*(?s:.*?)\*/"


def execute_sql(
    engine: Annotated[str, typer.Argument(metavar="ENGINE", help="The engine to connect to.")],
    statement: Annotated[
        str | None, typer.Argument(metavar="[STATEMENT]", help="The SQL to execute. Default: read standard input.")
    ] = None,
    stack_file: StackOption = None,
    platform: PlatformOption = None,
) -> None:
    """Execute semicolon-separated statements on an engine of the running stack, of a stack file, or of a release."""
    from crossberg.connection import open_connection
    from crossberg.engines.dialect import Command
    from crossberg.engines.scene import Unaskable
    from crossberg.judge.observations import Failed
    from crossberg.redaction import redact_secrets

    is_interactive = statement is None and sys.stdin.isatty()
    with (
        _open_target_stack(engine, stack_file, platform) as stack,
        closing(open_connection(stack, engine, _TIMEOUT_SECONDS)) as connection,
    ):
        session = connection.open_session("UTC")
        lines = _prompt_for_lines(engine) if is_interactive else iter([statement] if statement else sys.stdin)
        for text in _split_statements(lines, connection.dialect.BACKSLASH_ESCAPES):
            try:
                result = connection.execute_command(Command(text), session=session)
            except Unaskable as reason:
                result = Failed("infrastructure", f"not shown: {reason}")
            if isinstance(result, Failed):
                typer.echo(result.message, err=True)
                if not is_interactive:
                    raise typer.Exit(1)
            elif result.columns:
                print("\t".join(name for name, _ in result.columns))
                for row in result.rows:
                    line = "\t".join(
                        map(
                            connection.dialect.format_for_display,
                            row,
                            (type_ for _, type_ in result.columns),
                            strict=True,
                        )
                    )
                    print(redact_secrets(line, connection.endpoint.redacted_values))


@contextmanager
def _open_target_stack(engine: str, stack_file: Path | None, platform: str | None) -> Iterator[Stack]:
    """Yield the stack of `stack_file` and `platform` or, without either, the running shared stack."""
    from crossberg.stack import find_shared_stack, get_managed_instances, open_stack, resolve_stack_spec

    if stack_file or platform is not None:
        stack_spec = resolve_stack_spec([engine], stack=stack_file, platform=platform)
        print_stack_notices(stack_spec, to_stderr=True)
        with TemporaryDirectory() as log_directory, open_stack(stack_spec, Path(log_directory)) as stack:
            yield stack
        return
    if (shared_stack := find_shared_stack()) is None:
        raise UsageError("No stack is running. Start one with `crossberg up`, or pass --stack.")
    names = [instance.name for instance in get_managed_instances(shared_stack.spec)]
    if engine not in names:
        raise UsageError(f"Engine {engine!r} is not on the running stack. Use one of: {', '.join(names)}")
    yield shared_stack


def _prompt_for_lines(engine: str) -> Iterator[str]:
    import readline  # noqa: F401  (enables line editing and history in input())

    while True:
        try:
            yield input(f"{engine}> ") + "\n"
        except EOFError:
            return


def _split_statements(lines: Iterator[str], backslash_escapes: bool) -> Iterator[str]:
    """Split `lines` at each semicolon that is outside quotes and comments."""
    escape = r"\\(?s:.)|" * backslash_escapes
    quoted = "|".join(f"{quote}(?:{escape}[^{quote}])*+{quote}" for quote in "'\"")
    statement = re.compile(rf"""((?:{_COMMENT_PATTERN}|{quoted}|`[^`]*`|/(?!\*)|[^;'"`/])*+);""")
    pending = ""
    for line in lines:
        pending += line
        while match := statement.match(pending):
            pending = pending[match.end() :]
            yield from _drop_if_blank(match[1])
    yield from _drop_if_blank(pending)


def _drop_if_blank(text: str) -> list[str]:
    return [text.strip()] if re.sub(_COMMENT_PATTERN, "", text).strip() else []
