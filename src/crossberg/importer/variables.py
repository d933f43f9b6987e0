"""Replaces secret values with references to environment variables."""

import re

from crossberg.redaction import find_secrets
from crossberg.stack import Variable

_REFERENCE = re.compile(r"\$\{ENV:([A-Za-z_]\w*)\}")
_EXTRA_SECRET_KEY = re.compile(r"header\..*(auth|key|token)|sse\.(md5|customer-key)|external-id", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8  # a shorter secret, such as `hive`, can also occur in an unrelated value


class SecretReplacer:
    def __init__(self, settings: object) -> None:
        self._secrets = {secret for secret in find_secrets(settings) if len(secret) >= _MIN_SECRET_LENGTH}
        self._variables_by_value: dict[str, str] = {}  # engines that share a secret share its variable
        self.keys_by_variable: dict[str, str] = {}

    def replace_secret(self, key: str, value: str) -> str | Variable | None:
        """Return `value`, a Variable if it is a secret or a reference, or None if it has an unresolved expansion."""
        if reference := _REFERENCE.fullmatch(value):
            name = reference[1]
        elif any(find_secrets(value, key)) or _EXTRA_SECRET_KEY.search(key) or any(s in value for s in self._secrets):
            name = self._variables_by_value.setdefault(value, self._create_variable_name(key))
        else:
            return None if "${" in value else value
        self.keys_by_variable.setdefault(name, key)
        return Variable(name)

    def _create_variable_name(self, key: str) -> str:
        name = "_".join(["CROSSBERG", *re.findall(r"[A-Z0-9]+", key.upper())])
        while name in self.keys_by_variable:
            name += "_2"
        return name
