"""The `Table` handle that a scenario function receives."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path as FilePath
from pathlib import PurePath
from typing import Literal

from crossberg.judge.reads import judge_rows
from crossberg.judge.stored import FACTS
from crossberg.language.arguments import validate_public_methods
from crossberg.language.conditions import EVERY_ROW, SIMPLE_CONDITION_RULE, Where, find_column_type, validate_comparable
from crossberg.language.placeholders import validate_text
from crossberg.language.properties import PropertyValue, parse_properties
from crossberg.language.queries import parse_reference_query
from crossberg.language.recorder import StepRecorder, validate_actor, validate_engine_name
from crossberg.language.samples.loader import Frame, load_file, load_frame
from crossberg.language.validation import validate_row_count, validate_schema
from crossberg.model.answers import ExpectedResult
from crossberg.model.rows import make_columns_optional
from crossberg.plan import reads, steps
from crossberg.plan.layout import ALL_FORMATS, PartitionField
from crossberg.plan.parser import parse_column, parse_columns, parse_order, parse_path, parse_spec, parse_type
from crossberg.plan.predicates import Predicate
from crossberg.plan.reads import Interface, MetadataTable, Point, Source
from crossberg.plan.template import Part, TableSlot, Template, parse_template
from crossberg.plan.types import Field, InvalidPlanError, Path, Struct, find_field, format_path, walk_fields
from crossberg.plan.values import coerce_value

RowLiteral = Sequence[object] | Mapping[str, object]  # a row, as written in a scenario
SampleData = str | PurePath | Frame  # a string is a path
Block = AbstractContextManager[None]


def _coerce_rows(columns: Struct, rows: Collection[RowLiteral]) -> steps.Rows:
    validate_row_count(len(rows), columns, "the step")
    return steps.Rows(columns, tuple(coerce_value(row, columns) for row in rows))


def _require_not_empty(argument: Collection[object], method: str, description: str) -> None:
    if not argument:
        raise InvalidPlanError(f"t.{method}() needs at least one {description}")


def _find_top_level_column(schema: Struct, name: str) -> Field:
    if name not in schema.indexes and any(format_path(path) == name for path, _ in walk_fields(schema)):
        raise InvalidPlanError(f"{name!r} is a nested field, and this step takes only top-level columns")
    return find_field(schema, (name,))


def _bind_condition(where: Where | str, schema: Struct) -> Predicate | None:
    """Return the model's predicate for `where`, or None if only an engine can evaluate it."""
    if isinstance(where, Where):
        return where.bind_schema(schema)
    from crossberg.language.sql_conditions import bind_condition

    return bind_condition(where, schema)


def _bind_simple_condition(where: Where | str, schema: Struct, context: str) -> Predicate:
    if (predicate := _bind_condition(where, schema)) is None:
        raise InvalidPlanError(f"in {context}, {SIMPLE_CONDITION_RULE}, unlike {where!r}; use t.sql() or t.query()")
    return predicate


def _get_branch_name(branch: Point) -> str:
    if branch.kind != "branch":
        raise InvalidPlanError(f"branch must be the result of t.branch(), not {branch}")
    return branch.name


def _validate_name(name: str) -> str:
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise InvalidPlanError(f"the name {name!r} must be lower-case letters, digits and underscores")
    return name


