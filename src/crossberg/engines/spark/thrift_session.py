"""A session on Spark's Thrift server, which reports less type information than Spark Connect."""

import re

from crossberg.components.instance import ConnectionConfig
from crossberg.engines.client import EngineError, Result
from crossberg.engines.hive_family.session import HiveServerSession
from crossberg.engines.scene import Unaskable

_NESTED_TYPES = {"array", "map", "struct"}
_AMBIGUOUS_TYPES = {"timestamp", "string", "null"}  # each is reported for several Spark types
_CLASS_BEFORE_CODE = re.compile(r"^[\w.$]+: (?=\[)")  # Spark Connect's messages start with the code


class ThriftSession:
    def __init__(self, config: ConnectionConfig, settings: dict[str, str]) -> None:
        self.session = HiveServerSession(config, settings)
        self.zone = settings.get("spark.sql.session.timeZone")
        self.cancel, self.close = self.session.cancelled.set, self.session.close

    def execute(self, text: str, interface: str) -> Result:
        if interface == "python":
            raise Unaskable("the DataFrame API needs Spark Connect")
        result = self._execute_statement(text)
        types = {type_ for _, type_ in result.columns}
        if not text.startswith("SELECT"):
            return result
        if types & _NESTED_TYPES:
            raise Unaskable("the Thrift server sends nested values as lossy text")
        if types & _AMBIGUOUS_TYPES:
            result = Result(
                [(name, type_) for name, type_, _ in self._execute_statement(f"DESCRIBE QUERY {text}").rows],
                result.rows,
            )
        if self.zone != "UTC" and any(type_ == "timestamp" for _, type_ in result.columns):
            raise Unaskable("the Thrift server sends timestamptz values without their UTC offset")
        return result

    def _execute_statement(self, text: str) -> Result:
        try:
            return self.session.execute(text)
        except EngineError as error:
            raise EngineError(_CLASS_BEFORE_CODE.sub("", str(error))) from None

    def get_spark_version(self) -> str:
        return self.session.get_server_version("Spark SQL")
