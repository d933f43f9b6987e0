import logging
from importlib.metadata import version

import pytest

RUN = ("scenarios.py", "--engines", "honest")


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    logger, disabled_level = logging.getLogger("crossberg"), logging.root.manager.disable
    monkeypatch.setattr(logger, "handlers", [])
    logging.disable(logging.NOTSET)  # importing Spark's client disables logging
    yield
    logger.setLevel(logging.NOTSET)
    logging.disable(disabled_level)


def test_version_is_printed(workspace):
    assert workspace.run_cli("--version") == (0, f"crossberg {version('crossberg')}\n")


@pytest.mark.parametrize("arguments", [("--verbose", "run", *RUN), ("run", *RUN, "--verbose"), ("run", *RUN)])
def test_statements_are_logged_only_with_verbose(workspace, arguments):
    exit_code, output = workspace.run_cli(*arguments)
    assert (exit_code, "honest session 0: " in output) == (0, "--verbose" in arguments)


def test_nested_subcommand_accepts_verbose(workspace):
    exit_code, output = workspace.run_cli("findings", "draft", "no-such-run", "--verbose")
    assert (exit_code, "UsageError raised at:" in output) == (2, True)
