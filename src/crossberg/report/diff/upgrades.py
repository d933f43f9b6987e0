"""Build the diff of an upgrade check from the run files in its output directory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from crossberg.judge.verdicts import FAULTS
from crossberg.report.diff.answer import (
    FORWARD_CONTEXT,
    ROLLBACK_CONTEXT,
    CarriedCheck,
    UpgradeAnswer,
    build_upgrade_answer,
)
from crossberg.report.diff.runs import Diff, Group, compare, get_group_sort_key
from crossberg.report.formatting import format_count, get_incomplete_warning
from crossberg.results import runfile
from crossberg.results.omissions import list_blocked_cells
from crossberg.results.records import Omission
from crossberg.results.runfile import Results

OLD, NEW = "old", "new"
CONTROL, FORWARD, BACK = "old-tables-on-old", "old-tables-on-new", "new-tables-on-old"
CONTEXTS = {FORWARD: FORWARD_CONTEXT, BACK: ROLLBACK_CONTEXT}
_CHECK_DESCRIPTIONS = {
    FORWARD: "Tables that the old version wrote, read and extended by the new one",
    BACK: "Rolling back: tables that the new version wrote, read and extended by the old one",
}


def compare_upgrade(
    directory: Path,
    renamed: Mapping[str, str],
    skipped_checks: Mapping[str, str],
    omissions: Sequence[Omission],
    commands: Sequence[str],
) -> tuple[Diff, UpgradeAnswer]:
    """Compare the runs in `directory`. In both directions, the baseline is the old version on its own tables.

    Args:
        skipped_checks: The reason why `FORWARD` or `BACK` did not run.
        commands: The command line of each step, without secrets.
    """
    old, new = runfile.read(directory / OLD), runfile.read(directory / NEW)
    diff = compare(old, new, renamed)
    # The answer shows only the first few omissions, so those of whole components precede the others.
    components = {*diff.masked_components, *old.run.absent, *new.run.absent}
    ordered = sorted([*omissions, *diff.omissions], key=lambda omission: components.isdisjoint(omission.subjects))
    diff = replace(diff, omissions=ordered)
    control = _read_optional_run(directory / CONTROL)
    checks = {part: CarriedCheck(skip_reason=reason) for part, reason in skipped_checks.items()}
    for part, names in {FORWARD: renamed, BACK: {}}.items():
        if not (results := _read_optional_run(directory / part)):
            continue
        baseline = control or Results(msgspec.structs.replace(results.run, planned_cells=0), [], results.end)
        part_diff = compare(baseline, results, names if control else {})
        groups = [replace(group, context=CONTEXTS[part]) for group in part_diff.groups if _is_reportable(group)]
        incomplete_warnings = list(
            filter(None, (get_incomplete_warning(baseline, CONTROL), get_incomplete_warning(results, part)))
        )
        listed_causes = {failure.cause.key for failure in diff.persistent_failures}
        persistent_failures = diff.persistent_failures + [
            failure._replace(context=CONTEXTS[part])
            for failure in part_diff.persistent_failures
            if part == FORWARD and failure.cause.key not in listed_causes  # a rollback runs only the old version
        ]
        checks[part] = _count_tables(results, groups)
        blocked = [Omission(f"{CONTEXTS[part]}: {o.reason}", o.subjects) for o in list_blocked_cells(results.cells)]
        diff = replace(
            diff,
            persistent_failures=sorted(persistent_failures, key=lambda failure: failure.hazard.rank),
            omissions=[*diff.omissions, *blocked],
            warnings=list(dict.fromkeys([*diff.warnings, *incomplete_warnings])),
            incomplete=diff.incomplete or part_diff.incomplete,
            groups=sorted([*diff.groups, *groups], key=get_group_sort_key),
            unchanged=diff.unchanged + part_diff.unchanged,
            notes=[*diff.notes, f"{_CHECK_DESCRIPTIONS[part]}: {_format_table_counts(checks[part])}."],
        )
    forward, rollback = (checks.get(part, CarriedCheck()) for part in (FORWARD, BACK))
    answer = build_upgrade_answer(diff, old.run, new.run, forward, rollback, commands)
    return replace(diff, warnings=[*diff.warnings, *describe_skipped_checks(skipped_checks)]), answer


def describe_skipped_checks(skipped_checks: Mapping[str, str]) -> list[str]:
    names = {FORWARD: "The old version's tables on the new one", BACK: "Rolling back"}
    return [f"{names[part]}: not checked, since {reason}." for part, reason in skipped_checks.items()]


def _read_optional_run(part: Path) -> Results | None:
    return runfile.read(part) if (part / runfile.RUN_FILE).exists() else None


def _is_reportable(group: Group) -> bool:
    """Return whether to report `group`. A table that one version alone can write counts if the other fails on it."""
    if group.kind == "added":
        return bool(group.example and group.example[1].verdict in FAULTS)
    return group.kind != "removed"


def _count_tables(results: Results, groups: Sequence[Group]) -> CarriedCheck:
    def count_changed_tables(kind: str) -> int:
        return len({(c.new.scenario, c.new.writer) for g in groups if g.kind == kind for c in g.changes if c.new})

    table_count = len({(cell.scenario, cell.writer) for cell in results.cells if cell.evaluated})
    return CarriedCheck(
        table_count, count_changed_tables("regressed"), count_changed_tables("added"), "no table got a result"
    )


def _format_table_counts(check: CarriedCheck) -> str:
    only_new = f"; {check.new_failure_count} that only the new version can write fail there"
    worse = f"{check.regressed_count or 'none'} worse than before"
    return f"{format_count(check.table_count, 'table')}, {worse}{only_new * bool(check.new_failure_count)}"
