"""Parse Hive's text form of nested values, which is like JSON but has unquoted tokens and map keys of any type."""

import json
import re
from collections import deque
from typing import Any

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[^"{}\[\],:]+|.', re.DOTALL)


def parse_nested_value(text: str) -> Any:
    """Parse `text`. Numbers remain strings, to stay exact. Braces become a dict, or pairs if the keys are nested."""
    tokens = deque(_TOKEN.findall(text))
    try:
        value = _parse_value(tokens)
    except IndexError:
        raise ValueError(f"unexpected end of nested value {text!r}") from None
    if tokens:
        raise ValueError(f"unexpected trailing tokens in nested value {text!r}")
    return value


def _parse_value(tokens: deque[str]) -> Any:
    token = tokens.popleft()
    if token not in {"[", "{"}:
        return json.loads(token, strict=False) if token[0] == '"' else None if token == "null" else token
    items = []
    while tokens[0] not in {"]", "}"}:
        items.append(_parse_value(tokens))
        if tokens[0] in {",", ":"}:
            tokens.popleft()
    tokens.popleft()
    if token == "[":
        return items
    pairs = list(zip(items[::2], items[1::2], strict=True))
    return dict(pairs) if all(isinstance(key, str) for key, _ in pairs) else pairs
