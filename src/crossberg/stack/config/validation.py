"""Reject unsupported combinations of options before anything is downloaded."""

from crossberg.artifacts import find_shipped_lock
from crossberg.components import backends
from crossberg.components.versions import format_versions
from crossberg.engines.description import METASTORE, load_service
from crossberg.errors import UsageError
from crossberg.stack.config.members import get_members
from crossberg.stack.config.spec import StackSpec


def validate_stack_spec(stack_spec: StackSpec) -> None:
    options = f"--catalog {stack_spec.catalog} and --storage {stack_spec.storage}"
    if stack_spec.data_directory and stack_spec.storage != "file":
        raise UsageError(f"--storage {stack_spec.storage} cannot persist tables for a later stack; use --storage file")
    for member in get_members(stack_spec):
        if _needs_kerberos_ticket(member.engine, stack_spec.catalog_config):
            raise UsageError(
                f"{stack_spec.file}: crossberg cannot launch {member.name} on a metastore that requires Kerberos, "
                f"because launched engines get no ticket. Give [engines.{member.name}] an `address`, or leave it out"
            )
        if stack_spec.containers and getattr(load_service(member.engine), "PROCESS_ONLY", False):
            raise UsageError(f"{member.name} cannot run as a container; omit --containers, or change {options}")
        backend_locks = backends.get_backend_settings(member.engine, stack_spec.catalog, stack_spec.storage).locks
        for lock_name in backends.fill_templates(backend_locks, member.versions).values():
            if not find_shipped_lock(member.engine, lock_name):
                raise UsageError(
                    f"no lock {lock_name} is shipped for {format_versions(member.versions)} with {options}; "
                    "use another version"
                )


def _needs_kerberos_ticket(engine: str, catalog_config: backends.CatalogConfig | None) -> bool:
    """Return whether a launched `engine` would use a metastore that requires Kerberos."""
    if not catalog_config or not catalog_config.kerberos:
        return False
    services = backends.get_backend_settings(engine, catalog_config.catalog, catalog_config.storage).services
    return catalog_config.type == "hive" or METASTORE in services
