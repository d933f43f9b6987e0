"""Apply schema changes by field id."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, count

from crossberg.model.projection import can_widen, create_converter
from crossberg.model.state import TableState
from crossberg.model.transforms import validate_spec
from crossberg.plan import steps
from crossberg.plan.types import (
    UNORDERED,
    V3_ONLY,
    Field,
    InvalidPlanError,
    MapOf,
    Path,
    Primitive,
    Struct,
    Type,
    find_field,
    format_path,
    get_children,
    map_fields,
    replace_children,
    walk_addressable_fields,
    walk_fields,
)

Fields = tuple[Field, ...]


def assign_field_ids(schema: Struct, last_id: int) -> tuple[Struct, int]:
    ids = count(last_id + 1)
    return Struct(get_children(map_fields(schema, lambda f: replace(f, id=next(ids))))), next(ids) - 1


def reuse_field_ids(type_: Type, previous: Type) -> Fields:
    """Return the children of `type_`, reusing the id of any field with the same path in `previous`."""
    by_name = {field.name: field for field in get_children(previous)}
    return tuple(
        replace(field, id=old.id, type=replace_children(field.type, reuse_field_ids(field.type, old.type)))
        if (old := by_name.get(field.name))
        else field
        for field in get_children(type_)
    )


def list_changed_fields(schema: Struct, added: steps.AddColumn | None = None) -> list[tuple[Path, Field]]:
    """Return the struct that received the column `added`, and that column's fields. Without it, return every field."""
    parent = added.parent if added else ()
    container = find_field(schema, parent) if parent else Field("", schema)
    return [(parent, container), *walk_fields(Struct((added.field,)) if added else schema, parent)]


def validate_table(table: TableState, added: steps.AddColumn | None = None) -> TableState:
    """Validate `table`. If it was valid before the step `added`, only the fields that this step changed are visited."""
    for path, field in list_changed_fields(table.schema, added):
        names = [child.name for child in get_children(field.type)]
        if len(set(names)) < len(names) or field.type == Struct(()):
            raise InvalidPlanError(f"{format_path(path) or 'the table'} must have fields, each with its own name")
        type_name = field.type.name if isinstance(field.type, Primitive) else None
        if table.version in {1, 2} and (type_name in V3_ONLY or field.default is not None):
            raise InvalidPlanError(f"column {format_path(path)!r} needs format version 3")
        if field.default is not None and (type_name in UNORDERED or isinstance(field.type, Struct)):
            raise InvalidPlanError(f"column {format_path(path)!r} is of type {field.type}, whose default must be NULL")
        if field.required and type_name == "unknown":
            raise InvalidPlanError(f"column {format_path(path)!r} is of type unknown, so it cannot be required")
    validate_spec(table.spec, table.schema)
    for sort_field in table.order:
        type_ = find_field(table.schema, sort_field.path).type
        is_ordered = isinstance(type_, Primitive) and type_.name not in UNORDERED
        if not is_ordered or sort_field.path not in dict(walk_addressable_fields(table.schema)):
            raise InvalidPlanError(
                f"cannot sort by {format_path(sort_field.path)!r}: {type_} is unordered, or in a list or map"
            )
    return table


def _validate_change_target(schema: Struct, path: Path, action: steps.SchemaChange) -> None:
    """Validate `path`: the field that `action` changes, or the struct to which it adds a field."""
    for depth in range(1, len(path)):
        container = find_field(schema, path[:depth]).type
        if isinstance(container, MapOf) and path[depth] == container.key.name:
            raise InvalidPlanError(f"cannot change {format_path(path)!r}: the type of a map key is fixed")
    is_struct_field = len(path) < 2 or isinstance(find_field(schema, path[:-1]).type, Struct)
    if not is_struct_field and isinstance(action, steps.RenameColumn | steps.SetDefault | steps.CommentColumn):
        raise InvalidPlanError(
            f"{format_path(path)!r} is a list element or map value, which has no name, default or comment"
        )


def _widen_field(table: TableState, field: Field, type_: Type) -> Field:
    if not can_widen(field.type, type_, table.version):
        needs_upgrade = can_widen(field.type, type_, 3)
        raise InvalidPlanError(
            f"{field.type} cannot be widened to {type_}" + " before format version 3" * needs_upgrade
        )
    widened = replace(
        field,
        type=replace_children(type_, assign_field_ids(Struct(get_children(type_)), table.last_field_id)[0].fields),
    )
    if not (convert := create_converter(field, widened)):
        return widened
    for partition_field in chain(*table.spec_history):
        if field.id in partition_field.source_ids and partition_field.transform in {"identity", "bucket"}:
            raise InvalidPlanError(
                f"{field.name!r} cannot be widened to {type_}: "
                f"that would change the values of its {partition_field.transform} partition field"
            )
    return replace(widened, default=convert(field.default), initial=convert(field.initial))


