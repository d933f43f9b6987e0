"""The fixtures for ordinary tests. They load in every project, so each imports the harness only when it is used."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytest

from crossberg.errors import CrossbergError
from crossberg.pytest_plugin.fixture_names import STACK_CHANNEL_KEY, STACK_FIXTURE

if TYPE_CHECKING:
    from crossberg.pytest_plugin.fixture_stack import Engine, FixtureStack


@contextmanager
def fail_on_error() -> Iterator[None]:
    """Report a harness or usage error as its message, without a traceback."""
    try:
        yield
    except CrossbergError as error:
        raise pytest.fail.Exception(f"crossberg: {error}", pytrace=False) from None


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    # A project's hook can parametrize `engine` itself, which replaces the alias only after all hooks have run.
    parametrized_names = {name for call in metafunc._calls[:1] for name in call.params}
    if "crossberg_engine" in metafunc.fixturenames and parametrized_names.isdisjoint({"engine", "crossberg_engine"}):
        from crossberg.pytest_plugin.demand import get_marked_engines

        with fail_on_error():
            names = get_marked_engines(metafunc.definition)
        metafunc.parametrize("crossberg_engine", names, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """Tell the xdist controller which tests need the stack."""
    items = [item for item in session.items if STACK_FIXTURE in getattr(item, "fixturenames", ())]
    if items and (channel := getattr(session.config, "workerinput", {}).get(STACK_CHANNEL_KEY)):
        from crossberg.pytest_plugin.demand import get_demand

        channel.send(get_demand(session))


@pytest.fixture(scope="session")
def _crossberg_stack(request: pytest.FixtureRequest) -> Iterator[FixtureStack]:
    from crossberg.pytest_plugin.fixture_stack import open_fixture_stack

    with fail_on_error(), open_fixture_stack(request.session) as stack:
        yield stack


@pytest.fixture(scope="session")
def crossberg_stack(_crossberg_stack: FixtureStack) -> FixtureStack:
    """The running engines and their catalog, for the whole test session."""
    return _crossberg_stack


@pytest.fixture
def crossberg_namespace(_crossberg_stack: FixtureStack) -> Iterator[str]:
    """The name of an empty namespace, which is dropped with its tables after the test."""
    with fail_on_error(), _crossberg_stack.open_namespace() as namespace:
        yield namespace


@pytest.fixture
def crossberg_engine(
    request: pytest.FixtureRequest, _crossberg_stack: FixtureStack, crossberg_namespace: str
) -> Iterator[Engine]:
    """Each engine in turn, with its `name`, its `client` and `execute(sql)`."""
    with fail_on_error(), _crossberg_stack.connect(request.param, crossberg_namespace) as engine:
        yield engine


def _open_client(engine_name: str, stack: FixtureStack, namespace: str) -> Iterator[Any]:
    with fail_on_error(), stack.connect(stack.get_instance_name(engine_name), namespace) as engine:
        yield engine.client


@pytest.fixture
def crossberg_spark(_crossberg_stack: FixtureStack, crossberg_namespace: str) -> Iterator[Any]:
    """A SparkSession whose current namespace is `crossberg_namespace`."""
    yield from _open_client("spark", _crossberg_stack, crossberg_namespace)


@pytest.fixture
def crossberg_trino(_crossberg_stack: FixtureStack, crossberg_namespace: str) -> Iterator[Any]:
    """A DB-API connection to Trino whose current schema is `crossberg_namespace`."""
    yield from _open_client("trino", _crossberg_stack, crossberg_namespace)


@pytest.fixture
def crossberg_presto(_crossberg_stack: FixtureStack, crossberg_namespace: str) -> Iterator[Any]:
    """A DB-API connection to Presto whose current schema is `crossberg_namespace`."""
    yield from _open_client("presto", _crossberg_stack, crossberg_namespace)


@pytest.fixture
def crossberg_hive(_crossberg_stack: FixtureStack, crossberg_namespace: str) -> Iterator[Any]:
    """A DB-API connection to Hive whose current database is `crossberg_namespace`."""
    yield from _open_client("hive", _crossberg_stack, crossberg_namespace)


@pytest.fixture
def assert_engines_agree(
    request: pytest.FixtureRequest, _crossberg_stack: FixtureStack, crossberg_namespace: str
) -> Callable[[str], None]:
    """A function that takes a table's name, and asserts that all engines read the table alike."""
    from crossberg.pytest_plugin.demand import get_marked_engines

    with fail_on_error():
        names = get_marked_engines(request.node)

    def assert_agreement(table: str) -> None:
        __tracebackhide__ = True
        with fail_on_error():
            differences = _crossberg_stack.compare_table(table, crossberg_namespace, names)
        if differences:
            raise AssertionError(differences)

    return assert_agreement


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skip a test that needs an engine which the options leave out, before its fixtures start the stack."""
    if STACK_FIXTURE in getattr(item, "fixturenames", ()):
        from crossberg.pytest_plugin.demand import get_skip_reason

        with fail_on_error():
            reason = get_skip_reason(item)
        if reason:
            raise pytest.skip.Exception(reason, _use_item_location=True)


class EngineAlias:
    """The plugin that defines `engine`. It is registered only if no other plugin has a fixture of that name."""

    @pytest.fixture
    def engine(self, crossberg_engine: Engine) -> Engine:
        """Same as `crossberg_engine`. A project's own `engine` fixture takes precedence."""
        return crossberg_engine
