"""Restore a `FailureTarget` from a run file, which stores probe names and rows only as text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from crossberg.judge.probe_id import (
    ProbeId,
    Topic,
    create_column_probe_id,
    create_read_probe_id,
    create_schema_probe_id,
    parse_probe_name,
)
from crossberg.judge.verdicts import restore_judgement
from crossberg.model import probes
from crossberg.model.replay import replay_plan
from crossberg.plan.reads import Read, Select, Source
from crossberg.plan.steps import Check, Plan
from crossberg.reducer.target import FailureTarget, FormattedRows
from crossberg.results.records import Cell, Failure


def restore_failure_target(plan: Plan, cell: Cell, failure: Failure) -> FailureTarget | None:
    """Return the target of `failure`, or None if it is a set-up failure, is not in `plan`, or is not reducible."""
    kind = next((outcome.kind for outcome in cell.outcomes if outcome.probe == failure.probes[0]), None)
    if kind is None:
        return None
    probe_id = parse_probe_name(failure.probes[0], kind)
    step_index = probe_id.step_index
    if step_index is None:
        step_index = next((i for i, step in enumerate(plan.steps) if isinstance(step.action, Check)), len(plan.steps))
    if cell.reader and step_index < len(plan.steps):
        unnumbered_id = replace(probe_id, step_index=None)
        candidate_ids = _generate_probe_ids(plan, step_index, _find_failed_columns(cell))
        probe_id = next((candidate for candidate in candidate_ids if candidate == unnumbered_id), probe_id)
    judgement = restore_judgement(
        failure.verdict, failure.message, failure.signature, failure.missing, failure.unexpected, failure.blame
    )
    rows = _parse_rows(failure.missing), _parse_rows(failure.unexpected)
    target = FailureTarget(cell.writer, cell.reader, probe_id, step_index, judgement, *rows)
    return target if target.is_reducible(plan) else None


def _parse_rows(lines: Sequence[str]) -> FormattedRows:
    """Split stored rows into values. A value that contains a comma is split too, and then matches no written row."""
    return tuple(tuple(line[1:-1].split(", ")) for line in lines if line.startswith("("))


def _find_failed_columns(cell: Cell) -> set[str]:
    probe_ids = (parse_probe_name(outcome.probe, outcome.kind) for outcome in cell.outcomes)
    return {probe_id.column for probe_id in probe_ids if probe_id.topic is Topic.SCAN and probe_id.column}


def _generate_probe_ids(plan: Plan, step_index: int, failed_columns: set[str]) -> Iterator[ProbeId]:
    """Yield the id, with its read, of every probe that the check at `step_index` can execute."""
    step = plan.steps[step_index]
    if not isinstance(check := step.action, Check):
        return
    catalog_state = replay_plan(replace(plan, steps=plan.steps[:step_index]))
    reads: list[Read] = list(check.reads)
    for source in (Source(step.table, at) for at in (*check.history, *[None] * check.derive)):
        reads.append(Select(source))
        yield create_schema_probe_id(Select(source))
        if source.table in catalog_state.tables:
            schema, rows = catalog_state.get_contents(source)
            key = probes.find_key_column(schema, rows)
            yield from (create_column_probe_id(Select(source, (*key, (name,))), name) for name in schema.names)
            derived = probes.derive_probes(catalog_state, source, None)
            reads += filter(None, (*derived, *(probes.remove_columns(probe, failed_columns) for probe in derived)))
    for read in reads:
        yield create_read_probe_id(read)
        yield from (create_read_probe_id(part, parent_read=read) for part in probes.split_probe(read))
