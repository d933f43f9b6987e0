"""Launch HDFS: a NameNode and a DataNode in one JVM. `port` serves WebHDFS, and `side_port` the NameNode RPC."""

from crossberg.components import registry
from crossberg.components.config_files import format_hadoop_xml
from crossberg.components.handshake import perform_handshake
from crossberg.engines.description import Launch, Site

PROCESS_ONLY = True  # clients are redirected to the DataNode, which listens on ephemeral ports
_WAREHOUSE = "/warehouse"


def launch(site: Site) -> Launch:
    backend_settings = {
        "fs.defaultFS": f"hdfs://{site.bind}:{site.side_port}",
        "hadoop.tmp.dir": str(site.folder / "tmp"),
        "dfs.namenode.http-address": f"{site.bind}:{site.port}",
        # Relative, since Hadoop reads these as lists of URIs.
        "dfs.namenode.name.dir": "names",
        "dfs.datanode.data.dir": "blocks",
        "dfs.datanode.hostname": site.bind,
        **{f"dfs.datanode.{name}": f"{site.bind}:0" for name in ("address", "http.address", "ipc.address")},
    }
    directory = registry.get_content_directory("hdfs")
    return Launch(
        main="crossberg.Hdfs",
        arguments=(_WAREHOUSE,),
        class_path=site.parts["server"],
        heap_mb=512,
        sources=(directory / "Hdfs.java",),
        files={
            "etc/core-site.xml": format_hadoop_xml(backend_settings | site.settings),
            "etc/hdfs-site.xml": format_hadoop_xml(backend_settings | site.settings),
            "etc/log4j.properties": directory / "log4j.properties",
            # The web servers require these directories, which are missing from the jars.
            **{f"etc/webapps/{name}/index.html": "" for name in ("hdfs", "datanode", "static")},
        },
        uses_side_port=True,
    )


def ping(host: str, port: int, timeout: float) -> None:
    request = f"GET /webhdfs/v1{_WAREHOUSE}?op=GETFILESTATUS&user.name=crossberg HTTP/1.0\r\n\r\n"
    if b" 200 " not in perform_handshake(host, port, timeout, request.encode()).partition(b"\r")[0]:
        raise ConnectionError(f"the HDFS directory {_WAREHOUSE} does not exist yet")
