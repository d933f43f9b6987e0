"""Generate docs/commands.md from the CLI, and check that the committed page is up to date."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crossberg.cli.global_options import build_command
from crossberg.cli.main import app

REFERENCE_PATH = Path(__file__).parents[2] / "docs" / "commands.md"
UPDATE_COMMAND = "UPDATE_SNAPSHOTS=1 pytest tests/docs/test_command_reference.py"
INTRODUCTION = f"""\
# Command reference

<!-- Generated from the CLI. To update: {UPDATE_COMMAND} -->

`crossberg COMMAND --help` prints the same information. The exit codes of `run` are under
[Exit codes](verdicts.md#exit-codes), and those of other commands are on their own pages."""


def walk_commands(group: Any, prefix: str = "crossberg") -> Iterator[tuple[str, Any]]:
    """Yield the full name and the command object of each command that has no subcommands."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from walk_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def is_option(parameter: Any) -> bool:
    return parameter.param_type_name == "option"


def format_parameter(parameter: Any) -> str:
    """Return the parameter as a user types it, such as `--out DIR`."""
    if not is_option(parameter):
        return parameter.metavar or parameter.name.upper()
    flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return flags
    choices = get_choices(parameter)
    return f"{flags} {parameter.metavar or '|'.join(choices) or 'VALUE'}"


def get_choices(parameter: Any) -> list[str]:
    annotation = parameter.type_descriptor.annotation
    return [value for value in getattr(annotation, "__args__", ()) if isinstance(value, str)]


def format_default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if getattr(parameter, "is_flag", False):
        return "on" if parameter.default else ""
    if parameter.default is None:
        return ""
    return f"`{parameter.default:g}`" if isinstance(parameter.default, float) else f"`{parameter.default}`"


def format_description(parameter: Any) -> str:
    sentences = [parameter.help or ""]
    if parameter.multiple:
        sentences.append("Repeatable.")
    if parameter.envvar:
        sentences.append(f"Environment variable: `{parameter.envvar}`.")
    return " ".join(sentences).strip()


def format_usage(name: str, command: Any) -> str:
    words = [name, "[OPTIONS]"]
    for parameter in command.params:
        if not is_option(parameter):
            text = format_parameter(parameter)
            words.append(text if parameter.required or text.startswith("[") else f"[{text}]")
    return " ".join(words)


def render_table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def render_parameters(parameters: list[Any]) -> str:
    rows = [[f"`{format_parameter(p)}`", format_default(p), format_description(p)] for p in parameters]
    return render_table(["Argument or option", "Default", "Description"], rows)


def split_paragraphs(command: Any) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", command.help)]


def render_reference() -> str:
    root = build_command(app)
    commands = dict(walk_commands(root))
    index = [[f"[`{name}`](#{name.replace(' ', '-')})", split_paragraphs(c)[0]] for name, c in commands.items()]
    blocks = [INTRODUCTION, render_table(["Command", "Purpose"], index)]
    blocks += ["## Global options", "`--verbose` is also accepted after any command.", render_parameters(root.params)]
    for name, command in commands.items():
        blocks += [f"## {name}", f"```text\n{format_usage(name, command)}\n```", *split_paragraphs(command)]
        if parameters := [parameter for parameter in command.params if parameter not in root.params]:
            blocks.append(render_parameters(parameters))
    return "\n\n".join(blocks) + "\n"


def test_command_reference_matches_cli():
    expected = render_reference()
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        REFERENCE_PATH.write_text(expected, encoding="utf-8")
    actual = REFERENCE_PATH.read_text(encoding="utf-8")
    assert actual == expected, f"docs/commands.md is out of date. Regenerate it with: {UPDATE_COMMAND}"
