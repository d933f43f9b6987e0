"""Render a run as JUnit XML, with a test suite per feature and a test case per cell."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from crossberg.judge.verdicts import FAULTS
from crossberg.report import formatting
from crossberg.report.causes import is_new_failure
from crossberg.report.evidence import select_cells
from crossberg.report.formatting import escape_control_characters, format_single_line
from crossberg.report.terminal import describe_cell
from crossberg.results.records import Cell, Run
from crossberg.results.runfile import Results

_TAGS_BY_COUNTER = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(results: Results, engines: Sequence[str] | None = None) -> str:
    root = Element("testsuites", name="crossberg")
    _add_run_suite(root, results)
    by_feature = defaultdict(list)
    for cell in sorted(select_cells(results.cells, engines), key=lambda cell: cell.id):
        by_feature[cell.feature].append(cell)
    for feature, cells in sorted(by_feature.items()):
        suite = _add_element(root, "testsuite", name=feature)
        for cell in cells:
            _add_result(_add_element(suite, "testcase", classname=feature, name=cell.id), cell, results.run)
    for element in (root, *root):
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in _TAGS_BY_COUNTER.items()}
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_run_suite(root: Element, results: Results) -> None:
    """Add a suite for the run-level checks, which belong to no cell."""
    suite = _add_element(root, "testsuite", name="run")
    properties = _add_element(suite, "properties")
    if results.run.platform:
        _add_element(properties, "property", name="platform", value=results.run.platform.name)
    for instance in results.run.instances:
        _add_element(properties, "property", name=instance.name, value=formatting.describe_instance(instance))
    for service, version in results.run.services.items():
        _add_element(properties, "property", name=service, value=version)
    _add_element(properties, "property", name="catalog and storage", value=formatting.describe_backends(results.run))
    for name, file in {"stack file": results.run.stack, "baseline": results.run.baseline}.items():
        if file:
            _add_element(properties, "property", name=name, value=file)
    for name, emulator in results.run.emulators.items():
        _add_element(properties, "property", name=f"emulator of {name}", value=emulator)
    # Most viewers hide properties but show skipped tests.
    for run_notice in results.run.notices:
        _add_element(_add_element(suite, "testcase", classname="run", name=run_notice), "skipped", message=run_notice)
    if notice := formatting.get_emulator_notice(results.run):
        _add_element(
            _add_element(suite, "testcase", classname="run", name="uses the real services"), "skipped", message=notice
        )
    for engine in results.run.absent:
        test = _add_element(suite, "testcase", classname="run", name=f"includes {engine}")
        _add_element(test, "skipped", message=formatting.describe_absence(results.run, engine))
    for omission in results.run.omissions:
        test = _add_element(suite, "testcase", classname="run", name=f"not checked: {omission.reason}")
        _add_element(test, "skipped", "\n".join(omission.subjects), message=omission.reason)
    completeness_test = _add_element(suite, "testcase", classname="run", name="is complete")
    if warning := formatting.get_incomplete_warning(results):
        _add_element(
            completeness_test,
            "error" if results.incomplete or results.no_comparison_reason else "skipped",
            message=warning,
        )
    findings_test = _add_element(suite, "testcase", classname="run", name="has sound findings")
    if results.end and (problems := results.end.problems):
        _add_element(findings_test, "failure", "\n".join(problems), message=problems[0])


def _add_result(test: Element, cell: Cell, run: Run) -> None:
    if cell.unexpected:
        new_failures = [f"{f.verdict}: {f.message}" for f in cell.failures if is_new_failure(cell, f)]
        regressions = [f"worse than in the baseline: {cause}" for cause in cell.regressions or ()]
        message, *_ = (*new_failures, *regressions, *map(formatting.get_stale_warning, cell.stale))
        _add_element(test, "failure", describe_cell(cell, run), type="unexpected", message=format_single_line(message))
    elif cell.incomplete:
        message = next(failure.message for failure in cell.failures if failure.verdict == "unknown")
        _add_element(test, "error", describe_cell(cell, run), type="unknown", message=format_single_line(message))
    elif cell.verdict in FAULTS:
        findings = ", ".join(
            dict.fromkeys(failure.finding or formatting.AS_IN_THE_BASELINE for failure in cell.failures)
        )
        _add_element(test, "failure", describe_cell(cell, run), type="known", message=f"{cell.verdict}: {findings}")
    elif cell.verdict != "pass":
        _add_element(test, "skipped", message=cell.reason or cell.verdict)


def _add_element(parent: Element, tag: str, text: str | None = None, **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: escape_control_characters(value) for name, value in attributes.items()})
    element.text = text and escape_control_characters(text)
    return element
