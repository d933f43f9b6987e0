"""Finds the names that a plan has removed, which an engine is therefore right not to resolve."""

from itertools import accumulate

from crossberg.executor.context import ExecutionContext
from crossberg.model.replay import apply_step
from crossberg.model.state import CatalogState
from crossberg.plan.types import walk_fields


def find_removed_names(context: ExecutionContext, step_index: int) -> set[str]:
    """Find the tables, columns, references and snapshot ids that existed before `step_index` and no longer do.

    A plain Hive table is included, since an Iceberg catalog need not resolve it.
    """
    earlier_states = accumulate(context.plan.steps[:step_index], apply_step, initial=CatalogState())
    earlier_names = {name for catalog_state in earlier_states for name in _get_names(context, catalog_state)}
    plain_tables = {
        context.scene.get_table_name(key).lower() for key, table in context.catalog_state.tables.items() if table.plain
    }
    return (earlier_names - _get_names(context, context.catalog_state)) | plain_tables


def _get_names(context: ExecutionContext, catalog_state: CatalogState) -> set[str]:
    names: list[str] = []
    for table in catalog_state.tables.values():
        names += [context.scene.add_prefix(table.name), *(field.name for _, field in walk_fields(table.schema))]
        names += [point.name for point in table.points if point.kind in {"tag", "branch"}]
        names += [
            str(context.bindings[number].id)
            for number, commit in table.commits.items()
            if number in context.bindings and not commit.expired
        ]
    return {name.lower() for name in names}
