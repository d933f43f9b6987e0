from unittest.mock import Mock

from crossberg.engines.client import Result
from crossberg.engines.dialect import Command
from crossberg.executor.context import ExecutionContext
from crossberg.executor.results import CellResult
from crossberg.executor.write_cells import WriteCells
from crossberg.executor.writer import StepExecutor
from crossberg.plan import steps
from crossberg.plan.template import Template


def test_statements_of_one_step_share_dedicated_session():
    connection = Mock(**{"execute_command.return_value": Result(), "open_session.side_effect": lambda zone: object()})
    connection.endpoint.lake.type = "hive"
    connection.dialect.commands.return_value = [Command("SET mode = dynamic"), Command("INSERT OVERWRITE")]
    step = steps.Step(steps.Spelled(steps.PlantOrphan(), Template(("two statements",))))
    context = ExecutionContext(
        steps.Plan((step,)), Mock(**{"load_entry.return_value": None}), "namespace", "file:/directory", "x1x"
    )

    cells = WriteCells(context, {steps.WRITER: connection}, CellResult())
    StepExecutor(context, cells, lambda *_: None).execute_step(step, 0)
    context.close()

    setting, statement = (call.args[2] for call in connection.execute_command.call_args_list)
    assert setting is statement is not None
    connection.close_session.assert_called_once_with(setting)
