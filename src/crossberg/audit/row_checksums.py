"""Chooses the checksums over several columns, which detect values that an engine returns in the wrong row."""

from collections.abc import Collection, Iterator, Sequence
from itertools import batched, combinations

from crossberg.audit.metrics import Metric
from crossberg.model.checksums import ColumnProjection

# Presto and Trino take at most 127 arguments in a call, and a row checksum passes two for each projection.
MAX_GROUP_SIZE = 60
SHARED_PROJECTION_COUNT = 8  # the leading projections, which are in every group of a wider table


def create_row_metrics(
    projections: Sequence[ColumnProjection], supported: Collection[Collection[ColumnProjection]]
) -> Iterator[Metric]:
    """Yield checksums of rows, the widest first.

    Args:
        projections: Everything to compare, in schema order.
        supported: For each engine, the projections that it can checksum. Each pair of engines gets a checksum over
            the projections that both support.
    """
    intersections = [set(first).intersection(second) for first, second in combinations(supported, 2)]
    for label, group in _split_into_groups(projections):
        subsets = dict.fromkeys([group, *(tuple(item for item in group if item in common) for common in intersections)])
        for subset in sorted(subsets, key=len, reverse=True):
            excluded = ", ".join(str(projection) for projection in group if projection not in subset)
            if len(subset) > 1:
                yield Metric(f"checksum of {label}{excluded and f' except {excluded}'}", subset)


def _split_into_groups(projections: Sequence[ColumnProjection]) -> Iterator[tuple[str, tuple[ColumnProjection, ...]]]:
    if len(projections) <= MAX_GROUP_SIZE:
        yield "whole rows", tuple(projections)
        return
    for batch in batched(projections[SHARED_PROJECTION_COUNT:], MAX_GROUP_SIZE - SHARED_PROJECTION_COUNT, strict=False):
        yield f"rows from {batch[0]} to {batch[-1]}", (*projections[:SHARED_PROJECTION_COUNT], *batch)
