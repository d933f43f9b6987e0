"""Apply the steps of a plan to the catalog state."""

from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import count, permutations
from typing import Any

from crossberg.model.answers import validate_check
from crossberg.model.evolution import assign_field_ids, evolve_schema, reuse_field_ids, validate_table
from crossberg.model.history import change_history, expire_snapshots
from crossberg.model.resolution import Resolution
from crossberg.model.rows import RowChangeResult, Rows, change_rows, mark_rewritable
from crossberg.model.state import ANY_FORMAT, MAIN, BoundPartitionField, CatalogState, Commit, RowOrigin, TableState
from crossberg.plan import steps
from crossberg.plan.layout import ALL_FORMATS
from crossberg.plan.reads import Point, Source
from crossberg.plan.steps import Plan, Step
from crossberg.plan.types import InvalidPlanError, Path, Struct, find_field, get_children, get_type_name, map_fields
from crossberg.plan.values import get_identity_key

_ANY_OPERATION: frozenset[str] = frozenset()
_MAX_FULLY_PERMUTED_STEPS = 4


def replay_plan(plan: Plan) -> CatalogState:
    catalog_state = CatalogState()
    for step in plan.steps:
        catalog_state = apply_step(catalog_state, step)
    return catalog_state


def resolve_deferred_step(catalog_state: CatalogState, step: Step) -> Step:
    """Replace a `Deferred` action with the action for the table's schema, if that is known."""
    if isinstance(step.action, steps.Deferred) and (table := catalog_state.get_table(step.table)).is_schema_known:
        return replace(step, action=step.action.resolve(table.schema))
    return step


def apply_step(catalog_state: CatalogState, step: Step, resolution: Resolution | None = None) -> CatalogState:
    """Apply `step`. An unmodelled action without its `resolution` leaves the table's rows or schema unknown."""
    step = resolve_deferred_step(catalog_state, step)
    key, action = step.table, steps.unwrap_action(step.action)
    match action:
        case _ if step.rejected:
            return catalog_state
        case steps.Parallel(concurrent_steps):
            return _apply_concurrent_steps(catalog_state, concurrent_steps)
        case steps.Check():
            validate_check(action, key, catalog_state)
            return catalog_state
        case steps.Prove() | steps.PlantOrphan() | steps.Raw(rows=None) | steps.SessionCommand():
            return catalog_state
        case steps.Combined(actions):
            parts = (replace(step, action=steps.Spelled(part, "")) for part in actions)
            return reduce(apply_step, parts, catalog_state)
        case steps.Upgrade(version) if step.action is not action and catalog_state.get_table(key).version == version:
            return catalog_state  # a custom statement may set the version that the table already has
        case steps.Create():
            return _create_table(catalog_state, key, (resolution and resolution.definition) or action)
        case steps.CreateAs():
            return _create_unmodelled_table(catalog_state, key, resolution)
        case steps.Opaque() if key not in catalog_state.tables:
            return _create_unmodelled_table(catalog_state, key, resolution)
        case steps.DefineView():
            return _define_view(catalog_state, key, action)
        case steps.CreateView(of):
            source = catalog_state.get_table(of)
            view = TableState(key, source.schema, view_of=of, view_source_name=source.name)
            return _put_table(_reserve_table_key(catalog_state, key), key, view)
        case steps.Register(of):
            if not catalog_state.get_table(of).is_iceberg:
                raise InvalidPlanError(f"{of!r} is not an Iceberg table, so it has no metadata file to register")
            return _put_table(
                _reserve_table_key(catalog_state, key), key, replace(catalog_state.get_table(of), name=key)
            )
    table = catalog_state.get_table(key)
    if isinstance(action, steps.DropTable):
        remaining = {k: t for k, t in catalog_state.tables.items() if k != key}
        return replace(catalog_state, tables=remaining, dropped={**catalog_state.dropped, key: table})
    if (table.view_of or table.view_definition) and not isinstance(action, steps.RenameTable):
        raise InvalidPlanError(f"{key!r} is a view, which can only be read, renamed and dropped")
    if isinstance(action, steps.Opaque) or (resolution and resolution.definition):
        return _apply_opaque_action(catalog_state, key, resolution)
    if not table.is_schema_known and not isinstance(action, steps.RenameTable):
        return _apply_to_unknown_table(catalog_state, key, action)
    if isinstance(action, steps.ReferenceWrite):
        rows = resolution.rows if resolution else None
        catalog_state = _commit_declared_rows(catalog_state, key, rows or (), _get_branch(action))
        return catalog_state if resolution else _update_table(catalog_state, key, are_rows_known=False)
    if isinstance(action, steps.Raw):
        return _commit_declared_rows(catalog_state, key, action.rows or ())
    if isinstance(action, steps.RowChange):
        branch = _get_branch(action)
        return _commit_rows(catalog_state, key, change_rows(catalog_state, table, branch, action), branch)
    if isinstance(action, steps.SchemaChange):
        table = evolve_schema(table, action)
        if isinstance(action, steps.Widen) and get_type_name(action.type) == "timestamp_ns":
            table.get_rows()  # raises if a stored date is out of range
        return _put_table(catalog_state, key, table)
    if isinstance(action, steps.TableChange):
        table = _alter_table(table, action)
        return _put_table(catalog_state, key, table if isinstance(action, steps.RenameTable) else validate_table(table))
    if isinstance(action, steps.Maintain):
        return _run_maintenance(catalog_state, key, action.task)
    assert isinstance(action, steps.HistoryChange)
    return _put_table(catalog_state, key, change_history(table, action))


