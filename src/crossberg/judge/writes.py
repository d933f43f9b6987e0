"""Judges what a writer stored: the statement's outcome, the table's definition, its history and its rows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

from crossberg.judge import signatures
from crossberg.judge.observations import NON_RETRYABLE_REASONS, Failed
from crossberg.judge.reads import Evidence, judge_failure, judge_lines, judge_rows
from crossberg.judge.stored import FACTS, CatalogEntry, DataFile, InspectedTable, Snapshot, Statistics
from crossberg.judge.verdicts import PASS, Judgement, set_blame
from crossberg.model.answers import ExpectedResult, evaluate_read
from crossberg.model.predicates import is_nan
from crossberg.model.probes import find_key_column
from crossberg.model.projection import create_getter, create_getters
from crossberg.model.state import ANY_FORMAT, Commit, TableState
from crossberg.model.transforms import compute_partitions, get_result_type
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.reads import Select, Source
from crossberg.plan.steps import Prove
from crossberg.plan.types import (
    FLOATING,
    Path,
    Primitive,
    Row,
    Struct,
    Type,
    Value,
    format_path,
    get_type_name,
    walk_addressable_fields,
    walk_fields,
)
from crossberg.plan.values import format_value, get_identity_key

Bindings = Mapping[int, Snapshot]  # the real snapshot of each commit of the model, by commit number
_NO_STATISTICS = Statistics()
_MAX_REPORTED_PROBLEMS = 5


class _Problem(NamedTuple):
    signature_text: str
    message: str


def _create_problem(signature_template: str, message_template: str, **values: object) -> _Problem:
    return _Problem(signature_template.format(**values), message_template.format(**values))


def _judge_problems(problems: Iterable[_Problem]) -> Judgement:
    messages = dict(sorted(problems))
    if not messages:
        return PASS
    texts = list(messages)
    signature = signatures.append_digest(signatures.create_error_signature(texts[0]), texts)
    return Judgement("wrong", "; ".join(messages[text] for text in texts[:_MAX_REPORTED_PROBLEMS]), signature)


def judge_statement(
    failed: Failed | None, must_fail: bool, is_table_unchanged: bool, column_names: Iterable[str] = ()
) -> Judgement:
    """Judge a write statement. One that `must_fail` passes by failing, unless the engine could not parse it."""
    if failed is None:
        problem = _Problem(signatures.INVALID_STATEMENT_ACCEPTED, "The engine accepted a statement that it must reject")
        return blame_writer(_judge_problems([problem])) if must_fail else PASS
    judgement = judge_failure(failed, column_names)
    if judgement.verdict in {"unknown", "blocked"} or failed.reason in NON_RETRYABLE_REASONS:
        return judgement
    if not is_table_unchanged:
        return replace(
            judgement,
            verdict="error",
            message=f"The statement failed but modified the table: {judgement.message}",
            signature=signatures.FAILED_STATEMENT_CHANGED_TABLE.format(signature=judgement.signature),
        )
    return PASS if must_fail and failed.reason != "syntax" else judgement


def judge_invalid_step(message: str) -> Judgement:
    """Judge a step that does not fit a schema that became known at run time. It was not sent."""
    return Judgement("error", message, signatures.create_error_signature(message), blame="scenario")


def judge_concurrent_commits(commit_count: int) -> Judgement:
    """Judge a group of concurrent steps, of which at least one must commit."""
    if commit_count:
        return PASS
    return Judgement("error", "Every concurrent step failed with a commit conflict", signatures.ALL_COMMITS_CONFLICTED)


def judge_table_existence(table: TableState | None, catalog_entry: CatalogEntry | None) -> Judgement:
    """Check that the catalog has an entry of the right table type exactly if the model has the `table`."""
    if table and not catalog_entry:
        return Judgement("wrong", "The catalog has no entry for the table", signatures.TABLE_MISSING)
    if catalog_entry and not table:
        return Judgement("wrong", "The catalog still has an entry for the dropped table", signatures.TABLE_NOT_DROPPED)
    if table and catalog_entry and table.is_iceberg and catalog_entry.metadata_location is None:
        return Judgement("wrong", "The catalog entry has no Iceberg metadata_location", signatures.TABLE_NOT_ICEBERG)
    return PASS


def _format_schema_lines(schema: Struct) -> list[str]:
    lines = []
    for ordinal, (path, field) in enumerate(walk_fields(schema), 1):
        type_text = str(field.type) if isinstance(field.type, Primitive) else get_type_name(field.type)
        line = signatures.COLUMN_LINE.format(ordinal=ordinal, name=format_path(path).lower(), type=type_text)
        if field.required:
            line += signatures.REQUIRED_SUFFIX
        if field.doc:
            line += signatures.COMMENT_SUFFIX.format(comment=field.doc)
        if field.default is not None:
            line += signatures.DEFAULT_SUFFIX.format(value=format_value(field.default, field.type))
        lines.append(line)
    return lines


def judge_stored_schema(table: TableState, stored: InspectedTable) -> Judgement:
    stored_schema = stored.schema
    if table.may_inherit_comments:
        commented = {field.name.lower() for field in table.schema.fields if field.doc}
        stored_schema = Struct(
            tuple(f if f.name.lower() in commented else replace(f, doc=None) for f in stored_schema.fields)
        )
    return judge_lines(
        signatures.STORED_COLUMNS_DIFFER,
        "The stored columns differ from the expected schema",
        _format_schema_lines(table.schema),
        _format_schema_lines(stored_schema),
    )


def judge_definition(table: TableState, stored: InspectedTable, location: str) -> Judgement:
    """Compare format version, partition spec, sort order and properties, and `location` if the table specifies one."""
    expected_properties = {**table.properties, **({"comment": table.comment} if table.comment else {})}

    def format_lines(source: TableState | InspectedTable, properties: Mapping[str, str]) -> list[str]:
        spec = ", ".join(sorted(str(field).lower() for field in source.spec))
        order = ", ".join(str(field).lower() for field in source.order)
        return [
            signatures.FORMAT_VERSION_LINE.format(version=source.version),
            signatures.PARTITION_SPEC_LINE.format(fields=spec or signatures.NO_FIELDS),
            signatures.SORT_ORDER_LINE.format(fields=order or signatures.NO_FIELDS),
            *(
                signatures.PROPERTY_LINE.format(name=name, value=str(properties.get(name)).lower())
                for name in expected_properties
            ),
        ]

    expected, actual = format_lines(table, expected_properties), format_lines(stored, stored.properties)
    if table.format != ANY_FORMAT:
        stored_format = stored.properties.get("write.format.default", "parquet").lower()
        expected.append(signatures.FILE_FORMAT_LINE.format(format=table.format))
        actual.append(signatures.FILE_FORMAT_LINE.format(format=stored_format))
    if table.located and not stored.catalog_entry.location.rstrip("/").endswith(location.rpartition("/")[2]):
        actual.append(signatures.WRONG_LOCATION_LINE)
    message = "The stored table settings differ from the expected settings"
    return judge_lines(signatures.SETTINGS_DIFFER, message, expected, actual)


def judge_history(
    table: TableState, catalog_entry: CatalogEntry, bindings: Bindings, commits: list[Commit]
) -> Judgement:
    """Check the snapshots of `commits`, which are those not judged yet, and the table's retention and references."""
    problems = []
    for commit in commits:
        snapshot, parent = bindings.get(commit.number), bindings.get(commit.parent or 0)
        if snapshot is None or snapshot == parent:
            if commit.operations - {"replace"}:  # maintenance may find nothing to do
                problems.append(_Problem(signatures.SNAPSHOT_NOT_CREATED, "A row change created no snapshot"))
        elif commit.operations and not commit.operations & _get_operations(catalog_entry, snapshot, parent):
            message, expected = "Snapshot operation is {actual}, expected {expected}", sorted(commit.operations)
            problems.append(
                _create_problem(
                    signatures.WRONG_OPERATION, message, actual=snapshot.operation, expected=" or ".join(expected)
                )
            )
    snapshot_ids = {number: bindings[number].id for number in table.commits if number in bindings}
    live_ids = {snapshot_id for number, snapshot_id in snapshot_ids.items() if not table.commits[number].expired}
    if live_ids - set(catalog_entry.snapshots):
        problems.append(_Problem(signatures.SNAPSHOT_MISSING, "An unexpired snapshot is missing from the metadata"))
    if (set(snapshot_ids.values()) - live_ids) & set(catalog_entry.snapshots):
        problems.append(_Problem(signatures.SNAPSHOT_NOT_EXPIRED, "An expired snapshot is still in the metadata"))
    refs = {
        point.name: (point.kind, snapshot_ids[number])
        for point, number in table.points.items()
        if point.kind != "snapshot" and number in snapshot_ids
    }
    for name in refs.keys() | catalog_entry.refs.keys() - {"main"}:
        if refs.get(name) != catalog_entry.refs.get(name):
            message = "Reference {name} does not have the expected type and snapshot"
            problems.append(_create_problem(signatures.WRONG_REFERENCE, message, name=name))
    return _judge_problems(problems)


