"""Run the user's Compose file under a unique project name, so that a running copy of it is unaffected.

As a script, this module supervises the project: it removes the project when stdin closes, so also after a SIGKILL.
"""

import json
import logging
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from subprocess import PIPE
from typing import TYPE_CHECKING, Any

from crossberg.components.instance import Instance
from crossberg.errors import StackError, UsageError
from crossberg.redaction import find_secrets, redact_secrets
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.runtime import containers, directory_lock
from crossberg.stack.runtime.compose_file import COMPOSE_FILE
from crossberg.stack.runtime.state import LOOPBACK
from crossberg.toml_files import format_suggestion

if TYPE_CHECKING:
    from testcontainers.compose import DockerCompose

logging.getLogger("testcontainers.compose.compose").disabled = True  # it prints all of a failed command's output

_READY_MESSAGE = "up"
_ADDRESS = re.compile(r"(?<=://)([\w.-]+):(\d+)")


@dataclass(frozen=True)
class ComposeProject:
    file: Path
    compose: DockerCompose
    _required_services: set[str] = field(default_factory=set)  # other services may be one-off jobs

    @cached_property
    def config(self) -> dict[str, Any]:
        command = [*self.compose.docker_compose_command(), "config", "--format", "json"]
        process = subprocess.run(command, cwd=self.compose.context, capture_output=True, text=True)
        if process.returncode:
            raise UsageError(f"Compose cannot read {self.file}: {process.stderr.strip()}")
        return dict(json.loads(process.stdout))

    def publish_addresses(self, stack_spec: StackSpec) -> StackSpec:
        """Return `stack_spec` with each service address replaced by the address published on this machine."""

        def translate_match(match: re.Match[str]) -> str:
            return "{}:{}".format(*self._get_published_address(match[1], int(match[2])))

        def translate_instance(instance: Instance) -> Instance:
            if not instance.access:
                return instance
            host, port = self._get_published_address(instance.access.host, instance.access.port)
            return replace(instance, access=replace(instance.access, host=host, port=port))

        assert stack_spec.catalog_config
        properties = {
            key: _ADDRESS.sub(translate_match, value) for key, value in stack_spec.catalog_config.properties.items()
        }
        catalog_config = replace(stack_spec.catalog_config, properties=properties)
        return replace(
            stack_spec, catalog_config=catalog_config, instances=tuple(map(translate_instance, stack_spec.instances))
        )

    def get_health_error(self) -> str | None:
        with containers.translate_compose_errors():
            running_services = {container.Service for container in self.compose.get_containers()}
        return next(
            (
                f"the service {name} of {self.file} has exited"
                for name in sorted(self._required_services - running_services)
            ),
            None,
        )

    def _get_published_address(self, host: str, port: int) -> tuple[str, int]:
        if host not in (services := self.config["services"]):
            if re.fullmatch(r"[\w-]+", host) and host != "localhost":
                raise UsageError(f"{self.file} has no service `{host}`{format_suggestion(host, services)}")
            return host, port
        self._required_services.add(host)
        if health_error := self.get_health_error():
            raise StackError(health_error)
        for publisher in self.compose.get_container(host).Publishers:
            if publisher.TargetPort == port and publisher.PublishedPort:
                is_wildcard = publisher.URL in {None, "", "0.0.0.0", "::"}
                return LOOPBACK if is_wildcard else str(publisher.URL), publisher.PublishedPort
        raise UsageError(f"the service {host} of {self.file} does not publish its port {port}; add it to `ports`")


@contextmanager
def run_compose_project(file: Path, log_directory: Path, secrets: tuple[str, ...]) -> Iterator[ComposeProject]:
    if health_error := containers.get_container_engine_error():
        raise StackError(health_error)
    with directory_lock.create_locked_directory(None) as (directory, lock_descriptor):
        name = f"crossberg-{directory.name.encode().hex()[-16:]}"
        wrapper = json.dumps({"name": name, "include": [str(file)]}).replace("$", "$$")
        (directory / COMPOSE_FILE).write_text(wrapper, encoding="utf-8")
        project = ComposeProject(file, containers.open_compose_project(directory))
        try:
            _validate_isolation(project, name)
        except UsageError:
            (directory / COMPOSE_FILE).unlink()  # otherwise the cleanup would remove resources of another project
            raise
        command = [sys.executable, "-P", "-m", __name__, str(directory)]
        with subprocess.Popen(
            command, stdin=PIPE, stdout=PIPE, text=True, pass_fds=[lock_descriptor], start_new_session=True
        ) as supervisor:
            assert supervisor.stdout
            if (first_line := supervisor.stdout.readline().strip()) != _READY_MESSAGE:
                raise StackError(f"cannot start the Compose project {file}: {first_line}")
            try:
                yield project
            finally:
                _save_logs(project, log_directory, secrets)


def _validate_isolation(project: ComposeProject, name: str) -> None:
    """Validate that `project` shares no resources with another project, since all of it is deleted afterwards."""
    if project.config["name"] != name:
        raise UsageError(
            f"COMPOSE_PROJECT_NAME is set, so the run would remove the project {project.config['name']}; unset it"
        )
    for key, volume in project.config.get("volumes", {}).items():
        if not volume.get("external") and not volume["name"].startswith(name):
            raise UsageError(
                f"{project.file}: the volume {key} has a fixed name, and would be deleted with the run's project; "
                "remove its `name`, or mark it `external`"
            )


def _save_logs(project: ComposeProject, log_directory: Path, secrets: tuple[str, ...]) -> None:
    environments = [service.get("environment") or {} for service in project.config["services"].values()]
    with containers.translate_compose_errors():
        text = "".join(project.compose.get_logs())
    log_directory.mkdir(parents=True, exist_ok=True)
    (log_directory / "compose.log").write_text(
        redact_secrets(text, (*secrets, *find_secrets(environments))), encoding="utf-8"
    )


def _supervise_project(directory: Path) -> None:
    """Start the project, and remove it on EOF. If the run started it, a kill during startup would remove it early."""
    try:
        with containers.translate_compose_errors(), containers.open_compose_project(directory):
            print(_READY_MESSAGE, flush=True)
            sys.stdin.read()
    except StackError as error:
        print(error)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _supervise_project(Path(sys.argv[1]))
