"""Symbols and phrases shared by all views."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from crossberg.judge.verdicts import VERDICTS, Verdict
from crossberg.results.records import Cell, Failure, Impact, InstanceRecord, Omission, Run, StaleFinding, Statement
from crossberg.results.runfile import Results

if TYPE_CHECKING:
    from crossberg.report.matrix import Support


class Mark(NamedTuple):
    symbol: str
    colour: str  # a rich style


SUPPORT_MARKS: dict[Support, Mark] = {
    "full": Mark("✓", "green"),
    "workaround": Mark("+", "cyan"),
    "partial": Mark("◐", "yellow"),
    "unsupported": Mark("✗", "magenta"),
    "not-applicable": Mark("-", "dim"),
    "not-run": Mark("·", "dim"),
}
IMPACT_MARKS: dict[Impact, Mark] = {
    "data-loss": Mark("‼", "bold bright_white on red"),
    "wrong-result": Mark("≠", "bold red"),
    "error": Mark("!", "yellow"),
    "ignored-setting": Mark("~", "cyan"),
    "unsupported": Mark("⊘", "magenta"),
}
VERDICT_MARKS: dict[Verdict, Mark] = {
    "wrong": IMPACT_MARKS["data-loss"],
    "unknown": Mark("?", "bold yellow"),
    "error": Mark("!", "red"),
    "refused": SUPPORT_MARKS["unsupported"],
    "blocked": SUPPORT_MARKS["not-run"],
    "pass": SUPPORT_MARKS["full"],
}

AS_IN_THE_BASELINE = "as in the baseline"
NOT_CHECKED = "Not checked"
_OMISSION_LIMIT = 10
_SUBJECT_LIMIT = 4

# Terminal escapes, characters that are invalid in XML, and bidirectional controls.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def escape_control_characters(text: str) -> str:
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def format_single_line(text: str, width: int = 160) -> str:
    line = escape_control_characters(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_name_list(names: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def truncate_list(items: list[str], limit: int | None, noun: str) -> list[str]:
    if limit is None or len(items) <= limit:
        return list(items)
    return [*items[:limit], f"and {format_count(len(items) - limit, f'more {noun}')}"]


def format_version_list(parts: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in parts.items())


def describe_instance(instance: InstanceRecord) -> str:
    return f"{format_version_list(instance.versions)}{' (attached)' * instance.attached}".strip()


def describe_versions(run: Run, engines: Collection[str]) -> str:
    """Describe the versions of `engines` and of the shared services in one line."""
    parts = [describe_instance(instance) for instance in run.instances if instance.name in engines]
    return "; ".join(filter(None, [*parts, format_version_list(run.services)]))


def format_statement(statement: Statement) -> str:
    """Return the text of `statement`, with a semicolon if it is SQL."""
    last_line = statement.text.rstrip().rpartition("\n")[2]
    text = statement.text
    is_comment = not text or (text.startswith("--") and all(line.startswith("--") for line in text.splitlines()))
    if statement.interface == "python" or last_line.endswith(";") or is_comment:
        return statement.text
    return statement.text + ("\n;" if "--" in last_line else ";")


def describe_scope(results: Results) -> str:
    run = results.run
    scenarios = format_count(len({cell.scenario for cell in results.cells}), "scenario")
    selection = " ".join(run.selection) or "the default suites"
    launched = "containers" if run.containers else "local processes"
    hosting = " and ".join(dict.fromkeys("attached engines" if i.attached else launched for i in run.instances))
    parts = [f"{scenarios} ({selection})", f"{describe_backends(run)}, {hosting}", f"set-up by {run.setup}"]
    parts += [f"the stack of {run.stack}"] * bool(run.stack) + [f"the baseline {run.baseline}"] * bool(run.baseline)
    return "; ".join(parts)


def describe_backends(run: Run) -> str:
    kinds = {"catalog": run.catalog, "storage": run.storage}
    return ", ".join(f"{'emulated ' * (name in run.emulators)}{name} {kind}" for kind, name in kinds.items())


def get_emulator_notice(run: Run) -> str | None:
    if not run.emulators:
        return None
    emulators = "; ".join(f"{name} is {emulator}" for name, emulator in run.emulators.items())
    return f"Measured on an emulator, not on the real service: {emulators}."


def describe_absence(run: Run, engine: str) -> str:
    return f"{engine} was not run: {run.absent[engine].strip().rstrip('.')}."


def get_notices(run: Run) -> list[str]:
    """Return the notices that qualify the verdicts of `run`."""
    return [*get_stack_notices(run), *get_configuration_notices(run)]


def get_stack_notices(run: Run) -> list[str]:
    """Return the notices that say which engines and versions were run in place of those requested."""
    return [*run.notices, *(describe_absence(run, engine) for engine in run.absent)]


def get_configuration_notices(run: Run) -> list[str]:
    custom_stack_notice = (
        "This is your own stack, where crossberg's shipped findings do not count." if run.own else None
    )
    return list(filter(None, [custom_stack_notice, get_emulator_notice(run)]))


def get_shard_notice(run: Run, run_label: str = "This run") -> str | None:
    if run.shard is None or run.shard[1] == 1:
        return None
    return (
        f"{run_label} is only shard {run.shard[0]} of {run.shard[1]}: merge it with the others for a complete result."
    )


def describe_provenance(run: Run) -> str:
    return f"Started {run.started} by crossberg {run.crossberg}, suite revision {run.suite_revision}"


def format_verdict_counts(cells: list[Cell]) -> str:
    counts = Counter(cell.verdict for cell in cells)
    by_verdict = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])
    compared = sum(cell.compared for cell in cells)
    return (
        f"{format_count(len(cells), 'cell')}: {by_verdict or 'none ran'}; {compared:,} compared with the expected rows"
    )


def get_incomplete_warning(results: Results, run_label: str = "This run") -> str | None:
    """Return a warning unless the run is complete. A single shard is incomplete even if it finished."""
    reason = results.incomplete
    warnings = [
        reason and f"{run_label} is incomplete: {reason}.",
        describe_no_comparison(results, run_label),
        get_shard_notice(results.run, run_label),
    ]
    return " ".join(filter(None, warnings)) or None


def describe_no_comparison(results: Results, run_label: str = "This run") -> str | None:
    reason = results.no_comparison_reason
    return reason and f"{run_label} compared nothing: {reason}."


def describe_omissions(omissions: Sequence[Omission], everything: bool = False) -> list[str]:
    """Render the "Not checked" section as plain text. `everything` lifts the limits on reasons and subjects."""
    shown = omissions if everything else omissions[:_OMISSION_LIMIT]
    lines = [NOT_CHECKED] if omissions else []
    for omission in shown:
        subjects = omission.subjects if everything else sample_subjects(omission.subjects)
        hidden_count = len(omission.subjects) - len(subjects)
        lines.append(f"  {format_single_line(omission.reason, 400)} ({len(omission.subjects):,})")
        lines += [f"    {subject}" for subject in subjects] + [f"    and {hidden_count:,} more"] * bool(hidden_count)
    if len(shown) < len(omissions):
        lines.append(f"  and {format_count(len(omissions) - len(shown), 'more reason')}")
    return lines


def are_omissions_truncated(omissions: Sequence[Omission]) -> bool:
    return len(omissions) > _OMISSION_LIMIT or any(len(omission.subjects) > _SUBJECT_LIMIT for omission in omissions)


def sample_subjects(subjects: list[str]) -> list[str]:
    return subjects[:_SUBJECT_LIMIT]


def describe_blame(cell: Cell, failure: Failure) -> str | None:
    match failure.blame:
        case "writer":
            return f"the writer, {cell.writer}"
        case "reader":
            return f"the reader, {cell.reader}"
        case "dialect":
            return "no engine: their SQL dialects differ"
        case "scenario":
            return "the scenario, not an engine"
        case "undetermined" if failure.finding:  # the finding names the engine
            return None
    return failure.blame


def has_repro_of_finding(failure: Failure) -> bool:
    # In older run files, the reduced repro of a covered failure is always its finding's.
    return failure.repro_of_finding or bool(failure.finding and failure.reduced and failure.statement is None)


def get_stale_warning(entry: str) -> str:
    stale = StaleFinding.parse(entry)
    return ": ".join(filter(None, (f"finding {stale.finding_id} no longer describes this cell", stale.detail)))