def _get_operations(catalog_entry: CatalogEntry, last: Snapshot, parent: Snapshot | None) -> set[str]:
    snapshots = _list_commit_snapshots(catalog_entry, last, parent) if parent else [last]
    return {snapshot.operation for snapshot in snapshots}


def _list_commit_snapshots(catalog_entry: CatalogEntry, last: Snapshot, parent: Snapshot | None) -> list[Snapshot]:
    """List the snapshots after `parent` up to `last`. One commit may have several, such as a delete and an append."""
    snapshots = [last]
    while (ancestor := catalog_entry.snapshots.get(snapshots[-1].parent or 0)) and ancestor != parent:
        snapshots.append(ancestor)
    return snapshots if ancestor == parent else [last]


def judge_layout(stored: InspectedTable, bindings: Bindings, commits: list[Commit]) -> Judgement:
    """Check that each file added by `commits` has the format, partition spec and sort order of its commit."""

    def list_transforms(spec: tuple[PartitionField, ...]) -> list[str]:
        return sorted(f"{field.transform}{field.width or ''}" for field in spec)

    files_by_snapshot = defaultdict[int, list[DataFile]](list)
    for file in stored.files:
        files_by_snapshot[file.added_by].append(file)
    problems = []
    for commit in commits:
        snapshot, parent = bindings.get(commit.number), bindings.get(commit.parent or 0)
        if snapshot is None or snapshot == parent:
            continue
        is_bounded = parent is not None or commit.parent is None
        snapshots = _list_commit_snapshots(stored.catalog_entry, snapshot, parent) if is_bounded else [snapshot]
        for file in (file for added_by in snapshots for file in files_by_snapshot[added_by.id]):
            if commit.format not in {file.format, ANY_FORMAT}:
                message = "A data file has format {actual}, expected {expected}"
                problems.append(
                    _create_problem(signatures.WRONG_FILE_FORMAT, message, actual=file.format, expected=commit.format)
                )
            if file.spec is not None and list_transforms(file.spec) != list_transforms(commit.spec):
                problems.append(_Problem(signatures.WRONG_FILE_SPEC, "A data file has the wrong partition spec"))
            if commit.order == stored.order and not _is_sorted(file.rows or (), stored.schema, commit.order):
                problems.append(_Problem(signatures.FILE_NOT_SORTED, "A data file violates the table's sort order"))
    return _judge_problems(problems)


