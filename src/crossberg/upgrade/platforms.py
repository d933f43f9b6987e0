"""Make the stacks of two vendors' releases comparable."""

from collections.abc import Mapping
from dataclasses import replace

from crossberg.errors import StackError, UsageError
from crossberg.platforms.releases import get_platform
from crossberg.stack import StackSpec, update_platform_notices


def keep_common_engines(old: StackSpec, new: StackSpec, renamed: Mapping[str, str]) -> tuple[StackSpec, StackSpec]:
    """Leave out of each stack the engines that the other lacks, if both stand for a release.

    The cells of such an engine would count as lost coverage, which is a regression.
    """
    if not (old.platform and new.platform):
        return old, new
    old_names, new_names = ({instance.name for instance in stack_spec.instances} for stack_spec in (old, new))
    kept_names = (old_names & new_names) | {*renamed, *renamed.values()}
    if not kept_names:
        raise UsageError(f"{old.platform} and {new.platform} have no engine in common that crossberg can run")
    absent = old.absent | new.absent
    for names, other in (old_names, new), (new_names, old):
        absent |= {name: f"{other.platform} has no {name}" for name in sorted(names - kept_names - absent.keys())}
    old, new = (
        replace(stack_spec, instances=tuple(i for i in stack_spec.instances if i.name in kept_names), absent=absent)
        for stack_spec in (old, new)
    )
    return update_platform_notices(old), update_platform_notices(new)


def require_different_stacks(old: StackSpec, new: StackSpec) -> None:
    """Raise `StackError` if the releases of `old` and `new` launch the same engines, so that nothing is compared."""
    if old.instances != new.instances:
        return
    before, after = (get_platform(str(stack_spec.platform)).versions for stack_spec in (old, new))
    masked_changes = [
        f"{name} {before.get(name, '(undocumented)')} -> {after.get(name, '(undocumented)')} (both run {version})"
        for instance in new.instances
        for name, version in instance.versions.items()
        if before.get(name) != after.get(name)
    ]
    not_checked = "; ".join([*masked_changes, *(f"{name} ({reason})" for name, reason in new.absent.items())])
    raise StackError(
        f"No answer: crossberg launches the same upstream builds for {old.platform} and {new.platform}."
        + f" Not checked: {not_checked}." * bool(not_checked)
    )
