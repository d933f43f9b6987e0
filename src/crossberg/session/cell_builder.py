"""Convert the results of a job into redacted cells of the run file."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from crossberg.executor import CellResult, CellResults, PlanExecutor, ProbeResult
from crossberg.judge import signatures
from crossberg.judge.probe_id import Topic, create_probe_id
from crossberg.judge.reads import judge_harness_error
from crossberg.language.selection import get_selector
from crossberg.redaction import redact_secrets
from crossberg.reducer import Reducer
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.records import Cell, Run
from crossberg.scheduler import Job
from crossberg.session.baseline import compare_with_baseline
from crossberg.session.cells import create_cell
from crossberg.session.explanations import CellContext, FailureExplainer
from crossberg.session.header import format_rerun_command
from crossberg.session.options import RunOptions


@dataclass
class CellBuilder:
    """Builds the cells of one run."""

    run: Run
    options: RunOptions
    finding_index: FindingIndex
    explainer: FailureExplainer | None = None
    _reducer: Reducer = field(default_factory=Reducer)

    def build_cells(self, job: Job, cell_results: CellResults, executor: PlanExecutor | None) -> list[Cell]:
        """Build the cells of `job`. If `executor` is given, reduce the repros of new causes on it."""
        cells: list[Cell] = []
        secrets = self.options.stack_spec.secrets
        other_writes = [(writer, None, result) for writer, result in cell_results[None].other_writes.items()]
        own_results = sorted(cell_results.items(), key=lambda item: item[0] is not None)
        for writer, reader, cell_result in [*other_writes, *((job.writer, *item) for item in own_results)]:
            environment = CellEnvironment.from_run(self.run, job.variant.id, writer, reader)
            cell = create_cell(
                environment,
                self.finding_index,
                cell_result,
                writer=writer,
                reader=reader,
                feature=job.variant.scenario.feature,
                title=job.variant.scenario.title,
                rerun=format_rerun_command(job, reader, self.options),
                selector=get_selector(job.variant),
                unfinished=cell_results[None].unfinished,
            )
            if self.explainer and cell.failures:
                write_cells = [earlier for earlier in cells if earlier.reader is None]
                context = CellContext(job.variant, environment, cell_result, write_cells)
                cell = self.explainer.explain_cell(cell, context)
            cell = compare_with_baseline(self.options.baseline_cells, redact_cell(cell, secrets))
            if executor and self.options.reduce and cell.unexpected:
                cell = redact_cell(self._reducer.reduce_cell(executor, cell, job.variant, cell_result), secrets)
            cells.append(cell)
        return cells

    def build_unknown_cells(self, job: Job, reason: str) -> list[Cell]:
        """Build the cells of a job that could not run, with the verdict `unknown`."""
        judgement = judge_harness_error(reason)
        cell_results = {
            reader: CellResult(
                [ProbeResult(create_probe_id(Topic.ALL_STEPS, kind="scan" if reader else "write"), judgement, 0)]
            )
            for reader in (None, *job.readers)
        }
        write_results = cell_results[None].probe_results
        cell_results[None].other_writes = {writer: CellResult(list(write_results)) for writer in job.other_writers}
        return self.build_cells(job, cell_results, None)


def redact_cell(cell: Cell, secrets: tuple[str, ...]) -> Cell:
    """Redact `secrets` in rows, statements and inspector errors. Engine errors are already redacted on arrival."""

    def redact_text(text: str) -> str:
        return redact_secrets(text, secrets)

    def redact_probe_name(name: str) -> str:
        """Redact the stored value that a filter's name quotes. STARTS WITH quotes all but its last character."""
        prefixes = tuple(secret[:-1] for secret in secrets if secret[:-1]) if "STARTS WITH" in name else ()
        return redact_secrets(name, secrets + prefixes) if "filter " in name else name

    # A signature may hold part of a secret, which redaction would miss, so recompute it from the redacted message.
    new_signatures = {
        failure.signature: signatures.create_error_signature(redact_text(failure.message))
        for failure in cell.failures
        if redact_text(failure.message) != failure.message
    }
    failures = [
        replace(
            failure,
            repro=redact_text(failure.repro),
            statement=failure.statement and replace(failure.statement, text=redact_text(failure.statement.text)),
            location=failure.location and redact_text(failure.location),
            probes=list(map(redact_probe_name, failure.probes)),
            signature=new_signatures.get(failure.signature, failure.signature),
            message=redact_text(failure.message),
            missing=list(map(redact_text, failure.missing)),
            unexpected=list(map(redact_text, failure.unexpected)),
        )
        for failure in cell.failures
    ]
    return replace(
        cell,
        failures=failures,
        outcomes=[
            replace(
                outcome,
                probe=redact_probe_name(outcome.probe),
                signature=new_signatures.get(outcome.signature, outcome.signature),
            )
            for outcome in cell.outcomes
        ],
        statements=[replace(statement, text=redact_text(statement.text)) for statement in cell.statements],
        reason=cell.reason and redact_text(cell.reason),
        unfinished=cell.unfinished and redact_text(cell.unfinished),
    )
