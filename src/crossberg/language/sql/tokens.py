"""Split a statement into tokens by the lexical rules of its engine."""

import re
from typing import Literal, NamedTuple

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenType
from sqlglot.tokens import Tokenizer

from crossberg.plan.types import InvalidPlanError

HIVE_FAMILY = frozenset({"spark", "hive"})  # every other engine has the lexical rules of standard SQL
type TokenKind = Literal["word", "quoted", "string", "number", "symbol"]

_KINDS: dict[TokenType, TokenKind] = {
    TokenType.VAR: "word",
    TokenType.IDENTIFIER: "quoted",
    TokenType.NUMBER: "number",
    TokenType.STRING: "string",
    TokenType.RAW_STRING: "string",
    TokenType.NATIONAL_STRING: "string",
}
_NUMBER_SUFFIXES = frozenset({"L", "S", "Y", "D", "F", "BD"})
_BACKSLASH_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}


class StatementError(InvalidPlanError):
    """A problem at the character `offset` of a statement."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


class Token(NamedTuple):
    kind: TokenKind
    text: str  # as written, except that a quoted name has no quotes
    keyword: str  # the upper-case text of a word or symbol; empty for other kinds
    start: int
    end: int  # exclusive


# Without keywords and commands, every word and every symbol is a token of its own.
class _StandardTokenizer(Tokenizer):
    KEYWORDS = {}  # noqa: RUF012
    COMMANDS = set()  # noqa: RUF012
    NESTED_COMMENTS = False


class _HiveTokenizer(_StandardTokenizer):
    QUOTES = ["'", '"']  # noqa: RUF012
    IDENTIFIERS = ["`"]  # noqa: RUF012
    STRING_ESCAPES = ["\\"]  # noqa: RUF012


class _SparkTokenizer(_HiveTokenizer):
    RAW_STRINGS = [(prefix + quote, quote) for prefix in "rR" for quote in "'\""]  # noqa: RUF012
    STRING_ESCAPES_ALLOWED_IN_RAW_STRINGS = False
    NESTED_COMMENTS = True


_TOKENIZERS: dict[str, type[Tokenizer]] = {"spark": _SparkTokenizer, "hive": _HiveTokenizer}


def tokenize(text: str, engine: str) -> list[Token]:
    try:
        raw_tokens = _TOKENIZERS.get(engine, _StandardTokenizer)().tokenize(text)
    except TokenError:
        raise StatementError(f"a quote or comment is not closed, by the rules of {engine}", 0) from None
    tokens: list[Token] = []
    for raw in raw_tokens:
        kind, start, end = _KINDS.get(raw.token_type, "symbol"), raw.start, raw.end + 1
        if kind == "word" and engine in HIVE_FAMILY and tokens and _continues_number(tokens[-1], raw.text, start):
            kind, start = "number" if raw.text.upper() in _NUMBER_SUFFIXES else "word", tokens.pop().start
        written = raw.text if kind == "quoted" else text[start:end]
        tokens.append(Token(kind, written, written.upper() if kind in {"word", "symbol"} else "", start, end))
    return tokens


def _continues_number(previous: Token, word: str, start: int) -> bool:
    """Return whether `word` is the rest of a number such as `1L`, or of a name such as `2024_orders`."""
    is_adjacent = previous.kind == "number" and previous.end == start
    return is_adjacent and (previous.text.isdigit() or word.upper() in _NUMBER_SUFFIXES)


def decode_string(text: str, engine: str) -> str | None:
    """Return the value of the string literal `text`, or None if versions of `engine` may differ on it."""
    if text[0] not in "'\"":
        return None
    if engine not in HIVE_FAMILY:
        return text[1:-1].replace("''", "'")
    pieces = _BACKSLASH_ESCAPE.split(text[1:-1])
    for index, escape in enumerate(pieces[1::2]):
        character = chr(int(escape[1:], 16)) if len(escape) > 1 else _ESCAPED_CHARACTERS.get(escape)
        if character is None or "\ud800" <= character <= "\udfff":
            return None
        pieces[2 * index + 1] = character
    return "".join(pieces)
