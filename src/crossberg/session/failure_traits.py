"""Derive the traits of a failed probe from its plan, so that the failure can be matched to a finding's `when`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from crossberg.executor import ProbeResult
from crossberg.model import traits
from crossberg.model.traits import TableHistory, Traits
from crossberg.plan import steps
from crossberg.plan.reads import Aggregate, Query, ReferenceQuery, Select
from crossberg.plan.steps import Plan, Step
from crossberg.plan.types import InvalidPlanError
from crossberg.reducer import is_valid_plan, keep_columns

_SELECT_STAR = re.compile(r"[\s.]\*\s*(,|FROM\b)", re.IGNORECASE)


def get_failure_traits(plan: Plan, probe_result: ProbeResult, actor_engines: Mapping[str, str]) -> Traits:
    """Return the traits of the tables and the statement of `probe_result`, or none if the plan does not tell them.

    Args:
        plan: The plan that produced `probe_result`.
        probe_result: A failed probe.
        actor_engines: The engine of each role, such as `steps.WRITER`.
    """
    executed_steps = [
        replace(step, action=steps.unwrap_action(step.action), by=actor_engines.get(step.by, step.by))
        for step in replace(plan, steps=plan.steps[: probe_result.step_index + 1]).flatten_steps()
    ]
    if not executed_steps:
        return frozenset()
    try:
        found = _get_history_traits(executed_steps, probe_result)
    except InvalidPlanError:  # a step depends on what an earlier one did at run time
        return frozenset()
    if difference := probe_result.judgement.rows:
        found |= traits.get_row_traits(steps.Rows(difference.columns, difference.missing))
    return found | (traits.get_read_traits(probe_result.read) if probe_result.read else frozenset())


def _get_history_traits(executed_steps: Sequence[Step], probe_result: ProbeResult) -> Traits:
    read, last_step = probe_result.read, executed_steps[-1]
    sources = read.text.sources if isinstance(read, ReferenceQuery) else [read.source] if read else []
    keys = {source.table for source in sources} or {last_step.table}
    tables = probe_result.catalog_state.tables if probe_result.catalog_state else {}
    tables = {key: tables[key] for key in keys if key in tables}
    writes = Plan(tuple(step for step in executed_steps if not isinstance(step.action, steps.Check | steps.Prove)))
    columns = _find_suspect_columns(probe_result, {name for table in tables.values() for name in table.schema.names})
    if columns and is_valid_plan(narrowed := keep_columns(writes, columns)):
        writes = narrowed
    if probe_result.kind == "write":
        found = TableHistory.from_steps(writes.steps[:-1], last_step.table).get_step_traits(last_step)
    else:
        found = frozenset().union(*(TableHistory.from_steps(writes.steps, key).traits for key in keys))
    if probe_result.kind == "stored":
        found |= _get_uninspected_changes(executed_steps)
    if any(isinstance(step.action, steps.Unmodelled) for step in writes.steps):  # only the run knows their result
        found = found.union(*(traits.get_state_traits(t, columns) for t in tables.values() if t.is_iceberg))
    return found


def _get_uninspected_changes(executed_steps: Sequence[Step]) -> Traits:
    """Return the `do:` traits of the last actor's consecutive steps, since the table is inspected only after all."""
    last_step = executed_steps[-1]
    history, changes = TableHistory(key=last_step.table), set[str]()
    for step in executed_steps:
        if step is not last_step and (steps.is_observation(step) or step.by != last_step.by):
            changes.clear()
        elif step.table == last_step.table:
            changes |= history.get_change_traits(step.action)
        if not steps.is_observation(step) or isinstance(step.action, steps.Mark):
            history = history.apply_step(step)
    return frozenset(f"do:{change}" for change in changes)


def _find_suspect_columns(probe_result: ProbeResult, column_names: Collection[str]) -> set[str]:
    """Return the top-level columns that a wrong result depends on, or none if it may depend on any."""
    read = probe_result.read
    # In history, one column can be wrong because of a change to another.
    if probe_result.judgement.verdict != "wrong" or (read and read.source.at):
        return set()
    if column := probe_result.probe_id.column:
        return {column.partition(".")[0]}
    match read:
        case Select(_, paths, where):
            return {condition.path[0] for condition in where} or {path[0] for path in paths}
        case Aggregate(_, paths):
            return {path[0] for path in paths}
        case Query() | ReferenceQuery() if not _SELECT_STAR.search(str(read.text)):
            words = set(re.findall(r"\w+", str(read.text).lower()))
            return {name for name in column_names if name.lower() in words}
    return set()
