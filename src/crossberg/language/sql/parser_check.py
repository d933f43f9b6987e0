"""Verify with sqlglot's parser that a mapped statement has no table left that is not the scenario's."""

import sqlglot
from sqlglot import exp

from crossberg.plan.template import Template
from crossberg.plan.types import InvalidPlanError

_MAPPED_NAME = "crossberg_mapped"
_DIALECTS = {"spark": "spark", "hive": "hive", "presto": "presto", "duckdb": "duckdb"}


def validate_all_tables_mapped(text: Template, engine: str) -> None:
    """Raise `InvalidPlanError` if the parser finds another table. A statement that it cannot parse is accepted."""
    sql = "".join(part if isinstance(part, str) else _MAPPED_NAME for part in text.parts)
    try:
        tree = sqlglot.parse_one(sql, dialect=_DIALECTS.get(engine, "trino"))
    except sqlglot.errors.SqlglotError, RecursionError:
        return
    allowed = {_MAPPED_NAME, *(common_table.alias.lower() for common_table in tree.find_all(exp.CTE))}
    for table in tree.find_all(exp.Table):
        name = ".".join(part.name for part in table.parts)
        if isinstance(table.this, exp.Identifier) and name.lower() not in allowed and not table.find_ancestor(exp.Hint):
            raise InvalidPlanError(f"{name} may be a table, in a position where crossberg cannot map it")
