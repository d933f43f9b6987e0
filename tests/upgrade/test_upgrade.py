"""`crossberg upgrade` on the miniature engines, whose versions have known defects."""

import json
import sqlite3
from itertools import count

import pytest

from crossberg.errors import StackError
from crossberg.language.selection import run_scenario_file
from crossberg.report.diff import upgrades as phases
from crossberg.results import runfile
from crossberg.session import RunSession, run_session
from crossberg.upgrade import UpgradeOptions, workflow

FORWARD, BACK = "the old version's tables, on the new one", "rolling back"


@pytest.fixture
def upgrade(workspace, distinct_table_names):
    """A function that runs `upgrade`, and returns its exit code, its output and the cell ids by diff group."""

    def run_upgrade(*arguments, scenarios=("scenarios.py",), engines="honest,twin"):
        exit_code, output = workspace.run_cli("upgrade", *scenarios, *arguments, "--engines", engines, "--out", "out")
        file = workspace.directory / "out/diff.json"
        groups = {}
        for group in json.loads(file.read_text())["groups"] if file.exists() else ():
            groups.setdefault((group["kind"], group["context"]), set()).update(cell["id"] for cell in group["cells"])
        return exit_code, output, groups

    return run_upgrade


def read_cell_ids(workspace, phase):
    return {cell.id for cell in runfile.read(workspace.directory / "out" / phase).cells}


def test_identical_stacks_have_empty_diff(upgrade):
    exit_code, output, groups = upgrade("--from", "twin=1", "--to", "twin=1")
    assert (exit_code, groups) == (0, {})
    assert output.count("2 tables, none worse than before") == 2


def test_reader_defect_is_regression_and_reverse_is_fix(upgrade):
    exit_code, _, groups = upgrade("--from", "twin=1", "--to", "twin=dropper")
    missing_row_ids = {"mini/rows:honest:twin", "mini/rows:twin:twin"}
    assert exit_code == 1
    assert groups == {("regressed", ""): missing_row_ids, ("regressed", FORWARD): {"mini/rows:twin:twin"}}
    exit_code, _, groups = upgrade("--from", "twin=dropper", "--to", "twin=1")
    assert (exit_code, groups["fixed", ""]) == (0, missing_row_ids)


def test_carried_tables_detect_forward_and_rollback_regressions(upgrade):
    exit_code, _, groups = upgrade("--from", "twin=1", "--to", "twin=stranger", scenarios=["scenarios.py::mini/rows"])
    assert (exit_code, list(groups)) == (1, [("regressed", FORWARD)])
    assert "mini/rows:twin" in groups["regressed", FORWARD]
    exit_code, _, groups = upgrade("--from", "twin=stranger", "--to", "twin=1", scenarios=["scenarios.py::mini/rows"])
    assert (exit_code, list(groups)) == (1, [("regressed", BACK)])


def test_only_affected_cells_run(upgrade, workspace):
    upgrade("--from", "twin=1", "--to", "twin=refuser")
    assert "mini/rows:honest:twin" in read_cell_ids(workspace, "new")
    assert not any(
        name.endswith(":honest:honest") for name in read_cell_ids(workspace, "old") | read_cell_ids(workspace, "new")
    )


def test_setup_engine_change_affects_tables_with_setup_steps(upgrade, workspace):
    upgrade("--from", "twin=1", "--to", "twin=1", engines="twin,liar")
    assert {"mini/delete:liar:liar", "mini/rows:liar:liar"} & read_cell_ids(workspace, "new") == {
        "mini/delete:liar:liar"
    }


def test_engine_move_reports_regressions(upgrade):
    exit_code, _, groups = upgrade("--from", "twin", "--to", "refuser")
    assert exit_code == 1
    assert "mini/delete:refuser" in groups["regressed", ""]
    assert upgrade("--from", "refuser", "--to", "twin")[0] == 0


def test_old_stack_with_baseline_has_only_needed_engines_and_builds_tables_once(upgrade, workspace):
    engines = "honest,twin,reverser"
    workspace.run_scenarios(engines, "scenarios.py")
    assert upgrade("--from", "twin=1", "--to", "twin=1", "--baseline", "crossberg-out", engines=engines)[0] == 0
    old_stack = workspace.stacks[1]
    assert [instance.name for instance in old_stack.spec.instances] == ["honest", "twin"]
    assert (old_stack.directory / "journal").read_text().count("CREATE TABLE") == 2
    assert read_cell_ids(workspace, phases.FORWARD) == read_cell_ids(workspace, phases.CONTROL)


