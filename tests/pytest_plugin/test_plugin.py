import subprocess
import sys
from xml.etree import ElementTree

import pytest
from xdist import workermanage

import crossberg.pytest_plugin.collection  # noqa: F401  pytester would otherwise import a second copy for each run
from crossberg.errors import StackError, UsageError
from crossberg.results import runfile
from crossberg.session import run_session

ROWS = "scenarios.py::mini/rows"
# Other tests have imported Hypothesis into this process, and a nested pytest warns of that even with its plugin off.
NO_HYPOTHESIS = ("-p", "no:hypothesispytest", "-Wignore:Module already imported so cannot be rewritten; hypothesis")


@pytest.fixture
def run(workspace, pytester):
    workspace.monkeypatch.setattr(
        workermanage, "_sys_path", list(sys.path)
    )  # so that workers find the miniature engines

    def run_pytest(engines, *arguments):
        return pytester.runpytest_inprocess(
            f"--crossberg-engines={engines}", "--crossberg-no-reduce", *NO_HYPOTHESIS, *arguments
        )

    return run_pytest


def read_results(workspace):
    return runfile.read(workspace.directory / "crossberg-out")


def test_cells_share_one_run_alongside_ordinary_tests(workspace, run):
    workspace.write_file("test_plain.py", "def test_plain():\n    assert 'crossberg' != 'scenario('\n")
    result = run("honest,refuser", ".", "-v", "--junitxml=junit.xml")
    result.assert_outcomes(passed=10, failed=1, skipped=2)
    result.stdout.fnmatch_lines(["*mini/delete[[]refuser[]] FAILED*", "*DELETE is not supported*", "Results are in *"])
    assert (
        result.ret,
        len(workspace.stacks),
        len(read_results(workspace).cells),
        read_results(workspace).incomplete,
    ) == (1, 1, 12, None)
    assert (workspace.directory / "crossberg-out/report.html").exists()
    cases = {case.get("name"): case for case in ElementTree.parse(workspace.directory / "junit.xml").iter("testcase")}
    assert "DELETE is not supported" in cases["mini/delete[refuser]"].find("failure").text
    assert "failed at step" in cases["mini/delete[refuser:honest]"].find("skipped").get("message")


def test_collection_starts_no_stack(workspace, run):
    result = run("honest", "scenarios.py", "--collect-only", "-q", "--crossberg-tag=quick")
    assert result.outlines[:3] == [f"{ROWS}[honest]", f"{ROWS}[honest:honest]", ""]
    assert not workspace.stacks and not (workspace.directory / "crossberg-out").exists()


@pytest.mark.parametrize("selection", [[f"{ROWS}[twin:honest]"], ["scenarios.py", "-k", "rows and twin:honest"]])
def test_only_jobs_of_selected_cells_run(workspace, run, selection):
    run("honest,twin", *selection).assert_outcomes(passed=1)
    assert set(workspace.read_cells()) == {"mini/rows:twin", "mini/rows:twin:honest"}
    assert len(workspace.get_sent_statements("CREATE")) == 1


def test_exhaustive_variant_requires_tag_or_node_id(workspace, run):
    workspace.write_file(
        "many.py",
        """
        from crossberg import scenario

        @scenario("mini/many", feature="f", params={"a": [1, 2], "b": [3, 4]}, cover=1)
        def many(t, a, b):
            t.create("id int")
        """,
    )

    def collect_node_ids(*arguments):
        return [line for line in run("honest", "--collect-only", "-q", *arguments).outlines if "::" in line]

    default, exhaustive = (
        collect_node_ids("many.py::mini/many"),
        collect_node_ids("many.py", "--crossberg-tag=exhaustive"),
    )
    assert (len(default), len(exhaustive)) == (4, 8)
    other = next(name for name in exhaustive if name not in default)
    assert collect_node_ids(other) == [other]


def test_scenario_file_outside_root_directory_runs(workspace, run, tmp_path):
    (workspace.directory / "scenarios.py").rename(tmp_path / "mine.py")
    run("honest", tmp_path / "mine.py").assert_outcomes(passed=4)


def test_last_failed_reruns_only_failed_cells(workspace, run):
    run("honest,shifter", "scenarios.py").assert_outcomes(passed=10, failed=2)
    run("honest,shifter", "scenarios.py", "--lf").assert_outcomes(failed=2)
    assert {cell.scenario for cell in workspace.read_cells().values()} == {"mini/rows"}
    assert {cell.reader for cell in workspace.read_cells().values()} == {None, "shifter"}


