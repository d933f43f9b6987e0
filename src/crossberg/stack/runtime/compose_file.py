"""Write a prepared stack as a Compose project that extends compose/service.yaml."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from crossberg import shipped
from crossberg.stack.runtime.state import LOOPBACK, Server, StackState

COMPOSE_FILE = "compose.yaml"
_BASE_FILE = "service.yaml"


def write_compose_file(stack_state: StackState) -> None:
    shutil.copyfile(shipped.COMPOSE / _BASE_FILE, stack_state.directory / _BASE_FILE)
    # Hadoop refuses to run under a user id that has no name.
    (stack_state.directory / "passwd").write_text(
        f"crossberg:x:{os.getuid()}:{os.getgid()}::/:/bin/sh\nroot:x:0:0::/:/bin/sh\n"
    )
    project = {
        "name": f"crossberg-{hashlib.sha256(bytes(stack_state.directory)).hexdigest()[:12]}",
        "services": {
            name: _create_service_definition(server, stack_state.directory)
            for name, server in stack_state.servers.items()
            if server.jdk
        },
    }
    # JSON is valid YAML. Compose interpolates variables, so $ must be escaped.
    text = json.dumps(project, indent=2, ensure_ascii=False).replace("$", "$$")
    (stack_state.directory / COMPOSE_FILE).write_text(text, encoding="utf-8")


def _create_service_definition(server: Server, stack_directory: Path) -> dict[str, object]:
    ports = filter(None, (server.endpoint.port, server.endpoint.side_port))
    return {
        "extends": {"file": _BASE_FILE, "service": f"jre{server.jdk}"},
        "user": os.environ.get("CROSSBERG_CONTAINER_USER") or f"{os.getuid()}:{os.getgid()}",
        "working_dir": str(server.directory),
        "command": server.arguments,
        "environment": server.environment | {"SERVER_LOG": str(server.log), "SERVER_EXIT_FILE": str(server.exit_file)},
        "ports": [f"{LOOPBACK}:{port}:{port}" for port in ports],
        "volumes": [
            _create_bind_mount(stack_directory) | {"target": str(server.directory.parent)},  # see path_links.py
            _create_bind_mount(server.log),
            _create_bind_mount(stack_directory / "passwd") | {"target": "/etc/passwd", "read_only": True},
            *(_create_bind_mount(path) | {"read_only": True} for path in server.read_only_paths),
        ],
    }


def _create_bind_mount(path: Path) -> dict[str, object]:
    return {"type": "bind", "source": str(path), "target": str(path)}
