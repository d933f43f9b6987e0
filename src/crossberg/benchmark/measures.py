"""The measures of `bench`, with their targets. docs/speed.md has the current figures."""

import os
import shlex
import shutil
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from crossberg import shipped
from crossberg.artifacts import get_jdk_home, get_packages_path, get_usable_path, load_lock
from crossberg.benchmark.runner import BenchmarkRunner, Figure, Measure, compare_times
from crossberg.executor import needs_canary
from crossberg.language.selection import select_variants
from crossberg.stack import get_build, provision_stack, resolve_stack_spec

ONE_SCENARIO = "insert/values.v2"
_CREATE_EVENTS_TABLE = (
    "CREATE TABLE iceberg.default.events_{rows} USING iceberg AS SELECT id, id % 1000 AS customer, "
    "concat('note ', id) AS note, date_add(DATE '2024-01-01', CAST(id / 100000 AS INT)) AS day FROM range({rows})"
)


def measure_commands(runner: BenchmarkRunner) -> Iterator[Figure]:
    targets = {"--help": 0.3, "list": 1.0}
    times = runner.measure_interleaved(
        {command: partial(runner.run_crossberg, command, command) for command in targets}
    )
    for (command, target), seconds in zip(targets.items(), times, strict=True):
        yield Figure(command, f"{seconds:.2f} s", f"{target:g} s", seconds <= target)


def measure_scenario(runner: BenchmarkRunner) -> Iterator[Figure]:
    with runner.open_shared_stack():
        runner.run_scenarios("first", ONE_SCENARIO)
        (seconds,) = runner.measure_interleaved({"scenario": partial(runner.run_scenarios, "scenario", ONE_SCENARIO)})
    first = runner.costs["first"][-1].seconds
    yield Figure(
        "one scenario on a stack that is up", f"{seconds:.1f} s; the very first {first:.1f} s", "6 s", seconds <= 6
    )


