"""Decide how a query without stated rows is judged."""

import re

from crossberg.model.state import CatalogState
from crossberg.plan.reads import Source
from crossberg.plan.template import Template, parse_template

_WHOLE_TABLE = re.compile(
    r"\s*SELECT\s+\*\s+FROM\s+\{(?P<table>\w+)\}(\s+ORDER\s+BY\s+\w+)?(\s+LIMIT\s+(?P<limit>\d+))?[\s;]*", re.IGNORECASE
)
# Literal rows have no history, branches or metadata tables.
_STORED_TABLE_ONLY = re.compile(r"\b(FROM|JOIN)\s+\{\w+\}(\.|\s+(FOR\s+)?\w+\s+AS\s+OF\b)", re.IGNORECASE)


def parse_reference_query(text: str, table_key: str, catalog_state: CatalogState) -> Template | None:
    """Return `text` as a reference query, or None if its result must be the rows of the table `table_key`."""
    if _selects_whole_table(text, table_key, catalog_state) or _STORED_TABLE_ONLY.search(text):
        return None
    template = parse_template(text.strip().rstrip("; \t\r\n"), catalog_state.tables)
    return template if template.table_slots else None


def _selects_whole_table(text: str, table_key: str, catalog_state: CatalogState) -> bool:
    match = _WHOLE_TABLE.fullmatch(text)
    if not match or match["table"] != table_key:
        return False
    if not match["limit"]:
        return True
    _, rows = catalog_state.get_contents(Source(table_key))
    return catalog_state.get_table(table_key).are_rows_known and len(rows) <= int(match["limit"])
