"""The worker process that hosts one engine's client, so that the client can have its own packages and be killed."""

import gc
import importlib
import os
import site
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from crossberg.components.attachment import IncompatibleServerError
from crossberg.components.instance import Endpoint
from crossberg.engines.client import Client, EngineError
from crossberg.engines.scene import Unaskable

_CANCEL_TIMEOUT_SECONDS = 5


def serve_requests(pipe: Connection) -> None:
    module, endpoint = pipe.recv()
    if endpoint.client_packages:
        site.addsitedir(endpoint.client_packages)  # for its .pth files
    _preload_client(module, endpoint)
    clients: dict[int, Client] = {}
    executing: set[int] = set()  # session ids
    send_lock, import_lock = threading.Lock(), threading.Lock()

    def handle_request(method: str, session: int, zone: str, *arguments: str) -> Any:
        if method == "identify":
            return importlib.import_module(module).identify(endpoint)
        if session not in clients:
            if method in {"cancel", "close"}:
                return None
            with import_lock:
                connect = importlib.import_module(module).connect
            try:
                clients[session] = connect(endpoint, zone)
            except EngineError as error:  # not caused by a scenario's statement, so not an engine error
                raise ConnectionError(f"Cannot open a session: {error}") from None
        client = clients.pop(session) if method == "close" else clients[session]
        if method != "execute":
            return getattr(client, method)(*arguments)
        executing.add(session)
        try:
            return client.execute(*arguments)
        finally:
            executing.discard(session)

    def send_reply(request_id: int, *request: Any) -> None:
        try:
            reply = "done", handle_request(*request)
        except EngineError as error:
            reply = "engine", str(error)
        except Unaskable as error:
            reply = "not_sent", str(error)
        except IncompatibleServerError as error:
            reply = "incompatible", str(error)
        except Exception as error:
            sys.stderr.write(traceback.format_exc())
            reply = "client", _describe_error(error)
        with send_lock, suppress(OSError):
            pipe.send((request_id, *reply))

    with suppress(EOFError, OSError):
        while True:
            threading.Thread(target=send_reply, args=pipe.recv(), daemon=True).start()
    # The parent process has exited. An engine that outlives it must not keep executing its statements.
    for session in tuple(executing):
        threading.Thread(target=send_reply, args=(0, "cancel", session, ""), daemon=True).start()
    deadline = time.monotonic() + _CANCEL_TIMEOUT_SECONDS
    while executing and time.monotonic() < deadline:
        time.sleep(0.05)
    os._exit(0)


def _preload_client(module: str, endpoint: Endpoint) -> None:
    """Import the client before the first request, and call its optional `preload`, which imports further packages."""
    gc.disable()  # imports create many objects, and almost no garbage
    with suppress(Exception):  # the first request repeats the import, and reports the error
        client_module = importlib.import_module(module)
        if hasattr(client_module, "preload"):
            client_module.preload(endpoint)
    gc.freeze()
    gc.enable()


def _describe_error(error: BaseException) -> str:
    """Describe `error` with its root cause, which Thrift keeps as `inner` and PyHive masks with a close failure."""
    root_cause = error
    while cause := getattr(root_cause, "inner", None) or (
        None if root_cause.__suppress_context__ else root_cause.__context__
    ):
        root_cause = cause
    return f"{type(error).__name__}: {error}" + (f" (after {root_cause})" if str(root_cause) not in str(error) else "")


if __name__ == "__main__":
    serve_requests(Connection(int(sys.argv[1])))
