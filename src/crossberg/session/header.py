"""Create the header record of a run file, and the command that reruns a cell."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version

from crossberg.components import backends
from crossberg.connection import EngineConnection
from crossberg.language.scenario import EXHAUSTIVE
from crossberg.language.selection import get_selector
from crossberg.plan.steps import has_reference_query
from crossberg.platforms.releases import get_platform
from crossberg.redaction import redact_secrets
from crossberg.results.finding_index import FindingIndex
from crossberg.results.records import FORMAT, InstanceRecord, PlatformRecord, Run
from crossberg.scheduler import Job, compute_suite_revision, select_shard
from crossberg.session.baseline import count_baseline_overlap, find_baseline_omissions
from crossberg.session.options import RunOptions


def create_run_header(
    jobs: Sequence[Job],
    options: RunOptions,
    finding_index: FindingIndex,
    other_index: FindingIndex,
    connections: Mapping[str, EngineConnection],
    reported_versions: Mapping[str, str],
) -> Run:
    """Create the first record of the run file for `jobs`, which include those of other shards.

    Failures can match the findings of `other_index`, but only those of `finding_index` apply.
    """
    stack_spec, services = options.stack_spec, options.stack_spec.services
    backend_definitions = {
        stack_spec.catalog: backends.get_catalogs()[stack_spec.catalog],
        stack_spec.storage: backends.get_stores()[stack_spec.storage],
    }
    instances = [
        _create_instance_record(connection, reported_versions[name], stack_spec.secrets)
        for name, connection in connections.items()
    ]
    applicable_findings = finding_index.get_applicable_findings(
        [services | instance.versions for instance in instances], stack_spec.catalog, stack_spec.storage
    )
    engines = {*services, *(instance.engine for instance in instances)}
    applicable_ids = {finding.id for finding in applicable_findings}
    known_findings = (other_index.findings | finding_index.findings).values()
    version_notices = (connection.dialect.get_version_notice() for connection in connections.values())
    planned_ids = [cell_id for job in jobs for cell_id in job.cell_ids]
    baseline_omissions = find_baseline_omissions(options.baseline_cells, planned_ids) if options.baseline else []
    platform = get_platform(stack_spec.platform) if stack_spec.platform else None
    return Run(
        format=FORMAT,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        crossberg=version("crossberg"),
        instances=instances,
        services=services,
        setup=next(iter(connections)),
        catalog=stack_spec.catalog,
        storage=stack_spec.storage,
        containers=options.stack_spec.containers,
        suite_revision=compute_suite_revision(job.variant for job in jobs),
        selection=list(options.selection),
        planned_cells=sum(1 + len(job.readers) for job in select_shard(jobs, options.shard)),
        findings=[finding.to_note() for finding in applicable_findings],
        other_findings=[f.to_note() for f in known_findings if f.engine in engines and f.id not in applicable_ids],
        findings_files=list(map(str, options.findings)),
        emulators={
            name: backend.emulator
            for name, backend in backend_definitions.items()
            if backend.emulator and stack_spec.manages_catalog
        },
        absent=stack_spec.absent,
        notices=[
            *stack_spec.notices,
            *dict.fromkeys(filter(None, version_notices)),
            *_describe_unrecorded_versions(instances, finding_index),
        ],
        platform=PlatformRecord(platform.name, platform.versions) if platform else None,
        shard=options.shard,
        stack=stack_spec.file.name if stack_spec.file else None,
        own=not stack_spec.uses_builtin_config,
        baseline=options.baseline.name if options.baseline else None,
        plain=stack_spec.plain,
        exhaustive=options.exhaustive,
        omissions=[*options.omissions, *baseline_omissions],
        baseline_overlap=count_baseline_overlap(options.baseline_cells, planned_ids) if options.baseline else None,
    )


def _describe_unrecorded_versions(instances: Sequence[InstanceRecord], finding_index: FindingIndex) -> list[str]:
    descriptions = [
        " with ".join(f"{name} {version}" for name, version in instance.versions.items())
        for instance in instances
        if finding_index.lacks_shipped_records(instance.engine, instance.versions)
    ]
    notice = "The shipped findings were not recorded on {}, so a known failure can be reported as unexpected."
    return [notice.format(" or ".join(descriptions))] if descriptions else []


def _create_instance_record(
    connection: EngineConnection, reported_version: str, secrets: tuple[str, ...]
) -> InstanceRecord:
    instance = connection.endpoint.instance
    settings = {key: redact_secrets(value, secrets) for key, value in connection.endpoint.settings.items()}
    return InstanceRecord(
        connection.name, connection.engine, instance.versions, reported_version, settings, bool(instance.access)
    )


def format_rerun_command(job: Job, reader: str | None, options: RunOptions) -> str:
    """Return the command that reruns one cell, including the set-up engine and any engine a step is pinned to."""
    if options.rerun:
        return shlex.join([*options.rerun, get_selector(job.variant)])
    pinned_engines = {step.by for step in job.variant.plan.flatten_steps()}
    instances = options.stack_spec.instances
    engines = {
        instance.engine for instance in instances if instance.name in {instances[0].name, job.writer, reader}
    } | pinned_engines
    needs_all_readers = has_reference_query(job.variant.plan)  # they are compared with one another
    required_instances = [instance for instance in instances if needs_all_readers or instance.engine in engines]
    component_names = {
        *options.stack_spec.services,
        *(name for instance in required_instances for name in instance.versions),
    }
    arguments = [
        "crossberg",
        "run",
        get_selector(job.variant),
        "--engines",
        ",".join(instance.engine for instance in required_instances),
    ]
    arguments += ["--writer", job.writer] + ["--reader", reader or job.writer] * (not needs_all_readers)
    arguments += [
        argument for item in options.use if item.partition("=")[0] in component_names for argument in ("--use", item)
    ]
    arguments += [argument for file in options.findings for argument in ("--findings", str(file))]
    arguments += ["--tag", EXHAUSTIVE] * options.exhaustive + ["--containers"] * options.stack_spec.containers
    rerun_ids = replace(job, readers=(reader or job.writer,)).cell_ids
    if count_baseline_overlap(options.baseline_cells, rerun_ids):  # otherwise the rerun could never exit 0
        arguments += ["--baseline", str(options.baseline)]
    stack_spec = options.stack_spec
    arguments += ["--stack", str(stack_spec.file)] * bool(stack_spec.file)
    arguments += ["--platform", stack_spec.platform] if stack_spec.platform else []
    if stack_spec.manages_catalog:  # the flags may have overridden a stack file
        default_catalog = (get_platform(stack_spec.platform).catalog if stack_spec.platform else None) or "hive"
        default_storage = backends.get_catalogs()[stack_spec.catalog].storage
        arguments += ["--catalog", stack_spec.catalog] * bool(stack_spec.catalog != default_catalog or stack_spec.file)
        arguments += ["--storage", stack_spec.storage] * bool(stack_spec.storage != default_storage or stack_spec.file)
    return shlex.join(arguments)
