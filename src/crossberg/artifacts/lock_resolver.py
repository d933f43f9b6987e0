"""Load a lock by name: a shipped lock, a lock generated once for another version, or a user's jar."""

import re
import shutil
import sys
from pathlib import Path

from packaging.version import Version

from crossberg import directories
from crossberg.artifacts import cache, maven_cache
from crossberg.artifacts.lockfile import Artifact, Coordinate, LockFile, read_lock
from crossberg.components import registry
from crossberg.components.versions import parse_jar_path
from crossberg.errors import UsageError

_LOCK_NAME = re.compile(r"([^/]+)-(\d[\d.]*|/.*)", re.DOTALL)  # ends in a version, or in the path of a user's jar


def load_lock(service: str, lock_name: str) -> tuple[Artifact, ...]:
    """Return the artifacts of `lock_name` in class path order, generating the lock if it is not shipped."""
    if (jar := parse_jar_path(lock_name)) and Path(lock_name).is_absolute():
        return (_add_to_cache(Coordinate("own", jar.stem, maven_cache.compute_sha256(jar)[:12]), jar),)
    artifacts = (find_shipped_lock(service, lock_name) or _resolve_lock(service, lock_name)).artifacts
    return tuple(Artifact(Coordinate(*name.split(":")), size, sha256) for name, (size, sha256) in artifacts.items())


def find_shipped_lock(service: str, lock_name: str) -> LockFile | None:
    path = registry.get_content_directory(service) / "locks" / f"{lock_name}.toml"
    return read_lock(path) if path.exists() else read_shipped_locks(service).get(lock_name)


def read_shipped_locks(service: str) -> dict[str, LockFile]:
    """Return all shipped locks of `service`, by name."""
    files = {path.stem: read_lock(path) for path in (registry.get_content_directory(service) / "locks").glob("*.toml")}
    return {
        name: lock.select_version(_split_lock_name(name)[1])
        for stem, lock in files.items()
        for name in lock.names or [stem]
    }


def _resolve_lock(service: str, lock_name: str) -> LockFile:
    """Derive a lock from the nearest shipped lock of its family, with the version that `lock_name` ends in."""
    family, version = _split_lock_name(lock_name)
    shipped_locks = {_split_lock_name(name): lock for name, lock in read_shipped_locks(service).items()}
    candidates = sorted(
        (Version(shipped_version), shipped_version, lock)
        for (shipped_family, shipped_version), lock in shipped_locks.items()
        if shipped_version and shipped_family == family
    )
    if not candidates:
        raise UsageError(f"cannot generate lock {lock_name}: {service} has no shipped lock of the family {family}")
    if version.startswith("/"):  # a companion of a user's jar, whose version is unknown
        return candidates[-1][2]
    _, template_version, template = next(
        (candidate for candidate in reversed(candidates) if candidate[0] <= Version(version)), candidates[0]
    )

    def generate_lock(staging_directory: Path) -> Path:
        from crossberg.artifacts.lock_writer import format_lock  # slow to import, and most runs use shipped locks

        print(f"Resolving the jars of {service}: {lock_name}", file=sys.stderr)
        version_pattern = rf":{re.escape(template_version)}(?=:|$)"
        roots = tuple(re.sub(version_pattern, f":{version}", root) for root in template.roots)
        files = _fetch_dependencies(LockFile(roots, template.exclude), staging_directory)
        artifacts = [_add_to_cache(coordinate, file) for coordinate, file in files.items()]
        (lock_path := staging_directory / "lock.toml").write_text(format_lock(roots, artifacts))
        return lock_path

    cached_lock = directories.get_cache_directory() / "locks" / service / f"{lock_name}.toml"
    return read_lock(cache.ensure_entry(cached_lock, generate_lock))


def _split_lock_name(lock_name: str) -> tuple[str, str]:
    match = _LOCK_NAME.fullmatch(lock_name)
    return (match[1], match[2]) if match else (lock_name, "")


def _fetch_dependencies(lock: LockFile, staging_directory: Path) -> dict[Coordinate, Path]:
    from crossberg.artifacts import maven, maven_resolver  # slow to import, and most runs use shipped locks

    if lock.exclude != ("*:*",):
        return maven_resolver.resolve_artifacts(lock)
    files = {root: staging_directory / root.file_name for root in (Coordinate(*text.split(":")) for text in lock.roots)}
    for root, file in files.items():  # no transitive dependencies, so Maven is not required
        maven.download_artifact(root, file, lambda _: None)
    return files


def _add_to_cache(coordinate: Coordinate, file: Path) -> Artifact:
    artifact = maven_cache.create_artifact(coordinate, file)
    cache.ensure_entry(
        maven_cache.get_artifact_path(artifact),
        lambda staging_directory: Path(shutil.copyfile(file, staging_directory / file.name)),
        lambda _: maven_cache.is_cached(artifact),
    )
    return artifact
