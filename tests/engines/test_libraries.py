"""PyIceberg and DuckDB, which run in their client's process, and an engine from outside the package."""

import os
import signal
import subprocess
import sys
import sysconfig
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from crossberg.components import registry
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import Endpoint, Instance
from crossberg.components.versions import get_builds
from crossberg.engines.client import EngineError
from crossberg.engines.pyiceberg import python
from crossberg.engines.pyiceberg.client import Shell
from crossberg.language.edge_values import edge_values
from crossberg.plan.parser import parse_columns, parse_type
from crossberg.plan.types import get_type_name
from crossberg.plan.values import coerce_value, get_identity_key
from crossberg.results import runfile
from crossberg.stack import lifecycle
from crossberg.stack.config.resolver import resolve_stack_spec

PROJECT = Path(__file__).parents[2]
LIBRARIES = ["pyiceberg", "duckdb"]
EDGE_VALUES = tomllib.loads((PROJECT / "fixtures/edge-values.toml").read_text(encoding="utf-8"))
NESTED = ['struct<`a "b`: string, t: timestamptz>', "list<decimal(9,2)>", "map<string, binary>"]
SPECIAL_STRINGS = ["it's; -- \\ ${x} {t}", "\0", "a\r\nb", "')); import os #", "NULL"]
SCENARIO = """
from crossberg import scenario

@scenario("custom/rows", feature="insert", filters=0)
def insert_rows(t):
    t.create("id int, note string, day date", partition="bucket(4, id), year(day)")
    t.insert((1, "it's", "1969-12-31"), (2, None, None))
    t.add_column("price decimal(9,2)")
"""


def create_endpoint(name):
    instance = Instance(name, name, get_builds(name)[0].versions)
    return Endpoint(instance, "127.0.0.1", 0, "iceberg", CatalogConfig("hadoop", "file", "file:/nowhere"))


def create_dialect(name):
    return registry.import_component_module(name, "dialect").DIALECT(create_endpoint(name))


def get_test_values(text):
    values = [value for group in EDGE_VALUES.get(text, ["limits"]) for value in edge_values(text, group)]
    return [coerce_value(value, parse_type(text)) for value in [*values, *SPECIAL_STRINGS * (text == "string"), None]]


def run_crossberg(*arguments, cwd, path=(), flags=(), **environment):
    python_path = os.pathsep.join(map(str, [*path, PROJECT / "src"]))
    process = subprocess.run(
        [sys.executable, *flags, "-m", "crossberg", *arguments],
        cwd=cwd,
        env={**os.environ, "CROSSBERG_REDUCE": "0", "PYTHONPATH": python_path, **environment},
        capture_output=True,
        text=True,
    )
    return process.returncode, process.stdout + process.stderr


@pytest.fixture(scope="module")
def duckdb():
    database = registry.import_component_module("duckdb", "client").connect(
        create_endpoint("duckdb"), "America/New_York"
    )
    yield database
    database.close()


@pytest.mark.parametrize("text", [*(text for text in EDGE_VALUES if text != "timestamptz_ns"), *NESTED])
def test_duckdb_literals_round_trip(duckdb, text):
    dialect, type_ = create_dialect("duckdb"), parse_type(text)
    substitute_type = dialect.STAND_INS.get(get_type_name(type_), type_)
    for value in get_test_values(text):
        literal = dialect.literal(value, type_) if value is not None else f"NULL::{dialect.type_name(substitute_type)}"
        ((raw,),) = duckdb.execute(f"SELECT {dialect.lossless('v', type_)} FROM (SELECT {literal} AS v)", "sql").rows
        assert get_identity_key(dialect.decode(raw, type_)) == get_identity_key(value)


@pytest.mark.parametrize("text", [*(text for text in EDGE_VALUES if text != "variant"), *NESTED])
def test_pyiceberg_rows_round_trip(text):
    columns, values = parse_columns(f"v {text}"), get_test_values(text)
    rows = python.render_list(python.render_arrow_value((value,), columns) for value in values)
    result = Shell().execute(
        python.render_program(f"pa.Table.from_pylist({rows}, {python.render_schema(columns)}.as_arrow())"), ""
    )
    decoded = [create_dialect("pyiceberg").decode(raw, columns.fields[0].type) for (raw,) in result.rows]
    assert get_identity_key(decoded) == get_identity_key(values)


def test_only_errors_inside_pyiceberg_are_engine_errors():
    with pytest.raises(EngineError, match=r"^ValueError: Could not find column"):
        Shell().execute(python.render_program("Schema().select('id')"), "python")
    with pytest.raises(ValueError, match="twelve"):
        Shell().execute(python.render_program("pa.array(['twelve']).cast(pa.int32())"), "python")


def test_duckdb_disables_extension_autoinstall_and_autoload(duckdb):
    query = "SELECT current_setting('autoinstall_known_extensions'), current_setting('autoload_known_extensions')"
    assert duckdb.execute(query, "sql").rows == [[False, False]]


