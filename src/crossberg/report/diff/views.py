"""Render a diff as text, Markdown, HTML or JSON."""

from collections.abc import Iterator, Sequence
from textwrap import indent

import msgspec

from crossberg.report import markdown
from crossberg.report.diff.answer import UpgradeAnswer
from crossberg.report.diff.answer_views import render_answer_markdown, render_answer_text
from crossberg.report.diff.runs import SECTIONS, Diff, Difference, Group, PersistentFailure, Section, get_root_message
from crossberg.report.formatting import (
    NOT_CHECKED,
    describe_omissions,
    escape_control_characters,
    format_count,
    format_single_line,
    truncate_list,
)
from crossberg.report.hazards import Hazard
from crossberg.report.renderer import render_template
from crossberg.report.rules import group_rules
from crossberg.report.terminal import describe_failure
from crossberg.results.cell_diff import KINDS

_MAX_CELLS = 5
_MAX_CAUSES = 10
_STILL_FAILING = "Still failing, as in the old run"


def render_text(diff: Diff, answer: UpgradeAnswer | None = None) -> str:
    lines = [render_answer_text(answer), "Details", "=======", ""] if answer else []
    lines += [*diff.notices, ""] if diff.notices and not answer else []
    lines += [line for replacement in diff.replacements for line in (f"{replacement}.", "")]
    for heading, differences in _list_stack_sections(diff):
        lines += [heading, *(f"  {d.name}: {d.old or '(none)'} -> {d.new or '(none)'}" for d in differences), ""]
    for _, heading, groups in _list_sections(diff):
        lines += [heading, ""]
        for group in groups:
            extent = "; ".join(filter(None, [group.severity, format_count(len(group.changes), "cell")]))
            lines += [f"  {format_single_line(group.title)} ({extent})"]
            lines += [indent("\n".join(_format_group_lines(group)), "    "), ""]
    if diff.persistent_failures:
        lines += [_STILL_FAILING, "", *_describe_persistent_failures(diff.persistent_failures), ""]
    if diff.omissions:
        lines += [*describe_omissions(diff.omissions), ""]
    lines += [*diff.notes, *(f"Warning: {warning}" for warning in diff.warnings), _format_conclusion(diff)]
    if answer:
        lines.append(answer.headline)
    return escape_control_characters("\n".join(lines)) + "\n"


def render_markdown(diff: Diff, answer: UpgradeAnswer | None = None) -> str:
    code = markdown.format_code
    blocks = [render_answer_markdown(answer).rstrip()] if answer else []
    blocks += ["# What changed", *(f"{markdown.escape_text(replacement)}." for replacement in diff.replacements)]
    blocks += [] if answer else map(markdown.format_note, diff.notices)
    blocks += [*map(markdown.format_alert, diff.warnings), _format_conclusion(diff), *diff.notes]
    for heading, differences in _list_stack_sections(diff):
        items = [f"{code(d.name)}: {code(d.old or '(none)')} → {code(d.new or '(none)')}" for d in differences]
        blocks += [f"## {heading}", markdown.format_bullets(items)]
    for _, heading, groups in _list_sections(diff):
        items = [
            f"{f'**{group.severity}** ' * bool(group.severity)}{code(group.title)}: "
            f"{format_count(len(group.changes), 'cell')}, such as {code(group.changes[0].id)} "
            f"({markdown.escape_text(group.changes[0].description)})"
            + "".join(f" {markdown.format_prose(line)}" for line in _describe_finding(group.hazard))
            for group in groups
        ]
        blocks += [f"## {heading}", markdown.format_bullets(items, _count_shown_causes(groups))]
    if diff.persistent_failures:
        items = [
            f"**{failure.severity}** {code(_get_title(failure))}: {format_count(len(failure.cause.cells), 'cell')}, "
            f"such as {code(failure.cause.cells[0].id)}"
            for failure in diff.persistent_failures
        ]
        blocks += [
            f"## {_STILL_FAILING}",
            markdown.format_bullets(items, _count_shown_causes(diff.persistent_failures)),
        ]
    if diff.omissions:
        blocks += [f"## {NOT_CHECKED}", markdown.format_bullets(list(map(markdown.render_omission, diff.omissions)))]
    return markdown.join_blocks(blocks)


def render_html(diff: Diff, answer: UpgradeAnswer | None = None) -> str:
    return render_template(
        "diff.html",
        diff=diff,
        answer=answer,
        answer_text=answer and render_answer_text(answer),
        conclusion=_format_conclusion(diff),
        stack_sections=_list_stack_sections(diff),
        sections=list(_list_sections(diff)),
        describe_failure=describe_failure,
        persistent_heading=_STILL_FAILING,
    )


