"""What the DB-API connections of Presto and Trino share."""

from typing import Any


def execute_sql(client: Any, text: str) -> list[tuple[Any, ...]]:
    cursor = client.cursor()
    cursor.execute(text)
    return [tuple(row) for row in cursor.fetchall()]  # a write also completes only when its result is fetched
