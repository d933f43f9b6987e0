"""Logins to the real REST servlet and to moto, behind the gateways of secured_lake.py."""

import json
import runpy
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest
from pyiceberg.catalog import load_catalog

from crossberg.connection import open_connection
from crossberg.doctor import check_catalog_login
from crossberg.engines.dialect import Command
from crossberg.errors import StackError, UsageError
from crossberg.inspector import open_inspector, verify_catalog_login
from crossberg.inspector.store import Store
from crossberg.results import runfile
from crossberg.stack import StackSpec, open_stack
from crossberg.stack.config.resolver import resolve_stack_spec

pytestmark = [pytest.mark.engines, pytest.mark.slow]

secured_lake = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("secured_lake.py"))))

PARENT = secured_lake.PARENT_NAMESPACE
VENDED = {"header.X-Iceberg-Access-Delegation": "vended-credentials"}
ROWS = pa.table({"id": pa.array([1, 2, 3], pa.int32())})
TABLES = [
    ("shop", "orders"),
    ("shop", "orders#old"),
    ("shop", "eu#west", "50%+tax?"),
    ("shop", "eu#west", "2026", "v1.2[a]"),
]
SCENARIOS = ("create/table.parquet.v2", "insert/values.v2")


@pytest.fixture(scope="module")
def backend_config(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSBERG_STATE", str(tmp_path_factory.mktemp("state")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_REGION", "us-east-1")
        for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
            patch.setenv(name, "unknown-to-the-gateway")
        with open_stack(StackSpec((), catalog="rest", storage="s3"), tmp_path_factory.mktemp("logs")) as stack:
            yield stack.catalog_config


@pytest.fixture(scope="module")
def admin_catalog(backend_config):
    """A client that is connected to the servlet and to moto directly."""
    catalog = load_catalog("admin", type="rest", **backend_config.properties, **{"s3.region": "us-east-1"})
    for namespace in dict.fromkeys([(PARENT,), *(name[:-1] for name in TABLES)]):
        catalog.create_namespace(namespace)
    for index, name in enumerate(TABLES):
        table = catalog.create_table(name, ROWS.schema, f"{backend_config.warehouse}/table{index}")
        table.append(pa.concat_tables([ROWS] * (index + 1)))
    return catalog


@pytest.fixture
def lake(backend_config, admin_catalog, tmp_path):
    with secured_lake.open_secured_lake(backend_config.properties, tmp_path) as opened:
        yield opened


@pytest.fixture
def write_stack_file(lake, backend_config, tmp_path):
    def write(overrides, engines=("pyiceberg",), ca="private.pem", parent=PARENT):
        properties = lake.addresses | {
            "credential": f"{secured_lake.CLIENT_ID}:{secured_lake.CLIENT_SECRET}",
            "scope": secured_lake.SCOPE,
            "s3.path-style-access": "true",
            "client.region": "us-east-1",
        }
        lines = [
            f'[catalog]\ntype = "rest"\nwarehouse = "{backend_config.warehouse}/{PARENT}"',
            f'parent_namespace = "{parent}"',
            f'ca = "{ca}"' if ca else "",
            "[catalog.properties]",
            *(f'"{key}" = {json.dumps(value)}' for key, value in (properties | overrides).items() if value),
            *(f"[engines.{engine}]" for engine in engines),
        ]
        (file := tmp_path / "stack.toml").write_text("\n".join(lines))
        return file

    return write


@pytest.fixture
def run_cli(lake, tmp_path):
    def run(*arguments):
        """Return the exit code and the output, and check that no secret is in that or in the output directory."""
        command = [sys.executable, "-m", "crossberg", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        files = (path for path in tmp_path.glob("crossberg-out/**/*") if path.is_file())
        text = result.stdout + "".join(file.read_text(errors="replace") for file in files)
        assert [secret for secret in lake.list_secrets() if secret in text] == []
        return result.returncode, result.stdout

    return run


def verify_login(stack_file):
    stack_spec = resolve_stack_spec(stack=stack_file)
    verify_catalog_login(stack_spec.catalog_config, stack_spec.secrets)


def read_cells(directory):
    return runfile.read(directory / "crossberg-out").cells


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"credential": "ci:wrong-secret"}, "token endpoint refused .* invalid_client: <hidden> is wrong"),
        ({"scope": None}, "token endpoint refused .* invalid_scope"),
        ({"credential": None}, r"missing, wrong or expired \(HTTP 401\)"),
        ({"credential": None, "token": "stale-token"}, "Bearer <hidden> is not valid"),
        ({"s3.session-token": None}, "needs its `s3.session-token`"),
        ({"s3.session-token": "wrong-token"}, "session token is invalid"),
        ({"s3.secret-access-key": "wrong-key"}, "secret key is wrong"),
    ],
)
def test_refused_login_is_named(lake, write_stack_file, overrides, expected_message):
    keys = lake.issue_keys().properties
    verify_login(write_stack_file(keys))
    with pytest.raises(UsageError, match=expected_message):
        verify_login(write_stack_file(keys | overrides))


def test_unknown_ca_is_named(lake, backend_config, write_stack_file):
    keys = lake.issue_keys().properties
    with pytest.raises(UsageError, match=r"REST catalog .* set `ca`"):
        verify_login(write_stack_file(keys, ca=None))
    with pytest.raises(UsageError, match=r"store: its certificate is not trusted"):
        verify_login(write_stack_file(keys | {"uri": backend_config.properties["uri"], "credential": None}, ca=None))


