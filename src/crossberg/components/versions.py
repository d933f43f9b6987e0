"""The version combinations that a service supports, from its `versions.toml`."""

import hashlib
import re
import zipfile
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import msgspec
from packaging.specifiers import SpecifierSet

from crossberg.components import registry
from crossberg.errors import UsageError

_RELEASE = re.compile(r"\d+(\.\d+)*")
_USER_JAR = re.compile(r"(.*\.jar)(#[0-9a-f]{12})?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Build:
    versions: dict[str, str]  # by `--use` name
    jdk: int | None = None
    fallback_jdk: int | None = None  # for a platform on which `jdk` is not available
    locks: dict[str, str] = field(default_factory=dict)  # part name -> lock file name in locks/
    client: tuple[str, ...] = ()  # Python requirements, which are fetched into the cache
    settings: dict[str, str] = field(default_factory=dict)  # added to those of settings.properties
    fits: dict[str, str] = field(default_factory=dict)  # the range of other versions that this build can launch
    own_jar: dict[str, str] = field(default_factory=dict)  # `--use` name -> the part that a user's jar replaces
    locked: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the other versions that have shipped locks

    def list_locked_versions(self, name: str) -> tuple[str, ...]:
        """Return the versions of the component `name` that this build launches from shipped locks."""
        return (self.versions[name], *self.locked.get(name, ()))


class _VersionsFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    build: tuple[Build, ...]
    others: str = ""  # the reason why other versions are unsupported


@cache
def _load_versions_file(service: str) -> _VersionsFile:
    return msgspec.toml.decode(
        (registry.get_content_directory(service) / "versions.toml").read_bytes(), type=_VersionsFile
    )


def get_builds(service: str) -> tuple[Build, ...]:
    """Return the builds of `service` in order of preference. The first is the default."""
    return _load_versions_file(service).build


def select_build(service: str, versions: dict[str, str]) -> Build:
    """Return the first compatible build that has locks for the most of `versions`, set to `versions`."""
    compatible_builds = [
        build for build in get_builds(service) if all(_is_compatible(build, *pair) for pair in versions.items())
    ]
    if not compatible_builds:
        supported_versions = "; ".join(
            dict.fromkeys(_format_supported_versions(build) for build in get_builds(service))
        )
        reason = _load_versions_file(service).others
        raise UsageError(
            f"cannot start {format_versions(versions)}; the choices are: {supported_versions}. {reason}".strip()
        )
    build = max(
        compatible_builds,
        key=lambda build: sum(version in build.list_locked_versions(name) for name, version in versions.items()),
    )
    for name, version in versions.items() - build.versions.items():
        build = (
            _override_jar(build, name, jar)
            if (jar := parse_jar_path(version))
            else _override_version(build, name, version)
        )
    return build


def parse_jar_path(version: str) -> Path | None:
    match = _USER_JAR.fullmatch(version)
    return Path(match[1]).expanduser().absolute() if match else None


def format_versions(versions: dict[str, str]) -> str:
    return " ".join(f"{name}={version}" for name, version in versions.items())


def _is_compatible(build: Build, name: str, version: str) -> bool:
    if parse_jar_path(version):
        return name in build.own_jar
    in_range = name in build.fits and _RELEASE.fullmatch(version) and version in SpecifierSet(build.fits[name])
    return bool(in_range) or build.versions.get(name) == version


def _format_supported_versions(build: Build) -> str:
    return " ".join(name + build.fits.get(name, f"={version}") for name, version in build.versions.items())


def _override_version(build: Build, name: str, version: str) -> Build:
    """Set `name` to `version`, also in the lock names and client requirements that end in the old version."""

    def replace_suffix(text: str) -> str:
        return re.sub(rf"(?<=[-=]){re.escape(build.versions[name])}$", version, text)

    locks = {part: replace_suffix(lock) for part, lock in build.locks.items()}
    client = tuple(map(replace_suffix, build.client))
    return replace(build, versions=build.versions | {name: version}, locks=locks, client=client)


def _override_jar(build: Build, name: str, jar: Path) -> Build:
    """Use `jar` for `name`. The version is its path and digest, so no finding matches and a rebuilt jar differs."""
    try:
        with zipfile.ZipFile(jar) as archive:
            is_iceberg = "org/apache/iceberg/Table.class" in archive.namelist()
        version = f"{jar}#{hashlib.sha256(jar.read_bytes()).hexdigest()[:12]}"
    except (OSError, zipfile.BadZipFile) as error:
        raise UsageError(f"cannot use {jar} as {name}: {getattr(error, 'strerror', None) or error}") from None
    if not is_iceberg:
        raise UsageError(f"cannot use {jar} as {name}: it is not an Iceberg runtime jar (Table.class is missing)")
    return replace(build, versions=build.versions | {name: version}, locks=build.locks | {build.own_jar[name]: version})