@pytest.mark.parametrize("name", LIBRARIES)
def test_extra_pins_the_recorded_version(name):
    extras = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {requirement.partition("==")[2] for requirement in extras[name]} == {get_builds(name)[0].versions[name]}
    assert name not in registry.get_default_engines()


@pytest.mark.parametrize(("name", "missing_package"), [("pyiceberg", "pyiceberg_core"), ("duckdb", "duckdb")])
def test_missing_extra_error_shows_install_command(name, missing_package, tmp_path):
    (packages := tmp_path / "packages").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.lstrip("_").startswith(missing_package):
            (packages / entry.name).symlink_to(entry)
    arguments = ["run", "--tag", "smoke", "--engines", name, "--catalog", "hadoop"]
    code, output = run_crossberg(*arguments, cwd=tmp_path, path=[packages], flags=["-S"], CROSSBERG_STATE=str(tmp_path))
    assert (code, f"pip install '.[{name}]'" in output, "Traceback" in output) == (2, True, False), output


def test_mismatched_library_version_is_rejected(tmp_path):
    (info := tmp_path / "duckdb-1.4.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: duckdb\nVersion: 1.4.0\n")
    arguments = ["run", "--tag", "smoke", "--engines", "duckdb", "--catalog", "hadoop"]
    code, output = run_crossberg(*arguments, cwd=tmp_path, path=[tmp_path], CROSSBERG_STATE=str(tmp_path))
    assert (code, "but 1.4.0 is installed" in output) == (2, True), output


@pytest.mark.engines
def test_entry_point_registers_an_engine(tmp_path):
    engine, site = "pyiceberg-streaming", tmp_path / "site"
    (tmp_path / "scenario_file.py").write_text(SCENARIO)
    arguments = ["run", "scenario_file.py", "--catalog", "rest", "--engines", f"duckdb,{engine}"]
    code, output = run_crossberg(*arguments, cwd=tmp_path)
    assert (code, f"unknown engine '{engine}'" in output) == (2, True), output

    install = ["install", "--no-deps", "--target", site, PROJECT / "examples/outside-engine"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    code, output = run_crossberg(*arguments, cwd=tmp_path, path=[site], CROSSBERG_STATE=str(tmp_path / "state"))
    assert code == 0, output
    cells = {(cell.writer, cell.reader): cell for cell in runfile.read(tmp_path / "crossberg-out").cells}
    assert [cell.verdict for cell in cells.values()] == ["pass"] * 6
    assert "to_arrow_batch_reader" in cells["duckdb", engine].statements[0].text


@pytest.mark.engines
def test_pyiceberg_statements_are_standalone_and_ignore_user_config(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSBERG_STATE", str(tmp_path / "state"))
    (tmp_path / "scenario_file.py").write_text(SCENARIO)
    (tmp_path / ".pyiceberg.yaml").write_text("catalog:\n  iceberg:\n    prefix: user\n")
    user_environment = {"PYICEBERG_HOME": str(tmp_path), "PYICEBERG_CATALOG__ICEBERG__TYPE": "sql"}
    try:
        uri = lifecycle.start_shared_stack(resolve_stack_spec(["pyiceberg"], catalog="rest")).catalog_config.properties[
            "uri"
        ]
        code, output = run_crossberg(
            "run", "scenario_file.py", "--catalog=rest", "--engines=pyiceberg", cwd=tmp_path, **user_environment
        )
        assert code == 0, output
        write, read = runfile.read(tmp_path / "crossberg-out").cells
        *lines, scan = "\n".join(s.text for s in write.statements + read.statements).splitlines()
        start = "from pyiceberg.catalog import load_catalog\nload_catalog('iceberg').create_namespace_if_not_exists"
        script = "\n".join([f"{start}('default')", *lines, f"print(sorted({scan}['id'].to_pylist()))"])
        (tmp_path / ".pyiceberg.yaml").write_text(f"catalog:\n  iceberg:\n    uri: {uri}\n")
        monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
        process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    finally:
        lifecycle.stop_shared_stack()
    assert process.stdout == "[1, 2]\n", process.stderr


@pytest.mark.parametrize(
    ("signal_number", "expected_error"), [(signal.SIGSEGV, EngineError), (signal.SIGKILL, ConnectionError)]
)
def test_duckdb_crash_is_engine_error_but_kill_is_not(duckdb, signal_number, expected_error, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor() as pool:
        future = pool.submit(duckdb.execute, f"FROM read_csv('{fifo}')", "sql")
        with fifo.open("w"):  # opens once DuckDB is executing the statement
            os.kill(duckdb.process.pid, signal_number)
            assert isinstance(future.exception(), expected_error)
    assert duckdb.execute("SELECT 1", "sql").rows == [[1]]