def _is_sorted(rows: tuple[Row, ...], schema: Struct, order: tuple[SortField, ...]) -> bool:
    """Accept either ordering of zeros: the spec sorts -0.0 before 0.0, and SQL treats them as equal."""
    getters = [(create_getter(schema, field.path), field.descending) for field in order]

    def is_ordered(before: Row, after: Row, signed_zero: bool) -> bool:
        for get_value, descending in getters:
            left, right = (_get_sort_key(get_value(row), signed_zero) for row in (before, after))
            if left != right:
                return (left < right) != descending
        return True

    return any(all(is_ordered(*pair, signed_zero) for pair in pairwise(rows)) for signed_zero in (False, True))


def _get_sort_key(value: Value, signed_zero: bool) -> tuple[int, Value, float]:
    if value is None or is_nan(value):
        return (0 if value is None else 2), 0, 0
    return 1, value, math.copysign(1, value) if signed_zero and isinstance(value, float) else 0


@dataclass(frozen=True)
class _ManifestProblem:
    """A manifest entry that contradicts its data file."""

    kind: Literal["record_count", "identity_partition", "derived_partition", "statistics"]
    path: Path  # empty for a record count
    problem: _Problem


def _find_manifest_problems(stored: InspectedTable) -> Iterator[_ManifestProblem]:
    types = {path: field.type for path, field in walk_addressable_fields(stored.schema)}
    getters = create_getters(stored.schema)
    for file in stored.files:
        if not file.rows:
            continue
        if file.record_count != len(file.rows):
            message = f"Manifest record_count is {file.record_count} for a data file of {len(file.rows)} rows"
            yield _ManifestProblem("record_count", (), _Problem(signatures.WRONG_RECORD_COUNT, message))
        yield from _find_wrong_partitions(file, stored.schema)
        for path, statistics in file.statistics.items():
            if statistics != _NO_STATISTICS:
                values = list(map(getters[path], file.rows))
                for problem in _find_wrong_statistics(path, types[path], statistics, values):
                    yield _ManifestProblem("statistics", path, problem)


