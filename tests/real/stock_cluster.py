"""Start servers with their own defaults and several cores, and compare a run on them with the reference run."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import tomlkit

from crossberg.engines.spark import service as spark_service
from crossberg.results import runfile
from crossberg.stack import lifecycle
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.runtime import jvm, launch_config

REFERENCE_RUN = Path(__file__).parents[2] / "reports"
CORE_COUNT = 8
SERVER_ZONE = "America/Los_Angeles"
# The prefixes of the built-in settings that an administrator who follows Iceberg's quick start would not have.
OMITTED_SETTINGS = (
    "spark.sql.catalog.cached",
    "spark.sql.catalog.spark_catalog",
    "spark.sql.catalog.iceberg.cache-enabled",
    "spark.hadoop.iceberg.",
    "iceberg.engine.hive.enabled",
    "hive.resultset.",
    "catalog/iceberg.register-table-procedure",
    "catalog/iceberg.allowed-extra-properties",
    "metastore.disallow.",
    "metastore.stats.",
    "metastore.metadata.transformer",
)
SERVER_SETTINGS = {
    "spark": {"spark.sql.session.timeZone": SERVER_ZONE},
    "hive": {"hive.local.time.zone": SERVER_ZONE, "crossberg.iceberg.jar": ""},
    # Trino derives these defaults from the physical cores, and ignores ActiveProcessorCount.
    "trino": {"task.concurrency": str(CORE_COUNT), "task.max-writer-count": str(2 * CORE_COUNT)},
}
HIVE_CATALOG_SETTINGS = ("catalog/catalog-impl", "catalog/uri", "catalog/warehouse")


def start_servers(stack_spec):
    """Start the shared stack, with JVMs that see `CORE_COUNT` cores."""
    get_options = jvm.get_jvm_options
    with patch.object(
        jvm, "get_jvm_options", lambda *arguments: (*get_options(*arguments), f"-XX:ActiveProcessorCount={CORE_COUNT}")
    ):
        return lifecycle.start_shared_stack(stack_spec)


def start_stock_cluster(engines=None, **settings_by_engine):
    """Start a stock metastore and `engines` as the shared stack. A setting that is None is omitted."""
    get_settings = launch_config.get_builtin_settings

    def get_stock_settings(instance, *arguments):
        builtin = get_settings(replace(instance, is_tuned=False), *arguments)
        settings = {key: value for key, value in builtin.items() if not key.startswith(OMITTED_SETTINGS)}
        settings |= SERVER_SETTINGS.get(instance.engine, {}) | settings_by_engine.get(instance.engine, {})
        return {key: value for key, value in settings.items() if value is not None}

    stack_spec = resolve_stack_spec(engines)
    instances = tuple(
        replace(instance, is_tuned=False, unset=HIVE_CATALOG_SETTINGS if instance.engine == "hive" else ())
        for instance in stack_spec.instances
    )
    with (
        patch.object(launch_config, "get_builtin_settings", get_stock_settings),
        patch.object(spark_service, "_CATALOGS", ["spark.sql.catalog.iceberg."]),
    ):
        return start_servers(replace(stack_spec, instances=instances))


def write_stack_file(stack, path, **tables_by_engine):
    """Write a stack file that attaches to the engines of `stack`, and return the variables that it reads."""
    bearer = {"env": "STOCK_AUTHORIZATION"}
    logins = {
        "spark": ("sc", {"options": {"authorization": bearer}}),
        "hive": ("hive2", {"user": "analyst", "password": {"env": "STOCK_PASSWORD"}}),
        "presto": ("http", {"options": {"http_headers": {"Authorization": bearer}}}),
        "trino": ("http", {"options": {"http_headers": {"Authorization": bearer}}}),
    }
    engines = {}
    for instance in stack.spec.instances:
        endpoint, (scheme, login) = stack.get_endpoint(instance.name), logins[instance.name]
        address = {"address": f"{scheme}://{endpoint.host}:{endpoint.port}"}
        engines[instance.name] = address | login | tables_by_engine.get(instance.name, {})
    config = stack.catalog_config
    catalog = {"warehouse": config.warehouse, "properties": {"uri": config.properties["uri"]}}
    path.write_text(tomlkit.dumps({"catalog": catalog, "engines": engines}))
    return {"STOCK_PASSWORD": endpoint.secret, "STOCK_AUTHORIZATION": f"Bearer {endpoint.secret}"}


def find_differences(results):
    """Return the pairs of a cell of `results` and the reference run's, whose outcomes have different verdicts."""

    def count_verdicts(cell):
        return cell.verdict, Counter((outcome.probe, outcome.verdict) for outcome in cell.outcomes)

    reference_cells = {cell.id: cell for cell in runfile.read(REFERENCE_RUN).cells}
    pairs = ((cell, reference_cells[cell.id]) for cell in results.cells)
    return [(cell, reference) for cell, reference in pairs if count_verdicts(cell) != count_verdicts(reference)]
