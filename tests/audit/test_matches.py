"""Findings that an audit's failures resemble, and findings that have expired."""

import json

import pytest

from crossberg.results import runfile

FINDING = """
[[finding]]
id = "presto-known"
versions = {{ presto = ["0.1"] }}
verdict = "{verdict}"
kind = "bug"
reason = "It is a known fault."
workaround = "Cast the column."
when = ["{when}"]
covers = [{{ role = "reader" }}]
{extra}
"""


@pytest.fixture
def audit_with_finding(audit_workspace):
    """A function that audits a table with one finding, and returns the exit code, the output and the matches."""
    workspace = audit_workspace.workspace
    audit_workspace.create_table("orders", {"id": [1, 2], "region": ["north", "south"], "quantity": [10, None]})

    def run_audit(when, verdict="wrong", signature="1 missing", extra=""):
        workspace.write_file("known.toml", FINDING.format(verdict=verdict, when=when, extra=extra))
        record = {"record": "pin", "finding": "presto-known", "scenario": "s/a", "writer": "spark", "reader": "presto"}
        record |= {"seen_on": [], "signatures": {"scan": signature}}
        workspace.write_file("known.signatures.jsonl", json.dumps(record))
        exit_code, output = audit_workspace.run_audit("shop.orders", "--findings", "known.toml")
        cells = runfile.read(workspace.directory / "crossberg-audit").cells
        return exit_code, output, {(f.finding, f.match) for cell in cells for f in cell.failures}

    return run_audit


@pytest.mark.parametrize(
    ("engine", "when", "is_match"),
    [
        ("presto", "parquet string", True),
        ("trino", "parquet string", False),
        ("presto", "orc string", False),
        ("presto", "long", False),  # only other columns have this type
        ("presto", "string value:null", False),  # the manifests show no NULL in the column
        ("presto", "string value:emoji", False),
    ],
)
def test_wrong_column_matches_by_its_own_traits(audit_workspace, audit_with_finding, engine, when, is_match):
    audit_workspace.connections[engine].database.execute("UPDATE orders SET region = 'west'")
    exit_code, output, matches = audit_with_finding(when)
    assert (exit_code, matches) == (1, {(None, "presto-known" if is_match else None)})
    assert ("but is not recorded" in output, "workaround: Cast the column." in output) == (is_match, is_match)


def test_error_matches_by_its_message_without_revealing_it(audit_workspace, audit_with_finding):
    audit_workspace.connections["presto"].replacements['CAST\\("region" AS TEXT\\)'] = "secret_value"
    exit_code, output, matches = audit_with_finding("string", "error", "no such column: secret_value")
    assert (exit_code, (None, "presto-known") in matches, "secret_value" in output) == (1, True, False)


@pytest.mark.parametrize(("expires", "expected_exit_code"), [("2001-01-01", 1), ("2999-01-01", 0)])
def test_expired_finding_fails_the_audit(audit_with_finding, expires, expected_exit_code):
    exit_code, output, _ = audit_with_finding("string", extra=f"expires = {expires}")
    assert (exit_code, "presto-known expired on" in output) == (expected_exit_code, bool(expected_exit_code))
