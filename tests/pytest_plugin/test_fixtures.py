"""The fixtures for ordinary tests, on the miniature engines."""

import sys

import pytest
from xdist import workermanage

import crossberg.pytest_plugin.fixture_stack  # noqa: F401  pytester would otherwise import a second copy for each run
from crossberg.errors import StackError
from crossberg.session import run_session

NO_HYPOTHESIS = ("-p", "no:hypothesispytest", "-Wignore:Module already imported so cannot be rewritten; hypothesis")
# It also runs in xdist's workers, which the `workspace` fixture cannot patch.
CONFTEST = """
from types import SimpleNamespace

import pytest
from crossberg.pytest_plugin import fixture_stack

def append_event(text):
    with open("events", "a") as file:
        print(text, file=file)

@pytest.fixture(scope="session", autouse=True)
def recording_inspector():
    inspector = SimpleNamespace(
        create_namespace=lambda name: append_event(f"create {name}"),
        drop_namespace=lambda name: append_event(f"drop {name}"),
        close=lambda: None,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fixture_stack, "open_inspector", lambda config: inspector)
        yield
"""
NATIVE = """
import sqlite3
from contextlib import closing

def open_client(endpoint, namespace):
    return closing(sqlite3.connect(endpoint.lake.properties["uri"]))

def execute_sql(client, text):
    return client.execute(text).fetchall()
"""
ENGINE_TEST = """
def test_query(engine, crossberg_namespace):
    assert engine.execute("SELECT 1") == [(1,)]
"""


@pytest.fixture
def run(workspace, pytester, miniature_site):
    workspace.monkeypatch.setattr(workermanage, "_sys_path", list(sys.path))
    workspace.write_file("conftest.py", CONFTEST)
    for name in ("honest", "twin"):
        (miniature_site / f"miniature_{name}/native.py").write_text(NATIVE)

    def run_pytest(source, *arguments):
        workspace.write_file("test_ours.py", source)
        return pytester.runpytest_inprocess("--crossberg-engines=honest,twin", *NO_HYPOTHESIS, *arguments)

    return run_pytest


def list_started_engines(workspace):
    return [[instance.name for instance in stack.spec.instances] for stack in workspace.stacks]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_tests_share_one_stack_and_get_own_namespaces(workspace, run, workers):
    run(ENGINE_TEST, workers).assert_outcomes(passed=2)
    assert list_started_engines(workspace) == [["honest", "twin"]]
    events = [line.split() for line in (workspace.directory / "events").read_text().splitlines()]
    namespaces = {name for _, name in events}
    assert len(namespaces) == 2
    assert all([verb for verb, name in events if name == namespace] == ["create", "drop"] for namespace in namespaces)
    assert not (workspace.directory / "crossberg-out").exists()


def test_only_engines_of_selected_tests_start(workspace, run):
    run(ENGINE_TEST, "-k", "twin").assert_outcomes(passed=1, deselected=1)
    assert list_started_engines(workspace) == [["twin"]]


def test_marker_limits_engines(workspace, run):
    source = """
        import pytest

        @pytest.mark.crossberg_engines("twin", "spark")
        def test_limited(crossberg_engine, crossberg_stack):
            assert [crossberg_engine.name] == list(crossberg_stack.endpoints) == ["twin"]

        @pytest.mark.crossberg_engines("sprak")
        def test_misspelled(crossberg_stack): ...
    """
    result = run(source)
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*crossberg_engines takes one or more of*not ('sprak',)"])


def test_client_of_unselected_engine_skips_without_stack(workspace, run):
    result = run("def test_spark(crossberg_spark): ...", "-rs")
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*spark is not among the selected engines"])
    assert not workspace.stacks


@pytest.mark.parametrize(
    "definition",
    [
        "@pytest.fixture\ndef engine(): return 'ours'",
        "def pytest_generate_tests(metafunc): metafunc.parametrize('engine', ['ours'])",
        "pytestmark = pytest.mark.parametrize('engine', ['ours'])",
        "pytest_plugins = []  # see the option -p",
    ],
)
def test_project_fixtures_take_precedence(workspace, run, pytester, definition):
    workspace.write_file("their_plugin.py", "import pytest\n@pytest.fixture\ndef engine(): return 'ours'\n")
    pytester.syspathinsert()
    source = f"import pytest\n{definition}\n@pytest.fixture\ndef spark(): return 'ours'\n"
    source += "def test_ours(engine, spark): assert engine == spark == 'ours'"
    run(source, *["-ptheir_plugin"] * ("-p" in definition)).assert_outcomes(passed=1)
    assert not workspace.stacks


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_startup_failure_is_reported_once_per_test(workspace, run, workers):
    attempts = []

    def fail_to_start(*_):
        attempts.append(1)
        raise StackError("the disk is full")

    workspace.monkeypatch.setattr(run_session, "open_stack", fail_to_start)
    result = run(ENGINE_TEST, workers)
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines(["crossberg: the disk is full"])
    assert attempts == [1]
