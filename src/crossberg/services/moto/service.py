"""Launch moto, which emulates S3 and Glue on one port."""

from crossberg.components import registry
from crossberg.components.handshake import perform_handshake
from crossberg.engines.description import Script, Site

PROCESS_ONLY = True
BUCKET = "crossberg"


def launch(site: Site) -> Script:
    return Script(registry.get_content_directory("moto") / "serve.py", (site.bind, str(site.port), BUCKET))


def ping(host: str, port: int, timeout: float) -> None:
    perform_handshake(host, port, timeout, f"HEAD /{BUCKET} HTTP/1.0\r\nHost: {host}:{port}\r\n\r\n".encode())
