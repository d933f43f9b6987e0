"""Create an empty table directly, for types that no supported engine can declare."""

import time
import uuid
from itertools import count

from crossberg.inspector.catalog import Catalog
from crossberg.inspector.metadata import Json
from crossberg.plan import steps
from crossberg.plan.types import Field, ListOf, MapOf, Struct, Type, find_field, format_path, map_fields, walk_fields

_FIRST_PARTITION_ID = 1000
_HIVE_TYPE_NAMES = {"long": "bigint", "fixed": "binary", "timestamptz": "timestamp"}
_SAME_NAME_IN_HIVE = {"boolean", "int", "float", "double", "decimal", "date", "timestamp", "binary"}


def create_table(catalog: Catalog, namespace: str, name: str, action: steps.Create) -> None:
    columns = {f.name: _format_hive_type(f.type) for f in action.schema.fields}
    catalog.create_table(
        namespace, name, _create_metadata(action, f"{catalog.get_namespace_location(namespace)}/{name}"), columns
    )


def _create_metadata(action: steps.Create, location: str) -> Json:
    ids = count(1)
    schema = map_fields(action.schema, lambda f: Field(f.name, f.type, f.required, id=next(ids)))
    spec = [
        {
            "name": format_path(f.sources[0]) + (f"_{f.transform}" if f.transform != "identity" else ""),
            "transform": f.transform + (f"[{f.width}]" if f.width else ""),
            "source-id": find_field(schema, f.sources[0]).id,
            "field-id": field_id,
        }
        for field_id, f in enumerate(action.spec, _FIRST_PARTITION_ID)
    ]
    struct = {"schema-id": 0, **_serialize_type(schema)}  # type: ignore[dict-item]
    by_version: dict[int, Json] = {1: {"schema": struct, "partition-spec": spec}, 2: {}, 3: {"next-row-id": 0}}
    return by_version[action.version] | {
        "format-version": action.version,
        "table-uuid": str(uuid.uuid4()),
        "location": location,
        "last-sequence-number": 0,
        "last-updated-ms": time.time_ns() // 10**6,
        "last-column-id": max(f.id for _, f in walk_fields(schema)),
        "current-schema-id": 0,
        "schemas": [struct],
        "default-spec-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": spec}],
        "last-partition-id": _FIRST_PARTITION_ID + len(spec) - 1,
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {"write.format.default": action.format, **dict(action.properties)},
        "current-snapshot-id": -1 if action.version < 3 else None,
        "snapshots": [],
    }


def _serialize_type(type_: Type) -> Json | str:
    def serialize_child(name: str, f: Field) -> Json:
        return {f"{name}-id": f.id, name: _serialize_type(f.type), f"{name}-required": f.required}

    match type_:
        case Struct(fields):
            field_documents = [
                {"id": f.id, "name": f.name, "required": f.required, "type": _serialize_type(f.type)} for f in fields
            ]
            return {"type": "struct", "fields": field_documents}
        case ListOf(element):
            return {"type": "list", **serialize_child("element", element)}
        case MapOf(key, value):
            return {
                "type": "map",
                "key-id": key.id,
                "key": _serialize_type(key.type),
                **serialize_child("value", value),
            }
    return f"fixed[{type_.args[0]}]" if type_.name == "fixed" else str(type_)


def _format_hive_type(type_: Type) -> str:
    """Format an approximation of `type_` for the catalog entry. Engines read types from the metadata file."""
    match type_:
        case Struct(fields):
            return f"struct<{','.join(f'{f.name}:{_format_hive_type(f.type)}' for f in fields)}>"
        case ListOf(element):
            return f"array<{_format_hive_type(element.type)}>"
        case MapOf(key, value):
            return f"map<{_format_hive_type(key.type)},{_format_hive_type(value.type)}>"
    return str(type_) if type_.name in _SAME_NAME_IN_HIVE else _HIVE_TYPE_NAMES.get(type_.name, "string")
