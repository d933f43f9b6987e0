"""Start, find and stop stacks."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from crossberg import directories
from crossberg.errors import CrossbergError, StackError, UsageError
from crossberg.redaction import redact_secrets
from crossberg.stack.config.members import get_members, satisfies_spec
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.config.stack_file import validate_password_transport
from crossberg.stack.external import ExternalStack, get_catalog_error, get_ticket_error
from crossberg.stack.managed import SUPERVISOR_LOG, ManagedStack
from crossberg.stack.protocol import Stack, get_client_log
from crossberg.stack.provisioner import provision_stack
from crossberg.stack.runtime import containers, directory_lock, user_compose
from crossberg.stack.runtime.launch_config import prepare_stack
from crossberg.stack.runtime.state import IncompatibleStackError, StackState, read_stack_state

_PID_FILE = "supervisor.pid"
_LEGACY_PID_FILE = "keeper.pid"  # written by the first release
_logger = logging.getLogger(__name__)


@contextmanager
def open_stack(stack_spec: StackSpec, log_directory: Path) -> Iterator[Stack]:
    """Open a stack for `stack_spec`. Its secrets are redacted from any `CrossbergError` that the block raises."""
    with _redact_errors(stack_spec), ExitStack() as exit_stack:
        with _translate_os_errors():
            log_directory.mkdir(parents=True, exist_ok=True)
            for instance in stack_spec.instances:
                get_client_log(log_directory, instance.name).unlink(missing_ok=True)
        if not stack_spec.catalog_config:
            yield exit_stack.enter_context(_open_managed_stack(stack_spec, log_directory))
            return
        compose_file = stack_spec.compose
        project = (
            exit_stack.enter_context(user_compose.run_compose_project(compose_file, log_directory, stack_spec.secrets))
            if compose_file
            else None
        )
        published_spec = project.publish_addresses(stack_spec) if project else stack_spec
        for instance in published_spec.instances:
            if instance.access:
                validate_password_transport(instance.access, f"{stack_spec.file}: [engines.{instance.name}]")
        # Fail before launching engines.
        if not project and (health_error := get_catalog_error(stack_spec) or get_ticket_error(stack_spec)):
            raise UsageError(health_error)
        managed_stack = (
            exit_stack.enter_context(_open_managed_stack(published_spec, log_directory))
            if get_members(stack_spec)
            else None
        )
        yield ExternalStack(published_spec, stack_spec.catalog_config, managed_stack, project, log_directory)


@contextmanager
def _open_managed_stack(stack_spec: StackSpec, log_directory: Path) -> Iterator[Stack]:
    """Reuse the shared stack if possible, or else start a stack that stops when the block exits."""
    if shared_stack := find_reusable_stack(stack_spec):
        _logger.debug("reusing the stack in %s", shared_stack.state.directory)
        with _copy_server_logs(shared_stack.state, stack_spec, log_directory, os.SEEK_END):
            yield ManagedStack(shared_stack.state, stack_spec, log_directory)
    else:
        with (
            _run_supervisor(stack_spec, log_directory.resolve()) as (stack_state, _),
            _copy_server_logs(stack_state, stack_spec, log_directory, os.SEEK_SET)
            if stack_spec.secrets
            else nullcontext(),
        ):
            yield ManagedStack(stack_state, stack_spec, log_directory)


def find_reusable_stack(stack_spec: StackSpec) -> ManagedStack | None:
    """Return the shared stack if it is compatible, satisfies `stack_spec`, and the required servers are healthy."""
    try:
        shared_stack = find_shared_stack()
    except IncompatibleStackError as error:
        _logger.debug("not reusing the shared stack: %s", error)
        return None
    if (
        shared_stack
        and satisfies_spec(shared_stack.spec, stack_spec)
        and not ManagedStack(shared_stack.state, stack_spec).get_failed_servers()
    ):
        return shared_stack
    return None


def find_shared_stack() -> ManagedStack | None:
    """Return the stack that `crossberg up` started, or None if it is not running.

    Raises:
        IncompatibleStackError: If a release with another state format started it.
    """
    directory = directory_lock.get_shared_stack_directory()
    if not _find_pid_file(directory):
        return None
    stack_state = read_stack_state(directory)
    return ManagedStack(stack_state, stack_state.spec)


def _find_pid_file(directory: Path) -> Path | None:
    """Return the pid file of the supervisor that holds the lock on `directory`, if there is one."""
    if not directory_lock.is_locked(directory):
        return None
    return next(filter(Path.exists, (directory / _PID_FILE, directory / _LEGACY_PID_FILE)), None)


def start_shared_stack(stack_spec: StackSpec) -> ManagedStack:
    """Start a stack that outlives this process. If a server fails to start, the whole stack is stopped."""
    with (
        _redact_errors(stack_spec),
        _run_supervisor(stack_spec, directories.get_state_directory() / "logs", directory_lock.SHARED_STACK_NAME) as (
            stack_state,
            supervisor,
        ),
    ):
        stack = ManagedStack(stack_state, stack_spec)
        for server_name in stack_state.servers:
            stack.get_endpoint(server_name)
        assert supervisor.stdin
        supervisor.stdin.write(b"\n")  # detaches the supervisor
        supervisor.stdin.close()
    return stack


def write_compose_project(stack_spec: StackSpec, directory: Path) -> StackState:
    """Write a project to `directory` that `docker compose up` can start without a crossberg process."""
    with _translate_os_errors():
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(directory.iterdir()):
            raise UsageError(f"directory {directory} is not empty; specify a new or empty directory")
        directory.chmod(0o700)  # it may have existed, and it will contain the stack's secret
        provision_stack(stack_spec)
        return prepare_stack(replace(stack_spec, containers=True), directory.resolve(), directory.resolve() / "logs")


def stop_shared_stack() -> bool:
    """Stop the shared stack, and return whether one was running.

    Only the pid file is read, so this also stops a stack that another release started.
    """
    directory = directory_lock.get_shared_stack_directory()
    if pid_file := _find_pid_file(directory):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(int(pid_file.read_text())).terminate()
        directory_lock.wait_for_release(directory)
    directory_lock.remove_stale_stacks()
    directory_lock.verify_removed(directory)
    return pid_file is not None


@contextmanager
def _run_supervisor(
    stack_spec: StackSpec, log_directory: Path, directory_name: str | None = None
) -> Iterator[tuple[StackState, subprocess.Popen[bytes]]]:
    """Start a supervisor. It is stopped when the block exits, unless the block has detached it."""
    with ExitStack() as cleanup:
        with _translate_os_errors():
            if stack_spec.containers and (health_error := containers.get_container_engine_error()):
                raise StackError(health_error)
            provision_stack(stack_spec)
            if health_error := directories.get_disk_space_error(directories.get_state_directory()):
                raise StackError(f"{health_error}. Free disk space, or set CROSSBERG_STATE to another disk")
            with directory_lock.create_locked_directory(directory_name) as (directory, lock_descriptor):
                # Servers log their configuration, so logs with secrets stay in the private directory.
                stack_state = prepare_stack(
                    stack_spec, directory, directory / "logs" if stack_spec.secrets else log_directory
                )
                for server_name, server in stack_state.servers.items():
                    _logger.debug(
                        "starting %s on port %d, logging to %s", server_name, server.endpoint.port, server.log
                    )
                with (stack_state.log_directory / SUPERVISOR_LOG).open("wb") as log:
                    supervisor = subprocess.Popen(
                        [sys.executable, "-P", "-m", "crossberg.stack.runtime.supervisor", str(directory)],
                        stdin=subprocess.PIPE,
                        stdout=log,
                        stderr=log,
                        pass_fds=[lock_descriptor],
                        start_new_session=True,  # isolates it from Ctrl-C and from signals to this process group
                    )
                cleanup.callback(_stop_supervisor, supervisor)
                (directory / _PID_FILE).write_text(str(supervisor.pid))
        yield stack_state, supervisor


def _stop_supervisor(supervisor: subprocess.Popen[bytes]) -> None:
    if supervisor.stdin and not supervisor.stdin.closed:
        supervisor.terminate()
        supervisor.communicate()
        directory_lock.remove_stale_stacks()


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StackError(f"cannot set up the stack: {error}") from error


@contextmanager
def _redact_errors(stack_spec: StackSpec) -> Iterator[None]:
    try:
        yield
    except CrossbergError as error:
        error.args = (redact_secrets(str(error), stack_spec.secrets),)
        error.__suppress_context__, error.__cause__ = True, None
        raise


@contextmanager
def _copy_server_logs(
    stack_state: StackState, stack_spec: StackSpec, log_directory: Path, whence: int
) -> Iterator[None]:
    """Copy the redacted server logs to `log_directory` on exit, from the position that `whence` gives on entry."""
    secrets = *stack_spec.secrets, *stack_state.secrets
    with ExitStack() as exit_stack:
        sources = [
            exit_stack.enter_context(stack_state.servers[member.name].log.open("rb"))
            for member in get_members(stack_spec)
        ]
        for source in sources:
            source.seek(0, whence)
        try:
            yield
        finally:
            with _translate_os_errors():
                log_directory.mkdir(parents=True, exist_ok=True)
                for source in sources:
                    text = redact_secrets(source.read().decode(errors="replace"), secrets)
                    (log_directory / Path(source.name).name).write_text(text, encoding="utf-8")
