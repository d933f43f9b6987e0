"""Attaches a repro to each failed probe result of an executed plan."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from crossberg.connection import EngineConnection
from crossberg.engines.scene import Unaskable
from crossberg.executor.context import ExecutionContext
from crossberg.executor.repro.generator import Actor, ReproGenerator
from crossberg.executor.results import CellResult, ProbeResult
from crossberg.judge.probe_id import Topic
from crossberg.plan import steps
from crossberg.plan.types import InvalidPlanError


def attach_repros(
    cell_result: CellResult,
    context: ExecutionContext,
    actors: Mapping[str, EngineConnection],
    reader: EngineConnection | None,
    start_index: int,
) -> CellResult:
    """Return `cell_result` with the `repro` of each failure. `reader` is None for the write cell.

    The steps before `start_index` were executed on an earlier stack.
    """

    def create_actor(connection: EngineConnection) -> Actor:
        aliased_tables = {key for name, key in context.aliased_tables if name == connection.name}
        return Actor(connection.engine, connection.dialect, aliased_tables)

    # A repro expects every step of a race to commit, whichever did in this run.
    has_race = any(isinstance(step.action, steps.Parallel) for step in context.plan.steps)
    states = {} if has_race and not context.resolutions else dict(context.states)
    generator = ReproGenerator(context.plan, {role: create_actor(c) for role, c in actors.items()}, states, start_index)

    def generate_repro(result: ProbeResult) -> str:
        comment = context.normalize_text(_describe_hidden_fault(result))
        if reader and result.read:
            expected = context.reference_results.get((reader.name, result.step_index, result.read))
            actor, checks_columns = create_actor(reader), result.probe_id.topic is Topic.SCHEMA
            return generator.generate_for_read(result.step_index, actor, result.read, expected, comment, checks_columns)
        return generator.generate_for_write(result.step_index, comment, has_failed=result.kind == "write")

    def attach_repro(result: ProbeResult) -> ProbeResult:
        if result.statements and result.judgement.verdict != "blocked":
            with suppress(Unaskable, InvalidPlanError):  # the failure must be recorded even if it has no repro
                return replace(result, repro=generate_repro(result))
        return result

    return replace(
        cell_result,
        probe_results=list(map(attach_repro, cell_result.probe_results)),
        broken_setup=cell_result.broken_setup and attach_repro(cell_result.broken_setup),
    )


def _describe_hidden_fault(result: ProbeResult) -> str:
    """Describe a fault that the rows of the final query need not show, or return an empty string."""
    judgement = result.judgement
    if judgement.verdict != "wrong" or not (result.kind == "stored" or result.probe_id.topic is Topic.SCHEMA):
        return ""
    details = [f"expected {line}" for line in judgement.missing[:2]] + [f"actual {x}" for x in judgement.unexpected[:2]]
    subject = "the stored table" if result.kind == "stored" else "the query's columns"
    return f"The fault is in {subject}: {'; '.join([judgement.message, *details])}"
