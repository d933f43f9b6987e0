"""The `crossberg` command. Each subcommand imports its dependencies when it runs, to keep --help fast."""

import atexit
import gc
import io
import logging
import sys
import traceback

import typer

from crossberg.cli import (
    accept_command,
    audit_command,
    bench_command,
    explore_command,
    finding_commands,
    global_options,
    import_command,
    merge_command,
    run_commands,
    sql_command,
    stack_commands,
    upgrade_command,
    view_commands,
)
from crossberg.errors import CrossbergError, StackError
from crossberg.interrupts import handle_termination_signals

_GC_THRESHOLD = 50_000  # allocations

app = typer.Typer(
    help="Run the same Apache Iceberg scenarios on real engines, and check every result against a model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(global_options.declare_options)
app.command("run")(run_commands.run_scenarios)
app.command("list")(run_commands.list_scenarios)
app.command("accept")(accept_command.accept_failures)
app.command("show")(view_commands.show_run)
app.command("report")(view_commands.render_report)
app.command("claims")(view_commands.check_claims)
app.command("diff")(view_commands.diff_runs)
app.command("upgrade")(upgrade_command.check_upgrade)
app.command("merge")(merge_command.merge_shards)
app.command("audit")(audit_command.audit_tables)
app.command("explore")(explore_command.explore_scenarios)
app.command("up")(stack_commands.start_stack)
app.command("down")(stack_commands.stop_stack)
app.command("sql")(sql_command.execute_sql)
app.command("doctor")(stack_commands.check_environment)
app.command("bench")(bench_command.run_benchmarks)
app.command("import")(import_command.import_settings)
app.add_typer(finding_commands.app, name="findings")


def main() -> None:
    # Most objects are modules and records that live until exit, so frequent collections, and the last one, free little.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # rows and reasons can have characters that its encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with handle_termination_signals():
            global_options.build_command(app)()
    except (CrossbergError, OSError) as error:
        # Log only the frames, because the messages of chained exceptions are not redacted.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logging.getLogger(__name__).debug("%s raised at:\n%s", type(error).__name__, frames.rstrip())
        print(f"crossberg: {error}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, CrossbergError) else StackError.exit_code)
