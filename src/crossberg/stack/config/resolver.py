"""Resolve command-line options and a stack file into a `StackSpec`."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from crossberg.components import backends, registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Instance
from crossberg.components.logins import get_unable_reason
from crossberg.components.versions import get_builds, parse_jar_path, select_build
from crossberg.errors import UsageError
from crossberg.platforms.releases import get_platform
from crossberg.redaction import encode_basic_auth, find_secrets
from crossberg.stack.config.credentials import get_cloud_variables
from crossberg.stack.config.members import get_builtin_settings, get_shared_services, lacks_jdk
from crossberg.stack.config.platform_defaults import (
    apply_platform_defaults,
    select_platform_engines,
    select_service_versions,
    update_platform_notices,
)
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.config.stack_file import StackFile, read_stack_file
from crossberg.toml_files import format_suggestion


def resolve_stack_spec(
    engines: Sequence[str] | None = None,
    use: Sequence[str] = (),
    containers: bool = False,
    catalog: str | None = None,
    storage: str | None = None,
    stack: Path | None = None,
    platform: str | None = None,
) -> StackSpec:
    """Resolve a spec. `engines` selects from the stack file; other arguments override it for managed components.

    `platform` is the label of a vendor's release, which supplies the defaults that neither of them overrides.
    """
    stack_file = read_stack_file(stack) if stack else StackFile()
    release = stack_file.platform if platform is None else get_platform(platform)
    if catalog_config := stack_file.get_catalog_config():
        if (catalog or catalog_config.catalog, storage or catalog_config.storage) != (
            catalog_config.catalog,
            catalog_config.storage,
        ):
            raise UsageError(
                f"{stack} defines an external {catalog_config.catalog} catalog on {catalog_config.storage} storage, "
                "which --catalog and --storage cannot change"
            )
        catalog, storage = catalog_config.catalog, catalog_config.storage
    catalog = catalog or stack_file.catalog.type or (release.catalog if release else None) or "hive"
    catalog = _validate_choice("catalog", catalog, backends.get_catalogs())
    storage = _validate_choice(
        "storage",
        storage or stack_file.catalog.storage or backends.get_catalogs()[catalog].storage,
        backends.get_stores(),
    )
    requested_versions = _parse_use_options(use)
    names, left_out = _select_engines(engines, stack_file), dict[str, str]()
    if release:
        names, left_out = select_platform_engines(release, engines, stack_file, requested_versions)
    instances = [stack_file.get_instance(name) for name in names]
    if release:
        tuned_names = {name for name, table in stack_file.engines.items() if table.tuning}
        instances = [apply_platform_defaults(release, instance, instance.name in tuned_names) for instance in instances]
    instances = [_resolve_versions(instance, requested_versions, stack_file) for instance in instances]
    absent = {
        instance.name: reason
        for instance in instances
        if not instance.access
        and (reason := _get_absence_reason(instance, catalog_config or CatalogConfig(catalog, storage, "")))
    }
    if len(absent) == len(instances):
        raise UsageError(
            "; ".join(
                f"{engine} cannot run with --catalog {catalog} and --storage {storage}: {reason}"
                for engine, reason in absent.items()
            )
        )
    for instance in instances:
        _validate_unset_keys(instance, catalog, storage, stack_file)
    supported_instances = tuple(instance for instance in instances if instance.name not in absent)
    stack_spec = StackSpec(
        supported_instances,
        {},
        containers,
        catalog,
        storage,
        left_out | absent,
        catalog_config=catalog_config,
        compose=stack_file.compose,
        file=stack,
        platform=release.name if release else None,
    )
    file_versions = {name: {name: str(version)} for name, version in stack_file.catalog.versions.items()}
    _validate_version_keys(
        file_versions, set(registry.get_service_names()) - set(registry.get_engine_names()), f"{stack}: [catalog]"
    )
    services = {}
    for name in get_shared_services(stack_spec):
        versions = file_versions.get(name) or (select_service_versions(release, name) if release else {})
        services[name] = select_build(name, versions | requested_versions.pop(name, {})).versions[name]
    for service in requested_versions:
        raise UsageError(f"--use sets a version of {service}, which is not among the launched engines and services")
    secrets = tuple(sorted({*stack_file.from_environment, *_collect_secrets(stack_spec)}))
    return update_platform_notices(replace(stack_spec, services=services, secrets=secrets))


def _get_absence_reason(instance: Instance, catalog_config: CatalogConfig) -> str:
    if reason := get_unable_reason(instance, catalog_config):
        return reason
    if lacks_jdk(instance.engine, instance.versions):
        return f"it needs JDK 8, which the conda channel does not have for {os.uname().sysname} {os.uname().machine}"
    return ""


def _select_engines(engines: Sequence[str] | None, stack_file: StackFile) -> list[str]:
    requested_engines = {_validate_choice("engine", engine, registry.get_engine_names()) for engine in engines or ()}
    for name in requested_engines - stack_file.engines.keys() if stack_file.engines else ():
        raise UsageError(f"{stack_file.path} has no engine {name}; it has {', '.join(stack_file.engines)}")
    return [
        name
        for name in registry.get_engine_names()
        if name in (requested_engines or stack_file.engines or registry.get_default_engines())
    ]


def _resolve_versions(
    instance: Instance, requested_versions: dict[str, dict[str, str]], stack_file: StackFile
) -> Instance:
    """Return `instance` with all versions resolved. An attached engine reports its versions later."""
    _validate_version_keys(
        instance.versions, get_builds(instance.engine)[0].versions, f"{stack_file.path}: [engines.{instance.name}]"
    )
    if instance.access:
        return instance
    file_versions = {key: _resolve_jar_path(stack_file, version) for key, version in instance.versions.items()}
    versions = file_versions | requested_versions.pop(instance.engine, {})
    try:
        return replace(instance, versions=select_build(instance.engine, versions).versions)
    except UsageError as error:
        table = stack_file.engines.get(instance.name)
        raise UsageError(f"{stack_file.path}: {error}") if table and table.versions else error from None


def _resolve_jar_path(stack_file: StackFile, version: str) -> str:
    return str(stack_file.resolve_path(version)) if parse_jar_path(version) else version


def _validate_unset_keys(instance: Instance, catalog: str, storage: str, stack_file: StackFile) -> None:
    """Accept the keys of every version of the engine, so that a stack file survives a change of version."""
    for key in instance.unset:
        valid_names = dict(backends.get_backend_settings(instance.engine, catalog, storage).settings)
        for build in get_builds(instance.engine):
            valid_names |= get_builtin_settings(replace(instance, is_tuned=True), build)
        if key not in valid_names:
            location = f"{stack_file.path}: [engines.{instance.name}]"
            raise UsageError(
                f"{location} unset names `{key}`, which crossberg does not set{format_suggestion(key, valid_names)}"
            )


def _validate_version_keys(keys: Collection[str], valid_names: Collection[str], location: str) -> None:
    for key in keys:
        if key not in valid_names:
            raise UsageError(f"{location} versions has the unknown key `{key}`{format_suggestion(key, valid_names)}")


def _collect_secrets(stack_spec: StackSpec) -> Iterator[str]:
    if stack_spec.catalog_config:
        yield from find_secrets([stack_spec.catalog_config.properties, get_cloud_variables(os.environ)])
    for instance in stack_spec.instances:
        yield from find_secrets(instance.settings)
        if connection_config := instance.access:
            yield from find_secrets(connection_config.options)
            if connection_config.user and connection_config.password:
                yield encode_basic_auth(connection_config.user, connection_config.password)


def _validate_choice(option_name: str, name: str, valid_names: Collection[str]) -> str:
    if name not in valid_names:
        raise UsageError(f"unknown {option_name} {name!r}; the choices are {', '.join(valid_names)}")
    return name


def _parse_use_options(use: Sequence[str]) -> dict[str, dict[str, str]]:
    service_by_name = {
        name: service for service in registry.get_service_names() for name in get_builds(service)[0].versions
    }
    requested_versions: dict[str, dict[str, str]] = {}
    for item in use:
        name, _, version = item.partition("=")
        if name not in service_by_name or not version:
            raise UsageError(f"--use takes NAME=VERSION, not {item!r}; the names are {', '.join(service_by_name)}")
        if requested_versions.setdefault(service_by_name[name], {}).setdefault(name, version) != version:
            raise UsageError(
                f"--use gives two versions of {name}: {requested_versions[service_by_name[name]][name]} and {version}"
            )
    return requested_versions
