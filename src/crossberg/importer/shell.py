"""Tokenizes a shell script, as pasted from documentation or a terminal, without executing it."""

import re
from collections.abc import Iterator

from crossberg.errors import UsageError
from crossberg.redaction import find_secrets

_TYPOGRAPHY_TO_ASCII = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "“": '"', "”": '"', "\xa0": " ", "\u2013": "--", "—": "--"}
)
# A line break with no backslash before it still continues a command if a flag follows.
_CONTINUATION = re.compile(r"\\[ \t]*\n(?:> |\s*\n)?|(?<=\s)[`^][ \t]*\n|\n(?=\s*--)")
_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`"
_WORD_PART = rf"""'[^']*'|"(?:{_SUBSTITUTION}|\\.|[^"\\])*"|{_SUBSTITUTION}|\\.|(?:(?!{_SUBSTITUTION})[^\s'"\\;&|])+"""
_TOKEN = re.compile(rf"""(?P<end>[\n;&|])|(?P<word>(?:{_WORD_PART})++)|(?P<open>['"])""", re.DOTALL)
_COMMENT = re.compile(r"""(?:^|(?<=\s))#.*|('[^']*'|"(?:\\.|[^"\\])*")""", re.MULTILINE)
_EXPANSION = re.compile(rf"\\.|{_SUBSTITUTION}|\$(\w+)|\$\{{(\w+)\}}|\$\{{[^}}]*\}}")
_UNKNOWN_VALUE = "${?}"  # replaces an expansion that only a shell can evaluate


def split_commands(script: str, source_name: str) -> Iterator[list[str]]:
    """Yield the words of each command. Variables that the script sets are expanded, unless they hold a secret."""
    script = re.sub(r"(?m)^[ \t]*#.*\n", "", script.translate(_TYPOGRAPHY_TO_ASCII))
    script = _COMMENT.sub(lambda match: match[1] or "", script)
    script = _CONTINUATION.sub(lambda match: "" if match[0].startswith("\\") else " ", script)
    variables: dict[str, str] = {}
    words: list[str] = []
    for token in _TOKEN.finditer(script + "\n"):
        if token["open"]:
            raise UsageError(f"{source_name}: unterminated {token['open']} quote")
        if token["end"]:
            yield words
            words = []
            continue
        word = "".join(_expand_variables(part, variables) for part in re.findall(_WORD_PART, token["word"], re.DOTALL))
        if words in ([], ["export"]) and (assignment := re.fullmatch(r"([A-Za-z_]\w*)(\+?)=(.*)", word, re.DOTALL)):
            name, append_operator, value = assignment.groups()
            if not any(find_secrets(value, name)):
                variables[name] = variables.get(name, "") * bool(append_operator) + value
        elif re.fullmatch(r"\$\{?\w+\}?", token["word"]):  # unquoted, so it may hold several flags
            words += word.split()
        else:
            words.append(word)


def _expand_variables(part: str, variables: dict[str, str]) -> str:
    def expand_match(match: re.Match[str]) -> str:
        if name := match[1] or match[2]:
            return variables.get(name, f"${{ENV:{name}}}")
        if match[0].startswith("\\"):
            return match[0] if part.startswith('"') and match[0][1] not in '$`"\\' else match[0][1]
        return match[0] if match[0].lower().startswith("${env:") else _UNKNOWN_VALUE

    if part.startswith("'"):
        return part[1:-1]
    return _EXPANSION.sub(expand_match, part[1:-1] if part.startswith('"') else part)
