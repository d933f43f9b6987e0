"""Valid and invalid stack files."""

import socket
import textwrap

import pytest

from crossberg import shipped
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import ConnectionConfig
from crossberg.errors import UsageError
from crossberg.stack.config.members import get_build, get_builtin_settings, get_members
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.lifecycle import open_stack

EXTERNAL_CATALOG = '[catalog]\nwarehouse = "/lake"\nproperties.uri = "thrift://127.0.0.1:9083"\n'
TRINO = f'{EXTERNAL_CATALOG}[engines.trino]\naddress = "https://127.0.0.1"\n'
# Backward compatibility: every later release must parse this file identically.
EVERY_KEY = """
    compose = "compose.yaml"

    [catalog]
    type = "rest"
    storage = "s3"
    warehouse = "s3://lake/scratch/"
    properties = { uri = "http://catalog:8181", s3.path-style-access = true, token = { env = "ONE" } }

    [engines.spark]
    versions = { spark = "3.5.7" }
    unset = ["spark.sql.extensions"]
    settings = { spark.sql.shuffle.partitions = 2, "spark.memory.fraction" = 0.50, "spark.jars" = ["a", "b"] }

    [engines.trino]
    address = "https://trino:8443/"
    catalog = "lake"
    versions = { trino = 470 }
    token = { env = "TWO" }
    options = { extra_credential = [["key", { env = "ONE" }]], request_timeout = 9 }

    [engines.hive]
    address = "jdbc:hive2://hive"
    ca = "ca.pem"
    user = "ci"
    password = { env = "TWO" }
"""


@pytest.fixture
def resolve_text(tmp_path):
    def resolve_text(text, *arguments, **options):
        (tmp_path / "mine.toml").write_text(textwrap.dedent(text), encoding="utf-8")
        return resolve_stack_spec(*arguments, stack=tmp_path / "mine.toml", **options)

    return resolve_text


def test_every_key_is_parsed(resolve_text, tmp_path, monkeypatch):
    monkeypatch.setenv("ONE", "first-secret")
    monkeypatch.setenv("TWO", "second-secret")
    for name in ("compose.yaml", "ca.pem"):
        (tmp_path / name).touch()
    stack_spec = resolve_text(EVERY_KEY)
    spark, trino, hive = stack_spec.instances
    properties = {"uri": "http://catalog:8181", "s3.path-style-access": "true", "token": "first-secret"}
    assert stack_spec.catalog_config == CatalogConfig("rest", "s3", "s3://lake/scratch", properties)
    assert stack_spec.compose == tmp_path / "compose.yaml"
    assert (spark.versions["spark"], spark.unset) == ("3.5.7", ("spark.sql.extensions",))
    assert spark.settings == {"spark.sql.shuffle.partitions": "2", "spark.memory.fraction": "0.50", "spark.jars": "a,b"}
    options = {"extra_credential": [["key", "first-secret"]], "request_timeout": 9}
    assert trino.access == ConnectionConfig("https", "trino", 8443, tls=True, token="second-secret", options=options)
    assert (trino.catalog, trino.versions) == ("lake", {"trino": "470"})
    assert hive.access == ConnectionConfig("hive2", "hive", 10000, "", True, tmp_path / "ca.pem", "ci", "second-secret")
    assert get_members(stack_spec) == (spark,)
    assert {"first-secret", "second-secret"} <= set(stack_spec.secrets)
    assert "-secret" not in repr(stack_spec)


@pytest.mark.parametrize("file", sorted((shipped.FIXTURES / "stacks").glob("*.toml")), ids=lambda file: file.name)
def test_example_stack_files_are_valid(file, monkeypatch):
    for name in ("SPARK_TOKEN", "TRINO_PASSWORD", "HIVE_PASSWORD"):
        monkeypatch.setenv(name, "anything")
    assert not resolve_stack_spec(stack=file).uses_builtin_config


def test_tuning_false_omits_only_the_tuning_and_keeps_shipped_findings(resolve_text):
    specs = [resolve_text(f"[engines.spark]\ntuning = {value}") for value in ("true", "false")]
    tuned, untuned = (get_builtin_settings(spec.instances[0], get_build(spec.instances[0], spec)) for spec in specs)
    assert "spark.sql.shuffle.partitions" in tuned.keys() - untuned.keys()
    assert untuned["spark.sql.extensions"] == tuned["spark.sql.extensions"]
    assert specs[1].uses_builtin_config


def test_version_only_file_uses_builtin_config(resolve_text):
    stack_spec = resolve_text('[catalog]\nversions.metastore = "3.1.3"\n[engines.trino]\nversions.trino = 476')
    assert stack_spec.uses_builtin_config
    assert [member.versions for member in get_members(stack_spec)] == [{"metastore": "3.1.3"}, {"trino": "476"}]


def test_flags_override_managed_components(resolve_text):
    stack_spec = resolve_text(
        "[engines.trino]\nversions.trino = 476\n[engines.spark]", ["trino"], ["trino=483"], catalog="rest"
    )
    assert ([instance.versions for instance in stack_spec.instances], stack_spec.catalog) == (
        [{"trino": "483"}],
        "rest",
    )


def test_unselected_engine_requires_no_password(resolve_text):
    assert (
        resolve_text(f'{TRINO}token = {{ env = "NOT_SET" }}\n[engines.spark]', ["spark"]).instances[0].name == "spark"
    )


