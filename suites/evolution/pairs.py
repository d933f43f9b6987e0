"""Ordered pairs of changes, with rows written before, between and after."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import permutations

from crossberg import Table, scenario


@dataclass
class TrackedColumn:
    """An int column whose name, index and partition fields are tracked across changes."""

    t: Table
    prefix: str  # "s." inside a struct
    name: str = "v"
    column_names: list[str] = field(default_factory=lambda: ["w", "v"])
    specs: list[str] = field(default_factory=list)  # its partition fields, with {} for its path
    row_count: int = 0

    @property
    def path(self) -> str:
        return self.prefix + self.name

    def insert_rows(self) -> None:
        """Insert two rows of distinct values, so that a value read from the wrong column is detected."""
        rows = []
        for _ in range(2):
            self.row_count += 1
            values = tuple(self.row_count * 10 + (1 if name == self.name else 5) for name in self.column_names)
            rows.append((self.row_count, values) if self.prefix else (self.row_count, *values))
        self.t.insert(*rows)

    def rename_column(self) -> None:
        self.t.rename_column(self.path, new := f"{self.name}2")
        self.column_names[self.column_names.index(self.name)] = new
        self.name = new

    def widen_column(self) -> None:
        self.t.widen(self.path, "long")

    def move_column(self) -> None:
        self.t.move_column(self.path, after=None if self.prefix else "id")
        self.column_names.sort(key=lambda name: name != self.name)

    def drop_column(self) -> None:
        if self.specs:
            self.drop_partition_fields()
        self.t.drop_column(self.path)
        self.column_names.remove(self.name)

    def add_column(self) -> None:
        """Add a column under the original name, which must be unused."""
        self.t.add_column(f"{self.prefix}v int")
        self.column_names.append("v")
        self.name = "v"

    def readd_column(self) -> None:
        self.drop_column()
        self.add_column()

    def add_partition_field(self, spec: str = "{}") -> None:
        self.t.add_partition_field(spec.format(self.path))
        self.specs.append(spec)

    def add_bucket_field(self) -> None:
        self.add_partition_field("bucket(4, {})")

    def drop_partition_fields(self) -> None:
        while self.specs:
            self.t.drop_partition_field(self.specs.pop().format(self.path))


# The keys form the variant labels.
CHANGES: dict[str, Callable[[TrackedColumn], None]] = {
    "rename": TrackedColumn.rename_column,
    "widen": TrackedColumn.widen_column,
    "move": TrackedColumn.move_column,
    "drop": TrackedColumn.drop_column,
    "add": TrackedColumn.add_column,
    "readd": TrackedColumn.readd_column,
    "partition": TrackedColumn.add_partition_field,
    "bucket": TrackedColumn.add_bucket_field,
    "unpartition": TrackedColumn.drop_partition_fields,
}
ChangePair = tuple[str, str]


def create_pairs(*changes: str, extra_pairs: tuple[ChangePair, ...] = ()) -> dict[str, ChangePair]:
    """Return each ordered pair of `changes`, then `extra_pairs`, by variant label."""
    return {"-".join(pair): pair for pair in (*permutations(changes, 2), *extra_pairs)}


def apply_changes(t: Table, changes: ChangePair, prefix: str = "", partitioned: bool = False) -> None:
    t.create("id int, s struct<w: int, v: int>" if prefix else "id int, w int, v int", partition="v" * partitioned)
    column = TrackedColumn(t, prefix, specs=["{}"] * partitioned)
    column.insert_rows()
    for change in changes:
        CHANGES[change](column)
        column.insert_rows()


COLUMN_PAIRS = create_pairs("rename", "widen", "move", "readd", extra_pairs=(("rename", "add"), ("rename", "drop")))
SPEC_PAIRS = (
    create_pairs("partition", "bucket")
    | {name: pair for other in ("rename", "widen", "readd") for name, pair in create_pairs("partition", other).items()}
    | create_pairs(
        extra_pairs=(("bucket", "rename"), ("bucket", "widen"), ("partition", "unpartition"), ("partition", "move"))
    )
)
SOURCE_PAIRS = create_pairs(
    "rename",
    "widen",
    extra_pairs=(
        ("unpartition", "drop"),
        ("unpartition", "readd"),
        ("unpartition", "partition"),
        ("unpartition", "rename"),
        ("rename", "unpartition"),
        ("widen", "unpartition"),
        ("rename", "add"),
    ),
)


@scenario(
    "evolution/pair",
    feature="schema-evolution",
    params={"changes": COLUMN_PAIRS},
    writers=["spark"],
    cover=1,
)
def change_column_twice(t: Table, changes: ChangePair) -> None:
    """Two changes to one column."""
    apply_changes(t, changes)


@scenario(
    "evolution/nested-pair",
    feature="schema-evolution",
    params={"changes": create_pairs("rename", "widen", "readd")},
    formats=("orc",),
    writers=["spark"],
    cover=0,
)
def change_field_twice(t: Table, changes: ChangePair) -> None:
    """Two changes to one field of a struct."""
    apply_changes(t, changes, "s.")


@scenario(
    "evolution/spec-pair",
    feature="partition-evolution",
    params={"changes": SPEC_PAIRS},
    writers=["spark", "trino"],
    cover=0,
    always=[
        "partition-rename",
        "rename-partition",
        "partition-widen",
        "readd-partition",
        "bucket-rename",
        "bucket-widen",
        "partition-move",
    ],
)
def change_column_and_spec(t: Table, changes: ChangePair) -> None:
    """A column becomes a partition source, before or after another change."""
    apply_changes(t, changes)


@scenario(
    "evolution/source-pair",
    feature="partition-evolution",
    params={"changes": SOURCE_PAIRS},
    writers=["spark", "trino"],
    cover=0,
    always=["rename-widen", "unpartition-drop", "unpartition-partition", "rename-add"],
)
def change_partition_source_twice(t: Table, changes: ChangePair) -> None:
    """Two changes to a column that starts as an identity partition."""
    apply_changes(t, changes, partitioned=True)


@scenario(
    "evolution/apart", feature="schema-evolution", params={"first": ["rename", "readd"]}, writers=["spark"], cover=0
)
def change_two_columns(t: Table, first: str) -> None:
    """A change to one column, then another column becomes a partition source."""
    t.create("id int, w int, v int")
    column = TrackedColumn(t, "")
    column.insert_rows()
    CHANGES[first](column)
    column.insert_rows()
    column.name = "w"
    column.add_partition_field()
    column.insert_rows()
