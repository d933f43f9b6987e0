from msgspec.structs import replace

from crossberg.report.causes import is_new_failure
from crossberg.report.failures import MAX_LINES, format_cause, list_causes
from crossberg.results.records import FindingNote, Statement

NOTE = FindingNote("null-partition", "spark", "wrong", "bug", "It drops NULL.", "Add IS NOT NULL.", impact="data-loss")


def create_cell(factory, cell_id, blame, signature="1 missing", **fields):
    outcome = factory.create_outcome("scan" if cell_id.count(":") == 2 else "stored", "wrong", signature, blame=blame)
    cell = factory.create_cell(cell_id, outcome)
    return replace(cell, failures=[replace(cell.failures[0], **fields)])


def format_causes(factory, cells, note=NOTE):
    run = factory.create_results(*cells, other_findings=[note]).run
    return [format_cause(cause, run) for cause in list_causes(cells, is_new_failure)]


def test_wrong_write_is_described_once_with_the_reads_that_show_it(factory):
    statement = Statement("spark", "DELETE FROM orders WHERE region < 'n'")
    write = create_cell(factory, "s/a:spark", "writer", location="a.sql:7", statement=statement, match=NOTE.id)
    reads = [create_cell(factory, f"s/a:spark:{name}", "writer", name) for name in ("hive", "presto", "trino")]
    assert format_causes(factory, [*reads, write]) == [
        """\
a.sql:7: wrong result in spark: the rows differ
  checked after, on spark:
      DELETE FROM orders WHERE region < 'n'
  expected, but missing:
      - (1, 'old')
  actual, but not expected:
      + (1, NULL)
  at fault: spark, the writer (spark 4.1.4)
  known cause: matches null-partition (bug, data-loss), but is not recorded
      It drops NULL.
  workaround: Add IS NOT NULL.
  seen in s/a:spark, s/a:spark:hive, and 2 more cells
  rerun: crossberg run s/a --engines spark"""
    ]


def test_faults_of_different_readers_are_separate_causes(factory):
    cells = [create_cell(factory, f"s/a.{v}:spark:{r}", "reader") for v in ("orc", "avro") for r in ("hive", "trino")]
    assert [text.split(": ")[1] for text in format_causes(factory, cells)] == [
        "wrong result in hive",
        "wrong result in trino",
    ]


def test_dialect_difference_shows_both_answers_and_blames_no_engine(factory):
    message = "spark and trino differ\nspark: (1.50)\ntrino: (1.5)"
    fields = {"message": message, "missing": [], "unexpected": []}
    cells = [create_cell(factory, f"s/a:spark:{name}", "dialect", **fields) for name in ("spark", "trino")]
    (text,) = format_causes(factory, cells)
    assert "spark: (1.50)\n  trino: (1.5)" in text and "at fault: no engine" in text


def test_long_and_unsafe_failure_fits_the_line_limit(factory):
    lines = [f"{number} {factory.unsafe_text}\nmore" for number in range(500)]
    text = "\n".join(lines)
    fields = {"message": text, "statement": Statement("hive", text), "missing": lines, "unexpected": lines}
    cell = create_cell(factory, "s/a:spark:hive", "reader", match=NOTE.id, **fields)
    (output,) = format_causes(factory, [cell], replace(NOTE, reason="word " * 999, workaround="word " * 999))
    assert len(output.splitlines()) <= MAX_LINES and "\x1b" not in output
    assert "more rows" in output and "workaround: word" in output
