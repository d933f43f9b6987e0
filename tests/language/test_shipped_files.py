"""The shipped suites are listed without the search that a user's directory needs."""

from crossberg import shipped
from crossberg.language.selection import load_scenarios, load_shipped_variants


def test_shipped_variants_are_those_that_a_search_finds():
    assert load_shipped_variants() == load_scenarios(shipped.SUITES)
