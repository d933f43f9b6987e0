"""Builds a plan's set-up once for writers that run in turn, by restoring its tables after each of them.

A restored table has the same name, location, catalog entry and files as when the set-up ended.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from crossberg.errors import StackError
from crossberg.executor.context import ExecutionContext
from crossberg.executor.results import CellResult
from crossberg.plan import steps
from crossberg.plan.steps import WRITER, Plan, Step

# The effects of these actions can lie outside the tables of the set-up.
_UNCONFINED_ACTIONS = steps.Raw | steps.Spelled | steps.Unmodelled | steps.Deferred | steps.Parallel


def count_shareable_steps(plan: Plan) -> int:
    """Count the steps before the first write of the writer, or return 0 if writers cannot share them."""
    if plan.labelled or not all(map(_is_confined, plan.steps)):
        return 0
    step_count = next((index for index, step in enumerate(plan.steps) if not _is_setup(step)), 0)
    later_steps = plan.steps[step_count:]
    if any(isinstance(step.action, steps.Create) and step.action.located for step in later_steps):
        return 0  # that directory is not the saved table's, so the next writer would find files in it
    return step_count if _list_existing_tables(plan.steps[:step_count]) >= {step.table for step in later_steps} else 0


def _list_existing_tables(setup_steps: Sequence[Step]) -> set[str]:
    """List the tables that exist after `setup_steps`. No other is saved, so an earlier writer's would remain."""
    last_actions = {
        step.table: step.action for step in setup_steps if not (step.rejected or steps.is_observation(step))
    }
    return {key for key, action in last_actions.items() if not isinstance(action, steps.DropTable)}


def _is_confined(step: Step) -> bool:
    if isinstance(step.action, steps.Check) and step.action.cached:  # the cache would hold an earlier writer's table
        return False
    if step.action == steps.Maintain("analyze"):  # a metastore keeps column statistics outside the table's entry
        return False
    return not (step.session or isinstance(step.action, _UNCONFINED_ACTIONS))


def _is_setup(step: Step) -> bool:
    return not isinstance(step.action, steps.Check) and (step.by != WRITER or steps.is_observation(step))


@dataclass
class SavedTables:
    """The Iceberg tables of a context, in a state to which they can be restored."""

    _restore_functions: list[Callable[[], bool]]

    @classmethod
    def save(cls, context: ExecutionContext) -> SavedTables | None:
        """Return None if a table of `context` cannot be restored."""
        if context.aliased_tables:
            return None
        names = map(context.scene.get_table_name, context.catalog_state.tables)
        functions = [context.inspector.save_table(context.namespace, name) for name in names]
        return cls(list(filter(None, functions))) if all(functions) else None

    def restore(self) -> bool:
        """Return whether all tables were restored. If not, they must not be used again."""
        with suppress(StackError):  # building new tables reports a failure that persists
            return all(restore_table() for restore_table in self._restore_functions)
        return False


def can_restore_after(context: ExecutionContext, write_result: CellResult) -> bool:
    """Return whether the execution in `context` left nothing that restoring its tables would miss.

    A statement that ended in an error or a timeout may still commit, or hold a lock. An alias is a further table.
    """
    verdicts = {result.judgement.verdict for result in write_result.probe_results}
    return not (context.aliased_tables or write_result.broken_setup or verdicts & {"error", "unknown"})


@dataclass
class SharedSetup:
    """The set-up of one plan. It is not thread-safe: only one execution at a time may use its tables."""

    step_count: int
    _saved: tuple[ExecutionContext, SavedTables] | None = None

    def save(self, context: ExecutionContext) -> None:
        """Keep the state of `context`, which has executed and inspected exactly the steps of the set-up."""
        tables = SavedTables.save(context)
        self._saved = (context.copy_state(self.step_count), tables) if tables else None

    def discard(self) -> None:
        self._saved = None

    def restore_context(self) -> ExecutionContext | None:
        """Restore the tables, and return a context that continues after the set-up. Return None if that fails."""
        if self._saved and self._saved[1].restore():
            return self._saved[0].copy_state(self.step_count)
        self.discard()
        return None