def test_baseline_replaces_old_run_with_same_diff(upgrade, workspace):
    expected_groups = upgrade("--from", "twin=1", "--to", "twin=dropper")[2]
    workspace.run_scenarios("honest,twin", "scenarios.py")
    exit_code, output, groups = upgrade("--from", "twin=1", "--to", "twin=dropper", "--baseline", "crossberg-out")
    assert (exit_code, groups) == (1, expected_groups)
    assert "Running out/old\n" not in output
    assert "suites differ" not in output


@pytest.mark.parametrize(
    ("earlier", "message"),
    [
        (["scenarios.py", "--use", "twin=refuser"], "it has twin=refuser, and --from has twin=1"),
        (["scenarios.py::mini/rows"], "it lacks 5 of the cells"),
        (["scenarios.py", "--tag", "exhaustive"], "it has exhaustive probes"),
    ],
)
def test_mismatched_baseline_is_rejected(upgrade, workspace, earlier, message):
    workspace.run_scenarios("honest,twin", *earlier)
    exit_code, output, _ = upgrade("--from", "twin=1", "--to", "twin=dropper", "--baseline", "crossberg-out")
    assert (exit_code, len(workspace.stacks)) == (2, 1)
    assert message in output


@pytest.fixture
def second_step(upgrade, workspace):
    """A function that runs the second step, after the first step has run."""
    workspace.write_file("old.toml", "[engines.honest]\n[engines.twin]\n")
    workspace.write_file("new.toml", '[engines.honest]\n[engines.twin]\nversions = { twin = "stranger" }\n')
    assert upgrade("--from", "old.toml")[0] == 0
    return lambda: upgrade("--to", "new.toml", scenarios=())


def test_second_step_verifies_tables_of_first_step(upgrade, workspace, second_step):
    assert "unverified first step" in upgrade("--from", "old.toml")[1]
    exit_code, output, groups = second_step()
    assert exit_code == 1
    assert "mini/rows:twin" in groups["regressed", FORWARD]
    assert "Rolling back: not checked" in output
    assert "no first step to verify" in second_step()[1]


def test_table_modified_between_steps_is_not_a_regression(workspace, second_step):
    with sqlite3.connect(workspace.stacks[-1].catalog_config.properties["uri"]) as database:
        database.execute("INSERT INTO changes SELECT NULL, name, NULL FROM changes")
    exit_code, output, groups = second_step()
    assert (exit_code, groups) == (3, {})
    assert "do not match the checkpoint" in output


def test_scenario_modified_between_steps_is_rejected(workspace, second_step):
    run_scenario_file.cache_clear()
    workspace.write_file("scenarios.py", (workspace.directory / "scenarios.py").read_text().replace('"a"', '"z"'))
    exit_code, output, _ = second_step()
    assert exit_code == 2
    assert "scenarios have changed" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "twin=1"], "Both --from and --to are required"),
        (["--from", "twin", "--to", "twin=1"], "Name an engine in both"),
        (["--from", "476", "--to", "483"], "--from takes NAME=VERSION"),
        (["--from", "twin=1", "--to", "twin=9"], "cannot start twin=9"),
    ],
)
def test_usage_error_starts_no_stack(upgrade, workspace, arguments, message):
    exit_code, output, _ = upgrade(*arguments)
    assert (exit_code, workspace.stacks) == (2, [])
    assert message in output


def test_foreign_files_in_output_directory_are_preserved(upgrade, workspace):
    (workspace.directory / "out/old").mkdir(parents=True)
    workspace.write_file("out/old/notes.txt", "mine")
    assert upgrade("--from", "twin=1", "--to", "twin=1")[0] == 2
    assert (workspace.directory / "out/old/notes.txt").read_text() == "mine"


RAW_SCENARIO = """
from crossberg import scenario

@scenario("mini/raw", feature="insert")
def raw(t):
    t.create("id int")
    t.sql("INSERT INTO {t} VALUES (1)")
    t.expect((1,))
"""


def test_skipped_migrations_are_reported_with_reason(upgrade, workspace):
    workspace.write_file("raw.py", RAW_SCENARIO)
    exit_code, output, _ = upgrade("--from", "twin=1", "--to", "twin=1", scenarios=["raw.py"])
    assert exit_code == 0, output
    for text in (output, *((workspace.directory / f"out/diff.{name}").read_text() for name in ("md", "html", "json"))):
        assert "on the new one: the scenario has raw SQL" in text
        assert f"{BACK}: the scenario has raw SQL" in text


