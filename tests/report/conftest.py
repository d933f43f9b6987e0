"""Factories for small runs, and a runner for the view commands."""

from collections import namedtuple

import msgspec
import pytest
import typer

from crossberg.cli import view_commands
from crossberg.judge.verdicts import get_worst_verdict
from crossberg.results import runfile
from crossberg.results.records import FORMAT, Cell, End, Failure, FindingNote, InstanceRecord, Outcome, Run, Statement

CommandResult = namedtuple("CommandResult", "code out err")
VERSIONS = {"spark": "4.1.4", "hive": "3.1.3", "presto": "0.287", "trino": "483"}
UNSAFE_TEXT = '=[bold]</script><img src=x onerror="alert(1)">\x1b[31m\x00 | `a` *b* ]]> @team :smile:'


class RunFactory:
    unsafe_text = UNSAFE_TEXT

    def __init__(self, directory):
        self.directory = directory

    @staticmethod
    def create_outcome(kind, verdict="pass", signature=None, finding=None, blame=None, probe=None):
        signature = signature or ("" if verdict in {"pass", "blocked"} else f"{verdict} in {kind}")
        return Outcome(probe or kind, kind, verdict, signature, finding, blame)

    def create_cell(self, cell_id, *outcomes, feature="read-support", message="the rows differ", **fields):
        scenario, writer, reader = (*cell_id.split(":"), None)[:3]
        outcomes = list(outcomes) or [self.create_outcome("scan" if reader else "write")]
        repro = f"-- {reader or writer}\nSELECT * FROM repro;"
        failures = [
            Failure(
                o.verdict,
                o.finding,
                repro,
                [o.probe],
                o.signature,
                message,
                blame=o.blame,
                **self._get_row_difference(o),
            )
            for o in outcomes
            if o.signature
        ]
        return Cell(
            scenario,
            writer,
            reader,
            get_worst_verdict(o.verdict for o in outcomes),
            failures,
            feature,
            outcomes=outcomes,
            statements=[Statement(reader or writer, "SELECT * FROM t" if reader else "CREATE TABLE t (id int)")],
            rerun=f"crossberg run {scenario} --engines {writer}" + (f",{reader}" if reader else ""),
            **fields,
        )

    @staticmethod
    def _get_row_difference(outcome):
        return {"missing": ["(1, 'old')"], "unexpected": ["(1, NULL)"]} if outcome.verdict == "wrong" else {}

    def create_blocked_cell(self, cell_id, feature="read-support", reason="the table could not be built"):
        return msgspec.structs.replace(
            self.create_cell(cell_id, feature=feature), verdict="blocked", outcomes=[], reason=reason
        )

    @staticmethod
    def create_finding(id, engine, verdict="wrong", kind="bug", reason="It shifts timestamps.", **fields):
        return FindingNote(id, engine, verdict, kind, reason, **fields)

    @staticmethod
    def create_results(
        *cells, findings=(), versions=None, settings=None, ended=True, problems=(), revision="r1", **run_fields
    ):
        instances = [
            InstanceRecord(name, name, {name: version}, f"{version}-reported", (settings or {}).get(name, {}))
            for name, version in (VERSIONS | (versions or {})).items()
        ]
        run = Run(
            format=FORMAT,
            started="2027-01-01T00:00:00Z",
            crossberg="0.1.0",
            instances=instances,
            services={"metastore": "4.0.0"},
            setup="spark",
            catalog="hive",
            storage="file",
            containers=False,
            suite_revision=revision,
            selection=[],
            planned_cells=len(cells) + (not ended),
            findings=list(findings),
        )
        return runfile.Results(
            msgspec.structs.replace(run, **run_fields), list(cells), End(1.0, list(problems)) if ended else None
        )

    def write_run(self, results, name="run.jsonl"):
        path = self.directory / name
        runfile.write_results(self.directory / "staging", results)
        return (self.directory / "staging" / runfile.RUN_FILE).replace(path)

    def create_mixed_results(self, **options):
        """Return one cell of each verdict, with a known and a new wrong result."""
        outcome, cell = self.create_outcome, self.create_cell
        return self.create_results(
            cell("types/timestamp.orc:spark", feature="data-types"),
            cell("types/timestamp.orc:spark:spark", feature="data-types"),
            cell(
                "types/timestamp.orc:spark:trino",
                outcome("scan", "wrong", finding="trino-orc-second", blame="reader"),
                feature="data-types",
            ),
            cell("select/all:spark"),
            cell("select/all:spark:presto", outcome("scan", "wrong", UNSAFE_TEXT, blame="reader"), message=UNSAFE_TEXT),
            cell("select/all:spark:hive", outcome("scan", "error", "NullPointerException"), message="it crashed"),
            cell("insert/values:hive", outcome("write", "refused", finding="hive-no-insert"), feature="write-insert"),
            self.create_blocked_cell("insert/values:hive:spark", feature="write-insert"),
            findings=[
                self.create_finding(
                    "hive-no-insert", "hive", "refused", "missing feature", UNSAFE_TEXT, link="javascript:x()"
                ),
                self.create_finding(
                    "trino-orc-second", "trino", workaround="Use Parquet.", link="https://example.org/1"
                ),
            ],
            **options,
        )


