"""Each injected engine defect gets the right verdict and blame, and correct engines pass."""

from crossberg.judge.signatures import TIMEOUT_SIGNATURE

ROWS = "scenarios.py::mini/rows"


def get_verdicts(cells):
    return {name.partition(":")[2]: cell.verdict for name, cell in cells.items()}


def get_failures(cell):
    return {outcome.probe: (outcome.verdict, outcome.blame) for outcome in cell.outcomes if outcome.verdict != "pass"}


def test_correct_engines_pass_every_kind_of_probe(workspace):
    workspace.write_file(
        "more.py",
        """
        from crossberg import col, edge_rows, scenario

        @scenario("mini/life", feature="evolution")
        def evolve_table(t):
            t.create("id int not null, note string, n long")
            t.insert((1, "NULL", -5), (2, None, 2**62), (3, "it's", None))
            first = t.snapshot()
            with t.rejects():
                t.insert((None, "no id", 0))
            t.drop_column("note")
            t.add_column("note string")
            t.rename_column("n", "m")
            t.update({"note": "new"}, col("m") < 0)
            t.delete(col("id") == 3)
            t.check(first)
            t.filter(col("note").is_null())
            t.query("own", "SELECT max(id) FROM {t}", columns="m int", rows=[(2,)])
            t.drop()

        @scenario("mini/edges", feature="types")
        def insert_edge_rows(t):
            t.create("id int, n int, m long")
            t.insert(*edge_rows("id int, n int, m long"))
        """,
    )
    exit_code, cells = workspace.run_scenarios("honest,twin", "scenarios.py", "more.py", "--tag", "exhaustive")
    assert {cell.id: get_failures(cell) for cell in cells.values() if cell.verdict != "pass"} == {}
    assert (exit_code, len(cells)) == (0, 4 * 2 * 3)
    kinds = {outcome.kind for cell in cells.values() for outcome in cell.outcomes}
    assert kinds == {"write", "stored", "schema", "scan", "filter", "aggregate", "history", "query"}
    assert len(workspace.get_sent_statements("CREATE")) == 3 * 2 + 1, "one table for each writer, or one shared set-up"
    assert (workspace.directory / "crossberg-out/report.html").exists()


def test_faulty_readers_are_blamed(workspace):
    exit_code, cells = workspace.run_scenarios(
        "honest,dropper,shifter,unfiltered", ROWS, "--writer", "honest", "--no-reduce"
    )
    assert exit_code == 1
    assert cells["mini/rows:honest"].verdict == cells["mini/rows:honest:honest"].verdict == "pass"

    dropped = cells["mini/rows:honest:dropper"]
    assert get_failures(dropped) == {"scan": ("wrong", "reader")}
    assert dropped.failures[0].missing == ["(2, 'b', 1969-06-01 00:00:00.000001, NULL)"]

    shifted = cells["mini/rows:honest:shifter"]
    assert get_failures(shifted) == {"scan / at": ("wrong", "reader")}
    assert shifted.failures[0].unexpected == ["(2, 1969-05-31 23:59:59.000001)"]

    unfiltered = cells["mini/rows:honest:unfiltered"]
    assert set(get_failures(unfiltered).values()) == {("wrong", "reader")}
    assert {outcome.kind for outcome in unfiltered.outcomes if outcome.verdict == "wrong"} == {"filter"}


def test_lost_write_is_wrong_and_blocks_readers(workspace):
    exit_code, cells = workspace.run_scenarios("honest,liar", ROWS, "--writer", "liar")
    assert (exit_code, get_verdicts(cells)) == (1, {"liar": "wrong", "liar:honest": "blocked", "liar:liar": "blocked"})
    assert get_failures(cells["mini/rows:liar"]) == {
        "step 2: stored rows": ("wrong", "writer"),
        "step 2: stored snapshots": ("wrong", "writer"),
    }


def test_corrupt_data_is_blamed_on_writer(workspace):
    _, cells = workspace.run_scenarios("honest,corrupter", ROWS, "--writer", "corrupter")
    assert get_failures(cells["mini/rows:corrupter"]) == {"step 2: stored rows / note": ("wrong", "writer")}
    for reader in ("honest", "corrupter"):
        assert get_failures(cells[f"mini/rows:corrupter:{reader}"]) == {"scan / note": ("wrong", "writer")}


def test_ignored_partition_spec_is_wrong(workspace):
    workspace.write_file(
        "parts.py",
        """
        from crossberg import scenario

        @scenario("mini/parts", feature="partitioning")
        def create_partitioned_table(t):
            t.create("id int", partition="id")
        """,
    )
    _, cells = workspace.run_scenarios("honest", "parts.py")
    assert get_failures(cells["mini/parts:honest"]) == {"step 1: stored settings": ("wrong", "writer")}


def test_refused_write_blocks_readers(workspace):
    exit_code, cells = workspace.run_scenarios(
        "honest,refuser", "scenarios.py::mini/delete", "--writer", "refuser", "--reader", "honest"
    )
    assert (exit_code, get_verdicts(cells)) == (1, {"refuser": "refused", "refuser:honest": "blocked"})


def test_failed_setup_fails_run_without_blaming_writer(workspace):
    exit_code, cells = workspace.run_scenarios(
        "liar,refuser", "scenarios.py::mini/delete", "--writer", "refuser", "--reader", "refuser"
    )
    assert (exit_code, get_verdicts(cells)) == (1, {"refuser": "blocked", "refuser:refuser": "blocked"})


def test_statement_is_cancelled_at_timeout_and_is_error(workspace):
    exit_code, cells = workspace.run_scenarios(
        "honest,sleeper", ROWS, "--writer", "honest", "--reader", "sleeper", "--deadline", "2"
    )
    (failure,) = cells["mini/rows:honest:sleeper"].failures
    assert (exit_code, failure.verdict, failure.signature, failure.reduced) == (1, "error", TIMEOUT_SIGNATURE, False)
    assert workspace.get_sent_statements("cancel") == ["sleeper: cancel"]


def test_client_crash_is_unknown_for_that_reader_only(workspace):
    exit_code, cells = workspace.run_scenarios("honest,mortal", ROWS, "--writer", "honest")
    assert (exit_code, get_verdicts(cells)) == (
        3,
        {"honest": "pass", "honest:honest": "pass", "honest:mortal": "unknown"},
    )


def test_error_on_unhealthy_stack_is_unknown(workspace):
    workspace.health_errors["refuser"] = "the metastore has exited"
    exit_code, cells = workspace.run_scenarios("refuser", "scenarios.py::mini/delete")
    assert (exit_code, set(get_verdicts(cells).values())) == (3, {"unknown"})
    assert "the metastore has exited" in cells["mini/delete:refuser"].failures[0].message


def test_scenario_with_only_setup_steps_has_cells(workspace):
    workspace.write_file(
        "given.py",
        """
        from crossberg import scenario

        @scenario("mini/given", feature="select")
        def set_up_table(t):
            with t.given():
                t.create("id int")
                t.insert((2,))
        """,
    )
    exit_code, cells = workspace.run_scenarios("honest,dropper", "given.py", "--writer", "dropper", "--no-reduce")
    assert (exit_code, get_verdicts(cells)) == (
        1,
        {"dropper": "blocked", "dropper:honest": "pass", "dropper:dropper": "wrong"},
    )
