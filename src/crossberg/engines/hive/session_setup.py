"""Give a Hive session what a launched Hive has in its configuration, as far as the server allows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from crossberg.components import backends
from crossberg.components.attachment import get_placeholder_values
from crossberg.components.instance import Endpoint
from crossberg.engines.client import EngineError, Result
from crossberg.engines.hive.limits import SETTING_LIMITS
from crossberg.engines.hive.release import is_hive_2, is_hive_4
from crossberg.engines.hive_family.session import HiveServerSession
from crossberg.engines.scene import Unaskable

_JAR_SETTING = "crossberg.iceberg.jar"
_JAR_VARIABLE = f"${{hiveconf:{_JAR_SETTING}}}"
_ICEBERG_JAR = re.compile(r"/[^:]*(iceberg-hive-runtime|hive-iceberg-handler|iceberg-hive-handler)[^/:]*\.jar")
_OPTIMIZER_SETTING = "hive.cbo.enable"
# In the lossless projection of a scan, and in the checksum of an audit.
_PROJECTED_NULL_TEST = re.compile(r"IS NULL, NULL, named_struct\(|crc32\(CASE WHEN ")
_ZONE_SETTING = "hive.local.time.zone"
_ZONED_TYPE = "WITH LOCAL TIME ZONE"
_UTC_NAMES = {"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z"}


class SessionSetup:
    """Configures a session, and then blocks the statements that need what the server did not allow."""

    def __init__(self, session: HiveServerSession, endpoint: Endpoint, zone: str) -> None:
        self._session, self._endpoint = session, endpoint
        self._blocked_fragments: dict[str, str] = {}  # reasons, by a fragment of the affected statements
        self._server_zone: str | None = None  # set if the session has to stay in another zone than `zone`
        if endpoint.instance.access:
            self._apply_instance_settings()
        if (zone != "UTC" or not endpoint.instance.uses_builtin_config) and not is_hive_2(endpoint):
            self._set_zone(zone)

    def prepare_statement(self, text: str) -> str:
        """Return the text to send for `text`, or raise `Unaskable` if the session cannot execute it."""
        for fragment, reason in self._blocked_fragments.items():
            if fragment in text.replace("' = '", "'='"):
                raise Unaskable(reason)
        if self._endpoint.instance.access and _JAR_VARIABLE in text:
            return text.replace(_JAR_VARIABLE, self._find_iceberg_jar())
        return text

    @contextmanager
    def protect_null_tests(self, text: str) -> Iterator[None]:
        """Turn the cost-based optimizer off while `text` runs, if crossberg's own projection tests for NULL.

        Before Hive 4, that optimizer assumes that no struct is NULL (HIVE-21778). Filters are still exposed to it.
        """
        is_affected = (
            not is_hive_4(self._endpoint)
            and _PROJECTED_NULL_TEST.search(text)
            and self._get_setting(_OPTIMIZER_SETTING).lower() == "true"
        )
        if is_affected and (refusal := self._try_settings({_OPTIMIZER_SETTING: "false"})):
            raise Unaskable(f"nested values cannot be read exactly: {refusal}")
        try:
            yield
        finally:
            if is_affected:
                self._try_settings({_OPTIMIZER_SETTING: "true"})

    def check_result(self, result: Result) -> None:
        """Raise `Unaskable` if `result` has a timestamp in the server's zone, which Hive names after each value."""
        if self._server_zone and any(f" {self._server_zone}" in str(row) for row in result.rows):
            raise Unaskable(self._blocked_fragments[_ZONED_TYPE])

    def _apply_instance_settings(self) -> None:
        catalog = self._endpoint.catalog
        prefix = f"iceberg.catalog.{catalog}."
        is_defined = any(self._get_setting(prefix + key) for key in ("type", "catalog-impl"))
        if not is_defined and (reason := self._define_catalog(prefix)):
            self._blocked_fragments[f"'iceberg.catalog'='{catalog}'"] = (
                f"Hive has no catalog {catalog} for overlay tables: {reason}"
            )
        # Without it, each commit removes the storage handler from the table's entry.
        self._try_settings({"iceberg.engine.hive.enabled": "true"})
        if not is_hive_4(self._endpoint):  # Iceberg's docs require this on Tez, and simple aggregates fail without it
            self._try_settings({"hive.vectorized.execution.enabled": "false"})
        for key, value in backends.expand_catalog_prefix([prefix], self._endpoint.settings).items():
            if key != _JAR_SETTING and (reason := self._try_settings({key: value})):
                raise EngineError(reason)

    def _define_catalog(self, prefix: str) -> str | None:
        """Define the shared catalog in this session, or return why that is not possible.

        Hive can log every statement, so the catalog's secrets are sent only if they are in the engine's `settings`.
        """
        endpoint = self._endpoint
        backend_settings = backends.get_backend_settings("hive", endpoint.lake.catalog, endpoint.lake.storage).settings
        templates = {
            key: value
            for key, value in backends.expand_catalog_prefix([prefix], backend_settings).items()
            if key.startswith(prefix)
        }
        required = backends.fill_templates(templates, get_placeholder_values(endpoint.lake))
        public = backends.fill_templates(
            templates, get_placeholder_values(backends.remove_secrets(endpoint.lake, endpoint.redacted_values))
        )
        if (
            withheld := required.keys()
            - public.keys()
            - backends.expand_catalog_prefix([prefix], endpoint.settings).keys()
        ):
            names = ", ".join(sorted(backends.CATALOG_PREFIX + key.removeprefix(prefix) for key in withheld))
            return f"secrets are sent only from the engine's `settings`, which lack {names}"
        return self._try_settings(public)

    def _set_zone(self, zone: str) -> None:
        if not (refusal := self._try_settings({_ZONE_SETTING: zone})):
            return
        ((timestamp,),) = self._session.execute(
            f"SELECT CAST(CAST('2000-01-01 00:00:00 UTC' AS TIMESTAMP {_ZONED_TYPE}) AS STRING)"
        ).rows
        server_zone = timestamp.rpartition(" ")[2]
        if server_zone == zone or (zone == "UTC" and server_zone in _UTC_NAMES):
            return
        reason = f"the session's time zone is {server_zone}, not {zone}: {refusal}"
        if zone == "UTC":
            self._server_zone, self._blocked_fragments[_ZONED_TYPE] = server_zone, reason
        else:  # the zone is what the scenario tests
            self._blocked_fragments[""] = reason

    def _find_iceberg_jar(self) -> str:
        if jar := self._endpoint.settings.get(_JAR_SETTING) or self._get_setting(_JAR_SETTING):
            return jar
        with suppress(EngineError):
            if match := _ICEBERG_JAR.search(self._get_setting("system:java.class.path")):
                return match[0]
        raise Unaskable(f"the setting {_JAR_SETTING} is not set to the path of Hive's Iceberg jar")

    def _get_setting(self, key: str) -> str:
        """Return the value of `key`, which is empty if it is undefined."""
        lines = (line for (line,) in self._session.execute(f"SET {key}").rows)
        return next((line.removeprefix(f"{key}=") for line in lines if line.startswith(f"{key}=")), "")

    def _try_settings(self, settings: dict[str, str]) -> str | None:
        """Apply `settings`, or return which one the server's configuration forbids."""
        for key, value in settings.items():
            try:
                self._session.execute(f"SET {key}={value}")
            except EngineError as error:
                for pattern, explanation in SETTING_LIMITS.items():
                    if re.search(pattern, str(error)):
                        return f"cannot set {key}, because {explanation}"
                raise
        return None
