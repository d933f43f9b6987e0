"""The forms of SQL scenarios that repros use: label options, library steps and snapshot ids."""

import pytest

from crossberg.errors import UsageError
from crossberg.plan import steps
from crossberg.plan.reads import Point, ReferenceQuery, Select, Source
from crossberg.plan.repro_format import LabelOptions, parse_label_options
from crossberg.reducer import load_repro
from crossberg.stack import StackSpec

TABLE = "iceberg.default.repro_t"
SETUP = f"""\
-- trino
CREATE TABLE {TABLE} ("id" INTEGER, "v" DOUBLE) WITH (format_version = 2, format = 'PARQUET');
INSERT INTO {TABLE} VALUES (1, DOUBLE 'NaN'),
  (2, DOUBLE '-0.0');
"""
MINIATURE_SETUP = "-- honest\nCREATE TABLE repro_t (`id` int);\nINSERT INTO repro_t VALUES (1);\n"


def load_last_step(text):
    return [step for step in load_repro(SETUP + text).steps if step.location][-1]


def test_label_options_round_trip():
    options = LabelOptions("python", must_fail=True, changes="repro_t", session="a", zone="Asia/Tokyo")
    assert parse_label_options(str(options)) == options
    assert parse_label_options("MUST  FAIL") == LabelOptions(must_fail=True)


def test_generated_query_is_judged_by_the_model():
    step = load_last_step(f"SELECT * FROM {TABLE} FOR VERSION AS OF {10**18 + 1};\n-- @expect (2, -0.0), (1, NaN)")
    assert step.action.reads == (Select(Source("t", Point("snapshot", "s1"))),)


@pytest.mark.parametrize(
    "text",
    [
        f"SELECT * FROM {TABLE};\n-- @expect (1, NaN), (2, 0.0)",
        f"select id + 1 from {TABLE} for version as of {10**18 + 1};\n-- @expect (2), (3)",
    ],
)
def test_edited_query_or_result_is_judged_by_the_reference_query(text):
    (read,) = load_last_step(text).action.reads
    assert isinstance(read, ReferenceQuery)
    assert len(read.expected_rows) == 2


def test_statement_that_only_resembles_a_generated_one_is_not_modelled():
    step = load_last_step(f"INSERT INTO {TABLE} VALUES (3 + 4, DOUBLE '1.0');")
    assert isinstance(step.action, steps.ReferenceWrite)


def test_consecutive_statements_of_a_race_form_one_step():
    inserts = (f"-- trino (race {race})\nINSERT INTO {TABLE} VALUES ({n}, NULL);\n" for n, race in enumerate("1122"))
    races = [step.action for step in load_repro(SETUP + "".join(inserts)).steps[2:4]]
    assert [[member.action.values.rows[0][0] for member in race.steps] for race in races] == [[0, 1], [2, 3]]


def test_python_block_has_its_names_and_snapshots_mapped():
    block = f'rows = spark.read.option("snapshot-id", {10**18 + 1})  # it\'s; fine\nrows.table("{TABLE}")'
    (query,) = load_last_step(f"-- spark (Python shell)\n{block}\n-- @expect (1, NaN), (2, -0.0)").action.reads
    assert query.text == block.replace(str(10**18 + 1), "{s1.id}").replace("default.repro_t", "{namespace}.{t.name}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-- trino (sesion a)\nSELECT 1;", "repro.sql:5: unknown label option 'sesion a'"),
        ("-- library\nDROP TABLE default.repro_t;", "repro.sql:6: the library can only"),
        ("-- library\nDELETE FROM default.repro_t WHERE (id) IN ((1, 2));", "a value for each of ['id']"),
        ("-- library\nCALL plant_orphan('default.repro_other');", "has not been created"),
        ("-- library\nSELECT has_fact('default.repro_t', 'sorted-well');", "unknown fact 'sorted-well'"),
        ("-- trino (cached)\nSELECT 1;", "apply only to a statement as crossberg wrote it"),
        (f"INSERT INTO {TABLE} VALUES (3, NULL);\n-- @expect (3)", "@expect must follow the query"),
        (f"INSERT INTO {TABLE} SELECT * FROM prod.sales.orders;", "could reach a real one"),
    ],
)
def test_invalid_repro_is_refused(text, message):
    with pytest.raises(UsageError) as error:
        load_repro(SETUP + text)
    assert message in str(error.value)


@pytest.mark.parametrize("is_builtin", [True, False])
def test_verbatim_statement_runs_only_on_a_builtin_stack(workspace, is_builtin):
    workspace.write_file("repro.sql", MINIATURE_SETUP + "-- honest (verbatim)\nSELECT 41 + 1;\n")
    workspace.monkeypatch.setattr(StackSpec, "uses_builtin_config", is_builtin)
    workspace.monkeypatch.setattr("crossberg.executor.setup.verify_shared_catalog", lambda executor: None)
    exit_code, output = workspace.run_cli("run", "repro.sql", "--engines", "honest")
    if is_builtin:
        assert (exit_code, len(workspace.get_sent_statements("SELECT 41"))) == (0, 1)
    else:
        assert exit_code != 0
        assert "repro.sql:5: crossberg cannot confine" in output
        assert not (workspace.stacks[-1].directory / "journal").exists(), "no statement is sent"


@pytest.mark.parametrize(
    ("engine", "cell_id"), [("dropper", "mini/rows:honest:dropper"), ("refuser", "mini/delete:refuser")]
)
def test_repro_of_a_run_shows_the_same_failure(workspace, engine, cell_id):
    workspace.monkeypatch.delenv("CROSSBERG_REDUCE", raising=False)
    _, cells = workspace.run_scenarios(f"honest,{engine}", "scenarios.py", *["--no-reduce"] * (engine == "dropper"))
    (failure,) = cells[cell_id].failures
    workspace.write_file("repro.sql", failure.repro)
    exit_code, cells = workspace.run_scenarios(f"honest,{engine}", "repro.sql", "--no-reduce")
    assert exit_code == 1
    assert failure.signature in {replayed.signature for cell in cells.values() for replayed in cell.failures}
