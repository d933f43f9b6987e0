"""Derives the Spark and Iceberg versions from the name of the runtime jar."""

import re
from contextlib import suppress

from crossberg.components.versions import format_versions, get_builds, select_build
from crossberg.errors import UsageError
from crossberg.importer.rules import MISSING_JAR_REASON
from crossberg.importer.settings import ImportedConfig

_JAR_KEYS = ("spark.jars.packages", "spark.jars")
_RUNTIME_JAR = re.compile(r"iceberg-spark-runtime-(\d+\.\d+)_[\d.]+[:-](\d+\.\d+\.\d+(?:-(?:amzn|SNAPSHOT)[\w-]*)?)?")
_BUNDLED_JAR = re.compile(r"iceberg-(spark3?-runtime|aws|gcp)|hadoop-aws|aws-java-sdk|awssdk|gcs-connector")


def extract_versions(config: ImportedConfig) -> dict[str, str]:
    """Remove the jar settings from `config`, and return the versions of the nearest available build."""
    jars = [jar.strip() for key in _JAR_KEYS for jar in config.settings["spark"].pop(key, "").split(",") if jar.strip()]
    versions: dict[str, str] = {}
    for jar in jars:
        name = jar.partition("?")[0].rpartition("/")[2].rpartition("@")[2]  # a URL can contain credentials
        if runtime := _RUNTIME_JAR.search(name):
            versions = _select_nearest_versions(runtime[1], runtime[2], config)
        else:
            config.record_skipped(
                name,
                "crossberg supplies its own copy where it is needed"
                if _BUNDLED_JAR.search(name)
                else MISSING_JAR_REASON,
            )
    return versions


def _select_nearest_versions(spark_release: str, iceberg_version: str | None, config: ImportedConfig) -> dict[str, str]:
    available = [build.versions for build in get_builds("spark")]
    for versions in available:
        if iceberg_version and versions["spark"].startswith(f"{spark_release}."):
            with suppress(UsageError):
                return select_build("spark", versions | {"spark-iceberg": iceberg_version}).versions

    def compute_distance(versions: dict[str, str]) -> tuple[int, int]:
        return _compute_version_distance(versions["spark"], spark_release), _compute_version_distance(
            versions["spark-iceberg"], iceberg_version
        ) if iceberg_version else 0

    nearest = min(available, key=compute_distance)
    config.notes.append(
        f"crossberg cannot launch Spark {spark_release} with Iceberg {iceberg_version or 'of an unknown version'}; "
        f"the nearest is {format_versions(nearest)}."
    )
    return nearest


def _compute_version_distance(*versions: str) -> int:
    first, second = (1000 * int(major) + int(minor) for major, minor, *_ in (text.split(".") for text in versions))
    return abs(first - second)
