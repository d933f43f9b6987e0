"""Measure the time, CPU and memory of a command and its descendant processes."""

import subprocess
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from crossberg.errors import StackError

_SAMPLE_SECONDS = 0.5
PYTHON = "python"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: Mapping[str, float]  # seconds by service; all Python processes count as PYTHON
    memory: int  # peak of the total resident bytes of all processes
    python_memory: int


def measure_command(
    command: Sequence[str], log_path: Path, environment: Mapping[str, str], expected_exit_codes: Sequence[int] = (0,)
) -> Cost:
    """Run `command` with its output in `log_path`, sampling its processes until it exits."""
    cpu: dict[int, tuple[str, float]] = {}
    memory = python_memory = 0
    start_time = time.monotonic()
    with log_path.open("wb") as output:
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=dict(environment))
    while (code := _poll_exit_code(process)) is None:
        resident: Counter[str] = Counter()
        for child in (process, *process.children(recursive=True)):
            with suppress(psutil.Error), child.oneshot():
                service = Path(child.cwd()).name if child.name() == "java" else PYTHON
                cpu[child.pid] = service, sum(child.cpu_times()[:2])
                resident[service] += child.memory_info().rss
        memory, python_memory = max(memory, resident.total()), max(python_memory, resident[PYTHON])
    seconds = time.monotonic() - start_time
    if code not in expected_exit_codes:
        raise StackError(f"Command `{' '.join(command[:6])}` exited with code {code}. See {log_path}")
    cpu_by_service: dict[str, float] = {}
    for service, cpu_seconds in cpu.values():
        cpu_by_service[service] = round(cpu_by_service.get(service, 0) + cpu_seconds, 1)
    return Cost(seconds, cpu_by_service, memory, python_memory)


def _poll_exit_code(process: psutil.Popen) -> int | None:
    with suppress(psutil.TimeoutExpired):
        return process.wait(_SAMPLE_SECONDS)
    return None
