"""Choose the versions to launch for a release, and describe how they differ from the vendor's."""

from collections.abc import Iterator, Mapping
from itertools import product, zip_longest

from packaging.version import Version

from crossberg.components.versions import get_builds
from crossberg.platforms.releases import Platform


def select_nearest_versions(platform: Platform, service: str) -> dict[str, str]:
    """Return the locked versions of `service` that are nearest to those of `platform`.

    Of two that are equally near, the newer is taken. The result is empty if `platform` has no version of `service`, or
    if no build has its major version. Trino's version is a single number, so any build can replace it.
    """
    vendor_versions = platform.get_versions(service)
    if not vendor_versions:
        return {}
    major_version = Version(vendor_versions[service]).release[:-1][:1]
    candidates = [
        dict(zip(vendor_versions, versions, strict=True))
        for build in get_builds(service)
        if Version(build.versions[service]).release[:-1][:1] == major_version
        for versions in product(*map(build.list_locked_versions, vendor_versions))
    ]
    return min(
        candidates,
        key=lambda candidate: [_compute_distance(candidate[name], vendor_versions[name]) for name in candidate],
        default={},
    )


def _compute_distance(candidate: str, target: str) -> tuple[int, int, bool, list[int]]:
    """Return a sort key: the first component that differs decides, and later ones favour the side facing `target`."""
    differences = [a - b for a, b in zip_longest(Version(candidate).release, Version(target).release, fillvalue=0)]
    index, difference = next(((i, d) for i, d in enumerate(differences) if d), (len(differences), 0))
    return -index, abs(difference), difference < 0, [d if difference > 0 else -d for d in differences[index + 1 :]]


def get_absence_reason(platform: Platform, engine: str) -> str | None:
    """Return why `engine` is left out of `platform`, which has it, or None if it is not."""
    if engine in platform.undocumented:
        return f"crossberg has no source for its version in {platform.name}. Give it with --use {engine}=VERSION"
    if engine in platform.versions and not select_nearest_versions(platform, engine):
        return (
            f"{platform.name} has {engine} {platform.versions[engine]}, and crossberg can launch no version of that "
            "series. Attach to your own with --stack"
        )
    return None


def describe_platform(platform: Platform) -> str:
    return (
        f"Release {platform.name} ({platform.title}). The engines that crossberg launches for it are upstream builds, "
        "without the vendor's patches."
    )


def describe_substitutions(
    platform: Platform, service: str, versions: Mapping[str, str], override_reason: str = "as requested"
) -> Iterator[str]:
    """Yield a sentence for each of the launched `versions` of `service` that `platform` does not have.

    `override_reason` explains a version that is not the nearest one.
    """
    nearest_versions = select_nearest_versions(platform, service)
    if service not in platform.versions:
        origin = "its version in {} is not documented" if service in platform.undocumented else "{} has no " + service
        yield f"{service} {versions[service]} was requested; {origin.format(platform.name)}."
    for name, vendor_version in platform.get_versions(service).items():
        if versions[name] != vendor_version:
            is_nearest = versions[name] == nearest_versions.get(name)
            reason = "the nearest version that crossberg ships" if is_nearest else override_reason
            yield f"{name} {vendor_version} of {platform.name} is replaced by {versions[name]}, {reason}."
    if service in platform.caveats and versions == nearest_versions:
        yield platform.caveats[service]
