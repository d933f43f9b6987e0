"""Diagnostics for the user's REST or Glue catalog, and for the user's S3 store."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from crossberg.components.backends import CatalogConfig
from crossberg.doctor.machine_checks import Diagnostic
from crossberg.errors import CrossbergError
from crossberg.executor import generate_namespace_name
from crossberg.inspector import open_inspector, verify_catalog_login
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.redaction import redact_secrets
from crossberg.stack import StackSpec, get_catalog_error


def check_catalog_login(stack_spec: StackSpec) -> Iterator[Diagnostic]:
    """Log in, and create a table as a run does."""
    catalog_config = stack_spec.catalog_config
    if not catalog_config or stack_spec.compose or not catalog_config.needs_login_check:
        return
    if health_error := get_catalog_error(stack_spec):
        yield Diagnostic("problem", health_error)
        return
    try:
        verify_catalog_login(catalog_config, stack_spec.secrets)
        _create_temporary_table(catalog_config)
    except CrossbergError as error:
        yield Diagnostic("problem", redact_secrets(str(error), stack_spec.secrets))
    else:
        yield Diagnostic("ok", f"the {catalog_config.type} catalog and its store accept the login, and a new table")


def _create_temporary_table(catalog_config: CatalogConfig) -> None:
    namespace = generate_namespace_name(catalog_config.parent_namespace)
    with closing(open_inspector(catalog_config)) as inspector, ExitStack() as cleanup:
        inspector.create_namespace(namespace)
        cleanup.callback(inspector.drop_namespace, namespace)
        inspector.perform_action(steps.Create(parse_columns("id int"), version=2), namespace, "login_check")
        inspector.load_entry(namespace, "login_check")
