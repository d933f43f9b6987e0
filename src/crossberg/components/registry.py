"""Discover engines and services: built-in or entry-point packages with `dialect`, `client` and `service` modules."""

import importlib
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Literal

from crossberg import shipped
from crossberg.errors import UsageError

_PARENT_PACKAGES = ("engines", "services")


@cache
def _discover_packages() -> dict[str, str]:
    service_files = (
        file for parent in _PARENT_PACKAGES for file in Path(__file__).parents[1].glob(f"{parent}/*/service.py")
    )
    builtin = {file.parent.name: f"crossberg.{file.parents[1].name}.{file.parent.name}" for file in service_files}
    external = {entry.name: entry.value for entry in entry_points(group="crossberg.engines")}
    return dict(sorted(builtin.items())) | external


def get_package_name(name: str) -> str:
    if name not in _discover_packages():
        raise UsageError(f"unknown engine {name!r}; the engines are {', '.join(get_engine_names())}")
    return _discover_packages()[name]


def import_component_module(name: str, module_name: Literal["dialect", "client", "native", "service"]) -> ModuleType:
    return importlib.import_module(f"{get_package_name(name)}.{module_name}")


@cache
def get_engine_names() -> tuple[str, ...]:
    """Return the engine names ordered by their packages' `RANK`. The first engine of a stack runs the setup steps.

    A package without `RANK`, such as the metastore, is a service that executes no SQL.
    """
    ranks = {name: getattr(importlib.import_module(path), "RANK", None) for name, path in _discover_packages().items()}
    return tuple(name for _, name in sorted((rank, name) for name, rank in ranks.items() if rank is not None))


def get_default_engines() -> tuple[str, ...]:
    """Return the engines that run by default. A package with `OPTIONAL = True` must be selected explicitly."""
    return tuple(
        name
        for name in get_engine_names()
        if not getattr(importlib.import_module(get_package_name(name)), "OPTIONAL", False)
    )


def get_service_names() -> tuple[str, ...]:
    """Return the engine names, followed by the names of the infrastructure services."""
    return tuple(dict.fromkeys((*get_engine_names(), *_discover_packages())))


def get_content_directory(name: str) -> Path:
    """Return the directory with the versions, locks, config templates and findings of `name`."""
    builtin_directory = shipped.ENGINES / name
    return (
        builtin_directory
        if builtin_directory.is_dir()
        else Path(importlib.import_module(get_package_name(name)).__path__[0])
    )
