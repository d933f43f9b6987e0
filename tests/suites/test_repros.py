"""Every repro of the shipped plans, and every stored one, loads as an SQL scenario with the same steps."""

import re
from dataclasses import replace

import pytest

from crossberg.components import registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint, Instance
from crossberg.components.versions import get_builds
from crossberg.executor.repro.generator import Actor, ReproGenerator
from crossberg.language.scenario import EXHAUSTIVE
from crossberg.language.selection import load_shipped_variants
from crossberg.model.answers import compute_expected_result
from crossberg.model.probes import derive_probes
from crossberg.model.replay import replay_plan
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.reads import Select, Source
from crossberg.plan.steps import SETUP, WRITER
from crossberg.reducer import load_repro
from crossberg.session import load_finding_index

ENGINES = ("spark", "hive", "presto", "trino")
VARIANTS = [variant for variant in load_shipped_variants() if EXHAUSTIVE not in variant.tags]
STORED_REPROS = load_finding_index(()).repros
PLACEHOLDER = re.compile(r"<(\w+ of snapshot \d+|port)>|crossberg_[0-9a-f]{8}|\bx\d+x_")
ENDING = re.compile(r"(?:^SELECT .*;|^spark\..*)(\n-- @expect \(.*\))+\Z|\(must fail\)\nSELECT .*;\Z", re.MULTILINE)


def create_actor(engine):
    config = CatalogConfig("hive", "file", "file:/", {"uri": "thrift://127.0.0.1:1"})
    endpoint = Endpoint(Instance(engine, engine, get_builds(engine)[0].versions), "", 0, "iceberg", config)
    # Hive needs an overlay for the tables of Presto and Trino.
    return Actor(engine, registry.import_component_module(engine, "dialect").DIALECT(endpoint), {steps.MAIN_TABLE})


ACTORS = {engine: create_actor(engine) for engine in ENGINES}


def list_reads(plan, step_index):
    """List the reads of a check: its own, its scans, and a few derived probes."""
    step, state = plan.steps[step_index], replay_plan(replace(plan, steps=plan.steps[:step_index]))
    reads = list(step.action.reads)
    for source in (Source(step.table, at) for at in (*[None] * step.action.derive, *step.action.history)):
        reads.append(Select(source))
        if source.table in state.tables and not (
            source.at and state.tables[source.table].get_commit(source.at).expired
        ):
            reads += derive_probes(state, source, 2)[-1:]
    return reads


def assert_shape(repro):
    assert not PLACEHOLDER.search(repro), repro
    assert ENDING.search(repro.replace("\nUNION", " UNION")), repro


def assert_valid_repro(repro, original):
    """Load `repro`, and assert that the model reaches the rows of the plan `original` if it can replay the text."""
    assert_shape(repro)
    loaded = load_repro(repro)
    if loaded.verbatim_location and "changes repro_" in repro:
        return loaded
    loaded_tables, original_tables = (replay_plan(plan).tables for plan in (loaded, original))
    assert loaded_tables.keys() == original_tables.keys(), repro
    for key, table in loaded_tables.items():
        assert table.is_schema_known and table.are_rows_known, repro
        assert repr(table.get_rows()) == repr(original_tables[key].get_rows()), repro
    return loaded


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.id)
def test_repros_of_shipped_plan_load_as_the_same_steps(variant):
    """Each engine writes and reads. The repro of the last write has all the earlier ones, which get no test."""
    plan = variant.plan
    last_write_index = max(index for index, step in enumerate(plan.steps) if not steps.is_observation(step))
    for engine, actor in ACTORS.items():
        writer = engine if engine in (variant.scenario.writers or ACTORS) else variant.scenario.writers[0]
        generator = ReproGenerator(plan, {**ACTORS, WRITER: ACTORS[writer], SETUP: ACTORS["spark"]})
        for index, step in enumerate(plan.steps):
            original = replace(plan, steps=plan.steps[: index + 1])
            if index == last_write_index or step.rejected or isinstance(step.action, steps.Prove):
                assert_valid_repro(generator.generate_for_write(index), original)
            for read in list_reads(plan, index) if steps.is_check_for_engine(step, engine) else ():
                repro = generator.generate_for_read(index, actor, read)
                loaded = assert_valid_repro(repro, original)
                if not loaded.verbatim_location:
                    (loaded_read,) = [s for s in loaded.steps if s.location][-1].action.reads
                    assert repr(replace(loaded_read, source=read.source)) == repr(read), repro


@pytest.mark.parametrize("engine", ["duckdb", "pyiceberg"])
def test_repro_of_optional_engine_expects_typed_rows(engine):
    schema = parse_columns("id int, note string, at timestamp")
    read = Select(Source(steps.MAIN_TABLE), (("id",), ("at",)))
    actions = steps.Create(schema), steps.Insert(steps.Rows(schema, ((1, "a", 1000),))), steps.Check(False, (), (read,))
    plan = steps.Plan(tuple(map(steps.Step, actions)))
    loaded = load_repro(
        ReproGenerator(plan, {WRITER: ACTORS["spark"]}).generate_for_read(2, create_actor(engine), read)
    )
    (loaded_read,) = loaded.steps[2].action.reads
    assert compute_expected_result(loaded_read, replay_plan(loaded), {}).rows == ((1, 1000),)


@pytest.mark.parametrize("record", STORED_REPROS.values(), ids=lambda record: f"{record.finding}:{record.engine}")
def test_stored_repro_is_a_confirmed_scenario(record):
    assert_shape(record.text)
    assert record.engine in {getattr(s.action, "reader", None) or s.by for s in load_repro(record.text).flatten_steps()}
    assert record.verdict and record.signature, "run `crossberg findings reduce` to confirm it"
