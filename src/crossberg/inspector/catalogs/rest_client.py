"""PyIceberg's REST client, with timeouts and with plain JSON requests."""

from collections.abc import Iterator, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from pyiceberg.catalog import rest
from requests import HTTPError, Response, Session

from crossberg.components.backends import CA_BUNDLE
from crossberg.inspector.metadata import Json

_TIMEOUT_SECONDS = 120
_TOKEN_EXPIRED_STATUSES = {401, 419}
_SIGNING_KEYS = ("access-key-id", "secret-access-key", "session-token")
_NESTED_PREFIXES = ("ssl.", "auth.")


class RestClient(rest.RestCatalog):
    def send_table_request(
        self, method: str, namespace: tuple[str, ...], table: str = "", body: Json | None = None
    ) -> Response:
        """Send plain JSON, since PyIceberg's methods fail on types and format versions that it does not support."""
        path: dict[str, Any] = {"namespace": self._encode_namespace_path(namespace), "table": quote(table, safe="")}
        response = self._send_request(method, self.url(rest.Endpoints.load_table, **path).rstrip("/"), json=body)
        if (method, response.status_code) != ("GET", HTTPStatus.NOT_FOUND):
            _raise_for_status(response)
        return response

    def list_child_namespaces(self, parent: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        """Yield the direct children of `parent`. PyIceberg's own method percent-encodes the parent twice."""
        parameters = {"parent": self._namespace_separator.join(parent) or None, "pageToken": None}
        while True:
            response = self._send_request("GET", self.url(rest.Endpoints.list_namespaces), params=parameters)
            # A catalog with only one level, such as Glue's, rejects any parent.
            if (parent and response.status_code == HTTPStatus.NOT_FOUND) or (
                len(parent) == 1 and response.status_code == HTTPStatus.BAD_REQUEST
            ):
                return
            _raise_for_status(response)
            page = response.json()
            yield from (tuple(levels) for levels in page.get("namespaces", ()) if tuple(levels[:-1]) == parent)
            parameters["pageToken"] = page.get("next-page-token")
            if not parameters["pageToken"]:
                return

    def has_view(self, namespace: tuple[str, ...], name: str) -> bool:
        return rest.Capability.V1_VIEW_EXISTS in self._supported_endpoints and self.view_exists((*namespace, name))

    def close(self) -> None:
        self._session.close()

    def _send_request(self, method: str, url: str, **arguments: Any) -> Response:
        response = self._session.request(method, url, **arguments)
        if response.status_code in _TOKEN_EXPIRED_STATUSES:
            self._refresh_token()
            response = self._session.request(method, url, **arguments)
        return response

    def _config_headers(self, session: Session) -> None:
        """Add defaults to each request. PyIceberg calls this before a new session requests its token."""
        super()._config_headers(session)
        # REQUESTS_CA_BUNDLE would take precedence over `session.verify`.
        verify = self.properties.get(CA_BUNDLE, True)
        session.request = partial(session.request, timeout=_TIMEOUT_SECONDS, verify=verify)  # type: ignore[method-assign]

    def _refresh_token(self) -> None:
        """Log in with a new session, since the old one would send its expired token to the token endpoint."""
        self._session = self._create_session()


def connect_client(properties: Mapping[str, str]) -> RestClient:
    """Log in, and fetch the catalog's configuration."""
    # PyIceberg and Java use different property names for request signing.
    signing = {f"client.{key}": properties[f"rest.{key}"] for key in _SIGNING_KEYS if f"rest.{key}" in properties}
    signing |= {rest.SIGV4: "true"} if properties.get("rest.auth.type") == "sigv4" else {}
    return RestClient("crossberg", **{**properties, **signing, **_nest_properties(properties)})


def _nest_properties(properties: Mapping[str, str]) -> dict[str, Any]:
    """Return the `ssl.*` and `auth.*` properties as nested dictionaries, the only form that PyIceberg reads."""
    nested_properties: dict[str, Any] = {}
    for key, value in properties.items():
        if key.startswith(_NESTED_PREFIXES):
            *parents, name = key.split(".")
            table = nested_properties
            for parent in parents:
                table = table.setdefault(parent, {})
            table[name] = value.split(",") if name == "scopes" else value
    return nested_properties


def _raise_for_status(response: Response) -> None:
    if not response.ok:
        raise HTTPError(f"HTTP {response.status_code}: {response.text[:300]}", response=response)
