"""Judges the results that a reader returned."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from crossberg.judge import signatures
from crossberg.judge.observations import Answer, Failed, Observation
from crossberg.judge.verdicts import PASS, Blame, Judgement, RowDifference, Verdict, set_blame
from crossberg.model.answers import ExpectedResult, accept_new_row_ids, evaluate_read
from crossberg.plan.reads import Aggregate, LiteralExtremes, LiteralFilter, Select
from crossberg.plan.types import Field, Path, Row, Struct, Type, get_type_name, map_fields, walk_fields
from crossberg.plan.values import format_value, get_identity_key

MAX_REPORTED_ROWS = 20


@dataclass(frozen=True)
class Evidence:
    """What the inspector read from the files of one snapshot."""

    schema: Struct
    rows: tuple[Row, ...]
    wrong_manifest_paths: frozenset[Path]  # columns whose statistics or partition values contradict the files
    # Fields with a NULL count of 0 under a NULL struct, a case that the spec leaves undefined.
    ambiguous_null_paths: frozenset[Path] = frozenset()
    # Sources of wrong identity partitions. Readers take these columns from the partition values, not the files.
    wrong_partition_paths: frozenset[Path] = frozenset()


def judge_failure(failed: Failed, names: Iterable[str] = ()) -> Judgement:
    """Judge a failed statement. The column `names` are masked in the signature."""
    verdict: Verdict
    match failed.reason:
        case "infrastructure" | "undecodable":
            verdict = "unknown"
        case "unsupported" | "syntax":
            verdict = "refused"
        case _:
            verdict = "error"
    signature = signatures.create_error_signature(failed.message, names)
    judgement = Judgement(verdict, failed.message, signature, reason=failed.reason)
    if failed.is_confirmed:
        return judgement
    cause = failed.message.partition("\n")[0]
    message = f"A syntax error is not confirmed, since the crossberg project has not run this version: {cause}"
    return Judgement("blocked", message, signatures.NOT_CONFIRMED, reason=failed.reason, unconfirmed=judgement)


def judge_harness_error(message: str) -> Judgement:
    """Judge a probe that failed for a reason outside the engine."""
    return judge_failure(Failed("infrastructure", message))


def _subtract_rows(rows: Collection[Row], other_rows: Collection[Row]) -> list[Row]:
    rows_by_key = {get_identity_key(row): row for row in rows}
    counts = Counter(map(get_identity_key, rows)) - Counter(map(get_identity_key, other_rows))
    return [rows_by_key[key] for key in sorted(counts.elements())]


def judge_rows(expected: ExpectedResult, actual: Collection[Row]) -> Judgement:
    """Compare `actual` with the expected rows as multisets."""
    missing_rows = _subtract_rows(expected.rows, actual)
    unexpected_rows = [] if expected.among else _subtract_rows(actual, expected.rows)
    return judge_row_difference(expected.columns, missing_rows, unexpected_rows)


def judge_row_difference(columns: Struct, missing_rows: Sequence[Row], unexpected_rows: Sequence[Row]) -> Judgement:
    if not missing_rows and not unexpected_rows:
        return PASS
    missing, unexpected = ([format_value(row, columns) for row in rows] for rows in (missing_rows, unexpected_rows))
    has_snapshot_ids = any("snapshot_id" in name for name in columns.names)  # these differ in every run
    digested_rows = (
        sorted(map(signatures.create_error_signature, rows) if has_snapshot_ids else rows)
        for rows in (missing, unexpected)
    )
    code = signatures.ROWS_DIFFER.format(missing=len(missing), unexpected=len(unexpected))
    return Judgement(
        "wrong",
        f"rows of ({', '.join(columns.names)}): {len(missing)} missing, {len(unexpected)} unexpected",
        signatures.append_digest(code, *digested_rows),
        tuple(missing[:MAX_REPORTED_ROWS]),
        tuple(unexpected[:MAX_REPORTED_ROWS]),
        rows=RowDifference(
            columns, tuple(missing_rows[:MAX_REPORTED_ROWS]), tuple(unexpected_rows[:MAX_REPORTED_ROWS])
        ),
    )


def resolve_ambiguous_rows(expected: ExpectedResult, reference: Answer, actual: Collection[Row]) -> ExpectedResult:
    """Complete `expected` from `reference`, the same engine's result for the same query on literal rows."""
    match expected.reference:
        case LiteralFilter():
            matching_rows = (expected.ambiguous_rows[index] for (index,) in reference.rows)
            return ExpectedResult(expected.columns, (*expected.rows, *matching_rows))
        case LiteralExtremes():
            ((count, *_),) = expected.rows
            actual_extremes = next(iter(actual), (None, None, None))[1:]
            allowed = [{get_identity_key(row[index]): row[index] for row in reference.rows} for index in (0, 1)]
            extremes = (
                options.get(get_identity_key(value), options[min(options)])
                for value, options in zip(actual_extremes, allowed, strict=True)
            )
            return ExpectedResult(expected.columns, ((count, *extremes),))
    return expected


