"""Replays the text of a repro, as `crossberg run repro.sql` does, to confirm that it shows its failure."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from crossberg.executor import PlanExecutor, ProbeResult
from crossberg.judge.verdicts import FAULTS
from crossberg.language.sql.loader import load_plan
from crossberg.plan.steps import Check, Plan
from crossberg.results.signature_file import ReproRecord


def load_repro(text: str) -> Plan:
    """Load the text of a repro. Raise `UsageError` if it is not a valid SQL scenario."""
    with TemporaryDirectory() as directory:
        (path := Path(directory, "repro.sql")).write_text(text, encoding="utf-8")
        return load_plan(path)


def replay_repro(executor: PlanExecutor, text: str, engine: str) -> list[ProbeResult]:
    """Execute the repro `text`, and return the failures of `engine`.

    The derived probes that end every SQL scenario are omitted, so only the repro's own statements can show a failure.
    """
    instance = next(name for name, connection in executor.connections.items() if connection.engine == engine)
    plan = load_repro(text)
    plan = replace(plan, steps=tuple(step for step in plan.steps if step.action != Check() or step.location), filters=0)
    # As in a run, a fault of another engine's write must not end the plan, since `engine` may be about to read it.
    others = [name for name in executor.connections if name != instance]
    cell_results = executor.execute_steps(executor.create_context(plan), 0, instance, [instance], other_writers=others)
    results = (*cell_results[None].probe_results, *cell_results[instance].probe_results)
    return [result for result in results if result.judgement.verdict in FAULTS]


def confirm_repro(executor: PlanExecutor, record: ReproRecord) -> bool:
    """Return whether a replay of `record` has its verdict, blame and signature, which covers the wrong rows."""
    judgements = (result.judgement for result in replay_repro(executor, record.text, record.engine))
    return (record.verdict, record.blame, record.signature) in {(j.verdict, j.blame, j.signature) for j in judgements}
