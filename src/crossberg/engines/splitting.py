"""Split a large INSERT into statements within an engine's length limit."""

from dataclasses import replace

from crossberg.engines.dialect import Command, Dialect
from crossberg.engines.scene import Scene
from crossberg.plan import steps


def render_within_limit(dialect: Dialect, action: steps.Action, key: str, scene: Scene) -> list[Command]:
    """Render `action`, halving an INSERT until each statement has one row or fits `MAX_STATEMENT_LENGTH`."""
    commands = dialect.commands(action, key, scene)
    if not isinstance(action, steps.Insert):
        return commands
    rows, limit = action.values.rows, dialect.MAX_STATEMENT_LENGTH
    if limit is None or len(rows) < 2 or all(len(command.text) <= limit for command in commands):
        return commands
    halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    inserts = (replace(action, values=replace(action.values, rows=half)) for half in halves)
    return [command for insert in inserts for command in render_within_limit(dialect, insert, key, scene)]
