"""PyIceberg's API. Each statement is a self-contained Python program that loads the stack's catalog by name."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from crossberg.engines.batches import Batch
from crossberg.engines.dialect import (
    Command,
    Detour,
    Dialect,
    StepWorkaround,
    create_numbered_rows,
    get_changed_properties,
    get_iceberg_properties,
)
from crossberg.engines.pyiceberg import python
from crossberg.engines.pyiceberg.python import render_list, render_program
from crossberg.engines.scene import Scene, Unaskable
from crossberg.judge.observations import Reason
from crossberg.plan import reads, steps
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.predicates import Predicate
from crossberg.plan.reads import Aggregate, MetadataTable, Point, Select, Source
from crossberg.plan.types import Path, Primitive, Struct, Type, Value, find_field, format_path, get_type_name

_NO_SQL = "PyIceberg does not execute SQL"
_NO_HADOOP_CATALOG = "PyIceberg has no Hadoop catalog"


class PyIceberg(Dialect):
    FETCH: ClassVar[str] = "to_arrow()"  # the call that fetches a scan's rows
    REPORTED_TYPES: ClassVar[Mapping[str, str]] = {
        "bool": "boolean",
        "int32": "int",
        "int64": "long",
        "date32[day]": "date",
        "time64[us]": "time",
        "large_string": "string",
        "large_binary": "binary",
        "null": "unknown",
    }
    STAND_INS: ClassVar[Mapping[str, Type]] = {"geometry": Primitive("binary")}
    REASONS: ClassVar[Mapping[Reason, str]] = {
        "missing": r"^NoSuchTableError|Snapshot not found|Cannot scan unknown ref",
        "conflict": r"^(CommitFailedException|ValidationException)",
        "unsupported": r"^NotImplementedError|Unsupported|not (yet )?support|No writer registered"
        r"|Cannot write manifest (list )?for table version",
    }
    UNRESOLVED_NAME = r"^NoSuch\w+Error|Could not find (field|column)"
    MAX_STATEMENT_LENGTH = None

    def type_name(self, type_: Type) -> str:
        return python.render_type(type_)

    def literal(self, value: Value, type_: Type) -> str:
        return python.render_arrow_value(value, type_)

    def qualify_name(self, name: str, scene: Scene) -> str:
        return f"{scene.namespace}.{name}"

    def render_set_zone(self, zone: str) -> str:
        return "-- PyIceberg has no session time zone"

    def detour(self, key: str, scene: Scene) -> Detour | None:
        if self.endpoint.lake.type != "hadoop" or not scene.catalog_entries.get(key):
            return None
        return Detour(
            f"{_NO_HADOOP_CATALOG}, so it read the table by its location, as a StaticTable.",
            "# no catalog",
            scene.get_table_name(key),
        )

    def get_workaround(self, action: steps.Action, key: str, scene: Scene) -> StepWorkaround | None:
        if isinstance(action, steps.FastForward):
            return StepWorkaround("PyIceberg has no fast-forward, so main was moved with set_current_snapshot.")
        return None

    def _render_load_catalog(self) -> str:
        if self.endpoint.lake.type == "hadoop":
            raise Unaskable(f"{_NO_HADOOP_CATALOG}, and can only read such a table by its location")
        return f"load_catalog({self.endpoint.catalog!r})"

    def _render_load_table(self, key: str, scene: Scene) -> str:
        return f"{self._render_load_catalog()}.load_table({self.render_table(key, scene)!r})"

    def _render_load_for_read(self, key: str, scene: Scene) -> str:
        if scene.get_table(key).view_of:
            raise Unaskable(f"a view is defined in SQL, and {_NO_SQL}")
        if key not in scene.aliases:
            return self._render_load_table(key, scene)
        store = f", Config().get_catalog_config({self.endpoint.catalog!r})" * (self.endpoint.lake.storage != "file")
        return f"StaticTable.from_metadata({scene.get_entry(key).location!r}{store})"

    # Steps

    def commands(self, action: steps.Action, key: str, scene: Scene) -> list[Command]:
        if steps.get_template(action):
            commands = super().commands(action, key, scene)
            if any(command.interface != "python" for command in commands):
                raise Unaskable(_NO_SQL)
            return commands
        if isinstance(action, steps.Raw | steps.Spelled):
            return [self._render_raw_command(str(action.text), action.interface, key, scene)]
        return [Command(render_program(*self.spell(action, key, scene)), "python")]

    def _render_raw_command(self, text: str, interface: reads.Interface, key: str, scene: Scene) -> Command:
        if interface != "python":
            raise Unaskable(_NO_SQL)
        return Command(self.fill_placeholders(text, key, scene), interface)

    def spell(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        """Render `action` as the lines of one program."""
        catalog, name = self._render_load_catalog(), repr(self.render_table(key, scene))
        match action:
            case steps.Create():
                return self._render_create(action, key, scene)
            case steps.CreateView():
                raise Unaskable(f"a view is defined in SQL, and {_NO_SQL}")
            case steps.Register(of):
                return [f"{catalog}.register_table({name}, {scene.get_entry(of).metadata_location!r})"]
            case steps.RenameTable(new):
                return [f"{catalog}.rename_table({name}, {self.qualify_name(scene.add_prefix(new), scene)!r})"]
            case steps.DropTable():
                return [f"{catalog}.drop_table({name})"]
        if isinstance(action, steps.RowChange):
            lines = self._render_row_change(action, key, scene)
        elif isinstance(action, steps.SchemaChange):
            lines = [f"table.update_schema().{_render_schema_change(action, scene.get_table(key).schema)}.commit()"]
        elif isinstance(action, steps.TableChange):
            lines = _render_table_change(action)
        else:
            lines = [f"table.{_render_history_change(action, key, scene)}.commit()"]
        return [f"table = {self._render_load_table(key, scene)}", *lines]

    def _render_create(self, action: steps.Create, key: str, scene: Scene) -> list[str]:
        if action.plain or action.replace:
            raise Unaskable(f"PyIceberg has no API to {'create a non-Iceberg' if action.plain else 'replace a'} table")
        schema_with_ids = python.assign_ids(action.schema)
        properties = get_iceberg_properties(action) | ({"comment": action.comment} if action.comment else {})
        arguments = [repr(self.render_table(key, scene)), "schema", f"properties={properties!r}"]
        if action.located:
            arguments.append(f"location={scene.get_location(key)!r}")
        if action.spec:
            fields = (
                f"PartitionField({find_field(schema_with_ids, _get_source_path(f)).id}, {n}, "
                f"{python.render_transform(f)}, {python.get_partition_name(f)!r})"
                for n, f in enumerate(action.spec, 1000)
            )
            arguments.append(f"partition_spec=PartitionSpec({', '.join(fields)})")
        if action.order:
            fields = (
                f"SortField({find_field(schema_with_ids, f.path).id}, IdentityTransform(), "
                f"SortDirection.{'DESC' if f.descending else 'ASC'}, {_render_null_order(f)})"
                for f in action.order
            )
            arguments.append(f"sort_order=SortOrder({', '.join(fields)})")
        if not action.select_from:
            return [
                f"schema = {python.render_schema(action.schema)}",
                f"{self._render_load_catalog()}.create_table({', '.join(arguments)})",
            ]
        return [
            f"rows = {self._render_load_table(action.select_from, scene)}.scan().to_arrow()",
            f"schema = {python.render_schema(action.schema)}",
            f"transaction = {self._render_load_catalog()}.create_table_transaction({', '.join(arguments)})",
            "transaction.append(rows)",
            "transaction.commit_transaction()",
        ]

    def _render_row_change(self, action: steps.RowChange, key: str, scene: Scene) -> list[str]:
        def render_call(method: str, *arguments: str, where: Predicate = (), branch: str | None = None) -> str:
            filters = [python.render_predicate(where)] * bool(where)
            return f"table.{method}({', '.join([*arguments, *filters, *[f'branch={branch!r}'] * bool(branch)])})"

        def render_rows(values: steps.Rows) -> str:
            has_all_columns = values.columns == scene.get_table(key).schema
            return f"rows = {_render_arrow_table(values, 'table.schema().as_arrow()' if has_all_columns else '')}"

        match action:
            case steps.Insert(values, _, branch):
                return [render_rows(values), render_call("append", "rows", branch=branch)]
            case steps.InsertFrom(source, where):
                scan = f"{self._render_load_table(source, scene)}.scan({python.render_predicate(where)}).to_arrow()"
                return [f"rows = {scan}", render_call("append", "rows")]
            case steps.Overwrite(values, _, True):
                return [render_rows(values), render_call("dynamic_partition_overwrite", "rows")]
            case steps.Overwrite(values, where):
                return [render_rows(values), render_call("overwrite", "rows", where=where)]
            case steps.Delete(where, branch):
                return [render_call("delete", where=where, branch=branch)]
            case steps.Truncate():
                return [render_call("delete")]
            case steps.Merge(values, "update"):
                return [
                    render_rows(values),
                    render_call("upsert", "rows", f"join_cols={list(values.columns.names[:1])!r}"),
                ]
            case steps.Merge():
                raise Unaskable("PyIceberg's upsert cannot delete matched rows")
        raise Unaskable("PyIceberg has no API to update the rows that match a filter")

    # Reads

    def source(self, source: Source, scene: Scene, *arguments: str) -> str:
        """Render a scan of the variable `table`."""
        match source.at:
            case Point("tag" | "branch", name):
                return f"table.scan({', '.join(arguments)}).use_ref({name!r})"
            case Point("time") as point:
                millis = scene.get_snapshot(source.table, point).millis
                arguments += (f"snapshot_id=table.snapshot_as_of_timestamp({millis}).snapshot_id",)
            case Point() as point:
                arguments += (f"snapshot_id={scene.get_snapshot(source.table, point).id}",)
        return f"table.scan({', '.join(arguments)})"

    def metadata_table(self, key: str, name: MetadataTable, scene: Scene) -> str:
        return f"table.inspect.{name}()"

    def render_literal_table(self, values: steps.Rows) -> str:
        raise Unaskable(_NO_SQL)

    def read(self, read: reads.Read, columns: Struct, scene: Scene) -> Command:
        if isinstance(read, reads.ReferenceQuery):
            raise Unaskable(_NO_SQL)
        if isinstance(read, reads.Query):
            return self._render_raw_command(read.text, read.interface, read.source.table, scene)
        load = f"table = {self._render_load_for_read(read.source.table, scene)}"
        return Command(render_program(load, *self._render_read(read, columns, scene)), "python")

    def _render_read(self, read: reads.Read, columns: Struct, scene: Scene) -> list[str]:
        """Render `read`. PyIceberg filters and projects; PyArrow only rearranges or aggregates the scan's result."""

        def render_scan(paths: Sequence[Path], where: Predicate = ()) -> str:
            arguments = [f"row_filter={python.render_predicate(where)}"] * bool(where)
            arguments += [f"selected_fields={tuple(map(format_path, paths))!r}"] * bool(paths)
            return f"{self.source(read.source, scene, *arguments)}.{self.FETCH}"

        match read:
            case Select(_, () | ((_,),) as paths, where):
                return [render_scan(paths, where)]
            case Select(_, paths, where):  # a scan keeps the schema's order and nesting
                return [
                    f"rows = {render_scan(paths, where)}",
                    _render_result_table([_render_column_access(path) for path in paths], columns),
                ]
            case Aggregate(source, ()):
                return [f"{self.source(source, scene)}.count()"]
            case Aggregate(_, paths):
                operands = (
                    _render_orderable(_render_column_access(p), f.type)
                    for p, f in zip(paths, columns.fields[1::3], strict=True)
                )
                results = [f"[pc.{f}({operand})]" for operand in operands for f in ("count", "min", "max")]
                return [f"rows = {render_scan(paths)}", _render_result_table(results, columns)]
            case reads.Lineage():
                return [render_scan([(columns.names[0],), (self.ROW_ID,)])]
            case reads.Metadata(source, name):
                rows = self.metadata_table(source.table, name, scene)
                return [f"rows = {rows}", self.render_metadata_query(source.table, name, scene)]
        raise Unaskable("PyIceberg has no API for joins")

    def render_metadata_query(self, key: str, name: MetadataTable, scene: Scene) -> str:
        """Render the query on the metadata table in the variable `rows`."""
        state = scene.get_table(key)
        extra_ids = scene.get_extra_snapshot_ids(key)
        modelled_rows = f"for r in rows.to_pylist() if r['snapshot_id'] not in {extra_ids}"
        counts = [*(f"pc.struct_field(rows['partition'], {n})" for n in range(len(state.spec))), "rows['record_count']"]
        return {
            "snapshots": f"[(r['snapshot_id'], r['operation'] == 'append') {modelled_rows}]",
            "history": f"[(r['snapshot_id'], r['is_current_ancestor']) {modelled_rows}]",
            "manifests": f"[n for n in rows['added_snapshot_id'].unique().to_pylist() if n not in {extra_ids}] + "
            "[r['added_snapshot_id'] for r in rows.group_by(['added_snapshot_id', 'path'])"
            ".aggregate([([], 'count_all')]).to_pylist() if r['count_all'] > 1]",
            "files": "rows.group_by('file_format').aggregate([('record_count', 'sum')])",
            "partitions": f"pa.table({render_list(counts)}, {[*map(str, state.spec), 'records']!r})",
            "refs": "rows.select(['name', 'type', 'snapshot_id'])",
        }[name]

    def reference(self, reference: reads.Reference) -> str:
        match reference:
            case reads.LiteralFilter(condition, values):
                rows = create_numbered_rows(condition.type, enumerate(values))
                bound = f"bind(schema, {python.render_condition(replace(condition, path=('v',)))}, case_sensitive=True)"
                return render_program(
                    f"schema = {python.render_schema(rows.columns)}",
                    f"rows = {_render_arrow_table(rows, 'schema.as_arrow()')}",
                    f"rows.filter(expression_to_pyarrow({bound}, schema)).select(['n'])",
                )
            case reads.LiteralExtremes(type_, orderings):
                arrays = render_list(
                    render_list(python.render_arrow_value(value, type_) for value in values) for values in orderings
                )
                return render_program(f"[(pc.min(values).as_py(), pc.max(values).as_py()) for values in {arrays}]")

    def batches(self, probes: Sequence[tuple[Select | Aggregate, Struct]], scene: Scene) -> list[Batch]:
        return []

    def decode(self, raw: Any, type_: Type) -> Value:
        if get_type_name(type_) == "uuid" and isinstance(raw, bytes):
            return str(uuid.UUID(bytes=raw))
        return super().decode(raw, type_)


