"""A managed Presto's errors have the same signatures on JDK 17 as on JDK 8."""

import pytest

from crossberg.engines.presto.jdk_messages import convert_to_jdk_8_message


@pytest.mark.parametrize(
    ("message", "expected_first_line"),
    [
        (
            "X: java.lang.ClassCastException: class java.lang.Float cannot be cast to class java.lang.Double "
            "(java.lang.Float and java.lang.Double are in module java.base of loader 'bootstrap')\nError opening split",
            "X: java.lang.ClassCastException: java.lang.Float cannot be cast to java.lang.Double",
        ),
        ("X: Index 634 out of bounds for length 256", "X: 634"),
    ],
)
def test_jdk_8_wording_precedes_original_message(message, expected_first_line):
    assert convert_to_jdk_8_message(message) == f"{expected_first_line}\n{message}"


@pytest.mark.parametrize("message", ["X: 634", "X: failed\nY: Index 1 out of bounds for length 1", ""])
def test_other_messages_are_unchanged(message):
    assert convert_to_jdk_8_message(message) == message
