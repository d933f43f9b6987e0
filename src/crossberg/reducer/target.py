"""The failure that a reduction must preserve."""

from dataclasses import dataclass, replace

from crossberg.executor import ProbeResult
from crossberg.judge.probe_id import ProbeId, Topic
from crossberg.judge.verdicts import FAULTS, Judgement
from crossberg.plan.reads import Read
from crossberg.plan.steps import Parallel, Plan
from crossberg.plan.types import Row
from crossberg.plan.values import format_value
from crossberg.reducer import transforms

type FormattedRows = tuple[tuple[str, ...], ...]  # each value as `format_value` returns it, which is exact


@dataclass(frozen=True)
class FailureTarget:
    """One failed probe, and the engines that produced it."""

    writer: str | None  # None if every step is pinned to an engine, so that the writer depends on the plan
    reader: str | None  # None if a write failed
    probe_id: ProbeId
    step_index: int  # of the failed step or the check, in the plan that produced the failure
    judgement: Judgement
    missing_rows: FormattedRows = ()
    unexpected_rows: FormattedRows = ()

    @classmethod
    def from_result(cls, probe_result: ProbeResult, writer: str | None, reader: str | None) -> FailureTarget:
        target = cls(writer, reader, probe_result.probe_id, probe_result.step_index, probe_result.judgement)
        if not (difference := probe_result.judgement.rows):
            return target
        types = [field.type for field in difference.columns.fields]

        def format_rows(rows: tuple[Row, ...]) -> FormattedRows:
            return tuple(tuple(map(format_value, row, types, strict=True)) for row in rows)

        return replace(
            target, missing_rows=format_rows(difference.missing), unexpected_rows=format_rows(difference.unexpected)
        )

    @property
    def read(self) -> Read | None:
        return self.probe_id.read

    @property
    def is_schema_probe(self) -> bool:
        return self.probe_id.topic is Topic.SCHEMA

    def get_engine(self, plan: Plan) -> str:
        """Return the engine that failed, given a pinned `plan` that ends in the failure."""
        return self.reader or plan.steps[-1].by

    def resolve_writer(self, plan: Plan) -> tuple[Plan, str]:
        """Return `plan` as it is executed, and its writer."""
        return (plan, self.writer) if self.writer else transforms.unpin_last_writer(plan, self.get_engine(plan))

    def truncate_plan(self, plan: Plan) -> Plan:
        """Return the plan that produced the failure, ending in the failed step or read."""
        return transforms.truncate_plan(plan, self.step_index, self.read, self.is_schema_probe)

    def is_reducible(self, plan: Plan) -> bool:
        """Return False for what a retry cannot confirm: a timeout, a crash, a race or a harness error."""
        return (
            self.judgement.verdict in FAULTS
            and self.judgement.reason not in {"timeout", "crash"}
            and (self.reader is None or self.read is not None)
            and self.step_index < len(plan.steps)
            and not any(isinstance(step.action, Parallel) for step in plan.steps[: self.step_index + 1])
        )

    def matches_result(self, probe_id: ProbeId, judgement: Judgement) -> bool:
        """Return whether a probe of another plan has the same failure.

        An error must have the same signature. A wrong result has other rows in a smaller plan, so it must only have
        the same blame and direction.
        """
        if self.read:
            is_same_probe = (probe_id.topic is Topic.SCHEMA) == self.is_schema_probe
        else:
            is_same_probe = replace(probe_id, step_index=self.probe_id.step_index) == self.probe_id
        if not is_same_probe or judgement.verdict != self.judgement.verdict:
            return False
        if judgement.verdict != "wrong":
            return judgement.signature == self.judgement.signature
        return _classify_wrong_result(judgement) == _classify_wrong_result(self.judgement)


def _classify_wrong_result(judgement: Judgement) -> object:
    direction = bool(judgement.missing), bool(judgement.unexpected)
    return judgement.blame, direction if any(direction) else judgement.code
