"""Diagnostics for the engines that a stack file attaches to."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from crossberg.doctor.machine_checks import Diagnostic
from crossberg.errors import CrossbergError
from crossberg.executor import open_executor, verify_logins
from crossberg.stack import StackSpec, open_stack
from crossberg.timeouts import DEFAULT_TIMEOUT_SECONDS


def check_attached_engines(stack_spec: StackSpec) -> Iterator[Diagnostic]:
    """Run the startup checks of a run against each attached engine, or else against the user's catalog."""
    attached_instances = tuple(instance for instance in stack_spec.instances if instance.access)
    if stack_spec.compose:
        yield Diagnostic("note", f"the engines of {stack_spec.compose} are checked when a run starts the project")
    elif not attached_instances and (config := stack_spec.catalog_config) and not config.needs_login_check:
        try:
            verify_logins(stack_spec)
            yield Diagnostic("ok", "the catalog accepts the login")
        except CrossbergError as error:
            yield Diagnostic("problem", str(error))
    for instance in () if stack_spec.compose else attached_instances:
        try:
            with (
                TemporaryDirectory() as log_directory,
                open_stack(replace(stack_spec, instances=(instance,)), Path(log_directory)) as stack,
                open_executor(stack, [instance.name], DEFAULT_TIMEOUT_SECONDS) as executor,
            ):
                yield Diagnostic("ok", f"{executor.reported_versions[instance.name]} answers, and shares the catalog")
        except CrossbergError as error:
            yield Diagnostic("problem", str(error))