def test_both_steps_report_skipped_migrations(upgrade, workspace):
    workspace.write_file("raw.py", RAW_SCENARIO)
    workspace.write_file("stack.toml", "[engines.honest]\n[engines.twin]\n")
    for option, scenarios in (("--from", ["raw.py"]), ("--to", [])):
        exit_code, output, _ = upgrade(option, "stack.toml", scenarios=scenarios)
        assert (exit_code, f"{FORWARD}: the scenario has raw SQL" in output) == (0, True), output


def test_failures_of_both_versions_are_reported(upgrade, workspace):
    arguments = ("--from", "twin=dropper", "--to", "twin=dropper", "--no-reduce")
    exit_code, output, _ = upgrade(*arguments, scenarios=["scenarios.py::mini/rows"])
    assert exit_code == 0
    for text in (output, *((workspace.directory / f"out/diff.{name}").read_text() for name in ("md", "html"))):
        assert "Still failing" in text and "Still wrong: " in text and "mini/rows:honest:twin" in text
    failure = json.loads((workspace.directory / "out/diff.json").read_text())["persistent_failures"][0]
    assert (failure["verdict"], failure["cells"][0]) == ("wrong", "mini/rows:honest:twin")


def test_defect_of_the_old_version_alone_is_not_still_broken(upgrade, workspace):
    arguments = ("--from", "twin=dropper", "--to", "twin=1", "--no-reduce")
    exit_code, output, _ = upgrade(*arguments, scenarios=["scenarios.py::mini/rows"])
    assert (exit_code, "Still broken: " in output) == (0, False)
    assert json.loads((workspace.directory / "out/diff.json").read_text())["persistent_failures"] == []


def test_check_with_only_blocked_cells_is_incomplete(upgrade, workspace):
    workspace.write_pinned_scenario()
    workspace.write_file("stack.toml", "[engines.honest]\n")
    for arguments in (["--from", "honest=1", "--to", "honest=1"], ["--from", "stack.toml"]):
        exit_code, output, _ = upgrade(*arguments, scenarios=["pinned.py"], engines="honest")
        assert (exit_code, "compared nothing" in output) == (3, True), output
    assert not (workspace.directory / "out/left-behind.json").exists()


def test_rollback_stack_includes_pinned_engine(upgrade, workspace):
    workspace.write_pinned_scenario()
    exit_code, output, groups = upgrade("--from", "honest=1", "--to", "honest=1", scenarios=["pinned.py"])
    assert (exit_code, groups, output.count("1 table, none worse than before")) == (0, {}, 2)


@pytest.mark.parametrize(
    "versions", [["nope=1"], ["twin="], ["twin=9"], ["liar=1"], ["twin=1", "twin=dropper"]], ids="+".join
)
def test_invalid_version_error_names_its_option(upgrade, versions):
    exit_code, output, _ = upgrade(*(word for version in versions for word in ("--from", version)), "--to", "twin=1")
    assert (exit_code, f"--from {versions[0]}" in output, "--use" in output) == (2, True, False)


def test_failure_before_first_scenario_preserves_earlier_output(upgrade, workspace):
    arguments = ("--from", "twin=1", "--to", "twin=dropper", "--no-reduce")
    upgrade(*arguments, scenarios=["scenarios.py::mini/rows"])
    earlier, stack_count = workspace.read_tree("out"), len(workspace.stacks)
    assert upgrade(*arguments, "--findings", "missing.toml")[0] == 2
    assert workspace.read_tree("out") == earlier

    def provision_stack(stack_spec):
        if any(instance.versions == {"twin": "dropper"} for instance in stack_spec.instances):
            raise StackError("no such jar")

    workspace.monkeypatch.setattr(run_session, "provision_stack", provision_stack)
    exit_code, output, _ = upgrade(*arguments)
    assert (exit_code, "--to twin=dropper: no such jar" in output, len(workspace.stacks)) == (3, True, stack_count)
    assert workspace.read_tree("out") == earlier


def test_checkpoint_has_format_and_fixed_keys(workspace, second_step):
    checkpoint = json.loads((workspace.directory / "out/left-behind.json").read_text())
    assert checkpoint.pop("command").startswith("crossberg upgrade scenarios.py --from old.toml")
    assert (checkpoint.pop("format"), set(checkpoint)) == (1, {"selectors", "tags", "revision", "namespace", "tables"})
    _, _, table = checkpoint["tables"][0]
    assert set(table) == {"namespace", "folder", "prefix", "steps", "bindings", "statements", "metadata"}
    assert set(table["bindings"]["1"]) == {"id", "parent", "millis", "operation"}