def render_json(diff: Diff, answer: UpgradeAnswer | None = None) -> str:
    document = {
        "notices": diff.notices,
        "answer": answer,
        "renamed": diff.renamed,
        "exit_code": diff.exit_code,
        "warnings": diff.warnings,
        "notes": diff.notes,
        "versions": [difference._asdict() for difference in diff.versions],
        "settings": [difference._asdict() for difference in diff.settings],
        "counts": {kind: diff.count_cells(kind) for kind in KINDS},
        "unchanged": diff.unchanged,
        "compared": diff.compared_count,
        "omissions": diff.omissions,
        "persistent_failures": [
            {
                "verdict": cause.verdict,
                "cause": cause.key,
                "context": context,
                "finding": cause.finding,
                **_serialize_hazard(hazard),
                "example": cause.example,
                "cells": [cell.id for cell in cause.cells],
            }
            for cause, hazard, context in diff.persistent_failures
        ],
        "groups": [
            {
                "kind": group.kind,
                "section": group.section,
                "regression": group.is_regression,
                "cause": group.cause,
                "context": group.context,
                "finding": group.finding,
                **_serialize_hazard(group.hazard),
                "example": group.example and group.example[1],
                "cells": [
                    {
                        "id": c.id,
                        "old": c.old and c.old.verdict,
                        "new": c.new and c.new.verdict,
                        "change": c.description,
                    }
                    for c in group.changes
                ],
            }
            for group in diff.groups
        ],
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


RENDERERS = {"text": render_text, "md": render_markdown, "html": render_html, "json": render_json}


def _list_stack_sections(diff: Diff) -> list[tuple[str, list[Difference]]]:
    sections = {"Versions that differ": diff.versions, "Settings that differ": diff.settings}
    return [(heading, differences) for heading, differences in sections.items() if differences]


def _serialize_hazard(hazard: Hazard | None) -> dict[str, object]:
    return {
        "impact": hazard and hazard.impact,
        "exposure": hazard and hazard.exposure,
        "match": hazard.note if hazard and hazard.is_match else None,
    }


def _list_sections(diff: Diff) -> Iterator[tuple[Section, str, list[Group]]]:
    """Yield each section that has changes, with its heading and its groups."""
    for section in SECTIONS:
        if groups := [group for group in diff.groups if group.section == section]:
            cell_count = len({(group.context, change.id) for group in groups for change in group.changes})
            cause_count = len({get_root_message(group.cause) for group in groups})
            title = "New failures, in added cells" if section == "new-failure" else section.capitalize()
            yield section, f"{title}: {format_count(cell_count, 'cell')}, {format_count(cause_count, 'cause')}", groups


def _count_shown_causes(causes: Sequence[Group | PersistentFailure]) -> int:
    """Return the length of the prefix of `causes` to show, which includes every major one."""
    major_numbers = (n for n, cause in enumerate(causes, 1) if cause.hazard and group_rules([cause.hazard])[0].is_major)
    return max([_MAX_CAUSES, *major_numbers])


def _describe_finding(hazard: Hazard | None) -> Iterator[str]:
    if hazard and (note := hazard.note):
        yield f"It matches `{note.id}`, but is not recorded. " * hazard.is_match + note.reason
        if note.workaround:
            yield f"Workaround: {note.workaround}"


def _format_group_lines(group: Group) -> Iterator[str]:
    yield from _describe_finding(group.hazard)
    if group.example and group.section in ("regressed", "new-failure", "changed"):
        yield describe_failure(*group.example, limit=_MAX_CELLS)
        yield f"rerun: {group.example[0].rerun}"
    yield from truncate_list([f"{change.id}  {change.description}" for change in group.changes], _MAX_CELLS, "cell")


def _get_title(failure: PersistentFailure) -> str:
    return ": ".join(filter(None, (failure.cause.verdict, failure.context, failure.cause.key)))


def _describe_persistent_failures(failures: list[PersistentFailure]) -> Iterator[str]:
    shown_count = _count_shown_causes(failures)
    for failure in failures[:shown_count]:
        cause = failure.cause
        extent = f"{failure.severity}; {format_count(len(cause.cells), 'cell')}"
        yield f"  {format_single_line(_get_title(failure))} ({extent})"
        yield from (f"    {line}" for line in _describe_finding(failure.hazard))
        if not cause.finding:
            yield indent(describe_failure(cause.cells[0], cause.example, _MAX_CELLS), "    ")
        yield from (f"    {line}" for line in truncate_list([cell.id for cell in cause.cells], _MAX_CELLS, "cell"))
    if hidden := failures[shown_count:]:
        yield f"  and {format_count(len(hidden), 'more cause')}; the HTML and JSON formats list all"


def _format_conclusion(diff: Diff) -> str:
    counts = [f"{number:,} {kind}" for kind in KINDS if (number := diff.count_cells(kind))]
    summaries = {0: "No regressions", 1: "There are regressions", 3: f"No answer, since {diff.inconclusive_reason}"}
    sentences = [summaries[diff.exit_code], f"Cells: {', '.join([*counts, f'{diff.unchanged:,} unchanged'])}"]
    newly_wrong = {
        (group.context, change.id)
        for group in diff.groups
        for change in group.changes
        if group.kind == "added" and change.evidence.after == "wrong"
    }
    if newly_wrong:
        sentences.append(f"Wrong among the added: {format_count(len(newly_wrong), 'cell')}")
    failing = {
        (cause.verdict == "wrong", context, cell.id)
        for cause, _, context in diff.persistent_failures
        for cell in cause.cells
    }
    if wrong_count := sum(is_wrong for is_wrong, _, _ in failing):
        sentences.append(f"Still wrong: {format_count(wrong_count, 'cell')}")
    if other_count := len(failing) - wrong_count:
        sentences.append(f"Still refused or in error: {format_count(other_count, 'cell')}")
    if diff.omissions:
        sentences.append(f'See also "{NOT_CHECKED}"')
    return ". ".join(sentences) + "."
