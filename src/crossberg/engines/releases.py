"""The upstream release of an engine, which selects its SQL syntax."""

import re
import sys

from crossberg.components.instance import Instance
from crossberg.components.versions import get_builds

type Release = tuple[int, ...]

_RELEASE_PREFIX = re.compile(r"\d++(?:\.\d++)*+(?![A-Za-z])")
_NEWEST_RELEASE: Release = (sys.maxsize,)


def parse_release(version: str) -> Release:
    """Parse `version` without its vendor suffix, such as `-amzn-1`. A version with no number is the newest release."""
    match = _RELEASE_PREFIX.match(version)
    return tuple(map(int, match[0].split("."))) if match else _NEWEST_RELEASE


def get_engine_version(instance: Instance) -> str:
    return instance.versions.get(instance.engine) or get_builds(instance.engine)[0].versions[instance.engine]


def get_release(instance: Instance) -> Release:
    return parse_release(get_engine_version(instance))


def is_tested_release(instance: Instance) -> bool:
    """Return whether this project runs the release of `instance`: it has a shipped lock."""
    engine = instance.engine
    versions = (version for build in get_builds(engine) for version in build.list_locked_versions(engine))
    return get_release(instance) in map(parse_release, versions)
