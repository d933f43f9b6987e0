"""Extract the tables of a CSV or Markdown file, and reject syntax that would lose a row or a cell."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from crossberg.errors import UsageError
from crossberg.report.claims.vocabulary import is_engine_label, is_mark

type Table = list[tuple[int, list[str]]]  # rows, with their line numbers
type SkipHandler = Callable[[int, str], None]  # receives a line number, and what is ignored there
ROW_NUMBER_HEADER = "#"


def parse_markdown_tables(
    path: Path, text: str, engine_names: Collection[str], on_skip: SkipHandler
) -> Iterator[Table]:
    lines = text.split("\n")
    for node in SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(text)).walk():
        start, end = (not node.is_root and node.map) or (0, 0)
        if node.type == "table":
            rows = [row for part in node.children for row in part.children]
            table = [(row.map[0] + 1, [_get_cell_text(cell) for cell in row.children]) for row in rows if row.map]
            for line, cells in table:
                # The parser drops the cells that a row has beyond its header's.
                if any(_split_markdown_row(lines[line - 1])[len(cells) :]):
                    raise UsageError(f"{path}:{line}: this row has more cells than its header, which has {len(cells)}")
            yield table
        elif node.type == "paragraph":
            for line, source in enumerate(lines[start:end], start + 1):
                first, *others = _split_markdown_row(source)
                if source.lstrip("> \t").startswith("|") or (others and is_engine_label(first, engine_names)):
                    raise UsageError(
                        f"{path}:{line}: this row is in no table; "
                        "a table needs a header, a |---| line with as many columns, and no blank lines"
                    )
                if any(map(is_mark, others)):
                    on_skip(line, "marks outside a table")
        elif node.type == "html_block" and re.search(r"(?i)<table\b", node.content):
            raise UsageError(f"{path}:{start + 1}: an HTML table cannot be read; write it as a Markdown table")
        elif node.type in {"fence", "code_block", "html_block"} and "|" in node.content:
            on_skip(start + 1, "a code or HTML block")


def _get_cell_text(cell: SyntaxTreeNode) -> str:
    # An image or an HTML tag may be the mark itself, so it must not be read as a blank.
    leaves = [node for node in cell.walk() if not node.children or node.type == "image"]
    return "".join(node.content or node.type * (node.type == "image") for node in leaves).strip()


def _split_markdown_row(source: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", source.lstrip("> \t").removeprefix("|"))]


def _is_table_row(cells: list[str], engine_names: Collection[str]) -> bool:
    return len(cells) > 1 and (is_engine_label(cells[0], engine_names) or any(map(is_mark, cells[1:])))


def parse_csv_table(path: Path, text: str, engine_names: Collection[str], on_skip: SkipHandler) -> Table:
    """Return the rows except comments, split at the delimiter that gives the most marks and engines."""

    def count_recognized_cells(delimiter: str) -> int:
        cells = (cell.strip(' "') for line in text.split("\n") for cell in line.split(delimiter))
        return sum(is_mark(cell) or is_engine_label(cell, engine_names) for cell in cells)

    delimiter = max(",;\t|", key=count_recognized_cells)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    table: Table = []
    line, has_row_numbers = 1, False
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            # A quote that is left open can end at a quote in a later row, which is valid CSV.
            continuations = (part.split(delimiter) for cell in cells for part in cell.split("\n")[1:])
            if any(len(parts) >= len(cells) and _is_table_row(parts, engine_names) for parts in continuations):
                raise csv.Error("a quoted cell contains a later row")
            has_row_numbers |= cells[:1] == [ROW_NUMBER_HEADER] and any(cells[1:])
            if cells and cells[0].startswith("#") and not has_row_numbers:
                on_skip(line, "a comment")
            else:
                table.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}:{line}: a quote in this row is not closed at the end of its cell ({error})") from None
    return table
