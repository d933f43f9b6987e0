"""A session through Presto's or Trino's Python client, which have the same API."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from types import ModuleType
from typing import Any

import requests
from tenacity import RetryError, Retrying, retry_if_exception, stop_after_attempt

from crossberg.components.attachment import IncompatibleServerError
from crossberg.components.backends import expand_catalog_prefix
from crossberg.components.instance import USER, Endpoint
from crossberg.components.kerberos import get_short_name
from crossberg.engines.client import EngineError, Result
from crossberg.engines.presto_family.authentication import HeaderAuthentication

# The server failed while it encoded a result, and sent its stack trace, which the client shows as bytes.
_ENCODING_FAILURE = re.compile(r"""error 500: b['"](java\.[\w.]+.*?)\\n\\tat """)
# When a task fails immediately, a race in the coordinator occasionally reports this instead of the cause.
_TASK_MISMATCH = "REMOTE_TASK_MISMATCH"
_MAX_READ_ATTEMPTS = 4


class Session:
    def __init__(self, product: str, connection: Any, query_error: type[Exception], **cursor_options: bool) -> None:
        self.product, self.connection, self.query_error = product, connection, query_error
        self.cursor = connection.cursor(**cursor_options)

    def execute(self, text: str, interface: str) -> Result:
        is_query = text.upper().startswith(("SELECT", "WITH"))
        max_attempts = _MAX_READ_ATTEMPTS if is_query else 1  # a write is never sent twice
        retrying = Retrying(retry=retry_if_exception(_is_task_mismatch), stop=stop_after_attempt(max_attempts))
        try:
            return retrying(self._execute_once, text)
        except RetryError:
            raise ConnectionError(f"{self.product} lost track of its own task ({_TASK_MISMATCH})") from None

    def _execute_once(self, text: str) -> Result:
        try:
            rows = self.cursor.execute(text).fetchall()
        except self.query_error as error:
            raise EngineError(_format_error(error)) from None
        except Exception as error:
            if crash := _ENCODING_FAILURE.match(str(error)):
                raise EngineError(f"HTTP 500: {crash[1]}") from None
            raise
        return Result([(name, type_) for name, type_, *_ in self.cursor.description or ()], rows)

    def cancel(self) -> None:
        self.cursor.cancel()

    def version(self) -> str:
        ((version,),) = self.execute("SELECT node_version FROM system.runtime.nodes WHERE coordinator", "sql").rows
        return f"{self.product} {version}"

    def close(self) -> None:
        self.connection.close()


def get_connection_arguments(endpoint: Endpoint, auth_module: ModuleType) -> dict[str, Any]:
    """Return the keyword arguments for the client's `connect`.

    The option `auth` is a table: `class` names a class in `auth_module`, and the other keys are its arguments.
    """
    config = endpoint.get_connection_config("http")
    options = {"http_headers": {}, **config.options}
    if auth := dict(options.pop("auth", {})):
        options["auth"] = getattr(auth_module, auth.pop("class"))(**auth)
    if config.password:
        options["auth"] = auth_module.BasicAuthentication(config.user, config.password)
    if config.tls and (config.token or config.kerberos):
        options.setdefault("auth", HeaderAuthentication(config))
    # The clients reject `auth` without TLS, which a launched engine does not have.
    bearer = {"Authorization": f"Bearer {config.token}"} if config.token else {}
    settings = expand_catalog_prefix([f"{endpoint.catalog}."], endpoint.settings) if endpoint.instance.access else {}
    return options | {
        "host": config.host,
        "port": config.port,
        "http_scheme": config.scheme,
        "user": config.user or _get_default_user(endpoint, has_login="auth" in options),
        "catalog": endpoint.catalog,
        "http_headers": options["http_headers"] | bearer,
        "session_properties": options.get("session_properties", {}) | settings,
        "max_attempts": 1,
    }


def _get_default_user(endpoint: Endpoint, has_login: bool) -> str | None:
    """Return None where Trino takes the user from the login, since any other name would be an impersonation."""
    if has_login and endpoint.instance.engine == "trino":
        return None
    login = endpoint.get_connection_config("http").kerberos
    return get_short_name(login) if login else USER  # Presto always requires a name


def identify(connect: Callable[[Endpoint, str], Session], endpoint: Endpoint) -> dict[str, str]:
    """Return the server's version.

    Presto and Trino reject each other's client with an authentication error, so the public `/v1/info` is read first.
    """
    with suppress(requests.RequestException, LookupError, TypeError):  # a gateway may not serve it
        response = requests.get(
            f"{endpoint.get_connection_config('http').origin}/v1/info", timeout=10, allow_redirects=False
        )
        _check_product(endpoint, response.json()["nodeVersion"]["version"])
    with closing(connect(endpoint, "UTC")) as session:
        version = session.version().partition(" ")[2]
    _check_product(endpoint, version)
    return {endpoint.instance.engine: version}


def _check_product(endpoint: Endpoint, version: str) -> None:
    """Raise if `version` belongs to the other product. Presto's versions start with `0.`; Trino's are integers."""
    product = "Presto" if version.startswith("0.") else "Trino" if version[:1].isdigit() else None
    if product and product.lower() != endpoint.instance.engine:
        raise IncompatibleServerError(f"is {product} {version}")


def _is_task_mismatch(error: BaseException) -> bool:
    return isinstance(error, EngineError) and str(error).startswith(_TASK_MISMATCH)


def _format_error(error: Any) -> str:
    root = error.failure_info or {}
    while root.get("cause"):
        root = root["cause"]
    if error.error_type == "USER_ERROR" or root.get("message", error.message) == error.message:
        return f"{error.error_name}: {error.message}"
    return f"{error.error_name}: {root['type']}: {root['message']}\n{error.message}"
