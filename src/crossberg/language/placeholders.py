"""Validate custom SQL or Python, whose placeholders the dialects substitute at run time."""

import ast
import re

from crossberg.model.state import CatalogState
from crossberg.plan.limits import MAX_LITERAL_LENGTH, check_limit
from crossberg.plan.reads import Interface, Point
from crossberg.plan.types import InvalidPlanError

_PLACEHOLDER = re.compile(r"\{([^\W\d][\w.]*)\}")
_SQL_STRING_OR_COMMENT = re.compile(r"""'(?:[^'\\]|\\.)*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_GLOBAL_PLACEHOLDERS = ("catalog", "namespace", "folder", "metastore")
_LIKELY_PLACEHOLDER = re.compile(r"table(_name)?|schema|database|location|.+\.(name|location|id|millis)")


def validate_text(text: str, interface: Interface, table_key: str, catalog_state: CatalogState) -> None:
    """Raise `InvalidPlanError` if `text` is empty or too long, has an unknown placeholder, or is invalid Python."""
    if not text.strip():
        raise InvalidPlanError("the text of a statement must not be empty")
    check_limit(len(text.encode()), MAX_LITERAL_LENGTH, "the length of the statement")
    tables = {table_key, *catalog_state.tables, *catalog_state.dropped}
    filled = _PLACEHOLDER.sub(lambda match: "1" if _is_defined(match[1], tables, catalog_state) else match[0], text)
    names = [match[1] for match in _PLACEHOLDER.finditer(filled) if filled[match.start() - 1 : match.start()] != "$"]
    if interface == "python":
        variables = _find_python_variables(filled)
        unknown = [name for name in names if name.partition(".")[0] not in variables]
    else:
        # Inside a string, braces can be data, so only names that resemble a placeholder are rejected there.
        unquoted = set(_PLACEHOLDER.findall(_SQL_STRING_OR_COMMENT.sub("", filled)))
        unknown = [n for n in names if n in unquoted or n.split(".")[0] in tables or _LIKELY_PLACEHOLDER.fullmatch(n)]
    if unknown:
        known = [f"{table}{suffix}" for table in sorted(tables) for suffix in ("", ".name", ".location")]
        listed = ", ".join(f"{{{name}}}" for name in (*known, *_GLOBAL_PLACEHOLDERS))
        raise InvalidPlanError(
            f"unknown placeholder {{{unknown[0]}}}; the placeholders are {listed}, "
            "and {NAME.id} and {NAME.millis} after t.snapshot(NAME)"
        )


def _is_defined(placeholder: str, tables: set[str], catalog_state: CatalogState) -> bool:
    match placeholder.split("."):
        case [name]:
            return name in tables or name in _GLOBAL_PLACEHOLDERS
        case [name, "name" | "location"]:
            return name in tables
        case [name, "id" | "millis"]:
            return any(Point("snapshot", name) in table.points for table in catalog_state.tables.values())
    return False


def _find_python_variables(text: str) -> set[str]:
    """Return the names that `text` binds. In braces, such a name belongs to an f-string, a format string or a set."""
    try:
        module = ast.parse(text)
    except SyntaxError as error:
        raise InvalidPlanError(f"the Python text has a syntax error in its line {error.lineno}: {error.msg}") from None
    variables = {"spark"}
    for node in ast.walk(module):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.keyword(str(name)) | ast.FunctionDef(name):
                variables.add(name)
            case ast.alias(name, alias):
                variables.add(alias or name.partition(".")[0])
    return variables
