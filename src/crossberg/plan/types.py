"""Iceberg's types."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

type Value = Any  # in the canonical form that `plan.values` describes
type Row = tuple[Value, ...]
Path = tuple[str, ...]
_MAX_LISTED_COLUMNS = 50  # in an error message


class InvalidPlanError(Exception):
    """A scenario requests something that Iceberg does not allow, or contradicts itself."""


@dataclass(frozen=True)
class Primitive:
    name: str
    args: tuple[int, ...] = ()  # decimal's precision and scale; fixed's length

    def __str__(self) -> str:
        return self.name + (f"({','.join(map(str, self.args))})" if self.args else "")


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    required: bool = False
    doc: str | None = None
    default: Value = None  # for writes that omit the column
    initial: Value = None  # for rows older than the column
    id: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Struct:
    fields: tuple[Field, ...]

    def __str__(self) -> str:
        return f"struct<{', '.join(f'{f.name}: {f.type}' for f in self.fields)}>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(f.name for f in self.fields)

    @cached_property
    def indexes(self) -> Mapping[str, int]:
        """The index of the first field with each name."""
        return {name: index for index, name in reversed(list(enumerate(self.names)))}


@dataclass(frozen=True)
class ListOf:
    element: Field

    def __str__(self) -> str:
        return f"list<{self.element.type}>"


@dataclass(frozen=True)
class MapOf:
    key: Field
    value: Field

    def __str__(self) -> str:
        return f"map<{self.key.type}, {self.value.type}>"


type Type = Primitive | Struct | ListOf | MapOf

BOOLEAN, INT, LONG, STRING = map(Primitive, ("boolean", "int", "long", "string"))
FLOATING = frozenset({"float", "double"})
TIMESTAMPS = frozenset({"timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns"})
UNORDERED = frozenset({"variant", "geometry", "unknown"})
V3_ONLY = UNORDERED | {"timestamp_ns", "timestamptz_ns"}
PRIMITIVES = (
    FLOATING
    | TIMESTAMPS
    | UNORDERED
    | {"boolean", "int", "long", "decimal", "date", "time", "string", "uuid", "fixed", "binary"}
)


def get_type_name(type_: Type) -> str:
    """Return the name of `type_` without its parameters."""
    return type_.name if isinstance(type_, Primitive) else str(type_).partition("<")[0]


def get_children(type_: Type) -> tuple[Field, ...]:
    match type_:
        case Struct(fields):
            return fields
        case ListOf(element):
            return (element,)
        case MapOf(key, value):
            return (key, value)
    return ()


def replace_children(type_: Type, fields: tuple[Field, ...]) -> Type:
    match type_:
        case Struct():
            return Struct(fields)
        case ListOf():
            return ListOf(*fields)
        case MapOf():
            return MapOf(*fields)
    return type_


def map_fields(type_: Type, transform: Callable[[Field], Field]) -> Type:
    """Apply `transform` to every field at every depth."""
    return replace_children(
        type_, tuple(transform(replace(f, type=map_fields(f.type, transform))) for f in get_children(type_))
    )


def walk_fields(type_: Type, prefix: Path = ()) -> Iterator[tuple[Path, Field]]:
    for child in get_children(type_):
        yield (*prefix, child.name), child
        yield from walk_fields(child.type, (*prefix, child.name))


def walk_addressable_fields(struct: Struct, prefix: Path = ()) -> Iterator[tuple[Path, Field]]:
    """Yield the fields that a dotted name can reach in a query: those outside lists and maps."""
    for child in struct.fields:
        yield (*prefix, child.name), child
        if isinstance(child.type, Struct):
            yield from walk_addressable_fields(child.type, (*prefix, child.name))


def find_field(type_: Type, path: Path) -> Field:
    current: Field | None = None
    for name in path:
        current = _find_child(current.type if current else type_, name)
        if current is None:
            break
    if current:
        return current
    names = [format_path(p) for p, _ in islice(walk_fields(type_), _MAX_LISTED_COLUMNS + 1)]
    listed_names = ", ".join(names[:_MAX_LISTED_COLUMNS]) + ", ..." * (len(names) > _MAX_LISTED_COLUMNS)
    raise InvalidPlanError(f"no column {format_path(path)!r}; there are {listed_names}")


def _find_child(type_: Type, name: str) -> Field | None:
    if isinstance(type_, Struct):
        return type_.fields[type_.indexes[name]] if name in type_.indexes else None
    return next((child for child in get_children(type_) if child.name == name), None)


def format_path(path: Path) -> str:
    return ".".join(path)
