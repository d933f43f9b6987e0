"""Render a run as Markdown that is short enough for a pull request comment."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from crossberg.report import formatting
from crossberg.report.answer import ORDINARY_RULES_HEADING, Answer, build_answer, group_by_limits, group_by_workaround
from crossberg.report.causes import group_other_regressions, group_stale_findings, is_harness_error, is_new_failure
from crossberg.report.evidence import select_cells
from crossberg.report.failures import format_headline, list_causes
from crossberg.report.formatting import IMPACT_MARKS, SUPPORT_MARKS, format_count, format_name_list, format_single_line
from crossberg.report.matrix import CapabilityMatrix, Square
from crossberg.report.rules import Rule, describe_impact, describe_omitted_rules, limit_rules
from crossberg.results.capabilities import CAPABILITIES
from crossberg.results.failure_causes import CellFailure
from crossberg.results.omissions import list_blocked_cells
from crossberg.results.records import Cell, Omission, Run
from crossberg.results.runfile import Results

_MAX_LIST_ITEMS = 20
_MAX_RULES = 40  # major rules are shown beyond this
_UNLIMITED = sys.maxsize


def render_markdown(results: Results, engines: Sequence[str] | None = None) -> str:
    """Render the run. With `engines`, consider only those, and include all of their rules."""
    return join_blocks(_render_blocks(results, engines))


def join_blocks(blocks: Iterable[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def escape_text(text: str, width: int = 300) -> str:
    """Escape a name or prose. Use `format_code` for engine output, so that GitHub does not link its @ and #."""
    return _escape_markup(format_single_line(text, width))


def format_code(text: str, width: int = 200) -> str:
    line = format_single_line(text, width)
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    padding = " " if len(fence) > 1 or not line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def format_prose(text: str) -> str:
    """Escape `text` in full, except that a pair of backticks still marks code."""
    parts = re.split(r"(?<!`)`([^`]+)`(?!`)", format_single_line(text, _UNLIMITED))
    return "".join(
        format_code(part, _UNLIMITED) if index % 2 else _escape_markup(part) for index, part in enumerate(parts)
    )


