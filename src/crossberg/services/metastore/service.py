"""Launch the standalone Hive metastore on an embedded Derby database."""

import socket

from crossberg.components import registry
from crossberg.components.config_files import format_hadoop_xml
from crossberg.engines.description import METASTORE, SHARED_JAVA, Launch, Site

_OBJECT_STORE_SCHEMES = ("s3", "s3a", "gs")


def launch(site: Site) -> Launch:
    # A version that was not published as an archive takes its schema from the archive of a later one.
    (home,) = site.parts.get("server") or site.parts["schemas"]
    server_jars = sorted(home.glob("lib/*.jar")) if "server" in site.parts else []
    schema_version = site.instance.versions[METASTORE].rpartition(".")[0] + ".0"
    # Hive 3 has no hook for the cache, and custom settings may add listeners that must observe every read.
    caches_reads = bool(server_jars) and site.instance.uses_builtin_config
    sources = ["Metastore.java", "SerialLocks.java", "EmptyFileSystem.java", *["RepeatedReads.java"] * caches_reads]
    backend_settings = {
        "metastore.thrift.bind.host": site.bind,
        "metastore.warehouse.dir": site.lake.warehouse,
    }
    empty_stores = {f"fs.{scheme}.impl": "crossberg.EmptyFileSystem" for scheme in _OBJECT_STORE_SCHEMES}
    overrides = empty_stores if site.withholds_credentials else {}
    return Launch(
        main="crossberg.Metastore",
        arguments=(str(home / "scripts/metastore/upgrade/derby"), schema_version, str(site.port)),
        class_path=(*server_jars, *site.parts["libraries"]),
        heap_mb=512,
        options=(
            f"-Dderby.system.home={site.data}",
            "-Dderby.system.durability=test",  # the data need not survive a machine crash
            "-Dderby.language.statementCacheSize=1000",  # lock queries flush a small cache
        ),
        tuning=("-Dmetastore.hmshandler.proxy=crossberg.RepeatedReads",) if caches_reads else (),
        sources=(
            *(registry.get_content_directory(METASTORE) / name for name in sources),
            SHARED_JAVA / "LocalFiles.java",
        ),
        files={
            "etc/metastore-site.xml": format_hadoop_xml(backend_settings | site.wiring | site.settings | overrides),
            "etc/log4j2.properties": SHARED_JAVA / "log4j2.properties",
        },
    )


def ping(host: str, port: int, timeout: float) -> None:
    from hive_metastore.ThriftHiveMetastore import Client
    from thrift.protocol.TBinaryProtocol import TBinaryProtocol
    from thrift.transport import TSocket, TTransport

    # TSocket.open logs every refused connection, and those are expected while the server starts.
    with socket.create_connection((host, port), timeout) as connection:
        transport = TSocket.TSocket()
        transport.setHandle(connection)
        Client(TBinaryProtocol(TTransport.TBufferedTransport(transport))).get_databases("default")