def _put_table(catalog_state: CatalogState, key: str, table: TableState) -> CatalogState:
    return replace(catalog_state, tables={**catalog_state.tables, key: table})


def _update_table(catalog_state: CatalogState, key: str, **changes: Any) -> CatalogState:
    return _put_table(catalog_state, key, replace(catalog_state.get_table(key), **changes))


def _reserve_table_key(catalog_state: CatalogState, key: str) -> CatalogState:
    if key in catalog_state.tables:
        raise InvalidPlanError(f"table {key!r} already exists")
    return replace(catalog_state, dropped={k: t for k, t in catalog_state.dropped.items() if k != key})


def _get_branch(action: steps.Action) -> Point:
    name = action.branch if isinstance(action, steps.Insert | steps.Delete | steps.ReferenceWrite) else None
    return Point("branch", name) if name else MAIN


def _commit_rows(catalog_state: CatalogState, key: str, change: RowChangeResult, branch: Point = MAIN) -> CatalogState:
    table, number = catalog_state.get_table(key), catalog_state.commit_count + 1
    parent, layout = table.points.get(branch), (table.format, table.spec, table.order)
    commit = Commit(number, parent, table.schema, change.rows, change.operations, *layout, own_origins=change.origins)
    if change.is_append and (parent or branch != MAIN):
        base = table.get_commit(branch)
        if base.schema is table.schema:
            commit = replace(commit, base=base, base_row_count=base.row_count)
        else:
            commit = replace(
                commit, own_rows=table.get_rows(branch) + change.rows, own_origins=base.origins + change.origins
            )
    table = replace(
        table,
        commits={**table.commits, number: commit},
        points={**table.points, branch: number},
        snapshot_log=(*table.snapshot_log, number) if branch == MAIN else table.snapshot_log,
    )
    return replace(_put_table(catalog_state, key, table), commit_count=number)


def _commit_declared_rows(catalog_state: CatalogState, key: str, rows: Rows, branch: Point = MAIN) -> CatalogState:
    """Commit the declared result of a custom statement, which may have kept, rewritten or updated any row."""
    table = catalog_state.get_table(key)
    spec_indexes = table.new_row_origin.spec_indexes.union(*(o.spec_indexes for o in set(table.get_origins(branch))))
    origin = RowOrigin(spec_indexes, table.count_rows(branch) or None)
    return _commit_rows(catalog_state, key, RowChangeResult(rows, (origin,) * len(rows), _ANY_OPERATION), branch)


def _define_view(catalog_state: CatalogState, key: str, action: steps.DefineView) -> CatalogState:
    old = catalog_state.tables.get(key)
    if not (old and old.view_definition):
        catalog_state = _reserve_table_key(catalog_state, key)
    return _put_table(catalog_state, key, TableState(old.name if old else key, Struct(()), view_definition=action))


def _create_unmodelled_table(catalog_state: CatalogState, key: str, resolution: Resolution | None) -> CatalogState:
    """Create or replace the table with the definition and rows of `resolution`."""
    if resolution and resolution.definition:
        catalog_state = _create_table(catalog_state, key, replace(resolution.definition, replace=True))
        return _commit_declared_rows(catalog_state, key, resolution.rows or ())
    if key not in catalog_state.tables:
        catalog_state = _put_table(_reserve_table_key(catalog_state, key), key, TableState(key, Struct(())))
    return _mark_unknown(catalog_state, key)


