"""Write lock files."""

from collections.abc import Iterable
from pathlib import Path

import tomlkit

from crossberg.artifacts.lockfile import Artifact, read_lock
from crossberg.artifacts.maven_cache import create_artifact
from crossberg.artifacts.maven_resolver import resolve_artifacts


def rewrite_lock(path: Path) -> None:
    """Resolve the roots of the lock file at `path` again, and replace its `[artifacts]` table."""
    lock = read_lock(path)
    versions = [name.rpartition("-")[2] for name in lock.names or [path.stem]]
    locks_by_roots = {(selected := lock.select_version(version)).roots: selected for version in versions}
    files = {name: file for selected in locks_by_roots.values() for name, file in resolve_artifacts(selected).items()}
    artifacts = [create_artifact(coordinate, file) for coordinate, file in files.items()]
    path.write_text(replace_artifact_table(path.read_text(), artifacts))


def format_lock(roots: Iterable[str], artifacts: Iterable[Artifact]) -> str:
    return replace_artifact_table(tomlkit.dumps({"roots": list(roots)}), artifacts)


def replace_artifact_table(lock_text: str, artifacts: Iterable[Artifact]) -> str:
    """Return `lock_text` with a new `[artifacts]` table. Other keys and their comments are preserved."""
    table = tomlkit.table()
    table.comment("written by crossberg.stack.relock")
    table.trivia.comment_ws = "  "
    table.update({str(artifact.coordinate): [artifact.size, artifact.sha256] for artifact in artifacts})
    document = tomlkit.parse(lock_text)
    document.pop("artifacts", None)
    document["artifacts"] = table
    return document.as_string()
