"""Inject faults into one run, and compare its outcomes with those of a clean run.

Each service is killed once and suspended once. The run itself gets SIGINT, SIGTERM and SIGKILL, and is resumed.

    python benchmarks/fault_injection.py CLEAN_RUN OUT [ARGUMENTS OF `crossberg run`]
"""

import signal
import sys
import time
from pathlib import Path

import psutil

from crossberg.results import runfile

SERVICES = ("spark", "metastore", "trino", "presto", "hive")
# The signal for each of the services, and then the signal for the run.
PHASES = (
    (signal.SIGKILL, SERVICES, signal.SIGKILL),
    (signal.SIGSTOP, SERVICES, signal.SIGTERM),
    (signal.SIGKILL, (), signal.SIGINT),
)
CELLS_BETWEEN_FAULTS = 60


def wait_for_cells(run: psutil.Popen, file: Path) -> None:
    def count_records() -> int:
        return file.read_bytes().count(b"\n") if file.exists() else 0

    target_count = count_records() + CELLS_BETWEEN_FAULTS
    while count_records() < target_count:
        assert run.poll() is None, f"The run exited with code {run.returncode} before all faults were injected"
        time.sleep(0.5)


def main(clean_run: Path, output_directory: Path, arguments: list[str]) -> bool:
    command = [sys.executable, "-m", "crossberg", "run", *arguments, "--out", str(output_directory), "--resume"]
    for service_signal, services, run_signal in PHASES:
        run = psutil.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        for name in services:
            wait_for_cells(run, output_directory / runfile.RUN_FILE)
            server = next(p for p in run.children(recursive=True) if p.name() == "java" and p.cwd().endswith(name))
            server.send_signal(service_signal)
            server.wait(120)
        wait_for_cells(run, output_directory / runfile.RUN_FILE)
        descendants = run.children(recursive=True)
        run.send_signal(run_signal)
        run.wait()
        remaining = [p for p in psutil.wait_procs(descendants, 20)[1] if p.status() != psutil.STATUS_ZOMBIE]
        assert not remaining, f"Processes {remaining} are still running after {run_signal.name}"
        print(f"After {run_signal.name}: {runfile.read(output_directory).incomplete}", flush=True)
    code = psutil.Popen(command).wait()
    expected, actual = (
        {cell.id: set(cell.outcomes) for cell in runfile.read(path).cells} for path in (clean_run, output_directory)
    )
    differing = sorted(name for name in expected | actual if expected.get(name) != actual.get(name))
    print(
        f"The run exited with code {code}, and {len(differing)} of {len(expected)} cells differ", *differing, sep="\n"
    )
    return code == 0 and not differing


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
