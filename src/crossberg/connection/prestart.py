"""Starts worker processes before their connections, so that they import their clients in the meantime."""

import atexit
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from crossberg.components.instance import Endpoint
from crossberg.connection.worker_proxy import WorkerProxy
from crossberg.stack import Stack, StackSpec, find_reusable_stack

_spare_workers: dict[str, tuple[Endpoint, WorkerProxy]] = {}  # by instance name


def start_spare_workers(stack_spec: StackSpec) -> None:
    """Start the workers for a stack that is up, before a command loads its modules. `start_workers` takes them over."""
    if not stack_spec.manages_catalog or not (stack := find_reusable_stack(stack_spec)):
        return
    for instance in stack_spec.instances:
        endpoint = stack.get_planned_endpoint(instance.name)
        worker = WorkerProxy(endpoint)
        atexit.register(worker.kill)
        _spare_workers[instance.name] = endpoint, worker


@contextmanager
def start_workers(stack: Stack, names: Sequence[str]) -> Iterator[dict[str, WorkerProxy]]:
    """Yield a worker for each launched instance in `names`, without waiting for its server.

    An attached instance gets none, because its client depends on the version that it reports.
    """
    with ExitStack() as cleanup:
        workers = {}
        for name in names:
            if not (endpoint := stack.get_planned_endpoint(name)).instance.access:
                workers[name] = _take_spare_worker(endpoint) or WorkerProxy(endpoint)
                cleanup.callback(workers[name].kill)
        yield workers


def _take_spare_worker(endpoint: Endpoint) -> WorkerProxy | None:
    spare_endpoint, worker = _spare_workers.pop(endpoint.instance.name, (None, None))
    if not worker or spare_endpoint != replace(endpoint, client_log=None):
        return None
    worker.log.path = endpoint.client_log
    return worker
