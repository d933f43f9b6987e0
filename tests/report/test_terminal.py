import io

import pytest
from msgspec.structs import replace
from rich.console import Console

from crossberg.report import markdown
from crossberg.report.formatting import format_statement
from crossberg.report.terminal import describe_cell, print_summary
from crossberg.results.records import Statement


def render_summary(results, **options):
    console = Console(file=io.StringIO(), width=80)
    print_summary(results, console, **options)
    return console.file.getvalue()


def test_summary_has_versions_and_counts(factory):
    text = render_summary(factory.create_mixed_results())
    assert "trino 483; metastore 4.0.0" in " ".join(text.split())
    assert "8 cells: 3 pass, 1 blocked, 1 refused, 1 error, 2 wrong; 3 compared" in text
    assert "trino 483; it reports 483-reported" in render_summary(factory.create_mixed_results(), everything=True)


def test_summary_prints_each_unexpected_cause_once_with_wrong_first(factory):
    text = render_summary(factory.create_mixed_results())
    rules, unexpected = text.split("Unexpected: 2 causes")
    assert unexpected.index("select/all:spark:presto") < unexpected.index("select/all:spark:hive")
    assert "- (1, 'old')" in unexpected and "+ (1, NULL)" in unexpected
    assert "rerun: crossberg run select/all --engines spark,presto" in unexpected
    assert ("trino-orc-second" in rules, "trino-orc-second" in unexpected) == (True, False)
    assert "select/all" not in rules and "Rules for the known failures" in rules
    assert text.endswith("2 unexpected cells.\n")


def test_summary_of_one_passing_scenario_is_short(factory):
    cells = factory.create_cell("ours/a:spark"), factory.create_cell("ours/a:spark:trino")
    lines = render_summary(factory.create_results(*cells, selection=["ours.sql"])).splitlines()
    assert lines[0].startswith("This run found no defect. It has no core results")
    assert lines[-1] == "All as expected: nothing failed."
    assert len(lines) <= 13


def test_summary_with_known_failures_does_not_say_all_as_expected(factory):
    cell = factory.create_cell("s/a:spark:trino", factory.create_outcome("scan", "wrong", finding="f"))
    text = render_summary(factory.create_results(cell, findings=[factory.create_finding("f", "trino")]))
    assert "All as expected" not in text
    assert text.endswith("Known does not mean harmless: see the rules above.\n")


def test_summary_prints_engine_output_literally(factory):
    text = render_summary(factory.create_mixed_results())
    assert "[bold]" in text
    assert ":smile:" in text
    assert "\\x1b[31m\\x00" in text
    assert "\x1b" not in text


def test_long_lists_are_truncated_by_default(factory):
    results = factory.create_results(
        *(
            factory.create_cell(f"s/{n:02}:spark:hive", factory.create_outcome("scan", "error", f"cause {n:02}"))
            for n in range(30)
        )
    )
    assert "s/29" not in render_summary(results)
    assert "and 10 more causes, none a wrong result\n\nFor the rest: crossberg show RUN --all" in render_summary(
        results
    )
    assert "s/29" in render_summary(results, everything=True)


def test_summary_reports_stale_findings_harness_errors_and_truncation(factory):
    text = render_summary(
        factory.create_results(
            factory.create_cell("s/a:spark", stale=["old-bug"]),
            factory.create_cell(
                "s/a:spark:hive", factory.create_outcome("scan", "unknown"), message="lost the connection"
            ),
            problems=["finding x covers nothing"],
        )
    )
    for expected in ["Stale finding old-bug", "lost the connection", "finding x covers nothing", "is incomplete"]:
        assert expected in text
    assert "All as expected" not in render_summary(
        factory.create_results(factory.create_cell("s/a:spark"), ended=False)
    )


def test_stale_finding_is_listed_once_however_many_probes_changed(factory):
    passes, differs = "old-bug: `scan` now passes", "old-bug: `filter id = 1` now fails differently"
    results = factory.create_results(
        factory.create_cell("s/a:spark:hive", stale=[passes, differs]),
        factory.create_cell("s/b:spark:hive", stale=[passes]),
    )
    assert [line for line in render_summary(results).splitlines() if "old-bug" in line] == [
        "Stale finding old-bug: it no longer describes 2 cells"
    ]
    assert "- `old-bug` is stale\n\n" in markdown.render_markdown(results)
    assert "stale: finding old-bug no longer describes this cell: `scan` now passes\n" in describe_cell(
        results.cells[0], results.run
    )


def test_cell_is_described_in_full(factory):
    results = factory.create_mixed_results()
    text = describe_cell(results.cells[2], results.run)
    for expected in [
        "types/timestamp.orc:spark:trino: wrong",
        "reader: trino (trino 483)",
        "finding: trino-orc-second (trino, bug)",
        "workaround: Use Parquet.",
        "Repro:\n-- trino\nSELECT * FROM repro;",
        "Statements:\n-- trino\nSELECT * FROM t;",
        "rows (- expected, + actual):",
        "wrong   scan  [trino-orc-second]",
        "Rerun: crossberg run types/timestamp.orc",
    ]:
        assert expected in text


def test_cell_shows_own_statement_and_labels_repro_of_finding(factory):
    results = factory.create_mixed_results()
    cell = results.cells[2]
    statement = Statement("trino", "SELECT id FROM t WHERE id = 1")
    failure = replace(
        cell.failures[0], statement=statement, location="ours.sql:7", repro_of_finding=True, blame="undetermined"
    )
    text = describe_cell(replace(cell, failures=[failure]), results.run)
    assert "Failure: wrong, at ours.sql:7" in text
    assert "Failing statement:\n-- trino\nSELECT id FROM t WHERE id = 1;" in text
    assert "Repro of the finding trino-orc-second, not of this cell:" in text
    assert "undetermined" not in text


def test_cell_marks_match_as_not_recorded(factory):
    results = factory.create_mixed_results()
    cell = results.cells[2]
    failure = replace(cell.failures[0], finding=None, match="trino-orc-second")
    text = describe_cell(replace(cell, failures=[failure]), results.run)
    assert "finding: none recorded, but it matches trino-orc-second (trino, bug)" in text
    assert "workaround: Use Parquet." in text


@pytest.mark.parametrize(
    ("text", "interface", "expected"),
    [
        ("SELECT 1", "thrift", "SELECT 1;"),
        ("SELECT 1;", "sql", "SELECT 1;"),
        ("SELECT 1 -- one", "sql", "SELECT 1 -- one\n;"),
        ("-- the next 2 run at the same time", "sql", "-- the next 2 run at the same time"),
        ("-- daily\nSELECT 1", "sql", "-- daily\nSELECT 1;"),
        ("spark.table('t').show()", "python", "spark.table('t').show()"),
    ],
)
def test_only_sql_statements_get_semicolon(text, interface, expected):
    assert format_statement(Statement("spark", text, interface)) == expected