def test_exit_first_does_not_wait_for_the_engines(workspace, run):
    hanging = "scenarios.py::mini/rows[refuser:sleeper]"
    result = run("refuser,sleeper", "scenarios.py::mini/delete[refuser]", hanging, "-x", "--crossberg-deadline=3600")
    result.assert_outcomes(failed=1)
    assert (result.ret, read_results(workspace).end) == (1, None)


def test_finding_is_strict_xfail(workspace, run):
    workspace.run_scenarios("shifter", ROWS, "--no-reduce")
    workspace.record_findings("It is a second early.")
    result = run("shifter", ROWS, "--crossberg-findings=findings.toml", "-rx")
    result.assert_outcomes(passed=1, xfailed=1)
    result.stdout.fnmatch_lines(["XFAIL *shifter-draft-1: It is a second early."])
    assert result.ret == 0

    workspace.write_file("fixed.py", (workspace.directory / "scenarios.py").read_text().replace("1969", "1971"))
    result = run("shifter", "fixed.py::mini/rows", "--crossberg-findings=findings.toml")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*stale*"])


def test_baseline_failure_is_xfail_and_regression_fails(workspace, run):
    workspace.write_file("stack.toml", "[engines.shifter]\n")
    run("shifter", ROWS, "--crossberg-stack=stack.toml", "--crossberg-out=old").assert_outcomes(passed=1, failed=1)
    baseline_options = ("--crossberg-stack=stack.toml", "--crossberg-baseline=old")
    result = run("shifter", ROWS, *baseline_options, "-rx")
    result.assert_outcomes(passed=1, xfailed=1)
    result.stdout.fnmatch_lines(["XFAIL *as in the baseline"])
    assert (result.ret, read_results(workspace).run.stack) == (0, "stack.toml")
    workspace.write_file("worse.py", (workspace.directory / "scenarios.py").read_text().replace("2020", "1920"))
    run("shifter", "worse.py::mini/rows", *baseline_options).assert_outcomes(passed=1, failed=1)


def test_unused_finding_fails(workspace, run):
    workspace.run_scenarios("shifter", ROWS, "--no-reduce")
    workspace.record_findings()
    (workspace.directory / "findings.signatures.jsonl").unlink()
    result = run("honest", "scenarios.py", "-k", "rows", "--crossberg-findings=findings.toml")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*finding shifter-draft-1 covers nothing*"])


def test_unknown_verdict_is_error_with_exit_code_3(run):
    result = run("mortal", ROWS)
    result.assert_outcomes(passed=1, errors=1)
    assert result.ret == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scenarios.py", "--crossberg-engines=nope"], "unknown engine 'nope'"),
        ([ROWS, "--crossberg-use=honest=2"], "cannot start honest=2"),
        (["scenarios.py", "--crossberg-tag=nope"], "no selected scenario has the tag 'nope'"),
        (["scenarios.py", "--crossberg-findings=nope.toml"], "cannot read"),
        (["scenarios.py", "--crossberg-out=scenarios.py"], "was not written by a run"),
        (["scenarios.py", "--crossberg-deadline=0"], "at least 1 second"),
        (["scenarios.py", "--crossberg-shard=3/2"], "a shard is I/N"),
        (["scenarios.py", "--crossberg-catalog=nope"], "unknown catalog 'nope'"),
        (["scenarios.py", "--crossberg-storage=nope"], "unknown storage 'nope'"),
        (["scenarios.py", "--crossberg-stack=nope.toml"], "cannot read"),
        (["scenarios.py", "--crossberg-baseline=nope"], "cannot read"),
        (["scenarios.py", "copy.py"], "is already used at"),
        (["broken.py"], "broken.py:8: mini/rows: "),
    ],
)
def test_invalid_input_is_reported_once(workspace, run, arguments, message):
    text = (workspace.directory / "scenarios.py").read_text()
    workspace.write_file("copy.py", text)
    workspace.write_file("broken.py", text.replace("1.5", "'x'"))
    result = run("honest", *arguments)
    output = "\n".join(result.outlines + result.errlines)
    assert (result.ret, output.count(message), workspace.stacks) == (2, 1, [])
    assert "Traceback" not in output


