"""Decide whether one stack can open the tables that another stack created."""

from crossberg.stack import StackSpec

_PERSISTENT_BACKENDS = {("hive", "file"), ("hadoop", "file")}


def get_migration_blocker(source: StackSpec, target: StackSpec) -> str | None:
    """Return why `target` cannot open the tables of `source`, or None if it can."""
    if (source.catalog, source.storage, source.manages_catalog) != (
        target.catalog,
        target.storage,
        target.manages_catalog,
    ):
        return "the two stacks have different catalogs or stores"
    if not source.manages_catalog:
        launched = ", ".join(source.services | target.services)
        return (
            f"an engine accesses the tables through a {launched} that is deleted with its stack" if launched else None
        )
    if (source.catalog, source.storage) not in _PERSISTENT_BACKENDS:
        return f"the managed {source.catalog} catalog on {source.storage} storage is deleted with its stack"
    for name, version in source.services.items():
        if _parse_minor_version(target.services.get(name, version)) < _parse_minor_version(version):
            return f"{name} {target.services[name]} cannot open the database of {version}"
    return None


def _parse_minor_version(version: str) -> list[int]:
    """Return the major and minor version, which determine the database schema."""
    return [int(number) for number in version.split(".")[:2]]
