"""Parses the options of an audit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crossberg.audit.tables import TableName, parse_table_name
from crossberg.audit.where import parse_where
from crossberg.errors import UsageError
from crossberg.language.conditions import EVERY_ROW, Where

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


@dataclass(frozen=True)
class AuditOptions:
    tables: tuple[TableName, ...]
    max_bytes: int  # that each engine may scan of each table
    where: Where = EVERY_ROW
    query: str | None = None
    show_values: bool = False
    write_replicas: bool = False


def parse_audit_options(
    tables: Sequence[str], max_bytes: str, where: str | None, query: str | None, show_values: bool, write_replicas: bool
) -> AuditOptions:
    """Parse the command-line values, raising UsageError if one is invalid."""
    return AuditOptions(
        tables=tuple(map(parse_table_name, tables)),
        max_bytes=parse_size(max_bytes),
        query=None if query is None else parse_query(query),
        where=EVERY_ROW if where is None else parse_where(where),
        show_values=show_values,
        write_replicas=write_replicas,
    )


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt]?)(i?)b?", text.strip().lower())
    if not match:
        raise UsageError(f"invalid --max-bytes {text!r}; use a size such as 500MB or 2TB")
    return int(float(match[1]) * (1024 ** list(_UNITS).index(match[2]) if match[3] else _UNITS[match[2]]))


def parse_query(text: str) -> str:
    """Validate --query. It is only ever sent as a subquery of a generated SELECT, so it cannot write."""
    query = text.strip().rstrip(";")
    if not re.match(r"(?is)(\s|\(|--[^\n]*\n|/\*.*?\*/)*+(select|with)\b", query):
        raise UsageError(f"invalid --query {text!r}; it must be one SELECT statement")
    if "{table}" not in query:
        raise UsageError(
            f"--query {text!r} has no {{table}} placeholder; use it for the table, whose name differs between engines"
        )
    return query
