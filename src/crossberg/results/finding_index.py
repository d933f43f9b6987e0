"""Match outcomes to findings, and detect stale findings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from crossberg.errors import UsageError
from crossberg.judge.probe_id import parse_probe_name
from crossberg.judge.verdicts import FAULTS
from crossberg.results.findings import CellKey, Finding, get_today, read_findings
from crossberg.results.records import Outcome, Run, StaleFinding
from crossberg.results.signature_file import ReproRecord, SignatureRecord, get_signature_file_path, read_signature_file


@dataclass(frozen=True)
class CellEnvironment:
    """The engines, versions and backends of a cell."""

    key: CellKey
    label: str  # the versions of all participants
    versions: Mapping[str, Mapping[str, str]]  # by engine or service; the reader's override the writer's
    catalog: str = "hive"
    storage: str = "file"
    setup_engine: str | None = None
    engines: Mapping[str, str] = field(default_factory=dict)  # by instance name

    @classmethod
    def from_run(cls, run: Run, scenario: str, writer: str, reader: str | None) -> CellEnvironment:
        by_name = {instance.name: instance for instance in run.instances}
        participants = [by_name[name] for name in (run.setup, writer, reader) if name]
        listed = [run.services, *(participant.versions for participant in participants)]
        label = " ".join(map(_format_version_label, listed))
        versions = dict.fromkeys(run.services, run.services) | {
            p.engine: run.services | p.versions for p in (*run.instances, *participants)
        }
        if (run.catalog, run.storage) != (cls.catalog, cls.storage):
            label += f" on {run.catalog},{run.storage}"
        cell_key = CellKey(scenario, by_name[writer].engine, by_name[reader].engine if reader else None)
        engines = {instance.name: instance.engine for instance in run.instances}
        return cls(cell_key, label, versions, run.catalog, run.storage, participants[0].engine, engines)

    def get_outcome_key(self, outcome: Outcome) -> CellKey:
        """Return the cell's key, with the engine that wrote the table of `outcome` as its writer."""
        return replace(self.key, writer=self.engines.get(outcome.writer or "", self.key.writer))

    def may_cover(self, finding: Finding, outcome: Outcome) -> bool:
        return finding.may_cover(self.get_outcome_key(outcome), outcome, self.setup_engine)

    def is_in_scope(self, finding: Finding) -> bool:
        return finding.applies_to(self.versions.get(finding.engine, {}), self.catalog, self.storage)


def _format_version_label(versions: Mapping[str, str]) -> str:
    return ",".join(f"{name}={version}" for name, version in versions.items())


