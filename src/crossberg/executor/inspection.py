"""Compares a stored table with the model, after an actor's consecutive steps on it."""

from collections.abc import Iterator
from typing import NamedTuple

from crossberg.executor.context import ExecutionContext
from crossberg.judge import writes
from crossberg.judge.probe_id import Topic
from crossberg.judge.stored import InspectedTable, InspectionSkipped
from crossberg.judge.verdicts import PASS, Judgement
from crossberg.model.state import MAIN, Commit, TableState
from crossberg.plan.types import format_path

# After a failure in one of these, later steps would run on a table that the model does not describe.
FATAL_TOPICS = frozenset({Topic.STORED_TABLE, Topic.STORED_SCHEMA, Topic.STORED_SNAPSHOTS})


class InspectionResult(NamedTuple):
    topic: Topic
    judgement: Judgement
    column: str | None = None


def inspect_stored_table(context: ExecutionContext, key: str) -> InspectedTable | InspectionSkipped:
    catalog_entry = context.catalog_entries.get(key)
    if catalog_entry is None or catalog_entry.metadata_location is None:
        return InspectionSkipped(f"table {key} is not an Iceberg table")
    return context.inspector.inspect_table(catalog_entry)


def judge_stored_table(context: ExecutionContext, key: str) -> Iterator[InspectionResult]:
    """Yield a result for each topic that can be judged, skipping the commits that were already judged."""
    catalog_entry, table = context.catalog_entries.get(key), context.catalog_state.tables.get(key)
    context.evidence.pop((key, None), None)
    existence = writes.judge_table_existence(table, catalog_entry)
    yield InspectionResult(Topic.STORED_TABLE, existence)
    if existence != PASS or not catalog_entry or not table or not table.is_iceberg:
        return
    last_judged_commit = context.last_judged_commits.get(key, 0)
    commits = [commit for commit in table.commits.values() if commit.number > last_judged_commit]
    stored = inspect_stored_table(context, key)
    if isinstance(stored, InspectedTable):
        yield InspectionResult(Topic.STORED_SCHEMA, writes.judge_stored_schema(table, stored))
        yield from _judge_files(context, key, table, stored, commits)
    yield InspectionResult(
        Topic.STORED_SNAPSHOTS, writes.judge_history(table, catalog_entry, context.bindings, commits)
    )


def _judge_files(
    context: ExecutionContext, key: str, table: TableState, stored: InspectedTable, commits: list[Commit]
) -> Iterator[InspectionResult]:
    location = context.scene.get_location(key)
    yield InspectionResult(Topic.STORED_SETTINGS, writes.judge_definition(table, stored, location))
    yield InspectionResult(Topic.STORED_LAYOUT, writes.judge_layout(stored, context.bindings, commits))
    manifest_failures = {format_path(path): judgement for path, judgement in writes.judge_manifests(stored).items()}
    yield from _list_column_results(Topic.STORED_MANIFESTS, manifest_failures)
    if (row_failures := writes.judge_stored_rows(table, stored)) is not None:
        yield from _list_column_results(Topic.STORED_ROWS, row_failures)
    if evidence := writes.collect_evidence(table, stored):
        context.evidence[key, None] = context.evidence[key, table.points.get(MAIN)] = evidence


def _list_column_results(topic: Topic, failures: dict[str, Judgement]) -> list[InspectionResult]:
    results = [InspectionResult(topic, judgement, column or None) for column, judgement in failures.items()]
    return results or [InspectionResult(topic, PASS)]
