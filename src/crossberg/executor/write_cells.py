"""Assigns the result of each write step to the cell of the instance that executed it."""

from collections.abc import Mapping
from dataclasses import dataclass

from crossberg.connection import EngineConnection
from crossberg.executor.context import ExecutionContext
from crossberg.executor.results import CellResult, PlanAbortedError, ProbeResult
from crossberg.judge.probe_id import ProbeId, Topic, create_probe_id
from crossberg.judge.verdicts import PASS, Judgement, judge_blocked
from crossberg.plan import steps
from crossberg.plan.steps import WRITER


@dataclass
class WriteCells:
    context: ExecutionContext
    actors: Mapping[str, EngineConnection]  # by role, and by engine name
    result: CellResult  # of the job's writer; its `other_writes` has an entry for each other writer

    def get_actor_name(self, actor: str) -> str:
        return self.actors[actor].name if actor in self.actors else "the library"

    def get_cell(self, actor: str) -> CellResult | None:
        """Return the cell towards which the steps of `actor` count, or None if they are set-up."""
        if actor == WRITER:
            return self.result
        if not self.context.plan.labelled or actor not in self.actors:
            return None
        name = self.actors[actor].name
        return self.result if name == self.actors[WRITER].name else self.result.other_writes.get(name)

    def record_result(self, actor: str, probe_id: ProbeId, judgement: Judgement, is_fatal: bool) -> None:
        """Record the result of a step.

        Raises:
            PlanAbortedError: If the step was not evaluated, failed fatally, or failed as set-up.
        """
        cell, probe_result = self.get_cell(actor), self._create_result(actor, probe_id, judgement)
        if cell or judgement.verdict == "unknown":
            (cell or self.result).add_result(probe_result)
        if judgement.verdict in {"unknown", "blocked"}:
            raise PlanAbortedError(judgement)
        if judgement != PASS and (is_fatal or not cell):
            if not cell:
                self.result.broken_setup = probe_result
            cause = judgement.message.splitlines()[0]
            message = f"{self.get_actor_name(actor)} failed at {probe_id}: {cause}"
            raise PlanAbortedError(judge_blocked(message), is_step_failure=cell is not None)

    def record_not_checked(self, actor: str, step_index: int, judgement: Judgement) -> None:
        """Name a part of a step that was not judged. The plan continues."""
        probe_result = self._create_result(actor, create_probe_id(Topic.NOT_CHECKED, step_index), judgement)
        (self.get_cell(actor) or self.result).add_result(probe_result)

    def record_abort(self, step_index: int, judgement: Judgement) -> None:
        """Add `judgement` to each write cell that the abort at `step_index` leaves unfinished."""
        plan = self.context.plan
        remaining_steps = [step for step in plan.steps[step_index:] if not steps.is_observation(step)]
        unfinished_cells = [self.get_cell(step.by) or self.result for step in remaining_steps]
        for cell in (self.result, *self.result.other_writes.values()):
            judged = (result for result in cell.probe_results if result.probe_id.topic is not Topic.NOT_CHECKED)
            has_passed = all(result.judgement.verdict == "pass" for result in judged)
            has_steps_left = not plan.labelled or any(cell is other for other in unfinished_cells)
            if (has_passed and has_steps_left) or judgement.verdict == "unknown":
                probe_id = create_probe_id(Topic.REMAINING_STEPS, kind="write")
                cell.add_result(ProbeResult(probe_id, judgement, step_index, location=plan.steps[step_index].location))

    def _create_result(self, actor: str, probe_id: ProbeId, judgement: Judgement) -> ProbeResult:
        context, is_failure = self.context, judgement.verdict not in {"pass", "blocked"}
        assert probe_id.step_index is not None
        return ProbeResult(
            probe_id,
            judgement,
            probe_id.step_index,
            tuple(context.statements) if is_failure else (),
            location=context.plan.steps[probe_id.step_index].location,
            writer=self.get_actor_name(actor) if context.plan.labelled and actor in self.actors else None,
            catalog_state=context.catalog_state if is_failure else None,
        )
