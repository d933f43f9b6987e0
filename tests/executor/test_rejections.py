"""A required rejection passes only if the engine rejects the statement's operation."""

import pytest

SCENARIO = """
from crossberg import scenario

@scenario("mini/reject", feature="insert", filters=0)
def reject_statement(t):
    t.create("id int not null, old int")
    t.drop_column("old")
    other = t.other("other")
    other.create("id int")
    other.drop()
    with t.rejects():
        t.sql({statement!r})
"""


def run_rejection(workspace, statement):
    workspace.write_file("reject.py", SCENARIO.format(statement=statement))
    exit_code, cells = workspace.run_scenarios("honest", "reject.py", "--no-reduce")
    return exit_code, cells["mini/reject:honest"]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("INSERT INTO {t}x VALUES (1)", "no such table"),
        ("INSERT INTO {t} (typo) VALUES (1)", "has no column named typo"),
        ("INSERT INTO {t} VALUES (typo(1))", "no such function"),
    ],
)
def test_unresolved_name_is_unknown_instead_of_rejection(workspace, statement, error):
    exit_code, cell = run_rejection(workspace, statement)
    assert (exit_code, cell.verdict) == (3, "unknown")
    assert error in cell.failures[0].message


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("INSERT INTO {t} VALUES (NULL)", "NOT NULL constraint failed"),
        ("INSERT INTO {t} (id, old) VALUES (1, 1)", "table repro_t has no column named old"),
        ("INSERT INTO {other} VALUES (1)", "no such table"),
    ],
)
def test_rejection_passes_and_show_prints_error(workspace, statement, error):
    exit_code, cell = run_rejection(workspace, statement)
    assert (exit_code, cell.verdict) == (0, "pass")
    assert f"-- rejected: {error}" in workspace.run_cli("show", "crossberg-out", cell.id)[1]
