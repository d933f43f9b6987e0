"""The releases in `platforms.toml`, and their lookup by name."""

import re
from functools import cache

import msgspec

from crossberg import shipped
from crossberg.components import registry
from crossberg.components.versions import get_builds
from crossberg.errors import UsageError

# Other spellings of a release's name, as patterns and their replacements, applied in order.
_LABEL_REWRITES = {
    r"[\s_]+": "-",
    r"^(amazon|aws|google)-": "",
    r"^([a-z-]*[a-z])(?=[0-9])": r"\1-",
    r"-(latest|[0-9]{8}|(debian|ubuntu|rocky)[0-9]+)$": "",  # an image of EMR on EKS, or of Dataproc
    r"^(dataproc-[0-9]+\.[0-9]+)\.[0-9]+$": r"\1",  # its pages describe only minor versions
    r"(\.0)+$": "",
}


class Platform(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One release of a vendor."""

    name: str
    title: str
    source: str  # the URL of the vendor's page
    versions: dict[str, str]  # by `--use` name
    undocumented: tuple[str, ...] = ()  # engines of the release whose version is unknown
    catalog: str | None = None
    settings: dict[str, dict[str, str]] = {}  # by engine
    caveats: dict[str, str] = {}  # by engine: a known difference between the vendor's versions and the nearest ones

    @property
    def engines(self) -> list[str]:
        return [name for name in registry.get_engine_names() if name in (*self.versions, *self.undocumented)]

    def get_versions(self, service: str) -> dict[str, str]:
        """Return the vendor's versions of the components of `service`, which may be an engine."""
        return {name: self.versions[name] for name in get_builds(service)[0].versions if name in self.versions}


@cache
def get_platforms() -> dict[str, Platform]:
    tables = msgspec.toml.decode((shipped.ENGINES / "platforms.toml").read_bytes())
    return {name: msgspec.convert({"name": name, **table}, Platform) for name, table in tables.items()}


def find_platform(label: str) -> Platform | None:
    """Return the release that `label` names, in any usual spelling. `EMR 7.12` is emr-7.12.0."""
    key = _normalize_label(label)
    return next((platform for name, platform in get_platforms().items() if _normalize_label(name) == key), None)


def get_platform(label: str) -> Platform:
    """Return the release that `label` names, or raise `UsageError`."""
    if platform := find_platform(label):
        return platform
    # The most similar name is not suggested, since it would be a release with other versions.
    names = _list_vendor_releases(label) or get_platforms()
    raise UsageError(
        f"unknown release {label!r}; the choices are {', '.join(names)}. "
        "For another release, select its versions with --use, or attach to it with --stack."
    )


def is_release_label(text: str) -> bool:
    """Return whether `text` starts with the name of a known vendor. The release may be unknown."""
    return bool(_list_vendor_releases(text))


def _list_vendor_releases(label: str) -> list[str]:
    vendor = _normalize_label(label).partition("-")[0]
    return [name for name in get_platforms() if name.startswith(f"{vendor}-")]


def _normalize_label(label: str) -> str:
    label = label.strip().lower()
    for pattern, replacement in _LABEL_REWRITES.items():
        label = re.sub(pattern, replacement, label)
    return label
