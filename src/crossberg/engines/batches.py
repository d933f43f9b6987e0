"""Combine several probes into one statement, and split its result by probe."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from crossberg.plan.types import Struct

RawRows = list[list[Any]]


@dataclass(frozen=True)
class Batch:
    members: tuple[int, ...]  # indexes into the probes passed to `Dialect.batches`
    text: str
    split: Callable[[RawRows], list[RawRows]]


@dataclass(frozen=True)
class SelectText:
    """A probe's SELECT statement, split into the parts that a batch recombines."""

    outputs: tuple[str, ...]
    rest: str  # the FROM clause and all later clauses
    columns: Struct

    def __str__(self) -> str:
        return f"SELECT {', '.join(self.outputs)} {self.rest}"


def create_union_batch(members: Sequence[tuple[int, SelectText]]) -> Batch:
    """Combine probes with UNION ALL, so that each SELECT is planned and pushed down as it would be on its own.

    Outputs of the same type share a column. The first column holds the number of the probe that produced the row.
    """
    slots: dict[tuple[str, int], int] = {}
    slots_by_member: list[list[int]] = []
    for _, select in members:
        type_counts: Counter[str] = Counter()
        slots_by_member.append([])
        for type_ in (str(f.type) for f in select.columns.fields):
            type_counts[type_] += 1
            slots_by_member[-1].append(slots.setdefault((type_, type_counts[type_]), len(slots) + 1))
    branches = []
    for probe_number, ((_, select), member_slots) in enumerate(zip(members, slots_by_member, strict=True)):
        outputs = dict(zip(member_slots, select.outputs, strict=True))
        select_list = ", ".join(f"{outputs.get(slot, 'NULL')} AS c{slot}" for slot in slots.values())
        branches.append(f"SELECT {probe_number} AS probe, {select_list} {select.rest}")

    def split_rows(rows: RawRows) -> list[RawRows]:
        return [
            [[row[slot] for slot in member_slots] for row in rows if row[0] == n]
            for n, member_slots in enumerate(slots_by_member)
        ]

    return Batch(tuple(index for index, _ in members), "\nUNION ALL ".join(branches), split_rows)


def create_single_select_batch(members: Sequence[tuple[int, SelectText]]) -> Batch:
    """Combine aggregates of one table in one SELECT, for an engine that never computes them from statistics."""
    outputs = [output for _, select in members for output in select.outputs]

    def split_rows(rows: RawRows) -> list[RawRows]:
        cells = [iter(row) for row in rows]
        return [[[next(row) for _ in select.outputs] for row in cells] for _, select in members]

    return Batch(tuple(index for index, _ in members), f"SELECT {', '.join(outputs)} {members[0][1].rest}", split_rows)
