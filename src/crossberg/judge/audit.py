"""Decides the verdicts of an audit. There is no model: engines are compared with each other and with the data files."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from crossberg.judge import signatures
from crossberg.judge.observations import Failed
from crossberg.judge.reads import judge_failure, judge_harness_error, judge_schema
from crossberg.judge.verdicts import PASS, Blame, Judgement, ProbeKind, judge_blocked
from crossberg.plan.types import Struct, Type

# The values of one metric, by engine name. A filter has two: its row count with pushdown, then without.
type MetricValues = Mapping[str, Sequence[int]]

_UNNAMED_ERROR_SIGNATURE = "it failed"  # stored in run files, so it must not change
_ERROR_TYPE_PREFIX = re.compile(r"((\[[A-Z_.]+\]|[A-Z_]+(?=:)|[\w.$]+(Exception|Error)\b):? ?)*")


@dataclass(frozen=True)
class UnresolvedMismatch:
    """What the engines' values show when the data files cannot be used as the reference."""

    inconsistent_engines: list[str]  # their counts with and without pushdown differ, so they are wrong in any case
    engines_by_value: dict[int, list[str]]  # the other engines

    @property
    def consistent_engines(self) -> list[str]:
        return [name for names in self.engines_by_value.values() for name in names]

    @property
    def is_explained(self) -> bool:
        """Whether the inconsistent engines account for the whole mismatch, so that the other engines pass."""
        return len(self.engines_by_value) < 2 and bool(self.inconsistent_engines)


def judge_query_failure(failed: Failed, engine_name: str, hide_message: bool) -> Judgement:
    """Judge a failed query. A timeout is `unknown`, since the table can be of any size.

    Args:
        failed: The engine's error.
        engine_name: The engine that ran the query.
        hide_message: Whether to keep only the error's type, since its text can contain table values.
    """
    if failed.reason == "timeout":
        return judge_harness_error(f"{engine_name} timed out; select fewer rows with --where, or raise --deadline")
    judgement = judge_failure(failed)
    if not hide_message:
        return judgement
    match = _ERROR_TYPE_PREFIX.match(failed.message)
    error_type = (match[0] if match else "").rstrip(": ") or _UNNAMED_ERROR_SIGNATURE
    message = f"{error_type}; --show-values prints the message"
    if not failed.is_confirmed:
        return judge_failure(replace(failed, message=message))
    return replace(judgement, message=message, signature=error_type)


def judge_catalog_entry(attributes: Mapping[str, tuple[str | None, str | None]]) -> Judgement:
    """Compare each attribute's value in the catalog entry with its value in the table metadata, if both have one."""
    lines = [
        f"the catalog entry has {name} {entry_value}, but the table metadata has {metadata_value}"
        for name, (entry_value, metadata_value) in attributes.items()
        if entry_value and metadata_value and entry_value != metadata_value
    ]
    return Judgement("wrong", "\n".join(lines), signatures.ENTRY_DIFFERS, blame="writer") if lines else PASS


def judge_reported_schema(expected: Struct, actual: Struct, type_substitutes: Mapping[str, Type]) -> Judgement:
    """Compare the schema that an engine reports with the `expected` one from the table metadata."""
    judgement = judge_schema(expected, actual, type_substitutes)
    if judgement.verdict != "wrong":
        return judgement
    return replace(judgement, message="the columns differ from those in the table metadata", blame="reader")


def judge_snapshot(expected_id: int | None, actual_id: int | None, concurrent_ids: Collection[int | None]) -> Judgement:
    """Judge the snapshot that an engine reads. `concurrent_ids` became current during the audit, and are not stale."""
    if actual_id == expected_id or actual_id in concurrent_ids:
        return PASS
    message = f"stale: it sees snapshot {actual_id or 'none'}, but {expected_id} was current before the query"
    return Judgement("wrong", message, signatures.STALE_SNAPSHOT, blame="reader")


def has_mismatch(values: MetricValues, is_engine_specific: bool, manifest_value: int | None = None) -> bool:
    """Return whether `values` and `manifest_value` differ. If `is_engine_specific`, compare only within each engine."""
    if is_engine_specific:
        return any(len(set(engine_values)) > 1 for engine_values in values.values())
    distinct = {value for engine_values in values.values() for value in engine_values}
    return len(distinct if manifest_value is None else distinct | {manifest_value}) > 1


def judge_matching_values(values: MetricValues, manifest_value: int | None) -> Judgement:
    """Judge `values` that have no mismatch. A single value was compared with nothing, so it does not pass."""
    if manifest_value is not None or sum(map(len, values.values())) > 1:
        return PASS
    return judge_blocked("no other engine returned a result to compare with")


def find_wrong_engines(
    values: MetricValues, file_values: Mapping[str, int], has_wrong_manifest: bool
) -> list[str] | None:
    """Return the engines whose `values` differ from the `file_values` that the inspector computed for them.

    Returns:
        None if the inspector may itself be wrong: it explains no mismatch, or none of several engines agrees with it
        and one of them is self-consistent. Wrong record counts in the manifests would explain both cases.
    """
    wrong_engines = [name for name in values if set(values[name]) != {file_values[name]}]
    has_consistent_engine = any(len(set(values[name])) == 1 for name in wrong_engines)
    is_inspector_alone = len(wrong_engines) == len(values) > 1 and has_consistent_engine
    return wrong_engines if has_wrong_manifest or (wrong_engines and not is_inspector_alone) else None


def classify_unresolved_mismatch(values: MetricValues, is_engine_specific: bool) -> UnresolvedMismatch:
    mismatch = UnresolvedMismatch([], {})
    for name, engine_values in values.items():
        if len(set(engine_values)) > 1:
            mismatch.inconsistent_engines.append(name)
        else:
            mismatch.engines_by_value.setdefault(0 if is_engine_specific else engine_values[0], []).append(name)
    return mismatch


def assign_mismatch_blame(is_resolved: bool, has_wrong_manifest: bool) -> Blame:
    """Blame the writer if a manifest's counts or statistics explain a mismatch that the data files resolved."""
    if not is_resolved:
        return "undetermined"
    return "writer" if has_wrong_manifest else "reader"


def judge_mismatch(table_name: str | None, probe: str, kind: ProbeKind, message: str, blame: Blame) -> Judgement:
    """Return the `wrong` verdict of a mismatch. `table_name` is None for the result of a query."""
    signature = signatures.append_digest(signatures.AUDIT_RESULT_DIFFERS.format(kind=kind), table_name, probe)
    return Judgement("wrong", message, signature, blame=blame)
