"""Partition specs, sort orders and file formats."""

from dataclasses import dataclass

from crossberg.plan.types import Path, format_path

ALL_FORMATS = ("parquet", "orc", "avro")
TRANSFORMS = ("identity", "bucket", "truncate", "year", "month", "day", "hour")


@dataclass(frozen=True)
class PartitionField:
    transform: str
    sources: tuple[Path, ...]  # format v3 allows several
    width: int | None = None

    def __str__(self) -> str:
        arguments = ([str(self.width)] if self.width else []) + [format_path(path) for path in self.sources]
        return f"{self.transform}({', '.join(arguments)})"


@dataclass(frozen=True)
class SortField:
    """NULLs sort first when ascending and last when descending."""

    path: Path
    descending: bool = False

    def __str__(self) -> str:
        return format_path(self.path) + (" desc" if self.descending else "")
