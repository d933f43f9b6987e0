"""Creates the jobs for a selection of scenarios on a stack."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from crossberg.components.instance import Instance
from crossberg.executor import TableCheckpoint
from crossberg.language.scenario import Variant
from crossberg.plan import steps
from crossberg.plan.serializer import serialize_node
from crossberg.results.records import format_cell_id


@dataclass(frozen=True)
class Job:
    """One plan built by one writer: a cell for the write, and one for each reader."""

    variant: Variant
    writer: str
    readers: tuple[str, ...]
    # Set if an earlier stack executed the first steps.
    checkpoint: TableCheckpoint | None = field(default=None, compare=False)
    other_writers: tuple[str, ...] = ()  # the further instances that write in a labelled plan, each with a write cell

    @property
    def cell_ids(self) -> list[str]:
        own_ids = [format_cell_id(self.variant.id, self.writer, reader) for reader in (None, *self.readers)]
        return [*(format_cell_id(self.variant.id, writer, None) for writer in self.other_writers), *own_ids]


def create_jobs(
    variants: Sequence[Variant], instances: Sequence[Instance], writers: Sequence[str] = (), readers: Sequence[str] = ()
) -> list[Job]:
    """Create a job for each variant and writer. Non-empty `writers` and `readers` restrict those roles by name."""
    writing_instances = [instance for instance in instances if not writers or instance.name in writers]
    reading_instances = [instance for instance in instances if not readers or instance.name in readers]
    jobs = []
    for variant in variants:
        job_readers = tuple(
            instance.name
            for instance in reading_instances
            if any(steps.is_check_for_engine(step, instance.engine) for step in variant.plan.steps)
        )
        if variant.plan.labelled:
            jobs += [
                Job(variant, writer, job_readers, other_writers=tuple(others))
                for writer, *others in _assign_writers(variant.plan, instances)
                if not writers or {writer, *others} & set(writers)
            ]
            continue
        jobs += [
            Job(variant, instance.name, job_readers)
            for instance in writing_instances
            if not variant.scenario.writers or instance.engine in variant.scenario.writers
        ]
    return jobs


def _assign_writers(plan: steps.Plan, instances: Sequence[Instance]) -> list[list[str]]:
    """Return the writing instances of each job of a labelled plan. The first of each is the job's writer.

    There is one job, unless a writing engine has several instances. Job N then has the Nth instance of each engine.
    """
    writes = [step for step in reversed(plan.flatten_steps()) if not steps.is_observation(step)]
    writes.sort(key=lambda step: isinstance(step.action, steps.SessionCommand))
    names = [[i.name for i in instances if i.engine == engine] for engine in dict.fromkeys(s.by for s in writes)]
    names.sort(key=len, reverse=True)
    assignments = [list(filter(None, job_names)) for job_names in zip_longest(*names)]
    return assignments or [[instance.name] for instance in instances[:1]]


def compute_suite_revision(variants: Iterable[Variant]) -> str:
    """Compute a digest of the plans of `variants`."""
    plans = sorted({variant.id: serialize_node(variant.plan) for variant in variants}.items())
    return hashlib.sha256(repr(plans).encode()).hexdigest()[:12]
