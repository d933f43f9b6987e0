"""Compare the cells, versions and settings of two runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from crossberg.errors import UsageError
from crossberg.judge.verdicts import FAULTS
from crossberg.report import formatting
from crossberg.report.attribution import Fault
from crossberg.report.causes import Cause, group_by_cause, index_finding_notes
from crossberg.report.diff.platforms import find_masked_changes, list_notices
from crossberg.report.evidence import collect_evidence
from crossberg.report.hazards import IMPACTS, Hazard, create_hazard
from crossberg.report.rules import describe_severity
from crossberg.results.cell_diff import (
    CellChange,
    CoverageChange,
    Kind,
    ProbeChange,
    explain_cell_changes,
    get_cause_key,
)
from crossberg.results.omissions import group_omissions, list_blocked_cells
from crossberg.results.records import Cell, Failure, FindingNote, Omission, Outcome, Run, format_cell_id
from crossberg.results.runfile import Results

_EXCEPTION_PREFIX = re.compile(r"^([\w.$]+(Exception|Error)|[A-Z_]+): ")
type _Cells = dict[str, Cell]  # by cell id in the new run
# The kinds of change in the order of display. "new-failure" is an added cell that fails.
Section = Literal["regressed", "new-failure", "removed", "changed", "fixed", "added"]
SECTIONS: tuple[Section, ...] = get_args(Section)


class Difference(NamedTuple):
    name: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Change:
    id: str
    old: Cell | None
    new: Cell | None
    evidence: ProbeChange

    @property
    def transition(self) -> str:
        """The results of the probe that changed, which can differ from the verdicts of the whole cell."""
        return f"{self.evidence.before} -> {self.evidence.after}"

    @property
    def description(self) -> str:
        """The transition, with its probe and the cell's verdict if the verdicts alone do not show it."""
        old, new, (_, probe, before, after) = self.old, self.new, self.evidence
        if not (old and new and probe) or (before, after) == (old.verdict, new.verdict):
            return self.transition
        verdict = f"the cell's verdict is {'still' if old.verdict == new.verdict else 'now'} {new.verdict}"
        return f"{self.transition} in {formatting.format_single_line(probe)}; {verdict}"


@dataclass(frozen=True)
class Group:
    """The cells that have the same kind of change and the same cause."""

    kind: Kind
    cause: str
    finding: FindingNote | None
    example: tuple[Cell, Failure] | None
    changes: list[Change]
    context: str = ""  # in an upgrade check, which version wrote the tables and which read them
    hazard: Hazard | None = None  # the impact and the known or matching finding; None if no engine failed

    @property
    def section(self) -> Section:
        return "new-failure" if self.kind == "added" and self.hazard else self.kind

    @property
    def severity(self) -> str | None:
        return describe_severity(self.hazard) if self.hazard else None

    @property
    def title(self) -> str:
        return f"{self.context}: {self.cause}" if self.context else self.cause

    @property
    def is_regression(self) -> bool:
        return self.kind == "regressed" or (self.kind == "removed" and self.cause is CoverageChange.LOST)


class PersistentFailure(NamedTuple):
    """One cause that fails the same way in both runs."""

    cause: Cause
    hazard: Hazard
    context: str = ""  # as in `Group`

    @property
    def severity(self) -> str:
        return describe_severity(self.hazard)


@dataclass(frozen=True)
class Diff:
    versions: list[Difference]
    settings: list[Difference]
    warnings: list[str]
    incomplete: bool
    groups: list[Group]  # by section, then by impact
    unchanged: int
    compared_count: int  # of cells that were evaluated in both runs
    persistent_failures: list[PersistentFailure]  # by impact
    omissions: list[Omission]
    notes: list[str] = field(default_factory=list)  # descriptions of additional checks
    renamed: Mapping[str, str] = field(default_factory=dict)  # as passed to `compare`
    replacements: list[str] = field(default_factory=list)  # for each rename, such as "trino 483 replaces presto 0.287"
    compared_engines: frozenset[str] = frozenset()  # the writers and readers of the compared cells
    passed_count: int = 0  # of the compared cells, in the new run
    notices: list[str] = field(default_factory=list)  # of both runs
    masked_components: list[str] = field(default_factory=list)  # they changed, but both runs have one substitute

    def count_cells(self, kind: Kind) -> int:
        return len(
            {(group.context, change.id) for group in self.groups if group.kind == kind for change in group.changes}
        )

    @property
    def inconclusive_reason(self) -> str | None:
        if self.exit_code != 3:
            return None
        return "a run is incomplete" if self.incomplete else "no cell has a result in both runs"

    @property
    def exit_code(self) -> int:
        if self.incomplete:
            return 3
        if any(group.is_regression for group in self.groups):
            return 1
        return 0 if self.compared_count else 3


