"""Executes the reference queries of one check on all readers, and compares the readers with one another."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from crossberg.connection import EngineConnection
from crossberg.engines.scene import Unaskable
from crossberg.executor.context import ExecutionContext
from crossberg.executor.plain_copies import PlainCopies
from crossberg.executor.query_run import QueryRun
from crossberg.executor.results import CellResult, ProbeResult
from crossberg.executor.user_session import is_serial
from crossberg.judge import references
from crossberg.judge.probe_id import create_read_probe_id
from crossberg.judge.result_sets import UNTYPED
from crossberg.judge.verdicts import FAULTS, PASS, Judgement
from crossberg.model.answers import ExpectedResult
from crossberg.model.dependencies import NoReferenceError
from crossberg.plan.reads import ReferenceQuery
from crossberg.plan.types import InvalidPlanError

_MAX_REPRO_ROWS = 100  # the repro of a larger result has no expected rows, and computes them when it runs


def execute_queries(
    context: ExecutionContext,
    step_index: int,
    probe_step_index: int | None,
    queries: Sequence[ReferenceQuery],
    readers: Mapping[EngineConnection, CellResult],
) -> None:
    """Add the result of each of `queries` to the cell of each reader that it names."""
    copies, serial = PlainCopies(context), is_serial(context, context.plan.steps[step_index])
    runs_by_query = [
        [QueryRun(context, c, step_index, query, copies) for c in readers if c.engine in (query.engines or [c.engine])]
        for query in queries
    ]
    with ExitStack() as stack:
        pools = {
            c: stack.enter_context(ThreadPoolExecutor(1 if serial else c.dialect.MAX_CONCURRENT_STATEMENTS))
            for c in readers
        }
        for future in [pools[run.connection].submit(run.execute) for runs in runs_by_query for run in runs]:
            future.result()
    for runs in runs_by_query:
        consistent_runs = [run for run in runs if run.expected and run.judgement.verdict in {"pass", "blocked"}]
        typed_runs = [run for run in consistent_runs if _is_typed(run)]
        if 1 < len(typed_runs) < len(consistent_runs):  # an engine without types must not limit the others' comparison
            _compare_engines(typed_runs, typed_runs)
            if all(run.judgement.verdict not in FAULTS for run in typed_runs):
                _compare_engines(consistent_runs, [run for run in consistent_runs if not _is_typed(run)])
        else:
            _compare_engines(consistent_runs, consistent_runs)
        for run in runs:
            _record_run(run, probe_step_index, readers[run.connection])


def _is_typed(run: QueryRun) -> bool:
    return bool(run.actual and UNTYPED not in run.actual.column_types)


def _compare_engines(runs: list[QueryRun], noted_runs: list[QueryRun]) -> None:
    """Fail all `runs` if their results differ. Name what cannot be compared in `noted_runs`."""
    results = {run.connection.name: [run.actual] for run in runs if run.actual}
    if len(runs) < 2:
        return
    try:
        if not references.do_engines_agree([series[0] for series in results.values()], runs[0].traits):
            with ThreadPoolExecutor(len(runs)) as pool:
                for run, reordered in zip(runs, pool.map(lambda run: run.reordered_references, runs), strict=True):
                    results[run.connection.name] += filter(None, [run.expected, *reordered])
        judgement = references.judge_engine_results(results, runs[0].traits)
    except (NoReferenceError, Unaskable) as error:
        judgement = references.judge_not_checked("why the engines differ", str(error))
    for run in runs:
        if judgement.verdict in FAULTS or (run.judgement == PASS and any(run is noted for noted in noted_runs)):
            run.judgement = judgement
        if judgement.verdict in FAULTS:
            run.agrees_with = tuple(
                name
                for name, (actual, *_) in results.items()
                if name != run.connection.name
                and references.do_engines_agree([actual, results[run.connection.name][0]], run.traits)
            )


def _record_run(run: QueryRun, probe_step_index: int | None, cell_result: CellResult) -> None:
    context, judgement = run.context, run.judgement
    is_failure = judgement.verdict not in {"pass", "blocked"}
    damaged_keys = [source.table for source in run.dependencies.sources if source.table in context.damaged_tables]
    if judgement.verdict == "wrong" and (expected := _get_expected_result(run, judgement)):
        context.reference_results[run.connection.name, run.step_index, run.query] = expected
    cell_result.add_workaround(run.workaround)
    cell_result.statements += run.statements[-1:]
    cell_result.add_result(
        ProbeResult(
            create_read_probe_id(run.query, probe_step_index),
            judgement,
            run.step_index,
            (*context.statements, *run.statements) if is_failure else (),
            location=run.query.location or context.plan.steps[run.step_index].location,
            writer=context.last_writes[damaged_keys[0]].instance if damaged_keys else None,
            agrees_with=run.agrees_with,
            catalog_state=context.catalog_state if is_failure else None,
        )
    )


def _get_expected_result(run: QueryRun, judgement: Judgement) -> ExpectedResult | None:
    """Return the rows that the repro of a wrong result must expect, if it can state them."""
    if not run.actual or not _is_typed(run):
        return None
    columns = run.actual.columns
    if run.query.expected_rows is not None:
        with suppress(InvalidPlanError):
            return ExpectedResult(columns, references.coerce_declared_rows(run.query.expected_rows, columns))
    is_statable = run.expected and len(run.expected.rows) <= _MAX_REPRO_ROWS and not run.traits.is_volatile
    if run.expected and is_statable and judgement.blame != "dialect":
        return ExpectedResult(run.expected.columns, run.expected.rows)
    return None
