"""Render the timeline of several runs as Markdown, HTML or JSON."""

from collections.abc import Iterator
from itertools import batched

import msgspec

from crossberg.report import markdown
from crossberg.report.formatting import SUPPORT_MARKS, describe_backends, describe_instance, format_version_list
from crossberg.report.history.timeline import CapabilityRow, HazardRow, Presence, Timeline, Trend
from crossberg.report.renderer import render_template
from crossberg.results.records import Run

TREND_HEADINGS: dict[Trend, str] = {"worse": "What got worse", "better": "What got better"}
PRESENCE_MEANINGS: dict[Presence, str] = {
    "present": "the run found it",
    "absent": "the probes that show it pass",
    "partly-checked": "only some of those probes pass, or they pass and the hazard is intermittent",
    "not-checked": "none of those probes ran, or they fail for another cause",
}


def render_markdown(timeline: Timeline) -> str:
    return markdown.join_blocks(_render_blocks(timeline))


def render_html(timeline: Timeline) -> str:
    return render_template(
        "history.html",
        timeline=timeline,
        trend_headings=TREND_HEADINGS,
        presence_meanings=PRESENCE_MEANINGS,
        describe_stack=describe_stack,
    )


def render_json(timeline: Timeline) -> str:
    capabilities = [
        {"name": row.capability.name, "engine": row.engine, "support": row.states, "trend": row.trend}
        for row in timeline.capabilities
    ]
    hazards = [
        {
            "id": row.hazard.id,
            "engine": row.hazard.engine,
            "impact": row.hazard.impact,
            "exposure": row.hazard.exposure,
            "labelled": row.hazard.is_labelled,
            "defect": row.hazard.defect,
            "finding": row.hazard.note,
            "match": row.hazard.is_match,
            "presence": row.states,
            "trend": row.trend,
        }
        for row in timeline.hazards
    ]
    document = {
        "headline": timeline.headline,
        "changes": {
            trend: {
                "hazards": [row for row in hazards if row["trend"] == trend],
                "capabilities": [row for row in capabilities if row["trend"] == trend],
            }
            for trend in TREND_HEADINGS
        },
        "runs": [
            {
                "label": column.label,
                "started": column.run.started,
                "versions": {instance.name: instance.versions for instance in column.run.instances},
                "services": column.run.services,
                "catalog": column.run.catalog,
                "storage": column.run.storage,
                "caveats": column.caveats,
            }
            for column in timeline.columns
        ],
        "capabilities": capabilities,
        "hazards": hazards,
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


RENDERERS = {"md": render_markdown, "html": render_html, "json": render_json}


def describe_stack(run: Run) -> str:
    parts = [*map(describe_instance, run.instances), format_version_list(run.services), describe_backends(run)]
    return "; ".join(filter(None, parts))


def _render_blocks(timeline: Timeline) -> Iterator[str]:
    escape = markdown.escape_text
    run_names = [f"Run {number}" for number in range(1, len(timeline.columns) + 1)]
    yield "# Iceberg compatibility across runs"
    yield f"**{timeline.headline}**"
    yield "\n".join(
        f"{number}. {markdown.format_code(column.label)}, {escape(column.run.started)}: "
        + " ".join([f"{escape(describe_stack(column.run), 1000)}.", *map(markdown.format_prose, column.caveats)])
        for number, column in enumerate(timeline.columns, 1)
    )
    for trend, heading in TREND_HEADINGS.items():
        hazards, capabilities = timeline.select_rows(trend)
        if hazards or capabilities:
            yield f"## {heading}"
        if hazards:
            yield _format_hazard_table(hazards, run_names)
        if capabilities:
            rows = ([row.capability.name, escape(row.engine), *row.states] for row in capabilities)
            yield markdown.format_table(["Capability", "Engine", *run_names], rows)
    yield "## Capabilities"
    legend = ", ".join(f"{mark.symbol} {support}" for support, mark in SUPPORT_MARKS.items())
    yield f"One mark for each run: {legend}."
    squares = batched(timeline.capabilities, len(timeline.engines), strict=True)
    yield markdown.format_table(
        ["Capability", *map(escape, timeline.engines)],
        ([row[0].capability.name, *map(_format_marks, row)] for row in squares),
    )
    yield "## Hazards, worst first"
    yield _format_hazard_table(timeline.hazards, run_names) if timeline.hazards else "No run found one."
    yield markdown.format_bullets([f"{state.replace('-', ' ')}: {text}" for state, text in PRESENCE_MEANINGS.items()])


def _format_marks(row: CapabilityRow) -> str:
    return " ".join(SUPPORT_MARKS[support].symbol for support in row.states)


def _format_hazard_table(rows: list[HazardRow], run_names: list[str]) -> str:
    def format_row(row: HazardRow) -> list[str]:
        hazard, note = row.hazard, row.hazard.note
        if note:
            texts = " ".join(filter(None, [note.trigger or note.reason, note.consequence]))
            description = (
                f"{markdown.format_code(note.id)}{' (a match)' * hazard.is_match}: {markdown.format_prose(texts)}"
            )
        else:
            description = f"{markdown.format_code(hazard.id)} in {markdown.format_code(hazard.cells[0].id)}"
        states = ("**present**" if state == "present" else state.replace("-", " ") for state in row.states)
        return [markdown.escape_pipes(description), markdown.escape_text(hazard.engine), row.severity, *states]

    return markdown.format_table(["Hazard", "Engine", "Impact", *run_names], map(format_row, rows))
