"""Load sample data as rows of a table. pandas and pyarrow are imported only for the sources that need them."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Protocol, runtime_checkable

from crossberg.language.samples.conversion import ConversionError, convert_struct
from crossberg.language.samples.records import Record, RecordError, collect_records, find_field_indexes
from crossberg.language.samples.text_files import decode_text, read_csv, read_json_lines
from crossberg.language.validation import validate_row_count
from crossberg.plan.limits import MAX_TOTAL_LITERAL_LENGTH, check_limit
from crossberg.plan.steps import Rows
from crossberg.plan.types import InvalidPlanError, Struct, format_path

_CSV_SUFFIXES = (".csv", ".tsv", ".txt")
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".json")
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


@runtime_checkable
class Frame(Protocol):
    """A pandas DataFrame, an Arrow table, or anything else that exports Arrow record batches."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def load_file(path: Path, schema: Struct) -> Rows:
    """Load a CSV, JSON Lines or Parquet file as one or more rows with all the columns of `schema`.

    Raises:
        InvalidPlanError: The file is unreadable or too large, or a value does not fit. The message starts with `path`.
    """
    return _load_rows(str(path), lambda: _read_file(path, schema), schema)


def load_frame(frame: Frame, schema: Struct) -> Rows:
    """Load a pandas DataFrame or an Arrow table, like `load_file`."""
    import pandas as pd

    from crossberg.language.samples.columnar import read_arrow, read_dataframe

    if isinstance(frame, pd.DataFrame):
        return _load_rows("the DataFrame", lambda: read_dataframe(frame, schema), schema)
    return _load_rows("the Arrow table", lambda: read_arrow(frame, schema), schema)


def _read_file(path: Path, schema: Struct) -> Iterable[Record]:
    suffix = path.suffix.lower()
    if path.is_dir():
        raise RecordError("it is a directory. Name one file.")
    check_limit(path.stat().st_size, MAX_TOTAL_LITERAL_LENGTH, "the file size in bytes")
    if suffix in _CSV_SUFFIXES:
        return read_csv(decode_text(path.read_bytes()), schema)
    if suffix in _JSON_LINES_SUFFIXES:
        return read_json_lines(decode_text(path.read_bytes()))
    if suffix in _PARQUET_SUFFIXES:
        from crossberg.language.samples.columnar import read_parquet

        return read_parquet(path, schema)
    raise RecordError(f"the file type {suffix!r} is not supported. Use .csv, .tsv, .jsonl or .parquet.")


def _load_rows(source_name: str, read_records: Callable[[], Iterable[Record]], schema: Struct) -> Rows:
    try:
        records = collect_records(read_records())
        if not records:
            raise RecordError("it has no rows")
        validate_row_count(len(records), schema, "the data")
        return _convert_records(records, schema)
    except OSError as error:
        raise InvalidPlanError(f"{source_name}: {error.strerror or error}") from None
    except InvalidPlanError as error:
        line = error.line if isinstance(error, RecordError) else None
        raise InvalidPlanError(f"{source_name}{f':{line}' if line else ''}: {error}") from None


def _convert_records(records: list[Record], schema: Struct) -> Rows:
    get_indexes = cache(lambda names: find_field_indexes(names, schema))
    rows = []
    for row_number, record in enumerate(records, 1):
        try:
            rows.append(convert_struct(dict(zip(get_indexes(record.names), record.values, strict=True)), schema))
        except ConversionError as error:
            location = f"row {row_number}, column {format_path(error.path)!r}"
            raise RecordError(f"{location}: {error.problem}", record.line) from None
        except InvalidPlanError as error:
            raise RecordError(str(error), record.line) from None
    return Rows(schema, tuple(rows))
