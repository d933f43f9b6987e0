"""One exploration, from starting the stack to the summary."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from crossberg.errors import StackError, UsageError
from crossberg.explore.bug_report import format_title
from crossberg.explore.fuzzer import FAULTS_DIRECTORY, PLANS_DIRECTORY, Fuzzer
from crossberg.explore.plan_generator import PlanGenerator
from crossberg.report.formatting import format_count
from crossberg.results.finding_index import FindingIndex
from crossberg.results.trait_matcher import TraitMatcher
from crossberg.session import CellBuilder, RunOptions, RunSession, load_finding_index

UNRESOLVED_FAILURES_FILE = "loose-ends.txt"


@dataclass(frozen=True)
class ExploreOptions:
    seed: int
    minutes: float
    max_plans: int | None
    use_findings: bool


def run_exploration(options: ExploreOptions, run_options: RunOptions, log: Callable[[str], None]) -> tuple[str, int]:
    """Explore, write the output files, and return the summary and the exit code.

    Raises:
        UsageError: If the output directory contains the faults of an earlier exploration.
    """
    finding_index = load_finding_index(run_options.findings) if options.use_findings else FindingIndex(())
    if any(run_options.output_directory.glob(f"{FAULTS_DIRECTORY}/*")):
        raise UsageError(
            f"--out {run_options.output_directory} contains faults of an earlier exploration. Use a different --out."
        )
    run_options = replace(run_options, selection=(f"explore --seed {options.seed}",), reduce=False)
    extra_outputs = PLANS_DIRECTORY, UNRESOLVED_FAILURES_FILE
    fuzzer, fatal_error = None, None
    with RunSession(run_options, finding_index, log=log, extra_outputs=extra_outputs) as session:
        with suppress(KeyboardInterrupt):
            fuzzer = _create_fuzzer(session, options, log)
            log(f"Exploring with seed {options.seed} for {options.minutes:g} min")
            try:
                while (health_error := fuzzer.run_plans(session.open_executor())) and fuzzer.has_work():
                    session.restart_stack(health_error)
                fatal_error = health_error
            except StackError as error:
                fatal_error = str(error)
        if fuzzer is None:
            raise StackError("The exploration was interrupted before its first plan")
        _write_results(session, fuzzer, is_complete=not fatal_error)
    lines = list(_format_summary(fuzzer))
    if fatal_error:
        lines.append(f"The exploration ended early because the stack failed: {fatal_error}.")
    is_incomplete = fatal_error or fuzzer.statistics.harness_error_count
    return "\n".join(lines), 1 if fuzzer.confirmed_failures else 3 if is_incomplete else 0


def _create_fuzzer(session: RunSession, options: ExploreOptions, log: Callable[[str], None]) -> Fuzzer:
    """Start the stack, and empty the plans directory."""
    engines = list(session.open_executor().connections)
    run, finding_index = session.create_header(), session.finding_index
    plans_directory = session.options.output_directory / PLANS_DIRECTORY
    shutil.rmtree(plans_directory, ignore_errors=True)
    plans_directory.mkdir()
    trait_matcher = TraitMatcher([finding_index.findings[note.id] for note in run.findings], finding_index)
    return Fuzzer(
        generator=PlanGenerator(options.seed, engines, trait_matcher),
        trait_matcher=trait_matcher,
        cell_builder=CellBuilder(run, session.options, FindingIndex(())),
        deadline=time.monotonic() + options.minutes * 60,
        max_plans=options.max_plans,
        log=log,
    )


def _write_results(session: RunSession, fuzzer: Fuzzer, is_complete: bool) -> None:
    cells = list({cell.id: cell for confirmed in fuzzer.confirmed_failures for cell in confirmed.cells}.values())
    session.start_run_file(msgspec.structs.replace(fuzzer.cell_builder.run, planned_cells=len(cells)), cells)
    if is_complete:
        session.finish_run_file()
    text = "".join(f"{line}\n" for line in sorted(fuzzer.unresolved_failures))
    (session.options.output_directory / UNRESOLVED_FAILURES_FILE).write_text(text, encoding="utf-8")


def _format_summary(fuzzer: Fuzzer) -> Iterator[str]:
    statistics = fuzzer.statistics
    yield (
        f"{format_count(statistics.plan_count, 'plan')}, {statistics.read_plan_count:,} read to the end; "
        f"{format_count(statistics.probe_count, 'probe')}; "
        f"{format_count(fuzzer.generator.trait_pair_count, 'pair')} of traits."
    )
    if known := statistics.failures_by_finding:
        yield f"{format_count(known.total(), 'failure')} matched {format_count(len(known), 'known finding')}."
    if statistics.harness_error_count:
        yield f"{format_count(statistics.harness_error_count, 'harness error')}."
    if fuzzer.unresolved_failures:
        path = fuzzer.cell_builder.options.output_directory / UNRESOLVED_FAILURES_FILE
        yield f"Refusals and unconfirmed failures are in {path}."
    yield f"\n{format_count(len(fuzzer.confirmed_failures), 'new fault')}."
    for confirmed in sorted(fuzzer.confirmed_failures, key=lambda c: (c.failure.verdict != "wrong", c.directory)):
        plan_count = len({confirmed.failure.plan_number, *confirmed.duplicate_plan_numbers})
        yield f"\n{format_title(confirmed.failure)}"
        yield (
            f"  {format_count(confirmed.statement_count, 'statement')}, "
            f"seen in {format_count(plan_count, 'plan')}: {confirmed.directory}"
        )
