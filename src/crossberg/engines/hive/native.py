"""A DB-API connection to Hive in the caller's process, for the pytest fixtures."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pyhive import hive

from crossberg.components.backends import expand_catalog_prefix
from crossberg.components.instance import Endpoint
from crossberg.components.namespaces import get_last_level
from crossberg.engines.hive_family import transport


class _SerialCursor(hive.Cursor):  # type: ignore[misc]
    """Takes the same lock as `HiveClient.execute`, because concurrent jobs in a launched Hive can lose rows."""

    def __init__(self, lock_file: Path, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._lock_file = lock_file

    def execute(self, *arguments: Any, **options: Any) -> None:
        with self._lock_file.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            super().execute(*arguments, **options)


@contextmanager
def open_client(endpoint: Endpoint, namespace: str | None) -> Iterator[Any]:
    prefix = f"iceberg.catalog.{endpoint.catalog}."
    settings = expand_catalog_prefix([prefix], endpoint.settings) if endpoint.instance.access else {}
    with closing(transport.connect(endpoint.get_connection_config("hive2"), settings)) as connection:
        if endpoint.log:
            connection.cursor = partial(_SerialCursor, endpoint.log, connection)
        if namespace:
            execute_sql(connection, f"USE `{get_last_level(namespace)}`")
        yield connection


def execute_sql(client: Any, text: str) -> list[tuple[Any, ...]]:
    with closing(client.cursor()) as cursor:
        cursor.execute(text)
        return list(cursor.fetchall()) if cursor.description else []
