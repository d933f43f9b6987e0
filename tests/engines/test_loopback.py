"""The HTTP session of a launched Presto or Trino."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from crossberg.engines.presto_family.loopback import LoopbackSession


class EchoHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.send_response(500)
        self.send_header("X-Trino-Set-Session", "a=1")
        self.send_header("X-Trino-Set-Session", "b=2")
        self.end_headers()
        headers = sorted((name.lower(), value) for name, value in self.headers.items() if name.lower().startswith("x-"))
        self.wfile.write(json.dumps([body, headers]).encode())


@pytest.fixture
def url():
    with HTTPServer(("127.0.0.1", 0), EchoHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/statement"


def test_request_and_response_are_those_of_requests(url):
    with closing(LoopbackSession()) as session:
        session.headers.update({"X-Kept": "session", "X-Replaced": "session", "X-Removed": "session"})
        headers = {"x-replaced": "request", "X-Removed": None}
        response = session.post(url, data="SELECT 'é'".encode(), headers=headers, timeout=60, proxies={})
    assert response.json() == ["SELECT 'é'", [["x-kept", "session"], ["x-replaced", "request"]]]
    assert (response.ok, response.status_code, response.headers["x-trino-set-session"]) == (False, 500, "a=1, b=2")
