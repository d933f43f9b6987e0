"""Find the artifacts that a stack requires and the cache does not contain, and fetch them in parallel."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

from crossberg import directories
from crossberg.artifacts import (
    Artifact,
    fetch_artifact,
    fetch_jdk,
    fetch_python_packages,
    get_jdk_home,
    get_packages_path,
    is_cached,
    load_lock,
)
from crossberg.components.instance import Instance
from crossberg.errors import StackError
from crossberg.stack.config.members import get_build, get_members
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.config.validation import validate_stack_spec

_MAX_CONCURRENT_DOWNLOADS = 12
_MAX_INSTALLED_BYTES = 500 << 20  # upper bound for a JDK or a client, whose size is unknown before installation


@dataclass(frozen=True)
class MissingArtifacts:
    jars: dict[Artifact, str]  # artifact -> the first instance that requires it
    jdks: set[int]
    clients: dict[tuple[str, ...], str]

    def __bool__(self) -> bool:
        return bool(self.jars or self.jdks or self.clients)

    @property
    def required_bytes(self) -> int:
        return sum(jar.size for jar in self.jars) + _MAX_INSTALLED_BYTES * (len(self.jdks) + len(self.clients))


def find_missing_artifacts(stack_spec: StackSpec, instances: Iterable[Instance] = ()) -> MissingArtifacts:
    """Return the uncached artifacts of `instances`, or of all members of the stack if `instances` is empty."""
    missing = MissingArtifacts({}, set(), {})
    for instance in instances or get_members(stack_spec):
        build = get_build(instance, stack_spec)
        for lock_name in build.locks.values():
            for artifact in load_lock(instance.engine, lock_name):
                if not is_cached(artifact):
                    missing.jars.setdefault(artifact, instance.name)
        if build.jdk and not get_jdk_home(build.jdk).exists():
            missing.jdks.add(build.jdk)
        if build.client and not get_packages_path(build.client).exists():
            missing.clients.setdefault(build.client, instance.name)
    return missing


def provision_stack(stack_spec: StackSpec) -> None:
    validate_stack_spec(stack_spec)
    missing = find_missing_artifacts(stack_spec)
    if not missing:
        return
    if disk_error := directories.get_disk_space_error(directories.get_cache_directory(), missing.required_bytes):
        raise StackError(f"{disk_error}. Free disk space, or set CROSSBERG_CACHE to another disk")
    console = Console(stderr=True)
    console.print(f"Fetching into {directories.get_cache_directory()}", markup=False, highlight=False, soft_wrap=True)
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console) as progress, ThreadPoolExecutor(_MAX_CONCURRENT_DOWNLOADS) as pool:
        try:
            for future in as_completed([pool.submit(task) for task in _create_download_tasks(missing, progress)]):
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _create_download_tasks(missing: MissingArtifacts, progress: Progress) -> Iterable[Callable[[], None]]:
    def install_with_progress(label: str, fetch: Callable[[], None]) -> None:
        task_id = progress.add_task(label, total=None)
        fetch()
        progress.update(task_id, total=1, completed=1)

    for major_version in sorted(missing.jdks):
        yield partial(install_with_progress, f"JDK {major_version}", partial(fetch_jdk, major_version))
    for requirements, name in missing.clients.items():
        yield partial(install_with_progress, f"{name} (Python packages)", partial(fetch_python_packages, requirements))
    for name in dict.fromkeys(missing.jars.values()):
        jars = [jar for jar, owner in missing.jars.items() if owner == name]
        size = sum(jar.size for jar in jars)
        task_id = progress.add_task(f"{name} ({size / 1e6:.0f} MB)", total=size)
        for jar in sorted(jars, key=lambda jar: -jar.size):
            yield partial(fetch_artifact, jar, partial(progress.advance, task_id))
