"""Reduce the repros of a run's failures that have no finding."""

import threading
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field

from msgspec.structs import replace

from crossberg.executor import CellResult, PlanExecutor
from crossberg.language.scenario import Variant
from crossberg.reducer.loop import reduce_for_repro
from crossberg.reducer.target import FailureTarget
from crossberg.results.records import Cell, Failure

MAX_CAUSES_PER_RUN = 20


@dataclass
class Reducer:
    """Reduces each cause once, in the first cell that has it. Safe to share between threads."""

    _repros: dict[Hashable, Future[str | None]] = field(default_factory=dict)  # by cause
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def reduce_cell(self, executor: PlanExecutor, cell: Cell, variant: Variant, cell_result: CellResult) -> Cell:
        """Return `cell`, which was built from `cell_result`, with a reduced repro for each failure that gets one."""
        probe_results = {probe_result.probe: probe_result for probe_result in cell_result.probe_results}
        failures = []
        for failure in cell.failures:
            probe_result = probe_results.get(failure.probes[0])
            target = FailureTarget.from_result(probe_result, cell.writer, cell.reader) if probe_result else None
            repro = not failure.finding and self._get_repro(
                executor, variant, _get_cause(cell, failure, variant), target
            )
            failures.append(replace(failure, repro=repro, reduced=True) if repro else failure)
        return replace(cell, failures=failures)

    def _get_repro(
        self, executor: PlanExecutor, variant: Variant, cause: Hashable, target: FailureTarget | None
    ) -> str | None:
        """Wait for the repro of `cause` if another cell is reducing it, and otherwise reduce `target`."""
        with self._lock:
            future = self._repros.get(cause)
            if future or not (target and target.is_reducible(variant.plan)) or len(self._repros) >= MAX_CAUSES_PER_RUN:
                target = None
            else:
                future = self._repros[cause] = Future()
        if future and target:
            try:
                probe_result = reduce_for_repro(executor, variant.plan, target)
                future.set_result(probe_result.repro if probe_result else None)
            except Exception as error:
                future.set_exception(error)
        return future.result() if future else None


def _get_cause(cell: Cell, failure: Failure, variant: Variant) -> Hashable:
    cause = failure.verdict, failure.signature, cell.reader or cell.writer, cell.reader is None
    if failure.verdict == "wrong":  # unrelated faults can lose the same row ids
        return cause, variant.scenario.id, failure.blame == "reader" or cell.writer
    return cause
