"""Lock files: the Maven artifacts of one set of jars, with their checksums."""

from dataclasses import dataclass
from pathlib import Path

import msgspec


class LockFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One lock, or the locks in `names`. In `roots`, `${version}` is the version that a name ends in."""

    roots: tuple[str, ...]
    exclude: tuple[str, ...] = ()
    artifacts: dict[str, tuple[int, str]] = {}  # coordinate -> size and SHA-256, in class path order
    names: tuple[str, ...] = ()  # by default, the file's stem

    def select_version(self, version: str) -> LockFile:
        """Return the lock of `version`. A root with `${version}` must have no transitive dependencies."""
        roots = tuple(root.replace("${version}", version) for root in self.roots)
        if roots == self.roots:
            return self
        return LockFile(roots, self.exclude, {name: entry for name, entry in self.artifacts.items() if name in roots})


@dataclass(frozen=True)
class Coordinate:
    group: str
    name: str
    version: str
    packaging: str = "jar"
    classifier: str = ""

    def __str__(self) -> str:
        return (
            ":".join((self.group, self.name, self.version, self.packaging, self.classifier))
            .rstrip(":")
            .removesuffix(":jar")
        )

    @property
    def file_name(self) -> str:
        return "-".join(filter(None, (self.name, self.version, self.classifier))) + f".{self.packaging}"


@dataclass(frozen=True)
class Artifact:
    coordinate: Coordinate
    size: int
    sha256: str


def read_lock(path: Path) -> LockFile:
    return msgspec.toml.decode(path.read_bytes(), type=LockFile)
