"""The statements that a scenario can have. Any other is refused, since its tables and locations are not known."""

from collections.abc import Callable

from crossberg.language.sql import alter, create, procedures, queries, sessions
from crossberg.language.sql.builder import PlanBuilder
from crossberg.language.sql.mapper import StatementMapper
from crossberg.language.sql.script import Statement

_CREATE = ("CREATE", "CREATE OR REPLACE")
_QUERY_OR_WRITE = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(", "INSERT", "UPDATE", "DELETE", "MERGE")
_DESCRIBE = (
    *("DESCRIBE", "DESC", "SHOW CREATE TABLE", "SHOW CREATE VIEW", "SHOW COLUMNS FROM", "SHOW COLUMNS IN"),
    *("SHOW TBLPROPERTIES", "SHOW PARTITIONS", "SHOW STATS FOR"),
)

# By leading keywords, which the handler finds already read.
HANDLERS: dict[str, Callable[[StatementMapper], None]] = {
    **dict.fromkeys(_QUERY_OR_WRITE, queries.translate_query_or_write),
    **{f"{verb} {kind}": create.translate_create_table for verb in _CREATE for kind in ("TABLE", "EXTERNAL TABLE")},
    "REPLACE TABLE": create.translate_create_table,
    **{f"{verb} {kind} VIEW": create.translate_create_view for verb in _CREATE for kind in ("", "TEMP", "TEMPORARY")},
    **dict.fromkeys(("DROP TABLE", "DROP VIEW"), create.translate_drop),
    **dict.fromkeys(("ALTER TABLE", "ALTER VIEW"), alter.translate_alter),
    **{f"{verb} BRANCH": alter.translate_branch_statement for verb in (*_CREATE, "DROP", "ALTER")},
    "COMMENT ON": alter.translate_comment,
    "TRUNCATE": alter.translate_truncate,
    "CALL": procedures.translate_call,
    "OPTIMIZE TABLE": procedures.translate_optimize,
    "ANALYZE": procedures.translate_analyze,
    **dict.fromkeys(("USE", "SET CATALOG"), sessions.translate_use),
    **{f"CREATE {kind}": sessions.translate_create_schema for kind in ("SCHEMA", "DATABASE", "NAMESPACE")},
    "SET": sessions.translate_set,
    "RESET": sessions.translate_reset,
    "REFRESH TABLE": sessions.translate_refresh,
    **dict.fromkeys(("CACHE TABLE", "CACHE LAZY TABLE", "UNCACHE TABLE"), sessions.translate_cache),
    **dict.fromkeys(_DESCRIBE, sessions.translate_describe),
    **{f"SHOW {kind}": sessions.skip_listing for kind in ("TABLES", "VIEWS", "SCHEMAS", "DATABASES", "NAMESPACES")},
}


def translate_statement(builder: PlanBuilder, statement: Statement) -> None:
    """Add the steps of `statement` to `builder`."""
    mapper = StatementMapper(builder, statement, statement.label.engines[0])
    if not (keywords := mapper.accept(*HANDLERS)):
        beginning = " ".join(mapper.text.split(maxsplit=5)[:5])[:60]
        raise mapper.create_error(
            f"a scenario cannot run `{beginning} ...`, since crossberg cannot confine it to the scenario's tables"
        )
    HANDLERS[keywords](mapper)
