"""Translate procedure calls and maintenance statements. A procedure or parameter that is not listed is refused."""

import re
from collections.abc import Mapping
from dataclasses import replace

from crossberg.language.sql.builder import InexactError
from crossberg.language.sql.columns import skip_partition_filter
from crossberg.language.sql.literals import Literal, Nested, Typed, read_literal
from crossberg.language.sql.mapper import StatementMapper, TableReference
from crossberg.language.sql.names import Relation
from crossberg.language.sql.properties import TableSettings, read_property_name, read_property_value
from crossberg.language.sql.relations import map_relations
from crossberg.language.sql.tokens import StatementError
from crossberg.model.state import MAIN, TableState
from crossberg.plan import steps
from crossberg.plan.sources import Point, Source
from crossberg.plan.template import NameSlot, Part, Placeholder, TableSlot
from crossberg.plan.types import InvalidPlanError

type _Arguments = dict[str, Literal | Point | TableSettings]

# The parameters in order, without those that name the table. "-" holds the index of one that takes a location.
_SPARK_PROCEDURES = {
    "rewrite_data_files": "strategy sort_order options where branch",
    "rewrite_manifests": "use_caching spec_id sort_by",
    "rewrite_position_delete_files": "options where",
    "expire_snapshots": "older_than retain_last max_concurrent_deletes stream_results - clean_expired_metadata",
    "remove_orphan_files": "older_than - dry_run max_concurrent_deletes - - - prefix_mismatch_mode prefix_listing",
    "compute_table_stats": "snapshot_id columns",
    "compute_partition_stats": "snapshot_id",
    "rollback_to_snapshot": "snapshot_id",
    "set_current_snapshot": "snapshot_id ref",
    "cherrypick_snapshot": "snapshot_id",
    "fast_forward": "branch to",
    "migrate": "- drop_backup",
}
_PRESTO_FAMILY_PROCEDURES = {
    "rewrite_data_files": "filter sorted_by options",
    "rewrite_manifests": "spec_id",
    "expire_snapshots": "older_than retain_last",
    "remove_orphan_files": "older_than",
    "rollback_to_snapshot": "snapshot_id",
    "set_current_snapshot": "snapshot_id ref",
    "fast_forward": "branch to",
    "set_table_property": "key value",
    "migrate": "recursive_directory",
}
_TABLE_PROCEDURES = {  # of ALTER TABLE ... EXECUTE
    "optimize": "file_size_threshold",
    "optimize_manifests": "",
    "expire_snapshots": "retention_threshold retain_last clean_expired_metadata",
    "remove_orphan_files": "retention_threshold",
    "drop_extended_stats": "",
    **dict.fromkeys(("rollback_to_snapshot", "rollback", "set_current_snapshot"), "snapshot_id"),
}
_TASKS: Mapping[str, steps.Task] = {
    **dict.fromkeys(("rewrite_data_files", "optimize"), "compact"),
    **dict.fromkeys(("rewrite_manifests", "optimize_manifests"), "rewrite-manifests"),
    "rewrite_position_delete_files": "rewrite-deletes",
    "remove_orphan_files": "remove-orphans",
    "compute_table_stats": "analyze",
    "migrate": "migrate",
}
_ROW_CHANGING_PROCEDURES = frozenset(
    {"rollback_to_snapshot", "rollback", "set_current_snapshot", "cherrypick_snapshot", "fast_forward"}
)
_SQL_PARAMETERS = frozenset({"where", "filter", "sort_order"})
_PLAIN_OPTIONS = frozenset({"rewrite-all", "min-input-files", "target-file-size-bytes", "delete-file-threshold"})
_FUTURE_TIME = re.compile(r"(2[1-9]|[3-9]\d)\d\d-.*|0(s|ms|m|h|d)")  # a time after 2100, or no retention


def translate_call(mapper: StatementMapper) -> None:
    start, name = mapper.index, tuple(part.lower() for part in mapper.read_path())
    procedures = _SPARK_PROCEDURES if mapper.is_hive_family else _PRESTO_FAMILY_PROCEDURES
    procedure = name[-1]
    if name[-2:-1] != ("system",) or len(name) > 3 or procedure not in procedures:
        raise _create_procedure_error(mapper, ".".join(name), procedures, start)
    is_session_catalog = mapper.engine == "spark" and procedure == "migrate"
    catalog = "spark_catalog" if is_session_catalog else Placeholder("catalog")
    mapper.replace_tokens(start, catalog, f".system.{procedure}")
    table_parameters = ["table"] if mapper.is_hive_family else ["schema", "table"]
    positions = _find_arguments(mapper, [*table_parameters, *procedures[procedure].split()])
    relation = _map_table_arguments(mapper, positions, table_parameters, name[:-2], is_session_catalog)
    _translate_procedure(mapper, relation, procedure, _read_arguments(mapper, relation, positions))
    if procedure == "migrate":  # an Iceberg catalog can now reach the table, under its own name
        relation.catalogs.clear()


