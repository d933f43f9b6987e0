"""Opens connections, and waits for the services of a user's Compose project to start."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from crossberg.connection.discovery import ServiceUnavailableError
from crossberg.connection.engine import EngineConnection
from crossberg.connection.prestart import start_workers
from crossberg.connection.worker_proxy import WorkerProxy
from crossberg.errors import StackError
from crossberg.stack import START_SECONDS, ExternalStack, Stack

_RETRY_INTERVAL_SECONDS = 2


@contextmanager
def open_connections(
    stack: Stack, names: Sequence[str], timeout_seconds: float, workers: Mapping[str, WorkerProxy] | None = None
) -> Iterator[tuple[dict[str, EngineConnection], dict[str, str]]]:
    """Connect to the instances in parallel, and yield the connections and the reported versions, both by name.

    `workers` is the result of `start_workers`, if the caller has already called it.
    """
    with ExitStack() as cleanup:
        started_workers = cleanup.enter_context(start_workers(stack, names)) if workers is None else workers
        opened: list[EngineConnection] = []
        cleanup.callback(_close_connections, opened)

        def connect_instance(name: str) -> tuple[EngineConnection, str]:
            connection = open_connection(stack, name, timeout_seconds, started_workers.get(name))
            opened.append(connection)
            return connection, connection.get_version()

        pool = ThreadPoolExecutor(len(names))
        cleanup.callback(pool.shutdown, wait=False)
        pairs = list(pool.map(connect_instance, names))
        yield (
            {connection.name: connection for connection, _ in pairs},
            {connection.name: version for connection, version in pairs},
        )


def _close_connections(connections: Sequence[EngineConnection]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(EngineConnection.close, connections))


def open_connection(
    stack: Stack, name: str, timeout_seconds: float, worker: WorkerProxy | None = None
) -> EngineConnection:
    return retry_until_available(stack, partial(EngineConnection, stack, name, timeout_seconds, worker))


def retry_until_available[T](stack: Stack, operation: Callable[[], T]) -> T:
    """Call `operation`, retrying on `ServiceUnavailableError` while the stack's Compose project, if any, starts.

    Raises:
        StackError: If a service of the Compose project has failed.
    """
    if not isinstance(stack, ExternalStack) or not stack.project:
        return operation()
    project = stack.project

    def check_project_health(state: RetryCallState) -> None:
        if health_error := project.get_health_error():
            assert state.outcome
            last_error = state.outcome.exception()
            raise StackError(f"{health_error}. See compose.log. Last connection error: {last_error}") from None

    return Retrying(
        retry=retry_if_exception_type(ServiceUnavailableError),
        stop=stop_after_delay(START_SECONDS),
        wait=wait_fixed(_RETRY_INTERVAL_SECONDS),
        before_sleep=check_project_health,
        reraise=True,
    )(operation)
