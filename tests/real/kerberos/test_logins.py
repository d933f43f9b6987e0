"""Logins to a real metastore and real engines that require Kerberos."""

import base64
import hmac
import json
import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from crossberg.connection import open_connection
from crossberg.engines.dialect import Command
from crossberg.errors import UsageError
from crossberg.executor import verify_logins
from crossberg.results import runfile
from crossberg.stack import open_stack, resolve_stack_spec

from .realm import REALM
from .servers import Cluster

pytestmark = [pytest.mark.engines, pytest.mark.slow]

METASTORE_LOGIN = f'service_principal = "hive/_HOST@{REALM}"\nsasl_qop = "privacy"'
SCENARIO = """
from crossberg import scenario

@scenario("ours/rows", feature="insert", filters=0)
def rows(t):
    t.create("id int")
    for number in range({commit_count}):
        t.insert((number,))
"""


@dataclass
class Client:
    """A user of the cluster, with a keytab, and a credential cache that starts empty."""

    cluster: Cluster
    directory: Path
    principal: str

    @property
    def keytab(self):
        return self.cluster.realm.directory / f"{self.principal}.keytab"

    @property
    def keytab_table(self):
        return f'[kerberos]\nkeytab = "{self.keytab}"'

    def create_ticket(self):
        self.cluster.realm.create_ticket_cache(self.principal, self.keytab, self.directory / "ticket")

    def create_expired_ticket(self, name="ticket"):
        cache = self.cluster.realm.create_ticket_cache(self.principal, self.keytab, self.directory / name, "5s")
        while subprocess.run(["klist", "-s", cache]).returncode == 0:
            time.sleep(0.5)

    def format_engine_table(self, name, login=None):
        """Return the table for the instance `name`. Each has another of the forms that users write."""
        address = f"localhost:{self.cluster.ports[name]}"
        url = f"jdbc:hive2://{address}/default;principal=hive/_HOST@{REALM}"
        https = f'address = "https://{address}"\nca = "{self.cluster.certificate}"\n'
        keys = {
            "hive": f'address = "{url};saslQop=auth-int"',
            "hive-http": f'address = "{url};transportMode=http;httpPath=cliservice"',
            "spark": f'address = "hive2://{address}"\noptions.auth = "KERBEROS"',
            "presto": f'{https}service_principal = "presto/localhost@{REALM}"',
            "trino": https + ('service_principal = "trino"' if login is None else login),
        }
        return f"[engines.{name.partition('-')[0]}]\n{keys[name]}"

    def write_stack_file(self, *tables, name="stack.toml", metastore_login=METASTORE_LOGIN):
        uri = f"thrift://localhost:{self.cluster.ports['metastore']}"
        catalog = f'[catalog]\nwarehouse = "{self.cluster.warehouse}"\nproperties.uri = "{uri}"\n{metastore_login}'
        (self.directory / name).write_text("\n".join([catalog, *tables]))
        return self.directory / name

    def start_command(self, *arguments):
        command = [sys.executable, "-m", "crossberg", *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run_command(self, *arguments):
        process = self.start_command(*arguments)
        output = " ".join(process.communicate()[0].split())
        return process.returncode, output

    def read_cells(self):
        return runfile.read(self.directory / "crossberg-out").cells


@pytest.fixture
def client(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/ticket")
    monkeypatch.setenv("CROSSBERG_REDUCE", "0")
    (tmp_path / "ours.py").write_text(SCENARIO.format(commit_count=2))
    principal = f"user_{os.urandom(4).hex()}"
    cluster.realm.create_keytab(principal, principal)
    return Client(cluster, tmp_path, principal)


def get_login_error(stack_file):
    with pytest.raises(UsageError) as raised:
        verify_logins(resolve_stack_spec(stack=stack_file))
    return str(raised.value)


def query_value(stack_file, engine, query):
    with (
        open_stack(resolve_stack_spec(stack=stack_file), stack_file.parent / "logs") as stack,
        closing(open_connection(stack, engine, 300)) as connection,
    ):
        ((value,),) = connection.execute_command(Command(query)).rows
    return value


def create_token(key, subject, expiry):
    def encode_part(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=")

    parts = ({"alg": "HS256"}, {"sub": subject, "exp": expiry})
    content = b".".join(encode_part(json.dumps(part).encode()) for part in parts)
    return (content + b"." + encode_part(hmac.digest(key, content, "sha256"))).decode()


@pytest.mark.parametrize(
    ("uses_keytab", "names"),
    [(False, ["hive", "trino"]), (True, ["hive-http", "presto", "spark"])],
    ids=["ticket", "keytab"],
)
def test_scenario_passes_on_engines_that_require_kerberos(client, uses_keytab, names):
    if not uses_keytab:
        client.create_ticket()
    stack_file = client.write_stack_file(*map(client.format_engine_table, names), client.keytab_table * uses_keytab)
    exit_code, output = client.run_command("run", "ours.py", "--stack", stack_file, "--deadline", 300)

    assert exit_code == 0, output
    assert [cell.verdict for cell in client.read_cells()] == ["pass"] * (len(names) * (len(names) + 1))
    assert (client.directory / "ticket").exists() != uses_keytab
    files = [path.read_text() for path in (client.directory / "crossberg-out").rglob("*") if path.is_file()]
    assert [text for text in (output, *files) if "Negotiate " in text] == []


def test_protected_messages_can_exceed_the_default_sasl_buffer(client):
    stack_file = client.write_stack_file(client.format_engine_table("hive"), client.keytab_table)
    text = "x" * 200_000
    assert query_value(stack_file, "hive", f"SELECT '{text}'") == text


def test_trino_takes_the_user_from_the_principal(client):
    stack_file = client.write_stack_file(client.format_engine_table("trino"), client.keytab_table)
    assert query_value(stack_file, "trino", "SELECT current_user") == f"{client.principal}@{REALM}"


def test_trino_takes_the_user_from_a_token_until_it_expires(client, monkeypatch):
    table = client.format_engine_table("trino", 'token = { env = "TOKEN" }')
    stack_file = client.write_stack_file(table, client.keytab_table)
    monkeypatch.setenv("TOKEN", create_token(client.cluster.jwt_key, "analyst", int(time.time()) + 3600))
    assert query_value(stack_file, "trino", "SELECT current_user") == "analyst"

    monkeypatch.setenv("TOKEN", create_token(client.cluster.jwt_key, "analyst", 1))
    message = get_login_error(stack_file)
    assert "refused the login" in message
    assert os.environ["TOKEN"] not in message


def test_missing_and_expired_tickets_are_named(client):
    stack_file = client.write_stack_file(client.format_engine_table("trino"))
    assert "cannot log in to the metastore: there is no Kerberos ticket" in get_login_error(stack_file)
    client.create_expired_ticket()
    assert "the Kerberos ticket has expired. Run `kinit`" in get_login_error(stack_file)
    assert client.run_command("run", "ours.py", "--stack", stack_file)[0] == 2
    exit_code, output = client.run_command("doctor", "--stack", stack_file)
    assert (exit_code, "the Kerberos ticket has expired" in output) == (3, True), output


def test_wrong_client_principal_and_outdated_keytab_are_named(client):
    client.create_ticket()
    assert "no Kerberos ticket for nobody" in get_login_error(
        client.write_stack_file('[kerberos]\nprincipal = "nobody"')
    )
    stack_file = client.write_stack_file(client.keytab_table, 'principal = "nobody"')
    assert f"{client.keytab} gives no Kerberos ticket for nobody" in get_login_error(stack_file)
    client.cluster.realm.create_keytab("newer", client.principal)
    assert f"{client.keytab} gives no Kerberos ticket" in get_login_error(client.write_stack_file(client.keytab_table))


@pytest.mark.parametrize(
    ("login", "expected"),
    [
        (f'service_principal = "hvie/localhost@{REALM}"', f"ticket for the service principal hvie/localhost@{REALM}"),
        (f'service_principal = "trino/_HOST@{REALM}"', "did not accept a Kerberos login to trino/_HOST"),
        ("", "If it requires Kerberos, set [catalog] service_principal"),
    ],
)
def test_wrong_metastore_principal_is_named(client, login, expected):
    assert expected in get_login_error(client.write_stack_file(client.keytab_table, metastore_login=login))


@pytest.mark.parametrize(
    ("name", "valid", "invalid", "expected"),
    [
        ("hive", "principal=hive", "principal=trino", "refused the login"),
        ("hive", "auth-int", "auth-conf", "offers no SASL protection of auth-conf"),
        ("hive", f";principal=hive/_HOST@{REALM};saslQop=auth-int", "", "requires Kerberos; set `service_principal`"),
        ("hive-http", "principal=hive", "principal=trino", "refused the login"),
        ("trino", 'principal = "trino"', 'principal = "hive"', "refused the login"),
    ],
)
def test_login_that_an_engine_refuses_is_named(client, name, valid, invalid, expected):
    table = client.format_engine_table(name).replace(valid, invalid)
    assert expected in get_login_error(client.write_stack_file(table, client.keytab_table))


def test_upgrade_names_a_refused_login_of_the_new_side_before_the_old_side_runs(client):
    client.create_ticket()
    client.write_stack_file(client.format_engine_table("trino"), name="old.toml")
    client.write_stack_file(client.format_engine_table("trino", 'service_principal = "hive"'), name="new.toml")
    exit_code, output = client.run_command("upgrade", "ours.py", "--from", "old.toml", "--to", "new.toml")
    assert exit_code == 2, output
    assert "--to new.toml: trino at localhost" in output
    assert list(client.directory.rglob("run.jsonl")) == []


def test_ticket_that_expires_during_a_run_blames_no_engine(client):
    client.create_expired_ticket("expired")
    client.create_ticket()
    stack_file = client.write_stack_file(client.format_engine_table("trino"))
    (client.directory / "ours.py").write_text(SCENARIO.format(commit_count=40))
    run = client.start_command("run", "ours.py", "--stack", stack_file, "--deadline", 300)
    warehouse = Path(client.cluster.warehouse.removeprefix("file://"))
    while run.poll() is None and not list(warehouse.glob("crossberg_*/*/data")):
        time.sleep(0.1)
    (client.directory / "expired").replace(client.directory / "ticket")
    output = run.communicate()[0]

    assert run.returncode == 3, output
    assert {cell.verdict for cell in client.read_cells()} == {"unknown"}
    assert "the Kerberos ticket has expired" in " ".join(output.split())
    assert list(warehouse.glob("crossberg_*")) == []
