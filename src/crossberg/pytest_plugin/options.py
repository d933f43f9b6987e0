"""Convert pytest's command-line options into run options."""

import pytest

from crossberg.errors import UsageError
from crossberg.language.scenario import EXHAUSTIVE
from crossberg.scheduler import parse_shard
from crossberg.session import RunOptions
from crossberg.stack import resolve_stack_spec
from crossberg.timeouts import DEFAULT_TIMEOUT_SECONDS


def create_run_options(config: pytest.Config) -> RunOptions:
    option, working_directory = config.option, config.invocation_params.dir
    if option.crossberg_deadline is not None and not option.crossberg_deadline >= 1:
        raise UsageError(f"--crossberg-deadline must be at least 1 second, but is {option.crossberg_deadline:g}")
    engines = option.crossberg_engines and [name.strip() for name in option.crossberg_engines.split(",")]
    return RunOptions(
        stack_spec=resolve_stack_spec(
            engines,
            option.crossberg_use,
            option.crossberg_containers,
            option.crossberg_catalog,
            option.crossberg_storage,
            option.crossberg_stack and working_directory / option.crossberg_stack,
            option.crossberg_platform,
        ),
        output_directory=working_directory / option.crossberg_out,
        exhaustive=EXHAUSTIVE in option.crossberg_tag,
        timeout_seconds=option.crossberg_deadline or DEFAULT_TIMEOUT_SECONDS,
        findings=tuple(working_directory / file for file in option.crossberg_findings),
        use=tuple(option.crossberg_use),
        selection=_get_selection_arguments(config),
        reduce=not option.crossberg_no_reduce,
        baseline=option.crossberg_baseline and working_directory / option.crossberg_baseline,
        shard=parse_shard(option.crossberg_shard),
    )


def _get_selection_arguments(config: pytest.Config) -> tuple[str, ...]:
    """Return the arguments that select cells. They are the same for all shards of a run."""
    option = config.option
    flags = {
        "-k": [option.keyword],
        "-m": [option.markexpr],
        "--deselect": option.deselect or [],
        "--crossberg-tag": option.crossberg_tag,
    }
    arguments = [f"{flag} {value}" for flag, values in flags.items() for value in values if value]
    return ("pytest", *config.args, *arguments, *["--last-failed"] * config.getoption("lf", False))
