"""The shipped findings, matched to failures of tables that no shipped scenario has."""

import pytest

from crossberg import col
from crossberg.executor import ProbeResult
from crossberg.judge.probe_id import create_read_probe_id, parse_probe_name
from crossberg.judge.verdicts import Judgement
from crossberg.language.recorder import StepRecorder
from crossberg.language.table import Table
from crossberg.plan import steps
from crossberg.plan.reads import Aggregate, Source
from crossberg.results.finding_index import CellEnvironment
from crossberg.results.findings import CellKey
from crossberg.results.known_faults import KnownFaultMatcher
from crossberg.session import load_finding_index
from crossberg.session.cells import create_outcome
from crossberg.session.failure_traits import get_failure_traits

ROWS_LOST = Judgement("wrong", signature="2 missing, 0 unexpected #00000000", blame="writer")


@pytest.fixture(scope="module")
def find_match():
    matcher = KnownFaultMatcher(load_finding_index(()))

    def find(record_steps, writer, probe, judgement, reader=None):
        """Return the id of the match of a failure at the last step. The engines' versions are unknown."""
        recorder = StepRecorder(frozenset())
        record_steps(Table(recorder, steps.MAIN_TABLE, "parquet", 2))
        plan = steps.Plan(recorder.finish_plan())
        probe_id = parse_probe_name(probe) if isinstance(probe, str) else create_read_probe_id(probe)
        result = ProbeResult(probe_id, judgement, len(plan.steps) - (1 if reader else 2))
        environment = CellEnvironment(CellKey("team/orders", writer, reader), "", {})
        traits = get_failure_traits(plan, result, {steps.WRITER: writer})
        finding = matcher.find_match(environment, create_outcome(result), traits)
        return finding and finding.id

    return find


def delete_by_country(t, partition="country", country=None):
    t.create("order_id long, country string", partition=partition)
    t.insert((10, "at"), (11, country))
    t.delete(col("country") < "de")


def test_wrong_result_matches_by_traits(find_match):
    assert find_match(delete_by_country, "spark", "stored rows", ROWS_LOST) == "spark-delete-takes-null-partition"


@pytest.mark.parametrize(
    ("record_steps", "writer", "probe", "judgement"),
    [
        (lambda t: delete_by_country(t, country="se"), "spark", "stored rows", ROWS_LOST),
        (delete_by_country, "hive", "stored rows", ROWS_LOST),
        (delete_by_country, "spark", "stored settings", ROWS_LOST),
        (delete_by_country, "spark", "stored rows", Judgement("wrong", signature="0 missing, 1 unexpected #0")),
        (delete_by_country, "spark", "delete", Judgement("error", signature="java.lang.OutOfMemoryError")),
    ],
    ids=["values", "engine", "probe", "direction", "verdict"],
)
def test_failure_that_differs_from_the_finding_has_no_match(find_match, record_steps, writer, probe, judgement):
    assert find_match(record_steps, writer, probe, judgement) is None


@pytest.mark.parametrize(("column", "expected"), [("name", "hive-string-order"), ("total", None)])
def test_only_traits_of_the_wrong_column_count(find_match, column, expected):
    def insert_emoji(t):
        t.create("id int, name string, total int")
        t.insert((1, "\N{GRINNING FACE}", 5))

    judgement = Judgement("wrong", signature="1 missing, 1 unexpected #0", blame="reader")
    read = Aggregate(Source(steps.MAIN_TABLE), ((column,),))
    assert find_match(insert_emoji, "spark", read, judgement, "hive") == expected


@pytest.mark.parametrize(
    ("verdict", "signature", "expected"),
    [
        ("refused", "NOT_SUPPORTED: This connector does not support updates", "presto-no-update-merge-or-overwrite"),
        ("refused", "SYNTAX_ERROR: line N:N: Column 'cuontry' cannot be resolved", None),
        ("error", "no answer within the deadline", None),
        ("error", "GENERIC_INTERNAL_ERROR: Duplicate key <field>", None),
    ],
)
def test_error_matches_only_with_a_specific_signature(find_match, verdict, signature, expected):
    def update(t):
        t.create("id int, country string")
        t.insert((1, "at"))
        t.update({"country": "de"}, col("id") == 1)

    assert find_match(update, "presto", "update", Judgement(verdict, signature=signature)) == expected
