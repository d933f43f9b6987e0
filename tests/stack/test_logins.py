"""The Kerberos keys of a stack file, and the user name that Presto and Trino are sent."""

import re
import sys

import pytest
import requests
import trino

from crossberg.components.instance import Endpoint
from crossberg.components.kerberos import KerberosLogin
from crossberg.engines.presto_family.session import get_connection_arguments
from crossberg.errors import UsageError
from crossberg.stack import resolve_stack_spec, validate_stack_spec
from crossberg.stack.external import get_ticket_error

CATALOG = '[catalog]\nwarehouse = "/lake"\nproperties.uri = "thrift://Meta.invalid:9083,thrift://b.invalid:9083"\n'
HIVE = f'{CATALOG}[engines.hive]\naddress = "jdbc:hive2://hs2.invalid:10001/sales'
TRINO = f'{CATALOG}[engines.trino]\naddress = "https://trino.invalid"\n'
PRINCIPAL = "hive/_HOST@EXAMPLE.TEST"
KERBEROS_CATALOG = f'{CATALOG}service_principal = "{PRINCIPAL}"\n'


@pytest.fixture
def resolve_text(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")

    def resolve_text(text):
        (tmp_path / "mine.toml").write_text(text)
        return resolve_stack_spec(stack=tmp_path / "mine.toml")

    return resolve_text


@pytest.mark.parametrize(
    ("keys", "principal", "min_qop"),
    [
        (f';principal={PRINCIPAL}"', PRINCIPAL, "auth"),
        (f';Principal= {PRINCIPAL} ;sasl.qop=AUTH-CONF;auth=KERBEROS;"', PRINCIPAL, "auth-conf"),
        ('"\nservice_principal = "hive/_host@EXAMPLE.TEST "\nsasl_qop = "privacy, integrity"', PRINCIPAL, "auth-int"),
        ('"\nservice_principal = "hive/Node.invalid@AD.TEST"', "hive/Node.invalid@AD.TEST", "auth"),
        ('"\nservice_principal = "hive"', "hive/_HOST", "auth"),
        ('"\noptions = { auth = "KERBEROS", kerberos_service_name = "spark" }', "spark/_HOST", "auth"),
    ],
)
def test_engine_login_is_parsed_from_each_form(resolve_text, keys, principal, min_qop):
    access = resolve_text(HIVE + keys).instances[0].access
    assert (access.kerberos, access.options) == (KerberosLogin(principal, "hs2.invalid", min_qop), {})


def test_jdbc_url_selects_the_transport(resolve_text):
    access = resolve_text(f'{HIVE};ssl=true;transportMode=HTTP;httpPath=gateway/hive"').instances[0].access
    assert (access.origin, access.path, access.tls) == ("https://hs2.invalid:10001", "gateway/hive", True)
    access = resolve_text(f'{HIVE};ssl=true;auth=noSasl"').instances[0].access
    assert (access.scheme, access.tls, access.options) == ("hive2", True, {"auth": "NOSASL"})


def test_metastore_login_is_parsed_from_hive_site_properties(resolve_text, tmp_path):
    (tmp_path / "ci.keytab").write_bytes(b"\5\2")
    properties = f'properties.hive.metastore.kerberos.principal = "{PRINCIPAL}"\n'
    client = 'properties."hadoop.rpc.protection" = "privacy"\n[kerberos]\nkeytab = "ci.keytab"\nprincipal = "ci"'
    expected = KerberosLogin(PRINCIPAL, "meta.invalid", "auth-conf", "ci", tmp_path / "ci.keytab")
    assert resolve_text(CATALOG + properties + client).catalog_config.kerberos == expected
    disabled = f"{CATALOG}{properties}properties.hive.metastore.sasl.enabled = false"
    assert resolve_text(disabled).catalog_config.kerberos is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{HIVE};password=hunter2"', "must not contain credentials or other options, such as `password`"),
        (f'{HIVE};hunter2"', "must not contain credentials"),
        (f'{HIVE};transportMode=all"', "invalid `transportMode`; use binary or http"),
        (f'{HIVE};principal=a/b/c"', "not of the form hive/_HOST@EXAMPLE.COM"),
        (f'{HIVE};principal=hive;saslQop=high"', "unknown SASL protection 'high'"),
        (f'{HIVE};saslQop=auth-conf"', "requires `service_principal`"),
        (f'{HIVE};principal=hive;saslQop=auth-conf;transportMode=http"', "HTTP has no SASL protection"),
        (f'{TRINO}service_principal = "trino"\ntoken.env = "SECRET"', "cannot also have `password`, `token`"),
        (f'{TRINO.replace("https", "http")}service_principal = "trino"', "requires the scheme https://"),
        (f'{CATALOG}[engines.spark]\naddress = "sc://a.invalid"\nservice_principal = "a"', "requires the scheme hive2"),
        (f'{TRINO}principal = "trino"', "did you mean `service_principal`"),
        ('[engines.hive]\nservice_principal = "hive"', "requires `address`"),
        ('[kerberos]\nprincipal = "ci"', "crossberg launches the catalog"),
        (f"{CATALOG}properties.hive.metastore.sasl.enabled = true", "need `hive.metastore.kerberos.principal`"),
        (f'{KERBEROS_CATALOG}type = "rest"', "properties.hive.metastore.uris must be thrift://HOST:PORT"),
        (f'{KERBEROS_CATALOG}[kerberos]\nkeytab = "none"', "none, which cannot be read"),
        (f'{KERBEROS_CATALOG}[kerberos]\nkeytab = "mine.toml"', "does not have the binary format of a keytab"),
        (f'{KERBEROS_CATALOG}[kerberos]\nkeytab = "BQIAhunter2"', "not its content"),
    ],
)
def test_invalid_login_is_named_without_secrets(resolve_text, text, message):
    with pytest.raises(UsageError, match=rf"mine\.toml.*{re.escape(message)}") as raised:
        resolve_text(text)
    assert "hunter2" not in str(raised.value)


