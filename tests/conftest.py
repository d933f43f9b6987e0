"""Miniature engines, installed as a third-party package would install them, for tests that need no real engine."""

import sys
import textwrap
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from crossberg.cli.main import main
from crossberg.components import registry
from crossberg.executor import open_executor
from crossberg.results import runfile
from crossberg.session import run_session

collect_ignore = ["real/audited.sql"]  # it has engine labels, but is the input of a test

SCENARIOS = '''\
from crossberg import col, scenario


@scenario("mini/rows", feature="insert", tags=["quick"])
def rows(t):
    """Three rows."""
    t.create("id int, note string, at timestamp, size double")
    t.insert((1, "a", "2020-01-01 00:00:00", 1.5), (2, "b", "1969-06-01 00:00:00.000001", None), (3, None, None, 2.5))


@scenario("mini/delete", feature="delete")
def delete(t):
    with t.given():
        t.create("id int, note string, size double")
        t.insert((1, "x", 0.5), (3, "y", 1.5))
        t.add_column("extra long")
    t.delete(col("id") == 1)
'''
# Its set-up is pinned to `twin`, so a stack without that engine blocks all of its cells.
PINNED_SCENARIO = """\
from crossberg import scenario


@scenario("mini/pinned", feature="insert")
def pinned(t):
    with t.given("twin"):
        t.create("id int")
    t.insert((1,))
"""


@dataclass
class Workspace:
    """The working directory of a test, which contains `scenarios.py`."""

    directory: Path
    capsys: pytest.CaptureFixture
    monkeypatch: pytest.MonkeyPatch
    health_errors: dict = field(default_factory=dict)
    stacks: list = field(default_factory=list)

    def write_file(self, name, text):
        (self.directory / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def write_pinned_scenario(self):
        self.write_file("pinned.py", PINNED_SCENARIO)

    def run_cli(self, *arguments):
        """Run the CLI, and return its exit code and all its output. An uncaught exception propagates."""
        self.monkeypatch.setattr(sys, "argv", ["crossberg", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code or 0, "".join(self.capsys.readouterr())

    def run_scenarios(self, engines, *arguments):
        """Run `crossberg run`, and return its exit code and the cells by id."""
        code, output = self.run_cli("run", "--engines", engines, *arguments)
        assert code != 2, output
        return code, self.read_cells()

    def read_cells(self):
        return {cell.id: cell for cell in runfile.read(self.directory / "crossberg-out").cells}

    def read_tree(self, name):
        """Return every path under the directory `name`, with the content of each file."""
        return {path: path.is_file() and path.read_bytes() for path in (self.directory / name).rglob("*")}

    def get_sent_statements(self, prefix=""):
        """Return the statements starting with `prefix` that the engines of the latest stack received."""
        lines = (self.stacks[-1].directory / "journal").read_text().splitlines()
        return [line for line in lines if line.partition(": ")[2].startswith(prefix)]

    def record_findings(self, reason="It is known."):
        """Cover every failure of the latest run with a finding, using the CLI as a user would."""
        drafts = self.run_cli("findings", "draft", "crossberg-out")[1]
        self.write_file("findings.toml", drafts.replace('reason = ""', f'reason = "{reason}"'))
        code, output = self.run_cli("findings", "record", "crossberg-out", "--findings", "findings.toml")
        assert code == 0, output


def _install_engines(names, releases, site_directory):
    for rank, name in enumerate(names, 100):
        package = site_directory / f"miniature_{name}"
        package.mkdir()
        (package / "__init__.py").write_text(f"RANK = {rank}\n")
        (package / "dialect.py").write_text("from miniature.dialect import Miniature as DIALECT\n")
        (package / "client.py").write_text("from miniature.client import connect\n")
        versions = ("1", *(releases if name == "twin" else ()))
        (package / "versions.toml").write_text(
            "".join(f'[[build]]\nversions = {{ {name} = "{v}" }}\n' for v in versions)
        )
    (dist_info := site_directory / "miniatures-1.dist-info").mkdir()
    (dist_info / "METADATA").write_text("Name: miniatures\nVersion: 1\n")
    (dist_info / "entry_points.txt").write_text(
        "[crossberg.engines]\n" + "".join(f"{n} = miniature_{n}\n" for n in names)
    )


def _clear_engine_caches():
    registry._discover_packages.cache_clear()
    registry.get_engine_names.cache_clear()


@pytest.fixture(scope="session")
def miniature_site(tmp_path_factory):
    return tmp_path_factory.mktemp("site_directory")


@pytest.fixture
def workspace(pytester, capsys, monkeypatch, miniature_site, tmp_path_factory):
    monkeypatch.syspath_prepend(Path(__file__).parent / "miniatures")
    from miniature import NAMES, RELEASES
    from miniature.stack import Inspector, Stack

    if not any(miniature_site.iterdir()):
        _install_engines(NAMES, RELEASES, miniature_site)
    monkeypatch.syspath_prepend(miniature_site)
    workspace = Workspace(pytester.path, capsys, monkeypatch)

    @contextmanager
    def open_stack(stack_spec, log_directory):
        assert all(instance.engine in NAMES for instance in stack_spec.instances)
        workspace.stacks.append(Stack(stack_spec, tmp_path_factory.mktemp("stack"), workspace.health_errors))
        yield workspace.stacks[-1]

    monkeypatch.setattr(run_session, "open_stack", open_stack)
    monkeypatch.setattr(run_session, "provision_stack", lambda stack_spec: None)
    monkeypatch.setattr(run_session, "open_executor", partial(open_executor, inspector_factory=Inspector))
    # These tests must not depend on the shipped findings and scenarios.
    monkeypatch.setattr(run_session, "find_shipped_findings_files", list)
    monkeypatch.setattr(run_session, "load_shipped_variants", list)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.delenv("CROSSBERG_REDUCE", raising=False)
    workspace.write_file("scenarios.py", SCENARIOS)
    _clear_engine_caches()
    yield workspace
    _clear_engine_caches()


@pytest.fixture
def distinct_table_names(workspace, monkeypatch):
    """The miniature engines have no namespaces, so tables must not reuse the names of another stack or a sample."""
    open_numbered_executor, numbers = run_session.open_executor, count(100)

    @contextmanager
    def open_with_shared_numbers(*arguments, **options):
        with open_numbered_executor(*arguments, **options) as executor:
            yield replace(executor, _plan_numbers=numbers)

    monkeypatch.setattr(run_session, "open_executor", open_with_shared_numbers)
