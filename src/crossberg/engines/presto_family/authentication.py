"""Logins with a token or with Kerberos, for the `auth` argument of Presto's and Trino's clients."""

from typing import Any

import requests

from crossberg.components.instance import USER, ConnectionConfig
from crossberg.components.kerberos import create_negotiate_header

_USER_REQUIRED = "X-Trino-User must be sent"


class HeaderAuthentication(requests.auth.AuthBase):
    """Sets the `Authorization` header of each request."""

    def __init__(self, config: ConnectionConfig) -> None:
        self._config = config
        self._user_header: dict[str, str] = {}

    def set_http_session(self, http_session: requests.Session) -> requests.Session:
        http_session.auth = self
        return http_session

    def get_exceptions(self) -> tuple[type[Exception], ...]:
        return ()

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        self._set_headers(request)
        request.register_hook("response", self._resend_with_user)  # type: ignore[no-untyped-call]
        return request

    def _set_headers(self, request: requests.PreparedRequest) -> None:
        login = self._config.kerberos
        authorization = create_negotiate_header(login) if login else f"Bearer {self._config.token}"
        request.headers.update(self._user_header | {"Authorization": authorization})

    def _resend_with_user(self, response: requests.Response, **send_options: Any) -> requests.Response:
        """Name the default user if Trino asks for one, as it does behind a gateway that checks the login itself."""
        if response.status_code != 401 or _USER_REQUIRED not in response.text:
            return response
        self._user_header = {"X-Trino-User": USER}
        request = response.request.copy()
        self._set_headers(request)
        return response.connection.send(request, **send_options)
