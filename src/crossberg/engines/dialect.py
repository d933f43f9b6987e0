"""The SQL common to all engines. An engine's `dialect` module subclasses `Dialect` as `DIALECT`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, cast

from crossberg.components.instance import Endpoint
from crossberg.components.namespaces import split_name
from crossberg.engines import batches, decoder, releases
from crossberg.engines.batches import Batch, SelectText
from crossberg.engines.checksums import Digests
from crossberg.engines.client import Result
from crossberg.engines.java_errors import METASTORE_LIMITS
from crossberg.engines.scene import Scene, Substitute, Unaskable
from crossberg.errors import UsageError
from crossberg.judge.observations import Failed, Reason
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField
from crossberg.plan.parser import parse_type
from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.reads import (
    Aggregate,
    Interface,
    Join,
    Lineage,
    LiteralExtremes,
    LiteralFilter,
    Metadata,
    MetadataTable,
    Query,
    Read,
    Reference,
    ReferenceQuery,
    Select,
    Source,
)
from crossberg.plan.template import NameSlot, Part, Placeholder, TableSlot, Template
from crossberg.plan.types import (
    INT,
    STRING,
    Field,
    InvalidPlanError,
    Path,
    Primitive,
    Struct,
    Type,
    Value,
    find_field,
    get_type_name,
    map_fields,
)
from crossberg.plan.values import format_value


@dataclass(frozen=True)
class Command:
    text: str
    interface: Interface = "sql"


@dataclass(frozen=True)
class Detour:
    """A documented workaround by which an engine accesses a table under the name `alias`."""

    note: str
    text: str
    alias: str


@dataclass(frozen=True)
class StepWorkaround:
    """Marks a step that is not sent in the form that a user would try first."""

    note: str
    for_readers: bool = False  # only the other engines need it, to read the result


class Dialect(ABC):
    """Renders steps and reads in an engine's syntax, or in the closest syntax of its family if the engine has none.

    A dialect never decides what an engine supports: the statement is sent, and the engine's response is recorded.
    """

    OLDEST_VERSION: ClassVar[str | None] = None  # None if the syntax does not depend on the engine's version
    QUOTE: ClassVar[str]
    BACKSLASH_ESCAPES: ClassVar[bool] = False  # whether a backslash is an escape character in string literals
    REPORTED_TYPES: ClassVar[Mapping[str, str]]  # the engine's names for Iceberg's types, where they differ
    STAND_INS: ClassVar[Mapping[str, Type]] = {}  # the engine's documented substitutes for unsupported Iceberg types
    REASONS: ClassVar[Mapping[Reason, str]]  # patterns for the first line of an error; the first match wins
    UNRESOLVED_NAME: ClassVar[str | None] = None  # pattern for an unknown column, function, type, schema or catalog
    INVALID_USAGE: ClassVar[str | None] = None  # pattern for a property, argument or clause that is not valid
    # Patterns for errors that a server setting or size limit causes, each with an explanation that names it.
    SERVER_LIMITS: ClassVar[Mapping[str, str]] = {}
    MAX_STATEMENT_LENGTH: ClassVar[int | None] = 250_000  # in characters; a longer INSERT is split by rows
    ROW_ID: ClassVar[str] = "_row_id"
    MAX_CONCURRENT_STATEMENTS: ClassVar[int] = 3
    PUSHES_DOWN_IN_UNION: ClassVar[bool] = True  # each branch of a UNION ALL has its own scan and filter
    PULSE: ClassVar[str | None] = None  # a health check query on {catalog}, if the version query does not use it
    DIGESTS: ClassVar[Digests | None] = None  # checksum templates; an engine without them is excluded from audits

    def __init__(self, endpoint: Endpoint) -> None:
        """Create the dialect for the engine version of `endpoint`.

        Raises:
            UsageError: If that version is older than `OLDEST_VERSION`.
        """
        self.endpoint = endpoint
        if self.OLDEST_VERSION and self.release < releases.parse_release(self.OLDEST_VERSION):
            raise UsageError(
                f"{endpoint.instance.name} at {endpoint.host}:{endpoint.port} is {self._describe_version()}, "
                f"and crossberg supports {endpoint.instance.engine.title()} {self.OLDEST_VERSION} or later"
            )

    # Versions

    @cached_property
    def release(self) -> releases.Release:
        return releases.get_release(self.endpoint.instance)

    @cached_property
    def is_tested(self) -> bool:
        """Whether this project has run the dialect against this release, so that its syntax errors can be trusted."""
        return not self.OLDEST_VERSION or releases.is_tested_release(self.endpoint.instance)

    def get_version_notice(self) -> str | None:
        if self.is_tested:
            return None
        return (
            f"{self._describe_version()} was not run by the crossberg project. "
            "A syntax error on it is not confirmed: it is listed as not checked, and does not count as a gap."
        )

    def _describe_version(self) -> str:
        return f"{self.endpoint.instance.engine.title()} {releases.get_engine_version(self.endpoint.instance)}"

    # Engine-specific methods

    @abstractmethod
    def type_name(self, type_: Type) -> str: ...

    @abstractmethod
    def literal(self, value: Value, type_: Type) -> str: ...

    @abstractmethod
    def spell(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        """Render the statements for `action` on table `key`. Delegate standard SQL to `common`."""

    @abstractmethod
    def source(self, source: Source, scene: Scene) -> str: ...

    @abstractmethod
    def metadata_table(self, key: str, name: MetadataTable, scene: Scene) -> str: ...

    def lossless(self, expression: str, type_: Type) -> str:
        """Wrap `expression` so that the client receives its value without loss."""
        return expression

    def decode(self, raw: Any, type_: Type) -> Value:
        return decoder.decode_value(raw, type_)

    def detour(self, key: str, scene: Scene) -> Detour | None:
        return None

    def get_workaround(self, action: steps.Action, key: str, scene: Scene) -> StepWorkaround | None:
        """Return a workaround for each action for which `spell` avoids a bug or missing feature of the engine."""
        return None

    def render_set_zone(self, zone: str) -> str:
        """Render the statement that sets the time zone in a repro. In a real session, the client sets it."""
        return f"SET TIME ZONE {self.literal(zone, STRING)}"

    # Names and expressions

    def quote_identifier(self, name: str) -> str:
        return self.QUOTE + name.replace(self.QUOTE, self.QUOTE * 2) + self.QUOTE

    def render_path(self, path: Path) -> str:
        return ".".join(map(self.quote_identifier, path))

    def qualify_name(self, name: str, scene: Scene) -> str:
        return f"{self.endpoint.catalog}.{self.render_namespaced_name(name, scene)}"

    def render_namespaced_name(self, name: str, scene: Scene) -> str:
        return f"{self.render_namespace(scene)}.{self.render_name(name, scene)}"

    def render_namespace(self, scene: Scene) -> str:
        """Render the namespace as one identifier, in which dots separate the levels."""
        levels = split_name(scene.namespace)
        if self.endpoint.lake.type == "rest" and any("." in level for level in levels):
            raise Unaskable(f"the engine's SQL cannot name the namespace {scene.namespace}, since a level has a dot")
        return self.render_name(".".join(levels), scene)

    def render_name(self, name: str, scene: Scene) -> str:
        return self.quote_identifier(name) if scene.foreign or re.search(r"[$.-]", name) else name

    def render_table(self, key: str, scene: Scene) -> str:
        return self.qualify_name(scene.get_table_name(key), scene)

    def render_string(self, value: str) -> str:
        return self.literal(value, STRING)

    def render_column(self, field: Field, path: Path = ()) -> str:
        name, default = self.render_path((*path, field.name)), self.render_default_clause(field)
        return f"{name} {self.type_name(field.type)}{default}{' NOT NULL' * field.required}"

    def render_default_clause(self, field: Field) -> str:
        """Render the default of `field` with a leading space, or nothing if it has none."""
        return "" if field.default is None else f" DEFAULT {self.render_default(field.default, field.type)}"

    def render_cast_type(self, type_: Type) -> str:
        """Render a nested type for use in a cast: with `STAND_INS` applied, and without constraints."""
        return self.type_name(
            map_fields(type_, lambda f: Field(f.name, self.STAND_INS.get(get_type_name(f.type), f.type)))
        )

    def render_transform(self, field: PartitionField) -> str:
        arguments = [str(field.width)] * bool(field.width) + [self.render_path(path) for path in field.sources]
        return arguments[0] if field.transform == "identity" else f"{field.transform}({', '.join(arguments)})"

    def render_default(self, value: Value, type_: Type) -> str:
        return self.literal(value, type_)

    def render_condition(self, condition: Condition, operand: str) -> str:
        literals = [self.literal(value, condition.type) for value in condition.values]
        match condition.operator:
            case "IN" | "NOT IN":
                return f"{operand} {condition.operator} ({', '.join(literals)})"
            case "STARTS WITH":
                return f"{operand} LIKE {self.render_string(condition.values[0] + '%')}"
        return " ".join([operand, condition.operator, *literals])

    def render_where(self, predicate: Predicate) -> str:
        conditions = " AND ".join(self.render_condition(c, self.render_path(c.path)) for c in predicate)
        return f" WHERE {conditions}" if predicate else ""

    def render_row(self, row: Iterable[Value], columns: Struct) -> str:
        pairs = zip(row, columns.fields, strict=True)
        return f"({', '.join(self.literal(value, f.type) for value, f in pairs)})"

    def render_values(self, values: steps.Rows) -> str:
        return "VALUES " + ",\n  ".join(self.render_row(row, values.columns) for row in values.rows)

    def render_inline_table(self, values: steps.Rows, alias: str) -> str:
        return f"({self.render_values(values)}) AS {alias}({self.render_column_names(values.columns)})"

    def render_column_names(self, columns: Struct) -> str:
        return ", ".join(map(self.quote_identifier, columns.names))

    def render_branch(self, key: str, branch: str | None, scene: Scene) -> str:
        """Render the target of a write to `branch`, or to the table if `branch` is None."""
        return self.render_table(key, scene) + (f".branch_{branch}" if branch else "")

    # Steps

    def commands(self, action: steps.Action, key: str, scene: Scene) -> list[Command]:
        if template := steps.get_template(action):
            self.validate_custom_action(steps.unwrap_action(action), key, scene)
            if isinstance(action, steps.DefineView) and action.temporary:
                own_name = Substitute(scene.get_table_name(key), is_qualified=False)
                scene = replace(scene, substitutes={Source(key): own_name, **scene.substitutes})
            interface = action.interface if isinstance(action, steps.Spelled | steps.Opaque) else "sql"
            return [Command(self.render_template(template, key, scene), interface)]
        if isinstance(action, steps.Raw | steps.Spelled):
            return [Command(self.fill_placeholders(str(action.text), key, scene), action.interface)]
        return [Command(text) for text in self.spell(action, key, scene)]

    def validate_custom_action(self, action: steps.Action, key: str, scene: Scene) -> None:  # noqa: B027
        """Raise `Unaskable` if the user's own statement for `action` would not reach the shared catalog."""

    def render_create_as(self, key: str, version: int, query: str, scene: Scene) -> str:
        """Render the creation of an unpartitioned table from `query`."""
        text, *_ = self.spell(steps.Create(Struct(()), version=version, select_from=key), key, scene)
        return text.removesuffix(f"SELECT * FROM {self.render_table(key, scene)}") + query

    def common(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        table = self.render_table(key, scene)
        match action:
            case steps.Insert(values, named, branch):
                columns = f" ({self.render_column_names(values.columns)})" if named else ""
                return [f"INSERT INTO {self.render_branch(key, branch, scene)}{columns} {self.render_values(values)}"]
            case steps.InsertFrom(source, where):
                return [
                    f"INSERT INTO {table} SELECT * FROM {self.render_table(source, scene)}{self.render_where(where)}"
                ]
            case steps.Delete(where, branch):
                return [f"DELETE FROM {self.render_branch(key, branch, scene)}{self.render_where(where)}"]
            case steps.Truncate():
                return [f"TRUNCATE TABLE {table}"]
            case steps.Update(assignments, where):
                pairs = zip(assignments.columns.fields, *assignments.rows, strict=True)
                set_clause = ", ".join(
                    f"{self.quote_identifier(f.name)} = {self.literal(value, f.type)}" for f, value in pairs
                )
                return [f"UPDATE {table} SET {set_clause}{self.render_where(where)}"]
            case steps.Merge(values, matched):
                on, *others = map(self.quote_identifier, values.columns.names)
                update = "UPDATE SET " + ", ".join(f"{name} = s.{name}" for name in others or [on])
                source_columns = ", ".join(f"s.{name}" for name in (on, *others))
                return [
                    f"MERGE INTO {table} AS t USING {self.render_inline_table(values, 's')} ON t.{on} = s.{on}\n"
                    f"WHEN MATCHED THEN {update if matched == 'update' else 'DELETE'}\n"
                    f"WHEN NOT MATCHED THEN {self.render_merge_insert(values.columns)} VALUES ({source_columns})"
                ]
            case steps.CreateView(of):
                return [f"CREATE VIEW {table} AS SELECT * FROM {self.render_table(of, scene)}"]
            case steps.RenameTable(name):
                return [f"ALTER TABLE {table} RENAME TO {self.qualify_name(scene.add_prefix(name), scene)}"]
            case steps.DropTable():
                return [f"DROP TABLE {table}"]
            case steps.AddColumn(parent, field):
                return [f"ALTER TABLE {table} ADD COLUMN {self.render_column(field, parent)}"]
            case steps.DropColumn(path):
                return [f"ALTER TABLE {table} DROP COLUMN {self.render_path(path)}"]
            case steps.RenameColumn(path, name):
                return [f"ALTER TABLE {table} RENAME COLUMN {self.render_path(path)} TO {self.quote_identifier(name)}"]
            case steps.MoveColumn(path, after):
                position_clause = f"AFTER {self.quote_identifier(after)}" if after else "FIRST"
                return [f"ALTER TABLE {table} ALTER COLUMN {self.render_path(path)} {position_clause}"]
            case steps.MakeOptional(path):
                return [f"ALTER TABLE {table} ALTER COLUMN {self.render_path(path)} DROP NOT NULL"]
            case steps.SetDefault(path, value):
                default = self.render_default(value, find_field(scene.get_table(key).schema, path).type)
                return [f"ALTER TABLE {table} ALTER COLUMN {self.render_path(path)} SET DEFAULT {default}"]
            case steps.CreateRef(ref, at):
                origin = f" AS OF VERSION {scene.get_snapshot(key, at).id}" if at else ""
                return [f"ALTER TABLE {table} CREATE {ref.kind.upper()} {ref.name}{origin}"]
            case steps.DropRef(ref):
                return [f"ALTER TABLE {table} DROP {ref.kind.upper()} {ref.name}"]
        raise Unaskable(f"the dialect cannot render the action {type(action).__name__}")

    def render_merge_insert(self, columns: Struct) -> str:
        return f"INSERT ({self.render_column_names(columns)})"

    def fill_placeholders(self, text: str, key: str, scene: Scene) -> str:
        """Substitute names, locations and snapshots into a scenario's `text`. Unknown placeholders are unchanged."""
        tables = {key, *scene.catalog_state.tables, *scene.catalog_state.dropped}
        marked_snapshots = {
            p.name: (k, p) for k, t in scene.catalog_state.tables.items() for p in t.points if p.kind == "snapshot"
        }

        def replace_placeholder(match: re.Match[str]) -> str:
            match match[1].split("."):
                case ["namespace"]:  # an identifier if a table name follows, and otherwise the content of a string
                    return self.render_namespace(scene) if text.startswith(".", match.end()) else scene.namespace
                case ["catalog"]:
                    return self.endpoint.catalog
                case ["metastore"]:
                    if self.endpoint.lake.type != "hive":
                        raise Unaskable(
                            f"the placeholder {{metastore}} requires catalog type hive, not {self.endpoint.lake.type}"
                        )
                    return self.endpoint.lake.properties["uri"]
                case ["folder"]:
                    return scene.namespace_location
                case [name] if name in tables:
                    return self.render_table(name, scene)
                case [name, "name"] if name in tables:
                    return scene.get_table_name(name)
                case [name, "location"] if name in tables:
                    return entry.location if (entry := scene.catalog_entries.get(name)) else scene.get_location(name)
                case [name, "id" | "millis" as part] if name in marked_snapshots:
                    return str(getattr(scene.get_snapshot(*marked_snapshots[name]), part))
            return match[0]

        return re.sub(r"\{([\w.]+)\}", replace_placeholder, text)

    def render_template(self, template: Template, key: str, scene: Scene) -> str:
        """Render the user's SQL, with `scene.substitutes` in place of the tables that have one."""

        def render_part(part: Part, next_part: Part) -> str:
            match part:
                case Placeholder("namespace") if isinstance(next_part, str) and next_part.startswith("."):
                    return self.render_namespace(scene)
                case TableSlot():
                    return self._render_table_slot(part, scene)
                case NameSlot(table):
                    names = (s.name for source, s in scene.substitutes.items() if source.table == table)
                    return next(names, None) or scene.get_table_name(table)
                case Placeholder("prefix"):
                    return scene.prefix
                case Placeholder(name):
                    return self.fill_placeholders(f"{{{name}}}", key, scene)
            return part

        return "".join(map(render_part, template.parts, (*template.parts[1:], ""), strict=False))

    def _render_table_slot(self, slot: TableSlot, scene: Scene) -> str:
        key = slot.source.table
        if slot.metadata_table:
            return self.metadata_table(key, cast("MetadataTable", slot.metadata_table), scene) + slot.clause
        if substitute := scene.substitutes.get(slot.source):
            return self.qualify_name(substitute.name, scene) if substitute.is_qualified else substitute.name
        if scene.is_temporary_view(key):
            return scene.get_table_name(key)
        if slot.source.at and not slot.clause:
            return self.source(slot.source, scene)
        return self.render_table(key, scene) + slot.clause

    # Reads

    def render_time_travel(self, source: Source, scene: Scene, by_version: str, by_time: str) -> str:
        """Implement `source` for an engine whose time travel clause follows the table name."""
        table, point = self.render_table(source.table, scene), source.at
        if point is None:
            return table
        if point.kind in {"tag", "branch"}:
            return f"{table} {by_version} {self.render_string(point.name)}"
        snapshot = scene.get_snapshot(source.table, point)
        if point.kind == "time":
            return f"{table} {by_time} {self.literal(snapshot.millis * 10**6, Primitive('timestamptz'))}"
        return f"{table} {by_version} {snapshot.id}"

    def render_select(self, read: Select | Aggregate, columns: Struct, scene: Scene) -> SelectText:
        if isinstance(read, Aggregate):
            expressions = [f"{f}({self.render_path(p)})" for p in read.paths for f in ("count", "min", "max")] or [
                "count(*)"
            ]
            rest = ""
        else:
            expressions = [self.render_path(path) for path in read.paths or [(name,) for name in columns.names]]
            rest = self.render_where(read.where)
        outputs = tuple(self.lossless(e, f.type) for e, f in zip(expressions, columns.fields, strict=True))
        return SelectText(outputs, f"FROM {self.source(read.source, scene)}{rest}", columns)

    def is_selectable_directly(self, columns: Struct) -> bool:
        """Return whether `lossless` leaves all of `columns` unchanged."""
        return all(self.lossless("", f.type) == "" for f in columns.fields)

    def read(self, read: Read, columns: Struct, scene: Scene) -> Command:
        """Render `read`. `columns` is the schema of the expected result."""
        match read:
            case Select(source, (), where) if self.is_selectable_directly(columns):
                return Command(f"SELECT * FROM {self.source(source, scene)}{self.render_where(where)}")
            case Select() | Aggregate():
                return Command(str(self.render_select(read, columns, scene)))
            case Join(source, other, on):
                sides = zip("ab", (source, other), columns.fields, strict=True)
                first_columns = (
                    self.lossless(f"{side}.{self._render_first_column(s, scene)}", f.type) for side, s, f in sides
                )
                return Command(
                    f"SELECT {', '.join(first_columns)} FROM {self.source(source, scene)} a "
                    f"JOIN {self.source(other, scene)} b ON a.{self.render_path(on)} = b.{self.render_path(on)}"
                )
            case Metadata(source, name):
                return Command(self.render_metadata_query(source.table, name, scene))
            case Lineage(source):
                first_column = self._render_first_column(source, scene)
                return Command(f"SELECT {first_column}, {self.render_row_id()} FROM {self.source(source, scene)}")
            case Query(source, _, text, interface):
                return Command(self.fill_placeholders(text, source.table, scene), interface)
            case ReferenceQuery(source, _, template):
                return Command(self.render_template(template, source.table, scene))

    def render_row_id(self) -> str:
        return self.ROW_ID

    def _render_first_column(self, source: Source, scene: Scene) -> str:
        return self.quote_identifier(scene.get_table(source.table).schema.names[0])

    def render_metadata_query(self, key: str, name: MetadataTable, scene: Scene) -> str:
        state, table = scene.get_table(key), self.metadata_table(key, name, scene)
        extra_ids = ", ".join(map(str, scene.get_extra_snapshot_ids(key)))
        # Always include WHERE: a parse error quotes the next token, and its signature must not vary by writer.
        snapshot_filter = f" WHERE snapshot_id NOT IN ({extra_ids})" if extra_ids else " WHERE true"
        manifest_filter = f" WHERE added_snapshot_id NOT IN ({extra_ids})" if extra_ids else " WHERE true"
        # Qualifies `partition.*`, in which `partition` would otherwise be parsed as a table name.
        table_alias = self.quote_identifier(table.rpartition(".")[2].strip(self.QUOTE))
        partition_counts = self.render_partition_counts([f.sources[0] for f in state.spec])
        return {
            "snapshots": f"SELECT snapshot_id, operation = 'append' FROM {table}{snapshot_filter}",
            "history": f"SELECT snapshot_id, is_current_ancestor FROM {table}{snapshot_filter}",
            # A snapshot may add any number of manifests. The second SELECT adds a row for one that is listed twice.
            "manifests": f"SELECT DISTINCT added_snapshot_id FROM {table}{manifest_filter}\nUNION ALL "
            f"SELECT added_snapshot_id FROM {table} GROUP BY added_snapshot_id, path HAVING count(*) > 1",
            "files": f"SELECT upper(file_format), sum(record_count) FROM {table} GROUP BY upper(file_format)",
            "partitions": f"SELECT {table_alias}.{partition_counts} FROM {table}",
            "refs": f"SELECT name, type, snapshot_id FROM {table}",
        }[name]

    def render_partition_counts(self, sources: list[Path]) -> str:
        """Select the partition values and row count by position, since partition field names vary by writer."""
        return f"{self.quote_identifier('partition')}.*, record_count" if sources else "record_count"

    def reference(self, reference: Reference) -> str:
        match reference:
            case LiteralFilter(condition, values):
                rows = create_numbered_rows(condition.type, enumerate(values))
                return (
                    f"SELECT n FROM {self.render_inline_table(rows, 'r')} WHERE {self.render_condition(condition, 'v')}"
                )
            case LiteralExtremes(type_, orderings):
                rows = create_numbered_rows(
                    type_, ((n, value) for n, ordering in enumerate(orderings) for value in ordering)
                )
                return f"SELECT min(v), max(v) FROM {self.render_inline_table(rows, 'r')} GROUP BY n"

    def render_literal_table(self, values: steps.Rows) -> str:
        """Render a query that returns `values` with exactly their types. It may have no rows."""
        rows = values.rows or ((None,) * len(values.columns.fields),)
        outputs = ", ".join(self.render_typed_column(f) for f in values.columns.fields)
        where = "" if values.rows else " WHERE 1 = 0"
        return f"SELECT {outputs} FROM {self.render_inline_table(replace(values, rows=rows), 'v')}{where}"

    def render_typed_column(self, field: Field) -> str:
        """Select a column of an inline table, whose inferred type can be narrower than `field.type`."""
        name, type_ = self.quote_identifier(field.name), self.STAND_INS.get(get_type_name(field.type), field.type)
        return f"CAST({name} AS {self.render_cast_type(type_)}) AS {name}"

    def decode_untyped(self, raw: Any, reported_type: str) -> Any:
        """Convert a value whose reported type is not an Iceberg type to lists, dicts and scalars."""
        return raw

    def render_describe(self, source: Source, columns: Struct, scene: Scene) -> str | None:
        """Render a statement that returns the schema, or None if the scan's result already shows it."""
        return None if self.is_selectable_directly(columns) else f"SELECT * FROM {self.source(source, scene)} LIMIT 0"

    def parse_schema(self, result: Result) -> Struct:
        return Struct(tuple(Field(name, parse_type(text, self.REPORTED_TYPES)) for name, text in result.columns))

    def format_for_display(self, raw: Any, reported_type: str) -> str:
        """Format a value for the SQL prompt, where `reported_type` need not be an Iceberg type."""
        try:
            type_ = parse_type(reported_type, self.REPORTED_TYPES)
            return raw if isinstance(raw, str) and type_ == STRING else format_value(self.decode(raw, type_), type_)
        except InvalidPlanError, ValueError, TypeError, KeyError, ArithmeticError:
            return str(raw)

    def batches(self, probes: Sequence[tuple[Select | Aggregate, Struct]], scene: Scene) -> list[Batch]:
        """Group `probes`, which read one source, into batches. A probe that is in no batch is sent on its own."""
        return [
            batches.create_union_batch(
                [(n, self.render_select(read, columns, scene)) for n, (read, columns) in enumerate(probes)]
            )
        ]

    def classify_error(self, message: str) -> Reason:
        first_line = message.partition("\n")[0]
        return next((reason for reason, pattern in self.REASONS.items() if re.search(pattern, first_line)), "failed")

    def create_failure(self, message: str) -> Failed:
        """Create the observation of a statement to which the engine responded with the error `message`."""
        reason = self.classify_error(message)
        return Failed(reason, message, is_confirmed=reason != "syntax" or self.is_tested)

    def is_unresolved_name(self, message: str) -> bool:
        """Return whether `message` reports that an object named in the statement does not exist."""
        first_line = message.partition("\n")[0]
        return self.classify_error(message) == "missing" or bool(
            self.UNRESOLVED_NAME and re.search(self.UNRESOLVED_NAME, first_line)
        )

    def is_invalid_usage(self, message: str) -> bool:
        """Return whether `message` rejects how the statement is written, although the engine could parse it."""
        return bool(self.INVALID_USAGE and re.search(self.INVALID_USAGE, message.partition("\n")[0]))

    def find_server_limit(self, message: str) -> str | None:
        """Return the explanation of the setting or size limit that caused `message`, if any."""
        first_line = message.partition("\n")[0]
        limits = {**self.SERVER_LIMITS, **METASTORE_LIMITS}
        return next((text for pattern, text in limits.items() if re.search(pattern, first_line)), None)


def get_iceberg_properties(action: steps.Create) -> dict[str, str]:
    return {"format-version": str(action.version), "write.format.default": action.format, **dict(action.properties)}


def get_changed_properties(action: steps.SetProperties | steps.SetFormat | steps.Upgrade) -> dict[str, str]:
    match action:
        case steps.SetFormat(format_):
            return {"write.format.default": format_}
        case steps.Upgrade(version):
            return {"format-version": str(version)}
    return dict(action.properties)


def get_changed_spec(action: steps.ChangeSpec, key: str, scene: Scene) -> list[PartitionField]:
    return [f for f in (*scene.get_table(key).spec, action.add) if f and f != action.drop]


def create_numbered_rows(type_: Type, pairs: Iterable[tuple[int, Value]]) -> steps.Rows:
    """Create literal rows with the columns `n` (number) and `v` (value)."""
    return steps.Rows(Struct((Field("n", INT), Field("v", type_))), tuple(pairs))


def format_float(value: float) -> str:
    """Format `value` in the notation that Java parses."""
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(repr(value), repr(value))
