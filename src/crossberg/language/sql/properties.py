"""Read table properties: map those that are paths, and refuse those that could point at another table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from crossberg.language.sql.builder import InexactError
from crossberg.language.sql.columns import (
    read_partition_field,
    read_sort_field,
    resolve_partition_field,
    resolve_sort_order,
)
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.literals import Literal, Nested, read_literal
from crossberg.language.sql.mapper import StatementMapper
from crossberg.model.state import TableState
from crossberg.plan import steps
from crossberg.plan.layout import ALL_FORMATS, PartitionField, SortField
from crossberg.plan.template import NameSlot, Placeholder
from crossberg.plan.types import InvalidPlanError

_TABLE_LOCATIONS = frozenset({"location", "path"})
_FILE_LOCATIONS = {  # and the suffix of the directory that each is mapped to
    **dict.fromkeys(("write.data.path", "write.folder-storage.path", "write.object-storage.path"), "data"),
    **{"data_location": "data", "write.metadata.path": "metadata"},
}
_FORMAT_NAMES = frozenset({"write.format.default", "format"})
_VERSION_NAMES = frozenset({"format-version", "format_version"})
# Iceberg's own settings. Sort orders change write.distribution-mode, so the model does not predict that.
_STORED_AS_WRITTEN = re.compile(r"(write|read|commit|history)\.(?!distribution-mode).+")
_KNOWN_NAME = re.compile(
    r"(write|read|commit|history|gc|engine\.hive|compatibility)\.(?!.*(path|impl|location|dir)$).+"
    r"|write\.[\w.-]+\.column\..+|write\.object-storage\.partitioned-paths|table_type|external\.table\.purge"
    r"|object_store_layout_enabled|iceberg\.mr\.schema\.auto\.conversion|data[._-]class"
)
# Any other property is the team's own, which engines only store, unless its name or value may locate something.
_LOCATING_NAME = re.compile(
    r"^name$|iceberg|hadoop|^(mapred\w*|fs|hive|spark|io)\.|location|catalog|handler|serde"
    r"|(^|[._-])(path|paths|dir|directory|url|uri|impl|class|dbtable|query|warehouse|table.name)($|[._-])"
)
_LOCATING_VALUE = re.compile(r"\s*(/|\.\.?/|(?!https?:)[\w+.-]+:/)")
_LAYOUT_NAMES = frozenset({"sort-order", "default-sort-order", "default-partition-spec", "identifier-fields"})


@dataclass
class TableSettings:
    """What a statement says about a table, apart from its columns."""

    format: str = steps.DEFAULT_FORMAT
    version: int = steps.DEFAULT_VERSION
    spec: tuple[PartitionField, ...] | None = None
    order: tuple[SortField, ...] | None = None
    properties: dict[str, str] = field(default_factory=dict)  # only those that the engine must store as written
    comment: str | None = None
    is_located: bool = False
    has_other_effects: bool = False  # it may change a setting that the model has from an earlier statement

    def create_changes(self, table: TableState) -> list[steps.Action]:
        """Return the actions of an ALTER TABLE with these settings."""
        if self.has_other_effects and (table.properties or table.comment or not table.is_schema_known):
            raise InexactError
        if not table.is_schema_known and (self.version or self.spec is not None):
            raise InexactError
        actions: list[steps.Action] = []
        if self.version and self.version != table.version:
            actions.append(steps.Upgrade(self.version))
        if self.format:
            actions.append(steps.SetFormat(self.format))
        if self.spec is not None:
            actions += create_spec_changes(table, self.spec)
        if self.order is not None:
            actions.append(steps.SetOrder(resolve_sort_order(table.schema, self.order)))
        if self.properties or not actions:
            actions.append(steps.SetProperties(tuple(self.properties.items())))
        return actions


def create_spec_changes(table: TableState, spec: tuple[PartitionField, ...]) -> list[steps.Action]:
    """Return the actions that turn the table's partition spec into `spec`."""
    spec = tuple(resolve_partition_field(table.schema, partition_field) for partition_field in spec)
    dropped, added = [f for f in table.spec if f not in spec], [f for f in spec if f not in table.spec]
    if len(dropped) == len(added) == 1:
        return [steps.ChangeSpec(*dropped, *added)]
    return [*(steps.ChangeSpec(drop=f) for f in dropped), *(steps.ChangeSpec(add=f) for f in added)]


def map_table_location(mapper: StatementMapper, key: str) -> None:
    """Read a location, and replace it with the table's directory in the run's namespace."""
    start = mapper.index
    _skip_string(mapper)
    mapper.replace_tokens(start, "'", Placeholder(f"{key}.location"), "'")


def map_file_location(mapper: StatementMapper, key: str, suffix: str) -> None:
    """Read a location, and replace it with a further directory of the table in the run's namespace."""
    start = mapper.index
    _skip_string(mapper)
    mapper.replace_tokens(start, "'", Placeholder("folder"), "/", NameSlot(key), f"-{suffix}'")