class CoreRuns:
    """Builds runs in which every engine passes create-table and insert, except in the cells that a test supplies."""

    def __init__(self, factory):
        self.factory = factory

    def create_write(self, cell_id, action, verdict="pass", stored="pass", finding=None, **fields):
        create = self.factory.create_outcome
        outcomes = [create("write", verdict, probe=f"step 3: {action}", finding=finding if verdict != "pass" else None)]
        if verdict == "pass" and stored:
            is_wrong = stored == "wrong"
            blame, finding = ("writer", finding) if is_wrong else (None, None)
            outcomes.append(create("stored", stored, probe="step 3: stored rows", finding=finding, blame=blame))
        return self.factory.create_cell(cell_id, *outcomes, **fields)

    def create_read(self, cell_id, verdict="pass", probe="scan", finding=None, blame=None, **fields):
        outcomes = [self.factory.create_outcome("scan")] * (probe != "scan")
        outcomes.append(self.factory.create_outcome("scan", verdict, probe=probe, finding=finding, blame=blame))
        return self.factory.create_cell(cell_id, *outcomes, **fields)

    def create_job_cells(self, scenario, action):
        writes = [self.create_write(f"{scenario}:{writer}", action) for writer in VERSIONS]
        return writes + [
            self.create_read(f"{scenario}:{writer}:{reader}") for writer in VERSIONS for reader in VERSIONS
        ]

    def create_results(self, *cells, **fields):
        base = self.create_job_cells("core/create-table", "create") + self.create_job_cells("core/insert", "insert")
        return self.factory.create_results(*{cell.id: cell for cell in (*base, *cells)}.values(), **fields)

    def create_labelled_results(self, labels, **fields):
        """Return a run with one finding of Trino's, named `f0` and so on, for each pair of impact and exposure."""
        findings = [
            self.factory.create_finding(
                f"f{index}",
                "trino",
                impact=impact,
                exposure=exposure,
                capabilities=["insert"],
                trigger=f"Trigger {index} has `a <b>`.",
                consequence="Rows are gone. " * 30 + f"End {index}.",
                workaround=f"Workaround {index}.",
            )
            for index, (impact, exposure) in enumerate(labels)
        ]
        cells = [self.create_read(f"s/{note.id}:spark:trino", "wrong", finding=note.id) for note in findings]
        return self.create_results(*cells, findings=findings, **fields)


@pytest.fixture
def runs(factory):
    return CoreRuns(factory)


@pytest.fixture
def factory(tmp_path):
    return RunFactory(tmp_path)


@pytest.fixture
def cli(capsysbinary):
    """A function that runs a view command and returns its exit code, stdout and stderr. Invalid input raises."""
    app = typer.Typer()
    app.command("show")(view_commands.show_run)
    app.command("report")(view_commands.render_report)
    app.command("claims")(view_commands.check_claims)
    app.command("diff")(view_commands.diff_runs)

    def invoke_command(*arguments):
        code = app(list(map(str, arguments)), standalone_mode=False)
        out, err = capsysbinary.readouterr()
        return CommandResult(code or 0, out.decode(), err.decode())

    return invoke_command
