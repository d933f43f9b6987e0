"""Launch gcp-storage-emulator, which emulates the JSON API of Google Cloud Storage."""

from crossberg.components import registry
from crossberg.components.handshake import perform_handshake
from crossberg.engines.description import Script, Site

PROCESS_ONLY = True


def launch(site: Site) -> Script:
    return Script(registry.get_content_directory("gcs") / "serve.py", (site.bind, str(site.port), "crossberg"))


def ping(host: str, port: int, timeout: float) -> None:
    perform_handshake(host, port, timeout, b"GET / HTTP/1.0\r\n\r\n")
