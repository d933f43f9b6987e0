import json

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from crossberg.errors import UsageError
from crossberg.report.diff.answer import Item, UpgradeAnswer
from crossberg.report.diff.answer_views import render_answer_markdown, render_answer_text
from crossberg.report.diff.runs import compare


def summarize_groups(diff):
    return [(group.kind, group.cause, [change.id for change in group.changes]) for group in diff.groups]


def test_identical_runs_have_no_changes(factory, cli):
    run = factory.write_run(factory.create_mixed_results())
    code, output, _ = cli("diff", run, run)
    assert (code, output.splitlines()[0]) == (0, "Still failing, as in the old run")
    assert output.splitlines()[-1] == (
        "No regressions. Cells: 8 unchanged. Still wrong: 2 cells. Still refused or in error: 2 cells. "
        'See also "Not checked".'
    )


def test_runs_without_common_result_are_inconclusive(factory, cli):
    old = factory.write_run(factory.create_results(factory.create_blocked_cell("s/a:spark")), "old.jsonl")
    code, output, _ = cli("diff", old, factory.write_run(factory.create_results(factory.create_cell("s/a:spark"))))
    assert (code, "No answer, since no cell has a result in both runs" in output) == (3, True)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("pass", "wrong a", "regressed"),
        ("pass", "error a", "regressed"),
        ("pass", "refused a", "regressed"),
        ("pass", "blocked", "regressed"),
        ("error a", "blocked", "regressed"),
        ("wrong a", "wrong b", "regressed"),
        ("refused a", "wrong a", "regressed"),
        ("blocked", "wrong a", "regressed"),
        ("wrong a", "pass", "fixed"),
        ("blocked", "pass", "fixed"),
        ("wrong a", "refused b", "changed"),
        ("error a", "error b", "changed"),
        ("blocked", "refused a", "changed"),
    ],
)
def test_verdict_transition_determines_change_kind(factory, old, new, kind):
    cells = (factory.create_cell("s/a:spark:hive", factory.create_outcome("scan", *v.split())) for v in (old, new))
    diff = compare(*(factory.create_results(factory.create_cell("s/a:spark"), cell) for cell in cells))
    assert ([group.kind for group in diff.groups], diff.exit_code) == ([kind], int(kind == "regressed"))


def test_neither_a_known_fault_nor_a_fix_masks_a_regression(factory):
    known = factory.create_outcome("aggregate", "wrong")
    old = factory.create_cell(
        "s/a:spark:hive", known, factory.create_outcome("filter"), factory.create_outcome("schema", "error")
    )
    new = factory.create_cell(
        "s/a:spark:hive", known, factory.create_outcome("filter", "error", "NPE"), factory.create_outcome("schema")
    )
    assert summarize_groups(compare(factory.create_results(old), factory.create_results(new))) == [
        ("regressed", "NPE", ["s/a:spark:hive"])
    ]


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ({"scan / a": "wrong", "max b": "pass"}, {"scan": "pass", "max a, b": "pass"}, ["fixed"]),
        ({"scan": "pass", "max a, b": "pass"}, {"scan / a": "error", "max b": "pass"}, ["regressed"]),
        ({"scan / a": "wrong", "scan / b": "wrong"}, {"scan / a": "wrong"}, ["fixed"]),
        ({"scan / a": "wrong"}, {"scan / a": "wrong", "scan / b": "error"}, ["regressed"]),
        ({"scan / a": "error"}, {"scan": "error"}, ["regressed"]),
        ({"scan": "error"}, {"scan / a": "error"}, ["fixed"]),
        ({"scan / a": "error", "max b": "wrong"}, {"scan": "pass", "max a, b / max b": "wrong"}, ["fixed"]),
        ({"1: scan": "pass", "2: scan": "blocked"}, {"1: scan": "pass", "2: scan": "pass"}, ["fixed"]),
        (
            {"1: scan": "error", "2: scan": "pass"},
            {"1: scan": "pass", "max": "pass", "2: scan": "blocked"},
            ["regressed"],
        ),
    ],
)
def test_probe_parts_are_compared_with_parent_probe(factory, old, new, kinds):
    old, new = (
        factory.create_results(
            factory.create_cell(
                "s/a:spark:hive", *(factory.create_outcome("scan", v, probe=p) for p, v in probes.items())
            )
        )
        for probes in (old, new)
    )
    assert [group.kind for group in compare(old, new).groups] == kinds


