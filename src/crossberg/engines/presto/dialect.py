"""Presto's SQL and its Iceberg connector's properties and procedures. Trino's syntax is used where Presto has none."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from crossberg.engines.dialect import get_changed_properties
from crossberg.engines.java_errors import CONFLICT
from crossberg.engines.presto_family.sql import PrestoFamily
from crossberg.engines.scene import Scene
from crossberg.judge.observations import Reason
from crossberg.plan import steps
from crossberg.plan.types import Field, Path

_PROPERTIES = {"format-version": "format_version", "write.format.default": "format", "write.delete.mode": "delete_mode"}
# The properties whose values are not strings. Each has the release that added it, and its name before 0.292.
_UNQUOTED_PROPERTIES = {
    "commit.retry.num-retries": ((0, 287), "commit_retries"),
    "write.metadata.previous-versions-max": ((0, 289), "metadata_previous_versions_max"),
    "write.metadata.delete-after-commit.enabled": ((0, 289), "metadata_delete_after_commit"),
    "write.metadata.metrics.max-inferred-column-defaults": ((0, 290), "metrics_max_inferred_column"),
    "read.split.target-size": ((0, 292), ""),
    "engine.hive.lock-enabled": ((0, 296), ""),
}


class Presto(PrestoFamily):
    OLDEST_VERSION = "0.287"
    TYPE_NAMES: ClassVar[Mapping[str, str]] = {**PrestoFamily.TYPE_NAMES, "timestamptz": "TIMESTAMP WITH TIME ZONE"}
    REPORTED_TYPES: ClassVar[Mapping[str, str]] = {
        **{rendered.lower(): name for name, rendered in TYPE_NAMES.items()},
        "json": "variant",  # from 0.300
    }
    REASONS: ClassVar[Mapping[Reason, str]] = {
        # Presto also reports most analysis errors as SYNTAX_ERROR.
        "syntax": r"^SYNTAX_ERROR: .*(mismatched input|extraneous input|no viable alternative)",
        "missing": r"Table \S+ does not exist|snapshot ID does not exists?|No history found based on timestamp",
        "conflict": CONFLICT,
        "unsupported": r"^(NOT_SUPPORTED|PROCEDURE_NOT_FOUND)|is stale; it must be re-created|Unknown type"
        r"|does not support table property|(is|are) not supported|not yet implemented"
        r"|Unsupported (partition transform|format version)"
        r"|Supported table version AS OF expression type|Cannot convert from Iceberg type"
        r"|updates require at least format version 2",
    }
    UNRESOLVED_NAME = (
        r"^(PROCEDURE_NOT_FOUND|FUNCTION_NOT_FOUND|NOT_FOUND)"
        r"|^SYNTAX_ERROR: .*(does not exist|cannot be resolved|not registered|Unknown type)"
    )

    MAX_CONCURRENT_STATEMENTS = 5  # canaries can occupy two of these

    def render_set_zone(self, zone: str) -> str:
        return f"-- start the client with -Duser.timezone={zone}"

    def render_table_properties(self, properties: Mapping[str, str]) -> dict[str, str]:
        return dict(self._render_property(name, value) for name, value in properties.items())

    def _render_property(self, name: str, value: str) -> tuple[str, str]:
        """Render one property. Presto uses Iceberg's names from 0.292, and its own before."""
        first_release, own_name = _UNQUOTED_PROPERTIES.get(name, (None, ""))
        if first_release and self.release >= first_release:
            literal = value.lower() if re.fullmatch(r"(?i)-?\d+|true|false", value) else self.render_string(value)
        else:
            own_name = _PROPERTIES.get(name, "")
            literal = self.render_string(value.upper() if name == "write.format.default" else value)
        return own_name if own_name and self.release < (0, 292) else self.quote_identifier(name), literal

    def render_set_properties(self, table: str, assignments: str) -> str:
        return super().render_set_properties(table, f"({assignments})" if self.release >= (0, 291) else assignments)

    def render_column(self, field: Field, path: Path = ()) -> str:
        if self.release < (0, 297):
            return super().render_column(field, path)
        return super().render_column(replace(field, default=None), path) + self.render_default_clause(field)

    def render_branch(self, key: str, branch: str | None, scene: Scene) -> str:
        if not branch or self.release < (0, 297):
            return super().render_branch(key, branch, scene)
        return self.qualify_name(f"{scene.get_table_name(key)}.branch_{branch}", scene)

    def render_row_id(self) -> str:
        return "_row_id" if self.release >= (0, 298) else super().render_row_id()

    def render_partition_counts(self, sources: list[Path]) -> str:
        return ", ".join([*map(self.render_path, sources), "row_count"])

    def spell(self, action: steps.Action, key: str, scene: Scene) -> list[str]:
        alter = f"ALTER TABLE {self.render_table(key, scene)}"
        match action:
            case steps.CreateRef(ref, at) if self.release >= (0, 297):
                origin = f" FOR SYSTEM_VERSION AS OF {scene.get_snapshot(key, at).id}" if at else ""
                return [f"{alter} CREATE {ref.kind.upper()} {self.render_string(ref.name)}{origin}"]
            case steps.DropRef(ref) if self.release >= (0, 297):
                return [f"{alter} DROP {ref.kind.upper()} {self.render_string(ref.name)}"]
            case steps.FastForward(branch) if self.release >= (0, 290):
                return self.render_call("fast_forward", key, scene, "'main'", self.render_string(branch))
            case steps.Maintain("compact" | "rewrite-deletes") if self.release >= (0, 297):
                # Before 0.298 there is no such option, and every file is rewritten.
                options = ", options => MAP(ARRAY['rewrite-all'], ARRAY['true'])" * (self.release >= (0, 298))
                target = f"schema => '{scene.namespace}', table_name => '{scene.get_table_name(key)}'"
                return [f"CALL {self.endpoint.catalog}.system.rewrite_data_files({target}{options})"]
            case steps.Maintain("rewrite-manifests") if self.release >= (0, 297):
                return self.render_call("rewrite_manifests", key, scene)
            case steps.Register(of):
                directory, _, file = (scene.get_entry(of).metadata_location or "").rpartition("/")
                return self.render_call(
                    "register_table", key, scene, self.render_string(directory), self.render_string(file)
                )
            case steps.SetProperties() | steps.SetFormat() | steps.Upgrade():
                changes = get_changed_properties(action).items()
                return [
                    s
                    for pair in changes
                    for s in self.render_call("set_table_property", key, scene, *map(self.render_string, pair))
                ]
            case steps.Rollback(to):
                return self.render_call("rollback_to_snapshot", key, scene, str(scene.get_snapshot(key, to).id))
            case steps.Maintain("expire-snapshots"):
                return self.render_call("expire_snapshots", key, scene, "TIMESTAMP '2200-01-01 00:00:00'")
            case steps.Maintain("remove-orphans"):
                return self.render_call("remove_orphan_files", key, scene)
        return self.common(action, key, scene)


DIALECT = Presto
