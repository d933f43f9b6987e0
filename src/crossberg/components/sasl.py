"""A Thrift transport with SASL's GSSAPI mechanism (RFC 4752), for the metastore and HiveServer2.

The implementation in pure-sasl needs the unmaintained package `kerberos`, and takes neither a keytab nor a realm.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from thrift_sasl import TSaslClientTransport  # type: ignore[import-untyped]

from crossberg.components.kerberos import QOP_LEVELS, KerberosError, KerberosLogin, format_gss_error, start_context

_MAX_BUFFER_SIZE = b"\xff\xff\xff"  # the largest that the mechanism can declare
_FRAME_HEADER_BYTES = 4


def create_kerberos_transport(socket: Any, login: KerberosLogin) -> Any:
    return TSaslClientTransport(partial(_GssapiClient, login), "GSSAPI", socket)


class _GssapiClient:
    """The client interface of thrift_sasl. Each result starts with a success flag, but failures are raised."""

    def __init__(self, login: KerberosLogin) -> None:
        self._context, self._first_token = start_context(login)
        self._min_qop = self._qop = login.min_qop

    def start(self, mechanism: str) -> tuple[bool, str, bytes]:
        return True, mechanism, self._first_token

    def step(self, challenge: bytes) -> tuple[bool, bytes]:
        with _translate_gss_errors():
            if not self._context.complete:
                return True, self._context.step(challenge) or b""
            return True, self._context.wrap(self._select_qop(self._context.unwrap(challenge).message), False).message

    def _select_qop(self, offer: bytes) -> bytes:
        """Select the strongest level in the server's `offer`, whose first byte has one bit for each level."""
        index = (offer[0] & 0b111).bit_length() - 1
        if index < QOP_LEVELS.index(self._min_qop):
            raise KerberosError(f"the server offers no SASL protection of {self._min_qop} or stronger")
        self._qop = QOP_LEVELS[index]
        return bytes([1 << index]) + (bytes(3) if self._qop == "auth" else _MAX_BUFFER_SIZE)

    def encode(self, data: bytes) -> tuple[bool, bytes]:
        if self._qop == "auth":
            return True, data  # thrift_sasl frames an unchanged message itself
        with _translate_gss_errors():
            message = self._context.wrap(data, self._qop == "auth-conf").message
        return True, len(message).to_bytes(_FRAME_HEADER_BYTES) + message

    def decode(self, frame: bytes) -> tuple[bool, bytes]:
        with _translate_gss_errors():
            unwrapped = self._context.unwrap(frame[_FRAME_HEADER_BYTES:])
        if self._qop == "auth-conf" and not unwrapped.encrypted:
            raise KerberosError("the server sent an unencrypted message, although the SASL protection is auth-conf")
        return True, unwrapped.message


@contextmanager
def _translate_gss_errors() -> Iterator[None]:
    from gssapi.raw.misc import GSSError

    try:
        yield
    except GSSError as error:
        raise KerberosError(f"the Kerberos exchange failed: {format_gss_error(error)}") from None
