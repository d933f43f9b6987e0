"""Formats a draft as a stack file, and as a report of which settings were imported."""

from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.items import Table

from crossberg.importer.builder import StackFileDraft, TomlTable
from crossberg.report.formatting import format_count, format_single_line
from crossberg.stack import Variable

_SUBTABLE_KEYS = ("properties", "settings")  # these are long, so each gets a table header
_MAX_LINE_LENGTH = 300


def format_stack_file(draft: StackFileDraft) -> str:
    """Return the stack file as TOML, with the report in its leading comment."""
    engines = tomlkit.table(is_super_table=True)
    for name, values in draft.engines.items():
        engines[name] = _create_table(values)
    header = "".join(f"# {line}".rstrip() + "\n" for line in format_report(draft))
    platform = {"platform": draft.platform} if draft.platform else {}
    return f"{header}\n{tomlkit.dumps(platform | {'catalog': _create_table(draft.catalog), 'engines': engines})}"


def format_report(draft: StackFileDraft) -> list[str]:
    """Return the lines of the report, which names settings and never shows their values."""
    return [
        " " * (len(line) - len(line.lstrip())) + format_single_line(line, _MAX_LINE_LENGTH)
        for line in _generate_report_lines(draft)
    ]


def _generate_report_lines(draft: StackFileDraft) -> Iterator[str]:
    config = draft.config
    counts = [
        f"{format_count(len(table['settings']), 'setting')} of {engine}"
        for engine, table in draft.engines.items()
        if "settings" in table
    ]
    yield f"Imported: {', '.join(counts) or 'no setting'}."
    catalog_type = draft.catalog.get("type", "hive")
    if warehouse := draft.catalog.get("warehouse"):
        yield f"A run will use YOUR {catalog_type} catalog, in a namespace of its own, with files under {warehouse}."
    else:
        yield f"A run will launch a local {catalog_type} catalog and store, not yours; --warehouse changes that."
    yield from dict.fromkeys(config.notes)
    if draft.secrets.keys_by_variable:
        yield from ("", "Set these environment variables before a run:")
        yield from (f"  {name}, for {key}" for name, key in draft.secrets.keys_by_variable.items())
    if config.skipped:
        yield from ("", "Not imported:")
    for reason, names in config.skipped.items():
        yield f"  {reason}"
        yield from (f"    {name}" for name in names)


def _create_table(values: TomlTable) -> Table:
    table = tomlkit.table(is_super_table=False)
    table.update(
        {key: _convert_value(value) for key, value in values.items() if value != {} and key not in _SUBTABLE_KEYS}
    )
    for name in filter(values.get, _SUBTABLE_KEYS):
        subtable = tomlkit.table(is_super_table=False)
        subtable.update({key: _convert_value(value) for key, value in values[name].items()})
        table[name] = subtable
    return table


def _convert_value(value: Any) -> Any:
    """Convert a Variable or a dict to an inline table."""
    if isinstance(value, Variable):
        value = {"env": value.env}
    if not isinstance(value, dict):
        return value
    inline_table = tomlkit.inline_table()
    inline_table.update(value)
    return inline_table
