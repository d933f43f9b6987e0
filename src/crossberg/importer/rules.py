"""Decides which settings to import: those that affect SQL behaviour and cannot refer to the user's data."""

import re

CLUSTER_REASON = "configures the cluster or the job, not SQL behaviour"
CONNECTION_REASON = "connects to your catalog or store, and crossberg launches its own"
LOCATION_REASON = "names a location or a host, and a run must not access yours"
MISSING_JAR_REASON = "needs a jar that crossberg's build lacks"

_FORMATS = r"(parquet|orc|avro)\."
_PRESTO_CONFIG = r"(optimizer|sql|deprecated|dynamic-filtering)\.|join-|enable-dynamic-filtering"
_PRESTO_CATALOG = rf"catalog/(iceberg\.|{_FORMATS}|hive\.(parquet|orc|compression-codec))"
_SQL_BEHAVIOUR_KEYS = {
    "spark": rf"spark\.(sql\.|hadoop\.(iceberg\.|{_FORMATS})|serializer$|kryoserializer\.|io\.compression\.)"
    r"|catalog/((table|view)-(default|override)\.|use-nullable-query-schema|io\.manifest\.|unique-table-location)",
    "hive": rf"iceberg\.|{_FORMATS}|catalog/table-(default|override)\."
    r"|hive\.(vectorized|optimize|cbo|fetch|strict|parquet|orc|stats|compute|merge|exec\.(orc|dynamic)|mapred\.mode)",
    "trino": f"{_PRESTO_CONFIG}|{_PRESTO_CATALOG}",
    "presto": f"{_PRESTO_CONFIG}|{_PRESTO_CATALOG}",
}
# These take precedence, since most also match a pattern above.
_SKIP_REASONS = {
    r"catalog/cache[-.]": "other engines' commits would look lost; scenarios about stale reads use a cached catalog",
    r"spark\.sql\.session\.timeZone|sql\.forced-session-time-zone": "each scenario sets its session's time zone",
    r"spark\.sql\.(shuffle\.partitions|files\.min|adaptive\.coalescePartitions\.(initial|min)PartitionNum)"
    r"|spark\.default\.parallelism": "sized for a cluster, and the tables here have a few rows",
    r"hive\.execution\.engine": "crossberg's Hive runs MapReduce inside its server",
    r"spark\.wap\.": "it would hide a scenario's commits from its readers",
    r"catalog/iceberg\.security|.*\b(authorization|ranger|lakeformation)\b": "crossberg's stack has no access control",
    r"catalog/iceberg\.(hive-catalog-name|materialized-views\.storage-schema)": "names a catalog or schema of yours",
    r"spark\.sql\.(defaultCatalog|catalogImplementation|hive\.(metastore|thriftServer))"
    r"|sql\.(default-(catalog|schema)|path)|catalog/iceberg\.(catalog\.|rest|jdbc|nessie|snowflake|glue|hadoop)"
    r"|iceberg\.(catalog|mr\.catalog)": CONNECTION_REASON,
    r".*\b(encryption|crypto|kms)\b": "needs your key management service",
}
_CONNECTION_KEY = re.compile(r"catalog/|(spark\.hadoop\.)?(fs\.|dfs\.|(hive\.)?metastore\.|javax\.jdo\.|aws\.)")
_LOCATION_KEY = re.compile(r"(?i)(path|dir|directory|[.a-z]location|warehouse|uris?|url|endpoint|host|address)$")
_LOCATION_VALUE = re.compile(r"(^|[\s,=])([A-Za-z][\w+.-]*:/|[~.]*/|arn:)")
_CLASS_NAME = re.compile(r"\b(?:org|com|io|ai|net|za|software)(?:\.[a-z]\w*)+\.[A-Z]\w+")
_SHIPPED_CLASS = re.compile(
    r"org\.apache\.(?!.*\.(hudi|delta|cloud|aws|gcp|azure)\.)(spark|iceberg|hadoop|parquet|orc)\."
)


def get_skip_reason(engine: str, key: str, value: str) -> str | None:
    """Return why the setting is not imported, or None if it is. A catalog property's `key` is `catalog/KEY`."""
    for pattern, reason in _SKIP_REASONS.items():
        if re.match(pattern, key):
            return reason
    if not re.match(_SQL_BEHAVIOUR_KEYS[engine], key):
        return CONNECTION_REASON if _CONNECTION_KEY.match(key) else CLUSTER_REASON
    if _is_location_setting(key, value):
        return LOCATION_REASON
    return MISSING_JAR_REASON if references_missing_class(value) else None


def _is_location_setting(key: str, value: str) -> bool:
    return value.lower() not in {"true", "false"} and bool(_LOCATION_KEY.search(key) or _LOCATION_VALUE.search(value))


def references_missing_class(value: str) -> bool:
    return not all(map(_SHIPPED_CLASS.match, _CLASS_NAME.findall(value)))
