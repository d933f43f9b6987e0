"""Precompute the views of each selection of engines that the engine picker offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, product

from crossberg.report.answer import ORDINARY_RULES_HEADING, Answer, build_answer, group_by_limits, group_by_workaround
from crossberg.report.evidence import Evidence, get_column_engines
from crossberg.report.formatting import IMPACT_MARKS
from crossberg.report.hazards import Hazard
from crossberg.report.matrix import measure_direction
from crossberg.report.renderer import render_template
from crossberg.report.rules import Rule, describe_severity
from crossberg.results.capabilities import CAPABILITIES, WriteOperation

MAX_ENGINES_FOR_ALL_SUBSETS = 6  # 63 selections; with more engines, only single engines, pairs and all are offered
type Selection = tuple[str, ...]


@dataclass(frozen=True)
class SelectionData:
    views: dict[str, str]  # HTML, by the view's name
    findings: list[dict[str, object]]  # worst first
    squares: dict[str, list[dict[str, object]]]  # by capability name


def build_selections(evidence: Evidence, preselected: Sequence[str]) -> dict[Selection, SelectionData]:
    run = evidence.results.run
    engines = get_column_engines(run)
    default = tuple(instance.name for instance in run.instances)
    sizes = range(1, len(engines) + 1) if len(engines) <= MAX_ENGINES_FOR_ALL_SUBSETS else (1, 2, len(engines))
    subsets = [subset for size in sizes for subset in combinations(engines, size)]
    answers = {
        selection: build_answer(evidence, None if selection == default else selection)
        for selection in dict.fromkeys([default, tuple(preselected), *subsets])
    }
    return {
        selection: SelectionData(
            _render_views(evidence, answer, [answers[pair] for pair in combinations(selection, 2)]),
            _serialize_findings(answer),
            _serialize_squares(answer),
        )
        for selection, answer in answers.items()
    }


def serialize_capabilities(evidence: Evidence) -> dict[str, object]:
    """Serialize each capability with its writer-by-reader grid, which is the same in every selection."""
    engines = get_column_engines(evidence.results.run)
    return {
        name: {
            "title": capability.title,
            "scenario": capability.scenario,
            "isWrite": isinstance(capability.operation, WriteOperation),
            "directions": {
                f"{writer}:{reader}": measure_direction(evidence, capability, writer, reader)
                for writer, reader in product(engines, engines)
            },
        }
        for name, capability in CAPABILITIES.items()
    }


def _render_views(evidence: Evidence, answer: Answer, pair_answers: list[Answer]) -> dict[str, str]:
    rule_groups: dict[str, list[Rule]] = {}
    for rule in answer.rules:
        rule_groups.setdefault(rule.label, []).append(rule)
    values = {
        "answer": answer,
        "ordinary_rules_heading": ORDINARY_RULES_HEADING,
        "group_by_limits": group_by_limits,
        "group_by_workaround": group_by_workaround,
        "rule_groups": rule_groups,
        "pair_answers": pair_answers,
        "measure_direction": lambda *arguments: measure_direction(evidence, *arguments),
        "is_write": lambda capability: isinstance(capability.operation, WriteOperation),
        "sections": [(name, list(group)) for name, group in groupby(CAPABILITIES.values(), lambda c: c.heading)],
    }
    return {view: render_template(f"report/{view}.html", **values) for view in ("answer", "matrix", "pairs")}


def _serialize_findings(answer: Answer) -> list[dict[str, object]]:
    hazards_by_id: dict[str, list[Hazard]] = {}
    for hazard in sorted((hazard for rule in answer.rules for hazard in rule.hazards), key=lambda hazard: hazard.rank):
        hazards_by_id.setdefault(hazard.id, []).append(hazard)
    return [
        {
            "key": key,
            "defect": hazards[0].defect,
            "engines": [hazard.engine for hazard in hazards],
            "capabilities": [name for hazard in hazards for name in hazard.capabilities],
            "impact": hazards[0].impact,
            "exposure": hazards[0].exposure,
            "label": f"{IMPACT_MARKS[hazards[0].impact].symbol} {describe_severity(hazards[0])}",
            "isMatch": all(hazard.is_match for hazard in hazards),
        }
        for key, hazards in hazards_by_id.items()
    ]


def _serialize_squares(answer: Answer) -> dict[str, list[dict[str, object]]]:
    return {
        name: [
            {
                "engine": square.engine,
                "support": square.support,
                "reason": square.reason,
                "workarounds": square.workarounds,
                "cells": [cell.id for cell in square.cells],
            }
            for square in answer.matrix.get_row(name)
        ]
        for name in CAPABILITIES
    }