def test_expired_session_token_stops_run_and_doctor(lake, write_stack_file, run_cli, tmp_path):
    stack_file = write_stack_file(lake.issue_keys(lifetime=-1).properties, ["trino"])
    for command, expected_code in ("run", 2), ("doctor", 3):
        code, output = run_cli(command, "--stack", stack_file)
        assert (code, "the session token has expired" in output) == (expected_code, True), output
    assert not list(tmp_path.glob("crossberg-out/logs/trino*"))


@pytest.mark.parametrize(
    ("parent", "expected_text"),
    [(PARENT, "accept the login"), ("", "create namespaces only in"), ("typo", "typo does not exist")],
)
def test_doctor_creates_namespace_only_in_permitted_parent(write_stack_file, parent, expected_text):
    (diagnostic,) = check_catalog_login(resolve_stack_spec(stack=write_stack_file(VENDED, parent=parent)))
    assert expected_text in diagnostic.text


def test_inspector_refreshes_token_and_vended_keys(lake, write_stack_file):
    with closing(open_inspector(resolve_stack_spec(stack=write_stack_file(VENDED)).catalog_config)) as inspector:
        entry = inspector.load_entry("shop", "orders")
        lake.token_expiry_times.clear()
        lake.session_keys.clear()
        with pytest.raises(StackError):
            inspector.catalog.store.exists(entry.metadata_location)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("crossberg.inspector.vended_credentials._MAX_AGE_SECONDS", 0)
            assert inspector.catalog.store.exists(entry.metadata_location)


def test_store_is_inaccessible_without_vended_keys(write_stack_file):
    catalog_config = resolve_stack_spec(stack=write_stack_file({})).catalog_config
    with closing(open_inspector(catalog_config)) as inspector, pytest.raises(StackError, match="vended-credentials"):
        inspector.load_entry("shop", "orders")


def test_namespace_of_another_owner_is_not_dropped(write_stack_file, admin_catalog):
    catalog_config = resolve_stack_spec(stack=write_stack_file(VENDED)).catalog_config
    with closing(open_inspector(catalog_config)) as inspector, pytest.raises(StackError, match="did not create it"):
        inspector.drop_namespace("shop")
    assert admin_catalog.table_exists(TABLES[0])


@pytest.fixture
def assert_run_passes(backend_config, admin_catalog, run_cli, tmp_path):
    def assert_passes(stack_file, engines):
        code, output = run_cli("run", *SCENARIOS, "--stack", stack_file)
        assert code == 0, output
        cells = read_cells(tmp_path)
        # Hive cannot create a table in a nested namespace.
        assert [cell.verdict for cell in cells] == [
            "blocked" if (cell.scenario, cell.writer) == (SCENARIOS[0], "hive") else "pass" for cell in cells
        ]
        assert {cell.writer for cell in cells} == set(engines)
        assert admin_catalog.list_namespaces(PARENT) == []
        store = Store(backend_config.warehouse, backend_config.properties)
        directories = store.list_directory(f"{backend_config.warehouse}/{PARENT}")
        assert not [name for name in directories if store.list_directory(f"{backend_config.warehouse}/{PARENT}/{name}")]
        return output

    return assert_passes


@pytest.mark.parametrize("vends_keys", [True, False], ids=["vended", "session"])
def test_libraries_log_in(lake, write_stack_file, assert_run_passes, vends_keys):
    lake.vends_keys, engines = vends_keys, ("pyiceberg", "duckdb")
    stack_file = write_stack_file(VENDED if vends_keys else lake.issue_keys().properties, (*engines, "hive"))
    assert "hive will not run: Iceberg before 1.5 ignores oauth2-server-uri" in assert_run_passes(stack_file, engines)


def test_servers_use_session_token(lake, write_stack_file, assert_run_passes):
    lake.vends_keys, engines = False, ("spark", "trino", "hive")
    lake.addresses["oauth2-server-uri"] = f"{lake.addresses['uri']}/v1/oauth/tokens"  # the only one that Hive can use
    assert_run_passes(write_stack_file(lake.issue_keys().properties, engines), engines)


def test_servers_use_vended_keys(lake, write_stack_file, run_cli, assert_run_passes, tmp_path):
    stack_file = write_stack_file(VENDED, engines := ("spark", "trino"))
    with ExitStack() as cleanup:
        cleanup.callback(run_cli, "down")
        assert run_cli("up", "--stack", stack_file)[0] == 0
        assert_run_passes(stack_file, engines)

        code, output = run_cli("audit", "*.*", "--stack", stack_file, "--out", "crossberg-out")
        assert code == 0, output
        cells = read_cells(tmp_path)
        expected_names = {"shop.orders", "shop.orders#old", "shop.eu#west.50%+tax?", "shop.eu#west.2026.`v1.2[a]`"}
        assert {cell.scenario for cell in cells} == expected_names
        assert [cell.verdict for cell in cells if cell.reader] == ["pass"] * len(TABLES) * len(engines)

        lake.is_client_revoked = True  # otherwise an engine gets a new token
        lake.token_expiry_times.update(dict.fromkeys(lake.token_expiry_times, 0))
        stack = cleanup.enter_context(open_stack(resolve_stack_spec(stack=stack_file), tmp_path / "logs"))
        for engine in engines:
            with closing(open_connection(stack, engine, 60)) as connection:
                failure = connection.execute_command(Command("SELECT * FROM iceberg.shop.orders"))
            assert failure.reason == "infrastructure", failure
            assert [secret for secret in lake.list_secrets() if secret in failure.message] == []
