"""Parse the Kerberos keys of a stack file, in the forms that hive-site.xml and Hive's JDBC URLs have."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from crossberg.components.kerberos import HOST_PLACEHOLDER, QOP_LEVELS, KerberosLogin
from crossberg.errors import UsageError

_PRINCIPAL = re.compile(r"(?P<service>[\w.$-]+)(/(?P<host>[\w.-]+))?(?P<realm>@[\w.-]+)?")
_QOP_BY_HADOOP_NAME = dict(zip(("authentication", "integrity", "privacy"), QOP_LEVELS, strict=True))
_KEYTAB_MAGIC = (b"\5\1", b"\5\2")
_BASE64_KEYTAB_PREFIX = "BQIA"
# The session variables of Hive's JDBC driver that an address can have, in lower case, with their values if limited.
_JDBC_VARIABLES = {
    "principal": (),
    "saslqop": (),
    "sasl.qop": (),
    "httppath": (),
    "ssl": ("true", "false"),
    "transportmode": ("binary", "http"),
    "auth": ("kerberos", "nosasl"),
}


@dataclass(frozen=True)
class KerberosClient:
    """The identity in the table `[kerberos]`."""

    principal: str | None = None
    keytab: Path | None = None

    def create_login(self, service_principal: str, qop: str | None, host: str, location: str) -> KerberosLogin:
        """Return the login to the server at `host`. `location` starts each error message."""
        if not (match := _PRINCIPAL.fullmatch(service_principal.strip())):
            raise UsageError(f"{location} has a service principal that is not of the form hive/_HOST@EXAMPLE.COM")
        principal = match[0]
        if (match["host"] or "").upper() == HOST_PLACEHOLDER or principal == match["service"]:
            principal = f"{match['service']}/{HOST_PLACEHOLDER}{match['realm'] or ''}"
        min_qop = _parse_min_qop(qop or QOP_LEVELS[0], location)
        return KerberosLogin(principal, host, min_qop, self.principal, self.keytab)


def _parse_min_qop(text: str, location: str) -> str:
    """Return the weakest level in a comma-separated list of SASL's or Hadoop's names."""
    levels = [_QOP_BY_HADOOP_NAME.get(name, name) for name in map(str.strip, text.lower().split(","))]
    if not set(levels) <= set(QOP_LEVELS):
        raise UsageError(f"{location} has the unknown SASL protection {text!r}; use {', '.join(QOP_LEVELS)}")
    return min(levels, key=QOP_LEVELS.index)


def validate_keytab(text: str, keytab: Path, location: str) -> None:
    """Raise unless `keytab`, which the stack file gives as `text`, is a readable keytab."""
    if text.startswith(_BASE64_KEYTAB_PREFIX):
        raise UsageError(f"{location} keytab must be the path of a keytab, not its content")
    try:
        with keytab.open("rb") as file:
            magic = file.read(2)
    except OSError as error:
        raise UsageError(f"{location} keytab is {keytab}, which cannot be read: {error.strerror}") from None
    if magic not in _KEYTAB_MAGIC:
        raise UsageError(f"{location} keytab is {keytab}, which does not have the binary format of a keytab")


def get_metastore_principal(properties: Mapping[str, str], location: str) -> str | None:
    """Return the metastore's principal from `properties` with the names of hive-site.xml or metastore-site.xml."""
    settings = {key.removeprefix("hive."): value.strip() for key, value in properties.items()}
    principal, sasl = settings.get("metastore.kerberos.principal"), settings.get("metastore.sasl.enabled", "").lower()
    if sasl == "true" and not principal:
        raise UsageError(f"{location} properties enable SASL, so they need `hive.metastore.kerberos.principal`")
    return None if sasl == "false" else principal


def split_jdbc_variables(address: str, location: str) -> tuple[str, dict[str, str]]:
    """Split Hive's JDBC URL into an address with the scheme of its transport, and its variables in lower case."""
    address, *items = address.split(";")
    variables = {}
    for item in filter(str.strip, items):
        name, separator, value = map(str.strip, item.partition("="))
        if (choices := _JDBC_VARIABLES.get(name.lower())) is None or not value:
            culprit = f", such as `{name}`" if separator and re.fullmatch(r"[\w.]+", name) else ""
            raise UsageError(
                f"{location} address must not contain credentials or other options{culprit}. It can have values for "
                "principal, saslQop, ssl, transportMode, httpPath and auth; use `user`, `password`, `ca` and `options`"
            )
        if choices and value.lower() not in choices:
            raise UsageError(f"{location} address has an invalid `{name}`; use {' or '.join(choices)}")
        variables[name.lower().replace(".", "")] = value.lower() if choices else value
    if variables.get("transportmode") == "http":
        authority = address.partition("://")[2].partition("/")[0]
        scheme = "https" if variables.get("ssl") == "true" else "http"
        address = f"{scheme}://{authority}/{variables.get('httppath', '').lstrip('/')}"
    return address, variables
