"""Serialize the cells of a run and the causes of their failures."""

from collections import defaultdict

from crossberg.report.attribution import Fault
from crossberg.report.evidence import Evidence
from crossberg.report.formatting import describe_blame, format_statement, has_repro_of_finding
from crossberg.report.html.encoding import compress_json
from crossberg.report.renderer import render_template
from crossberg.results.cell_diff import get_cause_key
from crossberg.results.records import Cell, Failure, FindingNote, Run, Statement


def serialize_cells(evidence: Evidence) -> dict[str, object]:
    """Return a small index of all cells, with each scenario's compressed records for the page to expand on demand."""
    run = evidence.results.run
    faults = {(id(fault.cell), id(fault.failure)): fault for fault in evidence.faults}
    cells_by_scenario = defaultdict(list)
    for cell in evidence.results.cells:
        cells_by_scenario[cell.scenario].append(cell)
    causes: dict[str, tuple[int, Failure]] = {}  # the index and the first failure, by key

    def get_key(cell: Cell, failure: Failure) -> str:
        return fault.id if (fault := faults.get((id(cell), id(failure)))) else get_cause_key(failure)

    def list_cause_indexes(cell: Cell) -> list[int]:
        failures = {get_key(cell, failure): failure for failure in cell.failures if failure.verdict != "blocked"}
        return [causes.setdefault(key, (len(causes), failure))[0] for key, failure in failures.items()]

    def describe_failure(cell: Cell, failure: Failure) -> dict[str, object]:
        fault = faults.get((id(cell), id(failure)))
        return {
            "causeKey": get_key(cell, failure),
            "blame": fault and _describe_blame(fault, run),
            "isReproOfFinding": has_repro_of_finding(failure),
            "script": failure.statement and _format_script([failure.statement]),
        }

    scenarios = []
    for scenario, cells in sorted(cells_by_scenario.items()):
        cells.sort(key=lambda cell: (cell.writer, cell.reader or ""))
        index = [
            (c.writer, c.reader, c.verdict, list_cause_indexes(c), int(c.unexpected), int(bool(c.workaround)))
            for c in cells
        ]
        packed = compress_json(
            [
                (cell, _format_script(cell.statements), [describe_failure(cell, f) for f in cell.failures])
                for cell in cells
            ]
        )
        scenarios.append(
            {"id": scenario, "title": cells[0].title, "feature": cells[0].feature, "cells": index, "packed": packed}
        )
    notes = run.finding_notes
    return {
        "scenarios": scenarios,
        "causes": [_serialize_cause(key, failure, notes.get(key)) for key, (_, failure) in causes.items()],
    }


def _serialize_cause(key: str, failure: Failure, note: FindingNote | None) -> dict[str, object]:
    return {
        "key": key,
        "verdict": failure.verdict,
        "message": None if note else failure.message.strip().partition("\n")[0],
        "noteHtml": note and render_template("report/finding.html", note=note),
    }


def _format_script(statements: list[Statement]) -> str:
    """Join `statements`, with a comment wherever the engine changes."""
    lines, previous_label = [], None
    for statement in statements:
        label = f"-- {statement.engine}" + ("" if statement.interface == "sql" else f" ({statement.interface})")
        if label != previous_label:
            lines.append(previous_label := label)
        lines.append(format_statement(statement))
    return "\n".join(lines)


def _describe_blame(fault: Fault, run: Run) -> str | None:
    note = fault.note
    if fault.origin == "stack":
        return "no engine: this is a limit of the test stack"
    if note is None or fault.origin not in {"write", "read"}:
        return describe_blame(fault.cell, fault.failure)
    description = f"the {'reader' if fault.origin == 'read' else 'writer'}, {fault.engine}"
    if (fault.engine, note.engine) not in {(instance.name, instance.engine) for instance in run.instances}:
        description = note.engine  # a shared service
    return description + ("" if fault.failure.finding else ", if the match is right")
