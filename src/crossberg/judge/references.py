"""Judges a statement's result against its references: the same engine's results on literal rows or plain copies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import combinations, takewhile

from crossberg.judge import signatures
from crossberg.judge.determinism import Limit, StatementTraits
from crossberg.judge.reads import MAX_REPORTED_ROWS, Evidence, judge_row_difference, judge_rows, judge_schema
from crossberg.judge.result_sets import (
    UNTYPED,
    ResultSet,
    Tolerance,
    find_stable_columns,
    has_same_rows,
    subtract_results,
)
from crossberg.judge.verdicts import PASS, Blame, Judgement, judge_blocked, set_blame
from crossberg.model.answers import ExpectedResult
from crossberg.plan.types import (
    FLOATING,
    InvalidPlanError,
    ListOf,
    MapOf,
    Primitive,
    Row,
    Struct,
    Type,
    Value,
    get_type_name,
    walk_fields,
)
from crossberg.plan.values import coerce_value, format_value, get_identity_key, to_map

_MAX_ROWS_PER_ENGINE = 5
_NOT_DETERMINISTIC = "its result is not deterministic"


def get_tolerance(traits: StatementTraits) -> Tolerance:
    return Tolerance(traits.has_float_aggregates, traits.has_unordered_lists)


def requires_exact_rows(traits: StatementTraits, columns: Struct) -> bool:
    """Return whether a statement that writes `columns` has only one correct result."""
    may_round = traits.has_float_aggregates and any(get_type_name(f.type) in FLOATING for _, f in walk_fields(columns))
    return not (traits.is_volatile or traits.is_arbitrary or traits.is_order_sensitive or may_round)


def judge_not_checked(subject: str, reason: str) -> Judgement:
    return judge_blocked(f"Not checked: {subject}, because {reason}")


def _describe_columns(columns: Struct, compared_indexes: Sequence[int]) -> str:
    names = [name for index, name in enumerate(columns.names) if index not in compared_indexes]
    return f"the values of {', '.join(names)}"


def _judge_difference(expected: ResultSet, actual: ResultSet, tolerance: Tolerance) -> Judgement:
    return judge_row_difference(actual.columns, *subtract_results(expected, actual, tolerance))


def matches_reference(actual: ResultSet, reference: ResultSet, traits: StatementTraits) -> bool:
    return has_same_rows(reference, actual, get_tolerance(traits))


def judge_result(actual: ResultSet, references: Sequence[ResultSet], traits: StatementTraits) -> Judgement:
    """Judge `actual` on the columns in which `references`, computed at other times and in other row orders, agree.

    A `wrong` judgement has blame only if it must not be the engine's.
    """
    if any(matches_reference(actual, reference, traits) for reference in references):
        return PASS
    if len(actual.columns.fields) != len(references[0].columns.fields):
        return judge_not_checked("the rows", "the reference has other columns")
    tolerance = get_tolerance(traits)
    if (stable_indexes := find_stable_columns(references, tolerance)) is None:
        return judge_not_checked("the rows", _NOT_DETERMINISTIC)
    indexes = [n for n in stable_indexes if actual.columns.fields[n].type == references[0].columns.fields[n].type]
    judgement = _judge_difference(references[0].select_columns(indexes), actual.select_columns(indexes), tolerance)
    is_stable = len(stable_indexes) == len(actual.columns.fields)
    if judgement == PASS:
        reason = "the reference has other types" if is_stable else "they are not deterministic"
        return judge_not_checked(_describe_columns(actual.columns, indexes), reason)
    if traits.is_arbitrary or (traits.is_order_sensitive and not is_stable):
        return judge_not_checked("the rows", _NOT_DETERMINISTIC)
    if not indexes:
        message = f"{len(actual.rows)} rows, expected {len(references[0].rows)}"
        judgement = replace(judgement, message=message, missing=(), unexpected=(), rows=None)
    if traits.has_hidden_ties:
        message = f"{judgement.message}. The statement chooses among rows, so a tie could also explain this"
        return replace(judgement, message=message, blame="undetermined")
    return judgement


def judge_limited_result(
    actual: ResultSet,
    reference: ResultSet,
    unlimited: ResultSet,
    extremes: Sequence[ResultSet],
    limit: Limit,
    traits: StatementTraits,
) -> Judgement:
    """Judge a query whose final limit may choose among rows.

    Args:
        unlimited: The reference without the limit.
        extremes: The references with ties broken in descending and in ascending order, or none.
    """
    tolerance, required_rows = get_tolerance(traits), []
    if extremes and not limit.has_offset:  # the rows before the first tie
        pairs = zip(*([replace(result, rows=(row,)) for row in result.rows] for result in extremes), strict=False)
        required_rows = [
            first.rows[0] for first, _ in takewhile(lambda pair: has_same_rows(pair[0], pair[1], tolerance), pairs)
        ]
    missing = subtract_results(replace(reference, rows=tuple(required_rows)), actual, tolerance).left_only
    unexpected = subtract_results(unlimited, actual, tolerance).right_only
    if len(actual.rows) != len(reference.rows):
        return _judge_difference(reference, actual, tolerance)
    if missing or unexpected:
        return judge_row_difference(actual.columns, missing, unexpected)
    return judge_not_checked("which rows the limit keeps", "ORDER BY has ties") if limit.is_ordered else PASS


def has_other_columns(left: Struct, right: Struct) -> bool:
    """Return whether the schemas differ in names (ignoring case), order or types."""
    return judge_schema(left, right, {}) != PASS


def judge_kept_rows(schema: Struct, expected: tuple[Row, ...], stored: tuple[Row, ...]) -> Judgement:
    """Judge the rows after a statement that is not modelled, and is only presumed to keep them."""
    judgement = judge_rows(ExpectedResult(schema, expected), stored)
    if judgement == PASS:
        return PASS
    return replace(judgement, message=f"The statement changed the {judgement.message}", blame="undetermined")


def assign_query_blame(judgement: Judgement, tables: Sequence[tuple[tuple[Row, ...], Evidence | None]]) -> Judgement:
    """Blame the reader if each of `tables`, given as the model's rows and the evidence, is stored correctly."""
    if judgement.blame:
        return judgement
    blame: Blame = "reader"
    for rows, evidence in tables:
        if evidence and sorted(map(get_identity_key, rows)) != sorted(map(get_identity_key, evidence.rows)):
            return set_blame(judgement, "writer")
        if not evidence or evidence.wrong_manifest_paths or evidence.ambiguous_null_paths:
            blame = "undetermined"
    return set_blame(judgement, blame)


