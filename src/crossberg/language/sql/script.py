"""Split a scenario file into statements and directives, and expand its includes."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from crossberg.errors import UsageError
from crossberg.language.sql.comments import Directive, Label, parse_comment
from crossberg.language.sql.files import find_files, read_sql_file
from crossberg.language.sql.tokens import StatementError
from crossberg.plan.limits import check_limit
from crossberg.plan.sources import SourceLocation
from crossberg.plan.types import InvalidPlanError

MAX_INCLUDE_DEPTH = 16
MAX_FILE_COUNT = 1_000  # a file counts each time that it is included
MAX_TOTAL_LENGTH = 10_000_000  # in characters, of all files

_STANDARD_QUOTED = r"""'[^']*+'|"[^"]*+\""""
_HIVE_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|`[^`]*+`"""
_QUOTED = {"hive": _HIVE_QUOTED, "spark": rf"[rR](?:{_STANDARD_QUOTED})|{_HIVE_QUOTED}"}
_PYTHON_BLOCK = re.compile(r"\s*+((?!--).+(?:\n(?!--).*)*)")  # up to the next label or directive
_COMMENT_DELIMITER = re.compile(r"/\*|\*/")


@dataclass(frozen=True)
class Statement:
    """A statement or a directive. `location.text` is the statement as written, without its semicolon."""

    label: Label
    location: SourceLocation
    file: Path
    directive: Directive | None = None


@contextmanager
def locate_errors(location: SourceLocation) -> Iterator[None]:
    """Convert an `InvalidPlanError` into a `UsageError` that starts with the file and line."""
    try:
        yield
    except InvalidPlanError as error:
        line_offset = location.text.count("\n", 0, error.offset) if isinstance(error, StatementError) else 0
        raise UsageError(f"{location.file}:{location.line + line_offset}: {error}") from None


def format_path(file: Path) -> str:
    """Format `file` relative to the working directory, if it is inside it."""
    path = Path(os.path.normpath(file.absolute()))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def read_script(file: Path) -> Iterator[Statement]:
    """Yield the statements, `@load` and `@expect` directives of `file` and of the files that it includes."""
    return _ScriptReader().read_file(file, Label(()), SourceLocation(format_path(file), 1))


@dataclass
class _ScriptReader:
    open_files: list[Path] = field(default_factory=list)
    file_count: int = 0
    total_length: int = 0

    def read_file(self, file: Path, label: Label, included_at: SourceLocation) -> Iterator[Statement]:
        with locate_errors(included_at):
            if file.resolve() in self.open_files:
                cycle = (*self.open_files[self.open_files.index(file.resolve()) :], file)
                raise InvalidPlanError(f"the includes form a cycle: {' -> '.join(map(format_path, cycle))}")
            check_limit(len(self.open_files), MAX_INCLUDE_DEPTH, "the depth of includes")
            text = read_sql_file(file)
            self.file_count += 1
            self.total_length += len(text)
            check_limit(self.file_count, MAX_FILE_COUNT, "the number of files")
            check_limit(self.total_length, MAX_TOTAL_LENGTH, "the number of characters in all files")
        splitter = _Splitter(file, text, label, is_included=bool(self.open_files))
        self.open_files.append(file.resolve())
        for statement in splitter.split_text():
            if statement.directive and statement.directive.name == "include":
                with locate_errors(statement.location):
                    matches = find_files(statement.directive.argument, file.parent)
                # A glob may match the including file, which is then skipped.
                for match in [match for match in matches if match.resolve() != file.resolve()] or matches:
                    yield from self.read_file(match, statement.label, statement.location)
            else:
                yield statement
        self.open_files.pop()


class _Splitter:
    """Finds the boundaries of statements. A label changes the rules for quotes, so one tokenizer cannot do this."""

    def __init__(self, file: Path, text: str, label: Label, is_included: bool) -> None:
        self._file, self._text, self._is_included = file, text, is_included
        self._display_path = format_path(file)
        self._line, self._line_position = 1, 0
        self._set_label(label)

    def _set_label(self, label: Label) -> None:
        self._label, self._engine = label, next(iter(label.engines), "")
        quoted = _QUOTED.get(self._engine, _STANDARD_QUOTED)
        self._pattern = re.compile(rf"--[^\n]*+|/\*|{quoted}|\w++|\S", re.DOTALL)

    def _locate(self, position: int, text: str = "") -> SourceLocation:
        if position >= self._line_position:
            self._line += self._text.count("\n", self._line_position, position)
        else:
            self._line -= self._text.count("\n", position, self._line_position)
        self._line_position = position
        return SourceLocation(self._display_path, self._line, text)

    def _create_error(self, position: int, message: str) -> UsageError:
        return UsageError(f"{self._locate(position)}: {message}")

    def split_text(self) -> Iterator[Statement]:
        start: int | None = None
        end = position = 0
        markers: list[tuple[int, Label | Directive]] = []  # since the last token of an unfinished statement
        while match := self._pattern.search(self._text, position):
            lexeme, position = match[0], match.end()
            if lexeme == "/*":
                position = self._skip_block_comment(match.start())
            elif lexeme.startswith("--"):
                if marker := self._parse_marker(match):
                    markers.append((match.start(), marker))
            elif lexeme == ";":
                if start is not None:
                    yield self._create_statement(start, end)
                start = None
            elif markers:
                raise self._create_error(
                    markers[0][0], "a label or directive is inside a statement; end the statement before it with ;"
                )
            elif lexeme in {"'", '"'} or (lexeme == "`" and self._engine in _QUOTED):
                raise self._create_error(match.start(), f"the quote {lexeme} is not closed")
            else:
                start, end = match.start() if start is None else start, position
            if start is None and markers:
                yield from self._apply_markers(markers)
                if self._label.options.interface == "python" and (block := _PYTHON_BLOCK.match(self._text, position)):
                    yield self._create_statement(*block.span(1))
                    position = block.end()
        if start is not None:
            yield self._create_statement(start, end)
        yield from self._apply_markers(markers)

    def _skip_block_comment(self, start: int) -> int:
        depth = 1
        if self._engine == "spark":  # the only engine whose comments nest
            for delimiter in _COMMENT_DELIMITER.finditer(self._text, start + 2):
                depth += 1 if delimiter[0] == "/*" else -1
                if not depth:
                    return delimiter.end()
        elif (end := self._text.find("*/", start + 2)) >= 0:
            return end + 2
        raise self._create_error(start, "the comment /* is not closed")

    def _parse_marker(self, comment: re.Match[str]) -> Label | Directive | None:
        before = self._text[self._text.rfind("\n", 0, comment.start()) + 1 : comment.start()].strip()
        text = comment[0][2:].strip()
        if before and not before.endswith(";") and not text.startswith("@"):
            return None
        with locate_errors(self._locate(comment.start())):
            marker = parse_comment(text, self._is_included)
            if before and isinstance(marker, Label):
                if self._is_included:
                    return None
                raise InvalidPlanError(f"put the label `-- {text}` on a line of its own, before its statements")
            return marker

    def _apply_markers(self, markers: list[tuple[int, Label | Directive]]) -> Iterator[Statement]:
        for position, marker in markers:
            if isinstance(marker, Label):
                self._set_label(marker)
            else:
                location = self._locate(position, f"-- @{marker.name} {marker.argument}")
                yield Statement(self._label, location, self._file, marker)
        markers.clear()

    def _create_statement(self, start: int, end: int) -> Statement:
        if not self._label.engines:
            raise self._create_error(start, "the statement has no engine; put a label such as `-- spark` before it")
        return Statement(self._label, self._locate(start, self._text[start:end]), self._file)
