"""Turn the failures of a run into findings of the user, and remove the findings that no longer hold."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import msgspec

from crossberg.errors import UsageError
from crossberg.judge.verdicts import FAULTS
from crossberg.results import recorder, user_findings
from crossberg.results.failure_causes import CellFailure, group_failures
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.findings import Finding
from crossberg.results.known_faults import classify_difference
from crossberg.results.records import Cell, Failure, FindingNote, Outcome, Run, StaleFinding
from crossberg.results.runfile import Results
from crossberg.results.signature_file import (
    ReproRecord,
    SignatureRecord,
    encode_records,
    get_signature_file_path,
    replace_file,
)

_ID_PREFIX = "accepted-"
_COPIED_KEYS = (
    *("kind", "reason", "workaround", "link", "impact", "exposure", "defect", "fixed_in", "capabilities"),
    *("trigger", "consequence", "owner", "expires"),
)

type Cause = Sequence[CellFailure]


@dataclass(frozen=True)
class Waiver:
    """Who answers for the new findings, and until when they hold."""

    owner: str | None = None
    expires: date | None = None


@dataclass
class AcceptedChanges:
    added: list[Finding] = field(default_factory=list)
    updated: list[Finding] = field(default_factory=list)  # their recorded signatures changed
    removed: list[Finding] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


class Acceptance:
    """The failures of `results` that the user's findings `files` lack. New findings go into the first file."""

    def __init__(self, results: Results, files: Sequence[Path], reserved_ids: Collection[str]) -> None:
        names = {instance.name for instance in results.run.instances}
        if any(cell.writer not in names for cell in results.cells):
            raise UsageError("The run is an audit, which has no findings. Pass it to `audit --baseline` instead.")
        self._results, self._files, self._reserved_ids = results, files, reserved_ids
        self._index = FindingIndex([file for file in files if file.exists()])
        self._recorded_ids = {record.finding for record in self._index.list_signature_records()}
        # A blocked cell says nothing about the findings that it had.
        self._cells = [cell for cell in results.cells if cell.evaluated and not cell.incomplete]
        self._finding_ids: dict[tuple[str, str], str] = {}  # by cell id and probe
        for cell in self._cells:
            self._assign_existing_findings(cell)
        self.causes: list[Cause] = list(group_failures(self._cells, self._is_new_failure))

    @property
    def run(self) -> Run:
        return self._results.run

    def get_note(self, cause: Cause) -> FindingNote | None:
        """Return the finding that `cause` matches, whose reason a new finding can copy."""
        return self.run.finding_notes.get(cause[0].failure.match or "")

    def write_findings(self, get_reason: Callable[[Cause], str], waiver: Waiver) -> AcceptedChanges:
        """Write the findings and their signatures. `get_reason` is called first, for each cause without a note."""
        run, changes = self.run, AcceptedChanges()
        for cause in self.causes:
            note = self.get_note(cause)
            description = _copy_description(note) if note else {"reason": get_reason(cause)}
            description |= {key: value for key, value in vars(waiver).items() if value}
            for (engine, _), items in _split_by_engine(cause, run, note).items():
                base_id = note.id.removeprefix(_ID_PREFIX) if note else f"{engine}-{items[0].cell.scenario}"
                finding_id = self._choose_id(base_id)
                if items[0].failure.blame == "dialect":  # one difference, with a finding for each engine
                    description.setdefault("defect", finding_id)
                finding = _create_finding(finding_id, engine, items, run, description)
                self._index.add_finding(finding, self._files[0])
                changes.added.append(finding)
                if not finding.intermittent:
                    self._finding_ids |= {(c.id, probe): finding.id for c, f in items for probe in f.probes}
        records, _ = recorder.compute_records(
            Results(run, self._cells, None),
            self._index,
            None,
            lambda cell, _, outcome: self._index.findings.get(self._finding_ids.get((cell.id, outcome.probe), "")),
        )
        before = _index_signatures(self._index.list_signature_records())
        after = _index_signatures([record for record in records if isinstance(record, SignatureRecord)])
        for finding in self._index.findings.values():
            if finding not in changes.added and before.get(finding.id) != after.get(finding.id):
                (changes.updated if finding.id in after else changes.removed).append(finding)
        self._write_files(changes, records)
        return changes

    def find_remaining_problems(self) -> list[str]:
        """List what still fails the run after `write_findings`."""
        problems = FindingIndex([file for file in self._files if file.exists()]).find_problems(None)
        for cell in self._results.cells:
            probes = {outcome.probe for outcome in cell.outcomes}
            problems += [
                f"{cell.id} failed in `{failure.probes[0]}`, and no finding can cover a set-up step"
                for failure in cell.failures
                if failure.verdict in FAULTS and probes.isdisjoint(failure.probes)
            ]
            stale_ids = {StaleFinding.parse(entry).finding_id for entry in cell.stale}
            problems += [
                f"the shipped finding {finding_id} no longer describes {cell.id}"
                for finding_id in sorted(stale_ids.intersection(self._reserved_ids) - self._index.findings.keys())
            ]
        return problems

    def _write_files(self, changes: AcceptedChanges, records: Sequence[SignatureRecord | ReproRecord]) -> None:
        """Write the files whose content changes, once all of them are known to be editable."""
        removed_ids, contents = {finding.id for finding in changes.removed}, {}
        for file in self._files:
            added_text = recorder.format_findings(changes.added) if file == self._files[0] else ""
            kept_ids = {id_ for id_, source in self._index.source_files.items() if source == file} - removed_ids
            contents[file] = user_findings.edit_entries(file, removed_ids, added_text)
            contents[get_signature_file_path(file)] = encode_records(r for r in records if r.finding in kept_ids)
        for path, content in contents.items():
            if content != (path.read_bytes() if path.exists() else b""):
                replace_file(path, content)
                changes.files.append(path)

    def _assign_existing_findings(self, cell: Cell) -> None:
        """Keep each recorded failure under its finding, also if its step or rows changed. Use unrecorded entries."""
        environment = _get_environment(self.run, cell)
        records = self._index.signature_records.get(environment.key, ())
        unrecorded = [f for f in self._index.findings.values() if f.id not in self._recorded_ids and not f.intermittent]
        for outcome in cell.outcomes:
            if outcome.verdict not in FAULTS or (outcome.finding and outcome.finding not in self._index.findings):
                continue
            candidates = [
                *(record for record in records if record.signatures.get(outcome.probe) == outcome.signature),
                *(record for record in records if outcome.signature in record.signatures.values()),
                *(record for record in records if self._has_only_other_rows(record, cell, outcome)),
            ]
            for finding in (*(self._index.findings[record.finding] for record in candidates), *unrecorded):
                if environment.is_in_scope(finding) and environment.may_cover(finding, outcome):
                    self._finding_ids[cell.id, outcome.probe] = finding.id
                    break

    def _has_only_other_rows(self, record: SignatureRecord, cell: Cell, outcome: Outcome) -> bool:
        """Return whether `outcome` is wrong in the recorded way, and does not match another defect."""
        if outcome.verdict != "wrong" or (signature := record.signatures.get(outcome.probe)) is None:
            return False
        match = next((failure.match for failure in cell.failures if outcome.probe in failure.probes), None)
        note, finding = self.run.finding_notes.get(match or ""), self._index.findings[record.finding]
        is_same_defect = note is None or (note.defect or note.id) == (finding.defect or finding.id)
        return is_same_defect and classify_difference(signature) == classify_difference(outcome.signature)

    def _is_new_failure(self, cell: Cell, failure: Failure) -> bool:
        outcomes = _list_outcomes(CellFailure(cell, failure))
        if failure.verdict not in FAULTS or (failure.finding and failure.finding not in self._index.findings):
            return False
        if failure.race:
            environment = _get_environment(self.run, cell)
            return not (failure.finding or self._index.find_intermittent_finding(environment, outcomes[0]))
        return any((cell.id, outcome.probe) not in self._finding_ids for outcome in outcomes)

    def _choose_id(self, base_id: str) -> str:
        stem = _ID_PREFIX + re.sub(r"[^a-z0-9.]+", "-", base_id.lower()).strip("-")
        finding_id, number = stem, 1
        while finding_id in self._index.findings or finding_id in self._reserved_ids:
            finding_id = f"{stem}-{(number := number + 1)}"
        return finding_id