class _HazardFactory:
    """Creates the hazards of causes in one run."""

    def __init__(self, results: Results) -> None:
        self._evidence = collect_evidence(results)
        self._faults: defaultdict[tuple[str, str], list[Fault]] = defaultdict(list)
        for fault in self._evidence.faults:
            self._faults[fault.cell.id, get_cause_key(fault.failure)].append(fault)

    def create_hazard(self, cause: str, cells: Iterable[Cell | None]) -> Hazard | None:
        faults = [fault for cell in cells if cell for fault in self._faults.get((cell.id, cause), ())]
        return create_hazard(self._evidence, faults) if faults else None


def compare(old: Results, new: Results, renamed: Mapping[str, str] | None = None) -> Diff:
    """Compare two runs.

    Args:
        old: The earlier run.
        new: The later run.
        renamed: Maps an old instance to its replacement, such as {"presto": "trino"}. Either run may contain both.
            The old run's cells of the replacement are ignored, as are the new run's cells of the replaced instance.
    """
    renamed = dict(renamed or {})
    _validate_instance_names(old.run, "old", list(renamed))
    _validate_instance_names(new.run, "new", list(renamed.values()))
    successors, predecessors = set(renamed.values()) - set(renamed), set(renamed) - set(renamed.values())
    before = _index_cells(old, renamed, excluded=successors)
    after = _index_cells(new, {}, excluded=predecessors)
    by_root: defaultdict[CellChange, dict[str, Change]] = defaultdict(dict)
    longest_causes: dict[CellChange, str] = {}  # the longest cause text of each root message
    unchanged = 0
    for name in sorted(before.keys() | after.keys()):
        probe_changes = list(_classify_change(before.get(name), after.get(name), before, after))
        unchanged += not probe_changes
        for probe_change in probe_changes:
            kind, cause = probe_change.change
            root = CellChange(kind, get_root_message(cause))
            by_root[root][name] = Change(name, before.get(name), after.get(name), probe_change)
            longest_causes[root] = max(longest_causes.get(root, ""), cause, key=len)
    grouped = {CellChange(root.kind, longest_causes[root]): list(changes.values()) for root, changes in by_root.items()}
    notes = index_finding_notes(old.run) | index_finding_notes(new.run)
    old_hazards, new_hazards = _HazardFactory(old), _HazardFactory(new)
    groups = [
        Group(
            cell_change.kind,
            cell_change.cause,
            notes.get(cell_change.cause),
            _find_example(cell_change, changes),
            changes,
            hazard=old_hazards.create_hazard(cell_change.cause, (change.old for change in changes))
            if cell_change.kind == "fixed"
            else new_hazards.create_hazard(cell_change.cause, (change.new for change in changes)),
        )
        for cell_change, changes in grouped.items()
    ]
    old_versions, old_settings = _describe_stack(old.run, renamed, excluded=successors)
    new_versions, new_settings = _describe_stack(new.run, {}, excluded=predecessors)
    warnings = [
        formatting.get_incomplete_warning(old, "The old run"),
        formatting.get_incomplete_warning(new, "The new run"),
    ]
    if old.run.suite_revision != new.run.suite_revision:
        warnings.append(
            f"The suites differ (revision {old.run.suite_revision}, then {new.run.suite_revision}): "
            "a change may come from a scenario, not from an engine."
        )
    compared = [cell for name, cell in after.items() if name in before and before[name].evaluated and cell.evaluated]
    masked_changes = list(find_masked_changes(old.run, new.run))
    return Diff(
        versions=_list_differences(old_versions, new_versions),
        settings=_list_differences(old_settings, new_settings),
        warnings=list(filter(None, warnings)),
        incomplete=bool(old.incomplete or new.incomplete),
        groups=sorted(groups, key=get_group_sort_key),
        unchanged=unchanged,
        compared_count=len(compared),
        persistent_failures=_find_persistent_failures(before, after, new.run, new_hazards),
        omissions=[
            *masked_changes,
            *group_omissions((reason, engine) for run in (old.run, new.run) for engine, reason in run.absent.items()),
            *new.run.omissions,
            *list_blocked_cells(list(after.values())),
        ],
        renamed=renamed,
        replacements=[
            f"{_describe_engine(new.run, new_name)} replaces {_describe_engine(old.run, old_name)}"
            for old_name, new_name in renamed.items()
        ],
        compared_engines=frozenset(name for cell in compared for name in (cell.writer, cell.reader) if name),
        passed_count=sum(cell.verdict == "pass" for cell in compared),
        notices=list_notices(old.run, new.run),
        masked_components=[name for omission in masked_changes for name in omission.subjects],
    )


