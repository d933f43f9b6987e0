"""Kerberos logins through the system's GSSAPI library. The optional package `gssapi` is imported on demand."""

import base64
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import gssapi

HOST_PLACEHOLDER = "_HOST"
QOP_LEVELS = ("auth", "auth-int", "auth-conf")  # SASL's qualities of protection, from the weakest

_credential_lock = threading.RLock()  # renewing a ticket from a keytab empties its cache for a moment


@dataclass(frozen=True)
class KerberosLogin:
    """A client's Kerberos login to one server."""

    service_principal: str  # SERVICE[/HOST][@REALM], where HOST can be `_HOST`
    host: str  # the server's host in the stack file, which replaces `_HOST`
    min_qop: str = QOP_LEVELS[0]
    client_principal: str | None = None  # by default, that of the credential cache, or the first of the keytab
    keytab: Path | None = None  # if None, the ticket comes from the user's credential cache


class KerberosError(ConnectionError):
    """The client cannot get a ticket, or cannot complete the exchange with the server."""


def start_context(login: KerberosLogin) -> tuple[gssapi.SecurityContext, bytes]:
    """Get a ticket for the server, and return a new security context with its first token."""
    with _credential_lock:
        credentials = _acquire_credentials(login)
        return _initiate_context(credentials, _resolve_service_principal(login))


def create_negotiate_header(login: KerberosLogin) -> str:
    """Return the `Authorization` header for one HTTP request. A server rejects a second use as a replay."""
    return f"Negotiate {base64.b64encode(start_context(login)[1]).decode()}"


def get_short_name(login: KerberosLogin) -> str:
    """Return the first component of the client's principal, which Hadoop's default rule takes as the user name."""
    with _credential_lock:
        return str(_acquire_credentials(login).name).partition("@")[0].partition("/")[0]


def _acquire_credentials(login: KerberosLogin) -> gssapi.Credentials:
    try:
        import gssapi
    except ImportError as error:
        raise KerberosError(
            f"Kerberos needs the Python package gssapi ({error}). Install crossberg with its `kerberos` extra"
        ) from None

    principal, keytab = login.client_principal, login.keytab
    subject = f" for {principal}" if principal else ""
    # The library gets a ticket from the keytab, and renews it. The user's own credential cache is not touched.
    store: dict[bytes | str, bytes | str] | None = (
        {"client_keytab": f"FILE:{keytab}", "ccache": f"MEMORY:crossberg:{principal}:{keytab}"} if keytab else None
    )
    try:
        name = gssapi.Name(principal, gssapi.NameType.kerberos_principal) if principal else None
        credentials = gssapi.Credentials(name=name, usage="initiate", mechs=[gssapi.MechType.kerberos], store=store)
        is_expired = credentials.lifetime == 0
    except NotImplementedError:
        raise KerberosError(
            f"this system's Kerberos library cannot use the keytab {keytab}. Omit `keytab`, and run `kinit -kt`"
        ) from None
    except gssapi.exceptions.ExpiredCredentialsError:
        is_expired = True
    except gssapi.raw.misc.GSSError as error:
        if keytab:
            raise KerberosError(
                f"the keytab {keytab} gives no Kerberos ticket{subject}: {format_gss_error(error)}. "
                "Compare [kerberos] principal with the output of `klist -k`"
            ) from None
        raise KerberosError(
            f"there is no Kerberos ticket{subject}: {format_gss_error(error)}. Run `kinit`, or set [kerberos] keytab"
        ) from None
    if is_expired:
        raise KerberosError(f"the Kerberos ticket{subject} has expired. Run `kinit`, or set [kerberos] keytab")
    return credentials


@cache
def _resolve_service_principal(login: KerberosLogin) -> str:
    """Replace `_HOST` with the server's host if the KDC knows that principal, or else with its canonical name."""
    principal = login.service_principal
    if HOST_PLACEHOLDER not in principal:
        return principal
    literal_principal = principal.replace(HOST_PLACEHOLDER, login.host)
    with suppress(KerberosError):
        _initiate_context(_acquire_credentials(login), literal_principal)
        return literal_principal
    canonical_principal = principal.replace(HOST_PLACEHOLDER, socket.getfqdn(login.host).lower())
    _initiate_context(_acquire_credentials(login), canonical_principal)  # a failure must not be cached
    return canonical_principal


def _initiate_context(credentials: gssapi.Credentials, principal: str) -> tuple[gssapi.SecurityContext, bytes]:
    import gssapi

    flag = gssapi.RequirementFlag
    try:
        name = (
            gssapi.Name(principal, gssapi.NameType.kerberos_principal)
            if "@" in principal
            else gssapi.Name(principal.replace("/", "@"), gssapi.NameType.hostbased_service)  # krb5.conf has the realm
        )
        context = gssapi.SecurityContext(
            name=name,
            creds=credentials,
            usage="initiate",
            mech=gssapi.MechType.kerberos,
            flags=flag.mutual_authentication | flag.out_of_sequence_detection | flag.integrity | flag.confidentiality,
        )
        return context, context.step() or b""
    except gssapi.raw.misc.GSSError as error:
        raise KerberosError(
            f"cannot get a Kerberos ticket for the service principal {principal}: {format_gss_error(error)}"
        ) from None


def format_gss_error(error: gssapi.raw.misc.GSSError) -> str:
    """Return Kerberos's own message, or else GSSAPI's generic one."""
    code, is_major = (error.min_code, False) if error.min_code else (error.maj_code, True)
    return "; ".join(error.get_all_statuses(code, is_major))
