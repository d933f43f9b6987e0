"""Counts the rows in which two sources differ, and fetches a sample of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from crossberg.audit.row_sources import BucketFilter, RowSource, SerializedRow
from crossberg.model.checksums import MODULUS, ColumnProjection
from crossberg.plan.predicates import Predicate

MAX_FETCHED_CHECKSUMS = 200_000
SAMPLE_SIZE = 3
_FAN_OUT = 1024  # sub-buckets for each bucket
SCAN_COUNT = 3  # of each source, up to _FAN_OUT times MAX_FETCHED_CHECKSUMS rows
_IDENTITY_MODULUS = MODULUS + 1  # above every checksum, so each has a bucket of its own


@dataclass(frozen=True)
class ExclusiveRows:
    """The rows that one source has and the other lacks."""

    sample: tuple[SerializedRow, ...]
    row_count: int
    is_exact: bool  # otherwise `row_count` is a lower bound

    def format_count(self) -> str:
        return f"{'' if self.is_exact else 'at least '}{self.row_count:,} row{'' if self.row_count == 1 else 's'}"


def find_differing_rows(
    first: RowSource, second: RowSource, where: Predicate, projections: Sequence[ColumnProjection]
) -> tuple[ExclusiveRows, ExclusiveRows]:
    """Return the rows that only `first` has, and the rows that only `second` has."""
    buckets, is_exact = _select_differing_buckets(first, second, where, projections)
    if not buckets.remainders:
        return ExclusiveRows((), 0, True), ExclusiveRows((), 0, True)
    first_counts, second_counts = (
        Counter({checksum: row_count for checksum, (row_count, _) in totals.items()})
        for totals in (
            source.compute_bucket_totals(where, projections, buckets, _IDENTITY_MODULUS) for source in (first, second)
        )
    )
    only_first, only_second = first_counts - second_counts, second_counts - first_counts
    # Rows of the two sources that have equal checksums by chance cancel each other out.
    is_exact &= len(only_first) * len(only_second) < MODULUS / 50
    sampled = BucketFilter(_IDENTITY_MODULUS, (*sorted(only_first)[:SAMPLE_SIZE], *sorted(only_second)[:SAMPLE_SIZE]))
    first_rows, second_rows = (
        first.fetch_rows(where, projections, sampled),
        second.fetch_rows(where, projections, sampled),
    )
    return (
        ExclusiveRows(tuple(sorted(first_rows - second_rows, key=repr)), only_first.total(), is_exact),
        ExclusiveRows(tuple(sorted(second_rows - first_rows, key=repr)), only_second.total(), is_exact),
    )


def _select_differing_buckets(
    first: RowSource, second: RowSource, where: Predicate, projections: Sequence[ColumnProjection]
) -> tuple[BucketFilter, bool]:
    """Return differing buckets with at most MAX_FETCHED_CHECKSUMS rows, and whether no other bucket differs."""
    buckets, is_complete = BucketFilter(), True
    while True:
        modulus = buckets.modulus * _FAN_OUT
        totals = [source.compute_bucket_totals(where, projections, buckets, modulus) for source in (first, second)]
        keys = sorted(key for key in {*totals[0], *totals[1]} if totals[0].get(key) != totals[1].get(key))
        sizes = accumulate(max(source_totals.get(key, (0, 0))[0] for source_totals in totals) for key in keys)
        selected = [key for key, size in zip(keys, sizes, strict=True) if size <= MAX_FETCHED_CHECKSUMS]
        buckets = BucketFilter(modulus, tuple(selected or keys[:1]))
        is_complete &= len(buckets.remainders) == len(keys)
        if selected or not keys or modulus >= _IDENTITY_MODULUS:
            return buckets, is_complete
