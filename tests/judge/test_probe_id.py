"""Probe ids format to the names that stored files contain, and parse back from them."""

from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossberg.judge import probe_id
from crossberg.judge.probe_id import Topic, parse_probe_name
from crossberg.plan import steps
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Aggregate, Metadata, Point, Query, Select, Source
from crossberg.plan.types import INT, STRING

TABLE, TAGGED = Source("t"), Source("t", Point("tag", "v1"))
ID_IS_ONE, HAS_SEPARATOR = Condition(("id",), INT, "=", (1,)), Condition(("s",), STRING, "=", ("a / b",))
COMPOUND_FILTER = Select(TABLE, (), (ID_IS_ONE, HAS_SEPARATOR))
REJECTED_STEP = steps.Step(steps.Spelled(steps.ChangeSpec(), "ALTER"), rejected=True)
IDS = {
    "scan": probe_id.create_read_probe_id(Select(TABLE)),
    "step 3: tag v1: scan / price": probe_id.create_column_probe_id(Select(TAGGED), "price", 2),
    "tag v1: schema": probe_id.create_schema_probe_id(Select(TAGGED)),
    "filter s = 'a / b'": probe_id.create_read_probe_id(Select(TABLE, (), (HAS_SEPARATOR,))),
    "filter id = 1 AND s = 'a / b' / filter id = 1": probe_id.create_read_probe_id(
        Select(TABLE, (), (ID_IS_ONE,)), parent_read=COMPOUND_FILTER
    ),
    "aggregate *": probe_id.create_read_probe_id(Aggregate(TABLE)),
    "metadata files": probe_id.create_read_probe_id(Metadata(TABLE, "files")),
    "tag v1: query total": probe_id.create_read_probe_id(Query(TAGGED, "total", "SELECT 1")),
    "step 1: stored rows": probe_id.create_stored_probe_id(Topic.STORED_ROWS, 0, "t"),
    "step 2: other: stored manifests / s.a": probe_id.create_stored_probe_id(Topic.STORED_MANIFESTS, 1, "other", "s.a"),
    "step 4: reject change spec": probe_id.create_action_probe_id(REJECTED_STEP, 3),
    "step 1: expire snapshots": probe_id.create_action_probe_id(steps.Step(steps.Maintain("expire-snapshots")), 0),
    "step 5: proof of no delete-files": probe_id.create_proof_probe_id(steps.Prove("delete-files", False), 4),
    "set-up, step 2: race": replace(probe_id.create_probe_id(Topic.RACE, 1), is_setup=True),
    "the remaining steps": probe_id.create_probe_id(Topic.REMAINING_STEPS),
}


@pytest.mark.parametrize(("name", "expected"), IDS.items(), ids=IDS)
def test_id_formats_to_stored_name_and_parses_back(name, expected):
    assert str(expected) == name
    parsed = parse_probe_name(name)
    assert (parsed, parsed.kind) == (expected, expected.kind)


@pytest.mark.parametrize(
    ("name", "kind", "parent"),
    [
        ("step 3: tag v1: scan / price", "history", "step 3: tag v1: scan"),
        ("filter id = 1 AND s = 'a / b' / filter id = 1", "filter", "filter id = 1 AND s = 'a / b'"),
        ("filter s = 'a / b'", "filter", None),
        ("tag v1: query total", "query", None),
        ("step 2: other: stored manifests / s.a", "stored", "step 2: other: stored manifests"),
    ],
)
def test_id_has_kind_and_parent(name, kind, parent):
    assert (IDS[name].kind, IDS[name].parent) == (kind, parent and parse_probe_name(parent))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["step 1: ", "step 01: ", "tag a: ", "scan", "stored rows", " / ", ": ", "\n", "x"])))
def test_any_name_survives_parsing(fragments):
    assert str(parse_probe_name("".join(fragments))) == "".join(fragments)


def test_every_action_has_a_name():
    assert {*probe_id._ACTION_NAMES, steps.Maintain, steps.Spelled, steps.ReferenceWrite} == set(
        get_args(steps.Action.__value__)
    )