def _create_procedure_error(
    mapper: StatementMapper, name: str, procedures: Mapping[str, str], index: int
) -> StatementError:
    return mapper.create_error(
        f"the procedure {name} could reach a real table or file; a scenario can call {', '.join(procedures)}", index
    )


def _find_arguments(mapper: StatementMapper, parameters: list[str]) -> dict[str, range]:
    """Read an argument list, and return the token indexes of each argument by its parameter."""
    positions: dict[str, range] = {}

    def skip_argument() -> None:
        parameter = parameters[len(positions)] if len(positions) < len(parameters) else "-"
        written = f"number {len(positions) + 1}"
        if mapper.is_at_name() and (mapper.peek_keyword(1), mapper.peek_keyword(2)) == ("=", ">"):
            written = mapper.read_name().lower()
            parameter = written.removesuffix("_name")
            mapper.index += 2
        if parameter == "-" or parameter not in parameters or parameter in positions:
            raise mapper.create_error(f"the argument {written} could reach a real table or file, or is not valid")
        start = mapper.index
        while not mapper.is_at(",", ")"):
            mapper.skip_token_or_brackets()
        positions[parameter] = range(start, mapper.index)

    mapper.read_bracketed_list(skip_argument)
    return positions


def _map_table_arguments(
    mapper: StatementMapper,
    positions: dict[str, range],
    parameters: list[str],
    catalog: tuple[str, ...],
    is_session_catalog: bool,
) -> Relation:
    end, texts = mapper.index, []
    for parameter in parameters:
        if parameter not in positions:
            raise mapper.create_error(f"the procedure needs the argument {parameter}", end - 1)
        mapper.index = positions[parameter].start
        texts.append(mapper.read_string())
        if mapper.index != positions[parameter].stop:
            raise mapper.create_syntax_error("the end of the table's name")
    name = tuple(part.strip("`") for part in texts[0].split(".")) if mapper.is_hive_family else tuple(texts)
    relation = mapper.resolve_name((*catalog, *name) if len(name) == 2 else name)
    namespace, table = Placeholder("namespace"), NameSlot(relation.key)
    prefix = "'spark_catalog." if is_session_catalog else "'"
    replacements: dict[str, tuple[Part, ...]] = {"schema": ("'", namespace, "'"), "table": ("'", table, "'")}
    if mapper.is_hive_family:
        replacements = {"table": (prefix, namespace, ".", table, "'")}
    for parameter, parts in replacements.items():
        tokens = positions.pop(parameter)
        mapper.replace_tokens(tokens.start, *parts, end=tokens.stop)
    mapper.index = end
    return relation


def _read_arguments(mapper: StatementMapper, relation: Relation, positions: dict[str, range]) -> _Arguments:
    end = mapper.index
    arguments: _Arguments = {}
    for parameter, tokens in sorted(positions.items()):
        mapper.index = tokens.start
        if parameter == "snapshot_id" and mapper.peek_token().kind != "string":
            arguments[parameter] = mapper.read_snapshot_id(relation)
        elif parameter == "key":
            arguments[parameter] = read_property_name(mapper)
        elif parameter == "value":
            arguments[parameter] = settings = TableSettings()
            read_property_value(mapper, relation.key, str(arguments.get("key")), settings)
        elif parameter in _SQL_PARAMETERS:
            arguments[parameter] = _read_nested_sql(mapper)
        else:
            arguments[parameter] = _read_value(mapper, tokens.stop)
        if mapper.index != tokens.stop:
            raise mapper.create_syntax_error("the end of the argument")
    mapper.index = end
    return arguments


def _read_value(mapper: StatementMapper, end: int) -> Literal:
    """Read a literal, or an expression such as `current_timestamp() - INTERVAL 7 DAYS`."""
    start = mapper.index
    try:
        literal = read_literal(mapper)
        if mapper.index == end:
            return literal
    except InvalidPlanError:
        pass
    mapper.index, mapper.is_exact = start, False
    _map_expression(mapper, end)
    return None


def _map_expression(mapper: StatementMapper, end: int, relation: Relation | None = None) -> None:
    table = TableReference(relation, TableSlot(Source(relation.key))) if relation else None
    if map_relations(mapper, end, table):
        raise mapper.create_error("expected an expression, and not a write", end - 1)


