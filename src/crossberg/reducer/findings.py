"""Reduce a repro for each finding of a finished run, and store it in the finding's signature file."""

from collections.abc import Collection, Generator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from pathlib import Path

from crossberg.components.instance import Instance
from crossberg.errors import UsageError
from crossberg.executor import PlanExecutor, open_thread_pool
from crossberg.language.selection import select_variants
from crossberg.plan.steps import Plan
from crossberg.platforms.releases import get_platform
from crossberg.reducer.loop import reduce_for_repro
from crossberg.reducer.replay import confirm_repro
from crossberg.reducer.stored_failures import restore_failure_target
from crossberg.reducer.target import FailureTarget
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.records import Cell, Run
from crossberg.results.runfile import Results
from crossberg.results.signature_file import ReproRecord, read_signature_file, write_signature_file
from crossberg.stack import StackSpec, apply_platform_defaults


@dataclass(frozen=True)
class Case:
    """The cell with the shortest repro of one finding on one engine."""

    finding: str
    engine: str
    cell: Cell
    plan: Plan
    target: FailureTarget


def create_stack_spec(run: Run) -> StackSpec:
    """Return the spec of the stack that produced `run`.

    Raises:
        UsageError: If the run used a stack file.
    """
    if run.own:
        raise UsageError(
            "The run used an external stack, and a run file has no connection settings. "
            "Use `crossberg run`, which reduces the failures that have no finding."
        )
    instances = tuple(Instance(record.name, record.engine, record.versions) for record in run.instances)
    if run.platform:
        instances = tuple(apply_platform_defaults(get_platform(run.platform.name), instance) for instance in instances)
    return StackSpec(instances, run.services, run.containers, run.catalog, run.storage)


def find_cases(results: Results, finding_index: FindingIndex, files: Collection[Path]) -> list[Case]:
    """Return a case for each finding of `files` that has a reducible failure in `results` and no confirmed repro."""
    failures = [(cell, failure) for cell in results.cells for failure in cell.failures]
    cases: dict[tuple[str, str], Case] = {}
    for cell, failure in sorted(failures, key=lambda pair: (len(pair[1].repro), pair[0].id)):
        environment = CellEnvironment.from_run(results.run, cell.scenario, cell.writer, cell.reader)
        outcome = next((outcome for outcome in cell.outcomes if outcome.probe == failure.probes[0]), None)
        finding = finding_index.find_covering_finding(environment, outcome) if outcome else None
        if not finding or finding_index.source_files[finding.id] not in files:
            continue
        key = finding.id, environment.key.reader or environment.key.writer
        if key in cases or ((stored := finding_index.repros.get(key)) and stored.verdict):
            continue
        if (plan := _load_plan(cell)) and (target := restore_failure_target(plan, cell, failure)):
            cases[key] = Case(*key, cell, plan, target)
    return list(cases.values())


def _load_plan(cell: Cell) -> Plan | None:
    if cell.selector is None:
        return None
    try:
        variants = select_variants([cell.selector])
    except UsageError as error:
        raise UsageError(f"The scenario of cell {cell.id} has changed since the run: {error}") from None
    return next((variant.plan for variant in variants if variant.id == cell.scenario), None)


def reduce_cases(
    cases: Sequence[Case], finding_index: FindingIndex, executor: PlanExecutor
) -> Generator[tuple[Case, bool]]:
    """Yield each case when it is finished, with whether it was reproduced and its repro stored."""
    with open_thread_pool(executor) as pool:
        futures = {pool.submit(_create_confirmed_repro, executor, case): case for case in cases}
        for future in as_completed(futures):
            case, repro = futures[future], future.result()
            if repro:
                file = finding_index.source_files[case.finding]
                replaced = finding_index.repros.get((case.finding, case.engine))
                write_signature_file(file, [*(r for r in read_signature_file(file) if r != replaced), repro])
            yield case, bool(repro)


def _create_confirmed_repro(executor: PlanExecutor, case: Case) -> ReproRecord | None:
    """Reduce `case`, and return its repro if a replay of the text shows the same failure as the reduced plan."""
    if (result := reduce_for_repro(executor, case.plan, case.target)) is None:
        return None
    judgement = result.judgement
    record = ReproRecord(
        case.finding, case.engine, result.repro, judgement.verdict, judgement.blame, judgement.signature
    )
    try:
        return record if confirm_repro(executor, record) else None
    except UsageError:  # the text has a statement that an SQL scenario cannot have
        return None