def test_recording_a_finding_changes_nothing(factory):
    old, new = (
        factory.create_cell("s/a:spark:hive", factory.create_outcome("scan", "wrong", finding=id)) for id in (None, "f")
    )
    assert compare(factory.create_results(old), factory.create_results(new)).groups == []


def test_removed_probe_is_lost_coverage(factory):
    old = factory.create_results(
        factory.create_cell("s/a:spark:hive", factory.create_outcome("scan"), factory.create_outcome("filter"))
    )
    new = factory.create_results(factory.create_cell("s/a:spark:hive"))
    assert summarize_groups(compare(old, new)) == [("regressed", "lost coverage", ["s/a:spark:hive"])]
    assert compare(new, old).groups == []


def test_needing_a_workaround_is_a_regression(factory):
    plain, with_workaround = (
        factory.create_results(factory.create_cell("s/a:spark", workaround=text)) for text in (None, "a flag")
    )
    assert summarize_groups(compare(plain, with_workaround)) == [("regressed", "workaround: a flag", ["s/a:spark"])]
    assert summarize_groups(compare(with_workaround, plain)) == [("fixed", "workaround: a flag", ["s/a:spark"])]


def test_failed_write_and_its_blocked_readers_are_one_cause(factory):
    good = factory.create_results(factory.create_cell("s/a:spark"), factory.create_cell("s/a:spark:hive"))
    broken = factory.create_outcome("write", "error", "Invalid method name", probe="step 1")
    bad = factory.create_results(
        factory.create_cell("s/a:spark", broken), factory.create_blocked_cell("s/a:spark:hive")
    )
    assert summarize_groups(compare(good, bad)) == [
        ("regressed", "Invalid method name", ["s/a:spark", "s/a:spark:hive"])
    ]
    assert summarize_groups(compare(bad, good)) == [("fixed", "Invalid method name", ["s/a:spark", "s/a:spark:hive"])]


def test_removed_cells_fail_and_added_ones_do_not(factory):
    few = factory.create_results(factory.create_cell("s/a:spark"))
    more = factory.create_results(
        factory.create_cell("s/a:spark"),
        factory.create_cell("s/b:spark", factory.create_outcome("write", "error")),
        revision="r2",
    )
    assert (compare(more, few).count_cells("removed"), compare(more, few).exit_code) == (1, 1)
    assert (compare(few, more).count_cells("added"), compare(few, more).exit_code) == (1, 0)
    assert "The suites differ" in compare(few, more).warnings[0]


def test_truncated_run_never_passes(factory):
    complete, truncated = factory.create_mixed_results(), factory.create_mixed_results(ended=False)
    assert [
        compare(*pair).exit_code for pair in [(complete, truncated), (truncated, complete), (truncated, truncated)]
    ] == [3, 3, 3]


def test_rename_compares_engine_with_its_replacement(factory, cli):
    results = factory.create_results(
        factory.create_cell("s/a:spark:presto"),
        factory.create_cell("s/a:spark:trino", factory.create_outcome("scan", "wrong", "shifted")),
        factory.create_cell("s/a:presto:presto", factory.create_outcome("scan", "error", "NPE")),
        factory.create_cell("s/a:trino:trino"),
        factory.create_cell("s/a:presto:trino"),
    )
    diff = compare(results, results, {"presto": "trino"})
    assert summarize_groups(diff) == [
        ("regressed", "shifted", ["s/a:spark:trino"]),
        ("fixed", "NPE", ["s/a:trino:trino"]),
    ]
    assert diff.versions[0] == ("trino", "presto 0.287", "trino 483")
    run = factory.write_run(results)
    assert cli("diff", run, run, "--rename", "presto=trino").code == 1
    for rename, message in [("presto", "as in presto=trino"), ("presto=flink", "new run has no engine flink")]:
        with pytest.raises(UsageError, match=message):
            cli("diff", run, run, "--rename", rename)


@pytest.fixture
def upgrade_runs(factory):
    old = factory.create_results(
        factory.create_cell("s/a:spark:trino"),
        factory.create_cell("s/b:trino", factory.create_outcome("write", "refused", "no v3")),
    )
    new = factory.create_results(
        factory.create_cell(
            "s/a:spark:trino", factory.create_outcome("scan", "wrong", factory.unsafe_text), message=factory.unsafe_text
        ),
        factory.create_cell("s/b:trino"),
        versions={"trino": "484"},
        settings={"trino": {"iceberg.cache": "off"}},
    )
    return factory.write_run(old, "old.jsonl"), factory.write_run(new, "new.jsonl")


