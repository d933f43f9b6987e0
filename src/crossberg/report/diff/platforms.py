"""What a comparison of two runs must say about the vendors' releases that they stand for."""

from collections.abc import Iterator

from crossberg.report.formatting import get_stack_notices
from crossberg.results.records import Omission, Run


def list_notices(old: Run, new: Run) -> list[str]:
    """Return the notices of both runs. One that only one run has is labelled with that run."""
    old_notices, new_notices = get_stack_notices(old), get_stack_notices(new)
    return [
        *(f"Old: {notice}" for notice in old_notices if notice not in new_notices),
        *(f"New: {notice}" for notice in new_notices if notice not in old_notices),
        *(notice for notice in new_notices if notice in old_notices),
    ]


def find_masked_changes(old: Run, new: Run) -> Iterator[Omission]:
    """Yield each component whose version differs between the two releases, but not between the two runs."""
    if not (old.platform and new.platform):
        return
    old_versions, new_versions = _get_launched_versions(old), _get_launched_versions(new)
    for name, version in new_versions.items():
        before, after = old.platform.versions.get(name), new.platform.versions.get(name)
        if before != after and old_versions.get(name) == version:
            change = f"{before or 'an undocumented version'} to {after or 'an undocumented version'}"
            yield Omission(f"its change from {change} was not checked, since both sides ran {version}", [name])


def _get_launched_versions(run: Run) -> dict[str, str]:
    managed_instances = (instance for instance in run.instances if not instance.attached)
    return {name: version for i in managed_instances for name, version in i.versions.items()} | run.services
