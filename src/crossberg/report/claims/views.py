"""Render claim results as text or Markdown."""

from collections.abc import Iterator, Sequence
from typing import get_args

from crossberg.report import formatting, markdown
from crossberg.report.answer import build_answer
from crossberg.report.claims.checker import ClaimResult, Status, has_tested_claim
from crossberg.report.hazards import Hazard
from crossberg.report.rules import describe_severity, group_rules
from crossberg.results.runfile import Results

_MAX_CAUSES = 3
_SKIPPED_HEADING = "Not read as claims"


def render_text(claim_results: list[ClaimResult], results: Results, skipped: Sequence[str] = ()) -> str:
    lines = [_describe_stack(results), *_list_notices(results)]
    for heading, group in _group_by_status(claim_results):
        lines += ["", heading]
        for result in group:
            lines += [f"  {result.claim}: claimed {result.claim.stance}", f"    {result.evidence}"]
            for hazard in result.disqualifying_hazards:
                lines.append(f"    {_format_hazard_title(hazard)}")
                lines += [f"      {label}: {text}" for label, text in _list_hazard_fields(hazard).items()]
            for severity, ids in _group_hazard_ids(result.other_hazards).items():
                lines.append(f"    also {severity}: {', '.join(ids)}")
            lines += [f"    cause: {cause}" for cause in result.causes[:_MAX_CAUSES]]
            if len(result.causes) > _MAX_CAUSES:
                lines.append(f"    and {formatting.format_count(len(result.causes) - _MAX_CAUSES, 'more cause')}")
    if skipped:
        lines += ["", _SKIPPED_HEADING, *(f"  {description}" for description in skipped)]
    lines += ["", *filter(None, [formatting.get_incomplete_warning(results)]), _format_totals(claim_results)]
    return formatting.escape_control_characters("\n".join(lines)) + "\n"


def render_markdown(claim_results: list[ClaimResult], results: Results, skipped: Sequence[str] = ()) -> str:
    blocks = ["# Claims"]
    if warning := formatting.get_incomplete_warning(results):
        blocks.append(markdown.format_alert(warning))
    blocks += map(markdown.format_note, _list_notices(results))
    blocks.append(markdown.escape_text(f"{_format_totals(claim_results)} {_describe_stack(results)}", 1000))
    for heading, group in _group_by_status(claim_results):
        rows = [
            [
                *(
                    markdown.escape_text(text, 2000)
                    for text in (str(result.claim), result.claim.stance, result.evidence)
                ),
                _format_hazards_markdown(result),
            ]
            for result in group
        ]
        blocks += [f"## {heading}", markdown.format_table(["Claim", "Claimed", "Measured", "Hazards"], rows)]
    if skipped:
        blocks += [f"## {_SKIPPED_HEADING}", "\n".join(f"- {markdown.escape_text(text)}" for text in skipped)]
    return markdown.join_blocks(blocks)


def _list_notices(results: Results) -> list[str]:
    """Return what qualifies the verdicts, such as the hazards that the run did not look for."""
    caveats = [text for text in build_answer(results).caveats if text != formatting.get_incomplete_warning(results)]
    return list(dict.fromkeys([*formatting.get_notices(results.run), *caveats]))


def _format_hazard_title(hazard: Hazard) -> str:
    return f"{describe_severity(hazard)}, in {hazard.engine}: {formatting.format_single_line(hazard.id)}"


def _list_hazard_fields(hazard: Hazard) -> dict[str, str]:
    return group_rules([hazard])[0].advice[0].list_fields()


def _group_hazard_ids(hazards: Sequence[Hazard]) -> dict[str, list[str]]:
    ids_by_severity: dict[str, list[str]] = {}
    for hazard in hazards:
        ids_by_severity.setdefault(describe_severity(hazard), []).append(formatting.format_single_line(hazard.id))
    return ids_by_severity


def _format_hazards_markdown(result: ClaimResult) -> str:
    parts = []
    for hazard in result.disqualifying_hazards:
        parts.append(f"**{describe_severity(hazard)}**: {markdown.format_code(hazard.id)}.")
        if hazard.note:
            parts += [markdown.format_prose(f"{label}: {text}") for label, text in _list_hazard_fields(hazard).items()]
    for severity, ids in _group_hazard_ids(result.other_hazards).items():
        parts.append(f"Also {severity}: {', '.join(map(markdown.format_code, ids))}.")
    parts += map(markdown.format_code, result.causes[:_MAX_CAUSES])
    if hidden_count := len(result.causes[_MAX_CAUSES:]):
        parts.append(f"and {formatting.format_count(hidden_count, 'more cause')}")
    return markdown.escape_pipes(" ".join(parts))


def _group_by_status(claim_results: list[ClaimResult]) -> Iterator[tuple[str, list[ClaimResult]]]:
    for status in get_args(Status):
        if group := [result for result in claim_results if result.status == status]:
            yield f"{status.capitalize()} ({len(group)})", group


def _describe_stack(results: Results) -> str:
    engines = ", ".join(formatting.format_version_list(instance.versions) for instance in results.run.instances)
    return f"Measured on {engines}; {formatting.describe_backends(results.run)}."


def _format_totals(claim_results: list[ClaimResult]) -> str:
    statuses = [result.status for result in claim_results]
    totals = ", ".join(f"{statuses.count(status)} {status}" for status in get_args(Status))
    return f"{totals}." if has_tested_claim(claim_results) else f"No claim was checked: {totals}."