@validate_public_methods
class Table:
    """Records steps, without I/O. docs/scenarios.md has an example of each method."""

    def __init__(self, recorder: StepRecorder, key: str, format: str, version: int) -> None:
        self._recorder, self._key = recorder, key
        self.format, self.version = format, version

    @property
    def _schema(self) -> Struct:
        return self._recorder.catalog_state.get_table(self._key).schema

    def _record_action(self, action: steps.Action, by: str | None = None) -> None:
        self._recorder.record_action(self._key, action, by)

    def _create_values(self, rows: Sequence[RowLiteral | SampleData], columns: Struct | None = None) -> steps.Rows:
        columns = columns or self._schema
        match rows:
            case []:
                raise InvalidPlanError("rows must contain at least one row")
            case [str() | PurePath() as path]:
                return load_file((self._recorder.scenario_file or FilePath()).parent / path, columns)
            case [Frame() as frame]:
                return load_frame(frame, columns)
        literals = [row for row in rows if isinstance(row, Sequence | Mapping) and not isinstance(row, str)]
        if len(literals) < len(rows):
            raise InvalidPlanError("a file, DataFrame or Arrow table must be the only row argument; a row is a tuple")
        return _coerce_rows(columns, literals)

    def _create_statement(self, *parts: Part, where: Where | str) -> Template:
        """Return `parts`, followed by a WHERE clause with the SQL text `where`."""
        catalog_state, text = self._recorder.catalog_state, str(where).strip().rstrip(";")
        validate_text(text, "sql", self._key, catalog_state)
        return Template((*parts, " WHERE ", *parse_template(text, catalog_state.tables).parts))

    def _select_columns(self, names: Collection[str]) -> Struct:
        if not names or len(set(names)) < len(names):
            raise InvalidPlanError(f"expected one or more distinct column names, not {list(names)}")
        return Struct(tuple(_find_top_level_column(self._schema, name) for name in names))

    def _record_reads(self, *probe_reads: reads.Read, reader: str | None = None) -> None:
        reader = None if reader is None else validate_engine_name(reader)
        self._recorder.record_observation(self._key, steps.Check(False, reads=probe_reads, reader=reader))

    def _get_schema(self, at: Point | None = None) -> Struct:
        catalog_state = self._recorder.catalog_state
        if (
            at is None
            and (table := catalog_state.dropped.get(self._key) or catalog_state.get_table(self._key)).view_of is None
        ):
            return table.schema
        return catalog_state.get_contents(Source(self._key, at))[0]

    def _resolve_paths(self, text: str, at: Point | None, is_compared: bool = False) -> tuple[Path, ...]:
        paths = _parse_paths(text)
        schema = self._get_schema(at)
        for path in paths:
            type_ = find_column_type(schema, path)
            if is_compared:
                validate_comparable(type_, path)
        return paths

    def _resolve_setting[T](self, name: str, argument: T | None, from_properties: T | None, default: T) -> T:
        """Resolve the setting `name` of a new table from its argument, its properties, or the variant's `default`."""
        if from_properties is None:
            return default if argument is None else argument
        if argument is not None and argument != from_properties:
            raise InvalidPlanError(f"{name}={argument!r} contradicts properties, which set it to {from_properties!r}")
        is_varied = self._key == steps.MAIN_TABLE and name in self._recorder.varied_axes
        if argument is None and is_varied and default != from_properties:
            raise InvalidPlanError(
                f"properties set the {name} to {from_properties!r}, so this variant would not test {default!r}; "
                f"remove the property, or {name}s= from @scenario"
            )
        return from_properties

    def other(self, name: str) -> Table:
        """Return another table in the same plan. It is probed only when you call its `check`."""
        return Table(self._recorder, _validate_name(name), self.format, self.version)

    # Step options

    def given(self, by: str = steps.SETUP) -> Block:
        """Mark the enclosed steps as set-up, executed by the set-up engine, or `by` an engine or LIBRARY."""
        return self._recorder.create_block("given", by=validate_actor(by))

    def session(self, name: str) -> Block:
        """Run the enclosed steps and checks on one connection, which stays open until the plan ends."""
        if not name:
            raise InvalidPlanError("the name of a session must not be empty")
        return self._recorder.create_block("session", session=name)

    def rejects(self) -> Block:
        """Require each enclosed step to fail and change nothing."""
        return self._recorder.create_block("rejects", rejected=True)

    def spelled(self, text: str, interface: Interface = "sql") -> Block:
        """Send `text` to the engine in place of the enclosed step, which only the model applies."""
        return self._recorder.create_block("spelled", custom_statement=(text, interface))

    def parallel(self) -> Block:
        """Run the enclosed steps concurrently, each on its own connection."""
        return self._recorder.create_block("parallel")

    def sql(self, text: str, *, interface: Interface = "sql", changes_rows: bool = True, by: str | None = None) -> None:
        """Send `text` verbatim. Unless `changes_rows` is false, the next call must be `expect`."""
        self._record_action(steps.Raw(text, interface), by)
        if changes_rows and not self._recorder.options.rejected:
            self._recorder.pending_raw_table = self._key

    # Tables

    def create(
        self,
        columns: str | Table,
        *,
        partition: str = "",
        order: str = "",
        properties: Mapping[str, PropertyValue] | None = None,
        defaults: Mapping[str, object] | None = None,
        comment: str | None = None,
        format: str | None = None,
        version: int | None = None,
        located: bool = False,
        replace: bool = False,
        plain: bool = False,
        by: str | None = None,
    ) -> None:
        """Create the table. If `columns` is a table, use CREATE TABLE AS SELECT from it."""
        if format == steps.DEFAULT_FORMAT or version == steps.DEFAULT_VERSION:  # only SQL scenarios use these
            raise InvalidPlanError(
                f"invalid format {format!r} or version {version}; "
                f"the formats are {', '.join(ALL_FORMATS)}, and the format versions 1, 2 and 3"
            )
        source = columns._key if isinstance(columns, Table) else None
        schema = make_columns_optional(columns._schema) if isinstance(columns, Table) else parse_columns(columns)
        parsed = parse_properties(properties or {})
        ordinary = dict(parsed.ordinary)
        property_comment = ordinary.pop("comment", None)
        action = steps.Create(
            _apply_defaults(schema, defaults or {}),
            self._resolve_setting("format", format, parsed.format, self.format),
            self._resolve_setting("version", version, parsed.version, self.version),
            parse_spec(partition),
            parse_order(order),
            tuple(ordinary.items()),
            self._resolve_setting("comment", comment, property_comment, None),
            located,
            replace,
            source,
            plain,
        )
        self._record_action(action, by)

    def create_view(self, of: Table) -> None:
        self._record_action(steps.CreateView(of._key))

    def register(self, of: Table) -> None:
        """Register this table from the current metadata file of `of`."""
        self._record_action(steps.Register(of._key))

    def rename(self, name: str) -> None:
        self._record_action(steps.RenameTable(_validate_name(name)))

    def drop(self, *, by: str | None = None) -> None:
        self._record_action(steps.DropTable(), by)

    def set_properties(self, properties: Mapping[str, PropertyValue]) -> None:
        """Set table properties. `format-version` and `write.format.default` become `upgrade` and `set_format`."""
        parsed, table = parse_properties(properties), self._recorder.catalog_state.get_table(self._key)
        if not (parsed.ordinary or parsed.format or parsed.version):
            raise InvalidPlanError("t.set_properties() needs at least one property that engines do not generate")
        if table.comment and "comment" in properties:
            raise InvalidPlanError("t.set_properties() cannot change the comment that t.create() set")
        actions: list[steps.Action] = []
        if parsed.version and parsed.version != table.version:
            actions.append(steps.Upgrade(parsed.version))
        if parsed.format:
            actions.append(steps.SetFormat(parsed.format))
        if parsed.ordinary:
            actions.append(steps.SetProperties(parsed.ordinary))
        if len(actions) > 1 and self._recorder.options.rejected:
            raise InvalidPlanError(
                "inside t.rejects(), set 'format-version' and 'write.format.default' in separate calls"
            )
        for action in actions:
            self._record_action(action)

    def set_format(self, format: str) -> None:
        self._record_action(steps.SetFormat(format))

    def set_order(self, order: str) -> None:
        self._record_action(steps.SetOrder(parse_order(order)))

    def upgrade(self, version: int) -> None:
        self._record_action(steps.Upgrade(version))

    # Evolution

    def add_column(self, column: str, *, default: object = None) -> None:
        parent, field = parse_column(column)
        value = coerce_value(default, field.type)
        self._record_action(steps.AddColumn(parent, replace(field, default=value, initial=value)))

    def drop_column(self, column: str) -> None:
        self._record_action(steps.DropColumn(parse_path(column)))

    def rename_column(self, column: str, name: str) -> None:
        self._record_action(steps.RenameColumn(parse_path(column), name))

    def move_column(self, column: str, *, after: str | None = None) -> None:
        """Move `column` after the column `after`, or to the front by default."""
        self._record_action(steps.MoveColumn(parse_path(column), after))

    def widen(self, column: str, type: str) -> None:
        self._record_action(steps.Widen(parse_path(column), parse_type(type)))

    def make_optional(self, column: str) -> None:
        self._record_action(steps.MakeOptional(parse_path(column)))

    def set_default(self, column: str, value: object) -> None:
        path = parse_path(column)
        self._record_action(steps.SetDefault(path, coerce_value(value, find_field(self._schema, path).type)))

    def comment_column(self, column: str, comment: str) -> None:
        self._record_action(steps.CommentColumn(parse_path(column), comment))

    def add_partition_field(self, field: str) -> None:
        self._record_action(steps.ChangeSpec(add=_parse_partition_field(field)))

    def drop_partition_field(self, field: str) -> None:
        self._record_action(steps.ChangeSpec(drop=_parse_partition_field(field)))

    def replace_partition_field(self, old: str, new: str) -> None:
        self._record_action(steps.ChangeSpec(_parse_partition_field(old), _parse_partition_field(new)))

    # Rows

    def insert(
        self,
        *rows: RowLiteral | SampleData,
        columns: Collection[str] = (),
        types: str | None = None,
        branch: Point | None = None,
        by: str | None = None,
    ) -> None:
        """Insert `rows`, or the rows of one file, DataFrame or Arrow table.

        `types` gives the values other types than their columns, for use inside `rejects`.
        """
        value_columns = parse_columns(types) if types else self._select_columns(columns) if columns else None
        self._record_action(
            steps.Insert(
                self._create_values(rows, value_columns), bool(columns), _get_branch_name(branch) if branch else None
            ),
            by,
        )

    def insert_from(self, source: Table, where: Where | str = EVERY_ROW) -> None:
        if (predicate := _bind_condition(where, source._schema)) is not None:
            self._record_action(steps.InsertFrom(source._key, predicate))
        else:
            target, origin = TableSlot(Source(self._key)), TableSlot(Source(source._key))
            text = self._create_statement("INSERT INTO ", target, " SELECT * FROM ", origin, where=where)
            self._record_action(steps.ReferenceWrite(text, "insert"))

    def overwrite(self, *rows: RowLiteral | SampleData, where: Where | str = EVERY_ROW, dynamic: bool = False) -> None:
        predicate = _bind_simple_condition(where, self._schema, "t.overwrite()")
        spec = self._recorder.catalog_state.get_table(self._key).spec
        if any(c.operator != "=" or PartitionField("identity", (c.path,)) not in spec for c in predicate):
            raise InvalidPlanError("t.overwrite(): where must only test identity partition columns for equality")
        self._record_action(steps.Overwrite(self._create_values(rows), predicate, dynamic))

    def delete(self, where: Where | str = EVERY_ROW, *, branch: Point | None = None, by: str | None = None) -> None:
        action: steps.Action
        if branch:
            predicate = _bind_simple_condition(where, self._schema, "t.delete(branch=)")
            action = steps.Delete(predicate, _get_branch_name(branch))
        elif (modelled := _bind_condition(where, self._schema)) is not None:
            action = steps.Delete(modelled)
        else:
            text = self._create_statement("DELETE FROM ", TableSlot(Source(self._key)), where=where)
            action = steps.ReferenceWrite(text, "delete")
        self._record_action(action, by)

    def truncate(self) -> None:
        self._record_action(steps.Truncate())

    def update(self, values: Mapping[str, object], where: Where | str = EVERY_ROW, *, by: str | None = None) -> None:
        assignments = self._create_values([values], self._select_columns(values))
        self._record_action(steps.Update(assignments, _bind_simple_condition(where, self._schema, "t.update()")), by)

    def merge(self, *rows: RowLiteral | SampleData, matched: Literal["update", "delete"] = "update") -> None:
        """Match `rows` on the first column, and insert those that match no row."""
        self._record_action(steps.Merge(self._create_values(rows), matched))

    def equality_delete(self, *rows: RowLiteral, columns: Collection[str]) -> None:
        self._record_action(
            steps.EqualityDelete(self._create_values(rows, self._select_columns(columns))), steps.LIBRARY
        )

    # History and maintenance

    def snapshot(self, name: str | None = None) -> Point:
        """Return a handle to the current snapshot. Its `.time` refers to the time of that commit."""
        name = _validate_name(name or f"s{self._recorder.snapshot_count + 1}")
        self._recorder.record_observation(self._key, steps.Mark(name))
        return Point("snapshot", name)

    def tag(self, name: str, at: Point | None = None) -> Point:
        self._record_action(steps.CreateRef(ref := Point("tag", _validate_name(name)), at))
        return ref

    def branch(self, name: str, at: Point | None = None) -> Point:
        self._record_action(steps.CreateRef(ref := Point("branch", _validate_name(name)), at))
        return ref

    def drop_ref(self, ref: Point) -> None:
        if ref.kind not in {"tag", "branch"}:
            raise InvalidPlanError(f"ref must be the result of t.tag() or t.branch(), not {ref}")
        self._record_action(steps.DropRef(ref))

    def rollback(self, to: Point) -> None:
        self._record_action(steps.Rollback(to))

    def fast_forward(self, branch: Point) -> None:
        """Fast-forward main to `branch`."""
        self._record_action(steps.FastForward(_get_branch_name(branch)))

    def maintain(self, task: steps.Task) -> None:
        self._record_action(steps.Maintain(task))

    def plant_orphan(self) -> None:
        self._record_action(steps.PlantOrphan(), steps.LIBRARY)

    # Assertions and reads

    def expect(self, *rows: RowLiteral, at: Point | None = None) -> None:
        """Declare the table's rows. They are checked against the model, without an engine."""
        schema, model_rows = self._recorder.catalog_state.get_contents(Source(self._key, at))
        declared = _coerce_rows(schema, rows)
        if self._recorder.pending_raw_table == self._key:
            self._recorder.set_raw_rows(self._key, declared)
        elif (table := self._recorder.catalog_state.tables.get(self._key)) and not table.are_rows_known:
            raise InvalidPlanError(
                "the model cannot check t.expect() after a write whose condition only an engine can evaluate"
            )
        elif (difference := judge_rows(ExpectedResult(schema, declared.rows), model_rows)).verdict != "pass":
            missing, unexpected = (", ".join(r) or "none" for r in (difference.missing, difference.unexpected))
            raise InvalidPlanError(f"the model disagrees with expect(): missing {missing}; unexpected {unexpected}")

    def prove(self, fact: str, holds: bool = True) -> None:
        """Assert that `fact` holds for the stored files, or with `holds=False` that it does not."""
        if fact not in FACTS:
            raise InvalidPlanError(f"unknown fact {fact!r}; the facts are {', '.join(FACTS)}")
        self._recorder.record_observation(self._key, steps.Prove(fact, holds))

    def check(self, *history: Point, direct: bool = False, cached: bool = False) -> None:
        """Probe the table with every reader, in its current state and at each point in `history`."""
        self._recorder.record_observation(self._key, steps.Check(history=history, direct=direct, cached=cached))

    def select(self, *projections: str, at: Point | None = None) -> None:
        """Select each list of columns, such as "point.x, id", with every reader."""
        _require_not_empty(projections, "select", "list of columns")
        self._record_reads(
            *(reads.Select(Source(self._key, at), self._resolve_paths(text, at)) for text in projections)
        )

    def filter(self, *filters: Where | str, columns: str = "", at: Point | None = None) -> None:
        """Apply each filter with every reader, in addition to the derived filters."""
        _require_not_empty(filters, "filter", "condition")
        schema, paths = self._get_schema(at), self._resolve_paths(columns, at)
        source = Source(self._key, at)

        def create_read(where: Where | str) -> reads.Read:
            if (predicate := _bind_condition(where, schema)) is not None:
                return reads.Select(source, paths, predicate)
            text = self._create_statement(f"SELECT {columns or '*'} FROM ", TableSlot(source), where=where)
            return reads.ReferenceQuery(source, " ".join(str(where).split()), text)

        self._record_reads(*map(create_read, filters))

    def aggregate(self, columns: str = "", *, at: Point | None = None) -> None:
        """Compute the count, min and max of `columns` with every reader. Without columns, count the rows."""
        self._record_reads(reads.Aggregate(Source(self._key, at), self._resolve_paths(columns, at, is_compared=True)))

    def join(self, other: Table, *on: str) -> None:
        """Join the two tables on each column of `on` separately, with every reader."""
        _require_not_empty(on, "join", "column")
        for column in on:
            for table in (self, other):
                table._resolve_paths(column, None, is_compared=True)
        self._record_reads(*(reads.Join(Source(self._key), Source(other._key), parse_path(column)) for column in on))

    def metadata(self, *tables: MetadataTable) -> None:
        _require_not_empty(tables, "metadata", "metadata table")
        state = self._recorder.catalog_state.get_table(self._key)
        appended = all(
            c.operations == {"append"} and (c.spec, c.format) == (state.spec, state.format)
            for c in state.commits.values()
        )
        if {"manifests", "files", "partitions"} & set(tables) and not appended:
            raise InvalidPlanError(
                "the model predicts manifests, files and partitions only after appends in one layout"
            )
        if "partitions" in tables and {f.transform for f in state.spec} != {"identity"}:
            raise InvalidPlanError("the partitions table is probed on identity partitions only")
        self._record_reads(*(reads.Metadata(Source(self._key), name) for name in tables))

    def row_ids(self, *rows: RowLiteral) -> None:
        """Read the first column and the row id of each row with every reader."""
        if self._recorder.catalog_state.get_table(self._key).version < 3:
            raise InvalidPlanError("row ids need format version 3")
        columns = Struct((self._schema.fields[0], Field("row_id", parse_type("long"))))
        self._record_reads(reads.Lineage(Source(self._key), _coerce_rows(columns, rows).rows))

    def query(
        self,
        name: str,
        text: str,
        *,
        reader: str | None = None,
        interface: Interface = "sql",
        at: Point | None = None,
        columns: str | None = None,
        rows: Collection[RowLiteral] | None = None,
        among: bool = False,
    ) -> None:
        """Run a custom query. It must return `rows`; with `among`, at least those.

        Without `rows`, SQL text is judged by its reference query. Where that cannot apply, such as with `at`, the query
        must return the table's rows.
        """
        if columns and rows is None:
            raise InvalidPlanError("t.query() with columns= also needs rows=")
        if among and rows is not None and not rows:
            raise InvalidPlanError("with among=True and no rows, any result would pass; state at least one row")
        if result_columns := parse_columns(columns) if columns else None:
            validate_schema(result_columns)
        source, catalog_state = Source(self._key, at), self._recorder.catalog_state
        if rows is None and interface == "sql" and not (at or among):
            validate_text(text, interface, self._key, catalog_state)
            if template := parse_reference_query(text, self._key, catalog_state):
                self._record_reads(reads.ReferenceQuery(source, name, template), reader=reader)
                return
        declared = (
            None if rows is None else _coerce_rows(result_columns or catalog_state.get_contents(source)[0], rows).rows
        )
        self._record_reads(reads.Query(source, name, text, interface, result_columns, declared, among), reader=reader)


def _parse_paths(text: str) -> tuple[Path, ...]:
    fields = parse_spec(text)
    if any(f.transform != "identity" for f in fields):
        raise InvalidPlanError(f"expected names of columns, not {text!r}; t.query(...) takes expressions")
    return tuple(f.sources[0] for f in fields)


def _parse_partition_field(text: str) -> PartitionField:
    spec = parse_spec(text)
    if len(spec) != 1:
        raise InvalidPlanError(f"expected one partition field, not {text!r}")
    return spec[0]


def _apply_defaults(schema: Struct, defaults: Mapping[str, object]) -> Struct:
    values = {name: coerce_value(value, _find_top_level_column(schema, name).type) for name, value in defaults.items()}
    return Struct(tuple(replace(f, default=values.get(f.name)) for f in schema.fields))
