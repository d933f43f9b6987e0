"""A stack with components that crossberg does not launch: running engines, a catalog, or a Compose project."""

import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies

from crossberg.components.attachment import get_session_settings
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint
from crossberg.components.kerberos import KerberosError, start_context
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.protocol import ServerStatus, Stack, get_client_log
from crossberg.stack.runtime.user_compose import ComposeProject

_CONNECT_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class ExternalStack:
    spec: StackSpec  # with addresses that are reachable from this machine
    inner_catalog_config: CatalogConfig  # with the addresses that the attached engines use
    managed_stack: Stack | None
    project: ComposeProject | None
    log_directory: Path

    @property
    def catalog_config(self) -> CatalogConfig:
        assert self.spec.catalog_config
        return self.managed_stack.catalog_config if self.managed_stack else self.spec.catalog_config

    @property
    def has_temporary_catalog(self) -> bool:
        return False

    def get_endpoint(self, name: str) -> Endpoint:
        endpoint = self.get_planned_endpoint(name)
        return (
            self.managed_stack.get_endpoint(name) if self.managed_stack and not endpoint.instance.access else endpoint
        )

    def get_planned_endpoint(self, name: str) -> Endpoint:
        instance = next(instance for instance in self.spec.instances if instance.name == name)
        if connection_config := instance.access:
            return Endpoint(
                instance,
                connection_config.host,
                connection_config.port,
                instance.catalog,
                self.inner_catalog_config,
                settings=get_session_settings(instance),
                client_log=get_client_log(self.log_directory, name),
                redacted_values=self.spec.secrets,
            )
        assert self.managed_stack
        return self.managed_stack.get_planned_endpoint(name)

    def get_health_error(self, name: str) -> str | None:
        """Check everything except attached engines, whose clients report connection failures themselves."""
        is_managed = any(instance.name == name and not instance.access for instance in self.spec.instances)
        return (
            (self.managed_stack.get_health_error(name) if self.managed_stack and is_managed else None)
            or (self.project.get_health_error() if self.project else None)
            or get_catalog_error(self.spec)
            or get_ticket_error(self.spec)
        )

    def get_failed_servers(self) -> dict[str, ServerStatus]:
        return self.managed_stack.get_failed_servers() if self.managed_stack else {}

    def resume_suspended_servers(self) -> None:
        if self.managed_stack:
            self.managed_stack.resume_suspended_servers()


def get_catalog_error(stack_spec: StackSpec) -> str | None:
    properties = stack_spec.catalog_config.properties if stack_spec.catalog_config else {}
    for component, key in ("catalog", "uri"), ("catalog", "glue.endpoint"), ("store", "s3.endpoint"):
        url = urlsplit(properties.get(key, "").partition(",")[0])
        is_direct = url.scheme not in getproxies()
        if url.hostname and url.port and is_direct and (error := get_connection_error(url.hostname, url.port)):
            return f"the {component} {error}"
    return None


def get_ticket_error(stack_spec: StackSpec) -> str | None:
    """Return why there is no Kerberos ticket for one of the servers that need one, or None."""
    logins = {"the metastore": stack_spec.catalog_config and stack_spec.catalog_config.kerberos} | {
        instance.name: instance.access and instance.access.kerberos for instance in stack_spec.instances
    }
    for server, login in logins.items():
        try:
            if login:
                start_context(login)
        except KerberosError as error:
            return f"cannot log in to {server}: {error}"
    return None


def get_connection_error(host: str, port: int) -> str | None:
    try:
        socket.create_connection((host, port), _CONNECT_TIMEOUT_SECONDS).close()
    except OSError as error:
        return f"is unreachable at {host}:{port}: {error.strerror or error}"
    return None
