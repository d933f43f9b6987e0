"""HiveQL with Iceberg's storage handler. Hive 4 syntax is used where Hive 2 and 3 have none."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, ClassVar

from crossberg.components.backends import HIVE_METASTORE
from crossberg.components.instance import Endpoint
from crossberg.components.namespaces import split_name
from crossberg.engines import batches, decoder
from crossberg.engines.batches import Batch
from crossberg.engines.client import Result
from crossberg.engines.dialect import Detour, StepWorkaround, get_changed_spec, get_iceberg_properties
from crossberg.engines.hive import limits, nested
from crossberg.engines.hive.release import is_hive_2, is_hive_4
from crossberg.engines.hive_family.dialect import HiveQL
from crossberg.engines.java_errors import CONFLICT
from crossberg.engines.scene import Scene, Unaskable
from crossberg.judge.observations import Reason
from crossberg.model.evolution import evolve_schema
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.reads import Aggregate, MetadataTable, Select, Source
from crossberg.plan.types import (
    STRING,
    UNORDERED,
    Field,
    ListOf,
    MapOf,
    Primitive,
    Struct,
    Type,
    Value,
    format_path,
    get_children,
    get_type_name,
    walk_fields,
)
from crossberg.plan.values import format_time, format_timestamp

HANDLER = "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler"
_INPUT_FORMAT = "org.apache.iceberg.mr.hive.HiveIcebergInputFormat"
_BINARY_TYPES = {"binary", "fixed"}
_MAX_BINARY_LIST_LENGTH = 8  # Hive has no lambdas, so each element is projected by its index


class Hive(HiveQL):
    OLDEST_VERSION = "2.3"
    STORED_BY: ClassVar[str] = f"STORED BY '{HANDLER}'"
    WRITE_ORDERED_BY: ClassVar[str] = "WRITE ORDERED BY"
    TIME_TRAVEL_KEYWORDS = ("FOR SYSTEM_VERSION AS OF", "FOR SYSTEM_TIME AS OF")
    TYPE_NAMES: ClassVar[Mapping[str, str]] = {
        "long": "BIGINT",
        "timestamptz": "TIMESTAMP WITH LOCAL TIME ZONE",
        "timestamp_ns": "TIMESTAMP(9)",
        "timestamptz_ns": "TIMESTAMP(9) WITH LOCAL TIME ZONE",
    }
    REPORTED_TYPES: ClassVar[Mapping[str, str]] = {"timestamp with local time zone": "timestamptz"}
    STAND_INS: ClassVar[Mapping[str, Type]] = {"uuid": STRING, "time": STRING, "fixed": Primitive("binary")}
    REASONS: ClassVar[Mapping[Reason, str]] = {
        "syntax": r"^ParseException",
        "missing": r"\[Error 10001\]",
        "conflict": CONFLICT,
        "unsupported": r"\[Error (10134|10294|10146|10326)\]|can not be used for|not supported|[Uu]nsupported"
        r"|table is not partitioned but partition spec exists",
    }
    UNRESOLVED_NAME = r"\[Error (10002|10004|10009|10011|10072)\]|not found among regular columns|cannot find field"
    SERVER_LIMITS: ClassVar[Mapping[str, str]] = limits.SERVER_LIMITS
    MAX_CONCURRENT_STATEMENTS = 1  # the client serializes statements anyway
    PUSHES_DOWN_IN_UNION = False  # see `batches`

    def qualify_name(self, name: str, scene: Scene) -> str:
        return self.render_namespaced_name(name, scene)

    def render_namespace(self, scene: Scene) -> str:
        """Render the database that holds Hive's entries, which has the name of the namespace's last level."""
        *parents, name = split_name(scene.namespace)
        if parents and scene.foreign:
            raise Unaskable(f"Hive has no nested databases, so it cannot name the namespace {scene.namespace}")
        return self.render_name(name, scene)

    def render_set_zone(self, zone: str) -> str:
        return f"SET hive.local.time.zone={zone}"

    def detour(self, key: str, scene: Scene) -> Detour | None:
        catalog_entry = scene.catalog_entries.get(key)
        if (
            not catalog_entry
            or not catalog_entry.metadata_location
            or catalog_entry.parameters.get("input_format") == _INPUT_FORMAT
        ):
            return None
        name = scene.get_table_name(key)
        properties = self.render_properties(self._get_catalog_property() | {"name": f"{scene.namespace}.{name}"})
        cause = (
            "was registered without Hive's storage handler"
            if self._uses_metastore_catalog
            else "is not in Hive's metastore"
        )
        return Detour(
            f"The table {cause}, so Hive reached it through an overlay table.",
            f"CREATE EXTERNAL TABLE {self.qualify_name(name, scene)}_overlay {self.STORED_BY} "
            f"LOCATION {self.render_string(catalog_entry.location)} {properties}",
            f"{name}_overlay",
        )

    @property
    def _uses_metastore_catalog(self) -> bool:
        return self.endpoint.lake.type == "hive"

    def _get_catalog_property(self) -> dict[str, str]:
        """Return the table property that links an entry in Hive's metastore to a table in the shared catalog."""
        catalog_config = self.endpoint.lake
        if not self._uses_metastore_catalog and HIVE_METASTORE not in catalog_config.properties:
            raise Unaskable(f"Hive requires the catalog property {HIVE_METASTORE}, to store its table entries")
        return {"iceberg.catalog": "location_based_table" if catalog_config.type == "hadoop" else self.endpoint.catalog}

    def _validate_external_catalog_action(self, action: steps.Action, key: str, scene: Scene) -> None:
        """Raise `Unaskable` if `action` would affect only Hive's metastore, when that is not the shared catalog."""
        match action:
            case steps.CreateView():
                raise Unaskable("Hive stores views in its metastore, which is not the shared catalog")
            case steps.RenameTable() | steps.DropTable() if key in scene.aliases:
                raise Unaskable("Hive would rename or drop only its overlay table, not the table in the shared catalog")
            case steps.Create() if "." in scene.namespace:  # Iceberg keeps the property `name` only on an overlay
                raise Unaskable("Hive has no nested databases, so it cannot create a table under parent_namespace")
            case steps.Create(located=True) if self.endpoint.lake.type == "hadoop":
                raise Unaskable("Hive would create a table with an explicit location outside the Hadoop catalog")
            case steps.Create(replace=False) if self.detour(key, scene):
                raise Unaskable(
                    "the table exists in the shared catalog, so Hive's CREATE TABLE would create an overlay table"
                )
            case steps.Register():
                raise Unaskable("Hive registers a metadata file only in its metastore, which is not the shared catalog")

    def validate_custom_action(self, action: steps.Action, key: str, scene: Scene) -> None:
        if self._uses_metastore_catalog:
            return
        is_new_table = isinstance(action, steps.Opaque) and key not in scene.catalog_state.tables
        if is_new_table or isinstance(action, steps.Create | steps.CreateAs | steps.DefineView):
            raise Unaskable("As written, Hive would create it in its metastore, which is not the shared catalog")
        self._validate_external_catalog_action(action, key, scene)

    def render_primitive(self, value: Value, type_: Primitive) -> str:
        if type_.name == "int" and value == -(2**31):  # the bare literal is a negated BIGINT
            return f"CAST('{value}' AS INT)"
        if type_.name == "time":  # Hive exposes it as Java's string form, which omits zero seconds
            return self.render_string(format_time(value).removesuffix(":00"))
        if type_.name == "variant":
            return f"parse_json({self.render_string(value)})"
        return self.render_common_primitive(value, replace(type_, name=type_.name.removesuffix("_ns")))

    def render_nested_literal(self, value: Value, type_: Type) -> str:
        """Render a typed literal: an array or VALUES needs one exact type, even for NULLs and empty collections."""
        if value is None:
            if get_type_name(type_) in UNORDERED:  # Hive has no type name for these
                return "NULL"
            if isinstance(type_, Primitive):
                null = "CAST(NULL AS STRING)" if "tz" in type_.name else "NULL"  # untyped NULL cannot be cast to it
                return f"CAST({null} AS {self.type_name(self.STAND_INS.get(type_.name, type_))})"
            return f"IF(false, {self.literal(_create_typed_placeholder(type_), type_)}, NULL)"
        if value == () and any(f.type != STRING for f in get_children(type_)):
            raise Unaskable(f"HiveQL has no literal for an empty {type_}")
        return self.literal(value, type_)

    def render_row(self, row: Any, columns: Struct) -> str:
        pairs = zip(row, columns.fields, strict=True)
        return f"({', '.join(self.render_nested_literal(value, f.type) for value, f in pairs)})"

    def render_inline_table(self, values: steps.Rows, alias: str) -> str:
        structs = ", ".join(f"struct{self.render_row(row, values.columns)}" for row in values.rows)
        return f"(SELECT inline(array({structs})) AS ({self.render_column_names(values.columns)})) AS {alias}"

    def render_typed_column(self, field: Field) -> str:
        """Hive's literals have exact types already, and it cannot cast to a nested type."""
        return self.quote_identifier(field.name)

    def render_merge_insert(self, columns: Struct) -> str:
        return "INSERT"

    def lossless(self, expression: str, type_: Type) -> str:
        """Hex-encode binary values inside nested types. Hive's JSON-like text is exact for all other types."""
        return self._render_hex_projection(expression, type_) if get_children(type_) else expression

    def _render_hex_projection(self, expression: str, type_: Type) -> str:
        def render_elements(array: str, element_type: Type) -> str:
            elements = (f"{array}[{index}]" for index in range(_MAX_BINARY_LIST_LENGTH))
            return f"array({', '.join(self._render_hex_projection(element, element_type) for element in elements)})"

        match type_:
            case _ if not _contains_binary(type_):
                return expression
            case Struct(fields):
                parts = [
                    f"{self.render_string(f.name)}, "
                    + self._render_hex_projection(f"{expression}.{self.quote_identifier(f.name)}", f.type)
                    for f in fields
                ]
            case ListOf(element):
                parts = [f"'size', size({expression})", f"'items', {render_elements(expression, element.type)}"]
            case MapOf(key, value):
                keys, items = (
                    render_elements(f"map_keys({expression})", key.type),
                    render_elements(f"map_values({expression})", value.type),
                )
                parts = [f"'size', size({expression})", f"'keys', {keys}", f"'items', {items}"]
            case _:
                return f"hex({expression})"
        return f"IF({expression} IS NULL, NULL, named_struct({', '.join(parts)}))"

    def decode(self, raw: Any, type_: Type) -> Value:
        if raw is None or not get_children(type_):
            return decoder.decode_value(raw, type_)
        return decoder.decode_value(_unwrap_hex_projection(nested.parse_nested_value(raw), type_), type_)

    def decode_untyped(self, raw: Any, reported_type: str) -> Any:
        """Parse nested values, whose inner types HiveServer2 does not report."""
        return nested.parse_nested_value(raw) if raw and reported_type in {"array", "map", "struct"} else raw

    def render_describe(self, source: Source, columns: Struct, scene: Scene) -> str | None:
        """Use DESCRIBE for nested columns, since HiveServer2 does not report their inner types."""
        has_nested = any(get_children(f.type) for f in columns.fields)
        return f"DESCRIBE {self.render_table(source.table, scene)}" if has_nested and not source.at else None

    def parse_schema(self, result: Result) -> Struct:
        if [name for name, _ in result.columns] != ["col_name", "data_type", "comment"]:
            return super().parse_schema(result)
        # A row without a type starts the sections on partitioning, which repeat some columns.
        rows = takewhile(lambda row: (row[1] or "").strip(), result.rows)
        # DESCRIBE leaves the names of nested fields unquoted.
        return super().parse_schema(Result([(n, re.sub(r"(?<=[<,])([^<>,:]+):", r"`\1`:", t)) for n, t, _ in rows]))

    def batches(self, probes: Sequence[tuple[Select | Aggregate, Struct]], scene: Scene) -> list[Batch]:
        """Batch only aggregates. In a UNION of filters, Hive pushes their disjunction down into a single scan."""
        members = [
            (n, self.render_select(r, columns, scene))
            for n, (r, columns) in enumerate(probes)
            if isinstance(r, Aggregate)
        ]
        return [batches.create_single_select_batch(members)] if members else []

    def spell(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        table = self.render_table(key, scene)
        alter = f"ALTER TABLE {table}"
        if not self._uses_metastore_catalog:
            self._validate_external_catalog_action(action, key, scene)
        match action:
            case steps.Create():
                return [self._render_create(action, key, scene)]
            case steps.Register(of):
                location = self.render_properties({"metadata_location": scene.get_entry(of).metadata_location or ""})
                return [f"CREATE EXTERNAL TABLE {table} {self.STORED_BY} {location}"]
            case steps.Overwrite():
                return [self.render_insert_overwrite(action, table)]
            case steps.SetOrder(order):
                return [f"{alter} SET {self.WRITE_ORDERED_BY} {self.render_ordering(order)}"]
            case steps.ChangeSpec():
                spec = get_changed_spec(action, key, scene)
                return [f"{alter} SET PARTITION SPEC ({', '.join(map(self.render_transform, spec))})"]
            case steps.AddColumn((), field):
                return [f"{alter} ADD COLUMNS ({self.render_column(field)})"]
            case steps.Rollback(to):
                return [f"{alter} EXECUTE ROLLBACK({scene.get_snapshot(key, to).id})"]
            case steps.FastForward(branch):
                return [f"{alter} EXECUTE FAST-FORWARD 'main' '{branch}'"]
            case steps.Maintain(task):
                return [
                    {
                        "expire-snapshots": f"{alter} EXECUTE expire_snapshots('2200-01-01 00:00:00')",
                        "remove-orphans": f"{alter} EXECUTE DELETE ORPHAN-FILES",
                        "analyze": f"ANALYZE TABLE {table} COMPUTE STATISTICS FOR COLUMNS",
                        "migrate": f"{alter} CONVERT TO ICEBERG",
                    }.get(task, f"OPTIMIZE TABLE {table} REWRITE DATA")
                ]
        if isinstance(action, steps.SchemaChange):
            return [f"{alter} {self._render_column_change(action, key, scene)}"]
        return self.common(action, key, scene)

    def _render_column_change(self, action: steps.SchemaChange, key: str, scene: Scene) -> str:
        """Render a schema change. Hive redefines whole top-level columns, so the model computes the new definition."""
        before = scene.get_table(key)
        path = action.parent if isinstance(action, steps.AddColumn) else action.path
        if isinstance(action, steps.Widen) and len(path) == 1:  # also when it is illegal, and must be rejected
            return f"CHANGE COLUMN {self.quote_identifier(path[0])} {self.render_column(Field(path[0], action.type))}"
        after = evolve_schema(before, action).schema
        if isinstance(action, steps.DropColumn) and len(path) == 1:
            return (
                f"REPLACE COLUMNS ({', '.join(self.render_column(replace(f, required=False)) for f in after.fields)})"
            )
        old = before.schema.fields[before.schema.names.index(path[0])]
        new = next(f for f in after.fields if f.id == old.id)
        position_clause = ""
        if isinstance(action, steps.MoveColumn) and len(path) == 1:
            position_clause = f" AFTER {self.quote_identifier(action.after)}" if action.after else " FIRST"
        return f"CHANGE COLUMN {self.quote_identifier(old.name)} {self.render_column(new)}{position_clause}"

    def _render_create(self, action: steps.Create, key: str, scene: Scene) -> str:
        fields, spec = action.schema.fields, action.spec
        # PARTITIONED BY declares identity partitions, and puts their columns last.
        trailing = fields[len(fields) - len(spec) :]
        is_hive_style = not action.select_from and spec == tuple(
            PartitionField("identity", ((f.name,),)) for f in trailing
        )
        external = "" if action.select_from else "EXTERNAL "  # Hive does not allow an external table in CTAS
        parts = [f"CREATE {'OR REPLACE ' * action.replace}{external}TABLE {self.render_table(key, scene)}"]
        if not action.select_from:
            declared_fields = fields[: len(fields) - len(spec)] if is_hive_style else fields
            parts.append(f"({', '.join(map(self.render_column, declared_fields))})")
        if action.comment:
            parts.append(f"COMMENT {self.render_string(action.comment)}")
        if spec and is_hive_style:
            parts.append(f"PARTITIONED BY ({', '.join(map(self.render_column, trailing))})")
        elif spec:
            parts.append(f"PARTITIONED BY SPEC ({', '.join(map(self.render_transform, spec))})")
        if action.order:
            parts.append(f"{self.WRITE_ORDERED_BY} {self.render_ordering(action.order)}")
        parts.append(f"STORED AS {action.format}" if action.plain else self.STORED_BY)
        if action.located:
            parts.append(f"LOCATION {self.render_string(scene.get_location(key))}")
        elif not self._uses_metastore_catalog:  # Iceberg's docs require it
            parts.append(f"LOCATION {self.render_string(f'{scene.namespace_location}/{scene.get_table_name(key)}')}")
        if not action.plain:
            parts.append(
                self.render_properties(
                    get_iceberg_properties(action)
                    | ({} if self._uses_metastore_catalog else self._get_catalog_property())
                )
            )
        if action.select_from:
            parts.append(f"AS SELECT * FROM {self.render_table(action.select_from, scene)}")
        return " ".join(parts)


class Hive2(Hive):
    """Hive 2 has no time zones: it returns a timestamptz as a timestamp in the server's zone, which is UTC."""

    STAND_INS: ClassVar[Mapping[str, Type]] = {**Hive.STAND_INS, "timestamptz": Primitive("timestamp")}

    def render_set_zone(self, zone: str) -> str:
        return f"-- Hive 2 has no session zone to set to {zone}"

    def render_primitive(self, value: Value, type_: Primitive) -> str:
        return super().render_primitive(value, replace(type_, name=type_.name.replace("timestamptz", "timestamp")))

    def get_workaround(self, action: steps.Action, key: str, scene: Scene) -> StepWorkaround | None:
        if isinstance(action, steps.Insert | steps.Overwrite):
            return StepWorkaround("Rows were sent with SELECT, as Hive 2's VALUES takes only bare numbers and strings.")
        return None

    def render_values(self, values: steps.Rows) -> str:
        return f"SELECT * FROM {self.render_inline_table(values, 'v')}"


class Hive4(Hive):
    """Hive 4 has its own Iceberg storage handler, with row-level changes, time travel and maintenance."""

    STORED_BY = "STORED BY ICEBERG"
    WRITE_ORDERED_BY = "WRITE LOCALLY ORDERED BY"
    REASONS: ClassVar[Mapping[Reason, str]] = {
        **Hive.REASONS,
        "syntax": r"^([\w.]+\.)?ParseException",
        "missing": rf"{Hive.REASONS['missing']}|Cannot find (snapshot with ID|a snapshot older than|matching snapshot)",
        "unsupported": rf"{Hive.REASONS['unsupported']}|Cannot perform insert overwrite query on",
    }

    def detour(self, key: str, scene: Scene) -> Detour | None:
        """Name an overlay like its table. Hive 4 ignores the property `name` when it looks a table up in a catalog."""
        workaround = super().detour(key, scene)
        if not workaround or self.endpoint.lake.type == "hadoop":
            return workaround
        if self._uses_metastore_catalog:
            raise Unaskable("the table was registered without Hive's storage handler, and Hive 4 has no overlay for it")
        if "." in scene.namespace:
            raise Unaskable("Hive 4 has no overlay for a table in a nested namespace")
        name, location = scene.get_table_name(key), self.render_string(scene.get_entry(key).location)
        text = (
            f"CREATE EXTERNAL TABLE IF NOT EXISTS {self.qualify_name(name, scene)} {self.STORED_BY} "
            f"LOCATION {location} {self.render_properties(self._get_catalog_property())}"
        )
        return replace(workaround, text=text, alias=name)

    def render_ordering(self, order: tuple[SortField, ...]) -> str:
        """State the position of NULLs, for which Hive's default is the opposite of Iceberg's."""
        return ", ".join(
            self.render_path(f.path) + (" DESC NULLS LAST" if f.descending else " ASC NULLS FIRST") for f in order
        )

    def lossless(self, expression: str, type_: Type) -> str:
        return f"to_json({expression})" if self._is_variant(type_) else super().lossless(expression, type_)

    def _is_variant(self, type_: Type) -> bool:
        return get_type_name(type_) == "variant" and self.release >= (4, 2)

    def render_describe(self, source: Source, columns: Struct, scene: Scene) -> str | None:
        if not source.at and any(self._is_variant(f.type) for f in columns.fields):
            return f"DESCRIBE {self.render_table(source.table, scene)}"
        return super().render_describe(source, columns, scene)

    def source(self, source: Source, scene: Scene) -> str:
        point = source.at
        if point and point.kind == "branch":
            return self.render_branch(source.table, point.name, scene)
        if point and point.kind == "time":
            timestamp = format_timestamp(scene.get_snapshot(source.table, point).millis * 10**6)
            return f"{self.render_table(source.table, scene)} FOR SYSTEM_TIME AS OF '{timestamp} UTC'"
        return super().source(source, scene)

    def render_metadata_query(self, key: str, name: MetadataTable, scene: Scene) -> str:
        if name != "partitions":
            return super().render_metadata_query(key, name, scene)
        # Hive cannot expand a struct with `*`, so each partition field is selected by name.
        spec = scene.get_table(key).spec
        if any(f.transform != "identity" for f in spec):
            raise Unaskable("Hive selects partition fields by name, and a transform's name depends on the writer")
        outputs = [*(self.render_path(("partition", format_path(f.sources[0]))) for f in spec), "record_count"]
        return f"SELECT {', '.join(outputs)} FROM {self.metadata_table(key, name, scene)}"

    def spell(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        alter = f"ALTER TABLE {self.render_table(key, scene)}"
        match action:
            case steps.Overwrite(_, where, dynamic=False):
                static_fields = {PartitionField("identity", (condition.path,)) for condition in where}
                if not static_fields.issuperset(scene.get_table(key).spec):
                    raise Unaskable("Hive 4's INSERT OVERWRITE replaces only the partitions that it writes")
            case steps.CreateRef(ref, at) if at:
                origin = f"FOR SYSTEM_VERSION AS OF {scene.get_snapshot(key, at).id}"
                return [f"{alter} CREATE {ref.kind.upper()} {ref.name} {origin}"]
            case steps.DropColumn((name,)) if self.release >= (4, 1):
                return [f"{alter} DROP COLUMN {self.quote_identifier(name)}"]
            case steps.AddColumn((), field) if self.release >= (4, 2):  # DEFAULT follows COMMENT
                column = self.render_column(replace(field, default=None)) + self.render_default_clause(field)
                return [f"{alter} ADD COLUMNS ({column})"]
            case steps.Maintain("rewrite-manifests"):  # OPTIMIZE would succeed, by rewriting the data instead
                return [f"{alter} EXECUTE REWRITE_MANIFESTS"]
        return super().spell(action, key, scene)


def _contains_binary(type_: Type) -> bool:
    return get_type_name(type_) in _BINARY_TYPES or any(
        get_type_name(f.type) in _BINARY_TYPES for _, f in walk_fields(type_)
    )


def _create_typed_placeholder(type_: Type) -> Value:
    """Create a value of nested `type_` with NULL children, whose literal names all the inner types."""
    nulls = (None,) * len(get_children(type_))
    return (nulls,) if isinstance(type_, MapOf) else nulls


def _unwrap_hex_projection(parsed: Any, type_: Type) -> Any:
    """Remove the wrapper structs that `Hive._render_hex_projection` adds."""
    if parsed is None or isinstance(type_, Primitive) or not _contains_binary(type_):
        return parsed
    if isinstance(type_, Struct):
        return [_unwrap_hex_projection(item, f.type) for item, f in zip(parsed.values(), type_.fields, strict=True)]
    size = int(parsed["size"])
    if size > _MAX_BINARY_LIST_LENGTH:
        raise ValueError(f"cannot fetch {size} elements of a {type_} from Hive; the limit is {_MAX_BINARY_LIST_LENGTH}")
    items = [_unwrap_hex_projection(item, get_children(type_)[-1].type) for item in parsed["items"][:size]]
    return list(zip(parsed["keys"][:size], items, strict=True)) if isinstance(type_, MapOf) else items


class VersionedHive(Hive):
    """The dialect of whichever major version the endpoint runs."""

    def __new__(cls, endpoint: Endpoint) -> Hive:  # type: ignore[misc]
        return (Hive2 if is_hive_2(endpoint) else Hive4 if is_hive_4(endpoint) else Hive)(endpoint)


DIALECT = VersionedHive
