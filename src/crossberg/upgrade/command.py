"""Run an upgrade check, from the options to the diff. All input is validated before any engine starts."""

from dataclasses import replace

from crossberg.errors import UsageError
from crossberg.executor import verify_logins
from crossberg.language.selection import select_variants
from crossberg.report.diff.answer import UpgradeAnswer
from crossberg.report.diff.runs import Diff
from crossberg.report.diff.upgrades import OLD, compare_upgrade, describe_skipped_checks
from crossberg.report.formatting import describe_omissions, format_count
from crossberg.results import runfile
from crossberg.results.omissions import list_omissions
from crossberg.session import RunOptions, RunSession, find_unmatched_filters
from crossberg.upgrade.baseline import load_baseline_results
from crossberg.upgrade.checkpoint import read_checkpoint
from crossberg.upgrade.options import ProgressCallbacks, UpgradeOptions
from crossberg.upgrade.output import lock_upgrade_directory, write_diff
from crossberg.upgrade.scope import create_affected_jobs, find_out_of_scope, is_engine_neutral
from crossberg.upgrade.stacks import Change, prefix_errors_with_option, resolve_change
from crossberg.upgrade.workflow import UpgradeWorkflow


def run_upgrade_check(options: UpgradeOptions, progress: ProgressCallbacks) -> tuple[Diff, UpgradeAnswer] | None:
    """Run the check and write its diff and answer. Return them, or None after the first step of a two-step check."""
    change, output_directory = resolve_change(options), options.output_directory
    checkpoint = None if options.old else read_checkpoint(output_directory)
    commands = [options.format_command((*change.old.stack_spec.secrets, *change.new.stack_spec.secrets))]
    if checkpoint:
        commands.insert(0, checkpoint.command or "# the first step did not record its command")
        if options.selectors or options.tags or options.baseline:
            raise UsageError(
                "The second step repeats the scenarios of the first. Omit selectors, --tag and --baseline."
            )
        options = replace(options, selectors=checkpoint.selectors, tags=checkpoint.tags)
    renamed_engines = [name for pair in change.renamed.items() for name in pair]
    selected = select_variants(options.selectors, options.tags)
    variants = [variant for variant in selected if is_engine_neutral(variant, renamed_engines)]
    if not (jobs := create_affected_jobs(variants, change.old)):
        raise UsageError("The change given by --from and --to affects none of the selected scenarios")
    baseline = None
    if options.baseline:
        baseline = load_baseline_results(options.baseline, change.old.stack_spec, jobs, options.exhaustive)
    migration_jobs = checkpoint.create_jobs(variants) if checkpoint else []
    omissions = [
        *find_unmatched_filters(options.selectors, options.tags, selected),
        *find_out_of_scope(selected, variants, change.new),
    ]
    workflow = UpgradeWorkflow(options, variants, progress, omissions)
    with lock_upgrade_directory(output_directory, options.baseline, is_second_step=checkpoint is not None):
        _prepare_sides(options, change)
        if not options.new:
            table_count = workflow.run_first_step(change.old, baseline, commands[0])
            omissions = [*workflow.migration_omissions, *list_omissions(runfile.read(output_directory / OLD))]
            for line in (*describe_omissions(omissions), *describe_skipped_checks(workflow.skipped_checks)):
                progress.log(line)
            progress.log(f"{format_count(table_count, 'table')} will be checked in the second step.")
            return None
        if checkpoint:
            workflow.run_second_step(change.new, checkpoint, migration_jobs)
        else:
            workflow.run_both_sides(change, baseline)
        diff, answer = compare_upgrade(
            output_directory, change.renamed, workflow.skipped_checks, workflow.migration_omissions, commands
        )
        write_diff(output_directory, diff, answer)
    return diff, answer


def _prepare_sides(options: UpgradeOptions, change: Change) -> None:
    """Check the findings, artifacts and logins of both sides, so that neither fails after the other has run."""
    for flag, values, side in (("--from", options.old, change.old), ("--to", options.new, change.new)):
        if values:
            run_options = RunOptions(side.stack_spec, options.output_directory, findings=tuple(options.findings))
            session = RunSession(run_options)
            with prefix_errors_with_option(flag, values):
                session.fetch_artifacts()
                verify_logins(side.stack_spec)
