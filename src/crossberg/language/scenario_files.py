"""Detect scenario files without executing them.

The pytest plugin calls this in every project, so it must stay cheap to import.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

_IMPORTED_MODULE = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+(?:\.\w+)*)", re.MULTILINE)


def is_scenario_file(file: Path, root: Path) -> bool:
    """Return whether `file`, which a search of `root` has found, is a scenario file."""
    if not is_sql_file(file):
        return _is_python_scenario(file)
    from crossberg.language.sql.files import find_included_files, is_sql_scenario

    return file == root or (is_sql_scenario(file) and file.resolve() not in find_included_files(root))


def is_sql_file(file: Path) -> bool:
    return file.suffix.lower() == ".sql"


def _is_python_scenario(file: Path) -> bool:
    """Return whether importing `file` uses `scenario`: directly, under an alias, or through a function that wraps it.

    A file that mentions scenarios and cannot be parsed counts as one, so that loading it reports the error.
    """
    if file.suffix.lower() != ".py" or not file.is_file():
        return False
    sources = _read_with_siblings(file)
    if not any(b"crossberg" in source for source in sources.values()):
        return False
    modules = {path: _parse_module(path) for path in sources}
    if (module := modules[file]) is None:
        return any(b"scenario" in source for source in sources.values())
    aliases = _find_scenario_aliases([parsed for parsed in modules.values() if parsed])
    return any(_get_referenced_name(node) in aliases for node in _walk_import_time_nodes(module))


def _read_with_siblings(file: Path) -> dict[Path, bytes]:
    """Read `file` and the modules of its directory that it imports, transitively."""
    sources: dict[Path, bytes] = {}
    pending = [file]
    while pending:
        if (path := pending.pop()) in sources:
            continue
        try:
            sources[path] = path.read_bytes().replace(b"\0", b"")  # so that ASCII words are found in UTF-16 too
        except OSError:
            continue
        for name in _IMPORTED_MODULE.findall(sources[path].lstrip(b"\xef\xbb\xbf\xfe\xff")):
            base = file.parent.joinpath(*name.decode().split("."))
            pending += [base.with_suffix(".py"), base / "__init__.py"]
    return sources


def _parse_module(file: Path) -> ast.Module | None:
    try:
        return ast.parse(file.read_bytes(), file)
    except SyntaxError, ValueError:
        return None


def _find_scenario_aliases(modules: list[ast.Module]) -> set[str]:
    """Return `scenario` and the names of the imports, variables, functions and classes that refer to it."""
    definitions: list[tuple[str, set[str | None]]] = []
    for node in (node for module in modules for node in ast.walk(module)):
        match node:
            case ast.alias(name, str(alias)):
                definitions.append((alias, {name}))
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                if not any(map(_is_variants_call, ast.walk(node))):
                    definitions.append((name, set(map(_get_referenced_name, ast.walk(node)))))
    aliases = {"scenario"}
    while found := {name for name, references in definitions if references & aliases} - aliases:
        aliases |= found
    return aliases


def _is_variants_call(node: ast.AST) -> bool:
    """Return whether `node` expands a scenario. Such code, as in a test of the model, does not declare it for a run."""
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "expand_variants"


def _get_referenced_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Load()) | ast.Attribute(_, name, ast.Load()):
            return name
    return None


def _walk_import_time_nodes(module: ast.Module) -> Iterator[ast.AST]:
    """Yield every node outside function bodies."""
    pending: list[ast.AST] = [module]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            pending += node.decorator_list
        elif not isinstance(node, ast.Lambda):
            pending += ast.iter_child_nodes(node)
