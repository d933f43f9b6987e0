"""Determine which engines the selected tests use through fixtures."""

from contextlib import suppress
from typing import TypedDict

import pytest

from crossberg.components import registry
from crossberg.errors import CrossbergError, UsageError
from crossberg.pytest_plugin.fixture_names import ENGINES_MARKER, STACK_FIXTURE
from crossberg.pytest_plugin.options import create_run_options
from crossberg.session import RunOptions

_OPTIONS_KEY = pytest.StashKey[RunOptions]()
_CLIENT_FIXTURES = {f"crossberg_{engine}": engine for engine in ("spark", "trino", "presto", "hive")}
_ALL_ENGINES_FIXTURES = frozenset({"crossberg_stack", "assert_engines_agree"})


class Demand(TypedDict):
    """A dict, so that an xdist worker can send it."""

    node_ids: list[str]  # of the tests that need the stack
    instance_names: list[str]


def get_options(config: pytest.Config) -> RunOptions:
    if _OPTIONS_KEY not in config.stash:
        config.stash[_OPTIONS_KEY] = create_run_options(config)
    return config.stash[_OPTIONS_KEY]


def get_marked_engines(item: pytest.Item) -> list[str]:
    """Return the names of the selected instances, limited to those that the marker of `item` names."""
    instances = get_options(item.config).stack_spec.instances
    if not (marker := item.get_closest_marker(ENGINES_MARKER)):
        return [instance.name for instance in instances]
    known_names = list(dict.fromkeys((*registry.get_engine_names(), *(instance.name for instance in instances))))
    if not marker.args or any(name not in known_names for name in marker.args):
        raise UsageError(f"{ENGINES_MARKER} takes one or more of {', '.join(known_names)}, not {marker.args!r}")
    return [instance.name for instance in instances if instance.name in marker.args or instance.engine in marker.args]


def get_skip_reason(item: pytest.Item) -> str | None:
    stack_spec = get_options(item.config).stack_spec
    for engine in _get_client_engines(item):
        if not any(instance.engine == engine for instance in stack_spec.instances):
            return f"{engine} is not among the selected engines"
    return None if get_marked_engines(item) else f"no engine of its {ENGINES_MARKER} marker is selected"


def get_demand(session: pytest.Session) -> Demand:
    node_ids: list[str] = []
    names: set[str] = set()
    for item in session.items:
        with suppress(CrossbergError):  # the set-up of the test reports it
            uses_stack = STACK_FIXTURE in getattr(item, "fixturenames", ())
            if uses_stack and not item.get_closest_marker("skip") and not get_skip_reason(item):
                node_ids.append(item.nodeid)
                names.update(_get_used_instances(item))
    return Demand(node_ids=node_ids, instance_names=sorted(names))


def _get_client_engines(item: pytest.Item) -> list[str]:
    return [_CLIENT_FIXTURES[name] for name in getattr(item, "fixturenames", ()) if name in _CLIENT_FIXTURES]


def _get_used_instances(item: pytest.Item) -> list[str]:
    instances = get_options(item.config).stack_spec.instances
    names = [next(i.name for i in instances if i.engine == engine) for engine in _get_client_engines(item)]
    if not _ALL_ENGINES_FIXTURES.isdisjoint(getattr(item, "fixturenames", ())):
        names += get_marked_engines(item)
    if (callspec := getattr(item, "callspec", None)) and "crossberg_engine" in callspec.params:
        names.append(callspec.params["crossberg_engine"])
    return names