def _coerce_literal(literal: Value, type_: Type) -> Value:
    match type_, literal:
        case Struct(fields), tuple() if len(literal) == len(fields):
            return tuple(_coerce_literal(item, f.type) for item, f in zip(literal, fields, strict=True))
        case ListOf(element), tuple():
            return tuple(_coerce_literal(item, element.type) for item in literal)
        case MapOf(key, value), tuple():
            return to_map(_coerce_literal(pair, Struct((key, value))) for pair in literal)
        case Primitive("int" | "long" | "decimal"), int() | float() | Decimal() if not isinstance(literal, bool):
            return Decimal(str(literal)) if isinstance(literal, float) else literal
        case Primitive(name), Decimal() | "NaN" | "Infinity" | "-Infinity" if name in FLOATING:
            return coerce_value(float(literal), type_)
        case Primitive("variant"), str():
            return literal
        case Primitive(UNTYPED.name), _:
            return literal
    return coerce_value(literal, type_)


def coerce_declared_rows(literal_rows: tuple[Row, ...], columns: Struct) -> tuple[Row, ...]:
    """Give untyped rows the types of `columns`. Raise `InvalidPlanError` if they do not fit."""
    for row in literal_rows:
        if len(row) != len(columns.fields):
            raise InvalidPlanError(f"a row has {len(row)} values, and the result has {len(columns.fields)} columns")
    return tuple(_coerce_literal(row, columns) for row in literal_rows)


def judge_declared_rows(literal_rows: tuple[Row, ...], actual: ResultSet, traits: StatementTraits) -> Judgement:
    """Compare `actual` with the untyped rows that the scenario declares."""
    column_count = len(actual.columns.fields)
    indexes = [index for index, field in enumerate(actual.columns.fields) if field.type != UNTYPED]
    try:
        declared = ResultSet(actual.columns, coerce_declared_rows(literal_rows, actual.columns))
    except InvalidPlanError as error:
        return Judgement(
            "wrong",
            f"The expected rows do not fit the result: {error}",
            signatures.append_digest(signatures.DECLARED_ROWS_INVALID, literal_rows),
            unexpected=tuple(format_value(row, actual.columns) for row in actual.rows[:MAX_REPORTED_ROWS]),
        )
    tolerance = Tolerance(rounding=True, list_order=traits.has_unordered_lists)
    judgement = _judge_difference(declared.select_columns(indexes), actual.select_columns(indexes), tolerance)
    if judgement == PASS and len(indexes) < column_count:
        return judge_not_checked(_describe_columns(actual.columns, indexes), "the engine reports no Iceberg type")
    return judgement


