"""The state of a plan's tables after one stack wrote them, from which another stack continues."""

import msgspec

from crossberg.errors import StackError
from crossberg.executor.context import ExecutionContext, Inspector
from crossberg.executor.resolution_codec import decode_resolution, encode_resolution
from crossberg.judge.stored import Snapshot
from crossberg.plan.steps import Plan
from crossberg.redaction import redact_secrets
from crossberg.results.records import Statement


class TableCheckpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stored in `left-behind.json`, so the encoded field names must not change."""

    namespace: str
    namespace_location: str = msgspec.field(name="folder")
    prefix: str
    step_count: int = msgspec.field(name="steps")  # the number of steps already executed
    bindings: dict[int, Snapshot]
    statements: tuple[Statement, ...]
    metadata_locations: dict[str, str | None] = msgspec.field(name="metadata")  # by table
    resolutions: dict[int, str] = {}  # encoded, by step index

    @classmethod
    def from_context(cls, context: ExecutionContext, label: str, secrets: tuple[str, ...]) -> TableCheckpoint:
        statements = tuple(
            Statement(f"{statement.engine} ({label})", redact_secrets(statement.text, secrets), statement.interface)
            for statement in context.statements
        )
        return cls(
            context.namespace,
            context.namespace_location,
            context.prefix,
            len(context.plan.steps),
            context.bindings,
            statements,
            _load_metadata_locations(context),
            {index: encode_resolution(resolution) for index, resolution in context.resolutions.items()},
        )

    def restore_context(self, plan: Plan, inspector: Inspector) -> ExecutionContext:
        context = ExecutionContext(plan, inspector, self.namespace, self.namespace_location, self.prefix)
        context.bindings, context.statements = dict(self.bindings), list(self.statements)
        context.resolutions = {index: decode_resolution(text) for index, text in self.resolutions.items()}
        for index, step in enumerate(plan.steps[: self.step_count]):
            context.states[index] = context.catalog_state
            context.apply_step(step, index)
        if _load_metadata_locations(context) != self.metadata_locations:  # an engine would be blamed for the difference
            raise StackError(
                f"Tables {self.namespace}.{self.prefix}_* do not match the checkpoint: "
                "they were modified or dropped after it, or this stack uses a different catalog"
            )
        return context


def _load_metadata_locations(context: ExecutionContext) -> dict[str, str | None]:
    return {
        key: catalog_entry.metadata_location
        for key in context.catalog_state.tables
        if (catalog_entry := context.refresh_entry(key))
    }
