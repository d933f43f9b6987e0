import csv
import io
import json
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from crossberg import shipped
from crossberg.errors import UsageError
from crossberg.report.dataframe import load
from crossberg.report.formatting import escape_control_characters
from crossberg.results.runfile import json_schema


def test_markdown_names_causes_and_escapes_text(factory, cli):
    text = cli("report", factory.write_run(factory.create_mixed_results()), "--format", "md").out
    assert "trino (`trino-orc-second`)\n   - Trigger: It shifts timestamps.\n   - Workaround: Use Parquet." in text
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert "<img" not in page and 'href="javascript' not in page
    assert "| `a` *b* ]]&gt; @team :smile:</code>" in page


def test_markdown_with_many_failures_fits_comment_limit(factory, cli):
    outcomes = [factory.create_outcome("scan", "error", f"cause {n}") for n in range(500)]
    cells = [
        factory.create_cell(f"s/{n}:spark:hive", outcome, message="long " * 999) for n, outcome in enumerate(outcomes)
    ]
    text = cli("report", factory.write_run(factory.create_results(*cells))).out
    assert "and 480 more" in text
    assert len(text) < 65_536


def test_junit_distinguishes_unexpected_from_known_failures(factory, cli):
    root = ElementTree.fromstring(
        cli("report", factory.write_run(factory.create_mixed_results()), "--format", "junit").out
    )
    assert root.attrib == {"name": "crossberg", "tests": "10", "failures": "4", "errors": "0", "skipped": "1"}
    failures = {case.get("name"): case.find("failure") for case in root.iter("testcase")}
    assert failures["select/all:spark"] is None
    assert failures["types/timestamp.orc:spark:trino"].attrib == {"type": "known", "message": "wrong: trino-orc-second"}
    assert failures["select/all:spark:presto"].get("type") == "unexpected"
    assert escape_control_characters(factory.unsafe_text) in failures["select/all:spark:presto"].text


def test_csv_escapes_formulas(factory, cli):
    text = cli("report", factory.write_run(factory.create_mixed_results()), "--format", "csv").out
    rows = {row["cell"]: row for row in csv.DictReader(io.StringIO(text))}
    assert len(rows) == 8
    assert rows["select/all:spark:presto"]["message"] == f"'{escape_control_characters(factory.unsafe_text)}"
    assert rows["types/timestamp.orc:spark:trino"]["findings"] == "trino-orc-second"


def test_dataframe_has_one_row_per_cell(factory):
    frame = load(str(factory.write_run(factory.create_mixed_results()).parent)).set_index("cell")
    assert list(frame[frame.unexpected].index) == ["select/all:spark:hive", "select/all:spark:presto"]
    assert frame.loc["select/all:spark:presto", "message"] == factory.unsafe_text
    assert frame.loc["select/all:spark:presto", "reader_version"] == "presto 0.287"
    assert frame.reader.isna().sum() == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.html", "is incomplete"),
        ("a.md", "is incomplete"),
        ("a.xml", '<error message="This run'),
        ("a.csv", ",False,hive,file,"),
        ("a.json", '"complete": false'),
    ],
)
def test_every_format_reports_truncated_run_as_incomplete(factory, cli, tmp_path, name, message):
    path = factory.write_run(factory.create_mixed_results())
    path.write_bytes(path.read_bytes()[:-100])
    assert "it stopped after 7 of 8 cells" in cli("report", path, "--out", tmp_path / "new" / name).err
    assert message in (tmp_path / "new" / name).read_text(encoding="utf-8")


def test_dataframe_warns_of_incomplete_run(factory):
    with pytest.warns(UserWarning, match="incomplete"):
        assert load(factory.write_run(factory.create_results(ended=False))).empty


@pytest.mark.parametrize(
    ("content", "message"), [("a,b\n", "not a crossberg run file"), ('{"record":"run","format":2}', "has format 2")]
)
def test_report_rejects_invalid_run_file(cli, tmp_path, content, message):
    (tmp_path / "run.jsonl").write_text(content)
    with pytest.raises(UsageError, match=message):
        cli("report", tmp_path)


def test_out_never_overwrites_the_run(factory, cli, tmp_path):
    path = factory.write_run(factory.create_mixed_results())
    with pytest.raises(UsageError, match="would overwrite"):
        cli("report", tmp_path, "--out", path)
    with pytest.raises(UsageError, match="Cannot write --out"):
        cli("report", path, "--out", tmp_path)


@pytest.mark.parametrize(
    ("pattern", "expected_count"),
    [
        ("select/all:spark", 1),
        ("select/all", 3),
        ("types/timestamp", 3),
        ("*:spark:hive", 1),
        ("*.orc", 3),
        ("hive-no-insert", 1),
    ],
)
def test_show_finds_cells(factory, cli, pattern, expected_count):
    assert cli("show", factory.write_run(factory.create_mixed_results()), pattern).out.count("Rerun:") == expected_count


def test_show_suggests_closest_ids(factory, cli):
    with pytest.raises(UsageError, match="the nearest are select/all:spark:presto"):
        cli("show", factory.write_run(factory.create_mixed_results()), "select/al:spark:prest")


def test_published_schema_is_current_and_describes_a_run(factory):
    published = json.loads((shipped.ROOT / "docs/run.schema.json").read_text(encoding="utf-8"))
    assert published == json_schema(), "regenerate it with the command in docs/run-file.md"
    validator = jsonschema.Draft202012Validator(published)
    for line in factory.write_run(factory.create_mixed_results()).read_bytes().splitlines():
        validator.validate(json.loads(line))
    assert not validator.is_valid({"record": "cell", "scenario": "s/a"})
