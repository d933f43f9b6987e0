"""The specification of a stack: its engine instances, catalog and storage."""

from dataclasses import dataclass, field
from pathlib import Path

from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Instance


@dataclass(frozen=True)
class StackSpec:
    instances: tuple[Instance, ...]
    services: dict[str, str] = field(default_factory=dict)  # versions of shared services: {"metastore": "4.0.0"}
    containers: bool = False
    catalog: str = "hive"
    storage: str = "file"
    absent: dict[str, str] = field(default_factory=dict)  # engine -> why it does not support `catalog` or `storage`
    data_directory: Path | None = None  # persists the warehouse and the catalog database for a later stack
    catalog_config: CatalogConfig | None = field(default=None, repr=False)  # an external catalog and storage
    compose: Path | None = None  # the user's Compose file
    file: Path | None = None  # the stack file that this spec was read from
    secrets: tuple[str, ...] = field(default=(), repr=False)  # see crossberg.redaction
    plain: bool = False  # default JVM flags, no concurrent statements, and one table per cell
    platform: str | None = None  # the name of a vendor's release
    notices: tuple[str, ...] = ()  # see `Run.notices`

    @property
    def manages_catalog(self) -> bool:
        """Whether crossberg launches the catalog and the storage."""
        return self.catalog_config is None

    @property
    def uses_builtin_config(self) -> bool:
        """Whether every component is launched with the built-in settings, so that the shipped findings apply."""
        return self.manages_catalog and all(instance.uses_builtin_config for instance in self.instances)
