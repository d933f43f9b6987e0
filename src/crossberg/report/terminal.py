"""Render a run and its cells as terminal text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from textwrap import indent

from rich.console import Console
from rich.table import Table
from rich.text import Text

from crossberg.report import formatting
from crossberg.report.answer import Answer, build_answer
from crossberg.report.causes import group_other_regressions, group_stale_findings, is_harness_error, is_new_failure
from crossberg.report.evidence import select_cells
from crossberg.report.failures import format_cause, list_causes
from crossberg.report.formatting import escape_control_characters, format_count, truncate_list
from crossberg.report.terminal_answer import (
    create_matrix_table,
    render_data_loss_reminder,
    render_legend,
    render_ordinary_rules,
    render_rules,
    render_sharing,
    wrap_text,
)
from crossberg.results.failure_causes import CellFailure
from crossberg.results.omissions import list_blocked_cells
from crossberg.results.records import Cell, Failure, FindingNote, Run, Statement
from crossberg.results.runfile import Results

_MAX_CAUSES = 20
_MAX_CELLS = 5
_MAX_RULES = 10  # major rules are shown beyond this
_MAX_WIDTH = 120


def print_text(console: Console, text: str = "", style: str = "") -> None:
    """Print `text` literally: without markup, terminal escapes, or line breaks inserted into commands."""
    console.print(Text(escape_control_characters(text), style), soft_wrap=True)


def print_summary(
    results: Results, console: Console, *, everything: bool = False, engines: Sequence[str] | None = None
) -> None:
    """Print the answer, the matrix and the unexpected results of a run.

    Args:
        everything: Remove the limits on the number of rules, causes and cells.
        engines: Consider only these engines, and print all of their rules.
    """
    run, answer, width = results.run, build_answer(results, engines), min(console.width, _MAX_WIDTH)
    cells = select_cells(results.cells, engines)
    scope = f"{formatting.describe_versions(run, answer.engines)}; {formatting.describe_scope(results)}"
    _print_lines(console, [wrap_text(answer.headline, width, "bold"), wrap_text(scope, width, "dim")])
    for notice in formatting.get_stack_notices(run):
        print_text(console, notice, "yellow")
    _print_lines(console, (wrap_text(caveat, width, "yellow") for caveat in answer.caveats))
    if answer.has_core_results:
        _print_lines(console, [*render_ordinary_rules(answer, width), Text(), *render_sharing(answer, width)])
    _print_lines(console, render_rules(answer, width, None if everything or engines else _MAX_RULES))
    if answer.has_core_results:
        console.print("", create_matrix_table(answer.matrix), "", sep="\n")
        _print_lines(console, render_legend(width))
    if everything:
        console.print("", _create_version_table(run), sep="\n")
    if _print_problems(results, cells, console, everything):
        print_text(console, "\nFor the rest: crossberg show RUN --all, or the HTML report.", "dim")
    _print_lines(console, [Text(), wrap_text(formatting.format_verdict_counts(cells), width)])
    if answer.has_core_results:  # the first line has scrolled away
        _print_lines(console, [wrap_text(answer.headline, width, "bold"), *render_data_loss_reminder(answer, width)])
    for text, style in _list_status_lines(results, cells, answer):
        print_text(console, text, style)


def _print_lines(console: Console, lines: Iterable[Text]) -> None:
    for line in lines:
        console.print(line, soft_wrap=True)


def _print_problems(results: Results, cells: list[Cell], console: Console, everything: bool) -> bool:
    """Print what was not checked and what was not expected, and return whether the output was truncated."""
    omissions = [*results.run.omissions, *list_blocked_cells(cells)]
    if lines := formatting.describe_omissions(omissions, everything):
        print_text(console, f"\n{lines[0]}", "bold")
        print_text(console, "\n".join(lines[1:]))
    is_truncated = not everything and formatting.are_omissions_truncated(omissions)
    is_truncated |= _print_causes("Unexpected", list_causes(cells, is_new_failure), results.run, console, everything)
    for cause, group in group_other_regressions(cells).items():
        is_truncated |= _print_group(f"Worse than in the baseline: {cause}", group, console, everything)
    for finding, group in group_stale_findings(cells).items():
        heading = f"Stale finding {finding}: it no longer describes {format_count(len(group), 'cell')}"
        is_truncated |= _print_group(heading, group, console, everything)
    harness_errors = list_causes(cells, is_harness_error)
    is_truncated |= _print_causes("Harness errors", harness_errors, results.run, console, everything)
    if results.end and results.end.problems:
        print_text(console, "\nProblems with the findings", "bold")
        for problem in results.end.problems:
            print_text(console, f"  {problem}")
    return is_truncated


def _list_status_lines(results: Results, cells: list[Cell], answer: Answer) -> Iterator[tuple[str, str]]:
    """Yield the text and style of each line that explains the exit code."""
    yield from ((notice, "yellow") for notice in formatting.get_configuration_notices(results.run))
    if warning := formatting.get_incomplete_warning(results):
        yield warning, "bold yellow"
    unexpected_count = sum(cell.unexpected for cell in cells)
    if other_count := sum(cell.unexpected for cell in results.cells) - unexpected_count:
        yield f"The other engines have {format_count(other_count, 'unexpected cell')}.", "yellow"
    if unexpected_count:
        yield f"{format_count(unexpected_count, 'unexpected cell')}.", "bold red"
    if results.exit_code:
        return
    if not cells:
        yield f"This run has no cells{' for these engines' * bool(results.cells)}.", "bold"
        return
    if results.run.baseline:
        yield "No regressions: nothing got worse since the baseline.", "bold green"
    elif any(cell.failures for cell in cells):
        yield "No unexpected results: every failure is a known finding.", "bold green"
    else:
        yield "All as expected: nothing failed.", "bold green"
    if answer.rules:
        yield "Known does not mean harmless: see the rules above.", "yellow"
    if results.run.omissions or list_blocked_cells(cells):
        yield f'This excludes what is listed under "{formatting.NOT_CHECKED}".', "yellow"


def describe_cell(cell: Cell, run: Run) -> str:
    return escape_control_characters("\n".join(_format_cell_lines(cell, run)))


def describe_failure(cell: Cell, failure: Failure, limit: int | None = None, *, expected_source: str = "") -> str:
    """Return the message, row diff and blame, each in at most `limit` lines.

    `expected_source` names where the expected rows come from, if not from the scenario.
    """
    lines = truncate_list(failure.message.splitlines(), limit, "line")
    if failure.missing or failure.unexpected:
        source = f" from the {expected_source}" if expected_source else ""
        lines.append(f"rows (- expected{source}, + actual):")
        lines += truncate_list([f"- {row}" for row in failure.missing], limit, "row")
        lines += truncate_list([f"+ {row}" for row in failure.unexpected], limit, "row")
    if failure.probes:
        lines.append("probes: " + "; ".join(truncate_list(failure.probes, limit and 3, "probe")))
    if blame := formatting.describe_blame(cell, failure):
        lines.append(f"blame: {blame}")
    return "\n".join(lines)


def _format_cell_lines(cell: Cell, run: Run) -> Iterator[str]:
    yield f"{cell.id}: {cell.verdict}"
    if cell.title:
        yield cell.title
    yield f"feature: {cell.feature}"
    for instance in run.instances:
        for role, name in (("writer", cell.writer), ("reader", cell.reader)):
            if name == instance.name:
                yield f"{role}: {name} ({formatting.format_version_list(instance.versions)})"
    if notice := formatting.get_emulator_notice(run):
        yield notice
    yield from cell.notes
    if cell.reason:
        yield f"blocked: {cell.reason}"
    if cell.workaround:
        yield f"workaround used: {cell.workaround}"
    for cause in cell.regressions or ():
        yield f"worse than in the baseline: {cause}"
    for entry in cell.stale:
        yield f"stale: {formatting.get_stale_warning(entry)}"
    notes = run.finding_notes
    for failure in cell.failures:
        yield f"\nFailure: {failure.verdict}" + (f", at {failure.location}" if failure.location else "")
        yield indent(describe_failure(cell, failure), "  ")
        yield f"  signature: {failure.signature}"
        yield indent("\n".join(_format_finding_lines(failure, notes.get(failure.finding or failure.match or ""))), "  ")
        # SQL is not indented, since that would change a string literal that spans lines.
        if failure.statement:
            is_inspected = cell.reader is None and failure.verdict == "wrong"
            yield "\nThe table was checked after:" if is_inspected else "\nFailing statement:"
            yield from _format_statements([failure.statement])
        if failure.repro:
            yield f"\n{_format_repro_heading(failure)}:\n{failure.repro.rstrip()}"
    if cell.statements:
        yield "\nStatements:"
        yield from _format_statements(cell.statements)
    if cell.outcomes:
        yield "\nOutcomes:"
        for outcome in cell.outcomes:
            yield f"  {outcome.verdict:8}{outcome.probe}" + (f"  [{outcome.finding}]" if outcome.finding else "")
    if cell.rerun:
        yield f"\nRerun: {cell.rerun}"


def _format_statements(statements: list[Statement]) -> Iterator[str]:
    for (engine, interface), group in groupby(statements, lambda statement: (statement.engine, statement.interface)):
        yield f"-- {engine}" + ("" if interface == "sql" else f" ({interface})")
        yield from map(formatting.format_statement, group)


def _format_repro_heading(failure: Failure) -> str:
    if formatting.has_repro_of_finding(failure):
        return f"Repro of the finding {failure.finding or failure.match}, not of this cell"
    return "Repro (reduced)" if failure.reduced else "Repro"


def _format_finding_lines(failure: Failure, note: FindingNote | None) -> Iterator[str]:
    if note is None:
        yield f"finding: {failure.finding or 'none'}"
        return
    name = f"{note.id} ({', '.join(filter(None, [note.engine, note.kind, note.impact, note.exposure]))})"
    yield f"finding: {name}" if failure.finding else f"finding: none recorded, but it matches {name}"
    yield indent(note.reason.strip(), "  ")
    fields = {
        "trigger": note.trigger,
        "consequence": note.consequence,
        "workaround": note.workaround,
        "fixed in": note.fixed_in,
        "owner": note.owner,
        "expires": note.expires,
        "link": note.link,
    }
    yield from (f"  {label}: {text}" for label, text in fields.items() if text)


def _create_version_table(run: Run) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for instance in run.instances:
        description = f"{formatting.describe_instance(instance)}; it reports {instance.reported}"
        table.add_row(Text(escape_control_characters(instance.name)), Text(escape_control_characters(description)))
    for engine in run.absent:
        table.add_row(Text(escape_control_characters(engine)), Text("not run", "dim"))
    if run.services:
        table.add_row("services", Text(escape_control_characters(formatting.format_version_list(run.services))))
    return table


def _print_causes(heading: str, causes: list[list[CellFailure]], run: Run, console: Console, everything: bool) -> bool:
    """Print `causes` under `heading`, and return whether some were left out. A wrong result never is."""
    if not causes:
        return False
    print_text(console, f"\n{heading}: {format_count(len(causes), 'cause')}", "bold")
    shown = [
        cause
        for index, cause in enumerate(causes)
        if everything or index < _MAX_CAUSES or cause[0].failure.verdict == "wrong"
    ]
    for cause in shown:
        headline, _, body = format_cause(cause, run).partition("\n")
        print_text(console, f"\n{headline}", "bold")
        print_text(console, body)
        if everything and len(cells := list({item.cell.id: item.cell for item in cause}.values())) > 1:
            _print_cells(cells, console, everything)
    if len(shown) < len(causes):
        print_text(console, f"\nand {format_count(len(causes) - len(shown), 'more cause')}, none a wrong result")
    return len(shown) < len(causes)


def _print_group(heading: str, cells: list[Cell], console: Console, everything: bool) -> bool:
    print_text(console, f"\n{heading}", "bold")
    _print_cells(cells, console, everything)
    print_text(console, f"  rerun: {cells[0].rerun}")
    return not everything and len(cells) > _MAX_CELLS


def _print_cells(cells: list[Cell], console: Console, everything: bool) -> None:
    names = [f"{cell.id}  ({cell.rerun})" if everything else cell.id for cell in cells]
    print_text(console, indent("\n".join(truncate_list(names, None if everything else _MAX_CELLS, "cell")), "    "))