@pytest.mark.parametrize("format", ["text", "md", "html"])
def test_views_show_the_stack_then_regressions_then_fixes(cli, upgrade_runs, format):
    code, text, _ = cli("diff", *upgrade_runs, "--format", format)
    offsets = [text.rindex(part) for part in ("trino 484", "iceberg.cache", "Regressed: 1", "pass -", "Fixed: 1")]
    assert (code, offsets) == (1, sorted(offsets))
    assert "\x1b" not in text
    if format != "text":
        assert "<img" not in (MarkdownIt().render(text) if format == "md" else text)


def test_json_contains_counts_settings_and_groups(factory, cli, upgrade_runs):
    document = json.loads(cli("diff", *upgrade_runs, "--format", "json").out)
    assert document["counts"] == {"regressed": 1, "removed": 0, "changed": 0, "fixed": 1, "added": 0}
    assert document["settings"] == [{"name": "trino: iceberg.cache", "old": None, "new": "off"}]
    assert document["groups"][0]["cause"] == factory.unsafe_text
    assert document["groups"][0]["cells"] == [
        {"id": "s/a:spark:trino", "old": "pass", "new": "wrong", "change": "pass -> wrong"}
    ]


def test_same_message_with_different_exception_prefixes_is_one_cause(factory):
    def create_run(*signatures):
        outcomes = (factory.create_outcome("scan", "error" if s else "pass", s) for s in signatures)
        return factory.create_results(
            *(factory.create_cell(f"s/{n}:spark:hive", outcome) for n, outcome in enumerate(outcomes))
        )

    message = "Invalid method name: 'get_table'"
    broken = create_run(
        f"a.TApplicationException: {message}", f"METASTORE_ERROR: {message}", "a.AError: null", "B_ERROR: null"
    )
    assert [len(group.changes) for group in compare(create_run(None, None, None, None), broken).groups] == [2, 1, 1]


def test_regression_keeps_its_cause_and_example_when_another_engine_is_fixed(factory):
    def create_run(failing, wrapper):
        fault = factory.create_outcome("scan", "error", f"{wrapper}: Invalid method name: 'get_table'")
        return factory.create_results(
            *(factory.create_cell(f"s/a:spark:{r}", *[fault] * (r == failing)) for r in ("hive", "trino"))
        )

    regressed, _ = compare(create_run("hive", "a.TApplicationException"), create_run("trino", "METASTORE_ERROR")).groups
    assert regressed.cause.startswith("METASTORE_ERROR")
    assert regressed.example[0].reader == "trino"


def test_removed_cell_is_lost_coverage_only_if_evaluated(factory):
    kept = factory.create_cell("s/kept:spark")
    for cell, code in (factory.create_cell("s/a:spark:hive"), 1), (factory.create_blocked_cell("s/a:spark:hive"), 0):
        assert compare(factory.create_results(kept, cell), factory.create_results(kept)).exit_code == code


def test_most_severe_cause_is_first_with_example_from_failing_run(factory):
    names = ["s/a:spark", "s/b:spark", "s/c:spark"]
    good = factory.create_results(*map(factory.create_cell, names))
    outcomes = [factory.create_outcome("write", *words) for words in (("error", "x"), ("error", "x"), ("wrong", "y"))]
    bad = factory.create_results(*map(factory.create_cell, names, outcomes, strict=True))
    for diff in compare(good, bad), compare(bad, good):
        assert [group.example[1].signature for group in diff.groups] == ["y", "x"]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "kind"),
    [
        ("overlay", None, "pass", "fixed"),
        ("overlay", "other", "pass", "changed"),
        ("overlay", None, "error", "changed"),
    ],
)
def test_workaround_is_fixed_only_when_it_passes_without_one(factory, old, new, verdict, kind):
    cells = (
        factory.create_cell("s/a:spark:hive", factory.create_outcome("scan", verdict), workaround=note)
        for note in (old, new)
    )
    assert [group.kind for group in compare(*map(factory.create_results, cells)).groups] == [kind]


