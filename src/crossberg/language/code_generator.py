"""Generate the source of a scenario file from a single-table plan. Loading the file yields the same plan."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import groupby

from crossberg.model.replay import apply_step
from crossberg.model.state import CatalogState
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.reads import Aggregate, Point, Read, Select
from crossberg.plan.steps import LIBRARY, SETUP, WRITER, Action, Plan, Step
from crossberg.plan.types import (
    Field,
    InvalidPlanError,
    ListOf,
    MapOf,
    Path,
    Primitive,
    Struct,
    Type,
    Value,
    find_field,
)
from crossberg.plan.values import format_value

_MAX_LINE_LENGTH = 112  # of a line, without its indentation
_METHODS = {
    "IN": "is_in",
    "NOT IN": "not_in",
    "IS NULL": "is_null",
    "IS NOT NULL": "is_not_null",
    "STARTS WITH": "starts_with",
}


def generate_scenario_source(id_: str, feature: str, title: str, plan: Plan, writers: Sequence[str] = ()) -> str:
    body = "\n".join(f"    {line}" for line in _render_body(plan))
    names = _list_imports(plan)
    options = [_render_string(id_), f"feature={_render_string(feature)}"]
    options += [f"writers={_render_list(map(_render_string, writers))}"] * bool(writers)
    options += [f"filters={plan.filters}"] * (plan.filters != Plan.filters)
    function = re.sub(r"\W|^(?=\d)", "_", id_.rpartition("/")[2])
    return (
        f"from crossberg import {', '.join(names)}\n\n\n@{_render_call('scenario', *options)}\n"
        f'def {function}_table(t: Table) -> None:\n    ""{json.dumps(title, ensure_ascii=False)}""\n{body}\n'
    )


def _list_imports(plan: Plan) -> list[str]:
    uses_library = any(_get_actor(step) == LIBRARY for step in plan.steps)
    uses_col = any(_has_condition(step.action) for step in plan.steps)
    return ["LIBRARY"] * uses_library + ["Table"] + ["col"] * uses_col + ["scenario"]


def _has_condition(action: Action) -> bool:
    if isinstance(action, steps.Check):
        return any(isinstance(read, Select) and read.where for read in action.reads)
    return isinstance(action, steps.InsertFrom | steps.Overwrite | steps.Delete | steps.Update) and bool(action.where)


def _render_body(plan: Plan) -> Iterator[str]:
    catalog_state = CatalogState()
    for by, actor_steps in groupby(plan.steps, _get_actor):
        if by != WRITER:
            arguments = "" if by == SETUP else "by=LIBRARY" if by == LIBRARY else f"by={_render_string(by)}"
            yield f"with t.given({arguments}):"
        for step in actor_steps:
            for call in _render_calls(
                step.action, catalog_state.tables[step.table].schema if catalog_state.tables else Struct(())
            ):
                yield from ("    " * (by != WRITER) + line for line in call.split("\n"))
            catalog_state = apply_step(catalog_state, step)


def _get_actor(step: Step) -> str:
    """Return the actor of the enclosing block. `t.equality_delete` selects the library by itself."""
    return WRITER if isinstance(step.action, steps.EqualityDelete) else step.by


def _render_calls(action: Action, schema: Struct) -> Iterator[str]:
    if isinstance(action, steps.Check):
        if action.derive or action.history:
            yield _render_call("t.check", *map(_render_point, action.history))
        yield from map(_render_read, action.reads)
    elif isinstance(action, steps.Mark):
        yield f"{action.name} = t.snapshot({_render_string(action.name)})"
    elif isinstance(action, steps.CreateRef):
        at = [f"at={_render_point(action.at)}"] if action.at else []
        yield f"{action.ref.name} = " + _render_call(f"t.{action.ref.kind}", _render_string(action.ref.name), *at)
    else:
        method, *arguments = _render_change(action, schema)
        yield _render_call(f"t.{method}", *filter(None, arguments))


def _render_change(action: Action, schema: Struct) -> tuple[str, ...]:
    """Return the `Table` method and its arguments. Empty arguments are to be omitted."""
    match action:
        case steps.Create(columns, format_, version, spec, order, properties):
            defaults = {f.name: _render_value(f.default, f.type) for f in columns.fields if f.default is not None}
            return (
                "create",
                _render_string(", ".join(map(_render_column, columns.fields))),
                _render_keyword("partition", spec and _render_string(", ".join(map(_render_partition_field, spec)))),
                _render_keyword("order", order and _render_order(order)),
                _render_keyword(
                    "properties", properties and _render_dict((k, _render_string(v)) for k, v in properties)
                ),
                _render_keyword("defaults", defaults and _render_dict(defaults.items())),
                _render_keyword("format", format_ != "parquet" and _render_string(format_)),
                _render_keyword("version", version != 2 and str(version)),
            )
        case steps.RenameTable(name):
            return "rename", _render_string(name)
        case steps.SetProperties(properties):
            return "set_properties", _render_dict((k, _render_string(v)) for k, v in properties)
        case steps.SetFormat(format_):
            return "set_format", _render_string(format_)
        case steps.SetOrder(order):
            return "set_order", _render_order(order)
        case steps.Upgrade(version):
            return "upgrade", str(version)
        case steps.ChangeSpec(drop, add):
            verb = "replace" if drop and add else "drop" if drop else "add"
            return f"{verb}_partition_field", *(_render_string(_render_partition_field(f)) for f in (drop, add) if f)
        case steps.AddColumn(parent, field):
            default = field.default is not None and _render_value(field.default, field.type)
            return "add_column", _render_string(_render_column(field, parent)), _render_keyword("default", default)
        case steps.DropColumn(path):
            return "drop_column", _render_string(_render_path(path))
        case steps.RenameColumn(path, name):
            return "rename_column", _render_string(_render_path(path)), _render_string(name)
        case steps.MoveColumn(path, after):
            return (
                "move_column",
                _render_string(_render_path(path)),
                _render_keyword("after", after and _render_string(after)),
            )
        case steps.Widen(path, type_):
            return "widen", _render_string(_render_path(path)), _render_string(str(type_))
        case steps.MakeOptional(path):
            return "make_optional", _render_string(_render_path(path))
        case steps.SetDefault(path, value):
            return (
                "set_default",
                _render_string(_render_path(path)),
                _render_value(value, find_field(schema, path).type),
            )
        case steps.CommentColumn(path, doc):
            return "comment_column", _render_string(_render_path(path)), _render_string(doc)
        case steps.Insert(values, named, branch):
            return (
                "insert",
                *_render_rows(values),
                _render_keyword("columns", named and _render_column_names(values)),
                _render_keyword("branch", branch),
            )
        case steps.InsertFrom(_, where):
            return "insert_from", "t", _render_predicate(where)
        case steps.Overwrite(values, where, dynamic):
            return (
                "overwrite",
                *_render_rows(values),
                _render_keyword("where", _render_predicate(where)),
                _render_keyword("dynamic", dynamic and "True"),
            )
        case steps.Delete(where, branch):
            return "delete", _render_predicate(where), _render_keyword("branch", branch)
        case steps.Truncate():
            return ("truncate",)
        case steps.Update(values, where):
            pairs = zip(values.columns.fields, *values.rows, strict=True)
            return (
                "update",
                _render_dict((f.name, _render_value(value, f.type)) for f, value in pairs),
                _render_predicate(where),
            )
        case steps.Merge(values, matched):
            return (
                "merge",
                *_render_rows(values),
                _render_keyword("matched", matched != "update" and _render_string(matched)),
            )
        case steps.EqualityDelete(values):
            return "equality_delete", *_render_rows(values), _render_keyword("columns", _render_column_names(values))
        case steps.DropRef(ref):
            return "drop_ref", ref.name
        case steps.Rollback(to):
            return "rollback", _render_point(to)
        case steps.FastForward(branch):
            return "fast_forward", branch
        case steps.Maintain(task):
            return "maintain", _render_string(task)
    raise InvalidPlanError(f"cannot generate scenario source for a {type(action).__name__} step")


def _render_read(read: Read) -> str:
    assert isinstance(read, Select | Aggregate)
    columns, at = (
        _render_string(", ".join(map(_render_path, read.paths))),
        _render_keyword("at", read.source.at and _render_point(read.source.at)),
    )
    if isinstance(read, Select) and read.where:
        return _render_call(
            "t.filter",
            *filter(None, (_render_predicate(read.where), _render_keyword("columns", read.paths and columns), at)),
        )
    return _render_call("t.select" if isinstance(read, Select) else "t.aggregate", *filter(None, (columns, at)))


def _render_call(function: str, *arguments: str) -> str:
    line = f"{function}({', '.join(arguments)})"
    return (
        line if len(line) <= _MAX_LINE_LENGTH else "\n".join([f"{function}(", *(f"    {a}," for a in arguments), ")"])
    )


def _render_keyword(name: str, argument: object) -> str:
    return f"{name}={argument}" if argument else ""


def _render_string(text: str) -> str:
    literal = repr(text)
    return f'"{literal[1:-1]}"' if '"' not in text else literal


def _render_list(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def _render_dict(pairs: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{_render_string(key)}: {value}" for key, value in pairs) + "}"


def _render_path(path: Path) -> str:
    return ".".join(name if re.fullmatch(r"[A-Za-z_]\w*", name) else f"`{name.replace('`', '``')}`" for name in path)


def _render_column(field: Field, parent: Path = ()) -> str:
    return f"{_render_path((*parent, field.name))} {_render_field_type(field)}"


def _render_field_type(field: Field) -> str:
    match field.type:
        case Struct(fields):
            name = f"struct<{', '.join(f'{_render_path((f.name,))}: {_render_field_type(f)}' for f in fields)}>"
        case ListOf(element):
            name = f"list<{_render_field_type(element)}>"
        case MapOf(key, value):
            name = f"map<{_render_field_type(key).removesuffix(' not null')}, {_render_field_type(value)}>"
        case _:
            name = str(field.type)
    return name + " not null" * field.required


def _render_partition_field(field: PartitionField) -> str:
    arguments = [str(field.width)] * bool(field.width) + list(map(_render_path, field.sources))
    return arguments[0] if field.transform == "identity" else f"{field.transform}({', '.join(arguments)})"


def _render_order(order: tuple[SortField, ...]) -> str:
    return _render_string(", ".join(_render_path(f.path) + " desc" * f.descending for f in order))


def _render_point(point: Point) -> str:
    return point.name + ".time" * (point.kind == "time")


def _render_predicate(where: Predicate) -> str:
    return " & ".join(f"({_render_condition(c)})" if len(where) > 1 else _render_condition(c) for c in where)


def _render_condition(condition: Condition) -> str:
    column = f"col({_render_string(_render_path(condition.path))})"
    values = ", ".join(_render_value(value, condition.type) for value in condition.values)
    if condition.operator in _METHODS:
        return f"{column}.{_METHODS[condition.operator]}({values})"
    return f"{column} { {'=': '==', '<>': '!='}.get(condition.operator, condition.operator) } {values}"


def _render_column_names(values: steps.Rows) -> str:
    return _render_list(map(_render_string, values.columns.names))


def _render_rows(values: steps.Rows) -> list[str]:
    return [_render_value(row, values.columns) for row in values.rows]


def _render_value(value: Value, type_: Type) -> str:
    match type_, value:
        case _, None:
            return "None"
        case Struct(fields), _:
            items = [_render_value(item, f.type) for item, f in zip(value, fields, strict=True)]
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        case ListOf(element), _:
            return _render_list(_render_value(item, element.type) for item in value)
        case MapOf(key, item), _:
            return (
                "{" + ", ".join(f"{_render_value(k, key.type)}: {_render_value(v, item.type)}" for k, v in value) + "}"
            )
        case Primitive("variant"), _:
            return repr(json.loads(value))
        case Primitive("boolean" | "int" | "long"), _:
            return repr(value)
        case _, float():
            return repr(value) if math.isfinite(value) else f'float("{value}")'
        case _, str():
            return _render_string(value)
        case _, int() | Decimal():
            return _render_string(format_value(value, type_))
    return f'bytes.fromhex("{value.hex()}")'
