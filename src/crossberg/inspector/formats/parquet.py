"""Read Parquet files."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from crossberg.inspector.formats.arrow import ID_KEY, convert_table
from crossberg.inspector.formats.contents import BATCH_ROWS, NO_ID, Contents, format_codec_fact


def read_contents(data: bytes) -> Contents:
    # As nanoseconds, the INT96 timestamps of migrated files would overflow outside the years 1677 to 2262.
    file = pq.ParquetFile(pa.BufferReader(data), coerce_int96_timestamp_unit="us", pre_buffer=False)
    return convert_table(file.read(use_threads=False))


def read_batches(source: Any, ids: Collection[int]) -> Iterator[Contents]:
    """Read the columns with field ids in `ids`, plus the first column so that no batch has zero columns."""
    file = pq.ParquetFile(source, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=1 << 20)
    fields = list(file.schema_arrow)
    names = [f.name for f in fields if f is fields[0] or int((f.metadata or {}).get(ID_KEY, NO_ID)) in {*ids, NO_ID}]
    for batch in file.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
        yield convert_table(pa.Table.from_batches([batch]))


def read_facts(data: bytes) -> set[str]:
    footer = pq.read_metadata(pa.BufferReader(data))
    chunks = [footer.row_group(g).column(c) for g in range(footer.num_row_groups) for c in range(footer.num_columns)]
    # The only Parquet codec that Arrow reports as UNKNOWN is the older LZ4 with Hadoop framing.
    codecs = {format_codec_fact(chunk.compression.replace("UNKNOWN", "LZ4")) for chunk in chunks}
    results = {
        "row-groups": footer.num_row_groups > 1,
        "bloom-filter": any(chunk.bloom_filter_offset for chunk in chunks),
        "dictionary": any("DICTIONARY" in encoding for chunk in chunks for encoding in chunk.encodings),
        "shredded-variant": any("typed_value" in chunk.path_in_schema.split(".")[1:] for chunk in chunks),
    }
    return {fact for fact, is_true in results.items() if is_true} | (codecs if len(codecs) == 1 else set())
