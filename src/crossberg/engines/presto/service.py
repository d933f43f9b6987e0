"""Launch a single-node Presto server."""

from dataclasses import replace

from crossberg.components import registry
from crossberg.engines.description import Launch, Site
from crossberg.engines.presto_family.launch import (
    REQUEST_CHECK,
    TUNING_OPTIONS,
    create_node_files,
    get_jvm_options,
    ping,
)

__all__ = ["launch", "ping"]

REQUIRES_SECRET = True

_UNUSED_PORT_SETTINGS = {
    "http-server.admin.enabled": "false",
    "thrift.server.max-frame-size": "1B",  # this server cannot be turned off; no request fits in one byte
}
# Later JDKs add a message to each NullPointerException, which would change its signature. JDK 8 ignores the option.
_JDK_8_MESSAGE_OPTIONS = ("-XX:+IgnoreUnrecognizedVMOptions", "-XX:-ShowCodeDetailsInExceptionMessages")


def launch(site: Site) -> Launch:
    return Launch(
        main="crossberg.Presto",
        class_path=(*site.parts["asm"], *site.parts["server"]),
        heap_mb=1024,
        options=(*get_jvm_options(site), *_JDK_8_MESSAGE_OPTIONS),
        tuning=TUNING_OPTIONS,
        sources=(*sorted(registry.get_content_directory("presto").glob("*.java")), REQUEST_CHECK),
        files=create_node_files(replace(site, settings=site.settings | _UNUSED_PORT_SETTINGS), site.parts["iceberg"]),
    )
