"""What scenarios require of a Spark that has the user's configuration: two more catalogs, and Iceberg's extensions."""

import re
from collections.abc import Callable
from contextlib import suppress

from crossberg.engines.client import EngineError, Result
from crossberg.engines.scene import Unaskable
from crossberg.redaction import find_secrets

_CATALOG_PREFIX = "spark.sql.catalog."
_ICEBERG_PACKAGE = "org.apache.iceberg.spark"
# A launched Spark defines these over the same tables as its main catalog. The values are a class and its cache options.
_EXTRA_CATALOGS = {
    "cached": ("SparkCatalog", {"cache.expiration-interval-ms": "-1"}),
    "spark_catalog": ("SparkSessionCatalog", {"cache-enabled": "false"}),
}
_EXTRA_CATALOG_REFERENCE = re.compile(rf"\b({'|'.join(_EXTRA_CATALOGS)})((?:\.[\w`-]+)*?)\.(crossberg_\w+)")
_UNDEFINED_VALUES = {"<undefined>", "builtin"}
_REDACTED_VALUE = "*********(redacted)"  # what SET shows if spark.redaction.regex matches
_EXTENSIONS_KEY = "spark.sql.extensions"
_EXTENSIONS_CLASS = "IcebergSparkSessionExtensions"
# The statements of IcebergSqlExtensions.g4.
_EXTENSION_STATEMENT = re.compile(
    r"\s*(CALL\s|ALTER\s+TABLE\s.*?\s(PARTITION\s+FIELD|IDENTIFIER\s+FIELDS|BRANCH|TAG"
    r"|WRITE\s+(LOCALLY|ORDERED|UNORDERED|DISTRIBUTED))\b)",
    re.IGNORECASE | re.DOTALL,
)
_SYNTAX_ERROR = re.compile(r"\[(PARSE_SYNTAX_ERROR|INVALID_STATEMENT_OR_CLAUSE)\]")
_MISSING_RULE_ERROR = re.compile(r"not an Iceberg ExtendedParser|does not support views|is not supported temporarily")


class SessionRequirements:
    def __init__(self, execute_sql: Callable[[str], Result], main_catalog: str) -> None:
        self._execute_sql, self._main_catalog = execute_sql, main_catalog

    def prepare_catalogs(self, text: str) -> None:
        """Define in this session the extra catalogs that `text` names, unless the server defines them.

        Raises:
            Unaskable: If a catalog does not serve the run's namespace. The message names the setting.
        """
        for catalog, parent, namespace in set(_EXTRA_CATALOG_REFERENCE.findall(text)):
            if catalog != self._main_catalog and (reason := self._prepare_catalog(catalog, parent, namespace)):
                class_name, _ = _EXTRA_CATALOGS[catalog]
                raise Unaskable(f"Spark has no {class_name} named {catalog} over the same tables: {reason}")

    def check_extensions(self, text: str, error: EngineError) -> None:
        """Raise `Unaskable` if `text` failed with `error` because the server does not load Iceberg's extensions."""
        first_line = str(error).partition("\n")[0]
        needs_extensions = _MISSING_RULE_ERROR.search(first_line) or (
            _SYNTAX_ERROR.match(first_line) and _EXTENSION_STATEMENT.match(text)
        )
        with suppress(EngineError):  # the failure of SET must not replace `error`
            if needs_extensions and _EXTENSIONS_CLASS not in self._get_setting(_EXTENSIONS_KEY):
                raise Unaskable(f"the server's {_EXTENSIONS_KEY} does not include {_EXTENSIONS_CLASS}")

    def _prepare_catalog(self, catalog: str, parent: str, namespace: str) -> str | None:
        """Return why `catalog` cannot serve `namespace`, or None if it now does."""
        key, (class_name, _) = _CATALOG_PREFIX + catalog, _EXTRA_CATALOGS[catalog]
        is_defined_here = False
        try:
            if (server_class := self._get_setting(key)) in _UNDEFINED_VALUES:
                if missing_keys := self._copy_options(catalog):
                    return f"a secret is not copied to it, so the engine's `settings` need {', '.join(missing_keys)}"
                self._execute_sql(f"SET {key} = {_ICEBERG_PACKAGE}.{class_name}")
                is_defined_here = True
            elif not server_class.endswith(f".{class_name}"):
                return f"{key} is {server_class}"
            if self._execute_sql(f"SHOW NAMESPACES IN {catalog}{parent} LIKE '*{namespace}'").rows:
                return None
            reason = (
                "spark.sql.catalogImplementation or hive.metastore.uris selects another metastore"
                if catalog == "spark_catalog"
                else f"{key} is another catalog"
            )
        except EngineError as error:
            reason = f"{key} cannot be used ({str(error).partition(chr(10))[0]})"
        if is_defined_here:  # a session catalog that cannot load would fail the session's other statements
            self._execute_sql(f"RESET {key}")
        return reason

    def _copy_options(self, catalog: str) -> list[str]:
        """Give `catalog` the main catalog's options that it lacks, or return their keys if some are secret.

        The server substitutes the values, and then shows each statement in its log and its UI.
        """
        _, cache_options = _EXTRA_CATALOGS[catalog]
        source_prefix, target_prefix = (f"{_CATALOG_PREFIX}{name}." for name in (self._main_catalog, catalog))
        settings = dict(self._execute_sql("SET").rows)
        source_keys = {
            target_key: key
            for key in settings
            if key.startswith(source_prefix) and not key.startswith(f"{source_prefix}cache")
            if (target_key := target_prefix + key.removeprefix(source_prefix)) not in settings
        }
        if secret_keys := [
            target_key
            for target_key, key in source_keys.items()
            if settings[key] == _REDACTED_VALUE or any(find_secrets(settings[key], key))
        ]:
            return secret_keys
        options = {target_key: f"${{{key}}}" for target_key, key in source_keys.items()}
        for key, value in (options | {target_prefix + name: value for name, value in cache_options.items()}).items():
            if key not in settings:
                self._execute_sql(f"SET `{key}` = `{value}`")
        return []

    def _get_setting(self, key: str) -> str:
        return str(self._execute_sql(f"SET {key}").rows[0][1])
