"""Takes from the stored table what the model cannot predict about a step."""

from dataclasses import replace
from typing import NamedTuple

from crossberg.executor.context import ExecutionContext
from crossberg.executor.results import PlanAbortedError
from crossberg.judge.probe_id import Topic
from crossberg.judge.references import judge_not_checked
from crossberg.judge.stored import InspectedTable, InspectionSkipped
from crossberg.judge.verdicts import Judgement
from crossberg.model.evolution import translate_field_ids
from crossberg.model.resolution import Resolution
from crossberg.plan import steps
from crossberg.plan.limits import MAX_ROWS
from crossberg.plan.reads import Point
from crossberg.plan.types import Row, Struct, format_path, walk_fields


class ResolvedStep(NamedTuple):
    resolution: Resolution | None = None
    judgements: tuple[tuple[Topic, Judgement], ...] = ()  # of what the inspection after the step cannot judge


def create_unchecked_step(resolution: Resolution, subject: str, reason: str) -> ResolvedStep:
    return ResolvedStep(resolution, ((Topic.NOT_CHECKED, judge_not_checked(subject, reason)),))


def create_abort_error(reason: str) -> PlanAbortedError:
    return PlanAbortedError(judge_not_checked("the remaining steps", reason))


def inspect_current_table(context: ExecutionContext, key: str) -> InspectedTable | InspectionSkipped:
    """Inspect the table without binding its snapshots, which the model may not have yet."""
    entry = context.inspector.load_entry(context.namespace, context.scene.get_table_name(key))
    if not entry or not entry.metadata_location:
        return InspectionSkipped("it is not an Iceberg table")
    return context.inspector.inspect_table(entry)


def require_table(key: str, stored: InspectedTable | InspectionSkipped) -> InspectedTable:
    if isinstance(stored, InspectionSkipped):
        raise create_abort_error(f"the inspector cannot read table {key}: {stored.reason}")
    if (row_count := len(stored.rows or ())) > MAX_ROWS:  # only a write that the model cannot replay gets this far
        raise create_abort_error(f"table {key} has {row_count:,} rows, which exceeds the limit of {MAX_ROWS:,}")
    return stored


def require_rows(key: str, stored: InspectedTable) -> tuple[Row, ...]:
    if stored.rows is None:
        raise create_abort_error(f"the inspector cannot read the rows of table {key}: {stored.skip_reason}")
    return stored.rows


def adopt_definition(stored: InspectedTable, schema: Struct) -> steps.Create:
    format_ = stored.properties.get("write.format.default", "parquet").lower()
    return steps.Create(schema, format_, stored.version, stored.spec, stored.order)


def fill_defaults(action: steps.Create, stored: InspectedTable) -> steps.Create:
    """Take the format and version that the statement of `action` left to the engine."""
    adopted = adopt_definition(stored, action.schema)
    return replace(action, format=action.format or adopted.format, version=action.version or adopted.version)


def bind_layout(action: steps.Create, schema: Struct) -> steps.Create:
    """Give `action` the `schema` of its query, and spell its partition and sort columns as that does."""
    paths = {format_path(path).lower(): path for path, _ in walk_fields(schema)}
    spec = (replace(f, sources=tuple(paths.get(format_path(p).lower(), p) for p in f.sources)) for f in action.spec)
    order = (replace(f, path=paths.get(format_path(f.path).lower(), f.path)) for f in action.order)
    return replace(action, schema=schema, spec=tuple(spec), order=tuple(order))


def adopt_changes(context: ExecutionContext, key: str, before: InspectedTable, after: InspectedTable) -> Resolution:
    """Return the definition and history of `after`, in the model's field ids and commit numbers."""
    table, entry = context.catalog_state.get_table(key), after.catalog_entry
    snapshot_ids = {number: id_ for number, id_ in context.snapshot_ids.items() if number in table.commits}
    numbers = {id_: number for number, id_ in snapshot_ids.items()}
    if "main" in entry.refs:
        numbers[entry.refs["main"][1]] = context.catalog_state.commit_count + 1
    refs = []
    for name, (kind, snapshot_id) in entry.refs.items():
        if snapshot_id not in numbers:
            raise create_abort_error(f"{kind} {name} of table {key} is at a snapshot whose rows are not known")
        if name != "main":
            refs.append((Point(kind, name), numbers[snapshot_id]))
    return Resolution(
        definition=adopt_definition(after, translate_field_ids(after.schema, before.schema, table.schema)),
        refs=tuple(refs),
        expired_commits=tuple(number for number, id_ in snapshot_ids.items() if id_ not in entry.snapshots),
    )
