"""Attaching to real engines with TLS and authentication, in a catalog that contains unrelated tables."""

import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow as pa
import pytest
from pyiceberg.catalog.hive import HiveCatalog
from thrift.transport.TTransport import TTransportException

from crossberg.components.instance import ConnectionConfig
from crossberg.connection import open_connection
from crossberg.engines.dialect import Command
from crossberg.engines.hive_family.session import HiveServerSession
from crossberg.errors import UsageError
from crossberg.executor import open_executor
from crossberg.redaction import encode_basic_auth
from crossberg.results import runfile
from crossberg.stack import lifecycle
from crossberg.stack.config.resolver import resolve_stack_spec

pytestmark = [pytest.mark.engines, pytest.mark.slow]

tls_proxies = runpy.run_path(str(Path(__file__).with_name("tls_proxies.py")))
SECRETS = {name: f"planted-{name.lower()}-4711" for name in ("TRINO", "PRESTO")}
PASSWORD_LOGIN = 'user = "me"\npassword = { env = "HIVE" }'
LOGINS = {
    "spark": ("sc", 'token = { env = "SPARK" }'),
    "trino": ("https", 'token = { env = "TRINO" }'),
    "presto": ("https", 'user = "me"\npassword = { env = "PRESTO" }'),
    "hive": ("hive2", 'user = "me"\npassword = { env = "HIVE" }\ncatalog = "defined_by_the_session"'),
}
SCENARIOS = """
import os
from crossberg import scenario

@scenario("ours/sweep", feature="maintenance", writers=["spark", "trino"], filters=0)
def sweep(t):
    t.create("id int")
    t.insert((1,))
    t.insert((2,))
    t.plant_orphan()
    t.maintain("remove-orphans")
    t.prove("orphan", False)
    t.maintain("expire-snapshots")

@scenario("ours/echo", feature="select", writers=["spark"], filters=0)
def echo(t):
    t.create("id int", plain=True)
    t.maintain("migrate")
    t.query("error", f"SELECT fail('{os.environ['TRINO']}')", reader="trino")
    t.query("thrift", "SELECT * FROM {t}", reader="spark", interface="thrift")

@scenario("ours/astray", feature="maintenance", writers=["spark"], filters=0)
def astray(t):
    with t.spelled(f"CREATE TABLE {{t}} (id int) USING iceberg LOCATION '{os.environ['SHARED']}'"):
        t.create("id int")
    t.maintain("remove-orphans")
"""


