"""Counts the rows of several filters in one statement, on a table so small that planning costs more than scanning."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import batched

from crossberg.audit.metrics import Metric
from crossberg.audit.row_sources import EngineRowSource, QueryFailedError
from crossberg.plan.predicates import Predicate

MAX_BATCHED_ROW_COUNT = 1_000_000
_BATCH_SIZE = 12  # each filter takes two stages in Trino and Presto, which limit the stages of a query


def count_in_batches(source: EngineRowSource, metrics: Sequence[Metric], scope: Predicate) -> dict[Metric, int]:
    """Return each filter's row count with pushdown. After a batch fails, the remaining filters are left out."""
    counts: dict[Metric, int] = {}
    if not source.connection.dialect.PUSHES_DOWN_IN_UNION:
        return counts
    with suppress(QueryFailedError):
        for batch in batched(metrics, _BATCH_SIZE, strict=False):
            selects = (
                source.render_select([f"{index} AS n", "count(*) AS c"], (*scope, metric.condition))
                for index, metric in enumerate(batch)
                if metric.condition
            )
            rows = source.execute_query("\nUNION ALL ".join(selects)).rows
            counts |= {batch[int(index)]: int(row_count or 0) for index, row_count in rows}
    return counts
