"""Traits: tags for a table's types, format, layout, history and values. See docs/findings.md."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cache
from typing import get_args

from crossberg.model.replay import apply_step
from crossberg.model.state import CatalogState, TableState
from crossberg.model.transforms import SOURCE_TYPES
from crossberg.plan import steps
from crossberg.plan.layout import ALL_FORMATS
from crossberg.plan.reads import Aggregate, Query, Read, ReferenceQuery, Select
from crossberg.plan.steps import MAIN_TABLE, Action, Step
from crossberg.plan.types import (
    PRIMITIVES,
    TIMESTAMPS,
    InvalidPlanError,
    ListOf,
    MapOf,
    Primitive,
    Struct,
    Type,
    Value,
    find_field,
    get_type_name,
    walk_fields,
)
from crossberg.plan.values import DAY, SECOND, parse_date

Traits = frozenset[str]

ANY_ENGINE = "any-engine"  # the fault is in one engine, but shows on the others
TYPES = PRIMITIVES | {"struct", "list", "map"}
_ACTION_TRAITS: dict[type, str] = {
    steps.Create: "create",
    steps.Insert: "insert",
    steps.InsertFrom: "insert",
    steps.Overwrite: "overwrite",
    steps.Delete: "delete",
    steps.Truncate: "truncate",
    steps.Update: "update",
    steps.Merge: "merge",
    steps.EqualityDelete: "equality-delete",
    steps.RenameTable: "rename-table",
    steps.SetProperties: "set-properties",
    steps.SetFormat: "set-format",
    steps.Upgrade: "upgrade",
    steps.SetOrder: "set-order",
    steps.Widen: "widen",
    steps.MakeOptional: "make-optional",
    steps.SetDefault: "set-default",
    steps.CommentColumn: "comment",
    steps.CreateRef: "create-ref",
    steps.DropRef: "drop-ref",
    steps.Rollback: "rollback",
    steps.FastForward: "fast-forward",
    steps.CreateAs: "create-as-select",
    steps.CreateView: "create-view",
    steps.DefineView: "create-view",
    steps.Register: "register",
}
_COLUMN_VERBS = {
    steps.AddColumn: "add",
    steps.DropColumn: "drop",
    steps.RenameColumn: "rename",
    steps.MoveColumn: "move",
}
CHANGES = frozenset(
    {
        *_ACTION_TRAITS.values(),
        *(f"{verb}-{what}" for verb in _COLUMN_VERBS.values() for what in ("column", "field")),
        *get_args(steps.Task),
        *("add-partition", "drop-partition", "branch-write", "reuse-name", "rename-source", "drop-old-source"),
        "replace",
    }
)
_SETTINGS = {
    "merge-on-read": r"write\.\w+\.mode=merge-on-read",
    "copy-on-write": r"write\.\w+\.mode=copy-on-write",
    "bloom-filter": r"write\..*bloom.*",
    "codec": r"write\.\w+\.compression-codec=(?!zstd).*",
    "metrics-mode": r"write\.metadata\.metrics\..*",
    "name-mapping": r"schema\.name-mapping\..*",
}
_VALUES = ("null", "null-struct", "nan", "infinity", "negative-zero", "lowest", "emoji", "micros", "julian", "1969")
_KNOWN_TRAITS = frozenset(
    {
        *(*TYPES, *ALL_FORMATS, *CHANGES, *_SETTINGS, ANY_ENGINE, "v1", "v2", "v3"),
        *("partitioned", "nested-source", "sorted", "required", "required-field", "default", "odd-name", "fraction"),
        *(f"{transform}:{type_}" for transform, types in SOURCE_TYPES.items() for type_ in types),
        *(f"do:{change}" for change in CHANGES),
        *(f"value:{value}" for value in _VALUES),
        *(f"read:{probe}" for probe in ("scan", "filter", "aggregate", "history", "tag", "branch")),
    }
)
_QUERY_KINDS = {"filter": r"(?i)\bwhere\b", "aggregate": r"(?i)\b(count|min|max)\s*\("}
_GREGORIAN, _STANDARD_TIME = parse_date("1582-10-15"), parse_date("1900-01-01") * DAY


@dataclass(frozen=True)
class TableHistory:
    """A table, and the traits accumulated by its steps so far."""

    catalog_state: CatalogState = field(default_factory=CatalogState)
    traits: Traits = frozenset({ANY_ENGINE})
    _names: frozenset[tuple[str, ...]] = frozenset()  # every path that a field has ever had
    _sources: frozenset[int] = frozenset()  # source field ids of all its partition specs
    key: str = MAIN_TABLE

    @classmethod
    def from_steps(cls, applied_steps: Iterable[Step], key: str = MAIN_TABLE) -> TableHistory:
        history = cls(key=key)
        for step in applied_steps:
            history = history.apply_step(step)
        return history

    @property
    def table(self) -> TableState:
        return self.catalog_state.get_table(self.key)

    def apply_step(self, step: Step) -> TableHistory:
        """Return the history after `step`. Raise `InvalidPlanError` if the step is invalid here."""
        catalog_state = apply_step(self.catalog_state, step)
        if (
            steps.is_observation(step)
            or step.rejected
            or step.table != self.key
            or self.key not in catalog_state.tables
        ):
            return replace(self, catalog_state=catalog_state)
        table, changes = catalog_state.get_table(self.key), self.get_change_traits(step.action)
        actor_traits = {f"by:{step.by}", *[f"created-by:{step.by}"] * ("create" in changes)}
        return TableHistory(
            catalog_state,
            self.traits | changes | actor_traits | {*_get_table_traits(table), *_get_written_value_traits(step.action)},
            self._names | {path for path, _ in walk_fields(table.schema)},
            self._sources | {find_field(table.schema, path).id for f in table.spec for path in f.sources},
            self.key,
        )

    def get_change_traits(self, action: Action) -> Traits:
        traits = {_ACTION_TRAITS[type(action)]} if type(action) in _ACTION_TRAITS else set()
        if isinstance(action, steps.AddColumn | steps.DropColumn | steps.RenameColumn | steps.MoveColumn):
            path = (*action.parent, action.field.name) if isinstance(action, steps.AddColumn) else action.path
            traits.add(f"{_COLUMN_VERBS[type(action)]}-{'field' if len(path) > 1 else 'column'}")
        match action:
            case steps.Create():
                traits.update(["replace"] * action.replace + ["create-as-select"] * bool(action.select_from))
            case steps.ReferenceWrite(_, operation, branch):
                traits.update([operation, *["branch-write"] * bool(branch)])
            case steps.AddColumn(parent, added) if (*parent, added.name) in self._names:
                traits.add("reuse-name")
            case steps.RenameColumn(path, name):
                traits.update(["reuse-name"] * ((*path[:-1], name) in self._names))
                traits.update(["rename-source"] * self._contains_partition_source(path))
            case steps.DropColumn(path) if self._contains_partition_source(path):
                traits.add("drop-old-source")
            case steps.ChangeSpec(drop, add):
                traits.update(["drop-partition"] * bool(drop) + ["add-partition"] * bool(add))
            case steps.Insert(branch=str()) | steps.Delete(branch=str()):
                traits.add("branch-write")
            case steps.Maintain(task):
                traits.add(task)
        return frozenset(traits)

    def get_step_traits(self, step: Step) -> Traits:
        """Return the traits that hold while an engine executes `step`."""
        return self.apply_step(step).traits | {f"do:{change}" for change in self.get_change_traits(step.action)}

    def _contains_partition_source(self, path: tuple[str, ...]) -> bool:
        if not self.table.is_schema_known:
            return False
        column = find_field(self.table.schema, path)
        return not self._sources.isdisjoint({column.id, *(f.id for _, f in walk_fields(column.type))})


def get_read_traits(read: Read) -> Traits:
    sources = read.text.sources if isinstance(read, ReferenceQuery) else (read.source,)
    points = [trait for source in sources if source.at for trait in ("history", source.at.kind)]
    return frozenset(f"read:{trait}" for trait in (*_list_read_kinds(read), *points)) & _KNOWN_TRAITS


def _list_read_kinds(read: Read) -> list[str]:
    match read:
        case Aggregate():
            return ["aggregate"]
        case Select(where=where) if where:
            return ["filter"]
        case Query(text=text) | ReferenceQuery(text=text):
            return ["scan", *(kind for kind, pattern in _QUERY_KINDS.items() if re.search(pattern, str(text)))]
    return ["scan"]


def get_row_traits(rows: steps.Rows) -> Traits:
    """Return the `value:` traits of `rows`."""
    return frozenset(f"value:{trait}" for row in rows.rows for trait in _get_value_traits(row, rows.columns))


def get_state_traits(table: TableState, column_names: Collection[str] = ()) -> Traits:
    """Return the traits of the definition and rows of `table`, restricted to `column_names` if there are any."""
    indexes = [i for i, name in enumerate(table.schema.names) if not column_names or name in column_names]
    schema = Struct(tuple(table.schema.fields[index] for index in indexes))
    spec = tuple(partition for partition in table.spec if partition.sources[0][0] in schema.names)
    rows = tuple(tuple(row[index] for index in indexes) for row in table.get_rows())
    return get_row_traits(steps.Rows(schema, rows)).union(_get_table_traits(replace(table, schema=schema, spec=spec)))


def _get_table_traits(table: TableState) -> Iterator[str]:
    if table.view_of or table.view_definition or not table.is_schema_known:
        return
    yield from (table.format, f"v{table.version}", *["sorted"] * bool(table.order))
    for path, column in walk_fields(table.schema):
        yield get_type_name(column.type)
        if column.required and path[-1] != "key":
            yield "required-field" if len(path) > 1 else "required"
        if column.default is not None:
            yield "default"
        if not re.fullmatch("[a-z0-9_]+", path[-1]):
            yield "odd-name"
        if isinstance(column.type, Primitive) and len(column.type.args) == 2 and len(set(column.type.args)) == 1:
            yield "fraction"
    for partition in table.spec:
        yield from (
            "partitioned",
            f"{partition.transform}:{get_type_name(find_field(table.schema, partition.sources[0]).type)}",
        )
        if len(partition.sources[0]) > 1:
            yield "nested-source"
    for trait, pattern in _SETTINGS.items():
        if any(re.fullmatch(pattern, f"{key}={value}", re.DOTALL) for key, value in table.properties.items()):
            yield trait


def _get_written_value_traits(action: Action) -> Iterator[str]:
    if isinstance(action, steps.Insert) and action.named:
        yield from ("value:null", "value:null-struct")  # in the omitted columns
    match action:
        case (
            steps.Insert(rows)
            | steps.Overwrite(rows)
            | steps.Merge(rows)
            | steps.Update(rows)
            | steps.EqualityDelete(rows)
        ):
            yield from get_row_traits(rows)


def _get_value_traits(value: Value, type_: Type) -> Iterator[str]:
    match type_:
        case _ if value is None:
            yield from ("null", *["null-struct"] * isinstance(type_, Struct))
        case Struct(fields):
            yield from (
                trait for item, f in zip(value, fields, strict=True) for trait in _get_value_traits(item, f.type)
            )
        case ListOf(element):
            yield from (trait for item in value for trait in _get_value_traits(item, element.type))
        case MapOf(key, item):
            yield from (
                trait for k, v in value for trait in (*_get_value_traits(k, key.type), *_get_value_traits(v, item.type))
            )
        case Primitive(name, args):
            is_time = name in TIMESTAMPS or name == "time"
            conditions = {
                "nan": repr(value) == "nan",
                "infinity": repr(value) in {"inf", "-inf"},
                "negative-zero": repr(value) == "-0.0",
                "lowest": (name in {"int", "long"} and value in {-(2**31), -(2**63)})
                or (isinstance(value, Decimal) and value < 0 and value.as_tuple().digits == (9,) * args[0]),
                "emoji": name == "string" and max(value, default="") > "\uffff",
                "micros": is_time and value % 10**6 != 0,
                "julian": (name == "date" and value < _GREGORIAN) or (is_time and value < _STANDARD_TIME),
                "1969": is_time and value < 0 and (value > -SECOND or 0 < value % SECOND < 10**6),
            }
            yield from (trait for trait, is_present in conditions.items() if is_present)


def matches_traits(description: str, traits: Traits) -> bool:
    return all(not traits.isdisjoint(expand_trait_pattern(pattern)) for pattern in description.split())


@cache
def expand_trait_pattern(pattern: str) -> Traits:
    """Return the traits that match `pattern`: one or more globs separated by `|`."""
    traits: set[str] = set()
    for glob in pattern.split("|"):
        matching = {glob} if re.match("(created-)?by:", glob) else {t for t in _KNOWN_TRAITS if fnmatchcase(t, glob)}
        if not matching:
            raise InvalidPlanError(f"`{glob}` matches no table trait; docs/findings.md lists them")
        traits |= matching
    return frozenset(traits)
