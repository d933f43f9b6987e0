"""The stack behind the fixtures. One process starts it; under pytest-xdist, the workers receive its description."""

import importlib.util
import os
import pickle
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pytest

from crossberg.components import registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint
from crossberg.connection import EngineConnection, get_network_variables, open_connection
from crossberg.errors import CrossbergError, StackError, UsageError
from crossberg.executor import generate_namespace_name
from crossberg.inspector import open_inspector
from crossberg.interrupts import handle_termination_signals
from crossberg.pytest_plugin.demand import get_demand, get_options
from crossberg.pytest_plugin.fixture_names import STACK_CHANNEL_KEY
from crossberg.results.records import Run
from crossberg.session import RunOptions, RunSession, load_finding_index
from crossberg.stack import Stack

_DYNAMIC_REQUEST_HINT = "Name the fixture as an argument of the test or of one of its fixtures."


@dataclass(frozen=True)
class StartedStack:
    stack: Stack
    endpoints: dict[str, Endpoint]  # by instance name, with the versions that attached engines reported
    options: RunOptions
    run: Run  # the versions, and the findings that apply to them


@dataclass(frozen=True)
class Engine:
    """One session on an engine."""

    name: str
    client: Any = field(repr=False)  # a SparkSession or a DB-API connection
    _execute_sql: Callable[[Any, str], list[tuple[Any, ...]]] = field(repr=False)

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        """Execute one statement to completion, and return its rows."""
        return self._execute_sql(self.client, sql)


class FixtureStack:
    def __init__(self, started: StartedStack, cleanup: ExitStack) -> None:
        self._started, self._cleanup = started, cleanup
        self._connections: dict[str, EngineConnection] = {}

    def __repr__(self) -> str:
        return f"<crossberg stack: {', '.join(self.endpoints)}>"

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        """The address of each running engine, by name."""
        return self._started.endpoints

    @property
    def catalog_config(self) -> CatalogConfig:
        return self._started.stack.catalog_config

    @cached_property
    def _inspector(self) -> Any:
        return self._cleanup.enter_context(closing(open_inspector(self.catalog_config)))

    def get_instance_name(self, engine: str) -> str:
        """Return the name of the first running instance of `engine`, or `engine` if there is none."""
        return next((name for name, endpoint in self.endpoints.items() if endpoint.instance.engine == engine), engine)

    @contextmanager
    def open_namespace(self) -> Iterator[str]:
        """Yield the name of a new namespace, and then drop it with its tables."""
        self._inspector.create_namespace(name := generate_namespace_name(self.catalog_config.parent_namespace))
        try:
            yield name
        finally:
            self._inspector.drop_namespace(name)

    @contextmanager
    def connect(self, name: str, namespace: str | None = None) -> Iterator[Engine]:
        """Open a session on the engine `name`, in which `namespace` is the current one."""
        endpoint = self._get_endpoint(name)
        if not importlib.util.find_spec(f"{registry.get_package_name(endpoint.instance.engine)}.native"):
            pytest.skip(f"{name} has no client for fixtures")
        native = registry.import_component_module(endpoint.instance.engine, "native")
        with pytest.MonkeyPatch.context() as patch:
            for variable, value in get_network_variables(endpoint).items():
                patch.setenv(variable, value)
            with native.open_client(endpoint, namespace) as client:
                yield Engine(name, client, native.execute_sql)

    def compare_table(self, table: str, namespace: str, names: Sequence[str]) -> str | None:
        """Audit `table`, which may name its own namespace, on the engines `names`. Return the differences, if any."""
        from crossberg.audit import compare_table

        options, connections = self._started.options, {name: self._get_connection(name) for name in names}
        qualified_name = table if "." in table else f"{namespace}.{table}"
        findings = load_finding_index(options.findings)
        return compare_table(qualified_name, self._inspector.catalog, connections, options, self._started.run, findings)

    def _get_endpoint(self, name: str) -> Endpoint:
        if name not in self.endpoints:
            raise UsageError(
                f"{name} is not among the running engines: {', '.join(self.endpoints)}. {_DYNAMIC_REQUEST_HINT}"
            )
        return self.endpoints[name]

    def _get_connection(self, name: str) -> EngineConnection:
        if name not in self._connections:
            self._get_endpoint(name)
            connection = open_connection(self._started.stack, name, self._started.options.timeout_seconds)
            self._connections[name] = self._cleanup.enter_context(closing(connection))
        return self._connections[name]


@contextmanager
def start_stack(config: pytest.Config, instance_names: Collection[str]) -> Iterator[StartedStack]:
    """Start or reuse a stack with `instance_names`. If there are none, the first selected engine stands for all."""
    options = get_options(config)
    selected = options.stack_spec.instances
    instances = tuple(instance for instance in selected if instance.name in instance_names) or selected[:1]
    options = replace(options, stack_spec=replace(options.stack_spec, instances=instances))
    findings = load_finding_index(options.findings)
    with handle_termination_signals(), RunSession(options, findings, lock_output=False, keep_logs=False) as session:
        capture = config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():  # downloads show progress
            connections = session.open_executor().connections
        endpoints = {name: connection.endpoint for name, connection in connections.items()}
        yield StartedStack(session.open_stack(), endpoints, options, session.create_header())


def serialize_stack(config: pytest.Config, instance_names: Collection[str], cleanup: ExitStack) -> bytes:
    """Start the stack in the xdist controller, and return the message for the workers: the stack or an error."""
    try:
        return pickle.dumps(cleanup.enter_context(start_stack(config, instance_names)))
    except CrossbergError as error:
        return pickle.dumps(error)


@contextmanager
def open_fixture_stack(session: pytest.Session) -> Iterator[FixtureStack]:
    demand = get_demand(session)
    with ExitStack() as cleanup:
        if channel := getattr(session.config, "workerinput", {}).get(STACK_CHANNEL_KEY):
            started = _receive_stack(channel, demand["node_ids"])
        else:
            started = cleanup.enter_context(start_stack(session.config, demand["instance_names"]))
        yield FixtureStack(started, cleanup)


def _receive_stack(channel: Any, node_ids: Sequence[str]) -> StartedStack:
    """Wait for the controller, which sends the stack when one of `node_ids` starts."""
    if os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0] not in node_ids:
        raise UsageError(f"under pytest-xdist, getfixturevalue() cannot start the stack. {_DYNAMIC_REQUEST_HINT}")
    try:
        message = pickle.loads(channel.receive())
    except EOFError:
        raise StackError("the test session ended before the stack started") from None
    if isinstance(message, CrossbergError):
        raise message
    assert isinstance(message, StartedStack)
    return message
