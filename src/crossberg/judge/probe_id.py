"""Probe identifiers, with the formatter and the parser of their stored names.

Run files, signature files and `covers.probe` patterns store probe names, so every text in this module is frozen.
"""

import re
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Literal, cast, get_args

from crossberg.judge.verdicts import ProbeKind
from crossberg.model.probes import format_read_name
from crossberg.plan import steps
from crossberg.plan.reads import Aggregate, Join, Lineage, Metadata, Point, Query, Read, ReferenceQuery, Select


class Topic(Enum):
    """What a probe checks. Each value is the probe's base name, or the first words of it."""

    SCAN = "scan"
    SCHEMA = "schema"
    SELECT = "select"
    FILTER = "filter"
    AGGREGATE = "aggregate"
    JOIN = "join"
    METADATA = "metadata"
    LINEAGE = "row ids"
    QUERY = "query"
    STORED_TABLE = "stored table"
    STORED_SCHEMA = "stored schema"
    STORED_SETTINGS = "stored settings"
    STORED_LAYOUT = "stored layout"
    STORED_MANIFESTS = "stored manifests"
    STORED_ROWS = "stored rows"
    STORED_SNAPSHOTS = "stored snapshots"
    PROOF = "proof of"
    RACE = "race"
    WRITE = "write"  # the only probe of a write cell whose writer executed no step
    REMAINING_STEPS = "the remaining steps"
    ALL_STEPS = "all steps"
    ACTION = "<action>"  # the base name comes from `format_action_name`
    NOT_CHECKED = "not checked"  # names a part of the scenario that was executed but not judged, or was not executed
    OTHER = "<other>"  # the caller supplies the base name, as an audit does


_PART_SEPARATOR = " / "
_SETUP_PREFIX = "set-up, "
_REJECTED_PREFIX = "reject "
_ACTION_NAMES: dict[type, str] = {
    steps.AddColumn: "add column",
    steps.ChangeSpec: "change spec",
    steps.Check: "check",
    steps.Combined: "statement",
    steps.CommentColumn: "comment column",
    steps.Create: "create",
    steps.CreateRef: "create ref",
    steps.CreateView: "create view",
    steps.CreateAs: "create as",
    steps.Deferred: "deferred",
    steps.DefineView: "create view",
    steps.Delete: "delete",
    steps.DropColumn: "drop column",
    steps.DropRef: "drop ref",
    steps.DropTable: "drop table",
    steps.EqualityDelete: "equality delete",
    steps.FastForward: "fast forward",
    steps.Insert: "insert",
    steps.InsertFrom: "insert from",
    steps.MakeOptional: "make optional",
    steps.Mark: "mark",
    steps.Merge: "merge",
    steps.MoveColumn: "move column",
    steps.Opaque: "statement",
    steps.Overwrite: "overwrite",
    steps.Parallel: "parallel",
    steps.PlantOrphan: "plant orphan",
    steps.Prove: "prove",
    steps.Raw: "raw",
    steps.Register: "register",
    steps.RenameColumn: "rename column",
    steps.RenameTable: "rename table",
    steps.Rollback: "rollback",
    steps.SessionCommand: "statement",
    steps.SetDefault: "set default",
    steps.SetFormat: "set format",
    steps.SetOrder: "set order",
    steps.SetProperties: "set properties",
    steps.Truncate: "truncate",
    steps.Update: "update",
    steps.Upgrade: "upgrade",
    steps.Widen: "widen",
}
_TASK_NAMES: dict[str, str] = {task: task.replace("-", " ") for task in get_args(steps.Task)}
_NAME_PATTERN = re.compile(
    rf"(?P<setup>{_SETUP_PREFIX})?(?:step (?P<step>[1-9][0-9]*): )?"
    r"(?:(?P<point_kind>snapshot|time|tag|branch) (?P<point_name>.+?): |(?P<table>[^\s:]+): (?=stored ))?(?P<rest>.*)",
    re.DOTALL,
)
_TOPICS_SPLIT_BY_COLUMN = frozenset({Topic.SCAN, Topic.STORED_ROWS, Topic.STORED_MANIFESTS})
_TOPICS_SPLIT_BY_READ = frozenset({Topic.FILTER, Topic.AGGREGATE})
_DEFAULT_KINDS: dict[ProbeKind, set[Topic]] = {
    "schema": {Topic.SCHEMA},
    "scan": {Topic.SCAN, Topic.SELECT},
    "filter": {Topic.FILTER},
    "aggregate": {Topic.AGGREGATE},
    "metadata": {Topic.METADATA},
    "query": {Topic.JOIN, Topic.LINEAGE, Topic.QUERY, Topic.OTHER},
    "write": {Topic.ACTION, Topic.RACE, Topic.WRITE, Topic.REMAINING_STEPS, Topic.ALL_STEPS, Topic.NOT_CHECKED},
}


