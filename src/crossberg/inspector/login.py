"""Check the login to a user's catalog and store, without an engine."""

from contextlib import closing, suppress

from crossberg.components.backends import CatalogConfig
from crossberg.errors import StackError, UsageError
from crossberg.inspector.errors import LoginRefusedError
from crossberg.inspector.facade import open_inspector
from crossberg.inspector.store import Store
from crossberg.redaction import redact_secrets


def verify_catalog_login(catalog_config: CatalogConfig, secrets: tuple[str, ...]) -> None:
    """Send read-only requests to a REST or Glue catalog and to S3. Other failures are left to the first real request.

    Raises:
        UsageError: If credentials are refused, or a certificate is not trusted.
    """
    with suppress(StackError):
        try:
            if catalog_config.type in {"rest", "glue"}:
                with closing(open_inspector(catalog_config)) as inspector:
                    inspector.catalog.verify_login()
            if catalog_config.storage == "s3" and not catalog_config.relies_on_vended_credentials:
                # Unlike the response to HEAD, that to a listing names the cause.
                store = Store(catalog_config.warehouse, catalog_config.properties)
                store.list_directory(f"{catalog_config.warehouse}/crossberg_login_check")
        except LoginRefusedError as error:
            raise UsageError(redact_secrets(str(error), secrets)) from None
