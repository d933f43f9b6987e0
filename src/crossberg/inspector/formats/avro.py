"""Read Avro data files and manifests."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any

import fastavro

from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.formats.contents import NANOS_PER_UNIT, NO_ID, Contents, format_codec_fact, to_decimal
from crossberg.plan.types import Field, ListOf, MapOf, Primitive, Struct, Type, Value, get_children

_PRIMITIVES = {"null": "unknown", "bytes": "binary", "fixed": "binary"}


@dataclass(frozen=True)
class AvroFile:
    header: dict[str, str]
    schema: Any
    records: list[Any]  # without logical types: a timestamp is an int, a decimal is bytes


def read_avro(data: bytes) -> AvroFile:
    blocks = fastavro.block_reader(BytesIO(data))
    schema, physical = _parse_schemas(blocks.metadata["avro.schema"])
    return AvroFile(blocks.metadata, schema, [record for block in blocks for record in _read_records(block, physical)])


def read_batches(source: Any, _ids: Collection[int]) -> Iterator[Contents]:
    blocks = fastavro.block_reader(source)
    schema, physical = _parse_schemas(blocks.metadata["avro.schema"])
    return (convert_records(schema, _read_records(block, physical)) for block in blocks)


def _read_records(block: Any, schema: Any) -> list[Any]:
    return [fastavro.schemaless_reader(block.bytes_, schema, None) for _ in range(block.num_records)]


def read_contents(data: bytes) -> Contents:
    file = read_avro(data)
    return convert_records(file.schema, file.records)


def read_facts(data: bytes) -> set[str]:
    return {format_codec_fact(fastavro.block_reader(BytesIO(data)).codec)}


def convert_records(schema: Any, records: list[Any]) -> Contents:
    return Contents(
        Struct(get_children(_convert_type(schema))), tuple(_convert_value(record, schema) for record in records)
    )


@lru_cache(256)
def _parse_schemas(text: str) -> tuple[Any, Any]:
    """Return two schemas: with named types expanded, and without logical types, which fastavro reads lossily."""
    named: dict[str, Any] = {}

    def register_named_type(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "fixed":
            named[node["name"]] = node
        return node

    def expand_named_types(node: Any) -> Any:
        match node:
            case list():
                return [expand_named_types(item) for item in node]
            case dict():
                nested = {"type", "fields", "items", "values"}
                return {key: expand_named_types(value) if key in nested else value for key, value in node.items()}
        return named.get(node, node)

    physical = json.loads(text, object_hook=lambda node: {k: v for k, v in node.items() if k != "logicalType"})
    return expand_named_types(json.loads(text, object_hook=register_named_type)), fastavro.parse_schema(physical)


def _unwrap_optional(schema: Any) -> dict[str, Any]:
    """Return `schema` as a dict, without the union that makes it optional."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"] or ["null"]
        if len(branches) > 1:
            raise UnreadableError(f"unsupported Avro union with {len(branches)} non-null branches")
        return _unwrap_optional(branches[0])
    return schema if isinstance(schema, dict) else {"type": schema}


def _convert_type(schema: Any) -> Type:
    node = _unwrap_optional(schema)
    match node["type"], node.get("logicalType", "").removeprefix("local-").partition("-")[0]:
        case "record", _:
            return Struct(
                tuple(Field(f["name"], _convert_type(f["type"]), id=f.get("field-id", NO_ID)) for f in node["fields"])
            )
        case "array", "map":
            return MapOf(*get_children(_convert_type(node["items"])))
        case "array", _:
            return ListOf(Field("element", _convert_type(node["items"]), id=node.get("element-id", NO_ID)))
        case "map", _:
            key = Field("key", Primitive("string"), id=node.get("key-id", NO_ID))
            return MapOf(key, Field("value", _convert_type(node["values"]), id=node.get("value-id", NO_ID)))
        case _, "decimal":
            return Primitive("decimal", (node["precision"], node.get("scale", 0)))
        case _, "date" | "time" | "timestamp" as name:
            return Primitive(name)
    return Primitive(_PRIMITIVES.get(node["type"], node["type"]))


def _convert_value(value: Any, schema: Any) -> Value:
    if value is None:
        return None
    node = _unwrap_optional(schema)
    logical = node.get("logicalType", "")
    match node["type"]:
        case "record":
            return tuple(_convert_value(value[f["name"]], f["type"]) for f in node["fields"])
        case "array":
            return tuple(_convert_value(item, node["items"]) for item in value)
        case "map":
            return tuple((key, _convert_value(item, node["values"])) for key, item in value.items())
        case _ if logical == "decimal":
            return to_decimal(int.from_bytes(value, signed=True), node.get("scale", 0))
        case _ if "time" in logical:
            return value * NANOS_PER_UNIT[logical.rpartition("-")[2]]
    return value
