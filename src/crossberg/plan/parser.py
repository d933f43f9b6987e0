"""Parse the short notations for types, columns, paths and partition fields."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from crossberg.plan.layout import TRANSFORMS, PartitionField, SortField
from crossberg.plan.types import PRIMITIVES, Field, InvalidPlanError, ListOf, MapOf, Path, Primitive, Struct, Type

MAX_DEPTH = 32
_STRING = r"'(?:[^']|'')*'"
_TOKEN = re.compile(rf"""{_STRING}|`(?:[^`]|``)*`|"(?:[^"]|"")*"|[<>(),:.]|[^\s<>(),:.`"]+|\S""")
_CLOSERS = {"<": ">", "(": ")"}
_ARITY = {"decimal": 2, "fixed": 1}
_SQL_NAMES = {"integer": "int", "bigint": "long", "real": "float", "varchar": "string", "varbinary": "binary"}
# Further names in a declaration. An engine that reports one of these types has not reported the Iceberg type.
_DECLARED_NAMES = _SQL_NAMES | {
    "bool": "boolean",
    "tinyint": "int",
    "smallint": "int",
    "double precision": "double",
    "numeric": "decimal",
    "dec": "decimal",
    "char": "string",
    "text": "string",
    "datetime": "timestamp",
    "timestamp_ntz": "timestamp",
    "timestamp without time zone": "timestamp",
    "timestamp_ltz": "timestamptz",
    "timestamp with time zone": "timestamptz",
    "timestamp with local time zone": "timestamptz",
}
_TYPE_SUFFIXES = frozenset({"with", "without", "local", "time", "zone", "precision"})
_SPARK_TRANSFORMS = {
    "years": "year",
    "months": "month",
    "days": "day",
    "date": "day",
    "hours": "hour",
    "date_hour": "hour",
}


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.remaining = _TOKEN.findall(text)[::-1]

    def peek_token(self) -> str:
        return self.remaining[-1].lower() if self.remaining else ""

    def accept_token(self, token: str) -> bool:
        found = self.peek_token() == token
        if found:
            self.remaining.pop()
        return found

    def expect_token(self, token: str) -> None:
        if not self.accept_token(token):
            raise self.create_error(f"expected {token!r}")

    def parse_name(self) -> str:
        if self.peek_token() in {"", "`", '"', *"<>(),:."}:
            raise self.create_error("expected a name")
        token: str = self.remaining.pop()
        return token[1:-1].replace(token[0] * 2, token[0]) if token[0] in '`"' else token

    def parse_path(self) -> Path:
        return self.parse_list(self.parse_name, ".")

    def parse_number(self) -> int:
        if not self.peek_token().isdecimal():
            raise self.create_error("expected a number")
        return int(self.remaining.pop())

    def parse_string(self) -> str:
        if (
            len(self.peek_token()) < 2
            or self.peek_token()[0] not in "'\""
            or self.peek_token()[0] != self.peek_token()[-1]
        ):
            raise self.create_error("expected a string in quotes")
        token: str = self.remaining.pop()
        return token[1:-1].replace(token[0] * 2, token[0])

    def parse_list[T](self, parse_item: Callable[[], T], separator: str = ",") -> tuple[T, ...]:
        items = [parse_item()]
        while self.accept_token(separator):
            items.append(parse_item())
        return tuple(items)

    def expect_end[T](self, parsed: T) -> T:
        if self.remaining:
            raise self.create_error("expected a comma or the end")
        return parsed

    def create_error(self, problem: str) -> InvalidPlanError:
        return InvalidPlanError(
            f"{problem} at {repr(self.remaining[-1]) if self.remaining else 'the end'} in {self.text!r}"
        )


