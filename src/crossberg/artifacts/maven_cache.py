"""Fetch locked Maven artifacts into the cache."""

import hashlib
import os
import tarfile
from collections.abc import Callable
from pathlib import Path

from crossberg import directories
from crossberg.artifacts import cache
from crossberg.artifacts.lockfile import Artifact, Coordinate
from crossberg.errors import StackError

# A file gets this mtime once its checksum is verified, so later runs hash only the files that have changed.
_VERIFIED_MTIME = 1_000_000_000


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def create_artifact(coordinate: Coordinate, file: Path) -> Artifact:
    return Artifact(coordinate, file.stat().st_size, compute_sha256(file))


def get_artifact_path(artifact: Artifact) -> Path:
    return directories.get_cache_directory() / "maven" / artifact.coordinate.group / artifact.coordinate.file_name


def is_cached(artifact: Artifact) -> bool:
    path = get_artifact_path(artifact)
    if not path.exists() or path.stat().st_size != artifact.size:
        return False
    return path.stat().st_mtime == _VERIFIED_MTIME or _verify_checksum(path, artifact)


def discard_if_corrupt(artifact: Artifact) -> bool:
    """Hash the cached file regardless of its size and mtime. Delete it and return True if it is corrupt."""
    path = get_artifact_path(artifact)
    is_corrupt = path.exists() and compute_sha256(path) != artifact.sha256
    if is_corrupt:
        path.unlink()
    return is_corrupt


def fetch_artifact(artifact: Artifact, report_progress: Callable[[int], None]) -> None:
    from crossberg.artifacts.maven import download_artifact  # slow to import, and most runs download nothing

    def download_verified_file(staging_directory: Path) -> Path:
        file = staging_directory / artifact.coordinate.file_name
        download_artifact(artifact.coordinate, file, report_progress)
        if not _verify_checksum(file, artifact):
            raise StackError(
                f"the download of {artifact.coordinate} is corrupt: its SHA-256 is {compute_sha256(file)}, "
                f"expected {artifact.sha256}. The file was discarded; retry, or check CROSSBERG_MAVEN_MIRROR"
            )
        return file

    cache.ensure_entry(get_artifact_path(artifact), download_verified_file, lambda _: is_cached(artifact))


def get_usable_path(artifact: Artifact) -> Path:
    """Return the cached jar, or the extracted root directory of a cached archive."""
    if artifact.coordinate.packaging == "jar":
        return get_artifact_path(artifact)

    def extract_archive(staging_directory: Path) -> Path:
        with tarfile.open(get_artifact_path(artifact)) as archive:
            archive.extractall(staging_directory)
        (root_directory,) = staging_directory.iterdir()
        return root_directory

    return cache.ensure_entry(directories.get_cache_directory() / "unpacked" / artifact.sha256[:16], extract_archive)


def _verify_checksum(path: Path, artifact: Artifact) -> bool:
    is_valid = compute_sha256(path) == artifact.sha256
    if is_valid:
        os.utime(path, (_VERIFIED_MTIME, _VERIFIED_MTIME))
    return is_valid
