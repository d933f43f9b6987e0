"""The reduction loop: execute smaller plans, and keep each one that reproduces the failure."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from crossberg.executor import PlanExecutor, ProbeResult
from crossberg.plan.steps import Plan
from crossberg.reducer.policies import REPRO_POLICY, ReductionPolicy
from crossberg.reducer.target import FailureTarget
from crossberg.reducer.transforms import assign_library_creates


@dataclass(frozen=True)
class Reduction:
    """The smallest plan found, which ends in the failure."""

    plan: Plan
    target: FailureTarget
    probe_result: ProbeResult | None  # the failure on `plan`, or None if no build reproduced it


class _ReductionTimeoutError(Exception):
    """A candidate timed out, which makes further builds too expensive."""


def reduce_failure(
    executor: PlanExecutor,
    plan: Plan,
    target: FailureTarget,
    policy: ReductionPolicy,
    should_stop: Callable[[Plan, FailureTarget], bool] = lambda plan, target: False,
) -> Reduction:
    """Apply the passes of `policy` in order, until they are exhausted, the build limit is reached or a build times out.

    Args:
        executor: Builds each candidate on new tables.
        plan: A plan that ends in the failure.
        target: The failure to preserve.
        policy: The passes and the build limit.
        should_stop: Called after each successful reduction. If it returns True, that reduction is the result.
    """
    best, max_builds = Reduction(plan, target, None), policy.max_builds
    built: list[Plan] = []

    def needs_confirmation() -> bool:
        return policy.confirms_input and not best.probe_result and plan not in built

    def try_candidate(candidate: Plan) -> Reduction | None:
        built.append(candidate)
        candidate = policy.normalize_plan(candidate)
        if not (probe_result := _reproduce_failure(executor, candidate, best.target)):
            return None
        new_target = FailureTarget.from_result(probe_result, target.writer, target.reader)
        return Reduction(candidate, new_target if policy.updates_target else target, probe_result)

    with suppress(_ReductionTimeoutError):
        for reduction_pass in policy.passes:
            candidates = reduction_pass.generate_candidates(best.plan, best.target)
            # The last build is reserved for the input plan while nothing has reproduced the failure.
            while len(built) + needs_confirmation() < max_builds and (candidate := next(candidates, None)):
                is_known = candidate in built or (candidate == plan and not policy.confirms_input)
                if is_known or not (reduction := try_candidate(candidate)):
                    continue
                best = reduction
                if len(built) == 1:
                    max_builds = policy.max_builds_if_first_reproduces
                if should_stop(best.plan, best.target):
                    return best
                if not reduction_pass.repeats:
                    break
                candidates = reduction_pass.generate_candidates(best.plan, best.target)
        if needs_confirmation():
            best = try_candidate(plan) or best
    return best


def reduce_for_repro(executor: PlanExecutor, plan: Plan, target: FailureTarget) -> ProbeResult | None:
    """Return `target` on a reduction of a scenario's `plan`, or None if no build reproduced it.

    If the library creates a table, each engine is tried in its place, so that the repro needs only SQL shells.
    """
    reduction = reduce_failure(executor, target.truncate_plan(plan), target, REPRO_POLICY)
    if reduction.probe_result is None:
        return None
    with suppress(_ReductionTimeoutError):
        for connection in executor.connections.values():
            candidate = assign_library_creates(reduction.plan, connection.engine, connection.dialect.STAND_INS)
            if candidate != reduction.plan and (probe_result := _reproduce_failure(executor, candidate, target)):
                return probe_result
    return reduction.probe_result


def _reproduce_failure(executor: PlanExecutor, plan: Plan, target: FailureTarget) -> ProbeResult | None:
    """Build `plan` on new tables, and return the result of its last step that matches `target`."""
    plan, writer = target.resolve_writer(plan)
    cell_results = executor.execute_plan(plan, writer, [target.reader] if target.reader else [])
    if any(result.judgement.reason == "timeout" for cell in cell_results.values() for result in cell.probe_results):
        raise _ReductionTimeoutError
    for result in cell_results[target.reader].probe_results:
        is_final = result.step_index == len(plan.steps) - 1 or target.probe_id.kind == "stored"
        if is_final and target.matches_result(result.probe_id, result.judgement):
            return result
    return None
