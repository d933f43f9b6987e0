"""The capability matrix, the hazards and the answer, and the views that open with them."""

import io
import json

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.console import Console

from crossberg import shipped
from crossberg.errors import UsageError
from crossberg.report.answer import build_answer
from crossberg.report.terminal import print_summary
from crossberg.results.capabilities import CAPABILITIES
from crossberg.results.runfile import Results, read

PAIR = ["spark", "trino"]
ENGINES = ["spark", "hive", "presto", "trino"]


def get_support(results, name, engine, engines=None):
    return build_answer(results, engines).matrix.get_square(name, engine).support


def get_sharing(answer, name):
    return next(sharing for sharing in answer.sharing if sharing.capability.name == name)


def render_summary(results, width=80, **options):
    console = Console(file=io.StringIO(), width=width)
    print_summary(results, console, **options)
    return console.file.getvalue()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "full"),
        ({"workaround": "It used an overlay."}, "workaround"),
        ({"verdict": "refused"}, "unsupported"),
        ({"verdict": "error"}, "unsupported"),
        ({"stored": "wrong"}, "unsupported"),
        ({"verdict": "unknown"}, "not-run"),
        ({"stored": "unknown"}, "not-run"),
        ({"stored": None}, "not-run"),
        ({"action": "insert", "verdict": "refused"}, "not-run"),
        ({"action": "insert"}, "not-applicable"),
    ],
)
def test_write_support_needs_verified_probe_of_that_action(runs, fields, expected):
    cell = runs.create_write("core/delete:trino", **{"action": "delete"} | fields)
    results = runs.create_results(cell)
    assert get_support(results, "delete", "trino") == expected
    assert get_support(results, "update", "trino") == "not-run"


def test_blocked_setup_is_not_run_with_reason(runs, factory):
    blocked = factory.create_outcome("write", "blocked", probe="the remaining steps")
    cell = factory.create_cell("core/delete:trino", blocked, reason="spark failed at step 1: create")
    square = build_answer(runs.create_results(cell)).matrix.get_square("delete", "trino")
    assert (square.support, square.reason) == ("not-run", "spark failed at step 1: create")


def test_library_writes_equality_deletes_and_engines_only_read_them(runs):
    results = runs.create_results(*runs.create_job_cells("core/equality-deletes", "insert"))
    assert get_support(results, "write-equality-deletes", "spark") == "not-applicable"
    assert get_support(results, "read-equality-deletes", "spark") == "full"


def test_failure_outside_core_is_hazard_and_leaves_support(runs):
    results = runs.create_results(runs.create_write("types/orc:trino", "insert", stored="wrong"))
    square = build_answer(results).matrix.get_square("insert", "trino")
    assert (square.support, [hazard.impact for hazard in square.hazards]) == ("full", ["data-loss"])


def test_reading_current_rows_is_not_reading_a_tag(runs):
    results = runs.create_results(
        runs.create_write("core/read-refs:spark", "insert"),
        runs.create_read("core/read-refs:spark:hive", "refused", "tag audited: scan"),
        runs.create_read("core/read-refs:spark:trino", "pass", "tag audited: scan"),
        runs.create_read("core/read-refs:spark:presto", "pass", "tag audited: schema"),
    )
    supports = [get_support(results, "read-tag", engine) for engine in ("hive", "trino", "presto")]
    assert supports == ["unsupported", "full", "not-run"]
    assert get_support(results, "read-branch", "trino") == "not-run"


@pytest.mark.parametrize(("probe", "expected"), [("filter id = 1", "partial"), ("step 5: scan", "unsupported")])
def test_failed_filter_is_partial_and_failed_scan_is_unsupported(runs, probe, expected):
    cells = runs.create_write("core/select:spark", "insert"), runs.create_read("core/select:spark:hive", "error", probe)
    assert get_support(runs.create_results(*cells), "select", "hive") == expected


@pytest.mark.parametrize("blame", ["writer", "undetermined"])
def test_reader_is_not_charged_with_fault_of_writer(runs, blame):
    results = runs.create_results(
        *runs.create_job_cells("core/select", "insert"),
        runs.create_write("core/select:presto", "insert", stored="wrong"),
        runs.create_read("core/select:presto:trino", "wrong", blame=blame),
    )
    answer = build_answer(results)
    assert answer.matrix.get_square("select", "trino").support == "full"
    assert [(hazard.engine, len(hazard.cells)) for hazard in answer.hazards] == [("presto", 2)]


