"""The pytest plugin. It loads in every project, so it imports the harness only for a scenario file or a fixture."""

import ast
from collections.abc import Generator
from functools import partial
from pathlib import Path

import pytest

from crossberg.language.scenario_files import is_scenario_file
from crossberg.pytest_plugin import fixtures
from crossberg.pytest_plugin.fixture_names import ENGINES_MARKER


def pytest_addoption(parser: pytest.Parser) -> None:
    add_option = parser.getgroup("crossberg", "Apache Iceberg scenarios").addoption
    add_list_option = partial(add_option, action="append", default=[])
    add_option("--crossberg-engines", metavar="A,B", help="Use only these engines.")
    add_list_option("--crossberg-tag", metavar="TAG", help="Select by tag: smoke, exhaustive, or your own.")
    add_option("--crossberg-platform", metavar="RELEASE", help="Use the versions of a vendor's release.")
    add_list_option("--crossberg-use", metavar="NAME=VERSION", help="Select the version of a component.")
    add_option(
        "--crossberg-stack", metavar="FILE", type=Path, help="Stack file with your engines, settings or catalog."
    )
    add_option("--crossberg-containers", action="store_true", help="Run the servers in containers.")
    add_option("--crossberg-catalog", metavar="KIND", help="Catalog: hive (default), hadoop, rest or glue.")
    add_option("--crossberg-storage", metavar="KIND", help="Storage: file (default), s3, hdfs or gcs.")
    add_option("--crossberg-shard", metavar="I/N", help="Run only shard I of N. Combine shards with `crossberg merge`.")
    add_list_option("--crossberg-findings", metavar="FILE", type=Path, help="Your own findings file.")
    add_option("--crossberg-baseline", metavar="RUN", type=Path, help="An earlier run, whose failures are expected.")
    add_option("--crossberg-deadline", metavar="SECONDS", type=float, help="Timeout for each statement.")
    add_option(
        "--crossberg-out",
        metavar="DIR",
        type=Path,
        default=Path("crossberg-out"),
        help="Directory for run.jsonl, report.html and logs.",
    )
    add_option("--crossberg-no-reduce", action="store_true", help="Do not reduce the repros of new failures.")


def pytest_configure(config: pytest.Config) -> None:
    plugins = config.pluginmanager
    config.addinivalue_line("markers", f"{ENGINES_MARKER}(*names): limit crossberg's fixtures to these engines")
    plugins.register(fixtures, "crossberg-fixtures")
    if not any("engine" in dir(plugin) for plugin in plugins.get_plugins()):
        plugins.register(fixtures.EngineAlias())
    if config.getoption("dist", "no") != "no" and not hasattr(config, "workerinput"):
        from crossberg.pytest_plugin.xdist_controller import XdistController
        from crossberg.pytest_plugin.xdist_stack import XdistStackOwner

        plugins.register(XdistStackOwner(config))
        if _has_path_arguments(config):
            plugins.register(XdistController(config))


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    collectors = yield
    if not _is_requested_scenario_file(file_path, parent.session):
        return collectors
    from crossberg.pytest_plugin.collection import ScenarioFile

    # pytest treats any Python file on its command line as a test module, and would execute it a second time.
    collectors = [
        collector
        for collector in collectors
        if not isinstance(collector, pytest.Module) or _may_have_ordinary_tests(collector)
    ]
    return [ScenarioFile.from_parent(parent, path=file_path), *collectors]


def _may_have_ordinary_tests(module: pytest.Module) -> bool:
    """Return whether `module` binds a name that pytest collects, or defines a subclass, such as of `TestCase`."""
    try:
        tree = ast.parse(module.path.read_bytes())
    except SyntaxError, ValueError:
        return False  # the scenario loader reports it
    for node in ast.walk(tree):
        match node:
            case ast.ClassDef(bases=[_, *_]) | ast.alias(name="*"):
                return True
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.alias(asname=str(name))
                | ast.alias(name=name)
            ) if module.funcnamefilter(name) or module.classnamefilter(name):
                return True
    return False


def _has_path_arguments(config: pytest.Config) -> bool:
    return config.args_source != pytest.Config.ArgsSource.INVOCATION_DIR


def _is_requested_scenario_file(file: Path, session: pytest.Session) -> bool:
    """Return whether `file` is a scenario file in a path argument. Without one, `pytest` never starts engines."""
    if not _has_path_arguments(session.config) or file.name == "conftest.py":
        return False
    root = next(filter(session.isinitpath, (file, *file.parents)), None)
    return root is not None and is_scenario_file(file, root)
