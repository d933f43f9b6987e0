"""Render Iceberg types, values, filters and layouts as Python source, with the imports that the source needs."""

import ast
from collections.abc import Iterable, Mapping

from crossberg.model.evolution import assign_field_ids
from crossberg.plan.layout import PartitionField
from crossberg.plan.predicates import Condition, Operator, Predicate
from crossberg.plan.types import Field, ListOf, MapOf, Primitive, Struct, Type, Value, format_path
from crossberg.plan.values import format_date, format_time, format_timestamp

_TYPES = {"int": "Integer", "uuid": "UUID", "timestamp_ns": "TimestampNano", "timestamptz_ns": "TimestamptzNano"}
_OPERATORS: Mapping[Operator, str] = {
    "=": "EqualTo",
    "<>": "NotEqualTo",
    "<": "LessThan",
    "<=": "LessThanOrEqual",
    ">": "GreaterThan",
    ">=": "GreaterThanOrEqual",
    "IN": "In",
    "NOT IN": "NotIn",
    "IS NULL": "IsNull",
    "IS NOT NULL": "NotNull",
    "STARTS WITH": "StartsWith",
}
_ALIASES = {"pa": "pyarrow", "pc": "pyarrow.compute"}
_MODULES_BY_NAME = {
    **dict.fromkeys(["date", "datetime", "time"], "datetime"),
    **dict.fromkeys([*_OPERATORS.values(), "And", "IsNaN"], "pyiceberg.expressions"),
    **dict.fromkeys(["expression_to_pyarrow", "schema_to_pyarrow"], "pyiceberg.io.pyarrow"),
    **dict.fromkeys(["PartitionField", "PartitionSpec"], "pyiceberg.partitioning"),
    **dict.fromkeys(["NullOrder", "SortDirection", "SortField", "SortOrder"], "pyiceberg.table.sorting"),
    "Config": "pyiceberg.utils.config",
    "Decimal": "decimal",
    "UUID": "uuid",
    "bind": "pyiceberg.expressions.visitors",
    "load_catalog": "pyiceberg.catalog",
    "NestedField": "pyiceberg.types",
    "Schema": "pyiceberg.schema",
    "StaticTable": "pyiceberg.table",
}
_MODULES_BY_SUFFIX = {"Type": "pyiceberg.types", "Transform": "pyiceberg.transforms"}


def render_program(*lines: str) -> str:
    """Join `lines` into a self-contained program, with an import for each name that they use."""
    body = "\n".join(lines)
    names = sorted({node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)})
    members: dict[str, list[str]] = {}
    for name in names:
        by_suffix = (module for suffix, module in _MODULES_BY_SUFFIX.items() if name.endswith(suffix))
        if module := _MODULES_BY_NAME.get(name) or next(by_suffix, None):
            members.setdefault(module, []).append(name)
    imports = [f"import {_ALIASES[name]} as {name}" for name in names if name in _ALIASES]
    imports += [f"from {module} import {', '.join(members[module])}" for module in sorted(members)]
    return "\n".join(filter(None, ["; ".join(imports), body]))


def render_list(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def render_schema(columns: Struct) -> str:
    """Render a `Schema` with the field ids from `assign_ids`."""
    return f"Schema({', '.join(map(_render_field, assign_ids(columns).fields))})"


def assign_ids(columns: Struct) -> Struct:
    return assign_field_ids(columns, 0)[0]


def render_type(type_: Type) -> str:
    return _render_numbered_type(assign_ids(Struct((Field("", type_),))).fields[0].type)


def _render_field(field: Field) -> str:
    arguments = [
        str(field.id),
        repr(field.name),
        _render_numbered_type(field.type),
        *["required=True"] * field.required,
    ]
    arguments += [f"doc={field.doc!r}"] * bool(field.doc)
    arguments += [f"write_default={render_scalar(field.default, field.type)}"] if field.default is not None else []
    return f"NestedField({', '.join(arguments)})"


def _render_numbered_type(type_: Type) -> str:
    match type_:
        case Struct(fields):
            return f"StructType({', '.join(map(_render_field, fields))})"
        case ListOf(element):
            return f"ListType({element.id}, {_render_numbered_type(element.type)}, element_required={element.required})"
        case MapOf(key, item):
            key_type, value_type = _render_numbered_type(key.type), _render_numbered_type(item.type)
            return f"MapType({key.id}, {key_type}, {item.id}, {value_type}, value_required={item.required})"
        case Primitive("variant"):  # PyIceberg has no class for it, but accepts a type name
            return repr(type_.name)
    return f"{_TYPES.get(type_.name, type_.name.title())}Type({', '.join(map(str, type_.args))})"


def render_scalar(value: Value, type_: Type) -> str:
    """Render `value` as PyIceberg accepts it in a filter or as a default."""
    match type_:
        case Primitive("float" | "double") if repr(value) in {"nan", "inf", "-inf"}:
            return f"float('{value}')"
        case Primitive("date"):
            return f"date.fromisoformat('{format_date(value)}')"
        case Primitive("time"):
            return f"time.fromisoformat('{format_time(value)}')"
        case Primitive("timestamp" | "timestamptz" as name):
            return f"datetime.fromisoformat('{format_timestamp(value)}{'Z' * ('tz' in name)}')"
        case Primitive("timestamp_ns" | "timestamptz_ns" as name):
            return repr(format_timestamp(value).replace(" ", "T") + "+00:00" * ("tz" in name))
        case Primitive("uuid"):
            return f"UUID({value!r})"
    return repr(value)


def render_arrow_value(value: Value, type_: Type) -> str:
    """Render `value` as PyArrow accepts it in a row."""
    match type_:
        case _ if value is None:
            return "None"
        case Struct(fields):
            return (
                "{"
                + ", ".join(f"{f.name!r}: {render_arrow_value(v, f.type)}" for v, f in zip(value, fields, strict=True))
                + "}"
            )
        case ListOf(element):
            return render_list(render_arrow_value(item, element.type) for item in value)
        case MapOf(key, item):
            return render_list(
                f"({render_arrow_value(k, key.type)}, {render_arrow_value(v, item.type)})" for k, v in value
            )
        case Primitive("timestamp_ns" | "timestamptz_ns"):
            return str(value)
        case Primitive("uuid"):
            return f"{render_scalar(value, type_)}.bytes"
    return render_scalar(value, type_)


def render_condition(condition: Condition) -> str:
    column, values = (
        repr(format_path(condition.path)),
        [render_scalar(value, condition.type) for value in condition.values],
    )
    if condition.operator == "=" and values == ["float('nan')"]:
        return f"IsNaN({column})"
    operands = [render_list(values)] if condition.operator.endswith("IN") else values
    test = f"{_OPERATORS[condition.operator]}({', '.join([column, *operands])})"
    # Iceberg's expressions have two-valued logic, in which NULL is unequal to every value.
    return f"And(NotNull({column}), {test})" if condition.operator in {"<>", "NOT IN"} else test


def render_predicate(where: Predicate) -> str:
    conditions = ", ".join(map(render_condition, where))
    return f"And({conditions})" if len(where) > 1 else conditions


def render_transform(field: PartitionField) -> str:
    return f"{field.transform.title()}Transform({field.width or ''})"


def get_partition_name(field: PartitionField) -> str:
    source = format_path(field.sources[0])
    return source if field.transform == "identity" else f"{source}_{field.transform}{field.width or ''}"
