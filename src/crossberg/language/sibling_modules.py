"""Lets a scenario file import the modules in its own directory."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

_MODULES_BY_DIRECTORY: defaultdict[Path, dict[str, ModuleType]] = defaultdict(dict)


@contextmanager
def allow_sibling_imports(directory: Path) -> Iterator[None]:
    """Make the modules in `directory` importable inside the block.

    They leave `sys.modules` afterwards, so that two directories can each have a `helpers.py`. The directory comes last
    on `sys.path`, so that a scenario file named `decimal.py` does not hide the standard library.
    """
    siblings = _MODULES_BY_DIRECTORY[directory]
    earlier_names = set(sys.modules)
    sys.modules.update({name: module for name, module in siblings.items() if name not in earlier_names})
    is_added = str(directory) not in sys.path
    if is_added:
        sys.path.append(str(directory))
    try:
        yield
    finally:
        new_names = sys.modules.keys() - earlier_names
        packages = {name for name in new_names if "." not in name and _is_in_directory(sys.modules[name], directory)}
        siblings.update({name: sys.modules.pop(name) for name in new_names if name.partition(".")[0] in packages})
        if is_added and str(directory) in sys.path:
            sys.path.remove(str(directory))


def _is_in_directory(module: ModuleType, directory: Path) -> bool:
    locations = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any(Path(location).parent == directory for location in locations)
