"""Read values through another schema. Fields are resolved once, into functions that are applied to each row."""

from collections.abc import Callable
from operator import itemgetter

from crossberg.plan.types import (
    Field,
    InvalidPlanError,
    ListOf,
    MapOf,
    Path,
    Primitive,
    Row,
    Struct,
    Type,
    Value,
    get_type_name,
)
from crossberg.plan.values import DAY, format_date, to_map

type Converter = Callable[[Value], Value]
type Getter = Callable[[Row], Value]

_PROMOTIONS = {("int", "long"), ("float", "double")}
_V3_PROMOTIONS = {("date", "timestamp"), ("date", "timestamp_ns")}


def can_widen(old: Type, new: Type, version: int) -> bool:
    """Return whether format `version` allows promoting `old` to `new`."""
    match old, new:
        case Primitive("decimal", (precision, scale)), Primitive("decimal", (new_precision, new_scale)):
            return scale == new_scale and precision < new_precision
        case Primitive("unknown"), _:
            return version >= 3 and new != old
    return (get_type_name(old), get_type_name(new)) in (_PROMOTIONS | _V3_PROMOTIONS if version >= 3 else _PROMOTIONS)


def create_getters(schema: Struct) -> dict[Path, Getter]:
    """Create a getter for each field outside lists and maps. A field of a NULL struct is NULL."""
    getters: dict[Path, Getter] = {}
    for index, field in enumerate(schema.fields):
        getters[(field.name,)] = itemgetter(index)
        if isinstance(field.type, Struct):
            for path, getter in create_getters(field.type).items():
                getters[(field.name, *path)] = _create_nested_getter(index, getter)
    return getters


def create_getter(schema: Struct, path: Path) -> Getter:
    """Create the getter of one field outside lists and maps."""
    index = schema.names.index(path[0])
    if len(path) == 1:
        return itemgetter(index)
    inner = schema.fields[index].type
    if not isinstance(inner, Struct):
        raise InvalidPlanError(
            f"{path[1]!r} is inside the {get_type_name(inner)} {path[0]!r}, so a query cannot name it"
        )
    return _create_nested_getter(index, create_getter(inner, path[1:]))


def _create_nested_getter(index: int, getter: Getter) -> Getter:
    return lambda row: None if row[index] is None else getter(row[index])


def project_rows(rows: tuple[Row, ...], written: Struct, read: Struct) -> tuple[Row, ...]:
    """Project `rows` from schema `written` to schema `read`, by field id."""
    convert = _create_struct_converter(written, read) if rows and written is not read else None
    return tuple(map(convert, rows)) if convert else rows


def create_converter(written: Field, read: Field) -> Converter | None:
    """Create a converter, or return None if the values of `written` are already canonical values of `read`."""
    convert = _create_type_converter(written, read)
    if read.required and not written.required:  # only a replaced table can tighten a field
        return lambda value: _reject_null(read) if value is None else convert(value) if convert else value
    return convert and (lambda value: None if value is None else convert(value))


def _reject_null(field: Field) -> Value:
    raise InvalidPlanError(f"{field.name!r} is required, but an earlier snapshot has rows without a value for it")


def _create_type_converter(written: Field, read: Field) -> Converter | None:
    match written.type, read.type:
        case (Struct() as old, Struct() as new):
            return _create_struct_converter(old, new)
        case ListOf(old_element), ListOf(new_element):
            element = create_converter(old_element, new_element)
            return element and (lambda value: tuple(map(element, value)))
        case MapOf(old_key, old_value), MapOf(new_key, new_value):
            key, item = create_converter(old_key, new_key), create_converter(old_value, new_value)
            if not key and not item:
                return None
            return lambda value: to_map((key(k) if key else k, item(v) if item else v) for k, v in value)
        case Primitive("date"), Primitive("timestamp"):
            return lambda days: days * DAY
        case Primitive("date"), Primitive("timestamp_ns"):
            return _convert_date_to_nanoseconds
        case old, new if old == new or can_widen(old, new, 3):
            return None
    raise InvalidPlanError(f"{read.name!r} was written as {written.type}, which cannot be read as {read.type}")


def _convert_date_to_nanoseconds(days: int) -> int:
    if not -(2**63) <= days * DAY < 2**63:
        raise InvalidPlanError(
            f"the date {format_date(days)} is out of the range of timestamp_ns, so reading it must fail"
        )
    return days * DAY


def _create_struct_converter(written: Struct, read: Struct) -> Converter | None:
    index_by_id = {field.id: index for index, field in enumerate(written.fields)}
    indexes = [index_by_id.get(field.id) for field in read.fields]
    converters = [
        None if index is None else create_converter(written.fields[index], field)
        for index, field in zip(indexes, read.fields, strict=True)
    ]
    if indexes == list(range(len(written.fields))) and not any(converters):
        return None
    getters = list(map(_create_member_getter, read.fields, indexes, converters, strict=True))
    return lambda value: tuple([get(value) for get in getters])


def _create_member_getter(field: Field, index: int | None, convert: Converter | None) -> Getter:
    if index is None:
        return lambda _: _reject_null(field) if field.required and field.initial is None else field.initial
    return (lambda value: convert(value[index])) if convert else itemgetter(index)
