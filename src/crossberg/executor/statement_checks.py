"""What the references of queries and of writes both need to know about the user's statement."""

from typing import NoReturn

from crossberg.engines.dialect import Dialect
from crossberg.errors import StackError
from crossberg.executor.context import ExecutionContext
from crossberg.judge.determinism import SqlText, StatementTraits, detect_traits
from crossberg.judge.observations import Failed
from crossberg.model.dependencies import Dependencies, NoReferenceError
from crossberg.plan.template import Template


def detect_statement_traits(
    dialect: Dialect, template: Template, dependencies: Dependencies, is_query: bool
) -> StatementTraits:
    def to_sql_text(text: Template) -> SqlText:
        masked_names = "".join(part if isinstance(part, str) else "t" for part in text.parts)
        return SqlText(masked_names, dialect.BACKSLASH_ESCAPES)

    view_queries = [to_sql_text(view.query) for view in dependencies.views.values()]
    return detect_traits(to_sql_text(template), view_queries, is_query)


def is_invalid_statement(dialect: Dialect, failed: Failed) -> bool:
    """Return whether the engine could not parse the statement, or rejected a name or an option in it."""
    return (
        failed.reason == "syntax"
        or dialect.is_unresolved_name(failed.message)
        or dialect.is_invalid_usage(failed.message)
    )


def raise_reference_failure(context: ExecutionContext, failed: Failed, description: str) -> NoReturn:
    """Raise `StackError` if the reference on `description` failed for a harness error, else `NoReferenceError`."""
    cause = context.normalize_text(failed.message).partition("\n")[0]
    if failed.reason == "infrastructure":
        raise StackError(f"The reference on {description} failed: {cause}")
    raise NoReferenceError(f"the statement fails on {description}: {cause}")
