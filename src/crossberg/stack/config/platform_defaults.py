"""Apply a vendor's release to a stack. The stack file and the command line override it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from crossberg.components import registry
from crossberg.components.instance import Instance
from crossberg.components.versions import get_builds
from crossberg.errors import UsageError
from crossberg.platforms.releases import Platform, get_platform
from crossberg.platforms.substitution import (
    describe_platform,
    describe_substitutions,
    get_absence_reason,
    select_nearest_versions,
)
from crossberg.stack.config.members import get_managed_instances, lacks_jdk
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.config.stack_file import StackFile


def select_platform_engines(
    platform: Platform, engines: Sequence[str] | None, stack_file: StackFile, versioned_services: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """Return the engines to run, and the reason for each engine of `platform` that is left out.

    Args:
        engines: The value of --engines.
        versioned_services: The engines and services that --use gives a version of.
    """
    requested_names = engines or stack_file.engines or [*platform.engines, *versioned_services]
    names, absent = [], {}
    for name in (name for name in registry.get_engine_names() if name in requested_names):
        table = stack_file.engines.get(name)
        if name in versioned_services or (table and (table.address or table.versions)):
            names.append(name)
        elif reason := get_absence_reason(platform, name):
            absent[name] = reason
        elif table or name in platform.engines:
            names.append(name)
        else:
            raise UsageError(
                f"{platform.name} has no {name}; it has {', '.join(platform.engines)}. "
                f"To add {name} to it, pass --use {name}={get_builds(name)[0].versions[name]}"
            )
    if not names:
        raise UsageError("; ".join(f"{name} cannot run: {reason}" for name, reason in absent.items()))
    return names, absent


def apply_platform_defaults(platform: Platform, instance: Instance, is_tuned: bool = False) -> Instance:
    """Return `instance` with the versions and settings of `platform`, and by default without crossberg's tuning."""
    if instance.access:
        return instance
    return replace(
        instance,
        versions=select_nearest_versions(platform, instance.engine) | instance.versions,
        vendor_settings=platform.settings.get(instance.engine, {}),
        is_tuned=is_tuned,
    )


def select_service_versions(platform: Platform, service: str) -> dict[str, str]:
    """Return the versions of `service` in `platform`, or none, which selects the default, if their JDK is missing."""
    versions = select_nearest_versions(platform, service)
    return {} if lacks_jdk(service, versions) else versions


def update_platform_notices(stack_spec: StackSpec) -> StackSpec:
    """Return `stack_spec` with the notices that describe its release, if it has one, and its present members."""
    if not stack_spec.platform:
        return stack_spec
    return replace(stack_spec, notices=tuple(_list_notices(get_platform(stack_spec.platform), stack_spec)))


def _list_notices(platform: Platform, stack_spec: StackSpec) -> Iterator[str]:
    yield describe_platform(platform)
    for instance in get_managed_instances(stack_spec):
        yield from describe_substitutions(platform, instance.engine, instance.versions)
    for name, version in stack_spec.services.items():
        if name in platform.versions:
            reason = "as requested" if select_service_versions(platform, name) else "since JDK 8 is not available"
            yield from describe_substitutions(platform, name, {name: version}, reason)
    if platform.catalog not in {None, stack_spec.catalog}:
        yield f"The {platform.catalog} catalog of {platform.name} is replaced by {stack_spec.catalog}, as requested."