def _render_arrow_table(values: steps.Rows, schema: str = "") -> str:
    schema = schema or f"schema_to_pyarrow({python.render_schema(values.columns)}, include_field_ids=False)"
    rows = render_list(python.render_arrow_value(row, values.columns) for row in values.rows)
    return f"pa.Table.from_pylist({rows}, {schema})"


def _render_column_access(path: Path) -> str:
    return f"pc.struct_field(rows[{path[0]!r}], {list(path[1:])!r})" if path[1:] else f"rows[{path[0]!r}]"


def _render_orderable(column: str, type_: Type) -> str:
    """Cast a UUID column to binary, since PyArrow cannot compute the min and max of UUIDs."""
    return f"{column}.cast(pa.binary(16))" if get_type_name(type_) == "uuid" else column


def _render_result_table(arrays: list[str], columns: Struct) -> str:
    return f"pa.table({render_list(arrays)}, {list(columns.names)!r})"


def _get_source_path(field: PartitionField) -> Path:
    if len(field.sources) > 1:
        raise Unaskable("PyIceberg has no API for a transform with several source columns")
    return field.sources[0]


def _render_null_order(field: SortField) -> str:
    return f"NullOrder.NULLS_{'LAST' if field.descending else 'FIRST'}"


def _render_schema_change(action: steps.SchemaChange, schema: Struct) -> str:
    match action:
        case steps.AddColumn(parent, field):
            arguments = [
                repr((*parent, field.name)),
                python.render_type(field.type),
                *["required=True"] * field.required,
            ]
            arguments += [f"doc={field.doc!r}"] * bool(field.doc)
            if field.default is not None:
                arguments.append(f"default_value={python.render_scalar(field.default, field.type)}")
            return f"add_column({', '.join(arguments)})"
        case steps.DropColumn(path):
            return f"delete_column({path!r})"
        case steps.RenameColumn(path, name):
            return f"rename_column({path!r}, {name!r})"
        case steps.MoveColumn(path, after):
            return f"move_after({path!r}, {(*path[:-1], after)!r})" if after else f"move_first({path!r})"
        case steps.Widen(path, type_):
            return f"update_column({path!r}, {python.render_type(type_)})"
        case steps.MakeOptional(path):
            return f"make_column_optional({path!r})"
        case steps.SetDefault(path, value):
            default = "None" if value is None else python.render_scalar(value, find_field(schema, path).type)
            return f"set_default_value({path!r}, {default})"
        case steps.CommentColumn(path, doc):
            return f"update_column({path!r}, doc={doc!r})"


