"""Run commands in interleaved rounds, since only ratios within one benchmark are reliable on a noisy machine."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from crossberg.benchmark.costs import PYTHON, Cost, measure_command
from crossberg.results import runfile

CROSSBERG = (sys.executable, "-m", "crossberg")


@dataclass(frozen=True)
class Figure:
    measure: str
    value: str
    target: str = ""
    met: bool = True


@dataclass
class BenchmarkRunner:
    output_directory: Path
    rounds: int
    peer_command: str | None
    previous_command: Sequence[str]  # starts an earlier release of crossberg; empty if there is none
    log: Callable[[str], None]
    costs: dict[str, list[Cost]] = field(default_factory=dict)
    outcomes: dict[str, list[dict[str, frozenset[object]]]] = field(default_factory=dict)  # of each round, by cell

    def run_command(
        self, name: str, command: Sequence[str], expected_exit_codes: Sequence[int] = (0,), **variables: str
    ) -> Cost:
        """Measure `command` once, with a separate state directory so that it never uses the user's shared stack."""
        environment = {**os.environ, "CROSSBERG_STATE": str(self.output_directory / "state"), **variables}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # otherwise each run would compile the libraries again
        cost = measure_command(command, self.output_directory / f"{name}.log", environment, expected_exit_codes)
        self.costs.setdefault(name, []).append(cost)
        self.log(f"{name}: {cost.seconds:.2f} s")
        return cost

    def measure_interleaved(self, workloads: Mapping[str, Callable[[], object]]) -> list[float]:
        """Return the median seconds of each workload, which must call `run_command` with its own name."""
        for _ in range(self.rounds):
            for run_workload in workloads.values():
                run_workload()
        return [median(cost.seconds for cost in self.costs[name][-self.rounds :]) for name in workloads]

    def run_crossberg(self, name: str, *arguments: str, expected_exit_codes: Sequence[int] = (0,)) -> Cost:
        return self.run_command(name, (*CROSSBERG, *arguments), expected_exit_codes)

    def run_previous_release(self, name: str, *arguments: str) -> Cost:
        state_directory = self.output_directory / "previous-state"  # releases cannot share a stack
        return self.run_command(name, (*self.previous_command, *arguments), CROSSBERG_STATE=str(state_directory))

    def run_scenarios(self, name: str, *arguments: str) -> Cost:
        cost = self.run_crossberg(name, "run", *arguments, "--out", str(self.output_directory / name))
        self.record_outcomes(name)
        return cost

    def record_outcomes(self, name: str) -> None:
        """Record the outcomes of run `name`, since the next round overwrites its run file."""
        cells = runfile.read(self.output_directory / name).cells
        self.outcomes.setdefault(name, []).append({cell.id: frozenset(cell.outcomes) for cell in cells})

    def summarize_resources(self, name: str) -> Iterator[Figure]:
        """Yield the peak memory and Python's share of the CPU time, from the worst round of `name`."""
        memory = max(cost.memory for cost in self.costs[name])
        share = max(cost.cpu[PYTHON] / sum(cost.cpu.values()) for cost in self.costs[name])
        yield Figure("  its memory", f"{memory / 1e9:.1f} GB", "5 GB", memory <= 5e9)
        yield Figure("  our Python's share of the CPU", f"{share:.1%}", "8%", share <= 0.08)

    @contextmanager
    def open_shared_stack(self, name: str = "up", **variables: str) -> Iterator[Cost]:
        try:
            yield self.run_command(name, (*CROSSBERG, "up"), (0,), **variables)
        finally:
            self.run_crossberg("down", "down")

    @contextmanager
    def open_previous_stack(self) -> Iterator[Cost]:
        try:
            yield self.run_previous_release("previous-up", "up")
        finally:
            self.run_previous_release("previous-down", "down")


type Measure = Callable[[BenchmarkRunner], Iterator[Figure]]


def compare_times(measure: str, seconds: float, other_seconds: float, target_speedup: float) -> Figure:
    speedup = other_seconds / seconds
    value = f"{seconds:.1f} s to its {other_seconds:.1f} s: {speedup:.2f}x"
    return Figure(measure, value, f"{target_speedup:g}x", speedup >= target_speedup)
