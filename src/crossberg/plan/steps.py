"""The steps of a scenario, as data. A `Step` binds an action to a table and an actor."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.predicates import Predicate
from crossberg.plan.reads import Interface, Point, Read, ReferenceQuery
from crossberg.plan.sources import SourceLocation
from crossberg.plan.template import Template
from crossberg.plan.types import Field, Path, Row, Struct, Type, Value

MAIN_TABLE = "t"
WRITER, SETUP, LIBRARY = "<writer>", "<set-up>", "<library>"  # roles; any other `by` names an engine
# In a `Create` whose statement leaves the format or the version to the engine. The stored value is then accepted.
DEFAULT_FORMAT, DEFAULT_VERSION = "", 0
type Properties = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Rows:
    columns: Struct
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Create:
    schema: Struct
    format: str = "parquet"
    version: int = 2
    spec: tuple[PartitionField, ...] = ()
    order: tuple[SortField, ...] = ()
    properties: Properties = ()
    comment: str | None = None
    located: bool = False  # at an explicit location
    replace: bool = False
    select_from: str | None = None
    plain: bool = False  # a Hive table, not an Iceberg one


@dataclass(frozen=True)
class CreateView:
    of: str


@dataclass(frozen=True)
class Register:
    of: str


@dataclass(frozen=True)
class RenameTable:
    name: str


@dataclass(frozen=True)
class DropTable:
    pass


@dataclass(frozen=True)
class SetProperties:
    properties: Properties


@dataclass(frozen=True)
class SetFormat:
    format: str


@dataclass(frozen=True)
class Upgrade:
    version: int


@dataclass(frozen=True)
class SetOrder:
    order: tuple[SortField, ...]


@dataclass(frozen=True)
class ChangeSpec:
    """Adds a partition field, drops one, or replaces one with another."""

    drop: PartitionField | None = None
    add: PartitionField | None = None


@dataclass(frozen=True)
class AddColumn:
    parent: Path
    field: Field


@dataclass(frozen=True)
class DropColumn:
    path: Path


@dataclass(frozen=True)
class RenameColumn:
    path: Path
    name: str


@dataclass(frozen=True)
class MoveColumn:
    path: Path
    after: str | None  # None moves it to the front


@dataclass(frozen=True)
class Widen:
    path: Path
    type: Type


@dataclass(frozen=True)
class MakeOptional:
    path: Path


@dataclass(frozen=True)
class SetDefault:
    path: Path
    value: Value


@dataclass(frozen=True)
class CommentColumn:
    path: Path
    doc: str


@dataclass(frozen=True)
class Insert:
    values: Rows
    named: bool = False  # the statement lists its columns
    branch: str | None = None


@dataclass(frozen=True)
class InsertFrom:
    source: str
    where: Predicate = ()


@dataclass(frozen=True)
class Overwrite:
    """Replaces the rows that match `where`, or with `dynamic` the partitions that the new rows fall in."""

    values: Rows
    where: Predicate = ()
    dynamic: bool = False


@dataclass(frozen=True)
class Delete:
    where: Predicate
    branch: str | None = None


@dataclass(frozen=True)
class Truncate:
    pass


@dataclass(frozen=True)
class Update:
    assignments: Rows  # one row
    where: Predicate


@dataclass(frozen=True)
class Merge:
    """Matches on the first column; a source row without a match is inserted."""

    values: Rows
    matched: Literal["update", "delete"] = "update"


@dataclass(frozen=True)
class EqualityDelete:
    """Executed by the library, since no supported engine writes equality deletes."""

    values: Rows


@dataclass(frozen=True)
class PlantOrphan:
    """Executed by the library: adds an orphan file, and backdates all the table's files by a month."""


@dataclass(frozen=True)
class CreateRef:
    ref: Point
    at: Point | None = None


@dataclass(frozen=True)
class DropRef:
    ref: Point


@dataclass(frozen=True)
class Rollback:
    to: Point


@dataclass(frozen=True)
class FastForward:
    branch: str


Task = Literal[
    "compact", "rewrite-manifests", "rewrite-deletes", "expire-snapshots", "remove-orphans", "analyze", "migrate"
]


@dataclass(frozen=True)
class Maintain:
    task: Task


@dataclass(frozen=True)
class Raw:
    """A custom statement, which may change the rows but not the schema. `rows` are the table's rows afterwards."""

    text: str
    interface: Interface = "sql"
    rows: tuple[Row, ...] | None = None


@dataclass(frozen=True)
class Spelled:
    """An action that the model applies, while the engine is sent the custom statement `text`."""

    action: Action
    text: str | Template
    interface: Interface = "sql"


@dataclass(frozen=True)
class Combined:
    """The actions of one statement, in order. It is valid only as the action of a `Spelled`."""

    actions: tuple[Action, ...]


@dataclass(frozen=True)
class ReferenceWrite:
    """A row change that the model cannot replay. The same statement on plain copies gives the expected rows."""

    text: Template
    operation: Literal["insert", "overwrite", "update", "delete", "merge"]
    branch: str | None = None  # the target's slot in `text` must have the same branch


