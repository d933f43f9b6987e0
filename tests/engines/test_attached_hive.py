"""The statements sent to an external Hive when a session opens."""

from types import SimpleNamespace

import pytest

from crossberg.audit.row_sources import EngineRowSource
from crossberg.components.backends import CatalogConfig
from crossberg.components.instance import ConnectionConfig, Endpoint, Instance
from crossberg.engines.client import EngineError, Result
from crossberg.engines.hive import client
from crossberg.engines.hive.dialect import DIALECT
from crossberg.engines.scene import Unaskable
from crossberg.model.checksums import ColumnProjection
from crossberg.plan.parser import parse_type
from crossberg.plan.types import ListOf

OVERLAY = "CREATE EXTERNAL TABLE t TBLPROPERTIES ('iceberg.catalog'='iceberg')"
URI = "http://catalog.invalid"


@pytest.fixture
def statements(monkeypatch):
    sent = []

    class RecordingSession:
        def __init__(self, config):
            pass

        def execute(self, text):
            sent.append(text)
            return Result()

    monkeypatch.setattr(client, "HiveServerSession", RecordingSession)
    return sent


def connect_hive(properties, settings, redacted_values=(), zone="UTC"):
    instance = Instance("hive", "hive", {"hive": "3.1.3"}, settings, access=ConnectionConfig("hive2", "127.0.0.1", 0))
    catalog_config = CatalogConfig("rest", "file", "file:///lake", {"uri": URI} | properties)
    endpoint = Endpoint(
        instance, "127.0.0.1", 0, "iceberg", catalog_config, settings=settings, redacted_values=redacted_values
    )
    return client.connect(endpoint, zone)


@pytest.mark.parametrize(
    ("key", "value"),
    [("token", "hunter2"), ("credential", "me:hunter2"), ("uri", "http://me:hunter2@a"), ("warehouse", "env-hunter2")],
)
def test_catalog_secret_is_not_sent_and_overlays_are_blocked(statements, key, value):
    hive = connect_hive({key: value}, {}, redacted_values=("env-hunter2",))
    with pytest.raises(Unaskable, match=f"which lack catalog/{key}$"):
        hive.execute(OVERLAY, "sql")
    assert "hunter2" not in "".join(statements)


def test_secret_in_engine_settings_is_sent(statements):
    connect_hive({"token": "hunter2"}, {"catalog/token": "for-hive"}).execute(OVERLAY, "sql")
    assert {f"SET iceberg.catalog.iceberg.uri={URI}", "SET iceberg.catalog.iceberg.token=for-hive"} < set(statements)
    assert "hunter2" not in "".join(statements)


def restrict_server(monkeypatch, server_zone):
    """Make the server forbid every SET, and answer each query with a timestamp in `server_zone`."""

    class RestrictedSession:
        def __init__(self, config):
            pass

        def execute(self, text):
            if text.startswith("SET") and "=" in text:
                raise EngineError(f"Cannot modify {text[4:].partition('=')[0]} at runtime. It is not in list of params")
            return Result(rows=[[f"2000-01-01 00:00:00.0 {server_zone}"]] if text.startswith("SELECT") else [])

    monkeypatch.setattr(client, "HiveServerSession", RestrictedSession)


@pytest.mark.parametrize(
    ("server_zone", "zone", "expected_blocked"),
    [
        ("Etc/UTC", "UTC", []),
        ("Asia/Tokyo", "Asia/Tokyo", []),
        ("Asia/Tokyo", "UTC", ["SELECT t", "CREATE TABLE t (t TIMESTAMP WITH LOCAL TIME ZONE)"]),
        ("UTC", "Asia/Tokyo", ["DROP TABLE t", "SELECT t", "CREATE TABLE t (t TIMESTAMP WITH LOCAL TIME ZONE)"]),
    ],
)
def test_forbidden_time_zone_blocks_only_dependent_statements(monkeypatch, server_zone, zone, expected_blocked):
    restrict_server(monkeypatch, server_zone)
    hive, reasons = connect_hive({}, {}, zone=zone), {}
    for text in ("DROP TABLE t", "SELECT t", "CREATE TABLE t (t TIMESTAMP WITH LOCAL TIME ZONE)"):
        try:
            hive.execute(text, "sql")
        except Unaskable as error:
            reasons[text] = str(error)
    assert list(reasons) == expected_blocked
    assert all("cannot set hive.local.time.zone" in reason for reason in reasons.values())


def test_forbidden_setting_of_the_stack_file_fails_the_session(monkeypatch):
    restrict_server(monkeypatch, "UTC")
    with pytest.raises(EngineError, match=r"cannot set hive\.x, because .*confwhitelist\.append"):
        connect_hive({}, {"hive.x": "1"})


def render_projection(dialect, type_):
    return dialect.lossless("c", type_)


def render_checksum(dialect, type_):
    source = EngineRowSource(SimpleNamespace(dialect=dialect), "t")
    return source.render_checksum([ColumnProjection(("c",), type_, shallow=isinstance(type_, ListOf))])


@pytest.mark.parametrize(
    ("render_expression", "type_name", "is_protected"),
    [
        (render_projection, "struct<b: binary>", True),
        (render_checksum, "struct<b: int>", True),
        (render_checksum, "list<int>", True),
        (render_checksum, "int", False),
        (lambda *_: "c IS NULL", "struct<b: int>", False),
    ],
)
def test_optimizer_is_off_only_for_projected_null_tests(
    statements, monkeypatch, render_expression, type_name, is_protected
):
    hive = connect_hive({}, {})
    text = f"SELECT {render_expression(DIALECT(hive.setup._endpoint), parse_type(type_name))} FROM t"
    monkeypatch.setattr(hive.setup, "_get_setting", lambda key: "true")
    statements.clear()
    hive.execute(text, "sql")
    assert statements == (["SET hive.cbo.enable=false", text, "SET hive.cbo.enable=true"] if is_protected else [text])
