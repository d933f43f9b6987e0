"""Finds the constructs that let a sound engine return different results for one statement on the same rows."""

import re
from dataclasses import dataclass
from typing import NamedTuple

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_STANDARD_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_ESCAPED_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""


def _compile_pattern(functions: str, keywords: str = "(?!)") -> re.Pattern[str]:
    return re.compile(rf"\b(?:{functions})\s*\(|\b(?:{keywords})\b", re.IGNORECASE)


_VOLATILE = _compile_pattern(
    "now|curdate|getdate|unix_timestamp|uuid", "current_(?:date|time|timestamp)|localtime|localtimestamp"
)
_ARBITRARY = _compile_pattern(
    r"rand|randn|random|randstr|secure_rand\w*|uniform|shuffle|monotonically_increasing_id|spark_partition_id"
    r"|input_file_\w+|approx_percentile|percentile_approx|approx_most_frequent|numeric_histogram|histogram_numeric",
    r"tablesample|_file|_pos|_partition|_spec_id|_row_id|_last_updated_sequence_number|input__file__name|row__id",
)
_HIDDEN_COLUMN = re.compile(r'"\$\w+"')
_LIST_AGGREGATES = "array_agg|collect_list|collect_set|set_agg|set_union|multimap_agg|map_keys|map_values|map_entries"
_UNORDERED_LIST = _compile_pattern(_LIST_AGGREGATES)
_ORDER_SENSITIVE = _compile_pattern(
    f"{_LIST_AGGREGATES}|row_number|ntile|lag|lead|first_value|last_value|nth_value|first|last|any_value|arbitrary"
    "|max_by|min_by|mode|listagg|string_agg|map_agg|map_union|approx_distinct|approx_count_distinct",
    r"rows\s+(?:between|unbounded|\d+)",
)
_REORDERING = re.compile(r"\b(?:group\s+by|join|distinct|union)\b", re.IGNORECASE)
_FLOAT_AGGREGATE = _compile_pattern(
    r"(?:try_)?(?:sum|avg)|mean|std\w*|var_\w+|variance|corr|covar_\w+|regr_\w+|skewness|kurtosis|geometric_mean"
)
_PARTITION_WRITE = re.compile(r"\binsert\s+overwrite\b|\bpartition\s*\(", re.IGNORECASE)
_LIMIT_TOKEN = re.compile(r"[()]|\border\s+by\b|\b(?:limit|offset)\s+\d|\bfetch\s+(?:first|next)\b", re.IGNORECASE)
_OFFSET = re.compile(r"\boffset\s+\d|\blimit\s+\d+\s*,", re.IGNORECASE)
_WITH_TIES = re.compile(r"\bwith\s+ties\b", re.IGNORECASE)


class Limit(NamedTuple):
    """A LIMIT, OFFSET or FETCH clause."""

    start_index: int  # in the text
    is_nested: bool
    is_ordered: bool
    has_offset: bool


@dataclass(frozen=True)
class SqlText:
    text: str
    backslash_escapes: bool

    def mask(self) -> str:
        """Return a text of the same length, with comments as spaces, and strings and quoted names as underscores."""
        quoted = _ESCAPED_QUOTED if self.backslash_escapes else _STANDARD_QUOTED
        return re.sub(
            f"({_COMMENT})|{quoted}", lambda m: (" " if m[1] else "_") * len(m[0]), self.text, flags=re.DOTALL
        )

    def find_limits(self) -> list[Limit]:
        masked, limits = self.mask(), []
        scopes = [(False, False)]  # for each open parenthesis: whether it has had an ORDER BY, and a limit
        for match in () if _WITH_TIES.search(masked) else _LIMIT_TOKEN.finditer(masked):
            token, (is_ordered, is_limited) = match[0].lower(), scopes[-1]
            if token == "(":
                scopes.append((False, False))
            elif token == ")":
                scopes = scopes[:-1] or scopes
            elif token.startswith("order"):
                scopes[-1] = (True, False)
            elif not is_limited:
                scopes[-1] = (is_ordered, True)
                has_offset = bool(_OFFSET.search(masked, match.start()))
                limits.append(Limit(match.start(), len(scopes) > 1, is_ordered, has_offset))
        return limits

    def find_final_limit(self) -> Limit | None:
        return next((limit for limit in self.find_limits() if not limit.is_nested), None)

    def break_ties(self, direction: str, final_ordinals: tuple[int, ...] = (1,)) -> str:
        """Sort before each limit, in `direction`: by `final_ordinals`, or in a subquery by the first column."""
        text = self.text
        for limit in reversed(self.find_limits()):
            keys = ", ".join(f"{ordinal} {direction}" for ordinal in ((1,) if limit.is_nested else final_ordinals))
            separator = ", " if limit.is_ordered else "ORDER BY "
            text = f"{text[: limit.start_index]}{separator}{keys} {text[limit.start_index :]}"
        return text

    def prepend_with_queries(self, with_queries: list[str]) -> str:
        """Put `with_queries`, each `name AS (query)`, before any that the text has."""
        if not with_queries:
            return self.text
        definitions = ",\n".join(with_queries)
        if keyword := re.match(r"\s*with\b(\s+recursive\b)?", self.mask(), re.IGNORECASE):
            return f"{self.text[: keyword.end()]} {definitions},{self.text[keyword.end() :]}"
        return f"WITH {definitions}\n{self.text}"


@dataclass(frozen=True)
class StatementTraits:
    is_volatile: bool = False  # some values change between executions, such as the time or a UUID
    is_arbitrary: bool = False  # any part of the result can differ: random, approximate, or from the table's files
    is_order_sensitive: bool = False  # the result can depend on the order of the input rows
    has_hidden_ties: bool = False  # it can depend on an order that does not follow that of the input rows
    has_unordered_lists: bool = False
    has_float_aggregates: bool = False
    writes_partitions: bool = False  # its effect depends on the partition spec


def detect_traits(statement: SqlText, view_queries: list[SqlText], is_query: bool) -> StatementTraits:
    """Detect the traits of `statement`. The final limit of a query is left out, since it is judged exactly."""
    texts = [statement, *view_queries]
    masked = "\n".join(text.mask() for text in texts)
    limit_count = sum(len(text.find_limits()) for text in texts) - bool(is_query and statement.find_final_limit())
    is_order_sensitive = bool(limit_count or _ORDER_SENSITIVE.search(masked))
    return StatementTraits(
        is_volatile=bool(_VOLATILE.search(masked)),
        is_arbitrary=bool(_ARBITRARY.search(masked) or any(_HIDDEN_COLUMN.search(text.text) for text in texts)),
        is_order_sensitive=is_order_sensitive,
        has_hidden_ties=bool(limit_count or _ORDER_SENSITIVE.search(_UNORDERED_LIST.sub("(", masked)))
        and bool(_REORDERING.search(masked)),
        has_unordered_lists=bool(_UNORDERED_LIST.search(masked)),
        has_float_aggregates=bool(_FLOAT_AGGREGATE.search(masked)),
        writes_partitions=not is_query and bool(_PARTITION_WRITE.search(masked)),
    )
