"""SQL scenarios in `run`, `list`, pytest and `upgrade`, on the miniature engines."""

import json
import shlex

import pytest

from crossberg.language.selection import run_scenario_file

GATE = """
    -- twin
    -- @include sql/orders.sql
    -- @load prod.sales.orders orders.csv
    UPDATE prod.sales.orders SET size = size * 2 WHERE id > 1;
    -- honest, twin
    SELECT sum(orders.size) FROM prod.sales.orders;
    -- @expect ({total})
"""


@pytest.fixture
def write_gate(workspace):
    def write_files(total=7.5):
        (workspace.directory / "team/sql").mkdir(parents=True, exist_ok=True)
        workspace.write_file("team/sql/orders.sql", "CREATE TABLE prod.sales.orders (id int, size double)")
        workspace.write_file("team/orders.csv", "id,size\n1,0.5\n2,1.5\n3,2\n")
        workspace.write_file("team/gate.sql", GATE.format(total=total))
        run_scenario_file.cache_clear()

    write_files()
    return write_files


def test_run_passes_and_fails_by_expected_rows(workspace, write_gate):
    exit_code, cells = workspace.run_scenarios("honest,twin", "team")
    assert exit_code == 0
    assert {cell_id: cell.verdict for cell_id, cell in cells.items()} == dict.fromkeys(
        ("sql/gate:twin", "sql/gate:twin:honest", "sql/gate:twin:twin"), "pass"
    )
    assert not [line for line in workspace.get_sent_statements() if "prod.sales" in line]
    write_gate(total=8)
    exit_code, output = workspace.run_cli("run", "team/gate.sql", "--engines", "honest,twin")
    assert exit_code == 1
    assert "team/gate.sql:6" in output


def test_rerun_command_and_resume_accept_scenario(workspace, write_gate):
    write_gate(total=8)
    _, cells = workspace.run_scenarios("honest,twin", "team")
    assert workspace.run_scenarios("honest,twin", "team", "--resume") == (1, cells)
    exit_code, output = workspace.run_cli(*shlex.split(cells["sql/gate:twin:honest"].rerun)[1:])
    assert exit_code == 1, output


@pytest.mark.parametrize(("text", "subject"), [("INSERT INTO t VALUES (2)", "scenario"), ("SELECT id FROM t", "query")])
def test_gate_with_unsent_statement_does_not_pass_beside_another(workspace, pytester, text, subject):
    setup = "-- twin\nCREATE TABLE t (id int); INSERT INTO t VALUES (1); SELECT * FROM t;\n"
    workspace.write_file("gate.sql", f"{setup}-- honest\n{text}")
    workspace.write_file("other.sql", setup)
    message = f"sql/gate did not run all its statements (gate.sql:4: The {subject} requires honest"
    exit_code, output = workspace.run_cli("run", "gate.sql", "other.sql", "--engines", "twin")
    assert exit_code == 3
    assert message in " ".join(output.split())
    result = pytester.runpytest("gate.sql", "other.sql", "--crossberg-engines", "twin")
    assert result.ret == 3
    assert message in result.stdout.str()


def test_invalid_clause_in_ddl_blames_no_engine(workspace):
    workspace.write_file("gate.sql", "-- twin\nCREATE TABLE t (a int PRIMARY KEY, b int PRIMARY KEY)")
    exit_code, cells = workspace.run_scenarios("twin", "gate.sql")
    (failure,) = cells["sql/gate:twin"].failures
    assert (exit_code, failure.verdict, failure.blame) == (1, "error", "scenario"), failure.message


def test_refused_statement_starts_no_engine(workspace):
    workspace.write_file("gate.sql", "-- twin\nDELETE FROM prod.sales.orders")
    exit_code, output = workspace.run_cli("run", "gate.sql", "--engines", "twin")
    assert (exit_code, workspace.stacks) == (2, [])
    assert "gate.sql:2: prod.sales.orders is not a table" in " ".join(output.split())


def test_list_shows_scenario(workspace, write_gate):
    exit_code, output = workspace.run_cli("list", "team")
    assert (exit_code, output.split()[:2]) == (0, ["sql/gate", "sql"])


def test_pytest_collects_scenario_and_not_included_file(workspace, write_gate, pytester):
    workspace.write_file("team/sql/orders.sql", "-- twin\nCREATE TABLE prod.sales.orders (id int, size double)")
    pytester.runpytest("team", "--crossberg-engines", "honest,twin").assert_outcomes(passed=3)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1", "1", []),
        ("1", "stranger", ["the old version's tables, on the new one"]),
        ("stranger", "1", ["rolling back"]),
    ],
)
def test_upgrade_carries_tables_both_ways(workspace, write_gate, distinct_table_names, old, new, expected):
    versions = "--from", f"twin={old}", "--to", f"twin={new}"
    exit_code, output = workspace.run_cli("upgrade", "team", *versions, "--engines", "honest,twin", "--out", "out")
    groups = json.loads((workspace.directory / "out/diff.json").read_text())["groups"]
    assert [group["context"] for group in groups if group["kind"] == "regressed"] == expected, output
    assert exit_code == len(expected)
