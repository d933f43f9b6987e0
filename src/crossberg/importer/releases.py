"""Recognizes the label of a vendor's release, and bases the stack file on that release."""

import re
from typing import Any

from crossberg.importer.rules import CLUSTER_REASON
from crossberg.importer.settings import ImportedConfig
from crossberg.platforms.releases import Platform, find_platform
from crossberg.platforms.substitution import describe_platform, describe_substitutions, select_nearest_versions

_SEPARATOR = r"""[\s\\=:"']+"""  # between an option or a JSON key and its value
# By the prefix of the release's name. A suffix such as `-latest` or `-debian12` is not part of the name.
_LABEL_PATTERNS = {
    "": re.compile(rf"(?i)(-{{0,2}}release[-_]?label){_SEPARATOR}(emr-(?:spark-)?\d{{1,3}}(?:\.\d{{1,3}}){{1,2}})"),
    "glue-": re.compile(rf"(?i)(-{{0,2}}glue[-_]?version){_SEPARATOR}(\d{{1,3}}\.\d{{1,3}})"),
    "dataproc-": re.compile(rf"(?i)(-{{0,2}}image[-_]?version){_SEPARATOR}(\d{{1,3}}\.\d{{1,3}})"),
}
# Other scripts have an image version too, such as that of a Docker image.
_DATAPROC_CONTEXT = re.compile(r"(?i)dataproc|software_?config")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(#|//).*")


def find_release_labels(text: str) -> list[tuple[str, str]]:
    """Return the option or key, and the release's name, of each label in `text`, the content of an input file."""
    text = _COMMENT_LINE.sub("", text)
    return [
        (key, prefix + version.lower())
        for prefix, pattern in _LABEL_PATTERNS.items()
        if prefix != "dataproc-" or _DATAPROC_CONTEXT.search(text)
        for key, version in pattern.findall(text)
    ]


def select_platform(config: ImportedConfig) -> Platform | None:
    """Return the release of the last label in `config`, and add notes on it."""
    if not config.release_labels:
        return None
    label = config.release_labels[-1][1]
    if len({other_label for _, other_label in config.release_labels}) > 1:
        config.notes.append(f"The input files name more than one release; the last, {label}, is used.")
    if not (platform := find_platform(label)):
        config.notes.append(
            f"The release {label} is not in `crossberg list --platforms`, so its versions were not imported."
        )
        return None
    keys = {key for key, _ in config.release_labels}
    if names := [name for name in config.skipped.pop(CLUSTER_REASON, ()) if name not in keys]:
        config.skipped[CLUSTER_REASON] = names
    config.notes.append(describe_platform(platform))
    return platform


def apply_platform(platform: Platform, engines: dict[str, dict[str, Any]], config: ImportedConfig) -> None:
    """Remove from the `engines` tables what `platform` supplies, and add a note for each substitution."""
    for engine, table in engines.items():
        nearest_versions, versions = select_nearest_versions(platform, engine), table.get("versions", {})
        # A runtime jar's name gives only the series of Spark.
        if nearest_versions and versions.get(engine, "").split(".")[:2] == nearest_versions[engine].split(".")[:2]:
            del versions[engine]
        if nearest_versions:
            config.notes += describe_substitutions(platform, engine, nearest_versions | versions)
