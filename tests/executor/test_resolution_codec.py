from decimal import Decimal

from crossberg.executor.resolution_codec import decode_resolution, encode_resolution
from crossberg.model.evolution import assign_field_ids
from crossberg.model.resolution import Resolution
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns, parse_order, parse_spec
from crossberg.plan.reads import Point


def test_resolution_survives_encoding_exactly():
    schema, _ = assign_field_ids(parse_columns("id int not null, m map<string, list<struct<d: decimal(9,2)>>>"), 4)
    definition = steps.Create(schema, spec=parse_spec("bucket(4, id)"), order=parse_order("id desc"))
    rows = ((True, 2**70, -0.0, float("nan"), Decimal("1.50"), b"\0", "é", None, ((), ("k", 1))),)
    resolution = Resolution(rows, definition, ((Point("tag", "v1"), 2),), (1,))
    assert repr(decode_resolution(encode_resolution(resolution))) == repr(resolution)
