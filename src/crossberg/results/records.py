"""The record types of a run file.

The numerous ones have `gc=False`: they form no cycles, and tracking them takes a third of a large report's time.
"""

from typing import Literal, NamedTuple, Self

import msgspec

from crossberg.judge.verdicts import FAULTS, Blame, ProbeKind, Verdict

FORMAT = 1
AUDIT_WRITER = "table"  # the writer of each cell of an audit, since the writers of a user's table are unknown
type FindingKind = Literal["bug", "missing feature", "by design", "limit of our stack"]
Impact = Literal["data-loss", "wrong-result", "error", "ignored-setting", "unsupported"]  # worst first
Exposure = Literal["common", "uncommon", "boundary-values"]  # worst first


class Statement(msgspec.Struct, frozen=True, gc=False):
    engine: str  # an instance's name, or "library"
    text: str
    interface: str = "sql"  # or "python", for the engine's Python shell; or "thrift", for Beeline


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The result of one probe. Its name is unique in its cell, and the same in every run of the same suites."""

    probe: str
    kind: ProbeKind
    verdict: Verdict
    signature: str = ""
    finding: str | None = None
    blame: Blame | None = None
    writer: str | None = None  # of a failure in an SQL scenario, which has several: the one that wrote the table


class Failure(msgspec.Struct, frozen=True, gc=False):
    """One cause of failure in a cell. The message, rows and repro are those of its first probe."""

    verdict: Verdict
    finding: str | None
    repro: str
    probes: list[str]
    signature: str
    message: str
    missing: list[str] = []
    unexpected: list[str] = []
    blame: Blame | None = None
    reduced: bool = False  # the repro was reduced, and confirmed to fail the same way
    repro_of_finding: bool = False  # the repro is the one stored with the finding, not this cell's own statements
    statement: Statement | None = None  # the statement that failed, or whose result was wrong
    location: str | None = None  # FILE:LINE of the step or query in the scenario
    match: str | None = None  # a finding that this failure resembles, but is not recorded under
    unrecorded: bool = False  # `finding` is a shipped missing feature, applied to a user's scenario without a record
    writer: str | None = None  # as in `Outcome`; also the instance whose set-up step failed
    race: bool = False  # concurrent commits violated an invariant, which depends on timing
    agrees_with: list[str] = []  # of a dialect difference: the other instances that returned the same rows


class StaleFinding(NamedTuple):
    """A finding that no longer describes an outcome. `Cell.stale` stores its string form."""

    finding_id: str
    detail: str  # how the outcome changed

    @classmethod
    def parse(cls, text: str) -> Self:
        finding_id, _, detail = text.partition(": ")
        return cls(finding_id, detail)

    def __str__(self) -> str:
        return f"{self.finding_id}: {self.detail}"


class Cell(msgspec.Struct, frozen=True, tag_field="record", tag="cell", gc=False):
    scenario: str
    writer: str
    reader: str | None  # None for the write itself
    verdict: Verdict
    failures: list[Failure]
    feature: str
    title: str = ""
    outcomes: list[Outcome] = []
    statements: list[Statement] = []  # in a write cell, those that build the table; in a read cell, the scans
    workaround: str | None = None
    reason: str | None = None  # why it is blocked
    stale: list[str] = []  # a formatted StaleFinding for each covered outcome that no longer fails as recorded
    rerun: str = ""
    regressions: list[str] | None = None  # their causes; None unless the cell was compared with a baseline
    notes: list[str] = []  # audit only: the snapshot read, the coverage, and the applicable findings
    selector: str | None = None  # the `crossberg run` argument that selects this scenario variant
    unfinished: str | None = None  # in an SQL scenario: the first statement not sent, unless a failure explains that

    @property
    def id(self) -> str:
        return format_cell_id(self.scenario, self.writer, self.reader)

    def describe_unsent_statement(self) -> str:
        return f"{self.scenario} did not run all its statements ({self.unfinished})"

    @property
    def incomplete(self) -> bool:
        return any(failure.verdict == "unknown" for failure in self.failures)

    @property
    def unexpected(self) -> bool:
        if self.regressions is not None:
            return bool(self.stale or self.regressions)
        return bool(self.stale) or any(f.verdict in FAULTS and f.finding is None for f in self.failures)

    @property
    def evaluated(self) -> bool:
        """Whether an engine's response to a probe or a write, even a refusal, was compared with the expected one."""
        verdicts = [outcome.verdict for outcome in self.outcomes] or [self.verdict]
        return any(verdict == "pass" or verdict in FAULTS for verdict in verdicts)

    @property
    def compared(self) -> bool:
        """Whether a reader's rows were compared with the model's."""
        return self.reader is not None and any(
            o.kind != "schema" and o.verdict in {"pass", "wrong"} for o in self.outcomes
        )