def measure_peer(runner: BenchmarkRunner) -> Iterator[Figure]:
    """Compare with the peer's suite, which gets crossberg's JDK, Iceberg jar and pyspark."""
    stack_spec = resolve_stack_spec(["spark"])
    provision_stack(stack_spec)
    build = get_build(stack_spec.instances[0], stack_spec)
    (jar,) = map(get_usable_path, load_lock("spark", build.locks["iceberg"]))

    def run_peer() -> None:
        with TemporaryDirectory(dir=runner.output_directory) as temporary_directory:  # the peer deletes its warehouse
            variables = {
                "ICEBERG_REST_URI": "",
                "ICEBERG_JAR": str(jar),
                "ICEBERG_VERSION": build.versions["spark-iceberg"],
                "ICEBERG_WAREHOUSE": f"{temporary_directory}/warehouse",
                "REPORT_DIR": str(runner.output_directory / "peer"),
                "JAVA_HOME": str(get_jdk_home(build.jdk or 0)),
                "PYTHONPATH": str(get_packages_path(build.client)),
                "SPARK_HOME": str(get_packages_path(build.client) / "pyspark"),
                "SPARK_LOCAL_IP": "127.0.0.1",
                "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            }
            runner.run_command("peer", shlex.split(runner.peer_command or ""), (0, 1), **variables)

    run_matrix = partial(runner.run_scenarios, "matrix", "--engines", "spark", "--tag", "iceberg-matrix")
    seconds, peer_seconds = runner.measure_interleaved({"matrix": run_matrix, "peer": run_peer})
    yield compare_times("against the peer", seconds, peer_seconds, 4)


def measure_plain_mode(runner: BenchmarkRunner) -> Iterator[Figure]:
    variant_ids = select_sample_variants()
    sample_seconds, plain_seconds = runner.measure_interleaved(
        {
            "sample": partial(runner.run_scenarios, "sample", *variant_ids),
            "plain": partial(runner.run_scenarios, "plain", *variant_ids, "--plain"),
        }
    )
    yield compare_times(f"against --plain, on {len(variant_ids)} variants", sample_seconds, plain_seconds, 5)
    yield _compare_outcomes(runner, "sample", "plain")


def select_sample_variants() -> list[str]:
    """Select one variant per theme by a hash of its id, except those that need the canary in either mode."""
    variants = sorted((v for v in select_variants() if not needs_canary(v.plan)), key=lambda variant: variant.id)
    themes = groupby((variant.id for variant in variants), lambda id_: id_.partition("/")[0])
    return [min(ids, key=lambda id_: zlib.crc32(id_.encode())) for _, ids in themes]


def measure_default_run(runner: BenchmarkRunner) -> Iterator[Figure]:
    """Measure the default suites through `run` and through pytest, and an upgrade with that run as its baseline."""
    directory = runner.output_directory
    pytest = (sys.executable, "-m", "pytest", "-q", str(shipped.SUITES), "--crossberg-out", str(directory / "pytest"))
    upgrade = ("upgrade", "--from", "trino=483", "--to", "trino=476", "--baseline", str(directory / "default"))
    provision_stack(resolve_stack_spec(["trino"], ["trino=476"]))

    def run_pytest() -> None:
        runner.run_command("pytest", pytest)
        runner.record_outcomes("pytest")

    run_seconds, pytest_seconds, upgrade_seconds = runner.measure_interleaved(
        {
            "default": partial(runner.run_scenarios, "default"),
            "pytest": run_pytest,
            "upgrade": partial(
                runner.run_crossberg,
                "upgrade",
                *upgrade,
                "--out",
                str(directory / "upgrade"),
                expected_exit_codes=(0, 1),
            ),
        }
    )
    yield Figure("the default run", f"{run_seconds / 60:.1f} min")
    yield from runner.summarize_resources("default")
    yield Figure(
        "through pytest",
        f"{pytest_seconds / 60:.1f} min: {pytest_seconds / run_seconds - 1:+.0%}",
        "+10%",
        pytest_seconds <= 1.1 * run_seconds,
    )
    yield _compare_outcomes(runner, "default", "pytest")
    yield Figure(
        "upgrade of Trino, with a baseline",
        f"{upgrade_seconds / 60:.1f} min",
        "half of a default run",
        upgrade_seconds <= run_seconds / 2,
    )


def measure_audit_memory(runner: BenchmarkRunner) -> Iterator[Figure]:
    costs = []
    options = (
        "--engines",
        "spark,trino",
        "--out",
        str(runner.output_directory / "audit"),
    )  # Hive would take many minutes
    with runner.open_shared_stack():
        for rows in 10**6, 10**7:
            runner.run_crossberg("table", "sql", "spark", _CREATE_EVENTS_TABLE.format(rows=rows))
            costs.append(runner.run_crossberg("audit", "audit", f"default.events_{rows}", *options))
    small, large = (cost.python_memory / 1e6 for cost in costs)
    value = f"{small:.0f} MB in {costs[0].seconds:.0f} s; {large:.0f} MB in {costs[1].seconds:.0f} s"
    yield Figure("audit of 1 and 10 million rows", value, "the same memory", large <= 1.1 * small)


def measure_download(runner: BenchmarkRunner) -> Iterator[Figure]:
    cache = runner.output_directory / "cache"
    try:
        with runner.open_shared_stack("download", CROSSBERG_CACHE=str(cache)) as cost:
            sizes = {part: sum(f.lstat().st_size for f in (cache / part).rglob("*")) / 1e9 for part in ("maven", "")}
    finally:
        shutil.rmtree(cache, ignore_errors=True)
    yield Figure("the first `up`", f"{cost.seconds:.0f} s; {sizes['maven']:.2f} GB of jars, {sizes['']:.2f} GB on disk")


def _compare_outcomes(runner: BenchmarkRunner, *names: str) -> Figure:
    """Count the cells whose outcomes differ in any probe between any rounds of the named runs."""
    runs = [outcomes for name in names for outcomes in runner.outcomes[name]]
    cells = set[str]().union(*runs)
    differing = sum(len({run.get(cell) for run in runs}) > 1 for cell in cells)
    value = f"{differing} of {len(cells):,}, in {len(runs)} runs"
    return Figure("  cells with other verdicts", value, "0", not differing)


MEASURES: dict[str, Measure] = {
    "commands": measure_commands,
    "scenario": measure_scenario,
    "peer": measure_peer,
    "plain": measure_plain_mode,
    "full": measure_default_run,
    "audit": measure_audit_memory,
    "download": measure_download,
}
