"""Marks a table's audit as incomplete if a column or an engine was left out of the comparison."""

from collections.abc import Collection, Iterable

from crossberg.audit.metrics import Metric
from crossberg.audit.outcomes import AuditOutcomes
from crossberg.plan.types import UNORDERED, Struct, format_path, get_type_name, walk_fields


def require_compared_columns(outcomes: AuditOutcomes, metrics: Iterable[Metric], engine_names: Collection[str]) -> None:
    """Record the checksums that no two engines computed, unless a failure already explains that."""
    compared = {result.probe for name in engine_names for result in outcomes.get_results(name, "pass")}
    omitted = [metric.probe for metric in metrics if metric.probe not in compared]
    if omitted and not outcomes.has_failures:
        if len(engine_names) < 2:
            message = f"no checksum was compared: that needs two engines, and {len(engine_names)} read the rows"
        else:
            message = f"no two of the engines can compute the {', '.join(omitted)}; add an engine that can"
        outcomes.record_incomplete("checksums", "scan", message)


def require_compared_engines(outcomes: AuditOutcomes, engine_names: Iterable[str]) -> None:
    """Record each engine of which no checksum was compared, unless a failure already explains that."""
    if outcomes.has_failures:
        return
    for name in engine_names:
        if not any(result.kind == "scan" for result in outcomes.get_results(name, "pass")):
            reasons = dict.fromkeys(result.judgement.message for result in outcomes.get_results(name, "blocked"))
            message = f"no checksum of {name} was compared: {'; '.join(reasons)}"
            outcomes.record_incomplete(f"rows of {name}", "scan", message)


def require_comparable_types(outcomes: AuditOutcomes, schema: Struct) -> None:
    """Record the fields of which only the NULLs are compared. A field of type `unknown` has no other values."""
    paths = [
        format_path(path) for path, field in walk_fields(schema) if get_type_name(field.type) in UNORDERED - {"unknown"}
    ]
    if paths:
        message = f"only the NULLs of {', '.join(paths)} were compared: there is no checksum of a variant or a geometry"
        outcomes.record_incomplete("values", "scan", message)
