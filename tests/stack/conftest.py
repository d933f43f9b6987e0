import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from crossberg.stack import lifecycle

_OPEN_STACK_SCRIPT = """
import sys
from pathlib import Path
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.lifecycle import open_stack

with open_stack(StackSpec((), containers=sys.argv[2] == "True"), Path(sys.argv[1])) as stack:
    stack.catalog_config.properties["uri"]
    print(stack.state.directory, flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def state_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """Isolate each test from the user's shared stack."""
    directory = tmp_path / "state-é$x"  # no space: Hive does not support one
    monkeypatch.setenv("CROSSBERG_STATE", str(directory))
    yield directory
    lifecycle.stop_shared_stack()


@pytest.fixture
def empty_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("CROSSBERG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def wait_until() -> Callable[[Callable[[], object]], None]:
    """Poll a condition until it is true. Raises `RetryError` on timeout."""
    return Retrying(retry=retry_if_not_result(bool), stop=stop_after_delay(120), wait=wait_fixed(0.05))


@pytest.fixture
def start_other_run(tmp_path: Path) -> Iterator[Callable[..., tuple[subprocess.Popen[str], Path]]]:
    """Start a process that keeps a metastore open. Returns the process and its stack directory."""
    processes = []

    def start_run(containers: bool = False) -> tuple[subprocess.Popen[str], Path]:
        command = [sys.executable, "-c", _OPEN_STACK_SCRIPT, str(tmp_path / "other logs"), str(containers)]
        run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        processes.append(run)
        directory = run.stdout.readline().strip()
        assert directory, f"the stack of process {run.pid} did not start"
        return run, Path(directory)

    yield start_run
    for run in processes:
        run.kill()
        run.communicate()
