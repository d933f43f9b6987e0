from decimal import Decimal

import pytest

from crossberg.judge import references
from crossberg.judge.determinism import SqlText, StatementTraits, detect_traits
from crossberg.judge.result_sets import ResultSet
from crossberg.judge.verdicts import PASS
from crossberg.plan.parser import parse_columns
from crossberg.plan.values import DAY

EXACT = StatementTraits()


def create_result(columns, *rows):
    return ResultSet(parse_columns(columns), rows)


def detect(text, is_query=True):
    return detect_traits(SqlText(text, True), [], is_query)


def judge(text, columns, actual_row, expected_row):
    return references.judge_result(
        create_result(columns, actual_row), [create_result(columns, expected_row)], detect(text)
    )


def test_rounding_is_allowed_only_for_float_aggregates():
    assert judge("SELECT sum(x) FROM t", "s double", (0.1 + 0.2,), (0.3,)) == PASS
    assert judge("SELECT sum(x) FROM t", "s double", (0.3001,), (0.3,)).verdict == "wrong"
    assert judge("SELECT x FROM t", "s double", (0.1 + 0.2,), (0.3,)).verdict == "wrong"
    assert judge("SELECT sum(x) FROM t", "s long", (10**15 + 1,), (10**15,)).verdict == "wrong"


def test_list_order_is_ignored_only_for_list_aggregates():
    assert judge("SELECT array_agg(x) FROM t", "l list<int>", ((1, 2),), ((2, 1),)) == PASS
    assert judge("SELECT array_agg(x) FROM t", "l list<int>", ((1, 1, 2),), ((2, 2, 1),)).verdict == "wrong"
    assert judge("SELECT x FROM t", "l list<int>", ((1, 2),), ((2, 1),)).verdict == "wrong"


def test_duplicates_and_nan_are_compared():
    once, twice = (create_result("d double", *[(float("nan"),)] * count) for count in (1, 2))
    assert references.judge_result(once, [create_result("d double", (float("nan"),))], EXACT) == PASS
    assert references.judge_result(twice, [once], EXACT).unexpected == ("(nan)",)


def test_possible_tie_after_aggregation_blames_no_engine():
    text = "SELECT row_number() OVER (ORDER BY count(*)) FROM t GROUP BY k"
    assert judge(text, "n int", (1,), (2,)).blame == "undetermined"


def test_strings_and_comments_are_not_constructs():
    assert detect("SELECT 'it\\'s rand() LIMIT 1', `now()` /* uuid() */ FROM t -- sum(x)") == EXACT


def test_final_limit_of_write_leaves_choice():
    assert not detect("SELECT * FROM t LIMIT 1").is_order_sensitive
    assert detect("INSERT INTO u SELECT * FROM t LIMIT 1", is_query=False).is_order_sensitive


def test_ties_are_broken_before_each_limit():
    text = SqlText(
        "SELECT a, rank() OVER (ORDER BY b) FROM (SELECT * FROM t ORDER BY c OFFSET 1 LIMIT 2) LIMIT 3", False
    )
    assert text.break_ties("DESC", (1, 2)) == (
        "SELECT a, rank() OVER (ORDER BY b) FROM (SELECT * FROM t ORDER BY c , 1 DESC OFFSET 1 LIMIT 2) "
        "ORDER BY 1 DESC, 2 DESC LIMIT 3"
    )


@pytest.mark.parametrize(
    ("left", "right", "verdict"),
    [
        (("n int", (1,)), ("n long", (1,)), "pass"),
        (("n decimal(9,2)", (Decimal("1.50"),)), ("n decimal(9,6)", (Decimal("1.500000"),)), "pass"),
        (("n decimal(9,1)", (Decimal("0.1"),)), ("n double", (0.1,)), "pass"),
        (("n date", (1,)), ("n timestamp", (DAY,)), "pass"),
        (("n decimal(9,2)", (Decimal("1.33"),)), ("n decimal(9,6)", (Decimal("1.333333"),)), "wrong"),
        (("n boolean", (True,)), ("n int", (1,)), "wrong"),
        (("n date", (1,)), ("n int", (1,)), "wrong"),
        (("n int", (1,)), ("n int, m int", (1, 1)), "wrong"),
    ],
)
def test_engines_are_compared_by_value(left, right, verdict):
    results = {"first": [create_result(*left)], "second": [create_result(*right)]}
    assert references.judge_engine_results(results, EXACT).verdict == verdict


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        ((Decimal("1.5"), "1970-01-02", (("k", 1),)), "pass"),
        ((Decimal("1.501"), "1970-01-02", (("k", 1),)), "wrong"),
        ((Decimal("1.5"), "no date", (("k", 1),)), "wrong"),
        ((Decimal("1.5"),), "wrong"),
    ],
)
def test_declared_rows_take_types_of_result(row, verdict):
    actual = create_result("n decimal(9,2), d date, m map<string, long>", (Decimal("1.50"), 1, (("k", 1),)))
    assert references.judge_declared_rows((row,), actual, EXACT).verdict == verdict
