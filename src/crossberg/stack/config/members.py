"""The members of a managed stack (shared services and engines), and the build of each."""

from dataclasses import replace

from crossberg.artifacts import is_jdk_available
from crossberg.components import backends, registry
from crossberg.components.config_files import read_settings
from crossberg.components.instance import Instance
from crossberg.components.versions import Build, select_build
from crossberg.stack.config.spec import StackSpec


def get_managed_instances(stack_spec: StackSpec) -> tuple[Instance, ...]:
    return tuple(instance for instance in stack_spec.instances if not instance.access)


def get_shared_services(stack_spec: StackSpec) -> tuple[str, ...]:
    definitions = (
        (backends.get_stores()[stack_spec.storage], backends.get_catalogs()[stack_spec.catalog])
        if stack_spec.manages_catalog
        else ()
    )
    backend_settings = (
        backends.get_backend_settings(instance.engine, stack_spec.catalog, stack_spec.storage)
        for instance in get_managed_instances(stack_spec)
    )
    names = [name for definition in definitions for name in definition.services] + [
        name for settings in backend_settings for name in settings.services
    ]
    return tuple(dict.fromkeys(names))


def get_members(stack_spec: StackSpec) -> tuple[Instance, ...]:
    """Return the shared services, followed by the managed engines."""
    services = (
        Instance(
            name,
            name,
            select_build(name, {name: stack_spec.services[name]} if name in stack_spec.services else {}).versions,
        )
        for name in get_shared_services(stack_spec)
    )
    return (*services, *get_managed_instances(stack_spec))


def get_build(instance: Instance, stack_spec: StackSpec) -> Build:
    """Return the build of `instance`, including the locks that the catalog and storage of `stack_spec` require."""
    build = select_build(instance.engine, instance.versions)
    if build.jdk and build.fallback_jdk and not is_jdk_available(build.jdk):
        build = replace(build, jdk=build.fallback_jdk)
    backend_locks = backends.get_backend_settings(instance.engine, stack_spec.catalog, stack_spec.storage).locks
    return replace(build, locks=build.locks | backends.fill_templates(backend_locks, build.versions))


def lacks_jdk(service: str, versions: dict[str, str]) -> bool:
    """Return whether the build needs JDK 8 and cannot have it. Later JDKs exist for every supported system."""
    build = select_build(service, versions)
    return build.jdk == 8 and not build.fallback_jdk and not is_jdk_available(8)


def get_builtin_settings(instance: Instance, build: Build) -> dict[str, str]:
    def read_optional_file(name: str) -> dict[str, str]:
        file = registry.get_content_directory(instance.engine) / name
        return read_settings(file) if file.exists() else {}

    tuning = read_optional_file("tuning.properties") if instance.is_tuned else {}
    return read_optional_file("settings.properties") | tuning | build.settings | instance.vendor_settings


def satisfies_spec(running_spec: StackSpec, requested_spec: StackSpec) -> bool:
    def get_shared_options(stack_spec: StackSpec) -> object:
        return (
            stack_spec.containers,
            stack_spec.catalog,
            stack_spec.storage,
            stack_spec.data_directory,
            stack_spec.catalog_config,
            stack_spec.plain,
        )

    return get_shared_options(running_spec) == get_shared_options(requested_spec) and all(
        member in get_members(running_spec) for member in get_members(requested_spec)
    )
