"""Heuristics for the columns and rows that a failure depends on."""

import re

from crossberg.plan.reads import Aggregate, Select
from crossberg.plan.steps import Plan
from crossberg.plan.types import get_type_name, walk_addressable_fields
from crossberg.plan.values import format_value, get_value_at
from crossberg.reducer import transforms
from crossberg.reducer.target import FailureTarget
from crossberg.reducer.transforms import RowIndex


def find_suspect_columns(plan: Plan, target: FailureTarget) -> set[str]:
    """Return the columns of the probe or the failed step; else one that the failure mentions; else any step's."""
    if not target.read and target.probe_id.column:
        return {target.probe_id.column.partition(".")[0]}
    if named_columns := transforms.get_named_columns(plan.steps[-1].action):
        return named_columns
    words = _get_mentioned_words(target)
    for name, field in list(transforms.get_all_columns(plan).items())[1:]:
        if {name.lower(), get_type_name(field.type)} & words:
            return {name}
    return {name for step in plan.steps for name in transforms.get_named_columns(step.action)}


def keep_suspect_columns(plan: Plan, target: FailureTarget) -> Plan:
    """Remove all but the suspect columns from `plan`, unless that makes it invalid."""
    narrowed_plan = transforms.keep_columns(plan, find_suspect_columns(plan, target))
    return narrowed_plan if transforms.is_valid_plan(narrowed_plan) else plan


def _get_mentioned_words(target: FailureTarget) -> set[str]:
    """Return the words of the engine's error, or of the schema fields or settings that differ."""
    judgement = target.judgement
    if judgement.verdict != "wrong":
        text = judgement.message.partition("\n")[0]
    elif target.missing_rows or target.unexpected_rows:
        return set()
    else:
        text = " ".join((*judgement.missing, *judgement.unexpected))
    return set(re.findall(r"\w+", text.lower()))


def find_differing_rows(plan: Plan, target: FailureTarget) -> set[RowIndex]:
    """Return the first written rows that differ, identified by their first value; else each step's first row."""
    keys = [row[0] for row in (*target.missing_rows[:1], *target.unexpected_rows)]
    keys = keys[:1] if keys and keys[0] in keys[1:] else keys[:2]
    differing_rows = {
        (step_index, row_index)
        for step_index, columns, rows in transforms.get_written_rows(plan)
        for row_index, row in enumerate(rows)
        if format_value(row[0], columns.fields[0].type) in keys and not isinstance(target.read, Aggregate)
    }
    return differing_rows or transforms.get_first_rows(plan)


def find_suspect_rows(plan: Plan, target: FailureTarget) -> set[RowIndex]:
    """Return the differing rows, and the rows that hold a filter's literals or an aggregate's results.

    A filter or an aggregate can fail because of a file's statistics, which depend on more than the differing row.
    """
    match target.read:
        case Select(where=where):
            differing_rows = find_differing_rows(plan, target)
            bounds = {(c.path, format_value(value, c.type)) for c in where for value in c.values[:1]}
        case Aggregate(paths=paths):
            results, differing_rows = (*target.missing_rows, *target.unexpected_rows), set()
            bounds = {(path, value) for path in paths for row in results for value in row[1:]}
        case _:
            return find_differing_rows(plan, target)
    rows_by_bound = {
        (path, value): (step_index, row_index)
        for step_index, columns, rows in transforms.get_written_rows(plan)
        for path, field in walk_addressable_fields(columns)
        for row_index, row in enumerate(rows)
        if (path, value := format_value(get_value_at(row, columns, path), field.type)) in bounds
    }
    return differing_rows | set(rows_by_bound.values()) or find_differing_rows(plan, target)