def _escape_markup(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def format_bullets(items: list[str], limit: int = _MAX_LIST_ITEMS) -> str:
    overflow = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return "\n".join(f"- {item}" for item in items[:limit] + overflow)


def escape_pipes(text: str) -> str:
    """Prepare Markdown for a table cell, which a pipe ends even inside code."""
    return re.sub(r"(?<!\\)\|", r"\\|", text)


def format_table(header: list[str], rows: Iterable[list[str]], align: str = "---") -> str:
    lines = [header, ["---", *[align] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_alert(text: str) -> str:
    return f"> **⚠ {escape_text(text)}**"


def format_note(text: str) -> str:
    return f"> {escape_text(text, 1000)}"


def render_omission(omission: Omission) -> str:
    subjects = formatting.sample_subjects(omission.subjects)
    hidden_count = len(omission.subjects) - len(subjects)
    more = f" and {hidden_count:,} more" * bool(hidden_count)
    return f"{format_code(omission.reason)}: {', '.join(map(format_code, subjects))}{more}"


def _render_blocks(results: Results, engines: Sequence[str] | None) -> Iterator[str]:
    run, answer, cells = results.run, build_answer(results, engines), select_cells(results.cells, engines)
    yield "# Iceberg compatibility"
    yield f"**{escape_text(answer.headline, _UNLIMITED)}**"
    scope = f"{formatting.describe_versions(run, answer.engines)}; {formatting.describe_scope(results)}"
    yield f"Measured on {escape_text(scope, 2000)}."
    if unexpected_count := sum(cell.unexpected for cell in cells):
        yield format_alert(f"{format_count(unexpected_count, 'unexpected cell')}, listed below.")
    yield from (f"> {format_prose(caveat)}" for caveat in answer.caveats)
    yield from map(format_note, formatting.get_notices(run))
    if answer.ordinary_rules:
        yield f"## {ORDINARY_RULES_HEADING}"
        yield _format_rules(answer.ordinary_rules)
    yield from _render_sharing(answer)
    shown, omitted = limit_rules(answer.rules, None if engines else _MAX_RULES)
    if shown:
        yield "## Rules, worst first"
        yield _format_rules(shown, is_ordinary_listed=True)
    if omitted:
        yield f"{describe_omitted_rules(omitted)} A report with `--engines` has them all, as does the HTML page."
    if answer.has_core_results:
        yield from _render_matrix(answer.matrix)
    yield from _render_problems(results, cells)
    yield "## The run"
    stack = [
        f"**{escape_text(i.name)}**: {escape_text(formatting.describe_instance(i))}; "
        f"it reports {format_code(i.reported)}"
        for i in run.instances
    ]
    yield format_bullets(
        [*stack, f"**services**: {escape_text(formatting.format_version_list(run.services) or 'none')}"]
    )
    yield f"{formatting.format_verdict_counts(cells)}. {escape_text(formatting.describe_provenance(run))}."


def _render_sharing(answer: Answer) -> Iterator[str]:
    sections = {heading: group_by_limits(group) for heading, group in answer.group_sharing().items()}
    for heading, names_by_text in (sections | {"Needs a workaround": group_by_workaround(answer.sharing)}).items():
        if names_by_text:
            yield f"## {heading}"
            items = [
                ", ".join(map(format_code, names)) + f": {format_prose(text)}" * bool(text)
                for text, names in names_by_text.items()
            ]
            yield format_bullets(items, _UNLIMITED)


def _format_rules(rules: list[Rule], *, is_ordinary_listed: bool = False) -> str:
    return "\n".join(
        _format_rule(rule, f"{number}. ", is_listed=is_ordinary_listed and rule.is_ordinary)
        for number, rule in enumerate(rules, 1)
    )


def _format_rule(rule: Rule, prefix: str, *, is_listed: bool) -> str:
    title = f"**{IMPACT_MARKS[rule.impact].symbol} {rule.label}**: {escape_text(format_name_list(rule.engines))}"
    lines = [prefix + title + (f" ({', '.join(map(format_code, rule.finding_ids))})" if rule.finding_ids else "")]
    if is_listed:
        return f"{lines[0]}, described above"
    for label, text, is_prose in rule.list_fields():
        if label == "Link" and re.fullmatch(r"https?://[^\s<>\x00-\x1f]+", text):
            markup = f"<{text}>"
        else:
            markup = format_prose(text) if is_prose else format_code(text, _UNLIMITED)
        lines.append(f"{' ' * len(prefix)}- {label}: {markup}")
    return "\n".join(lines)


def _render_matrix(matrix: CapabilityMatrix) -> Iterator[str]:
    rows = []
    for heading, capabilities in groupby(CAPABILITIES.values(), lambda capability: capability.heading):
        rows.append([f"**{heading}**", *[""] * len(matrix.engines)])
        rows += [
            [
                f"{capability.title} ({format_code(capability.name)})",
                *map(_format_square, matrix.get_row(capability.name)),
            ]
            for capability in capabilities
        ]
    yield "## Support matrix"
    yield format_table(["Capability", *map(escape_text, matrix.engines)], rows)
    support = ", ".join(f"{mark.symbol} {name}" for name, mark in SUPPORT_MARKS.items())
    yield f"Support: {support}. Beside it is the worst hazard, in parentheses unless it is common."


def _format_square(square: Square) -> str:
    symbol = SUPPORT_MARKS[square.support].symbol
    if (hazard := square.worst_hazard) is None:
        return symbol
    text = f"{IMPACT_MARKS[hazard.impact].symbol} {describe_impact(hazard)}"
    if not hazard.is_common:
        return f"{symbol} ({text})"
    return f"{symbol} **{text}**" if hazard.impact == "data-loss" else f"{symbol} {text}"


def _render_problems(results: Results, cells: list[Cell]) -> Iterator[str]:
    run, problems = results.run, results.end.problems if results.end else []
    sections = {
        "Failures that no finding covers": [_format_cause(c, run) for c in list_causes(cells, is_new_failure)],
        "Worse than in the baseline": [
            f"{format_code(cause)} ({_format_affected_cells(group)})"
            for cause, group in group_other_regressions(cells).items()
        ],
        "Harness errors": [_format_cause(c, run) for c in list_causes(cells, is_harness_error)],
        "Problems with the findings": [f"{format_code(finding)} is stale" for finding in group_stale_findings(cells)]
        + list(map(format_code, problems)),
        formatting.NOT_CHECKED: list(map(render_omission, [*run.omissions, *list_blocked_cells(cells)])),
    }
    for heading, items in sections.items():
        if items:
            yield f"## {heading}"
            yield format_bullets(items)


def _format_affected_cells(cells: list[Cell]) -> str:
    return f"{format_count(len({cell.id for cell in cells}), 'cell')}, such as {format_code(cells[0].id)}"


def _format_cause(cause: list[CellFailure], run: Run) -> str:
    match = f"; it matches {format_code(cause[0].failure.match)}" if cause[0].failure.match else ""
    affected_cells = _format_affected_cells([item.cell for item in cause])
    return f"{format_code(format_headline(cause[0], run), 300)} ({affected_cells}{match})"
