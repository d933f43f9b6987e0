"""Read column statistics from a manifest entry. Bounds use the spec's binary single-value serialization."""

import struct
import uuid

from crossberg.inspector.formats.contents import to_decimal
from crossberg.inspector.manifests import ManifestEntry
from crossberg.inspector.metadata import TableMetadata
from crossberg.judge.stored import Statistics
from crossberg.plan.types import TIMESTAMPS, Path, Primitive, Value
from crossberg.plan.values import DAY


def read_statistics(entry: ManifestEntry, metadata: TableMetadata) -> dict[Path, Statistics]:
    lower, upper, nulls, nans = (
        {pair["key"]: pair["value"] for pair in entry.data_file.get(name) or ()}
        for name in ("lower_bounds", "upper_bounds", "null_value_counts", "nan_value_counts")
    )
    return {
        path: Statistics(
            decode_bound(lower.get(id_), f.type), decode_bound(upper.get(id_), f.type), nulls.get(id_), nans.get(id_)
        )
        for id_, (path, f) in metadata.columns.items()
        if isinstance(f.type, Primitive)
    }


def decode_bound(data: bytes | None, type_: Primitive) -> Value:
    """Decode a bound, or return None if it is not a value of `type_`, such as a geometry's bounding box.

    The length of `data` identifies a bound that was written before the column was widened.
    """
    if data is None:
        return None
    number = int.from_bytes(data, "little", signed=True)
    match type_.name, len(data):
        case "boolean", 1:
            return number != 0
        case ("int" | "long" | "date", 4) | ("long" | "timestamp_ns" | "timestamptz_ns", 8):
            return number
        case "timestamp" | "timestamp_ns", 4:
            return number * DAY
        case name, 8 if name == "time" or name in TIMESTAMPS:
            return number * 1000
        case ("float" | "double", 4) | ("double", 8):
            return struct.unpack("<f" if len(data) == 4 else "<d", data)[0]
        case "decimal", _:
            return to_decimal(int.from_bytes(data, signed=True), type_.args[1])
        case "string", _:
            return data.decode(errors="surrogateescape")  # a writer may truncate inside a character
        case "uuid", 16:
            return str(uuid.UUID(bytes=data))
        case "binary" | "fixed", _:
            return data
    return None
