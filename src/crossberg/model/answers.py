"""Compute the expected result of each read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations

from crossberg.model.history import get_live_snapshot_ids, is_readable, list_logged_snapshots
from crossberg.model.predicates import evaluate_predicate, has_ambiguous_equality, is_nan
from crossberg.model.projection import Getter, create_getter
from crossberg.model.state import CatalogState, Commit, TableState
from crossberg.model.transforms import compute_partitions, get_result_type
from crossberg.plan.reads import (
    Aggregate,
    Join,
    Lineage,
    LiteralExtremes,
    LiteralFilter,
    Metadata,
    MetadataTable,
    Query,
    Read,
    Reference,
    ReferenceQuery,
    Select,
    Source,
)
from crossberg.plan.steps import Check
from crossberg.plan.types import (
    BOOLEAN,
    FLOATING,
    LONG,
    STRING,
    UNORDERED,
    Field,
    InvalidPlanError,
    Path,
    Primitive,
    Row,
    Struct,
    Type,
    Value,
    find_field,
    format_path,
)
from crossberg.plan.values import get_identity_key


@dataclass(frozen=True)
class ExpectedResult:
    columns: Struct
    rows: tuple[Row, ...]
    reference: Reference | None = None  # the engine's result for this query decides what the model cannot
    ambiguous_rows: tuple[Row, ...] = ()  # one for each value of a LiteralFilter
    among: bool = False
    absent: bool = False  # the table or snapshot no longer exists, so the read must fail
    min_new_row_ids: Mapping[str, int] = field(default_factory=dict)  # of updated rows, by their first column


def _create_struct(**types: Type) -> Struct:
    return Struct(tuple(Field(name, type_) for name, type_ in types.items()))


def compute_expected_result(
    read: Read,
    catalog_state: CatalogState,
    snapshot_ids: Mapping[int, int],
    operations: Mapping[int, str] | None = None,
) -> ExpectedResult:
    """Return the expected result of `read`.

    `snapshot_ids` and `operations` map each commit number to its actual snapshot id and stored operation.
    """
    source = read.source
    if isinstance(read, Query) and read.columns and read.rows is not None:
        return ExpectedResult(read.columns, read.rows, among=read.among)
    if source.table in catalog_state.dropped:
        return ExpectedResult(catalog_state.dropped[source.table].schema, (), absent=True)
    table = catalog_state.get_table(source.table)
    schema, rows = catalog_state.get_contents(source)
    if source.at and not is_readable(table, source.at, snapshot_ids):
        return ExpectedResult(schema, (), absent=True)
    match read:
        case Select() | Aggregate():
            return evaluate_read(read, schema, rows)
        case Join(_, other, on):
            return _join_rows(on, (schema, rows), catalog_state.get_contents(other))
        case Metadata(_, name):
            return _evaluate_metadata(name, table, snapshot_ids, operations or {})
        case Lineage(_, declared_rows):
            origins = zip(rows, table.get_origins(), strict=True)
            minimums = {
                get_identity_key(row[0]): o.min_new_row_id for row, o in origins if o.min_new_row_id is not None
            }
            return ExpectedResult(
                Struct((schema.fields[0], Field("row_id", LONG))), declared_rows, min_new_row_ids=minimums
            )
        case Query():
            return ExpectedResult(schema, rows if read.rows is None else read.rows, among=read.among)
        case ReferenceQuery():
            raise InvalidPlanError(f"only an engine can compute the result of query {read.name!r}")


def validate_check(check: Check, key: str, catalog_state: CatalogState) -> None:
    """Raise `InvalidPlanError` if a read of `check` on table `key` has no defined result. Scans few rows."""
    scans = [Select(Source(key, at)) for at in (*[None] * check.derive, *check.history)]
    for read in (*scans, *check.reads):
        source, table = read.source, catalog_state.tables.get(read.source.table)
        if table is None or isinstance(read, ReferenceQuery) or (isinstance(read, Query) and read.rows is not None):
            continue
        schema = table.schema
        if source.at:
            is_readable(table, source.at, {})
        if table.view_of or (source.at and table.get_commit(source.at).schema is not schema):
            schema, _ = catalog_state.get_contents(source)
        if isinstance(read, Join):
            compute_expected_result(read, catalog_state, {})
        elif isinstance(read, Select | Aggregate):
            evaluate_read(read, schema, ())


def accept_new_row_ids(expected_ids: ExpectedResult, actual: Collection[Row]) -> ExpectedResult:
    """Accept an unused id for an updated row, since the spec allows an update to be a delete and an insert."""
    if not expected_ids.min_new_row_ids:
        return expected_ids
    declared_ids, id_counts = {row_id for _, row_id in expected_ids.rows}, Counter(row_id for _, row_id in actual)
    new_ids = defaultdict[str, list[int]](list)
    for key, row_id in actual:
        minimum = expected_ids.min_new_row_ids.get(get_identity_key(key))
        is_unused = row_id is not None and row_id not in declared_ids and id_counts[row_id] == 1
        if minimum is not None and is_unused and row_id >= minimum:
            new_ids[get_identity_key(key)].append(row_id)
    rows = tuple(
        (key, ids.pop() if row_id not in id_counts and (ids := new_ids[get_identity_key(key)]) else row_id)
        for key, row_id in expected_ids.rows
    )
    return replace(expected_ids, rows=rows)


def _join_rows(on: Path, left: tuple[Struct, tuple[Row, ...]], right: tuple[Struct, tuple[Row, ...]]) -> ExpectedResult:
    left_keys, right_keys = (
        [get(row) for _, get in _resolve_paths(schema, (on,)) for row in rows] for schema, rows in (left, right)
    )
    if has_ambiguous_equality(left_keys, right_keys):
        raise InvalidPlanError(
            f"engines differ on how NaN and -0.0 compare, so a join on {format_path(on)!r} cannot match them"
        )
    by_key = defaultdict[Value, list[Value]](list)
    for key, row in zip(right_keys, right[1], strict=True):
        if key is not None:
            by_key[key].append(row[0])
    joined = tuple(
        (row[0], other) for key, row in zip(left_keys, left[1], strict=True) for other in by_key.get(key, ())
    )
    return ExpectedResult(_create_struct(left=left[0].fields[0].type, right=right[0].fields[0].type), joined)


def _resolve_paths(schema: Struct, paths: tuple[Path, ...]) -> list[tuple[Field, Getter]]:
    return [(Field(format_path(path), find_field(schema, path).type), create_getter(schema, path)) for path in paths]


def evaluate_read(read: Select | Aggregate, schema: Struct, rows: tuple[Row, ...]) -> ExpectedResult:
    if isinstance(read, Aggregate):
        return _evaluate_aggregate(read, schema, rows)
    outputs = _resolve_paths(schema, read.paths)
    columns = Struct(tuple(f for f, _ in outputs) or tuple(Field(f.name, f.type) for f in schema.fields))

    def project_outputs(selected: list[Row]) -> tuple[Row, ...]:
        return tuple(tuple([get(row) for _, get in outputs]) for row in selected) if outputs else tuple(selected)

    results = evaluate_predicate(read.where, rows, schema)
    certain_rows = project_outputs([row for row, result in zip(rows, results, strict=True) if result is True])
    ambiguous_rows = [row for row, result in zip(rows, results, strict=True) if isinstance(result, tuple)]
    if not ambiguous_rows:
        return ExpectedResult(columns, certain_rows)
    condition, *others = {
        get_identity_key(c): c for result in results if isinstance(result, tuple) for c in result
    }.values()
    if others:
        raise InvalidPlanError(
            f"engines differ on NaN and -0.0 in both {condition} and {others[0]}; filter by each alone"
        )
    reference = LiteralFilter(condition, tuple(map(create_getter(schema, condition.path), ambiguous_rows)))
    return ExpectedResult(columns, certain_rows, reference, project_outputs(ambiguous_rows))


def get_ambiguous_extremes(values: list[Value]) -> list[Value]:
    """Return the candidates for min and max if engines may disagree on them, otherwise an empty list."""
    numbers = [value for value in values if not is_nan(value)]
    extremes = (min(numbers), max(numbers)) if numbers else ()
    candidates = {get_identity_key(value): value for value in values if is_nan(value) or value in extremes}
    is_ambiguous = "nan" in candidates or {"0.0", "-0.0"} <= set(candidates)
    return [candidates[key] for key in sorted(candidates)] if is_ambiguous else []


def _evaluate_aggregate(read: Aggregate, schema: Struct, rows: tuple[Row, ...]) -> ExpectedResult:
    if not read.paths:
        return ExpectedResult(Struct((Field("count(*)", LONG),)), ((len(rows),),))
    fields: list[Field] = []
    result_row: list[Value] = []
    reference = None
    for column, get_value in _resolve_paths(schema, read.paths):
        name, type_ = column.name, column.type
        if not isinstance(type_, Primitive) or type_.name in UNORDERED:
            raise InvalidPlanError(f"{name!r} is of type {type_}, which has no min and max")
        values = [value for value in map(get_value, rows) if value is not None]
        fields += [Field(f"count({name})", LONG), Field(f"min({name})", type_), Field(f"max({name})", type_)]
        result_row += [len(values), min(values, default=None), max(values, default=None)]
        if type_.name in FLOATING and (candidates := get_ambiguous_extremes(values)):
            if len(read.paths) > 1:
                raise InvalidPlanError(f"engines legitimately differ on the min and max of {name}; aggregate it alone")
            reference = LiteralExtremes(type_, tuple(permutations(candidates)))
    return ExpectedResult(Struct(tuple(fields)), (tuple(result_row),), reference)


def _is_append(commit: Commit, stored_operation: str | None) -> bool:
    """Return whether readers must report `commit` as an append. If several operations are legal, use the stored one."""
    if commit.operations == {"append"} or stored_operation is None:
        return commit.operations == {"append"}
    return stored_operation == "append"


def _evaluate_metadata(
    name: MetadataTable, table: TableState, ids: Mapping[int, int], operations: Mapping[int, str]
) -> ExpectedResult:
    """Compute a metadata table. Manifests, files and partitions are predicted only for append-only tables."""
    match name:
        case "snapshots":
            appended: dict[int, bool] = {}
            for commit in table.commits.values():  # a commit that made no snapshot has its parent's id
                if commit.number in ids:
                    appended.setdefault(ids[commit.number], _is_append(commit, operations.get(commit.number)))
            live = get_live_snapshot_ids(table, ids)
            rows: tuple[Row, ...] = tuple(row for row in appended.items() if row[0] in live)
            return ExpectedResult(_create_struct(snapshot_id=LONG, appended=BOOLEAN), rows)
        case "history":
            ancestors = {ids.get(number) for number in table.get_ancestors(include_expired=False)}
            rows = tuple((id_, id_ in ancestors) for id_ in list_logged_snapshots(table, ids))
            return ExpectedResult(_create_struct(snapshot_id=LONG, is_current_ancestor=BOOLEAN), rows)
        case "manifests":
            return ExpectedResult(
                _create_struct(added_snapshot_id=LONG), tuple((ids[number],) for number in table.get_ancestors())
            )
        case "files":
            rows = ((table.format.upper(), len(table.get_rows())),) if table.get_rows() else ()
            return ExpectedResult(_create_struct(file_format=STRING, records=LONG), rows)
        case "partitions":
            counts = Counter(compute_partitions(table.get_rows(), table.schema, table.spec))
            fields = (Field(str(f), get_result_type(f, table.schema)) for f in table.spec)
            return ExpectedResult(Struct((*fields, Field("records", LONG))), tuple((*k, n) for k, n in counts.items()))
        case "refs":
            rows = tuple((p.name, p.kind.upper(), ids[n]) for p, n in table.points.items() if p.kind != "snapshot")
            return ExpectedResult(_create_struct(name=STRING, type=STRING, snapshot_id=LONG), rows)
