"""A Spark client over Spark Connect or the Thrift server."""

import importlib
import os
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from crossberg.components.attachment import ICEBERG_VERSION, IncompatibleServerError
from crossberg.components.instance import Endpoint
from crossberg.engines.client import EngineError, Result
from crossberg.engines.spark import thrift_session
from crossberg.engines.spark.session_config import get_instance_settings
from crossberg.engines.spark.session_requirements import SessionRequirements

if TYPE_CHECKING:
    from crossberg.engines.spark.connect_session import ConnectSession

type _Session = ConnectSession | thrift_session.ThriftSession

# This module runs in a worker process. SPARK_HOME, SPARK_REMOTE and the like configure the user's own pyspark.
for _name in [name for name in os.environ if name.startswith(("SPARK_", "PYSPARK_"))]:
    del os.environ[_name]


class SparkClient:
    def __init__(self, endpoint: Endpoint, zone: str) -> None:
        self.endpoint = endpoint
        instance_settings = get_instance_settings(endpoint)
        # A VALUES list is otherwise split across all cores, and one file per row hides most pruning bugs.
        parallelism = {"spark.sql.leafNodeDefaultParallelism": "1"}
        self.session = _open_session(endpoint, parallelism | instance_settings | {"spark.sql.session.timeZone": zone})
        self.cancel, self.close = self.session.cancel, self.session.close
        self.requirements = SessionRequirements(partial(self.session.execute, interface="sql"), endpoint.catalog)

    def execute(self, text: str, interface: str) -> Result:
        if not self.endpoint.instance.uses_builtin_config:
            self.requirements.prepare_catalogs(text)
        try:
            return self.session.execute(text, interface)
        except EngineError as error:
            if self.endpoint.instance.access:
                self.requirements.check_extensions(text, error)
            raise

    def version(self) -> str:
        iceberg = _get_iceberg_version(self.session)
        return f"Spark {self.session.get_spark_version()}" + (f" with Iceberg {iceberg}" if iceberg else "")


def preload(endpoint: Endpoint) -> None:
    if not endpoint.instance.access:
        importlib.import_module("crossberg.engines.spark.connect_session")


def identify(endpoint: Endpoint) -> dict[str, str]:
    with closing(_open_session(endpoint, {})) as session:
        version = session.get_spark_version()
        if not isinstance(session, thrift_session.ThriftSession):
            if not session.supports_version(version):
                return {"spark": version}
        elif _get_setting(session, "spark.sql.hive.thriftServer.singleSession").lower() == "true":
            raise IncompatibleServerError(
                "has one session for all its users, whose settings the scenarios would change"
            )
        iceberg = _get_iceberg_version(session)
        return {"spark": version} | ({"spark-iceberg": iceberg} if iceberg else {})


def _open_session(endpoint: Endpoint, settings: dict[str, str]) -> _Session:
    config = endpoint.instance.access
    if config and config.scheme != "sc":
        return thrift_session.ThriftSession(config, settings)
    from crossberg.engines.spark.connect_session import ConnectSession  # only this protocol needs pyspark

    return ConnectSession(endpoint, settings)


def _get_setting(session: _Session, key: str) -> str:
    return str(session.execute(f"SET {key}", "sql").rows[0][1])


def _get_iceberg_version(session: _Session) -> str | None:
    """Return the Iceberg version, or None if that fails. The shared catalog check then gives a clearer error."""
    with suppress(EngineError):
        return str(session.execute(f"SELECT {ICEBERG_VERSION}", "sql").rows[0][0])
    return None


connect = SparkClient