def _read_nested_sql(mapper: StatementMapper) -> str:
    """Read a string that the procedure evaluates as SQL. It must name no table, since it is sent unchanged."""
    start, was_exact, mapper.is_exact = mapper.index, mapper.is_exact, True
    text = mapper.read_string()
    is_decoded, mapper.is_exact = mapper.is_exact, was_exact
    if not is_decoded and re.search(r"\\|--|/\*", text):
        raise mapper.create_error("crossberg cannot check SQL in a string with these escapes or comments", start)
    statement = replace(mapper.statement, location=replace(mapper.statement.location, text=text))
    if not is_decoded:  # adjacent strings, which Spark's versions join with or without a quote
        statement = replace(
            statement, location=replace(statement.location, text=text.replace("'", "").replace('"', ""))
        )
    try:
        inner = StatementMapper(mapper.builder, statement, mapper.engine)
        _map_expression(inner, len(inner.tokens))
    except InvalidPlanError as error:
        raise mapper.create_error(f"in the procedure's SQL argument: {error}", start) from None
    if inner.tokens and not all(isinstance(part, str) for part in inner.create_template().parts):
        raise mapper.create_error("crossberg cannot map a name inside a procedure's SQL argument", start)
    return text


def _translate_procedure(mapper: StatementMapper, relation: Relation, procedure: str, arguments: _Arguments) -> None:
    def translate(table: TableState) -> list[steps.Action]:
        match procedure, list(arguments.values()):
            case "rollback_to_snapshot" | "rollback" | "set_current_snapshot", [Point() as point]:
                return [steps.Rollback(point)]
            case "set_current_snapshot", [str(name)] if Point("tag", name) in table.points:
                return [steps.Rollback(Point("tag", name))]
            case "fast_forward", [MAIN.name, str(branch)]:
                return [steps.FastForward(branch)]
            case "set_table_property", [_, TableSettings() as settings]:
                return settings.create_changes(table)
            case "expire_snapshots", [Typed(str(time)) | str(time)] if _FUTURE_TIME.fullmatch(time):
                return [steps.Maintain("expire-snapshots")]
            case _, [] | [Nested("map")] if procedure in _TASKS and _is_plain_task(table, arguments, mapper.engine):
                return [steps.Maintain(_TASKS[procedure])]
        raise InexactError

    if procedure in _ROW_CHANGING_PROCEDURES and not mapper.get_table(relation).is_schema_known:
        mapper.is_exact = False
    mapper.add_definition_change(relation, translate, keeps_rows=procedure not in _ROW_CHANGING_PROCEDURES)


def _is_plain_task(table: TableState, arguments: _Arguments, engine: str) -> bool:
    """Return whether the new files must have the table's layout. By default, Spark's compaction does not sort them."""
    options = arguments.get("options")
    is_sorted = engine == "trino" or (table.is_schema_known and not table.order)
    return is_sorted and (not isinstance(options, Nested) or _PLAIN_OPTIONS.issuperset(options.items[::2]))


def translate_execute(mapper: StatementMapper, relation: Relation) -> None:
    """Translate the rest of ALTER TABLE ... EXECUTE."""
    start = mapper.index
    arguments: _Arguments = {}
    if mapper.accept("FAST - FORWARD"):
        procedure, first = "fast_forward", read_property_name(mapper)
        branch, source = (MAIN.name, first) if mapper.is_at_end else (first, read_property_name(mapper))
        arguments = {"branch": branch, "to": source}
    elif mapper.accept("DELETE ORPHAN - FILES"):
        procedure = "remove_orphan_files"
        if mapper.accept("OLDER THAN"):
            arguments = _read_arguments(mapper, relation, _find_arguments(mapper, ["older_than"]))
    else:
        procedure = mapper.read_name().lower()
        if procedure not in _TABLE_PROCEDURES:
            raise _create_procedure_error(mapper, procedure, _TABLE_PROCEDURES, start)
        if mapper.is_at("("):
            arguments = _read_arguments(mapper, relation, _find_arguments(mapper, _TABLE_PROCEDURES[procedure].split()))
        elif mapper.accept("RETAIN LAST"):
            arguments["retain_last"] = mapper.read_integer()
    _read_where_clause(mapper, relation)
    _translate_procedure(mapper, relation, procedure, arguments)


def _read_where_clause(mapper: StatementMapper, relation: Relation) -> None:
    if mapper.accept("WHERE"):
        _map_expression(mapper, len(mapper.tokens), relation)


def translate_optimize(mapper: StatementMapper) -> None:
    relation = mapper.read_table()
    mapper.expect("REWRITE DATA")
    _read_where_clause(mapper, relation)
    _translate_procedure(mapper, relation, "optimize", {})


def translate_analyze(mapper: StatementMapper) -> None:
    if mapper.is_at_name(1):
        mapper.accept("TABLE")
    relation = mapper.read_table()
    if mapper.is_at("PARTITION"):
        skip_partition_filter(mapper)
    if mapper.accept("COMPUTE STATISTICS"):
        if mapper.accept("NOSCAN", "FOR ALL COLUMNS", "FOR COLUMNS") == "FOR COLUMNS" and not mapper.is_at_end:
            mapper.read_list(mapper.read_path)
    elif mapper.accept("WITH"):
        mapper.expect("( COLUMNS =")
        read_literal(mapper)
        mapper.expect(")")
    mapper.add_definition_change(relation, lambda _: [steps.Maintain("analyze")])