def _find_wrong_partitions(file: DataFile, schema: Struct) -> Iterator[_ManifestProblem]:
    spec = file.spec or ()
    partitions = compute_partitions(file.rows or (), schema, spec)
    for partition in {get_identity_key(partition): partition for partition in partitions}.values():
        for field, expected, actual in zip(spec, partition, file.partition, strict=False):
            if get_identity_key(expected) != get_identity_key(actual):
                type_ = get_result_type(field, schema)
                problem = _create_problem(
                    signatures.WRONG_PARTITION,
                    "Partition {field} is {actual}, but a row in the data file requires {expected}",
                    field=field,
                    actual=format_value(actual, type_),
                    expected=format_value(expected, type_),
                )
                is_identity = field.transform == "identity"
                yield _ManifestProblem(
                    "identity_partition" if is_identity else "derived_partition", field.sources[0], problem
                )


def _find_wrong_statistics(path: Path, type_: Type, statistics: Statistics, values: list[Value]) -> Iterator[_Problem]:
    non_null = [value for value in values if value is not None]
    comparable = [value for value in non_null if not is_nan(value)] if get_type_name(type_) in FLOATING else non_null
    null_count, nan_count = len(values) - len(non_null), len(non_null) - len(comparable)
    lower, upper, column = statistics.lower, statistics.upper, format_path(path)

    def describe_metric(signature_template: str, metric: str, actual: object, expected: object) -> _Problem:
        message = "Manifest {metric} of {column} is {actual}, but the data file has {expected}"
        return _create_problem(
            signature_template, message, metric=metric, column=column, actual=actual, expected=expected
        )

    if is_nan(lower) or is_nan(upper):
        yield _create_problem(signatures.NAN_BOUND, "A manifest bound of {column} is NaN", column=column)
    if comparable and lower is not None and lower > min(comparable):
        texts = format_value(lower, type_), format_value(min(comparable), type_)
        yield describe_metric(signatures.WRONG_LOWER_BOUND, "lower bound", *texts)
    if comparable and upper is not None and upper < max(comparable):
        texts = format_value(upper, type_), format_value(max(comparable), type_)
        yield describe_metric(signatures.WRONG_UPPER_BOUND, "upper bound", *texts)
    # File formats differ on whether a field under a NULL struct counts as NULL.
    if len(path) == 1 and statistics.nulls not in {None, null_count}:
        yield describe_metric(signatures.WRONG_NULL_COUNT, "NULL count", statistics.nulls, null_count)
    if statistics.nans not in {None, nan_count}:
        yield describe_metric(signatures.WRONG_NAN_COUNT, "NaN count", statistics.nans, nan_count)


