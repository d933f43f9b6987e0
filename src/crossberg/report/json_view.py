"""Render the answer, the capability matrix and the hazards as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from crossberg.report import formatting
from crossberg.report.answer import Sharing, build_answer
from crossberg.report.evidence import select_cells
from crossberg.report.hazards import Hazard
from crossberg.report.matrix import Square
from crossberg.report.rules import Rule
from crossberg.results.runfile import Results

_NOTE_KEYS = ("kind", "reason", "trigger", "consequence", "workaround", "fixed_in", "link", "owner", "expires")


def render_json(results: Results, engines: Sequence[str] | None = None) -> str:
    run, answer = results.run, build_answer(results, engines)
    cells = select_cells(results.cells, engines)
    document = {
        "answer": {
            "headline": answer.headline,
            "platform": run.platform.name if run.platform else None,
            "conclusion": answer.conclusion,
            "engines": answer.engines,
            "has_core_results": answer.has_core_results,
            "caveats": [*answer.caveats, *formatting.get_notices(run)],
            "sharing": list(map(_serialize_sharing, answer.sharing)),
            "rules": list(map(_serialize_rule, answer.rules)),
        },
        "capabilities": list(map(_serialize_square, answer.matrix.squares.values())),
        "hazards": list(map(_serialize_hazard, answer.hazards)),
        "run": {
            "started": run.started,
            "versions": {instance.name: instance.versions for instance in run.instances},
            "services": run.services,
            "catalog": run.catalog,
            "storage": run.storage,
            "selection": run.selection,
            "complete": formatting.get_incomplete_warning(results) is None,
            "cell_count": len(cells),
            "unexpected_cell_count": sum(cell.unexpected for cell in cells),
        },
    }
    return json.dumps(document, indent=2) + "\n"


def _serialize_sharing(sharing: Sharing) -> dict[str, object]:
    return {
        "capability": sharing.capability.name,
        "reach": sharing.reach,
        "engines": sharing.engines,
        "limits": sharing.limits,
        "workarounds": sharing.workarounds,
    }


def _serialize_rule(rule: Rule) -> dict[str, object]:
    return {
        "defect": rule.defect,
        "label": rule.label,
        "impact": rule.impact,
        "exposure": rule.exposure,
        "ordinary": rule.is_ordinary,
        "hazards": list(dict.fromkeys(hazard.id for hazard in rule.hazards if not hazard.is_dialect_difference)),
        "advice": list(map(asdict, rule.advice)),
    }


def _serialize_square(square: Square) -> dict[str, object]:
    return {
        "name": square.capability.name,
        "engine": square.engine,
        "support": square.support,
        "hazards": [hazard.id for hazard in square.hazards],
        "heading": square.capability.heading,
        "title": square.capability.title,
        "workarounds": square.workarounds,
        "reason": square.reason,
    }


def _serialize_hazard(hazard: Hazard) -> dict[str, object]:
    return {
        "id": hazard.id,
        "engine": hazard.engine,
        "impact": hazard.impact,
        "exposure": hazard.exposure,
        "labelled": hazard.is_labelled,
        "match": hazard.is_match,
        "defect": hazard.defect,
        "verdict": hazard.verdict,
        "capabilities": hazard.capabilities,
        **{key: getattr(hazard.note, key, None) for key in _NOTE_KEYS},
        "cell_count": len(hazard.cells),
        "example_cell": hazard.cells[0].id,
        "example_message": hazard.example.message,
    }