@dataclass(frozen=True)
class CreateAs:
    """CREATE TABLE AS SELECT. A plain table created from `query` gives the expected schema and rows."""

    text: Template
    query: Template  # the SELECT within `text`
    column_names: tuple[str, ...] = ()  # if `text` renames the query's columns
    # The layout that `text` requests; its schema is ignored. If None, the stored layout is accepted.
    definition: Create | None = None


@dataclass(frozen=True)
class DefineView:
    """Creates or replaces a view on any query. Derived probes skip it, and reference queries expand it."""

    text: Template
    query: Template  # the SELECT within `text`
    column_names: tuple[str, ...] = ()
    temporary: bool = False  # it exists only in the engine's session, where its `TableSlot` is an unqualified name


@dataclass(frozen=True)
class Opaque:
    """DDL or a procedure that the model cannot replay. The stored definition and history are accepted afterwards.

    If the table does not exist yet, the statement must create it. What was accepted is reported as not checked.
    """

    text: Template
    keeps_rows: bool = True  # the rows must be unchanged, by field id; otherwise the stored rows are accepted too
    interface: Interface = "sql"


@dataclass(frozen=True)
class SessionCommand:
    """A statement that changes no table, such as SET. The step's table is ignored."""

    text: Template


@dataclass(frozen=True)
class Deferred:
    """An action on a table whose schema is known only at run time, after `CreateAs` or `Opaque`."""

    identity: str  # identifies the action in the serialized plan, such as the statement or a digest of sample data
    resolve: Callable[[Struct], Action] = field(compare=False)  # takes the schema; may raise `InvalidPlanError`


@dataclass(frozen=True)
class Mark:
    """Names the current snapshot."""

    name: str


@dataclass(frozen=True)
class Prove:
    """Asserts that one of the inspector's facts does, or does not, hold for the stored files."""

    fact: str
    holds: bool = True


@dataclass(frozen=True)
class Check:
    """Every reader probes the table now: with the derived probes if `derive`, in `history`, and with `reads`."""

    derive: bool = True
    history: tuple[Point, ...] = ()
    reads: tuple[Read, ...] = ()
    reader: str | None = None  # only this engine
    direct: bool = False  # without workarounds
    cached: bool = False  # with the engine's default caches, which are otherwise disabled


@dataclass(frozen=True)
class Parallel:
    steps: tuple[Step, ...]


SchemaChange = AddColumn | DropColumn | RenameColumn | MoveColumn | Widen | MakeOptional | SetDefault | CommentColumn
RowChange = Insert | InsertFrom | Overwrite | Delete | Truncate | Update | Merge | EqualityDelete
TableChange = RenameTable | SetProperties | SetFormat | Upgrade | SetOrder | ChangeSpec
HistoryChange = CreateRef | DropRef | Rollback | FastForward | Maintain | Mark
Unmodelled = ReferenceWrite | CreateAs | DefineView | Opaque | SessionCommand
type Action = (
    Create
    | CreateView
    | Register
    | DropTable
    | SchemaChange
    | RowChange
    | TableChange
    | HistoryChange
    | PlantOrphan
    | Raw
    | Spelled
    | Combined
    | Unmodelled
    | Deferred
    | Prove
    | Check
    | Parallel
)


@dataclass(frozen=True)
class Step:
    action: Action
    table: str = MAIN_TABLE
    by: str = WRITER
    session: str | None = None
    rejected: bool = False  # it must fail, and change nothing
    location: SourceLocation | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    zone: str = "UTC"  # of every session
    filters: int = 6  # the budget of filter probes at each check
    labelled: bool = False  # every write names its engine in `by`, and counts as that engine's write, not as set-up
    # Of the first statement whose names could not be mapped. Only a stack that crossberg launched may run it.
    verbatim_location: SourceLocation | None = field(default=None, compare=False, repr=False)

    def flatten_steps(self) -> tuple[Step, ...]:
        return tuple(
            s for step in self.steps for s in (step.action.steps if isinstance(step.action, Parallel) else (step,))
        )


def unwrap_action(action: Action) -> Action:
    return action.action if isinstance(action, Spelled) else action


def get_template(action: Action) -> Template | None:
    """Return the statement of `action` if it is the user's own SQL, with table slots."""
    text = action.text if isinstance(action, Spelled | Unmodelled) else None
    return text if isinstance(text, Template) else None


def is_check_for_engine(step: Step, engine: str) -> bool:
    """Return whether `step` is a check in which `engine` reads anything."""
    check = step.action
    if not isinstance(check, Check) or check.reader not in {None, engine}:
        return False
    labels = [read.engines if isinstance(read, ReferenceQuery) else () for read in check.reads]
    return bool(check.derive or check.history) or not labels or any(not names or engine in names for names in labels)


def has_reference_query(plan: Plan) -> bool:
    checks = (step.action for step in plan.steps if isinstance(step.action, Check))
    return any(isinstance(read, ReferenceQuery) for check in checks for read in check.reads)


def is_observation(step: Step) -> bool:
    return isinstance(step.action, Check | Prove | Mark)