def judge_manifests(stored: InspectedTable) -> dict[Path, Judgement]:
    """Return a judgement for each column whose statistics or partition values contradict the data files."""
    problems = defaultdict[Path, list[_Problem]](list)
    for manifest_problem in _find_manifest_problems(stored):
        problems[manifest_problem.path].append(manifest_problem.problem)
    return {path: _judge_problems(problems[path]) for path in sorted(problems)}


def judge_by_column(schema: Struct, expected: tuple[Row, ...], actual: tuple[Row, ...]) -> dict[str, Judgement]:
    """Return a judgement for each differing column, so that one failure does not hide another.

    If the rows cannot be paired by a key column, the only judgement is for whole rows, under the name "".
    """
    row_judgement = judge_rows(ExpectedResult(schema, expected), actual)
    if row_judgement == PASS:
        return {}

    def judge_projection(paths: tuple[Path, ...]) -> Judgement:
        read = Select(Source(""), paths)
        return judge_rows(evaluate_read(read, schema, expected), evaluate_read(read, schema, actual).rows)

    key = find_key_column(schema, expected)
    if not key or judge_projection(key) != PASS:
        return {"": row_judgement}
    get_key = create_getter(schema, key[0])
    columns = (zip(*sorted(rows, key=get_key), strict=True) for rows in (expected, actual))
    return {
        name: judge_projection((*key, (name,)))
        for name, expected_values, actual_values in zip(schema.names, *columns, strict=True)
        if get_identity_key(expected_values) != get_identity_key(actual_values)
    }


def judge_stored_rows(table: TableState, stored: InspectedTable) -> dict[str, Judgement] | None:
    """Judge the rows as `judge_by_column` does. Return None if the inspector could not read an existing file."""
    if stored.rows is not None:
        return judge_by_column(table.schema, table.get_rows(), stored.rows)
    if stored.missing_files:
        problem = _Problem(signatures.FILE_MISSING, "The table's metadata references a file that does not exist")
        return {"": _judge_problems([problem])}
    return None


def judge_proof(proof: Prove, stored: InspectedTable) -> Judgement:
    if (proof.fact in stored.facts) == proof.holds:
        return PASS
    template = signatures.FACT_ABSENT if proof.holds else signatures.FACT_PRESENT
    message = "Expected fact {name} ({fact}) to be {expected} for the stored files"
    expected = str(proof.holds).lower()
    return _judge_problems(
        [_create_problem(template, message, name=proof.fact, fact=FACTS[proof.fact], expected=expected)]
    )


def collect_evidence(table: TableState, stored: InspectedTable) -> Evidence | None:
    if stored.rows is None:
        return None
    getters = create_getters(stored.schema)
    ambiguous_null_paths = frozenset(
        path
        for file in stored.files
        for path, statistics in file.statistics.items()
        if statistics.nulls == 0 and None in map(getters[path], file.rows or ())
    )
    problems = list(_find_manifest_problems(stored))
    return Evidence(
        table.schema,
        stored.rows,
        frozenset(problem.path for problem in problems),
        ambiguous_null_paths,
        frozenset(problem.path for problem in problems if problem.kind == "identity_partition"),
    )


def blame_writer(judgement: Judgement) -> Judgement:
    return set_blame(judgement, "writer")


def blame_concurrent_writers(concurrent_writers: list[str], judgement: Judgement) -> Judgement:
    """Leave blame undetermined, since the stored table does not show which writer undid another's commit."""
    if judgement.verdict != "wrong":
        return judgement
    writers = ", ".join(concurrent_writers)
    message = f"{judgement.message}, after concurrent commits by {writers}; any of them may have caused it"
    return replace(judgement, message=message, blame="undetermined")
