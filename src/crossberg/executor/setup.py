"""Creates a plan executor: its inspector, its namespace and its connections."""

import secrets
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from crossberg.connection import (
    LOGIN_REFUSED,
    ServiceUnavailableError,
    create_dialect,
    identify_endpoint,
    open_connections,
    retry_until_available,
    start_workers,
)
from crossberg.errors import StackError, UsageError
from crossberg.executor.catalog_check import verify_shared_catalog
from crossberg.executor.context import Inspector
from crossberg.executor.plan_executor import PlanExecutor
from crossberg.redaction import redact_secrets
from crossberg.stack import Stack, StackSpec, get_catalog_error, open_stack


def open_stack_inspector(stack: Stack) -> Inspector:
    from crossberg.inspector import open_inspector

    return open_inspector(stack.catalog_config)


def generate_namespace_name(parent_namespace: str) -> str:
    return f"{parent_namespace}.crossberg_{secrets.token_hex(4)}".removeprefix(".")


@contextmanager
def open_executor(
    stack: Stack,
    names: Sequence[str],
    timeout_seconds: float,
    inspector_factory: Callable[[Stack], Inspector] = open_stack_inspector,
) -> Iterator[PlanExecutor]:
    """Connect to the instances in `names`, and create a temporary namespace that is dropped on exit."""
    with ExitStack() as cleanup:
        workers = cleanup.enter_context(start_workers(stack, names))
        inspector = retry_until_available(stack, partial(_connect_inspector, stack, inspector_factory))
        cleanup.callback(inspector.close)
        namespace = generate_namespace_name(stack.catalog_config.parent_namespace)
        location = cleanup.enter_context(_create_temporary_namespace(stack, inspector, namespace))
        connections, reported_versions = cleanup.enter_context(open_connections(stack, names, timeout_seconds, workers))
        executor = PlanExecutor(stack, connections, reported_versions, inspector, namespace, location)
        if not stack.spec.uses_builtin_config:
            verify_shared_catalog(executor)
        yield executor


def verify_backend_login(stack_spec: StackSpec) -> None:
    """Raise `UsageError` if the user's REST or Glue catalog, or S3, refuses the login. Nothing is written."""
    config = stack_spec.catalog_config
    if config and config.needs_login_check and not stack_spec.compose and not get_catalog_error(stack_spec):
        from crossberg.inspector import verify_catalog_login

        verify_catalog_login(config, stack_spec.secrets)


def verify_logins(stack_spec: StackSpec) -> None:
    """Log in to the user's catalog and attached engines, without launching an engine or a Compose project."""
    if not (config := stack_spec.catalog_config) or stack_spec.compose:
        return
    verify_backend_login(stack_spec)
    attached_spec = replace(stack_spec, instances=tuple(filter(attrgetter("access"), stack_spec.instances)))
    with (
        TemporaryDirectory() as log_directory,
        open_stack(attached_spec, Path(log_directory)) as stack,
        closing(_connect_inspector(stack, open_stack_inspector)) as inspector,
        _create_temporary_namespace(stack, inspector, generate_namespace_name(config.parent_namespace)),
    ):
        for instance in attached_spec.instances:
            create_dialect(identify_endpoint(stack.get_endpoint(instance.name)))  # refuses a version that is too old


def _connect_inspector(stack: Stack, inspector_factory: Callable[[Stack], Inspector]) -> Inspector:
    if health_error := get_catalog_error(stack.spec):
        raise ServiceUnavailableError(health_error)
    with _translate_catalog_errors(stack):
        return inspector_factory(stack)


@contextmanager
def _create_temporary_namespace(stack: Stack, inspector: Inspector, name: str) -> Iterator[str]:
    """Yield the location of a new namespace. If creation fails it is not dropped, since it may belong to others."""

    def create_namespace() -> str:
        with _translate_catalog_errors(stack):
            try:
                return inspector.create_namespace(name)
            except KeyboardInterrupt:
                with suppress(StackError):
                    inspector.drop_namespace(name)
                raise

    location = retry_until_available(stack, create_namespace)
    try:
        yield location
    finally:
        if not stack.has_temporary_catalog:
            _drop_namespace(stack, inspector, name, location)


def _drop_namespace(stack: Stack, inspector: Inspector, name: str, location: str) -> None:
    with _ignore_interrupts():
        try:
            inspector.drop_namespace(name)
        except StackError as error:  # a managed catalog is deleted with its stack
            if not stack.spec.manages_catalog:
                warning = f"crossberg: cannot drop namespace {name} at {location}; remove it manually: {error}"
                print(redact_secrets(warning, stack.spec.secrets), file=sys.stderr)


@contextmanager
def _translate_catalog_errors(stack: Stack) -> Iterator[None]:
    """Report a failure of a user's catalog as a usage error."""
    try:
        yield
    except StackError as error:
        if stack.spec.manages_catalog:
            raise
        from crossberg.inspector import LoginRefusedError

        if isinstance(error, LoginRefusedError):
            raise UsageError(str(error)) from None
        if LOGIN_REFUSED.search(str(error)):
            raise UsageError(f"The catalog or its store refused the login: {error}") from None
        raise ServiceUnavailableError(f"Cannot create a namespace in the catalog: {error}") from None


@contextmanager
def _ignore_interrupts() -> Iterator[None]:
    """Keep a second Ctrl-C from leaving a namespace partly dropped. Only the main thread receives signals."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield
