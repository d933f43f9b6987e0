"""Engine instances and their endpoints."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from crossberg.components.backends import CatalogConfig
from crossberg.components.kerberos import KerberosLogin

USER = "crossberg"  # the default user name
CATALOG = "iceberg"  # an engine's default name for the shared catalog


@dataclass(frozen=True)
class ConnectionConfig:
    """The address and credentials of an engine."""

    scheme: str
    host: str
    port: int
    path: str = ""
    tls: bool = False
    ca: Path | None = None  # replaces the system's certificate authorities
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    options: dict[str, Any] = field(default_factory=dict, repr=False)  # passed to the client library
    kerberos: KerberosLogin | None = None

    @property
    def exposes_password(self) -> bool:
        """Whether `password` would leave this machine unencrypted."""
        try:
            is_loopback = ip_address(self.host).is_loopback
        except ValueError:
            is_loopback = self.host == "localhost"
        return bool(self.password) and not self.tls and not is_loopback

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass(frozen=True)
class Instance:
    name: str  # unique in its stack; equals `engine` unless two versions run side by side
    engine: str
    versions: dict[str, str]  # by `--use` name, such as {"spark": "4.1.4", "spark-iceberg": "1.12.0"}
    settings: dict[str, str] = field(default_factory=dict, repr=False)  # overrides; session settings if attached
    unset: tuple[str, ...] = ()  # built-in settings to omit
    catalog: str = CATALOG
    access: ConnectionConfig | None = None  # None for a managed instance
    is_tuned: bool = True  # False omits tuning.properties from a launch, which leaves the engine's defaults
    vendor_settings: dict[str, str] = field(default_factory=dict)  # the documented defaults of a vendor's release

    @property
    def uses_builtin_config(self) -> bool:
        """Whether the shipped findings apply. They do not depend on the tuning or on a vendor's defaults."""
        return self == Instance(
            self.name, self.engine, self.versions, is_tuned=self.is_tuned, vendor_settings=self.vendor_settings
        )


@dataclass(frozen=True)
class Endpoint:
    instance: Instance
    host: str
    port: int
    catalog: str  # the engine's name for the shared catalog
    lake: CatalogConfig  # with the addresses that this engine uses
    log: Path | None = None  # if it is accessible
    client_packages: Path | None = None  # prepended to the import path of the client's worker process
    settings: dict[str, str] = field(default_factory=dict)  # all settings that differ from the engine's defaults
    side_port: int | None = None  # the port of a second protocol
    secret: str | None = field(default=None, repr=False)  # required of every client by a launched engine
    client_log: Path | None = None  # receives the stderr and exit status of the client's worker processes
    redacted_values: tuple[str, ...] = field(default=(), repr=False)  # every secret of its stack

    def get_connection_config(self, scheme: str) -> ConnectionConfig:
        """Return the config. A managed engine uses `scheme`, with its secret as password on `hive2`, else as token."""
        password, token = (self.secret, None) if scheme == "hive2" else (None, self.secret)
        return self.instance.access or ConnectionConfig(scheme, self.host, self.port, password=password, token=token)
