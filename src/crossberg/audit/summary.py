"""The result of one table's audit, and its formatting for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import fill, indent

import msgspec

from crossberg.judge.verdicts import FAULTS
from crossberg.report.causes import group_other_regressions, is_new_failure
from crossberg.report.failures import format_known_cause
from crossberg.report.formatting import (
    AS_IN_THE_BASELINE,
    VERDICT_MARKS,
    describe_absence,
    describe_no_comparison,
    describe_omissions,
    format_count,
)
from crossberg.report.terminal import describe_failure
from crossberg.results.findings import Finding
from crossberg.results.records import Cell, Run
from crossberg.results.runfile import Results

_LINE_WIDTH = 118


@dataclass(frozen=True)
class TableResult:
    cells: Sequence[Cell]  # the table's own cell, then one for each engine
    findings: Sequence[Finding] = ()  # that apply to a table like this one
    is_audited: bool = True

    @property
    def is_incomplete(self) -> bool:
        return any(cell.incomplete for cell in self.cells)

    def create_stored_cells(self) -> list[Cell]:
        """Return the cells for the run file, in which the table's own cell has a note for each finding."""
        table_cell, *engine_cells = self.cells
        notes = [f"Finding {finding.id} ({finding.verdict}): {finding.to_note().reason}" for finding in self.findings]
        return [msgspec.structs.replace(table_cell, notes=[*table_cell.notes, *notes]), *engine_cells]


def format_table_result(result: TableResult, run: Run) -> str:
    table_cell, *engine_cells = result.cells
    lines = ["", table_cell.scenario]
    if not result.is_audited:
        reason = table_cell.failures[0].message if table_cell.failures else table_cell.reason
        lines.append(indent(f"Not audited: {reason}", "  "))
        is_lost = any(cell.regressions for cell in result.cells)
        return "\n".join(lines + ["  worse than in the baseline, which audited it"] * is_lost)
    lines += [f"  {note}" for note in table_cell.notes]
    lines += _format_failures(table_cell, run)
    for cell in engine_cells:
        passed = [outcome for outcome in cell.outcomes if outcome.verdict == "pass"]
        has_checksums = any(outcome.kind == "scan" for outcome in passed)
        verdict = "pass" if has_checksums and not (cell.failures or table_cell.failures) else cell.verdict
        lines.append(f"  {VERDICT_MARKS[verdict].symbol} {cell.reader}: {format_count(len(passed), 'check')} passed.")
        lines += [f"      {note}" for note in cell.notes]
        lines += _format_failures(cell, run)
    if result.findings:
        text = f"Findings for tables like it: {', '.join(finding.id for finding in result.findings)}"
        lines.append(fill(text, _LINE_WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False))
    return "\n".join(lines)


def _format_failures(cell: Cell, run: Run) -> Iterator[str]:
    prefix = "      " if cell.reader else "  "
    for failure in cell.failures:
        lines = [describe_failure(cell, failure, expected_source="files")]
        if note := failure.match and run.finding_notes.get(failure.match):
            lines += format_known_cause(note, is_recorded=False)
        is_accepted = failure.verdict in FAULTS and not is_new_failure(cell, failure)
        label = failure.verdict + f", {AS_IN_THE_BASELINE}" * is_accepted
        yield indent(f"{label}: " + "\n".join(lines).replace("\n", "\n  "), prefix)
    for cause in group_other_regressions([cell]):
        yield f"{prefix}worse than in the baseline: {cause}"


def format_conclusion(results: Results) -> str:
    """Format the number of tables by result, after what was not checked and the expired findings."""
    tables = {cell.scenario for cell in results.cells}
    failed = {cell.scenario for cell in results.cells if cell.unexpected}
    incomplete = {cell.scenario for cell in results.cells if cell.incomplete}
    checked = {cell.scenario for cell in results.cells for outcome in cell.outcomes if outcome.verdict != "blocked"}
    differing = {cell.scenario for cell in results.cells if any(f.verdict in FAULTS for f in cell.failures)}
    counts = {
        "with no difference": len(checked - failed - differing - incomplete),
        "with differences or errors that are new since the baseline"
        if results.run.baseline
        else "with differences or errors": len(failed),
        f"with differences or errors {AS_IN_THE_BASELINE}": len(differing - failed),
        "not audited in full": len(incomplete),
        "not Iceberg": len(tables - checked - incomplete - failed),
    }
    summary = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    lines = [
        *(describe_absence(results.run, engine) for engine in results.run.absent),
        *describe_omissions(results.run.omissions),
        *(results.end.problems if results.end else ()),
        f"{format_count(len(tables), 'table')}: {summary}.",
        results.run.baseline and describe_no_comparison(results, "This audit"),
    ]
    return "\n".join(filter(None, lines))
