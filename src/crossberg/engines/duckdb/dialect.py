"""DuckDB's SQL and its iceberg extension. It attaches only REST catalogs; otherwise it scans a metadata file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from crossberg.engines.batches import Batch
from crossberg.engines.dialect import (
    Command,
    Detour,
    Dialect,
    format_float,
    get_changed_properties,
    get_changed_spec,
    get_iceberg_properties,
)
from crossberg.engines.scene import Scene, Unaskable
from crossberg.judge.observations import Reason
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.reads import Aggregate, MetadataTable, Select, Source
from crossberg.plan.types import Field, ListOf, MapOf, Primitive, Struct, Type, Value, get_type_name
from crossberg.plan.values import format_date, format_time, format_timestamp

_NO_CATALOG = "DuckDB attaches only REST catalogs"
_CONTROL = re.compile(r"([\x00-\x1f\x7f])")


class DuckDB(Dialect):
    QUOTE = '"'
    TYPE_NAMES: ClassVar[Mapping[str, str]] = {
        "int": "INTEGER",
        "long": "BIGINT",
        "string": "VARCHAR",
        "binary": "BLOB",
        "unknown": '"NULL"',
    }
    REPORTED_TYPES: ClassVar[Mapping[str, str]] = {
        "blob": "binary",
        "timestamp with time zone": "timestamptz",
        "null": "unknown",
    }
    STAND_INS: ClassVar[Mapping[str, Type]] = {"fixed": Primitive("binary")}
    REASONS: ClassVar[Mapping[Reason, str]] = {
        "syntax": r"^Parser Error",
        "missing": r"Table with name .* does not exist|Could not find snapshot",
        "conflict": r"CommitFailedException|Conflict_409",
        "unsupported": r"^Not implemented Error|(Type|Function) with name .* does not exist|not (yet )?supported"
        r"|Unrecognized primitive type|Unsupported compression codec"
        r"|Failed to cast value: Could not convert string '\w+' to U?INT64",  # a ref name given as a snapshot id
    }
    UNRESOLVED_NAME = r"^(Catalog|Binder) Error: .*(does not exist|not found|does not have a column|Could not find key)"
    MAX_STATEMENT_LENGTH = None

    @property
    def has_attached_catalog(self) -> bool:
        return self.endpoint.lake.type == "rest"

    def type_name(self, type_: Type) -> str:
        def render_field_type(field: Field) -> str:
            return self.type_name(field.type) + " NOT NULL" * field.required

        match type_:
            case Struct(fields):
                return f"STRUCT({', '.join(f'{self.quote_identifier(f.name)} {render_field_type(f)}' for f in fields)})"
            case ListOf(element):
                return f"{render_field_type(element)}[]"
            case MapOf(key, value):
                return f"MAP({self.type_name(key.type)}, {render_field_type(value)})"
        return self.TYPE_NAMES.get(type_.name) or str(type_).upper()

    def literal(self, value: Value, type_: Type) -> str:
        match type_:
            case _ if value is None:
                return "NULL"
            case Primitive():
                return self._render_primitive(value, type_)
            case Struct(fields):
                pairs = zip(value, fields, strict=True)
                text = (
                    "{"
                    + ", ".join(f"{self.quote_identifier(f.name)}: {self.literal(v, f.type)}" for v, f in pairs)
                    + "}"
                )
            case ListOf(element):
                text = f"[{', '.join(self.literal(item, element.type) for item in value)}]"
            case MapOf(key, item):
                entries = (f"{self.literal(k, key.type)}: {self.literal(v, item.type)}" for k, v in value)
                text = "MAP {" + ", ".join(entries) + "}"
        return f"{text}::{self.render_cast_type(type_)}"

    def _render_primitive(self, value: Value, type_: Primitive) -> str:
        match type_.name:
            case "string":
                return _render_string_literal(value)
            case "boolean":
                return str(value).lower()
            case "int" if value > -(2**31):
                return str(value)
            case "variant":
                return f"{_render_string_literal(value)}::JSON::VARIANT"
            case "geometry":
                return f"ST_GeomFromWKB(from_hex('{value.hex()}'))"
            case "binary" | "fixed":
                return "'" + "".join(f"\\x{byte:02X}" for byte in value) + "'::BLOB"
            case "float" | "double":
                text = format_float(value)
            case "decimal":
                text = f"{value:f}"
            case "date":
                text = format_date(value)
            case "time":
                text = format_time(value)
            case name if name.startswith("timestamp"):
                text = format_timestamp(value) + "+00" * ("tz" in name)
            case _:
                text = str(value)
        return f"'{text}'::{self.type_name(type_)}"

    def lossless(self, expression: str, type_: Type) -> str:
        match get_type_name(type_):
            case "variant":  # the cast alone converts SQL NULL to JSON null
                return f"CASE WHEN {expression} IS NOT NULL THEN {expression}::JSON END"
            case "geometry":
                return f"ST_AsWKB({expression})"
        return expression

    def qualify_name(self, name: str, scene: Scene) -> str:
        if not self.has_attached_catalog:
            raise Unaskable(f"{_NO_CATALOG}; in other catalogs it can only read tables through their metadata files")
        return super().qualify_name(name, scene)

    def detour(self, key: str, scene: Scene) -> Detour | None:
        if (
            self.has_attached_catalog
            or not (catalog_entry := scene.catalog_entries.get(key))
            or not catalog_entry.metadata_location
        ):
            return None
        note = f"{_NO_CATALOG}, so it was given the table's current metadata file."
        return Detour(note, f"-- {note}", scene.get_table_name(key))

    # Steps

    def commands(self, action: steps.Action, key: str, scene: Scene) -> list[Command]:
        if isinstance(action, steps.Raw | steps.Spelled) and action.interface != "sql":
            raise Unaskable(f"DuckDB supports only the interface sql, not {action.interface}")
        return super().commands(action, key, scene)

    def spell(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        table = self.render_table(key, scene)
        alter, name = f"ALTER TABLE {table}", self.render_string(table)
        match action:
            case steps.Create():
                return self._render_create(action, key, scene)
            case steps.Register(of):
                metadata_file = self.render_string(scene.get_entry(of).metadata_location or "")
                return [f"CALL iceberg_register_table({name}, {metadata_file})"]
            case steps.RenameTable(new):
                return [f"{alter} RENAME TO {scene.add_prefix(new)}"]
            case steps.SetProperties() | steps.SetFormat() | steps.Upgrade():
                return [f"{alter} SET ({self._render_properties(get_changed_properties(action))})"]
            case steps.SetOrder(order):
                return [
                    f"{alter} SET SORTED BY ({self._render_ordering(order)})" if order else f"{alter} RESET SORTED BY"
                ]
            case steps.ChangeSpec():
                spec = get_changed_spec(action, key, scene)
                return [
                    f"{alter} SET PARTITIONED BY ({self._render_spec(spec)})"
                    if spec
                    else f"{alter} RESET PARTITIONED BY"
                ]
            case steps.AddColumn(parent, field) if field.doc:
                return [*self.common(action, key, scene), self._render_comment(table, (*parent, field.name), field.doc)]
            case steps.Widen(path, type_):
                return [f"{alter} ALTER COLUMN {self.render_path(path)} TYPE {self.type_name(type_)}"]
            case steps.CommentColumn(path, doc):
                return [self._render_comment(table, path, doc)]
            case steps.Overwrite(values):
                return [f"INSERT OVERWRITE {table} {self.render_values(values)}"]
            # The extension has these two functions in later releases; the others are named after them.
            case steps.Rollback(to):
                return [f"CALL iceberg_rollback_to_snapshot({name}, {scene.get_snapshot(key, to).id})"]
            case steps.Maintain("compact" | "rewrite-deletes"):
                return [f"CALL iceberg_rewrite_data_files({name})"]
            case steps.FastForward(branch):
                return [f"CALL iceberg_fast_forward({name}, 'main', {self.render_string(branch)})"]
            case steps.Maintain("analyze"):
                return [f"ANALYZE {table}"]
            case steps.Maintain(task):
                return [f"CALL iceberg_{task.replace('-', '_')}({name})"]
        return self.common(action, key, scene)

    def _render_create(self, action: steps.Create, key: str, scene: Scene) -> list[str]:
        if action.plain:
            raise Unaskable("a REST catalog cannot store non-Iceberg tables")
        table, properties = self.render_table(key, scene), get_iceberg_properties(action)
        properties |= {"comment": action.comment} if action.comment else {}
        properties |= {"location": scene.get_location(key)} if action.located else {}
        parts = [f"CREATE {'OR REPLACE ' * action.replace}TABLE {table}"]
        if not action.select_from:
            parts.append(f"({', '.join(map(self.render_column, action.schema.fields))})")
        if action.spec:
            parts.append(f"PARTITIONED BY ({self._render_spec(action.spec)})")
        parts.append(f"WITH ({self._render_properties(properties)})")
        if action.select_from:
            parts.append(f"AS SELECT * FROM {self.render_table(action.select_from, scene)}")
        order = self.spell(steps.SetOrder(action.order), key, scene) if action.order else []
        comments = [self._render_comment(table, (f.name,), f.doc) for f in action.schema.fields if f.doc]
        return [" ".join(parts), *order, *comments]

    def _render_comment(self, table: str, path: tuple[str, ...], doc: str) -> str:
        return f"COMMENT ON COLUMN {table}.{self.render_path(path)} IS {self.render_string(doc)}"

    def _render_properties(self, properties: Mapping[str, str]) -> str:
        return ", ".join(
            f"{self.render_string(name)} = {self.render_string(value)}" for name, value in properties.items()
        )

    def _render_spec(self, spec: Iterable[PartitionField]) -> str:
        return ", ".join(map(self.render_transform, spec))

    def _render_ordering(self, order: Iterable[SortField]) -> str:
        return ", ".join(
            self.render_path(f.path) + (" DESC NULLS LAST" if f.descending else " NULLS FIRST") for f in order
        )

    # Reads

    def source(self, source: Source, scene: Scene) -> str:
        key, point = source.table, source.at
        if point is None:
            return self._render_scan(key, scene) if key in scene.aliases else self.render_table(key, scene)
        if point.kind == "time":
            unit, value = (
                "TIMESTAMP",
                self.literal(scene.get_snapshot(key, point).millis * 10**6, Primitive("timestamp")),
            )
        else:
            unit = "VERSION"
            value = (
                str(scene.get_snapshot(key, point).id) if point.kind == "snapshot" else self.render_string(point.name)
            )
        if key in scene.aliases:
            return self._render_scan(
                key, scene, f"snapshot_from_{'timestamp' if point.kind == 'time' else 'id'} = {value}"
            )
        return f"{self.render_table(key, scene)} AT ({unit} => {value})"

    def _render_scan(self, key: str, scene: Scene, *options: str) -> str:
        return f"iceberg_scan({', '.join([self._render_table_argument(key, scene), *options])})"

    def _render_table_argument(self, key: str, scene: Scene) -> str:
        """Render the table as an argument to the extension's functions."""
        return (
            self.render_string(scene.get_entry(key).metadata_location or "")
            if key in scene.aliases
            else self.render_table(key, scene)
        )

    def metadata_table(self, key: str, name: MetadataTable, scene: Scene) -> str:
        if name not in {"snapshots", "files"}:
            raise Unaskable(f"DuckDB has no function equivalent to the metadata table {name}")
        return f"iceberg_{'metadata' if name == 'files' else name}({self._render_table_argument(key, scene)})"

    def render_metadata_query(self, key: str, name: MetadataTable, scene: Scene) -> str:
        if name != "files":
            return super().render_metadata_query(key, name, scene)
        entries = f"{self.metadata_table(key, name, scene)} WHERE status <> 'DELETED'"
        return f"SELECT upper(file_format), sum(record_count)::BIGINT FROM {entries} GROUP BY ALL"

    def batches(self, probes: Sequence[tuple[Select | Aggregate, Struct]], scene: Scene) -> list[Batch]:
        """Return no batches, since the overhead per statement is negligible."""
        return []


def _render_string_literal(value: str) -> str:
    """Render control characters with `chr()`: a literal cannot contain NUL, and repros must be printable."""
    parts = [
        f"chr({ord(part)})" if _CONTROL.fullmatch(part) else "'" + part.replace("'", "''") + "'"
        for part in _CONTROL.split(value)
    ]
    return f"({' || '.join(parts)})" if len(parts) > 1 else parts[0]


DIALECT = DuckDB
