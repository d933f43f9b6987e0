"""References, the snapshot log and snapshot expiry.

An engine may skip a commit that changes no row. The executor then binds that commit to its parent's snapshot, so the
functions that take `snapshot_ids` (actual ids by commit number) compare ids, not commit numbers.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby, takewhile

from crossberg.model.projection import project_rows
from crossberg.model.state import MAIN, Commit, TableState
from crossberg.plan import steps
from crossberg.plan.reads import Point
from crossberg.plan.types import InvalidPlanError
from crossberg.plan.values import get_identity_key


def change_history(table: TableState, action: steps.HistoryChange) -> TableState:
    points = dict(table.points)
    match action:
        case steps.Mark(name):
            points[Point("snapshot", name)] = _get_commit_with_known_schema(table, MAIN).number
        case steps.CreateRef(ref, at):
            if Point("tag", ref.name) in points or Point("branch", ref.name) in points:
                raise InvalidPlanError(f"the table already has a reference named {ref.name!r}")
            commit = (
                _get_commit_with_known_schema(table, at or MAIN) if ref.kind == "tag" else table.get_commit(at or MAIN)
            )
            if commit.expired:
                raise InvalidPlanError(f"cannot create {ref} at {at}, which has expired")
            points[ref] = commit.number
        case steps.DropRef(ref):
            table.get_commit(ref)
            del points[ref]
        case steps.Rollback(to):
            points[MAIN] = table.get_commit(to).number
            if points[MAIN] not in table.get_ancestors(include_expired=False):
                raise InvalidPlanError(
                    f"{to} is not an ancestor of the current snapshot, or a snapshot since has expired"
                )
        case steps.FastForward(name):
            branch = Point("branch", name)
            points[MAIN] = table.get_commit(branch).number
            if table.get_commit(MAIN).number not in table.get_ancestors(branch, include_expired=False):
                raise InvalidPlanError(f"main is not an ancestor of {branch}, or a snapshot between them has expired")
    if points.get(MAIN) not in {table.points.get(MAIN), None}:
        return replace(table, points=points, snapshot_log=(*table.snapshot_log, points[MAIN]))
    return replace(table, points=points)


def _get_commit_with_known_schema(table: TableState, point: Point) -> Commit:
    """Return the commit at `point`, whose schema must not depend on whether the engine skipped a commit."""
    commit = table.get_commit(point)
    parent = table.commits[commit.parent] if commit.parent else None
    if parent and parent.schema != commit.schema and _may_be_skipped(commit, parent):
        raise InvalidPlanError(
            "the schema of this snapshot depends on the engine: the last write followed a schema change, "
            "and may have made no snapshot since it changed no row"
        )
    return commit


def _may_be_skipped(commit: Commit, parent: Commit) -> bool:
    if commit.operations - {"replace"}:
        return False
    return get_identity_key(commit.rows) == get_identity_key(project_rows(parent.rows, parent.schema, commit.schema))


def expire_snapshots(table: TableState) -> TableState:
    """Expire every snapshot that no tag or branch points to."""
    kept = {number for point, number in table.points.items() if point.kind != "snapshot"}
    commits = {n: c if n in kept or c.expired else replace(c, expired=True) for n, c in table.commits.items()}
    return replace(table, commits=commits)


def get_live_snapshot_ids(table: TableState, snapshot_ids: Mapping[int, int]) -> set[int]:
    return {snapshot_ids[n] for n, commit in table.commits.items() if not commit.expired and n in snapshot_ids}


def list_logged_snapshots(table: TableState, snapshot_ids: Mapping[int, int]) -> list[int]:
    """Return the ids in `snapshot-log`. Expiry removes all entries up to the last expired one."""
    live = get_live_snapshot_ids(table, snapshot_ids)
    logged = [id_ for id_, _ in groupby(snapshot_ids[n] for n in table.snapshot_log if n in snapshot_ids)]
    return list(takewhile(live.__contains__, reversed(logged)))[::-1]


def is_readable(table: TableState, point: Point, snapshot_ids: Mapping[int, int]) -> bool:
    """Return False if the snapshot at `point` has expired."""
    commit = table.get_commit(point)
    if commit.expired:
        return commit.number in snapshot_ids and snapshot_ids[commit.number] in get_live_snapshot_ids(
            table, snapshot_ids
        )
    if point.kind == "time" and commit.number not in list_logged_snapshots(table, {n: n for n in table.commits}):
        # The spec says that a writer should remove such entries, not that it must.
        raise InvalidPlanError(
            f"engines differ on whether the snapshot log still has {point} after a later one expired"
        )
    return True
