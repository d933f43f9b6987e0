"""DuckDB is a library, so `launch` only checks that it is installed."""

from crossberg.engines import library
from crossberg.engines.description import Site

EXTENSIONS = {name: f"duckdb_extension_{name}" for name in ("avro", "httpfs", "iceberg")}  # in the order of loading


def launch(site: Site) -> None:
    library.require(site.instance, *EXTENSIONS.values())
