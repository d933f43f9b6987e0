"""The SQL that Presto and Trino share."""

import base64
import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any, ClassVar

from crossberg.engines import decoder
from crossberg.engines.checksums import Digests
from crossberg.engines.dialect import (
    Dialect,
    format_float,
    get_changed_properties,
    get_changed_spec,
    get_iceberg_properties,
)
from crossberg.engines.scene import Scene, Unaskable
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.reads import MetadataTable, Source
from crossberg.plan.types import (
    Field,
    ListOf,
    MapOf,
    Path,
    Primitive,
    Struct,
    Type,
    Value,
    format_path,
    get_children,
    get_type_name,
)
from crossberg.plan.values import format_date, format_time, format_timestamp

_MAX_HEX_BYTES = 1000  # a longer binary literal is sent in Base64, which is a third shorter
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\xa0\u2028\u2029]")


class PrestoFamily(Dialect):
    QUOTE = '"'
    PULSE = "SHOW SCHEMAS FROM {catalog}"
    ROW_ID = '"$row_id"'
    DIGESTS = Digests(
        string="VARCHAR",
        utf8="to_utf8({})",
        hex="to_hex({})",
        size="cardinality({})",
        float="CAST(from_big_endian_32(to_ieee754_32({})) AS VARCHAR)",
        double="CAST(from_big_endian_64(to_ieee754_64({})) AS VARCHAR)",
        decimal="CAST({} AS VARCHAR)",
    )
    TYPE_NAMES: ClassVar[Mapping[str, str]] = {
        "int": "INTEGER",
        "long": "BIGINT",
        "float": "REAL",
        "string": "VARCHAR",
        "binary": "VARBINARY",
        "timestamp_ns": "TIMESTAMP(9)",
        "timestamptz_ns": "TIMESTAMP(9) WITH TIME ZONE",
    }
    STAND_INS: ClassVar[Mapping[str, Type]] = {"fixed": Primitive("binary")}
    # A partition field that an engine cannot parse may be valid in Iceberg.
    INVALID_USAGE = r"^INVALID_(\w+_PROPERTY|PROCEDURE_ARGUMENT):(?! Unable to parse partitioning)"
    SERVER_LIMITS: ClassVar[Mapping[str, str]] = {
        r"^PERMISSION_DENIED: Access Denied: Cannot (?!select|access catalog|impersonate)": (
            "the server's access-control.name or the catalog's iceberg.security denies the statement"
        ),
        r"^QUERY_TEXT_TOO_LARGE": "the statement is longer than the server's query.max-length",
        r"^(QUERY_EXCEEDED_COMPILER_LIMIT|GENERATED_BYTECODE_TOO_LARGE|TOO_MANY_ARGUMENTS)"
        r"|^COMPILER_ERROR: .*(TooLargeException|exceeded maximum|too large)"
        r"|^NOT_SUPPORTED: .*Too many arguments for"
        r"|statement is too large \(stack overflow": "the statement exceeds a size limit of the engine's compiler",
    }

    @abstractmethod
    def render_table_properties(self, properties: Mapping[str, str]) -> dict[str, str]:
        """Map Iceberg table properties to the connector's property names and SQL literals."""

    def type_name(self, type_: Type) -> str:
        def render_field_type(field: Field) -> str:
            return self.type_name(field.type) + " NOT NULL" * field.required

        match type_:
            case Struct(fields):
                return f"ROW({', '.join(f'{self.quote_identifier(f.name)} {render_field_type(f)}' for f in fields)})"
            case ListOf(element):
                return f"ARRAY({render_field_type(element)})"
            case MapOf(key, value):
                return f"MAP({self.type_name(key.type)}, {render_field_type(value)})"
        return self.TYPE_NAMES.get(type_.name) or str(type_).upper()

    def render_column(self, field: Field, path: Path = ()) -> str:
        return super().render_column(field, path) + (f" COMMENT {self.render_string(field.doc)}" if field.doc else "")

    def literal(self, value: Value, type_: Type) -> str:
        if value is None or not get_children(type_):
            return self._render_uncast_literal(value, type_)
        return f"CAST({self._render_uncast_literal(value, type_)} AS {self.render_cast_type(type_)})"

    def render_default(self, value: Value, type_: Type) -> str:
        """Render a column default, which must be a literal without a cast or function call."""
        if isinstance(value, bytes):
            return f"X'{value.hex()}'"
        return f"DECIMAL '{value:f}'" if isinstance(value, Decimal) else self.literal(value, type_)

    def _render_uncast_literal(self, value: Value, type_: Type) -> str:
        def render_array(items: Iterable[Value], item_type: Type) -> str:
            return f"ARRAY[{', '.join(self.literal(item, item_type) for item in items)}]"

        match type_:
            case _ if value is None:
                return "NULL"
            case Struct(fields):
                return f"ROW({', '.join(self.literal(v, f.type) for v, f in zip(value, fields, strict=True))})"
            case ListOf(element):
                return render_array(value, element.type)
            case MapOf(key, item):
                keys, items = (
                    render_array((k for k, _ in value), key.type),
                    render_array((v for _, v in value), item.type),
                )
                return f"MAP({keys}, {items})" if value else "MAP()"
        return self.render_primitive(value, type_)

    def render_primitive(self, value: Value, type_: Primitive) -> str:
        match type_.name, value:
            case "string", _:
                quoted: str = "'" + value.replace("'", "''") + "'"
                if not _UNPRINTABLE.search(value):
                    return quoted
                return "U&" + _UNPRINTABLE.sub(lambda m: f"\\{ord(m[0]):04x}", quoted.replace("\\", "\\\\"))
            case "boolean", _:
                return str(value).lower()
            case "int", _ if value > -(2**31):
                return str(value)
            case "int" | "long" | "uuid", _:
                return f"{self.type_name(type_)} '{value}'"
            case "date", _:
                return f"DATE '{format_date(value)}'"
            case "time", _:
                return f"TIME '{format_time(value)}'"
            case "variant", _:
                return f"CAST(JSON {self.render_string(value)} AS VARIANT)"
            case "geometry", _:
                return f"ST_GeomFromBinary(X'{value.hex()}')"
            case _, bytes() if len(value) > _MAX_HEX_BYTES:
                return f"from_base64('{base64.b64encode(value).decode()}')"
            case _, bytes():
                return f"X'{value.hex()}'"
            case _, float():
                return f"{self.type_name(type_)} '{format_float(value)}'"
            case _, Decimal():
                return f"CAST('{value:f}' AS {self.type_name(type_)})"
        return f"TIMESTAMP '{format_timestamp(value)}{' UTC' * ('tz' in type_.name)}'"

    def render_row(self, row: Iterable[Value], columns: Struct) -> str:
        """Prefix a single-column row with ROW; otherwise a struct value is parsed as the whole row."""
        return "ROW" * (len(columns.fields) == 1) + super().render_row(row, columns)

    def lossless(self, expression: str, type_: Type) -> str:
        match get_type_name(type_):
            case "variant":
                return f"json_format(CAST({expression} AS JSON))"
            case "geometry":
                return f"ST_AsBinary({expression})"
        return expression

    def decode(self, raw: Any, type_: Type) -> Value:
        return decoder.decode_value(raw, type_, base64.b64decode)

    def source(self, source: Source, scene: Scene) -> str:
        return self.render_time_travel(source, scene, "FOR VERSION AS OF", "FOR TIMESTAMP AS OF")

    def metadata_table(self, key: str, name: MetadataTable, scene: Scene) -> str:
        return self.qualify_name(f"{scene.get_table_name(key)}${name}", scene)

    def render_branch(self, key: str, branch: str | None, scene: Scene) -> str:
        return self.render_table(key, scene) + (f" @ {branch}" if branch else "")

    def render_property_column(self, path: Path) -> str:
        """Render a column as in a table property: quoted only if necessary, and a nested path as one identifier."""
        return (
            format_path(path)
            if len(path) == 1 and re.fullmatch(r"(?a)[^\W\d]\w*", path[0])
            else self.quote_identifier(format_path(path))
        )

    def render_transform(self, field: PartitionField) -> str:
        arguments = [*map(self.render_property_column, field.sources), *[str(field.width)] * bool(field.width)]
        return arguments[0] if field.transform == "identity" else f"{field.transform}({', '.join(arguments)})"

    def render_string_array(self, items: Iterable[str]) -> str:
        return f"ARRAY[{', '.join(map(self.render_string, items))}]"

    def render_ordering(self, order: tuple[SortField, ...]) -> str:
        return self.render_string_array(
            self.render_property_column(f.path) + " DESC NULLS LAST" * f.descending for f in order
        )

    def render_call(self, procedure: str, key: str, scene: Scene, *arguments: str) -> list[str]:
        argument_list = ", ".join([f"'{scene.namespace}'", f"'{scene.get_table_name(key)}'", *arguments])
        return [f"CALL {self.endpoint.catalog}.system.{procedure}({argument_list})"]

    def render_set_properties(self, table: str, assignments: str) -> str:
        return f"ALTER TABLE {table} SET PROPERTIES {assignments}"

    def common(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        table = self.render_table(key, scene)

        def render_set_properties(properties: Mapping[str, str]) -> list[str]:
            return [self.render_set_properties(table, _format_assignments(properties))]

        match action:
            case steps.Create():
                return [self._render_create(action, key, scene)]
            case steps.SetProperties() | steps.SetFormat() | steps.Upgrade():
                return render_set_properties(self.render_table_properties(get_changed_properties(action)))
            case steps.SetOrder(order):
                return render_set_properties({"sorted_by": self.render_ordering(order)})
            case steps.ChangeSpec():
                spec = get_changed_spec(action, key, scene)
                return render_set_properties(
                    {"partitioning": self.render_string_array(map(self.render_transform, spec))}
                )
            case steps.Widen(path, type_):
                return [
                    f"ALTER TABLE {table} ALTER COLUMN {self.render_path(path)} SET DATA TYPE {self.type_name(type_)}"
                ]
            case steps.CommentColumn(path, doc):
                return [f"COMMENT ON COLUMN {table}.{self.render_path(path)} IS {self.render_string(doc)}"]
            case steps.Overwrite(values):
                return [f"INSERT OVERWRITE {table} {self.render_values(values)}"]
            case steps.CreateRef(ref, None) if ref.kind == "branch":
                return [f"CREATE BRANCH {ref.name} IN TABLE {table}"]
            case steps.DropRef(ref) if ref.kind == "branch":
                return [f"DROP BRANCH {ref.name} IN TABLE {table}"]
            case steps.FastForward(branch):
                return [f"ALTER BRANCH main IN TABLE {table} FAST FORWARD TO {branch}"]
            case steps.Maintain("analyze"):
                return [f"ANALYZE {table}"]
            case steps.Maintain("migrate"):
                return self.render_call("migrate", key, scene)
            case steps.Maintain("compact" | "rewrite-deletes"):
                return [f"ALTER TABLE {table} EXECUTE optimize"]
            case steps.Maintain("rewrite-manifests"):
                return [f"ALTER TABLE {table} EXECUTE optimize_manifests"]
        return super().common(action, key, scene)

    def _render_create(self, action: steps.Create, key: str, scene: Scene) -> str:
        if action.plain:
            raise Unaskable("the stack has no Hive connector in which to create a non-Iceberg table")
        properties = self.render_table_properties(get_iceberg_properties(action))
        # The engine lowercases column names, so the properties must match.
        if action.spec:
            properties["partitioning"] = self.render_string_array(self.render_transform(f).lower() for f in action.spec)
        if action.order:
            order = tuple(replace(f, path=tuple(map(str.lower, f.path))) for f in action.order)
            properties["sorted_by"] = self.render_ordering(order)
        if action.located:
            properties["location"] = self.render_string(scene.get_location(key))
        parts = [f"CREATE {'OR REPLACE ' * action.replace}TABLE {self.render_table(key, scene)}"]
        if not action.select_from:
            parts.append(f"({', '.join(map(self.render_column, action.schema.fields))})")
        if action.comment:
            parts.append(f"COMMENT {self.render_string(action.comment)}")
        parts.append(f"WITH ({_format_assignments(properties)})")
        if action.select_from:
            parts.append(f"AS SELECT * FROM {self.render_table(action.select_from, scene)}")
        return " ".join(parts)


def _format_assignments(properties: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in properties.items())