def judge_read(expected: ExpectedResult, observation: Observation) -> Judgement:
    assert expected.reference is None or isinstance(observation, Failed)
    if isinstance(observation, Failed):
        if expected.absent and observation.reason == "missing":
            return PASS
        return judge_failure(observation, (field.name for _, field in walk_fields(expected.columns)))
    if expected.absent:
        rows = observation.rows[:MAX_REPORTED_ROWS]
        return Judgement(
            "wrong",
            "The query succeeded on a table, snapshot or reference that no longer exists",
            signatures.DROPPED_DATA_READ,
            unexpected=tuple(format_value(row, expected.columns) for row in rows),
            rows=RowDifference(expected.columns, (), rows),
        )
    return judge_rows(accept_new_row_ids(expected, observation.rows), observation.rows)


def judge_schema(expected: Struct, actual: Struct, type_substitutes: Mapping[str, Type]) -> Judgement:
    """Compare column names (ignoring case), order and types.

    Args:
        expected: The model's schema.
        actual: The schema that the engine reports.
        type_substitutes: The engine's documented replacement for each type that it lacks.
    """

    def normalize_field(field: Field) -> Field:
        return Field(field.name.lower(), type_substitutes.get(get_type_name(field.type), field.type))

    def format_lines(schema: Struct) -> list[str]:
        normalized = map_fields(schema, normalize_field)
        assert isinstance(normalized, Struct)
        return [
            signatures.COLUMN_LINE.format(ordinal=ordinal, name=field.name, type=field.type)
            for ordinal, field in enumerate(normalized.fields, 1)
        ]

    message = "The reported columns differ from the expected schema"
    return judge_lines(signatures.COLUMNS_DIFFER, message, format_lines(expected), format_lines(actual))


def judge_lines(code: str, message: str, expected: list[str], actual: list[str]) -> Judgement:
    """Compare two sets of lines. If they differ, the signature is `code` and a digest of the difference."""
    missing = tuple(line for line in expected if line not in actual)
    unexpected = tuple(line for line in actual if line not in expected)
    if not missing and not unexpected:
        return PASS
    return Judgement("wrong", message, signatures.append_digest(code, missing, unexpected), missing, unexpected)


def assign_blame(
    judgement: Judgement,
    read: Select | Aggregate,
    expected: ExpectedResult,
    actual: Collection[Row],
    evidence: Evidence | None,
) -> Judgement:
    """Blame a `wrong` result on the writer or the reader, by evaluating `read` on the stored rows in `evidence`."""
    if judgement.verdict != "wrong":
        return judgement
    blame: Blame = "undetermined"
    if evidence and not expected.absent:
        stored = evaluate_read(read, evidence.schema, evidence.rows)
        pruning_paths = {condition.path for condition in read.where} if isinstance(read, Select) else set(read.paths)
        if _has_same_rows(stored, expected):
            if pruning_paths & evidence.wrong_manifest_paths or set(read.paths) & evidence.wrong_partition_paths:
                blame = "writer"
            elif not pruning_paths & evidence.ambiguous_null_paths:
                blame = "reader"
        elif judge_rows(stored, actual) == PASS:
            blame = "writer"
    return set_blame(judgement, blame)


def _has_same_rows(left: ExpectedResult, right: ExpectedResult) -> bool:
    left_keys, right_keys = (sorted(map(get_identity_key, side.rows + side.ambiguous_rows)) for side in (left, right))
    return left_keys == right_keys
