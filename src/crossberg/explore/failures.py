"""Failures of generated plans, and the traits that distinguish one from another."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from crossberg.executor import CellResults, ProbeResult
from crossberg.judge.verdicts import Verdict
from crossberg.model import traits
from crossberg.model.traits import TableHistory, Traits
from crossberg.plan.reads import Aggregate, Select
from crossberg.plan.steps import Plan
from crossberg.reducer import EXPLORE_POLICY, FailureTarget, keep_suspect_columns

_COMMON_TRAITS = {"parquet", "v2", "int", "create", "insert", "read:scan", traits.ANY_ENGINE}
_ACTOR_AND_STEP_PREFIXES = ("by:", "created-by:", "do:")
_HISTORY_AND_LAYOUT_TRAITS = traits.CHANGES | {"orc", "avro", "partitioned"}


@dataclass(frozen=True)
class ObservedFailure:
    plan: Plan  # every step is pinned to an engine; the last is the step or read that failed
    target: FailureTarget
    plan_number: int  # of the generated plan that `plan` was reduced from

    @property
    def verdict(self) -> Verdict:
        return self.target.judgement.verdict

    @property
    def signature(self) -> str:
        return self.target.judgement.signature

    @property
    def reader(self) -> str | None:
        return self.target.reader

    @property
    def engine(self) -> str:
        """The engine that failed."""
        return self.target.get_engine(self.plan)

    @cached_property
    def traits(self) -> Traits:
        """The traits of the table, restricted to the wrong columns if the probe identifies them."""
        is_column_specific = self.verdict == "wrong" and _identifies_columns(self.target)
        plan = keep_suspect_columns(self.plan, self.target) if is_column_specific else self.plan
        history = TableHistory.from_steps(plan.steps[:-1])
        if self.target.read:
            return history.traits | traits.get_read_traits(self.target.read)
        step_traits = history.get_step_traits(plan.steps[-1])
        if self.target.probe_id.kind == "stored":
            # The table is inspected after an engine's consecutive steps, so any of them may be the cause.
            return step_traits | {f"do:{change}" for change in history.traits & traits.CHANGES}
        return step_traits

    @cached_property
    def distinguishing_traits(self) -> Traits:
        """The uncommon traits of a reduced plan, without column types if one is a change, since those seldom matter."""
        uncommon = {trait for trait in self.traits - _COMMON_TRAITS if not trait.startswith(_ACTOR_AND_STEP_PREFIXES)}
        if uncommon & traits.CHANGES:
            return frozenset(t for t in uncommon if t in _HISTORY_AND_LAYOUT_TRAITS or t.startswith("read:"))
        return frozenset(uncommon)

    def is_duplicate_of(self, reduced: ObservedFailure) -> bool:
        if (self.engine, self.verdict, self.reader) != (reduced.engine, reduced.verdict, reduced.reader):
            return False
        if self.verdict == "error":
            own_traits = self.distinguishing_traits
            has_same_history = own_traits == reduced.distinguishing_traits and bool(own_traits & traits.CHANGES)
            return has_same_history or self.signature == reduced.signature
        return reduced.distinguishing_traits <= self.traits


def _identifies_columns(target: FailureTarget) -> bool:
    """Return False for a time-travel read, in which one column can be wrong because of a change to another."""
    if target.read and target.read.source.at:
        return False
    return (isinstance(target.read, Select | Aggregate) and bool(target.read.paths)) or bool(target.probe_id.parent)


def find_failures(plan: Plan, cell_results: CellResults, plan_number: int) -> Iterator[ObservedFailure]:
    """Yield the first failed write, which would explain any failed read; without one, yield every failed read."""
    write_result = cell_results[None]
    failed_writes = [r for r in (*write_result.probe_results, write_result.broken_setup) if r and _is_failure(r)]
    for reader, cell_result in cell_results.items():
        for result in failed_writes[:1] if reader is None else () if failed_writes else cell_result.probe_results:
            if _is_failure(result) and result.judgement.reason != "timeout":
                target = FailureTarget.from_result(result, None, reader)
                yield ObservedFailure(EXPLORE_POLICY.normalize_plan(target.truncate_plan(plan)), target, plan_number)


def _is_failure(probe_result: ProbeResult) -> bool:
    return probe_result.judgement.verdict in {"wrong", "error"}