def test_engine_is_launched_only_if_it_does_not_use_the_kerberos_metastore(resolve_text):
    rest_catalog = f'{KERBEROS_CATALOG}type = "rest"\nproperties.hive.metastore.uris = "thrift://meta.invalid:9083"\n'
    validate_stack_spec(resolve_text(f"{rest_catalog}[engines.spark]"))
    for catalog, engine in (KERBEROS_CATALOG, "spark"), (rest_catalog, "hive"):
        with pytest.raises(UsageError, match=f"cannot launch {engine} on a metastore that requires Kerberos"):
            validate_stack_spec(resolve_text(f"{catalog}[engines.{engine}]"))


def test_missing_library_is_named(resolve_text, monkeypatch):
    monkeypatch.setitem(sys.modules, "gssapi", None)
    message = get_ticket_error(resolve_text(f'{TRINO}service_principal = "trino"'))
    assert re.match("cannot log in to trino: Kerberos needs the Python package gssapi .* `kerberos` extra", message)


class TrinoAdapter(requests.adapters.HTTPAdapter):
    """Answers in place of the network, and records the user of each request."""

    def __init__(self, requires_user):
        super().__init__()
        self.requires_user, self.users = requires_user, []

    def send(self, request, **_):
        assert request.headers["Authorization"] == "Bearer hunter2"
        self.users.append(request.headers.get("X-Trino-User"))
        response = requests.Response()
        response.request, response.connection = request, self
        response.status_code, response._content = 200, b'{"id": "1", "infoUri": "", "stats": {}}'
        if self.requires_user and not self.users[-1]:
            response.status_code = 401
            response._content = b"Basic authentication or X-Trino-Original-User or X-Trino-User must be sent"
        return response


@pytest.mark.parametrize(
    ("user", "is_behind_gateway", "expected"),
    [("", False, [None, None]), ('user = "me"', False, ["me", "me"]), ("", True, [None, "crossberg", "crossberg"])],
)
def test_trino_with_a_token_is_sent_a_user_only_if_one_is_set_or_required(
    resolve_text, user, is_behind_gateway, expected
):
    stack_spec = resolve_text(f'{TRINO}token.env = "SECRET"\n{user}')
    endpoint = Endpoint(stack_spec.instances[0], "trino.invalid", 443, "iceberg", stack_spec.catalog_config)
    adapter, http_session = TrinoAdapter(is_behind_gateway), requests.Session()
    http_session.mount("https://", adapter)
    connection = trino.dbapi.Connection(**get_connection_arguments(endpoint, trino.auth), http_session=http_session)
    for _ in range(2):
        connection.cursor().execute("SELECT 1")
    assert adapter.users == expected
