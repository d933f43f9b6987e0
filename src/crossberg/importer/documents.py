"""Reads JSON: a %%configure cell of Livy or AWS Glue, and EMR's classifications, steps and job runs."""

import json
import re
from typing import Any

import json5

from crossberg.errors import UsageError
from crossberg.importer.command_lines import read_command, read_flags, read_script
from crossberg.importer.rules import CLUSTER_REASON
from crossberg.importer.settings import ImportedConfig

# The engine of each classification, and the prefix of its keys in that engine.
_CLASSIFICATIONS = {
    "spark-defaults": ("spark", ""),
    "spark-hive-site": ("spark", "spark.hadoop."),
    "hive-site": ("hive", ""),
    "hiveserver2-site": ("hive", ""),
    "trino-config": ("trino", ""),
    "prestosql-config": ("trino", ""),
    "presto-config": ("presto", ""),
}
_CONNECTOR = re.compile(r"(trino|prestosql|presto)-connector-(.+)")


def read_document(text: str, source_name: str, config: ImportedConfig) -> None:
    try:
        document = json5.loads(text, strict=False, parse_float=str)  # pasted examples have comments and trailing commas
    except ValueError as error:
        line = re.search(r":(\d+) ", str(error))  # the rest of the message can quote a secret
        raise UsageError(f"{source_name}:{line[1] if line else 1}: invalid JSON") from None
    walk_document(document, source_name, config)


def walk_document(node: Any, source_name: str, config: ImportedConfig) -> None:
    if isinstance(node, list):
        for child in node:
            walk_document(child, source_name, config)
    elif isinstance(node, dict):
        fields = {key.lower(): value for key, value in node.items()}  # EMR Serverless and EKS use lower case
        if "classification" in fields:
            _read_classification(str(fields["classification"]), fields.get("properties") or {}, source_name, config)
        else:
            for key, value in node.items():
                _read_field(key, value, source_name, config)


def _read_field(key: str, value: Any, source_name: str, config: ImportedConfig) -> None:
    match key.lower(), value:
        case "conf", dict():
            for name, setting in value.items():
                config.add_setting("spark", name, _format_value(setting))
        case "--conf" | "conf", str():  # Glue chains further flags inside the value, without shell quoting
            for setting in re.split(r"(?:^|\s+)--conf\s+", value.strip()):
                read_flags(["--conf", setting] if setting else [], source_name, config)
        case "sparksubmitparameters", str():
            read_script(value, source_name, config)
        case "args", list() if "--conf" in value:
            read_flags(list(map(_format_value, value)), source_name, config)
        case "args", list() | str() if "--conf" in _format_value(value):
            read_command(
                list(map(_format_value, value)) if isinstance(value, list) else value.split(","), source_name, config
            )
        case "jars" | "--extra-jars", str() | list():
            config.add_jars([_format_value(value)])
        case _ if key.startswith("spark."):
            config.add_setting("spark", key, _format_value(value))
        case _, dict() | [dict(), *_]:
            walk_document(value, source_name, config)
        case _:
            config.record_skipped(key, CLUSTER_REASON)


def _read_classification(name: str, properties: Any, source_name: str, config: ImportedConfig) -> None:
    if not isinstance(properties, dict):
        raise UsageError(
            f"{source_name}: Properties of classification {name} must be an object, not {type(properties).__name__}"
        )
    settings = {key: _format_value(value).strip() for key, value in properties.items()}
    if name in _CLASSIFICATIONS:
        engine, prefix = _CLASSIFICATIONS[name]
        for key, value in settings.items():
            config.add_setting(engine, prefix + key, value)
    elif connector := _CONNECTOR.fullmatch(name):
        catalogs = config.catalogs["presto" if connector[1] == "presto" else "trino"]
        catalogs.setdefault(connector[2], {"connector.name": connector[2]}).update(settings)
    elif name == "iceberg-defaults":
        config.settings.setdefault("spark", {})
        config.record_skipped(name, "it installs EMR's own build of Iceberg, and crossberg launches Apache's")
    else:
        config.record_skipped(name, CLUSTER_REASON)


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_format_value, value))
    return value if isinstance(value, str) else json.dumps(value)
