from contextlib import suppress
from dataclasses import replace
from itertools import product

import pytest

from crossberg.artifacts import load_lock
from crossberg.artifacts.lock_resolver import read_shipped_locks
from crossberg.artifacts.lock_writer import replace_artifact_table
from crossberg.artifacts.lockfile import read_lock
from crossberg.components import backends, registry
from crossberg.components.versions import get_builds, select_build
from crossberg.doctor.machine_checks import check_machine
from crossberg.errors import UsageError
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.config.validation import validate_stack_spec
from crossberg.stack.provisioner import provision_stack


def list_locked_builds(service):
    return [
        select_build(service, dict(zip(build.versions, versions, strict=True)))
        for build in get_builds(service)
        for versions in product(*map(build.list_locked_versions, build.versions))
    ]


@pytest.mark.parametrize("service", registry.get_service_names())
def test_every_lock_is_used_and_contains_its_roots(service):
    locks, builds = read_shipped_locks(service), list_locked_builds(service)
    backend_settings = [
        backends.get_backend_settings(service, *pair)
        for pair in product(backends.get_catalogs(), backends.get_stores())
    ]
    build_locks = {lock for build in builds for lock in build.locks.values()}
    backend_locks = {
        lock
        for build in builds
        for settings in backend_settings
        for lock in backends.fill_templates(settings.locks, build.versions).values()
    }
    assert build_locks <= set(locks) <= build_locks | backend_locks
    for name, lock in locks.items():
        assert set(lock.roots) <= {str(artifact.coordinate) for artifact in load_lock(service, name)}


@pytest.mark.parametrize("service", registry.get_service_names())
def test_lock_writer_reproduces_shipped_locks(service):
    for path in (registry.get_content_directory(service) / "locks").glob("*.toml"):
        names, text = read_lock(path).names or [path.stem], path.read_text()
        artifacts = [artifact for name in names for artifact in load_lock(service, name)]
        for source in (text, text.partition("\n[artifacts]")[0]):
            assert replace_artifact_table(source, artifacts) == text, path


def test_shipped_versions_support_every_storage_except_documented_ones():
    rejected = set()
    for service, storage in product((*registry.get_default_engines(), "metastore"), backends.get_stores()):
        for build in list_locked_builds(service):
            use = [f"{name}={version}" for name, version in build.versions.items()]
            rejected.add((use[0], storage))
            with suppress(UsageError):
                validate_stack_spec(resolve_stack_spec(None, use, storage=storage))
                rejected.remove((use[0], storage))
    assert rejected == {("trino=476", "hdfs"), ("hive=2.3.10", "gcs")}


@pytest.mark.parametrize("validate_spec", [provision_stack, lambda stack_spec: list(check_machine(stack_spec))])
def test_unsupported_spec_is_rejected_before_fetching(validate_spec, empty_cache, tmp_path):
    with pytest.raises(UsageError, match="is shipped for trino=476 with --catalog hive and --storage hdfs"):
        validate_spec(resolve_stack_spec(["trino"], ["trino=476"], storage="hdfs"))
    for storage, service in {"s3": "moto", "hdfs": "hdfs", "gcs": "gcs"}.items():
        with pytest.raises(UsageError, match=f"{service} cannot run as a container"):
            validate_spec(resolve_stack_spec(["trino"], containers=True, storage=storage))
    with pytest.raises(UsageError, match="cannot persist tables for a later stack"):
        validate_spec(replace(resolve_stack_spec(["trino"], storage="s3"), data_directory=tmp_path))
    assert not empty_cache.exists()


def test_version_without_shipped_lock_passes_validation():
    validate_stack_spec(resolve_stack_spec(["trino"], ["trino=480"], storage="s3"))
