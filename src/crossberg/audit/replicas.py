"""Builds a replica scenario: a table with the user's definition and history, filled with edge values."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crossberg.audit.history import reconstruct_definition_history
from crossberg.audit.tables import AuditedTable, TableName
from crossberg.inspector import EQUALITY_DELETES
from crossberg.judge.signatures import compute_digest
from crossberg.language.code_generator import generate_scenario_source
from crossberg.language.edge_values import get_edge_values
from crossberg.model.traits import TableHistory, Traits
from crossberg.plan import steps
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Point
from crossberg.plan.steps import LIBRARY, SETUP, WRITER, Action, Plan, Step
from crossberg.plan.types import (
    FLOATING,
    PRIMITIVES,
    UNORDERED,
    Field,
    InvalidPlanError,
    Primitive,
    Struct,
    find_field,
    get_type_name,
    walk_fields,
)
from crossberg.plan.values import coerce_value
from crossberg.results.findings import Finding
from crossberg.results.trait_matcher import TraitMatcher

REPLICA_DIRECTORY = "twins"
# The setup engine cannot declare these types.
_LIBRARY_ONLY_TYPES = {"time", "uuid", "fixed", "timestamp_ns", "timestamptz_ns", *UNORDERED}


def create_replica_plan(table: AuditedTable) -> Plan:
    """Replay the table's history as setup. The writer then appends, and performs each operation in that history."""
    history, plan_steps = TableHistory(), list[Step]()

    def add_step(action: Action, by: str = WRITER) -> None:
        nonlocal history
        history = history.apply_step(step := Step(action, by=by))
        plan_steps.append(step)

    for number, stage in enumerate(reconstruct_definition_history(table)):
        if number:
            add_step(_create_insert(history, "plain"), SETUP)
            add_step(steps.Mark(f"version{number}"))
        for action in stage:
            add_step(action, _choose_setup_engine(action))
    add_step(_create_insert(history, "plain"))
    add_step(steps.Check(history=tuple(point for point in history.table.points if point.kind == "snapshot")[:1]))
    for action, by in _create_row_changes(table, history):
        with suppress(InvalidPlanError):
            add_step(action, by)
    if not isinstance(plan_steps[-1].action, steps.Check):
        add_step(steps.Check())
    add_step(_create_insert(history, "limits"))
    add_step(steps.Check())
    return Plan(tuple(plan_steps), filters=12)


def write_replica_scenario(name: TableName, replica: Plan, output_directory: Path) -> Path:
    """Write `replica` as a scenario file under `output_directory`, and return its path."""
    stem = re.sub("[^a-z0-9_]+", "-", str(name).lower())
    if stem != str(name).replace(".", "-"):  # two names can have the same stem
        stem += f"-{compute_digest(str(name))[:4]}"
    path = output_directory / REPLICA_DIRECTORY / f"{stem}.py"
    path.parent.mkdir(exist_ok=True)
    title = f"A table like {name}, with none of its data."
    path.write_text(generate_scenario_source(f"twins/{stem}", "twins", title, replica), encoding="utf-8")
    return path


def get_table_traits(table: AuditedTable, replica: Plan) -> Traits:
    summaries = (snapshot.get("summary", {}) for snapshot in table.metadata.document.get("snapshots", ()))
    writers = {f"by:{summary['engine-name']}" for summary in summaries if "engine-name" in summary}
    mapped = ["name-mapping"] * bool(table.metadata.name_mapping)
    return (
        TableHistory.from_steps(replica.steps).traits
        | writers
        | {*mapped, *(file.data_file.format for file in table.data_files)}
    )


def find_applicable_findings(matcher: TraitMatcher, table: AuditedTable, replica: Plan) -> list[Finding]:
    """Return the findings that can affect the table. With `widen`, a type trait refers to the widened column."""
    widened_types, history = set(), TableHistory()
    for step in replica.steps:
        if isinstance(step.action, steps.Widen):
            widened_types |= {
                get_type_name(find_field(history.table.schema, step.action.path).type),
                get_type_name(step.action.type),
            }
        history = history.apply_step(step)
    traits = get_table_traits(table, replica)
    other_types = PRIMITIVES - widened_types
    of_widened_columns = frozenset(trait for trait in traits if trait.rpartition(":")[2] not in other_types)
    findings = {
        f.id: f
        for trait_set in (traits - {"widen"}, of_widened_columns)
        for f in matcher.find_applicable_findings(trait_set)
    }
    return sorted(findings.values(), key=lambda finding: (finding.verdict != "wrong", finding.id))


def _choose_setup_engine(action: Action) -> str:
    fields = walk_fields(action.schema if isinstance(action, steps.Create) else Struct(()))
    return LIBRARY if any(get_type_name(f.type) in _LIBRARY_ONLY_TYPES for _, f in fields) else SETUP


def _create_insert(history: TableHistory, group: str) -> steps.Insert:
    """Insert the edge values of `group`. A leading integer column is a sequence, so a fault affects one column."""
    schema = history.table.schema
    rows = [coerce_value(row, schema) for row in get_edge_values(schema, group)]
    if get_type_name(schema.fields[0].type) in {"int", "long"}:
        first = max((row[0] for row in history.table.get_rows() if row[0] is not None), default=0) + 1
        rows = [(number, *row[1:]) for number, row in enumerate(rows, first)]
    return steps.Insert(steps.Rows(schema, tuple(rows)))


def _create_row_changes(table: AuditedTable, history: TableHistory) -> Iterator[tuple[Action, str]]:
    state, operations = history.table, {snapshot.operation for snapshot in table.catalog_entry.snapshots.values()}
    sources = {path[0] for field in state.spec for path in field.sources}
    comparable = [(index, field) for index, field in enumerate(state.schema.fields) if _is_comparable(field)]
    rows = state.get_rows()
    if comparable:
        index, column = min(comparable, key=lambda pair: pair[1].name in sources)
        first, second, third = (row[index] for row in (rows * 3)[:3])

        def create_predicate(value: object) -> tuple[Condition]:
            return (Condition((column.name,), column.type, *(("IS NULL",) if value is None else ("=", (value,)))),)

        if any(delete.content == EQUALITY_DELETES for delete in table.delete_files):
            yield steps.EqualityDelete(steps.Rows(Struct((column,)), ((third,),))), LIBRARY
        if operations & {"delete", "overwrite"} or table.delete_files:
            yield steps.Delete(create_predicate(first)), WRITER
        if "overwrite" in operations:
            yield (
                steps.Update(steps.Rows(Struct(state.schema.fields[-1:]), (rows[0][-1:],)), create_predicate(second)),
                WRITER,
            )
    if "replace" in operations:
        yield steps.Maintain("compact"), WRITER
    for ref_kind in sorted({ref_kind for name, (ref_kind, _) in table.catalog_entry.refs.items() if name != "main"}):
        yield steps.CreateRef(Point(ref_kind, f"a_{ref_kind}")), SETUP


def _is_comparable(column: Field) -> bool:
    return isinstance(column.type, Primitive) and column.type.name not in UNORDERED | FLOATING
