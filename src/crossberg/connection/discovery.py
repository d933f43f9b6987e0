"""Identifies the server at an attached engine's address, or diagnoses why it is unreachable."""

import re
from dataclasses import replace

from crossberg.artifacts import fetch_python_packages, get_packages_path
from crossberg.components.attachment import load_attachment_config
from crossberg.components.instance import Endpoint
from crossberg.components.versions import get_builds
from crossberg.connection.worker_proxy import WorkerProxy, wait_for_reply
from crossberg.errors import UsageError
from crossberg.stack import get_connection_error

_IDENTIFY_TIMEOUT_SECONDS = 90
LOGIN_REFUSED = re.compile(
    r"\b(error|HTTP|status:?) 40[13]\b|UNAUTHENTICATED|PERMISSION_DENIED|Unauthorized|Forbidden|Access Denied"
    r"|Error validating the login|authentication (failed|error)|Unsupported mechanism|GSS initiate failed"
    r"|offers no SASL protection",
    re.IGNORECASE,
)
_UNTRUSTED_CERTIFICATE = re.compile(
    r"certificate.verify.failed|Peer name .* is not in|Hostname Verification", re.IGNORECASE
)


class ServiceUnavailableError(UsageError):
    """A service does not respond, possibly because it is still starting."""


def identify_endpoint(endpoint: Endpoint) -> Endpoint:
    """Return `endpoint` with the versions that the server reports, and the client packages that they require."""
    instance = endpoint.instance
    assert instance.access
    if connection_error := get_connection_error(endpoint.host, endpoint.port):  # before a client is fetched
        raise ServiceUnavailableError(f"{instance.name} {connection_error}")
    initial_endpoint = _select_client(endpoint, instance.versions.get(instance.engine, ""))
    reported = _query_versions(initial_endpoint)
    if (endpoint := _select_client(endpoint, reported.get(instance.engine, ""))) != initial_endpoint:
        reported = _query_versions(endpoint)
    for component, declared in instance.versions.items():
        if not re.match(rf"{re.escape(declared)}\b", reported.get(component, declared)):
            raise UsageError(
                f"{_format_endpoint(endpoint)} reports {component} version {reported[component]}, "
                f"but the stack file declares {declared}"
            )
    versions = reported | {
        component: declared for component, declared in instance.versions.items() if component not in reported
    }
    return replace(endpoint, instance=replace(instance, versions=versions))


def _select_client(endpoint: Endpoint, version: str) -> Endpoint:
    """Fetch the client for the major version of `version`, or else the default one, if the protocol needs one."""
    engine, config = endpoint.instance.engine, endpoint.instance.access
    if not config or config.scheme not in load_attachment_config(engine).own_client:
        return endpoint
    builds, major = get_builds(engine), version.partition(".")[0]
    packages = next((b for b in builds if b.versions[engine].partition(".")[0] == major), builds[0]).client
    if not packages:
        return endpoint
    fetch_python_packages(packages)
    return replace(endpoint, client_packages=get_packages_path(packages))


def _query_versions(endpoint: Endpoint) -> dict[str, str]:
    worker = WorkerProxy(endpoint)
    try:
        future = worker.send_request("identify", 0, "UTC")
        status, value = wait_for_reply(future, _IDENTIFY_TIMEOUT_SECONDS)
    finally:
        worker.kill()
    if status == "done":
        assert isinstance(value, dict)
        return value
    label, cause = _format_endpoint(endpoint), " ".join(value.split())
    if status == "incompatible":
        raise UsageError(f"The server configured as {label} {cause}")
    if _UNTRUSTED_CERTIFICATE.search(cause):
        raise UsageError(
            f"{label} has a certificate that is not trusted for that host. Check `ca` in the stack file. Cause: {cause}"
        )
    if LOGIN_REFUSED.search(cause):
        raise UsageError(f"{label} refused the login: {cause}")
    if status == "engine":
        raise ServiceUnavailableError(f"{label} failed to execute the version query: {cause}")
    raise ServiceUnavailableError(
        f"The server configured as {label} does not respond with that engine's protocol. "
        f"Check the port, scheme and TLS settings. Cause: {cause}"
    )


def _format_endpoint(endpoint: Endpoint) -> str:
    return f"{endpoint.instance.name} at {endpoint.host}:{endpoint.port}"