def _get_environment(run: Run, cell: Cell) -> CellEnvironment:
    return CellEnvironment.from_run(run, cell.scenario, cell.writer, cell.reader)


def _list_outcomes(item: CellFailure) -> list[Outcome]:
    probes = set(item.failure.probes)
    return [outcome for outcome in item.cell.outcomes if outcome.probe in probes]


def _copy_description(note: FindingNote) -> dict[str, Any]:
    description = {key: value for key in _COPIED_KEYS if (value := getattr(note, key))}
    return description | {"defect": note.defect or note.id}


def _split_by_engine(cause: Cause, run: Run, note: FindingNote | None) -> dict[tuple[str, str], list[CellFailure]]:
    """Split `cause` by engine and verdict, since a finding has one of each."""
    parts = defaultdict[tuple[str, str], list[CellFailure]](list)
    engines = {instance.name: instance.engine for instance in run.instances}
    for item in cause:
        cell, failure = item
        writer, reader = engines[failure.writer or cell.writer], engines.get(cell.reader or "")
        is_write_fault = failure.race or failure.blame == "writer" or (note and note.engine == writer != reader)
        parts[writer if is_write_fault or not reader else reader, failure.verdict].append(item)
    return parts


def _create_finding(finding_id: str, engine: str, items: Cause, run: Run, description: Mapping[str, Any]) -> Finding:
    first = items[0].failure
    environments = [_get_environment(run, cell) for cell, _ in items]
    scenarios = sorted({recorder.escape_glob(cell.scenario) for cell, _ in items})
    default_kind = "by design" if first.blame in {"dialect", "scenario"} else recorder.get_default_kind(first.verdict)
    fields = {
        "id": finding_id,
        "versions": recorder.collect_versions(engine, environments),
        "verdict": first.verdict,
        "kind": default_kind,
        **description,
        "intermittent": first.race,
        "covers": [
            {"scenario": scenarios, **role}
            for role in ([{}] if first.race else _list_roles(engine, items, environments))
        ],
    }
    return msgspec.convert(fields, Finding)


def _list_roles(engine: str, items: Cause, environments: Sequence[CellEnvironment]) -> Iterator[dict[str, str]]:
    """Yield the keys of each `covers` entry that is needed to attribute `items` to `engine`."""
    roles = set()
    for item, environment in zip(items, environments, strict=True):
        for outcome in _list_outcomes(item):
            if not item.cell.reader or outcome.blame == "writer":
                roles.add(("role", "writer"))
            else:
                roles.add(("role", "reader") if environment.key.reader == engine else ("reader", "*"))
    return ({key: value} for key, value in sorted(roles))


def _index_signatures(records: Sequence[SignatureRecord]) -> dict[str, set[tuple[object, ...]]]:
    signatures = defaultdict[str, set[tuple[object, ...]]](set)
    for record in records:
        signatures[record.finding] |= {
            (record.scenario, record.writer, record.reader, *s) for s in record.signatures.items()
        }
    return dict(signatures)
