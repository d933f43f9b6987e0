"""The launch description of a service, used for both processes and containers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, cast

from crossberg import shipped
from crossberg.components import registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Instance

METASTORE = "metastore"
SHARED_JAVA = shipped.ENGINES / "jvm"
# For HiveServer2 and Spark's Thrift server; see PasswordCheck.java.
PASSWORD_CHECK_SETTINGS = {
    "hive.server2.authentication": "CUSTOM",
    "hive.server2.custom.authentication.class": "crossberg.PasswordCheck",
}


@dataclass(frozen=True)
class Site:
    """The context that the stack passes to `launch`. Paths are the same inside and outside a container."""

    instance: Instance
    folder: Path  # the working directory, which exists as long as the stack
    bind: str  # the address to listen on
    port: int
    side_port: int  # the port for a second protocol, if the service has one
    data: Path  # the directory for state that a later stack may reuse; otherwise equal to `folder`
    lake: CatalogConfig
    wiring: dict[str, str]  # the service's settings for the catalog and store in `lake`
    settings: dict[str, str]  # settings.properties, overridden by the settings of the build and the instance
    parts: dict[str, tuple[Path, ...]]  # jars or unpacked archive directories, keyed as in the build's `locks`
    client_packages: Path | None
    withholds_credentials: bool = False  # `lake` is the user's, and its secrets are omitted from it and from `wiring`


@dataclass(frozen=True)
class Launch:
    """A JVM to start in `Site.folder`, with `etc/` first on its class path."""

    main: str
    class_path: tuple[Path, ...]
    heap_mb: int
    arguments: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    tuning: tuple[str, ...] = ()  # performance options, which `--plain` omits
    environment: dict[str, str] = field(default_factory=dict)
    sources: tuple[Path, ...] = ()  # Java files, compiled against the class path and added to it
    files: dict[str, str | bytes | Path] = field(default_factory=dict)  # written to `Site.folder`; a Path is linked
    uses_side_port: bool = False
    after: str | None = None  # the URI of a service that must be running before this one starts


@dataclass(frozen=True)
class Script:
    """A Python program to start in `Site.folder`. It can import only the build's `client` packages."""

    path: Path
    arguments: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)


class Service(Protocol):
    """The module `service` of an engine's package. It sets `PROCESS_ONLY = True` if it cannot run as a container.

    It sets `REQUIRES_SECRET = True` if its JVM refuses clients without the stack's secret (see Secret.java). Any other
    server is not given the user's credentials.
    """

    def launch(self, site: Site) -> Launch | Script | None:
        """Describe how to start the service. A library, which has no server and no `ping`, returns None."""

    def ping(self, host: str, port: int, timeout: float) -> None:
        """Raise unless the server replies in its own protocol. A published container port is always open."""


def load_service(name: str) -> Service:
    return cast(Service, registry.import_component_module(name, "service"))
