"""A DB-API connection to Presto in the caller's process, for the pytest fixtures."""

from contextlib import AbstractContextManager, closing
from typing import Any

import prestodb

from crossberg.components.instance import Endpoint
from crossberg.engines.presto_family.native import execute_sql as execute_sql
from crossberg.engines.presto_family.session import get_connection_arguments


def open_client(endpoint: Endpoint, namespace: str | None) -> AbstractContextManager[Any]:
    arguments = get_connection_arguments(endpoint, prestodb.auth)
    arguments["http_headers"] |= {"X-Presto-Time-Zone": "UTC"}
    return closing(prestodb.dbapi.connect(**arguments | {"schema": namespace}))
