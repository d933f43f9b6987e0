"""Read user-edited TOML files, and report errors with their location."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from crossberg.errors import UsageError


def read_toml(path: Path, parse_float: Callable[[str], Any] = float) -> tuple[dict[str, Any], str]:
    """Return the parsed document and its source text."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text, parse_float=parse_float), text
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8; save TOML files with that encoding") from None
    except tomllib.TOMLDecodeError as error:
        line_match = re.search(r"at line (\d+)", str(error))
        raise UsageError(f"{path}:{line_match[1] if line_match else len(text.splitlines())}: {error}") from None


def convert_table[T](table: object, target_type: type[T], location: str) -> T:
    try:
        return msgspec.convert(table, target_type)
    except msgspec.ValidationError as error:
        match = re.search(r"(?:unknown field|Invalid enum value) [`'](.*?)[`'](?: - at `\$(.*)`)?$", str(error))
        suggestion = (
            format_suggestion(match[1], _get_valid_names(inspect.type_info(target_type), match[2] or ""))
            if match
            else ""
        )
        raise UsageError(f"{location}: {error}{suggestion}") from None


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a message suffix that suggests the closest of `valid_names`, or lists them all if none is close."""
    choices = list(dict.fromkeys(valid_names))
    if close_matches := difflib.get_close_matches(name.lower(), choices, 1, 0.4):
        return f"; did you mean `{close_matches[0]}`?"
    return f"; there are {', '.join(f'`{choice}`' for choice in choices)}" if choices else ""


def _get_valid_names(target_type: inspect.Type, path: str) -> list[str]:
    """Return the valid keys of the table, or the valid values of the key, at a `path` such as `.covers[0]`."""
    match target_type:
        case inspect.LiteralType(values):
            return list(map(str, values))
        case inspect.UnionType(types):
            return [key for member_type in types for key in _get_valid_names(member_type, path)]
        case inspect.CollectionType(element_type) | inspect.DictType(_, element_type):
            return _get_valid_names(element_type, path.partition("]")[2])
        case inspect.StructType(fields=fields):
            if segment := re.match(r"\.(\w+)(.*)", path):
                return _get_valid_names(next(field.type for field in fields if field.name == segment[1]), segment[2])
            return [field.name for field in fields]
    return []
