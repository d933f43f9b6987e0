"""The text form of a nested namespace: its levels joined by dots, such as `sales.eu`."""

import re
from collections.abc import Iterable

_LEVEL = re.compile(r'\s*(?:`((?:[^`]|``)*+)`|"((?:[^"]|"")*+)")\s*\.|([^.]*+)\.')


def split_name(text: str) -> tuple[str, ...]:
    """Split a dotted name into its levels. A level in backticks or double quotes can contain dots."""
    return tuple(
        backticked.replace("``", "`") or double_quoted.replace('""', '"') or bare.strip()
        for backticked, double_quoted, bare in _LEVEL.findall(f"{text}.")
    )


def join_name(levels: Iterable[str]) -> str:
    """Return the text that `split_name` splits into `levels`."""
    return ".".join(
        f"`{level.replace('`', '``')}`" if re.search(r'\.|^[\s`"]|\s$', level) else level for level in levels
    )


def get_last_level(namespace: str) -> str:
    return split_name(namespace)[-1]
