"""Starts a worker process, and sends it requests."""

import os
import subprocess
import sys
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from itertools import count
from multiprocessing import Pipe
from typing import Any, Literal

from crossberg.components import registry
from crossberg.components.instance import Endpoint
from crossberg.connection.worker_log import WorkerLog

# "done" comes with the return value. The others name the source or type of an error, and come with its message.
type Reply = tuple[Literal["done", "engine", "client", "not_sent", "incompatible"], Any]
_WORKER_EXITED = "The client's worker process terminated"
_EXIT_TIMEOUT_SECONDS = 5
_WORKER_VARIABLES = {
    "TZ": "UTC",
    "OPENBLAS_NUM_THREADS": "1",  # otherwise importing numpy starts a thread for each core, and they busy-wait
}


class WorkerProxy:
    def __init__(self, endpoint: Endpoint) -> None:
        self._pipe, worker_pipe = Pipe()
        path = [str(endpoint.client_packages)] * bool(endpoint.client_packages) + [p for p in sys.path if p]
        self._process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-X",
                "faulthandler",
                "-m",
                "crossberg.connection.worker",
                str(worker_pipe.fileno()),
            ],
            pass_fds=[worker_pipe.fileno()],
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join(path),
                **_WORKER_VARIABLES,
                **get_network_variables(endpoint),
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,  # only the parent receives Ctrl-C, so that it can cancel statements first
        )
        worker_pipe.close()
        self.log = WorkerLog(self._process, endpoint)
        with suppress(OSError):  # the listener reports a worker that failed to start
            self._pipe.send((f"{registry.get_package_name(endpoint.instance.engine)}.client", endpoint))
        self._pending_replies: dict[int, Future[Reply]] = {}
        self._request_ids = count()
        self._lock = threading.Lock()
        self.is_alive = True
        self._killed = False
        self._exit_reply: Reply = ("client", _WORKER_EXITED)
        self._listener = threading.Thread(target=self._receive_replies, daemon=True)
        self._listener.start()

    def send_request(self, method: str, session_id: int, zone: str, *arguments: str) -> Future[Reply]:
        future: Future[Reply] = Future()
        with self._lock:
            if not self.is_alive:
                future.set_result(self._exit_reply)
                return future
            request_id = next(self._request_ids)
            self._pending_replies[request_id] = future
            with suppress(OSError):  # the listener is about to fail every call
                self._pipe.send((request_id, method, session_id, zone, *arguments))
        return future

    def kill(self) -> None:
        self._killed = self._killed or self._process.poll() is None
        self._process.kill()
        self._process.wait()
        self._listener.join(_EXIT_TIMEOUT_SECONDS)

    def _receive_replies(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                request_id, *reply = self._pipe.recv()
                self._pending_replies.pop(request_id).set_result(tuple(reply))
        self._exit_reply = ("client", f"{_WORKER_EXITED}: it {self.log.record_exit(expected=self._killed)}")
        with self._lock:
            self.is_alive = False
            self._pipe.close()
        for future in self._pending_replies.values():
            future.set_result(self._exit_reply)


def wait_for_reply(future: Future[Reply], timeout_seconds: float) -> Reply:
    """Return the reply, or a client error after `timeout_seconds`."""
    if wait([future], timeout_seconds).done:
        return future.result()
    return "client", f"no response within {timeout_seconds:g} s"


def get_network_variables(endpoint: Endpoint) -> dict[str, str]:
    """Return the environment variables that make a client trust the CA of `endpoint`, and reach it without a proxy."""
    ca = endpoint.instance.access and endpoint.instance.access.ca
    ca_variables = dict.fromkeys(("REQUESTS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"), str(ca)) if ca else {}
    # Libraries differ in which spelling they prefer, and in taking `*` only as the whole value.
    names = ("no_proxy", "NO_PROXY")
    hosts = dict.fromkeys([*filter(None, map(os.environ.get, names)), endpoint.host])
    return ca_variables | dict.fromkeys(names, "*" if "*" in hosts else ",".join(hosts))
