"""The output of `list --platforms` and `list --platform`."""

from collections.abc import Iterator

from crossberg.platforms.releases import Platform, get_platforms
from crossberg.platforms.substitution import select_nearest_versions
from crossberg.report.formatting import format_version_list
from crossberg.stack import StackSpec, get_members

_COLUMNS = {"spark": "spark", "spark-iceberg": "spark", "trino": "trino", "presto": "presto", "hive": "hive"}
_LEGEND = (
    "A -> B: crossberg launches B instead of the release's A. ?: the version is not documented, so the engine is left "
    "out.\nAll are launched as upstream builds. `crossberg list --platform RELEASE` shows all components of one."
)


def format_platform_table() -> Iterator[str]:
    """Yield the lines of a table that has one row for each release."""
    rows = [
        ["release", *_COLUMNS],
        *(
            [platform.name, *(_format_version(platform, *column) for column in _COLUMNS.items())]
            for platform in get_platforms().values()
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
    yield from ("", _LEGEND)


def _format_version(platform: Platform, name: str, engine: str) -> str:
    if name not in platform.versions:
        return "?" if engine in platform.undocumented else "-"
    launched_version = select_nearest_versions(platform, engine).get(name, "left out")
    return " -> ".join(dict.fromkeys([platform.versions[name], launched_version]))


def format_platform_details(stack_spec: StackSpec) -> Iterator[str]:
    """Yield the lines that describe what `stack_spec`, which has a platform, launches."""
    platform = get_platforms()[str(stack_spec.platform)]
    for member in get_members(stack_spec):
        settings = [f"{key}={value}" for key, value in member.vendor_settings.items()]
        yield f"{member.name:10} {'; '.join([format_version_list(member.versions), *settings])}"
    yield f"{'catalog':10} {stack_spec.catalog}"
    yield f"{'source':10} {platform.source}"
