"""The shipped suites, findings and reference run, without engines."""

import pytest

from crossberg import shipped
from crossberg.language.selection import load_shipped_variants, select_variants
from crossberg.results import runfile
from crossberg.results.finding_index import CellEnvironment
from crossberg.session.run_session import find_finding_problems, load_finding_index

ICEBERG_MATRIX_FEATURES = """
    table-creation read-support write-insert write-merge-update-delete position-deletes equality-deletes merge-on-read
    copy-on-write schema-evolution type-promotion time-travel table-maintenance branching-tagging hidden-partitioning
    partition-evolution statistics bloom-filters catalog-integration hive-metastore column-default-values
    multi-arg-transforms variant-type shredded-variant geometry-type nanosecond-timestamps lineage deletion-vectors
"""


@pytest.fixture(scope="module")
def reference_run():
    return runfile.read(shipped.ROOT / "reports")


def test_every_variant_has_steps_a_title_and_its_directory_as_theme():
    for variant in load_shipped_variants():
        assert variant.plan.steps
        assert variant.scenario.title, variant.id
        assert variant.id.startswith(f"{variant.scenario.file.parent.name}/")


def test_each_feature_of_iceberg_matrix_has_a_tagged_scenario():
    assert set(ICEBERG_MATRIX_FEATURES.split()) <= {
        variant.scenario.feature for variant in select_variants(tags=["iceberg-matrix"])
    }


def test_smoke_tag_covers_five_basic_themes():
    themes = {variant.id.partition("/")[0] for variant in select_variants(tags=["smoke"])}
    assert themes == {"create", "insert", "select", "evolution", "time-travel"}


def test_shipped_findings_have_no_validation_problems():
    assert find_finding_problems(load_finding_index(())) == []


def test_reference_run_covers_default_suites_and_exits_zero(reference_run):
    assert {cell.scenario for cell in reference_run.cells} == {variant.id for variant in select_variants()}
    assert reference_run.exit_code == 0


def test_reference_run_matches_every_finding_of_default_stack(reference_run):
    labels = {
        CellEnvironment.from_run(reference_run.run, cell.scenario, cell.writer, cell.reader).label
        for cell in reference_run.cells
    }
    finding_ids = {
        record.finding
        for records in load_finding_index(()).signature_records.values()
        for record in records
        if labels.intersection(record.seen_on)
    }
    assert finding_ids == {failure.finding for cell in reference_run.cells for failure in cell.failures}


def test_no_scenario_is_blocked_for_every_writer(reference_run):
    assert {cell.scenario for cell in reference_run.cells if not cell.reader and cell.verdict != "blocked"} == {
        cell.scenario for cell in reference_run.cells
    }


def test_core_tag_shows_every_common_data_loss_hazard(reference_run):
    core_ids = {variant.id for variant in select_variants() if "core" in variant.tags}
    shown = {f.finding for cell in reference_run.cells if cell.scenario in core_ids for f in cell.failures}
    hazards = {n.id for n in reference_run.run.findings if (n.impact, n.exposure) == ("data-loss", "common")}
    assert hazards
    assert hazards <= shown