def _skip_string(cursor: Cursor) -> None:
    was_exact = cursor.is_exact
    cursor.read_string()
    cursor.is_exact = was_exact


def read_property(mapper: StatementMapper, key: str, settings: TableSettings) -> None:
    """Read one `name = value` of table `key` into `settings`."""
    name = read_property_name(mapper)
    mapper.accept("=")
    read_property_value(mapper, key, name, settings)


def read_property_name(cursor: Cursor) -> str:
    if cursor.is_at_name():
        return ".".join(cursor.read_path())
    token = cursor.peek_token()
    if token.kind != "string" or "\\" in token.text or token.text[0] not in "'\"":
        raise cursor.create_syntax_error("the name of a property")
    return cursor.read_token().text[1:-1]


def read_property_value(mapper: StatementMapper, key: str, written_name: str, settings: TableSettings) -> None:
    name, start = written_name.lower().strip().removeprefix("option."), mapper.index
    if name in _TABLE_LOCATIONS:
        map_table_location(mapper, key)
        settings.is_located |= name == "location" and not mapper.is_hive_family
    elif name in _FILE_LOCATIONS:
        map_file_location(mapper, key, _FILE_LOCATIONS[name])
    elif name == "iceberg.catalog" and "location_based_table" not in mapper.peek_token().text.lower():
        _skip_string(mapper)
        mapper.replace_tokens(start, "'", Placeholder("catalog"), "'")
    elif not mapper.is_hive_family and mapper.accept("DEFAULT"):
        mapper.is_exact = False
    elif name == "extra_properties" and not mapper.is_hive_family:
        _read_extra_properties(mapper, key, settings)
    else:
        value = read_literal(mapper)
        for text in value.items if isinstance(value, Nested) else (value,):
            _validate_property(mapper, name, text, start)
        _apply_property(mapper, written_name if mapper.is_hive_family else name, value, settings)


def _read_extra_properties(mapper: StatementMapper, key: str, settings: TableSettings) -> None:
    mapper.expect("MAP ( ARRAY")
    names = iter(mapper.read_bracketed_list(lambda: read_property_name(mapper), "["))
    mapper.expect(", ARRAY")
    mapper.read_bracketed_list(lambda: read_property_value(mapper, key, next(names, ""), settings), "[")
    mapper.expect(")")


def _validate_property(mapper: StatementMapper, name: str, value: Literal, index: int) -> None:
    is_path = isinstance(value, str) and _LOCATING_VALUE.match(value) and name != "comment"
    if is_path or (_LOCATING_NAME.search(name) and not _KNOWN_NAME.fullmatch(name)):
        raise mapper.create_error(
            f"the property {name!r} could point at a real table, file or class, and crossberg cannot map it", index
        )


def _apply_property(mapper: StatementMapper, name: str, value: Literal, settings: TableSettings) -> None:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    is_connector_property = not mapper.is_hive_family
    if name == "write.format.default" or (name in _FORMAT_NAMES and is_connector_property):
        mapper.is_exact &= text.lower() in ALL_FORMATS and settings.format in {steps.DEFAULT_FORMAT, text.lower()}
        settings.format = text.lower()
        settings.has_other_effects |= is_connector_property  # Trino also resets the compression codec
    elif name == "format-version" or (name in _VERSION_NAMES and is_connector_property):
        mapper.is_exact &= text in {"1", "2", "3"}
        settings.version = int(text) if text in {"1", "2", "3"} else steps.DEFAULT_VERSION
    elif name == "partitioning" and is_connector_property:
        settings.spec = _parse_string_array(mapper, value, read_partition_field)
    elif name == "sorted_by" and is_connector_property:
        settings.order = _parse_string_array(mapper, value, read_sort_field)
    elif _STORED_AS_WRITTEN.fullmatch(name) and isinstance(value, str | int):
        settings.properties[name] = text
    elif name in {"max_commit_retry", "commit_retries"} and is_connector_property:
        settings.properties["commit.retry.num-retries"] = text
    else:
        mapper.is_exact &= name not in _LAYOUT_NAMES
        settings.has_other_effects |= is_connector_property or name.lower() in {"comment", "format"}


def _parse_string_array[T](cursor: Cursor, value: Literal, read_item: Callable[[Cursor], T]) -> tuple[T, ...]:
    items = []
    cursor.is_exact &= isinstance(value, Nested)
    for text in value.items if isinstance(value, Nested) else ():
        try:
            inner = Cursor(str(text), cursor.engine)
            items.append(read_item(inner))
            cursor.is_exact &= inner.is_exact and inner.is_at_end
        except InvalidPlanError:
            cursor.is_exact = False
    return tuple(items)
