"""Load the old side's cells from an earlier run."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from crossberg.components.versions import format_versions
from crossberg.errors import UsageError
from crossberg.language.selection import load_shipped_variants
from crossberg.results import runfile
from crossberg.results.records import End, Run
from crossberg.results.runfile import Results
from crossberg.scheduler import Job, compute_suite_revision
from crossberg.stack import StackSpec


def load_baseline_results(path: Path, stack_spec: StackSpec, jobs: Sequence[Job], exhaustive: bool) -> Results:
    """Load the cells of `jobs` from the run at `path`.

    Raises:
        UsageError: If that run is incomplete, used another stack or other probes, or lacks one of the cells.
    """
    baseline = runfile.read(path)
    cells_by_id = {cell.id: cell for cell in baseline.cells}
    required_ids = [cell_id for job in jobs for cell_id in job.cell_ids]
    if problem := baseline.incomplete or _find_mismatch(baseline.run, stack_spec, exhaustive):
        raise UsageError(f"Cannot use --baseline {path}: {problem}")
    if missing_ids := [cell_id for cell_id in required_ids if cell_id not in cells_by_id]:
        raise UsageError(
            f"Cannot use --baseline {path}: it lacks {len(missing_ids)} of the cells, such as {missing_ids[0]}. "
            "Select the scenarios that it ran, or omit --baseline."
        )
    variants_by_id = {variant.id: variant for variant in (*load_shipped_variants(), *(job.variant for job in jobs))}
    baseline_ids = {cell.scenario for cell in baseline.cells} & variants_by_id.keys()
    suite_revision = baseline.run.suite_revision  # kept if the scenarios have changed, so that the diff warns
    if compute_suite_revision(variants_by_id[variant_id] for variant_id in baseline_ids) == suite_revision:
        suite_revision = compute_suite_revision(job.variant for job in jobs)
    instance_names = {instance.name for instance in stack_spec.instances}
    run = msgspec.structs.replace(
        baseline.run,
        instances=[record for record in baseline.run.instances if record.name in instance_names],
        suite_revision=suite_revision,
        planned_cells=len(required_ids),
    )
    return Results(run, [cells_by_id[cell_id] for cell_id in required_ids], End(0))


def _find_mismatch(run: Run, stack_spec: StackSpec, exhaustive: bool) -> str | None:
    """Describe the first setting in which `run` differs from a run on `stack_spec`, if any."""
    run_versions = {record.name: record.versions for record in run.instances}
    pairs = [
        *(
            (
                format_versions(run_versions.get(instance.name, {})) or f"no {instance.name}",
                format_versions(instance.versions),
            )
            for instance in stack_spec.instances
            if instance.versions
        ),
        (_describe_configuration(run.own), _describe_configuration(not stack_spec.uses_builtin_config)),
        (run.platform.name if run.platform else "no release", stack_spec.platform or "no release"),
        (format_versions(run.services), format_versions(stack_spec.services)),
        (f"{run.catalog} on {run.storage}", f"{stack_spec.catalog} on {stack_spec.storage}"),
        (f"set-up by {run.setup}", f"set-up by {stack_spec.instances[0].name}"),
        (_describe_probes(bool(run.exhaustive)), _describe_probes(exhaustive)),
    ]
    return next(
        (f"it has {actual}, and --from has {expected}" for actual, expected in pairs if actual != expected), None
    )


def _describe_probes(exhaustive: bool) -> str:
    return "exhaustive probes" if exhaustive else "the default probes"


def _describe_configuration(is_custom: bool) -> str:
    return "a custom stack or settings" if is_custom else "the built-in stack and settings"