@dataclass(frozen=True)
class ProbeId:
    """Identifies a probe within its cell. `kind` and `read` take no part in equality, since names omit them."""

    topic: Topic
    kind: ProbeKind = field(compare=False)
    base_name: str  # such as `scan`, `filter id = 1` or `insert`
    step_index: int | None = None  # None if the name omits it, as it does for the only check of a plan
    at: Point | None = None  # the point in history that is read
    table: str | None = None  # the key of an inspected table other than the main table
    column: str | None = None  # the one column that failed, of a scan or of stored rows or manifests
    part: str | None = None  # the base name of the one part that failed, of a compound filter or aggregate
    is_setup: bool = False  # the step belongs to an actor other than the cell's writer
    read: Read | None = field(default=None, compare=False)  # None for a write, and for a parsed name

    @property
    def parent(self) -> ProbeId | None:
        """The compound probe that this probe is a column or part of, or None."""
        if self.column is None and self.part is None:
            return None
        return replace(self, column=None, part=None, read=None)

    def __str__(self) -> str:
        """Format the stored name."""
        labels = (None if self.step_index is None else f"step {self.step_index + 1}", self.at, self.table)
        prefix = _SETUP_PREFIX * self.is_setup + "".join(f"{label}: " for label in labels if label)
        return prefix + _PART_SEPARATOR.join(t for t in (self.base_name, self.column, self.part) if t is not None)


def parse_probe_name(name: str, kind: ProbeKind | None = None) -> ProbeId:
    """Parse a stored probe name, so that `str(parse_probe_name(name)) == name` for any text.

    Args:
        name: The stored name. An unrecognized base name gets `Topic.OTHER`.
        kind: The stored kind. By default it is inferred from the topic.
    """
    match = _NAME_PATTERN.fullmatch(name)
    assert match
    topic, base_name, column, part = _parse_topic(match["rest"]), match["rest"], None, None
    if topic in _TOPICS_SPLIT_BY_COLUMN and _PART_SEPARATOR in base_name:
        base_name, column = base_name.split(_PART_SEPARATOR, 1)
    # A filter's literal may contain the separator, but a part always repeats the topic.
    elif topic in _TOPICS_SPLIT_BY_READ and (index := base_name.find(f"{_PART_SEPARATOR}{topic.value} ")) >= 0:
        base_name, part = base_name[:index], base_name[index + len(_PART_SEPARATOR) :]
    point_kind = cast("Literal['snapshot', 'time', 'tag', 'branch'] | None", match["point_kind"])
    at = Point(point_kind, match["point_name"]) if point_kind else None
    step_index = int(match["step"]) - 1 if match["step"] else None
    kind = kind or _infer_kind(topic, at)
    return ProbeId(topic, kind, base_name, step_index, at, match["table"], column, part, bool(match["setup"]))


def _parse_topic(text: str) -> Topic:
    if text.removeprefix(_REJECTED_PREFIX) in {*_ACTION_NAMES.values(), *_TASK_NAMES.values()}:
        return Topic.ACTION
    return next((topic for topic in Topic if f"{text} ".startswith(f"{topic.value} ")), Topic.OTHER)


def _infer_kind(topic: Topic, at: Point | None) -> ProbeKind:
    kind = next((kind for kind, topics in _DEFAULT_KINDS.items() if topic in topics), None) or "stored"
    return "history" if at and kind in {"schema", "scan", "filter", "aggregate"} else kind


def create_probe_id(
    topic: Topic, step_index: int | None = None, *, kind: ProbeKind | None = None, at: Point | None = None
) -> ProbeId:
    """Create the id of a probe whose base name is the value of `topic`."""
    return ProbeId(topic, kind or _infer_kind(topic, at), topic.value, step_index, at)


def create_read_probe_id(read: Read, step_index: int | None = None, parent_read: Read | None = None) -> ProbeId:
    """Create the id of `read`, or with `parent_read` the id of `read` as one part of that compound read."""
    topic, at = _get_read_topic(read), read.source.at
    base_name, part = format_read_name(parent_read or read), format_read_name(read) if parent_read else None
    return ProbeId(topic, _infer_kind(topic, at), base_name, step_index, at, part=part, read=read)


def create_schema_probe_id(scan: Select, step_index: int | None = None) -> ProbeId:
    return replace(create_probe_id(Topic.SCHEMA, step_index, at=scan.source.at), read=scan)


def create_column_probe_id(read: Select, column: str, step_index: int | None = None) -> ProbeId:
    """Create the id of one `column` of a scan. `read` selects the key and that column."""
    return replace(create_probe_id(Topic.SCAN, step_index, at=read.source.at), column=column, read=read)


def create_stored_probe_id(topic: Topic, step_index: int, table_key: str, column: str | None = None) -> ProbeId:
    table = None if table_key == steps.MAIN_TABLE else table_key
    return replace(create_probe_id(topic, step_index), table=table, column=column)


def create_action_probe_id(step: steps.Step, step_index: int) -> ProbeId:
    return ProbeId(Topic.ACTION, "write", format_action_name(step), step_index)


def create_proof_probe_id(proof: steps.Prove, step_index: int) -> ProbeId:
    return ProbeId(Topic.PROOF, "stored", f"{Topic.PROOF.value} {'' if proof.holds else 'no '}{proof.fact}", step_index)


def format_action_name(step: steps.Step) -> str:
    action = steps.unwrap_action(step.action)
    match action:
        case steps.Maintain(task):
            name = _TASK_NAMES[task]
        case steps.ReferenceWrite(_, operation):
            name = operation
        case _:
            name = _ACTION_NAMES[type(action)]
    return _REJECTED_PREFIX * step.rejected + name


def _get_read_topic(read: Read) -> Topic:
    match read:
        case Select(_, paths, where):
            return Topic.FILTER if where else Topic.SELECT if paths else Topic.SCAN
        case Aggregate():
            return Topic.AGGREGATE
        case Join():
            return Topic.JOIN
        case Metadata():
            return Topic.METADATA
        case Lineage():
            return Topic.LINEAGE
        case Query() | ReferenceQuery():
            return Topic.QUERY