class FindingIndex:
    def __init__(self, files: Sequence[Path], shipped_files: Sequence[Path] = ()) -> None:
        self.findings: dict[str, Finding] = {}
        self.source_files: dict[str, Path] = {}
        self.signature_records: dict[CellKey, list[SignatureRecord]] = {}
        self.repros: dict[tuple[str, str], ReproRecord] = {}  # by finding and engine
        self._orphan_problems: list[str] = []
        for file in (*shipped_files, *files):
            for finding in read_findings(file):
                self.add_finding(finding, file)
            for record in read_signature_file(file):
                if self.source_files.get(record.finding) != file:
                    file_name = get_signature_file_path(file).name
                    self._orphan_problems.append(
                        f"{file_name} has signatures of {record.finding}, which is not a finding"
                    )
                elif isinstance(record, ReproRecord):
                    self.repros[record.finding, record.engine] = record
                else:
                    self.signature_records.setdefault(
                        CellKey(record.scenario, record.writer, record.reader), []
                    ).append(record)
        self.shipped_ids = {finding_id for finding_id, file in self.source_files.items() if file in shipped_files}

    def add_finding(self, finding: Finding, file: Path) -> None:
        if finding.id in self.findings:
            raise UsageError(f"{file}: the id {finding.id} is already used in {self.source_files[finding.id]}")
        self.findings[finding.id], self.source_files[finding.id] = finding, file

    def list_signature_records(self) -> list[SignatureRecord]:
        return [record for records in self.signature_records.values() for record in records]

    def lacks_shipped_records(self, engine: str, versions: Mapping[str, str]) -> bool:
        """Return whether `engine` has shipped findings, but no shipped signature was recorded with its `versions`."""
        if all(self.findings[finding_id].engine != engine for finding_id in self.shipped_ids):
            return False
        shipped_records = (record for record in self.list_signature_records() if record.finding in self.shipped_ids)
        labels = {label for record in shipped_records for label in record.seen_on}
        return all(_format_version_label(versions) not in label.split() for label in labels)

    def get_applicable_findings(
        self, versions: Sequence[Mapping[str, str]], catalog: str, storage: str
    ) -> list[Finding]:
        return [
            f
            for f in self.findings.values()
            if any(f.applies_to(engine_versions, catalog, storage) for engine_versions in versions)
        ]

    def describe_expired_findings(self) -> list[str]:
        problems = []
        for finding in self.findings.values():
            if finding.expires and finding.expires < get_today():
                owner = f"its owner is {finding.owner}" if finding.owner else "it has no owner"
                problems.append(
                    f"finding {finding.id} expired on {finding.expires}, and {owner}. "
                    f"Fix the cause and remove the finding, or change `expires` in {self.source_files[finding.id]}"
                )
        return problems

    def find_problems(self, scenarios: Collection[str] | None, files: Collection[Path] = ()) -> list[str]:
        """List the findings that have expired or cover nothing. `scenarios` are all that exist for `files`."""
        records, problems = self.list_signature_records(), self.describe_expired_findings()
        recorded_ids = {record.finding for record in records}
        for finding in self.findings.values():
            file = self.source_files[finding.id]
            if finding.intermittent:
                is_used = scenarios is None or file not in files or any(map(finding.names_scenario, scenarios))
            else:
                is_used = finding.id in recorded_ids
            if not is_used:
                problems.append(f"finding {finding.id} covers nothing")
        if scenarios is not None:
            obsolete = (
                record
                for record in records
                if self.source_files[record.finding] in files and record.scenario not in scenarios
            )
            problems += [
                f"finding {record.finding} covers {record.scenario}, which is not a scenario" for record in obsolete
            ]
        return sorted({*problems, *self._orphan_problems})

    def find_covering_finding(self, environment: CellEnvironment, outcome: Outcome) -> Finding | None:
        """Return the finding that `outcome` would be recorded under."""
        in_scope = (finding for finding in self.findings.values() if environment.is_in_scope(finding))
        return next((f for f in in_scope if not f.intermittent and environment.may_cover(f, outcome)), None)

    def find_intermittent_finding(
        self, environment: CellEnvironment, outcome: Outcome, racing_engines: Collection[str] = ()
    ) -> Finding | None:
        """Return the finding that covers `outcome`, a violated invariant of a race.

        The finding must be that of the cell's writer, of one of `racing_engines`, or of a service.
        """
        other_engines = set(environment.engines.values()) - {environment.key.writer, *racing_engines}
        for finding in self.findings.values():
            is_candidate = (
                finding.intermittent and finding.verdict == outcome.verdict and finding.engine not in other_engines
            )
            if (
                is_candidate
                and environment.is_in_scope(finding)
                and any(matcher.matches_patterns(environment.key, outcome) for matcher in finding.covers)
            ):
                return finding
        return None

    def match_outcomes(
        self, environment: CellEnvironment, outcomes: Sequence[Outcome]
    ) -> tuple[list[Outcome], list[str]]:
        """Assign each failure its finding, and list the covered outcomes that no longer fail as recorded."""
        by_probe = {outcome.probe: outcome for outcome in outcomes}
        stale = []
        for record in self.signature_records.get(environment.key, ()):
            finding = self.findings[record.finding]
            is_strict = environment.is_in_scope(finding) and not finding.intermittent
            for probe, signature in record.signatures.items() if is_strict else ():
                outcome = by_probe.get(probe)
                if outcome and outcome.signature == signature and environment.may_cover(finding, outcome):
                    by_probe[probe] = msgspec.structs.replace(outcome, finding=finding.id)
                elif environment.label in record.seen_on and (change := _describe_outcome_change(probe, by_probe)):
                    stale.append(str(StaleFinding(finding.id, f"`{probe}` {change}")))
        return list(by_probe.values()), stale


def get_root_probe_name(name: str) -> str:
    """Return the name of the compound probe that the probe `name` is a part of, or `name` if there is none."""
    probe_id = parse_probe_name(name)
    return str(probe_id.parent or probe_id)


def _describe_outcome_change(probe: str, outcomes: Mapping[str, Outcome]) -> str | None:
    """Describe how the outcome of `probe` differs from its record, or return None if it did not run."""
    root = get_root_probe_name(probe)
    outcome = outcomes.get(probe) or outcomes.get(root)
    if outcome is None:
        return "now passes" if root in map(get_root_probe_name, outcomes) else None
    return "now passes" if outcome.verdict == "pass" else "now fails differently" if outcome.verdict in FAULTS else None