@pytest.mark.parametrize(
    ("old", "new", "kind", "description"),
    [
        (
            {"scan": "pass", "max": "wrong"},
            {"scan": "pass"},
            "regressed",
            "wrong -> not checked in max; the cell's verdict is now pass",
        ),
        (
            {"scan": "wrong", "max": "error"},
            {"scan": "wrong", "max": "pass"},
            "fixed",
            "error -> pass in max; the cell's verdict is still wrong",
        ),
        (
            {"scan": "wrong a"},
            {"scan": "wrong b"},
            "regressed",
            "wrong -> a different wrong result in scan; the cell's verdict is still wrong",
        ),
    ],
)
def test_change_names_the_probe_if_the_cell_verdicts_do_not_explain_it(factory, cli, old, new, kind, description):
    runs = [
        factory.create_results(
            factory.create_cell(
                "s/a:spark:hive", *(factory.create_outcome("scan", *v.split(), probe=p) for p, v in probes.items())
            )
        )
        for probes in (old, new)
    ]
    (group,) = compare(*runs).groups
    assert (group.kind, group.changes[0].description) == (kind, description)
    paths = [factory.write_run(run, f"{index}.jsonl") for index, run in enumerate(runs)]
    for output_format in "text", "md", "json", "html":
        assert description.partition("> ")[2].partition(";")[0] in cli("diff", *paths, "--format", output_format).out


@pytest.mark.parametrize("output_format", ["text", "md", "html"])
def test_failures_in_added_cells_come_before_fixes(factory, cli, output_format):
    old = factory.create_results(factory.create_cell("s/a:presto", factory.create_outcome("write", "error")))
    new = factory.create_results(
        factory.create_cell("s/a:trino"),
        factory.create_cell("s/b:trino"),
        factory.create_cell("s/b:trino:spark", factory.create_outcome("scan", "wrong")),
    )
    paths = factory.write_run(old, "old.jsonl"), factory.write_run(new, "new.jsonl")
    code, output, _ = cli("diff", *paths, "--rename", "presto=trino", "--format", output_format)
    parts = ("trino 483 replaces presto 0.287", "New failures, in added cells: 1 cell", "Fixed: 1", "Added: 1 cell")
    offsets = [output.index(part) for part in parts]
    assert (code, offsets) == (0, sorted(offsets))
    assert "Wrong among the added: 1 cell" in output


def test_regressions_rank_by_impact_then_exposure(factory):
    labels = {
        "ignored": ("wrong", "ignored-setting", "common"),
        "crash": ("error", "error", "common"),
        "rare-loss": ("wrong", "data-loss", "boundary-values"),
        "loss": ("wrong", "data-loss", "common"),
    }
    findings = [factory.create_finding(id, "spark", v, impact=i, exposure=e) for id, (v, i, e) in labels.items()]
    old = factory.create_results(*(factory.create_cell(f"s/{id}:spark") for id in labels))
    new = factory.create_results(
        *(
            factory.create_cell(f"s/{id}:spark", factory.create_outcome("write", verdict, finding=id))
            for id, (verdict, _, _) in labels.items()
        ),
        findings=findings,
    )
    assert [group.cause for group in compare(old, new).groups] == ["loss", "rare-loss", "crash", "ignored"]


@pytest.mark.parametrize("output_format", ["text", "md"])
def test_persistent_wrong_data_is_never_truncated(factory, cli, output_format):
    cells = [
        factory.create_cell(f"s/{n}:spark", factory.create_outcome("write", "wrong", f"cause-{n}-")) for n in range(15)
    ]
    run = factory.write_run(factory.create_results(*cells))
    output = cli("diff", run, run, "--format", output_format).out
    assert all(f"cause-{n}-" in output for n in range(15))


@pytest.mark.parametrize("output_format", ["text", "md", "html"])
def test_regression_that_matches_a_finding_shows_its_workaround(factory, cli, output_format):
    cell = factory.create_cell("s/a:spark", factory.create_outcome("write", "error"))
    cell = replace(cell, failures=[replace(cell.failures[0], match="spark-crash")])
    note = factory.create_finding("spark-crash", "spark", "error", workaround="Use Parquet.")
    old = factory.write_run(factory.create_results(factory.create_cell("s/a:spark")), "old.jsonl")
    new = factory.write_run(factory.create_results(cell, other_findings=[note]))
    code, output, _ = cli("diff", old, new, "--format", output_format)
    assert (code, "not recorded" in output, "Use Parquet." in output) == (1, True, True)


@pytest.mark.parametrize("render", [render_answer_text, render_answer_markdown])
def test_upgrade_answer_keeps_the_message_after_a_long_statement(render):
    explanation = f"In s/a:spark:trino: SELECT {'column, ' * 45}id FROM t. Query failed: out of memory."
    answer = UpgradeAnswer(
        "not-safe", "Not safe.", "yes", "Yes.", {}, [], {"Regressions": [Item("trino", explanation)]}
    )
    assert explanation in render(answer)
