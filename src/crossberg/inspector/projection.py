"""Project a file's values to a table schema by field id, following "Column Projection" in the Iceberg spec."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.formats.contents import NO_ID, Contents
from crossberg.inspector.formats.files import File
from crossberg.inspector.metadata import Json
from crossberg.inspector.variants import decode_variant
from crossberg.plan.types import (
    TIMESTAMPS,
    Field,
    ListOf,
    MapOf,
    Primitive,
    Row,
    Struct,
    Type,
    Value,
    get_children,
    get_type_name,
    replace_children,
)
from crossberg.plan.values import DAY, parse_date, to_map

type Reader = Callable[[Value], Value]

# (file type, table type) pairs that have the same canonical values.
_COMPATIBLE_TYPES = {
    *((name, name) for name in ("boolean", "int", "long", "float", "double", "date", "time", "string", "binary")),
    *(("timestamp", name) for name in TIMESTAMPS),
    ("int", "long"),
    ("float", "double"),
    ("int", "date"),
    ("binary", "fixed"),
    ("binary", "geometry"),
    ("binary", "geography"),
}
# Before these dates, a file written outside Iceberg may use the Julian calendar or a zone's local mean time.
_MIN_UNAMBIGUOUS_VALUES = {"date": parse_date("1582-10-15"), "timestamp": parse_date("1900-01-01") * DAY}


@dataclass(frozen=True)
class _FileContext:
    migrated: bool = False
    constants: Mapping[int, Value] = field(default_factory=dict)  # identity partition values, by source id


def project_file_rows(
    file: File, schema: Struct, name_mapping: Sequence[Json] | None = None, constants: Mapping[int, Value] | None = None
) -> tuple[Row, ...]:
    if isinstance(file.contents, UnreadableError):
        raise UnreadableError(str(file.contents), file.contents.is_sensitive)  # a copy, since `file` is cached
    written: Type = file.contents.schema
    migrated = all(f.id == NO_ID for f in get_children(written))
    if migrated:
        if name_mapping is None:
            raise UnreadableError("a file has no field ids, and the table has no name mapping")
        written = _apply_name_mapping(written, name_mapping)
    return tuple(map(_create_reader(written, schema, _FileContext(migrated, constants or {})), file.contents.rows))


def project_partition(partition: Contents, schema: Struct) -> Row:
    if not {f.id for f in schema.fields} <= {f.id for f in partition.schema.fields}:
        raise UnreadableError("a manifest lacks a field of its partition spec")
    return tuple(_create_reader(partition.schema, schema, _FileContext())(*partition.rows))


def _apply_name_mapping(written: Type, mapping: Sequence[Json]) -> Type:
    fixed_names = {"list": ("element",), "map": ("key", "value")}.get(get_type_name(written))
    fields = []
    for index, child in enumerate(get_children(written)):
        name = fixed_names[index] if fixed_names else child.name
        entry = next((entry for entry in mapping if name in entry["names"]), {})
        if not entry and any(name.lower() == other.lower() for entry in mapping for other in entry["names"]):
            raise UnreadableError(f"the name mapping matches column {name!r} only case-insensitively")
        fields.append(
            replace(
                child, id=entry.get("field-id", NO_ID), type=_apply_name_mapping(child.type, entry.get("fields", ()))
            )
        )
    return replace_children(written, tuple(fields))


def _create_reader(written: Type, expected: Type, context: _FileContext) -> Reader:
    read = _create_non_null_reader(written, expected, context)
    return lambda value: None if value is None else read(value)


def _create_non_null_reader(written: Type, expected: Type, context: _FileContext) -> Reader:
    match written, expected:
        case Primitive("unknown"), _:
            return lambda _: None
        case Struct(), Primitive("variant"):
            group = written
            return lambda value: decode_variant(value, group)
        case Struct(old), Struct(new):
            if not context.migrated and any(f.id == NO_ID for f in old):
                raise UnreadableError("some fields of a data file have no field id")
            indexes = {f.id: index for index, f in reversed(list(enumerate(old)))}
            readers = [_create_field_reader(old, indexes.get(f.id), f, context) for f in new]
            return lambda value: tuple([read(value) for read in readers])
        case ListOf(old_element), ListOf(new_element):
            read_element = _create_child_reader(old_element, new_element, context)
            return lambda value: tuple(map(read_element, value))
        case MapOf(old_key, old_value), MapOf(new_key, new_value):
            read_key, read_value = (
                _create_child_reader(old_key, new_key, context),
                _create_child_reader(old_value, new_value, context),
            )
            return lambda value: to_map((read_key(k), read_value(v)) for k, v in value)
        case Primitive(name), Primitive():
            convert = _create_primitive_reader(written, expected)
            if context.migrated and name in _MIN_UNAMBIGUOUS_VALUES:
                return lambda value: convert(_validate_calendar(value, name))
            return convert
    raise UnreadableError(f"cannot read file type {written} as table type {expected}")


def _create_field_reader(
    written: tuple[Field, ...], index: int | None, expected: Field, context: _FileContext
) -> Reader:
    """Create a reader that extracts field `expected` from the value of its parent struct."""
    if index is None:
        return lambda _: context.constants.get(expected.id, expected.initial)
    read = _create_reader(written[index].type, expected.type, context)
    return lambda value: read(value[index])


def _create_child_reader(written: Field, expected: Field, context: _FileContext) -> Reader:
    if written.id not in {expected.id, NO_ID}:
        raise UnreadableError(f"field {expected.name} has id {written.id} in the file, but {expected.id} in the table")
    return _create_reader(written.type, expected.type, context)


def _create_primitive_reader(written: Primitive, expected: Primitive) -> Reader:
    match written.name, expected.name:
        case pair if pair in _COMPATIBLE_TYPES:
            return lambda value: value
        case "decimal", "decimal" if written.args[1] == expected.args[1]:
            return lambda value: value
        case "date", "timestamp" | "timestamp_ns":
            return lambda days: days * DAY
        case "binary", "uuid":
            return lambda value: str(uuid.UUID(bytes=value))
        case "binary", "string":
            return bytes.decode
    raise UnreadableError(f"cannot read file type {written} as table type {expected}")


def _validate_calendar(value: int, type_name: str) -> int:
    if value < _MIN_UNAMBIGUOUS_VALUES[type_name]:
        raise UnreadableError(f"a migrated file has a {type_name} value so early that its calendar is ambiguous")
    return value