@dataclass
class Cluster:
    directory: Path
    catalog: HiveCatalog
    warehouse: Path
    ports: dict  # of the TLS proxies
    plain_ports: dict
    secret: str  # required by the engines, and so also by the tunnels to Spark and Hive

    def write_stack_file(self, *engines, catalog_table=None):
        default_table = f'warehouse = "{self.warehouse}"\nproperties.uri = "{self.catalog.properties["uri"]}"'
        (self.directory / "stack.toml").write_text("\n".join(["[catalog]", catalog_table or default_table, *engines]))
        return self.directory / "stack.toml"

    def format_engine_table(self, name, ca="trusted.pem"):
        scheme, login = LOGINS[name]
        return f'[engines.{name}]\naddress = "{scheme}://127.0.0.1:{self.ports[name]}"\nca = "{ca}"\n{login}'

    def capture_state(self):
        files = {p: (p.stat().st_mtime_ns, p.read_bytes()) for p in self.warehouse.rglob("*") if p.is_file()}
        names = self.catalog.list_namespaces()
        return (
            files,
            {t: self.catalog.load_table(t).metadata_location for n in names for t in self.catalog.list_tables(n)},
            names,
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    with pytest.MonkeyPatch.context() as patch, ExitStack() as exit_stack:
        for name, value in (SECRETS | {"CROSSBERG_STATE": str(directory / "state"), "CROSSBERG_REDUCE": "0"}).items():
            patch.setenv(name, value)
        (directory / "up.toml").write_text(
            '[engines.spark]\nunset = ["spark.sql.catalog.cached"]\n[engines.trino]\n[engines.presto]\n[engines.hive]'
        )
        stack = lifecycle.start_shared_stack(resolve_stack_spec(stack=directory / "up.toml"))
        exit_stack.callback(lifecycle.stop_shared_stack)
        secret = stack.get_endpoint("spark").secret
        for name in ("SPARK", "HIVE"):
            patch.setenv(name, secret)
        plain_ports = {name: stack.get_endpoint(name).port for name in LOGINS}
        pem, _ = (tls_proxies["create_certificate"](directory, name) for name in ("trusted", "untrusted"))
        ports = {
            "spark": tls_proxies["open_tunnel"](plain_ports["spark"], pem),
            "trino": tls_proxies["open_gateway"](plain_ports["trino"], pem, f"Bearer {SECRETS['TRINO']}", secret),
            "presto": tls_proxies["open_gateway"](
                plain_ports["presto"], pem, f"Basic {encode_basic_auth('me', SECRETS['PRESTO'])}", secret
            ),
            "hive": tls_proxies["open_tunnel"](plain_ports["hive"], pem),
        }
        catalog = HiveCatalog("theirs", uri=stack.catalog_config.properties["uri"])
        warehouse = Path(stack.catalog_config.warehouse.removeprefix("file://"))
        _create_unrelated_tables(catalog, warehouse)
        ports = {name: exit_stack.enter_context(proxy) for name, proxy in ports.items()}
        yield Cluster(
            directory,
            catalog,
            warehouse,
            ports,
            plain_ports | {"thrift": stack.get_endpoint("spark").side_port},
            secret,
        )


def _create_unrelated_tables(catalog, warehouse):
    """Create tables with the name of a run's table, an expirable snapshot, and old unreferenced files."""
    rows = pa.table({"id": [1]})
    catalog.create_namespace("production")
    for namespace in ("default", "production"):
        table = catalog.create_table(f"{namespace}.x1x_t", rows.schema)
        table.append(rows)
        table.append(rows)
    for directory in (warehouse, warehouse / "production.db/x1x_t/data"):
        (directory / "stray.parquet").write_text("not an orphan of ours")
    for path in warehouse.rglob("*"):
        os.utime(path, (1e9, 1e9))


def start_run(cluster, *arguments):
    command = [sys.executable, "-m", "crossberg", "run", "--deadline", "120", *map(str, arguments)]
    return subprocess.Popen(
        command,
        cwd=cluster.directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )


def list_command_lines():
    lines = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            lines.add(" ".join(process.cmdline()))
    return lines


def get_startup_error(stack_file):
    stack_spec = resolve_stack_spec(stack=stack_file)
    with (
        pytest.raises(UsageError) as raised,
        lifecycle.open_stack(stack_spec, stack_file.parent / "logs") as stack,
        open_executor(stack, [instance.name for instance in stack_spec.instances], 120),
    ):
        pass
    return str(raised.value)


def test_run_preserves_other_tables_and_redacts_secrets(cluster, monkeypatch, tmp_path):
    (unrelated_file := tmp_path / "precious.parquet").write_text("another table's")
    os.utime(unrelated_file, (1e9, 1e9))
    monkeypatch.setenv("SHARED", str(tmp_path))
    (cluster.directory / "ours.py").write_text(SCENARIOS)
    initial_state, command_lines_seen = cluster.capture_state(), set()
    stack_file = cluster.write_stack_file(*map(cluster.format_engine_table, LOGINS))
    run = start_run(cluster, "ours.py", "--stack", stack_file, "--out", "out")
    while run.poll() is None:
        command_lines_seen |= list_command_lines()
        with suppress(subprocess.TimeoutExpired):
            output = run.communicate(timeout=1)[0]

    results = runfile.read(cluster.directory / "out")
    cells = {cell.id: cell for cell in results.cells}
    assert (run.returncode, results.incomplete) == (1, None), output
    assert [cell.verdict for cell in results.cells if cell.scenario == "ours/sweep"] == ["pass"] * 10
    assert "overlay" in cells["ours/sweep:trino:hive"].workaround
    assert cells["ours/echo:spark"].verdict == "pass"
    assert results.run.instances[0].versions == resolve_stack_spec(["spark"]).instances[0].versions
    assert "attached by Spark Connect" in cells["ours/echo:spark:spark"].reason

    assert cluster.capture_state() == initial_state
    assert "outside the run's namespace directory" in cells["ours/astray:spark"].reason
    assert unrelated_file.exists()

    assert "<hidden>" in cells["ours/echo:spark:trino"].failures[0].message
    assert any("crossberg.connection.worker" in line for line in command_lines_seen)
    written = [path.read_text() for path in (cluster.directory / "out").rglob("*") if path.is_file()]
    secrets = (*SECRETS.values(), cluster.secret)
    assert [text for text in (output, *written, *command_lines_seen) for secret in secrets if secret in text] == []


def test_spark_is_attached_through_thrift_server(cluster):
    port = cluster.plain_ports["thrift"]
    access = ConnectionConfig("hive2", "127.0.0.1", port, password=cluster.secret)
    for _ in range(240):  # the first call starts that server
        with suppress(TTransportException), closing(HiveServerSession(access)):
            break
        time.sleep(0.5)
    stack_file = cluster.write_stack_file(f'[engines.spark]\naddress = "hive2://127.0.0.1:{port}"\n{PASSWORD_LOGIN}')
    scenarios = ["types/declare.timestamptz", "types/declare.time", "dataframe/read", "concurrency/long-session"]
    output = start_run(cluster, *scenarios, "--stack", stack_file, "--out", "thrift").communicate()[0]
    cells = {cell.id: cell for cell in runfile.read(cluster.directory / "thrift").cells}
    assert cells["types/declare.timestamptz:spark:spark"].verdict == "pass", output
    assert cells["types/declare.time:spark"].verdict == "refused"
    assert "needs Spark Connect" in cells["dataframe/read:spark:spark"].reason
    assert cells["concurrency/long-session:spark:spark"].compared  # the session defines the catalog `cached`


def test_interrupt_drops_namespace(cluster):
    initial_state = cluster.capture_state()
    run = start_run(
        cluster,
        "insert",
        "--stack",
        cluster.write_stack_file(cluster.format_engine_table("trino")),
        "--out",
        "interrupted",
    )
    while run.poll() is None and not list(cluster.warehouse.glob("crossberg_*/*/data")):
        time.sleep(0.1)
    run.send_signal(signal.SIGINT)
    output = run.communicate()[0]
    assert (run.returncode, "it stopped after" in output) == (3, True), output
    assert cluster.capture_state() == initial_state


@pytest.mark.parametrize("engine", LOGINS)
def test_wrong_login_and_untrusted_certificate_are_reported(cluster, engine, monkeypatch):
    assert "certificate that is not trusted" in get_startup_error(
        cluster.write_stack_file(cluster.format_engine_table(engine, "untrusted.pem"))
    )
    monkeypatch.setenv(engine.upper(), "mistyped-secret")
    message = get_startup_error(cluster.write_stack_file(cluster.format_engine_table(engine)))
    assert f"{engine} at 127.0.0.1:{cluster.ports[engine]} refused the login" in message
    assert "mistyped-secret" not in message
    assert encode_basic_auth("me", "mistyped-secret") not in message


@pytest.mark.parametrize(
    ("declared_engine", "scheme", "actual_engine", "product"),
    [
        ("trino", "http", "presto", "Presto"),
        ("presto", "http", "trino", "Trino"),
        ("spark", "hive2", "hive", "Apache Hive"),
    ],
)
def test_wrong_engine_at_address_is_reported(cluster, declared_engine, scheme, actual_engine, product):
    address = f'address = "{scheme}://127.0.0.1:{cluster.plain_ports[actual_engine]}"'
    stack_file = cluster.write_stack_file(
        f"[engines.{declared_engine}]", address, PASSWORD_LOGIN if scheme == "hive2" else ""
    )
    assert f"is {product} " in get_startup_error(stack_file)


def test_unreachable_engine_is_reported(cluster):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        message = get_startup_error(cluster.write_stack_file(f'[engines.trino]\naddress = "http://{address}"'))
    assert f"trino is unreachable at {address}" in message


def test_engine_on_different_catalog_is_reported(cluster, tmp_path):
    stack_file = cluster.write_stack_file(
        cluster.format_engine_table("presto"), catalog_table=f'type = "hadoop"\nwarehouse = "{tmp_path}"'
    )
    assert get_startup_error(stack_file).startswith("presto does not share the catalog")
    assert list(tmp_path.iterdir()) == []


def test_launched_engine_uses_external_catalog_and_redacts_logs(cluster, tmp_path):
    stack_spec = resolve_stack_spec(
        stack=cluster.write_stack_file('[engines.hive.settings]\n"hive.exec.scratchdir" = { env = "HIVE" }')
    )
    with (
        lifecycle.open_stack(stack_spec, tmp_path) as stack,
        closing(open_connection(stack, "hive", 120)) as connection,
    ):
        assert ["production"] in connection.execute_command(Command("SHOW DATABASES")).rows
        assert (
            "<hidden>"
            in connection.execute_command(Command("SELECT * FROM `${hiveconf:hive.exec.scratchdir}`")).message
        )
        assert cluster.secret in connection.endpoint.log.read_text()
    log = (tmp_path / "hive.log").read_text()
    assert ("<hidden>" in log, cluster.secret in log) == (True, False)