class InstanceRecord(msgspec.Struct, frozen=True):
    name: str
    engine: str
    versions: dict[str, str]  # as requested, by `--use` name
    reported: str  # the version that the engine reported
    settings: dict[str, str]  # those that differ from its defaults; if attached, the session settings
    attached: bool = False  # not launched by crossberg, so `versions` are self-reported


class FindingNote(msgspec.Struct, frozen=True):
    id: str
    engine: str
    verdict: Verdict
    kind: FindingKind
    reason: str
    workaround: str | None = None
    link: str | None = None
    impact: Impact | None = None
    exposure: Exposure | None = None
    defect: str | None = None  # shared by the findings that have one root cause
    fixed_in: str | None = None
    capabilities: list[str] = []  # those that the cause concerns
    trigger: str | None = None  # what a user does to meet it
    consequence: str | None = None
    owner: str | None = None
    expires: str | None = None  # an ISO 8601 date
    intermittent: bool = False


class Omission(msgspec.Struct, frozen=True):
    """The subjects that were requested but not checked, for one reason."""

    reason: str
    subjects: list[str]  # ids of cells or scenario variants, or command-line arguments


class PlatformRecord(msgspec.Struct, frozen=True):
    """The vendor's release that a run stands for."""

    name: str
    versions: dict[str, str]  # the vendor's, by `--use` name; `Run.instances` has those that were run


class Run(msgspec.Struct, frozen=True, tag_field="record", tag="run"):
    format: int
    started: str  # ISO 8601, UTC
    crossberg: str
    instances: list[InstanceRecord]
    services: dict[str, str]  # versions of the shared services
    setup: str  # the instance that ran `given` steps
    catalog: str
    storage: str
    containers: bool
    suite_revision: str  # a digest of the selected plans
    selection: list[str]  # the arguments that chose the scenarios; empty for the default suites
    planned_cells: int
    findings: list[FindingNote]
    emulators: dict[str, str] = {}  # by catalog or store: the emulator used instead of the real service
    absent: dict[str, str] = {}  # engines that were requested but not run, with the reason
    shard: tuple[int, int] | None = None  # I of N
    stack: str | None = None  # the name of the stack file
    own: bool = False  # a user-defined stack or settings, to which the shipped findings do not apply
    baseline: str | None = None  # the name of the run that the cells were compared with
    plain: bool = False  # run with all optimizations disabled
    omissions: list[Omission] = []  # excluded when the run was planned; blocked cells have their own reason
    baseline_overlap: int | None = None  # how many planned cells, in all shards, were evaluated in the baseline
    exhaustive: bool | None = None  # whether all derived probes ran; `runfile.read` fills it in for older files
    other_findings: list[FindingNote] = []  # those that do not apply to this run, but that `Failure.match` may name
    findings_files: list[str] = []  # as given with --findings
    notices: list[str] = []  # sentences that qualify the verdicts, which every view shows at its top
    platform: PlatformRecord | None = None

    @property
    def finding_notes(self) -> dict[str, FindingNote]:
        """The notes of all findings that a failure may name, by id."""
        return {note.id: note for note in (*self.other_findings, *self.findings)}


class End(msgspec.Struct, frozen=True, tag_field="record", tag="end"):
    seconds: float
    problems: list[str] = []  # problems with the findings themselves; each fails the run


Record = Run | Cell | End


def format_cell_id(scenario: str, writer: str, reader: str | None) -> str:
    return f"{scenario}:{writer}" + (f":{reader}" if reader else "")
