"""Convert the exception messages of later JDKs to those of JDK 8, on which Presto's findings were recorded."""

import re

_CONVERSIONS = (
    (re.compile(r"class (\S+) cannot be cast to class (\S+) \(.* of loader .*\)$"), r"\1 cannot be cast to \2"),
    (re.compile(r"(?<=: )Index (-?\d+) out of bounds for length \d+$"), r"\1"),
)


def convert_to_jdk_8_message(message: str) -> str:
    """Return `message`, preceded by the JDK 8 wording of its first line if that differs."""
    first_line = converted_line = message.partition("\n")[0]
    for pattern, replacement in _CONVERSIONS:
        converted_line = pattern.sub(replacement, converted_line)
    return message if converted_line == first_line else f"{converted_line}\n{message}"
