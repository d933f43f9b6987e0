"""Claims that are judged by the support and the hazards of the operations that they name."""

import pytest

from crossberg.language.selection import load_shipped_variants
from crossberg.report.claims.checker import check_claims, get_exit_code
from crossberg.report.claims.features import FEATURE_CAPABILITIES
from crossberg.report.claims.parser import read_claims
from crossberg.report.claims.views import render_markdown, render_text
from crossberg.results.capabilities import CAPABILITIES


@pytest.fixture
def judge(factory):
    """A function that checks CSV rows of claims against a run."""

    def judge_claims(rows, results, strict=False):
        (path := factory.directory / "claims.csv").write_text(f"engine,feature,claim\n{rows}")
        return check_claims(read_claims(path), results, strict)

    return judge_claims


def create_core_cells(factory, capability, writer="spark", verdict="pass", read_verdict="pass"):
    """Return the cells in which `writer` performs `capability`, and trino reads the result."""
    scenario, outcome = CAPABILITIES[capability].scenario, factory.create_outcome
    write = outcome("write", verdict, probe=f"step 3: {CAPABILITIES[capability].operation.action}")
    if verdict != "pass":
        return [
            factory.create_cell(f"{scenario}:{writer}", write),
            factory.create_blocked_cell(f"{scenario}:{writer}:trino"),
        ]
    return [
        factory.create_cell(f"{scenario}:{writer}", write, outcome("stored")),
        factory.create_cell(f"{scenario}:{writer}:trino", outcome("scan", read_verdict)),
    ]


def create_run_with_hazard(factory, impact, exposure, cell_id="dml/odd:spark", engine="spark"):
    note = factory.create_finding(
        "odd-delete", engine, impact=impact, exposure=exposure, capabilities=["delete"], workaround="Use `a | b`."
    )
    outcome = factory.create_outcome("scan" if cell_id.count(":") == 2 else "stored", "wrong", finding=note.id)
    return factory.create_results(
        *create_core_cells(factory, "delete"), factory.create_cell(cell_id, outcome), findings=[note]
    )


@pytest.mark.parametrize(
    ("impact", "exposure", "statuses"),
    [
        ("data-loss", "common", ["contradicted", "confirmed", "contradicted"]),
        ("wrong-result", "common", ["contradicted", "confirmed", "contradicted"]),
        (None, None, ["contradicted", "confirmed", "contradicted"]),
        ("data-loss", "uncommon", ["confirmed", "contradicted", "contradicted"]),
        ("ignored-setting", "common", ["confirmed", "contradicted", "contradicted"]),
    ],
)
def test_only_common_data_loss_or_wrong_results_contradict_support(factory, judge, impact, exposure, statuses):
    results = create_run_with_hazard(factory, impact, exposure)
    claim_results = judge("spark,delete,yes\nspark,delete,partial\nspark,delete,no", results)
    assert [result.status for result in claim_results] == statuses
    assert all("odd-delete" in render(claim_results[:1], results) for render in (render_text, render_markdown))
    assert judge("spark,delete,yes", results, strict=True)[0].status == "contradicted"


def test_contradiction_shows_the_workaround(factory, judge):
    results = create_run_with_hazard(factory, "data-loss", "common")
    claim_results = judge("spark,delete,yes", results)
    assert "Workaround: Use `a | b`." in render_text(claim_results, results)
    assert r"Use `a \| b`." in render_markdown(claim_results, results)


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ("spark,delete,yes", "confirmed"),
        ("hive,delete,yes", "contradicted"),
        ("hive,delete,no", "confirmed"),
        ("presto,delete,no", "untested"),
        ("spark,update,yes", "confirmed"),
        ("spark -> trino,delete,yes", "confirmed"),
        ("spark -> trino,update,yes", "contradicted"),
        ("spark -> trino,update,no", "confirmed"),
        ("hive -> trino,delete,yes", "contradicted"),
        ("spark -> presto,delete,yes", "untested"),
        ("spark,write-merge-update-delete,yes", "untested"),  # merge did not run
        ("hive,write-merge-update-delete,yes", "contradicted"),
        ("hive,write-merge-update-delete,no", "untested"),
        ("spark,schema-evolution write,partial", "confirmed"),
        ("trino,type-promotion read,yes", "confirmed"),
        ("spark,delte,yes", "untested"),
    ],
)
def test_claim_is_judged_by_the_core_results_of_its_operations(factory, judge, row, status):
    results = factory.create_results(
        *create_core_cells(factory, "delete"),
        *create_core_cells(factory, "delete", "hive", "refused"),
        *create_core_cells(factory, "update", read_verdict="error"),
        *create_core_cells(factory, "add-column"),
        *create_core_cells(factory, "drop-column", verdict="refused"),
        *create_core_cells(factory, "widen-column"),
    )
    assert [result.status for result in judge(row, results)] == [status]


@pytest.mark.parametrize(("is_pair_tested", "status"), [(True, "confirmed"), (False, "contradicted")])
def test_hazard_of_the_reader_counts_unless_the_pair_was_tested_for_it(factory, judge, is_pair_tested, status):
    results = create_run_with_hazard(factory, "wrong-result", "common", "dml/odd:presto:trino", "trino")
    results.cells.extend([factory.create_cell("dml/odd:spark:trino")] * is_pair_tested)
    assert judge("spark -> trino,delete,yes", results)[0].status == status


def test_run_without_core_results_confirms_no_operation(factory, judge):
    results = factory.create_results(factory.create_cell("s/a:spark:hive"))
    (result,) = claim_results = judge("hive,select,yes", results)
    assert (result.status, get_exit_code(claim_results, results)) == ("untested", 1)
    assert "no core results" in result.evidence and "--strict" in result.evidence


@pytest.mark.parametrize("feature", ["bloom-filters", "orders", "delete"])
@pytest.mark.parametrize(("verdict", "status"), [("pass", "confirmed"), ("error", "contradicted")])
def test_feature_without_capabilities_is_judged_by_its_scenarios(factory, judge, feature, verdict, status):
    results = factory.create_results(
        factory.create_cell("s/a:spark", feature=feature),
        factory.create_cell("s/a:spark:trino", factory.create_outcome("scan", verdict), feature=feature),
    )
    assert judge(f"spark -> trino,{feature},yes", results)[0].status == status


def test_feature_table_names_only_shipped_features_and_capabilities():
    assert FEATURE_CAPABILITIES.keys() <= {variant.scenario.feature for variant in load_shipped_variants()}
    names = {name for sides in FEATURE_CAPABILITIES.values() for group in sides.values() for name in group}
    assert names <= CAPABILITIES.keys()
