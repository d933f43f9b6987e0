"""Derive the answer that every view opens with: whether some engines can share tables, and under which rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from crossberg.report.evidence import (
    Evidence,
    collect_evidence,
    is_cell_selected,
    is_engine_selected,
    select_cells,
    select_engines,
)
from crossberg.report.formatting import format_count, format_name_list, truncate_list
from crossberg.report.hazards import Hazard, list_dialect_differences, list_hazards, list_unchecked_hazards
from crossberg.report.matrix import (
    SUPPORTED,
    UNMEASURED,
    CapabilityMatrix,
    Square,
    Support,
    build_capability_matrix,
    measure_direction,
)
from crossberg.report.rules import Rule, describe_rule_counts, group_rules
from crossberg.results.capabilities import CAPABILITIES, CORE_TAG, Capability, WriteOperation
from crossberg.results.runfile import Results

type Conclusion = Literal["yes", "one-way", "no", "unknown"]
type Reach = Literal["all", "some", "none", "unmeasured"]  # the engines for which a capability works

ORDINARY_RULES_HEADING = "Rules for ordinary use"
_MAX_UNCHECKED_IDS = 5
_LIMITS: dict[Support, str] = {
    "unsupported": "fails on {}",
    "partial": "works only in part on {}",
    "not-applicable": "not measured on {}",
    "not-run": "not measured on {}",
}
_READ_LIMITS: dict[Support, str] = {
    "unsupported": "{readers} cannot read the result from {writers}",
    "partial": "some reads by {readers} of the result from {writers} fail",
    "not-run": "not measured from {writers} to {readers}",
}


@dataclass(frozen=True)
class Sharing:
    """How one capability works among the selected engines."""

    capability: Capability
    reach: Reach
    engines: tuple[str, ...]  # those that perform it; for a write, every selected engine also reads the result
    limits: tuple[str, ...]  # why it does not work, or was not measured, for the others
    workarounds: tuple[str, ...]  # those that `engines` or their readers needed
    is_measured: bool  # for every selected engine


@dataclass(frozen=True)
class Answer:
    engines: list[str]
    conclusion: Conclusion
    headline: str
    has_core_results: bool
    sharing: list[Sharing]  # one for each capability, or none without core results
    rules: list[Rule]  # worst first
    caveats: list[str]  # what was not looked for
    hazards: list[Hazard]  # worst first
    matrix: CapabilityMatrix

    @property
    def ordinary_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.is_ordinary]

    def group_sharing(self) -> dict[str, list[Sharing]]:
        """Group `sharing` under headings. Empty groups are omitted."""
        headings: dict[Reach, str] = {
            "all": {1: "Works", 2: "Works in both directions"}.get(len(self.engines), "Works in every direction"),
            "some": "Works in one direction" if len(self.engines) == 2 else "Works in some directions",
            "none": "Does not work" + " between them" * (len(self.engines) > 1) + ", or only in part",
            "unmeasured": "Not measured, or only in part",
        }
        groups = {heading: [s for s in self.sharing if s.reach == reach] for reach, heading in headings.items()}
        return {heading: group for heading, group in groups.items() if group}


def build_answer(source: Results | Evidence, engine_names: Sequence[str] | None = None) -> Answer:
    """Build the answer for `engine_names`, by default all engines. Pass `Evidence` to build several from one run.

    Raises:
        UsageError: If `engine_names` has an engine that the run lacks.
    """
    evidence = source if isinstance(source, Evidence) else collect_evidence(source)
    run = evidence.results.run
    columns = select_engines([run], engine_names)
    # An absent engine has a column and a notice. It must not make the answer for the others unknown.
    engines = columns if engine_names else [engine for engine in columns if engine not in run.absent]
    hazards = list_hazards(evidence, engines)
    matrix = build_capability_matrix(evidence, columns, hazards)
    has_core_results = any(job.writer in engines for jobs in evidence.core_jobs.values() for job in jobs)
    sharing = {
        name: _compute_sharing(evidence, [matrix.get_square(name, engine) for engine in engines])
        for name in (CAPABILITIES if has_core_results else ())
    }
    rules = group_rules([*hazards, *list_dialect_differences(evidence, engines)])
    conclusion = _conclude(sharing)
    return Answer(
        engines,
        conclusion,
        _format_headline(evidence, engines, conclusion, sharing, rules),
        has_core_results,
        list(sharing.values()),
        rules,
        list(_list_caveats(evidence, engines, has_core_results, rules)),
        hazards,
        matrix,
    )


def group_by_limits(group: list[Sharing]) -> dict[str, list[str]]:
    """Group the names of capabilities by a text on where they work and why not elsewhere. It is empty for `all`."""
    names_by_text: dict[str, list[str]] = {}
    for sharing in sorted(group, key=lambda sharing: (-len(sharing.engines), sharing.engines)):
        working = [f"works on {format_name_list(sharing.engines)}"] * (sharing.reach == "some")
        names_by_text.setdefault("; ".join([*working, *sharing.limits]), []).append(sharing.capability.name)
    return names_by_text


def group_by_workaround(group: list[Sharing]) -> dict[str, list[str]]:
    names_by_workaround: dict[str, list[str]] = {}
    for sharing in group:
        for workaround in sharing.workarounds:
            names_by_workaround.setdefault(workaround, []).append(sharing.capability.name)
    return names_by_workaround


def _compute_sharing(evidence: Evidence, squares: list[Square]) -> Sharing:
    capability, engines = squares[0].capability, [square.engine for square in squares]
    readers = engines if isinstance(capability.operation, WriteOperation) else []
    working, workarounds = [], []
    is_unmeasured = any(square.support in UNMEASURED for square in squares)
    writers_by_limit: dict[tuple[str, str], list[str]] = {}  # by template and readers
    for square in (square for square in squares if square.support in SUPPORTED):
        reads = {reader: measure_direction(evidence, capability, square.engine, reader) for reader in readers}
        supports = {read.support for read in reads.values()}
        if supports <= SUPPORTED:
            working.append(square.engine)
            workarounds += [*square.workarounds, *(note for read in reads.values() for note in read.workarounds)]
        elif supports <= SUPPORTED | UNMEASURED:
            is_unmeasured = True
        for support, template in _READ_LIMITS.items():
            if names := [reader for reader, read in reads.items() if read.support == support]:
                writers_by_limit.setdefault((template, format_name_list(names)), []).append(square.engine)
    limits = [
        template.format(format_name_list(names))
        for support, template in _LIMITS.items()
        if (names := [square.engine for square in squares if square.support == support])
    ]
    limits += [
        template.format(readers=reader_names, writers=format_name_list(writers))
        for (template, reader_names), writers in writers_by_limit.items()
    ]
    if len(reasons := {square.reason for square in squares}) == 1 and (reason := reasons.pop()):
        limits = [reason]
    reach: Reach = "all" if working == engines else "some" if working else "unmeasured" if is_unmeasured else "none"
    return Sharing(
        capability, reach, tuple(working), tuple(limits), tuple(dict.fromkeys(workarounds)), not is_unmeasured
    )


def _conclude(sharing: dict[str, Sharing]) -> Conclusion:
    """Engines share a table if one can create it, and each reads what each inserts."""
    if not sharing:
        return "unknown"
    create, insert = sharing["create-table"], sharing["insert"]
    if "none" in {create.reach, insert.reach}:
        return "no"
    if create.reach == "unmeasured" or not insert.is_measured:
        return "unknown"
    return "yes" if insert.reach == "all" else "one-way"


def _format_headline(
    evidence: Evidence, engines: list[str], conclusion: Conclusion, sharing: dict[str, Sharing], rules: list[Rule]
) -> str:
    if evidence.is_audit:
        return _format_audit_headline(evidence, engines)
    names = format_name_list(engines)
    goal = "share tables" if len(engines) > 1 else "use Iceberg tables"
    if conclusion == "unknown":
        gap = "no complete results for create-table and insert" if sharing else "no core results"
        defect_count = sum(not rule.hazards[0].is_dialect_difference for rule in rules)
        found = f"{format_count(defect_count, 'defect')}{describe_rule_counts(rules)}" if defect_count else "no defect"
        if difference_count := len(rules) - defect_count:
            found += f" and {format_count(difference_count, 'dialect difference')}"
        return f"This run found {found}. It has {gap}, so it does not show whether {names} can {goal}."
    if conclusion == "no":
        failed = sharing["insert" if sharing["insert"].reach == "none" else "create-table"]
        return f"{names} cannot {goal}: {failed.capability.name} does not work ({'; '.join(failed.limits)})."
    conditions = []
    if conclusion == "one-way":
        conditions.append(f"if only {format_name_list(sharing['insert'].engines, 'or')} inserts")
    if sharing["create-table"].reach == "some":
        conditions.append(f"if {format_name_list(sharing['create-table'].engines, 'or')} creates them")
    if sharing["select"].reach in {"some", "none"}:
        conditions.append("though some ordinary queries fail")
    if any(sharing[name].workarounds for name in ("create-table", "insert", "select")):
        conditions.append("with a workaround")
    is_lower_bound = bool(evidence.incomplete_warning) or _is_narrow_selection(evidence)
    return " ".join([", ".join([f"{names} can {goal}", *conditions]) + ".", *_count_rules(rules, is_lower_bound)])


def _format_audit_headline(evidence: Evidence, engines: list[str]) -> str:
    cells = select_cells(evidence.results.cells, engines)
    tables = {cell.scenario for cell in cells}
    failed = {fault.cell.scenario for fault in evidence.faults if is_cell_selected(fault.cell, engines)}
    unread = tables - failed - {cell.scenario for cell in cells if cell.compared}
    result = f"{len(failed):,} failed" if failed else "none failed"
    gap = f", and no engine's rows were compared for {len(unread):,}" * bool(unread)
    return f"Of {format_count(len(tables), 'table')} audited with {format_name_list(engines)}, {result}{gap}."


def _count_rules(rules: list[Rule], is_lower_bound: bool) -> Iterator[str]:
    """Yield sentences that count the rules for ordinary use, and then the others. Missing features are left out."""
    ordinary = [rule for rule in rules if rule.is_ordinary]
    others = [rule for rule in rules if not rule.is_ordinary and rule.impact != "unsupported"]
    lesser = [rule for rule in others if rule.hazards[0].is_labelled]
    unlabelled = [rule for rule in others if not rule.hazards[0].is_labelled]
    if ordinary:
        rule_count = "at least " * (is_lower_bound or bool(unlabelled)) + format_count(len(ordinary), "rule")
        yield f"Ordinary use needs {rule_count}{describe_rule_counts(ordinary)}."
    elif not unlabelled:
        yield "This run found no rule that ordinary use needs."
    for group, subject in (
        (lesser, "Rare layouts, boundary values and ignored settings"),
        (unlabelled, "Failures of unknown severity"),
    ):
        if group:
            yield f"{subject} add {format_count(len(group), 'rule')}{describe_rule_counts(group)}."


def _is_narrow_selection(evidence: Evidence) -> bool:
    """Return whether the run left out some of the default suites."""
    return bool(set(evidence.results.run.selection) - {"--tag exhaustive"})


def _list_caveats(evidence: Evidence, engines: list[str], has_core_results: bool, rules: list[Rule]) -> Iterator[str]:
    results = evidence.results
    if evidence.incomplete_warning:
        yield evidence.incomplete_warning
    directions = [pair for pair in evidence.directions if all(is_engine_selected(name, engines) for name in pair)]
    used_engines = {name for pair in directions for name in pair}
    if unused_engines := [engine for engine in engines if engine not in used_engines]:
        yield f"Nothing was checked on {format_name_list(unused_engines)}."
    selection = " ".join(results.run.selection)
    if not has_core_results and not evidence.is_audit:
        yield f"Support is not measured here. `crossberg run --tag {CORE_TAG}` measures it."
    if selection == f"--tag {CORE_TAG}":
        yield (
            "Only the core scenarios ran: each operation on ordinary data in Parquet, and the common causes of data "
            "loss. The run did not look for other hazards, such as those of ORC, Avro, boundary values, unusual "
            "layouts or concurrent writes. `crossberg run` does."
        )
    elif _is_narrow_selection(evidence) and not evidence.is_audit:
        yield f"The run looked for hazards only in {format_count(evidence.scenario_count, 'scenario')}: {selection}."
    faults = [fault for fault in evidence.faults if is_cell_selected(fault.cell, engines)]
    if stack_limits := sorted({fault.id for fault in faults if fault.origin == "stack"}):
        yield f"Limits of the test stack, not of an engine, prevented some checks: {', '.join(stack_limits)}."
    if scenarios := sorted({fault.cell.scenario for fault in faults if fault.origin == "scenario"}):
        yield f"Some failures are blamed on the scenario, and say nothing of an engine: {', '.join(scenarios)}."
    if others := sorted({fault.engine for fault in faults if not is_engine_selected(fault.engine, engines)}):
        yield f"Faults of {format_name_list(others)}, which wrote some of the tables, are not counted."
    if unchecked := list_unchecked_hazards(evidence, engines):
        readers = [engine for engine in engines if any(hazard.engine == engine for hazard in unchecked)]
        ids = truncate_list(list(dict.fromkeys(hazard.id for hazard in unchecked)), _MAX_UNCHECKED_IDS, "defect")
        yield (
            f"Wrong reads by {format_name_list(readers)} of tables that only other engines wrote in this run "
            f"are not counted: {', '.join(ids)}."
        )
    if unlabelled_count := sum(not rule.hazards[0].is_labelled and bool(rule.hazards[0].note) for rule in rules):
        yield (
            f"The findings of {format_count(unlabelled_count, 'rule')} have no impact label. "
            "Each is ranked as the worst that its verdict allows."
        )
