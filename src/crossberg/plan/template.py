"""SQL text whose table names are bound at run time: to the real table, a plain copy, an overlay or literal rows."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from crossberg.plan.sources import Source


@dataclass(frozen=True)
class TableSlot:
    """The qualified name of a table or view, without its alias."""

    source: Source
    # The text that selects `source.at`, such as ` VERSION AS OF 'v1'` or `.branch_b`. If empty, the dialect renders it.
    clause: str = ""
    metadata_table: str | None = None  # such as `snapshots`


@dataclass(frozen=True)
class NameSlot:
    """The unqualified name of a table: a column's qualifier, or part of a procedure's argument."""

    table: str


@dataclass(frozen=True)
class Placeholder:
    """One of the placeholders of `t.sql`, such as `catalog`, `namespace`, `folder`, `t.location` or `s1.id`."""

    name: str


type Part = str | TableSlot | NameSlot | Placeholder


@dataclass(frozen=True)
class Template:
    """Text in which only the slots are substituted. Braces in a `str` part are sent unchanged."""

    parts: tuple[Part, ...]

    @property
    def table_slots(self) -> tuple[TableSlot, ...]:
        return tuple(part for part in self.parts if isinstance(part, TableSlot))

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(dict.fromkeys(slot.source for slot in self.table_slots))

    def __str__(self) -> str:
        """Format the text for display, with table keys as names."""
        return "".join(map(_format_part, self.parts))


def _format_part(part: Part) -> str:
    match part:
        case TableSlot(source, clause, metadata_table):
            return ".".join(filter(None, (source.table, metadata_table))) + clause
        case NameSlot(table):
            return table
        case Placeholder(name):
            return f"{{{name}}}"
    return part


def parse_template(text: str, table_keys: Collection[str]) -> Template:
    """Convert text with the placeholders of `t.sql`, such as `{t}` and `{t.name}`."""

    def parse_placeholder(name: str) -> Part:
        match name.split("."):
            case [key] if key in table_keys:
                return TableSlot(Source(key))
            case [key, "name"] if key in table_keys:
                return NameSlot(key)
        return Placeholder(name)

    pieces = re.split(r"\{([\w.]+)\}", text)
    return Template(tuple(parse_placeholder(piece) if n % 2 else piece for n, piece in enumerate(pieces) if piece))
