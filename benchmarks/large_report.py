"""Measure every report format on a synthetic run of 100,000 cells, and exit 1 if one exceeds 10 s or 1 GB.

python benchmarks/large_report.py [--browser]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from crossberg.report.hazards import EXPOSURES, IMPACTS
from crossberg.results import runfile
from crossberg.results.capabilities import CAPABILITIES, WriteOperation
from crossberg.results.records import FORMAT, Cell, End, Failure, FindingNote, InstanceRecord, Outcome, Run, Statement

CELL_COUNT = 100_000
MAX_SECONDS, MAX_MEGABYTES = 10, 1000
ENGINES = ("spark", "hive", "presto", "trino")
FILTER_COUNT = 16
FINDING_COUNT = 100
FAILURE_INTERVAL = 7
CORE_SCENARIOS = list(dict.fromkeys(capability.scenario for capability in CAPABILITIES.values()))  # the first variants


def generate_cells() -> Iterator[Cell]:
    pairs = [(writer, reader) for writer in ENGINES for reader in (None, *ENGINES)]
    for number in range(CELL_COUNT):
        variant, pair = divmod(number, len(pairs))
        yield create_cell(number, variant, *pairs[pair])


@cache
def get_action(scenario: str) -> str:
    """Return the action that the capabilities of `scenario` measure, or "insert" if it has none."""
    operations = (capability.operation for capability in CAPABILITIES.values() if capability.scenario == scenario)
    return next((operation.action for operation in operations if isinstance(operation, WriteOperation)), "insert")


def create_finding(number: int) -> FindingNote:
    return FindingNote(
        f"finding-{number}",
        ENGINES[number % len(ENGINES)],
        "wrong",
        "bug",
        "A synthetic reason. " * 10,
        "A synthetic workaround.",
        impact=IMPACTS[number % len(IMPACTS)],
        exposure=EXPOSURES[number % len(EXPOSURES)],
        capabilities=[list(CAPABILITIES)[number % len(CAPABILITIES)]],
        trigger="A synthetic trigger.",
        consequence="A synthetic consequence.",
    )


def create_cell(number: int, variant: int, writer: str, reader: str | None) -> Cell:
    scenario = CORE_SCENARIOS[variant] if variant < len(CORE_SCENARIOS) else f"types/edge-values.{variant}.orc"
    table = f"db.t{variant}_{writer}"
    build = [f"CREATE TABLE {table} (id int, v decimal(38, 9))", *[f"INSERT INTO {table} VALUES (1, {number}.5)"] * 4]
    if reader:
        outcomes = [Outcome("schema", "schema", "pass"), Outcome("scan", "scan", "pass")]
        outcomes += [Outcome(f"filter v >= {variant}.{n}", "filter", "pass") for n in range(FILTER_COUNT)]
        outcomes += [Outcome(name, "aggregate", "pass") for name in ("count(*)", "min(v)", "max(v)")]
    else:
        outcomes = [Outcome(f"step 1: {get_action(scenario)}", "write", "pass")]
        outcomes.append(Outcome("step 1: stored rows", "stored", "pass"))
    failures = []
    if number % FAILURE_INTERVAL == 0:
        finding, last = f"finding-{variant % FINDING_COUNT}", outcomes.pop()
        outcomes.append(Outcome(last.probe, last.kind, "wrong", finding, finding))
        repro = f"-- {writer}\n" + ";\n".join(build)
        failures.append(Failure("wrong", finding, repro, [last.probe], finding, "1 row differs", ["(1.5)"], ["(NULL)"]))
    return Cell(
        scenario,
        writer,
        reader,
        "wrong" if failures else "pass",
        failures,
        f"feature-{variant % 30}",
        "Every edge value of a type comes back as it was written.",
        outcomes,
        [Statement(reader, f"SELECT * FROM {table}")] if reader else [Statement(writer, text) for text in build],
        rerun=f"crossberg run {scenario} --engines {writer},{reader or writer}",
    )


def write_run(path: Path) -> None:
    run = Run(
        format=FORMAT,
        started="2000-01-01T00:00:00Z",
        crossberg="0",
        instances=[InstanceRecord(name, name, {name: "1"}, "1", {}) for name in ENGINES],
        services={},
        setup="spark",
        catalog="hive",
        storage="file",
        containers=False,
        suite_revision="synthetic",
        selection=[],
        planned_cells=CELL_COUNT,
        findings=list(map(create_finding, range(FINDING_COUNT))),
    )
    runfile.append_records(path.parent, run)
    for record in generate_cells():
        runfile.append_records(path.parent, record)
    runfile.append_records(path.parent, End(0))


def measure_report(run: Path, output_path: Path) -> bool:
    """Render one report, and return whether it succeeded within the time and memory limits."""
    start_time = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "crossberg", "report", run, "--out", output_path])
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start_time
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    file_megabytes = output_path.stat().st_size / 1e6
    times = f"{seconds:5.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)"
    print(f"{output_path.name:12} {times} {megabytes:5.0f} MB; the file has {file_megabytes:.1f} MB")
    return status == 0 and seconds <= MAX_SECONDS and megabytes <= MAX_MEGABYTES


def measure_page_loads(report: Path) -> None:
    from playwright.sync_api import sync_playwright

    views = {
        "#findings": f"{FINDING_COUNT} defects in {FINDING_COUNT} findings, worst first",
        "#matrix": "Support matrix",
        "#pairs?engines=spark,trino": "spark and trino, in each direction",
        "#capability?name=delete": "Who reads whose table",
        "#feature?name=feature-7": "Scenarios of the feature feature-7",
        "#cells?q=edge-values.4999.": "20 cells",
        "#cell?id=types/edge-values.4999.orc:hive:trino": "Outcomes",
    }
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for fragment, expected_text in views.items():
            start_time = time.perf_counter()
            page.goto(report.as_uri() + fragment)
            page.get_by_text(expected_text, exact=True).wait_for()
            print(f"{fragment:50} {time.perf_counter() - start_time:4.1f} s")


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        run = directory / runfile.RUN_FILE
        write_run(run)
        print(f"{CELL_COUNT:,} cells in {run.stat().st_size / 1e6:.0f} MB")
        passed = [
            measure_report(run, directory / f"report.{suffix}") for suffix in ("html", "md", "json", "xml", "csv")
        ]
        if "--browser" in sys.argv:
            measure_page_loads(directory / "report.html")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
