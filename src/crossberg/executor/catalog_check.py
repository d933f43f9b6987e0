"""Verifies that every engine of a user's stack uses the same catalog and store as the inspector."""

from crossberg.errors import StackError, UsageError
from crossberg.executor.plan_executor import PlanExecutor
from crossberg.judge.probe_id import Topic, create_probe_id
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.steps import LIBRARY, Plan, Step

_PLAN = Plan((Step(steps.Create(parse_columns("id int"), version=1), by=LIBRARY), Step(steps.Check())), filters=0)
# An engine reads an empty table from the REST catalog's response alone, without its vended credentials.
_PLAN_WITH_ROW = Plan(
    (
        Step(steps.Create(parse_columns("id int"), version=2), by=LIBRARY),
        Step(steps.Insert(steps.Rows(parse_columns("id int"), ((1,),))), by=LIBRARY),
        Step(steps.Check()),
    ),
    filters=0,
)


def verify_shared_catalog(executor: PlanExecutor) -> None:
    """Have each engine scan a new table in this run's namespace, which no other catalog can contain."""
    plan = _PLAN_WITH_ROW if executor.stack.catalog_config.uses_vended_credentials else _PLAN
    cell_results = executor.execute_plan(plan, executor.setup_connection.name, list(executor.connections))
    for probe_result in cell_results.pop(None).probe_results:
        if probe_result.judgement.verdict == "unknown":
            raise StackError(f"Cannot create a table in the catalog: {probe_result.judgement.message}")
    errors = [
        f"{name} does not share the catalog and store: it cannot read a new table through catalog "
        f"`{executor.connections[name].endpoint.catalog}`: {probe_result.judgement.message.splitlines()[0]}"
        for name, cell_result in cell_results.items()
        for probe_result in cell_result.probe_results
        if name
        and probe_result.probe_id == create_probe_id(Topic.SCAN)
        and probe_result.judgement.verdict not in {"pass", "blocked"}
    ]
    if errors:
        raise UsageError("\n".join(errors))
