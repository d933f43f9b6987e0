"""Load scenario files, and select variants by selector and tag."""

import difflib
import os
import runpy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from crossberg import shipped
from crossberg.errors import UsageError
from crossberg.language.scenario import DECLARED, EXHAUSTIVE, Scenario, Variant, create_located_error
from crossberg.language.scenario_files import is_scenario_file, is_sql_file
from crossberg.language.sibling_modules import allow_sibling_imports


class ScenarioFileSkippedError(UsageError):
    """A scenario file called `pytest.skip` or `pytest.importorskip` at module level."""


def load_scenario_file(file: Path) -> tuple[Variant, ...]:
    """Return the variants of the scenarios that `file` declares, and of those that it imports by name."""
    variants, imported = run_scenario_file(file)
    for declaring_file, scenario_id in imported:
        variants += tuple(
            variant for variant in run_scenario_file(declaring_file)[0] if variant.scenario.id == scenario_id
        )
    return variants


@cache
def run_scenario_file(file: Path) -> tuple[tuple[Variant, ...], list[tuple[Path, str]]]:
    """Return the variants that `file` declares, and the declaring file and id of each scenario that it imports."""
    if is_sql_file(file):
        from crossberg.language.sql.loader import load_sql_variant  # imports sqlglot

        return (load_sql_variant(file),), []
    earlier = len(DECLARED)
    try:
        if b"\0" in file.read_bytes():
            raise SyntaxError("the file has null bytes, as UTF-16 text does; save it as UTF-8")
        with allow_sibling_imports(file.parent):
            names = runpy.run_path(str(file))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest.skip and sys.exit raise outside `Exception`
        raise _convert_load_error(error, file) from None
    variants: list[Variant] = []
    for declaration in (declaration for declaration in DECLARED[earlier:] if declaration.file == file):
        if not declaration.scenarios:
            raise UsageError(f"{file}:{declaration.line}: scenario({declaration.id!r}) decorates no function; add @")
        for declared in declaration.scenarios:
            is_local = declared.file == file
            variants += (
                declared if is_local else replace(declared, file=file, line=declaration.line)
            ).expand_variants()
    bound_ids = {id(value) for value in names.values() if isinstance(value, Scenario)}
    imported = [(d.file.resolve(), d.id) for d in DECLARED if d.file != file and bound_ids & set(map(id, d.scenarios))]
    return tuple(variants), imported


def _convert_load_error(error: BaseException, file: Path) -> UsageError:
    import pytest  # slow, so only imported on failure

    usage_error = create_located_error(error, file, 1)
    return ScenarioFileSkippedError(str(usage_error)) if isinstance(error, pytest.skip.Exception) else usage_error


def load_scenarios(path: Path) -> list[Variant]:
    path = path.resolve()
    files = sorted(_find_scenario_files(path)) if path.is_dir() else [path]
    return list(dict.fromkeys(variant for file in files for variant in load_scenario_file(file.resolve())))


def _find_scenario_files(root: Path) -> Iterator[Path]:
    """Follow symbolic links, and skip virtual environments. An unreadable file is yielded, so that loading fails."""

    def raise_usage_error(error: OSError) -> None:
        raise UsageError(f"cannot search {error.filename} for scenarios: {error.strerror}")

    visited: set[Path] = set()
    for directory, subdirectories, names in root.walk(on_error=raise_usage_error, follow_symlinks=True):
        if directory.resolve() in visited or (directory != root and "pyvenv.cfg" in names):
            subdirectories.clear()
            continue
        visited.add(directory.resolve())
        for file in (directory / name for name in names if name.lower().endswith((".py", ".sql"))):
            if is_scenario_file(file, root) or (file.is_file() and not os.access(file, os.R_OK)):
                yield file


def load_shipped_variants() -> list[Variant]:
    return [variant for file in _list_suite_files(shipped.SUITES) for variant in run_scenario_file(file)[0]]


@cache
def _list_suite_files(root: Path) -> list[Path]:
    """List the shipped scenario files. Unlike a user's directory, `root` has no other Python files to tell apart."""
    return sorted(file.resolve() for file in root.rglob("*.py"))


def _resolve_selector(selector: str) -> list[Variant]:
    """Return the variants that `selector` names. A shipped theme takes precedence over a directory of that name."""
    pattern = selector.rstrip("/")
    is_theme = "/" not in pattern and pattern.strip(".") and (shipped.SUITES / pattern).is_dir()
    if Path(selector).exists() and not is_theme:
        if matches := load_scenarios(Path(selector)):
            return matches
        raise UsageError(f"{selector} holds no scenario")
    if selector.lower().endswith((".py", ".sql")):
        raise UsageError(f"no such file: {selector}")
    matches = [v for v in load_shipped_variants() if _matches_pattern(v, pattern)]
    if not matches:
        nearest = difflib.get_close_matches(pattern, dict.fromkeys(v.scenario.id for v in load_shipped_variants()), 3)
        hint = f"did you mean {' or '.join(nearest)}?" if nearest else "`crossberg list` shows them all"
        raise UsageError(f"no scenario, file or directory matches {selector!r}; {hint}")
    return matches


def _matches_pattern(variant: Variant, pattern: str) -> bool:
    return any(fnmatchcase(variant.id, pattern + ending) for ending in ("", ".*", "/*"))


def deduplicate_variants(variants: Iterable[Variant]) -> list[Variant]:
    by_id: dict[str, Variant] = {}
    for variant in variants:
        first = by_id.setdefault(variant.id, variant).scenario
        if first is not variant.scenario:
            location = f"{variant.scenario.file}:{variant.scenario.line}"
            raise UsageError(f"{location}: the id {variant.id!r} is already used at {first.file}:{first.line}")
    return list(by_id.values())


def filter_by_tags(variants: Sequence[Variant], tags: Sequence[str], selected_ids: Sequence[str] = ()) -> list[Variant]:
    """Return the variants with any of `tags`. An exhaustive variant needs that tag, or its id in `selected_ids`."""
    required_tags, explicit_ids = set(tags) - {EXHAUSTIVE}, set(selected_ids)
    return [
        v
        for v in variants
        if (not required_tags or required_tags & v.tags)
        and (EXHAUSTIVE in tags or EXHAUSTIVE not in v.tags or v.id in explicit_ids)
    ]


def select_variants(selectors: Sequence[str] = (), tags: Sequence[str] = ()) -> list[Variant]:
    """Select variants by path, glob over shipped ids, or `FILE::GLOB`. Without selectors, use the shipped suites."""
    variants = [] if selectors else load_shipped_variants()
    for selector in selectors:
        location, _, pattern = selector.partition("::")
        matches = [v for v in _resolve_selector(location) if not pattern or _matches_pattern(v, pattern)]
        if not matches:
            raise UsageError(f"no scenario in {location} matches {pattern!r}")
        variants += matches
    variants = deduplicate_variants(variants)
    known_tags = sorted({EXHAUSTIVE}.union(*(v.tags for v in variants)))
    for tag in tags:
        if tag not in known_tags:
            raise UsageError(f"no selected scenario has the tag {tag!r}; their tags are {', '.join(known_tags)}")
    selected = filter_by_tags(variants, tags, [selector.rpartition("::")[2] for selector in selectors])
    if not selected:
        raise UsageError(f"the selection holds only exhaustive variants; add --tag {EXHAUSTIVE}")
    return selected


def get_selector(variant: Variant) -> str:
    file = variant.scenario.file
    return variant.id if file.is_relative_to(shipped.SUITES) else f"{file}::{variant.id}"
