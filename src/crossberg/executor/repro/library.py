"""Renders the steps that crossberg's library performs, with Iceberg's own type names."""

import re

from crossberg.engines.scene import Scene
from crossberg.executor.repro.literals import format_literal, format_string
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField
from crossberg.plan.types import Field, ListOf, MapOf, Struct, Type


def render_library_step(step: steps.Step, scene: Scene) -> str:
    table = f"{scene.namespace}.{scene.get_table_name(step.table)}"
    match step.action:
        case steps.Create(schema, format_, version, spec, properties=properties):
            pairs = (("format-version", str(version)), ("write.format.default", format_), *properties)
            assignments = ", ".join(f"{format_string(name)}={format_string(value)}" for name, value in pairs)
            layout = f" PARTITIONED BY ({', '.join(map(_render_transform, spec))})" if spec else ""
            return f"CREATE TABLE {table} ({_render_fields(schema)}){layout} TBLPROPERTIES ({assignments})"
        case steps.EqualityDelete(values):
            rows = ", ".join(format_literal(row, values.columns) for row in values.rows)
            return f"DELETE FROM {table} WHERE ({', '.join(map(_quote_name, values.columns.names))}) IN ({rows})"
        case steps.Prove(fact):
            return f"SELECT has_fact('{table}', {format_string(fact)})"
    assert isinstance(step.action, steps.PlantOrphan)
    return f"CALL plant_orphan('{table}')"


def _quote_name(name: str) -> str:
    return name if re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) else "`" + name.replace("`", "``") + "`"


def _render_fields(struct: Struct) -> str:
    return ", ".join(f"{_quote_name(field.name)} {_render_field_type(field)}" for field in struct.fields)


def _render_field_type(field: Field) -> str:
    return _render_type(field.type) + " not null" * field.required


def _render_type(type_: Type) -> str:
    match type_:
        case Struct():
            return f"struct<{_render_fields(type_)}>"
        case ListOf(element):
            return f"list<{_render_field_type(element)}>"
        case MapOf(key, value):
            return f"map<{_render_type(key.type)}, {_render_field_type(value)}>"
    return str(type_)


def _render_transform(field: PartitionField) -> str:
    arguments = [*[str(field.width)] * bool(field.width), *(".".join(map(_quote_name, p)) for p in field.sources)]
    return arguments[0] if field.transform == "identity" else f"{field.transform}({', '.join(arguments)})"
