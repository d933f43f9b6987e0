"""String literals must round-trip. Each family's literals are parsed back by its documented rules."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crossberg.components import registry
from crossberg.components.instance import Endpoint
from crossberg.plan.types import STRING
from crossberg.stack.config.resolver import resolve_stack_spec


def parse_backslash_literal(literal):
    """Parse as Spark and Hive do. Both substitute ${variables} before parsing, and join adjacent literals."""
    body = re.fullmatch(r"'((?:[^'\\]|\\u[0-9a-f]{4})*)'", literal)[1]
    assert "${" not in body
    return re.sub(r"\\u(....)", lambda match: chr(int(match[1], 16)), body)


def parse_standard_literal(literal):
    """Parse as Presto and Trino do."""
    escaped, body = re.fullmatch(r"(U&)?'((?:[^']|'')*)'", literal).groups()
    if escaped:
        assert re.fullmatch(r"([^\\]|\\\\|\\[0-9a-f]{4})*", body)
    escape = r"''|\\\\|\\[0-9a-f]{4}" if escaped else "''"
    return re.sub(escape, lambda match: match[0][0] if len(match[0]) == 2 else chr(int(match[0][1:], 16)), body)


PARSERS = {
    "spark": parse_backslash_literal,
    "hive": parse_backslash_literal,
    "presto": parse_standard_literal,
    "trino": parse_standard_literal,
}
DIALECTS = {
    instance.engine: registry.import_component_module(instance.engine, "dialect").DIALECT(
        Endpoint(instance, "127.0.0.1", 0, "c", "")
    )
    for instance in resolve_stack_spec(list(PARSERS)).instances
}
TEXT = st.text(st.sampled_from("'\"`\\;${}%_u0\n\r\0") | st.characters(codec="utf-8"), max_size=8)
DETERMINISTIC = settings(derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize("engine", PARSERS)
@DETERMINISTIC
@given(text=TEXT)
@example(text="it's; -- ${env:HOME} \\u0041 \\")
@example(text="NULL")
def test_string_literal_round_trips(engine, text):
    assert PARSERS[engine](DIALECTS[engine].literal(text, STRING)) == text


@pytest.mark.parametrize(("engine", "quote"), [("spark", "`"), ("hive", "`"), ("presto", '"'), ("trino", '"')])
def test_render_path_preserves_quotes_and_dots(engine, quote):
    assert DIALECTS[engine].render_path(("a.b", f"c{quote}d")) == "?a.b?.?c??d?".replace("?", quote)
