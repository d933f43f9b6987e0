from dataclasses import replace

import pytest

from crossberg.judge import writes
from crossberg.judge.observations import Failed
from crossberg.judge.stored import CatalogEntry, DataFile, InspectedTable, Snapshot, Statistics
from crossberg.judge.verdicts import PASS, Judgement
from crossberg.model.replay import replay_plan
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns, parse_order, parse_spec
from crossberg.plan.steps import Prove

ROWS = ((1, 7), (2, 7), (None, 7))


SCHEMA = parse_columns("id int, p int")
CREATE = steps.Create(SCHEMA, "orc", spec=parse_spec("p"), order=parse_order("id desc"), properties=(("k", "v"),))
INSERT = steps.Insert(steps.Rows(SCHEMA, tuple(ROWS)))
TABLE = replay_plan(steps.Plan((steps.Step(CREATE), steps.Step(INSERT)))).get_table("t")
COMMITS = list(TABLE.commits.values())
SNAPSHOT = Snapshot(11, None, 0, "append")
CATALOG_ENTRY = CatalogEntry("here", "here/1.json", {}, {11: SNAPSHOT}, {"main": ("branch", 11)})
FILE = DataFile("orc", 11, parse_spec("p"), (7,), 3, {("id",): Statistics(1, 2, 1)}, (ROWS[1], ROWS[0], ROWS[2]))
PROPERTIES = {"k": "v", "write.format.default": "ORC"}
STORED = InspectedTable(
    CATALOG_ENTRY, 2, parse_columns("id int, p int"), parse_spec("p"), parse_order("id desc"), PROPERTIES, (FILE,), ROWS
)


def find_failing_topics(stored, snapshot=SNAPSHOT):
    bindings = {1: snapshot} if snapshot else {}
    judgements = {
        "schema": [writes.judge_stored_schema(TABLE, stored)],
        "settings": [writes.judge_definition(TABLE, stored, "")],
        "history": [writes.judge_history(TABLE, stored.catalog_entry, bindings, COMMITS)],
        "layout": [writes.judge_layout(stored, bindings, COMMITS)],
        "manifests": writes.judge_manifests(stored).values(),
        "rows": (writes.judge_stored_rows(TABLE, stored) or {}).values(),
    }
    return [
        topic for topic, results in judgements.items() if any(judgement.verdict == "wrong" for judgement in results)
    ]


def test_correct_write_has_no_failure():
    assert find_failing_topics(STORED) == []


@pytest.mark.parametrize(
    ("change", "topic"),
    [
        ({"schema": parse_columns("id long, p int")}, "schema"),
        ({"schema": parse_columns("id int, p int not null")}, "schema"),
        ({"version": 1}, "settings"),
        ({"spec": ()}, "settings"),
        ({"order": ()}, "settings"),
        ({"properties": {"k": "v"}}, "settings"),
        ({"properties": {"write.format.default": "orc"}}, "settings"),
        ({"catalog_entry": replace(CATALOG_ENTRY, snapshots={})}, "history"),
        ({"catalog_entry": replace(CATALOG_ENTRY, refs={**CATALOG_ENTRY.refs, "stray": ("tag", 11)})}, "history"),
        ({"rows": ROWS[1:]}, "rows"),
        ({"rows": None, "missing_files": ("a.orc",)}, "rows"),
    ],
)
def test_each_table_difference_is_detected(change, topic):
    assert find_failing_topics(replace(STORED, **change)) == [topic]


@pytest.mark.parametrize(
    ("change", "topic"),
    [
        ({"format": "parquet"}, "layout"),
        ({"spec": (), "partition": ()}, "layout"),
        ({"rows": ROWS}, "layout"),
        ({"partition": (8,)}, "manifests"),
        ({"record_count": 2}, "manifests"),
        ({"statistics": {("id",): Statistics(lower=2)}}, "manifests"),
        ({"statistics": {("id",): Statistics(upper=1)}}, "manifests"),
        ({"statistics": {("id",): Statistics(nulls=0)}}, "manifests"),
    ],
)
def test_each_data_file_difference_is_detected(change, topic):
    assert find_failing_topics(replace(STORED, files=(replace(FILE, **change),))) == [topic]


def test_loose_or_absent_statistics_are_legal():
    file = replace(FILE, statistics={("id",): Statistics(-5, 99), ("p",): Statistics()})
    assert find_failing_topics(replace(STORED, files=(file,))) == []


@pytest.mark.parametrize("snapshot", [None, replace(SNAPSHOT, operation="overwrite")])
def test_insert_must_create_append_snapshot(snapshot):
    assert find_failing_topics(STORED, snapshot) == ["history"]


def test_unreadable_rows_give_no_verdict_and_no_evidence():
    stored = replace(STORED, rows=None, skip_reason="unknown codec")
    assert (writes.judge_stored_rows(TABLE, stored), writes.collect_evidence(TABLE, stored)) == (None, None)


@pytest.mark.parametrize(
    ("reason", "must_fail", "is_table_unchanged", "verdict"),
    [
        (None, False, False, "pass"),
        (None, True, True, "wrong"),
        ("unsupported", False, True, "refused"),
        ("unsupported", False, False, "error"),
        ("failed", False, True, "error"),
        ("failed", True, True, "pass"),
        ("failed", True, False, "error"),
        ("syntax", True, True, "refused"),
        ("timeout", True, True, "error"),
        ("infrastructure", True, True, "unknown"),
        ("infrastructure", False, False, "unknown"),
    ],
)
def test_statement_verdict_depends_on_reason_and_table_state(reason, must_fail, is_table_unchanged, verdict):
    assert writes.judge_statement(reason and Failed(reason, "no"), must_fail, is_table_unchanged).verdict == verdict


@pytest.mark.parametrize("holds", [True, False])
def test_proof_requires_fact_or_its_absence(holds):
    with_fact = replace(STORED, facts=frozenset({"one-file"}))
    assert (writes.judge_proof(Prove("one-file", holds), with_fact) == PASS) == holds
    assert (writes.judge_proof(Prove("one-file", holds), STORED) == PASS) != holds


def test_row_lost_in_concurrent_commits_has_undetermined_blame():
    lost = writes.blame_concurrent_writers(["a", "b"], Judgement("wrong", "1 missing", "1 missing #0"))
    assert (lost.verdict, lost.blame, lost.signature) == ("wrong", "undetermined", "1 missing #0")
    assert "concurrent commits by a, b" in lost.message
    assert writes.blame_concurrent_writers(["a", "b"], PASS) == PASS


def test_create_table_as_may_copy_column_comments():
    plan = steps.Plan((steps.Step(CREATE), steps.Step(steps.Create(SCHEMA, select_from="t"), table="copy")))
    stored = replace(STORED, schema=parse_columns("id int comment 'key', p int"))
    assert writes.judge_stored_schema(replay_plan(plan).get_table("copy"), stored) == PASS
    assert writes.judge_stored_schema(TABLE, stored) != PASS