def test_bom_and_crlf_are_accepted(resolve_text):
    assert resolve_text("\ufeff" + TRINO.replace("\n", "\r\n")) == resolve_text(TRINO)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[catalogue]", "unknown field `catalogue`; did you mean `catalog`"),
        ('[catalog]\nwarehose = "/a"', "unknown field `warehose`.*did you mean `warehouse`"),
        ('[engines.trino]\nadress = "x"', r"\[engines.trino\].*`adress`; did you mean `address`"),
        (f'{TRINO}token = {{ evn = "A" }}', "`evn`.*did you mean `env`"),
        ("[engines.trnio]", "unknown engine `trnio`; did you mean `trino`"),
        ("[trino]", "did you mean `engines.trino`"),
        ('[catalog]\ntype = ""', "unknown type ``; there are `hive`, `hadoop`"),
        ('[catalog]\ntype = "hiev"', "unknown type `hiev`; did you mean `hive`"),
        ('[engines.spark]\nversions.iceberg = "1"', "`iceberg`; did you mean `spark-iceberg`"),
        ('[engines.spark]\nunset = ["spark.sql.extension"]', "did you mean `spark.sql.extensions`"),
        ('[engines.spark]\ncatalog = "a; DROP"', "catalog"),
        ("[engines.trino]\nuser = 'me'", "requires `address`"),
        ('[engines.trino]\naddress = "http://127.0.0.1"', "must specify the `warehouse`"),
        ('[catalog]\nwarehouse = "/a"', "is missing `uri`"),
        (f'{EXTERNAL_CATALOG}[engines.trino]\naddress = "127.0.0.1:8080"', "must be http://HOST:PORT or https://"),
        (f'{EXTERNAL_CATALOG}[engines.hive]\naddress = "sc://127.0.0.1"', "must be hive2://HOST:PORT"),
        (f'{EXTERNAL_CATALOG}[engines.hive]\naddress = "hive2://127.0.0.1:port"', "must be hive2://HOST:PORT"),
        (
            f'{EXTERNAL_CATALOG}[engines.spark]\naddress = "sc://127.0.0.1/;token=hunter2"',
            "must not contain credentials",
        ),
        (
            f'{EXTERNAL_CATALOG}[engines.trino]\naddress = "https://me:hunter2@127.0.0.1"',
            "must not contain credentials",
        ),
        (f"{TRINO}tuning = false", "`tuning`, which is not allowed with `address`"),
        (f'{TRINO}user = "me"\npassword = "hunter2"', "from the environment"),
        (f'{TRINO}token = {{ env = "hunter2!" }}', "must be the name of an environment variable"),
        (f'{TRINO}token = {{ env = "NOT_SET" }}', "NOT_SET, which is not set"),
        (TRINO.replace("https", "http") + 'token = { env = "PATH" }', "requires the address scheme https://"),
        (f'{TRINO}ca = "none.pem"', "none.pem, which is not a file"),
        ("# nothing", "describes no stack"),
        ("[engines.trino\n", ":1: "),
    ],
)
def test_error_names_file_and_omits_secrets(resolve_text, text, message):
    with pytest.raises(UsageError, match=rf"mine\.toml.*{message}") as raised:
        resolve_text(text)
    assert "hunter2" not in str(raised.value)


def test_flags_cannot_override_external_components(resolve_text):
    with pytest.raises(UsageError, match="cannot change"):
        resolve_text(TRINO, catalog="rest")
    with pytest.raises(UsageError, match="not among the launched engines"):
        resolve_text(TRINO, use=["trino=476"])
    with pytest.raises(UsageError, match="has no engine hive; it has trino"):
        resolve_text(TRINO, ["hive"])


def test_unreachable_catalog_is_reported_before_launch(resolve_text, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        stack_spec = resolve_text(EXTERNAL_CATALOG.replace("9083", str(port)))
        with (
            pytest.raises(UsageError, match=f"the catalog is unreachable at 127.0.0.1:{port}"),
            open_stack(stack_spec, tmp_path),
        ):
            pass


@pytest.mark.parametrize(
    ("catalog", "cause"),
    [
        ('warehouse = "s3://[bad"', "warehouse is not a valid URI"),
        ('warehouse = "~no-such-user/lake"', "is not a valid path"),
        ('warehouse = "/lake"\nproperties.uri = "thrift://[bad"', "properties.uri is not a valid URI"),
        ('warehouse = "/lake"\nproperties.uri = "thrift://127.0.0.1:port"', "properties.uri is not a valid URI"),
        ('warehouse = "/lake"\nproperties.uri = "thrift://a..b:9083"', "properties.uri is not a valid URI"),
    ],
)
def test_malformed_location_is_a_usage_error(resolve_text, catalog, cause):
    with pytest.raises(UsageError, match=cause):
        resolve_text(f"[catalog]\n{catalog}")


def test_hive2_password_needs_tls_or_loopback(resolve_text, monkeypatch):
    monkeypatch.setenv("PASSWORD", "first-secret")
    hive = f'{EXTERNAL_CATALOG}[engines.hive]\nuser = "ci"\npassword.env = "PASSWORD"\n'
    with pytest.raises(UsageError, match=r"would be sent unencrypted to hive\.invalid"):
        resolve_text(f'{hive}address = "hive2://hive.invalid"')
    for address in ('"hive2://hive.invalid"\ntls = true', '"hive2://localhost"', '"hive2://[::1]"'):
        assert resolve_text(f"{hive}address = {address}").instances[0].access.password == "first-secret"
