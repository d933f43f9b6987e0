"""Pure transformations of a plan. Their results can be invalid, which `is_valid_plan` detects."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from crossberg.model.answers import compute_expected_result
from crossberg.model.probes import get_used_columns
from crossberg.model.replay import apply_step
from crossberg.model.state import CatalogState, strip_constraints
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField
from crossberg.plan.reads import Aggregate, Join, Read, Select, Source
from crossberg.plan.steps import LIBRARY, WRITER, Action, Plan, Step
from crossberg.plan.types import Field, InvalidPlanError, Row, Struct, find_field, get_type_name, walk_fields

type RowIndex = tuple[int, int]  # the index of a step, and of a row in that step's values
_ROW_WRITING_ACTIONS = steps.Insert | steps.Overwrite | steps.Merge


def truncate_plan(plan: Plan, step_index: int, read: Read | None, with_schema: bool = False) -> Plan:
    """End `plan` at `step_index`, with only `read` if that is a check, and drop earlier steps without effect.

    The checks of a named session are kept, since they fill its caches.
    """

    def has_effect(step: Step) -> bool:
        is_read_only = isinstance(step.action, steps.Prove) or (
            isinstance(step.action, steps.Check) and not step.session
        )
        return not (is_read_only or step.rejected)

    last = plan.steps[step_index]
    if read and isinstance(last.action, steps.Check):
        at = read.source.at
        check = replace(last.action, derive=False, history=(), reads=(read,))
        if with_schema:  # the schema is probed only with a derived scan
            check = replace(check, derive=not at, history=(at,) if at else (), reads=())
        last = replace(last, action=check)
    return replace(plan, steps=(*filter(has_effect, plan.steps[:step_index]), last), filters=0)


def is_valid_plan(plan: Plan) -> bool:
    catalog_state = CatalogState()
    try:
        for step in plan.steps:
            if isinstance(check := step.action, steps.Check):
                scans = (Select(Source(step.table, at)) for at in (*[None] * check.derive, *check.history))
                for read in (*scans, *check.reads):
                    _validate_read(read, catalog_state)
            catalog_state = apply_step(catalog_state, step)
    except InvalidPlanError:
        return False
    return bool(plan.steps)


def _validate_read(read: Read, catalog_state: CatalogState) -> None:
    for condition in read.where if isinstance(read, Select) else ():
        column = find_field(catalog_state.get_contents(read.source)[0], condition.path)
        if strip_constraints(column.type) != strip_constraints(condition.type):
            raise InvalidPlanError(f"The column of condition {condition} does not have type {condition.type}")
    if isinstance(read, Join):
        for side in (read.source, read.other):
            find_field(catalog_state.get_contents(side)[0], read.on)
    if (
        compute_expected_result(read, catalog_state, defaultdict(int)).absent
        and isinstance(read, Select | Aggregate)
        and read.paths
    ):
        raise InvalidPlanError(f"Source {read.source} no longer exists, so only a full scan can read it")


# Steps


def remove_step(plan: Plan, step_index: int) -> Plan:
    return replace(plan, steps=plan.steps[:step_index] + plan.steps[step_index + 1 :])


def update_step(plan: Plan, step_index: int, step: Step) -> Plan:
    return replace(plan, steps=(*plan.steps[:step_index], step, *plan.steps[step_index + 1 :]))


def unpin_last_writer(plan: Plan, default_writer: str) -> tuple[Plan, str]:
    """Make the engine of the last pinned step the writer, so that its steps are judged in the write cell.

    Returns:
        The plan with that engine's steps unpinned, and the engine, which is `default_writer` if no step is pinned.
    """
    writer = next((step.by for step in reversed(plan.steps) if step.by not in {WRITER, LIBRARY}), default_writer)
    unpinned_steps = tuple(replace(step, by=WRITER) if step.by == writer else step for step in plan.steps)
    return replace(plan, steps=unpinned_steps), writer


def assign_library_creates(plan: Plan, engine: str, missing_types: Collection[str]) -> Plan:
    """Make `engine` create each table that the library creates, unless the table has one of `missing_types`."""

    def can_assign(step: Step) -> bool:
        if step.by != LIBRARY or not isinstance(step.action, steps.Create):
            return False
        return not any(get_type_name(field.type) in missing_types for _, field in walk_fields(step.action.schema))

    return replace(plan, steps=tuple(replace(step, by=engine) if can_assign(step) else step for step in plan.steps))


def find_removable_steps(plan: Plan) -> list[int]:
    """Return step indexes in descending order, so that a step is tried before the steps that it depends on."""
    last = plan.steps[-1]
    return [
        step_index
        for step_index, step in reversed(list(enumerate(plan.steps[:-1])))
        if not (step.table == last.table and isinstance(steps.unwrap_action(step.action), steps.Create))
    ]


def keep_required_steps(plan: Plan, keep_data: bool) -> Plan:
    """Keep the steps that the last step needs to be valid, and with `keep_data` the first step that adds rows."""
    data_index = next((step_index for step_index, _, _ in get_written_rows(plan)), None) if keep_data else None
    for step_index in find_removable_steps(plan):
        if step_index != data_index and is_valid_plan(smaller := remove_step(plan, step_index)):
            plan = smaller
    return plan


def remove_unused_marks(plan: Plan) -> Plan:
    for step_index in find_removable_steps(plan):
        is_mark = isinstance(plan.steps[step_index].action, steps.Mark)
        if is_mark and is_valid_plan(smaller := remove_step(plan, step_index)):
            plan = smaller
    return plan


def remove_layout(plan: Plan) -> Plan:
    """Create the tables without partitions, sort order, properties or comment."""
    if any(isinstance(step.action, steps.Overwrite) for step in plan.steps):  # its filter names partitions
        return plan

    def simplify_action(action: Action) -> Action:
        return (
            replace(action, spec=(), order=(), properties=(), comment=None)
            if isinstance(action, steps.Create)
            else action
        )

    return _replace_actions(plan, (simplify_action(step.action) for step in plan.steps))


def _replace_actions(plan: Plan, actions: Iterable[Action | None]) -> Plan:
    pairs = zip(plan.steps, actions, strict=True)
    return replace(plan, steps=tuple(replace(step, action=action) for step, action in pairs if action))


# Rows


def get_written_rows(plan: Plan) -> Iterator[tuple[int, Struct, tuple[Row, ...]]]:
    for step_index, step in enumerate(plan.steps):
        if isinstance(step.action, _ROW_WRITING_ACTIONS):
            yield step_index, step.action.values.columns, step.action.values.rows


def get_all_rows(plan: Plan) -> list[RowIndex]:
    return [(step_index, index) for step_index, _, rows in get_written_rows(plan) for index in range(len(rows))]


def get_first_rows(plan: Plan) -> set[RowIndex]:
    return {(step_index, 0) for step_index, _, _ in get_written_rows(plan)}


def keep_rows(plan: Plan, row_indexes: Collection[RowIndex]) -> Plan:
    """Keep only the given rows, and remove each step that is left without rows."""

    def filter_rows(step_index: int, action: Action) -> Action | None:
        if not isinstance(action, _ROW_WRITING_ACTIONS):
            return action
        rows = tuple(row for index, row in enumerate(action.values.rows) if (step_index, index) in row_indexes)
        return replace(action, values=replace(action.values, rows=rows)) if rows else None

    return _replace_actions(plan, (filter_rows(step_index, step.action) for step_index, step in enumerate(plan.steps)))


# Columns


def get_all_columns(plan: Plan) -> dict[str, Field]:
    """Return the top-level columns by their original names."""
    fields: list[Field] = []
    for step in plan.steps:
        match step.action:
            case steps.Create(schema):
                fields += schema.fields
            case steps.AddColumn((), field):
                fields.append(field)
    return {field.name: field for field in fields}


def get_named_columns(action: Action) -> set[str]:
    """Return the top-level columns that `action` refers to, except those that it only inserts values into."""
    match action:
        case steps.Create(spec=spec, order=order):
            return _get_source_columns(spec) | {f.path[0] for f in order}
        case steps.SetOrder(order):
            return {f.path[0] for f in order}
        case steps.ChangeSpec(drop, add):
            return _get_source_columns(filter(None, (drop, add)))
        case steps.AddColumn(parent, field):
            return {(*parent, field.name)[0]}
        case steps.MoveColumn((name,), str(after)):
            return {name, after}
        case steps.Update(values, where):
            return {*values.columns.names, *(c.path[0] for c in where)}
        case steps.EqualityDelete(values):
            return set(values.columns.names)
        case steps.Delete(where) | steps.InsertFrom(_, where) | steps.Overwrite(_, where):
            return {condition.path[0] for condition in where}
        case steps.Check(reads=reads):
            return {name for read in reads for name in _get_read_columns(read)}
        case _ if isinstance(action, steps.SchemaChange) and not isinstance(action, steps.AddColumn):
            return {action.path[0]}
    return set()


def _get_source_columns(spec: Iterable[PartitionField]) -> set[str]:
    return {path[0] for field in spec for path in field.sources}


def _get_read_columns(read: Read) -> set[str]:
    if isinstance(read, Join):
        return {read.on[0]}
    return get_used_columns(read) if isinstance(read, Select | Aggregate) else set()


def keep_columns(plan: Plan, column_names: Collection[str]) -> Plan:
    """Keep `column_names`, each table's first column, and the columns that select the rows of a change or a read."""
    names = set(column_names)
    for step in plan.steps:
        if isinstance(step.action, steps.Create):
            names.add(step.action.schema.names[0])
        elif isinstance(step.action, steps.RowChange | steps.Check):
            names |= get_named_columns(step.action)
    renames = [
        {step.action.path[0], step.action.name}
        for step in plan.steps
        if isinstance(step.action, steps.RenameColumn) and len(step.action.path) == 1
    ]
    for _ in renames:  # a renamed column is kept under all of its names
        names = names.union(*(pair for pair in renames if pair & names))
    return _replace_actions(plan, (_project_action(step.action, names) for step in plan.steps))


def _project_action(action: Action, names: set[str]) -> Action | None:
    if isinstance(action, steps.Create):
        return replace(
            action,
            schema=Struct(tuple(f for f in action.schema.fields if f.name in names)),
            spec=tuple(f for f in action.spec if _get_source_columns([f]) <= names),
            order=tuple(f for f in action.order if f.path[0] in names),
        )
    if isinstance(action, steps.ChangeSpec):
        drop, add = (f if f and _get_source_columns([f]) <= names else None for f in (action.drop, action.add))
        return steps.ChangeSpec(drop, add) if drop or add else None
    if isinstance(action, _ROW_WRITING_ACTIONS):
        kept = [index for index, name in enumerate(action.values.columns.names) if name in names]
        columns = Struct(tuple(action.values.columns.fields[index] for index in kept))
        rows = tuple(tuple(row[index] for index in kept) for row in action.values.rows)
        return replace(action, values=steps.Rows(columns, rows)) if kept else None
    return action if get_named_columns(action) <= names else None
