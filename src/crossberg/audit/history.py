"""Reconstructs a table's schema and partition history as plan actions, without any of its data."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from crossberg.audit.tables import AuditedTable
from crossberg.inspector import SpecField, UnreadableError
from crossberg.language.edge_values import get_edge_values
from crossberg.model.state import strip_constraints
from crossberg.model.traits import TableHistory
from crossberg.plan import steps
from crossberg.plan.layout import PartitionField, SortField
from crossberg.plan.steps import Action, Step
from crossberg.plan.types import (
    Field,
    InvalidPlanError,
    Path,
    Primitive,
    Struct,
    find_field,
    get_children,
    map_fields,
    walk_fields,
)
from crossberg.plan.values import coerce_value

MAX_VERSION_COUNT = 12
# Properties that affect how files are written or read, and that contain no location or user name.
_KEPT_PROPERTY = re.compile(r"(write|read|commit)\.(?!format\.default|.*(path|impl)$|summary|wap)")
_DefinitionVersion = tuple[Struct, tuple[SpecField, ...]]


def reconstruct_definition_history(table: AuditedTable) -> list[list[Action]]:
    """Return the stages of the table's history: its creation, then each set of changes between two writes.

    The history starts at the earliest version from which plan actions can reach the current definition.
    """
    versions = list(_iterate_versions(table))[-MAX_VERSION_COUNT:]
    for start in range(len(versions) - 1):
        with suppress(InvalidPlanError):
            return _create_stages(table, versions[start:])
    return _create_stages(table, versions[-1:])


def _iterate_versions(table: AuditedTable) -> Iterator[_DefinitionVersion]:
    """Yield the versions in order. Metadata has no time for a spec, so each is as late as files and columns allow."""
    metadata, document = table.metadata, table.metadata.document
    schemas = [
        schema for schema_id, schema in metadata.schemas.items() if schema_id != document.get("current-schema-id", 0)
    ]
    schemas.append(metadata.schema)
    current_spec_id = document.get("default-spec-id", 0)
    spec_ids = [
        *sorted({spec["spec-id"] for spec in document.get("partition-specs", ())} - {current_spec_id}),
        current_spec_id,
    ]
    schemas_by_snapshot = {
        s["snapshot-id"]: metadata.schemas.get(s.get("schema-id", -1)) for s in document.get("snapshots", ())
    }
    written_versions = [(file.entry.spec_id, schemas_by_snapshot.get(file.entry.added_by)) for file in table.data_files]
    for schema, later in zip(schemas, [*schemas[1:], None], strict=True):
        yield schema, metadata.get_spec_fields(spec_ids[0])
        while len(spec_ids) > 1 and _has_source_columns(schema, metadata.get_spec_fields(spec_ids[1])):
            is_used = any((spec_id, schema) in written_versions for spec_id in spec_ids[1:])
            if later and not is_used and _has_source_columns(later, metadata.get_spec_fields(spec_ids[0])):
                break
            del spec_ids[0]
            yield schema, metadata.get_spec_fields(spec_ids[0])


def _has_source_columns(schema: Struct, spec: tuple[SpecField, ...]) -> bool:
    return {source for field in spec for source in field.source_ids} <= _index_fields_by_id(schema).keys()


def _create_stages(table: AuditedTable, versions: list[_DefinitionVersion]) -> list[list[Action]]:
    metadata = table.metadata
    (schema, spec), *later = versions
    formats = [file.data_file.format for file in sorted(table.data_files, key=lambda file: file.entry.sequence)]
    default = metadata.properties.get("write.format.default", "parquet").lower()
    properties = tuple(sorted(pair for pair in metadata.properties.items() if _KEPT_PROPERTY.match(pair[0])))
    sanitized_schema = Struct(tuple(map(_sanitize_field, schema.fields)))
    version = metadata.document["format-version"]
    stages: list[list[Action]] = [
        [
            steps.Create(
                sanitized_schema, (*formats, default)[0], version, _create_partition_spec(schema, spec), (), properties
            )
        ]
    ]
    for new_schema, new_spec in later:
        old_fields, new_fields = _create_partition_spec(schema, spec), _create_partition_spec(new_schema, new_spec)
        if new_schema is schema:
            stages.append([steps.ChangeSpec(drop=field) for field in old_fields if field not in new_fields])
            stages[-1] += [steps.ChangeSpec(add=field) for field in new_fields if field not in old_fields]
        else:
            stages.append(list(_diff_schemas(schema, new_schema)))
        schema, spec = new_schema, new_spec
    stages += [[steps.SetFormat(default)]] * ((*formats, default)[0] != default)
    stages += [[steps.SetOrder(order)] for order in [_get_sort_order(table)] if order]
    history = TableHistory.from_steps(Step(action) for stage in stages for action in stage)
    if strip_constraints(history.table.schema) != strip_constraints(metadata.schema):
        raise InvalidPlanError(f"no sequence of plan actions reproduces the schema of table {table.name}")
    return [stage for stage in stages if stage]


def _get_sort_order(table: AuditedTable) -> tuple[SortField, ...]:
    try:
        return table.metadata.order
    except UnreadableError:  # the model has no sort by a transform
        return ()


def _index_fields_by_id(schema: Struct) -> dict[int, tuple[Path, Field]]:
    return {field.id: (path, field) for path, field in walk_fields(schema)}


def _create_partition_spec(schema: Struct, spec: tuple[SpecField, ...]) -> tuple[PartitionField, ...]:
    paths = _index_fields_by_id(schema)
    if missing_ids := sorted({source_id for field in spec for source_id in field.source_ids} - paths.keys()):
        raise InvalidPlanError(f"the schema lacks the partition source fields with ids {missing_ids}")
    return tuple(
        PartitionField(f.transform, tuple(paths[field_id][0] for field_id in f.source_ids), f.width) for f in spec
    )


def _sanitize_field(column: Field) -> Field:
    """Return `column` without its comments and with a placeholder default, since both are user data."""
    type_ = map_fields(column.type, lambda f: Field(f.name, f.type, f.required))
    has_default = column.default is not None and isinstance(type_, Primitive)
    return Field(
        column.name,
        type_,
        column.required,
        default=coerce_value(get_edge_values(type_, "plain")[0], type_) if has_default else None,
    )


def _diff_schemas(old: Struct, new: Struct) -> Iterator[Action]:
    before, after = _index_fields_by_id(old), _index_fields_by_id(new)
    for field_id, (path, _) in before.items():
        if field_id not in after and (len(path) == 1 or find_field(old, path[:-1]).id in after):
            yield steps.DropColumn(path)
    for field_id, (path, field) in reversed(before.items()):  # children first: their paths use the parent's old name
        if field_id in after and after[field_id][1].name != field.name:
            yield steps.RenameColumn(path, after[field_id][1].name)
    for field_id, (path, field) in after.items():
        if field_id not in before and (len(path) == 1 or find_field(new, path[:-1]).id in before):
            added = _sanitize_field(field)
            yield steps.AddColumn(path[:-1], replace(added, initial=added.default))
        elif field_id in before:
            if isinstance(field.type, Primitive) and field.type != before[field_id][1].type:
                yield steps.Widen(path, field.type)
            if before[field_id][1].required and not field.required:
                yield steps.MakeOptional(path)
    yield from _diff_field_order((), old.fields, new.fields)
    for field_id, (path, field) in after.items():
        if field_id in before and isinstance(field.type, Struct):
            yield from _diff_field_order(path, get_children(before[field_id][1].type), field.type.fields)


def _diff_field_order(parent: Path, old: tuple[Field, ...], new: tuple[Field, ...]) -> Iterator[Action]:
    ranks = {field.id: rank for rank, field in enumerate(old)}
    names = [field.name for field in sorted(new, key=lambda field: ranks.get(field.id, len(old)))]
    for index, field in enumerate(new):
        if names[index] != field.name:
            names.remove(field.name)
            names.insert(index, field.name)
            yield steps.MoveColumn((*parent, field.name), names[index - 1] if index else None)
