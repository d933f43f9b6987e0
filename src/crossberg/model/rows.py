"""Apply row-changing actions to the rows of a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from crossberg.model.predicates import evaluate_predicate, has_ambiguous_equality
from crossberg.model.state import BoundPartitionField, CatalogState, RowOrigin, TableState, strip_constraints
from crossberg.model.transforms import compute_partitions
from crossberg.plan import steps
from crossberg.plan.predicates import Predicate
from crossberg.plan.reads import Point, Source
from crossberg.plan.types import (
    FLOATING,
    UNORDERED,
    Field,
    InvalidPlanError,
    ListOf,
    MapOf,
    Primitive,
    Row,
    Struct,
    Value,
    find_field,
)
from crossberg.plan.values import get_identity_key

Rows = tuple[Row, ...]
Origins = tuple[RowOrigin, ...]

_APPEND = frozenset({"append"})
_CHANGE = frozenset({"overwrite", "delete"})
_AMBIGUOUS_COMPARISON = "a write cannot depend on how NaN and -0.0 compare, since engines legitimately differ"


class RowChangeResult(NamedTuple):
    rows: Rows
    origins: Origins
    operations: frozenset[str]  # the snapshot operations that may record the change
    is_append: bool = False  # `rows` follow those that the branch already has


def _validate_required_value(value: Value, field: Field) -> None:
    match field.type:
        case _ if value is None:
            if field.required:
                raise InvalidPlanError(f"field {field.name!r} is required, but its value is NULL")
        case Struct(fields):
            for item, inner in zip(value, fields, strict=True):
                _validate_required_value(item, inner)
        case ListOf(element):
            for item in value:
                _validate_required_value(item, element)
        case MapOf(key_field, value_field):
            for key, item in value:
                _validate_required_value(key, key_field)
                _validate_required_value(item, value_field)


def _validate_column_types(columns: Struct, schema: Struct) -> None:
    if columns is schema:
        return
    by_name = {field.name: field for field in schema.fields}
    for column in columns.fields:
        if strip_constraints(
            (by_name.get(column.name) or find_field(schema, (column.name,))).type
        ) != strip_constraints(column.type):
            raise InvalidPlanError(f"column {column.name!r} is not of type {column.type}")


def _validate_required_fields(rows: Rows, columns: Struct) -> None:
    for index, field in enumerate(columns.fields):
        if field.required or not isinstance(field.type, Primitive):
            for row in rows:
                _validate_required_value(row[index], field)


def _complete_rows(values: steps.Rows, schema: Struct, named: bool = False) -> Rows:
    _validate_column_types(values.columns, schema)
    rows = values.rows
    if values.columns.names != schema.names:
        if not named:
            raise InvalidPlanError(f"expected values for {', '.join(schema.names)}")
        indexes = {name: index for index, name in enumerate(values.columns.names)}
        sources = [(indexes.get(field.name), field.default) for field in schema.fields]
        rows = tuple(tuple(default if index is None else row[index] for index, default in sources) for row in rows)
    _validate_required_fields(rows, schema)
    return rows


def _match_rows(where: Predicate, rows: Rows, schema: Struct) -> list[bool]:
    for condition in where:
        if strip_constraints(find_field(schema, condition.path).type) != strip_constraints(condition.type):
            raise InvalidPlanError(f"the column of {condition} is not of type {condition.type}")
    results = evaluate_predicate(where, rows, schema)
    if any(isinstance(result, tuple) for result in results):
        raise InvalidPlanError(_AMBIGUOUS_COMPARISON)
    return list(map(bool, results))


def _remove_flagged[T](items: tuple[T, ...], removed: Sequence[bool]) -> tuple[T, ...]:
    return tuple(compress(items, (not is_removed for is_removed in removed)))


def mark_rewritable(origins: Origins, table: TableState) -> Origins:
    """Add the current spec to each origin, since an engine may rewrite any data file under that spec."""
    current = table.new_row_origin.spec_indexes
    marked = {origin: origin._replace(spec_indexes=origin.spec_indexes | current) for origin in set(origins)}
    return tuple(map(marked.__getitem__, origins))


def _mark_updated(origins: Origins, updated: Sequence[bool]) -> Origins:
    """Mark the `updated` rows. The table has assigned at least as many row ids as it has rows."""
    return tuple(
        origin._replace(min_new_row_id=len(origins)) if is_updated and origin.min_new_row_id is None else origin
        for origin, is_updated in zip(origins, updated, strict=True)
    )


def _find_replaced_partitions(table: TableState, rows: Rows, origins: Origins, added: Rows) -> list[bool]:
    """Flag the `rows` that a dynamic overwrite deletes. A partition belongs to one spec, so older files stay."""
    if not table.spec:
        return [True] * len(rows)
    written_partitions = set(map(get_identity_key, compute_partitions(added, table.schema, table.spec)))
    current = table.new_row_origin.spec_indexes
    replaced = []
    for partition, origin in zip(compute_partitions(rows, table.schema, table.spec), origins, strict=True):
        # An earlier spec with the same fields may or may not have the same id, since engines name the fields.
        may_be_replaced = get_identity_key(partition) in written_partitions and any(
            table.spec_history[index] == table.spec_history[-1] for index in origin.spec_indexes
        )
        if may_be_replaced and origin.spec_indexes != current:
            raise InvalidPlanError(
                "a dynamic overwrite replaces partitions of the current spec only, and engines differ on whether "
                "rows from before the last change of the spec are stored under it by now"
            )
        replaced.append(may_be_replaced)
    return replaced


def _validate_overwrite_filter(table: TableState, origins: Origins, where: Predicate) -> None:
    """Reject a filter that may match part of a file: Iceberg overwrites whole files, and fails on such a file."""
    for condition in where:
        field = BoundPartitionField("identity", None, (find_field(table.schema, condition.path).id,))
        specs = (table.spec_history[index] for origin in set(origins) for index in origin.spec_indexes)
        if field in table.spec_history[-1] and any(field not in spec for spec in specs):
            raise InvalidPlanError(
                f"cannot overwrite where {condition}: some rows may not be partitioned by that column"
            )


def _update_rows(rows: Rows, matches: Sequence[bool], schema: Struct, assignments: steps.Rows) -> Rows:
    _validate_column_types(assignments.columns, schema)
    (values,) = assignments.rows
    by_index = {schema.names.index(name): v for name, v in zip(assignments.columns.names, values, strict=True)}
    if any(matches):
        for index, value in by_index.items():
            _validate_required_value(value, schema.fields[index])
    return tuple(
        tuple(by_index.get(index, old) for index, old in enumerate(row)) if is_match else row
        for row, is_match in zip(rows, matches, strict=True)
    )


def _merge_rows(rows: Rows, origins: Origins, source: Rows, action: steps.Merge) -> tuple[Rows, Origins, Rows]:
    """Return the retained rows, their origins, and the inserted rows."""
    keys, source_keys = [row[0] for row in rows], [row[0] for row in source]
    if has_ambiguous_equality(keys, source_keys):
        raise InvalidPlanError(_AMBIGUOUS_COMPARISON)
    present = set(keys) - {None}
    if any(count > 1 and key in present for key, count in Counter(source_keys).items()):
        raise InvalidPlanError("several source rows of a merge match one target row; make their keys unique")
    by_key = {row[0]: row for row in source if row[0] in present}
    matches, inserted = [key in by_key for key in keys], tuple(row for row in source if row[0] not in present)
    if action.matched == "delete":
        return _remove_flagged(rows, matches), _remove_flagged(origins, matches), inserted
    return tuple(by_key.get(row[0], row) for row in rows), _mark_updated(origins, matches), inserted


def _find_equality_deleted(table: TableState, rows: Rows, values: steps.Rows) -> list[bool]:
    _validate_column_types(values.columns, table.schema)
    if table.version < 2:
        raise InvalidPlanError(f"equality deletes need format version 2, but the table has version {table.version}")
    for column in values.columns.fields:
        if not isinstance(column.type, Primitive) or column.type.name in FLOATING | UNORDERED:
            raise InvalidPlanError(
                f"an equality delete cannot match on {column.name!r}, which is of type {column.type}"
            )
    if {path[0] for field in table.spec for path in field.sources} & set(values.columns.names):
        # The library writes the same delete rows to every partition, which no real writer would do.
        raise InvalidPlanError(f"equality delete columns {values.columns.names} include a partition source")
    indexes = [table.schema.names.index(name) for name in values.columns.names]
    _validate_required_fields(values.rows, Struct(tuple(table.schema.fields[index] for index in indexes)))
    deleted_keys = set(map(get_identity_key, values.rows))
    return [get_identity_key(tuple(row[p] for p in indexes)) in deleted_keys for row in rows]


def _has_prefix(rows: Rows, prefix: Rows) -> bool:
    return len(rows) >= len(prefix) and all(
        a is b or get_identity_key(a) == get_identity_key(b) for a, b in zip(rows, prefix, strict=False)
    )


def _get_inserted_rows(catalog_state: CatalogState, schema: Struct, action: steps.Insert | steps.InsertFrom) -> Rows:
    if isinstance(action, steps.Insert):
        return _complete_rows(action.values, schema, action.named)
    columns, source_rows = catalog_state.get_contents(Source(action.source))
    return _complete_rows(
        steps.Rows(columns, tuple(compress(source_rows, _match_rows(action.where, source_rows, columns)))), schema
    )


def change_rows(
    catalog_state: CatalogState, table: TableState, branch: Point, action: steps.RowChange
) -> RowChangeResult:
    if isinstance(action, steps.Insert | steps.InsertFrom):
        inserted = _get_inserted_rows(catalog_state, table.schema, action)
        operations = _APPEND if inserted else frozenset()
        return RowChangeResult(inserted, (table.new_row_origin,) * len(inserted), operations, is_append=True)
    schema, rows, origins = table.schema, table.get_rows(branch), table.get_origins(branch)
    kept = rows
    added: Rows = ()
    removed: list[bool] = []
    if isinstance(action, steps.Delete | steps.Update | steps.Merge):
        origins = mark_rewritable(origins, table)
    match action:
        case steps.Overwrite(values, _, True):
            added = _complete_rows(values, schema)
            removed = _find_replaced_partitions(table, rows, origins, added)
        case steps.Overwrite(values, where):
            removed, added = _match_rows(where, rows, schema), _complete_rows(values, schema)
            if not all(_match_rows(where, added, schema)):
                raise InvalidPlanError("the new rows of an overwrite must match its filter")
            _validate_overwrite_filter(table, origins, where)
        case steps.Delete(where):
            removed = _match_rows(where, rows, schema)
        case steps.Truncate():
            kept, origins = (), ()
        case steps.Update(assignments, where):
            matches = _match_rows(where, rows, schema)
            kept, origins = _update_rows(rows, matches, schema, assignments), _mark_updated(origins, matches)
        case steps.Merge(values):
            kept, origins, added = _merge_rows(rows, origins, _complete_rows(values, schema), action)
        case steps.EqualityDelete(values):
            removed = _find_equality_deleted(table, rows, values)
    if removed:
        kept, origins = _remove_flagged(rows, removed), _remove_flagged(origins, removed)
    result, origins = kept + added, origins + (table.new_row_origin,) * len(added)
    if not _has_prefix(result, rows):
        return RowChangeResult(result, origins, _CHANGE)
    return RowChangeResult(result, origins, _CHANGE | _APPEND if len(result) > len(rows) else frozenset())


def make_columns_optional(schema: Struct) -> Struct:
    """Return the schema that CREATE TABLE AS produces."""
    return Struct(tuple(replace(f, required=False, doc=None) for f in schema.fields))