def _edit_children(type_: Type, parent: Path, change: Callable[[Fields], Fields]) -> Type:
    if not parent:
        return replace_children(type_, change(get_children(type_)))
    edited = (
        replace(f, type=_edit_children(f.type, parent[1:], change)) if f.name == parent[0] else f
        for f in get_children(type_)
    )
    return replace_children(type_, tuple(edited))


def _edit_struct(schema: Struct, parent: Path, change: Callable[[Fields], Fields]) -> Struct:
    if parent and not isinstance(find_field(schema, parent).type, Struct):
        raise InvalidPlanError(f"{format_path(parent)!r} is not a struct")
    return Struct(get_children(_edit_children(schema, parent, change)))


def _move_field(fields: Fields, field: Field, after: str | None) -> Fields:
    others = tuple(f for f in fields if f.id != field.id)
    index = 0 if after is None else others.index(find_field(Struct(others), (after,))) + 1
    return (*others[:index], field, *others[index:])


def _alter_field(table: TableState, field: Field, action: steps.SchemaChange) -> Field:
    match action:
        case steps.RenameColumn(_, name):
            return replace(field, name=name)
        case steps.Widen(_, type_):
            return _widen_field(table, field, type_)
        case steps.SetDefault(_, value):
            return replace(field, default=value)
        case steps.CommentColumn(_, doc):
            return replace(field, doc=doc)
    return replace(field, required=False)


def evolve_schema(table: TableState, action: steps.SchemaChange) -> TableState:
    _validate_change_target(table.schema, action.parent if isinstance(action, steps.AddColumn) else action.path, action)
    if isinstance(action, steps.AddColumn):
        if action.field.required and action.field.initial is None:
            raise InvalidPlanError(f"required column {action.field.name!r} cannot be added without a default")
        added, last_id = assign_field_ids(Struct((action.field,)), table.last_field_id)
        schema = _edit_struct(table.schema, action.parent, lambda fields: fields + added.fields)
        changed = (*(f.id for _, f in walk_fields(added)), *table.changed)
        return validate_table(replace(table, schema=schema, last_field_id=last_id, changed=changed), action)

    field, parent = find_field(table.schema, action.path), action.path[:-1]
    if isinstance(action, steps.DropColumn):
        schema = _edit_struct(table.schema, parent, lambda fields: tuple(f for f in fields if f.id != field.id))
    elif isinstance(action, steps.MoveColumn):
        after = action.after
        schema = _edit_struct(table.schema, parent, lambda fields: _move_field(fields, field, after))
    else:
        new = _alter_field(table, field, action)
        schema = Struct(get_children(map_fields(table.schema, lambda f: new if f.id == field.id else f)))

    def resolve_new_path(path: Path) -> Path:
        field_id = find_field(table.schema, path).id
        for new_path, candidate in walk_fields(schema):
            if candidate.id == field_id:
                return new_path
        raise InvalidPlanError(f"cannot drop {format_path(path)!r}: it is in the partition spec or the sort order")

    spec = tuple(replace(f, sources=tuple(map(resolve_new_path, f.sources))) for f in table.spec)
    order = tuple(replace(f, path=resolve_new_path(f.path)) for f in table.order)
    changed = (field.id, *(f.id for _, f in walk_fields(field.type)), *table.changed)
    # `unknown` can be widened to a nested type, which assigns new ids.
    last_id = max(table.last_field_id, *(f.id for _, f in walk_fields(schema)), 0)
    return validate_table(replace(table, schema=schema, spec=spec, order=order, changed=changed, last_field_id=last_id))


def translate_field_ids(stored_after: Struct, stored_before: Struct, model_before: Struct) -> Struct:
    """Give each field of `stored_after` its id in the model, or 0 if it is new.

    `stored_before` and `model_before` must have the same fields in the same order.
    """
    pairs = zip(walk_fields(stored_before), walk_fields(model_before), strict=True)
    model_ids = {stored.id: modelled.id for (_, stored), (_, modelled) in pairs}
    return Struct(get_children(map_fields(stored_after, lambda f: replace(f, id=model_ids.get(f.id, 0)))))
