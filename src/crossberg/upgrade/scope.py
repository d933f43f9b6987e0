"""Select the cells that a change can affect."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from crossberg.language.scenario import Variant
from crossberg.plan import steps
from crossberg.plan.reads import ReferenceQuery
from crossberg.results.omissions import group_omissions
from crossberg.results.records import Omission
from crossberg.scheduler import Job, create_jobs
from crossberg.session import find_unplanned_work
from crossberg.upgrade.migration_jobs import assign_readers
from crossberg.upgrade.stacks import Side


def create_affected_jobs(variants: Sequence[Variant], side: Side) -> list[Job]:
    """Create jobs for each table that a changed instance writes, and for its reads of other tables."""
    jobs, changed = create_jobs(variants, side.stack_spec.instances), side.changed
    if changed is None:
        return jobs
    roles = changed | ({steps.SETUP} if side.stack_spec.instances[0].name in changed else set())
    affected_jobs = []
    for job in jobs:
        if job.writer in changed or any(step.by in roles for step in job.variant.plan.flatten_steps()):
            affected_jobs.append(job)
        elif readers := tuple(reader for reader in job.readers if reader in changed):
            # The readers of an SQL scenario's query are compared with each other.
            affected_jobs.append(job if job.variant.plan.labelled else replace(job, readers=readers))
    return affected_jobs


def remove_unused_instances(side: Side, jobs: Sequence[Job], needs_setup: bool) -> Side:
    """Return `side` with only the instances that the migration `jobs` use, and the set-up's if `needs_setup`."""
    instances = side.stack_spec.instances
    names = {name for job in jobs for name in (job.writer, *assign_readers(job, instances).readers)}
    names |= {instances[0].name} if needs_setup else set()
    # A plan is blocked on a stack that lacks an engine that one of its steps is pinned to.
    pinned_engines = {step.by for job in jobs for step in job.variant.plan.flatten_steps()}
    used = tuple(instance for instance in instances if instance.name in names or instance.engine in pinned_engines)
    return replace(side, stack_spec=replace(side.stack_spec, instances=used))


def find_out_of_scope(selected: Sequence[Variant], comparable: Sequence[Variant], side: Side) -> list[Omission]:
    """Find the `selected` variants that are not among the `comparable` ones, or that have no affected cell."""
    jobs = create_jobs(comparable, side.stack_spec.instances)
    unaffected_ids = {job.variant.id for job in jobs} - {
        job.variant.id for job in create_affected_jobs(comparable, side)
    }
    incomparable_ids = {variant.id for variant in selected} - {variant.id for variant in comparable}
    entries = [
        *(("the scenario singles out one of the two engines", variant_id) for variant_id in incomparable_ids),
        *(("no changed engine takes part in the scenario", variant_id) for variant_id in unaffected_ids),
    ]
    return [*group_omissions(entries), *find_unplanned_work(comparable, jobs, side.stack_spec.instances)]


def is_engine_neutral(variant: Variant, engines: Collection[str]) -> bool:
    """Return whether `variant` treats all `engines` alike. Otherwise a move between them would lose coverage."""
    all_steps = variant.plan.flatten_steps()
    pinned_engines = {step.by for step in all_steps} | {
        step.action.reader for step in all_steps if isinstance(step.action, steps.Check)
    }
    writer_flags = {engine in (variant.scenario.writers or [engine]) for engine in engines}
    reads = (read for step in all_steps if isinstance(step.action, steps.Check) for read in step.action.reads)
    labels = [read.engines for read in reads if isinstance(read, ReferenceQuery)]
    has_one_sided_query = any(len({engine in label for engine in engines}) > 1 for label in labels)
    return pinned_engines.isdisjoint(engines) and len(writer_flags) < 2 and not has_one_sided_query