def test_reader_gets_no_credit_for_table_that_lacks_the_feature(runs):
    results = runs.create_results(
        runs.create_write("core/write-deletion-vectors:presto", "delete", stored="wrong"),
        runs.create_read("core/write-deletion-vectors:presto:hive"),
    )
    assert get_support(results, "read-deletion-vectors", "hive") == "not-run"


def test_fault_of_writer_that_only_a_reader_shows_counts_if_that_reader_is_selected(runs, factory):
    cell = runs.create_read("core/insert:trino:hive", "error", finding="bad-manifest")
    results = runs.create_results(cell, findings=[factory.create_finding("bad-manifest", "trino", "error")])
    assert get_support(results, "insert", "trino") == "partial"
    assert get_support(results, "insert", "trino", PAIR) == "full"


def test_workaround_of_reader_is_not_plain_pass(runs):
    answer = build_answer(runs.create_results(runs.create_read("core/create-table:trino:hive", workaround="Overlay.")))
    assert get_sharing(answer, "create-table").workarounds == ("Overlay.",)
    assert "with a workaround" in answer.headline


def test_stopped_run_claims_no_support_that_missing_cells_could_contradict(runs):
    complete = runs.create_results(*runs.create_job_cells("core/select", "insert"))
    missing = ("core/select:presto", "core/insert:trino:hive")
    stopped = Results(complete.run, [cell for cell in complete.cells if not cell.id.startswith(missing)], None)
    assert [get_support(stopped, name, "trino") for name in ("select", "insert")] == ["not-run", "not-run"]
    assert get_support(stopped, "select", "trino", PAIR) == "full"
    answer = build_answer(stopped, ["trino", "hive"])
    assert "is incomplete" in answer.caveats[0]
    assert answer.conclusion == "unknown"


def test_shard_without_insert_has_no_conclusion(runs, factory):
    answer = build_answer(factory.create_results(*runs.create_job_cells("core/delete", "delete"), shard=(1, 4)))
    assert (answer.conclusion, get_sharing(answer, "delete").reach) == ("unknown", "all")
    assert "only shard 1 of 4" in answer.caveats[0]


def test_hazards_rank_by_impact_then_exposure(runs):
    labels = [("ignored-setting", "common"), ("data-loss", "boundary-values"), ("error", "common")]
    labels += [("wrong-result", "uncommon"), ("data-loss", "common"), ("wrong-result", "common")]
    answer = build_answer(runs.create_labelled_results(labels))
    assert [hazard.id for hazard in answer.hazards] == ["f4", "f1", "f5", "f3", "f2", "f0"]
    assert answer.matrix.get_square("insert", "trino").worst_hazard.id == "f4"
    assert answer.matrix.get_square("select", "trino").hazards == []
    assert answer.headline.endswith(
        "can share tables. Ordinary use needs 3 rules (1 about data loss, 1 about wrong results). Rare layouts, "
        "boundary values and ignored settings add 3 rules (1 about data loss, 1 about wrong results)."
    )
    assert [rule.defect for rule in answer.ordinary_rules] == ["f4", "f5", "f2"]


@pytest.mark.parametrize(
    ("verdict", "probe", "impact", "capability"),
    [
        ("wrong", "filter id = 1", "data-loss", "select"),
        ("error", "snapshot 1: scan", "error", "read-snapshot"),
        ("refused", "metadata files", "unsupported", "read-metadata-tables"),
    ],
)
def test_unlabelled_failure_ranks_as_worst_and_takes_capability_from_probe(runs, verdict, probe, impact, capability):
    answer = build_answer(runs.create_results(runs.create_read("s/a:spark:hive", verdict, probe)))
    (hazard,) = answer.hazards
    assert (hazard.impact, hazard.exposure, hazard.capabilities) == (impact, "common", (capability,))
    assert "data loss" not in answer.headline
    assert ("unknown severity add 1 rule" in answer.headline) == (verdict != "refused")


