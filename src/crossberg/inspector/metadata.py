"""A table's metadata file, read as plain JSON so that no library's validation affects the result."""

import gzip
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.store import Store
from crossberg.judge.stored import Snapshot
from crossberg.plan.layout import TRANSFORMS, PartitionField, SortField
from crossberg.plan.types import Field, ListOf, MapOf, Path, Primitive, Struct, Type, Value, walk_addressable_fields
from crossberg.plan.values import coerce_value, to_map

type Json = dict[str, Any]

_GZIP_MAGIC = b"\x1f\x8b"
_ORPHAN_NAME = "crossberg-orphan.parquet"


@dataclass(frozen=True)
class SpecField:
    id: int
    transform: str
    width: int | None
    source_ids: tuple[int, ...]


@dataclass(frozen=True)
class TableMetadata:
    document: Json
    store: Store  # holds the files that the metadata references

    @property
    def properties(self) -> Mapping[str, str]:
        return dict(self.document.get("properties", {}))

    @property
    def data_directory(self) -> str:
        return self.properties.get("write.data.path", f"{self.document['location']}/data")

    @property
    def orphan_location(self) -> str:
        return f"{self.data_directory}/{_ORPHAN_NAME}"

    @property
    def current_snapshot(self) -> Json | None:
        current = self.document.get("current-snapshot-id")
        return next((s for s in self.document.get("snapshots", ()) if s["snapshot-id"] == current), None)

    @property
    def snapshots(self) -> dict[int, Snapshot]:
        return {
            s["snapshot-id"]: Snapshot(
                s["snapshot-id"],
                s.get("parent-snapshot-id"),
                s["timestamp-ms"],
                s.get("summary", {}).get("operation", ""),
            )
            for s in self.document.get("snapshots", ())
        }

    @property
    def snapshot_log(self) -> tuple[tuple[int, int], ...]:
        return tuple((entry["snapshot-id"], entry["timestamp-ms"]) for entry in self.document.get("snapshot-log", ()))

    @property
    def refs(self) -> dict[str, tuple[Literal["branch", "tag"], int]]:
        refs = {name: (ref["type"], ref["snapshot-id"]) for name, ref in self.document.get("refs", {}).items()}
        if current := self.current_snapshot:
            refs.setdefault("main", ("branch", current["snapshot-id"]))
        return refs

    @property
    def name_mapping(self) -> list[Json] | None:
        text = self.properties.get("schema.name-mapping.default")
        return json.loads(text) if text else None

    @cached_property
    def schema(self) -> Struct:
        if "schemas" not in self.document:
            return _parse_struct(self.document["schema"])
        return _parse_struct(_find_by_id(self.document["schemas"], "schema-id", self.document["current-schema-id"]))

    @property
    def schemas(self) -> dict[int, Struct]:
        """All schemas by id, oldest first."""
        schema_documents = self.document.get("schemas") or [self.document["schema"]]
        return dict(sorted((schema.get("schema-id", 0), _parse_struct(schema)) for schema in schema_documents))

    @cached_property
    def columns(self) -> dict[int, tuple[Path, Field]]:
        """The current schema's fields outside lists and maps, by id."""
        return {field.id: (path, field) for path, field in walk_addressable_fields(self.schema)}

    def find_latest_field(self, field_id: int) -> tuple[Struct, Path]:
        """Return the latest schema that contains `field_id`, which may since have been dropped, and its path."""
        if field_id in self.columns:
            return self.schema, self.columns[field_id][0]
        for schema in map(_parse_struct, reversed(self.document.get("schemas", []))):
            for path, field in walk_addressable_fields(schema):
                if field.id == field_id:
                    return schema, path
        raise UnreadableError(f"no schema of the table has field id {field_id}")

    def get_spec_fields(self, spec_id: int) -> tuple[SpecField, ...]:
        """Return the non-void fields of partition spec `spec_id`."""
        specs = self.document.get("partition-specs")
        fields = _find_by_id(specs, "spec-id", spec_id)["fields"] if specs else self.document["partition-spec"]
        # In v1 the field ids may be omitted, and are then numbered from 1000.
        return tuple(
            _parse_spec_field(f, implied) for implied, f in enumerate(fields, 1000) if f["transform"] != "void"
        )

    def get_spec(self, spec_id: int) -> tuple[PartitionField, ...] | None:
        """Return partition spec `spec_id` with current column paths, or None if a source column was dropped."""
        fields = self.get_spec_fields(spec_id)
        if any(source not in self.columns for f in fields for source in f.source_ids):
            return None
        return tuple(
            PartitionField(f.transform, tuple(self.columns[source][0] for source in f.source_ids), f.width)
            for f in fields
        )

    @property
    def default_spec(self) -> tuple[PartitionField, ...]:
        spec = self.get_spec(self.document.get("default-spec-id", 0))
        if spec is None:
            raise UnreadableError("the default partition spec references a dropped column")
        return spec

    @property
    def order(self) -> tuple[SortField, ...]:
        order_id = self.document.get("default-sort-order-id", 0)
        fields = _find_by_id(self.document["sort-orders"], "order-id", order_id)["fields"] if order_id else ()
        if any(f["transform"] != "identity" for f in fields):
            raise UnreadableError(f"sort order {order_id} uses a non-identity transform, which is not supported")
        return tuple(SortField(self.columns[f["source-id"]][0], f["direction"] == "desc") for f in fields)


