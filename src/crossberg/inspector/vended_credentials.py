"""The temporary store credentials that a REST catalog returns with each table."""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

_STORE_PROPERTY = re.compile(r"s3\.|gcs\.|client\.region$")
_CREDENTIAL_PROPERTY = re.compile(r"s3\.(access-key-id|secret-access-key|session-token)|gcs\.oauth2\.token")
_EXPIRY_PROPERTIES = ("s3.session-token-expires-at-ms", "gcs.oauth2.token-expires-at")
_MAX_AGE_SECONDS = 300  # a catalog need not report the expiry, and AWS's shortest session lasts 900 seconds


@dataclass(frozen=True)
class _Grant:
    """The store properties of one LoadTable response."""

    config: Mapping[str, str] = field(repr=False)
    config_by_prefix: Mapping[str, Mapping[str, str]] = field(repr=False)  # these take precedence
    load_time: float
    reload_table: Callable[[], object]

    def get_properties(self, path: str) -> dict[str, str]:
        prefix = max((prefix for prefix in self.config_by_prefix if path.startswith(prefix)), key=len, default="")
        properties = {**self.config, **self.config_by_prefix.get(prefix, {})}
        return {key: value for key, value in properties.items() if _STORE_PROPERTY.match(key)}

    def is_stale(self, path: str) -> bool:
        """Return whether half of the credentials' lifetime has passed."""
        properties = self.get_properties(path)
        expiry_times = (int(properties[key]) / 1000 for key in _EXPIRY_PROPERTIES if properties.get(key, "").isdigit())
        refresh_time = min((self.load_time + _MAX_AGE_SECONDS, *((self.load_time + end) / 2 for end in expiry_times)))
        return time.time() >= refresh_time


class VendedCredentials:
    """A thread-safe index of credentials by directory."""

    def __init__(self) -> None:
        self._grants: dict[str, _Grant] = {}

    def add_table(
        self, response: Mapping[str, Any], defaults: Mapping[str, str], reload_table: Callable[[], object]
    ) -> None:
        """Record the credentials of a LoadTable `response`. `reload_table` must pass a newer one to this method."""
        config_by_prefix = {
            _remove_scheme(credential["prefix"]): credential["config"]
            for credential in response.get("storage-credentials") or ()
        }
        grant = _Grant({**defaults, **(response.get("config") or {})}, config_by_prefix, time.time(), reload_table)
        for directory in (*_list_table_directories(response), *config_by_prefix):
            self._grants[directory.rstrip("/")] = grant

    def apply_to(self, properties: Mapping[str, str], location: str) -> Mapping[str, str]:
        """Return the user's `properties` with the current credentials for `location`, if the catalog vended any.

        The user's other properties take precedence, since the catalog may know the store by an internal address.
        """
        directory = path = f"{_remove_scheme(location).rstrip('/')}/"
        while directory not in self._grants:
            if "/" not in directory:
                return properties
            directory = directory.rpartition("/")[0]
        if self._grants[directory].is_stale(path):
            self._grants[directory].reload_table()
        vended = self._grants[directory].get_properties(path)
        if not any(map(_CREDENTIAL_PROPERTY.fullmatch, vended)):
            return {**vended, **properties}
        return vended | {key: value for key, value in properties.items() if not _CREDENTIAL_PROPERTY.fullmatch(key)}


def _list_table_directories(response: Mapping[str, Any]) -> Iterable[str]:
    metadata = response["metadata"]
    paths = (value for key, value in metadata.get("properties", {}).items() if re.fullmatch(r"write\..+\.path", key))
    return map(_remove_scheme, (metadata["location"], *paths))


def _remove_scheme(location: str) -> str:
    """Remove the scheme, since `s3` and `s3a` are the same store. A prefix that is only a scheme becomes empty."""
    return re.sub(r"^\w+(://|:?$)", "", location)
