"""The options of a run."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from crossberg.results.records import Cell, Omission
from crossberg.session.baseline import load_baseline_cells
from crossberg.stack import StackSpec
from crossberg.timeouts import DEFAULT_TIMEOUT_SECONDS


@dataclass(frozen=True)
class RunOptions:
    """All inputs of a run except its jobs."""

    stack_spec: StackSpec
    output_directory: Path
    exhaustive: bool = False
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    findings: tuple[Path, ...] = ()  # the user's findings files, in addition to the shipped ones
    use: tuple[str, ...] = ()
    selection: tuple[str, ...] = ()
    reduce: bool = True  # reduce the repros of causes that have no finding
    shard: tuple[int, int] | None = None
    rerun: tuple[str, ...] = ()  # the rerun command without its selector, if it is not `crossberg run`
    baseline: Path | None = None  # an earlier run, whose failures are expected
    resume: bool = False  # keep the cells of an interrupted run in `output_directory`
    omissions: tuple[Omission, ...] = ()  # the parts of the selection that no job covers

    def __post_init__(self) -> None:
        _ = self.baseline_cells  # reject an invalid baseline before starting a stack or replacing a file

    @cached_property
    def baseline_cells(self) -> dict[str, Cell]:
        return load_baseline_cells(self.baseline, self.output_directory) if self.baseline else {}