def test_one_defect_is_one_rule_across_engines(runs, factory):
    findings = [factory.create_finding(f"{name}-nan", name, defect="nan", impact="wrong-result") for name in PAIR]
    cells = [runs.create_read(f"s/a:spark:{name}", "wrong", finding=f"{name}-nan") for name in PAIR]
    answer = build_answer(runs.create_results(*cells, findings=findings))
    (rule,) = answer.rules
    assert [(advice.engines, advice.trigger) for advice in rule.advice] == [(tuple(PAIR), "It shifts timestamps.")]
    assert (len(answer.hazards), "needs 1 rule " in answer.headline) == (2, True)


def test_rule_states_shared_trigger_once_and_each_workaround_with_its_engine(runs, factory):
    labels = {"defect": "nulls", "impact": "data-loss", "exposure": "common", "trigger": "A DELETE."}
    findings = [factory.create_finding(name, name, workaround=f"Tell {name}.", **labels) for name in PAIR]
    cells = [runs.create_write(f"s/a:{name}", "delete", stored="wrong", finding=name) for name in PAIR]
    results = runs.create_results(*cells, findings=findings)
    assert [field[:2] for field in build_answer(results).rules[0].list_fields()] == [
        ("Trigger", "A DELETE."),
        ("Workaround", "On spark: Tell spark."),
        ("Workaround", "On trino: Tell trino."),
    ]
    lines = render_summary(results).splitlines()
    assert "    Workaround:  On trino: Tell trino." in lines[:12]
    assert "  Loses data: A DELETE. (spark and trino)" in lines[-4:]
    assert sum("Tell trino." in line for line in lines) == 1


def test_stack_limit_is_no_hazard(runs, factory):
    finding = factory.create_finding("no-plugin", "trino", "refused", "limit of our stack")
    cell = runs.create_write("core/migrate:trino", "migrate", "refused", finding="no-plugin")
    answer = build_answer(runs.create_results(cell, findings=[finding]))
    assert (answer.hazards, answer.matrix.get_square("migrate", "trino").support) == ([], "not-run")
    assert "no-plugin" in answer.caveats[0]


def test_fault_of_unselected_setup_engine_is_not_counted(runs, factory):
    cell = runs.create_read("s/a:trino:presto", "wrong", finding="spark-orc", blame="undetermined")
    results = runs.create_results(cell, findings=[factory.create_finding("spark-orc", "spark")])
    assert [hazard.engine for hazard in build_answer(results).hazards] == ["spark"]
    answer = build_answer(results, ["trino", "presto"])
    assert (answer.hazards, "Faults of spark" in answer.caveats[0]) == ([], True)


def test_fault_of_writer_in_sql_scenario_belongs_to_engine_that_wrote_the_table(runs):
    cell = runs.create_read("ours/a:spark:hive", "wrong", blame="writer")
    cell = replace(cell, failures=[replace(cell.failures[0], writer="trino")])
    assert [hazard.engine for hazard in build_answer(runs.create_results(cell)).hazards] == ["trino"]


def test_selected_engine_without_cells_is_named(runs, factory):
    results = factory.create_results(runs.create_write("s/a:spark", "insert"), runs.create_read("s/a:spark:trino"))
    assert "Nothing was checked on hive and trino" in build_answer(results, ["trino", "hive"]).caveats[0]


def test_audit_counts_faults_of_readers_and_of_the_table(runs, factory):
    results = factory.create_results(
        runs.create_read("db.a:table:presto", "wrong", blame="reader"),
        runs.create_read("db.a:table:trino"),
        runs.create_write("db.b:table", "entry", stored="wrong"),
        factory.create_blocked_cell("db.c:table:trino"),
        selection=["audit", "db.*"],
    )
    answer = build_answer(results, ["presto", "trino"])
    assert answer.headline.startswith("Of 3 tables audited with presto and trino, 2 failed, and no engine's rows")
    assert ({hazard.engine for hazard in answer.hazards}, answer.caveats) == ({"presto", "table"}, [])
    assert ", 1 failed" in build_answer(results, ["trino"]).headline


