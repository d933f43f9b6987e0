"""Selection of the findings that an audit lists for a table."""

from types import SimpleNamespace

import pytest

from crossberg.audit.replicas import find_applicable_findings
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns, parse_type
from crossberg.results.finding_index import FindingIndex
from crossberg.results.trait_matcher import TraitMatcher

CONDITIONS = {"decimal": "decimal", "widened-decimal": "decimal widen", "widened-float": "float widen", "any": "widen"}


@pytest.mark.parametrize(
    ("column", "new_type", "expected"),
    [
        ("id", "long", ["any", "decimal"]),
        ("price", "decimal(12,2)", ["any", "decimal", "widened-decimal"]),
        ("weight", "double", ["any", "decimal", "widened-float"]),
    ],
)
def test_type_trait_with_widen_refers_to_the_widened_column(column, new_type, expected):
    findings = [SimpleNamespace(id=id_, when=[when], verdict="wrong") for id_, when in CONDITIONS.items()]
    create = steps.Create(parse_columns("id int, price decimal(9,2), weight float"), "parquet", 2, (), (), ())
    plan = steps.Plan((steps.Step(create), steps.Step(steps.Widen((column,), parse_type(new_type)))))
    table = SimpleNamespace(metadata=SimpleNamespace(document={}, name_mapping=None), data_files=())
    assert [f.id for f in find_applicable_findings(TraitMatcher(findings, FindingIndex(())), table, plan)] == expected
