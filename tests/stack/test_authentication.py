"""Launched engines refuse clients without the stack's secret."""

import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

import psutil
import pytest
import requests
from thrift.transport.TTransport import TTransportException

from crossberg.components.instance import ConnectionConfig
from crossberg.connection.engine import EngineConnection
from crossberg.connection.worker_proxy import WorkerProxy
from crossberg.engines.dialect import Command
from crossberg.engines.hive_family.session import HiveServerSession
from crossberg.results import runfile
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.lifecycle import open_stack, write_compose_project
from crossberg.stack.runtime.state import SECRET_FILE

pytestmark = pytest.mark.engines

# Spark: Connect, Thrift, and the driver's RPC and block ports. Presto: HTTP and its disabled Thrift server.
LISTENING_PORT_COUNTS = {"spark": 4, "hive": 1, "presto": 2, "trino": 1}
OLDER_VERSIONS = ["spark=3.5.7", "hive=2.3.10", "trino=476"]
INSERT_SCENARIO = """
from crossberg import scenario

@scenario("ours/insert", feature="insert", filters=0)
def insert(t):
    t.create("id int")
    t.insert((1,))
"""


def assert_client_is_refused(endpoint):
    with kill_on_exit(WorkerProxy(endpoint)) as worker:
        status, message = worker.send_request("execute", 0, "UTC", "SELECT 1", "sql").result(timeout=120)
    assert status == "client"
    assert "requires its crossberg stack" in message or "Error validating the login" in message


@contextmanager
def kill_on_exit(worker):
    try:
        yield worker
    finally:
        worker.kill()


def assert_http_requires_secret(endpoint):
    origin, prefix = endpoint.get_connection_config("http").origin, f"X-{endpoint.instance.engine}"
    for path in ("/v1/query", "/v1/task", "/v1/node", "/v1/jmx/mbean", "/ui/api/query"):
        assert requests.get(origin + path, timeout=60).status_code == 401, path

    def post_statement(secret):
        headers = {f"{prefix}-User": "me", f"{prefix}-Extra-Credential": f"crossberg={secret}"}
        return requests.post(f"{origin}/v1/statement", "SELECT 7", headers=headers, timeout=60)

    assert post_statement("incorrect").status_code == 401
    page, rows = post_statement(endpoint.secret).json(), []
    while "nextUri" in page:  # the JDBC drivers send no extra credentials with these requests
        page = requests.get(page["nextUri"], timeout=60).json()
        rows += page.get("data", [])
    assert rows == [[7]]


@pytest.mark.parametrize(
    ("engine", "use_options"),
    [
        *(pytest.param(engine, [], id=engine) for engine in LISTENING_PORT_COUNTS),
        *(pytest.param(option.partition("=")[0], [option], id=option) for option in OLDER_VERSIONS),
    ],
)
@pytest.mark.slow
def test_engine_requires_secret_and_does_not_disclose_it(engine, use_options, tmp_path):
    with (
        open_stack(resolve_stack_spec([engine], use_options), tmp_path / "logs") as stack,
        closing(EngineConnection(stack, engine, 180)) as connection,
    ):
        endpoint = connection.endpoint
        assert connection.execute_command(Command("SELECT 7")).rows == [[7]]
        for secret in (None, "incorrect"):
            assert_client_is_refused(replace(endpoint, secret=secret))
        if engine == "spark":
            assert connection.execute_command(Command("SELECT 7", interface="thrift")).rows == [[7]]
            with pytest.raises(TTransportException, match="Error validating the login"):
                HiveServerSession(ConnectionConfig("hive2", endpoint.host, endpoint.side_port))
        if engine in {"presto", "trino"}:
            assert_http_requires_secret(endpoint)

        jvm = psutil.Process(int(stack.state.servers[engine].pid_file.read_text()))
        listening = [socket for socket in jvm.net_connections() if socket.status == psutil.CONN_LISTEN]
        assert len(listening) == LISTENING_PORT_COUNTS[engine]
        assert stat.S_IMODE(stack.state.directory.stat().st_mode) == 0o700
        exposed_texts = [" ".join(process.cmdline()) for process in (jvm, *psutil.Process().children())]
    exposed_texts += [str(endpoint.settings), *(log.read_text() for log in (tmp_path / "logs").iterdir())]
    assert [text for text in exposed_texts if endpoint.secret in text] == []


def test_compose_project_is_private_even_in_an_existing_directory(tmp_path):
    (directory := tmp_path / "project").mkdir(mode=0o755)
    stack_state = write_compose_project(resolve_stack_spec(["hive"]), directory)
    secret = (directory / SECRET_FILE).read_text().strip()
    assert stack_state.servers["hive"].endpoint.secret == secret
    assert [stat.S_IMODE(path.stat().st_mode) for path in (directory, directory / SECRET_FILE)] == [0o700, 0o600]
    assert secret not in (directory / "compose.yaml").read_text()


def test_metastore_is_not_given_the_users_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "key-from-environment")
    (stack_file := tmp_path / "stack.toml").write_text(
        '[catalog]\ntype = "hadoop"\nwarehouse = "s3://lake"\n'
        'properties = { "s3.access-key-id" = "id", "s3.secret-access-key" = "key-from-file" }\n[engines.hive]'
    )
    servers = write_compose_project(resolve_stack_spec(stack=stack_file), tmp_path / "project").servers

    def find_keys(server):
        configuration = str(server.environment) + "".join(p.read_text() for p in server.directory.glob("etc/*.xml"))
        return [key for key in ("key-from-environment", "key-from-file") if key in configuration]

    assert find_keys(servers["hive"]) == ["key-from-environment", "key-from-file"]
    assert find_keys(servers["metastore"]) == []


@pytest.mark.slow
def test_hive_uses_the_users_store_beside_a_metastore_without_credentials(tmp_path):
    with open_stack(
        resolve_stack_spec(["pyiceberg"], catalog="rest", storage="s3"), tmp_path / "lake-logs"
    ) as external_stack:
        catalog_config = external_stack.catalog_config
        properties = catalog_config.properties | {
            "s3.access-key-id": "planted-id",
            "s3.secret-access-key": "planted-key",
        }
        (stack_file := tmp_path / "stack.toml").write_text(
            f'[engines.hive]\n[catalog]\ntype = "rest"\nwarehouse = "{catalog_config.warehouse}"\n'
            "[catalog.properties]\n" + "".join(f'"{key}" = "{value}"\n' for key, value in properties.items())
        )
        (scenarios := tmp_path / "scenarios.py").write_text(INSERT_SCENARIO)
        arguments = [scenarios, "--stack", stack_file, "--out", tmp_path / "out", "--deadline", "180"]
        run = subprocess.run([sys.executable, "-m", "crossberg", "run", *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert [cell.verdict for cell in runfile.read(tmp_path / "out").cells] == ["pass", "pass"]
