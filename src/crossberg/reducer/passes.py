"""Generators of smaller candidate plans. Each candidate costs a table, so each pass yields the likeliest first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from crossberg.judge.probe_id import Topic
from crossberg.model.traits import TableHistory
from crossberg.plan import steps
from crossberg.plan.reads import Lineage, Metadata, Query
from crossberg.plan.steps import LIBRARY, WRITER, Plan
from crossberg.plan.types import Field, Struct, get_children, map_fields
from crossberg.reducer import transforms
from crossberg.reducer.suspects import find_differing_rows, find_suspect_columns, find_suspect_rows
from crossberg.reducer.target import FailureTarget


def is_viable_candidate(candidate: Plan, plan: Plan, target: FailureTarget) -> bool:
    """Return whether `candidate` is valid, and still has the failed step or some of the rows that were wrong."""
    if not transforms.is_valid_plan(candidate):
        return False
    if target.probe_id.kind == "write":
        return type(candidate.steps[-1].action) is type(plan.steps[-1].action)
    needs_rows = (target.read and not target.is_schema_probe) or target.probe_id.topic is Topic.STORED_ROWS
    return not needs_rows or any(transforms.get_written_rows(candidate)) or not any(transforms.get_written_rows(plan))


# Passes for any plan


def generate_combined_candidate(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    yield _apply_all_reductions(plan, target)


def generate_single_reductions(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    """Yield candidates that each reduce only one of columns, rows, layout and steps."""
    if not _has_explicit_expectation(plan, target):
        yield from (candidate for candidate in _generate_reductions(plan, target) if candidate != plan)


def _apply_all_reductions(plan: Plan, target: FailureTarget) -> Plan:
    if _has_explicit_expectation(plan, target):
        return plan
    if not _has_raw_text(plan):
        plan = _select_if_viable(transforms.keep_rows(plan, find_suspect_rows(plan, target)), plan, target)
        plan = _select_if_viable(transforms.keep_columns(plan, find_suspect_columns(plan, target)), plan, target)
    verdict = target.judgement.verdict
    if verdict == "refused" or (verdict == "error" and not target.read):
        ends_in_insert = isinstance(plan.steps[-1].action, steps.Insert)
        keep_data = target.read is not None or (verdict == "error" and not ends_in_insert)
        plan = transforms.keep_required_steps(plan, keep_data)
    return plan


def _generate_reductions(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    if not _has_raw_text(plan):
        suspects = find_suspect_columns(plan, target)
        yield transforms.keep_columns(plan, suspects)
        for columns in _split_in_half([name for name in transforms.get_all_columns(plan) if name not in suspects][1:]):
            yield transforms.keep_columns(plan, {*suspects, *columns})
        yield transforms.keep_rows(plan, find_suspect_rows(plan, target))
        yield transforms.keep_rows(plan, find_differing_rows(plan, target))
        if len(all_rows := transforms.get_all_rows(plan)) > 2:
            yield from (transforms.keep_rows(plan, rows) for rows in _split_in_half(all_rows))
        yield transforms.remove_layout(plan)
    yield transforms.keep_required_steps(plan, keep_data=True)
    yield from (transforms.remove_step(plan, index) for index in transforms.find_removable_steps(plan))


def _split_in_half[T](items: Sequence[T]) -> list[Sequence[T]]:
    return [items[: len(items) // 2], items[len(items) // 2 :]] if len(items) > 1 else []


def _select_if_viable(candidate: Plan, plan: Plan, target: FailureTarget) -> Plan:
    return candidate if is_viable_candidate(candidate, plan, target) else plan


def _has_explicit_expectation(plan: Plan, target: FailureTarget) -> bool:
    """Return whether the author stated the expected result, which a correct engine would fail on a smaller plan."""
    last_step = plan.steps[-1]
    if last_step.rejected or isinstance(last_step.action, steps.Prove) or isinstance(target.read, Metadata | Lineage):
        return True
    return target.judgement.verdict == "wrong" and _has_raw_text(plan)


def _has_raw_text(plan: Plan) -> bool:
    """Return whether `plan` has a handwritten statement, from which no row or column can be removed."""
    return any(
        isinstance(action, steps.Raw | steps.Spelled)
        or (isinstance(action, steps.Check) and any(isinstance(read, Query) for read in action.reads))
        for action in (step.action for step in plan.steps)
    )


# Passes for generated plans


def generate_large_reductions(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    combined = _apply_all_reductions(plan, target)
    yield transforms.keep_required_steps(combined, keep_data=True)
    yield combined
    yield transforms.keep_columns(plan, find_suspect_columns(plan, target))


def remove_each_column(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    names = set(transforms.get_all_columns(plan))
    return (transforms.keep_columns(plan, names - {name}) for name in sorted(names))


def remove_each_step(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    """Remove one step at a time, except an insert whose snapshot the next step marks."""
    for index in reversed(transforms.find_removable_steps(plan)):
        if not isinstance(plan.steps[index + 1].action, steps.Mark):
            yield transforms.remove_step(plan, index)
    if target.probe_id.kind == "stored" and len(plan.steps) > 1 and plan.steps[-2].by == target.get_engine(plan):
        yield transforms.remove_step(plan, len(plan.steps) - 1)


def fold_changes_into_create(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    """Replace a prefix of the steps with a CREATE of the resulting table, whose columns later rows may need."""
    for index in reversed(range(1, len(plan.steps) - 1)):
        if isinstance(plan.steps[index].action, steps.SchemaChange | steps.TableChange):
            table = TableHistory.from_steps(plan.steps[: index + 1]).table
            schema = Struct(get_children(map_fields(table.schema, lambda f: Field(f.name, f.type, f.required))))
            properties = tuple(table.properties.items())
            create = steps.Create(schema, table.format, table.version, table.spec, table.order, properties)
            yield replace(plan, steps=(replace(plan.steps[0], action=create), *plan.steps[index + 1 :]))


def replace_writes_with_inserts(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    for index, step in enumerate(plan.steps):
        if isinstance(step.action, steps.Overwrite | steps.Merge):
            yield transforms.update_step(plan, index, replace(step, action=steps.Insert(step.action.values)))


def remove_each_row(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    """Keep only each step's first row; then remove one row at a time from each step that has several."""
    all_rows = set(transforms.get_all_rows(plan))
    yield transforms.keep_rows(plan, transforms.get_first_rows(plan))
    for step_index, _, rows in transforms.get_written_rows(plan):
        if len(rows) > 1:
            yield from (transforms.keep_rows(plan, all_rows - {(step_index, index)}) for index in range(len(rows)))


