"""The HTTP session of a coordinator that crossberg launched."""

from typing import Any

import requests
import urllib3


class LoopbackSession(requests.Session):
    """Sends each request directly with urllib3.

    A statement takes about six requests. `requests` spends most of their CPU time on proxies, cookies, redirects and
    credentials, none of which a launched coordinator uses.
    """

    def __init__(self) -> None:
        super().__init__()
        self.headers.clear()  # the defaults request compression
        self._pool = urllib3.PoolManager(retries=False, maxsize=2)  # a statement and its cancellation

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        headers = {
            name.lower(): value
            for source in (self.headers, options.get("headers", {}))
            for name, value in source.items()
        }
        reply = self._pool.urlopen(
            method,
            url,
            body=options.get("data"),
            headers={name: value for name, value in headers.items() if value is not None},
            timeout=options.get("timeout"),
        )
        response = requests.Response()
        response.status_code, response._content = reply.status, reply.data
        response.headers.update(reply.headers)
        return response

    def close(self) -> None:
        self._pool.clear()
        super().close()
