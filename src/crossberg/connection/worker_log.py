"""Records what a worker process writes to stderr, and how it exits."""

import logging
import signal
import subprocess
import threading
from contextlib import suppress

from crossberg.components.instance import Endpoint
from crossberg.redaction import redact_secrets

_DRAIN_TIMEOUT_SECONDS = 2
_logger = logging.getLogger(__name__)


class WorkerLog:
    """Copies the stderr pipe of `process` to the file `path`, without secrets."""

    def __init__(self, process: subprocess.Popen[bytes], endpoint: Endpoint) -> None:
        self._process, self._endpoint = process, endpoint
        self.path = endpoint.client_log
        self._last_line = ""
        self._reader = threading.Thread(target=self._copy_stderr, daemon=True)
        self._reader.start()

    def record_exit(self, expected: bool) -> str:
        """Wait for the process to exit, log its status, and return a description of the exit."""
        status = self._process.wait()
        self._reader.join(_DRAIN_TIMEOUT_SECONDS)  # a child of the worker may keep the pipe open
        description = f"exited with status {status}" + (f" ({signal.strsignal(-status)})" if status < 0 else "")
        self._write_line(f"stopped by crossberg: {description}" if expected else description)
        return description + (f"; its last output was: {self._last_line}" if self._last_line else "")

    def _copy_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stderr:
            for raw_line in stderr:
                if line := redact_secrets(raw_line.decode(errors="replace").rstrip(), self._endpoint.redacted_values):
                    self._last_line = line
                    self._write_line(line)

    def _write_line(self, line: str) -> None:
        _logger.debug("%s worker %d: %s", self._endpoint.instance.name, self._process.pid, line)
        if path := self.path:
            with suppress(OSError), path.open("a", encoding="utf-8") as log:  # a full disk must not block the worker
                log.write(f"[{self._process.pid}] {line}\n")
