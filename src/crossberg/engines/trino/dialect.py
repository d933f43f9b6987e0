"""Trino's SQL and its Iceberg connector's properties and procedures."""

from collections.abc import Mapping
from typing import ClassVar

from crossberg.engines.dialect import StepWorkaround
from crossberg.engines.java_errors import CONFLICT
from crossberg.engines.presto_family.sql import PrestoFamily
from crossberg.engines.scene import Scene
from crossberg.judge.observations import Reason
from crossberg.model.evolution import evolve_schema
from crossberg.model.state import TableState
from crossberg.plan import steps
from crossberg.plan.layout import ALL_FORMATS
from crossberg.plan.types import ListOf, MapOf, Path, find_field

_CODEC_PROPERTIES = {f"write.{format_}.compression-codec" for format_ in ALL_FORMATS}
_CODEC_NAMES = {"uncompressed": "NONE", "none": "NONE", "zlib": "GZIP"}
_BLOOM_FILTER_PREFIX = "write.parquet.bloom-filter-enabled.column."


class Trino(PrestoFamily):
    OLDEST_VERSION = "426"
    TYPE_NAMES: ClassVar[Mapping[str, str]] = {
        **PrestoFamily.TYPE_NAMES,
        "time": "TIME(6)",
        "timestamp": "TIMESTAMP(6)",
        "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
    }
    REPORTED_TYPES: ClassVar[Mapping[str, str]] = {
        **{rendered.lower(): name for name, rendered in TYPE_NAMES.items()},
        "json": "variant",  # reported to clients that do not support variant
    }
    REASONS: ClassVar[Mapping[Reason, str]] = {
        "syntax": r"^SYNTAX_ERROR",
        "missing": r"^TABLE_NOT_FOUND|snapshot ID does not exists?|No version history table",
        "conflict": CONFLICT,
        "unsupported": r"^(NOT_SUPPORTED|TYPE_NOT_FOUND|PROCEDURE_NOT_FOUND|UNSUPPORTED_TABLE_TYPE|VIEW_IS_STALE)"
        r"|^ICEBERG_UNSUPPORTED_VIEW_DIALECT|format_version must be between"
        r"|table property '(compression_codec|extra_properties|parquet_bloom_filter_columns)' does not exist",
    }
    UNRESOLVED_NAME = r"^(\w+_NOT_FOUND|NOT_FOUND|MISSING_(CATALOG|SCHEMA)_NAME)|^TYPE_MISMATCH: .*Unknown type"
    SERVER_LIMITS: ClassVar[Mapping[str, str]] = {
        **PrestoFamily.SERVER_LIMITS,
        r"^PERMISSION_DENIED: register_table procedure is disabled": (
            "the catalog needs iceberg.register-table-procedure.enabled=true"
        ),
        r"^PERMISSION_DENIED: add_files procedure is disabled": (
            "the catalog needs iceberg.add-files-procedure.enabled=true"
        ),
        r"Illegal keys in extra_properties": (
            "the catalog accepts only the table properties that iceberg.allowed-extra-properties lists, "
            "and none that Trino manages itself"
        ),
    }

    def render_table_properties(self, properties: Mapping[str, str]) -> dict[str, str]:
        rendered, bloom_columns, extra = {}, [], {}
        for name, value in properties.items():
            if name == "format-version":
                rendered["format_version"] = value
            elif name == "write.format.default":
                rendered["format"] = self.render_string(value.upper())
            elif name == "commit.retry.num-retries" and self.release >= (470,):
                rendered["max_commit_retry"] = str(int(value))
            elif name == "gc.enabled" and self.release >= (484,):
                rendered["gc_enabled"] = value.lower()
            elif name in _CODEC_PROPERTIES:
                rendered["compression_codec"] = self.render_string(_CODEC_NAMES.get(value, value.upper()))
            elif name == "write.orc.bloom.filter.columns":
                rendered["orc_bloom_filter_columns"] = self.render_string_array(value.split(","))
            elif name.startswith(_BLOOM_FILTER_PREFIX) and value == "true":
                bloom_columns.append(name.removeprefix(_BLOOM_FILTER_PREFIX))
            else:
                extra[name] = value
        if bloom_columns:
            rendered["parquet_bloom_filter_columns"] = self.render_string_array(bloom_columns)
        if extra:
            rendered["extra_properties"] = (
                f"MAP({self.render_string_array(extra)}, {self.render_string_array(extra.values())})"
            )
        return rendered

    def get_workaround(self, action: steps.Action, key: str, scene: Scene) -> StepWorkaround | None:
        match action:
            case steps.AddColumn(path) | steps.DropColumn(path) | steps.Widen(path) if _is_unaddressable(
                action, path, scene.get_table(key)
            ):
                return StepWorkaround("A change inside a map or list was sent as SET DATA TYPE of the whole column.")
        return None

    def spell(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        execute = f"ALTER TABLE {self.render_table(key, scene)} EXECUTE"
        match action:
            case steps.AddColumn(path) | steps.DropColumn(path) | steps.Widen(path) if self.get_workaround(
                action, key, scene
            ):
                # No dotted path addresses the field, but the type of the whole column can be redefined.
                column = find_field(evolve_schema(scene.get_table(key), action).schema, path[:1])
                return self.common(steps.Widen(path[:1], column.type), key, scene)
            case steps.Register(of):
                catalog_entry = scene.get_entry(of)
                file = (catalog_entry.metadata_location or "").rpartition("/")[2]
                return self.render_call(
                    "register_table", key, scene, self.render_string(catalog_entry.location), self.render_string(file)
                )
            case steps.MakeOptional(path):  # this statement treats quotes as part of the name
                column_name = self.render_property_column(path)
                return [f"ALTER TABLE {self.render_table(key, scene)} ALTER COLUMN {column_name} DROP NOT NULL"]
            case steps.Rollback(to) if self.release < (469,):
                return self.render_call("rollback_to_snapshot", key, scene, str(scene.get_snapshot(key, to).id))
            case steps.Rollback(to):
                return [f"{execute} rollback_to_snapshot({scene.get_snapshot(key, to).id})"]
            case steps.Maintain("expire-snapshots"):
                return [
                    f"SET SESSION {self.endpoint.catalog}.expire_snapshots_min_retention = '0s'",
                    f"{execute} expire_snapshots(retention_threshold => '0s')",
                ]
            case steps.Maintain("remove-orphans"):
                return [f"{execute} remove_orphan_files"]
        return self.common(action, key, scene)


def _is_unaddressable(action: steps.Action, path: Path, table: TableState) -> bool:
    """Return whether Trino has no dotted path for `path`: it is inside a map, or is a list element to be widened."""
    parents = [find_field(table.schema, path[:end]).type for end in range(1, len(path))]
    is_element = isinstance(action, steps.Widen) and any(isinstance(parent, ListOf) for parent in parents[-1:])
    return is_element or any(isinstance(parent, MapOf) for parent in parents)


DIALECT = Trino
