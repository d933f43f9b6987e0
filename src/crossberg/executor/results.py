"""The probe results that one cell accumulates while its plan runs."""

from dataclasses import dataclass, field

from crossberg.judge.probe_id import ProbeId, Topic
from crossberg.judge.verdicts import Judgement, ProbeKind
from crossberg.model.state import CatalogState
from crossberg.plan.reads import Read, ReferenceQuery
from crossberg.plan.sources import SourceLocation
from crossberg.results.records import Statement


@dataclass(frozen=True)
class ProbeResult:
    probe_id: ProbeId
    judgement: Judgement
    step_index: int  # set even if the probe's name omits it
    statements: tuple[Statement, ...] = ()  # the statements that led to a failure
    repro: str = field(default="", kw_only=True)  # an SQL scenario that shows the failure
    # Of the step or read. For a derived probe, of the last step that wrote the table.
    location: SourceLocation | None = None
    writer: str | None = None  # in a labelled plan: the instance that executed the step, or last wrote the table
    agrees_with: tuple[str, ...] = ()  # of a dialect difference: the other instances that returned the same rows
    catalog_state: CatalogState | None = field(default=None, compare=False, repr=False)  # the model's, for a failure

    @property
    def probe(self) -> str:
        """The probe's stored name."""
        return str(self.probe_id)

    @property
    def kind(self) -> ProbeKind:
        return self.probe_id.kind

    @property
    def read(self) -> Read | None:
        return self.probe_id.read


@dataclass
class CellResult:
    probe_results: list[ProbeResult] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    # The scans sent on a named session, each with the number of write statements that preceded it.
    session_scans: list[tuple[int, Statement]] = field(default_factory=list)
    workaround: str | None = None
    broken_setup: ProbeResult | None = None  # the failed step of an actor other than the writer
    unfinished: str | None = None  # in the write cell of a labelled plan: the first statement not sent, and why
    # In the write cell of a labelled plan: the write cells of the job's other writers, by instance.
    other_writes: dict[str, CellResult] = field(default_factory=dict)

    def add_result(self, probe_result: ProbeResult) -> None:
        """Keep one result per probe. If a probe is judged twice, a pass never replaces or hides a failure."""
        probe_ids = [earlier.probe_id for earlier in self.probe_results]
        if probe_result.probe_id not in probe_ids:
            self.probe_results.append(probe_result)
        elif self.probe_results[index := probe_ids.index(probe_result.probe_id)].judgement.verdict == "pass":
            self.probe_results[index] = probe_result

    def describe_blocked_probes(self) -> str | None:
        """Return why each statement of the user was not fully checked, and why the first other probe was blocked."""
        statement_reasons, other_reasons = [], []
        for result in self.probe_results:
            if result.judgement.verdict != "blocked":
                continue
            if result.probe_id.topic is Topic.NOT_CHECKED or isinstance(result.read, ReferenceQuery):
                statement_reasons.append(": ".join(map(str, filter(None, (result.location, result.judgement.message)))))
            else:
                other_reasons.append(result.judgement.message)
        return "; ".join(dict.fromkeys((*other_reasons[:1], *statement_reasons))) or None

    def mark_unfinished(self, location: SourceLocation | None, reason: str) -> None:
        """Record that the statement at `location` was not sent, unless an earlier one was not either."""
        self.unfinished = self.unfinished or (f"{location}: {reason}" if location else reason)

    def add_workaround(self, note: str | None) -> None:
        if note and note not in (self.workaround or ""):
            self.workaround = f"{self.workaround} {note}" if self.workaround else note


class PlanAbortedError(Exception):
    """The plan cannot continue. Every unfinished cell receives `judgement`."""

    def __init__(self, judgement: Judgement, is_step_failure: bool = False) -> None:
        self.judgement = judgement
        self.is_step_failure = is_step_failure  # a cell has the failure that caused it
