"""The process that owns a stack's servers and directory, and removes both when it exits.

It is a separate process so that it can clean up after a killed run, and can outlive `crossberg up`.
It exits on SIGTERM, or when stdin closes. A newline on stdin detaches it, after which only a signal stops it.
"""

import os
import shutil
import signal
import sys
import threading
from pathlib import Path

from crossberg.errors import StackError
from crossberg.stack.runtime import containers, processes
from crossberg.stack.runtime.state import read_stack_state

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def supervise_stack(directory: Path) -> None:
    stack_state = read_stack_state(directory)
    stop_event = threading.Event()
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, lambda *_: stop_event.set())
    threading.Thread(target=_watch_stdin, args=(stop_event,), daemon=True).start()
    run_servers = containers.run_containers if stack_state.spec.containers else processes.run_processes
    with run_servers(stack_state):
        stop_event.wait()
    shutil.rmtree(directory, ignore_errors=True)


def _watch_stdin(stop_event: threading.Event) -> None:
    if not os.read(sys.stdin.fileno(), 1):
        stop_event.set()


if __name__ == "__main__":
    try:
        supervise_stack(Path(sys.argv[1]))
    except (StackError, OSError) as error:
        sys.exit(f"ERROR: {error}")