class _TypeParser(_Parser):
    """`aliases` maps the type names that an engine reports to Iceberg's. With it, unknown names are accepted."""

    def __init__(self, text: str, aliases: Mapping[str, str] | None = None) -> None:
        super().__init__(text)
        self.aliases = aliases

    def parse_field(self, depth: int = 0) -> Field:
        name = self.parse_name()
        self.accept_token(":")
        return self.parse_field_type(name, depth)

    def parse_field_type(self, name: str, depth: int) -> Field:
        parsed = Field(name, self.parse_type(depth))
        while self.peek_token() in {"not", "comment"}:
            if self.accept_token("not"):
                self.expect_token("null")
                parsed = replace(parsed, required=True)
            elif depth:
                raise self.create_error("only a column can have a comment (for a nested field, use t.comment_column)")
            else:
                self.expect_token("comment")
                parsed = replace(parsed, doc=self.parse_string() or None)
        return parsed

    def parse_type(self, depth: int = 0) -> Type:
        if depth > MAX_DEPTH:
            raise InvalidPlanError(f"types may nest at most {MAX_DEPTH} deep")
        name = self.parse_name().lower()
        if name not in {"struct", "row", "list", "array", "map"}:
            return self.parse_primitive(name)
        opener = "(" if self.peek_token() == "(" else "<"
        self.expect_token(opener)
        nested: Type
        if name in {"struct", "row"}:
            nested = Struct(self.parse_list(lambda: self.parse_field(depth + 1)))
        elif name == "map":
            key = replace(self.parse_field_type("key", depth + 1), required=True)
            self.expect_token(",")
            nested = MapOf(key, self.parse_field_type("value", depth + 1))
        else:
            nested = ListOf(self.parse_field_type("element", depth + 1))
        self.expect_token(_CLOSERS[opener])
        return nested

    def parse_primitive(self, name: str) -> Primitive:
        args: tuple[int, ...] = ()
        if self.accept_token("("):
            args = self.parse_list(self.parse_number)
            self.expect_token(")")
        suffix = ""
        while self.peek_token() in _TYPE_SUFFIXES:
            suffix += f" {self.parse_name().lower()}"
        reported_name = f"{Primitive(name, args)}{suffix}"
        if self.aliases is None:
            declared = _convert_declared_type(name + suffix, args)
            if declared.name not in PRIMITIVES or len(declared.args) != _ARITY.get(declared.name, 0):
                hint = "; write it like decimal(10,2)" * (declared.name == "decimal")
                raise InvalidPlanError(f"{reported_name} is not an Iceberg type, in {self.text!r}{hint}")
            return declared
        if name == "decimal":
            return Primitive(name, args)
        return Primitive(self.aliases.get(reported_name) or _SQL_NAMES.get(reported_name, reported_name))


def _convert_declared_type(sql_name: str, args: tuple[int, ...]) -> Primitive:
    """Return the Iceberg type that engines store for an SQL type. Iceberg keeps no length of a string."""
    name = _DECLARED_NAMES.get(sql_name, sql_name)
    match name, args:
        case "string", [_]:
            return Primitive(name)
        case "decimal", [precision]:
            return Primitive(name, (precision, 0))
        case "time" | "timestamp" | "timestamptz", [digits] if digits <= 6:
            return Primitive(name)
        case "timestamp" | "timestamptz", [digits] if digits <= 9:
            return Primitive(f"{name}_ns")
    return Primitive(name, args)


def parse_type(text: str, aliases: Mapping[str, str] | None = None) -> Type:
    parser = _TypeParser(text, aliases)
    return parser.expect_end(parser.parse_type())


def parse_columns(text: str) -> Struct:
    """Parse columns such as `id int not null comment 'key', tags list<string>, point struct<x: double, y: double>`."""
    parser = _TypeParser(text)
    return Struct(parser.expect_end(parser.parse_list(parser.parse_field)))


def parse_column(text: str) -> tuple[Path, Field]:
    """Parse a column such as `point.z double` into its parent's path and the field."""
    parser = _TypeParser(text)
    path = parser.parse_path()
    return path[:-1], parser.expect_end(parser.parse_field_type(path[-1], 0))


def parse_path(text: str) -> Path:
    parser = _Parser(text)
    return parser.expect_end(parser.parse_path())


def parse_spec(text: str) -> tuple[PartitionField, ...]:
    """Parse a partition spec such as `region, day(ts), bucket(4, id)`."""
    parser = _Parser(text)

    def parse_item() -> PartitionField:
        path = parser.parse_path()
        if not parser.accept_token("("):
            return PartitionField("identity", (path,))
        transform, width = _SPARK_TRANSFORMS.get(path[0].lower(), path[0].lower()), None
        if transform not in TRANSFORMS:
            raise InvalidPlanError(f"unknown transform {transform!r}; the transforms are {', '.join(TRANSFORMS)}")
        if transform not in {"bucket", "truncate"}:
            sources = parser.parse_list(parser.parse_path)
        elif parser.peek_token().isdecimal():
            width = parser.parse_number()
            parser.expect_token(",")
            sources = parser.parse_list(parser.parse_path)
        else:  # Trino's order
            sources = (parser.parse_path(),)
            parser.expect_token(",")
            width = parser.parse_number()
        parser.expect_token(")")
        return PartitionField(transform, sources, width)

    return parser.expect_end(parser.parse_list(parse_item)) if text.strip() else ()


def parse_order(text: str) -> tuple[SortField, ...]:
    """Parse a sort order such as `region, ts desc`."""
    parser = _Parser(text)

    def parse_item() -> SortField:
        return SortField(parser.parse_path(), not parser.accept_token("asc") and parser.accept_token("desc"))

    return parser.expect_end(parser.parse_list(parse_item)) if text.strip() else ()