def read_metadata(location: str, store: Store) -> TableMetadata:
    return TableMetadata(store.read_file(location, _parse_document), store)


def _parse_document(data: bytes) -> Any:
    return json.loads(gzip.decompress(data) if data.startswith(_GZIP_MAGIC) else data)


def _find_by_id(items: list[Json], key: str, item_id: int) -> Json:
    for item in items:
        if item[key] == item_id:
            return item
    raise UnreadableError(f"the table metadata has no entry with {key} {item_id}")


def _parse_spec_field(field: Json, implied_id: int) -> SpecField:
    transform, _, width = field["transform"].rstrip("]").partition("[")
    if transform not in TRANSFORMS:
        raise UnreadableError(f"unknown partition transform {transform}")
    sources = field.get("source-ids") or [field["source-id"]]
    return SpecField(field.get("field-id", implied_id), transform, int(width) if width else None, tuple(sources))


def _parse_struct(struct: Json) -> Struct:
    return Struct(tuple(map(_parse_field, struct["fields"])))


def _parse_field(field: Json) -> Field:
    type_ = _parse_type(field["type"])
    default, initial = (_parse_default(field.get(key), type_) for key in ("write-default", "initial-default"))
    return Field(field["name"], type_, field["required"], field.get("doc"), default, initial, field["id"])


def _parse_type(type_: str | Json) -> Type:
    if isinstance(type_, str):
        name = re.split(r"[(\[]", type_)[0]
        return Primitive(name, tuple(map(int, re.findall(r"\d+", type_))) if name in {"decimal", "fixed"} else ())

    def parse_child(name: str) -> Field:
        return Field(name, _parse_type(type_[name]), type_.get(f"{name}-required", True), id=type_[f"{name}-id"])

    match type_["type"]:
        case "list":
            return ListOf(parse_child("element"))
        case "map":
            return MapOf(parse_child("key"), parse_child("value"))
    return _parse_struct(type_)


def _parse_default(json_value: Any, type_: Type) -> Value:
    """Parse a default value from the spec's JSON single-value serialization."""
    match type_:
        case _ if json_value is None:
            return None
        case Struct(fields):
            return tuple(
                _parse_default(json_value[str(f.id)], f.type) if str(f.id) in json_value else f.initial for f in fields
            )
        case ListOf(element):
            return tuple(_parse_default(item, element.type) for item in json_value)
        case MapOf(key, value):
            pairs = zip(json_value["keys"], json_value["values"], strict=True)
            return to_map((_parse_default(k, key.type), _parse_default(v, value.type)) for k, v in pairs)
        case Primitive("binary" | "fixed"):
            return bytes.fromhex(json_value)
        case Primitive("float" | "double"):
            return coerce_value(float(json_value), type_)
    return coerce_value(json_value, type_)
