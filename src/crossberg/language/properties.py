"""Separates ordinary table properties from the reserved ones that users paste along with them."""

from collections.abc import Mapping
from dataclasses import dataclass

from crossberg.plan.layout import ALL_FORMATS
from crossberg.plan.steps import Properties
from crossberg.plan.types import InvalidPlanError

PropertyValue = str | int | float | bool

# These describe the state of the table that they were copied from, and cannot be set on another.
_GENERATED_PROPERTIES = frozenset(
    {
        # Iceberg's TableProperties.RESERVED_PROPERTIES
        *("uuid", "snapshot-count", "current-snapshot-id", "current-snapshot-summary", "current-snapshot-timestamp-ms"),
        *("current-schema", "default-partition-spec", "default-sort-order"),
        # Spark
        *("provider", "owner", "external"),
        # The Hive metastore
        *("metadata_location", "previous_metadata_location", "table_type", "storage_handler", "EXTERNAL"),
        *("numFiles", "numRows", "totalSize", "transient_lastDdlTime"),
    }
)
_UNSUPPORTED_PROPERTIES = {
    "location": "pass located=True to t.create()",
    "sort-order": "pass order= to t.create(), or call t.set_order()",
    "identifier-fields": "scenarios cannot declare identifier fields",
}


@dataclass(frozen=True)
class ParsedProperties:
    ordinary: Properties
    format: str | None
    version: int | None


def parse_properties(properties: Mapping[str, PropertyValue]) -> ParsedProperties:
    """Extract the file format and the format version, and drop the properties that engines generate."""
    remaining = {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in properties.items()
        if name not in _GENERATED_PROPERTIES
    }
    for name in remaining:
        if name in _UNSUPPORTED_PROPERTIES:
            raise InvalidPlanError(f"the property {name!r} is reserved; {_UNSUPPORTED_PROPERTIES[name]}")
        if not name or name != name.strip():
            raise InvalidPlanError(f"the property name {name!r} is empty, or starts or ends with whitespace")
    if not (retry_count := remaining.get("commit.retry.num-retries", "0")).isdecimal():
        raise InvalidPlanError(f"the property 'commit.retry.num-retries' must be an integer, not {retry_count!r}")
    # Spark's SHOW TBLPROPERTIES reports the default format a second time, as 'format' = 'iceberg/orc'.
    format_names = [name for name in ("write.format.default", "format") if name in remaining]
    formats = {remaining.pop(name).lower().removeprefix("iceberg/") for name in format_names}
    if len(formats) > 1 or not formats <= set(ALL_FORMATS):
        actual = ", ".join(f"{name!r} = {properties[name]!r}" for name in format_names)
        raise InvalidPlanError(f"the properties must name one format of {', '.join(ALL_FORMATS)}, not {actual}")
    version = remaining.pop("format-version", None)
    if version not in {None, "1", "2", "3"}:
        raise InvalidPlanError(f"the property 'format-version' must be 1, 2 or 3, not {version!r}")
    return ParsedProperties(tuple(remaining.items()), next(iter(formats), None), int(version) if version else None)
