"""Replay every shipped repro on the stack that its finding was recorded on, and require the finding's failure."""

import re
from collections import defaultdict
from functools import partial

import pytest

from crossberg.components.registry import get_default_engines, get_service_names
from crossberg.components.versions import get_builds
from crossberg.executor import open_executor, open_thread_pool
from crossberg.reducer import confirm_repro, load_repro
from crossberg.session import load_finding_index
from crossberg.stack import open_stack, resolve_stack_spec

pytestmark = [pytest.mark.engines, pytest.mark.slow]

FINDING_INDEX = load_finding_index(())
DEFAULT_VERSIONS = {
    f"{name}={version}" for service in get_service_names() for name, version in get_builds(service)[0].versions.items()
}


def parse_environment(label):
    """Return the catalog, the storage and the `--use` options of a label in a signature file."""
    versions, _, backends = label.partition(" on ")
    catalog, storage = backends.split(",") if backends else ("hive", "file")
    return catalog, storage, tuple(sorted(set(re.findall(r"[^ ,]+", versions)) - DEFAULT_VERSIONS))


def group_repros():
    """Group the repros by environment. Each gets the one of its finding that is closest to the default stack."""
    environments = defaultdict(set)
    for cell_key, records in FINDING_INDEX.signature_records.items():
        for record in records:
            environments[record.finding, cell_key.reader or cell_key.writer] |= set(
                map(parse_environment, record.seen_on)
            )
    groups = defaultdict(list)
    for key, repro in FINDING_INDEX.repros.items():
        groups[min(environments[key], key=lambda e: (e[:2] != ("hive", "file"), len(e[2]), e))].append(repro)
    return groups


def list_engines(repros):
    actors = {step.by for repro in repros for step in load_repro(repro.text).flatten_steps()}
    return [engine for engine in get_default_engines() if engine in actors | {repro.engine for repro in repros}]


REPROS_BY_ENVIRONMENT = group_repros()


@pytest.mark.parametrize("environment", REPROS_BY_ENVIRONMENT, ids=lambda e: "-".join((*e[:2], *e[2])))
def test_stored_repros_show_their_failures(environment, tmp_path):
    (catalog, storage, use), repros = environment, REPROS_BY_ENVIRONMENT[environment]
    engines = list_engines(repros)
    with (
        open_stack(resolve_stack_spec(engines, use, catalog=catalog, storage=storage), tmp_path) as stack,
        open_executor(stack, engines, 300) as executor,
        open_thread_pool(executor) as pool,
    ):
        confirmations = list(pool.map(partial(confirm_repro, executor), repros))
    assert [repro.finding for repro, is_confirmed in zip(repros, confirmations, strict=True) if not is_confirmed] == []