def test_match_shows_finding_and_is_marked(runs, factory, cli):
    cell = runs.create_read("ours/a:spark:trino", "wrong")
    cell = replace(cell, failures=[replace(cell.failures[0], match="f")])
    finding = factory.create_finding("f", "trino", impact="wrong-result", workaround="Use Parquet.")
    path = factory.write_run(runs.create_results(cell, other_findings=[finding]))
    (hazard,) = json.loads(cli("report", path, "--format=json").out)["hazards"]
    assert (hazard["id"], hazard["match"], hazard["impact"]) == ("f", True, "wrong-result")
    for text in (cli("report", path).out, cli("show", path).out, cli("show", path, "f").out):
        assert "Use Parquet." in text and "recorded" in text


def test_dialect_difference_is_rule_for_that_pair_and_no_hazard(runs):
    results = runs.create_results(*(runs.create_read(f"s/a:spark:{name}", "wrong", blame="dialect") for name in PAIR))
    answer = build_answer(results, PAIR)
    assert (answer.hazards, [(rule.label, rule.engines) for rule in answer.rules]) == (
        [],
        [("dialect difference", PAIR)],
    )
    assert build_answer(results, ["spark", "hive"]).rules == []


def test_failure_blamed_on_scenario_is_no_rule(runs):
    answer = build_answer(runs.create_results(runs.create_read("s/a:spark:trino", "wrong", blame="scenario")))
    assert (answer.rules, "blamed on the scenario" in answer.caveats[0]) == ([], True)


@pytest.mark.parametrize(
    ("refusing_engines", "conclusion", "headline"),
    [
        ([], "yes", "spark and trino can share tables. This run found no rule that ordinary use needs."),
        (
            ["trino"],
            "one-way",
            "spark and trino can share tables, if only spark inserts. This run found no rule that ordinary use needs.",
        ),
        (PAIR, "no", "spark and trino cannot share tables: insert does not work (fails on spark and trino)."),
    ],
)
def test_headline_says_whether_pair_can_share(runs, refusing_engines, conclusion, headline):
    cells = [runs.create_write(f"core/insert:{name}", "insert", "refused") for name in ("hive", *refusing_engines)]
    answer = build_answer(runs.create_results(*cells), PAIR)
    assert (answer.conclusion, answer.headline) == (conclusion, headline)


def test_write_that_other_engine_cannot_read_works_in_one_direction(runs):
    cells = [*runs.create_job_cells("core/create-view", "create view")]
    cells.append(runs.create_read("core/create-view:trino:spark", "error"))
    answer = build_answer(runs.create_results(*cells), PAIR)
    sharing = get_sharing(answer, "create-view")
    assert (sharing.reach, sharing.engines) == ("some", ("spark",))
    assert sharing.limits == ("spark cannot read the result from trino",)
    assert answer.matrix.get_square("create-view", "trino").support == "full"


def test_core_run_says_what_it_did_not_look_for(runs):
    answer = build_answer(runs.create_labelled_results([("error", "common")], selection=["--tag core"]))
    assert "needs at least 1 rule" in answer.headline
    assert "did not look for other hazards" in answer.caveats[0]


def test_run_of_earlier_release_has_no_core_results(runs, factory):
    old_runs = [read(path) for path in (shipped.ROOT / "tests/stored/958dff7").rglob("run.jsonl")]
    assert old_runs
    for results in (*old_runs, factory.create_results(*runs.create_job_cells("concurrency/long-session", "insert"))):
        answer = build_answer(results)
        assert "no core results" in answer.headline
        assert {square.support for square in answer.matrix.squares.values()} == {"not-run"}


def test_absent_engine_keeps_its_column_and_does_not_change_answer(runs):
    results = runs.create_results(absent={"doris": "it has no Glue client"})
    answer = build_answer(results)
    assert (answer.conclusion, answer.matrix.get_square("insert", "doris").support) == ("yes", "not-run")
    assert build_answer(results, ["spark", "doris"]).conclusion == "unknown"


@pytest.mark.parametrize("view", [["show"], ["report", "--format=md"]], ids=" ".join)
def test_view_opens_with_answer_and_never_truncates_data_loss(runs, factory, cli, view):
    labels = [("data-loss", "boundary-values")] * 60 + [("ignored-setting", "common")]
    path = factory.write_run(runs.create_labelled_results(labels))
    text = " ".join(cli(*view, path).out.split())
    assert "can share tables." in text[:100] and "add 61 rules (60 about data loss)." in text[:250]
    assert [index for index in range(61) if f"End {index}." not in text or f"Workaround {index}." not in text] == [60]
    assert "Not shown: 1 lesser rule" in text
    assert "Workaround 60." in cli(*view, path, "--engines", "spark,trino").out


