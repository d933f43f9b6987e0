"""Run a prepared stack as containers."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from crossberg.errors import StackError
from crossberg.stack.runtime.compose_file import COMPOSE_FILE
from crossberg.stack.runtime.state import StackState

if TYPE_CHECKING:
    from testcontainers.compose import DockerCompose


def get_container_engine_error() -> str | None:
    try:
        process = subprocess.run(["docker", "compose", "ls"], capture_output=True, text=True)
    except FileNotFoundError:
        return "containers need the docker command with its Compose plugin, but `docker` is not on PATH"
    if process.returncode:
        reason = process.stderr.strip().partition("\n")[0]
        return f"containers need Docker Compose and a running engine, but `docker compose ls` failed: {reason}"
    return None


@contextmanager
def run_containers(stack_state: StackState) -> Iterator[None]:
    with translate_compose_errors(), open_compose_project(stack_state.directory):
        yield


def remove_stale_containers(directory: Path) -> None:
    if (directory / COMPOSE_FILE).exists():
        with translate_compose_errors():
            open_compose_project(directory).stop()


def open_compose_project(directory: Path) -> DockerCompose:
    from testcontainers.compose import DockerCompose

    # wait=False: services are pinged in their own protocols, and podman runs no health checks without systemd.
    return DockerCompose(directory, COMPOSE_FILE, wait=False, docker_command_path="docker")


@contextmanager
def translate_compose_errors() -> Iterator[None]:
    try:
        yield
    except subprocess.CalledProcessError as error:
        reason = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]  # earlier lines are progress output
        raise StackError(f"docker compose failed: {reason}") from error
