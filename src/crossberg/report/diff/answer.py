"""Derive the answer of an upgrade check: the summary that a change ticket needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from crossberg.report.diff.runs import Diff, Group
from crossberg.report.formatting import (
    NOT_CHECKED,
    describe_backends,
    describe_instance,
    format_count,
    format_name_list,
    format_single_line,
    format_version_list,
    get_configuration_notices,
)
from crossberg.report.rules import Rule, describe_omitted_rules, describe_rule_counts, group_rules, limit_rules
from crossberg.results.records import Run

type Status = Literal["safe", "conditional", "not-safe", "no-answer"]
type RollbackStatus = Literal["yes", "conditional", "no", "not-checked"]

FORWARD_CONTEXT, ROLLBACK_CONTEXT = "the old version's tables, on the new one", "rolling back"
_MAX_MINOR_ITEMS = 10  # in a section; a major rule is never omitted


@dataclass(frozen=True)
class CarriedCheck:
    """The result of one version reading and extending the tables that the other wrote."""

    table_count: int = 0
    regressed_count: int = 0
    new_failure_count: int = 0  # of tables that only the new version can write
    skip_reason: str = "no table of the selected scenarios could be carried over"  # applies if `table_count` is 0


@dataclass(frozen=True)
class Item:
    text: str
    explanation: str = ""
    is_prose: bool = False  # backticks in `explanation` mark code; otherwise it quotes an engine or a statement


@dataclass(frozen=True)
class UpgradeAnswer:
    status: Status
    headline: str
    rollback_status: RollbackStatus
    rollback: str
    facts: dict[str, str]  # the versions, backends and date, by label
    commands: list[str]
    sections: dict[str, list[Item]]  # by heading; none is empty
    notices: list[str] = field(default_factory=list)  # as in `Diff`


def build_upgrade_answer(
    diff: Diff, old: Run, new: Run, forward: CarriedCheck, rollback: CarriedCheck, commands: Sequence[str]
) -> UpgradeAnswer:
    # In an incomplete run, a result that is missing is not a regression.
    regressions = [group for group in diff.groups if group.is_regression and (group.hazard or not diff.incomplete)]
    new_failures = [group for group in diff.groups if group.section == "new-failure"]
    remaining = group_rules(
        [
            *(failure.hazard for failure in diff.persistent_failures),
            *(g.hazard for g in diff.groups if g.kind == "changed" and g.hazard and g.context != ROLLBACK_CONTEXT),
        ]
    )
    status, headline = _conclude(diff, regressions, list(_list_conditions(diff, new, forward, new_failures)))
    if remaining:
        headline += f" Still broken: {format_count(len(remaining), 'defect')}{describe_rule_counts(remaining)}."
    sections = {
        "Regressions, worst first": _describe_groups(regressions) or [Item("None was found.")],
        "Failures in what only the new version ran": _describe_groups(new_failures),
        "Still broken, worst first": _describe_remaining_rules(remaining) or [Item("Nothing in what was checked.")],
        "Checked": list(map(Item, _list_checks(diff, forward, rollback))) or [Item("Nothing.")],
        NOT_CHECKED: list(_list_omissions(diff, new, forward, rollback)),
    }
    return UpgradeAnswer(
        status,
        headline,
        *_conclude_rollback(diff, rollback),
        _collect_facts(diff, old, new),
        list(commands),
        {heading: items for heading, items in sections.items() if items},
        diff.notices,
    )


def _conclude(diff: Diff, regressions: list[Group], conditions: list[str]) -> tuple[Status, str]:
    rules = _group_into_rules(regressions)
    other_count = len({group.cause for group in regressions if not group.hazard})
    found = f"{format_count(len(rules) + other_count, 'regression')}{describe_rule_counts(rules)}"
    if diff.inconclusive_reason:
        return "no-answer", f"No answer, since {diff.inconclusive_reason}." + f" Found so far: {found}." * bool(
            regressions
        )
    if regressions:
        is_rollback_only = all(group.context == ROLLBACK_CONTEXT for group in regressions)
        return "not-safe", f"Not safe: {found}{', only on rolling back' * is_rollback_only}."
    if conditions:
        return "conditional", f"No regressions, but {format_name_list(conditions)}."
    return "safe", f"Safe for what was checked: no regression in {format_count(diff.compared_count, 'cell')}."


def _list_conditions(diff: Diff, new: Run, forward: CarriedCheck, new_failures: list[Group]) -> Iterator[str]:
    """Yield the reasons why a check without regressions does not show that the upgrade is safe."""
    if not forward.table_count:
        yield "existing tables were not checked"
    differing_names = {difference.name for difference in diff.versions}
    uncompared = [i.name for i in new.instances if i.name in differing_names - diff.compared_engines]
    if names := [*uncompared, *new.absent]:
        yield f"nothing was compared on {format_name_list(names)}"
    if diff.masked_components:
        yield f"the change of {format_name_list(diff.masked_components)} was not checked"
    if not diff.passed_count:
        yield "no compared cell passes"
    if rules := _group_into_rules([g for g in new_failures if g.hazard and g.hazard.verdict == "wrong"]):
        yield f"what only the new version ran has wrong results, from {format_count(len(rules), 'defect')}"


def _conclude_rollback(diff: Diff, check: CarriedCheck) -> tuple[RollbackStatus, str]:
    tables = f"{format_count(check.table_count, 'table')} that the new version wrote"
    if diff.incomplete:
        return "not-checked", "Not known, since a run is incomplete."
    if not check.table_count:
        return "not-checked", f"Not checked, since {check.skip_reason}."
    if check.regressed_count:
        return "no", f"No. Of {tables}, the old version does worse on {check.regressed_count:,} than on its own."
    if check.new_failure_count:
        return "conditional", (
            f"Only until you use new features. Of {tables}, the old version fails on "
            f"{check.new_failure_count:,} that it cannot write itself."
        )
    return "yes", f"Yes. On {tables}, the old version does no worse than on its own."


def _collect_facts(diff: Diff, old: Run, new: Run) -> dict[str, str]:
    def describe_versions(run: Run) -> str:
        parts = [
            f"{i.name}: {describe_instance(i)}" if i.name != i.engine else describe_instance(i) for i in run.instances
        ]
        return "; ".join(filter(None, [*parts, format_version_list(run.services)]))

    changes = [
        f"{name}: {old_version or '(none)'} -> {new_version or '(none)'}"
        for name, old_version, new_version in diff.versions
        if name in {*old.services, *new.services, *(i.name for i in (*old.instances, *new.instances))}
        and name not in diff.renamed.values()
    ]
    changes += [f"{format_count(len(diff.settings), 'setting')} changed"] * bool(diff.settings)
    unchanged = "only what the engines report as their version" if diff.versions else "no version or setting differs"
    releases = " -> ".join(dict.fromkeys(run.platform.name if run.platform else "(none)" for run in (old, new)))
    return {
        **({"Release": releases} if old.platform or new.platform else {}),
        "Change": "; ".join([*diff.replacements, *changes]) or unchanged,
        "From": describe_versions(old),
        "To": describe_versions(new),
        "Catalog and store": " -> ".join(dict.fromkeys(map(describe_backends, (old, new)))),
        "Date": f"{new.started} (the old side: {old.started}), by crossberg {new.crossberg}",
    }


def _group_into_rules(groups: Sequence[Group]) -> list[Rule]:
    return group_rules(group.hazard for group in groups if group.hazard)


def _describe_groups(groups: Sequence[Group]) -> list[Item]:
    """Return one item for each defect, then one for each cause that is not a failure."""
    by_defect: dict[str, list[Group]] = {}
    by_cause: dict[str, list[Group]] = {}
    for group in groups:
        (
            by_defect.setdefault(group.hazard.defect, []) if group.hazard else by_cause.setdefault(group.cause, [])
        ).append(group)
    return [
        *(_describe_rule(rule, _describe_extent(by_defect[rule.defect])) for rule in _group_into_rules(groups)),
        *(Item(_describe_extent(same_cause), format_single_line(cause)) for cause, same_cause in by_cause.items()),
    ]


def _describe_extent(groups: Sequence[Group]) -> str:
    cell_count = len({(group.context, change.id) for group in groups for change in group.changes})
    contexts = dict.fromkeys(group.context or "new tables" for group in groups)
    return f"{format_count(cell_count, 'cell')} ({'; '.join(contexts)})"


def _describe_rule(rule: Rule, extent: str) -> Item:
    engines = dict.fromkeys(fault.engine for hazard in rule.hazards for fault in hazard.faults)
    text = f"[{rule.label}] {format_name_list(list(engines))}, {extent}"
    for is_match, template in (False, "; {}"), (True, "; matches {}, but is not recorded"):
        if ids := dict.fromkeys(hazard.id for hazard in rule.hazards if hazard.note and hazard.is_match == is_match):
            text += template.format(format_name_list(list(ids)))
    sentences = []
    for advice in rule.advice:
        prefix = f"On {format_name_list(advice.engines)}: " * (len(rule.advice) > 1)
        sentences += [
            prefix + advice.trigger,
            advice.consequence,
            advice.workaround and f"Workaround: {advice.workaround}",
        ]
    explanation = " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)
    return Item(text, explanation, rule.advice[0].is_prose)


def _describe_remaining_rules(rules: list[Rule]) -> list[Item]:
    shown, omitted = limit_rules(rules, _MAX_MINOR_ITEMS)
    items = [
        _describe_rule(rule, format_count(sum(len(hazard.cells) for hazard in rule.hazards), "cell")) for rule in shown
    ]
    if omitted:
        items.append(Item(f"{describe_omitted_rules(omitted)} See diff.html."))
    return items


def _list_checks(diff: Diff, forward: CarriedCheck, rollback: CarriedCheck) -> Iterator[str]:
    if diff.compared_count:
        engines = format_name_list(sorted(diff.compared_engines))
        yield f"The same scenarios before and after: {format_count(diff.compared_count, 'cell')} on {engines}."
    for check, writer, reader in (forward, "old", "new"), (rollback, "new", "old"):
        if check.table_count:
            tables = format_count(check.table_count, "table")
            yield f"{tables} that the {writer} version wrote, read and extended by the {reader} one."


def _list_omissions(diff: Diff, new: Run, forward: CarriedCheck, rollback: CarriedCheck) -> Iterator[Item]:
    for check, name in (forward, "The old version's tables on the new one"), (rollback, "Rolling back"):
        if not check.table_count:
            yield Item(f"{name}, since {check.skip_reason}.")
    yield from map(Item, (*diff.warnings, *get_configuration_notices(new)))
    if new.selection:
        yield Item("Scenarios outside the selection:", " ".join(new.selection))
    for omission in diff.omissions[:_MAX_MINOR_ITEMS]:
        first, *others = omission.subjects or ["the run"]
        yield Item(f"{first}{f' and {len(others):,} more' * bool(others)}:", format_single_line(omission.reason, 400))
    if hidden := diff.omissions[_MAX_MINOR_ITEMS:]:
        yield Item(f"Others, for {format_count(len(hidden), 'more reason')}. See diff.html.")
    yield Item("Performance, and any table or query that no scenario has.")