def test_checkpoint_of_newer_format_is_rejected(workspace, second_step):
    workspace.write_file("out/left-behind.json", '{"format": 2}')
    exit_code, output, _ = second_step()
    assert (exit_code, "has format 2, but this version reads format 1" in output) == (2, True)


CRASH_STATUS = "exited with status -9"


def crash_during_phase(workspace, phase):
    """Make the engine `brittle` crash at its first read in `phase`."""
    start_run_file = RunSession.start_run_file

    def start_run_file_and_crash(session, run, cells, directory):
        start_run_file(session, run, cells, directory)
        if directory.name == phase:
            workspace.write_file("accident", CRASH_STATUS)

    workspace.monkeypatch.setattr(RunSession, "start_run_file", start_run_file_and_crash)


def upgrade_brittle_engine(upgrade):
    return upgrade("--from", "brittle=1", "--to", "brittle=1", scenarios=["scenarios.py::mini/rows"], engines="brittle")


def read_verdicts(workspace, phase):
    return {cell.verdict for cell in runfile.read(workspace.directory / "out" / phase).cells}


@pytest.mark.parametrize("phase", [phases.OLD, phases.NEW])
def test_stack_is_restarted_during_run_on_new_tables(upgrade, workspace, phase):
    crash_during_phase(workspace, phase)
    exit_code, output, groups = upgrade_brittle_engine(upgrade)
    assert (exit_code, groups, len(workspace.stacks)) == (0, {}, 4), output
    assert output.count("1 table, none worse than before") == 2


@pytest.mark.parametrize("crashing_call", [0, 1], ids=["forward", "rollback"])
def test_stack_is_restarted_while_carried_tables_are_built(upgrade, workspace, crashing_call):
    build_migration_tables, call_indexes = workflow.build_migration_tables, count()

    def crash_and_build_tables(*arguments):
        if next(call_indexes) == crashing_call:
            (workspace.stacks[-1].directory / "brittle.status").write_text(CRASH_STATUS)
        return build_migration_tables(*arguments)

    workspace.monkeypatch.setattr(workflow, "build_migration_tables", crash_and_build_tables)
    exit_code, output, groups = upgrade_brittle_engine(upgrade)
    assert (exit_code, groups, len(workspace.stacks)) == (0, {}, 4), output
    assert output.count("1 table, none worse than before") == 2


def test_carried_tables_are_not_extended_again_after_stack_failure(upgrade, workspace):
    crash_during_phase(workspace, phases.FORWARD)
    exit_code, output, _ = upgrade_brittle_engine(upgrade)
    assert (exit_code, read_verdicts(workspace, phases.FORWARD)) == (3, {"unknown"}), output
    assert "half extended" in runfile.read(workspace.directory / "out" / phases.FORWARD).cells[0].failures[0].message
    assert (read_verdicts(workspace, phases.BACK), len(workspace.stacks)) == ({"pass"}, 4)


def test_tables_are_built_again_after_stack_failure_in_control(upgrade, workspace):
    crash_during_phase(workspace, phases.CONTROL)
    exit_code, output, _ = upgrade_brittle_engine(upgrade)
    assert (exit_code, read_verdicts(workspace, phases.FORWARD)) == (3, {"pass"}), output


def read_answer(workspace):
    return json.loads((workspace.directory / "out/diff.json").read_text())["answer"]


@pytest.mark.parametrize(
    ("old", "new", "status", "rollback_status", "headline"),
    [
        ("dropper", "1", "safe", "yes", "Safe for what was checked"),
        ("1", "dropper", "not-safe", "yes", "Not safe: "),
        ("stranger", "1", "not-safe", "no", "Not safe: 1 regression, only on rolling back."),
    ],
)
def test_every_view_opens_with_the_answer(upgrade, workspace, old, new, status, rollback_status, headline):
    arguments = ("--from", f"twin={old}", "--to", f"twin={new}")
    _, output, _ = upgrade(*arguments, scenarios=["scenarios.py::mini/rows"])
    answer = read_answer(workspace)
    assert (answer["status"], answer["rollback_status"]) == (status, rollback_status)
    assert answer["facts"]["Change"] == f"twin: twin {old} -> twin {new}"
    files = [
        (workspace.directory / "out" / name).read_text() for name in ("answer.txt", "answer.md", "diff.md", "diff.html")
    ]
    assert output.startswith(files[0]) and files[0].startswith(headline) and files[2].startswith(files[1])
    started = runfile.read(workspace.directory / "out/new").run.started
    command = f"crossberg upgrade scenarios.py::mini/rows {' '.join(arguments)} --engines honest,twin --out out"
    for text in files:
        for part in headline, started, command, "catalog", "Can roll back", "Still broken", "Checked", "Not checked":
            assert part in text


