"""Record the signatures of a run's failures, and draft findings for the uncovered ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from crossberg.judge.probe_id import Topic, parse_probe_name
from crossberg.judge.verdicts import FAULTS
from crossberg.results.finding_index import CellEnvironment, FindingIndex, get_root_probe_name
from crossberg.results.findings import CellKey, Finding
from crossberg.results.records import Cell, FindingKind, Outcome
from crossberg.results.runfile import Results
from crossberg.results.signature_file import ReproRecord, SignatureRecord, write_signature_file

_Key = tuple[str, CellKey, str]  # finding id, cell key and environment label


@dataclass(frozen=True)
class UncoveredFailure:
    cell: Cell
    environment: CellEnvironment
    outcome: Outcome


def record_signatures(
    results: Results, finding_index: FindingIndex, files: Collection[Path], scenarios: Collection[str] | None
) -> list[UncoveredFailure]:
    """Rewrite the signatures of `files` for the probes that ran, and keep all others.

    `scenarios`, if given, are all existing scenarios. Signatures of any other scenario are dropped.
    """
    records, uncovered = compute_records(
        results,
        finding_index,
        scenarios,
        lambda _, environment, outcome: finding_index.find_covering_finding(environment, outcome),
    )
    for file in files:
        write_signature_file(file, (record for record in records if finding_index.source_files[record.finding] == file))
    return uncovered


def compute_records(
    results: Results,
    finding_index: FindingIndex,
    scenarios: Collection[str] | None,
    choose_finding: Callable[[Cell, CellEnvironment, Outcome], Finding | None],
) -> tuple[list[SignatureRecord | ReproRecord], list[UncoveredFailure]]:
    """Return the records of `finding_index` updated with `results`, and the failures that got no finding."""
    recorded: dict[_Key, dict[str, str]] = defaultdict(dict)
    for cell_key, cell_records in finding_index.signature_records.items():
        for record in cell_records:
            for label in record.seen_on if scenarios is None or cell_key.scenario in scenarios else ():
                recorded[record.finding, cell_key, label] |= record.signatures
    repros, uncovered = dict(finding_index.repros), []
    for cell in results.cells:
        if cell.incomplete:
            continue
        environment = CellEnvironment.from_run(results.run, cell.scenario, cell.writer, cell.reader)
        executed = {get_root_probe_name(outcome.probe) for outcome in cell.outcomes}
        for record in finding_index.signature_records.get(environment.key, ()):
            old = recorded[record.finding, environment.key, environment.label]
            for probe in [p for p in old if get_root_probe_name(p) in executed or not _is_optional_probe(p, cell)]:
                del old[probe]
        # An intermittent finding, or a missing feature in a user's scenario, holds without a record.
        exempt = {p for f in cell.failures if f.finding and (f.race or f.unrecorded) for p in f.probes}
        for outcome in (o for o in cell.outcomes if o.verdict in FAULTS and o.probe not in exempt):
            if finding := choose_finding(cell, environment, outcome):
                recorded[finding.id, environment.key, environment.label][outcome.probe] = outcome.signature
                for failure in cell.failures:
                    if failure.reduced and failure.finding is None and failure.probes[0] == outcome.probe:
                        engine = environment.key.reader or environment.key.writer
                        repros.setdefault((finding.id, engine), ReproRecord(finding.id, engine, failure.repro))
            else:
                uncovered.append(UncoveredFailure(cell, environment, outcome))
    merged: dict[tuple[str, CellKey, tuple[tuple[str, str], ...]], list[str]] = defaultdict(list)
    for (finding_id, cell_key, label), signatures in recorded.items():
        if signatures:
            merged[finding_id, cell_key, tuple(sorted(signatures.items()))].append(label)
    records: list[SignatureRecord | ReproRecord] = list(repros.values())
    records += [
        SignatureRecord(f, p.scenario, p.writer, p.reader, sorted(labels), dict(s))
        for (f, p, s), labels in merged.items()
    ]
    return records, uncovered


def _is_optional_probe(probe: str, cell: Cell) -> bool:
    """Return whether `probe` may be beyond the default budget, so that only an exhaustive run executes it."""
    return cell.compared and parse_probe_name(probe).topic in {Topic.FILTER, Topic.AGGREGATE}


def draft_findings(uncovered: list[UncoveredFailure]) -> str:
    """Return TOML with one finding per engine and kind of failure. Each is invalid until it is given a reason."""
    groups: dict[tuple[str, str, str], list[UncoveredFailure]] = defaultdict(list)
    for failure in uncovered:
        cell_key, outcome = failure.environment.get_outcome_key(failure.outcome), failure.outcome
        engine = cell_key.writer if outcome.blame == "writer" else cell_key.reader or cell_key.writer
        groups[engine, outcome.verdict, cell_key.scenario if outcome.verdict == "wrong" else outcome.signature].append(
            failure
        )
    return "\n".join(
        _format_draft(f"{engine}-draft-{number}", engine, failures)
        for number, ((engine, _, _), failures) in enumerate(groups.items(), 1)
    )


def _format_draft(finding_id: str, engine: str, failures: list[UncoveredFailure]) -> str:
    first = failures[0]
    matcher = {"scenario": sorted({escape_glob(failure.environment.key.scenario) for failure in failures})}
    entry = {
        "id": finding_id,
        "versions": collect_versions(engine, [first.environment]),
        "verdict": first.outcome.verdict,
        "kind": get_default_kind(first.outcome.verdict),
        "reason": "",
        "covers": [matcher | ({"role": "writer"} if first.outcome.blame == "writer" else {})],
    }
    return f"# {first.cell.id}, {len(failures)} in all: {first.outcome.signature!r}\n{_format_entry(entry)}"


def get_default_kind(verdict: str) -> FindingKind:
    return "missing feature" if verdict == "refused" else "bug"


def escape_glob(text: str) -> str:
    return re.sub(r"[*?[]", r"[\g<0>]", text)


def collect_versions(engine: str, environments: Iterable[CellEnvironment]) -> dict[str, list[str]]:
    """Return the `versions` key of a finding of `engine` that applies in each of `environments`."""
    versions = defaultdict[str, set[str]](set)
    for environment in environments:
        for name, version in environment.versions[engine].items():
            if name.startswith(engine):
                versions[name].add(version)
    return {name: sorted(listed) for name, listed in sorted(versions.items())}


def format_findings(findings: Sequence[Finding]) -> str:
    """Return `findings` as TOML, without the keys that have their default value."""
    return "\n".join(_format_entry(msgspec.to_builtins(finding, builtin_types=[date])) for finding in findings)


def _format_entry(entry: Mapping[str, Any]) -> str:
    lines = (f"{key} = {_convert_to_inline(value).as_string()}\n" for key, value in entry.items())
    return "[[finding]]\n" + "".join(lines)


def _convert_to_inline(value: Any) -> tomlkit.items.Item:
    match value:
        case dict():
            table = tomlkit.inline_table()
            table.update({key: _convert_to_inline(inner) for key, inner in value.items()})
            return table
        case list():
            array = tomlkit.array()
            array.extend(map(_convert_to_inline, value))
            return array
    item: tomlkit.items.Item = tomlkit.item(value)
    return item
