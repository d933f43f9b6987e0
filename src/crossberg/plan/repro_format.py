"""The notation that the writer and the loader of repros share. docs/repros.md describes it."""

import re
from dataclasses import dataclass, fields

from crossberg.plan.reads import Interface
from crossberg.plan.types import InvalidPlanError

NAMESPACE = "default"
TABLE_PREFIX = "repro"
DIRECTORY = "/tmp/crossberg-repro"
LIBRARY_LABEL = "library"

# The snapshot of the model's commit N has the id SNAPSHOT_ID_BASE + N, and is committed N seconds into the year 2000.
SNAPSHOT_ID_BASE = 10**18
SNAPSHOT_EPOCH_SECONDS = 946_684_800
SNAPSHOT_ID_PATTERN = rf"\b{SNAPSHOT_ID_BASE // 10**4}\d{{4}}\b"
SNAPSHOT_TIME_PATTERN = r"(?:AS OF|timestamp =>) [^']*'2000-01-01 00:|\b94668\d{4}00[01]\b"
SNAPSHOT_REFERENCE = re.compile(f"{SNAPSHOT_ID_PATTERN}|{SNAPSHOT_TIME_PATTERN}")

_INTERFACE_TEXTS: dict[Interface, str] = {"python": "Python shell", "thrift": "Thrift server"}
_FLAG_TEXTS = {
    "verbatim": "verbatim",
    "must_fail": "must fail",
    "direct": "no workaround",
    "cached": "cached",
    "among": "among other rows",
    "checks_columns": "check columns",
    "replaces_partitions": "replaces partitions",
}
_VALUE_PREFIXES = {"changes": "changes", "session": "session", "race": "race", "zone": "time zone"}


@dataclass(frozen=True)
class LabelOptions:
    """The options in parentheses after the engine of a label, as in `-- hive (session a, must fail)`."""

    interface: Interface = "sql"
    verbatim: bool = False  # SQL that is not analysed. Other interfaces imply it.
    must_fail: bool = False
    direct: bool = False
    cached: bool = False
    among: bool = False
    checks_columns: bool = False
    replaces_partitions: bool = False  # for engines whose INSERT OVERWRITE has no clause or setting that says so
    changes: str | None = None  # the table that a statement which is not analysed creates or changes
    session: str | None = None
    race: str | None = None  # consecutive statements with the same value run concurrently
    zone: str | None = None

    @property
    def is_verbatim(self) -> bool:
        return self.verbatim or self.interface != "sql"

    def __str__(self) -> str:
        texts = [_INTERFACE_TEXTS[self.interface]] if self.interface != "sql" else []
        for name, value in ((field.name, getattr(self, field.name)) for field in fields(self)[1:]):
            if value:
                texts.append(_FLAG_TEXTS.get(name) or f"{_VALUE_PREFIXES[name]} {value}")
        return ", ".join(texts)


def parse_label_options(text: str) -> LabelOptions:
    """Parse the text between the parentheses of a label."""
    known: dict[str, dict[str, object]] = {text.lower(): {"interface": key} for key, text in _INTERFACE_TEXTS.items()}
    known |= {text: {name: True} for name, text in _FLAG_TEXTS.items()}
    values: dict[str, object] = {}
    for option in (" ".join(part.split()) for part in text.split(",")):
        prefix, _, value = option.rpartition(" ")
        name = next((name for name, text in _VALUE_PREFIXES.items() if text == prefix.lower()), None)
        if not name and option.lower() not in known:
            names = [
                *_INTERFACE_TEXTS.values(),
                *_FLAG_TEXTS.values(),
                *(f"{p} NAME" for p in _VALUE_PREFIXES.values()),
            ]
            raise InvalidPlanError(f"unknown label option {option!r}; the options are {', '.join(names)}")
        values |= {name: value} if name else known[option.lower()]
    return LabelOptions(**values)  # type: ignore[arg-type]


def format_option_value(name: str) -> str:
    """Replace the characters of `name` that would end a label option."""
    return re.sub(r"[\s,()]", "_", name)
