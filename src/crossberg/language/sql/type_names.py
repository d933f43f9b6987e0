"""Read an engine's type names as Iceberg's types."""

from crossberg.language.sql.cursor import Cursor
from crossberg.plan.parser import MAX_DEPTH
from crossberg.plan.types import Field, ListOf, MapOf, Primitive, Struct, Type

# An engine rejects the names that it lacks, so one table serves all of them.
_PRIMITIVES = {
    **dict.fromkeys(("INT", "INTEGER", "SMALLINT", "TINYINT", "SHORT", "BYTE"), "int"),
    **dict.fromkeys(("BIGINT", "LONG"), "long"),
    **dict.fromkeys(("FLOAT", "REAL"), "float"),
    **dict.fromkeys(("STRING", "VARCHAR", "CHAR", "CHARACTER"), "string"),
    **dict.fromkeys(("BINARY", "VARBINARY"), "binary"),
    **dict.fromkeys(("DECIMAL", "DEC", "NUMERIC"), "decimal"),
    **{name.upper(): name for name in ("boolean", "double", "date", "time", "uuid", "variant", "geometry", "fixed")},
    **dict.fromkeys(("VOID", "UNKNOWN"), "unknown"),
    **{"TIMESTAMP": "timestamp", "TIMESTAMP_NTZ": "timestamp", "TIMESTAMP_LTZ": "timestamptz"},
}
_MICROSECOND_DIGITS, _NANOSECOND_DIGITS = 6, 9


def read_column_name(cursor: Cursor) -> str:
    """Read the name of a new column. Only Spark keeps its case."""
    name = cursor.read_name()
    return name if cursor.engine == "spark" else name.lower()


def read_type(cursor: Cursor, depth: int = 0) -> Type:
    """Read a type. For one that has no certain Iceberg type, clear `cursor.is_exact`."""
    if depth > MAX_DEPTH:
        raise cursor.create_error(f"types may nest at most {MAX_DEPTH} deep")
    if not (kind := cursor.accept("STRUCT", "ROW", "ARRAY", "MAP")):
        return _read_primitive(cursor)
    closer = ">" if cursor.expect("<", "(") == "<" else ")"
    nested: Type
    if kind == "ARRAY":
        nested = ListOf(_read_field(cursor, "element", depth))
    elif kind == "MAP":
        key = Field("key", read_type(cursor, depth + 1), required=True)
        cursor.expect(",")
        nested = MapOf(key, _read_field(cursor, "value", depth))
    else:
        nested = Struct(tuple(cursor.read_list(lambda: _read_field(cursor, read_column_name(cursor), depth))))
    cursor.expect(closer)
    return nested


def _read_field(cursor: Cursor, name: str, depth: int) -> Field:
    cursor.accept(":")
    type_, required = read_type(cursor, depth + 1), bool(cursor.accept("NOT NULL"))
    doc = cursor.read_string() if cursor.accept("COMMENT") else None
    cursor.is_exact &= doc is None or cursor.engine == "spark"  # Hive's type strings have no comments
    return Field(name, type_, required, doc or None)


def _read_primitive(cursor: Cursor) -> Primitive:
    written = cursor.read_name().upper()
    cursor.accept("PRECISION", "VARYING")
    arguments = tuple(cursor.read_bracketed_list(cursor.read_integer)) if cursor.is_at("(") else ()
    zone = cursor.accept("WITH TIME ZONE", "WITH LOCAL TIME ZONE", "WITHOUT TIME ZONE")
    if cursor.accept("COLLATE"):
        cursor.is_exact &= cursor.read_name().upper() == "UTF8_BINARY"
    name = _PRIMITIVES.get(written)
    match name:
        case "decimal":
            precision, scale, *_ = *(arguments or (10 if cursor.is_hive_family else 38,)), 0
            return Primitive(name, (precision, scale))
        case "fixed":
            return Primitive(name, arguments)
        case "timestamp" | "timestamptz":
            is_zoned = zone.startswith("WITH ") if zone else name == "timestamptz"
            is_zoned |= (cursor.engine, written, zone) == ("spark", "TIMESTAMP", "")
            digits = arguments[0] if arguments else _MICROSECOND_DIGITS
            cursor.is_exact &= digits <= _MICROSECOND_DIGITS or digits == _NANOSECOND_DIGITS
            return Primitive("timestamp" + "tz" * is_zoned + "_ns" * (digits == _NANOSECOND_DIGITS))
    cursor.is_exact &= name is not None and not zone
    return Primitive(name or "unknown")
