"""Translate the statements that change a session, and no table."""

import re

from crossberg.language.scenario import validate_time_zone
from crossberg.language.sql.mapper import StatementMapper
from crossberg.language.sql.properties import read_property_name
from crossberg.language.sql.tokens import StatementError
from crossberg.plan import steps
from crossberg.plan.steps import MAIN_TABLE, Step
from crossberg.plan.template import Placeholder, Template

# These tune how a statement runs. None selects a catalog, a path, a branch or a class, or changes the SQL grammar.
_SETTINGS = re.compile(
    r"spark\.sql\.(shuffle\.partitions|adaptive\.(?!.*class)[\w.]+|autobroadcastjointhreshold|ansi\.enabled"
    r"|files\.max\w+|sources\.partitionoverwritemode|storeassignmentpolicy|crossjoin\.enabled|cbo\.enabled"
    r"|sources\.v2\.bucketing\.[\w.]+|join\.prefersortmergejoin|broadcasttimeout|legacy\.timeparserpolicy"
    r"|(parquet|orc|avro)\.compression\.codec|optimizer\.dynamicpartitionpruning\.enabled)"
    r"|spark\.sql\.iceberg\.(vectorization\.enabled|distribution-mode|check-ordering|check-nullability"
    r"|aggregate-push-down\.enabled|handle-timestamp-without-timezone|planning\.preserve-data-grouping"
    r"|advisory-partition-size|locality\.enabled)"
    r"|hive\.(exec\.(dynamic\.partition(\.mode)?|max\.dynamic\.partitions(\.pernode)?|parallel|compress\.\w+)"
    r"|(vectorized|optimize|merge|auto\.convert|cbo|stats\.(column\.)?autogather|fetch\.task)[\w.]*)"
    r"|hive\.(exec\.reducers\.[\w.]+|map\.aggr|groupby\.skewindata|mapred\.mode|strict\.checks\.[\w.]+)"
    r"|iceberg\.(engine\.hive\.enabled|mr\.schema\.auto\.conversion)"
)
# These describe production's cluster or client, which the stack may not have, and change no result.
_CLUSTER_SETTINGS = re.compile(
    r"hive\.(execution\.engine|cli\.print\.[\w.]+|tez\.container\.size)|tez\.(queue\.name|grouping\.[\w.-]+)"
    r"|mapred(uce)?\.(job\.(name|queue\.?name|reduces)|reduce\.tasks|(map|reduce)\.memory\.mb)"
)
_ZONE_SETTINGS = frozenset({"spark.sql.session.timezone", "hive.local.time.zone"})
_ASSIGNMENT = re.compile(r"([\w.-]+)\s*=\s*(['\"]?)([\w.+/: -]*)\2")


def translate_use(mapper: StatementMapper) -> None:
    """USE is not sent. It only decides which of the scenario's tables a short name refers to."""
    is_catalog = mapper.peek_keyword(-1) == "CATALOG"
    if mapper.is_at_name(1):
        is_catalog = mapper.accept("CATALOG", "DATABASE", "SCHEMA", "NAMESPACE") == "CATALOG"
    name = mapper.read_path()
    mapper.expect_end()
    for engine in mapper.statement.label.engines:
        mapper.builder.names.set_default_namespace(name, engine, is_catalog)


def translate_create_schema(mapper: StatementMapper) -> None:
    """CREATE SCHEMA is not sent, since every schema is mapped to the run's namespace."""
    mapper.accept("IF NOT EXISTS")
    mapper.read_path()
    while not mapper.is_at_end:
        if mapper.expect("COMMENT", "LOCATION", "MANAGEDLOCATION", "AUTHORIZATION", "WITH") == "WITH":
            mapper.accept("DBPROPERTIES", "PROPERTIES")
        mapper.accept("USER", "ROLE")
        mapper.skip_token_or_brackets()


def translate_set(mapper: StatementMapper) -> None:
    if mapper.accept("TIME ZONE"):
        zone = mapper.read_string()
        mapper.expect_end()
        mapper.builder.set_zone(validate_time_zone(zone))
        return
    is_session_property = not mapper.is_hive_family and bool(mapper.accept("SESSION"))
    assignment = _ASSIGNMENT.fullmatch(mapper.text, mapper.peek_token().start)
    name = assignment[1].lower() if assignment else ""
    if assignment and name in _ZONE_SETTINGS:
        mapper.builder.set_zone(validate_time_zone(assignment[3]))
    elif assignment and not re.search("[/:]", assignment[3]):
        _add_setting(mapper, name, is_session_property)
    else:
        raise _create_setting_error(mapper)


def translate_reset(mapper: StatementMapper) -> None:
    is_session_property = not mapper.is_hive_family and bool(mapper.accept("SESSION"))
    name = mapper.text[mapper.peek_token().start :].lower()
    if not re.fullmatch(r"[\w.-]+", name):
        raise mapper.create_syntax_error("the name of one setting")
    _add_setting(mapper, name, is_session_property)


def _add_setting(mapper: StatementMapper, name: str, is_session_property: bool) -> None:
    """Add the SET or RESET of the setting `name`, which is at the cursor."""
    if _CLUSTER_SETTINGS.fullmatch(name):
        return
    if not is_session_property and not _SETTINGS.fullmatch(name):
        raise _create_setting_error(mapper)
    start = mapper.index
    if is_session_property and len(mapper.read_path()) > 1:
        mapper.replace_tokens(start, Placeholder("catalog"), end=mapper.index - 2)
    _add_session_command(mapper, mapper.create_template())


def _create_setting_error(mapper: StatementMapper) -> StatementError:
    return mapper.create_error(
        "this setting is not a known tuning option, so it could redirect statements to a real catalog, table or path; "
        "put it in a stack file instead"
    )


def translate_refresh(mapper: StatementMapper) -> None:
    mapper.read_table()
    mapper.expect_end()
    _add_session_command(mapper, mapper.create_template())


def translate_cache(mapper: StatementMapper) -> None:
    """CACHE TABLE is not sent, since Spark would then miss the writes of other engines by design."""
    mapper.accept("IF EXISTS")
    mapper.read_table()
    mapper.expect_end()


def translate_describe(mapper: StatementMapper) -> None:
    """Translate DESCRIBE, or SHOW for one table. The statement must succeed, and its output is ignored."""
    for keywords in (("TABLE",), ("EXTENDED", "FORMATTED")):
        if mapper.is_at_name(1):
            mapper.accept(*keywords)
    mapper.read_table_reference()
    if mapper.tokens[1].keyword == "TBLPROPERTIES" and mapper.is_at("("):
        mapper.read_bracketed_list(lambda: read_property_name(mapper))
    mapper.expect_end()
    _add_session_command(mapper, mapper.create_template())


def skip_listing(_: StatementMapper) -> None:
    """SHOW TABLES and its like are not sent, since they would list a real catalog."""


def _add_session_command(mapper: StatementMapper, text: Template) -> None:
    """Send `text` to each engine of the label."""
    for engine in mapper.statement.label.engines:
        mapper.builder.add_step(
            Step(steps.SessionCommand(text), MAIN_TABLE, engine, location=mapper.statement.location)
        )
