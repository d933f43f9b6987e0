"""Validate and normalize the login properties of a user's catalog."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from crossberg.components.backends import CA_BUNDLE, CatalogConfig
from crossberg.components.certificates import create_ca_bundle
from crossberg.errors import UsageError

_CLIENT_CERTIFICATE_FILES = ("ssl.client.cert", "ssl.client.key")
_PARENT_NAMESPACE = re.compile(r"[\w-]+(\.[\w-]+)*", re.ASCII)
# A value from a file or a terminal often ends in a line break, which is invalid in an HTTP header.
_TRIMMED_KEY = re.compile(r"credential|token|header\..+|.+\.(access-key-id|secret-access-key|session-token)")


def normalize_catalog_login(
    catalog_config: CatalogConfig, ca: str | None, resolve_path: Callable[[str], Path], location: str
) -> CatalogConfig:
    """Return `catalog_config` with absolute paths, a complete CA bundle, and OAuth2 under Iceberg's Java names."""
    if parent_namespace := catalog_config.parent_namespace:
        if catalog_config.type != "rest":
            raise UsageError(f"{location} has `parent_namespace`, which requires type rest, not {catalog_config.type}")
        if not _PARENT_NAMESPACE.fullmatch(parent_namespace):
            raise UsageError(
                f"{location} parent_namespace is {parent_namespace!r}; "
                "use letters, digits, `_` and `-`, with a dot between levels"
            )
    properties = {
        key: value.strip() if _TRIMMED_KEY.fullmatch(key) else value
        for key, value in _convert_oauth2_manager(catalog_config.properties, location).items()
    }
    if "credential" in properties:
        # Iceberg's Java client refreshes by token exchange, which many identity providers do not allow.
        properties.setdefault("token-exchange-enabled", "false")
    for prefix in "s3", "client", "rest":
        required_keys = {f"{prefix}.access-key-id", f"{prefix}.secret-access-key"}
        if f"{prefix}.session-token" in properties and (missing_keys := required_keys - properties.keys()):
            raise UsageError(f"{location} has `{prefix}.session-token`, but no `{min(missing_keys)}`")
    for key in properties.keys() & _CLIENT_CERTIFICATE_FILES:
        properties[key] = str(resolve_path(properties[key]))
        if not Path(properties[key]).is_file():
            raise UsageError(f"{location} properties.{key} is {properties[key]}, which is not a file")
    if ca and CA_BUNDLE in properties:
        raise UsageError(f"{location} has both `ca` and the property `{CA_BUNDLE}`; remove one")
    if ca := ca or properties.get(CA_BUNDLE):
        try:
            properties[CA_BUNDLE] = str(create_ca_bundle(resolve_path(ca)))
        except OSError as error:
            raise UsageError(
                f"{location} cannot use the CA file {resolve_path(ca)}: {error.strerror or error}"
            ) from None
    return replace(catalog_config, properties=properties)


def _convert_oauth2_manager(properties: dict[str, str], location: str) -> dict[str, str]:
    """Replace PyIceberg's `auth.type` of `oauth2` or `noop` with the properties that every engine accepts."""
    other_properties = {key: value for key, value in properties.items() if not key.startswith("auth.")}
    match properties.get("auth.type"):
        case "noop":
            return other_properties
        case "oauth2":
            try:
                client_id, secret, url = (
                    properties[f"auth.oauth2.{name}"] for name in ("client_id", "client_secret", "token_url")
                )
            except KeyError as error:
                raise UsageError(f"{location} has auth.type oauth2, but no `{error.args[0]}`") from None
            scope = {"scope": properties["auth.oauth2.scope"]} if "auth.oauth2.scope" in properties else {}
            return other_properties | scope | {"credential": f"{client_id}:{secret}", "oauth2-server-uri": url}
    return properties
