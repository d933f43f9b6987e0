"""Parse a condition that is written as SQL text. This module imports sqlglot, so import it only when needed."""

import re
from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Tokenizer as BaseTokenizer

from crossberg.language.conditions import Where, find_column_type, validate_comparable
from crossberg.language.samples.conversion import ConversionError, convert_field
from crossberg.plan.predicates import Condition, Operator, Predicate
from crossberg.plan.types import Field, InvalidPlanError, Path, Struct, find_field, format_path, walk_fields

_COMPARISONS: dict[type, Operator] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_NEGATIONS: dict[Operator, Operator] = {"IN": "NOT IN", "IS NULL": "IS NOT NULL"}
_SUBQUERY_TABLE = re.compile(r"(?i)(\b(?:FROM|JOIN)\s+)\{(\w+)\}")


class _ConditionDialect(sqlglot.Dialect):
    """Accepts both styles of quoted identifier."""

    class Tokenizer(BaseTokenizer):
        IDENTIFIERS = ['"', "`"]  # noqa: RUF012


def parse_condition(text: str) -> exp.Expr:
    """Parse `text`, or raise `InvalidPlanError` unless it is one SQL expression."""
    try:
        nodes = _ConditionDialect().parse_into(exp.Condition, text)
    except sqlglot.errors.SqlglotError, RecursionError:
        nodes = []
    match nodes:
        case [exp.Expr() as node]:
            return node
    raise InvalidPlanError(f"{text!r} is not one SQL condition, such as \"id > 1 AND region = 'east'\"")


def extract_comparisons(node: exp.Expr) -> Where | None:
    """Return the comparisons of columns with constants that `node` joins by AND, or None if it has anything else.

    The constants are strings, since their types depend on the table.
    """
    try:
        return _parse_conjunction(node)
    except ValueError, RecursionError:
        return None


def bind_condition(text: str, schema: Struct) -> Predicate | None:
    """Convert `text` to the model's predicate, or return None if it is valid and only an engine can evaluate it."""
    node = parse_condition(_SUBQUERY_TABLE.sub(r"\1\2", text))
    paths = {format_path(path).lower(): path for path, _ in walk_fields(schema)}

    def resolve_path(path: Path) -> Path:
        find_column_type(schema, resolved := paths.get(format_path(path).lower(), path))
        return resolved

    if (where := extract_comparisons(node)) is None:
        for path in _list_column_paths(node):
            resolve_path(path)
        return None
    return tuple(_bind_comparison(resolve_path(path), operator, texts, schema) for path, operator, texts in where.terms)


def _bind_comparison(path: Path, operator: Operator, texts: tuple[object, ...], schema: Struct) -> Condition:
    type_ = find_field(schema, path).type
    if texts:
        validate_comparable(type_, path)
    try:
        values = tuple(convert_field(text, Field(format_path(path), type_)) for text in texts)
    except ConversionError as error:
        raise InvalidPlanError(f"in the condition on {format_path(path)!r}, {error.problem}") from None
    return Condition(path, type_, operator, values)


def _list_column_paths(node: exp.Expr) -> Iterator[Path]:
    """Yield the columns outside subqueries and lambdas, which have names of their own."""
    for child in node.walk(prune=lambda child: isinstance(child, exp.Query | exp.Lambda)):
        if isinstance(child, exp.Column):
            yield tuple(part.name for part in child.parts)


def _parse_conjunction(node: object) -> Where:
    match node:
        case exp.Paren():
            return _parse_conjunction(node.this)
        case exp.And():
            return _parse_conjunction(node.left) & _parse_conjunction(node.right)
        case exp.Between() if not node.args.get("symmetric"):
            return _parse_comparison(node.this, ">=", node.args["low"]) & _parse_comparison(
                node.this, "<=", node.args["high"]
            )
        case exp.In() if node.expressions:
            return _parse_comparison(node.this, "IN", *node.expressions)
        case exp.Is() if isinstance(node.expression, exp.Null):
            return _parse_comparison(node.this, "IS NOT NULL" if node.args.get("negate") else "IS NULL")
        case exp.Not():
            ((path, operator, values),) = _parse_conjunction(node.this).terms
            if operator in _NEGATIONS:
                return Where(((path, _NEGATIONS[operator], values),))
        case exp.Binary() if type(node) in _COMPARISONS:
            return _parse_comparison(node.left, _COMPARISONS[type(node)], node.right)
    raise ValueError(f"unsupported condition type {type(node).__name__}")


def _parse_comparison(column: object, operator: Operator, *constants: object) -> Where:
    if not isinstance(column, exp.Column):
        raise ValueError(f"expected a column, got {type(column).__name__}")
    return Where(((tuple(part.name for part in column.parts), operator, tuple(map(_parse_constant, constants))),))


def _parse_constant(node: object) -> str:
    match node:
        case exp.Cast() if node.this.is_string and not node.to.expressions:  # such as DATE '2024-01-01'
            return _parse_constant(node.this)
        case exp.Neg():
            return f"-{_parse_constant(node.this)}"
        case exp.Literal() | exp.Boolean():
            return str(node.this)
    raise ValueError(f"expected a constant, got {type(node).__name__}")
