from dataclasses import dataclass, fields, is_dataclass
from decimal import Decimal

import pytest

from crossberg.plan import layout, predicates, reads, steps, template, types
from crossberg.plan.serializer import STORED_NAMES, serialize_node
from crossberg.plan.sources import SourceLocation

PLAN_CLASSES = {
    member
    for module in (layout, predicates, reads, steps, template, types)
    for member in vars(module).values()
    if isinstance(member, type) and is_dataclass(member) and member is not SourceLocation
}
# `labelled` follows from the steps of the plans that set it.
UNSTORED_FIELDS = {"location", "resolve", "labelled", "verbatim_location"}


def test_every_plan_class_and_field_has_stored_name():
    stored = {class_: list(attributes.values()) for class_, (_, attributes) in STORED_NAMES.items()}
    assert stored == {
        class_: [field.name for field in fields(class_) if field.name not in UNSTORED_FIELDS] for class_ in PLAN_CLASSES
    }


def test_plan_serializes_to_released_text():
    rows = steps.Rows(
        types.Struct((types.Field("d", types.Primitive("decimal", (2, 1))),)), ((Decimal("1.5"),), (None,))
    )
    assert serialize_node(steps.Plan((steps.Step(steps.Insert(rows)), steps.Step(steps.Truncate(), by="hive")))) == (
        "Plan(steps=(Step(action=Insert(values=Rows(columns=Struct(fields=(Field(name='d', "
        "type=Primitive(name='decimal', args=(2, 1)), required=False, doc=None, default=None, initial=None, id=0),)), "
        "rows=((Decimal('1.5'),), (None,))), named=False, branch=None), table='t', by='<writer>', session=None, "
        "rejected=False), Step(action=Truncate(), table='t', by='hive', session=None, rejected=False)), "
        "zone='UTC', filters=6)"
    )


def test_text_does_not_depend_on_python_names(monkeypatch):
    @dataclass
    class UpgradeFormat:
        target_version: int

    monkeypatch.setitem(STORED_NAMES, UpgradeFormat, ("Upgrade", {"version": "target_version"}))
    assert serialize_node(UpgradeFormat(3)) == serialize_node(steps.Upgrade(3)) == "Upgrade(version=3)"


def test_class_without_stored_name_is_rejected(monkeypatch):
    monkeypatch.delitem(STORED_NAMES, steps.Truncate)
    with pytest.raises(TypeError, match="Truncate has no stored name"):
        serialize_node(steps.Step(steps.Truncate()))
