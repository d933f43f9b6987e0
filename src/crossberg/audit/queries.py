"""Compares the engines' results of --query by checksum, without fetching the rows."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from crossberg.audit.calibration import ChecksumCalibration
from crossberg.audit.comparison import Comparison, map_engines
from crossberg.audit.outcomes import AuditOutcomes
from crossberg.audit.row_sources import EngineRowSource, QueryFailedError
from crossberg.judge.observations import Failed
from crossberg.model.checksums import get_projections
from crossberg.plan.parser import parse_type
from crossberg.plan.predicates import Predicate
from crossberg.plan.types import FLOATING, LONG, PRIMITIVES, STRING, Field, InvalidPlanError, Primitive, Struct, Type


def compare_query_results(
    query: str,
    table_sources: Mapping[str, EngineRowSource],
    scope: Predicate,
    outcomes: AuditOutcomes,
    calibration: ChecksumCalibration,
    reserve_scan: Callable[[Predicate], bool],
    log: Callable[[str], None],
) -> None:
    """Compare the row count and checksums of `query`, with its `{table}` limited to `scope`."""
    sources = {name: _create_query_source(query, source, scope) for name, source in table_sources.items()}
    fetched = map_engines(sources, lambda name: _fetch_columns(sources[name], outcomes))
    columns_by_engine = {name: columns for name, columns in fetched.items() if columns}
    name_lists = {tuple(column for column, _ in columns) for columns in columns_by_engine.values()}
    if len(name_lists) > 1 or any(len(set(names)) < len(names) for names in name_lists):
        reason = "the column names of --query are duplicated or differ between engines; give each a unique name with AS"
        outcomes.record_incomplete("query", "query", reason)
        return
    fields, rescaled = [], set()
    for index, column in enumerate(next(iter(name_lists), ())):
        reported_types = {name: columns[index][1] for name, columns in columns_by_engine.items()}
        types = {_normalize_type(text, sources[name]) for name, text in reported_types.items()}
        description = f"{column} is {', '.join(f'{text} in {name}' for name, text in reported_types.items())}"
        if (common_type := _find_common_type(types)) is None:
            remedy = "cast it to a decimal, an integer or a string"
            outcomes.record_incomplete(f"checksum of {column}", "query", f"not compared: {description}; {remedy}")
            continue
        fields.append(Field(column, common_type))
        if len(types) > 1:
            rescaled.add(column)
            outcomes.notes[None].append(f"The column {description}. It was compared as {common_type}.")
    cast_sources = {name: _cast_columns(sources[name], fields, rescaled) for name in columns_by_engine}
    comparison = Comparison(cast_sources, None, (), outcomes, calibration, lambda _: reserve_scan(scope), log)
    comparison.compare_metrics(tuple(get_projections(Struct(tuple(fields)))), [])


def _find_common_type(types: Collection[Type | None]) -> Type | None:
    """Return a type that holds the values of all `types` exactly. A sum of floats depends on their order."""
    exact_types = [type_ for type_ in types if isinstance(type_, Primitive) and type_.name not in FLOATING]
    if len(exact_types) < len(types):
        return None
    if len(exact_types) == 1:
        return exact_types[0]
    if all(type_.name in {"long", "decimal"} for type_ in exact_types):
        return Primitive("decimal", (38, max(type_.args[1] for type_ in exact_types if type_.args)))
    return None


def _cast_columns(source: EngineRowSource, fields: Sequence[Field], rescaled: Collection[str]) -> EngineRowSource:
    """Return `source` with the decimal columns named in `rescaled` cast to their types in `fields`."""
    if not rescaled:
        return source
    outputs = []
    for field in fields:
        name = source.connection.dialect.quote_identifier(field.name)
        outputs.append(f"CAST({name} AS {field.type}) AS {name}" if field.name in rescaled else name)
    return replace(source, relation=f"({source.render_select(outputs, ())}) rescaled")


def _create_query_source(query: str, source: EngineRowSource, scope: Predicate) -> EngineRowSource:
    table = f"({source.render_select(['*'], scope)})" if scope else source.relation
    return replace(source, relation=f"(\n{query.replace('{table}', table)}\n) q")


def _fetch_columns(source: EngineRowSource, outcomes: AuditOutcomes) -> list[tuple[str, str]]:
    """Return the name and reported type of each column, or an empty list if the query fails."""
    try:
        result = source.execute_query(source.render_schema_query())
    except QueryFailedError as error:
        # This is no engine fault: the user's query may be in another engine's dialect.
        failed = Failed("infrastructure", f"the engine rejects --query: {error.failed.message}")
        outcomes.record_failure(source.connection.name, "query", "schema", failed, error.statement)
        return []
    return [(name.lower(), type_text) for name, type_text in result.columns]


def _normalize_type(reported_type: str, source: EngineRowSource) -> Type | None:
    """Drop the width of a number or string, which is engine-specific. Return None for a type without a checksum."""
    if re.fullmatch(r"(tiny|small|big)?int(eger)?", reported_type):
        return LONG
    if re.fullmatch(r"varchar(\(\d+\))?|string", reported_type):
        return STRING
    try:
        type_ = parse_type(reported_type, source.connection.dialect.REPORTED_TYPES)
    except InvalidPlanError:
        return None
    if not isinstance(type_, Primitive) or type_.name not in PRIMITIVES:
        return None
    return replace(type_, args=(38, type_.args[1])) if type_.name == "decimal" else type_
