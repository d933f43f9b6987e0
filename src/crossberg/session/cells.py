"""Create a cell of the run file from probe results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from crossberg import shipped
from crossberg.executor import CellResult, ProbeResult
from crossberg.judge.verdicts import FAULTS, get_worst_verdict
from crossberg.plan.reads import ReferenceQuery
from crossberg.plan.sources import SourceLocation
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.records import Cell, Failure, Outcome, Statement


def _create_failure(
    probe_results: Sequence[ProbeResult], finding: str | None, stored_repro: str | None = None
) -> Failure:
    """Describe the first of `probe_results`, which share a cause."""
    probe_result, judgement = probe_results[0], probe_results[0].judgement
    return Failure(
        verdict=judgement.verdict,
        finding=finding,
        repro=stored_repro or probe_result.repro,
        probes=[result.probe for result in probe_results],
        signature=judgement.signature,
        message=judgement.message,
        missing=list(judgement.missing),
        unexpected=list(judgement.unexpected),
        blame=judgement.blame,
        reduced=bool(stored_repro),
        repro_of_finding=bool(stored_repro),
        statement=_get_failed_statement(probe_result),
        location=_format_location(probe_result.location) if probe_result.location else None,
        writer=probe_result.writer,
        agrees_with=[name for name in probe_result.agrees_with if all(name in r.agrees_with for r in probe_results)],
    )


def _get_failed_statement(probe_result: ProbeResult) -> Statement | None:
    """Return the last statement that was sent. For a statement of an SQL scenario, return it as the user wrote it."""
    statement = next((s for s in reversed(probe_result.statements) if not s.text.startswith("--")), None)
    location, read = probe_result.location, probe_result.read
    if statement and location and location.text and (read is None or isinstance(read, ReferenceQuery)):
        return Statement(statement.engine if read else probe_result.writer or statement.engine, location.text)
    return statement


def _format_location(location: SourceLocation) -> str:
    """Format `location` relative to the working directory, or for a shipped scenario to the parent of the suites."""
    path = Path(location.file)
    root = next((root for root in (Path.cwd(), shipped.SUITES.parent) if path.is_relative_to(root)), None)
    return f"{path.relative_to(root) if root else path}:{location.line}"


def create_outcome(probe_result: ProbeResult) -> Outcome:
    judgement = probe_result.judgement
    writer = probe_result.writer if judgement.verdict in FAULTS else None
    return Outcome(
        probe_result.probe, probe_result.kind, judgement.verdict, judgement.signature, None, judgement.blame, writer
    )


def create_cell(
    environment: CellEnvironment, finding_index: FindingIndex, cell_result: CellResult, **cell_fields: Any
) -> Cell:
    """Match `cell_result` with `finding_index`, and group its failures by cause.

    Args:
        cell_fields: The cell's `writer`, `reader`, `feature`, `title`, `rerun`, `selector` and `unfinished`.
    """
    results_by_probe: Mapping[str, ProbeResult] = {result.probe: result for result in cell_result.probe_results}
    observed = list(map(create_outcome, results_by_probe.values()))
    outcomes, stale = finding_index.match_outcomes(environment, observed)
    causes: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.verdict in FAULTS or outcome.verdict == "unknown":
            causes.setdefault(outcome.finding or f"{outcome.verdict} {outcome.signature}", []).append(outcome)
    engine = environment.key.reader or environment.key.writer
    failures = [
        _create_failure(
            [results_by_probe[outcome.probe] for outcome in (first, *rest)],
            first.finding,
            record.text if (record := finding_index.repros.get((first.finding or "", engine))) else None,
        )
        for first, *rest in causes.values()
    ]
    # Without this failure, a broken set-up would pass silently. A refused set-up is only an unsupported feature.
    if cell_result.broken_setup and cell_result.broken_setup.judgement.verdict != "refused":
        probe_id = replace(cell_result.broken_setup.probe_id, is_setup=True)
        failure = _create_failure([replace(cell_result.broken_setup, probe_id=probe_id)], None)
        failures.append(msgspec.structs.replace(failure, writer=failure.statement and failure.statement.engine))
    return Cell(
        scenario=environment.key.scenario,
        verdict=get_worst_verdict(outcome.verdict for outcome in outcomes),
        failures=failures,
        outcomes=outcomes,
        statements=cell_result.statements,
        workaround=cell_result.workaround,
        reason=cell_result.describe_blocked_probes(),
        stale=stale,
        **cell_fields,
    )
