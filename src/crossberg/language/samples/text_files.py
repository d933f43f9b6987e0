"""Read the records of CSV and JSON Lines files."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from crossberg.language.samples.conversion import CsvText, parse_json
from crossberg.language.samples.records import Record, RecordError, find_field_indexes
from crossberg.plan.limits import MAX_LITERAL_LENGTH
from crossberg.plan.types import STRING, InvalidPlanError, Struct

_DELIMITERS = ",;\t|"
_NULL_MARKERS = frozenset({"NULL", "null", "\\N"})
_QUOTED_NULL_MARKER = re.compile("|".join(f'"{re.escape(marker)}"' for marker in _NULL_MARKERS))
_EXCEL_DELIMITER_LINE = re.compile(r"sep=.\s*", re.IGNORECASE)


def decode_text(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise RecordError(
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}. "
            "Save the file as UTF-8 (in Excel, as 'CSV UTF-8').",
            error.object.count(b"\n", 0, error.start) + 1,
        ) from None


def read_json_lines(text: str) -> Iterator[Record]:
    for line_number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            parsed = parse_json(line)
        except ValueError as error:
            raise RecordError(f"{error}. JSON Lines has one complete object on each line.", line_number) from None
        if not isinstance(parsed, dict):
            raise RecordError("expected a JSON object. JSON Lines has one object on each line.", line_number)
        yield Record(tuple(parsed), tuple(parsed.values()), line_number)


@dataclass(frozen=True)
class _CsvDialect:
    delimiter: str
    is_padded: bool  # the header has blanks around its names, so blanks around values are not data

    def create_reader(self, lines: Iterator[str]) -> Iterator[list[str]]:
        """Return a reader that gives None for an empty field without quotes."""
        return csv.reader(
            lines, delimiter=self.delimiter, quoting=csv.QUOTE_NOTNULL, skipinitialspace=self.is_padded, strict=True
        )

    def parse_fields(self, fields: list[str], source: str) -> list[CsvText | None]:
        """Apply the rules that depend on whether a field has quotes in `source`, the text of its record."""
        if self.is_padded:
            fields = [f if f is None or f'"{f}"' in source else f.strip() for f in fields]
        if _NULL_MARKERS.isdisjoint(fields):
            return [None if field is None else CsvText(field) for field in fields]
        unquoted = next(self.create_reader(iter([_QUOTED_NULL_MARKER.sub('""', source)])))
        return [
            None if field is None or (field in _NULL_MARKERS and unquoted_field) else CsvText(field)
            for field, unquoted_field in zip(fields, unquoted, strict=True)
        ]


def read_csv(text: str, schema: Struct) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LITERAL_LENGTH))
    lines = io.StringIO(text, newline="")
    for header_line, header in enumerate(lines, 1):  # noqa: B007
        if header.strip(f"{_DELIMITERS} \r\n") and not _EXCEL_DELIMITER_LINE.fullmatch(header):
            break
    else:
        return
    dialect = _detect_dialect(header, schema)
    is_fully_quoted = _quotes_every_field(text, lines.tell(), dialect.delimiter)
    records = _split_records(chain([header], lines), header_line, dialect)
    header_fields = [(name or "").strip() for name in next(records)[1]]
    while header_fields and not header_fields[-1]:  # Excel saves empty columns that were once used
        header_fields.pop()
    names = _validate_header(tuple(header_fields), schema, header_line)
    # A writer that quotes even numbers also writes NULL as "".
    has_quoted_nulls = is_fully_quoted and any(
        schema.fields[i].type != STRING for i in find_field_indexes(names, schema)
    )
    blank_line = None
    for line, fields, source in records:
        if not source.strip(f"{dialect.delimiter} \t\r\n"):
            blank_line = line
            continue
        if blank_line and len(names) == 1:
            raise RecordError("a blank line in a file of one column is ambiguous. Write NULL or remove it.", blank_line)
        if len(fields) < len(names) or any(field and field.strip() for field in fields[len(names) :]):
            raise RecordError(
                f"the header has {len(names)} fields, and this row has {len(fields)}. "
                f"A value that contains {dialect.delimiter!r} needs double quotes.",
                line,
            )
        values = dialect.parse_fields(fields, source)[: len(names)]
        yield Record(names, [value or None for value in values] if has_quoted_nulls else values, line)


def _quotes_every_field(text: str, start: int, delimiter: str) -> bool:
    field = r'"(?:[^"]++|"")*+"'
    return bool(re.compile(rf"(?:\s*+{field}(?:{re.escape(delimiter)}{field})*+)*+\s*").fullmatch(text, start))


def _detect_dialect(header: str, schema: Struct) -> _CsvDialect:
    """Choose the delimiter that splits `header` into the most column names of `schema`."""
    column_names = {name.lower() for name in schema.names}

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        names = header.split(delimiter)
        return sum(name.strip(' "\r\n').lower() in column_names for name in names), len(names)

    delimiter = max(_DELIMITERS, key=score_delimiter)
    return _CsvDialect(delimiter, any(name != name.strip() for name in header.rstrip("\r\n").split(delimiter)))


def _split_records(lines: Iterator[str], line: int, dialect: _CsvDialect) -> Iterator[tuple[int, list[str], str]]:
    """Yield the first line number, the fields and the text of each record. `line` is the number of the first line."""
    consumed: list[str] = []

    def track_lines() -> Iterator[str]:
        for text in lines:
            consumed.append(text)
            yield text

    try:
        for fields in dialect.create_reader(track_lines()):
            yield line, fields, "".join(consumed)
            line += len(consumed)
            consumed.clear()
    except csv.Error as error:
        raise RecordError(f'invalid CSV: {error}. Inside double quotes, write a double quote as "".', line) from None


def _validate_header(names: tuple[str, ...], schema: Struct, line: int) -> tuple[str, ...]:
    if "" in names:
        raise RecordError(
            f"field {names.index('') + 1} of the header has no name. If it is a pandas index, save with index=False.",
            line,
        )
    try:
        find_field_indexes(names, schema)
    except InvalidPlanError as error:
        raise RecordError(f"the first line must be a header of the table's column names: {error}", line) from None
    return names
