"""Redact secrets from files and terminal output."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from urllib.parse import quote, quote_plus

REDACTED = "<hidden>"
# Matches the suffix of a setting name, since `token-refresh-enabled` and `credentials.provider` are not secret.
_SECRET_NAME = re.compile(
    r"(passw(or)?d|pwd|passphrase|secret|token|(?<!APPLICATION_)credentials?|authorization|cookie|(json|sas|account)[._-]?key"
    r"|(access|secret|private|api|sse|encryption|decryption|signing|keystore)[._-]?key([._-]?id)?)$|account[._-]key[._-]"
    # Azure's names end in the storage account.
    r"|(sas-token|connection[._-]string)(\.|$)|fs\.azure\.sas\.(?!token\.(provider|renew))"
    r"|oauth2\.(client\.secret|refresh\.token|user\.password)\.(?!endpoint)",
    re.IGNORECASE,
)
_EMBEDDED_SECRET = re.compile(
    r"://[^/:@\s]*:([^/\s]+)@|(?:passw(?:or)?d|pwd|secret|token|AccountKey|\bsig)=\"?([^\s;&\"]+)", re.IGNORECASE
)
# Tokens and vended keys are issued during a run, so only their form or their context identifies them.
_ISSUED_SECRET = re.compile(
    r"(\bBearer[ +]|<Token-\d+>|(?i:(?:session|security|access|refresh|subject|oauth2)[._-]?token"
    r"|secret[._-]?access[._-]?key|access[._-]?key[._-]?id)\\?[\"']?(?:\s?[=:]\s?\\?[\"'\[]?|>))[\w.~+/%-]{8,}=*"
    r"|\bASIA[A-Z0-9]{16}\b|(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w.-]+"
)
_MIN_FRAGMENT_LENGTH = 8


def find_secrets(value: object, name: str = "") -> Iterator[str]:
    """Yield the likely secrets in `value`, identified by setting name or by position in a URI or option list."""
    match value:
        case dict():
            for key, child in value.items():
                yield from find_secrets(child, name if _SECRET_NAME.search(name) else key)
        case list():
            for child in value:
                yield from find_secrets(child, name)
        case str() if value.lower() not in {"", "true", "false"}:
            if _SECRET_NAME.search(name):
                yield value
            yield from (match[1] or match[2] for match in _EMBEDDED_SECRET.finditer(value))


def encode_basic_auth(user: str, password: str) -> str:
    """Encode credentials as HTTP Basic authentication sends them, since a server may echo that form."""
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def redact_secrets(text: str, secrets: tuple[str, ...]) -> str:
    """Hide `secrets` in `text`. If there are any, also hide the tokens and keys that a login with them can obtain."""
    for encoding, pattern in _compile_patterns(secrets):
        if encoding[:_MIN_FRAGMENT_LENGTH] in text:
            text = pattern.sub(partial(_redact_match, encoding), text)
    return _ISSUED_SECRET.sub(lambda match: (match[1] or "") + REDACTED, text) if secrets else text


def _redact_match(encoding: str, match: re.Match[str]) -> str:
    return REDACTED if encoding.startswith(match[0]) else match[0]


@cache
def _compile_patterns(secrets: tuple[str, ...]) -> list[tuple[str, re.Pattern[str]]]:
    """Compile the patterns for each encoding of `secrets`, longest first.

    A short secret matches only as a whole word; otherwise `hive` would be redacted from every class name. A long
    secret also matches where a message is truncated inside it.
    """
    encodings = {
        encoding for secret in secrets for fragment in _split_secret(secret) for encoding in _get_encodings(fragment)
    }
    patterns = []
    for encoding in sorted(encodings, key=len, reverse=True):
        full_pattern, prefix_pattern = re.escape(encoding), re.escape(encoding[:_MIN_FRAGMENT_LENGTH])
        if len(encoding) < _MIN_FRAGMENT_LENGTH:
            patterns.append((encoding, re.compile(rf"(?<![\w.]){full_pattern}(?!\.?\w)")))
        else:
            patterns += [
                (encoding, re.compile(text, re.MULTILINE))
                for text in (full_pattern, rf"{prefix_pattern}\S*?(?=\.\.\.|$)")
            ]
    return patterns


def _split_secret(secret: str) -> Iterable[str]:
    """Return `secret` and the fragments that may appear alone: lines of a key, parts of `id:secret` or `Bearer x`."""
    fragments = (fragment for fragment in re.split(r"[\s:]+", secret) if len(fragment) >= _MIN_FRAGMENT_LENGTH)
    basic_auth = [encode_basic_auth(*secret.split(":", 1))] if ":" in secret else []
    return [secret, *fragments, *basic_auth]


def _get_encodings(secret: str) -> Iterable[str]:
    escaped = quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1], html.escape(secret)
    return secret, repr(secret)[1:-1], repr(secret.encode())[2:-1], *escaped