def test_startup_failure_is_reported_once(workspace, run):
    def open_stack(stack_spec, log_directory):
        raise StackError("honest exited: no heap")

    workspace.monkeypatch.setattr(run_session, "open_stack", open_stack)
    result = run("honest", "scenarios.py")
    assert (result.ret, result.stdout.str().count("crossberg: honest exited: no heap")) == (3, 1)


def test_pytest_without_paths_does_not_collect_scenarios_or_import_harness(workspace):
    workspace.write_file(
        "test_light.py",
        """
        import sys

        def test_light():
            assert "crossberg.pytest_plugin" in sys.modules
            assert not {"crossberg.executor", "crossberg.model", "msgspec", "pyarrow"} & set(sys.modules)
        """,
    )
    process = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert process.stdout.splitlines()[-1].startswith("1 passed"), process.stdout


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_shards_merge_into_full_run_with_empty_shard(workspace, run, workers):
    selection = ("scenarios.py", "-k", "not reader:twin")
    for number, passed in {1: 4, 2: 4, 3: 0}.items():
        result = run("honest,twin", *selection, f"--crossberg-shard={number}/3", f"--crossberg-out=s{number}", workers)
        result.assert_outcomes(passed=passed)
        assert (result.ret, f"only shard {number} of 3" in result.stdout.str()) == (0, True)
    assert workspace.run_cli("merge", "s1", "s2", "s3", "--out", "all")[0] == 0
    run("honest,twin", *selection).assert_outcomes(passed=8)
    assert {cell.id for cell in runfile.read(workspace.directory / "all").cells} == set(workspace.read_cells())


def read_junit_outcomes(workspace, name):
    cases = ElementTree.parse(workspace.directory / name).iter("testcase")
    return {case.get("name"): [part.tag for part in case] for case in cases}


def test_xdist_workers_share_one_run_with_same_outcomes(workspace, run):
    workspace.write_file("test_plain.py", "def test_plain():\n    assert True\n")
    serial = run("honest,refuser,shifter", ".", "--junitxml=serial.xml")
    cells, table_count = set(workspace.read_cells()), len(workspace.get_sent_statements("CREATE"))
    parallel = run("honest,refuser,shifter", ".", "--junitxml=parallel.xml", "-n3")
    assert read_junit_outcomes(workspace, "parallel.xml") == read_junit_outcomes(workspace, "serial.xml")
    assert (parallel.ret, serial.ret, parallel.parseoutcomes()) == (1, 1, {"passed": 18, "failed": 4, "skipped": 3})
    assert (len(workspace.stacks), len(workspace.get_sent_statements("CREATE")), table_count) == (2, 4, 4)
    assert (set(workspace.read_cells()), read_results(workspace).incomplete) == (cells, None)
    parallel.stdout.fnmatch_lines(["*DELETE is not supported*", "Results are in *"])


def test_xdist_worker_crash_fails_one_test_and_keeps_all_cells(workspace, run):
    workspace.write_file(
        "conftest.py",
        """
        import os

        def pytest_runtest_call(item):
            if item.name == "mini/rows[honest]":
                os._exit(1)
        """,
    )
    run("honest", "scenarios.py", "-n2").assert_outcomes(passed=3, failed=1)
    assert (len(workspace.stacks), len(workspace.read_cells()), read_results(workspace).incomplete) == (1, 4, None)


def test_xdist_distinguishes_harness_errors_from_usage_errors(workspace, run):
    assert run("mortal", ROWS, "-n2").ret == 3
    result = run("honest", "scenarios.py", "-n2", "--crossberg-tag=nope")
    assert (result.ret, result.stdout.str().count("no selected scenario has the tag 'nope'")) == (2, 1)

    def open_stack(stack_spec, log_directory):
        raise StackError("honest exited: no heap")

    workspace.monkeypatch.setattr(run_session, "open_stack", open_stack)
    result = run("honest", "scenarios.py", "-n2")
    assert (result.ret, result.stdout.str().count("crossberg: honest exited: no heap")) == (3, 1)


def test_xdist_exit_first_requests_no_more_cells(workspace, run):
    hanging = "scenarios.py::mini/rows[refuser:sleeper]"
    arguments = ("scenarios.py::mini/delete[refuser]", hanging, "-x", "-n1", "--crossberg-deadline=3600")
    run("refuser,sleeper", *arguments).assert_outcomes(failed=1)
    assert read_results(workspace).end is None


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_session_with_only_blocked_cells_is_incomplete(workspace, run, workers):
    workspace.write_pinned_scenario()
    workspace.write_file("test_plain.py", "def test_plain():\n    assert True\n")
    result = run("honest", "pinned.py", "test_plain.py", workers)
    result.assert_outcomes(passed=1, skipped=2)
    result.stdout.fnmatch_lines(["*requires twin*", "This run compared nothing*"])
    assert result.ret == 3


