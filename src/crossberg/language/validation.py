"""Validate the schema and size constraints that come from SQL engines instead of Iceberg."""

from collections.abc import Iterator

from crossberg.model.evolution import list_changed_fields
from crossberg.plan import limits, steps
from crossberg.plan.limits import check_limit, estimate_literal_length, estimate_row_length
from crossberg.plan.predicates import Predicate
from crossberg.plan.reads import Select
from crossberg.plan.types import (
    Field,
    InvalidPlanError,
    Path,
    Primitive,
    Struct,
    Type,
    format_path,
    get_children,
)

_MAX_DECIMAL_PRECISION = 38


def validate_schema(schema: Struct, added: steps.AddColumn | None = None) -> None:
    """Raise `InvalidPlanError` for too many columns, invalid type parameters, or names that differ only in case.

    If `schema` was valid before the step `added`, only the fields that this step changed are visited.
    """
    check_limit(_count_fields(schema), limits.MAX_COLUMNS, "the number of columns and nested fields")
    for path, field in list_changed_fields(schema, added):
        _validate_names(field.type, path)
        match field.type:
            case Primitive("decimal", (precision, scale)) if not max(1, scale) <= precision <= _MAX_DECIMAL_PRECISION:
                raise InvalidPlanError(
                    f"column {format_path(path)!r} is {field.type}; the precision must be from 1 to "
                    f"{_MAX_DECIMAL_PRECISION}, and the scale at most the precision"
                )
            case Primitive("fixed", (0,)):
                raise InvalidPlanError(f"column {format_path(path)!r} is fixed(0); the length must be at least 1")


def _count_fields(type_: Type) -> int:
    children = get_children(type_)
    return len(children) + sum(_count_fields(f.type) for f in children if not isinstance(f.type, Primitive))


def _validate_names(type_: Type, path: Path) -> None:
    fields_by_name: dict[str, Field] = {}
    for field in get_children(type_):
        if not field.name:
            raise InvalidPlanError("a column name must not be empty")
        if (lower_name := field.name.lower()) in fields_by_name:
            first, second = (format_path((*path, f.name)) for f in (fields_by_name[lower_name], field))
            raise InvalidPlanError(f"columns {first!r} and {second!r} have the same name, since SQL ignores case")
        fields_by_name[lower_name] = field


def validate_row_count(row_count: int, columns: Struct, subject: str) -> None:
    """`subject` is "the table" or "the step"."""
    check_limit(row_count, limits.MAX_ROWS, f"the row count of {subject}")
    check_limit(row_count * len(columns.fields), limits.MAX_VALUES, f"the value count (rows x columns) of {subject}")


def measure_literals(action: steps.Action, can_split: bool) -> int:
    """Return the length of the literals of `action`, and raise `InvalidPlanError` if a statement cannot hold them.

    With `can_split`, the rows may be sent in several statements.
    """
    lengths = list(_get_literal_lengths(action))
    check_limit(max(lengths, default=0), limits.MAX_LITERAL_LENGTH, "the length of a row or filter as SQL text")
    if not can_split and not isinstance(action, steps.Check):
        description = "the length as SQL text of this step, which must be a single statement,"
        check_limit(sum(lengths), limits.MAX_LITERAL_LENGTH, description)
    return sum(lengths)


def _get_literal_lengths(action: steps.Action) -> Iterator[int]:
    match action:
        case (
            steps.Insert(rows)
            | steps.Overwrite(rows)
            | steps.Update(rows)
            | steps.Merge(rows)
            | steps.EqualityDelete(rows)
        ):
            yield from (estimate_row_length(row, rows.columns) for row in rows.rows)
        case steps.Create(schema, properties=properties, comment=comment):
            yield sum(estimate_literal_length(f.default, f.type) + len(f.name) for f in schema.fields)
            yield sum(len(name) + len(value) for name, value in properties) + len(comment or "")
        case steps.SetProperties(properties):
            yield sum(len(name) + len(value) for name, value in properties)
        case steps.AddColumn(_, field):
            yield estimate_literal_length(field.default, field.type)
        case steps.SetDefault(_, value) | steps.CommentColumn(_, value):
            yield len(repr(value))
        case steps.Check(reads=reads):
            yield from (_measure_predicate(read.where) for read in reads if isinstance(read, Select))
    if isinstance(action, steps.Overwrite | steps.Update | steps.Delete | steps.InsertFrom):
        yield _measure_predicate(action.where)


def _measure_predicate(predicate: Predicate) -> int:
    return sum(estimate_literal_length(value, c.type) for c in predicate for value in c.values)
