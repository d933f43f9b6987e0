"""Read column definitions, partition fields and sort fields, and bind their names to a schema."""

from dataclasses import dataclass, replace

from crossberg.language.sql.builder import InexactError
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.literals import convert_literal, read_literal
from crossberg.language.sql.mapper import StatementMapper
from crossberg.language.sql.type_names import read_type
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.types import (
    V3_ONLY,
    Field,
    Path,
    Struct,
    Type,
    Value,
    find_field,
    get_children,
    get_type_name,
    walk_fields,
)

_TRANSFORMS = {
    **{name + plural: name for name in ("year", "month", "day", "hour") for plural in ("", "s")},
    **{name: name for name in ("identity", "bucket", "truncate")},
    **{"date": "day", "date_hour": "hour"},
}
_CONSTRAINT_OPTIONS = ("DISABLE", "ENABLE", "NOVALIDATE", "VALIDATE", "RELY", "NORELY", "NOT ENFORCED", "ENFORCED")


@dataclass(frozen=True)
class ColumnDefinition:
    parent: Path
    field: Field
    has_position: bool = False
    after: str | None = None  # None with `has_position` is FIRST


def read_column_definition(mapper: StatementMapper) -> ColumnDefinition:
    *parent, name = mapper.read_path()
    field = Field(name if mapper.engine == "spark" else name.lower(), read_type(mapper))
    has_position, after = False, None
    while option := mapper.accept("NOT NULL", "NULL", "COMMENT", "DEFAULT", "FIRST", "LAST", "AFTER", "PRIMARY KEY"):
        match option:
            case "NOT NULL":
                field = replace(field, required=True)
            case "COMMENT":
                field = replace(field, doc=mapper.read_string() or None)
            case "DEFAULT":
                field = replace(field, default=read_default(mapper, field.type))
            case "FIRST" | "AFTER":
                has_position, after = True, mapper.read_name() if option == "AFTER" else None
            case "PRIMARY KEY":
                mapper.is_exact = False
        skip_constraint_options(mapper)
    if mapper.accept("WITH ( PARTITIONING ="):  # Presto's only way to add a partition field
        mapper.read_string()
        mapper.expect(")")
        mapper.is_exact = False
    return ColumnDefinition(tuple(parent), field, has_position, after)


def skip_constraint_options(cursor: Cursor) -> None:
    while cursor.accept(*_CONSTRAINT_OPTIONS):
        cursor.is_exact = False


def read_default(mapper: StatementMapper, type_: Type) -> Value:
    if mapper.accept("CURRENT_DATE", "CURRENT_TIMESTAMP", "CURRENT_USER"):
        mapper.accept("( )")
        mapper.is_exact = False
        return None
    try:
        return convert_literal(read_literal(mapper), type_, mapper.builder.zone)
    except InexactError:
        mapper.is_exact = False
        return None


def requires_version_3(fields: tuple[Field, ...]) -> bool:
    """Return whether a type or a default needs format version 3. Before it, an engine may store another type."""
    return any(get_type_name(f.type) in V3_ONLY or f.default is not None for _, f in walk_fields(Struct(fields)))


def read_partition_field(cursor: Cursor) -> PartitionField:
    """Read a field such as `region`, `days(ts)`, `bucket(4, id)` or `bucket(id, 4)`."""
    if cursor.peek_keyword(1) != "(":
        return PartitionField("identity", (cursor.read_path(),))
    name = cursor.read_name().lower()
    arguments = cursor.read_bracketed_list(lambda: cursor.read_path() if cursor.is_at_name() else cursor.read_integer())
    sources = tuple(argument for argument in arguments if isinstance(argument, tuple))
    widths = [argument for argument in arguments if isinstance(argument, int)]
    cursor.is_exact &= name in _TRANSFORMS and bool(sources) and len(widths) == (name in {"bucket", "truncate"})
    return PartitionField(_TRANSFORMS.get(name, name), sources, next(iter(widths), None))


def skip_partition_filter(cursor: Cursor) -> None:
    """Skip a clause such as `PARTITION (day < '2024-01-01', region)`."""

    def skip_condition() -> None:
        cursor.read_name()
        if cursor.accept("< =", "> =", "< >", "! =", "=", "<", ">"):
            read_literal(cursor)

    cursor.expect("PARTITION")
    cursor.read_bracketed_list(skip_condition)


def read_sort_field(cursor: Cursor) -> SortField:
    """Read a field such as `ts DESC NULLS LAST`. The model has no transforms here, and one order of NULLs."""
    field = read_partition_field(cursor)
    is_descending = cursor.accept("ASC", "DESC") == "DESC"
    if null_order := cursor.accept("NULLS FIRST", "NULLS LAST"):
        cursor.is_exact &= is_descending == (null_order == "NULLS LAST")
    else:  # Hive's default depends on hive.default.nulls.last
        cursor.is_exact &= cursor.engine == "spark" or not (cursor.engine == "hive" or is_descending)
    cursor.is_exact &= field.transform == "identity"
    return SortField(next(iter(field.sources), ()), is_descending)


def read_sort_order(cursor: Cursor) -> tuple[SortField, ...]:
    if cursor.is_at("("):
        return tuple(cursor.read_bracketed_list(lambda: read_sort_field(cursor)))
    return tuple(cursor.read_list(lambda: read_sort_field(cursor)))


def find_path(schema: Struct, path: Path) -> Path | None:
    """Return `path` in the spelling of `schema`, since SQL ignores case."""
    type_: Type = schema
    names = []
    for name in path:
        field = next((child for child in get_children(type_) if child.name.lower() == name.lower()), None)
        if field is None:
            return None
        type_ = field.type
        names.append(field.name)
    return tuple(names)


def resolve_path(schema: Struct, path: Path) -> Path:
    """Like `find_path`, but raise `InvalidPlanError` for an unknown column. Table properties quote a whole path."""
    for candidate in (path, tuple(".".join(path).split("."))):
        if (resolved := find_path(schema, candidate)) is not None:
            return resolved
    find_field(schema, path)
    return path


def resolve_partition_field(schema: Struct, field: PartitionField) -> PartitionField:
    return replace(field, sources=tuple(resolve_path(schema, path) for path in field.sources))


def resolve_sort_order(schema: Struct, order: tuple[SortField, ...]) -> tuple[SortField, ...]:
    return tuple(replace(field, path=resolve_path(schema, field.path)) for field in order)