def combine_query_judgements(by_reference: Judgement, by_declared_rows: Judgement) -> Judgement:
    """Combine the two checks of a query. Rows that match the reference are the statement's true result."""
    match by_reference.verdict, by_declared_rows.verdict:
        case "pass", "wrong":
            message = f"The result is not the declared one, though the engine is consistent: {by_declared_rows.message}"
            return replace(by_declared_rows, message=message, blame="scenario")
        case "blocked", "wrong":
            return replace(by_declared_rows, blame="undetermined")
        case "pass" | "blocked", _:
            return by_declared_rows
    return by_reference


def _find_typed_columns(results: Sequence[ResultSet]) -> list[int]:
    columns = zip(*(result.columns.fields for result in results), strict=False)
    return [index for index, fields in enumerate(columns) if all(field.type != UNTYPED for field in fields)]


def _are_all_equal(results: Sequence[ResultSet], tolerance: Tolerance) -> bool:
    return all(has_same_rows(left, right, tolerance) for left, right in combinations(results, 2))


def do_engines_agree(results: Sequence[ResultSet], traits: StatementTraits) -> bool:
    """Return whether the results of several engines are equal in the columns that can be compared."""
    if len({len(result.columns.fields) for result in results}) > 1:
        return False
    indexes = _find_typed_columns(results)
    tolerance = Tolerance(rounding=True, list_order=traits.has_unordered_lists)
    return _are_all_equal([result.select_columns(indexes) for result in results], tolerance)


def judge_engine_results(results: Mapping[str, Sequence[ResultSet]], traits: StatementTraits) -> Judgement:
    """Compare engines that are each consistent.

    Args:
        results: By instance: its result, followed by any references that show whether that is deterministic.
    """
    subject = "whether the engines agree"
    tolerance = Tolerance(rounding=True, list_order=traits.has_unordered_lists)
    actuals = {name: series[0] for name, series in results.items()}
    if len({len(actual.columns.fields) for actual in actuals.values()}) > 1:
        return _judge_dialect_difference(actuals, tolerance)
    columns, indexes = next(iter(actuals.values())).columns, _find_typed_columns(list(actuals.values()))
    stable = [
        find_stable_columns([r.select_columns(indexes) for r in series], tolerance) for series in results.values()
    ]
    stable_indexes = [index for n, index in enumerate(indexes) if all(n in (found or ()) for found in stable)]
    is_stable = stable_indexes == indexes and None not in stable
    projections = {name: actual.select_columns(stable_indexes) for name, actual in actuals.items()}
    if not _are_all_equal(list(projections.values()), tolerance):
        if traits.is_arbitrary or None in stable or (traits.is_order_sensitive and not is_stable):
            return judge_not_checked(subject, _NOT_DETERMINISTIC)
        return _judge_dialect_difference(projections, tolerance)
    if len(stable_indexes) == len(columns.fields):
        return PASS
    reason = "an engine reports no Iceberg type" if is_stable else "they are not deterministic"
    return judge_not_checked(f"{subject} on {_describe_columns(columns, stable_indexes)}", reason)


def _judge_dialect_difference(results: Mapping[str, ResultSet], tolerance: Tolerance) -> Judgement:
    """Show each instance's rows that another lacks. The signature has the distinct answers, but no instance name."""
    lines_by_name = {}
    for name, result in results.items():
        differences = (subtract_results(result, other, tolerance).left_only for other in results.values())
        lines_by_name[name] = sorted({format_value(row, result.columns) for rows in differences for row in rows})
    message_lines = ["Each engine agrees with its own reference, but not with the others"]
    for name, lines in lines_by_name.items():
        more = [f"and {len(lines) - _MAX_ROWS_PER_ENGINE} more"] * (len(lines) > _MAX_ROWS_PER_ENGINE)
        message_lines.append(f"{name}: {', '.join([*lines[:_MAX_ROWS_PER_ENGINE], *more]) or 'no further rows'}")
    signature = signatures.append_digest(signatures.ENGINES_DIFFER, sorted(set(map(tuple, lines_by_name.values()))))
    return Judgement("wrong", "\n".join(message_lines), signature, blame="dialect")


def blame_failed_statement(judgement: Judgement, is_invalid: bool, reference_name: str | None = None) -> Judgement:
    """Keep a failure of the user's own statement from counting as a defect in reading or writing the table.

    Args:
        is_invalid: Whether the failure is known to lie in the statement, such as a syntax error.
        reference_name: What the statement also fails on, such as `literal rows`.
    """
    if judgement.reason not in {"syntax", "missing", "failed"} or (judgement.unconfirmed and not is_invalid):
        return judgement
    judgement = judgement.unconfirmed or judgement
    note = f"\nThe statement also fails on {reference_name}." if reference_name else ""
    return replace(judgement, message=judgement.message + note, blame="scenario" if is_invalid else "undetermined")
