"""`crossberg report` with several runs."""

import json

import pytest
from markdown_it import MarkdownIt

from crossberg.errors import UsageError


@pytest.fixture
def report(factory, cli):
    """A function that reports several runs, each given as a list of cells, and returns the output."""
    note = factory.create_finding("trino-shift", "trino", impact="wrong-result", exposure="common")

    def render_runs(*runs, options=("--format", "json")):
        paths = [
            factory.write_run(factory.create_results(*cells, findings=[note]), f"{index}.jsonl")
            for index, cells in enumerate(runs)
        ]
        return cli("report", *paths, *options).out

    return render_runs


def create_read(factory, verdict, scenario="s/a", finding="trino-shift"):
    outcome = factory.create_outcome("scan", verdict, finding=finding if verdict == "wrong" else None)
    return factory.create_cell(f"{scenario}:spark:trino", outcome)


def create_insert(factory, verdict):
    outcomes = factory.create_outcome("write", verdict, probe="step 2: insert"), factory.create_outcome("stored")
    return factory.create_cell("core/insert:trino", *outcomes)


def get_shift_row(output):
    return next(row for row in json.loads(output)["hazards"] if row["id"] == "trino-shift")


@pytest.mark.parametrize(
    ("verdicts", "presence", "trend"),
    [
        (["pass", "wrong"], ["absent", "present"], "worse"),
        (["wrong", "wrong", "pass"], ["present", "present", "absent"], "better"),
        (["wrong", "pass", "wrong"], ["present", "absent", "present"], "worse"),
        (["wrong", None], ["present", "not-checked"], None),
        (["wrong", "blocked"], ["present", "not-checked"], None),
        (["wrong", "error"], ["present", "not-checked"], None),  # the error may hide it
        (["pass", None, "wrong"], ["absent", "not-checked", "present"], "worse"),
    ],
)
def test_hazard_is_absent_only_if_its_probes_pass(factory, report, verdicts, presence, trend):
    runs = ([create_read(factory, verdict) if verdict else factory.create_cell("s/b:spark")] for verdict in verdicts)
    row = get_shift_row(report(*runs))
    assert (row["presence"], row["trend"]) == (presence, trend)


def test_intermittent_hazard_is_not_gone_after_one_pass(factory, cli):
    note = factory.create_finding("trino-shift", "trino", intermittent=True)
    paths = [
        factory.write_run(factory.create_results(create_read(factory, verdict), findings=[note]), f"{verdict}.jsonl")
        for verdict in ("wrong", "pass")
    ]
    row = get_shift_row(cli("report", *paths, "--format", "json").out)
    assert (row["presence"], row["trend"]) == (["present", "partly-checked"], None)


def test_hazard_is_partly_checked_by_a_smaller_selection(factory, report):
    output = report([create_read(factory, "wrong", name) for name in ("s/a", "s/b")], [create_read(factory, "pass")])
    assert (get_shift_row(output)["presence"], get_shift_row(output)["trend"]) == (["present", "partly-checked"], None)


def test_failure_is_one_hazard_before_and_after_it_is_recorded(factory, report):
    output = report([create_read(factory, "wrong", finding=None)], [create_read(factory, "wrong")])
    assert [(row["id"], row["presence"]) for row in json.loads(output)["hazards"]] == [("trino-shift", ["present"] * 2)]


def test_unmeasured_support_is_not_a_change(factory, report):
    runs = [create_insert(factory, "pass")], [factory.create_cell("s/b:spark")]
    assert json.loads(report(*runs))["headline"] == "No two runs checked the same capability or hazard."
    (row,) = json.loads(report(*runs, [create_insert(factory, "refused")]))["changes"]["worse"]["capabilities"]
    assert (row["name"], row["engine"], row["support"]) == ("insert", "trino", ["full", "not-run", "unsupported"])


@pytest.mark.parametrize("output_format", ["md", "html"])
def test_changes_come_first_and_engine_text_is_escaped(factory, report, output_format):
    unsafe = factory.create_cell("s/c:spark", factory.create_outcome("write", "error", factory.unsafe_text))
    runs = (
        [create_read(factory, "pass"), create_insert(factory, "refused")],
        [create_read(factory, "wrong"), create_insert(factory, "pass"), unsafe],
    )
    output = report(*runs, options=("--format", output_format))
    page = MarkdownIt().enable("table").render(output) if output_format == "md" else output
    offsets = [
        page.index(part) for part in ("What got worse", "trino-shift", "What got better", "Hazards, worst first")
    ]
    assert offsets == sorted(offsets)
    assert "<img" not in page and "\x1b" not in page and "@team :smile:" in page


def test_engines_option_narrows_the_rows(factory, report):
    runs = [create_read(factory, "pass")], [create_read(factory, "wrong")]
    document = json.loads(report(*runs, options=("--engines", "Spark, hive", "--format", "json")))
    assert ({row["engine"] for row in document["capabilities"]}, document["hazards"]) == ({"spark", "hive"}, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--format", "junit"), "junit format describes one run"),
        (("--out", "cells.csv"), "csv format describes one run"),
        (("--engines", "flink"), "'flink' is in none of the runs"),
        (("--engines", ","), "names no engine"),
    ],
)
def test_invalid_option_is_rejected(factory, report, options, message):
    with pytest.raises(UsageError, match=message):
        report([create_read(factory, "pass")], [create_read(factory, "pass")], options=options)


def test_output_never_replaces_a_run(factory, report):
    with pytest.raises(UsageError, match="would overwrite an input"):
        report([], [], options=("--out", factory.directory / "1.jsonl"))