def test_blocked_reader_is_incomplete_despite_deselected_write(run):
    result = run("honest,refuser", "scenarios.py::mini/delete[refuser:honest]")
    result.assert_outcomes(skipped=1)
    assert result.ret == 3


def test_scenarios_without_items_are_reported_or_rejected(workspace, run):
    text = (workspace.directory / "scenarios.py").read_text()
    workspace.write_file(
        "foreign.py", text.replace("mini/", "foreign/").replace("feature=", 'writers=["twin"], feature=')
    )
    workspace.write_file("test_plain.py", "def test_plain():\n    assert True\n")
    assert run("honest", "foreign.py", "test_plain.py").ret == 2
    workspace.write_pinned_scenario()
    result = run("honest", "foreign.py", "scenarios.py", "pinned.py", "--crossberg-tag=quick")
    result.stdout.fnmatch_lines(["*has the tag quick*", "*pinned.py", "*its writers (twin)*", "*foreign/rows"])
    assert result.ret == 0


@pytest.mark.parametrize(
    "ordinary_test",
    [
        "def test_plain():\n    assert True\n",
        "import unittest\nclass Plain(unittest.TestCase):\n    def runTest(self):\n        assert True\n",
    ],
    ids=["function", "unittest"],
)
def test_scenarios_and_ordinary_tests_of_one_file_both_run(workspace, run, ordinary_test):
    workspace.write_file("test_mixed.py", (workspace.directory / "scenarios.py").read_text() + ordinary_test)
    run("honest", "test_mixed.py").assert_outcomes(passed=5)


def test_ordinary_test_in_scenario_file_starts_no_stack(workspace, run):
    workspace.write_file(
        "test_mixed.py", (workspace.directory / "scenarios.py").read_text() + "def test_plain():\n    assert True\n"
    )
    run("honest", "test_mixed.py::test_plain").assert_outcomes(passed=1)
    assert not workspace.stacks


def test_scenario_file_imports_sibling_module(workspace, run):
    (workspace.directory / "nested").mkdir()
    workspace.write_file("nested/columns.py", "COLUMNS = 'id int'\n")
    workspace.write_file(
        "nested/importer.py",
        """
        from columns import COLUMNS
        from crossberg import scenario

        @scenario("mini/importer", feature="insert")
        def importer(t):
            t.create(COLUMNS)
        """,
    )
    run("honest", "nested/importer.py").assert_outcomes(passed=2)


def test_module_level_skip_skips_scenario_file(workspace, run):
    skip = "import pytest\npytest.importorskip('no_such_module')\n"
    workspace.write_file(
        "test_skipped.py", (workspace.directory / "scenarios.py").read_text().replace("mini/", "skipped/") + skip
    )
    result = run("honest", "test_skipped.py", ROWS)
    assert (result.ret, result.parseoutcomes()) == (0, {"passed": 2, "skipped": 1})


def test_usage_error_at_startup_preserves_output_directory(workspace, run):
    def open_stack(stack_spec, log_directory):
        raise UsageError("no such catalog")

    run("honest", ROWS)
    earlier = workspace.read_tree("crossberg-out")
    workspace.monkeypatch.setattr(run_session, "open_stack", open_stack)
    assert (run("honest", ROWS).ret, workspace.read_tree("crossberg-out")) == (2, earlier)


def test_cause_is_printed_once_and_accepted_findings_expire(workspace, run):
    result = run("honest,twin,corrupter", ROWS, "--junitxml", "junit.xml")
    output = result.stdout.str()
    assert result.parseoutcomes()["failed"] == 4
    assert output.count("at fault: corrupter") == 1 and "same cause as mini/rows[corrupter]" in output
    assert "same cause as" not in (workspace.directory / "junit.xml").read_text()

    assert workspace.run_cli("accept", "crossberg-out", "--reason", "Known.", "--owner", "ann")[0] == 0
    assert run("honest,twin,corrupter", ROWS).ret == 0
    with (workspace.directory / "crossberg-findings.toml").open("a") as file:
        file.write("expires = 2001-01-01\n")
    result = run("honest,twin,corrupter", ROWS)
    assert result.ret == 1 and "its owner is ann" in result.stdout.str()
