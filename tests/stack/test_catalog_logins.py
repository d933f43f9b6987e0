"""Login settings of a user's catalog, and what each launched engine gets from them."""

import runpy
import ssl
from pathlib import Path

import certifi
import pytest

from crossberg.components.backends import CA_BUNDLE, CatalogConfig, fill_templates
from crossberg.components.instance import Instance
from crossberg.components.logins import get_login
from crossberg.components.namespaces import join_name, split_name
from crossberg.errors import UsageError
from crossberg.redaction import encode_basic_auth, redact_secrets
from crossberg.stack.config.resolver import resolve_stack_spec

create_certificate = runpy.run_path(str(Path(__file__).parents[1] / "real/tls_proxies.py"))["create_certificate"]

OAUTH2 = {"credential": "ci:secret", "oauth2-server-uri": "https://127.0.0.1:2/token", "scope": "lake"}
VENDED = {"header.X-Iceberg-Access-Delegation": "vended-credentials"}
SESSION_KEYS = {"s3.access-key-id": "id", "s3.secret-access-key": "key", "s3.session-token": "session"}


@pytest.fixture
def resolve_catalog(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSBERG_CACHE", str(tmp_path / "cache"))

    def resolve(lines="", properties=None, catalog_type="rest"):
        entries = "".join(f'"{key}" = "{value}"\n' for key, value in (properties or {}).items())
        (file := tmp_path / "stack.toml").write_text(
            f'[catalog]\ntype = "{catalog_type}"\nwarehouse = "s3://lake"\n{lines}\n'
            f'[catalog.properties]\nuri = "https://127.0.0.1:1"\n{entries}'
        )
        return resolve_stack_spec(stack=file)

    return resolve


def count_certificates(file):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(file)
    return context.cert_store_stats()["x509"]


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_ca_is_added_to_public_authorities(resolve_catalog, tmp_path, encoding):
    pem = create_certificate(tmp_path, "private")
    text = pem.read_text() + pem.with_suffix(".key").read_text()
    (tmp_path / "saved.pem").write_bytes(text.replace("\n", " \r\n").encode(encoding))
    bundle = Path(resolve_catalog('ca = "saved.pem"').catalog_config.properties[CA_BUNDLE])
    assert bundle.read_text().startswith(pem.read_text())
    assert "PRIVATE KEY" not in bundle.read_text()
    assert count_certificates(bundle) > count_certificates(certifi.where())


@pytest.mark.parametrize(
    ("lines", "properties", "expected_message"),
    [
        ('ca = "missing.pem"', {}, r"missing\.pem: No such file"),
        ("", {CA_BUNDLE: "stack.toml"}, "has no PEM certificate"),
        ('parent_namespace = "a..b"', {}, "parent_namespace is 'a..b'"),
        ("", {"s3.session-token": "session"}, "no `s3.access-key-id`"),
        ("", {"auth.type": "oauth2"}, "no `auth.oauth2.client_id`"),
        ("", {"ssl.client.cert": "missing.pem"}, "which is not a file"),
    ],
)
def test_invalid_login_is_rejected(resolve_catalog, lines, properties, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        resolve_catalog(lines, properties)


def test_parent_namespace_requires_rest_catalog(resolve_catalog):
    with pytest.raises(UsageError, match="requires type rest, not hive"):
        resolve_catalog('parent_namespace = "team"', catalog_type="hive")


def test_oauth2_auth_manager_becomes_credential(resolve_catalog):
    options = {"client_id": "ci", "client_secret": "secret", "token_url": OAUTH2["oauth2-server-uri"], "scope": "lake"}
    properties = {"auth.type": "oauth2"} | {f"auth.oauth2.{key}": value for key, value in options.items()}
    assert resolve_catalog("", properties).catalog_config == resolve_catalog("", OAUTH2).catalog_config


@pytest.mark.parametrize(
    ("properties", "expected_reason"),
    [
        (OAUTH2, "ignores oauth2-server-uri"),
        (OAUTH2 | {"oauth2-server-uri": "https://127.0.0.1:1/v1/oauth/tokens"}, None),
        (VENDED, "cannot use vended credentials"),
        (VENDED | SESSION_KEYS, None),
    ],
)
def test_hive_is_left_out_only_if_it_cannot_log_in(resolve_catalog, properties, expected_reason):
    absent = resolve_catalog("", properties).absent
    assert absent.keys() == ({"presto", "hive"} if expected_reason else {"presto"})
    assert (expected_reason or "") in absent.get("hive", "")


@pytest.mark.parametrize(("version", "has_exchange_setting"), [("476", False), ("483", True)])
def test_trino_gets_only_settings_of_its_version(resolve_catalog, version, has_exchange_setting):
    catalog_config = resolve_catalog("", OAUTH2 | SESSION_KEYS).catalog_config
    login = get_login(Instance("trino", "trino", {"trino": version}), catalog_config)
    assert login.settings["catalog/iceberg.rest-catalog.oauth2.scope"] == "lake"
    assert ("catalog/iceberg.rest-catalog.oauth2.token-exchange-enabled" in login.settings) == has_exchange_setting
    assert login.environment["AWS_SESSION_TOKEN"] == "session"
    assert "catalog/s3.aws-access-key" in login.unset


def test_presto_has_rest_catalog_from_0_288():
    reasons = [
        get_login(Instance("presto", "presto", {"presto": version}), CatalogConfig("rest", "file", "")).unable
        for version in ("0.287", "0.288")
    ]
    assert reasons == ["the Iceberg connector of Presto 0.287 has no REST catalog", ""]


def test_wildcard_template_is_repeated_for_each_value():
    values = {"header.A": "1", "header.B": "2", "uri": "3"}
    assert fill_templates({"c/header.*": "${header.*}"}, values) == {"c/header.A": "1", "c/header.B": "2"}


@pytest.mark.parametrize("levels", [("a", "b"), ("a.b", "c"), ("`a`", ' "b', "c` d"), ("orders#old", "50%")])
def test_name_levels_round_trip(levels):
    assert split_name(join_name(levels)) == levels


@pytest.mark.parametrize(
    "template",
    [
        "Authorization: Bearer {}",
        '{{"access_token": "{}"}}',
        "{{s3.session-token={}, a=b}}",
        "'s3.secret-access-key': '{}'",
        "<Token-0>{}</Token-0>",
        "?X-Amz-Security-Token={}&a=b",
    ],
)
def test_issued_secret_is_redacted_by_context(template):
    assert redact_secrets(template.format("Fw+oG/ZXIvYXdz=="), ("other",)) == template.format("<hidden>")


def test_credential_is_redacted_as_basic_auth():
    assert redact_secrets(f"Basic {encode_basic_auth('ci', 'secret')}", ("ci:secret",)) == "Basic <hidden>"
