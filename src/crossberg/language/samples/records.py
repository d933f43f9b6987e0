"""Sample data as its source holds it, before the values are converted to the table's types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from crossberg.plan.limits import MAX_ROWS
from crossberg.plan.types import InvalidPlanError, Struct, find_field


@dataclass(frozen=True, slots=True)
class Record:
    names: tuple[str, ...]
    values: Sequence[object]
    line: int | None = None  # in a text file


class RecordError(InvalidPlanError):
    """A source is malformed. The loader adds the source's name."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


def collect_records(records: Iterable[Record]) -> list[Record]:
    """Return `records` as a list, and stop reading as soon as they exceed `MAX_ROWS`."""
    collected = list(islice(records, MAX_ROWS + 1))
    if len(collected) > MAX_ROWS:
        raise RecordError(f"the row count exceeds the limit of {MAX_ROWS:,}")
    return collected


def find_field_indexes(names: Sequence[str], struct: Struct) -> list[int]:
    """Return the index in `struct` of each name. Case and surrounding blanks are ignored."""
    indexes_by_name = {name.strip().lower(): index for index, name in enumerate(struct.names)}
    names_by_index: dict[int, str] = {}
    for name in names:
        if (index := indexes_by_name.get(name.strip().lower())) is None:
            find_field(struct, (name,))  # raises the error that lists the fields
        elif index in names_by_index:
            raise InvalidPlanError(f"{names_by_index[index]!r} and {name!r} name the same column")
        else:
            names_by_index[index] = name
    return list(names_by_index)
