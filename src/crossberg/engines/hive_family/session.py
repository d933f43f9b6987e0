"""A session over the HiveServer2 protocol, which both Hive and Spark's Thrift server implement."""

import operator
import threading
from typing import Any

from pyhive import exc, hive
from TCLIService import ttypes
from tenacity import RetryError, Retrying, retry_if_result, stop_after_attempt, wait_fixed

from crossberg.components.attachment import IncompatibleServerError
from crossberg.components.instance import ConnectionConfig
from crossberg.engines.client import EngineError, Result
from crossberg.engines.hive_family import transport
from crossberg.engines.java_errors import get_root_cause

_State = ttypes.TOperationState
_ACTIVE_STATES = {_State.INITIALIZED_STATE, _State.PENDING_STATE, _State.RUNNING_STATE}
_TIMESTAMPTZ_TYPE_ID = 22
_WRAPPER_PREFIX = "org.apache.hive.service.cli.HiveSQLException: "

# PyHive lacks Hive 3's TIMESTAMP WITH LOCAL TIME ZONE, and its timestamp conversions lose range and precision.
ttypes.TTypeId._VALUES_TO_NAMES[_TIMESTAMPTZ_TYPE_ID] = "TIMESTAMP WITH LOCAL TIME ZONE_TYPE"
hive.TYPES_CONVERTER.clear()


class HiveServerSession:
    def __init__(self, config: ConnectionConfig, settings: dict[str, str] | None = None) -> None:
        self.connection = transport.connect(config, settings or {})
        self.cancelled = threading.Event()

    def execute(self, text: str) -> Result:
        cursor = self.connection.cursor()
        try:
            cursor.execute(text, async_=True)
            while (status := cursor.poll(False)).operationState in _ACTIVE_STATES:  # a long poll
                if self.cancelled.wait(0.005):
                    cursor.cancel()
            if status.operationState == _State.ERROR_STATE:
                raise EngineError(_strip_stack_trace(status.errorMessage or _wait_for_error_message(cursor)))
            if status.operationState != _State.FINISHED_STATE:
                raise ConnectionError("the statement was cancelled")
            if not cursor.description:
                return Result()
            rows = [list(row) for row in cursor.fetchall()]
            return Result(_get_columns(cursor), rows)
        except exc.OperationalError as error:
            raise EngineError(_format_error(error.args[0].status)) from None
        finally:
            cursor.close()

    def get_server_version(self, product: str) -> str:
        """Return the server's version, or raise `IncompatibleServerError` if the server is not `product`."""
        name, version = (
            self.connection.client.GetInfo(
                ttypes.TGetInfoReq(self.connection.sessionHandle, info_type)
            ).infoValue.stringValue
            for info_type in (ttypes.TGetInfoType.CLI_DBMS_NAME, ttypes.TGetInfoType.CLI_DBMS_VER)
        )
        if name != product:
            raise IncompatibleServerError(f"is {name} {version}")
        return str(version)

    def close(self) -> None:
        self.connection.close()


def _get_columns(cursor: Any) -> list[tuple[str, str]]:
    """Return the column names and types. PyHive's `description` omits a decimal's precision and scale."""
    columns = [(name, type_.removesuffix("_TYPE").lower()) for name, type_, *_ in cursor.description]
    if any(type_ == "decimal" for _, type_ in columns):
        request = ttypes.TGetResultSetMetadataReq(cursor._operationHandle)
        for n, column in enumerate(cursor._connection.client.GetResultSetMetadata(request).schema.columns):
            if columns[n][1] == "decimal":
                qualifiers = column.typeDesc.types[0].primitiveEntry.typeQualifiers.qualifiers
                columns[n] = (
                    columns[n][0],
                    f"decimal({qualifiers['precision'].i32Value},{qualifiers['scale'].i32Value})",
                )
    return columns


def _wait_for_error_message(cursor: Any) -> str:
    """Poll for the error message, which the server stores shortly after it sets the error state."""
    retrying = Retrying(retry=retry_if_result(operator.not_), stop=stop_after_attempt(200), wait=wait_fixed(0.05))
    try:
        return str(retrying(lambda: cursor.poll(False).errorMessage))
    except RetryError:
        raise ConnectionError("a statement failed, and the server does not say why") from None


def _strip_stack_trace(message: str) -> str:
    """Reduce a stack trace to its root cause. Hive 2 and Spark send a trace where Hive 3 sends only a message."""
    is_trace = message.startswith(_WRAPPER_PREFIX) and "\n\tat " in message
    message = message.replace("ParseException: \n", "ParseException: ")  # Spark's message starts with a line break
    return get_root_cause(message).removeprefix(_WRAPPER_PREFIX) if is_trace else message


def _format_error(status: Any) -> str:
    message = str(status.errorMessage).removeprefix("Error while compiling statement: FAILED: ")
    # Each exception of the chain is sent as "*class:message:depth:depth".
    chain = [line[1:].rsplit(":", 2)[0].replace(":", ": ", 1) for line in status.infoMessages or () if line[0] == "*"]
    if message.startswith(("ParseException", "SemanticException [Error")) or not chain:
        return message
    return f"{get_root_cause(chain[-1])}\n{message}"
