"""Read the rows of an `@expect` directive. They have no types, since those depend on the engine."""

from decimal import Decimal

from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.literals import Literal, Nested, Typed, read_literal
from crossberg.language.sql.tokens import StatementError
from crossberg.plan.types import InvalidPlanError, Primitive, Row, Value

_NUMBER_TYPES = {"int": int, "long": int, "float": float, "double": float, "decimal": Decimal}
_SPECIAL_FLOATS = ("NAN", "INFINITY", "- INFINITY")


def parse_expected_rows(text: str) -> tuple[Row, ...]:
    """Parse rows such as `(1, 'a'), (2, NULL)`. An empty `text`, or `()`, is no rows."""
    rows: list[Row] = []
    try:
        cursor = Cursor(text.removesuffix(";"), "")
        while not cursor.is_at_end:
            rows.append(tuple(cursor.read_bracketed_list(lambda: _read_value(cursor))))
            cursor.accept(",")
    except (StatementError, ValueError, ArithmeticError) as error:
        rest = text[error.offset :] if isinstance(error, StatementError) else text
        raise InvalidPlanError(
            f"cannot read @expect at {rest[:50]!r}; write each row as SQL literals in brackets, "
            "such as (1, 'a', NULL), (2, 'b', DATE '2024-01-31')"
        ) from None
    rows = [row for row in rows if row]
    if len(lengths := sorted(set(map(len, rows)))) > 1:
        raise InvalidPlanError(f"the expected rows have {lengths[0]} and {lengths[1]} values")
    return tuple(rows)


def _read_value(cursor: Cursor) -> Value:
    if special := cursor.accept(*_SPECIAL_FLOATS):
        return float(special.replace(" ", ""))
    if cursor.peek_token().kind == "quoted":  # a string, in Spark and Hive
        return cursor.read_name()
    if opener := cursor.is_at("(", "["):
        return tuple(cursor.read_bracketed_list(lambda: _read_value(cursor), opener))
    if cursor.accept("{"):
        entries = [] if cursor.is_at("}") else cursor.read_list(lambda: _read_map_entry(cursor))
        cursor.expect("}")
        return tuple(entries)
    return _remove_types(read_literal(cursor))


def _read_map_entry(cursor: Cursor) -> tuple[Value, Value]:
    key = _read_value(cursor)
    cursor.expect(":")
    return key, _read_value(cursor)


def _remove_types(literal: Literal) -> Value:
    match literal:
        case Typed(str(text), Primitive(name)) if name in _NUMBER_TYPES:
            return _NUMBER_TYPES[name](text)
        case Typed(operand):
            return _remove_types(operand)
        case Nested(kind, items):
            values = tuple(map(_remove_types, items))
            return tuple(zip(values[::2], values[1::2], strict=True)) if kind == "map" else values
    return literal
