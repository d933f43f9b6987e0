"""Read and write run files."""

import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import msgspec
from msgspec.structs import replace

from crossberg.errors import StackError, UsageError
from crossberg.results.records import FORMAT, Cell, End, Record, Run

RUN_FILE = "run.jsonl"
_ENCODER = msgspec.json.Encoder()


@dataclass(frozen=True)
class Results:
    run: Run
    cells: list[Cell]
    end: End | None

    @cached_property
    def incomplete(self) -> str | None:
        """The reason why the run is incomplete, or None."""
        if self.end is None or len(self.cells) < self.run.planned_cells:
            return f"it stopped after {len(self.cells)} of {self.run.planned_cells} cells"
        if error_count := sum(cell.incomplete for cell in self.cells):
            return f"{error_count} of its cells had a harness error"
        return next((cell.describe_unsent_statement() for cell in self.cells if cell.unfinished), None)

    @property
    def no_comparison_reason(self) -> str | None:
        """Why this run compared nothing, if so. A file that plans no cell, such as an empty shard, has no reason."""
        if self.incomplete or not self.cells:
            return None
        if not any(cell.evaluated for cell in self.cells):
            return "every cell is blocked"
        if all(cell.verdict == "blocked" and not cell.compared for cell in self.cells) and any(
            cell.reader for cell in self.cells
        ):
            return "its writes stopped before any read"
        has_unrecorded = any(failure.unrecorded for cell in self.cells for failure in cell.failures)
        read_cells = [cell for cell in self.cells if cell.reader]
        if has_unrecorded and not any(cell.compared or cell.verdict == "pass" for cell in read_cells or self.cells):
            return "the engines lack a feature that its scenarios need"
        if self.run.baseline_overlap == 0:
            return f"the baseline {self.run.baseline} has a result for none of its cells"
        return None

    @property
    def exit_code(self) -> int:
        if self.incomplete:
            return 3
        if any(cell.unexpected for cell in self.cells) or (self.end and self.end.problems):
            return 1
        return 3 if self.no_comparison_reason else 0


class _Header(msgspec.Struct):
    record: str
    format: int


def append_records(directory: Path, *records: Record) -> None:
    with _convert_write_errors(directory / RUN_FILE), (directory / RUN_FILE).open("ab") as file:
        file.write(_ENCODER.encode_lines(records))


def write_results(directory: Path, results: Results) -> None:
    """Replace the run file in `directory` atomically."""
    directory.mkdir(parents=True, exist_ok=True)
    temporary_path = directory / f"{RUN_FILE}.partial"
    with _convert_write_errors(temporary_path):
        temporary_path.write_bytes(_ENCODER.encode_lines([results.run, *results.cells, *filter(None, [results.end])]))
    temporary_path.replace(directory / RUN_FILE)


@contextmanager
def _convert_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StackError(f"cannot write {path}: {error.strerror}") from None


def json_schema() -> dict[str, Any]:
    return msgspec.json.schema(Record)


def is_run_file(path: Path) -> bool:
    """Return whether `path` is a regular file that starts with a `run` record of any format."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            return msgspec.json.decode(file.readline(), type=_Header).record == "run"
        except msgspec.DecodeError:
            return False


def read(path: Path) -> Results:
    """Read the run file at `path`, or the one in the directory `path`."""
    path = path / RUN_FILE if path.is_dir() else path
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            records = _decode_records(file, path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    run, *rest = records
    end = rest.pop() if rest and isinstance(rest[-1], End) else None
    cells = [record for record in rest if isinstance(record, Cell)]
    if not isinstance(run, Run) or len(cells) < len(rest):
        raise UsageError(f"{path} is not one run: it must contain a `run` record, cells and an `end` record, in order")
    for cell_id, record_count in Counter(cell.id for cell in cells).most_common(1):
        if record_count > 1:
            raise UsageError(f"the cell {cell_id} is recorded {record_count} times, in {path}")
    assert end is None or isinstance(end, End)
    return _migrate_results(Results(run, cells, end))


def _decode_records(file: TextIO, path: Path) -> list[Record]:
    """Decode one line at a time, since the text of a large run takes as much memory as its records."""
    first_line = file.readline()
    try:
        header = msgspec.json.decode(first_line, type=_Header)
    except msgspec.DecodeError:
        raise UsageError(f"{path} is not a crossberg run file: its first line is not a `run` record") from None
    if header.format != FORMAT:
        raise UsageError(f"{path} has format {header.format}, and this crossberg reads {FORMAT}: upgrade crossberg")
    decoder = msgspec.json.Decoder(Record)
    records: list[Record] = []
    for line_number, line in enumerate(chain([first_line], file), 1):
        try:
            if not line.isspace():
                records.append(decoder.decode(line))
        except msgspec.DecodeError as error:
            if line.endswith("\n") or not records:  # a truncated last line means an interrupted run
                raise UsageError(f"{path}:{line_number}: {error}") from None
    return records


def _migrate_results(results: Results) -> Results:
    """Fill in `Run.exhaustive` and `Cell.selector`, which older run files have only as command-line text."""
    if results.run.exhaustive is not None:
        return results
    exhaustive = any("tag exhaustive" in argument for argument in results.run.selection)
    parse_selector = cache(_parse_selector)  # without its options, the command is the same for a variant's cells
    cells = [
        replace(cell, selector=cell.selector or parse_selector(cell.rerun.rsplit(" --engines ", 1)[0]))
        for cell in results.cells
    ]
    return Results(replace(results.run, exhaustive=exhaustive), cells, results.end)


def _parse_selector(rerun_command: str) -> str | None:
    """Return the first argument of a `crossberg run` command, or None for any other or malformed command."""
    lexer = shlex.shlex(rerun_command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        program, command, selector = islice(lexer, 3)
    except ValueError:
        return None
    return selector if (program, command) == ("crossberg", "run") else None
