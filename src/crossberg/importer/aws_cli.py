"""Reads the steps, job drivers and configurations in the options of an AWS CLI command."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from crossberg.errors import UsageError
from crossberg.importer.documents import read_document, walk_document
from crossberg.importer.rules import CLUSTER_REASON
from crossberg.importer.settings import ImportedConfig

AWS_COMMAND = re.compile(r"(?<![\w.-])aws\s+(--\S+\s+(\S+\s+)?)*(emr|emr-serverless|emr-containers|glue)\s")
_OPTION = re.compile(r"(--[a-z][a-z0-9-]*)(?:=(.*))?", re.DOTALL)
_OPTIONS_WITH_SETTINGS = {
    "--steps",
    "--configurations",
    "--job-driver",
    "--configuration-overrides",
    "--runtime-configuration",
    "--default-arguments",
    "--arguments",
    "--cli-input-json",
}


def read_aws_command(words: Sequence[str], source_name: str, config: ImportedConfig) -> None:
    for option, value in _split_options(words):
        if option not in _OPTIONS_WITH_SETTINGS:
            config.record_skipped(option, CLUSTER_REASON)
        elif value.startswith(("[", "{")):
            read_document(value, f"{source_name}, {option}", config)
        elif re.match(r"[\w.-]+=", value):
            walk_document(_ShorthandParser(value, f"{source_name}, {option}").parse_object(), source_name, config)
        else:
            config.record_skipped(option, "its value is in another file or a variable; pass that file too")


def _split_options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each value with its option. A value continues over spaces while one of its brackets is open."""
    option, value = "", ""
    for word in words:
        if not value and (match := _OPTION.fullmatch(word)):
            option, word = match[1], match[2] or ""
        value = f"{value} {word}".strip()
        is_open = re.match(r"[\w.-]+=", value) and value.count("[") > value.count("]")
        if not (is_open and option in _OPTIONS_WITH_SETTINGS):
            if option and value:
                yield option, value
            value = ""
    if value:
        yield option, value


class _ShorthandParser:
    """Parses the CLI's shorthand syntax, such as `Type=Spark,Args=[--conf,a=b],Properties={c=d}`."""

    def __init__(self, text: str, source_name: str) -> None:
        self._text, self._source_name, self._index = text, source_name, 0

    def parse_object(self, terminator: str = r"\Z") -> dict[str, Any]:
        fields: dict[str, Any] = {}
        while not self._consume_pattern(terminator):
            key = self._require_pattern(r"""["']?([\w.:/#-]+)["']?\s*=""")[1]
            values = [self._parse_value()]
            while self._consume_pattern(r""",(?!\s*["']?[\w.:/#-]+["']?\s*=)"""):  # a list needs no brackets
                values.append(self._parse_value())
            fields[key] = values[0] if len(values) == 1 else values
            self._consume_pattern(",")
        return fields

    def _parse_value(self) -> Any:
        if self._consume_pattern(r"\{"):
            return self.parse_object(r"\}")
        if self._consume_pattern(r"\["):
            items = []
            while not self._consume_pattern(r"\]"):
                items.append(self._parse_value())
                self._require_pattern(r",|(?=\])")
            return items
        if quoted := self._consume_pattern(r"""(["'])((?:\\.|(?!\1).)*)\1"""):
            return quoted[2].replace(f"\\{quoted[1]}", quoted[1])
        return self._require_pattern(r"(?:\$\{[^}]*\}|\[[^\[\],]*\]|\\,|[^,\]}])*")[0].strip().replace("\\,", ",")

    def _consume_pattern(self, pattern: str) -> re.Match[str] | None:
        if match := re.compile(rf"\s*(?:{pattern})", re.DOTALL).match(self._text, self._index):
            self._index = match.end()
        return match

    def _require_pattern(self, pattern: str) -> re.Match[str]:
        if match := self._consume_pattern(pattern):
            return match
        raise UsageError(
            f"{self._source_name}: invalid JSON or AWS CLI shorthand syntax at character {self._index + 1}"
        )
