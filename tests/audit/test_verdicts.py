"""The verdicts of an audit, from metric values."""

import pytest

from crossberg.judge import audit
from crossberg.judge.observations import Failed
from crossberg.judge.signatures import compute_digest


@pytest.mark.parametrize(
    ("values", "has_wrong_manifest", "expected"),
    [
        ({"a": [5], "b": [4], "c": [4]}, False, ["b", "c"]),  # the majority does not decide
        ({"a": [5, 5], "b": [4, 5]}, False, ["b"]),
        ({"a": [4]}, False, ["a"]),
        ({"a": [3, 5], "b": [4, 5]}, False, ["a", "b"]),
        ({"a": [3], "b": [4]}, False, None),
        ({"a": [5], "b": [5]}, False, None),
        ({"a": [4], "b": [4]}, True, ["a", "b"]),
        ({"a": [5], "b": [5]}, True, []),
    ],
)
def test_data_files_decide_unless_no_engine_agrees_with_them(values, has_wrong_manifest, expected):
    assert audit.find_wrong_engines(values, dict.fromkeys(values, 5), has_wrong_manifest) == expected


def test_engine_specific_metric_is_compared_only_within_an_engine():
    assert audit.has_mismatch({"a": [1, 1], "b": [2, 2]}, is_engine_specific=False)
    assert not audit.has_mismatch({"a": [1, 1], "b": [2, 2]}, is_engine_specific=True)
    assert audit.has_mismatch({"a": [1, 2]}, is_engine_specific=True)


def test_manifest_count_is_compared_only_if_an_engine_returned_one():
    assert audit.has_mismatch({"a": [1]}, False, manifest_value=0)
    assert not audit.has_mismatch({}, False, manifest_value=0)
    assert audit.judge_matching_values({"a": [0]}, 0).verdict == "pass"
    assert audit.judge_matching_values({"a": [0]}, None).verdict == "blocked"


def test_inconsistent_engine_explains_a_mismatch_only_if_the_others_agree():
    assert audit.classify_unresolved_mismatch({"a": [1, 2], "b": [2, 2], "c": [2, 2]}, False).is_explained
    assert not audit.classify_unresolved_mismatch({"a": [1, 2], "b": [2, 2], "c": [3, 3]}, False).is_explained
    assert not audit.classify_unresolved_mismatch({"a": [2], "b": [2]}, False).is_explained


def test_concurrently_committed_snapshot_is_not_stale():
    assert [audit.judge_snapshot(2, actual_id, {3}).verdict for actual_id in (1, 2, 3)] == ["wrong", "pass", "pass"]


def test_timeout_is_not_an_engine_fault():
    assert audit.judge_query_failure(Failed("timeout", ""), "trino", hide_message=True).verdict == "unknown"


def test_hidden_syntax_error_is_still_named_as_not_confirmed():
    failed = Failed("syntax", "SYNTAX_ERROR: mismatched input 'secret'", is_confirmed=False)
    judgement = audit.judge_query_failure(failed, "trino", hide_message=True)
    assert (judgement.verdict, judgement.signature) == ("blocked", "not confirmed")
    assert "not confirmed" in judgement.message and "secret" not in repr(judgement)


def test_signatures_keep_their_stored_text():
    judgements = [
        audit.judge_catalog_entry({"uuid": ("a", "b")}),
        audit.judge_snapshot(2, 1, ()),
        audit.judge_mismatch("shop.orders", "count", "aggregate", "", "reader"),
        audit.judge_query_failure(Failed("failed", "java.io.IOException: secret"), "hive", hide_message=True),
        audit.judge_query_failure(Failed("failed", "secret"), "hive", hide_message=True),
    ]
    assert [judgement.signature for judgement in judgements] == [
        "the entry is not the metadata's",
        "stale",
        f"aggregate differs #{compute_digest('shop.orders', 'count')}",
        "java.io.IOException",
        "it failed",
    ]
    assert not any("secret" in judgement.message for judgement in judgements)
