"""The result type and helpers shared by all format readers."""

from dataclasses import dataclass
from decimal import Decimal

from crossberg.plan.types import Row, Struct
from crossberg.plan.values import EXACT

NO_ID = -1
BATCH_ROWS = 4096
NANOS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "millis": 10**6, "micros": 10**3, "nanos": 1}
_CODEC_SYNONYMS = {
    "deflate": "gzip",
    "zlib": "gzip",
    "none": "uncompressed",
    "null": "uncompressed",
    "lz4_raw": "lz4",
    "zstandard": "zstd",
}


@dataclass(frozen=True)
class Contents:
    """Canonical values in the file's own types: every timestamp is `timestamp`, and all bytes are `binary`."""

    schema: Struct
    rows: tuple[Row, ...]


def format_codec_fact(name: str) -> str:
    return f"codec:{_CODEC_SYNONYMS.get(name.lower(), name.lower())}"


def to_decimal(unscaled: int, scale: int) -> Decimal:
    return EXACT.scaleb(Decimal(unscaled), -scale)
