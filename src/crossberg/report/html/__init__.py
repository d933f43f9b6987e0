"""Render a run as a self-contained HTML page. Python derives every result; the page's scripts only display them."""

from collections.abc import Sequence

from crossberg.report import formatting
from crossberg.report.evidence import collect_evidence, get_column_engines, select_engines
from crossberg.report.html.cells import serialize_cells
from crossberg.report.html.encoding import compress_json, encode_script_data
from crossberg.report.html.selections import build_selections, serialize_capabilities
from crossberg.report.renderer import render_template
from crossberg.results.omissions import list_omissions
from crossberg.results.runfile import Results


def render_html(results: Results, engine_names: Sequence[str] | None = None) -> str:
    """Render the whole run, with `engine_names` preselected in the engine picker. None selects all that ran."""
    run = results.run
    evidence = collect_evidence(results)
    preselected = select_engines([run], engine_names) if engine_names else [instance.name for instance in run.instances]
    selections = build_selections(evidence, preselected)
    data = {
        "engines": get_column_engines(run),
        "preselected": preselected,
        "symbols": {
            state: mark.symbol for state, mark in (*formatting.VERDICT_MARKS.items(), *formatting.SUPPORT_MARKS.items())
        },
        "verdicts": list(formatting.VERDICT_MARKS),
        "selections": {",".join(engines): compress_json(selection) for engines, selection in selections.items()},
        "capabilities": serialize_capabilities(evidence),
        **serialize_cells(evidence),
    }
    return render_template(
        "report.html",
        results=results,
        run=run,
        preselected=preselected,
        initial_views=selections[tuple(preselected)].views,
        omissions=list_omissions(results),
        unexpected_count=sum(cell.unexpected for cell in results.cells),
        data=encode_script_data(data),
    )
