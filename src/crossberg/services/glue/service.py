"""Launch the AWS Glue emulator."""

from crossberg.components import registry
from crossberg.components.handshake import perform_handshake
from crossberg.engines.description import Script, Site

PROCESS_ONLY = True


def launch(site: Site) -> Script:
    arguments = (site.bind, str(site.port), site.lake.warehouse, site.lake.properties.get("glue.id", ""))
    return Script(registry.get_content_directory("glue") / "serve.py", arguments)


def ping(host: str, port: int, timeout: float) -> None:
    perform_handshake(host, port, timeout, b"GET / HTTP/1.0\r\n\r\n")
