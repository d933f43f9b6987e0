import json
from urllib.parse import quote

import pytest

from crossberg.redaction import REDACTED, find_secrets, redact_secrets

SECRET = 'p@ss/w0rd+"é"&more'


@pytest.mark.parametrize("echo", [SECRET, quote(SECRET, safe=""), json.dumps(SECRET)[1:-1], SECRET[:12]])
def test_escaped_or_truncated_secret_is_redacted(echo):
    assert redact_secrets(f"first\nlogin={echo}\nlast", (SECRET,)) == f"first\nlogin={REDACTED}\nlast"


def test_secret_fragments_are_redacted():
    assert redact_secrets("client_secret=0123456789&scope=x", ("me:0123456789",)) == f"client_secret={REDACTED}&scope=x"


def test_short_secret_matches_only_whole_words():
    assert (
        redact_secrets("org.apache.hive.X: archives refused hive.", ("hive",))
        == f"org.apache.hive.X: archives refused {REDACTED}."
    )


def test_secrets_are_found_by_name_and_position():
    secret_settings = {
        "spark.hadoop.fs.s3a.secret.key": "a",
        "catalog/s3.aws-secret-key": "b",
        "javax.jdo.option.ConnectionPassword": "c",
        "s3.session-token": "d",
        "credential": "e",
        "http_headers": {"Authorization": "f"},
        "url": "jdbc:postgresql://db/lake?user=me&password=g&ssl=true",
        "proxy": "http://me:h@proxy:3128",
        "AWS_SECRET_ACCESS_KEY": "i",
        "fs.azure.account.key.lake.dfs.core.windows.net": "j",
        "extra_credential": [["key", "k"]],
    }
    public_settings = {
        "token-refresh-enabled": "true",
        "fs.s3a.aws.credentials.provider": "a.B",
        "uri": "thrift://host:9083",
    }
    assert set(find_secrets(secret_settings)) >= set("abcdefghijk")
    assert list(find_secrets(public_settings)) == []


@pytest.mark.parametrize(
    "name",
    [
        "adls.sas-token.lake.dfs.core.windows.net",
        "adls.connection-string",
        "adls.connection-string.lake",
        "adls.auth.shared-key.account.key",
        "spark.hadoop.fs.azure.sas.container.lake.blob.core.windows.net",
        "fs.azure.sas.fixed.token.lake.dfs.core.windows.net",
        "fs.azure.account.oauth2.client.secret.lake.dfs.core.windows.net",
        "AZURE_STORAGE_CONNECTION_STRING",
    ],
)
def test_azure_secret_names_are_known(name):
    assert list(find_secrets({name: "value"})) == ["value"]


@pytest.mark.parametrize("name", ["adls.sas-token-expires-at-ms.lake", "fs.azure.sas.token.provider.type"])
def test_azure_settings_about_secrets_are_not_secret(name):
    assert list(find_secrets({name: "value"})) == []
