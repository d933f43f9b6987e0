"""Run files without `Run.exhaustive` and `Cell.selector` get both when they are read."""

import pytest
from msgspec.structs import replace

from crossberg.results.runfile import read


@pytest.mark.parametrize(
    ("selection", "stored", "expected"),
    [
        ([], None, False),
        (["s/a", "--tag exhaustive"], None, True),
        ([], True, True),
        (["--tag exhaustive"], False, False),
    ],
)
def test_exhaustive_is_derived_from_selection_only_if_missing(factory, selection, stored, expected):
    path = factory.write_run(factory.create_results(selection=selection, exhaustive=stored))
    assert read(path).run.exhaustive is expected


@pytest.mark.parametrize(
    ("rerun", "expected"),
    [
        ("crossberg run s/a --engines spark", "s/a"),
        ("crossberg run '/my suites/#1.py::s/a' --engines spark", "/my suites/#1.py::s/a"),
        ("crossberg audit --stack prod.toml db.orders", None),
        ("crossberg run 'unclosed", None),
        ("", None),
    ],
)
def test_missing_selector_is_parsed_from_rerun_command(factory, rerun, expected):
    path = factory.write_run(factory.create_results(replace(factory.create_cell("s/a:spark"), rerun=rerun)))
    assert read(path).cells[0].selector == expected