def test_markdown_keeps_code_spans_and_shows_hazard_beside_support(runs, factory, cli):
    text = cli("report", factory.write_run(runs.create_labelled_results([("data-loss", "common")]))).out
    assert "(`insert`) | ✓ | ✓ | ✓ | ✓ **‼ data loss** |" in text
    assert "Trigger 0 has <code>a &lt;b&gt;</code>." in MarkdownIt("commonmark").render(text)


@pytest.mark.parametrize(("console_width", "max_width"), [(80, 80), (200, 120)])
def test_summary_of_six_engines_fits_terminal(runs, console_width, max_width):
    labels = [("data-loss", "uncommon")]
    text = render_summary(
        runs.create_labelled_results(labels, versions={"pyiceberg": "1", "duckdb": "1"}), console_width
    )
    rows = [line.split() for line in text.splitlines()]
    assert ["capability", *ENGINES, "pyiceberg", "duckdb"] in rows
    assert ["insert", *"✓✓✓✓", "(‼)", *"··"] in rows
    assert max(map(len, text.splitlines())) <= max_width


def test_json_has_fixed_keys_for_selected_engines(runs, factory, cli):
    path = factory.write_run(runs.create_labelled_results([("error", "common"), ("data-loss", "uncommon")]))
    document = json.loads(cli("report", path, "--format=json", "--engines", " Trino, spark,").out)
    assert (next(iter(document)), document["answer"]["engines"]) == ("answer", PAIR)
    squares = {(entry["name"], entry["engine"]): entry for entry in document["capabilities"]}
    assert len(squares) == 2 * len(CAPABILITIES)
    assert (squares["insert", "trino"]["support"], squares["insert", "trino"]["hazards"]) == ("full", ["f1", "f0"])
    assert [[hazard[key] for key in ("id", "engine", "impact", "exposure")] for hazard in document["hazards"]] == [
        ["f1", "trino", "data-loss", "uncommon"],
        ["f0", "trino", "error", "common"],
    ]


@pytest.mark.parametrize("output_format", ["csv", "junit"])
def test_engines_option_selects_cells(runs, factory, cli, output_format):
    text = cli(
        "report", factory.write_run(runs.create_results()), "--format", output_format, "--engines=spark,trino"
    ).out
    assert ("insert:spark:trino" in text, "insert:spark:hive" in text, "insert:hive" in text) == (True, False, False)
    assert "incomplete" not in text


@pytest.mark.parametrize("command", ["show", "report"])
@pytest.mark.parametrize(
    ("value", "message"), [("spark,tirno", "'tirno' is not in this run"), (",", "names no engine")]
)
def test_engines_option_rejects_unknown_names(runs, factory, cli, command, value, message):
    with pytest.raises(UsageError, match=f"{message}. Choose from spark, hive, presto, trino"):
        cli(command, factory.write_run(runs.create_results()), "--engines", value)


def test_narrowed_summary_mentions_unexpected_cells_of_other_engines(runs):
    text = render_summary(runs.create_results(runs.create_read("s/a:spark:hive", "wrong")), engines=PAIR)
    assert text.endswith("The other engines have 1 unexpected cell.\n")
    assert "s/a" not in text


@pytest.mark.parametrize(
    ("other_cell_id", "is_named"), [("s/b:spark:trino", True), ("s/a:spark:hive", True), ("s/a:spark:trino", False)]
)
def test_selection_names_a_wrong_read_that_no_selected_writer_checked(runs, other_cell_id, is_named):
    wrong_read = runs.create_read("s/a:hive:trino", "wrong", finding="lost-rows")
    findings = [runs.factory.create_finding("lost-rows", "trino")]
    results = runs.create_results(wrong_read, runs.create_read(other_cell_id, "pass"), findings=findings)
    answer = build_answer(results, PAIR)
    assert not answer.hazards
    assert any("Wrong reads by trino" in text and "lost-rows" in text for text in answer.caveats) == is_named
    assert not any("Wrong reads" in text for text in build_answer(results).caveats)