def _mark_unknown(catalog_state: CatalogState, key: str, branch: Point = MAIN) -> CatalogState:
    """Commit to a table whose schema and rows are unknown, so that later steps can refer to the snapshot."""
    catalog_state = _update_table(catalog_state, key, is_schema_known=False, are_rows_known=False)
    return _commit_rows(catalog_state, key, RowChangeResult((), (), _ANY_OPERATION), branch)


def _apply_to_unknown_table(catalog_state: CatalogState, key: str, action: steps.Action) -> CatalogState:
    """Track only snapshots and references. The action is validated at run time."""
    if isinstance(action, steps.HistoryChange) and not isinstance(action, steps.Maintain):
        with suppress(InvalidPlanError):  # an opaque statement may have created the reference
            return _put_table(catalog_state, key, change_history(catalog_state.get_table(key), action))
    return _mark_unknown(catalog_state, key, _get_branch(action))


def _apply_opaque_action(catalog_state: CatalogState, key: str, resolution: Resolution | None) -> CatalogState:
    """Take the definition and history from `resolution`. The rows follow the schema by field id."""
    if not resolution or not (definition := resolution.definition):
        return _mark_unknown(catalog_state, key)
    table = catalog_state.get_table(key)
    new_ids = count(table.last_field_id + 1)
    schema = Struct(get_children(map_fields(definition.schema, lambda f: replace(f, id=f.id or next(new_ids)))))
    points = {point: number for point, number in table.points.items() if point == MAIN or point.kind == "snapshot"}
    table = replace(
        table,
        schema=schema,
        last_field_id=next(new_ids) - 1,
        format=definition.format,
        version=definition.version,
        spec=definition.spec,
        order=definition.order,
        properties={},
        comment=None,
        located=False,
        points=points | dict(resolution.refs or ()),
        commits={
            n: replace(c, expired=True) if n in resolution.expired_commits else c for n, c in table.commits.items()
        },
    )
    rows = table.get_rows() if resolution.rows is None else resolution.rows
    return _commit_declared_rows(_put_table(catalog_state, key, _record_spec(table)), key, rows)


def _record_spec(table: TableState) -> TableState:
    spec = frozenset(
        BoundPartitionField(f.transform, f.width, tuple(find_field(table.schema, path).id for path in f.sources))
        for f in table.spec
    )
    return replace(table, spec_history=(*table.spec_history, spec))


def _mark_changed_fields(table: TableState, paths: list[Path]) -> TableState:
    return replace(table, changed=(*(find_field(table.schema, path).id for path in paths), *table.changed))


def _create_table(catalog_state: CatalogState, key: str, action: steps.Create) -> CatalogState:
    if action.format not in {*ALL_FORMATS, steps.DEFAULT_FORMAT} or action.version not in {
        steps.DEFAULT_VERSION,
        1,
        2,
        3,
    }:
        raise InvalidPlanError(
            f"invalid format {action.format!r} or version {action.version}; "
            f"the formats are {', '.join(ALL_FORMATS)}, and the format versions 1, 2 and 3"
        )
    old = catalog_state.tables.get(key) if action.replace else None
    schema, last_id = assign_field_ids(action.schema, old.last_field_id if old else 0)
    if old:
        if not old.is_iceberg or action.plain:
            raise InvalidPlanError(f"cannot replace table {key!r}: the old and new table must be Iceberg tables")
        if steps.DEFAULT_VERSION != action.version < old.version:
            raise InvalidPlanError(
                f"a table of format version {old.version} cannot be replaced by version {action.version}"
            )
        schema = Struct(reuse_field_ids(schema, old.schema))
    table = TableState(
        old.name if old else key,
        schema,
        action.format,
        action.version,
        action.spec,
        action.order,
        dict(action.properties),
        action.comment,
        action.located,
        action.plain,
        commits=old.commits if old else {},
        points={point: number for point, number in old.points.items() if point != MAIN} if old else {},
        last_field_id=last_id,
        snapshot_log=old.snapshot_log if old else (),
        spec_history=old.spec_history if old else (),
        may_inherit_comments=action.select_from is not None,
    )
    table = _mark_changed_fields(
        _record_spec(validate_table(table)),
        [p for f in action.spec for p in f.sources] + [f.path for f in action.order],
    )
    rows = catalog_state.get_contents(Source(action.select_from))[1] if action.select_from else ()
    catalog_state = _put_table(catalog_state if old else _reserve_table_key(catalog_state, key), key, table)
    change = RowChangeResult(rows, (table.new_row_origin,) * len(rows), frozenset({"append", "overwrite"}))
    return _commit_rows(catalog_state, key, change) if rows else catalog_state