def reset_each_setting(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    create = plan.steps[0].action
    assert isinstance(create, steps.Create)
    # An overwrite depends on the partitions.
    removable_fields = () if any(isinstance(step.action, steps.Overwrite) for step in plan.steps) else create.spec
    for simplified in (
        replace(create, properties=(), order=()),
        replace(create, properties=()),
        replace(create, order=()),
        *(replace(create, spec=tuple(f for f in create.spec if f != removed)) for removed in removable_fields),
        replace(create, format="parquet"),
        replace(create, version=2),
    ):
        yield transforms.update_step(plan, 0, replace(plan.steps[0], action=simplified))


def pin_to_one_engine(plan: Plan, target: FailureTarget) -> Iterator[Plan]:
    """Give all steps to one engine, so that the repro needs no second engine and no library step, which has no SQL."""
    failed_engine = target.get_engine(plan)
    for engine in failed_engine, *dict.fromkeys(step.by for step in plan.steps if step.by not in {WRITER, LIBRARY}):
        pinned_steps = tuple(
            step
            if steps.is_observation(step) or isinstance(step.action, steps.EqualityDelete)
            else replace(step, by=engine)
            for step in plan.steps
        )
        if pinned_steps == plan.steps:
            return
        if target.reader or engine == failed_engine:
            yield replace(plan, steps=pinned_steps)
    if plan.steps[0].by == LIBRARY:
        _, writer = target.resolve_writer(plan)
        yield transforms.update_step(plan, 0, replace(plan.steps[0], by=writer))