def _describe_engine(run: Run, name: str) -> str:
    instance = next(instance for instance in run.instances if instance.name == name)
    return f"{name} {instance.versions.get(instance.engine, instance.reported)}"


def _find_persistent_failures(
    before: _Cells, after: _Cells, new_run: Run, hazards: _HazardFactory
) -> list[PersistentFailure]:
    def is_persistent(cell: Cell, failure: Failure) -> bool:
        old_cell = before.get(cell.id)
        old_results: tuple[Failure | Outcome, ...] = (*old_cell.failures, *old_cell.outcomes) if old_cell else ()
        return failure.verdict in FAULTS and any(
            (old.verdict, old.signature) == (failure.verdict, failure.signature) for old in old_results
        )

    failures = [
        PersistentFailure(cause, hazard)
        for cause in group_by_cause(after.values(), new_run, is_persistent)
        if (hazard := hazards.create_hazard(cause.key, cause.cells))
    ]
    return sorted(failures, key=lambda failure: failure.hazard.rank)


def get_root_message(cause: str) -> str:
    """Strip an engine's exception class or error code from `cause`, unless the rest is too short to identify it."""
    message = _EXCEPTION_PREFIX.sub("", cause)
    return message if len(message.split()) > 3 else cause


def _validate_instance_names(run: Run, run_label: str, names: list[str]) -> None:
    present = [instance.name for instance in run.instances]
    for name in names:
        if name not in present:
            raise UsageError(f"the {run_label} run has no engine {name}; it has {', '.join(present)}")
        if names.count(name) > 1:
            raise UsageError(f"engine {name} occurs more than once in the renames; it can replace only one engine")


def _index_cells(results: Results, renamed: Mapping[str, str], excluded: set[str]) -> _Cells:
    return {
        format_cell_id(c.scenario, renamed.get(c.writer, c.writer), c.reader and renamed.get(c.reader, c.reader)): c
        for c in results.cells
        if excluded.isdisjoint((c.writer, c.reader))
    }


def _classify_change(old: Cell | None, new: Cell | None, before: _Cells, after: _Cells) -> Iterator[ProbeChange]:
    if old and new:
        write = format_cell_id(new.scenario, new.writer, None)
        for probe_change in explain_cell_changes(old, new):
            kind, cause = probe_change.change
            if cause is CoverageChange.LOST and new.reason:
                cause = _get_blocking_cause(new, after.get(write)) or cause
            elif cause is CoverageChange.UNBLOCKED:
                cause = _get_blocking_cause(old, before.get(write)) or cause
            yield probe_change._replace(change=CellChange(kind, cause))
    elif old:
        cause = CoverageChange.LOST if old.evaluated else "never asked"
        yield ProbeChange(CellChange("removed", cause), "", old.verdict, "absent")
    elif new:
        verdicts = {get_cause_key(failure): failure.verdict for failure in new.failures} or {new.verdict: new.verdict}
        for cause, verdict in verdicts.items():
            yield ProbeChange(CellChange("added", cause), "", "absent", verdict)


def _get_blocking_cause(cell: Cell, write: Cell | None) -> str | None:
    """Return why `cell` is blocked. Readers of a table that could not be built share the cause of its write."""
    faults = [failure for failure in write.failures if failure.verdict in FAULTS] if write else []
    return get_cause_key(faults[-1]) if faults else cell.reason and f"blocked: {cell.reason}"


def _find_example(cell_change: CellChange, changes: list[Change]) -> tuple[Cell, Failure] | None:
    cells = filter(None, (change.old if cell_change.kind == "fixed" else change.new for change in changes))
    return next(
        ((c, failure) for c in cells for failure in c.failures if get_cause_key(failure) == cell_change.cause), None
    )


def get_group_sort_key(group: Group) -> tuple[int, tuple[int, int], int, str]:
    rank = group.hazard.rank if group.hazard else (len(IMPACTS), 0)
    return SECTIONS.index(group.section), rank, -len(group.changes), group.cause


def _describe_stack(run: Run, renamed: Mapping[str, str], excluded: set[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the versions and the settings of `run`, each by name."""
    versions = dict(run.services)
    hosting = "containers" if run.containers else "processes"
    settings = {"catalog": run.catalog, "storage": run.storage, "hosting": hosting, "set-up engine": run.setup}
    for instance in run.instances:
        if instance.name not in excluded:
            name = renamed.get(instance.name, instance.name)
            versions[name] = formatting.format_version_list(instance.versions)
            versions[f"{name}, as it reports"] = instance.reported
            settings |= {f"{name}: {key}": value for key, value in instance.settings.items()}
    return versions, settings


def _list_differences(old: dict[str, str], new: dict[str, str]) -> list[Difference]:
    names = sorted(old.keys() | new.keys())
    return [Difference(name, old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)]
