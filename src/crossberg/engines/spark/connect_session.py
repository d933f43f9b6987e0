"""A Spark Connect session. Results are read as Arrow, which is lossless."""

import logging
import os
import re
from dataclasses import replace
from typing import Any

import pyspark
from pyspark.errors import PySparkException
from pyspark.sql import types
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.plan import SQL
from pyspark.sql.connect.session import SparkSession
from tenacity import RetryError, Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed
from thrift.transport.TTransport import TTransportException

from crossberg.components.instance import Endpoint
from crossberg.engines.arrow_rows import rows_of
from crossberg.engines.client import EngineError, Result, format_struct_type
from crossberg.engines.hive_family.session import HiveServerSession
from crossberg.engines.java_errors import get_root_cause
from crossberg.engines.library import evaluate_python
from crossberg.engines.scene import Unaskable
from crossberg.engines.spark.session_config import format_connection_string

_THRIFT_ATTEMPTS = 100
_IS_SPARK_3 = pyspark.__version__.startswith("3.")  # the client always has the server's major version
_TRANSPORT_ERROR = re.compile(r"StatusCode\.(UNAVAILABLE|CANCELLED|UNAUTHENTICATED|PERMISSION_DENIED)|RETRIES_EXCEEDED")

os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"  # otherwise pyspark.sql.functions looks for a local JVM
logging.disable()  # pyspark logs every failed statement


class ConnectSession:
    def __init__(self, endpoint: Endpoint, settings: dict[str, str]) -> None:
        self.endpoint = endpoint
        self.thrift: HiveServerSession | None = None
        self.spark = SparkSession(format_connection_string(endpoint))
        # A lost connection must fail immediately, and reattachable execution costs two more calls per statement.
        self.spark.client.disable_reattachable_execute()
        if _IS_SPARK_3:
            vars(self.spark.client)["_retry_policy"]["max_retries"] = 0
        else:
            self.spark.client.set_retry_policies([])
        for key, value in settings.items():
            self.spark.conf.set(key, value)
        self.variables: dict[str, Any] = {"spark": self.spark}

    def execute(self, text: str, interface: str) -> Result:
        if interface == "thrift":
            self.thrift = self.thrift or _open_thrift_session(self.endpoint)
            return self.thrift.execute(text)
        try:
            frame = evaluate_python(text, self.variables) if interface == "python" else self._create_sql_dataframe(text)
            if not isinstance(frame, DataFrame):
                return Result()
            table, schema = _fetch_table(frame)
        except PySparkException as error:
            if _TRANSPORT_ERROR.search(str(error)) or ".connect" not in type(error).__module__:
                raise
            raise EngineError(_format_error(error)) from None
        columns = [(f.name, _format_type(f.dataType)) for f in schema.fields]
        has_variants = any("variant" in type_ for _, type_ in columns)
        return Result(
            columns,
            [_convert_variants_to_json(row, schema) for row in rows_of(table)] if has_variants else rows_of(table),
        )

    def _create_sql_dataframe(self, text: str) -> object:
        """Create a DataFrame from `text` directly, since `spark.sql()` makes the server analyse a query twice."""
        create_dataframe: Any = getattr(DataFrame, "withPlan", DataFrame)  # Spark 3 has `withPlan`
        return create_dataframe(SQL(text), self.spark)

    def cancel(self) -> None:
        if self.thrift:
            self.thrift.cancelled.set()
        self.spark.interruptAll()

    def get_spark_version(self) -> str:
        return str(self.spark.version)

    def supports_version(self, version: str) -> bool:
        """Return whether this client supports server `version`. Spark 3 reads a later client's statements as empty."""
        return bool(version.startswith("3.") == _IS_SPARK_3)

    def close(self) -> None:
        if self.thrift:
            self.thrift.close()
        self.spark.stop()


def _fetch_table(frame: Any) -> Any:
    """Return the rows of `frame` as an Arrow table, and their Spark schema."""
    client = frame.sparkSession.client
    return client.to_table(frame._plan.to_proto(client)) if _IS_SPARK_3 else frame._to_table()


def _open_thrift_session(endpoint: Endpoint) -> HiveServerSession:
    """Connect to the Thrift server, which starts on first use.

    The retries end before the statement timeout, so that a slow start is not reported as a hang.
    """
    if not endpoint.side_port:
        raise Unaskable("the statement requires Spark's Thrift server, but Spark is attached by Spark Connect")
    retrying = Retrying(
        retry=retry_if_exception_type(TTransportException),
        stop=stop_after_attempt(_THRIFT_ATTEMPTS),
        wait=wait_fixed(0.5),
    )
    try:
        return retrying(HiveServerSession, replace(endpoint.get_connection_config("hive2"), port=endpoint.side_port))
    except RetryError:
        raise ConnectionError("Spark's Thrift server did not start") from None


def _format_error(error: PySparkException) -> str:
    message, _, trace = str(error).strip().partition("\n\nJVM stacktrace:\n")
    if "\nCaused by: " in trace:
        return f"{get_root_cause(trace)}\n{message.partition(chr(10))[0]}"
    if "Job aborted due to stage failure" in message:
        return get_root_cause(
            re.sub(r"^.*?executor (driver|\d+)\): ", "", message, flags=re.DOTALL).partition("Driver stack")[0]
        )
    return message if message.startswith(("[", "(")) else f"{type(error).__name__}: {message}"


def _convert_variants_to_json(value: Any, type_: types.DataType) -> Any:
    """Convert the variants in `value` to JSON text. Those inside nested values arrive in binary form."""
    match type_:
        case _ if value is None:
            return None
        case types.StructType():
            return [_convert_variants_to_json(item, f.dataType) for item, f in zip(value, type_, strict=True)]
        case types.ArrayType():
            return [_convert_variants_to_json(item, type_.elementType) for item in value]
        case types.MapType():
            return [[key, _convert_variants_to_json(item, type_.valueType)] for key, item in value]
    return types.VariantVal(*value).toJson() if type_.typeName() == "variant" else value


def _format_type(type_: types.DataType) -> str:
    """Format `type_` like `simpleString`, but with quoted field names."""
    match type_:
        case types.StructType():
            return format_struct_type((f.name, _format_type(f.dataType)) for f in type_)
        case types.ArrayType():
            return f"array<{_format_type(type_.elementType)}>"
        case types.MapType():
            return f"map<{_format_type(type_.keyType)},{_format_type(type_.valueType)}>"
    return str(type_.simpleString())
