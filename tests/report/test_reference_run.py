from crossberg import shipped
from crossberg.report.claims.checker import check_claims
from crossberg.report.claims.parser import read_claims
from crossberg.results.runfile import read

REPORTS = shipped.ROOT / "reports"


def test_published_matrix_matches_reference_run(cli):
    current = cli("report", REPORTS, "--format", "md").out
    assert (REPORTS / "matrix.md").read_text(encoding="utf-8") == current, (
        "out of date: crossberg report reports --out reports/matrix.md"
    )


def test_dataproc_claims_on_reference_run():
    claim_results = check_claims(read_claims(shipped.FIXTURES / "claims/dataproc.md"), read(REPORTS))
    assert {str(result.claim): result.status for result in claim_results} == {
        "spark: create-table": "confirmed",
        "spark: insert": "confirmed",
        "spark: select": "confirmed",
        "hive: create-table": "confirmed",
        "hive: insert": "contradicted",  # the table says no, and it works
        "hive: select": "contradicted",
        "presto: create-table": "confirmed",
        "presto: insert": "contradicted",
        "presto: select": "contradicted",
    }
    for result in claim_results:
        if str(result.claim) in {"presto: insert", "presto: select"}:
            assert "presto-milliseconds-only" in {hazard.id for hazard in result.disqualifying_hazards}
        if str(result.claim) == "hive: select":
            assert [hazard.id for hazard in result.disqualifying_hazards] == ["hive-nested-values-never-null"]


def test_example_gate_passes_on_reference_run_unless_strict(cli):
    arguments = "claims", shipped.FIXTURES / "claims/sign-off.toml", REPORTS
    assert (cli(*arguments).code, cli(*arguments, "--strict").code) == (0, 1)
