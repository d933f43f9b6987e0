"""Tell engine labels and directives from ordinary comments.

The pytest plugin uses this module to detect scenario files, so it must stay cheap to import.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from crossberg.components.registry import get_engine_names
from crossberg.plan.repro_format import LIBRARY_LABEL, LabelOptions, parse_label_options
from crossberg.plan.types import InvalidPlanError

DIRECTIVES = ("include", "load", "expect")
_DIRECTIVE = re.compile(r"@\s*(\w+)(.*)")
_DIRECTIVE_WITHOUT_AT_SIGN = re.compile(
    r"(?i)(include)\s+\S+\.sql|(load)\s+\S+\s+\S+\.(?:csv|tsv|parquet|jsonl)|(expect)\s*\(.*\)"
)
_LABEL_LIKE = re.compile(r"(?:engines?\s*[:=]\s*)?([\w\s,+&/-]+?)\s*[:;.]?")
_LABEL_WITH_OPTIONS = re.compile(r"(\w+) *\((.*)\)")
_MAX_LABEL_LENGTH = 100
OTHER_ENGINES = frozenset({"athena", "bigquery", "dremio", "flink", "impala", "snowflake", "starrocks"})
_MIN_SIMILARITY = 0.8


@dataclass(frozen=True)
class Label:
    """Names the engines of the statements that follow it."""

    engines: tuple[str, ...]
    options: LabelOptions = LabelOptions()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class Directive:
    name: str
    argument: str


def parse_comment(text: str, is_included: bool = False) -> Label | Directive | None:
    """Parse the `text` after `--`. Return None for an ordinary comment.

    An included file was not written for crossberg, so `-- Spark` and `-- @author` are ordinary comments there.

    Raises:
        InvalidPlanError: If `text` is a mistyped label or directive.
    """
    text = text.strip()
    if match := _DIRECTIVE.fullmatch(text):
        return _parse_directive(match[1], match[2].strip(), is_included)
    names = [name.strip() for name in (text if is_included else text.lower()).split(",")]
    if set(names) <= set(get_engine_names()):
        return Label(tuple(dict.fromkeys(names)))
    if is_included:
        return None
    if text.lower() == LIBRARY_LABEL:
        return Label((LIBRARY_LABEL,))
    if (match := _LABEL_WITH_OPTIONS.fullmatch(text)) and match[1].lower() in get_engine_names():
        return Label((match[1].lower(),), parse_label_options(match[2]))
    if match := _DIRECTIVE_WITHOUT_AT_SIGN.fullmatch(text):
        raise InvalidPlanError(f"the directive {text!r} lacks its @; write `-- @{text}`, or reword the comment")
    if _resembles_label(text.lower()):
        raise InvalidPlanError(
            f"{text!r} is not a valid label; list engines with commas, as in `-- spark, trino`, or reword the comment. "
            f"The engines are {', '.join(get_engine_names())}"
        )
    return None


def resembles_directive(text: str) -> bool:
    """Return whether the comment `text` is a directive, or a misspelling of one."""
    match = _DIRECTIVE.fullmatch(text.strip())
    return bool(match and any(_is_similar(match[1].lower(), name) for name in DIRECTIVES))


def _parse_directive(name: str, argument: str, is_included: bool) -> Directive | None:
    if name.lower() in DIRECTIVES:
        return Directive(name.lower(), argument)
    if is_included and not resembles_directive(f"@{name}"):
        return None
    raise InvalidPlanError(f"unknown directive @{name}; the directives are @{', @'.join(DIRECTIVES)}")


def _resembles_label(text: str) -> bool:
    if len(text) > _MAX_LABEL_LENGTH or not (match := _LABEL_LIKE.fullmatch(text)):
        return False
    items = [item.strip() for item in match[1].split(",")]
    if len(items) > 1 and all(len(item.split()) <= 1 for item in items):
        return any(map(_resembles_engine, items))
    words = [word for word in re.split(r"[\s,+&/]+", match[1]) if word.strip("-") and word != "and"]
    return bool(words) and all(map(_resembles_engine, words))


def _resembles_engine(word: str) -> bool:
    stem = re.sub(r"-?(sql|ql|db|\d+)$", "", word)
    return word in OTHER_ENGINES or any(_is_similar(word, engine) or stem == engine for engine in get_engine_names())


def _is_similar(word: str, expected: str) -> bool:
    return sorted(word) == sorted(expected) or SequenceMatcher(None, word, expected).ratio() >= _MIN_SIMILARITY
