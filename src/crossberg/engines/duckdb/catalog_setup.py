"""The statements that connect a new database to the stack's store and catalog."""

import os
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from crossberg.components.backends import CA_BUNDLE
from crossberg.components.instance import Endpoint
from crossberg.engines.duckdb.dialect import DuckDB


def render_setup_statements(endpoint: Endpoint, zone: str) -> Iterator[str]:
    dialect, catalog_config = DuckDB(endpoint), endpoint.lake

    def render_options(options: Mapping[str, str | None]) -> str:
        return ", ".join(f"{name} {dialect.render_string(value)}" for name, value in options.items() if value)

    ca_settings = {"ca_cert_file": bundle} if (bundle := catalog_config.properties.get(CA_BUNDLE)) else {}
    for name, value in {**ca_settings, **endpoint.settings, "TimeZone": zone}.items():
        yield f"SET {dialect.quote_identifier(name)} = {dialect.render_string(value)}"
    if catalog_config.storage == "s3" or "rest.signing-region" in catalog_config.properties:
        yield f"CREATE SECRET store (TYPE s3, {render_options(_get_aws_secret_options(catalog_config.properties))})"
    if catalog_config.type == "rest":
        # A warehouse that looks like a remote file would be attached read-only.
        options = "READ_ONLY false, SUPPORT_NESTED_NAMESPACES true, " + render_options(
            {"ENDPOINT": catalog_config.properties["uri"], **_get_authentication_options(catalog_config.properties)}
        )
        warehouse = dialect.render_string(catalog_config.properties.get("warehouse", catalog_config.warehouse))
        yield f"ATTACH {warehouse} AS {dialect.quote_identifier(endpoint.catalog)} (TYPE iceberg, {options})"


def _get_aws_secret_options(properties: Mapping[str, str]) -> dict[str, str | None]:
    def find_property(suffix: str) -> str | None:
        return next(filter(None, (properties.get(f"{owner}.{suffix}") for owner in ("s3", "client", "rest"))), None)

    def find_credential(name: str) -> str | None:
        return (
            find_property(name)
            if find_property("access-key-id")
            else os.environ.get(f"AWS_{name.upper().replace('-', '_')}")
        )

    address = urlsplit(properties.get("s3.endpoint", ""))
    return {
        "KEY_ID": find_credential("access-key-id"),
        "SECRET": find_credential("secret-access-key"),
        "SESSION_TOKEN": find_credential("session-token"),
        "REGION": find_property("region") or find_property("signing-region") or os.environ.get("AWS_REGION"),
        "ENDPOINT": address.netloc,
        "USE_SSL": "false" if address.scheme == "http" else None,
        "URL_STYLE": "path" if properties.get("s3.path-style-access") == "true" else "vhost",
    }


def _get_authentication_options(properties: Mapping[str, str]) -> dict[str, str | None]:
    if "rest.signing-region" in properties:
        return {
            "AUTHORIZATION_TYPE": "sigv4",
            "SECRET": "store",
            "SIGV4_REGION": properties["rest.signing-region"],
            "SIGV4_SERVICE": properties.get("rest.signing-name", "execute-api"),
        }
    if "credential" in properties:
        *client, secret = properties["credential"].split(":", 1)  # the client id is optional
        return {
            "CLIENT_ID": "".join(client),
            "CLIENT_SECRET": secret,
            "OAUTH2_SERVER_URI": properties.get("oauth2-server-uri"),
            "OAUTH2_SCOPE": properties.get("scope"),
        }
    return {"TOKEN": properties["token"]} if "token" in properties else {"AUTHORIZATION_TYPE": "none"}