def _render_table_change(action: steps.TableChange) -> list[str]:
    match action:
        case steps.Upgrade(version):
            return [f"table.transaction().upgrade_table_version({version}).commit_transaction()"]
        case steps.SetProperties() | steps.SetFormat():
            return [f"table.transaction().set_properties({get_changed_properties(action)!r}).commit_transaction()"]
        case steps.SetOrder(order):
            fields = (
                f".{'desc' if f.descending else 'asc'}"
                f"({format_path(f.path)!r}, IdentityTransform(), {_render_null_order(f)})"
                for f in order
            )
            return [f"table.update_sort_order(){''.join(fields)}.commit()"]
    assert isinstance(action, steps.ChangeSpec)
    lines, calls = [], ""
    if drop := action.drop:  # look up the field's name, which depends on the engine that added it
        source = f"table.schema().find_field({format_path(_get_source_path(drop))!r}).field_id"
        condition = f"f.source_id == {source} and f.transform == {python.render_transform(drop)}"
        lines.append(f"(name,) = [f.name for f in table.spec().fields if {condition}]")
        calls += ".remove_field(name)"
    if add := action.add:
        calls += f".add_field({format_path(_get_source_path(add))!r}, {python.render_transform(add)})"
    return [*lines, f"table.update_spec(){calls}.commit()"]


def _render_history_change(action: steps.Action, key: str, scene: Scene) -> str:
    match action:
        case steps.CreateRef(ref, at):
            origin = scene.get_snapshot(key, at).id if at else "table.current_snapshot().snapshot_id"
            return f"manage_snapshots().create_{ref.kind}({origin}, {ref.name!r})"
        case steps.DropRef(ref):
            return f"manage_snapshots().remove_{ref.kind}({ref.name!r})"
        case steps.Rollback(to) if to.kind == "time":  # it takes the last snapshot strictly before the time
            return f"manage_snapshots().rollback_to_timestamp({scene.get_snapshot(key, to).millis} + 1)"
        case steps.Rollback(to):
            return f"manage_snapshots().rollback_to_snapshot({scene.get_snapshot(key, to).id})"
        case steps.FastForward(branch):  # the closest API; it does not check that main is an ancestor
            return f"manage_snapshots().set_current_snapshot(ref_name={branch!r})"
        case steps.Maintain("expire-snapshots"):
            return "maintenance.expire_snapshots().older_than(datetime.fromisoformat('2200-01-01 00:00Z'))"
    raise Unaskable("PyIceberg has no API for this operation")


DIALECT = PyIceberg