def _alter_table(table: TableState, action: steps.TableChange) -> TableState:
    match action:
        case steps.RenameTable(name):
            return replace(table, name=name)
        case steps.SetProperties(properties):
            return replace(table, properties={**table.properties, **dict(properties)})
        case steps.SetFormat(format_):
            if format_ not in ALL_FORMATS:
                raise InvalidPlanError(f"unknown format {format_!r}; the formats are {', '.join(ALL_FORMATS)}")
            return replace(table, format=format_)
        case steps.SetOrder(order):
            return _mark_changed_fields(replace(table, order=order), [f.path for f in order])
        case steps.Upgrade(version):
            if not table.version < version <= 3:
                raise InvalidPlanError(f"format version {table.version} cannot be upgraded to {version}")
            return replace(table, version=version)
        case steps.ChangeSpec(drop, add):
            if drop and drop not in table.spec:
                raise InvalidPlanError(f"the table is not partitioned by {drop}")
            spec = tuple(f for f in (*table.spec, add) if f and f != drop)
            table = _record_spec(replace(table, spec=spec))
            return _mark_changed_fields(table, [p for f in (drop, add) if f for p in f.sources])


def _run_maintenance(catalog_state: CatalogState, key: str, task: steps.Task) -> CatalogState:
    table = catalog_state.get_table(key)
    if table.plain != (task == "migrate"):
        required_kind = "a plain table (plain=True)" if task == "migrate" else "an Iceberg table"
        raise InvalidPlanError(f"cannot run task {task!r} on table {key!r}: it requires {required_kind}")
    match task:
        case "compact" | "rewrite-manifests" | "rewrite-deletes" if MAIN in table.points:
            origins = mark_rewritable(table.get_origins(), table) if task == "compact" else table.get_origins()
            return _commit_rows(catalog_state, key, RowChangeResult(table.get_rows(), origins, frozenset({"replace"})))
        case "migrate":
            migrated = replace(table, plain=False, commits={}, points={}, snapshot_log=())
            change = RowChangeResult(table.get_rows(), table.get_origins(), frozenset({"append"}))
            catalog_state = _commit_rows(_put_table(catalog_state, key, migrated), key, change)
            return _put_table(catalog_state, key, replace(catalog_state.get_table(key), format=ANY_FORMAT))
        case "expire-snapshots":
            return _put_table(catalog_state, key, expire_snapshots(table))
    return catalog_state


def _apply_concurrent_steps(catalog_state: CatalogState, concurrent_steps: tuple[Step, ...]) -> CatalogState:
    """Apply concurrent steps. They may commit in any order, so the model predicts rows but not snapshots."""
    if not all(isinstance(step.action, steps.RowChange) for step in concurrent_steps):
        raise InvalidPlanError("t.parallel() can enclose only steps that change rows")
    targets = list(dict.fromkeys((step.table, _get_branch(step.action)) for step in concurrent_steps))
    if not all(isinstance(step.action, steps.Insert) for step in concurrent_steps):
        _validate_commutative(catalog_state, concurrent_steps, targets)
    after = reduce(apply_step, concurrent_steps, catalog_state)
    for key, branch in targets:
        table = after.get_table(key)
        catalog_state = _commit_rows(
            catalog_state,
            key,
            RowChangeResult(table.get_rows(branch), table.get_origins(branch), _ANY_OPERATION),
            branch,
        )
    return catalog_state


def _validate_commutative(
    catalog_state: CatalogState, concurrent_steps: tuple[Step, ...], targets: list[tuple[str, Point]]
) -> None:
    """Validate that subsets commute too, since any commit may fail. For many steps, check pairs and the full set."""
    indexes = range(len(concurrent_steps))
    if len(concurrent_steps) <= _MAX_FULLY_PERMUTED_STEPS:
        orderings = [ordering for size in indexes[1:] for ordering in permutations(indexes, size + 1)]
    else:
        orderings = [*permutations(indexes, 2), tuple(indexes), tuple(reversed(indexes))]
    outcomes: dict[frozenset[int], list[list[str]]] = {}
    for ordering in orderings:
        after = reduce(apply_step, (concurrent_steps[index] for index in ordering), catalog_state)
        outcome = [sorted(map(get_identity_key, after.get_table(key).get_rows(branch))) for key, branch in targets]
        if outcomes.setdefault(frozenset(ordering), outcome) != outcome:
            raise InvalidPlanError("parallel steps must give the same rows in any order")
