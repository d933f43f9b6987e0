"""Launch HiveServer2, which runs its MapReduce jobs in its own JVM."""

from crossberg.components.backends import expand_catalog_prefix
from crossberg.components.config_files import format_hadoop_xml
from crossberg.components.handshake import perform_handshake
from crossberg.components.instance import CATALOG
from crossberg.engines.description import PASSWORD_CHECK_SETTINGS, SHARED_JAVA, Launch, Site

REQUIRES_SECRET = True

# Thrift's SASL frame START with an unknown mechanism, which the server answers without a login.
_SASL_START = b"\x01\0\0\0\x04PING"
# Otherwise each ping leaves a stack trace in Hive's log. Refused logins and failed statements have other loggers.
_PING_LOGGER = "logger.pings.name=org.apache.thrift.server.TThreadPoolServer\nlogger.pings.level=off\n"
_ICEBERG_JAR_LINK = "lib/iceberg.jar"  # ADD JAR splits its argument at spaces, which the cache's path may have


def launch(site: Site) -> Launch:
    scratch = site.folder / "tmp"
    backend_settings = {
        "hive.server2.thrift.bind.host": site.bind,
        "hive.server2.thrift.port": str(site.port),
        "crossberg.iceberg.jar": str(site.folder / _ICEBERG_JAR_LINK),  # for scenarios that ADD JAR
        "hive.exec.scratchdir": str(scratch / "scratch"),
        "hive.exec.local.scratchdir": str(scratch / "local"),
        "hadoop.tmp.dir": str(scratch / "hadoop"),
        "mapreduce.jobtracker.staging.root.dir": str(scratch / "staging"),
    }
    runs_jobs_locally = site.settings.get("mapreduce.framework.name") == "local"
    return Launch(
        main="org.apache.hive.service.server.HiveServer2",
        class_path=(*site.parts["server"], *site.parts["iceberg"]),
        heap_mb=1024,
        # Otherwise the file of that name in Hive's jar takes precedence, and job failures are logged elsewhere.
        options=(f"-Dhive.log4j.file={site.folder / 'etc/log4j2.properties'}",),
        tuning=("-XX:StringTableSize=500009",),  # Hadoop interns every string of every configuration that it parses
        sources=(SHARED_JAVA / "LocalFiles.java", SHARED_JAVA / "PasswordCheck.java"),
        files={
            _ICEBERG_JAR_LINK: site.parts["iceberg"][0],
            "etc/hive-site.xml": format_hadoop_xml(
                expand_catalog_prefix(
                    [f"iceberg.catalog.{CATALOG}."],
                    backend_settings | site.wiring | site.settings | PASSWORD_CHECK_SETTINGS,
                )
            ),
            # Hadoop's own classes do not read hive-site.xml.
            "etc/core-site.xml": format_hadoop_xml(
                {key: value for key, value in (site.wiring | site.settings).items() if key.startswith("fs.")}
            ),
            # Each job copies, writes and parses its configuration several times, and local jobs use none of YARN's.
            **({"etc/yarn-default.xml": format_hadoop_xml({})} if runs_jobs_locally else {}),
            "etc/log4j2.properties": (SHARED_JAVA / "log4j2.properties").read_text(encoding="utf-8") + _PING_LOGGER,
        },
        after=site.wiring["hive.metastore.uris"],
    )


def ping(host: str, port: int, timeout: float) -> None:
    perform_handshake(host, port, timeout, _SASL_START)
