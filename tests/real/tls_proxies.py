"""Loopback proxies that add TLS and authentication in front of launched engines."""

import select
import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer

HOST = "127.0.0.1"


def create_certificate(directory, name):
    """Create a self-signed certificate for the loopback address, with its key in the same directory."""
    file = directory / f"{name}.pem"
    extension = f"subjectAltName=IP:{HOST},DNS:localhost"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -addext {extension}"
    files = ["-out", file, "-keyout", file.with_suffix(".key")]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    return file


@contextmanager
def _serve_tls(server_type, handler, pem, protocols=()):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, pem.with_suffix(".key"))
    context.set_alpn_protocols(protocols)
    with server_type((HOST, 0), handler) as server:
        server.daemon_threads, server.handle_error = True, lambda *_: None
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def open_tunnel(port, pem):
    """Return a context manager that yields the port of a TLS tunnel to `port`."""

    class Handler(BaseRequestHandler):
        def handle(self):
            self.request.do_handshake()
            with socket.create_connection((HOST, port)) as server:
                return _relay_bytes(self.request, server)

    return _serve_tls(ThreadingTCPServer, Handler, pem, ["h2"])


def _relay_bytes(client, server):
    """Relay in one thread, since a TLS socket cannot be read and written concurrently."""
    with suppress(OSError):
        while True:
            for source in [client] if client.pending() else select.select([client, server], [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                (server if source is client else client).sendall(data)


def open_gateway(port, pem, authorization, engine_secret):
    """Return a context manager that yields the port of an HTTPS gateway. It echoes rejected credentials."""

    class Handler(BaseHTTPRequestHandler):
        def forward_request(self):
            request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = 401, [], f"{self.headers['Authorization']} is not known".encode()
            if self.headers["Authorization"] == authorization:
                forwarded_headers = {
                    k: v for k, v in self.headers.items() if k not in {"Authorization", "Accept-Encoding"}
                }
                forwarded_headers["Authorization"] = f"Bearer {engine_secret}"
                with closing(HTTPConnection(HOST, port)) as engine:
                    engine.request(self.command, self.path, request_body, forwarded_headers)
                    response = engine.getresponse()
                    status, headers, body = response.status, response.getheaders(), response.read()
                body = body.replace(
                    f"http://{self.headers['Host']}".encode(), f"https://{self.headers['Host']}".encode()
                )
            self.send_response(status)
            for key, value in headers:
                if key.lower() not in {"content-length", "transfer-encoding"}:
                    self.send_header(key, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_DELETE = do_HEAD = forward_request

        def log_message(self, *_):
            pass

    return _serve_tls(ThreadingHTTPServer, Handler, pem)