def test_answer_lists_what_is_still_broken(upgrade, workspace):
    upgrade("--from", "twin=dropper", "--to", "twin=dropper", "--no-reduce", scenarios=["scenarios.py::mini/rows"])
    answer = read_answer(workspace)
    assert "Still broken: " in answer["headline"]
    assert answer["sections"]["Still broken, worst first"][0]["text"].startswith("[wrong data, not labelled] twin")


def test_answer_is_not_safe_without_carried_tables(upgrade, workspace):
    workspace.write_file("raw.py", RAW_SCENARIO)
    assert upgrade("--from", "twin=1", "--to", "twin=1", scenarios=["raw.py"])[0] == 0
    answer = read_answer(workspace)
    assert answer["headline"] == "No regressions, but existing tables were not checked."
    assert (answer["status"], answer["rollback_status"]) == ("conditional", "not-checked")


def test_incomplete_check_has_no_answer(upgrade, workspace):
    crash_during_phase(workspace, phases.FORWARD)
    upgrade_brittle_engine(upgrade)
    answer = read_answer(workspace)
    assert (answer["headline"], answer["rollback_status"]) == ("No answer, since a run is incomplete.", "not-checked")


def test_answer_of_two_steps_has_both_commands(workspace, second_step):
    second_step()
    assert read_answer(workspace)["commands"] == [
        "crossberg upgrade scenarios.py --from old.toml --engines honest,twin --out out",
        "crossberg upgrade --to new.toml --engines honest,twin --out out",
    ]


def test_command_has_no_secret(tmp_path):
    options = UpgradeOptions(["jar=https://me:pass'word1@host/a.jar"], ["s3cr3t-key.toml"], tmp_path)
    command = options.format_command(["s3cr3t-key"])
    assert "word1" not in command and "s3cr3t" not in command and "host/a.jar" in command


SQL_SCENARIO = """
-- honest
CREATE TABLE shop.orders (id int, note string);
INSERT INTO shop.orders VALUES (1, 'a'), (2, 'b'), (3, 'c');
UPDATE shop.orders SET note = upper(note) WHERE id % 2 = 1;
-- honest, twin
SELECT id, note FROM shop.orders WHERE id > 0;
"""


@pytest.mark.parametrize(("version", "expected_exit_code"), [("1", 0), ("dropper", 1)])
def test_sql_tables_are_carried_for_an_engine_that_only_reads(upgrade, workspace, version, expected_exit_code):
    workspace.write_file("gate.sql", SQL_SCENARIO)
    exit_code, output, groups = upgrade("--from", "twin=1", "--to", f"twin={version}", scenarios=["gate.sql"])
    assert (exit_code, read_answer(workspace)["rollback_status"]) == (expected_exit_code, "yes"), output
    assert (("regressed", FORWARD) in groups) == bool(expected_exit_code)
    for phase in phases.NEW, phases.FORWARD, phases.BACK:
        assert {"sql/gate:honest:honest", "sql/gate:honest:twin"} <= read_cell_ids(workspace, phase)


def test_sql_tables_are_carried_between_two_steps(upgrade, workspace):
    workspace.write_file("gate.sql", SQL_SCENARIO)
    workspace.write_file("old.toml", "[engines.honest]\n[engines.twin]\n")
    workspace.write_file("new.toml", '[engines.honest]\n[engines.twin]\nversions = { twin = "dropper" }\n')
    assert upgrade("--from", "old.toml", scenarios=["gate.sql"])[0] == 0
    exit_code, output, groups = upgrade("--to", "new.toml", scenarios=())
    assert (exit_code, "sql/gate:honest:twin" in groups["regressed", FORWARD]) == (1, True), output


def test_engine_move_skips_sql_scenario_whose_query_names_one_of_the_engines(upgrade, workspace):
    workspace.write_file("gate.sql", SQL_SCENARIO)
    exit_code, output, _ = upgrade("--from", "twin", "--to", "liar", scenarios=["gate.sql"])
    assert (exit_code, "affects none of the selected scenarios" in output) == (2, True)
