"""The session on which an instance executes the user's own SQL, with its settings and temporary views."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from crossberg.connection import EngineConnection
from crossberg.executor.context import ExecutionContext
from crossberg.judge.observations import Failed
from crossberg.plan import steps
from crossberg.plan.steps import Step

_USER_SESSION = "<user>"
_WAP_SETTING = re.compile(r"\bwap\.(branch|id)\b", re.IGNORECASE)


def changes_session(step: Step) -> bool:
    """Return whether the effect of `step` ends with its session."""
    match step.action:
        case steps.SessionCommand(text):
            return not text.table_slots
        case steps.DefineView(temporary=temporary):
            return temporary
    return False


def get_session_name(context: ExecutionContext, step: Step) -> str | None:
    """Return the dedicated session for the user's SQL in `step`, or None if any session will do."""
    return step.session or (_USER_SESSION if any(map(changes_session, context.plan.steps)) else None)


def is_serial(context: ExecutionContext, step: Step) -> bool:
    """Return whether the statements of `step` share one session, and so cannot run concurrently."""
    return bool(get_session_name(context, step)) or context.has_raw_text


def may_stage_write(context: ExecutionContext, step_index: int) -> bool:
    """Return whether write-audit-publish may send the step's rows to a branch or snapshot that it does not name."""
    step = context.plan.steps[step_index]
    if not isinstance(steps.unwrap_action(step.action), steps.RowChange | steps.ReferenceWrite | steps.Deferred):
        return False
    return any(
        isinstance(earlier.action, steps.SessionCommand)
        and earlier.by == step.by
        and _WAP_SETTING.search(str(earlier.action.text))
        for earlier in context.plan.steps[:step_index]
    )


def restore_session(context: ExecutionContext, connection: EngineConnection, step_index: int) -> Failed | None:
    """Repeat the session's earlier steps that another instance of the engine, or an earlier stack, executed."""
    for index, step in enumerate(context.plan.steps[:step_index]):
        if step.by != connection.engine or not changes_session(step) or (connection.name, index) in context.sent_steps:
            continue
        context.sent_steps.add((connection.name, index))
        table = context.catalog_state.tables.get(step.table)
        if isinstance(step.action, steps.SessionCommand) or (table and table.view_definition == step.action):
            for command in connection.dialect.commands(step.action, step.table, context.scene):
                result = context.send_command(connection, command, get_session_name(context, step))
                if isinstance(result, Failed):
                    return result
    return None


@contextmanager
def run_alongside[T](function: Callable[[], T], must_finish_first: bool) -> Iterator[Future[T]]:
    """Call `function` concurrently with the block, or before it. The future is done when the block exits."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(function)
        if must_finish_first:
            wait([future])
        yield future
