"""Extract the lines of a server log that explain a failure."""

import re
from pathlib import Path

_STACK_FRAME = re.compile(r"\s+(at |\.\.\. \d+ )|\s*$")
_CAUSE = re.compile(r"ERROR|FATAL|Exception|Error\b|Caused by")
_NON_ERROR_LEVEL = re.compile(r"\b(DEBUG|INFO|WARN)\b")
_MAX_LINES = 12
_MAX_LINE_LENGTH = 300
_TAIL_BYTES = 1 << 18


def get_log_excerpt(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        lines = [line for line in file.read().decode(errors="replace").splitlines() if not _STACK_FRAME.match(line)]
    error_lines, in_cause = [], False
    for line in lines:
        # An error message often continues on the following lines.
        in_cause = bool(_CAUSE.search(line)) or (in_cause and not _NON_ERROR_LEVEL.search(line))
        if in_cause:
            error_lines.append(line)
    excerpt = list(dict.fromkeys(error_lines or lines))[-_MAX_LINES:]
    return (
        "\n".join([f"From {log}:", *(f"  {line[:_MAX_LINE_LENGTH]}" for line in excerpt)])
        if excerpt
        else f"{log} is empty."
    )
