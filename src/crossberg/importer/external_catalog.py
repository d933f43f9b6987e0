"""Maps engine settings to the connection properties of the user's own catalog, for --warehouse."""

import re

from crossberg.components import backends

# Keys that a client needs in addition to crossberg's backend settings. None of them sets a table location.
_AUTHENTICATION_KEY = re.compile(
    r"catalog/.*(oauth2|scope$|audience$|header\.|auth\.type|rest-catalog\.security|prefix$|token-|vended-credentials"
    r"|session-token|assume-role|iam-role|external-id|sse\.|client\.factory)"
)
_PROPERTIES_BY_TRINO_KEY = {"oauth2.server-uri": "oauth2-server-uri", "oauth2.scope": "scope", "prefix": "prefix"}


def get_iceberg_property(engine: str, key: str, catalog: str, storage: str) -> str | None:
    """Return the Iceberg catalog property that `key` sets, by reverse lookup in the engine's backend settings."""
    placeholder = re.fullmatch(
        r"\$\{([\w.-]+)\}", backends.get_backend_settings(engine, catalog, storage).settings.get(key, "")
    )
    if placeholder:
        return None if placeholder[1] == "warehouse" else placeholder[1]
    short_key = key.removeprefix("catalog/")
    if engine in {"trino", "presto"}:
        return _PROPERTIES_BY_TRINO_KEY.get(short_key.removeprefix("iceberg.rest-catalog."))
    return short_key if is_authentication_key(key) or re.match(r"catalog/(s3|gcs|glue|client)\.", key) else None


def get_implied_properties(key: str, value: str) -> dict[str, str]:
    """Return the Iceberg catalog properties that stand for a flag of Trino's."""
    if (key, value.lower()) == ("catalog/iceberg.rest-catalog.vended-credentials-enabled", "true"):
        return {"header.X-Iceberg-Access-Delegation": "vended-credentials"}
    return {}


def is_authentication_key(key: str) -> bool:
    return bool(_AUTHENTICATION_KEY.match(key))
