import re
from pathlib import Path

import pytest

import crossberg
from crossberg.components.registry import get_engine_names


@pytest.mark.parametrize("package", ["plan", "model", "judge"])
def test_verdict_logic_names_no_engine(package):
    """Only string literals count, since a comment may mention a Hive table."""
    files = list((Path(crossberg.__file__).parent / package).glob("*.py"))
    engine_literal = re.compile(rf"""["']({"|".join(get_engine_names())})["']""", re.IGNORECASE)
    assert files
    assert [file.name for file in files if engine_literal.search(file.read_text())] == []
