"""The size of a scenario, or of a batch of probes, is never counted against an engine."""

from crossberg.model import probes
from crossberg.model.replay import replay_plan
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Select, Source
from crossberg.plan.types import STRING

SCENARIO = """
from crossberg import scenario

@scenario("mini/large", feature="insert")
def insert_large_rows(t):
    t.create("id int, note string")
    t.insert(*((n, str(n) * {value_length}) for n in range({row_count})))
"""


def derive_probes(columns, rows):
    schema = parse_columns(columns)
    actions = steps.Create(schema), steps.Insert(steps.Rows(schema, rows))
    return probes.derive_probes(replay_plan(steps.Plan(tuple(map(steps.Step, actions)))), Source("t"), None)


def test_large_insert_is_split_and_its_probes_fit(workspace):
    workspace.write_file("large.py", SCENARIO.format(value_length=200_000, row_count=3))
    exit_code, cells = workspace.run_scenarios("limited", "large.py", "--tag", "exhaustive")
    assert (exit_code, len(workspace.get_sent_statements("INSERT"))) == (0, 3)
    assert {outcome.verdict for cell in cells.values() for outcome in cell.outcomes} == {"pass"}
    assert any(outcome.kind == "filter" for outcome in cells["mini/large:limited:limited"].outcomes)


def test_statement_over_server_limit_is_blocked_and_names_limit(workspace):
    workspace.write_file("large.py", SCENARIO.format(value_length=400_000, row_count=1))
    cell = workspace.run_scenarios("limited", "large.py")[1]["mini/large:limited"]
    assert (cell.verdict, cell.failures) == ("blocked", [])
    assert "max-length" in cell.reason


def test_probes_of_timed_out_batch_are_judged_individually(workspace):
    arguments = "scenarios.py::mini/rows", "--writer", "honest", "--reader", "unbatchable", "--deadline", "1"
    cell = workspace.run_scenarios("honest,unbatchable", *arguments)[1]["mini/rows:honest:unbatchable"]
    assert workspace.get_sent_statements("cancel") == ["unbatchable: cancel"]
    assert cell.verdict == "pass" and "aggregate *" in {outcome.probe for outcome in cell.outcomes}


def test_wide_table_probes_are_bounded_and_aggregate_every_column():
    derived = derive_probes(", ".join(f"c{n} int" for n in range(200)), (tuple(range(200)), tuple(range(1, 201))))
    filters = [probe for probe in derived if isinstance(probe, Select)]
    aggregates = [probe for probe in derived if probe not in filters]
    assert max(len({condition.path for condition in probe.where}) for probe in filters) == probes.MAX_PROBE_COLUMNS
    assert max(len(probe.paths) for probe in aggregates) == probes.MAX_PROBE_COLUMNS
    assert len({path for probe in aggregates for path in probe.paths}) == 199  # all but the key
    assert max(len(probes.format_read_name(probe)) for probe in derived) <= probes.MAX_NAME_LENGTH


def test_probe_names_abbreviate_long_values_and_stay_distinct():
    conditions = (Condition(("note",), STRING, "=", ("x" * 30_000 + last,)) for last in "ab")
    first, second = (probes.format_read_name(Select(Source("t"), (), (condition,))) for condition in conditions)
    assert first != second and first.startswith("filter note = 'xxx") and len(first) < 100
