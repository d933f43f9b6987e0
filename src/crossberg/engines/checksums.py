"""Renders SQL that computes the serialized values and checksums that model/checksums.py defines.

An audit verifies this SQL on literals before it relies on it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from crossberg.model.checksums import MODULUS, PRESENT
from crossberg.plan.types import UNORDERED, ListOf, MapOf, Primitive, Struct, Type, get_type_name

# No alternative matches an empty string, so the regex engine can skip to a dot or a space.
_TRAILING_ZEROS_AND_ZONE = "([.][0-9]*[1-9])0*( UTC)?$|[.]0*( UTC)?$| UTC$"


@dataclass(frozen=True)
class Digests:
    """Templates of the SQL functions that differ between engines. Each has `{}` for its argument."""

    string: str  # the name of the string type
    utf8: str
    hex: str
    size: str
    float: str  # the value's IEEE 754 bits as a signed integer, in a string
    double: str
    decimal: str  # prints every digit of the scale; `{pattern}` is a number format such as 0.00
    has_restricted_float_functions: bool = False  # whether a server can deny permission to call `float` and `double`

    def render_checksum(self, text: str) -> str:
        return f"coalesce(crc32({self.utf8.format(text)}) % {MODULUS} + 1, 0)"

    def render_joined_checksums(self, texts: Iterable[str]) -> str:
        return self.render_joined_integers(map(self.render_checksum, texts))

    def render_joined_integers(self, expressions: Iterable[str]) -> str:
        return f"""concat({", ',', ".join(map(self._render_string_cast, expressions))}, '')"""

    def render_serialized_value(
        self,
        expression: str,
        type_: Type,
        quote_identifier: Callable[[str], str],
        shallow: bool = False,
        depth: int = 0,
    ) -> str:
        """Render the SQL equivalent of `serialize_value`. `depth` keeps nested lambda parameters distinct."""

        def render_nested(expression: str, type_: Type) -> str:
            return self.render_serialized_value(expression, type_, quote_identifier, depth=depth + 1)

        key_name, value_name = f"k{depth}", f"v{depth}"
        match type_:
            case ListOf() | MapOf() if shallow:
                text = self._render_string_cast(self.size.format(expression))
            case _ if shallow or get_type_name(type_) in UNORDERED:
                text = f"'{PRESENT}'"
            case Struct(fields):
                text = self.render_joined_checksums(
                    render_nested(f"{expression}.{quote_identifier(field.name)}", field.type) for field in fields
                )
            case ListOf(element):
                item = self.render_joined_checksums([render_nested(value_name, element.type)])
                text = f"array_join(transform({expression}, {value_name} -> {item}), ',')"
            case MapOf(key, value):
                entry = self.render_joined_checksums(
                    (render_nested(key_name, key.type), render_nested(value_name, value.type))
                )
                entries = f"map_values(transform_values({expression}, ({key_name}, {value_name}) -> {entry}))"
                text = f"array_join(array_sort({entries}), ';')"
            case Primitive("float" | "double" as name):
                text = (self.float if name == "float" else self.double).format(expression)
            case _:
                return self._render_primitive(expression, type_)
        return f"CASE WHEN {expression} IS NOT NULL THEN {text} END"

    def _render_primitive(self, expression: str, type_: Primitive) -> str:
        match type_.name:
            case "binary" | "fixed":
                return self.hex.format(expression)
            case "decimal":
                return self.decimal.format(expression, pattern=f"0.{'0' * type_.args[1]}".rstrip("."))
            case "boolean":
                return f"lower({self._render_string_cast(expression)})"
            case "time":  # Hive returns Java's string form, which omits the seconds if they are zero
                with_seconds = f"regexp_replace({self._render_string_cast(expression)}, '^(..:..)$', '$1:00')"
                return f"regexp_replace({with_seconds}, '{_TRAILING_ZEROS_AND_ZONE}', '$1')"
            case name if name.startswith("timestamp"):
                return f"regexp_replace({self._render_string_cast(expression)}, '{_TRAILING_ZEROS_AND_ZONE}', '$1')"
        return self._render_string_cast(expression)

    def _render_string_cast(self, expression: str) -> str:
        return f"CAST({expression} AS {self.string})"
