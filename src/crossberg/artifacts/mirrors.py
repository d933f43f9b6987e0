"""Read mirror URLs from the environment. Error messages omit the values, which may contain a password."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from crossberg.errors import UsageError


@dataclass(frozen=True)
class Mirror:
    url: str  # without credentials
    login: tuple[str, str] | None = field(default=None, repr=False)  # user and password


def get_maven_mirror() -> Mirror | None:
    value = os.environ.get("CROSSBERG_MAVEN_MIRROR", "").strip()
    return _parse_mirror("CROSSBERG_MAVEN_MIRROR", value) if value else None


def get_conda_channel() -> tuple[str, tuple[str, ...]]:
    """Return the channel name or URL, and the secrets that it contains."""
    channel = os.environ.get("CROSSBERG_CONDA_MIRROR", "").strip() or "conda-forge"
    login = _parse_mirror("CROSSBERG_CONDA_MIRROR", channel).login if "@" in channel else None
    return channel, (login[1] or login[0],) if login else ()


def _parse_mirror(variable: str, value: str) -> Mirror:
    with suppress(ValueError):
        url = urlsplit(value)
        # An unescaped /, ? or # in a password ends the authority early, and leaves the @ outside it.
        is_login_intact = value.count("@") == url.netloc.count("@")
        if url.scheme in {"http", "https"} and url.hostname and url.port != 0 and is_login_intact:
            login = (unquote(url.username), unquote(url.password or "")) if url.username is not None else None
            return Mirror(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl(), login)
    raise UsageError(
        f"{variable} must have the form http(s)://[USER:PASSWORD@]HOST[:PORT]/PATH, "
        "with special characters in USER and PASSWORD percent-encoded"
    )
