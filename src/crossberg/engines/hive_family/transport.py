"""Transports and authentication for the HiveServer2 protocol. PyHive's binary transport does not support TLS."""

import ssl
from collections.abc import Callable
from contextlib import closing
from typing import Any

from pyhive import hive
from thrift.transport.THttpClient import THttpClient
from thrift.transport.TSocket import TSocket
from thrift.transport.TSSLSocket import TSSLSocket
from thrift.transport.TTransport import TBufferedTransport, TTransportException
from thrift_sasl import TSaslClientTransport  # type: ignore[import-untyped]

from crossberg.components.instance import USER, ConnectionConfig
from crossberg.components.kerberos import create_negotiate_header
from crossberg.components.sasl import create_kerberos_transport
from crossberg.redaction import encode_basic_auth

_PLACEHOLDER_PASSWORD = "x"  # a server without authentication still requires a non-empty password


def connect(config: ConnectionConfig, settings: dict[str, str]) -> Any:
    options = dict(config.options)
    tls = ssl.create_default_context(cafile=config.ca) if config.tls else None
    if config.scheme == "hive2":
        transport = _create_binary_transport(config, tls, options.pop("auth", "NONE"))
    else:
        transport = _create_http_transport(config, tls, options.pop("http_headers", {}))
    configuration = options.pop("configuration", {}) | {f"set:hiveconf:{key}": value for key, value in settings.items()}
    role = options.pop("role", None)
    try:
        connection = hive.connect(
            thrift_transport=transport, username=config.user or USER, configuration=configuration, **options
        )
    except TTransportException as error:
        if "Unsupported mechanism type PLAIN" in str(error):
            raise ConnectionError(f"{error}. The server requires Kerberos; set `service_principal`") from None
        raise
    if role:  # SQL-standard authorization activates the admin role only on request
        with closing(connection.cursor()) as cursor:
            cursor.execute(f"SET ROLE `{str(role).replace('`', '``')}`")
    return connection


def _create_binary_transport(config: ConnectionConfig, tls: ssl.SSLContext | None, auth: str) -> Any:
    host, port = config.host, config.port
    # The SSL context verifies the host name; Thrift's own verification does not support IP addresses.
    socket = TSSLSocket(host, port, ssl_context=tls, validate_callback=lambda *_: None) if tls else TSocket(host, port)
    if config.kerberos:
        return create_kerberos_transport(socket, config.kerberos)
    if auth.upper() == "NOSASL":
        return TBufferedTransport(socket)
    login = "hive", config.user or USER, config.password or _PLACEHOLDER_PASSWORD
    return TSaslClientTransport(lambda: hive.get_installed_sasl(host, "PLAIN", *login), "PLAIN", socket)


class _CheckedHttpClient(THttpClient):  # type: ignore[misc]
    def __init__(self, url: str, tls: ssl.SSLContext | None, create_headers: Callable[[], dict[str, str]]) -> None:
        super().__init__(url, ssl_context=tls)
        self._create_headers = create_headers

    def flush(self) -> None:
        """Send the request and raise on an HTTP error, whose body Thrift would otherwise parse as a reply."""
        self.setCustomHeaders(self._create_headers())
        super().flush()
        if self.code >= 300:
            raise ConnectionError(f"HTTP {self.code} {self.message}")


def _create_http_transport(config: ConnectionConfig, tls: ssl.SSLContext | None, headers: dict[str, str]) -> Any:
    url = f"{config.origin}/{config.path or 'cliservice'}"
    return _CheckedHttpClient(url, tls, lambda: {"Authorization": _create_authorization(config)} | headers)


def _create_authorization(config: ConnectionConfig) -> str:
    if config.kerberos:
        return create_negotiate_header(config.kerberos)
    if config.token:
        return f"Bearer {config.token}"
    return f"Basic {encode_basic_auth(config.user or USER, config.password or _PLACEHOLDER_PASSWORD)}"
