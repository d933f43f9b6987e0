"""Read the tokens of one statement in order."""

from collections.abc import Callable
from functools import cache

from crossberg.language.sql.tokens import HIVE_FAMILY, StatementError, Token, decode_string, tokenize

MAX_BRACKET_DEPTH = 64
_CLOSERS = {"(": ")", "[": "]"}


@cache
def _split_keywords(keywords: str) -> tuple[str, ...]:
    return tuple(keywords.split())


class Cursor:
    def __init__(self, text: str, engine: str) -> None:
        self.text, self.engine = text, engine
        self.tokens = tokenize(text, engine)
        self.index = 0
        # False once a part is safe to send, but its effect on the table is not certain.
        self.is_exact = True
        self._end_token = Token("symbol", "", "", len(text), len(text))
        self.closers = self._match_brackets()

    def _match_brackets(self) -> dict[int, int]:
        closers: dict[int, int] = {}
        openers: list[int] = []
        for index, token in enumerate(self.tokens):
            if token.keyword in _CLOSERS:
                openers.append(index)
                if len(openers) > MAX_BRACKET_DEPTH:
                    raise self.create_error(f"brackets may nest at most {MAX_BRACKET_DEPTH} deep", index)
            elif token.keyword in {")", "]"}:
                if not openers or _CLOSERS[self.tokens[openers[-1]].keyword] != token.keyword:
                    raise self.create_error(f"{token.text!r} closes no bracket", index)
                closers[openers.pop()] = index
        if openers:
            raise self.create_error(f"{self.tokens[openers[-1]].text!r} is not closed", openers[-1])
        return closers

    @property
    def is_hive_family(self) -> bool:
        return self.engine in HIVE_FAMILY

    @property
    def is_at_end(self) -> bool:
        return self.index >= len(self.tokens)

    def peek_token(self, offset: int = 0) -> Token:
        index = self.index + offset
        return self.tokens[index] if 0 <= index < len(self.tokens) else self._end_token

    def peek_keyword(self, offset: int = 0) -> str:
        return self.peek_token(offset).keyword

    def is_at_name(self, offset: int = 0) -> bool:
        return self.peek_token(offset).kind in {"word", "quoted"}

    def read_token(self) -> Token:
        self.index += 1
        return self.peek_token(-1)

    def is_at(self, *alternatives: str) -> str:
        """Return the first of `alternatives`, each a sequence of keywords such as "IF EXISTS", that comes next."""
        first = self.peek_keyword()
        for alternative in alternatives:
            keywords = _split_keywords(alternative)
            if keywords[0] == first and all(self.peek_keyword(n) == keywords[n] for n in range(1, len(keywords))):
                return alternative
        return ""

    def accept(self, *alternatives: str) -> str:
        """Like `is_at`, and skip the keywords."""
        alternative = self.is_at(*alternatives)
        self.index += len(_split_keywords(alternative))
        return alternative

    def expect(self, *alternatives: str) -> str:
        if alternative := self.accept(*alternatives):
            return alternative
        raise self.create_syntax_error(" or ".join(alternatives))

    def expect_end(self) -> None:
        if not self.is_at_end:
            raise self.create_syntax_error("the end of the statement")

    def read_name(self) -> str:
        if not self.is_at_name():
            raise self.create_syntax_error("a name")
        return self.read_token().text

    def read_path(self) -> tuple[str, ...]:
        return tuple(self.read_list(self.read_name, "."))

    def read_integer(self) -> int:
        digits = self.peek_token().text.rstrip("lL")
        if self.peek_token().kind != "number" or not digits.isdecimal() or len(digits) > 20:
            raise self.create_syntax_error("an integer")
        self.index += 1
        return int(digits)

    def read_string(self) -> str:
        """Read a string literal. If its value is not certain, clear `is_exact` and return it as written."""
        if self.peek_token().kind != "string":
            raise self.create_syntax_error("a string")
        text = self.read_token().text
        value = decode_string(text, self.engine)
        while self.peek_token().kind == "string":  # Spark 4.1 reads 'a''b' as one string, and Spark 3.5 as two
            text, value = text + self.read_token().text, None
        self.is_exact &= value is not None
        return text if value is None else value

    def read_list[T](self, read_item: Callable[[], T], separator: str = ",") -> list[T]:
        items = [read_item()]
        while self.peek_keyword() == separator:
            self.index += 1
            items.append(read_item())
        return items

    def read_bracketed_list[T](self, read_item: Callable[[], T], opener: str = "(") -> list[T]:
        self.expect(opener)
        items = [] if self.peek_keyword() == _CLOSERS[opener] else self.read_list(read_item)
        self.expect(_CLOSERS[opener])
        return items

    def skip_token_or_brackets(self) -> None:
        self.index = self.closers.get(self.index, self.index) + 1

    def create_error(self, message: str, index: int | None = None) -> StatementError:
        return StatementError(message, self.peek_token(0 if index is None else index - self.index).start)

    def create_syntax_error(self, expected: str) -> StatementError:
        actual = "the end" if self.is_at_end else repr(self.peek_token().text[:50])
        return self.create_error(
            f"expected {expected} at {actual}, in {self.engine}'s SQL; "
            "a statement is sent only if crossberg can find every table and location in it"
        )
