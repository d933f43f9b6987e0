"""Spark SQL with Iceberg's extensions and procedures."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from crossberg.components.namespaces import split_name
from crossberg.engines.dialect import StepWorkaround, get_iceberg_properties
from crossberg.engines.hive_family.dialect import HiveQL
from crossberg.engines.java_errors import CONFLICT
from crossberg.engines.scene import Scene
from crossberg.judge.observations import Reason
from crossberg.plan import steps
from crossberg.plan.types import STRING, Primitive, Type, Value, get_type_name
from crossberg.plan.values import format_time, format_timestamp

_PROCEDURES: Mapping[steps.Task, tuple[str, str]] = {
    "compact": ("rewrite_data_files", ", options => map('rewrite-all', 'true')"),
    "rewrite-manifests": ("rewrite_manifests", ""),
    "rewrite-deletes": ("rewrite_position_delete_files", ", options => map('rewrite-all', 'true')"),
    "expire-snapshots": ("expire_snapshots", ", older_than => TIMESTAMP '2200-01-01 00:00:00'"),
    "remove-orphans": ("remove_orphan_files", ""),
    "analyze": ("compute_table_stats", ""),
}


class Spark(HiveQL):
    OLDEST_VERSION = "3.4"
    PULSE = "SHOW NAMESPACES IN {catalog} LIKE 'default'"
    TIME_TRAVEL_KEYWORDS = ("VERSION AS OF", "TIMESTAMP AS OF")
    TYPE_NAMES: ClassVar[Mapping[str, str]] = {
        "long": "BIGINT",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP",
        "timestamp_ns": "TIMESTAMP_NTZ(9)",
        "timestamptz_ns": "TIMESTAMP_LTZ(9)",
        "geometry": "GEOMETRY(4326)",
        "unknown": "VOID",
    }
    REPORTED_TYPES: ClassVar[Mapping[str, str]] = {
        "timestamp_ntz": "timestamp",
        "timestamp": "timestamptz",
        "time(6)": "time",
        "geometry(4326)": "geometry",
        "void": "unknown",
    }
    STAND_INS: ClassVar[Mapping[str, Type]] = {"uuid": STRING, "fixed": Primitive("binary")}
    REASONS: ClassVar[Mapping[Reason, str]] = {
        "syntax": r"^\[PARSE_SYNTAX_ERROR\]|IcebergParseException",
        "missing": r"^\[TABLE_OR_VIEW_NOT_FOUND\]|Cannot find snapshot with ID|Cannot find a snapshot older than",
        "conflict": CONFLICT,
        "unsupported": r"^\[UNSUPPORTED_|^\[NOT_SUPPORTED_|UnsupportedOperationException|is no longer supported"
        r"|does not support views|not an Iceberg ExtendedParser|Cannot set a custom location for a path-based table"
        # Iceberg before 1.8 lacks this procedure, and before 1.7 format v3.
        r"|Procedure \S*compute_table_stats not found|Unsupported format version|Cannot read unsupported version",
    }
    UNRESOLVED_NAME = (
        r"^\[(UNRESOLVED_|\w+_NOT_FOUND|UNSUPPORTED_DATATYPE|REQUIRES_SINGLE_PART_NAMESPACE|FAILED_TO_LOAD_ROUTINE)"
        r"|Procedure \S+ not found|Missing field |NoSuch(Table|Namespace|Procedure)Exception|Couldn't load table"
    )
    INVALID_USAGE = (
        r"^\[(DATATYPE_MISSING_SIZE|INCOMPLETE_TYPE_DEFINITION|INVALID_(SQL_SYNTAX|CONF_VALUE|IDENTIFIER|TYPED_LITERAL)"
        r"|DUPLICATE_(CLAUSES|KEY))|Cannot change nullable column to non-nullable"
    )

    def qualify_name(self, name: str, scene: Scene) -> str:
        return f"cached.{self.render_namespace(scene)}.{name}" if scene.cached else super().qualify_name(name, scene)

    def render_namespace(self, scene: Scene) -> str:
        return ".".join(self.render_name(level, scene) for level in split_name(scene.namespace))

    def render_table(self, key: str, scene: Scene) -> str:
        state = scene.catalog_state.tables.get(key)
        return (
            self._render_session_catalog_table(key, scene)
            if state and state.plain
            else super().render_table(key, scene)
        )

    def _render_session_catalog_table(self, key: str, scene: Scene) -> str:
        return f"spark_catalog.{self.render_namespace(scene)}.{scene.get_table_name(key)}"

    def render_primitive(self, value: Value, type_: Primitive) -> str:
        match type_.name:
            case "timestamp" | "timestamp_ns":
                return f"TIMESTAMP_NTZ '{format_timestamp(value)}'"
            case "timestamptz" | "timestamptz_ns":
                return f"TIMESTAMP '{format_timestamp(value)} UTC'"
            case "time":
                return f"TIME '{format_time(value)}'"
            case "binary" | "fixed":
                return f"X'{value.hex()}'"
            case "geometry":
                return f"CAST(ST_SetSrid(ST_GeomFromWKB(X'{value.hex()}'), 4326) AS {self.type_name(type_)})"
            case "variant":
                return f"parse_json({self.render_string(value)})"
        return self.render_common_primitive(value, type_)

    def render_inline_table(self, values: steps.Rows, alias: str) -> str:
        """Wrap the rows in a subquery, since MERGE allows no column list after the source alias."""
        return f"(SELECT * FROM {super().render_inline_table(values, 'v')}) AS {alias}"

    def lossless(self, expression: str, type_: Type) -> str:
        function = {"variant": "to_json", "geometry": "ST_AsBinary"}.get(get_type_name(type_))
        return f"{function}({expression})" if function else expression

    def get_workaround(self, action: steps.Action, key: str, scene: Scene) -> StepWorkaround | None:
        if isinstance(action, steps.CreateView):
            note = "Spark's view names its table without the catalog, since other engines cannot resolve that name."
            return StepWorkaround(note, for_readers=True)
        return None

    def spell(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        table = self.render_table(key, scene)
        alter = f"ALTER TABLE {table}"

        def render_call(procedure: str, arguments: str = "") -> list[str]:
            target = f"table => '{self.render_namespace(scene)}.{scene.get_table_name(key)}'"
            return [f"CALL {self.endpoint.catalog}.system.{procedure}({target}{arguments})"]

        match action:
            case steps.Create():
                return self._render_create(action, key, scene)
            case steps.Register(of):
                return render_call(
                    "register_table",
                    f", metadata_file => {self.render_string(scene.get_entry(of).metadata_location or '')}",
                )
            case steps.CreateView(of):
                return [
                    f"CREATE VIEW {table} AS SELECT * FROM {self.render_namespace(scene)}.{scene.get_table_name(of)}"
                ]
            case steps.SetOrder(order):
                return [
                    f"{alter} WRITE ORDERED BY {self.render_ordering(order)}" if order else f"{alter} WRITE UNORDERED"
                ]
            case steps.ChangeSpec(drop, add):
                fields = " WITH ".join(self.render_transform(f) for f in (drop, add) if f)
                return [f"{alter} {'REPLACE' if drop and add else 'DROP' if drop else 'ADD'} PARTITION FIELD {fields}"]
            case steps.AddColumn(parent, field) if self.release < (3, 5):  # NOT NULL must precede DEFAULT
                column = self.render_column(replace(field, default=None, doc=None), parent)
                comment = f" COMMENT {self.render_string(field.doc)}" if field.doc else ""
                return [f"{alter} ADD COLUMN {column}{self.render_default_clause(field)}{comment}"]
            case steps.Widen(path, type_):
                return [f"{alter} ALTER COLUMN {self.render_path(path)} TYPE {self.type_name(type_)}"]
            case steps.CommentColumn(path, doc):
                return [f"{alter} ALTER COLUMN {self.render_path(path)} COMMENT {self.render_string(doc)}"]
            case steps.Overwrite():
                mode = "dynamic" if action.dynamic else "static"
                return [
                    f"SET spark.sql.sources.partitionOverwriteMode = {mode}",
                    self.render_insert_overwrite(action, table),
                ]
            case steps.Rollback(to) if to.kind == "time":
                # The procedure takes the last snapshot strictly before the time.
                after = self.render_primitive(
                    (scene.get_snapshot(key, to).millis + 1) * 10**6, Primitive("timestamptz")
                )
                return render_call("rollback_to_timestamp", f", timestamp => {after}")
            case steps.Rollback(to):
                return render_call("rollback_to_snapshot", f", snapshot_id => {scene.get_snapshot(key, to).id}")
            case steps.FastForward(branch):
                return render_call("fast_forward", f", branch => 'main', to => '{branch}'")
            case steps.Maintain("migrate"):
                return [f"CALL spark_catalog.system.migrate(table => '{table}')"]
            case steps.Maintain(task):
                return render_call(*_PROCEDURES[task])
        return self.common(action, key, scene)

    def _render_create(self, action: steps.Create, key: str, scene: Scene) -> list[str]:
        table = self._render_session_catalog_table(key, scene) if action.plain else self.render_table(key, scene)
        parts = [f"CREATE {'OR REPLACE ' * action.replace}TABLE {table}"]
        if not action.select_from:
            parts.append(f"({', '.join(map(self.render_column, action.schema.fields))})")
        parts.append(f"STORED AS {action.format}" if action.plain else "USING iceberg")
        if action.spec:
            parts.append(f"PARTITIONED BY ({', '.join(map(self.render_transform, action.spec))})")
        if action.comment:
            parts.append(f"COMMENT {self.render_string(action.comment)}")
        if action.located:
            parts.append(f"LOCATION {self.render_string(scene.get_location(key))}")
        if not action.plain:
            parts.append(self.render_properties(get_iceberg_properties(action)))
        if action.select_from:
            parts.append(f"AS SELECT * FROM {self.render_table(action.select_from, scene)}")
        order = self.spell(steps.SetOrder(action.order), key, scene) if action.order else []
        return [" ".join(parts), *order]


DIALECT = Spark
