"""The SQL that Spark inherited from Hive."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from decimal import Decimal
from typing import ClassVar

from crossberg.engines.checksums import Digests
from crossberg.engines.dialect import Dialect, format_float, get_changed_properties
from crossberg.engines.scene import Scene
from crossberg.plan import steps
from crossberg.plan.layout import SortField
from crossberg.plan.reads import MetadataTable, Source
from crossberg.plan.types import Field, ListOf, MapOf, Primitive, Struct, Type, Value
from crossberg.plan.values import format_date, format_timestamp

# Both engines substitute ${name} even inside quotes, and their shells split on semicolons.
_CHARACTERS_TO_ESCAPE = re.compile(r"[\x00-\x1f\x7f-\xa0\u2028\u2029;'\\]|\$(?=\{)")


class HiveQL(Dialect):
    QUOTE = "`"
    BACKSLASH_ESCAPES = True
    ROW_ID = "`_row_id`"
    DIGESTS = Digests(
        string="STRING",
        utf8="{}",  # `crc32` reads a string's UTF-8 bytes
        hex="hex({})",
        size="size({})",
        float="reflect('java.lang.Float', 'floatToIntBits', {})",
        double="reflect('java.lang.Double', 'doubleToLongBits', {})",
        decimal="format_number({}, '{pattern}')",
        has_restricted_float_functions=True,  # a server can block `reflect`
    )
    TYPE_NAMES: ClassVar[Mapping[str, str]]
    TIME_TRAVEL_KEYWORDS: ClassVar[tuple[str, str]]  # by version and by timestamp

    @abstractmethod
    def render_primitive(self, value: Value, type_: Primitive) -> str:
        """Render a primitive literal. Delegate the types common to Hive and Spark to `render_common_primitive`."""

    def type_name(self, type_: Type) -> str:
        def render_field_type(field: Field) -> str:
            return self.type_name(field.type) + " NOT NULL" * field.required

        match type_:
            case Struct(fields):
                return (
                    f"STRUCT<{', '.join(f'{self.quote_identifier(f.name)}: {render_field_type(f)}' for f in fields)}>"
                )
            case ListOf(element):
                return f"ARRAY<{render_field_type(element)}>"
            case MapOf(key, value):
                return f"MAP<{self.type_name(key.type)}, {render_field_type(value)}>"
        return self.TYPE_NAMES.get(type_.name) or str(type_).upper()

    def render_column(self, field: Field, path: tuple[str, ...] = ()) -> str:
        return super().render_column(field, path) + (f" COMMENT {self.render_string(field.doc)}" if field.doc else "")

    def literal(self, value: Value, type_: Type) -> str:
        match type_:
            case _ if value is None:
                return "NULL"
            case Struct(fields):
                pairs = zip(value, fields, strict=True)
                entries = (f"{self.render_string(f.name)}, {self.render_nested_literal(v, f.type)}" for v, f in pairs)
                return f"named_struct({', '.join(entries)})"
            case ListOf(element):
                return f"array({', '.join(self.render_nested_literal(item, element.type) for item in value)})"
            case MapOf(key, item):
                entries = (
                    f"{self.render_nested_literal(k, key.type)}, {self.render_nested_literal(v, item.type)}"
                    for k, v in value
                )
                return f"map({', '.join(entries)})"
        return self.render_primitive(value, type_)

    def render_nested_literal(self, value: Value, type_: Type) -> str:
        """Render a literal that is part of a struct, list or map literal."""
        return self.literal(value, type_)

    def render_common_primitive(self, value: Value, type_: Primitive) -> str:
        match type_.name, value:
            case "boolean" | "int", _:
                return str(value).lower()
            case "long", _:
                return f"CAST('{value}' AS BIGINT)" if value == -(2**63) else f"{value}L"
            case "date", _:
                return f"DATE '{format_date(value)}'"
            case _, str():
                return "'" + _CHARACTERS_TO_ESCAPE.sub(lambda m: f"\\u{ord(m[0]):04x}", value) + "'"
            case _, bytes():
                return f"unhex('{value.hex()}')"
            case _, float():
                text = format_float(value)
            case _, Decimal():
                text = f"{value:f}"
            case _:
                text = format_timestamp(value) + " UTC" * ("tz" in type_.name)
        return f"CAST('{text}' AS {self.type_name(type_)})"

    def source(self, source: Source, scene: Scene) -> str:
        return self.render_time_travel(source, scene, *self.TIME_TRAVEL_KEYWORDS)

    def metadata_table(self, key: str, name: MetadataTable, scene: Scene) -> str:
        return f"{self.render_table(key, scene)}.{name}"

    def render_ordering(self, order: tuple[SortField, ...]) -> str:
        return ", ".join(self.render_path(f.path) + " DESC" * f.descending for f in order)

    def render_properties(self, properties: Mapping[str, str]) -> str:
        assignments = (f"{self.render_string(k)}={self.render_string(v)}" for k, v in properties.items())
        return f"TBLPROPERTIES ({', '.join(assignments)})"

    def common(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        table = self.render_table(key, scene)
        match action:
            case steps.SetProperties() | steps.SetFormat() | steps.Upgrade():
                return [f"ALTER TABLE {table} SET {self.render_properties(get_changed_properties(action))}"]
            case steps.RenameTable(name):
                return [f"ALTER TABLE {table} RENAME TO {self.render_namespace(scene)}.{scene.add_prefix(name)}"]
        return super().common(action, key, scene)

    def render_insert_overwrite(self, action: steps.Overwrite, table: str) -> str:
        """Render INSERT OVERWRITE. Static partition columns move from the rows to the PARTITION clause."""
        static_values = {
            condition.path[0]: self.literal(condition.values[0], condition.type) for condition in action.where
        }
        kept_indexes = [n for n, name in enumerate(action.values.columns.names) if name not in static_values]
        columns = Struct(tuple(action.values.columns.fields[n] for n in kept_indexes))
        rows = steps.Rows(columns, tuple(tuple(row[n] for n in kept_indexes) for row in action.values.rows))
        clause = ", ".join(f"{self.quote_identifier(name)} = {value}" for name, value in static_values.items())
        partition = f"PARTITION ({clause}) " if static_values else ""
        return f"INSERT OVERWRITE TABLE {table} {partition}{self.render_values(rows)}"
