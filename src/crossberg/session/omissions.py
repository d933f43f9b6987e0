"""Find the parts of a selection that no job covers."""

from collections.abc import Iterator, Sequence

from crossberg.components.instance import Instance
from crossberg.language.scenario import EXHAUSTIVE, Variant
from crossberg.language.selection import select_variants
from crossberg.plan import steps
from crossberg.results.omissions import group_omissions
from crossberg.results.records import Omission
from crossberg.scheduler import Job

NO_WRITER_ERROR = "No engine of this run is among the writers of the selected scenarios"


def find_unmatched_filters(
    selectors: Sequence[str], tags: Sequence[str], variants: Sequence[Variant]
) -> list[Omission]:
    """Find the `selectors` and `tags` that contribute no variant to the selected `variants`."""
    selected_ids = {variant.id for variant in variants}
    selected_tags = {EXHAUSTIVE}.union(*(variant.tags for variant in variants))
    only_exhaustive = f"it selects only exhaustive variants, which need the tag {EXHAUSTIVE}"
    entries = [(only_exhaustive, f"tag {tag}") for tag in tags if tag not in selected_tags]
    required_tags = set(tags) - {EXHAUSTIVE}
    for selector in selectors:
        matches = select_variants([selector], [EXHAUSTIVE])
        if selected_ids.isdisjoint(variant.id for variant in matches):
            has_tag = not required_tags or any(required_tags & variant.tags for variant in matches)
            no_tag = f"none of its scenarios has the tag {' or '.join(sorted(required_tags))}"
            entries.append((only_exhaustive if has_tag else no_tag, selector))
    return group_omissions(entries)


def find_unplanned_work(
    variants: Sequence[Variant],
    jobs: Sequence[Job],
    instances: Sequence[Instance],
    writers: Sequence[str] = (),
    readers: Sequence[str] = (),
) -> list[Omission]:
    """Find the requested `writers`, `readers`, `variants` and checks that `jobs` do not cover."""
    return [*_find_unused_engines(jobs, writers, readers), *_find_unplanned_variants(variants, jobs, instances)]


def _find_unplanned_variants(
    variants: Sequence[Variant], jobs: Sequence[Job], instances: Sequence[Instance]
) -> list[Omission]:
    """Find the `variants` that have no job, and those with a check for an engine that is not among `instances`."""
    planned_ids = {job.variant.id for job in jobs}
    engines = {instance.engine for instance in instances}

    def iterate_entries(variant: Variant) -> Iterator[tuple[str, str]]:
        if variant.id not in planned_ids:
            yield f"its writers ({', '.join(variant.scenario.writers)}) do not write in this run", variant.id
            return
        for step in variant.plan.steps:
            if isinstance(step.action, steps.Check) and step.action.reader not in {None, *engines}:
                yield f"one of its checks is for {step.action.reader}, which is not on the stack", variant.id

    return group_omissions(entry for variant in variants for entry in iterate_entries(variant))


def _find_unused_engines(jobs: Sequence[Job], writers: Sequence[str], readers: Sequence[str]) -> list[Omission]:
    """Find the names in `writers` and `readers` that have that role in no job."""
    used_writers, used_readers = {job.writer for job in jobs}, {reader for job in jobs for reader in job.readers}
    subjects = [f"--writer {name}" for name in writers if name not in used_writers]
    subjects += [f"--reader {name}" for name in readers if name not in used_readers]
    return group_omissions(("no selected scenario gives the engine that role", subject) for subject in subjects)
