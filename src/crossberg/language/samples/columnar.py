"""Read the records of Parquet files, Arrow tables and pandas DataFrames."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from crossberg.language.samples.records import Record, RecordError
from crossberg.language.validation import validate_row_count
from crossberg.plan.limits import MAX_TOTAL_LITERAL_LENGTH, check_limit
from crossberg.plan.types import Struct

if TYPE_CHECKING:
    import pandas as pd

_NANOSECOND_YEARS = range(1678, 2262)  # the years that 64 bits of nanoseconds can hold


def read_parquet(path: Path, schema: Struct) -> list[Record]:
    try:
        # By default, an INT96 timestamp such as 9999-12-31 overflows without an error.
        with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
            validate_row_count(file.metadata.num_rows, schema, "the file")
            size = sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups))
            check_limit(size, MAX_TOTAL_LITERAL_LENGTH, "the uncompressed size in bytes")
            table = file.read()
            int96_names = {column.path for column in file.schema if column.physical_type == "INT96"}
        columns = [
            _restore_nanoseconds(path, name, column) if name in int96_names else _list_values(column)
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
    except (pa.ArrowException, OverflowError) as error:
        raise RecordError(f"cannot read it as Parquet: {error}") from None
    return _create_records(table.column_names, columns)


def _restore_nanoseconds(path: Path, name: str, microseconds: pa.ChunkedArray) -> list[object]:
    with pq.ParquetFile(path) as file:
        nanoseconds = file.read([name]).column(0).to_pylist()
    return [
        precise if value and value.year in _NANOSECOND_YEARS else value
        for value, precise in zip(microseconds.to_pylist(), nanoseconds, strict=True)
    ]


def read_arrow(frame: object, schema: Struct) -> list[Record]:
    try:
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise RecordError(f"cannot read a {type(frame).__name__} as a table: {error}") from None
    validate_row_count(table.num_rows, schema, "the data")
    return _create_records(table.column_names, map(_list_values, table.columns))


def _list_values(column: pa.ChunkedArray | pa.Array) -> list[object]:
    has_nanoseconds = column.type == pa.time64("ns")  # which `datetime.time` cannot hold
    return list((column.cast(pa.string()) if has_nanoseconds else column).to_pylist())


def read_dataframe(frame: pd.DataFrame, schema: Struct) -> list[Record]:
    """Read the columns and the named index levels. Whatever pandas counts as missing is NULL, including NaN."""
    validate_row_count(len(frame), schema, "the data")
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    return _create_records(map(str, frame.columns), (_list_series(series) for _, series in frame.items()))


def _list_series(series: pd.Series[Any]) -> list[object]:
    return [None if is_missing else value for value, is_missing in zip(series.tolist(), series.isna(), strict=True)]


def _create_records(names: Iterable[str], columns: Iterable[Sequence[object]]) -> list[Record]:
    header = tuple(names)
    return [Record(header, values) for values in zip(*columns, strict=True)]
