"""A DB-API connection to Trino in the caller's process, for the pytest fixtures."""

from contextlib import AbstractContextManager, closing
from typing import Any

import trino

from crossberg.components.instance import Endpoint
from crossberg.engines.presto_family.native import execute_sql as execute_sql
from crossberg.engines.presto_family.session import get_connection_arguments


def open_client(endpoint: Endpoint, namespace: str | None) -> AbstractContextManager[Any]:
    arguments: dict[str, Any] = get_connection_arguments(endpoint, trino.auth) | {
        "schema": namespace,
        "timezone": "UTC",
    }
    return closing(trino.dbapi.Connection(**arguments))
