"""The real metastore and engines, launched with their own Kerberos authentication in place of the stack's secret."""

import base64
import secrets
import socket
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pytest
from tenacity import retry, stop_after_delay, wait_fixed

from crossberg.components.config_files import format_hadoop_xml
from crossberg.engines.description import METASTORE, load_service
from crossberg.stack import open_stack, resolve_stack_spec

from .realm import REALM, Realm

HIVE_PRINCIPAL = f"hive/localhost@{REALM}"
_DIRECTORY = Path(__file__).parent
# Each Thrift server has another SASL protection level.
_METASTORE_SETTINGS = {"hadoop.security.authentication": "kerberos", "hadoop.rpc.protection": "privacy"}
_THRIFT_SERVER_QOP = {"hive": "auth-int", "spark": "auth"}


@dataclass(frozen=True)
class Cluster:
    realm: Realm
    warehouse: str
    ports: dict  # by instance name
    certificate: Path
    jwt_key: bytes


@contextmanager
def start_cluster(realm, certificate, names):
    """Start the metastore and the instances in `names`. `hive-http` is a HiveServer2 in HTTP mode."""
    principals = (f"{service}/localhost" for service in ("hive", "HTTP", "trino", "presto"))
    keytab, jwt_key = realm.create_keytab("servers", *principals), secrets.token_bytes(32)
    (realm.directory / "jwt.key").write_bytes(base64.b64encode(jwt_key))
    (realm.directory / "keystore.pem").write_text(certificate.with_suffix(".key").read_text() + certificate.read_text())
    stack_spec = resolve_stack_spec([name.partition("-")[0] for name in names])
    instances = {instance.name: instance for instance in stack_spec.instances}
    stack_spec = replace(
        stack_spec, instances=tuple(replace(instances[name.partition("-")[0]], name=name) for name in names)
    )
    ports = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSBERG_STATE", str(realm.directory / "state"))
        for engine in (METASTORE, *instances):
            service = load_service(engine)
            patch.setattr(service, "launch", partial(_launch_server, service.launch, realm, keytab, ports))
            if engine in _THRIFT_SERVER_QOP:
                patch.setattr(service, "PASSWORD_CHECK_SETTINGS", {})
        patch.setattr(load_service(METASTORE), "ping", _ping_port)
        with open_stack(stack_spec, realm.directory / "logs") as stack:
            for name in names:
                stack.get_endpoint(name)
            if "spark" in names:
                _wait_for_thrift_server(ports["spark"])
            patch.undo()
            yield Cluster(realm, stack.catalog_config.warehouse, ports, certificate, jwt_key)


@retry(stop=stop_after_delay(600), wait=wait_fixed(0.5), reraise=True)
def _wait_for_thrift_server(port):
    """Wait for Spark's Thrift server, which the first connection starts."""
    load_service("hive").ping("127.0.0.1", port, 5)


def _ping_port(host, port, timeout):
    socket.create_connection((host, port), timeout).close()


def _launch_server(create_launch, realm, keytab, ports, site):
    engine = site.instance.engine
    ports[site.instance.name] = site.port if engine in {METASTORE, "hive"} else site.side_port
    if engine in {"trino", "presto"}:
        launch = create_launch(replace(site, settings=site.settings | _get_coordinator_settings(site, realm, keytab)))
        if engine == "trino":
            launch = replace(launch, main="crossberg.StockTrino", sources=(_DIRECTORY / "StockTrino.java",))
        else:
            launch = replace(launch, main="com.facebook.presto.server.PrestoServer")
    else:
        settings = _get_hive_settings(site, keytab)
        prefix = "spark.hadoop." if engine == "spark" else ""
        prefixed_settings = {prefix + key: value for key, value in settings.items()}
        launch = create_launch(replace(site, settings=site.settings | prefixed_settings))
        core_settings = {key: value for key, value in site.settings.items() if key.startswith("fs.")} | settings
        cache = realm.create_ticket_cache(HIVE_PRINCIPAL, keytab, realm.directory / f"{site.instance.name}.ticket")
        launch = replace(
            launch,
            files=launch.files | {"etc/core-site.xml": format_hadoop_xml(core_settings)},
            sources=(*launch.sources, *[_DIRECTORY / "SecureIOUtils.java"] * (engine == "hive")),
            environment=launch.environment | {"KRB5CCNAME": cache},
        )
    return replace(launch, options=(*launch.options, f"-Djava.security.krb5.conf={realm.config_file}"))


def _get_hive_settings(site, keytab):
    settings = _METASTORE_SETTINGS | {
        "hive.metastore.sasl.enabled": "true",
        "hive.metastore.kerberos.principal": HIVE_PRINCIPAL,
        "hive.metastore.kerberos.keytab.file": str(keytab),
    }
    if site.instance.engine == METASTORE:
        return settings
    return settings | {
        "yarn.resourcemanager.principal": HIVE_PRINCIPAL,  # MapReduce requires the name of a token renewer
        "hive.server2.enable.doAs": "false",
        "hive.server2.authentication": "KERBEROS",
        "hive.server2.authentication.kerberos.principal": HIVE_PRINCIPAL,
        "hive.server2.authentication.kerberos.keytab": str(keytab),
        "hive.server2.thrift.sasl.qop": _THRIFT_SERVER_QOP[site.instance.engine],
        "hive.server2.transport.mode": "http" if site.instance.name == "hive-http" else "binary",
        "hive.server2.thrift.http.port": str(site.port),
    }


def _get_coordinator_settings(site, realm, keytab):
    engine = site.instance.engine
    prefix = "http-server" if engine == "trino" else "http.server"
    settings = {
        "http-server.https.enabled": "true",
        "http-server.https.port": str(site.side_port),
        "http-server.https.keystore.path": str(realm.directory / "keystore.pem"),
        "http-server.authentication.type": "KERBEROS",
        f"{prefix}.authentication.krb5.service-name": engine,
        f"{prefix}.authentication.krb5.keytab": str(keytab),
        "http.authentication.krb5.config": str(realm.config_file),
        "catalog/hive.metastore.authentication.type": "KERBEROS",
        "catalog/hive.metastore.service.principal": HIVE_PRINCIPAL,
        "catalog/hive.metastore.client.principal": f"{engine}/localhost@{REALM}",
        "catalog/hive.metastore.client.keytab": str(keytab),
    }
    if engine == "presto":
        return settings | {
            "http.authentication.krb5.principal-hostname": "localhost",
            "catalog/hive.hdfs.wire-encryption.enabled": "true",  # also selects auth-conf for the metastore
        }
    return settings | {
        "http-server.authentication.type": "KERBEROS,JWT",
        "http-server.authentication.krb5.principal-hostname": "localhost",
        "http-server.authentication.jwt.key-file": str(realm.directory / "jwt.key"),
        "internal-communication.shared-secret": secrets.token_hex(),
    }
