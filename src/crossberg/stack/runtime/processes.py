"""Run a prepared stack as local processes."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from crossberg.artifacts import get_jdk_home
from crossberg.stack.runtime.state import Server, StackState


@contextmanager
def run_processes(stack_state: StackState) -> Iterator[None]:
    with ExitStack() as exit_stack:
        for server in stack_state.servers.values():
            if server.arguments:
                exit_stack.enter_context(_run_server_process(server))
        yield


@contextmanager
def _run_server_process(server: Server) -> Iterator[None]:
    program = (get_jdk_home(server.jdk) / "bin/java", "-Dcrossberg.process=true") if server.jdk else (sys.executable,)
    with server.log.open("ab") as log:
        process = subprocess.Popen(
            [*program, *server.arguments],
            cwd=server.directory,
            # The environment is not inherited: HADOOP_CONF_DIR, JAVA_TOOL_OPTIONS etc. would affect the engine.
            env={"PATH": os.environ.get("PATH", os.defpath)} | server.environment,
            stdin=subprocess.PIPE,  # Launcher.java and parent_watchdog.py exit on EOF, so also after a SIGKILL
            stdout=log,
            stderr=log,
            process_group=0,
        )
    reaper = threading.Thread(target=lambda: server.exit_file.write_text(str(process.wait())))
    reaper.start()
    try:
        server.pid_file.write_text(str(process.pid))
        yield
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS raises the second for an exited process
                os.killpg(process.pid, signal.SIGKILL)  # its data is temporary, so no clean shutdown is needed
        reaper.join()
