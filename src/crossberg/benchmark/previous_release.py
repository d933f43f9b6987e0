"""The measures of `bench` that compare with an earlier release. docs/speed.md names the release of the targets."""

from collections.abc import Iterator
from functools import partial

from crossberg.benchmark.measures import ONE_SCENARIO
from crossberg.benchmark.runner import BenchmarkRunner, Figure, Measure, compare_times
from crossberg.results import runfile

_AUDIT_TABLE = "default.orders"
# 200,000 rows in 50 data files, each with a position delete file.
_AUDIT_STATEMENTS = (
    f"CREATE TABLE iceberg.{_AUDIT_TABLE} USING iceberg PARTITIONED BY (region) "
    "TBLPROPERTIES ('format-version'='2', 'write.delete.mode'='merge-on-read') AS "
    "SELECT id, CAST(id DIV 4000 AS int) AS region, concat('customer-', id % 9973) AS customer, "
    "CAST(id % 100000 / 100 AS decimal(12, 2)) AS amount, IF(id % 17 = 0, NULL, id / 7) AS score, "
    "date_add(DATE '2024-01-01', CAST(id % 700 AS int)) AS placed, id % 3 = 0 AS paid FROM range(200000)",
    f"DELETE FROM iceberg.{_AUDIT_TABLE} WHERE id % 100 = 7",
)


def measure_suites(runner: BenchmarkRunner) -> Iterator[Figure]:
    """Compare the earlier release's default run with the same variants, and with the tag `core`."""
    previous_directory = runner.output_directory / "previous"

    def run_same_variants() -> None:
        runner.run_scenarios("same", *sorted({cell.scenario for cell in runfile.read(previous_directory).cells}))

    previous_seconds, same_seconds, core_seconds = runner.measure_interleaved(
        {
            "previous": partial(runner.run_previous_release, "previous", "run", "--out", str(previous_directory)),
            "same": run_same_variants,
            "core": partial(runner.run_scenarios, "core", "--tag", "core"),
        }
    )
    yield compare_times("the earlier release's variants", same_seconds, previous_seconds, 2)
    yield from runner.summarize_resources("same")
    yield compare_times("--tag core, against its default run", core_seconds, previous_seconds, 8)


def measure_scenario(runner: BenchmarkRunner) -> Iterator[Figure]:
    """Compare one scenario on a stack that is up, from the second run on."""
    with runner.open_shared_stack(), runner.open_previous_stack():
        seconds, previous_seconds = _compare_command(runner, "run", ONE_SCENARIO)
    yield compare_times("one scenario on a stack that is up", seconds, previous_seconds, 2)


def measure_audit(runner: BenchmarkRunner) -> Iterator[Figure]:
    with runner.open_shared_stack(), runner.open_previous_stack():
        for statement in _AUDIT_STATEMENTS:
            runner.run_crossberg("table", "sql", "spark", statement)
            runner.run_previous_release("previous-table", "sql", "spark", statement)
        seconds, previous_seconds = _compare_command(runner, "audit", _AUDIT_TABLE)
    yield compare_times("audit of 200,000 rows with deletes", seconds, previous_seconds, 2)


def _compare_command(runner: BenchmarkRunner, command: str, argument: str) -> list[float]:
    """Return the median seconds of this release and of the earlier one, after one run of each that warms its stack."""
    workloads = {
        name: partial(run_command, name, command, argument, "--out", str(runner.output_directory / name))
        for name, run_command in ((command, runner.run_crossberg), (f"previous-{command}", runner.run_previous_release))
    }
    for run_workload in workloads.values():
        run_workload()
    return runner.measure_interleaved(workloads)


PREVIOUS_RELEASE_MEASURES: dict[str, Measure] = {
    "previous-scenario": measure_scenario,
    "previous-audit": measure_audit,
    "previous-suites": measure_suites,
}
