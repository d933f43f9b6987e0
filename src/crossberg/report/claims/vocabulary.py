"""Interpret the labels and marks of a support table."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from crossberg.results.capabilities import CAPABILITIES

Side = Literal["write", "read"]
SIDES: tuple[Side, ...] = get_args(Side)
type Stance = Literal["yes", "partial", "no"]
EVERY_FEATURE = "all"
BUILTIN_ENGINES = frozenset({"spark", "hive", "presto", "trino", "pyiceberg", "duckdb"})

_MARKS: dict[Stance | None, str] = {
    "yes": "yes,y,true,1,supported,full,required,✓,✔,✅,☑,√,[x]",
    "partial": "partial,partly,limited,◐,⚠",
    "no": ",no,n,false,0,unsupported,not supported,✗,✘,✖,❌,\u00d7,☐,[ ],-,\u2013,—",
    None: "n/a,any",
}
STANCES = {mark: stance for stance, marks in _MARKS.items() for mark in marks.split(",")}

# Column titles of published tables, mapped to feature names.
_ALIASES = {
    "create": "table-creation",
    "create-table": "table-creation",
    "insert": "write-insert",
    "insert-into": "write-insert",
    "write": "write-insert",
    "select": "read-support",
    "read": "read-support",
    "all-features": EVERY_FEATURE,
}
_SIDE_BY_FEATURE: dict[str, Side] = {
    "table-creation": "write",
    "write-insert": "write",
    "write-merge-update-delete": "write",
    "read-support": "read",
}
# The features that name exactly one operation.
_CAPABILITY_BY_FEATURE = {"table-creation": "create-table", "write-insert": "insert", "read-support": "select"}
_CAPABILITY_ALIASES = {
    "ctas": "create-table-as-select",
    "insert-overwrite": "overwrite",
    "delete-from": "delete",
    "merge-into": "merge",
    "rollback": "roll-back",
    "compaction": "compact",
}
_VERSION = r"v?(\d+(?:\.(?:\d+|x))*)"


@dataclass(frozen=True)
class Engine:
    name: str
    versions: tuple[str, ...] = ()  # any of these, each a prefix such as 3 or 3.1; empty for every version

    def __str__(self) -> str:
        return f"{self.name} {' or '.join(self.versions)}".strip()


@dataclass(frozen=True)
class Claim:
    engines: tuple[Engine, ...]  # one engine, or a writer and a reader
    feature: str
    sides: tuple[Side, ...]  # of one engine
    stance: Stance
    capability: str | None = None  # set if the label names one operation

    def __str__(self) -> str:
        side = f" ({self.sides[0]})" if len(self.engines) == len(self.sides) == 1 else ""
        return f"{' -> '.join(map(str, self.engines))}: {self.capability or self.feature + side}"


def create_claim(subject: str, feature: str, stance: Stance, engine_names: Collection[str]) -> Claim:
    name = _normalize_label(feature)
    return Claim(_parse_engines(subject, engine_names), *_parse_feature(name), stance, _find_capability(name))


def is_engine_label(label: str, engine_names: Collection[str]) -> bool:
    return any(engine.name in engine_names for engine in _parse_engines(label, engine_names))


def is_mark(text: str) -> bool:
    """Return whether `text` is a mark other than a blank."""
    return bool(mark := normalize_mark(text)) and (mark in STANCES or mark == "x")


def normalize_mark(text: str) -> str:
    """Strip emoji selectors, footnote signs and a parenthesized remark from `text`. "✅ Yes" becomes "yes"."""
    mark = " ".join(text.replace("\ufe0f", "").lower().split())
    mark = re.sub(r"(?<=\S) ?(\(.*\)|\[\^?\d+\]|[*†‡¹²³]+)$", "", mark)
    symbol, _, words = mark.partition(" ")
    return words if words and symbol in STANCES and STANCES[symbol] == STANCES.get(words) else mark


def _parse_engines(subject: str, engine_names: Collection[str]) -> tuple[Engine, ...]:
    return tuple(_parse_engine(label, engine_names) for label in re.split(r"->|→| to ", subject.lower(), maxsplit=1))


def _parse_engine(label: str, engine_names: Collection[str]) -> Engine:
    """Parse an engine and its versions. `Hive3` is Hive 3, unless it is an instance name in `engine_names`."""
    label = " ".join(label.split()).removeprefix("apache ")
    versions = rf"({_VERSION}(?:(?:, ?| or | ?/ ?){_VERSION})*)\)?"
    patterns = rf"(.+?)(?: \(?|=){versions}", rf"({'|'.join(BUILTIN_ENGINES)})[-_(]?{versions}"
    for pattern in patterns:
        if label not in engine_names and (versioned := re.fullmatch(pattern, label)):
            return Engine(versioned[1], tuple(re.findall(_VERSION, versioned[2])))
    return Engine(label)


def _normalize_label(label: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", label.lower()))


def _find_capability(name: str) -> str | None:
    """Return the capability that has `name` as its name, title or alias."""
    if name in CAPABILITIES:
        return name
    by_title = {_normalize_label(capability.title): capability.name for capability in CAPABILITIES.values()}
    return _CAPABILITY_BY_FEATURE.get(_ALIASES.get(name, name)) or (by_title | _CAPABILITY_ALIASES).get(name)


def _parse_feature(name: str) -> tuple[str, tuple[Side, ...]]:
    name = _ALIASES.get(name, name)
    if name in _SIDE_BY_FEATURE:
        return name, (_SIDE_BY_FEATURE[name],)
    if name in ("merge-on-read", "copy-on-write"):  # "read" and "write" are part of these names, not a side
        return name, SIDES
    for side in SIDES:
        if (feature := name.removesuffix(f"-{side}")) != name or (feature := name.removeprefix(f"{side}-")) != name:
            return _ALIASES.get(feature, feature), (side,)
    return name, SIDES
